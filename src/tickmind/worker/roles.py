"""The things that a worker process can be. Each imports its libraries only once it is chosen."""

import asyncio
import math
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any

from tickmind.distill.training import TrainingJob
from tickmind.errors import ModelError, TickmindError
from tickmind.inference.calls import Call
from tickmind.inference.local_model import LocalModel
from tickmind.inference.model import Failure, GroupAnswers, GroupQuery, Outcome, Query, Usage, gather
from tickmind.inference.reading.result import Reading
from tickmind.inference.served_model import RemoteModel
from tickmind.search.jobs import Indexed, IndexJob, SearchJob, SearchSettings
from tickmind.worker import wire
from tickmind.worker.host import Loading, Ready, Result, SpeechEnd, SpeechJob, SpeechText, Trained

if TYPE_CHECKING:
    from tickmind.inference.local.batcher import Batcher
    from tickmind.inference.local.sequence import SpeechSequence

_SLICE_S = 0.25
_SAME_TICK_S = 0.002

Report = Callable[..., None]
Request = wire.QueryJob | wire.ReadingJob | SpeechJob | wire.Stop


class LocalRole:
    """Computes on a thread of its own, so that the order to stop is heard meanwhile. Decisions go between passes."""

    def __init__(self, description: LocalModel, report: Report) -> None:
        from tickmind.inference.local.model import EmbeddedModel
        from tickmind.worker.reading import Drafts

        self._report, self._requests = report, SimpleQueue[Request]()
        self._model = EmbeddedModel(
            description, lambda *step: report(Loading(*step)), lambda text: report(wire.Notice(text))
        )
        self._batcher: Batcher | None = None
        self._drafts = Drafts(description._identity(), lambda text: report(wire.Notice(text)))
        self._paused: tuple[dict[str, Any], Generator[Reading | None, None, Reading]] | None = None
        """A decision, and how far its reading has come."""
        self._current = self._stopped = -1
        self._halting = Lock()
        Thread(target=self._work, daemon=True).start()
        runtime, reasons, fell_back = self._model.choice
        report(Ready(self._model.size_bytes, runtime.backend, reasons, fell_back))

    def serve(self, request: Request) -> None:
        if isinstance(request, wire.Stop):
            with self._halting:
                if self._current == request.job:
                    self._model.network.halt(True)
                self._stopped = request.job
        self._requests.put(request)

    def _work(self) -> None:
        while True:
            while self._batcher and self._batcher.busy and self._requests.empty():
                self._batcher.step()
            for request in self._take_requests():
                match request:
                    case wire.QueryJob():
                        self._set_current(request.job)
                        self._answer(request)
                        self._set_current(-1)
                    case wire.ReadingJob():
                        self._go_on_reading(request)
                    case SpeechJob():
                        self._add_speech(request)
                    case wire.Stop() if self._batcher:
                        self._batcher.stop(request.job)

    def _take_requests(self) -> list[Request]:
        """A line and its moderation are sent in one tick, in either order. With the speech first, they share a pass."""
        first = self._requests.get()
        if self._batcher and isinstance(first, SpeechJob | wire.QueryJob):
            with suppress(Empty):
                second = self._requests.get(timeout=_SAME_TICK_S)
                return (
                    [second, first]
                    if isinstance(first, wire.QueryJob) and isinstance(second, SpeechJob)
                    else [first, second]
                )
        return [first]

    def _set_current(self, job: int) -> None:
        with self._halting:
            self._current = job
            self._model.network.halt(job == self._stopped != -1)

    def _add_speech(self, request: SpeechJob) -> None:
        from tickmind.inference.local.batcher import Batcher

        def end(job: int, sequence: "SpeechSequence", error: Exception | None) -> None:
            failure = error and Failure(cause(error), lasting=isinstance(error, ModelError))
            self._report(SpeechEnd(job, sequence.call, failure or None, sequence.usage, context.stats()))

        if self._batcher is None:
            try:
                context = self._model.new_generation_context()
            except OSError:
                return self._report(
                    SpeechEnd(request.number, failure=Failure("talk_memory is more than this machine has"))
                )
            self._batcher = Batcher(context, lambda job, text: self._report(SpeechText(job, text)), end)
            self._model.network.find_piggyback = self._batcher.piggyback
        return self._batcher.add(request.number, request.speech)

    def _go_on_reading(self, request: wire.ReadingJob) -> None:
        paused, self._paused = self._paused, None
        steps = paused[1] if paused and paused[0] == request.decision else self._read(request)
        network, slice_s = self._model.network, _SLICE_S if request.query.in_slices else math.inf
        outcome: Reading | Failure | None
        tokens_before, start = network.tokens_read, time.perf_counter()
        try:
            while not (outcome := next(steps)) and time.perf_counter() < start + slice_s:
                pass
            self._paused = request.decision, steps
        except StopIteration as end:
            outcome = end.value
        except Exception as error:
            outcome = Failure(cause(error), lasting=True)
        usage = Usage(int(self._paused is None), network.tokens_read - tokens_before)
        self._report(Result.of(request.job, 0, outcome, 0.0, usage))

    def _read(self, request: wire.ReadingJob) -> Generator[Reading | None, None, Reading]:
        from tickmind.inference.reading.evidence import Evidence, Weigher, fitted_weights
        from tickmind.inference.reading.preliminary import preliminary_reading

        decision, draft = self._drafts.kept(request)
        if draft is None:
            if request.query.in_slices:
                yield preliminary_reading(decision)
            tags = yield from self._model.reader.tag(decision)
            draft = Weigher(Evidence(decision, tags), fitted_weights()).draft()
        return self._drafts.finish(decision, draft)

    def _answer(self, request: wire.QueryJob) -> None:
        """The time leaves out a decision's one-off work, which says nothing of how large its batches may be."""
        queries = request.queries
        if isinstance(queries, GroupQuery):
            queries = [Query(f"{queries.world} {query.situation}".strip(), query.allowed) for query in queries.queries]
        network, count, took_s = self._model.network, len(queries), 0.0
        tokens_before = network.tokens_read
        outcomes: Sequence[Outcome | None]
        try:
            self._model.decider.prepare(request.spec)
            start = time.perf_counter()
            outcomes = self._model.decider.answer(request.spec, queries)
            took_s = 0.0 if any(query.earlier for query in queries) else time.perf_counter() - start
        except Exception as error:
            is_model_error = isinstance(error, ModelError)
            failure = Failure(cause(error), lasting=is_model_error, whole=is_model_error)
            outcomes = [None if self._stopped == request.job else failure] * count
        results = [gather(outcomes)] if isinstance(request.queries, GroupQuery) else outcomes
        usages = [Usage(1, network.tokens_read - tokens_before), *[Usage()] * count]
        self._report(*(Result.of(request.job, i, r, took_s / len(results), usages[i]) for i, r in enumerate(results)))


