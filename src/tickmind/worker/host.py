"""What the game's side sees of a running model: it sends jobs, and takes events."""

import time
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from threading import Thread, current_thread
from typing import Any

from msgspec import Struct

from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.models.model import Failure, Verdict
from tickmind.policy.student import Weights


class Job(Struct, frozen=True):
    """A batch of one decision's questions."""

    number: int
    decision: Decision
    questions: Sequence[tuple[Cell, Allowed, State]]


class Loading(Struct, frozen=True, tag=True):
    stage: str
    done: float


class Ready(Struct, frozen=True, tag=True):
    pass


class Done(Struct, frozen=True, tag=True):
    """The outcome of one question of a job. Exactly one of `verdict` and `failure` is set."""

    job: int
    index: int
    verdict: Verdict | None
    failure: Failure | None
    took_s: float

    @classmethod
    def of(cls, job: int, index: int, outcome: Verdict | Failure, took_s: float) -> "Done":
        if isinstance(outcome, Verdict):
            return cls(job, index, outcome, None, took_s)
        return cls(job, index, None, outcome, took_s)


class Down(Struct, frozen=True, tag=True):
    """The model is gone, and its jobs with it. It is tried again in any case."""

    cause: str
    lasting: bool
    """Not worth waiting for."""


class Trained(Struct, frozen=True, tag=True):
    weights: Weights | None
    cause: str | None = None


Event = Loading | Ready | Done | Down | Trained


class Host:
    """Runs one model. No method blocks, unless it is given a time to wait."""

    def __init__(self, name: str, slots: int, most_at_once: int = 32) -> None:
        self.name = name
        self.most_at_once = most_at_once
        """How many questions a job may hold."""
        self.slots = slots
        """How many jobs it works on at once."""
        self._events: SimpleQueue[Event] = SimpleQueue()

    def send(self, job: Any) -> None:
        raise NotImplementedError

    def take(self, wait_s: float = 0.0) -> Event | None:
        if not wait_s and self._events.empty():
            return None
        try:
            return self._events.get(timeout=wait_s)
        except Empty:
            return None

    def close(self) -> None:
        """Returns within half a second, whatever the model is doing."""


def join_briefly(threads: Sequence[Thread]) -> None:
    deadline = time.monotonic() + 0.3
    for thread in threads:
        if thread is not current_thread():  # the garbage collector may close a host from any thread
            thread.join(max(deadline - time.monotonic(), 0))
