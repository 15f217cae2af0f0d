"""What the game's side sees of a running model: it sends jobs, and takes events."""

import time
from collections.abc import Callable, Iterable, Sequence
from queue import Empty, SimpleQueue
from threading import Thread, current_thread
from typing import Any, Protocol

from msgspec import Struct

from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.inference.calls import Call
from tickmind.inference.model import Failure, GroupAnswers, GroupQuery, ModelAnswer, Outcome, ReadingQuery, Usage
from tickmind.inference.reading.result import Reading
from tickmind.inference.speech import Speech
from tickmind.policy.student import Weights
from tickmind.search.jobs import Found, Indexed

POLL_S = 0.05
"""How long a call that blocks waits for an event, before it looks at the rest again."""


class JobRequest(Protocol):
    """What a host reads of the engine's request. None of it changes, so any thread may."""

    decision: Decision
    cell: Cell
    allowed: Allowed
    state: State
    group: GroupQuery | None
    """With one, the request is for several residents, and has one result between them."""
    group_states: Sequence[State]
    earlier: ModelAnswer | None
    reading_query: ReadingQuery | None


class Job:
    """A batch of one decision's requests."""

    def __init__(self, number: int, requests: Sequence[JobRequest]) -> None:
        self.number, self.requests = number, requests


class SpeechJob(Struct, frozen=True, tag=True):
    """A job of a conversation. It is answered by any number of `SpeechText`, and one `SpeechEnd`."""

    number: int
    speech: Speech


class SpeechText(Struct, frozen=True, tag=True):
    job: int
    text: str


class SpeechEnd(Struct, frozen=True, tag=True):
    job: int
    call: Call | None = None
    failure: Failure | None = None
    usage: Usage = Usage()
    figures: dict[str, float | bool | None] | None = None
    """Of the embedded model's memory and drafts."""

    @classmethod
    def of(cls, job: int, outcome: Call | Failure | None, usage: Usage) -> "SpeechEnd":
        return cls(job, None, outcome, usage) if isinstance(outcome, Failure) else cls(job, outcome, None, usage)


class Loading(Struct, frozen=True, tag=True):
    stage: str
    done: float


class Ready(Struct, frozen=True, tag=True):
    size_bytes: int = 0
    """Of the weights that it holds."""
    backend: str | None = None
    backends: dict[str, str] | None = None
    """Why each was chosen or passed over."""
    fell: bool = False
    """A better back end is present, but does not work."""


class Result(Struct, frozen=True, tag=True):
    """The outcome of one request of a job. There is none if the job was stopped first, or has paused."""

    job: int
    index: int
    answer: ModelAnswer | None = None
    failure: Failure | None = None
    took_s: float = 0.0
    usage: Usage = Usage()
    answers: GroupAnswers | None = None
    reading: Reading | None = None

    @classmethod
    def of(
        cls, job: int, index: int, outcome: Outcome | GroupAnswers | Reading | None, took_s: float, usage: Usage
    ) -> "Result":
        if isinstance(outcome, Reading):
            return cls(job, index, usage=usage, reading=outcome)
        if isinstance(outcome, GroupAnswers):
            return cls(job, index, None, None, took_s, usage, outcome)
        if isinstance(outcome, ModelAnswer):
            return cls(job, index, outcome, None, took_s, usage)
        return cls(job, index, None, outcome, took_s, usage)


class Down(Struct, frozen=True, tag=True):
    """The model is gone, and its jobs with it. It is tried again in any case."""

    cause: str
    lasting: bool
    """Not worth waiting for."""


class Trained(Struct, frozen=True, tag=True):
    weights: Weights | None
    cause: str | None = None


class SensorReading(Struct, frozen=True, tag=True):
    level: str
    """The machine's heat or battery, as `Mind.throttle` takes it."""


Event = Loading | Ready | Result | Down | Trained | SensorReading | SpeechText | SpeechEnd | Found | Indexed


class Inbox:
    """The events of any number of hosts, so that one wait covers them all."""

    def __init__(self) -> None:
        self.events: SimpleQueue[tuple[Host, Event]] = SimpleQueue()

    def take(self, wait_s: float = 0.0) -> "tuple[Host, Event] | None":
        if not wait_s and self.events.empty():
            return None
        try:
            return self.events.get(timeout=wait_s)
        except Empty:
            return None


class Host:
    """Runs one model. No method blocks."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._threads: list[Thread] = []
        self.memory_bytes = self.game_memory_bytes = 0
        """Of its process and of the game's, read each second while it has a process."""

    @property
    def has_threads(self) -> bool:
        return bool(self._threads)

    def send(self, job: Any) -> None:
        raise NotImplementedError

    def stop(self, job: int) -> None:
        """Each of the job's requests is still reported, with its answer if that was too quick to stop."""

    def confine(self, confined: bool) -> None:
        """Keeps it off one core, which is then the game's, or lets it use all again."""

    def close(self) -> None:
        """Its threads and its process end soon after."""

    def _report(self, event: Event) -> None:
        self._inbox.events.put((self, event))

    def _start_thread(self, work: Callable[[], None], name: str) -> None:
        self._threads.append(Thread(target=work, name=name, daemon=True))
        self._threads[-1].start()


def join_briefly(closed: Iterable[Host]) -> None:
    """Returns within half a second, whatever their models are doing."""
    deadline = time.monotonic() + 0.3
    for thread in (thread for host in closed for thread in host._threads):
        if thread is not current_thread():  # the garbage collector may close a mind from any thread
            thread.join(max(deadline - time.monotonic(), 0))
