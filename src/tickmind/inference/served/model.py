"""One query or one group of queries to a served model: asked, checked, and asked once more if need be."""

import asyncio
import contextlib
import math
import re
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, TypeVar

import httpx2
from msgspec.structs import replace

from tickmind.decision.decision import Decision
from tickmind.decision.prompt_spec import PromptSpec
from tickmind.inference.model import Failure, GroupAnswers, GroupQuery, ModelAnswer, Outcome, Query, Usage
from tickmind.inference.reading.draft import Draft
from tickmind.inference.served import request
from tickmind.inference.served.reading import ReadingRequest
from tickmind.inference.served.reply import IllegalReply, RawReply, read_group, read_reply
from tickmind.inference.served.service import NO_KEY, Service, StatusError
from tickmind.inference.served.stream import ReasoningFilter
from tickmind.inference.served_model import AnthropicModel, RemoteModel
from tickmind.inference.speech import Sampling, Speech

T = TypeVar("T")
Messages = list[dict[str, str]]

_OPTIONS_TO_GIVE_UP = 6
_REASONING_TOKENS = 2048
_ABOUT_ROLES = re.compile("system (role|message|prompt)|roles must alternate")
_REJECTIONS_TO_GIVE_UP = 5
_ABOUT_LENGTH = re.compile("context|too (long|large|many tokens)", re.IGNORECASE)
_QUERIES_PER_TIMEOUT = 2
_QUERIES_PER_READING = 12  # a reading gets the time and the tokens of such a group
_LONGEST_RETRY_AFTER_S = 3600.0
_BYTES_PER_TOKEN = 3  # English has about four, so a guess errs on the dear side
_BUSY = (429, 503, 529)
_SET_UP_WRONGLY = {401: "the key is wrong", 403: "the key may not use it", 404: "the model's name or the URL is wrong"}


@dataclass(slots=True)
class _Charge:
    counted: Usage | None = None
    text: str = ""


