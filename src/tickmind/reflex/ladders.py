"""Every decision that a mind has met."""

from collections import Counter
from typing import Any

from tickmind.decision.answer import SOURCES
from tickmind.decision.checks import shown
from tickmind.decision.decision import Decision
from tickmind.errors import DefinitionError
from tickmind.reflex.ladder import Ladder, Want

MAX_DECISIONS = 10_000


class Ladders:
    """Keyed by content, so a decision that is built or loaded again keeps its answers, and a changed one gets none."""

    def __init__(self, want: Want, *, cache_size: int, strict: bool) -> None:
        self.by_key: dict[str, Ladder] = {}
        self._want, self._cache_size, self._strict = want, cache_size, strict
        self._ageing: dict[str, Ladder] = {}
        self._dropped = 0

    def of(self, decision: Decision) -> Ladder:
        if not isinstance(decision, Decision):
            raise DefinitionError(f"expected a Decision; got {shown(decision)}")
        if ladder := self.by_key.get(decision._key):
            return ladder
        if len(self.by_key) >= MAX_DECISIONS:
            oldest = next(iter(self.by_key))
            del self.by_key[oldest]
            self._ageing.pop(oldest, None)
            self._dropped += 1
        ladder = Ladder(decision, self._want, cache_size=self._cache_size, strict=self._strict)
        self.by_key[decision._key] = ladder
        if decision.ttl is not None:
            self._ageing[decision._key] = ladder
        return ladder

    def tick(self, now_s: float) -> None:
        for ladder in self._ageing.values():
            ladder.cache.expire(now_s)

    def stats(self) -> dict[str, Any]:
        by_name: dict[str, list[Ladder]] = {}
        for ladder in self.by_key.values():
            by_name.setdefault(ladder.decision.name, []).append(ladder)
        return _summed(list(self.by_key.values())) | {
            "by_decision": {name: _summed(ladders) for name, ladders in by_name.items()},
            "decisions_dropped": self._dropped,
        }


def _summed(ladders: list[Ladder]) -> dict[str, Any]:
    sources = Counter[str](dict.fromkeys(SOURCES, 0))
    for ladder in ladders:
        sources.update(ladder.counts)
    return {
        "decisions": sources.total(),
        "sources": dict(sources),
        "bad_states": sum(ladder.bad_states for ladder in ladders),
        "cache": {
            "size": sum(len(ladder.cache) for ladder in ladders),
            "evicted": sum(ladder.cache.evicted for ladder in ladders),
            "expired": sum(ladder.cache.expired for ladder in ladders),
        },
    }
