"""What recording and replaying share: a run as one sequence of entries, each a topic, a question and a result.

An entry is a call of the game's, or news that reached it between calls: a ticket is settled, a reply has grown.
Holds, dice, staleness and bad states follow from those, so they are not recorded.
"""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.dialogue.exchange import Exchange
from tickmind.dialogue.parlour import Going
from tickmind.dialogue.reply import Reply
from tickmind.engine.tickets import Ticket
from tickmind.lookup.ladder import Ladder
from tickmind.lookup.many import Answers
from tickmind.lookup.sheet import Sheet

T = TypeVar("T")

TICK, RETURN, RAISE = "tick", "return", "raise"
TICKET, REPLY, MODELS = NEWS = "ticket", "reply", "models"
REPLY_FIELDS = "status", "text", "action", "filler", "source", "model"
MODEL_KEYS = "models", "notice", "store", "preparing", "queue", "governor"
"""What a game may steer by in `stats()`, and a replay cannot work out."""


class Tape(ABC):
    @abstractmethod
    def tick(self, dt: float, advance: Callable[[float], None]) -> float:
        """Returns the step that it advanced by."""

    @abstractmethod
    def decide(self, ladder: Ladder, decision: Decision, cell: Cell, allowed: Allowed, state: State) -> Answer: ...

    @abstractmethod
    def decide_many(self, ladder: Ladder, decision: Decision, sheet: Sheet) -> Answers: ...

    @abstractmethod
    def ask(self, ticket: Ticket) -> None:
        """It is about to be issued."""

    @abstractmethod
    def call(self, name: str, decision: Decision | None, question: object, kind: type[T], work: Callable[[], T]) -> T:
        """Any other call whose result depends on a model."""

    @abstractmethod
    def note(self, deed: str) -> None:
        """The game is about to do something that changes what comes later."""

    @abstractmethod
    def converse(self, cue: Sequence[str], reply: Reply, begin: Callable[[], Exchange]) -> Going:
        """The cue is the player's line, and then all else that the game has given."""

    @abstractmethod
    def stats(self, stats: dict[str, Any]) -> dict[str, Any]:
        """As the game is to see them."""

    def note_days(self, days: list[dict[str, Any]]) -> None:  # noqa: B027
        """Of a crowd's ledger."""

    @abstractmethod
    def close(self) -> None: ...


def topic_of(name: str, decision: Decision | None) -> str:
    """That of `decide` is the decision's hash alone, which it has at hand."""
    return f"{decision._content} {name}" if decision else name


def digest_of(cue: Sequence[str]) -> int:
    """A recording keeps no line of the player's."""
    return zlib.crc32("\0".join(cue).encode(errors="replace"))
