"""Choosing cells to ask about, so that a student is also taught the feature values that the game seldom has."""

import random
from collections.abc import Callable

import numpy as np

from tickmind.distill.training import MAX_ROWS, TrainingSet

_SHARE, _MOST_PER_S = 1 / 8, 10.0  # of the model's time
_REST_S = 5.0
_MAX_ASKED = MAX_ROWS // 4
_MAX_TRIES, _TRIES_PER_TURN = 128, 8  # rules may settle every cell with a value, or the model may fail on them
_RECENT_ROWS = 256
_MOST_ANSWERS, _MOST_ANSWERS_IN_A_RANGE = 32, 8
_PART_OF_AN_EVEN_SHARE = 1 / 4


class Teaching:
    """Each cell is one that was answered lately with a single value changed, so the pair shows what that value does."""

    def __init__(self, training: TrainingSet, seed: int) -> None:
        self.has_taught_a_decisive_value = False
        """That is worth a new student at once. The distiller clears it."""
        self._asked: set[int] = set()
        self._unfinished: int | None = None
        self._training, self._rng, self._next_s = training, random.Random(seed), 0.0
        dimensions = training.coverage.dimension_of
        self._tries = np.zeros(len(dimensions), np.int64)
        self._siblings = np.array([each.values[-1] - each.values[0] + 1 for each in dimensions], np.int64)
        self._most = np.where(training.coverage.is_ordered, _MOST_ANSWERS_IN_A_RANGE, _MOST_ANSWERS)

    def next_cell(self, now_s: float, answers_per_s: float, is_known: Callable[[int], bool]) -> int | None:
        """`None` if it is too soon, or nothing is lacking."""
        if now_s < self._next_s or not answers_per_s or len(self._asked) >= _MAX_ASKED:
            return None
        coverage = self._training.coverage
        if (earlier := self._unfinished) is not None and not coverage.untaught[earlier]:
            self.has_taught_a_decisive_value |= bool(coverage.decisive[earlier])
        value = self._neediest()
        self._unfinished = value if value is not None and coverage.untaught[value] else None
        if value is None:
            self._next_s = now_s + _REST_S
            return None
        dimension, recent = coverage.dimension_of[value], self._training.cells[-_RECENT_ROWS:]
        bins = np.flatnonzero(dimension.values == value).tolist()
        for _ in range(_TRIES_PER_TURN):
            self._tries[value] += 1
            like = int(recent[self._rng.randrange(len(recent))])
            cell = like + (self._rng.choice(bins) - like // dimension.stride % dimension.bins) * dimension.stride
            if not (like in self._asked or cell in self._training or is_known(cell)):
                self._asked.add(cell)
                self._next_s = now_s + 1 / min(answers_per_s * _SHARE, _MOST_PER_S)
                return cell
        return None

    def _neediest(self) -> int | None:
        """First the values on which a student must abstain, and among those the ones that need most answers."""
        coverage = self._training.coverage
        answers, least = coverage.counts.sum(axis=1), coverage.least
        wanted = np.minimum(len(self._training) * _PART_OF_AN_EVEN_SHARE // self._siblings, self._most)
        lacking = np.flatnonzero((answers < np.maximum(least, wanted)) & (self._tries < _MAX_TRIES))
        if not len(lacking):
            return None
        order = np.lexsort((self._siblings[lacking], -least[lacking], (answers >= least)[lacking]))
        return int(lacking[order[0]])
