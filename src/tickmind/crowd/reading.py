"""The residents' columns, read from a dict or a data frame as users bring it."""

from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from tickmind.crowd.table import TEXT, Column, Table, is_gap
from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.decision.features import plain_value
from tickmind.errors import DefinitionError

MAX_RESIDENTS = 50_000_000
MAX_COLUMNS = 16_384
_LARGEST_EXACT_FLOAT = 2**53


class Origin(NamedTuple):
    """What the columns do not say of the data that they came from."""

    index: Any
    """A data frame's own, or `None`."""
    dtypes: dict[str, Any]
    """Of the columns that had a type of pandas' own."""
    flags: frozenset[str]
    """The columns of truth values that have gaps, and so are held as floats."""
    labels: Column | None
    """The index, if it tells the residents apart and they have no ids."""


def read_table(given: Any) -> tuple[Table, Origin]:
    """A copy. No column is refused for its values: what NumPy has no type for stays a column of objects."""
    if not hasattr(given, "items"):
        raise DefinitionError(
            f"residents must map names to columns, as a dict or a data frame does; got {shown(given)}"
        )
    named = checks.table(_by_name(given), "residents", 1, MAX_COLUMNS)
    table = {name: _column(name, values) for name, values in named.items()}
    lengths = {name: len(column) for name, column in table.items()}
    if len(set(lengths.values())) > 1:
        raise DefinitionError(f"the residents' columns must all have the same length; got {shown(lengths)}")
    checks.count(len(next(iter(table.values()))), "the number of residents", 1, MAX_RESIDENTS)
    if "id" in table:
        table["id"] = _ids(table["id"])
    dtypes = {name: values.dtype for name, values in named.items() if _has_pandas_type(values)}
    flags = frozenset(name for name, column in table.items() if column.dtype.kind == "f" and _is_flag(named[name]))
    index = given.index if hasattr(given, "columns") else None
    has_labels = index is not None and index.is_unique and "id" not in table
    return table, Origin(index, dtypes, flags, np.asarray(index) if has_labels else None)


def _by_name(given: Any) -> dict[str, Any]:
    """A name that comes twice gets a number, as in `pandas.read_csv`."""
    named: dict[str, Any] = {}
    for place, (key, values) in enumerate(given.items()):
        name = first = str(key) if str(key).strip() else f"Unnamed: {place}"
        twins = 0
        while name in named:
            twins += 1
            name = f"{first}.{twins}"
        named[name] = values
    return named


def _column(name: str, values: Any) -> Column:
    if isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0:
        raise DefinitionError(f'column "{name}" must have a value for each resident; got {shown(values)}')
    if not _has_pandas_type(values):
        with suppress(ValueError):  # lists of several lengths
            column = np.array(values)
            if column.dtype.kind in "iu" and column.max(initial=0) < 2**63:
                return column.astype(np.int64, copy=False)  # so that a sum does not wrap round
            if column.dtype.kind in "bfMm" and column.ndim:
                return column
    return _from_objects(values.tolist() if hasattr(values, "tolist") else list(values))


def _from_objects(values: list[Any]) -> Column:
    present = [value for value in values if not is_gap(value)]
    kinds, has_gaps = set(map(type, present)), len(present) < len(values)

    def are(*wanted: type) -> bool:
        return all(issubclass(kind, wanted) for kind in kinds)

    def filled(gap: object) -> list[Any]:
        return [gap if is_gap(value) else value for value in values] if has_gaps else values

    if are(bool, np.bool_) and not has_gaps:
        return np.array(values, np.bool_)
    if are(Integral) and present:
        largest = max(max(present), -min(present))
        if not has_gaps and largest < 2**63:
            return np.array(values, np.int64)
        if largest > _LARGEST_EXACT_FLOAT:
            return np.fromiter(values, object, len(values))
    if are(Real, Decimal, np.bool_):
        return np.array(filled(np.nan), float)
    if all(issubclass(kind, str) or kind.__name__ == "Interval" for kind in kinds):
        return np.array([value if is_gap(value) else str(plain_value(value)) for value in filled(np.nan)], TEXT)
    if are(date):
        local = [value.replace(tzinfo=None) if isinstance(value, datetime) else value for value in filled(None)]
        return np.array(local, "datetime64[us]")
    if are(timedelta):
        return np.array(filled(None), "timedelta64[us]")
    if are(tuple, list, np.ndarray):
        with suppress(TypeError, ValueError):
            pairs = np.array(filled((np.nan, np.nan)))
            if pairs.shape[1:] == (2,) and pairs.dtype.kind in "if":
                return pairs
    return np.fromiter(values, object, len(values))


def _ids(ids: Column) -> Column:
    if ids.ndim == 1 and ids.dtype.kind == "f" and np.isfinite(ids).all() and (ids == ids.round()).all():
        ids = ids.astype(np.int64)
    if ids.dtype.kind == "O" and not any(map(is_gap, ids)):
        ids = np.array(list(map(str, ids)), TEXT)
    if ids.ndim > 1 or ids.dtype.kind not in "iT" or np.isnan(ids).any():
        raise DefinitionError(
            f'column "id" names the residents, so it takes whole numbers or texts, with no gaps; got {shown(ids)}'
        )
    ordered = np.sort(ids)
    twice = ordered[1:][ordered[1:] == ordered[:-1]]
    if len(twice):
        raise DefinitionError(f'column "id" must tell the residents apart; got {shown(twice[:1].tolist()[0])} twice')
    return ids


def _has_pandas_type(values: Any) -> bool:
    return hasattr(values, "isna") and not isinstance(values.dtype, np.dtype)


def _is_flag(values: Any) -> bool:
    return isinstance(next((value for value in values if not is_gap(value)), None), bool | np.bool_)
