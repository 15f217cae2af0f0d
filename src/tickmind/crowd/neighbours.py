"""What residents see of their neighbours in one step, and what they tell them."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd.table import Column, Table, column_name
from tickmind.decision.checks import shown
from tickmind.decision.features import plain_value
from tickmind.errors import DefinitionError

if TYPE_CHECKING:
    from tickmind.crowd.network import SocialNetwork


class Telling(NamedTuple):
    rows: NDArray[np.intp]
    """In the whole crowd."""
    texts: NDArray[np.object_]


class Neighbours:
    """It shows the whole crowd's columns as they were when the step began, whichever group goes first."""

    def __init__(self, network: "SocialNetwork", table: Table, *, is_live: bool) -> None:
        """A table `is_live` if the step changes it. On Ray it changes the actor's own copy."""
        self.network, self.table, self._is_live = network, table, is_live
        self.told: list[Telling] = []
        self._before: Table = {}
        self._results: dict[Hashable, tuple[NDArray[np.float64], NDArray[np.float64]]] = {}

    def keep(self, name: str) -> None:
        """To be called before a callback gets that column. Only those are copied."""
        if self._is_live and name not in self._before:
            self._before[name] = self.table[name].copy()

    def sums(self, name: str, value: Hashable) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For each resident, the weighted sum of the neighbours' values, and the weight of those who have one."""
        if not isinstance(value := plain_value(value), str | int | float | None):
            raise DefinitionError(f"around takes one value of the column; got {shown(value)}")
        if (name, value) not in self._results:
            self.keep(column_name(self.table, name, "around"))
            self._results[name, value] = self._sum(name, self._before.get(name, self.table[name]), value)
        return self._results[name, value]

    def _sum(self, name: str, column: Column, value: Hashable) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        if column.ndim > 1 or (value is None and column.dtype.kind not in "bif"):
            raise DefinitionError(
                f'"{name}" holds {shown(column[:2].tolist())}, which have no mean; '
                f'for the share of neighbours with one value, write around("{name}", value)'
            )
        if value is not None and isinstance(value, str) != (column.dtype.kind == "T") and column.dtype.kind != "O":
            raise DefinitionError(f'"{name}" holds {shown(column[:2].tolist())}, so nobody has {shown(value)}')
        values = column if value is None else column == value
        if column.dtype.kind not in "fT" or not (missing := np.isnan(column)).any():
            return self.network.sums((name, value), values), self.network.weights
        sums = self.network.sums((name, value), np.where(missing, 0, values))
        return sums, self.network.sums(name, ~missing)
