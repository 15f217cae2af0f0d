"""The questions that wait for a model: bounded, one a cell, and served with the present first."""

import math
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice

from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State

CAPACITY = 4096
UNWANTED_S = 5.0
"""A question that nobody has repeated for this long, and that no ticket waits for, is dropped."""

_SCAN = 128  # only the latest questions compete for a batch, which bounds the work in a tick
_TICKET_TURNS = 3  # batches that tickets get for each one of plain misses, when both are waiting
_LONGEST_REST_S = 60.0

Key = tuple[str, Cell, Allowed]


class Tier(IntEnum):
    TICKETED = 0
    MISSED = 1
    LATE = 2
    """Its tickets ran out, so its answer would only fill the cache."""


@dataclass(slots=True, eq=False)
class Question:
    key: Key
    decision: Decision
    state: State
    wanted_s: float
    tier: Tier = Tier.LATE
    wants: int = 0
    due_s: float = math.inf
    """The earliest deadline of its tickets."""
    until_s: float = -math.inf
    """The latest."""
    in_flight: bool = False
    attempts: int = 0

    @property
    def cell(self) -> Cell:
        return self.key[1]

    @property
    def allowed(self) -> Allowed:
        return self.key[2]


class Queue:
    def __init__(self, on_drop: Callable[[Key], None]) -> None:
        self.now_s = 0.0
        self.dropped = 0
        self._on_drop = on_drop
        self._questions: dict[Key, Question] = {}
        # Each tier runs from the least to the most recently wanted. A question in flight is in none.
        self._tiers: list[OrderedDict[Key, Question]] = [OrderedDict() for _ in Tier]
        self._ticket_turns = 0
        self._closed = False
        self._failures: OrderedDict[Key, tuple[int, float]] = OrderedDict()

    def __len__(self) -> int:
        """How many wait, not counting those in flight."""
        return sum(map(len, self._tiers))

    def want(
        self, decision: Decision, cell: Cell, allowed: Allowed, state: State, deadline_s: float | None = None
    ) -> bool:
        """False if it will not be asked. A deadline means that a ticket waits."""
        key = decision._key, cell, allowed
        question = self._questions.get(key)
        if question is None:
            resting = key in self._failures and self._failures[key][1] > self.now_s
            if self._closed or (resting and deadline_s != math.inf):  # one who waits for ever is told why it fails
                return False
            if len(self._questions) >= CAPACITY:
                self._drop(next(iter(next(filter(None, reversed(self._tiers)), self._questions).values())))
            question = self._questions[key] = Question(key, decision, decision._grid.copy(state), self.now_s)
        question.wanted_s = self.now_s
        question.wants += 1
        if deadline_s is not None:
            question.due_s = min(question.due_s, deadline_s)
            question.until_s = max(question.until_s, deadline_s)
        self._file(question, Tier.TICKETED if question.until_s >= self.now_s else Tier.MISSED)
        return True

    def touch(self, key: Key) -> None:
        """The holder of an open ticket has asked again."""
        if question := self._questions.get(key):
            question.wanted_s = self.now_s
            self._file(question, question.tier)

    def withdraw(self, key: Key, *, last_ticket: bool, cancelled: bool) -> None:
        """A ticket no longer waits. Unless it was cancelled, its answer is still worth having in the cache."""
        if (question := self._questions.get(key)) is None:
            return
        question.wants -= cancelled
        if last_ticket:
            question.due_s, question.until_s = math.inf, -math.inf
            if question.wants <= 0 and not question.in_flight:
                self._remove(question)
            elif question.tier is Tier.TICKETED:
                self._file(question, Tier.LATE)

    def expire(self) -> None:
        for question in list(islice(self._tiers[Tier.TICKETED].values(), 16)):
            if question.until_s < self.now_s:
                self._file(question, Tier.LATE)
        for tier in self._tiers[Tier.MISSED], self._tiers[Tier.LATE]:
            for _ in range(min(len(tier), _SCAN)):
                question = next(iter(tier.values()))
                if question.wanted_s >= self.now_s - UNWANTED_S:
                    break
                self._drop(question)

    def take(self, room: Callable[[Decision], int], each_s: float, slots: int) -> list[Question]:
        """The next batch, all of one decision, for a model that answers `slots` questions in `each_s`."""
        ranked = self._rank(each_s, slots)
        first = ranked[0]
        batch = [question for question in ranked if question.key[0] == first.key[0]][: room(first.decision)]
        for question in batch:
            del self._tiers[question.tier][question.key]
            question.in_flight = True
        return batch

    def _rank(self, each_s: float, slots: int) -> list[Question]:
        ticketed, missed = self._latest(Tier.TICKETED), self._latest(Tier.MISSED)
        usable = [question for question in ticketed if question.until_s >= self.now_s + each_s]
        if usable and (self._ticket_turns < _TICKET_TURNS or not missed):
            self._ticket_turns += bool(missed)
            by_deadline = sorted(usable, key=lambda q: (q.due_s, q.wanted_s))
            all_in_time = all(q.until_s >= self.now_s + each_s * (1 + n // slots) for n, q in enumerate(by_deadline))
            # Under overload, serving by deadline would give only answers that are about to go stale.
            return by_deadline if all_in_time else usable
        self._ticket_turns = 0
        if missed:
            return sorted(missed, key=lambda q: (-q.wanted_s, -q.wants))
        return ticketed or self._latest(Tier.LATE)

    def put_back(self, question: Question) -> None:
        question.in_flight = False
        if self._questions.get(question.key) is question:
            self._file(question, question.tier)

    def finish(self, question: Question, *, failed: bool = False, lasting: bool = False) -> None:
        """One failure is forgiven. After more the question rests, or a game would repeat it in every frame."""
        self._remove(question)
        question.in_flight = False
        failures, _ = self._failures.pop(question.key, (0, 0.0))
        if failed:
            rest_s = _LONGEST_REST_S if lasting else min(2.0 ** min(failures, 16) - 1, _LONGEST_REST_S)
            self._failures[question.key] = failures + 1, self.now_s + rest_s
            if len(self._failures) > CAPACITY:
                self._failures.popitem(last=False)

    def clear(self) -> None:
        for question in [question for tier in self._tiers for question in tier.values()]:
            self._remove(question)

    def close(self) -> None:
        """There is no model to ask."""
        self._closed = True
        self.clear()

    def forgive(self) -> None:
        self._failures.clear()

    def _latest(self, tier: Tier) -> list[Question]:
        return list(islice(reversed(self._tiers[tier].values()), _SCAN))

    def _file(self, question: Question, tier: Tier) -> None:
        self._tiers[question.tier].pop(question.key, None)
        question.tier = tier
        if not question.in_flight:
            self._tiers[tier][question.key] = question

    def _remove(self, question: Question) -> None:
        if self._questions.get(question.key) is question:
            self._tiers[question.tier].pop(question.key, None)
            del self._questions[question.key]

    def _drop(self, question: Question) -> None:
        self._remove(question)
        self.dropped += 1
        self._on_drop(question.key)
