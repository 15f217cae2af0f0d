"""Districts that share no limit have nothing to do with each other for a day."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd.limits import Limits, Pool, PoolIndex
from tickmind.crowd.table import labels

if TYPE_CHECKING:
    from tickmind.crowd.state import CrowdState

Rows = NDArray[np.intp]


@dataclass(slots=True, eq=False)
class Group:
    """Residents who take a step together: those of districts that are joined by limits, or who are near each other."""

    rows: Rows
    """In the table at hand, ascending."""
    crowd_rows: Rows
    """Their rows in the whole crowd, on which their random streams depend."""
    district_of: Rows
    pools: list[Pool]
    pool_index: PoolIndex
    world: Mapping[str, Any] = field(default_factory=dict)
    near: Callable[[Rows], tuple[Rows, Rows]] | None = None
    components: Rows | None = None
    """Each resident's connected component, if independent ones were merged only to save calls of the habit."""
    _common_pools: dict[str, Pool | None] = field(default_factory=dict, init=False)

    def pool_of_all(self, limit: str) -> Pool | None:
        """The pool of that name, if all of the group draw on the same one. That is the usual case, and far quicker."""
        if not isinstance(limit, str) or limit not in self._common_pools:
            pools = self.pool_index.split(limit, self.pools, self.district_of)
            self._common_pools[limit] = next((pool for pool, users in pools if users.all()), None)
        return self._common_pools[limit]


def form_groups(state: "CrowdState", by: str | None, limits: Limits) -> tuple[list[Group], list[Pool]]:
    """Returns the groups, and the pools whose districts have no residents."""
    names, district_of = ([None], np.zeros(len(state.ids), np.intp)) if by is None else labels(state.table[by])
    number_of: dict[Hashable, int] = {name: number for number, name in enumerate(names)}
    leader = np.arange(len(names))
    members = []
    for pool in limits.pools:
        if pool.districts is None:
            members.append(list(number_of.values()))
        else:
            members.append([number_of[name] for name in pool.districts if name in number_of])
    for joined in members:
        if len(joined) > 1 and len(leaders := np.unique(leader[joined])) > 1:
            leader[np.isin(leader, leaders)] = leaders[0]
    pools: dict[int, list[Pool]] = {}
    for pool, joined in zip(limits.pools, members, strict=True):
        pools.setdefault(int(leader[joined[0]]) if joined else -1, []).append(pool)
    pool_index = PoolIndex(limits.pools, members, len(names))
    group_of = leader[district_of]
    groups = []
    for rows in split_by(group_of):
        own_pools = pools.get(int(group_of[rows[0]]), [])
        groups.append(Group(rows, rows, district_of[rows], own_pools, pool_index))
    return groups, pools.get(-1, [])


def split_by(keys: Rows) -> list[Rows]:
    """For each key, the indices that have it."""
    order = keys.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
