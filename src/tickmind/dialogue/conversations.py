"""All of a mind's conversations, and what they need of its engine."""

from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import Any, Protocol, Self

from tickmind.decision.answer import Answer
from tickmind.decision.decision import Decision
from tickmind.decision.grid import State
from tickmind.dialogue.reply import Reply
from tickmind.inference.calls import Call
from tickmind.inference.speech import Speech
from tickmind.owner import Owner
from tickmind.search.jobs import Found, Lore, Message

_COUNTED = (
    *("replies", "by_model", "by_writer", "by_moderation", "cancelled", "failures"),
    *("blocked_by_lists", "blocked_by_classifier", "unclassified", "summaries", "summaries_composed"),
    *("messages_dropped", "lines_cut", "actions", "asked_back", "actions_failed"),
)


class Generation(Protocol):
    """A speech that the models are working on."""

    text: str
    call: Call | None
    model: str | None
    is_over: bool
    has_failed: bool
    is_slow: bool
    """It is with the strong model, or off the device."""

    def advance(self) -> None: ...

    def then(self, speech: Speech) -> Self: ...

    def stop(self) -> None: ...


class PendingAnswer(Protocol):
    def is_pending(self, *, is_awaited: bool) -> bool:
        """One that is awaited is given up after a few seconds."""

    def take(self) -> Answer | None: ...

    def cancel(self) -> None: ...


class Speaker(Protocol):
    failures: int

    def can_speak(self, *, on_device: bool) -> bool: ...

    def speak(self, speech: Speech, *, hard: bool, on_device: bool, within_s: float, patient: bool) -> Generation: ...

    def read_ahead(self, speech: Speech, *, on_device: bool) -> Generation | None:
        """`None` if no model would keep what it read, or the device must be spared."""

    def classify(self, decision: Decision, state: State) -> PendingAnswer | None:
        """`None` if no model can take it now."""


class PendingSearch(Protocol):
    def result(self) -> Found | None: ...


class Search(Protocol):
    def search(self, lore: Lore, conversation: int, past: Sequence[Message], line: str, before: str) -> PendingSearch:
        """With no line, it only indexes."""


class ReplyUnderWay(Protocol):
    @property
    def reply(self) -> Reply: ...

    def advance(self) -> None: ...

    def stop(self) -> None: ...


class Active(Protocol):
    """A conversation with work under way."""

    def _advance(self) -> bool:
        """Whether it has more to do."""

    def _stop(self) -> None: ...


class Conversations:
    def __init__(self, speaker: Speaker, search: Search, owner: Owner, seed: int) -> None:
        self.speaker, self.search, self.owner, self.seed = speaker, search, owner, seed
        self.numbers = count()
        self.counts = Counter[str]()
        self._active: dict[Active, None] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._active)

    def active(self) -> list[Active]:
        return list(self._active)

    def activate(self, conversation: Active) -> None:
        self._active[conversation] = None

    def advance(self, conversation: Active) -> None:
        if not conversation._advance():
            self._active.pop(conversation, None)

    def stop_all(self) -> None:
        for conversation in self.active():
            conversation._stop()
        self._active.clear()

    def stats(self) -> dict[str, Any]:
        return {name: self.counts[name] for name in _COUNTED} | {"failures": self.speaker.failures}
