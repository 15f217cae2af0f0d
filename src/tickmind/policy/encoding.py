"""A cell as the student's inputs."""

import math
from typing import Literal, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from tickmind.decision.features import Category, Vector
from tickmind.decision.grid import Grid

Floats = NDArray[np.float32]


class Axis(Struct, frozen=True):
    """One feature. A scale has one input, a choice one for each bin, and a compass three: length, east and north."""

    kind: Literal["scale", "choice", "compass"]
    bins: int
    sectors: int = 1


class Slot(Struct, frozen=True):
    """A feature's bin sets the input `places[bin]` to `values[bin]`."""

    axis: int
    stride: int
    bins: int
    places: list[int]
    values: list[float]


class Encoding:
    def __init__(self, axes: tuple[Axis, ...]) -> None:
        self.axes = axes
        self.slots: list[Slot] = []
        self.width = 0
        for index, axis in enumerate(axes):
            stride, bins = math.prod(later.bins for later in axes[index + 1 :]), range(axis.bins)
            if axis.kind == "choice":
                self.slots.append(Slot(index, stride, axis.bins, [self.width + b for b in bins], [1.0] * axis.bins))
                self.width += axis.bins
                continue
            last_ring = max(axis.bins // axis.sectors - 1, 1)
            inputs = [[2 * (b // axis.sectors) / last_ring - 1 for b in bins]]
            if axis.kind == "compass":
                inputs += [[wave(math.tau * b / axis.sectors) for b in bins] for wave in (math.sin, math.cos)]
            for values in inputs:
                self.slots.append(Slot(index, stride, axis.bins, [self.width] * axis.bins, values))
                self.width += 1
        self._arrays = [(np.array(slot.places), np.array(slot.values, np.float32)) for slot in self.slots]

    @classmethod
    def of(cls, grid: Grid) -> Self:
        def axis(feature: object, bins: int) -> Axis:
            if isinstance(feature, Vector):
                return Axis("compass", bins, feature.sectors)
            return Axis("choice" if isinstance(feature, Category) else "scale", bins)

        return cls(tuple(map(axis, grid.binned.values(), grid.shape)))

    def one(self, cell: int) -> Floats:
        inputs = [0.0] * self.width
        for slot in self.slots:
            index = cell // slot.stride % slot.bins
            inputs[slot.places[index]] = slot.values[index]
        return np.array(inputs, np.float32)

    def many(self, cells: NDArray[np.int64]) -> Floats:
        """Inputs by cells: with the long side last, NumPy's loops are long too."""
        inputs = np.zeros((self.width, len(cells)), np.float32)
        for slot, (places, values) in zip(self.slots, self._arrays, strict=True):
            bins = cells // slot.stride
            bins -= bins // slot.bins * slot.bins  # division by a scalar has a fast path that the remainder lacks
            if slot.places[0] == slot.places[-1]:
                values.take(bins, out=inputs[slot.places[0]], mode="clip")
            else:
                inputs[places.take(bins), np.arange(len(cells))] = 1
        return inputs