class ServedRole:
    """A job is one request and a task of its own, and reports when it is done."""

    def __init__(self, description: RemoteModel, report: Report) -> None:
        from tickmind.inference.served.model import ServedModel
        from tickmind.worker.reading import Drafts

        self._drafts = Drafts(description._identity(), lambda text: report(wire.Notice(text)))
        self._model = ServedModel(description, lambda text: report(wire.Notice(f"model {description.name}: {text}")))
        self._loop, self._report = asyncio.new_event_loop(), report
        self._tasks: dict[int, asyncio.Task[Any]] = {}
        Thread(target=self._loop.run_forever, daemon=True).start()
        report(Ready())

    def serve(self, request: Request) -> None:
        self._loop.call_soon_threadsafe(self._serve, request)

    def _serve(self, request: Request) -> None:
        bill: list[Usage] = []
        if isinstance(request, SpeechJob):
            speaking = self._model.speak(
                request.speech, lambda text: self._report(SpeechText(request.number, text)), bill
            )
            self._tasks[request.number] = self._loop.create_task(speaking)
            self._tasks[request.number].add_done_callback(partial(self._finish_speech, request.number, bill))
        elif isinstance(request, wire.QueryJob):
            query = request.queries if isinstance(request.queries, GroupQuery) else request.queries[0]
            task = self._tasks[request.job] = self._loop.create_task(self._model.answer(request.spec, query, bill))
            task.add_done_callback(partial(self._finish, request.job, time.perf_counter(), bill))
        elif isinstance(request, wire.ReadingJob):
            self._tasks[request.job] = self._loop.create_task(self._read(request, bill))
            self._tasks[request.job].add_done_callback(partial(self._finish, request.job, time.perf_counter(), bill))
        elif request.job in self._tasks:
            self._tasks[request.job].cancel()

    async def _read(self, request: wire.ReadingJob, bill: list[Usage]) -> Reading | Failure:
        try:
            decision, kept = await asyncio.to_thread(self._drafts.kept, request)
            draft = kept or await self._model.read(decision, bill)
            if isinstance(draft, Failure):
                return draft
            return await asyncio.to_thread(self._drafts.finish, decision, draft)
        except Exception as error:
            return Failure(cause(error), lasting=True)

    def _finish(
        self, job: int, start: float, bill: list[Usage], task: asyncio.Task[Outcome | GroupAnswers | Reading]
    ) -> None:
        del self._tasks[job]
        outcome = None if task.cancelled() else task.result()
        self._report(Result.of(job, 0, outcome, time.perf_counter() - start, sum(bill, Usage())))

    def _finish_speech(self, job: int, bill: list[Usage], task: asyncio.Task[Call | Failure | None]) -> None:
        del self._tasks[job]
        self._report(SpeechEnd.of(job, None if task.cancelled() else task.result(), sum(bill, Usage())))


class TrainerRole:
    def __init__(self, report: Report) -> None:
        from tickmind.distill.fit import fit

        self._fit, self._report = fit, report
        report(Ready())

    def serve(self, job: TrainingJob) -> None:
        try:
            self._report(Trained(self._fit(job)))
        except Exception as error:
            self._report(Trained(None, cause(error)))


class SearchRole:
    """Searches first, and embeds passages whenever no search is waiting."""

    def __init__(self, settings: SearchSettings, report: Report) -> None:
        from tickmind.search.searcher import Searcher

        self._jobs = SimpleQueue[IndexJob | SearchJob | None]()
        self._searcher = Searcher(settings, lambda text: report(wire.Notice(text)), lambda: self._jobs.put(None))
        self._report, self.serve = report, self._jobs.put
        Thread(target=self._work, daemon=True).start()
        report(Ready())

    def _work(self) -> None:
        number = -1
        while True:
            if job := self._jobs.get():
                number = job.number
                self._report(self._searcher.serve(job))
            while self._jobs.empty() and self._searcher.embed_more():
                pass
            if self._searcher.is_idle:
                self._report(Indexed(number))


def cause(error: Exception) -> str:
    words = str(error) if isinstance(error, TickmindError) else f"{type(error).__name__}: {error}"
    return " ".join(words.encode(errors="replace").decode().split())
