"""Limits on what residents can take, such as stock or road space, and how they are shared out fairly."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError

MAX_AMOUNT = 2**53

T = TypeVar("T")
Renews = Literal["never", "day", "step"]
Capacity = int | Callable[[int, int], int]
Amounts = NDArray[np.int64]


@dataclass(slots=True, eq=False)
class Pool:
    """One limit, as some districts share it."""

    name: str
    capacity: Capacity
    districts: tuple[Hashable, ...] | None
    renews: Renews
    number: int
    left: int = 0
    taken: int = 0
    """Today, as is the next."""
    refused: int = 0
    renewed_at: tuple[int, int] | None = None

    def renew(self, day: int, slot: int) -> None:
        """Once in a step, so that what an intervention gives is not undone."""
        is_due = self.renews == "step" or (slot == 0 and (self.renews == "day" or day == 0))
        if is_due and self.renewed_at != (day, slot):
            self.renewed_at = day, slot
            capacity = self.capacity(day, slot) if callable(self.capacity) else self.capacity
            capacity = int(capacity) if isinstance(capacity, float) and not capacity % 1 else capacity
            self.left = checks.count(capacity, f'the capacity of "{self.name}"', 0, MAX_AMOUNT)

    def grant(self, amounts: Amounts, draw_lots: Callable[[], NDArray[np.uint64]]) -> NDArray[np.bool_]:
        """In order of their lots. Each gets all or nothing, and one who asks too much does not block the next."""
        granted = np.ones(len(amounts), np.bool_)
        if (total := int(amounts.sum())) > self.left:
            waiting, left = draw_lots().argsort(), self.left
            granted[:] = False
            waiting = waiting[amounts[waiting] <= left]
            while len(waiting):
                served = int(amounts[waiting].cumsum().searchsorted(left, "right"))
                granted[waiting[:served]] = True
                left -= int(amounts[waiting[:served]].sum())
                waiting = waiting[served:]
                waiting = waiting[amounts[waiting] <= left]
            total = self.left - left
        self.left -= total
        self.taken += total
        self.refused += len(granted) - int(np.count_nonzero(granted))
        return granted


class Limits:
    def __init__(self) -> None:
        self.pools: list[Pool] = []
        self._by_name: dict[str, list[Pool]] = {}
        self._covered: dict[str, set[Hashable]] = {}
        """The districts that have a limit of each name. `None` stands for all."""

    def add(self, name: str, capacity: Capacity, districts: Sequence[Hashable] | None, renews: Renews) -> None:
        name = checks.text(name, "a limit's name")
        if not callable(capacity):
            capacity = checks.count(capacity, f'the capacity of "{name}"', 0, MAX_AMOUNT)
        if renews not in get_args(Renews):
            raise DefinitionError(f'"{name}" renews "never", each "day" or each "step"; got {shown(renews)}')
        among = None if districts is None else checks.items(districts, f'the districts of "{name}"', 10**6)
        if not all(isinstance(district, Hashable) for district in among or ()):
            raise DefinitionError(f'the districts of "{name}" must be a flat list; got {shown(districts)}')
        covered, covers = self._covered.setdefault(name, set()), {None} if among is None else set(among)
        if covered and (None in covered or None in covers or not covers.isdisjoint(covered)):
            raise DefinitionError(f'"{name}" has two limits for one district; give each its own districts')
        covered |= covers
        pool = Pool(name, capacity, among, renews, len(self.pools))
        self.pools.append(pool)
        self._by_name.setdefault(name, []).append(pool)

    def copy(self) -> "Limits":
        copied = Limits()
        copied.pools = [replace(pool) for pool in self.pools]
        copied._by_name = {name: [copied.pools[pool.number] for pool in own] for name, own in self._by_name.items()}
        copied._covered = {name: set(districts) for name, districts in self._covered.items()}
        return copied

    def named(self, name: object) -> list[Pool]:
        return _look_up(self._by_name, name)


class PoolIndex:
    """Which pool of each name each district, by its number, draws on."""

    def __init__(self, pools: Sequence[Pool], members: Sequence[list[int]], districts: int) -> None:
        self._pool_of = {name: np.full(districts, -1) for name in dict.fromkeys(pool.name for pool in pools)}
        for pool, own in zip(pools, members, strict=True):
            self._pool_of[pool.name][own] = pool.number

    def split(self, name: str, pools: list[Pool], district_of: NDArray[Any]) -> list[tuple[Pool, NDArray[np.bool_]]]:
        """Each of the pools of that name, and who among residents of those districts may use it."""
        pool_of = _look_up(self._pool_of, name)[district_of]
        return [(pool, pool_of == pool.number) for pool in pools if pool.name == name]


def _look_up(by_name: Mapping[str, T], name: object) -> T:
    if not isinstance(name, str) or name not in by_name:
        raise DefinitionError(f"there is no limit {shown(name)}; the limits are {shown(list(by_name))}")
    return by_name[name]
