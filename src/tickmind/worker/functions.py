"""The two hosts of a `FunctionModel`, which cannot leave the game's process."""

import time
from queue import SimpleQueue
from threading import Event, Thread

from tickmind.models.function import FunctionModel
from tickmind.worker.host import Done, Host, Job, Ready, join_briefly


class InlineHost(Host):
    """Answers inside `send`, and never sleeps."""

    def __init__(self, model: FunctionModel) -> None:
        super().__init__(model._name, model.concurrency)
        self._model = model
        self._events.put(Ready())

    def send(self, job: Job) -> None:
        for index, (_, allowed, state) in enumerate(job.questions):
            self._events.put(Done.of(job.number, index, self._model._answer(job.decision, state, allowed), 0.0))


class ThreadHost(Host):
    def __init__(self, model: FunctionModel) -> None:
        super().__init__(model._name, model.concurrency)
        self._model = model
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._closed = Event()
        self._threads = [Thread(target=self._work, name="tickmind-model", daemon=True) for _ in range(self.slots)]
        for thread in self._threads:
            thread.start()
        self._events.put(Ready())

    def send(self, job: Job) -> None:
        self._jobs.put(job)

    def close(self) -> None:
        """A thread that is stuck in the user's function ends when that returns."""
        self._closed.set()
        for _ in self._threads:
            self._jobs.put(None)
        join_briefly(self._threads)

    def _work(self) -> None:
        while job := self._jobs.get():
            for index, (_, allowed, state) in enumerate(job.questions):
                start = time.perf_counter()
                if self._closed.wait(self._model.latency):
                    return
                outcome = self._model._answer(job.decision, state, allowed)
                self._events.put(Done.of(job.number, index, outcome, time.perf_counter() - start))
