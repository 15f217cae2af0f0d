"""OpenAI's chat completions, which Ollama, llama-server, vLLM and OpenRouter speak too, each in its own way."""

import json
import re
from typing import Any

import httpx2
import openai
from msgspec import Struct, convert

from tickmind.inference.served.reply import Ending, RawReply, Token
from tickmind.inference.served.service import REASONING_TOKENS, ApiCall, Body, Part, read_parts, read_usage
from tickmind.inference.served.status import StatusError
from tickmind.inference.served_model import RemoteModel

_NO_THINKING = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
"""Ollama, OpenAI and OpenRouter heed the first, and llama-server, vLLM and SGLang the second."""
_ABOUT_THINKING = re.compile("reasoning|think")
_KEYS_BY_COMPLAINT = {
    "chat_template|enable_thinking": ["chat_template_kwargs"],
    "reasoning|think": ["reasoning_effort"],
    "logprob": ["logprobs", "top_logprobs"],
    **{rf"\b{key}\b": [key] for key in ("temperature", "top_p", "seed", "stream_options")},
    "response_format|json_schema": ["response_format"],
}
_ABOUT_MAX_TOKENS = re.compile("max_(new_|completion_)?tokens|in the completion|output tokens")
_ENDINGS: dict[str, Ending] = {"length": "cut", "content_filter": "filtered"}


class _TopLogprob(Struct):
    token: str
    logprob: float | None = None


class _Token(_TopLogprob):
    top_logprobs: list[_TopLogprob] | None = None


class _Logprobs(Struct):
    content: list[_Token] | None = None


class _ChoiceMessage(Struct):
    content: str | list[Part] | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    reasoning_details: Any = None


class _Choice(Struct):
    message: _ChoiceMessage | None = None
    delta: _ChoiceMessage | None = None
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None
    error: Any = None


class _Completion(Struct):
    """Or one chunk of a stream."""

    choices: list[_Choice] | None = None
    usage: Any = None
    error: Any = None


class OpenAIService:
    """It begins with the options that local servers need, and gives up those that a server refuses by name."""

    def __init__(self, description: RemoteModel, options: dict[str, Any]) -> None:
        self._name = description.name
        self._create: Any = openai.AsyncOpenAI(**options).chat.completions.with_raw_response.create
        has_own_say = _ABOUT_THINKING.search(json.dumps(description.extra_body))
        self.refused = set(_NO_THINKING) if has_own_say else set()
        self._has_answered = self._lacks_room = False

    def body(self, call: ApiCall) -> Body:
        body: Body = {"model": self._name, "messages": call.messages, "max_tokens": call.max_tokens}
        body |= _NO_THINKING | {"temperature": 0} | {key: n for key, n in call.sampling.items() if n is not None}
        if "max_tokens" in self.refused:  # such a model reasons first, and that counts
            body["max_completion_tokens"] = call.max_tokens + REASONING_TOKENS * (not call.has_room)
        if self._lacks_room and call.max_tokens > REASONING_TOKENS:
            body["max_tokens"] = body["max_completion_tokens"] = None
        if call.wants_logprobs:
            body |= {"logprobs": True, "top_logprobs": 20}
        if call.schema:
            named = {"name": "answer", "strict": True, "schema": call.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        else:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return {key: value for key, value in body.items() if key not in self.refused and value is not None}

    async def send(self, body: Body) -> httpx2.Response:
        try:
            return await self._send(body)
        except StatusError as error:
            is_unexplained = error.status in (400, 422) and not (error.is_about_content or error.is_about_length)
            is_named = any(re.search(pattern, error.text.lower()) for pattern in _KEYS_BY_COMPLAINT)
            switches = {key for key, value in _NO_THINKING.items() if body.get(key) is value}
            if self._has_answered or is_named or "max_tokens" in error.text or not (is_unexplained and switches):
                raise
        # A strict server may refuse a key that it does not know, and not say which.
        response = await self._send({key: value for key, value in body.items() if key not in switches})
        self.refused |= switches
        return response

    def read_whole(self, content: bytes) -> RawReply:
        completion = _read(content)
        if completion.choices is None:
            raise ValueError("it has no choices")
        return _reply(completion)

    def read_event(self, data: str) -> RawReply:
        return RawReply("", ending="whole") if data.startswith("[DONE]") else _reply(_read(data))

    def give_up_option(self, complaint: str, body: Body) -> bool:
        if "max_tokens" in body and all(word in complaint for word in ("max_completion_tokens", "support")):
            self.refused.add("max_tokens")
            return True
        for pattern, keys in _KEYS_BY_COMPLAINT.items():
            if keys[0] in body and re.search(pattern, complaint):
                self.refused.update(keys)
                return True
        if body.get("max_tokens", 0) > REASONING_TOKENS and _ABOUT_MAX_TOKENS.search(complaint):
            self._lacks_room = True  # the room for reasoning does not fit its context, which is limit enough
            return True
        return False

    async def _send(self, body: Body) -> httpx2.Response:
        named = {key: body[key] for key in ("model", "messages", "stream") if key in body}
        try:
            response: httpx2.Response = (await self._create(**named, extra_body=body)).http_response
        except openai.APIStatusError as error:
            raise StatusError.of(error.response) from None
        self._has_answered = True
        return response


def _read(content: str | bytes) -> _Completion:
    """Not with msgspec's parser, which refuses half of a character."""
    completion = convert(json.loads(content), _Completion)
    choices = completion.choices or ()
    for error in filter(None, [completion.error, *(choice.error for choice in choices)]):
        raise StatusError.in_body(error)
    if any(choice.finish_reason == "error" for choice in choices):
        raise StatusError.in_body("its reply ended in an error")
    return completion


def _reply(completion: _Completion) -> RawReply:
    usage = read_usage(completion.usage, ["prompt_tokens"], "completion_tokens")
    if not completion.choices:
        return RawReply("", usage=usage)
    choice = completion.choices[0]
    message = choice.message or choice.delta or _ChoiceMessage()
    content = message.content or ""
    text, has_reasoning = (content, False) if isinstance(content, str) else read_parts(content)
    has_reasoning |= bool(message.reasoning or message.reasoning_content or message.reasoning_details)
    tokens = [*map(_token, (choice.logprobs and choice.logprobs.content) or ())]
    ending = _ENDINGS.get(choice.finish_reason, "whole") if choice.finish_reason else None
    return RawReply(text, tokens, usage, has_reasoning, ending)


def _token(token: _Token) -> Token:
    top_logprobs = (*reversed(token.top_logprobs or ()), token)
    return Token(
        token.token, {candidate.token: candidate.logprob for candidate in top_logprobs if candidate.logprob is not None}
    )
