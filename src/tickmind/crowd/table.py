"""The residents' columns, and how they are packed for a checkpoint."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError
from tickmind.store.run import Piece

TEXT = StringDType(na_object=np.nan)
"""It has no fixed width, since NumPy's usual type would cut a longer text short in silence. A gap is NaN."""
_PIECE = 2**17
_KINDS = {"b": "truth values", "i": "whole numbers", "T": "texts", "M": "dates", "m": "durations"}

Column = NDArray[Any]
Table = dict[str, Column]


def column_name(table: Table, name: object, field: str) -> str:
    if not isinstance(name, str) or name not in table:
        raise DefinitionError(f"{field} must name a column out of {', '.join(table)}; got {shown(name)}")
    return name


def assign(name: str, column: Column, values: Any) -> None:
    try:
        np.copyto(column, np.asarray(values), "unsafe" if _is_text_as_objects(column, values) else "same_kind")
    except (TypeError, ValueError):
        kind = _KINDS.get(column.dtype.kind, "numbers")
        raise DefinitionError(
            f'column "{name}" began with {kind}, so it takes one of those or {len(column)}; got {shown(values)}'
        ) from None


def is_gap(value: object) -> bool:
    """Whether it is one of the ways in which Python, NumPy and pandas write a missing value."""
    if isinstance(value, float | np.floating | np.datetime64):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def gaps(column: Column) -> NDArray[np.bool_]:
    if column.dtype.kind in "fTMm":
        missing = np.isnan(column)
        return np.asarray(missing if missing.ndim == 1 else missing.any(axis=1))
    if column.dtype.kind == "O":
        return np.fromiter(map(is_gap, column), np.bool_, len(column))
    return np.zeros(len(column), np.bool_)


def labels(column: Column) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct values in order, with `None` last for gaps, and the place of each row's value among them."""
    missing = gaps(column)
    names, places = np.unique(column[~missing], return_inverse=True)
    place_of = np.full(len(column), len(names), np.intp)
    place_of[~missing] = places
    return [*names.tolist(), *[None] * bool(missing.any())], place_of


def pack(table: Mapping[str, Column]) -> Iterator[Piece]:
    """In pieces, since a large crowd's column would fit neither twice in memory nor in one of SQLite's values.

    A column of Python objects is left out.
    """
    for name, column in table.items():
        if column.dtype.hasobject and column.dtype.kind != "T":
            continue
        flat = column.reshape(-1)
        for start in range(0, max(len(flat), 1), _PIECE):
            values, texts = flat[start : start + _PIECE], None
            if column.dtype.kind == "T":
                numbers: dict[str, int] = {}
                values = np.fromiter((numbers.setdefault(text, len(numbers)) for text in values.tolist()), "<u4")
                texts = [None if is_gap(text) else text for text in numbers]
            little = values.astype(values.dtype.newbyteorder("<"), copy=False)
            yield Piece(name, column.shape, little.dtype.str, little.tobytes(), texts)


def unpack(pieces: Iterable[Piece]) -> Iterator[tuple[str, Column]]:
    for (name, shape), own in groupby(pieces, lambda piece: (piece.name, piece.shape)):
        yield name, np.concatenate(list(map(_values, own))).reshape(shape)


def _values(piece: Piece) -> Column:
    values = np.frombuffer(piece.data, piece.dtype)
    if piece.texts is None:
        return values
    return np.array([np.nan if text is None else text for text in piece.texts], TEXT).take(values)


def _is_text_as_objects(column: Column, values: Any) -> bool:
    """pandas hands texts over in that form."""
    if column.dtype.kind != "T" or (given := np.asarray(values)).dtype.kind != "O":
        return False
    return all(isinstance(value, str | float) for value in given.flat)
