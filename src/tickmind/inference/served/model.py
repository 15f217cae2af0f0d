"""One query or one group of queries to a served model: asked, checked, and asked once more if need be."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from tickmind.decision.decision import Decision
from tickmind.decision.prompt_spec import PromptSpec
from tickmind.inference.calls import Call
from tickmind.inference.model import Failure, GroupAnswers, GroupQuery, ModelAnswer, Outcome, Query, Usage
from tickmind.inference.reading.draft import Draft
from tickmind.inference.served import request
from tickmind.inference.served.call_request import CallRequest
from tickmind.inference.served.endpoint import Endpoint
from tickmind.inference.served.reading import ReadingRequest
from tickmind.inference.served.reply import IllegalReply, RawReply, read_group, read_reply
from tickmind.inference.served.service import ApiCall, Messages
from tickmind.inference.served.speaker import ServedSpeaker
from tickmind.inference.served_model import RemoteModel
from tickmind.inference.speech import Speech

T = TypeVar("T")

_MAX_TOKENS, _TOKENS_PER_QUERY = 1024, 64
_QUERIES_PER_TIMEOUT = 2
_QUERIES_PER_READING = 12  # a reading gets the time and the tokens of such a group


class ServedModel:
    def __init__(self, description: RemoteModel, warn: Callable[[str], None]) -> None:
        self._description, self._endpoint = description, Endpoint(description, warn)
        self._speaker = ServedSpeaker(self._endpoint, description)

    async def answer(self, spec: PromptSpec, query: Query | GroupQuery, bill: list[Usage]) -> Outcome | GroupAnswers:
        """Never raises. Each request is added to the bill, even if this is cancelled."""
        try:
            if isinstance(query, GroupQuery):
                return await self._answer_group(spec, query, bill)
            return await self._answer(spec, query, [{"role": "user", "content": request.message(spec, query)}], bill)
        except Exception as error:
            return self._endpoint.failure(error, is_divisible=isinstance(query, GroupQuery) and len(query.queries) > 1)

    async def read(self, decision: Decision, bill: list[Usage]) -> Draft | Failure:
        """The same for reading a prompt."""
        asked = ReadingRequest(decision)
        call = self._call([{"role": "user", "content": asked.message()}], asked.schema(), _QUERIES_PER_READING)
        try:
            return await self._ask_twice(call, asked.draft, bill)
        except Exception as error:
            return self._endpoint.failure(error)

    async def speak(self, speech: Speech, say: Callable[[str], None], bill: list[Usage]) -> Call | Failure | None:
        """The same for a conversation. Returns the call, if one was to be picked."""
        try:
            if speech.offer:
                asked = CallRequest(speech, speech.offer)
                call = replace(self._call(asked.messages(), asked.schema(), 0), wants_logprobs=False)
                return await self._ask_twice(call, asked.call, bill)
            assert speech.sampling
            await self._speaker.speak(speech, speech.sampling, say, bill)
        except Exception as error:
            return self._endpoint.failure(error)
        return None

    async def _answer(self, spec: PromptSpec, query: Query, messages: Messages, bill: list[Usage]) -> ModelAnswer:
        actions, call = request.legal_actions(spec, query), self._call(messages, request.schema(spec, query), 0)
        return await self._ask_twice(call, lambda reply: read_reply(reply, actions, spec.params), bill)

    async def _ask_twice(self, call: ApiCall, read: Callable[[RawReply], T], bill: list[Usage]) -> T:
        """The second time only if the first reply is illegal."""
        reply = await self._complete(call, bill)
        try:
            return read(reply)
        except IllegalReply as error:
            said = {"role": "assistant", "content": reply.text[-1000:].strip() or "(nothing)"}
            advice = {"role": "user", "content": f"That cannot be used: {error}. Reply again, with JSON alone."}
        return read(await self._complete(replace(call, messages=[*call.messages, said, advice]), bill))

    async def _answer_group(self, spec: PromptSpec, group: GroupQuery, bill: list[Usage]) -> GroupAnswers:
        """Entries that cannot be used are asked for once more, those alone."""
        queries = {f"r{number}": query for number, query in enumerate(group.queries, 1)}

        async def ask(some: dict[str, Query], note: str) -> dict[str, ModelAnswer | str]:
            messages = [{"role": "user", "content": request.group_message(spec, group, some) + note}]
            reply = await self._complete(self._call(messages, request.group_schema(spec, some), len(some)), bill)
            legal = {key: request.legal_actions(spec, query) for key, query in some.items()}
            try:
                return read_group(reply, legal, spec.params, at_length=group.at_length)
            except IllegalReply as error:
                return dict.fromkeys(some, str(error))

        entries = await ask(queries, "")
        if faults := {key: entry for key, entry in entries.items() if isinstance(entry, str)}:
            note = "".join(f"\n{key}: {fault}" for key, fault in faults.items())
            try:
                entries |= await ask({key: queries[key] for key in faults}, f"\n\nIn your last reply:{note}")
            except Exception:
                if len(faults) == len(queries):  # else it would cost the good entries too
                    raise
        answers = [entry if isinstance(entry, ModelAnswer) else None for entry in entries.values()]
        first_fault = next((IllegalReply(entry) for entry in entries.values() if isinstance(entry, str)), None)
        if first_fault and not any(answers):
            raise first_fault
        return GroupAnswers(answers, self._endpoint.failure(first_fault) if first_fault else None)

    def _call(self, messages: Messages, schema: dict[str, Any], group_size: int) -> ApiCall:
        """The time-out is of the whole, since a reply that trickles would pass any on reads."""
        return ApiCall(
            messages,
            max_tokens=_MAX_TOKENS + group_size * _TOKENS_PER_QUERY,
            sampling={"temperature": self._description.temperature, "seed": self._description.seed},
            timeout_s=self._description.timeout * max(group_size / _QUERIES_PER_TIMEOUT, 1),
            schema=schema,
            wants_logprobs=not group_size,  # they would make a group's reply megabytes long
        )

    async def _complete(self, call: ApiCall, bill: list[Usage]) -> RawReply:
        """A reply that is cut off before its JSON has begun was spent on reasoning, and gets room for that."""
        endpoint, has_room = self._endpoint, self._endpoint.needs_room
        reply = await endpoint.send(call.with_room() if has_room else call, bill)
        is_reasoning = reply.has_reasoning or not reply.text.lstrip().startswith(("{", "`"))
        if reply.ending == "cut" and is_reasoning and not has_room:
            endpoint.needs_room = True
            reply = await endpoint.send(call.with_room(), bill)
        endpoint.warn_of_unheeded({key for key, value in call.sampling.items() if value is not None})
        return reply
