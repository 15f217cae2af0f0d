"""A cell that somebody wants a model to answer, from the miss until the answer."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct

from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.inference.model import Failure, GroupQuery, ModelAnswer, ReadingQuery
from tickmind.inference.reading.result import Reading

if TYPE_CHECKING:
    from tickmind.engine.tickets import Ticket

RequestKey = tuple[str, Cell, Allowed]

Status = Literal["waiting", "sent", "abandoned", "answered", "failed", "dropped", "cancelled"]
"""An abandoned request was cancelled after it had been sent, and its answer still fills the cache. One is dropped when
the queue is full, or when nobody has wanted it for a while."""

TRANSITIONS: dict[Status, set[Status]] = {
    # It is answered without being sent when the store turns out to have its answer.
    "waiting": {"sent", "answered", "failed", "dropped", "cancelled"},
    # It waits again when its batch is stopped, when it is retried or passed on, and for a second opinion.
    "sent": {"waiting", "abandoned", "answered", "failed", "dropped"},
    # It counts as sent again when somebody wants it after all.
    "abandoned": {"sent", "answered", "failed", "dropped", "cancelled"},
}
"""The other four are final."""


class Priority(IntEnum):
    """The most urgent first."""

    TICKET = 0
    MISS = 1
    EXPECTED = 2
    AUDIT = 3
    BACKGROUND = 4
    """Nobody waits for it: its tickets ran out, or a guess has answered. It fills the cache and teaches."""
    PREPARE = 5


class Route(NamedTuple):
    """Which models may answer."""

    hard: bool
    """The strong ones come first."""
    on_device: bool
    tried: frozenset[str] = frozenset()
    """The names of those that have had their turn."""
    is_second_opinion: bool = False
    """There is an answer, which only a strong model could better."""
    is_reading: bool = False
    """It takes a language model. Having a route of its own, it takes turns with all other work."""

    def without(self, name: str, *, hard: bool = False) -> "Route":
        return self._replace(hard=self.hard or hard, tried=self.tried | {name})


class Request(Struct, eq=False, gc=False):
    """Its times are game seconds.

    The garbage collector does not see it, since going through a long queue took two thirds of a collection. So a cycle
    through it would never be freed, and whatever keeps requests must let go of them in `Engine.close`.
    """

    key: RequestKey
    decision: Decision
    cell: Cell
    allowed: Allowed
    state: State
    route: Route
    wanted_s: float
    """When it was last wanted."""
    status: Status = "waiting"
    priority: Priority = Priority.PREPARE
    floor: Priority | None = None
    """For an audit or a prepared cell, which nobody would ask for again: the priority below which it never falls."""
    wants: int = 0
    tickets: "dict[Ticket, None]" = {}
    first_deadline_s: float = math.inf
    last_deadline_s: float = -math.inf
    """These two are of its tickets."""
    is_unsure: bool = False
    """The student has most to learn from it."""
    expected_s: float = -math.inf
    likelihood: float = 0.0
    is_foreseen: bool = False
    """It was sent before anybody needed it."""
    is_recheck: bool = False
    """The cache has its answer, so nothing is lost if it fails."""
    is_unawaited: bool = False
    """It was last sent out of its model's allowance."""
    attempts: int = 0
    first_sent_s: float = math.inf
    """This and the next are in real time."""
    needed_real_s: float | None = None
    failure: Failure | None = None
    group: GroupQuery | None = None
    """Several residents' personal questions, which travel as one. Nothing is cached or learned from them."""
    group_states: Sequence[State] = ()
    group_answers: list[ModelAnswer | None] | None = None
    is_divisible: bool = False
    """The group has failed, but perhaps only for its size or for one of its residents."""
    earlier: ModelAnswer | None = None
    """An answer under other examples, whose raw scores spare the model its work."""
    reading_query: ReadingQuery | None = None
    """With one, it is for the decision's prompt and for no cell."""
    reading: Reading | None = None

    @property
    def is_over(self) -> bool:
        return self.status not in TRANSITIONS

    @property
    def size(self) -> int:
        """How many answers it asks for."""
        return len(self.group.queries) if self.group else 1

    def become(self, status: Status) -> None:
        assert status in TRANSITIONS.get(self.status, ()), f"a request cannot go from {self.status} to {status}"
        self.status = status
