"""One cell that somebody wants the model to answer."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

from msgspec import Struct

from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.inference.model import Failure, GroupAnswers, GroupQuery

Key = tuple[str, Cell, Allowed]


class Tier(IntEnum):
    TICKETED = 0
    MISSED = 1
    EXPECTED = 2
    AUDITED = 3
    LATE = 4
    """Nobody waits for it: its tickets ran out, or a guess has stood in for it. It fills the cache and teaches."""
    EXPLORED = 5


class Route(NamedTuple):
    """Which models may answer a question."""

    hard: bool
    """The strong ones come first."""
    on_device: bool
    past: frozenset[str] = frozenset()
    """The names of those that have had their turn."""
    doubted: bool = False
    """It has an answer, which only a strong model could better."""

    def without(self, name: str, *, hard: bool) -> "Route":
        return self._replace(hard=self.hard or hard, past=self.past | {name})


class Sitting(Struct, eq=False):
    """A panel on its way. It is queued and routed as one question, but nothing is cached or learned from it."""

    panel: GroupQuery
    states: list[dict[str, Any]]
    verdicts: GroupAnswers | None = None
    failure: Failure | None = None
    over: bool = False


class Question(Struct, eq=False):
    key: Key
    decision: Decision
    state: State
    route: Route
    wanted_s: float
    tier: Tier = Tier.EXPLORED
    wants: int = 0
    due_s: float = math.inf
    """The earliest deadline of its tickets."""
    until_s: float = -math.inf
    """The latest."""
    kept: Tier | None = None
    """For an audit or a prepared cell, which nobody would ask for again: the tier below which it never falls."""
    unsure: bool = False
    """The student has most to learn from it."""
    expected_s: float = -math.inf
    likelihood: float = 0.0
    foreseen: bool = False
    """It was sent to the model before anybody needed it."""
    in_flight: bool = False
    cancelled: bool = False
    """While in flight, by the last who wanted it."""
    attempts: int = 0
    needed_s: float | None = None
    """In real time, since when the game has wanted it."""
    sitting: Sitting | None = None

    @property
    def cell(self) -> Cell:
        return self.key[1]

    @property
    def allowed(self) -> Allowed:
        return self.key[2]
