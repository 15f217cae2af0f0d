"""The questions that wait for a model: bounded, one a cell, and served with the present first."""

import math
from collections import OrderedDict
from collections.abc import Callable
from itertools import islice

from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.schedule.order import SCAN, Order
from tickmind.schedule.question import Key, Question, Tier

CAPACITY = 4096
UNWANTED_S = 5.0
"""A question that nobody has repeated for this long, and that no ticket waits for, is dropped."""

_LONGEST_REST_S = 60.0
LEAST_LIKELIHOOD = 0.05


class Queue:
    def __init__(self, on_drop: Callable[[Key], None]) -> None:
        self.now_s = 0.0
        self.dropped = 0
        self.foresight = {"asked": 0, "dropped": 0}
        self._on_drop = on_drop
        self._questions: dict[Key, Question] = {}
        self._order = Order()
        self._tiers, self._audits = self._order.tiers, self._order.audits
        self._closed = False
        self._failures: OrderedDict[Key, tuple[int, float]] = OrderedDict()

    def __len__(self) -> int:
        """How many wait, not counting those in flight."""
        return sum(map(len, self._tiers))

    @property
    def exploring(self) -> int:
        return len(self._tiers[Tier.EXPLORED])

    def waiting(self) -> list[Question]:
        return [question for tier in self._tiers for question in tier.values()]

    def want(
        self,
        decision: Decision,
        cell: Cell,
        allowed: Allowed,
        state: State,
        deadline_s: float | None = None,
        *,
        unsure: bool = False,
    ) -> bool:
        """The game needs it now. False if it will not be asked. A deadline means that a ticket waits."""
        # One who waits for ever is told why it fails, so for them it is asked even while it rests.
        if (question := self._question(decision, cell, allowed, state, insist=deadline_s == math.inf)) is None:
            return False
        question.wanted_s, question.unsure = self.now_s, unsure
        question.wants += 1
        if deadline_s is not None:
            if deadline_s < question.due_s:
                question.due_s = deadline_s
                self._order.note_deadline(question)
            question.until_s = max(question.until_s, deadline_s)
        self._file(question, Tier.TICKETED if question.until_s >= self.now_s else Tier.MISSED)
        return True

    def expect(
        self, decision: Decision, cell: Cell, state: State, within_s: float, likelihood: float, each_s: float
    ) -> None:
        if not (likelihood >= LEAST_LIKELIHOOD and within_s >= each_s):
            self.foresight["dropped"] += (decision._key, cell, None) not in self._questions
        elif (question := self._question(decision, cell, None, state)) and question.tier >= Tier.EXPECTED:
            question.expected_s, question.likelihood = self.now_s + within_s, min(likelihood, 1.0)
            self._file(question, Tier.EXPECTED)

    def audit(self, decision: Decision, cell: Cell, state: State) -> bool:
        if (question := self._question(decision, cell, None, state)) is None:
            return False
        question.kept = Tier.AUDITED
        self._file(question, question.tier)
        return True

    def wonder(self, decision: Decision, cell: Cell, state: State) -> None:
        if question := self._question(decision, cell, None, state):
            self._raise(question, Tier.LATE)

    def explore(self, decision: Decision, cell: Cell) -> None:
        if question := self._question(decision, cell, None, decision._grid.sample(cell)):
            question.kept = question.kept or Tier.EXPLORED
            self._raise(question, Tier.EXPLORED)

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
            if question.wants <= 0 and not question.in_flight and not question.kept:
                self._remove(question)
            elif question.tier is Tier.TICKETED:
                self._file(question, Tier.LATE)

    def expire(self) -> None:
        for question in list(islice(self._tiers[Tier.TICKETED].values(), 16)):
            if question.until_s < self.now_s:
                self._file(question, Tier.LATE)
        expected = self._tiers[Tier.EXPECTED]
        for question in list(islice(expected.values(), 16)):
            if question.expected_s < self.now_s or len(expected) > 4 * SCAN:
                self._let_go(question)
        for tier in self._tiers[Tier.MISSED], self._tiers[Tier.LATE]:
            for _ in range(min(len(tier), SCAN)):
                question = next(iter(tier.values()))
                if question.wanted_s >= self.now_s - UNWANTED_S:
                    break
                self._let_go(question)

    def take(self, room: Callable[[Decision], int], each_s: float, slots: int) -> list[Question]:
        """The next batch, all of one decision, for a model that answers `slots` questions in `each_s`."""
        for question in self._order.latest(Tier.EXPECTED):
            if question.expected_s < self.now_s + each_s:
                self._let_go(question)
        if not (ranked := self._order.rank(self.now_s, each_s, slots)):
            return []
        first = ranked[0]
        batch = [question for question in ranked if question.key[0] == first.key[0]][: room(first.decision)]
        for question in batch:
            del self._tiers[question.tier][question.key]
            self._audits.pop(question.key, None)
            question.in_flight = True
            if question.tier is Tier.EXPECTED and not question.foreseen:
                question.foreseen = True
                self.foresight["asked"] += 1
        return batch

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

    def reset(self) -> None:
        """Drops what the game's present called for, and keeps what serves learning."""
        for question in self.waiting():
            if question.kept:
                self._file(question, question.kept)
            else:
                self._remove(question)

    def close(self) -> None:
        """There is no model to ask."""
        self._closed = True
        for question in self.waiting():
            self._remove(question)

    def forgive(self) -> None:
        self._failures.clear()

    def _question(
        self, decision: Decision, cell: Cell, allowed: Allowed, state: State, *, insist: bool = False
    ) -> Question | None:
        key = decision._key, cell, allowed
        if self._closed:
            return None
        if question := self._questions.get(key):
            return question
        if not insist and key in self._failures and self._failures[key][1] > self.now_s:
            return None
        if len(self._questions) >= CAPACITY:
            tiers = (self._tiers[tier] for tier in (Tier.LATE, Tier.EXPECTED, Tier.MISSED, Tier.TICKETED))
            if spare := next(filter(None, tiers), None):
                self._let_go(next(iter(spare.values())))
            else:
                self._drop(next(iter(self._questions.values())))
        question = self._questions[key] = Question(key, decision, decision._grid.copy(state), self.now_s)
        return question

    def _raise(self, question: Question, tier: Tier) -> None:
        if question.tier >= tier:
            question.wanted_s = self.now_s
            self._file(question, tier)

    def _let_go(self, question: Question) -> None:
        """The reason for its tier has passed."""
        self.foresight["dropped"] += question.tier is Tier.EXPECTED
        if question.kept:
            self._file(question, question.kept)
        else:
            self._drop(question)

    def _file(self, question: Question, tier: Tier) -> None:
        self._tiers[question.tier].pop(question.key, None)
        question.tier = tier = min(tier, question.kept or tier)
        if not question.in_flight:
            self._tiers[tier][question.key] = question
            if question.kept is Tier.AUDITED:
                self._audits[question.key] = question

    def _remove(self, question: Question) -> None:
        if self._questions.get(question.key) is question:
            self._tiers[question.tier].pop(question.key, None)
            self._audits.pop(question.key, None)
            del self._questions[question.key]

    def _drop(self, question: Question) -> None:
        self._remove(question)
        self.dropped += 1
        self._on_drop(question.key)
