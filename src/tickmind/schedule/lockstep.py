"""Dispatch on game time alone, so that a run can be repeated exactly."""

from collections.abc import Callable

from tickmind.decision.decision import Decision
from tickmind.models.model import Verdict
from tickmind.schedule.dispatcher import Dispatcher, Flight
from tickmind.schedule.question import Question
from tickmind.schedule.tickets import Desk
from tickmind.worker.host import Done, Host

_POLL_S = 0.05
_ROUNDING_S = 1e-9  # thirty steps of 1/60 add up to a hair under 0.5


class LockstepDispatcher(Dispatcher):
    """Each batch arrives a fixed delay after it left. If the model is slower than that, `tick` waits."""

    def __init__(
        self, host: Host, desk: Desk, learn: Callable[[Question, Verdict], None], *, delay_s: float, batch: int
    ) -> None:
        super().__init__(host, desk, learn)
        self.each_s, self._batch = delay_s, batch

    def tick(self, now_s: float) -> None:
        """Plays the step through event by event, so the model's pace does not depend on the length of a step."""
        self._queue.expire()
        self._receive(0.0)
        while self.status == "loading" and self._queue:
            self._receive(_POLL_S)
        self._dispatch(0.0)
        while self._flights and (due_s := next(iter(self._flights.values())).due_s) <= now_s + _ROUNDING_S:
            if self.status == "closed":
                break
            self._queue.now_s = max(self._queue.now_s, min(due_s, now_s))
            self._land(_POLL_S)
        self._queue.now_s = now_s

    def work(self, wait_s: float, *, until_done: bool) -> None:
        self._dispatch(0.0)
        if self._flights:
            self._land(wait_s)
        else:
            self._receive(wait_s if self.busy else 0.0)

    def _land(self, wait_s: float) -> None:
        """Delivers the oldest flight if the model has finished it, and else waits a little for that."""
        number, flight = next(iter(self._flights.items()))
        if len(flight.results) < len(flight.questions):
            self._receive(wait_s)
            return
        del self._flights[number]
        for done in flight.results:
            self._deliver(flight, done)
        self._dispatch(0.0)

    def _flight(self, batch: list[Question]) -> Flight:
        return Flight(batch, self.real_s, self._queue.now_s + self.each_s)

    def _room(self, decision: Decision, batch_s: float) -> int:
        return min(self._batch, self.host.most_at_once)

    def _arrive(self, flight: Flight, done: Done) -> None:
        """Nothing: it arrives when it is due."""
