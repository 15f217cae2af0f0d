"""Keeping a model supplied from the queue, and bringing its answers back."""

import logging
import math
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, Literal

from tickmind.decision.decision import Decision
from tickmind.models.model import Failure, Verdict
from tickmind.schedule.breaker import FAILURES_TO_OPEN, Breaker
from tickmind.schedule.question import Question
from tickmind.schedule.tickets import Desk
from tickmind.worker.host import Done, Down, Event, Host, Job, Loading, Ready

log = logging.getLogger("tickmind")

LIVE_BATCH_S = 0.25
"""How long a batch may keep the model, and so about the longest that a new question waits behind one."""
_BLOCKED_BATCH_S = 8.0  # while the game itself is waiting, no new question can come
_EVENTS_PER_TICK = 48
_MAX_ATTEMPTS = 3  # a question that was in flight at that many crashes may be their cause
_MAX_REMEMBERED = 4096


Status = Literal["loading", "ready", "unavailable", "closed"]


@dataclass(slots=True)
class Flight:
    questions: list[Question]
    sent_s: float
    """In real time."""
    due_s: float = 0.0
    """In lockstep, when its answers arrive."""
    results: list[Done] = field(default_factory=list)
    void: bool = False
    """Its decision was forgotten meanwhile, so its answers belong to what was forgotten."""