class ServedModel:
    def __init__(self, description: RemoteModel, warn: Callable[[str], None]) -> None:
        self._timeout_s, self._warn = description.timeout, warn
        self._takes_system, self._warned_of = True, set[str]()
        self._reasons = False
        """It has once spent all of a reply's tokens before its first word."""
        self._rejections = 0.0
        """Counted only until it has once answered. Some servers answer a wrong name or key with a plain 400."""
        self._service: Service
        if isinstance(description, AnthropicModel):  # an SDK takes a second to import, so only the one in use is
            from tickmind.inference.served.anthropic import AnthropicService

            self._service = AnthropicService(description)
        else:
            from tickmind.inference.served.openai import OpenAIService

            self._service = OpenAIService(description)

    async def answer(self, spec: PromptSpec, query: Query | GroupQuery, bill: list[Usage]) -> Outcome | GroupAnswers:
        """Never raises. Each request is added to the bill, even if this is cancelled."""
        try:
            if isinstance(query, GroupQuery):
                return await self._answer_group(spec, query, bill)
            return await self._answer(spec, query, [{"role": "user", "content": request.message(spec, query)}], bill)
        except Exception as error:
            return self._failure(error, len(query.queries) if isinstance(query, GroupQuery) else 0)

    async def read(self, decision: Decision, bill: list[Usage]) -> Draft | Failure:
        """The same for reading a prompt."""
        asked = ReadingRequest(decision)
        messages = [{"role": "user", "content": asked.message()}]
        try:
            return await self._ask_twice(messages, asked.schema(), asked.draft, bill, _QUERIES_PER_READING)
        except Exception as error:
            return self._failure(error, _QUERIES_PER_READING)

    async def speak(self, speech: Speech, say: Callable[[str], None], bill: list[Usage]) -> str | Failure | None:
        """The same for a conversation. Returns the action, if one was to be picked."""
        try:
            if speech.actions:
                spec, messages = request.pick(speech, speech.actions)
                return (await self._answer(spec, Query("", None), messages, bill)).action
            assert speech.sampling
            stream, had_room = partial(self._stream, speech, speech.sampling, say, bill), self._reasons
            if not await self._without_refused_options(stream) and not had_room:
                self._reasons = True
                await self._without_refused_options(stream)
        except Exception as error:
            return self._failure(error, 0)
        if unheeded := self._service.ignored.intersection(speech.sampling.given) - self._warned_of:
            self._warned_of |= unheeded
            self._warn(f"it takes no {' and no '.join(sorted(unheeded))}, so it speaks without")
        return None

    def _failure(self, error: Exception, group_size: int) -> Failure:
        match error:
            case IllegalReply():
                return Failure(self._safe(f"its reply was illegal twice: {error}"))
            case StatusError():
                return self._status_failure(error)
            case TimeoutError():
                return Failure(f"it did not finish within {self._time_for(group_size):g} s", fault="down")
        cause = error.__cause__ or error
        return Failure(self._safe(f"no usable reply came ({type(cause).__name__}: {cause})"), fault="down")

    async def _stream(self, speech: Speech, sampling: Sampling, say: Callable[[str], None], bill: list[Usage]) -> bool:
        """Whether anything was said. The time-out starts again with each piece that can be shown."""
        asked = replace(sampling, max_tokens=sampling.max_tokens + _REASONING_TOKENS * self._reasons)
        messages = request.conversation(speech, system=self._takes_system)
        reasoning_filter, spoken = ReasoningFilter(), ""
        with self._billed(messages, bill) as charge:
            async with (
                aclosing(self._service.stream(messages, asked)) as pieces,
                asyncio.timeout(self._timeout_s) as timer,
            ):
                async for piece in pieces:
                    if isinstance(piece, Usage):
                        charge.counted = piece
                        continue
                    charge.text += piece
                    if text := reasoning_filter.add(piece):
                        say(text)
                        timer.reschedule(asyncio.get_running_loop().time() + self._timeout_s)
                        spoken += text
                        if len(spoken) > sampling.max_chars:
                            break
        return bool(spoken.strip())

    async def _answer(self, spec: PromptSpec, query: Query, messages: Messages, bill: list[Usage]) -> ModelAnswer:
        actions, schema = request.legal_actions(spec, query), request.schema(spec, query)
        return await self._ask_twice(messages, schema, lambda reply: read_reply(reply, actions, spec.params), bill, 0)

    async def _ask_twice(
        self, messages: Messages, schema: dict[str, Any], read: Callable[[RawReply], T], bill: list[Usage], size: int
    ) -> T:
        """The second time only if the first reply is illegal."""
        reply = await self._complete(messages, schema, bill, size)
        try:
            return read(reply)
        except IllegalReply as error:
            messages.append({"role": "assistant", "content": reply.text[-1000:].strip() or "(nothing)"})
            messages.append({"role": "user", "content": f"That cannot be used: {error}. Reply again, with JSON alone."})
        return read(await self._complete(messages, schema, bill, size))

    async def _answer_group(self, spec: PromptSpec, group: GroupQuery, bill: list[Usage]) -> GroupAnswers:
        """Entries that cannot be used are asked for once more, those alone."""
        queries = {f"r{number}": query for number, query in enumerate(group.queries, 1)}

        async def ask(some: dict[str, Query], note: str) -> dict[str, ModelAnswer | str]:
            messages = [{"role": "user", "content": request.group_message(spec, group, some) + note}]
            reply = await self._complete(messages, request.group_schema(spec, some), bill, len(some))
            legal = {key: request.legal_actions(spec, query) for key, query in some.items()}
            return read_group(reply, legal, at_length=group.at_length)

        entries = await ask(queries, "")
        if faults := {key: entry for key, entry in entries.items() if isinstance(entry, str)}:
            note = "".join(f"\n{key}: {fault}" for key, fault in faults.items())
            try:
                entries |= await ask({key: queries[key] for key in faults}, f"\n\nIn your last reply:{note}")
            except Exception:
                if len(faults) == len(queries):  # else it would cost the good entries too
                    raise
        answers = [entry if isinstance(entry, ModelAnswer) else None for entry in entries.values()]
        if not any(answers):
            raise IllegalReply(f"r1: {entries['r1']}")
        return answers

    def _time_for(self, group_size: int) -> float:
        return self._timeout_s * max(group_size / _QUERIES_PER_TIMEOUT, 1)

    async def _complete(
        self, messages: Messages, schema: dict[str, Any], bill: list[Usage], group_size: int = 0
    ) -> RawReply:
        """The time-out is of the whole, since a reply that trickles would pass any on reads."""
        async with asyncio.timeout(self._time_for(group_size)):
            return await self._without_refused_options(partial(self._request, messages, schema, bill, group_size))

    async def _without_refused_options(self, attempt: Callable[[], Awaitable[T]]) -> T:
        for _ in range(_OPTIONS_TO_GIVE_UP):
            try:
                return await attempt()
            except StatusError as refused:
                complaint = refused.text.lower()
                if self._takes_system and refused.status in (400, 422, 500) and _ABOUT_ROLES.search(complaint):
                    self._takes_system = False
                elif refused.status not in (400, 403, 422) or not self._service.give_up_option(complaint):
                    raise
        return await attempt()

    async def _request(
        self, messages: Messages, schema: dict[str, Any], bill: list[Usage], group_size: int
    ) -> RawReply:
        with self._billed(messages, bill) as charge:
            reply = await self._service.complete(messages, schema, group_size)
            charge.counted, charge.text = reply.usage, reply.text
        return reply

    @contextlib.contextmanager
    def _billed(self, messages: Messages, bill: list[Usage]) -> Iterator[_Charge]:
        """A request that is cut off may well be charged for. One that is refused, or never connects, is not."""
        charge, asked = _Charge(), _guess_tokens("".join(message["content"] for message in messages))
        try:
            yield charge
        except Exception as error:
            if isinstance(error, StatusError) or isinstance(error.__cause__, httpx2.ConnectError):
                charge.counted = Usage(1)
            raise
        finally:
            bill.append(charge.counted or Usage(1, asked, _guess_tokens(charge.text)))
        self._rejections = -math.inf

    def _status_failure(self, refused: StatusError) -> Failure:
        cause = self._safe(f"the server says {refused.status}: {refused.text}")
        if refused.status in _SET_UP_WRONGLY or 300 <= refused.status < 400:
            return Failure(f"{_SET_UP_WRONGLY.get(refused.status, 'the URL has moved')}; {cause}", fault="setup")
        if refused.status in _BUSY:
            return Failure(cause, fault="busy", retry_after_s=_seconds(refused.retry_after))
        if refused.status >= 500 or refused.status == 408:
            return Failure(cause, fault="down")
        self._rejections += refused.status != 413 and not _ABOUT_LENGTH.search(refused.text)
        if self._rejections >= _REJECTIONS_TO_GIVE_UP:
            return Failure(f"it has rejected every request, so its name may be wrong; {cause}", fault="setup")
        return Failure(cause, lasting=True)

    def _safe(self, text: str) -> str:
        """Fit for a log: one short line, without the key, which some servers repeat."""
        if self._service.key != NO_KEY:
            text = text.replace(self._service.key, "<key>")
        return " ".join("".join(c if c.isprintable() else " " for c in text[:400]).split())


def _guess_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // _BYTES_PER_TOKEN)


def _seconds(retry_after: str | None) -> float | None:
    """The header holds either seconds or a date."""
    for read in float, lambda date: parsedate_to_datetime(date).timestamp() - time.time():
        with contextlib.suppress(ValueError, TypeError, OverflowError):
            if (seconds := read(retry_after or "")) >= 0:
                return float(min(seconds, _LONGEST_RETRY_AFTER_S))
    return None
