"""States as columns, grouped so that each distinct question is answered once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickmind.decision.checks import shown
from tickmind.errors import StateError

Indices = NDArray[np.intp]


class Columns:
    def __init__(self, columns: Mapping[str, Any], features: Mapping[str, object]) -> None:
        try:
            given = {key: columns[key] for key in columns.keys()}  # noqa: SIM118  (a data frame has keys too)
            lengths = {key: len(column) for key, column in given.items() if key in features} or {
                key: len(column) for key, column in given.items()
            }
        except (AttributeError, TypeError):
            raise StateError(f"columns must map each feature to an array; got {shown(columns)}") from None
        if len(set(lengths.values())) != 1:
            raise StateError(f"columns must all have the same length; got {shown(lengths)}")
        self.length = next(iter(lengths.values()))
        self.arrays = {key: _array(column) for key, column in given.items() if key in features}
        self._others = {key: column for key, column in given.items() if key not in features}

    def states(self, rows: Indices) -> Iterator[dict[str, Any]]:
        """With the other columns too, since a fallback may read them."""
        sized = {key: column for key, column in self._others.items() if hasattr(column, "__len__")}
        arrays = self.arrays | {key: _array(column) for key, column in sized.items() if len(column) == self.length}
        for values in zip(*(array[rows].tolist() for array in arrays.values()), strict=True):
            yield dict(zip(arrays, values, strict=True))


@dataclass(frozen=True, slots=True)
class Groups:
    keys: NDArray[np.int64]
    sizes: Indices
    of_row: Indices

    def first_rows(self) -> Indices:
        rows = np.empty(len(self.keys), np.intp)
        rows[self.of_row[::-1]] = np.arange(len(self.of_row) - 1, -1, -1)
        return rows


def group(keys: NDArray[np.int64], limit: int) -> Groups:
    """Rows with equal keys, which run from 0 to below `limit`. Counting beats sorting when there are few."""
    if limit > 8 * len(keys) + 1024:
        distinct, of_row, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        return Groups(distinct, sizes, of_row)
    sizes = np.bincount(keys)
    distinct = sizes.nonzero()[0]
    place = np.empty(len(sizes), np.intp)
    place[distinct] = np.arange(len(distinct))
    return Groups(distinct, sizes.take(distinct), place.take(keys))


def _array(column: Any) -> NDArray[Any]:
    """NumPy would turn a list's mixed values into one kind, and so hide the bad ones."""
    if hasattr(column, "__array__"):
        return np.asarray(column)
    kinds = set(map(type, column))
    if kinds <= {float, int} or kinds == {bool}:
        return np.array(column)
    return np.fromiter(column, object, len(column))
