"""All of a mind's conversations, and what they need of its engine."""

from collections import Counter, OrderedDict
from collections.abc import Iterator, Sequence
from itertools import chain, count, islice
from typing import Any, Protocol, Self

from tickmind.decision.answer import Answer
from tickmind.decision.decision import Decision
from tickmind.decision.grid import State
from tickmind.dialogue.reply import Reply
from tickmind.inference.calls import Call
from tickmind.inference.speech import Speech
from tickmind.owner import Owner
from tickmind.search.jobs import Found, Lore, Message

_TURNS_PER_STEP = 32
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
    """`conversation` is the number of the one that asks."""

    failures: int

    def can_speak(self, *, on_device: bool) -> bool: ...

    def speak(
        self, conversation: int, speech: Speech, *, hard: bool, on_device: bool, within_s: float, patient: bool
    ) -> Generation: ...

    def read_ahead(self, conversation: int, speech: Speech, *, on_device: bool) -> Generation | None:
        """`None` if no model would keep what it read, or the device must be spared."""

    def classify(self, conversation: int, decision: Decision, state: State) -> PendingAnswer | None:
        """`None` if no model can take it now."""

    def with_news(self) -> Iterator[int]:
        """The conversations that may get further now. Each must be advanced before the next is taken."""


class PendingSearch(Protocol):
    def result(self) -> Found | None: ...


class LoreSearch(Protocol):
    def search(self, lore: Lore, conversation: int, past: Sequence[Message], line: str, before: str) -> PendingSearch:
        """With no line, it only indexes."""


class ReplyUnderWay(Protocol):
    @property
    def reply(self) -> Reply: ...

    def advance(self) -> None: ...

    def stop(self) -> None: ...


class Active(Protocol):
    """A conversation with work under way."""

    _number: int

    def _advance(self) -> bool:
        """Whether it has more to do."""

    def _stop(self) -> None: ...


class Conversations:
    def __init__(self, speaker: Speaker, search: LoreSearch, owner: Owner, seed: int) -> None:
        self.speaker, self.search, self.owner, self.seed = speaker, search, owner, seed
        self.numbers = count()
        self.counts = Counter[str]()
        self._active: dict[int, Active] = {}
        self._turns: OrderedDict[int, None] = OrderedDict()
        self._fresh: dict[int, None] = {}
        """Those that have been given work since the last step."""

    @property
    def is_busy(self) -> bool:
        return bool(self._active)

    def due(self, *, are_all: bool) -> Iterator[Active]:
        """Those to advance in this step. Of many, most only wait, so a step must not cost more for each of them.

        It then gives those with news, and a few others in turn, which may have a search's or an action's result.
        """
        fresh, self._fresh = self._fresh, {}
        if are_all or len(self._active) <= _TURNS_PER_STEP:
            yield from list(self._active.values())
            return
        turn = list(islice(self._turns, _TURNS_PER_STEP))
        for number in turn:
            self._turns.move_to_end(number)
        for number in chain(self.speaker.with_news(), fresh, turn):
            if conversation := self._active.get(number):
                yield conversation

    def activate(self, conversation: Active) -> None:
        number = conversation._number
        self._active[number], self._turns[number], self._fresh[number] = conversation, None, None

    def advance(self, conversation: Active) -> None:
        if not conversation._advance():
            self._active.pop(conversation._number, None)
            self._turns.pop(conversation._number, None)

    def stop_all(self) -> None:
        for conversation in list(self._active.values()):
            conversation._stop()
        for numbered in self._active, self._turns, self._fresh:
            numbered.clear()

    def stats(self) -> dict[str, Any]:
        return {name: self.counts[name] for name in _COUNTED} | {"failures": self.speaker.failures}
