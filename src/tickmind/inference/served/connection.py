"""What a worker sends to a server's address besides the request: a key, and nothing that is meant for another."""

import os
from collections.abc import AsyncIterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx2

from tickmind.errors import ModelError
from tickmind.inference.served_model import RemoteModel
from tickmind.proxies import drop_unused_socks_proxies

MAX_REPLY_BYTES = 4_000_000  # twenty log probabilities a token make a short reply some hundred kilobytes
_NO_KEY = "none"  # both SDKs insist on a key, and a local server ignores it


class Oversized(Exception):
    pass


class Connection(NamedTuple):
    key: str
    advice: str
    """For when the server wants a key and has got none."""
    options: dict[str, Any]
    """For the maker's client."""


def connect(description: RemoteModel) -> Connection:
    """It changes the worker's environment, from which the SDKs take an organisation, a project and more headers."""
    url, prefix = description._url, f"{description._sdk.upper()}_"
    if not (_is_makers(description) or url == description._variable("BASE_URL").rstrip("/")):
        for name in [name for name in os.environ if name.startswith(prefix)]:
            del os.environ[name]
    key = (description.api_key or "").strip() or description._variable("API_KEY")
    if not key and _is_makers(description):
        raise ModelError(f"it needs a key: pass api_key, or set {prefix}API_KEY")
    if not (key.isascii() and key.isprintable()):
        raise ModelError("its key has characters in it that no key has; copy it again")
    advice = "" if key else f"it got no key; pass api_key, or set {prefix}API_KEY and this address as {prefix}BASE_URL"
    options = {"api_key": key or _NO_KEY, "base_url": url, "timeout": None, "max_retries": 0}
    return Connection(key, advice, options | {"http_client": _http_client(description)})


def _is_makers(description: RemoteModel) -> bool:
    """A maker's regions have hosts such as eu.api.openai.com."""
    own, makers = urlsplit(description._url), urlsplit(description._makers_url)
    return own.scheme == "https" and f".{own.hostname}".endswith(f".{makers.hostname}")


def _http_client(description: RemoteModel) -> httpx2.AsyncClient:
    """One that stops reading past the limit, in error replies too, which the SDKs would read to the end."""

    async def cap(response: httpx2.Response) -> None:
        if response.headers.get("content-encoding", "identity") != "identity":
            raise Oversized("it sent a compressed reply, whose size cannot be checked, though asked not to")
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Capped(response.stream)

    drop_unused_socks_proxies(description._url)
    return httpx2.AsyncClient(
        headers={"Accept-Encoding": "identity"},
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=description.concurrency),
        event_hooks={"response": [cap]},
        trust_env=not (description.on_device or description._is_on_loopback),  # a proxy would be off the machine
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
