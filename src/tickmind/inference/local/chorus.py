"""All speeches under way, a pass at a time: a token for each that speaks, and a piece of one prompt."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tickmind.inference.local.network import Feed, Logits, Memory
from tickmind.inference.local.voice import Passes, Stage, Voice
from tickmind.inference.speech import Speech

_MOST_SPEAKERS = 8


@dataclass(slots=True)
class _Job:
    voice: Voice
    passes: Passes | None = None
    feed: Feed | None = None


class Chorus:
    def __init__(
        self, stage: Stage, say: Callable[[int, str], None], end: Callable[[int, Voice, Exception | None], None]
    ) -> None:
        self._stage, self._say, self._end = stage, say, end
        self._jobs: dict[int, _Job] = {}

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    def add(self, number: int, speech: Speech) -> None:
        """Work in the background lets go of its pages for one that is awaited. What it has read stays cached."""
        if not speech.background:
            for each, job in self._jobs.items():
                if job.voice.speech.background and job.passes:
                    job.passes.close()
                    self._jobs[each] = self._job(each, job.voice.speech)
        self._jobs[number] = self._job(number, speech)

    def stop(self, number: int, error: Exception | None = None) -> None:
        if job := self._jobs.pop(number, None):
            if job.passes:
                job.passes.close()
            self._end(number, job.voice, error)

    def step(self) -> None:
        """Prompts are read one after another, so that each finds what it shares with the last."""
        awaited = {number: job for number, job in self._jobs.items() if not job.voice.speech.background}
        jobs = awaited or dict([next(iter(self._jobs.items()))])
        active = {number: job for number, job in jobs.items() if not job.voice.is_reading}
        reader = next((number for number in jobs if number not in active), None)
        if reader is not None and len(active) < _MOST_SPEAKERS:
            active[reader] = jobs[reader]
        self._stage.speakers = len(active)
        for number, job in active.items():
            if job.feed is None:
                self._resume(number, job, None)
        if feeds := {number: job.feed for number, job in active.items() if job.feed}:
            start_s = time.perf_counter()
            try:
                results = self._stage.network.run(self._stage.pool.memory, list(feeds.values()), keep=True)
            except Exception as error:
                for number in feeds:
                    self.stop(number, error)
                return
            self._stage.pass_s = time.perf_counter() - start_s
            for number, result in zip(feeds, results, strict=True):
                self._resume(number, active[number], result)

    def _job(self, number: int, speech: Speech) -> _Job:
        return _Job(Voice(self._stage, speech, partial(self._say, number)))

    def _resume(self, number: int, job: _Job, result: tuple[Logits, Memory] | None) -> None:
        job.passes, job.feed = job.passes or job.voice.run(), None
        try:
            job.feed = next(job.passes) if result is None else job.passes.send(result)
        except StopIteration:
            self.stop(number)
        except Exception as error:
            self.stop(number, error)
