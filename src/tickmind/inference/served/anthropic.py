"""Anthropic's messages. They come with no log probabilities."""

from collections.abc import AsyncGenerator
from typing import Any

import anthropic
from msgspec import Struct, json

from tickmind.inference.model import Usage
from tickmind.inference.served.reply import RawReply
from tickmind.inference.served.service import (
    MAX_TOKENS,
    TOKENS_PER_QUERY,
    BrokenOff,
    http_client,
    read_key,
    read_usage,
    status_error,
)
from tickmind.inference.served_model import RemoteModel
from tickmind.inference.speech import Sampling

_ABOUT_SCHEMA = "output_config", "output format", "structured output", "schema", "grammar"
_INPUTS = "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"


class _ContentBlock(Struct):
    type: str
    text: str = ""


class _Response(Struct):
    content: list[_ContentBlock]
    usage: Any = None


class AnthropicService:
    def __init__(self, description: RemoteModel) -> None:
        self.key = read_key(description, "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")
        self._name, self._takes_schema = description.name, True
        address: dict[str, Any] = {"base_url": description.base_url} if description.base_url else {}
        client = anthropic.AsyncAnthropic(
            api_key=self.key, timeout=None, max_retries=0, http_client=http_client(description), **address
        )
        self._create = client.messages.with_raw_response.create
        self._stream: Any = client.messages.create
        self.ignored = {"temperature", "top_p", "seed"}

    async def complete(self, messages: list[dict[str, str]], schema: dict[str, Any], group_size: int) -> RawReply:
        options: dict[str, Any] = {"model": self._name, "max_tokens": MAX_TOKENS, "messages": messages}
        options["max_tokens"] += group_size * TOKENS_PER_QUERY
        if self._takes_schema:
            options["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        try:
            response = await self._create(**options)
        except anthropic.APIStatusError as error:
            raise status_error(error.response) from None
        message = json.decode(await response.http_response.aread(), type=_Response)
        text = "".join(block.text for block in message.content if block.type == "text")
        return RawReply(text, usage=read_usage(message.usage, _INPUTS, "output_tokens"))

    async def stream(self, messages: list[dict[str, str]], sampling: Sampling) -> AsyncGenerator[str | Usage]:
        options: dict[str, Any] = {"model": self._name, "max_tokens": sampling.max_tokens, "messages": messages}
        if messages[0]["role"] == "system":
            options |= {"system": messages[0]["content"], "messages": messages[1:]}
        try:
            events, counts = await self._stream(**options, stream=True), dict[str, Any]()
        except anthropic.APIStatusError as error:
            raise status_error(error.response) from None
        async with events:
            async for event in events:
                if event.type == "message_stop":
                    yield read_usage(counts, _INPUTS, "output_tokens") or ""
                    return
                if usage := getattr(getattr(event, "message", event), "usage", None):
                    counts |= {key: count for key, count in usage if count is not None}
                yield getattr(getattr(event, "delta", None), "text", None) or ""
        raise BrokenOff

    def give_up_option(self, complaint: str) -> bool:
        about_schema = any(word in complaint for word in _ABOUT_SCHEMA)
        self._takes_schema &= not about_schema
        return about_schema
