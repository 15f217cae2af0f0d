"""Sending training jobs to the process that trains students, one at a time."""

import logging
from collections.abc import Callable, Iterator
from functools import partial

from tickmind.distill.distiller import Distiller
from tickmind.distill.training import TrainingJob
from tickmind.policy.student import Weights
from tickmind.worker.host import POLL_S, Down, Host, Inbox, Ready, Trained

log = logging.getLogger("tickmind")

_DONE = object()


class Trainer:
    """It has a process of its own, so no answer waits for a student. That starts when it is first needed."""

    def __init__(self) -> None:
        self.host: Host | None = None
        self.began_s = 0.0
        """In game time."""
        self._inbox = Inbox()
        self._current: tuple[TrainingJob, Callable[[Weights], Iterator[None] | None]] | None = None
        self._delivery: Iterator[None] | None = None
        """The steps that are left of taking a trained student in."""
        self._is_ready = self._has_given_up = self._is_closed = False

    @property
    def is_busy(self) -> bool:
        return bool(self._current or self._delivery)

    @property
    def is_free(self) -> bool:
        return not (self.is_busy or self._has_given_up or self._is_closed)

    def begin(self, distiller: Distiller, game_s: float) -> None:
        self.began_s = game_s
        self._begin(distiller.training_job(), partial(distiller.add_student, generation=distiller.generation))

    def poll(self, wait_s: float) -> None:
        if self._delivery:
            if next(self._delivery, _DONE) is _DONE:
                self._delivery = None
            return
        if not (arrived := self._inbox.take(wait_s if self._current else 0.0)):
            return
        match arrived[1]:
            case Ready():
                self._is_ready, self._has_given_up = True, False
                self._send()
            case Trained(weights, cause) if self._current:
                (_, deliver), self._current = self._current, None
                if weights:
                    self._delivery = deliver(weights)
                else:
                    log.warning("a student could not be trained: %s", cause)
            case Down(lasting=lasting):  # the job is dropped, in case it was the cause; more data brings another
                self._is_ready, self._has_given_up, self._current = False, lasting, None

    def finish(self) -> None:
        """Blocks."""
        while self.is_busy and not self._is_closed:
            self.poll(POLL_S)

    def train(self, job: TrainingJob) -> Weights | None:
        """Blocks. `None` if the trainer fails."""
        trained: list[Weights] = []
        self.finish()
        if not self._is_closed:
            self._begin(job, trained.append)
        self.finish()
        return trained[0] if trained else None

    def close(self) -> None:
        self._is_closed = True
        if self.host:
            self.host.close()

    def _begin(self, job: TrainingJob, deliver: Callable[[Weights], Iterator[None] | None]) -> None:
        from tickmind.worker.process import ProcessHost  # a game with only a baked policy starts no process

        self._current = job, deliver
        self.host = self.host or ProcessHost(None, self._inbox)
        self._send()

    def _send(self) -> None:
        if self.host and self._current and self._is_ready:
            self.host.send(self._current[0])
