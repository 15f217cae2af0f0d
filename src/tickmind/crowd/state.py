"""All that a crowd carries from one step to the next, apart from its limits and its events."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray

from tickmind.crowd.cohort import NONE
from tickmind.crowd.table import Column, Table, pack
from tickmind.crowd.trigger import NEVER, Trigger


@dataclass(frozen=True, slots=True)
class CrowdState:
    table: Table
    ids: Column
    armed: NDArray[np.bool_]
    """By trigger and resident, as are the next two."""
    fired_at: NDArray[np.int32]
    last: NDArray[np.int8]
    """The action that each took the last time."""

    @classmethod
    def at_start(cls, table: Table, triggers: Sequence[Trigger]) -> Self:
        count = len(next(iter(table.values())))
        ids, shape = table["id"].copy() if "id" in table else np.arange(count), (len(triggers), count)
        return cls(table, ids, np.ones(shape, np.bool_), np.full(shape, NEVER, np.int32), np.full(shape, NONE, np.int8))

    @property
    def parts(self) -> dict[str, Table]:
        marks: Table = {"ids": self.ids, "armed": self.armed, "fired_at": self.fired_at, "last": self.last}
        return {"table": self.table, "marks": marks}

    def take(self, rows: NDArray[np.intp]) -> "CrowdState":
        """A copy of those residents."""
        table = {name: column[rows] for name, column in self.table.items()}
        return CrowdState(table, *(marks.take(rows, axis=-1) for marks in self.parts["marks"].values()))

    def copy(self) -> "CrowdState":
        return self.take(np.arange(len(self.ids)))

    def put(self, rows: NDArray[np.intp], some: "CrowdState") -> None:
        for name, column in self.table.items():
            column[rows] = some.table[name]
        self.armed[:, rows], self.fired_at[:, rows], self.last[:, rows] = some.armed, some.fired_at, some.last


def digest(table: Table, *more: object) -> str:
    hashed = hashlib.sha256(msgpack.encode(more))
    for piece in pack(dict(sorted(table.items()))):
        hashed.update(msgpack.encode(piece))
    return hashed.hexdigest()


def coarse_digest(table: Table) -> str:
    """The same on another CPU, whose `exp` or `sin` may differ in the last bit."""
    with np.errstate(over="ignore"):
        coarse = {name: column.astype(np.float32) for name, column in table.items() if column.dtype.kind == "f"}
    return digest(table | {name: np.where(np.isnan(column), np.nan, column) for name, column in coarse.items()})
