"""Continuous batching. Each pass decodes a token for every running sequence, and prefills a chunk of one prompt."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tickmind.inference.local.network import Feed, Logits, Memory, Piggyback
from tickmind.inference.local.sequence import GenerationContext, Passes, SpeechSequence
from tickmind.inference.speech import Speech

_MAX_BATCH_SIZE = 8
_MAX_PIGGYBACK_TOKENS = 48  # they delay the decision whose pass it is


@dataclass(slots=True)
class _Job:
    sequence: SpeechSequence
    passes: Passes | None = None
    feed: Feed | None = None


class Batcher:
    def __init__(
        self,
        context: GenerationContext,
        say: Callable[[int, str], None],
        end: Callable[[int, SpeechSequence, Exception | None], None],
    ) -> None:
        self._context, self._say, self._end = context, say, end
        self._jobs: dict[int, _Job] = {}

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    def add(self, number: int, speech: Speech) -> None:
        """A speech that is awaited preempts those in the background. What they have read stays cached."""
        if not speech.background:
            for each, job in self._jobs.items():
                if job.sequence.speech.background and job.passes:
                    job.passes.close()
                    self._jobs[each] = self._job(each, job.sequence.speech)
        self._jobs[number] = self._job(number, speech)

    def stop(self, number: int, error: Exception | None = None) -> None:
        if job := self._jobs.pop(number, None):
            if job.passes:
                job.passes.close()
            self._end(number, job.sequence, error)

    def step(self) -> None:
        """Prompts are read one after another, so that each finds what it shares with the last."""
        awaited = {number: job for number, job in self._jobs.items() if not job.sequence.speech.background}
        jobs = awaited or dict([next(iter(self._jobs.items()))])
        active = {number: job for number, job in jobs.items() if not job.sequence.is_prefilling}
        prefilling = next((number for number in jobs if number not in active), None)
        if prefilling is not None and len(active) < _MAX_BATCH_SIZE:
            active[prefilling] = jobs[prefilling]
        self._context.batch_size = len(active)
        for number, job in active.items():
            if job.feed is None:
                self._resume(number, job, None)
        feeds = {number: job.feed for number, job in active.items() if job.feed}
        if not feeds:
            return
        start_s = time.perf_counter()
        try:
            results = self._context.network.run(self._context.block_manager.memory, list(feeds.values()), keep=True)
        except Exception as error:
            for number in feeds:
                self.stop(number, error)
            return
        self._context.pass_s = time.perf_counter() - start_s
        for number, result in zip(feeds, results, strict=True):
            self._resume(number, active[number], result)

    def piggyback(self) -> Piggyback | None:
        """The next pass of a lone speaker, if it is short. So a line is read in the same pass as its moderation."""
        awaited = [(number, job) for number, job in self._jobs.items() if not job.sequence.speech.background]
        if len(awaited) != 1:
            return None
        (number, job), self._context.batch_size = awaited[0], 1
        if job.feed is None:
            self._resume(number, job, None)
        if job.feed is None or len(job.feed.tree) > _MAX_PIGGYBACK_TOKENS:
            return None
        return Piggyback(self._context.block_manager.memory, job.feed, partial(self._resume, number, job))

    def _job(self, number: int, speech: Speech) -> _Job:
        return _Job(SpeechSequence(self._context, speech, partial(self._say, number)))

    def _resume(self, number: int, job: _Job, result: tuple[Logits, Memory] | None) -> None:
        job.passes, job.feed = job.passes or job.sequence.run(), None
        try:
            job.feed = next(job.passes) if result is None else job.passes.send(result)
        except StopIteration:
            self.stop(number)
        except Exception as error:
            self.stop(number, error)
