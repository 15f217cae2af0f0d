"""The order in which `prepare` goes through a decision's cells."""

import itertools
import math
import random
from collections.abc import Callable, Iterator

import numpy as np

from tickmind.decision.features import Category
from tickmind.decision.grid import Grid
from tickmind.policy.student import Student

_BLOCK = 32
_POOL, _PICKS = 512, 8


def every_cell(grid: Grid) -> Iterator[int]:
    """In steps of the golden ratio, so that any first part of it is spread evenly."""
    step = next(n for n in itertools.count(round(grid.size * 0.618)) if math.gcd(n, grid.size) == 1)
    return (n * step % grid.size for n in range(grid.size))


def spread(grid: Grid, seed: int) -> Iterator[int]:
    """Without end. Half of the cells cover all bins evenly, a quarter are corners, and a quarter lie on an edge."""
    rng = random.Random(seed)
    ends = [
        range(size) if isinstance(f, Category) else (0, size - 1)
        for f, size in zip(grid.binned.values(), grid.shape, strict=True)
    ]
    corners = math.prod(map(len, ends))
    order = rng.sample(range(corners), min(corners, 4096))
    yield from (0, grid.size - 1)
    while True:
        block = grid.spread(_BLOCK, rng.randrange(2**30))
        rng.shuffle(block)
        for index, cell in enumerate(block):
            yield cell
            if index % 2:
                bins = [rng.randrange(size) for size in grid.shape]
                for axis in rng.choices(range(len(bins)), k=2):
                    bins[axis] = rng.choice(ends[axis])
                yield grid.cell(bins)
            elif order:
                yield grid.cell(_corner(order.pop(), ends))


def least_sure(
    grid: Grid, student: Callable[[], Student | None], is_new: Callable[[int], bool], seed: int
) -> Iterator[int]:
    """Without end: the few new cells of a random pool on which the student of the moment is least sure."""
    rng = np.random.default_rng(seed)
    while True:
        pool = rng.integers(grid.size, size=_POOL)
        if current := student():
            pool = pool[current.guess_many(pool).max(axis=0).argsort(kind="stable")]
        yield from list(itertools.islice(filter(is_new, pool.tolist()), _PICKS)) or [int(pool[0])]


def _corner(number: int, ends: list[range | tuple[int, int]]) -> Iterator[int]:
    for choices in ends:
        number, index = divmod(number, len(choices))
        yield choices[index]
