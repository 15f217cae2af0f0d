"""Anthropic's messages. They come with no log probabilities."""

import json
from typing import Any

import anthropic
import httpx2
from msgspec import Struct, convert

from tickmind.inference.served.reply import Ending, RawReply
from tickmind.inference.served.service import ApiCall, Body, Part, read_parts, read_usage
from tickmind.inference.served.status import StatusError
from tickmind.inference.served_model import RemoteModel

_ABOUT_SCHEMA = "output_config", "output format", "structured output", "schema", "grammar"
_INPUTS = "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"
_ENDINGS: dict[str, Ending] = {"max_tokens": "cut", "model_context_window_exceeded": "cut", "refusal": "filtered"}


class _Response(Struct):
    content: list[Part] | None = None
    stop_reason: str | None = None
    usage: Any = None
    error: Any = None


class _Delta(Part):
    stop_reason: str | None = None


class _Event(Struct):
    type: str = ""
    message: _Response | None = None
    delta: _Delta | None = None
    usage: Any = None
    error: Any = None


class AnthropicService:
    def __init__(self, description: RemoteModel, options: dict[str, Any]) -> None:
        self._name = description.name
        self._create: Any = anthropic.AsyncAnthropic(**options).messages.with_raw_response.create
        self.refused = {"top_p", "seed"}
        if description.temperature is None:  # the newer models refuse one, so none is tried unless it is asked for
            self.refused.add("temperature")

    def body(self, call: ApiCall) -> Body:
        body: Body = {"model": self._name, "max_tokens": call.max_tokens, "messages": call.messages, **call.sampling}
        if call.messages[0]["role"] == "system":
            body |= {"system": call.messages[0]["content"], "messages": call.messages[1:]}
        if call.schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": call.schema}}
        else:
            body["stream"] = True
        return {key: value for key, value in body.items() if key not in self.refused and value is not None}

    async def send(self, body: Body) -> httpx2.Response:
        named = {key: body.get(key) for key in ("model", "messages", "max_tokens")}
        streaming = {"stream": True} if "stream" in body else {}
        try:
            response: httpx2.Response = (await self._create(**named, **streaming, extra_body=body)).http_response
        except anthropic.APIStatusError as error:
            raise StatusError.of(error.response) from None
        return response

    def read_whole(self, content: bytes) -> RawReply:
        message = convert(json.loads(content), _Response)
        if message.error:
            raise StatusError.in_body(message.error)
        if message.content is None:
            raise ValueError("it has no content")
        text, has_reasoning = read_parts(message.content)
        usage = read_usage(message.usage, _INPUTS, "output_tokens")
        return RawReply(text, (), usage, has_reasoning, _ENDINGS.get(message.stop_reason or "", "whole"))

    def read_event(self, data: str) -> RawReply:
        event = convert(json.loads(data), _Event)
        if event.error:
            raise StatusError.in_body(event.error)
        text, has_reasoning = read_parts([event.delta] if event.delta else [])
        usage = read_usage((event.message or event).usage, _INPUTS, "output_tokens")
        stop_reason = event.delta.stop_reason if event.delta else None
        has_ended = stop_reason or event.type == "message_stop"
        return RawReply(text, (), usage, has_reasoning, _ENDINGS.get(stop_reason or "", "whole") if has_ended else None)

    def give_up_option(self, complaint: str, body: Body) -> bool:
        if "temperature" in body and "temperature" in complaint:
            self.refused.add("temperature")
        elif "output_config" in body and any(word in complaint for word in _ABOUT_SCHEMA):
            self.refused.add("output_config")
        else:
            return False
        return True
