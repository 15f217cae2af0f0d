"""The residents' columns: read from what users bring, and packed for a checkpoint."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError
from tickmind.store.run import Piece

MAX_RESIDENTS = 50_000_000
MAX_COLUMNS = 1024
_PIECE = 2**17

Column = NDArray[Any]
Table = dict[str, Column]


def read_table(given: Any) -> Table:
    """A copy. Texts get a type of no fixed width, since NumPy's usual one would cut a longer text short in silence."""
    if not hasattr(given, "keys"):
        raise DefinitionError(
            f"residents must map names to columns, as a dict or a data frame does; got {shown(given)}"
        )
    named = checks.table({name: given[name] for name in given.keys()}, "residents", 1, MAX_COLUMNS)  # noqa: SIM118
    table = {name: _column(name, values) for name, values in named.items()}
    lengths = {name: len(column) for name, column in table.items()}
    if len(set(lengths.values())) > 1:
        raise DefinitionError(f"the residents' columns must all have the same length; got {shown(lengths)}")
    checks.count(len(next(iter(table.values()))), "the number of residents", 1, MAX_RESIDENTS)
    if (ids := table.get("id")) is not None:
        if ids.ndim > 1 or ids.dtype.kind not in "iT":
            raise DefinitionError(f'column "id" must hold whole numbers or texts; got {shown(ids[:3].tolist())}')
        ordered = np.sort(ids)
        twice = ordered[1:][ordered[1:] == ordered[:-1]]
        if len(twice):
            raise DefinitionError(
                f'column "id" must tell the residents apart; got {shown(twice[:1].tolist()[0])} twice'
            )
    return table


def _column(name: str, values: Any) -> Column:
    expected = f'column "{name}" must hold numbers, truth values or texts, one kind and one for each resident'
    try:
        column = np.array(values)
    except ValueError:
        raise DefinitionError(f"{expected}; got {shown(values)}") from None
    if column.ndim == 1 and column.dtype.kind in "UO":
        if odd := [value for value in values if not isinstance(value, str)]:
            raise DefinitionError(f"{expected}; got {shown(odd[0])} in it")
        return column.astype(StringDType())
    if column.dtype.kind not in "biufT" or not column.ndim or column.shape[1:] not in ((), (2,)):
        raise DefinitionError(f"{expected}; got {shown(values)}")
    is_whole = column.dtype.kind in "iu"
    return column.astype(np.int64, copy=False) if is_whole else column  # so that a sum does not wrap round


def pack(table: Mapping[str, Column]) -> Iterator[Piece]:
    """In pieces, since a large crowd's column would fit neither twice in memory nor in one of SQLite's values."""
    for name, column in table.items():
        flat = column.reshape(-1)
        for start in range(0, max(len(flat), 1), _PIECE):
            values, texts = flat[start : start + _PIECE], dict[str, int]()
            if is_text := column.dtype.kind == "T":
                values = np.fromiter((texts.setdefault(text, len(texts)) for text in values.tolist()), "<u4")
            little = values.astype(values.dtype.newbyteorder("<"), copy=False)
            yield Piece(name, column.shape, little.dtype.str, little.tobytes(), list(texts) if is_text else None)


def unpack(pieces: Iterable[Piece]) -> Iterator[tuple[str, Column]]:
    for (name, shape), own in groupby(pieces, lambda piece: (piece.name, piece.shape)):
        yield name, np.concatenate(list(map(_values, own))).reshape(shape)


def _values(piece: Piece) -> Column:
    values = np.frombuffer(piece.data, piece.dtype)
    return values if piece.texts is None else np.array(piece.texts, StringDType())[values]
