"""What becomes of a question when a model has finished with it: answered, asked again, passed on, or failed."""

import logging
from collections.abc import Callable

from msgspec.structs import replace

from tickmind.engine.breaker import FAILURES_TO_OPEN
from tickmind.engine.lane import Flight, Lane
from tickmind.engine.lineup import Lineup
from tickmind.engine.question import Key, Question, Route, Tier
from tickmind.engine.tickets import Desk
from tickmind.inference.model import Failure, ModelAnswer
from tickmind.worker.host import Result

log = logging.getLogger("tickmind")

_MAX_CRASHES = 3  # a question that was in flight at that many may be their cause
_MAX_COMPLAINTS = 4096
_MAX_DOUBTS = 256
_LAST_CALL_S = 0.1

Learn = Callable[[Question, ModelAnswer, Lane], None]


class Arrivals:
    def __init__(self, desk: Desk, lineup: Lineup, learn: Learn) -> None:
        self._desk, self._queue, self._lineup, self._learn = desk, desk.queue, lineup, learn
        self._real_s = 0.0
        self._complaints: set[tuple[str, str, bool]] = set()
        self._doubts: dict[Key, Question] = {}
        """Those whose tickets wait for a strong model, though an unsure answer is at hand."""

    def deliver(self, lane: Lane, flight: Flight, done: Result, real_s: float) -> None:
        question, self._real_s = flight.questions[done.index], real_s
        lane.account(done.usage, done.failure, flight.sent_s, real_s, answered=bool(done.answer or done.answers))
        if flight.void or not (done.answer or done.answers or done.failure):
            lane.counts["stopped"] += 1
            self._queue.put_back(question)
        elif done.answer:
            self._answer(lane, question, done.answer)
        elif done.answers and question.sitting:
            lane.counts["answers"] += sum(map(bool, done.answers))
            question.sitting.verdicts = [each and replace(each, model=lane.name) for each in done.answers]
            self._queue.finish(question)
        elif done.failure:
            # With the breaker open the question rests, in case it is what the server chokes on.
            attempts = FAILURES_TO_OPEN if done.failure.fault and not lane.breaker.is_open else 1
            self._retry(lane, question, done.failure, attempts)

    def lose(self, lane: Lane, questions: list[Question], cause: str) -> None:
        """Their worker has died."""
        for question in questions:
            self._retry(lane, question, Failure(cause, fault="down"), _MAX_CRASHES)

    def strand(self, question: Question, cause: str) -> None:
        """Every model on its route is out."""
        self._queue.finish(question)
        self._close(question, Failure(cause))

    def call_time(self, step_s: float) -> None:
        """A ticket that is about to run out takes the unsure answer."""
        last_call_s = self._queue.now_s + max(_LAST_CALL_S, 2 * step_s)
        for key in [key for key, question in self._doubts.items() if question.due_s <= last_call_s]:
            self._desk.answer(self._doubts.pop(key).key)

    def _answer(self, lane: Lane, question: Question, verdict: ModelAnswer) -> None:
        lane.counts["answers"] += 1
        self._queue.finish(question)
        if route := self._second_opinion(lane, question, verdict):
            if question.kept is Tier.AUDITED:  # which is of the first model alone
                question.kept, question.tier = None, Tier.LATE if question.tier is Tier.AUDITED else question.tier
            self._queue.put_back(question, route)
        self._learn(question, verdict, lane)
        self._doubts.pop(question.key, None)
        if route and question.tier is Tier.TICKETED:
            self._doubts[question.key] = question
            if len(self._doubts) > _MAX_DOUBTS:
                self._desk.answer(self._doubts.pop(next(iter(self._doubts))).key)
        else:
            self._desk.answer(question.key)

    def _second_opinion(self, lane: Lane, question: Question, verdict: ModelAnswer) -> Route | None:
        confidence = verdict.probabilities[verdict.action] if verdict.probabilities else 1.0
        if confidence >= question.decision.min_confidence or lane in self._lineup.strong:
            return None
        route = question.route._replace(doubted=True)
        return route if self._is_open(route) else None

    def _retry(self, lane: Lane, question: Question, failure: Failure, most_attempts: int) -> None:
        """Another model is better than another attempt, except for work that is meant to teach the student."""
        route = question.route.without(lane.name, hard=failure.lasting)
        question.attempts += 1
        if failure.whole and self._lineup.lanes(route) and (usual := self._lineup.route(question.decision)):
            self._lineup.rule_out(question.decision, usual.without(lane.name, hard=True))
        if (question.tier <= Tier.EXPECTED or failure.whole) and self._is_open(route):
            lane.counts["passed_on"] += 1
            self._complain(lane, question, failure, logging.INFO if failure.lasting else logging.WARNING)
            self._queue.put_back(question, route)
        elif question.attempts < most_attempts:
            self._queue.put_back(question)
        else:
            lane.counts["failures"] += 1
            self._complain(lane, question, failure, logging.WARNING)
            self._queue.finish(question, failed=True, lasting=failure.lasting)
            self._close(question, failure)

    def _is_open(self, route: Route) -> bool:
        return any(not lane.is_out or lane.may_probe(self._real_s) for lane in self._lineup.lanes(route))

    def _close(self, question: Question, failure: Failure) -> None:
        self._doubts.pop(question.key, None)
        if question.sitting:
            question.sitting.failure = failure
        elif question.route.doubted:
            self._desk.answer(question.key)
        else:
            self._desk.fail(question.key, failure)

    def _complain(self, lane: Lane, question: Question, failure: Failure, level: int) -> None:
        """Once for each decision. A fault of the model as a whole is reported when it puts the model out."""
        complaint = lane.name, question.decision._key, failure.lasting
        if not failure.fault and complaint not in self._complaints and len(self._complaints) < _MAX_COMPLAINTS:
            self._complaints.add(complaint)
            log.log(level, "%s: model %s gave no answer: %s", question.decision.name, lane.name, failure.cause)
