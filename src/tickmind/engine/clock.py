"""Game time and real time, and the moment at which the models' results reach the engine.

`Clock` hands them over as they come. `LockstepClock` does so at fixed game times, and waits for them if it must.
"""

import math
import time
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from tickmind.engine.client import Batch, Completion, ModelClient
from tickmind.engine.governor import Governor, ThrottleStep
from tickmind.engine.request import Request
from tickmind.engine.spec import ModelSpec
from tickmind.engine.trainer import Trainer
from tickmind.inference.function_model import FunctionModel
from tickmind.worker.functions import InlineHost
from tickmind.worker.host import (
    POLL_S,
    Down,
    Event,
    Inbox,
    Loading,
    Ready,
    Result,
    SensorReading,
    SpeechEnd,
    SpeechText,
)

LIVE_BATCH_S = 0.25
"""How long a batch may keep the model, and so about the longest that a new request waits behind one."""
_BLOCKED_BATCH_S = 8.0
_EVENTS_PER_STEP = 48
_BATCHES_PER_S, _LEAST_BATCHES = 480, 8  # a server's replies come in bursts, and each brings a new batch to send
_REST_PER_WORK = {ThrottleStep.RESTS: 1, ThrottleStep.LIGHTER_MODEL: 3, ThrottleStep.STOPPED: 3}
_CONFINED_S = 5.0
_LOCKSTEP_BATCH, _LOCKSTEP_BATCH_S, _LOCKSTEP_TRAINING_S = 4, 0.5, 2.0
_ROUNDING_S = 1e-9  # thirty steps of 1/60 add up to a hair under 0.5


class Wait(NamedTuple):
    """For a step of a call that blocks. Game time stands still, and the step waits that long at most for news."""

    most_s: float = POLL_S
    to_the_end: bool = True
    """Whether the call goes on until the work is done, so that no new request can come."""
    for_all: bool = False
    """Whether it waits for all work, and not only for its own tickets."""


class Pace(NamedTuple):
    """How the scheduler is to send."""

    is_live: bool
    """Frames are running, so a model that is loading or pausing is passed over, and not waited for."""
    batch_s: float = LIVE_BATCH_S
    fixed_batch: int | None = None
    may_stop: bool = True
    """Whether urgent work may stop, or take turns with, what a model has begun."""


Round = tuple[Iterable[Completion], Pace | None]
"""What has come back, and then whether and how to send more."""


class Workload(Protocol):
    """What a clock must know of the scheduler."""

    clients: list[ModelClient]

    def is_busy(self) -> bool: ...

    def needs_models(self) -> bool: ...

    def is_rate_limited(self) -> bool: ...


