"""States as columns, grouped so that each distinct question is answered once."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from tickmind.decision.allowed import BadAllowed, read_allowed
from tickmind.decision.checks import shown
from tickmind.decision.decision import Decision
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
        arrays, common = dict(self.arrays), {}
        for key, other in self._others.items():
            sized = isinstance(other, list | tuple) or (hasattr(other, "__array__") and np.ndim(other) > 0)
            if sized and len(other) == self.length:
                arrays[key] = _array(other)
            else:
                common[key] = other
        for values in zip(*(array[rows].tolist() for array in arrays.values()), strict=True):
            yield dict(zip(arrays, values, strict=True)) | common


class Groups(Struct, frozen=True):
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


class Masks(Struct, frozen=True):
    table: NDArray[np.bool_]
    """The distinct masks by actions."""
    faults: list[str | None]
    """For each, what is wrong with it. A row with a bad mask falls back, within what is usable of it."""
    of_row: Indices | None
    """`None` if all rows have the one mask."""


def read_masks(decision: Decision, allowed: Any, length: int) -> Masks:
    """From one list of action ids, from a list for each row, or from truth values, rows by actions."""
    actions, of_row, distinct = tuple(decision.actions), None, [allowed]
    listed = isinstance(allowed, list | tuple) or (hasattr(allowed, "__array__") and np.ndim(allowed) > 0)
    if isinstance(allowed, np.ndarray) and allowed.ndim == 2 and allowed.dtype.kind in "biuf":
        if allowed.shape != (length, len(actions)):
            raise StateError(f"allowed must have shape {(length, len(actions))}, rows by actions; got {allowed.shape}")
        found = group(allowed.astype(np.bool_) @ (1 << np.arange(len(actions))), 1 << len(actions))
        distinct = [[a for bit, a in enumerate(actions) if key >> bit & 1] for key in found.keys.tolist()]
        of_row = found.of_row
    elif listed and len(allowed) and not isinstance(next(iter(allowed)), str):
        if len(allowed) != length:
            raise StateError(f"allowed must have an entry for each of the {length} rows; got {len(allowed)}")
        numbers: dict[Any, int] = {}
        of_row = np.array([numbers.setdefault(_ids(row, actions), len(numbers)) for row in allowed])
        distinct = list(numbers)
    table, faults = [], list[str | None]()
    for each in distinct:
        try:
            usable, fault = read_allowed(decision, each), None
        except BadAllowed as error:
            usable, fault = error.usable, str(error)
        table.append([usable is None or action in usable for action in actions])
        faults.append(fault)
    return Masks(np.array(table, np.bool_).reshape(-1, len(actions)), faults, of_row)


def _ids(row: Any, actions: tuple[str, ...]) -> Any:
    """One row's `allowed` in a form that can be a key."""
    if row is None or isinstance(row, str):
        return row
    entries = tuple(row) if isinstance(row, Iterable) else (row,)
    if len(entries) == len(actions) and all(isinstance(entry, int | np.bool_) for entry in entries):
        return tuple(compress(actions, entries))
    return tuple(entry if isinstance(entry, str) else repr(entry) for entry in entries)


def _array(column: Any) -> NDArray[Any]:
    """NumPy would turn a list's mixed values into one kind, and so hide the bad ones."""
    if hasattr(column, "__array__"):
        return np.asarray(column)
    kinds = set(map(type, column))
    if kinds <= {float, int} or kinds == {bool}:
        return np.array(column)
    return np.fromiter(column, object, len(column))
