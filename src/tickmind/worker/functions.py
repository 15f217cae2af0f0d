"""The two hosts of a `FunctionModel`, which cannot leave the game's process."""

import time
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from threading import Event

from tickmind.inference.function_model import FunctionModel
from tickmind.inference.model import Usage, gather
from tickmind.worker.host import Host, Inbox, Job, Ready, Result, SpeechEnd, SpeechJob, SpeechText


class _FunctionHost(Host):
    def __init__(self, model: FunctionModel, inbox: Inbox) -> None:
        super().__init__(inbox)
        self._model = model
        self._report(Ready())

    def _speak(self, job: SpeechJob, is_stopped: Callable[[], bool]) -> None:
        def say(text: str) -> None:
            self._report(SpeechText(job.number, text))

        outcome = None if is_stopped() else self._model._speak(job.speech, say, is_stopped)
        self._report(SpeechEnd.of(job.number, outcome, Usage(1)))

    def _answer(self, job: Job, is_stopped: Callable[[], bool]) -> None:
        for index, request in enumerate(job.requests):
            start = time.perf_counter()
            calls = [(request.state, request.allowed)]
            if request.group:
                calls = list(zip(request.group_states, [query.allowed for query in request.group.queries], strict=True))
            outcomes = [None if is_stopped() else self._model._answer(request.decision, *call) for call in calls]
            outcome = gather(outcomes) if request.group else outcomes[0]
            usage = Usage(requests=sum(each is not None for each in outcomes))
            self._report(Result.of(job.number, index, outcome, time.perf_counter() - start, usage))


class InlineHost(_FunctionHost):
    """Answers inside `send`, and never sleeps."""

    def send(self, job: Job | SpeechJob) -> None:
        if isinstance(job, SpeechJob):
            self._speak(job, lambda: False)
        else:
            self._answer(job, lambda: False)


class ThreadHost(_FunctionHost):
    def __init__(self, model: FunctionModel, inbox: Inbox) -> None:
        super().__init__(model, inbox)
        self._jobs: SimpleQueue[Job | SpeechJob | None] = SimpleQueue()
        self._stops: dict[int, Event] = {}

    def send(self, job: Job | SpeechJob) -> None:
        self._stops[job.number] = Event()
        self._jobs.put(job)
        if len(self._threads) < min(len(self._stops), self._model.concurrency):  # all at once would cost a frame
            self._start_thread(self._work, "tickmind-model")

    def stop(self, job: int) -> None:
        """A call of the user's function cannot be stopped, but the rest of its job can."""
        if stop := self._stops.get(job):
            stop.set()

    def close(self) -> None:
        for job in list(self._stops):
            self.stop(job)
        for _ in self._threads:
            self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            stop = self._stops[job.number]
            if isinstance(job, SpeechJob):
                stop.wait(self._model.latency)
                self._speak(job, stop.is_set)
            else:
                self._answer(job, partial(stop.wait, self._model.latency))
            del self._stops[job.number]
