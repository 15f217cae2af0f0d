"""The lookup of every decision that a mind has met."""

from collections import Counter, OrderedDict
from functools import partial
from itertools import islice
from typing import Any

from tickmind.decision.answer import SOURCES
from tickmind.decision.decision import Decision
from tickmind.decision.grid import Cell
from tickmind.distill.distiller import Distiller
from tickmind.lookup.lookup import Lookup
from tickmind.store.records import Saved

MAX_DECISIONS = 10_000
_DISTILLERS_PER_TICK = 4


class Lookups:
    """Keyed by content, so a decision that is built or loaded again keeps its lookup, and a changed one gets another.

    What takes time for each decision is done in turns, so that many decisions cost a tick no more than a few.
    """

    def __init__(self, *, cache_size: int, strict: bool, seed: int) -> None:
        self.by_key: dict[str, Lookup] = {}
        self.recalling: dict[str, Lookup] = {}
        self.to_calibrate: list[Lookup] = []
        """Those that have taken in answers which were calibrated with other examples."""
        self._build = partial(Lookup, cache_size=cache_size, strict=strict, seed=seed)
        self._by_prompt: dict[str, list[Lookup]] = {}
        self._expiring: dict[str, Lookup] = {}
        self._distilling: OrderedDict[str, Lookup] = OrderedDict()
        self._in_use: set[str] = set()
        self._dropped = 0

    @property
    def in_use(self) -> int:
        """How many decisions have lately needed guesses, and so share the model's time for audits."""
        return len(self._in_use)

    def add(self, decision: Decision) -> Lookup:
        if len(self.by_key) >= MAX_DECISIONS:
            self._drop(next(iter(self.by_key.values())))
        lookup = self.by_key[decision._key] = self._build(decision)
        self._by_prompt.setdefault(decision._prompt_key, []).append(lookup)
        if decision.ttl is not None:
            self._expiring[decision._key] = lookup
        if lookup.distiller:
            self._distilling[decision._key] = lookup
        return lookup

    def with_prompt_of(self, decision: Decision) -> list[Lookup]:
        """Of the decisions that show the model the same words, whatever their examples, rules and settings."""
        return self._by_prompt.get(decision._prompt_key, [])

    def resume(self, lookup: Lookup, saved: Saved) -> None:
        lookup.resume(saved)
        self.recalling[lookup.decision._key] = lookup

    def recall(self, most: int) -> None:
        """Takes in that many of the stored answers."""
        if not self.recalling:
            return
        lookup = next(iter(self.recalling.values()))
        if lookup.saved:
            for key in list(islice(lookup.saved.answers, most)):
                lookup.recall(key)
        if not (lookup.saved and lookup.saved.answers):
            lookup.saved = None
            del self.recalling[lookup.decision._key]
            if lookup.distiller:
                lookup.distiller.finish_resuming()
            if lookup.uncalibrated and lookup.teacher.current:
                self.to_calibrate.append(lookup)

    def foresee(self, lookup: Lookup, cell: Cell, until_s: float) -> None:
        lookup.foresee(cell, until_s)
        self._expiring[lookup.decision._key] = lookup

    def expire(self, now_s: float) -> None:
        for lookup in self._expiring.values():
            lookup.expire(now_s)

    def next_turn(self) -> list[Lookup]:
        """The few that have a distiller, and whose turn it is."""
        turn = list(islice(self._distilling.items(), _DISTILLERS_PER_TICK))
        for key, lookup in turn:
            self._distilling.move_to_end(key)
            if lookup.distiller and lookup.distiller.sampler.in_use:
                self._in_use.add(key)
            else:
                self._in_use.discard(key)
        return [lookup for _, lookup in turn]

    def next_to_train(self, *, among_all: bool) -> Distiller | None:
        """One with enough that is new to train on, out of those whose turn it is."""
        for key, lookup in islice(self._distilling.items(), None if among_all else _DISTILLERS_PER_TICK):
            if lookup.distiller and lookup.distiller.wants_training and not lookup.saved:
                self._distilling.move_to_end(key)
                return lookup.distiller
        return None

    def stats(self) -> dict[str, Any]:
        by_name: dict[str, list[Lookup]] = {}
        for lookup in self.by_key.values():
            by_name.setdefault(lookup.decision.name, []).append(lookup)
        by_decision = {}
        for name, lookups in by_name.items():
            distiller = lookups[-1].distiller
            learned = distiller.stats() if distiller else dict.fromkeys(("student", "near", "guess", "learning"))
            by_decision[name] = _summed(lookups) | learned
        return _summed(list(self.by_key.values())) | {"by_decision": by_decision, "decisions_dropped": self._dropped}

    def _drop(self, lookup: Lookup) -> None:
        key, prompt = lookup.decision._key, lookup.decision._prompt_key
        for table in self.by_key, self.recalling, self._expiring, self._distilling:
            table.pop(key, None)
        self._by_prompt[prompt].remove(lookup)
        if not self._by_prompt[prompt]:
            del self._by_prompt[prompt]
        self._in_use.discard(key)
        self._dropped += 1


def _summed(lookups: list[Lookup]) -> dict[str, Any]:
    sources = Counter[str](dict.fromkeys(SOURCES, 0))
    for lookup in lookups:
        sources.update(lookup.counts)
    return {
        "decisions": sources.total(),
        "sources": dict(sources),
        "shares": {source: count / (sources.total() or 1) for source, count in sources.items()},
        "foresight": {key: sum(lookup.foresight[key] for lookup in lookups) for key in ("used", "wasted")},
        "bad_states": sum(lookup.bad_states for lookup in lookups),
        "cache": {
            "size": sum(len(lookup.cache) for lookup in lookups),
            "evicted": sum(lookup.cache.evicted for lookup in lookups),
            "expired": sum(lookup.cache.expired for lookup in lookups),
        },
    }
