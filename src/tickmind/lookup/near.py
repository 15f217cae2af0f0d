"""The near match: what the cached cells next to this one say, if they all say the same."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tickmind.decision.allowed import restrict
from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed
from tickmind.decision.features import Number, Vector
from tickmind.decision.grid import Cell, Grid
from tickmind.lookup.cache import UNKNOWN, Cache


class Near:
    """A neighbour is one bin away in one number, or one ring or sector away in one vector.

    Looking further would take a search, and among 390,000 cells the nearest cached one was wrong 15% of the time.
    """

    def __init__(self, grid: Grid, cache: Cache) -> None:
        self._cache = cache
        self._ways: list[tuple[int, int, bool]] = []  # a stride, how many steps it spans, and whether they wrap round
        for feature, stride, size in zip(grid.binned.values(), grid.strides, grid.shape, strict=True):
            if isinstance(feature, Number):
                self._ways.append((stride, size, False))
            elif isinstance(feature, Vector):
                self._ways += [
                    (stride, feature.sectors, True),
                    (stride * feature.sectors, size // feature.sectors, False),
                ]

    def neighbours(self, cell: Cell) -> Iterator[tuple[Cell, Answer]]:
        """Those that are cached."""
        number = cell if isinstance(cell, int) else cell[0]
        for stride, steps, wraps in self._ways:
            here = number // stride % steps
            for there in here - 1, here + 1:
                if wraps or 0 <= there < steps:
                    moved = number + (there % steps - here) * stride
                    other = moved if isinstance(cell, int) else (moved, *cell[1:])
                    if answer := self._cache.answers.get(other):
                        yield other, answer

    def guess(self, cell: Cell, allowed: Allowed) -> Answer | None:
        found = [answer for _, answer in self.neighbours(cell)]
        if len({answer.action for answer in found}) != 1 or (allowed is not None and found[0].action not in allowed):
            return None
        return restrict(replace(found[0], source="near", reason=None), allowed)

    def neighbours_to_follow(self, cells: NDArray[np.int64]) -> NDArray[np.int64]:
        """For each cell the neighbour whose answer `guess` would give if nothing were masked, or -1."""
        found, said = np.full(len(cells), -1), np.full(len(cells), UNKNOWN, np.int8)
        agreed = np.ones(len(cells), np.bool_)
        for stride, steps, wraps in self._ways:
            here = cells // stride % steps
            for there in here - 1, here + 1:
                others = cells + (there % steps - here) * stride
                choices = self._cache.choices(others)
                known = (choices != UNKNOWN) & (wraps | ((there >= 0) & (there < steps)))
                first = known & (found < 0)
                found[first], said[first] = others[first], choices[first]
                agreed &= ~known | (choices == said)
        return np.where(agreed, found, -1)
