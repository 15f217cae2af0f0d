"""The questions that wait for a model: bounded, one a cell, and served with the present first."""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from itertools import islice

from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.engine.order import SCAN, Offer, Order
from tickmind.engine.question import Key, Question, Route, Sitting, Tier

CAPACITY = 4096
UNWANTED_S = 5.0
"""A question that nobody has repeated for this long, and that no ticket waits for, is dropped."""

_LONGEST_REST_S = 60.0
LEAST_LIKELIHOOD = 0.05


class Queue:
    def __init__(self, route_of: Callable[[Decision], Route | None], on_drop: Callable[[Key], None]) -> None:
        """`route_of` gives `None` for a decision that no model may answer."""
        self.now_s = self.real_s = 0.0
        self.dropped = 0
        self.foresight = {"asked": 0, "dropped": 0}
        self.orders = defaultdict[Route, Order](Order)
        self.news_of_flights = False
        """Set when a question in flight is cancelled."""
        self._route_of, self._on_drop = route_of, on_drop
        self._questions: dict[Key, Question] = {}
        self._failures: OrderedDict[Key, tuple[int, float]] = OrderedDict()

    def __len__(self) -> int:
        """How many wait, not counting those in flight."""
        return sum(map(len, self.orders.values()))

    def exploring(self, route: Route) -> int:
        return len(self.orders[route].tiers[Tier.EXPLORED])

    def waiting(self) -> list[Question]:
        return [question for question in self._questions.values() if not question.in_flight]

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
        question.needed_s = question.needed_s or self.real_s or None
        if deadline_s is not None:
            if deadline_s < question.due_s:
                question.due_s = deadline_s
                self.orders[question.route].note_deadline(question)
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

    def wonder(
        self, decision: Decision, cell: Cell, state: State | None, allowed: Allowed = None, *, doubted: bool = False
    ) -> None:
        """Something has stood in for the answer, so nobody waits. If `doubted`, only a strong model is asked."""
        if question := self._question(decision, cell, allowed, state, doubted=doubted):
            self._raise(question, Tier.LATE)

    def explore(self, decision: Decision, cell: Cell) -> None:
        if question := self._question(decision, cell, None, None):
            question.kept = question.kept or Tier.EXPLORED
            self._raise(question, Tier.EXPLORED)

    def convene(self, decision: Decision, sitting: Sitting) -> None:
        if (route := self._route_of(decision)) is None:
            sitting.over = True
            return
        question = Question(_key_of(sitting), decision, {}, route, self.now_s, until_s=math.inf, sitting=sitting)
        self._questions[question.key] = question
        self._file(question, Tier.TICKETED)

    def adjourn(self, sitting: Sitting) -> None:
        if question := self._questions.get(_key_of(sitting)):
            self._cancel(question)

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
            if question.wants <= 0 and not question.kept:
                self._cancel(question)
            elif question.tier is Tier.TICKETED:
                self._file(question, Tier.LATE)

    def expire(self) -> None:
        for order in self.orders.values():
            self._expire(order.tiers)

    def _expire(self, tiers: list[OrderedDict[Key, Question]]) -> None:
        for question in list(islice(tiers[Tier.TICKETED].values(), 16)):
            if question.until_s < self.now_s:
                self._file(question, Tier.LATE)
        expected = tiers[Tier.EXPECTED]
        for question in list(islice(expected.values(), 16)):
            if question.expected_s < self.now_s or len(expected) > 4 * SCAN:
                self._let_go(question)
        for tier in tiers[Tier.MISSED], tiers[Tier.LATE]:
            for _ in range(min(len(tier), SCAN)):
                question = next(iter(tier.values()))
                if question.wanted_s >= self.now_s - UNWANTED_S:
                    break
                self._let_go(question)

    def take(self, order: Order, offer: Offer, room: Callable[[Decision], int]) -> list[Question]:
        """The next batch, all of one decision."""
        for question in order.latest(Tier.EXPECTED):
            if question.expected_s < self.now_s + offer.each_s:
                self._let_go(question)
        if not (ranked := order.rank(self.now_s, offer)):
            return []
        first = ranked[0]
        batch = list(islice((question for question in ranked if question.key[0] == first.key[0]), room(first.decision)))
        for question in batch:
            self.take_out(question)
        return batch

    def take_out(self, question: Question) -> None:
        self._unfile(question)
        question.in_flight = True
        if question.tier is Tier.EXPECTED and not question.foreseen:
            question.foreseen = True
            self.foresight["asked"] += 1

    def put_back(self, question: Question, route: Route | None = None) -> None:
        """A question that was taken out waits again, perhaps on another route."""
        question.in_flight = False
        if question.cancelled:
            self._remove(question)
            return
        if (twin := self._questions.get(question.key)) and twin is not question:
            return
        self._questions[question.key] = question
        if route:
            question.route, question.attempts = route, 0
        self._file(question, question.tier)
        if question.tier is Tier.TICKETED:
            self.orders[question.route].note_deadline(question)

    def finish(self, question: Question, *, failed: bool = False, lasting: bool = False) -> None:
        """One failure is forgiven. After more the question rests, or a game would repeat it in every frame."""
        self._remove(question)
        question.in_flight = False
        failures, _ = self._failures.pop(question.key, (0, 0.0))
        if failed and not question.sitting:
            rest_s = _LONGEST_REST_S if lasting else min(2.0 ** min(failures, 16) - 1, _LONGEST_REST_S)
            self._failures[question.key] = failures + 1, self.now_s + rest_s
            if len(self._failures) > CAPACITY:
                self._failures.popitem(last=False)

    def reset(self) -> None:
        """Drops what the game's present called for, and keeps what serves learning."""
        for question in list(self._questions.values()):
            if question.kept:
                self._file(question, question.kept)
            else:
                self._cancel(question)

    def forgive(self) -> None:
        self._failures.clear()

    def _question(
        self,
        decision: Decision,
        cell: Cell,
        allowed: Allowed,
        state: State | None,
        *,
        insist: bool = False,
        doubted: bool = False,
    ) -> Question | None:
        key = decision._key, cell, allowed
        if question := self._questions.get(key):
            question.cancelled = False
            return question
        rests = key in self._failures and self._failures[key][1] > self.now_s
        if (rests and not insist) or (route := self._route_of(decision)) is None:
            return None
        if len(self._questions) >= CAPACITY:
            self._make_room()
        state = decision._grid.sample(cell) if state is None else decision._grid.copy(state)
        route = route._replace(doubted=True) if doubted else route
        question = self._questions[key] = Question(key, decision, state, route, self.now_s)
        return question

    def _make_room(self) -> None:
        for tier in Tier.LATE, Tier.EXPECTED, Tier.MISSED, Tier.TICKETED:
            for order in self.orders.values():
                for oldest in order.tiers[tier].values():
                    return self._let_go(oldest)
        return self._drop(next(iter(self._questions.values())))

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

    def _cancel(self, question: Question) -> None:
        if question.in_flight:
            question.tier, question.cancelled = Tier.LATE, True
            self.news_of_flights = True
        else:
            self._remove(question)

    def _file(self, question: Question, tier: Tier) -> None:
        order = self.orders[question.route]
        order.tiers[question.tier].pop(question.key, None)
        question.tier = tier = min(tier, question.kept or tier)
        if not question.in_flight:
            order.tiers[tier][question.key] = question
            if question.kept is Tier.AUDITED:
                order.audits[question.key] = question

    def _unfile(self, question: Question) -> None:
        order = self.orders[question.route]
        order.tiers[question.tier].pop(question.key, None)
        order.audits.pop(question.key, None)

    def _remove(self, question: Question) -> None:
        if self._questions.get(question.key) is question:
            self._unfile(question)
            del self._questions[question.key]
            if question.sitting:
                question.sitting.over = True

    def _drop(self, question: Question) -> None:
        self._remove(question)
        self.dropped += 1
        self._on_drop(question.key)


def _key_of(sitting: Sitting) -> Key:
    """It shares a batch with nothing."""
    return f"sitting {id(sitting)}", 0, None
