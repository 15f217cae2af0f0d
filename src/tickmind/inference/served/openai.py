"""OpenAI's chat completions, which Ollama, llama-server, vLLM and SGLang speak too, each in its own way."""

from collections.abc import AsyncGenerator
from typing import Any

import openai
from msgspec import Struct, json

from tickmind.inference.model import Usage
from tickmind.inference.served.reply import RawReply, Token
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

_REASONING_TOKENS = 8192
_OPTIONAL = "temperature", "top_p", "seed", "stream_options"


class _TopLogprob(Struct):
    token: str
    logprob: float | None = None


class _Token(_TopLogprob):
    top_logprobs: list[_TopLogprob] | None = None


class _Logprobs(Struct):
    content: list[_Token] | None = None


class _ChoiceMessage(Struct):
    content: str | None = None


class _Choice(Struct):
    message: _ChoiceMessage
    logprobs: _Logprobs | None = None


class _Completion(Struct):
    choices: list[_Choice]
    usage: Any = None


class OpenAIService:
    """It begins with the options that local servers need, and gives up those that a server refuses by name."""

    def __init__(self, description: RemoteModel) -> None:
        self.key = read_key(description, "OPENAI_API_KEY", "OPENAI_BASE_URL")
        address: dict[str, Any] = {"base_url": description.base_url} if description.base_url else {}
        client = openai.AsyncOpenAI(
            api_key=self.key, timeout=None, max_retries=0, http_client=http_client(description), **address
        )
        self._create = client.chat.completions.with_raw_response.create
        self._stream: Any = client.chat.completions.create
        self._options: dict[str, Any] = {"model": description.name, "max_tokens": MAX_TOKENS, "temperature": 0}
        self._options |= {"logprobs": True, "top_logprobs": 20}
        self._takes_schema = True
        self.ignored: set[str] = set()

    async def complete(self, messages: list[dict[str, str]], schema: dict[str, Any], group_size: int) -> RawReply:
        options: dict[str, Any] = self._options | {"messages": messages}
        if group_size:  # log probabilities would make its reply megabytes long
            options = {key: value for key, value in options.items() if "logprobs" not in key}
            options["max_tokens" if "max_tokens" in options else "max_completion_tokens"] += (
                group_size * TOKENS_PER_QUERY
            )
        if self._takes_schema:
            named = {"name": "answer", "strict": True, "schema": schema}
            options["response_format"] = {"type": "json_schema", "json_schema": named}
        try:
            response = await self._create(**options)
        except openai.APIStatusError as error:
            raise status_error(error.response) from None
        completion = json.decode(await response.http_response.aread(), type=_Completion)
        usage = read_usage(completion.usage, ["prompt_tokens"], "completion_tokens")
        for choice in completion.choices:
            tokens = (choice.logprobs and choice.logprobs.content) or ()
            return RawReply(choice.message.content or "", [*map(_token, tokens)], usage)
        return RawReply("", usage=usage)

    async def stream(self, messages: list[dict[str, str]], sampling: Sampling) -> AsyncGenerator[str | Usage]:
        options: dict[str, Any] = {"temperature": sampling.temperature, "top_p": sampling.top_p, "seed": sampling.seed}
        options |= {"stream_options": {"include_usage": True}, "max_tokens": sampling.max_tokens}
        if "max_tokens" not in self._options:  # it reasons first, and that counts
            options["max_completion_tokens"] = options.pop("max_tokens") + _REASONING_TOKENS
        options = {key: value for key, value in options.items() if key not in self.ignored}
        options |= {"model": self._options["model"], "messages": messages, "stream": True}
        try:
            chunks, finished = await self._stream(**options), False
        except openai.APIStatusError as error:
            raise status_error(error.response) from None
        async with chunks:
            async for chunk in chunks:
                if usage := read_usage(chunk.usage and dict(chunk.usage), ["prompt_tokens"], "completion_tokens"):
                    yield usage
                for choice in chunk.choices or ():
                    finished = finished or bool(choice.finish_reason)
                    yield (choice.delta and choice.delta.content) or ""
        if not finished:
            raise BrokenOff

    def give_up_option(self, complaint: str) -> bool:
        if "max_completion_tokens" in complaint and "max_tokens" in complaint and "support" in complaint:
            self._options.pop("max_tokens", None)
            self._options["max_completion_tokens"] = _REASONING_TOKENS
        elif "logprob" in complaint:
            self._options.pop("logprobs", None)
            self._options.pop("top_logprobs", None)
        elif named := {option for option in _OPTIONAL if option in complaint}:
            self.ignored |= named
            self._options = {key: value for key, value in self._options.items() if key not in named}
        elif "response_format" in complaint or "json_schema" in complaint:
            self._takes_schema = False
        else:
            return False
        return True


def _token(token: _Token) -> Token:
    top_logprobs = (*reversed(token.top_logprobs or ()), token)
    return Token(
        token.token, {candidate.token: candidate.logprob for candidate in top_logprobs if candidate.logprob is not None}
    )
