"""Sending lessons to the process that trains students, one at a time."""

import logging
from collections.abc import Callable

from tickmind.distill.training import TrainingJob
from tickmind.policy.student import Weights
from tickmind.worker.host import Down, Host, Inbox, Ready, Trained

log = logging.getLogger("tickmind")

LOCKSTEP_DELAY_S = 2.0
_POLL_S = 0.05

Assignment = tuple[TrainingJob, Callable[[Weights], None]]


class Tutor:
    """The trainer is a process of its own, so no answer waits for a student. It starts when first needed."""

    def __init__(
        self, start: Callable[[Inbox], Host], assignment: Callable[[bool], Assignment | None], *, lockstep: bool
    ) -> None:
        self._start, self._next_assignment, self._lockstep = start, assignment, lockstep
        self.host: Host | None = None
        self._inbox = Inbox()
        self._assignment: Assignment | None = None
        self._due_s = 0.0
        self._ready = self._sent = self._given_up = self._closed = False

    @property
    def busy(self) -> bool:
        return self._assignment is not None

    def tick(self, now_s: float, *, may_begin: bool) -> None:
        if not self._lockstep:
            self._receive(0.0)
        while self._lockstep and self.busy and self._due_s <= now_s and not self._closed:
            self._receive(_POLL_S)
        if may_begin:
            self._assign(now_s, thorough=False)

    def work(self, now_s: float, wait_s: float) -> None:
        self._receive(wait_s if self.busy else 0.0)
        self._assign(now_s, thorough=True)

    def train(self, lesson: TrainingJob) -> Weights | None:
        """Blocks. `None` if the trainer fails."""
        trained: list[Weights] = []
        self._finish()
        if not self._closed:
            self._begin((lesson, trained.append))
        self._finish()
        return next(iter(trained), None)

    def close(self) -> None:
        self._closed = True
        if self.host:
            self.host.close()

    def _finish(self) -> None:
        while self.busy and not self._closed:
            self._receive(_POLL_S)

    def _assign(self, now_s: float, *, thorough: bool) -> None:
        if not (self.busy or self._given_up or self._closed) and (assignment := self._next_assignment(thorough)):
            self._due_s = now_s + LOCKSTEP_DELAY_S
            self._begin(assignment)

    def _begin(self, assignment: Assignment) -> None:
        self._assignment, self._sent = assignment, False
        self.host = self.host or self._start(self._inbox)
        self._send()

    def _send(self) -> None:
        if self.host and self._assignment and self._ready and not self._sent:
            self.host.send(self._assignment[0])
            self._sent = True

    def _receive(self, wait_s: float) -> None:
        match (arrived := self._inbox.take(wait_s)) and arrived[1]:
            case Ready():
                self._ready, self._given_up = True, False
                self._send()
            case Trained(weights, cause) if self._assignment:
                (_, graduate), self._assignment = self._assignment, None
                if weights:
                    graduate(weights)
                else:
                    log.warning("a student could not be trained: %s", cause)
            case Down(lasting=lasting):  # the lesson is dropped, in case it was the cause; more data brings another
                self._ready, self._given_up, self._assignment = False, lasting, None
