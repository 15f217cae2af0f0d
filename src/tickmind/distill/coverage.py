"""How often each value of each feature occurs among the model's answers.

Audits measure an average over calls, so they say nothing about a value that the game seldom has.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickmind.policy.encoding import Encoding

_MAX_RANGES = 32
_LEAST_ANSWERS = 8
_LEAST_ANSWERS_IN_A_RANGE = 4  # the ranges on either side teach it too
_LEAST_ANSWERS_IF_DECISIVE = 24  # with 8, students were wrong on a fifth to a third of such a value's cells
_DECISIVE_RATIO = 5
_LEAST_PRECEDENTS = 4


class Dimension(NamedTuple):
    """A feature, or a vector's rings or sectors. Its values are its bins, but many bins of a scale form ranges."""

    kind: Literal["scale", "choice", "sector"]
    axis: int
    place: int
    """Of its first input."""
    stride: int
    bins: int
    values: NDArray[np.intp]
    """Each bin's value. The values of all dimensions are numbered together."""

    @property
    def is_ordered(self) -> bool:
        return self.kind != "choice" and self.bins > 2


class Coverage:
    def __init__(self, encoding: Encoding, actions: int) -> None:
        self.dimensions = list(_dimensions(encoding))
        self.dimension_of = [each for each in self.dimensions for _ in range(each.values[0], each.values[-1] + 1)]
        self.is_ordered = np.array([each.is_ordered for each in self.dimension_of], np.bool_)
        self.counts = np.zeros((len(self.dimension_of), actions), np.int64)
        """Values by actions."""
        self._digits = [(each.stride, each.bins, each.values.tolist()) for each in self.dimensions]

    @property
    def decisive(self) -> NDArray[np.bool_]:
        """The values whose usual action is rare elsewhere. A network is slow to learn such an exception."""
        in_all = self.counts.sum(axis=0) // max(len(self.dimensions), 1)
        here, elsewhere = (each / each.sum(1, keepdims=True).clip(1) for each in (self.counts, in_all - self.counts))
        return np.asarray(((here >= 0.5) & (here >= _DECISIVE_RATIO * elsewhere)).any(axis=1))

    @property
    def least(self) -> NDArray[np.int64]:
        """The answers that each value needs before a student may speak about it."""
        usual = np.where(self.is_ordered, _LEAST_ANSWERS_IN_A_RANGE, _LEAST_ANSWERS)
        return np.where(self.decisive, _LEAST_ANSWERS_IF_DECISIVE, usual)

    @property
    def untaught(self) -> NDArray[np.bool_]:
        return np.asarray(self.counts.sum(axis=1) < self.least)

    def values_of(self, cell: int) -> list[int]:
        return [values[cell // stride % bins] for stride, bins, values in self._digits]

    def values_of_many(self, cells: NDArray[np.int64]) -> NDArray[np.intp]:
        """Dimensions by cells."""
        rows = [each.values.take(cells // each.stride % each.bins) for each in self.dimensions]
        return np.array(rows, np.intp).reshape(len(rows), len(cells))

    def add(self, cell: int, choice: int, times: int = 1) -> None:
        for value in self.values_of(cell):
            self.counts[value, choice] += times

    def supports(self, cell: int, choice: int) -> bool:
        """Whether the model has taken that action a few times with each of the cell's values."""
        return all(self.counts.item(value, choice) >= _LEAST_PRECEDENTS for value in self.values_of(cell))

    def supports_many(self, cells: NDArray[np.int64], choices: NDArray[np.integer]) -> NDArray[np.bool_]:
        return np.asarray((self.counts[self.values_of_many(cells), choices] >= _LEAST_PRECEDENTS).all(axis=0))


def _dimensions(encoding: Encoding) -> Iterator[Dimension]:
    first_slots, first_value = {slot.axis: slot for slot in reversed(encoding.slots)}, 0
    for index, axis in enumerate(encoding.axes):
        place, stride = first_slots[index].places[0], first_slots[index].stride
        parts: Sequence[tuple[Literal["scale", "choice", "sector"], int, int, int]] = (
            ("choice" if axis.kind == "choice" else "scale", place, stride * axis.sectors, axis.bins // axis.sectors),
            ("sector", place + 1, stride, axis.sectors),
        )
        for kind, its_place, its_stride, bins in parts:
            if bins > 1:
                values = first_value + (_ranges(bins) if kind == "scale" else np.arange(bins))
                yield Dimension(kind, index, its_place, its_stride, bins, values)
                first_value = int(values[-1]) + 1


def _ranges(bins: int) -> NDArray[np.intp]:
    """The first and the last bin stand alone, since that is where "empty" and "full" lie."""
    if bins <= _MAX_RANGES:
        return np.arange(bins)
    return 1 + (np.arange(bins) - 1) * (_MAX_RANGES - 2) // (bins - 2)