class Clock:
    patience_s: float | None = 0.0
    """How long a frame may wait for the store."""
    overlaps_work = True
    """Whether the trainer may work beside the models in a call that blocks."""
    spreads_work = True
    """Whether work may be put off so that a tick stays short."""
    needs_exact_speech = False

    def __init__(self, governor: Governor) -> None:
        self.governor, self.inbox = governor, Inbox()
        self.game_s = self.step_s = 0.0
        self.real_s = time.perf_counter()
        """As it was last read."""
        self.frame_start_s: float | None = None
        """In real time. `None` in a call that blocks, since what is asked there is no game's wait."""
        self._frame_end_game_s = self._polled_s = 0.0
        self._confined_until_s: float | None = None
        self.awaits_all = False
        self._is_paused = True

    @property
    def allowance_s(self) -> float:
        """The time in which an allowance's hour passes."""
        return self.real_s

    def background_room(self, client: ModelClient, share: float = 1.0) -> float:
        """How many requests that model may get now, of those that no ticket or reply waits for."""
        if self.awaits_all or not client.allowance.is_limited:
            return math.inf
        return client.allowance.room(self.allowance_s, share, is_paused=self._is_paused)

    def read(self) -> float:
        self.real_s = time.perf_counter()
        return self.real_s

    def adapt(self, spec: ModelSpec) -> ModelSpec:
        return spec

    def time_limit_s(self, wanted_s: float) -> float:
        """For a limit in real seconds."""
        return wanted_s

    def begin_frame(self, dt: float, clients: list[ModelClient], trainer: Trainer) -> None:
        """Game time moves in `poll`, or at the latest in `end_frame`."""
        self.step_s, self._frame_end_game_s = dt, self.game_s + dt
        self.frame_start_s, self.awaits_all, self._is_paused = self.read(), False, not dt
        working = trainer.is_busy + sum(client.on_device and client.is_working for client in clients)
        if working > 1 and self.overlaps_work:  # one worker leaves the game half of the cores, but two might take all
            self._confined_until_s = self.real_s + _CONFINED_S
        self._confine(clients, trainer, self.real_s)
        self.governor.frame(self.real_s, working=working > 0)
        self.governor.advance(self.real_s)

    def end_frame(self) -> None:
        self.game_s = self._frame_end_game_s

    def begin_wait(self, wait: Wait, clients: list[ModelClient], trainer: Trainer) -> None:
        self.frame_start_s, self.awaits_all, self._is_paused = None, wait.for_all, True
        self._confine(clients, trainer, math.inf)
        self.governor.skip_frame()
        self.governor.advance(self.read())

    def poll(self, work: Workload, wait: Wait | None) -> Iterator[Round]:
        """The rounds of one step. In a wait, nothing is sent after a result, so the caller can put that on record."""
        most_batches = max(_LEAST_BATCHES, (self.real_s - self._polled_s) * _BATCHES_PER_S)
        self._polled_s = self.real_s
        if wait is None:
            self.end_frame()
            yield self._receive(work, 0.0, most_batches), Pace(is_live=True)
        else:
            yield (), Pace(is_live=False, batch_s=_BLOCKED_BATCH_S if wait.to_the_end else LIVE_BATCH_S)
            yield self._receive(work, wait.most_s if work.is_busy() else 0.0), None

    def poll_speeches(self, work: Workload) -> Iterator[None]:
        """Yields whenever a conversation has news within the same step."""
        return iter(())

    def poll_trainer(self, trainer: Trainer) -> None:
        trainer.poll(0.0)

    def free_in_s(self, client: ModelClient, slots: int) -> float:
        """When it could begin another batch. One that is overdue is taken to need as long again as it is overdue."""
        rest_s = max(client.rests_until_s - self.real_s, 0.0)
        batches = [batch for batch in client.batches.values() if not batch.is_stopping]
        if len(batches) < slots:
            return rest_s
        left_s = [abs(batch.sent_s + batch.expected_s - self.real_s) for batch in batches if batch.expected_s]
        return rest_s + min(left_s, default=math.inf)

    def stop(self, client: ModelClient, batch: Batch) -> None:
        client.stop(batch)

    def _receive(self, work: Workload, wait_s: float, most_batches: float = math.inf) -> Iterator[Completion]:
        for _ in range(_EVENTS_PER_STEP):
            if most_batches < 1 or not (arrived := self.inbox.take(wait_s)):
                break
            if wait_s:
                wait_s = 0.0
                self.read()
            host, event = arrived
            for client in work.clients:
                if client.host is host and client.status not in ("unloaded", "closed"):
                    before = len(client.batches)
                    yield from self._handle(client, event)
                    most_batches -= before - len(client.batches)

    def _handle(self, client: ModelClient, event: Event) -> Iterator[Completion]:
        match event:
            case Result() if batch := client.batches.get(event.job):
                batch.results.append(event)
                yield from self._arrive(client, batch, event)
            case SpeechText() | SpeechEnd():
                client.note_speech(event, self.real_s)
            case SensorReading():
                self.governor.report("sensors", event.level)
            case Loading() | Ready():
                client.note_status(event)
            case Down():
                client.note_status(event)
                lost, client.batches = client.batches, {}
                for batch in lost.values():
                    for request in self._undelivered(batch):
                        yield Completion(client, batch, request, event)

    def _arrive(self, client: ModelClient, batch: Batch, result: Result) -> Iterable[Completion]:
        if batch.is_complete:
            took_s = client.close_batch(batch)
            client.speech_first_until_s = self.real_s + took_s
            if client.on_device and (rest := _REST_PER_WORK.get(self.governor.step)):
                client.rests_until_s = self.real_s + rest * took_s
        if result.answer and result.took_s:
            client.note_time(batch.decision, result.took_s)
        return [Completion(client, batch, batch.requests[result.index], result)]

    def _undelivered(self, batch: Batch) -> list[Request]:
        return batch.open_requests

    def _confine(self, clients: list[ModelClient], trainer: Trainer, real_s: float) -> None:
        if self._confined_until_s is None:
            return
        is_confined = real_s < self._confined_until_s
        self._confined_until_s = self._confined_until_s if is_confined else None
        for host in filter(None, [trainer.host, *(client.host for client in clients)]):
            host.confine(is_confined)


