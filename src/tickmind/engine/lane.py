"""One model as the scheduler sees it: its health, its speed, its budget, and the work that it has in hand."""

import logging
import math
from collections import OrderedDict
from collections.abc import Callable, Iterable
from itertools import count
from typing import Any, Literal

from msgspec import Struct

from tickmind.decision.decision import Decision
from tickmind.engine.breaker import Breaker
from tickmind.engine.budget import BudgetMeter
from tickmind.engine.question import Question, Tier
from tickmind.errors import ModelError
from tickmind.inference.budget import Budget
from tickmind.inference.model import Failure, Usage
from tickmind.inference.speech import Speech
from tickmind.telemetry.telemetry import Telemetry
from tickmind.worker.host import Down, Host, Job, Loading, Ready, Result, SpeechEnd, SpeechJob, SpeechText

log = logging.getLogger("tickmind")

_MAX_SPEECHES = 64
_MAX_TIMED = 4096
_COUNTED = "batches", "answers", "speeches", "failures", "passed_on", "stopped", "server_errors", "restarts"

Listener = Callable[[SpeechText | SpeechEnd], None]
Status = Literal["loading", "ready", "unavailable", "spent", "unloaded", "closed"]


class Kind(Struct, frozen=True):
    """What the scheduler must know of a model before it has run."""

    name: str
    identity: Callable[[], str]
    """Its key in a store. It may read the disk."""
    start: Callable[[], Host]
    on_device: bool
    slots: int
    """How many jobs it works on at once."""
    most_at_once: int
    """How many questions a job may hold."""
    each_s: float
    """A first guess at its time for a question, or 0. In lockstep, the delay of each batch."""
    budget: Budget | None = None
    writes: bool = False
    """It writes one reply for a whole panel, where the others judge each seat alone."""
    talks: bool = True
    remembers: bool = False
    """It keeps what it has read of a conversation, and can take up a reply that another has begun."""
    reduced: bool = False
    """It stands in for the default model, which does not fit the memory."""


class Flight(Struct, eq=False):
    number: int
    questions: list[Question]
    tier: Tier
    """The most urgent of its questions' when it left."""
    sent_s: float
    """In real time."""
    expected_s: float
    """How long it should take, or 0 if that is not known."""
    due_s: float
    """In game time, when it lands in lockstep."""
    results: list[Result] = []
    stopping: bool = False
    void: bool = False
    """Its decision was forgotten meanwhile, so its answers belong to what was forgotten."""

    @property
    def open_questions(self) -> list[Question]:
        done = {result.index for result in self.results}
        return [question for index, question in enumerate(self.questions) if index not in done]


class _Speaking(Struct):
    listener: Listener
    is_awaited: bool
    sent_s: float
    first_s: float | None = None


