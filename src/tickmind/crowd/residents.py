"""What a crowd's callbacks are given."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tickmind.crowd import random_streams
from tickmind.crowd.groups import Group
from tickmind.crowd.limits import MAX_AMOUNT, Amounts, Pool
from tickmind.crowd.neighbours import Neighbours, Telling
from tickmind.crowd.table import Column, Table, assign
from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError

T = TypeVar("T")


class Moment(NamedTuple):
    seed: int
    step: int
    day: int
    slot: int


class Residents:
    """Some residents at one step. `people["wallet"]` is an array of theirs, and changes to it are kept.

    It is good only until the callback returns. No method blocks.
    """

    def __init__(
        self, table: Table, group: Group, indices: NDArray[np.intp] | None, moment: Moment, ties: Neighbours | None
    ) -> None:
        """`indices` picks from the group, and `None` takes it whole."""
        self.day, self.slot = moment.day, moment.slot
        """Both count from 0, and `slot` is the step of the day."""
        self.world: Mapping[str, Any] = group.world
        self.params: Mapping[str, NDArray[np.float64]] = {}
        """In `then`, each one's params."""
        self._table, self._group, self._moment, self._ties = table, group, moment, ties
        self._rows = rows = group.rows if indices is None else group.rows[indices]
        self._crowd_rows = group.crowd_rows if indices is None else group.crowd_rows[indices]
        self._district_of = group.district_of if indices is None else group.district_of[indices]
        self._index = _as_slice(rows)
        self._columns: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<{len(self):,} residents on day {self.day}, slot {self.slot}: {', '.join(self._table)}>"

    def __getitem__(self, name: str) -> Column:
        if (column := self._columns.get(name)) is None:
            if name not in self._table:
                raise DefinitionError(f"the residents have no column {shown(name)}; they have {', '.join(self._table)}")
            if self._ties:
                self._ties.keep(name)
            column = self._columns[name] = self._table[name][self._index]
        return column

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        if values is not (column := self[name]):
            assign(name, column, values)

    def random(self, purpose: str = "") -> NDArray[np.float64]:
        """From 0 to below 1 for each. It depends on the seed, the resident, the step and the purpose alone."""
        return random_streams.uniform(self._crowd_rows, self._moment.seed, self._moment.step, "own", purpose)

    def near(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Who among these people perceives whom, as two arrays of indices, by where they stood as the step began."""
        if self._group.near is None:
            raise DefinitionError("near() needs positions and a radius; give them with crowd.space()")
        return self._group.near(self._rows)

    def around(
        self, column: str, value: Hashable = None, *, total: bool = False, alone: float = 0.0
    ) -> NDArray[np.float64]:
        """For each, the weighted mean of that column over their neighbours, as it was at the step before.

        With a `value`, it is the share of neighbours who have that. `total` gives the sum in place of the mean.
        Neighbours with a gap are left out, and one who has no other neighbours gets `alone`.
        """
        sums, weights = self._neighbours("around").sums(column, value)
        rows = _as_slice(self._crowd_rows)
        if total:
            return sums[rows].copy()
        means = np.full(len(self), alone, float)
        return np.asarray(np.divide(sums[rows], weights[rows], out=means, where=weights[rows] > 0))

    def tell(self, text: str | ArrayLike, who: ArrayLike = True) -> None:
        """Those for whom `who` is true say that, or each their own text. It enters their neighbours' memories."""
        try:
            indices = np.flatnonzero(np.broadcast_to(np.asarray(who, bool), len(self)))
            texts = np.broadcast_to(np.asarray(text, object), len(self))[indices]
        except ValueError:
            raise DefinitionError(
                f"tell takes one text or {len(self)}, and then one truth value or {len(self)}; "
                f"got {shown(text)} and {shown(who)}"
            ) from None
        for each in dict.fromkeys(texts.tolist()):
            checks.text(each, "what a resident tells")
        self._neighbours("tell").told.append(Telling(self._crowd_rows[indices], texts))

    def left(self, limit: str) -> Amounts:
        """For each, what is left of the limit in their district."""
        if pool := self._group.pool_of_all(limit):
            return np.full(len(self), pool.left)
        left = np.zeros(len(self), np.int64)
        for pool, users in self._pools(limit):
            left[users] = pool.left
        return left

    def take(self, limit: str, amounts: ArrayLike = 1) -> NDArray[np.bool_]:
        """Who got their whole amount, at random if there is too little. One who asks for nothing gets `False`."""
        wanted, granted = self._amounts(limit, amounts), np.zeros(len(self), np.bool_)
        common = self._group.pool_of_all(limit)
        for pool, users in [(common, None)] if common else self._pools(limit):
            (some,) = (wanted if users is None else wanted * users).nonzero()
            if len(some):
                granted[some] = pool.grant(wanted[some], partial(self._lots, limit, some))
        return granted

    def give(self, limit: str, amounts: ArrayLike = 1) -> None:
        """Adds to what is left: a place that is given up, a delivery, a payment."""
        given = self._amounts(limit, amounts)
        if pool := self._group.pool_of_all(limit):
            pool.left += int(given.sum())
            return
        pools = [(pool, int(given[users].sum())) for pool, users in self._pools(limit)]
        if sum(amount for _, amount in pools) != given.sum():
            raise DefinitionError(f'a resident gave to "{limit}", which their district does not have')
        for pool, amount in pools:
            pool.left += amount

    def _lots(self, limit: str, indices: NDArray[np.intp]) -> NDArray[np.uint64]:
        return random_streams.random_bits(self._crowd_rows[indices], self._moment.seed, self._moment.step, "lot", limit)

    def _neighbours(self, method: str) -> Neighbours:
        if self._ties is None:
            raise DefinitionError(f"{method}() needs ties; give them with crowd.connect()")
        return self._ties

    def _pools(self, limit: str) -> list[tuple[Pool, NDArray[np.bool_]]]:
        return self._group.pool_index.split(limit, self._group.pools, self._district_of)

    def _amounts(self, limit: str, amounts: ArrayLike) -> Amounts:
        given = np.asarray(amounts)
        kind = given.dtype.kind
        is_whole = kind in "biu" or (kind == "f" and (given == given.round()).all())
        if not is_whole or given.shape not in ((), (len(self),)) or (kind != "b" and given.min(initial=0) < 0):
            expected = f"a whole number that is not negative, or {len(self)} of them"
            raise DefinitionError(f'an amount of "{limit}" must be {expected}; got {shown(amounts)}')
        if kind != "b" and given.sum(dtype=float) * (1 if given.ndim else len(self)) > MAX_AMOUNT:
            raise DefinitionError(f'the amounts of "{limit}" add up to more than {MAX_AMOUNT:,}, which is the limit')
        return given.astype(np.int64, copy=False) if given.ndim else np.full(len(self), given, np.int64)

    def _call(self, callback: Callable[..., T], *arguments: object) -> T:
        """Calls it on these residents. Rows that are not contiguous were copied out, so they are written back."""
        result = callback(self, *arguments)
        if not isinstance(self._index, slice):
            for name, column in self._columns.items():
                self._table[name][self._index] = column
        return result


def _as_slice(rows: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    """If those ascending rows are contiguous, so that no copy is made."""
    is_contiguous = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
    return slice(rows[0], rows[-1] + 1) if is_contiguous else rows
