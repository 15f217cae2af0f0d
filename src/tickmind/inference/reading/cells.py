"""The cells on which lists of rules are compared. A set of them is an array of bits."""

import random
from collections import Counter

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tickmind.decision.decision import Decision
from tickmind.inference.reading.draft import Draft
from tickmind.inference.reading.variables import Variable
from tickmind.policy.rules import Rules

Bits = NDArray[np.uint64]
Counts = NDArray[np.float32]

_MOST_CELLS, _MOST_EXAMPLES = 384, 1024
_CELLS_PER_CANDIDATE = 4
_TYPICAL_PER_ACTION = 2  # later ones tend to be corrections, which lie at the edges


class Cells:
    """The examples, and all other cells or a sample of them."""

    def __init__(self, decision: Decision, variables: list[Variable], draft: Draft) -> None:
        self.variables, grid, actions = variables, decision._grid, list(decision.actions)
        examples = {cell: answer.action for cell, answer in decision._forced.items() if isinstance(cell, int)}
        examples = dict(list(examples.items())[:: len(examples) // _MOST_EXAMPLES + 1])
        self.numbers = np.array(list(dict.fromkeys([*examples, *_spread(decision, variables, draft)])), np.int64)
        self.words = -(-len(self.numbers) // 64)
        self.all = self.pack(np.ones(len(self.numbers), np.bool_))
        self._bins = grid.bins_many(self.numbers)

        rules, masks = Rules(decision), np.ones((len(self.numbers), len(actions)), np.bool_)
        chosen = rules.apply_many(self.numbers, masks)
        self.written = self.pack(rules.choices(chosen) == np.arange(len(actions))[:, None])
        """By action, where a written rule takes it."""
        self.open_to = self.pack(masks.T & (chosen < 0))
        """By action, where the written rules let a read one take it."""

        marks, seen = np.zeros((2, len(actions), len(self.numbers)), np.bool_), Counter[str]()
        for place, action in enumerate(examples.values()):
            seen[action] += 1
            marks[:, actions.index(action), place] = True, seen[action] <= _TYPICAL_PER_ACTION
        self.examples, self.typical_examples = self.pack(marks)
        """By action."""

    def where(self, variable: int, mask: int) -> Bits:
        own = self.variables[variable]
        return self.pack(np.isin(self._bins[own.key], list(own.bins_in(mask))))

    def pack(self, truths: ArrayLike) -> Bits:
        """Along the last axis."""
        padded = np.zeros((*np.shape(truths)[:-1], self.words * 64), np.bool_)
        padded[..., : len(self.numbers)] = truths
        return np.packbits(padded, axis=-1).view(np.uint64)

    def unpack(self, bits: Bits) -> NDArray[np.bool_]:
        return np.unpackbits(bits.view(np.uint8), axis=-1, count=len(self.numbers)).view(np.bool_)


def count(bits: Bits) -> Counts:
    """Along the last axis. A product is several times as fast as a sum over so few words."""
    ones = np.bitwise_count(bits).astype(np.float32).reshape(-1, bits.shape[-1]) @ np.ones(bits.shape[-1], np.float32)
    return np.asarray(ones.reshape(bits.shape[:-1]))


def _spread(decision: Decision, variables: list[Variable], draft: Draft) -> list[int]:
    """A sample also has cells that meet each candidate's likeliest conditions, however rare those are."""
    grid, rng = decision._grid, random.Random(0)
    if grid.size <= _MOST_CELLS:
        return list(range(grid.size))
    cells = []
    for candidate in draft.candidates:
        bins = {key: set(grid.every_bin(key)) for key in grid.binned}
        for variable, options in zip(variables, candidate.conditions, strict=True):
            bins[variable.key] &= variable.bins_in(max(options, key=lambda option: option[1])[0])
        for _ in range(_CELLS_PER_CANDIDATE):
            cells.append(grid.cell(rng.choice(sorted(some)) for some in bins.values()))
    return cells + rng.sample(range(grid.size), max(_MOST_CELLS - len(cells), _MOST_CELLS // 2))
