"""Every decision that a mind has met."""

from collections import Counter, OrderedDict
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

from tickmind.decision.answer import SOURCES
from tickmind.decision.checks import shown
from tickmind.decision.decision import Decision
from tickmind.decision.grid import Cell
from tickmind.errors import DefinitionError
from tickmind.lookup.ladder import Ladder
from tickmind.lookup.learner import Asker, Learner
from tickmind.store.records import Saved

MAX_DECISIONS = 10_000
_LEARNERS_PER_TICK = 4


class Ladders:
    """Keyed by content, so a decision that is built or loaded again keeps its answers, and a changed one gets none."""

    def __init__(
        self, asker: Asker, on_new: Callable[[Ladder], None], *, cache_size: int, strict: bool, seed: int
    ) -> None:
        self.by_key: dict[str, Ladder] = {}
        self.recalling: dict[str, Ladder] = {}
        self._build = partial(Ladder, asker=asker, cache_size=cache_size, strict=strict, seed=seed)
        self._ageing: dict[str, Ladder] = {}
        self._learning: OrderedDict[str, Ladder] = OrderedDict()
        self._active: set[str] = set()
        self._on_new = on_new
        self._dropped = 0

    def of(self, decision: Decision) -> Ladder:
        if not isinstance(decision, Decision):
            raise DefinitionError(f"expected a Decision; got {shown(decision)}")
        if ladder := self.by_key.get(key := decision._key):
            return ladder
        if len(self.by_key) >= MAX_DECISIONS:
            self._drop(next(iter(self.by_key)))
        ladder = self.by_key[key] = self._build(decision)
        if decision.ttl is not None:
            self._ageing[key] = ladder
        if ladder.learner:
            self._learning[key] = ladder
        self._on_new(ladder)
        return ladder

    def resume(self, ladder: Ladder, saved: Saved) -> None:
        ladder.resume(saved)
        self.recalling[ladder.decision._key] = ladder

    def recall(self, most: int) -> None:
        """Takes in that many of the stored answers."""
        if self.recalling:
            key, ladder = next(iter(self.recalling.items()))
            for cell in list(islice(ladder.saved.answers, most)) if ladder.saved else ():
                ladder.recall(cell)
            if not (ladder.saved and ladder.saved.answers):
                ladder.saved = None
                del self.recalling[key]

    def forget(self, decision: Decision) -> None:
        self.of(decision)
        for ladder in self.by_key.values():
            if ladder.decision._content == decision._content:
                ladder.forget()

    def foresee(self, ladder: Ladder, cell: Cell, until_s: float) -> None:
        ladder.foresee(cell, until_s)
        self._ageing[ladder.decision._key] = ladder

    def tick(self, now_s: float, answers_per_s: Callable[[Decision], float]) -> list[Ladder]:
        """Learners take turns, so that many decisions cost a tick no more than a few. Returns whose turn it was."""
        for ladder in self._ageing.values():
            ladder.age(now_s)
        turn = list(islice(self._learning.items(), _LEARNERS_PER_TICK))
        for key, ladder in turn:
            assert ladder.learner
            self._learning.move_to_end(key)
            (self._active.add if ladder.learner.sampler.in_use else self._active.discard)(key)
            ladder.learner.tick(now_s, answers_per_s(ladder.decision) / max(len(self._active), 1))
        return [ladder for _, ladder in turn]

    def next_pupil(self, *, among_all: bool) -> Learner | None:
        """A learner with enough that is new to train on, out of those whose turn it is."""
        for key, ladder in islice(self._learning.items(), None if among_all else _LEARNERS_PER_TICK):
            if ladder.learner and ladder.learner.wants_lesson and not ladder.saved:
                self._learning.move_to_end(key)
                return ladder.learner
        return None

    def _drop(self, key: str) -> None:
        for table in self.by_key, self.recalling, self._ageing, self._learning:
            table.pop(key, None)
        self._active.discard(key)
        self._dropped += 1

    def stats(self) -> dict[str, Any]:
        by_name: dict[str, list[Ladder]] = {}
        for ladder in self.by_key.values():
            by_name.setdefault(ladder.decision.name, []).append(ladder)
        return _summed(list(self.by_key.values())) | {
            "by_decision": {name: _summed(ladders) | _learned(ladders[-1]) for name, ladders in by_name.items()},
            "decisions_dropped": self._dropped,
        }


def _learned(ladder: Ladder) -> dict[str, Any]:
    return ladder.learner.stats() if ladder.learner else dict.fromkeys(("student", "near", "learning"))


def _summed(ladders: list[Ladder]) -> dict[str, Any]:
    sources = Counter[str](dict.fromkeys(SOURCES, 0))
    for ladder in ladders:
        sources.update(ladder.counts)
    return {
        "decisions": sources.total(),
        "sources": dict(sources),
        "shares": {source: count / (sources.total() or 1) for source, count in sources.items()},
        "foresight": {key: sum(ladder.foresight[key] for ladder in ladders) for key in ("used", "wasted")},
        "bad_states": sum(ladder.bad_states for ladder in ladders),
        "cache": {
            "size": sum(len(ladder.cache) for ladder in ladders),
            "evicted": sum(ladder.cache.evicted for ladder in ladders),
            "expired": sum(ladder.cache.expired for ladder in ladders),
        },
    }
