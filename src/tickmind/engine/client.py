"""One model as the engine sees it: its health, its speed, its budget, and the work that it has in hand."""

import logging
import math
from itertools import count
from typing import Any, Literal, NamedTuple

from cachetools import FIFOCache
from msgspec import Struct

from tickmind.decision.decision import Decision
from tickmind.engine.breaker import Breaker
from tickmind.engine.budget import Allowance, BudgetMeter
from tickmind.engine.request import Request
from tickmind.engine.spec import ModelSpec
from tickmind.inference.model import Failure, Usage
from tickmind.inference.speech import Speech
from tickmind.telemetry.telemetry import Telemetry
from tickmind.worker.host import Down, Host, Inbox, Job, Loading, Ready, Result, SpeechEnd, SpeechJob, SpeechText

log = logging.getLogger("tickmind")

_MAX_SPEECHES = 64
_MAX_TIMED = 4096
_COUNTED = "batches", "answers", "readings", "speeches", "failures", "passed_on", "stopped", "server_errors", "restarts"

ModelStatus = Literal["loading", "ready", "unavailable", "spent", "unloaded", "closed"]


class Batch(Job):
    """Requests of one decision that were sent together."""

    requests: list[Request]

    def __init__(self, number: int, requests: list[Request], real_s: float, expected_s: float, due_s: float) -> None:
        super().__init__(number, requests)
        self.decision = requests[0].decision
        self.priority = min(request.priority for request in requests)
        self.sent_s, self.expected_s = real_s, expected_s
        """In real seconds. The second is how long it should take, or 0 if that is not known."""
        self.due_s = due_s
        """The game time at which it should be back."""
        self.results: list[Result] = []
        self.is_stopping = False
        self.is_void = False
        """Its decision was forgotten meanwhile, so its answers belong to what was forgotten."""

    @property
    def is_complete(self) -> bool:
        return len(self.results) == len(self.requests)

    @property
    def open_requests(self) -> list[Request]:
        done = {result.index for result in self.results}
        return [request for index, request in enumerate(self.requests) if index not in done]


class Completion(NamedTuple):
    """A model has finished with a request."""

    client: "ModelClient"
    batch: Batch
    request: Request
    result: Result | Down
    """The second if its worker died first."""


class SpeechStream(Struct):
    """What a model has said so far, for one speech."""

    number: int
    is_awaited: bool
    sent_s: float
    text: str = ""
    first_text_s: float | None = None
    end: SpeechEnd | None = None


