"""One decision's known answers: bounded, least recently used out first, and with an optional time to live."""

import math
from collections import OrderedDict, deque
from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell
from tickmind.inference.model import RawScores

UNKNOWN = -1
_MIRROR_CELLS = 1 << 24  # a byte each, and only the pages that are touched take memory


def cache_key(cell: Cell, allowed: Allowed) -> Hashable:
    return (cell, allowed) if allowed else cell


def is_masked(key: Hashable) -> bool:
    return isinstance(key, tuple) and isinstance(key[-1], tuple)


class Cache:
    """Keys are cells, or `(cell, allowed)` for an answer that holds under that mask alone. Examples never leave."""

    def __init__(self, decision: Decision, capacity: int) -> None:
        self.answers: OrderedDict[Hashable, Answer] = OrderedDict()
        """Not one of cachetools' caches, since the warm path reads it without a step in Python."""
        self.raw: dict[Hashable, RawScores] = {}
        """Of those answers that have them, for a decision that differs only in its examples."""
        self.evicted = self.expired = 0
        self.crowded = bool(decision._grid.texts) or decision._grid.size > capacity
        """Whether it can fill up, and so whether a hit must be noted."""
        self.watchers: dict[object, dict[int, None]] = {}
        """Each is given the cells whose answers come, change or go."""
        self._decision = decision
        self._capacity = capacity + len(decision._forced)
        self._choice_of = {action: index for index, action in enumerate(decision.actions)}
        self._expiries: OrderedDict[Hashable, float] = OrderedDict()
        self.clear()

    def __len__(self) -> int:
        return len(self.answers) - len(self._decision._forced)

    def clear(self) -> None:
        for changed in self.watchers.values():
            changed.update(self.cells())
        self.answers.clear()
        self.raw.clear()
        self._expiries.clear()
        grid = self._decision._grid
        # For each cell, one more than its action's index, so that a column of cells is looked up in one step.
        self._mirror = np.zeros(grid.size, np.int8) if grid.size <= _MIRROR_CELLS and not grid.texts else None
        for cell, answer in self._decision._forced.items():
            self.answers[cell] = answer
            self._reflect(cell, answer)

    def cells(self) -> dict[int, None]:
        """Those with an answer that holds under any mask, the longest unused first."""
        return {key: None for key in self.answers if isinstance(key, int)}

    def get(self, key: Hashable) -> Answer | None:
        answer = self.answers.get(key)
        if answer is not None:
            self.answers.move_to_end(key)
        return answer

    def choices(self, cells: NDArray[np.int64]) -> NDArray[np.int8]:
        """The index of each cell's action, or `UNKNOWN`."""
        if self._mirror is not None:
            return self._mirror.take(cells) - np.int8(1)
        found = map(self.answers.get, cells.tolist())
        return np.array([UNKNOWN if answer is None else self._choice_of[answer.action] for answer in found], np.int8)

    def get_many(self, cells: NDArray[np.int64]) -> NDArray[np.object_]:
        """The answers of cells that are known to be here."""
        keys = cells.tolist()
        if self.crowded:
            deque(map(self.answers.move_to_end, keys), maxlen=0)
        return np.fromiter(map(self.answers.__getitem__, keys), object, len(keys))

    def put(self, key: Hashable, answer: Answer, now_s: float, raw: RawScores | None = None) -> None:
        if key in self._decision._forced:
            return
        self.answers[key] = answer
        self.answers.move_to_end(key)
        self._reflect(key, answer)
        self.raw.pop(key, None)
        if raw:
            self.raw[key] = raw
        if self._decision.ttl is not None:
            self._expiries[key] = now_s + self._decision.ttl
            self._expiries.move_to_end(key)
        while len(self.answers) > self._capacity:
            oldest = next(iter(self.answers))
            if oldest in self._decision._forced:
                self.answers.move_to_end(oldest)
            else:
                self.drop(oldest)
                self.evicted += 1

    def lapses_by(self, key: Hashable, time_s: float) -> bool:
        return self._expiries.get(key, math.inf) < time_s

    def drop(self, key: Hashable) -> None:
        del self.answers[key]
        self.raw.pop(key, None)
        self._expiries.pop(key, None)
        self._reflect(key, None)

    def expire(self, now_s: float) -> None:
        """Called in each tick, so that a hit never has to look at the time."""
        expiries = self._expiries
        while expiries and next(iter(expiries.values())) < now_s:
            self.drop(next(iter(expiries)))
            self.expired += 1

    def _reflect(self, key: Hashable, answer: Answer | None) -> None:
        if not isinstance(key, int):
            return
        if self._mirror is not None:
            self._mirror[key] = 0 if answer is None else self._choice_of[answer.action] + 1
        for changed in self.watchers.values():
            changed[key] = None
