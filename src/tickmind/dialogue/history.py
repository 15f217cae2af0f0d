"""A conversation's messages: all of them for the save game, and a summary with the last few for the model."""

from collections.abc import Mapping
from typing import Any

import msgspec

from tickmind.data_files import WORDING
from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError
from tickmind.inference.speech import Turn, quotable
from tickmind.search.jobs import Message
from tickmind.sentences import shortened, whole_words

VERSION = 1
MAX_MESSAGES = 10_000
MAX_CHARS = 100_000
_SUMMARY_CHARS, _QUOTED_CHARS = 600, 100
_WORDS = WORDING["summary"]


class History:
    def __init__(self, window_tokens: int) -> None:
        self.window_tokens = window_tokens
        self._past: list[Message] = []
        self._summary: Message | None = None
        self._recent: list[Message] = []

    def add(self, message: Message) -> None:
        self._recent.append(message)

    def turns(self) -> list[Turn]:
        """Notes are the game's word."""
        turns = (
            [Turn("system", _WORDS["turn"].format(summary=self._summary.content), "summary")] if self._summary else []
        )
        roles: dict[str, Any] = {"user": "user", "assistant": "assistant"}
        return turns + [Turn(roles.get(m.role, "system"), m.content) for m in self._recent if m.content]

    @property
    def has_past(self) -> bool:
        return bool(self._past)

    def past(self) -> list[Message]:
        """What the model no longer sees word for word."""
        return self._past.copy()

    def last_exchange(self) -> str:
        return " ".join(message.content[:_SUMMARY_CHARS] for message in self._recent[-2:])

    def falling(self, *, times: float = 1) -> list[Message]:
        """Once the window has been filled that many times: the oldest messages, down to half of it.

        Every token after a cut must be read again, so cuts are large and rare.
        """
        sizes = [guess_tokens(message.content) + 5 for message in self._recent]
        count, left = 0, sum(sizes)
        if left > times * self.window_tokens:
            while count < len(sizes) and left > self.window_tokens / 2:
                count, left = count + 1, left - sizes[count]
        return self._recent[:count]

    def to_sum_up(self, falling: list[Message]) -> list[Turn]:
        lines = [_quoted(m.role, m.content) for m in filter(None, (self._summary, *falling))]
        return [Turn("system", _WORDS["system"]), Turn("user", "\n".join([*lines, "", _WORDS["task"]]))]

    def sum_up(self, falling: list[Message], summary: str | None) -> int:
        """With no summary, one is composed of their beginnings. Returns how many old messages had to go for good."""
        if summary is None:
            lines = (_quoted(m.role, _beginning(m.content)) for m in falling[-_SUMMARY_CHARS // 10 :])
            summary = " ".join([self._summary.content if self._summary else "", *lines])
            if len(summary) > _SUMMARY_CHARS:
                cut = len(summary) - _SUMMARY_CHARS
                summary = f"... {summary[len(whole_words(summary[:cut])) :]}"
        self._past += [*([self._summary] if self._summary else []), *falling]
        self._summary, self._recent = Message("summary", summary.strip()), self._recent[len(falling) :]
        excess = max(len(self._past) - MAX_MESSAGES, 0)
        del self._past[:excess]
        return excess

    def save(self) -> dict[str, Any]:
        messages = [*self._past, *([self._summary] if self._summary else []), *self._recent]
        return {"version": VERSION, "messages": msgspec.to_builtins(messages)}

    def load(self, saved: object) -> None:
        """Changes nothing if it raises."""
        messages = _read(saved)
        cut = max((place for place, message in enumerate(messages) if message.role == "summary"), default=-1)
        self._past, self._recent = messages[: max(cut, 0)], messages[cut + 1 :]
        self._summary = messages[cut] if cut >= 0 else None


def _quoted(role: str, text: str) -> str:
    return str(_WORDS["message"][role].format(text=quotable(text)))


def guess_tokens(text: str) -> int:
    """Only the worker has a tokenizer, and each model has its own."""
    return len(text.encode()) // 4


def _beginning(text: str) -> str:
    return shortened(quotable(text[: 2 * _QUOTED_CHARS]), _QUOTED_CHARS)


def _read(saved: object) -> list[Message]:
    if not isinstance(saved, Mapping) or not isinstance(version := saved.get("version"), int | float):
        raise DefinitionError(f"a saved conversation is a dict with a version and messages; got {shown(saved)}")
    if version > VERSION:
        raise DefinitionError(f"the conversation has version {version}, and this tickmind reads {VERSION}; upgrade it")
    if isinstance(listed := saved.get("messages"), list) and len(listed) > 2 * MAX_MESSAGES:
        raise DefinitionError(f"the conversation has {len(listed):,} messages, and the limit is {2 * MAX_MESSAGES:,}")
    try:
        messages = msgspec.convert(listed, list[Message])
    except (msgspec.ValidationError, UnicodeError) as error:
        raise DefinitionError(f"the conversation's messages are not valid: {error}") from None
    for place, message in enumerate(messages):
        if len(message.content) > MAX_CHARS:
            raise DefinitionError(f"message {place} of the conversation is over the limit of {MAX_CHARS:,} characters")
        message.content = message.content.encode(errors="replace").decode()
    return messages
