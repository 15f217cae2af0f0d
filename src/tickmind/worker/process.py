"""The game's side of the worker process: starting it, feeding it, and starting it again when it dies.

Three threads do all that could block, and are otherwise asleep. The game's thread only touches queues.
"""

import contextlib
import logging
import subprocess
import time
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import IO

from tickmind.distill.training import TrainingJob
from tickmind.inference.local_model import LocalModel
from tickmind.inference.model import Query
from tickmind.inference.served_model import RemoteModel
from tickmind.search.jobs import IndexJob, SearchJob, SearchSettings
from tickmind.worker import wire
from tickmind.worker.child import confine, ending, spawn
from tickmind.worker.host import Down, Host, Inbox, Job, Loading, Ready, SpeechJob
from tickmind.worker.watchdog import LOOK_S, Watchdog

log = logging.getLogger("tickmind")

_FIRST_REST_S, _LONGEST_REST_S = 0.5, 60.0
_STEADY_S = 30.0  # a worker that served this long is forgiven its predecessors' deaths
_HOPELESS_DEATHS = 4

_Order = Job | SpeechJob | TrainingJob | IndexJob | SearchJob | wire.Stop | bool
"""The last is for the feeder itself: whether to confine the child."""


class ProcessHost(Host):
    """Runs that model or the search, or with `None` the trainer."""

    def __init__(self, model: LocalModel | RemoteModel | SearchSettings | None, inbox: Inbox) -> None:
        super().__init__(inbox)
        self._start = wire.Start.of(model)
        self._model = None if isinstance(model, SearchSettings) else model
        self._name = f"model {self._model.name}" if self._model else "the search" if model else "the trainer"
        self._folder = Path.cwd()  # a model's relative path keeps its meaning if the game changes folder
        self._jobs: SimpleQueue[_Order | None] = SimpleQueue()
        self._closed = Event()
        self._child: subprocess.Popen[bytes] | None = None
        self._child_lock = Lock()
        self._confined = False
        self._ready_at: float | None = None
        self._start_thread(self._supervise, "tickmind-worker")

    def send(self, job: Job | SpeechJob | TrainingJob | IndexJob | SearchJob) -> None:
        self._jobs.put(job)

    def stop(self, job: int) -> None:
        self._jobs.put(wire.Stop(job))

    def confine(self, confined: bool) -> None:
        if confined != self._confined:
            self._confined = confined
            self._jobs.put(confined)

    def close(self) -> None:
        self._closed.set()
        with self._child_lock:
            if self._child:
                self._child.kill()  # it owns nothing that is not written by rename

    def _supervise(self) -> None:
        deaths, last_cause = 0, None
        while not self._closed.is_set():
            self._ready_at = None
            try:
                down = self._run_child()
            except OSError as error:
                down = Down(f"its process could not be started ({error})", lasting=True)
            if self._closed.is_set():
                return
            steady = self._ready_at is not None and time.monotonic() - self._ready_at > _STEADY_S
            deaths = 1 if steady else deaths + 1
            if down.cause != last_cause or self._ready_at is not None:
                log.warning("%s is unavailable, and the game goes on without it: %s", self._name, down.cause)
            last_cause = down.cause
            hopeless = self._ready_at is None and deaths >= _HOPELESS_DEATHS
            self._report(Down(down.cause, down.lasting or hopeless))
            self._closed.wait(min(_FIRST_REST_S * 2 ** min(deaths - 1, 16), _LONGEST_REST_S))

    def _run_child(self) -> Down:
        """One life of the child."""
        child = spawn(self._folder)
        assert child.stdin
        assert child.stdout
        with self._child_lock:
            self._child = child
        self._jobs = SimpleQueue()
        feeder = Thread(
            target=self._feed, args=(child.pid, child.stdin, self._jobs), name="tickmind-feeder", daemon=True
        )
        over, watchdog = Event(), Watchdog()
        watcher = Thread(target=self._watch, args=(child, watchdog, over), name="tickmind-watcher", daemon=True)
        feeder.start()
        watcher.start()
        try:
            down = None if self._closed.is_set() else self._listen(child.stdout, watchdog)
        finally:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(0 if self._closed.is_set() else 1)  # its own exit status says more than our kill's
            child.kill()
            self._jobs.put(None)
            over.set()
            feeder.join()
            self._jobs = SimpleQueue()  # which lets go of those that it did not get to
            watcher.join()
            child.stdout.close()
        return down or watchdog.down or Down(f"its process {ending(child.wait())}", lasting=False)

    def _watch(self, child: subprocess.Popen[bytes], watchdog: Watchdog, over: Event) -> None:
        """A child that hangs would hold its requests for ever, so it is replaced."""
        import psutil

        with contextlib.suppress(psutil.Error):
            process, game = psutil.Process(child.pid), psutil.Process()
            while not watchdog.down:
                self.memory_bytes, self.game_memory_bytes = process.memory_info().rss, game.memory_info().rss
                if over.wait(LOOK_S):
                    break
                times = process.cpu_times()
                watchdog.look(times.user + times.system, lambda: process.status() == psutil.STATUS_STOPPED)
            child.kill()
        self.memory_bytes = self.game_memory_bytes = 0

    def _listen(self, pipe: IO[bytes], watchdog: Watchdog) -> Down | None:
        stage = None
        for line in pipe:
            try:
                report = wire.read_report(line)
            except ValueError:  # cut short by the child's death, or printed by something at the interpreter's start
                continue
            watchdog.hear(report)
            match report:
                case wire.Heartbeat():
                    continue
                case Down():
                    return report
                case wire.Notice(text):
                    log.warning("%s", text)
                    continue
                case Loading() if report.stage != stage:
                    log.info("%s %s", stage := report.stage, self._name)
                case Ready():
                    self._ready_at = time.monotonic()
            self._report(report)
        return None

    def _feed(self, pid: int, pipe: IO[bytes], jobs: SimpleQueue[_Order | None]) -> None:
        with contextlib.suppress(OSError), pipe:  # a broken pipe means that the child died, which the listener sees
            pipe.write(wire.line(self._start))
            pipe.flush()
            jobs.put(self._confined)
            while (job := jobs.get()) is not None:
                if isinstance(job, bool):
                    confine(pid, self._confined)
                else:
                    pipe.write(wire.line(self._in_words(job) if isinstance(job, Job) else job))
                    pipe.flush()

    def _in_words(self, job: Job) -> wire.QueryJob | wire.ReadingJob:
        first = job.requests[0]
        decision = first.decision
        if first.reading_query:
            return wire.ReadingJob(job.number, decision._table(), first.reading_query)
        queries = []
        for request in () if first.group else job.requests:
            is_own = request.earlier and self._model and request.earlier.model == self._model.name
            earlier = request.earlier if is_own else None
            queries.append(Query(decision._grid.describe(request.cell), request.allowed, earlier))
        return wire.QueryJob(job.number, decision._prompt_spec, first.group or queries)
