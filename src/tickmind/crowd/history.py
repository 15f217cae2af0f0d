"""What a study measures at the end of each day."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tickmind.crowd.frames import load_pandas
from tickmind.crowd.table import Column, Table, column_name, gaps, labels
from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_LABELS = 1024
RESERVED = "day", "arm", "seed"

Compute = Callable[[Mapping[str, Column]], Any]
Readings = dict[tuple[str | None, str | None], float]
"""One measure on one day: by group if it has groups, and by value if it is of texts."""
Day = dict["Measure", Readings]


@dataclass(frozen=True, slots=True)
class Measure:
    name: str
    by: str | None
    compute: Compute | None = None
    """Without one, the name is that of a column."""

    def check(self, table: Table) -> None:
        if self.name in RESERVED:
            raise DefinitionError(f'"{self.name}" is a column of the history itself; track it under another name')
        if self.by is not None:
            _labels(self.by, table[column_name(table, self.by, "by")])
        if self.compute is None:
            self._read(table[column_name(table, self.name, "what is tracked")], None)
        elif not callable(self.compute):
            raise DefinitionError(f"{self.name} must be a function of the residents; got {shown(self.compute)}")

    def read(self, table: Table) -> Readings:
        if self.by is None:
            return self._read(self._values(table), None)
        names, places = _labels(self.by, table[self.by])
        readings: Readings = {}
        for place, name in enumerate(names):
            needed = table if self.compute else [self.name]
            readings |= self._read(self._values({key: table[key][places == place] for key in needed}), name)
        return readings

    def _values(self, table: Table) -> Column:
        return np.atleast_1d(self.compute(table)) if self.compute else table[self.name]

    def _read(self, values: Column, group: str | None) -> Readings:
        """The mean of numbers, or the share of each text. Gaps are left out."""
        if values.ndim > 1 or values.dtype.kind not in "biufTU":
            raise DefinitionError(f'"{self.name}" must be numbers, truth values or texts; got {shown(values)}')
        values = values[~gaps(values)]
        if values.dtype.kind not in "TU":
            return {(group, None): float(values.mean()) if len(values) else np.nan}
        names, places = _labels(self.name, values)
        return {(group, name): count / len(values) for name, count in zip(names, np.bincount(places), strict=True)}


def as_frame(days: Sequence[Day], keys: Mapping[str, Sequence[Any]]) -> "DataFrame":
    """`keys` are the first columns. A text that nobody has on some day has a share of 0."""
    columns: dict[str, Any] = dict(keys)
    for measure in dict.fromkeys(measure for day in days for measure in day):
        for group, value in dict.fromkeys(key for day in days for key in day.get(measure, ())):
            name = measure.name if value is None else f"{measure.name}={value}"
            name = name if group is None else f"{name} ({measure.by}={group})"
            columns[name] = list(_series(days, measure, group, value))
    return load_pandas().DataFrame(columns)


def _series(days: Sequence[Day], measure: Measure, group: str | None, value: str | None) -> Iterator[float]:
    for day in days:
        readings = day.get(measure, {})
        if (group, value) in readings:
            yield readings[group, value]
        else:
            yield 0.0 if any(other == group for other, _ in readings) else np.nan


def _labels(name: str, column: Column) -> tuple[list[str], Any]:
    if column.ndim > 1 or column.dtype.kind == "O":
        raise DefinitionError(f'"{name}" must hold values of one kind; got {shown(column[:3].tolist())}')
    names, places = labels(column)
    if len(names) > MAX_LABELS:
        raise DefinitionError(f'"{name}" has {len(names):,} different values, and a history takes {MAX_LABELS:,}')
    return ["<missing>" if each is None else str(each) for each in names], places
