"""A worker's part in a reading, but for asking the model: the drafts that it keeps on disk, and mending them."""

from collections.abc import Callable

from tickmind.decision.decision import Decision
from tickmind.decision.file import read_arguments
from tickmind.inference.identity import Identity
from tickmind.inference.reading.cache import CachedReading, ReadingCache
from tickmind.inference.reading.draft import Draft
from tickmind.inference.reading.mend import mend
from tickmind.inference.reading.result import Reading
from tickmind.policy.rules import Rules
from tickmind.worker import wire


class Drafts:
    def __init__(self, identity: Identity, warn: Callable[[str], None]) -> None:
        self._identity, self._warn = identity, warn

    def kept(self, job: wire.ReadingJob) -> tuple[Decision, Draft | None]:
        decision = Decision(**read_arguments(job.decision | {"fallback": next(iter(job.decision["actions"]))}, ""))
        if decision.rules and not Rules(decision).open_share():  # which takes too long for the game's thread to find
            return decision, Draft([], [], 0.0)
        entry = None if job.query.afresh else ReadingCache(self._identity).load().get(decision)
        return decision, entry.draft if entry else None

    def finish(self, decision: Decision, draft: Draft) -> Reading:
        reading = mend(decision, draft)
        if not draft.sentences:  # the model was not asked
            return reading
        try:
            ReadingCache(self._identity).put(decision, CachedReading(reading, draft))
        except OSError as error:
            self._warn(f"{decision.name}: its rules cannot be kept, so the next launch reads it again ({error})")
        return reading
