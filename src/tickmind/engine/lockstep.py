"""Dispatch on game time alone, so that a run can be repeated exactly."""

import math
from collections.abc import Callable

from tickmind.engine.arrivals import Learn
from tickmind.engine.dispatcher import Dispatcher
from tickmind.engine.governor import Governor
from tickmind.engine.lane import Flight, Lane
from tickmind.engine.lineup import Lineup
from tickmind.engine.question import Question
from tickmind.engine.router import Mode
from tickmind.engine.tickets import Desk
from tickmind.worker.host import Inbox, Result

_POLL_S = 0.05
_ROUNDING_S = 1e-9  # thirty steps of 1/60 add up to a hair under 0.5


class LockstepDispatcher(Dispatcher):
    """Each batch arrives a fixed delay after it left. If a model is slower than that, `tick` waits.

    A server's limits are still in real time, so it needs a clock to wait them out.
    """

    def __init__(self, desk: Desk, lineup: Lineup, inbox: Inbox, learn: Learn, clock: Callable[[], float]) -> None:
        super().__init__(desk, lineup, inbox, Governor(obeyed=False), learn)
        self._clock = clock

    def tick(self, now_s: float, real_s: float) -> None:
        """Plays the step through event by event, so the model's pace does not depend on the length of a step."""
        queue, step_s = self._queue, now_s - self._queue.now_s
        queue.expire()
        self._receive(0.0)
        while (queue or self._lineup.incoming) and self._is_loading():
            self._receive(_POLL_S)
        self._dispatch()
        while (next_due := self._next_due()) and next_due[1].due_s <= now_s + _ROUNDING_S:
            queue.now_s = max(queue.now_s, min(next_due[1].due_s, now_s))
            if self._land(*next_due, _POLL_S):
                self._dispatch()
        queue.now_s = now_s
        self._arrivals.call_time(step_s)

    def work(self, wait_s: float, real_s: float, *, until_done: bool) -> None:
        """Nothing leaves after a landing, so the caller can put an answer on record before the next is paid for."""
        self._real_s = real_s
        if self._is_held_up():
            return self._receive(wait_s)
        self._router.dispatch(self._clock(), Mode.LOCKSTEP)
        if next_due := self._next_due():
            self._land(*next_due, wait_s)
        else:
            self._receive(wait_s if self.busy else 0.0)
        return None

    def _is_loading(self) -> bool:
        return any(lane.status == "loading" for lane in self._lineup.all)

    def _dispatch(self) -> None:
        while self._is_held_up():
            self._receive(_POLL_S)
        self._router.dispatch(self._clock(), Mode.LOCKSTEP)

    def _is_held_up(self) -> bool:
        """Some work is for a model that must pause, or has too few requests left this minute to fill its slots."""
        for route, order in self._queue.orders.items():
            if order and (lane := next((lane for lane in self._lineup.lanes(route) if not lane.is_out), None)):
                wanted, real_s = min(lane.kind.slots - len(lane.flights), lane.meter.per_minute), self._clock()
                is_limited = lane.meter.per_minute < math.inf and lane.meter.room(real_s) < wanted
                if is_limited or not lane.breaker.room(1, real_s):
                    return True
        return False

    def _next_due(self) -> tuple[Lane, Flight] | None:
        oldest = ((lane, next(iter(lane.flights.values()))) for lane in self._lineup.all if lane.flights)
        return min(oldest, key=lambda pair: pair[1].due_s, default=None)

    def _land(self, lane: Lane, flight: Flight, wait_s: float) -> bool:
        """Delivers the flight if the model has finished it. Else waits a little for that, and returns false."""
        if len(flight.results) < len(flight.questions):
            self._receive(wait_s)
            return False
        lane.land(flight)
        for done in flight.results:
            self._arrivals.deliver(lane, flight, done, self._clock())
        return True

    def _stop(self, lane: Lane, flight: Flight) -> None:
        """Nothing: how far it had got would depend on real time."""

    def _undelivered(self, flight: Flight) -> list[Question]:
        return flight.questions

    def _arrive(self, lane: Lane, flight: Flight, done: Result) -> None:
        """Nothing: it arrives when it is due."""
