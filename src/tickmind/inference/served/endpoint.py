"""One request to a server: made safe, sent with the options that the server takes, timed and billed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import httpx2
from msgspec import structs

from tickmind.inference.control_tokens import defuse
from tickmind.inference.model import Failure, Usage
from tickmind.inference.served.connection import connect
from tickmind.inference.served.prompt_length import PromptCut, PromptLengths
from tickmind.inference.served.reasoning import split_reasoning
from tickmind.inference.served.reply import Ending, IllegalReply, RawReply
from tickmind.inference.served.service import ApiCall, Body, Service
from tickmind.inference.served.status import StatusError, StatusReader
from tickmind.inference.served.timeouts import Timeouts, Timer
from tickmind.inference.served_model import AnthropicModel, RemoteModel

Listener = Callable[[RawReply], bool]
"""Takes a piece of a stream, and returns whether to go on."""

_SHORTEST_KEY = 5  # anything shorter only holds a key's place, and is in many words
_BYTES_PER_TOKEN = 3  # English has about four, so a guess errs on the dear side


class TooSlow(Exception):
    pass


@dataclass
class BrokenOff(Exception):
    may_be_whole: bool

    def __str__(self) -> str:
        return "its stream stopped before the reply's end"


@dataclass(slots=True)
class _Received:
    """Of one request, so far."""

    text: str = ""
    usage: Usage | None = None
    has_reasoning: bool = False
    ending: Ending | None = None

    def add(self, piece: RawReply) -> None:
        self.text += piece.text
        self.has_reasoning |= piece.has_reasoning
        self.ending = self.ending or piece.ending
        if piece.usage:  # Anthropic counts the input at the start, and the output at the end
            earlier = self.usage.input_tokens if self.usage else 0
            self.usage = Usage(1, piece.usage.input_tokens or earlier, piece.usage.output_tokens)


class Endpoint:
    def __init__(self, description: RemoteModel, warn: Callable[[str], None]) -> None:
        self.needs_room = False
        """Its model reasons for more tokens, or for longer, than a request usually has."""
        self._warn, self._warned_of = warn, set[str]()
        self._extra_body = description.extra_body or {}
        self._key, key_advice, options = connect(description)
        self._statuses, self._timeouts, self._lengths = StatusReader(key_advice), Timeouts(), PromptLengths()
        self._service: Service
        if isinstance(description, AnthropicModel):  # an SDK takes a second to import, so only the one in use is
            from tickmind.inference.served.anthropic import AnthropicService

            self._service = AnthropicService(description, options)
        else:
            from tickmind.inference.served.openai import OpenAIService

            self._service = OpenAIService(description, options)

    async def send(self, call: ApiCall, bill: list[Usage], listen: Listener | None = None) -> RawReply:
        """Each request is added to the bill, even if this is cancelled. `failure` explains what this raises."""
        messages = [message | {"content": defuse(message["content"])} for message in call.messages]
        call = replace(call, messages=messages)
        self._lengths.check_before(messages)
        while True:
            body, received = self._service.body(call), _Received()
            try:
                reply = await self._billed(call, body, received, bill, listen)
                break
            except StatusError as error:
                may_be_an_option = error.status in (400, 403, 422) and not (error.is_about_content or received.text)
                if not (may_be_an_option and self._service.give_up_option(error.text.lower(), body)):
                    raise
        self._statuses.note_answer()
        if reply.usage:
            self._lengths.check_after(messages, reply.usage.input_tokens)
        return reply

    def warn_of_unheeded(self, options: set[str]) -> None:
        """Of those options of sampling, which the game has set itself."""
        if unheeded := (options & self._service.refused) - self._warned_of:
            self._warned_of |= unheeded
            self._warn(f"it takes no {' and no '.join(sorted(unheeded))}, so it is asked without")

    def failure(self, error: Exception, *, is_divisible: bool = False) -> Failure:
        match error:
            case StatusError():
                failure = self._statuses.failure(error, is_divisible=is_divisible)
            case IllegalReply():
                failure = Failure(f"its reply could not be used, twice: {error}")
            case PromptCut():
                failure = Failure(str(error), lasting=True)
            case BrokenOff(may_be_whole=True):
                failure = Failure(str(error), is_doubtful=True)
            case TooSlow():
                failure = Failure(str(error), fault="slow")
            case _:
                cause = error.__cause__ or error
                failure = Failure(f"no usable reply came ({type(cause).__name__}: {cause})", fault="down")
        return structs.replace(failure, cause=self._for_a_log(failure.cause))

    async def _billed(
        self, call: ApiCall, body: Body, received: _Received, bill: list[Usage], listen: Listener | None
    ) -> RawReply:
        """A request that is cut off may well be charged for. One that is refused, or never connects, is not."""
        is_free = False
        try:
            return await self._timeouts.run(partial(self._request, body, received, listen), call.timeout_s)
        except TimeoutError:
            raise TooSlow(f"it did not finish within {call.timeout_s:g} s") from None
        except Exception as error:
            is_refused = isinstance(error, StatusError) and not received.text
            is_free = is_refused or isinstance(error.__cause__, httpx2.ConnectError)
            raise
        finally:
            counted, asked = received.usage or Usage(), "".join(message["content"] for message in call.messages)
            tokens = counted.input_tokens or _guess_tokens(asked), counted.output_tokens or _guess_tokens(received.text)
            bill.append(Usage(1) if is_free else Usage(1, *tokens))

    async def _request(self, body: Body, received: _Received, listen: Listener | None, timer: Timer) -> RawReply:
        body = {key: value for key, value in (body | dict(self._extra_body)).items() if value is not None}
        response = await self._service.send(body)
        timer.has_response = True
        try:
            if listen:
                await self._stream(response, received, listen, timer)
                return RawReply(received.text, (), received.usage, received.has_reasoning, received.ending)
            received.add(reply := self._service.read_whole(await response.aread()))
        finally:
            await response.aclose()
        has_reasoning, said = split_reasoning(reply.text)
        has_reasoning |= reply.has_reasoning
        self.needs_room |= has_reasoning and timer.is_given_up
        return replace(reply, text=said, has_reasoning=has_reasoning)

    async def _stream(self, response: httpx2.Response, received: _Received, listen: Listener, timer: Timer) -> None:
        """The time-out starts again with each piece of text or of reasoning."""
        response.headers["content-type"] = "text/event-stream"  # which not every server says
        async for event in httpx2.EventSource(response):
            if timer.is_given_up:
                return
            if not event.data.strip():
                continue
            received.add(piece := self._service.read_event(event.data))
            if piece.text or piece.has_reasoning:
                timer.restart()
                if not listen(piece):
                    return
            if event.data.startswith("[DONE]"):
                return
        # With nothing to mark the end, only the text can show that the connection was not lost.
        last = received.text.rstrip()[-1:]
        if not received.ending and (not last or last.isalnum() or last == ","):
            raise BrokenOff(may_be_whole=bool(last))

    def _for_a_log(self, text: str) -> str:
        """One short line, without the key, which some servers repeat."""
        text = text.replace(self._key, "<key>") if len(self._key) >= _SHORTEST_KEY else text
        return " ".join("".join(c if c.isprintable() else " " for c in text[:400]).split())


def _guess_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // _BYTES_PER_TOKEN)