class Lane:
    def __init__(self, name: str, kind: Kind, telemetry: Telemetry) -> None:
        self.name, self.kind, self.telemetry = name, kind, telemetry
        self.host: Host | None = None
        self.breaker, self.meter = Breaker(), BudgetMeter(kind.budget)
        self.flights: dict[int, Flight] = {}
        self.speeches: dict[int, _Speaking] = {}
        self.talk_figures: dict[str, Any] | None = None
        self.cause: str | None = None
        self.loaded = Ready()
        self.each_s = kind.each_s
        """How long the model has lately needed for a question."""
        self.used_s = self.rests_until_s = self.talk_first_until_s = -math.inf
        self.counts = dict.fromkeys(_COUNTED, 0)
        self._status: Status = "unloaded"
        self._loading = Loading("starting", 0.0)
        self._each_s_by_decision: OrderedDict[str, float] = OrderedDict()
        self._numbers = count()

    @property
    def status(self) -> Status:
        if self._status != "ready":
            return self._status
        return "unavailable" if self.breaker.is_open else "ready" if self.meter.affordable() else "spent"

    @property
    def size_bytes(self) -> int:
        return self.loaded.size_bytes

    @property
    def is_out(self) -> bool:
        """Not worth waiting for."""
        return self.status in ("unavailable", "spent", "closed")

    @property
    def is_working(self) -> bool:
        return bool(self.flights or self.speeches) or self._status == "loading"

    @property
    def error(self) -> str | None:
        return "its budget is spent" if self.status == "spent" else self.cause

    @property
    def under_way(self) -> int:
        return sum(len(flight.questions) - len(flight.results) for flight in self.flights.values()) + len(self.speeches)

    @property
    def answers_per_s(self) -> float:
        return min(self.kind.slots / max(self.each_s, 1e-3), self.meter.per_minute / 60)

    def serves(self, real_s: float) -> bool:
        """Whether it takes questions now, or will as soon as it has finished some."""
        return bool(self.status == "ready" and self.breaker.room(1, real_s) and self.meter.room(real_s))

    def may_probe(self, real_s: float) -> bool:
        """Out, but due for a question that will show whether it is back."""
        return bool(self.breaker.is_open and self.free_slots(1, real_s))

    def is_lost(self, real_s: float) -> bool:
        return self.is_out and not (self.flights or self.may_probe(real_s))

    def free_slots(self, slots: int, real_s: float) -> int:
        if self._status != "ready" or real_s < self.rests_until_s:
            return 0
        return max(self.breaker.room(slots, real_s) - len(self.flights), 0)

    def free_in_s(self, slots: int, real_s: float) -> float:
        """When it could begin another job. One that is overdue is taken to need as long again as it is overdue."""
        rest_s = max(self.rests_until_s - real_s, 0.0)
        flights = [flight for flight in self.flights.values() if not flight.stopping]
        if len(flights) < slots:
            return rest_s
        return rest_s + min(abs(f.sent_s + f.expected_s - real_s) if f.expected_s else math.inf for f in flights)

    def measured_s(self, decision: Decision) -> float | None:
        return self._each_s_by_decision.get(decision._key)

    def load(self) -> None:
        if self._status == "unloaded":
            self.host, self._status = self.kind.start(), "loading"

    def unload(self, status: Status = "unloaded") -> None:
        if self.host:
            self.host.close()
        self._status, self.flights = status, {}
        self._cut_speeches_off("it was unloaded")
        self._loading = Loading("starting", 0.0)

    def send(self, questions: list[Question], now_s: float, real_s: float) -> None:
        assert self.host
        decision, number = questions[0].decision, next(self._numbers)
        expected_s = (self.measured_s(decision) or self.each_s) * len(questions)
        tier = min(question.tier for question in questions)
        self.flights[number] = Flight(number, questions, tier, real_s, expected_s, now_s + self.each_s)
        self.used_s = real_s
        self.counts["batches"] += 1
        self.meter.send(len(questions), real_s)
        for question in questions:
            if question.needed_s is not None:
                self.telemetry.waited(max(real_s - question.needed_s, 0.0))
        if sitting := questions[0].sitting:
            seats = zip(sitting.panel.queries, sitting.states, strict=True)
            self.host.send(Job(number, decision, [(0, seat.allowed, state) for seat, state in seats], sitting.panel))
        else:
            self.host.send(Job(number, decision, [(q.cell, q.allowed, q.state) for q in questions]))

    def land(self, flight: Flight) -> float:
        """It has all its results. Returns the model's time for them."""
        del self.flights[flight.number]
        took_s = sum(result.took_s for result in flight.results)
        if took_s:
            self.telemetry.answered(
                self.name, flight.questions[0].decision.name, flight.sent_s, took_s, len(flight.results)
            )
        return took_s

    def stop(self, flight: Flight) -> None:
        if self.host and not flight.stopping:
            flight.stopping = True
            self.host.stop(flight.number)

    def may_speak(self, real_s: float) -> bool:
        """Speeches have slots of their own, so that neither they nor decisions wait for the other."""
        slots = self.breaker.room(_MAX_SPEECHES if self.kind.remembers else self.kind.slots, real_s)
        can_pay = self.meter.room(real_s) and self.meter.affordable() > self.under_way
        return bool(self._status == "ready" and len(self.speeches) < slots and can_pay)

    def speak(self, speech: Speech, listener: Listener, real_s: float) -> int:
        assert self.host
        self.speeches[number := next(self._numbers)] = _Speaking(listener, not speech.background, real_s)
        self.used_s = real_s
        self.meter.send(1, real_s)
        self.host.send(SpeechJob(number, speech))
        return number

    def hear(self, event: SpeechText | SpeechEnd, real_s: float) -> None:
        if (speech := self.speeches.get(event.job)) is None:
            return
        if isinstance(event, SpeechEnd):
            del self.speeches[event.job]
            self.talk_figures = event.figures or self.talk_figures
            answered = bool(event.action or event.usage.output_tokens)
            self.counts["speeches"] += not event.failure
            self.account(event.usage, event.failure, speech.sent_s, real_s, answered=answered)
            self.telemetry.spoke(self.name, speech.sent_s, speech.first_s, real_s, event.usage.output_tokens)
        elif speech.is_awaited and speech.first_s is None:
            speech.first_s = real_s
        speech.listener(event)

    def account(self, usage: Usage, failure: Failure | None, sent_s: float, real_s: float, *, answered: bool) -> None:
        """For a request that has ended: what it cost, and what it says of the model's health."""
        was = self.status
        self.meter.charge(usage, real_s)
        if failure and failure.fault:
            self.counts["server_errors"] += 1
            self.breaker.fail(failure, sent_s, real_s)
            self.cause = failure.cause if self.breaker.is_open else None
        elif answered or failure:
            self.breaker.succeed(sent_s)
            self.cause = self.cause if self.breaker.is_open else None
        if self.status != was and self.is_out:
            log.warning("model %s is unavailable, and the game goes on without it: %s", self.name, self.error)
        elif self.status != was:
            log.info("model %s is back", self.name)

    def time(self, decision: Decision, took_s: float) -> None:
        earlier_s = self._each_s_by_decision.pop(decision._key, took_s)
        self._each_s_by_decision[decision._key] = max(0.8 * earlier_s + 0.2 * took_s, took_s / 2)  # quick to slow down
        self.each_s = 0.8 * (self.each_s or took_s) + 0.2 * took_s
        if len(self._each_s_by_decision) > _MAX_TIMED:
            self._each_s_by_decision.popitem(last=False)

    def note(self, event: Loading | Ready | Down) -> None:
        match event:
            case Loading():
                self._status, self._loading = "loading", event
            case Ready():
                self._status, self.loaded = "ready", event
                self.cause = self.cause if self.breaker.is_open else None
            case Down():
                self.counts["restarts"] += 1
                self._status, self.cause = "unavailable" if event.lasting else "loading", event.cause
                self._loading = Loading("starting", 0.0)
                self._cut_speeches_off(event.cause)

    def stats(self) -> dict[str, Any]:
        loading = self.status == "loading"
        return {
            "name": self.name,
            "status": self.status,
            "stage": self._loading.stage if loading else None,
            "progress": self._loading.done if loading else None,
            "error": self.error,
            "backend": self.loaded.backend,
            "backends": self.loaded.backends and dict(self.loaded.backends),
            "in_flight": self.under_way,
            "seconds_per_answer": self.each_s or None,
            **self.counts,
            "spend": self.meter.stats(),
            "talk": self.talk_figures,
        }

    def _cut_speeches_off(self, cause: str) -> None:
        speeches, self.speeches = self.speeches, {}
        for number, speech in speeches.items():
            speech.listener(SpeechEnd(number, failure=Failure(cause, fault="down")))


def cannot_be_had(lanes: Iterable[Lane]) -> ModelError:
    return ModelError("; ".join(f"model {lane.name} cannot be had: {lane.error}" for lane in lanes))