class ModelClient:
    """Times are real seconds."""

    def __init__(self, name: str, spec: ModelSpec, inbox: Inbox, telemetry: Telemetry) -> None:
        self.name, self.spec, self.on_device = name, spec, spec.model.on_device
        self.host: Host | None = None
        self.breaker, self.meter = Breaker(), BudgetMeter(spec.budget)
        self.allowance = Allowance(spec.budget, is_paid=spec.is_paid)
        self.batches: dict[int, Batch] = {}
        self.speeches: dict[int, SpeechStream] = {}
        self.cause: str | None = None
        self.loaded = Ready()
        self.each_s = spec.each_s
        """How long the model has lately needed for a request."""
        self.busy_s = 0.0
        """How long it has needed for all of its requests."""
        self.used_s = self.answered_s = self.rests_until_s = self.speech_first_until_s = -math.inf
        self.counts = dict.fromkeys(_COUNTED, 0)
        self._inbox, self._telemetry = inbox, telemetry
        self._status: ModelStatus = "unloaded"
        self._loading = Loading("starting", 0.0)
        self._each_s_by_decision = FIFOCache[str, float](_MAX_TIMED)
        self._speech_figures: dict[str, Any] | None = None
        self._numbers, self._has_used_allowance = count(), False

    @property
    def status(self) -> ModelStatus:
        if self._status != "ready":
            return self._status
        return "unavailable" if self.breaker.is_open else "ready" if self.meter.affordable() else "spent"

    @property
    def is_out(self) -> bool:
        """Not worth waiting for."""
        return self.status in ("unavailable", "spent", "closed")

    @property
    def is_working(self) -> bool:
        return bool(self.batches or self.speeches) or self._status == "loading"

    @property
    def error(self) -> str | None:
        return "its budget is spent" if self.status == "spent" else self.cause

    @property
    def under_way(self) -> int:
        return sum(len(batch.requests) - len(batch.results) for batch in self.batches.values()) + len(self.speeches)

    @property
    def answers_per_s(self) -> float:
        return min(self.spec.slots / max(self.each_s, 1e-3), self.meter.per_minute / 60)

    def serves(self, real_s: float) -> bool:
        """Whether it takes requests now, or will as soon as it has finished some."""
        return bool(self.status == "ready" and self.breaker.room(1, real_s) and self.meter.room(real_s))

    def may_probe(self, real_s: float) -> bool:
        """Out, but due for a request that will show whether it is back."""
        return bool(self.breaker.is_open and self.free_slots(1, real_s))

    def is_worth_trying(self, real_s: float) -> bool:
        return not self.is_out or self.may_probe(real_s)

    def free_slots(self, slots: int, real_s: float) -> int:
        if self._status != "ready" or real_s < self.rests_until_s:
            return 0
        return max(self.breaker.room(slots, real_s) - len(self.batches), 0)

    def measured_s(self, decision: Decision) -> float | None:
        return self._each_s_by_decision.get(decision._key)

    def load(self) -> None:
        if self._status == "unloaded":
            self.host, self._status = self.spec.start(self._inbox), "loading"

    def unload(self, status: ModelStatus = "unloaded") -> None:
        if self.host:
            self.host.close()
        self.batches = {}
        self._go_down(status, "it was unloaded")

    def send(self, requests: list[Request], game_s: float, real_s: float) -> None:
        assert self.host
        expected_s = (self.measured_s(requests[0].decision) or self.each_s) * len(requests)
        batch = Batch(next(self._numbers), requests, real_s, expected_s, game_s + self.each_s)
        self.batches[batch.number], self.used_s = batch, real_s
        self.counts["batches"] += 1
        self.meter.send(len(requests), real_s)
        for request in requests:
            request.first_sent_s = min(request.first_sent_s, real_s)
            if request.needed_real_s is not None:
                self._telemetry.waited(max(real_s - request.needed_real_s, 0.0))
        self.host.send(batch)

    def use_allowance(self, requests: int, now_s: float) -> None:
        self.allowance.send(requests, now_s)
        if requests > 0 and not (self._has_used_allowance or self.allowance.room(now_s)):
            self._has_used_allowance = True
            log.warning(
                "model %s has had its %d background requests for this hour, so it gets only those that the game waits "
                "for; Budget(background_per_hour=...) or --background-per-hour changes that",
                *(self.name, self.allowance.per_hour),
            )

    def stop(self, batch: Batch) -> None:
        if self.host and not batch.is_stopping:
            batch.is_stopping = True
            self.host.stop(batch.number)

    def close_batch(self, batch: Batch) -> float:
        """It has all its results. Returns the model's time for them."""
        del self.batches[batch.number]
        if took_s := sum(result.took_s for result in batch.results):
            self.busy_s += took_s
            self._telemetry.answered(self.name, batch.decision.name, batch.sent_s, took_s, len(batch.results))
        return took_s

    def may_speak(self, real_s: float) -> bool:
        """Speeches have slots of their own, so that neither they nor decisions wait for the other."""
        slots = self.breaker.room(_MAX_SPEECHES if self.spec.keeps_context else self.spec.slots, real_s)
        can_pay = self.meter.room(real_s) and self.meter.affordable() > self.under_way
        return bool(self._status == "ready" and len(self.speeches) < slots and can_pay)

    def speak(self, speech: Speech, real_s: float) -> SpeechStream:
        assert self.host
        stream = SpeechStream(next(self._numbers), not speech.background, real_s)
        self.speeches[stream.number], self.used_s = stream, real_s
        self.meter.send(1, real_s)
        self.host.send(SpeechJob(stream.number, speech))
        return stream

    def note_speech(self, event: SpeechText | SpeechEnd, real_s: float) -> None:
        if not (stream := self.speeches.get(event.job)):
            return
        if isinstance(event, SpeechText):
            stream.text += event.text
            if stream.is_awaited and stream.first_text_s is None:
                stream.first_text_s = real_s
            return
        stream.end, tokens = event, event.usage.output_tokens
        del self.speeches[event.job]
        self._speech_figures = event.figures or self._speech_figures
        self.counts["speeches"] += not event.failure
        self.account(event.usage, event.failure, stream.sent_s, real_s, answered=bool(event.call or tokens))
        self._telemetry.spoke(self.name, stream.sent_s, stream.first_text_s, real_s, tokens)

    def note_status(self, event: Loading | Ready | Down) -> None:
        match event:
            case Loading():
                self._status, self._loading = "loading", event
            case Ready():
                self._status, self.loaded = "ready", event
                self.cause = self.cause if self.breaker.is_open else None
            case Down():
                self.counts["restarts"] += 1
                self.cause = event.cause
                self._go_down("unavailable" if event.lasting else "loading", event.cause)

    def note_time(self, decision: Decision, took_s: float) -> None:
        earlier_s = self._each_s_by_decision.get(decision._key, took_s)
        self._each_s_by_decision[decision._key] = max(0.8 * earlier_s + 0.2 * took_s, took_s / 2)  # quick to slow down
        self.each_s = 0.8 * (self.each_s or took_s) + 0.2 * took_s

    def account(
        self,
        usage: Usage,
        failure: Failure | None,
        sent_s: float,
        real_s: float,
        *,
        answered: bool,
        is_own_fault: bool = False,
    ) -> None:
        """For a request that has ended: what it cost, and what it says of the model's health."""
        before = self.status
        self.meter.charge(usage, real_s)
        self.counts["server_errors"] += bool(failure and failure.fault)
        if failure and failure.fault:
            if not is_own_fault:
                self.breaker.fail(failure, sent_s, real_s)
            self.cause = failure.cause if self.breaker.is_open else None
        elif answered or failure:
            self.breaker.succeed(sent_s)
            self.answered_s = real_s
            self.cause = self.cause if self.breaker.is_open else None
        if self.status != before and self.is_out:
            log.warning("model %s is unavailable, and the game goes on without it: %s", self.name, self.error)
        elif self.status != before:
            log.info("model %s is back", self.name)

    def stats(self, allowance_s: float) -> dict[str, Any]:
        is_loading, background_left = self.status == "loading", self.allowance.room(allowance_s)
        return {
            "name": self.name,
            "status": self.status,
            "stage": self._loading.stage if is_loading else None,
            "progress": self._loading.done if is_loading else None,
            "error": self.error,
            "backend": self.loaded.backend,
            "backends": self.loaded.backends and dict(self.loaded.backends),
            "in_flight": self.under_way,
            "seconds_per_answer": self.each_s or None,
            **self.counts,
            "spend": self.meter.stats(),
            "background_left": background_left if background_left < math.inf else None,
            "talk": self._speech_figures,
        }

    def _go_down(self, status: ModelStatus, cause: str) -> None:
        self._status, self._loading = status, Loading("starting", 0.0)
        for number, stream in self.speeches.items():
            stream.end = SpeechEnd(number, failure=Failure(cause, fault="down"))
        self.speeches = {}


def first_not_out(clients: list[ModelClient]) -> ModelClient | None:
    return next((client for client in clients if not client.is_out), None)