class LockstepClock(Clock):
    """Nothing depends on real time, so a run can be repeated exactly. A server's own limits are waited out."""

    patience_s = None
    overlaps_work = spreads_work = False
    needs_exact_speech = True
    _PACE = Pace(is_live=False, fixed_batch=_LOCKSTEP_BATCH, may_stop=False)

    def __init__(self) -> None:
        super().__init__(Governor(obeyed=False))
        self._lost: list[Completion] = []

    @property
    def allowance_s(self) -> float:
        return self.game_s

    def adapt(self, spec: ModelSpec) -> ModelSpec:
        """`each_s` becomes the delay of every batch, in game time."""
        if isinstance(spec.model, FunctionModel):
            return replace(spec, start=partial(InlineHost, spec.model), max_batch=1)
        return replace(spec, each_s=_LOCKSTEP_BATCH_S)

    def time_limit_s(self, wanted_s: float) -> float:
        return math.inf

    def poll(self, work: Workload, wait: Wait | None) -> Iterator[Round]:
        return self._poll_waiting(work, wait.most_s) if wait else self._poll_frame(work)

    def poll_speeches(self, work: Workload) -> Iterator[None]:
        """Each conversation is heard out before the next begins, since company changes a pass's rounding."""
        while any(client.speeches or client.status == "loading" for client in work.clients):
            self._listen(work, POLL_S)
            yield

    def poll_trainer(self, trainer: Trainer) -> None:
        if trainer.began_s + _LOCKSTEP_TRAINING_S <= self.game_s:
            trainer.finish()

    def free_in_s(self, client: ModelClient, slots: int) -> float:
        return next(iter(client.batches.values())).due_s - self.game_s if len(client.batches) >= slots else 0.0

    def stop(self, client: ModelClient, batch: Batch) -> None:
        """Nothing: how far it had got would depend on real time."""

    def _poll_frame(self, work: Workload) -> Iterator[Round]:
        """Plays the frame through batch by batch, so the model's pace does not depend on the length of a frame."""
        self._listen(work, 0.0)
        while work.needs_models() and any(client.status == "loading" for client in work.clients):
            self._listen(work, POLL_S)
        yield from self._send_round(work)
        while (due := _next_due(work)) and due[1].due_s <= self._frame_end_game_s + _ROUNDING_S:
            client, batch = due
            self.game_s = max(self.game_s, min(batch.due_s, self._frame_end_game_s))
            yield self._collect(work, client, batch, POLL_S), None
            if batch.is_complete and batch.number not in client.batches:
                yield from self._send_round(work)
        self.end_frame()

    def _poll_waiting(self, work: Workload, wait_s: float) -> Iterator[Round]:
        if work.is_rate_limited():
            self._listen(work, wait_s)
            yield self._take_lost(), None
            return
        yield self._take_lost(), self._PACE
        if due := _next_due(work):
            yield self._collect(work, *due, wait_s), None
        else:
            self._listen(work, wait_s if work.is_busy() else 0.0)
            yield self._take_lost(), None

    def _send_round(self, work: Workload) -> Iterator[Round]:
        while work.is_rate_limited():
            self._listen(work, POLL_S)
        yield self._take_lost(), self._PACE

    def _collect(self, work: Workload, client: ModelClient, batch: Batch, wait_s: float) -> list[Completion]:
        """The batch's results if the model has finished it. Else this waits a little for that."""
        if not batch.is_complete:
            self._listen(work, wait_s)
            return self._take_lost()
        client.close_batch(batch)
        return [Completion(client, batch, batch.requests[result.index], result) for result in batch.results]

    def _listen(self, work: Workload, wait_s: float) -> None:
        self._lost += self._receive(work, wait_s)
        self.read()

    def _take_lost(self) -> list[Completion]:
        lost, self._lost = self._lost, []
        return lost

    def _arrive(self, client: ModelClient, batch: Batch, result: Result) -> Iterable[Completion]:
        return ()

    def _undelivered(self, batch: Batch) -> list[Request]:
        return batch.requests


def _next_due(work: Workload) -> tuple[ModelClient, Batch] | None:
    oldest = [(client, next(iter(client.batches.values()))) for client in work.clients if client.batches]
    return min(oldest, key=lambda pair: pair[1].due_s, default=None)