class Dispatcher:
    def __init__(self, host: Host, desk: Desk, learn: Callable[[Question, Verdict], None]) -> None:
        self.host = host
        self.real_s = 0.0
        """The real time, which its owner sets before each call."""
        self._status: Status = "loading"
        self._breaker = Breaker()
        self.cause: str | None = None
        self._desk, self._queue, self._learn = desk, desk.queue, learn
        self._flights: dict[int, Flight] = {}
        self._numbers = count()
        self._loading = Loading("starting", 0.0)
        self._counts = dict.fromkeys(("batches", "answers", "failures", "server_errors", "restarts"), 0)
        self.each_s = 0.0
        """How long the model has lately needed for a question."""
        self._each_s_by_decision: OrderedDict[str, float] = OrderedDict()
        self._complained: set[tuple[str, bool]] = set()

    @property
    def status(self) -> Status:
        return "unavailable" if self._status == "ready" and self._breaker.is_open else self._status

    @property
    def busy(self) -> bool:
        return bool(self.status == "loading" or self._flights or self._queue)

    def tick(self, now_s: float) -> None:
        self._queue.expire()  # by the last tick's time, so that one long step does not drop what it never offered
        self._queue.now_s = now_s
        self._receive(0.0)
        self._dispatch(LIVE_BATCH_S)

    @property
    def is_lost(self) -> bool:
        """Not worth waiting for. A probe that is under way, or due, may still bring it back."""
        may_probe = self._flights or (self._queue and self._breaker.room(1, self.real_s))
        return self._status in ("unavailable", "closed") or (self._breaker.is_open and not may_probe)

    def work(self, wait_s: float, *, until_done: bool) -> None:
        """For the calls that block: game time stands still, and this waits that long at most for something new."""
        self._dispatch(_BLOCKED_BATCH_S if until_done else LIVE_BATCH_S)
        self._receive(wait_s if self.busy else 0.0)

    def void(self, decision: Decision) -> None:
        for flight in self._flights.values():
            flight.void |= flight.questions[0].decision._content == decision._content

    def close(self) -> None:
        self._status, self.cause = "closed", "the mind is closed"
        self._flights = {}
        self.host.close()

    def stats(self) -> dict[str, Any]:
        loading = self.status == "loading"
        return {
            "name": self.host.name,
            "status": self.status,
            "stage": self._loading.stage if loading else None,
            "progress": self._loading.done if loading else None,
            "error": self.cause,
            "in_flight": sum(len(flight.questions) - len(flight.results) for flight in self._flights.values()),
            "seconds_per_answer": self.each_s or None,
            **self._counts,
        }

    def _dispatch(self, batch_s: float) -> None:
        slots = self._breaker.room(self.host.slots, self.real_s)
        while self._status == "ready" and self._queue and len(self._flights) < slots:
            # A server takes one question a request. Ranking the queue for each of them would cost the tick too much.
            jobs = slots - len(self._flights) if self.host.most_at_once == 1 else 1
            taken = self._queue.take(partial(self._room_in, jobs, batch_s), self.each_s, self.host.slots)
            if not taken:
                return
            for batch in [[question] for question in taken] if jobs > 1 else [taken]:
                number = next(self._numbers)
                self._flights[number] = self._flight(batch)
                self._counts["batches"] += 1
                self.host.send(Job(number, batch[0].decision, [(q.cell, q.allowed, q.state) for q in batch]))

    def _room_in(self, jobs: int, batch_s: float, decision: Decision) -> int:
        return jobs * self._room(decision, batch_s)

    def _flight(self, batch: list[Question]) -> Flight:
        return Flight(batch, self.real_s)

    def _room(self, decision: Decision, batch_s: float) -> int:
        each_s = self._each_s_by_decision.get(decision._key, math.inf)
        share = math.ceil(len(self._queue) / (self.host.slots - len(self._flights)))
        return max(1, min(self.host.most_at_once, share, int(batch_s / max(each_s, 1e-6))))

    def _receive(self, wait_s: float) -> None:
        for _ in range(_EVENTS_PER_TICK):
            if self.status == "closed" or (event := self.host.take(wait_s)) is None:
                return
            self._handle(event)
            wait_s = 0.0

    def _handle(self, event: Event) -> None:
        match event:
            case Done() if flight := self._flights.get(event.job):
                flight.results.append(event)
                self._arrive(flight, event)
            case Loading():
                self._status, self._loading = "loading", event
            case Ready():
                self._status, self.cause = "ready", None
            case Down():
                self._go_down(event)

    def _arrive(self, flight: Flight, done: Done) -> None:
        if len(flight.results) == len(flight.questions):
            del self._flights[done.job]
        if done.verdict:
            self._time(flight.questions[0].key[0], done.took_s)
        self._deliver(flight, done)

    def _time(self, key: str, took_s: float) -> None:
        if not took_s:
            return
        earlier_s = self._each_s_by_decision.pop(key, took_s)
        self._each_s_by_decision[key] = max(0.8 * earlier_s + 0.2 * took_s, took_s / 2)  # quick to see it slow down
        self.each_s = 0.8 * (self.each_s or took_s) + 0.2 * took_s
        if len(self._each_s_by_decision) > _MAX_REMEMBERED:
            self._each_s_by_decision.popitem(last=False)

    def _deliver(self, flight: Flight, done: Done) -> None:
        question = flight.questions[done.index]
        if done.failure and done.failure.fault:
            self._suffer(question, done.failure, flight.sent_s)
            return
        was_open = self._breaker.is_open
        self._breaker.succeed(flight.sent_s)
        if was_open and not self._breaker.is_open:
            self.cause = None
            log.info("model %s is back", self.host.name)
        if flight.void:
            self._queue.put_back(question)
        elif done.verdict is not None:
            self._counts["answers"] += 1
            self._queue.finish(question)
            self._learn(question, done.verdict)
            self._desk.answer(question.key)
        elif done.failure is not None:
            self._fail(question, done.failure)

    def _suffer(self, question: Question, failure: Failure, sent_s: float) -> None:
        """The server is at fault, so the question is asked again."""
        was_open = self._breaker.is_open
        self._breaker.fail(failure, sent_s, self.real_s)
        self._counts["server_errors"] += 1
        if not self._breaker.is_open:
            self._retry(question, failure, FAILURES_TO_OPEN)
            return
        self._queue.finish(question, failed=True)  # it rests, in case it is what the server chokes on
        self._desk.fail_all(failure)
        self.cause = failure.cause
        if not was_open:
            log.warning("model %s is unavailable, so fallbacks answer until it is back: %s", self.host.name, self.cause)

    def _retry(self, question: Question, failure: Failure, most_attempts: int) -> None:
        question.attempts += 1
        if question.attempts < most_attempts:
            self._queue.put_back(question)
        else:
            self._fail(question, failure)

    def _fail(self, question: Question, failure: Failure) -> None:
        self._counts["failures"] += 1
        self._queue.finish(question, failed=True, lasting=failure.lasting)
        self._desk.fail(question.key, failure)
        complaint = question.key[0], failure.lasting
        if complaint not in self._complained and len(self._complained) < _MAX_REMEMBERED:
            self._complained.add(complaint)
            log.warning("%s: model %s gave no answer: %s", question.decision.name, self.host.name, failure.cause)

    def _go_down(self, down: Down) -> None:
        self._counts["restarts"] += 1
        self._status, self.cause = "unavailable" if down.lasting else "loading", down.cause
        self._loading = Loading("starting", 0.0)
        flights, self._flights = self._flights, {}
        for flight in flights.values():
            for question in flight.questions:
                if question.in_flight:
                    self._retry(question, Failure(down.cause), _MAX_ATTEMPTS)
        if down.lasting:
            self._desk.fail_all(Failure(down.cause))
