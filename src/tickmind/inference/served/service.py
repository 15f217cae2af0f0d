"""What the two makers' protocols have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import httpx2
from msgspec import Struct

from tickmind.inference.model import Usage
from tickmind.inference.served.reply import RawReply

REASONING_TOKENS = 8192
_TIMEOUTS_FOR_REASONING = 12

Messages = list[dict[str, str]]
Body = dict[str, Any]


@dataclass(frozen=True, slots=True)
class ApiCall:
    """One request, in no protocol's words."""

    messages: Messages
    max_tokens: int
    sampling: Mapping[str, float | None]
    timeout_s: float
    schema: dict[str, Any] | None = None
    """With none, the reply is streamed."""
    wants_logprobs: bool = False
    has_room: bool = False

    def with_room(self) -> "ApiCall":
        """For a model that reasons first. A stream's time-out is between its pieces, so that needs no more."""
        timeout_s = self.timeout_s * _TIMEOUTS_FOR_REASONING if self.schema else self.timeout_s
        return replace(self, max_tokens=self.max_tokens + REASONING_TOKENS, timeout_s=timeout_s, has_room=True)


class Service(Protocol):
    refused: set[str]
    """The keys that it leaves out of a body."""

    def body(self, call: ApiCall) -> Body: ...

    async def send(self, body: Body) -> httpx2.Response:
        """Returns once the headers of a stream have come. Raises `StatusError`, or what the network raises."""

    def read_whole(self, content: bytes) -> RawReply:
        """This and the next raise `StatusError` for an error in the body, and `ValueError` for a garbled one."""

    def read_event(self, data: str) -> RawReply: ...

    def give_up_option(self, complaint: str, body: Body) -> bool:
        """If the complaint is about an inessential part of that body, stops sending that and returns true."""


class Part(Struct):
    """One of a message's list of contents."""

    type: str = "text"
    text: Any = None


def read_parts(parts: Sequence[Part]) -> tuple[str, bool]:
    """What they say, and whether there is reasoning among them."""
    said = [part.text for part in parts if part.type in ("text", "text_delta", "output_text")]
    has_reasoning = any("thinking" in part.type or "reasoning" in part.type for part in parts)
    return "".join(text for text in said if isinstance(text, str)), has_reasoning


def read_usage(usage: object, inputs: Sequence[str], output: str) -> Usage | None:
    """The counts under those keys. Garbled ones do not cost the answer."""
    counts = {k: n for k, n in usage.items() if type(n) is int and 0 <= n < 2**31} if isinstance(usage, dict) else {}
    tokens_in = sum(counts.get(key, 0) for key in inputs)
    return Usage(1, tokens_in, counts.get(output, 0)) if tokens_in or output in counts else None
