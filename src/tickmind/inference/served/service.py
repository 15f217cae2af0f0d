"""What the two makers' services have in common."""

import os
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol
from urllib.parse import urlsplit

import httpx2

from tickmind.errors import ModelError
from tickmind.inference.model import Usage
from tickmind.inference.served.reply import RawReply
from tickmind.inference.served_model import RemoteModel
from tickmind.inference.speech import Sampling

MAX_REPLY_BYTES = 4_000_000  # twenty log probabilities a token make a short reply some hundred kilobytes
MAX_TOKENS, TOKENS_PER_QUERY = 1024, 64
NO_KEY = "none"  # both SDKs insist on a key, and a local server ignores it
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass
class StatusError(Exception):
    """The server answered with an error."""

    status: int
    text: str
    retry_after: str | None


class Oversized(Exception):
    pass


class BrokenOff(Exception):
    def __str__(self) -> str:
        return "its stream stopped before the reply's end"


class Service(Protocol):
    key: str
    ignored: set[str]
    """The options of sampling that it does not take."""

    async def complete(self, messages: list[dict[str, str]], schema: dict[str, Any], group_size: int) -> RawReply:
        """One request. `group_size` is 0 for a single query.

        Raises `StatusError`, or what the network or a garbled body raises.
        """

    def stream(self, messages: list[dict[str, str]], sampling: Sampling) -> AsyncGenerator[str | Usage]:
        """A reply's pieces, and its cost if the server tells it. Raises as `complete` does, and if it breaks off."""

    def give_up_option(self, complaint: str) -> bool:
        """If the complaint is about an option that is not essential, stops sending that and returns true."""


def read_key(description: RemoteModel, variable: str, url_variable: str) -> str:
    key = (description.api_key or os.environ.get(variable, "")).strip()
    if not key and not (description.base_url or os.environ.get(url_variable)):
        raise ModelError(f"it needs a key: pass api_key, or set {variable}")
    if not (key.isascii() and key.isprintable()):
        raise ModelError("its key has characters in it that no key has; copy it again")
    return key or NO_KEY


def read_usage(usage: object, inputs: Sequence[str], output: str) -> Usage | None:
    """The counts under those keys. Garbled ones do not cost the answer."""
    counts = {k: n for k, n in usage.items() if type(n) is int and 0 <= n < 2**31} if isinstance(usage, dict) else {}
    tokens_in = sum(counts.get(key, 0) for key in inputs)
    return Usage(1, tokens_in, counts[output]) if tokens_in and output in counts else None


def status_error(response: httpx2.Response) -> StatusError:
    return StatusError(response.status_code, response.text[:2000], response.headers.get("retry-after"))


def http_client(description: RemoteModel) -> httpx2.AsyncClient:
    """One that stops reading past the limit, in error replies too, which the SDKs would read to the end."""

    async def cap(response: httpx2.Response) -> None:
        if response.headers.get("content-encoding", "identity") != "identity":
            raise Oversized("it sent a compressed reply, whose size cannot be checked, though asked not to")
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Capped(response.stream)

    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=description.concurrency)
    is_local = description.on_device or urlsplit(description.base_url or "").hostname in _LOOPBACK
    return httpx2.AsyncClient(
        headers={"Accept-Encoding": "identity"},
        limits=limits,
        event_hooks={"response": [cap]},
        trust_env=not is_local,  # or HTTP_PROXY would carry its requests off the machine
    )


class _Capped(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise Oversized(f"its reply was cut off at {MAX_REPLY_BYTES // 1_000_000} MB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
