"""The order of steps for residents who move, and who perceive each other within a radius r at a speed of at most v.

Those at one step within r + v of each other take it together. One who is D steps ahead of another waits while they are
within r + (D + 1)v, since the other could still come that close. So a component that is released has the members
that it would have if all kept in step. The rule is that of AI Metropolis (Xie et al., 2024).
"""

from collections import deque
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from tickmind.crowd.groups import Group, Rows, split_by
from tickmind.crowd.table import Column
from tickmind.errors import DefinitionError
from tickmind.store.run import Space

_ROUNDING = 1 + 1e-6
_NOBODY = -1


class SpatialOrder:
    def __init__(self, space: Space, positions: Column, groups: Sequence[Group], step: int, *, free: bool) -> None:
        """If they are `free`, no district or limit ties one resident to another."""
        self._space, self._positions, self._groups, self._free = space, positions, groups, free
        count = len(positions)
        self._at = positions.astype(float)
        """Where each stood when their present step began."""
        if len(lost := np.flatnonzero(~np.isfinite(self._at).all(axis=1))):
            raise DefinitionError(f'row {lost[0]}: "{space.position}" must be finite; got {self._at[lost[0]].tolist()}')
        self._step, self._idle = np.full(count, step), np.ones(count, np.bool_)
        self._held_by, self._held_at = np.zeros(count, np.intp), np.full(count, _NOBODY)
        """Whom each was last found to wait for, and at which step that one was. Until it moves on, nothing changes."""
        self._group_of, self._district_of = np.empty(count, np.intp), np.empty(count, np.intp)
        for number, group in enumerate(groups):
            self._group_of[group.rows], self._district_of[group.rows] = number, group.district_of
        self._ready: deque[tuple[Group, int]] = deque()

    @property
    def reached(self) -> int:
        return int(self._step.min())

    def begin(self, horizon: int) -> tuple[Group, int] | None:
        while not self._ready:
            candidates = self._idle & (self._step[self._held_by] != self._held_at)
            if (step := int(self._step.min(initial=horizon, where=candidates))) >= horizon:
                return None
            self._release(step)
        return self._ready.popleft()

    def end(self, group: Group, step: int, rows: Rows) -> None:
        space, now_at = self._space, self._positions[rows]
        moved = np.abs(now_at - self._at[rows]).max(axis=1)
        if not (within_speed := moved <= space.speed * _ROUNDING).all():
            raise DefinitionError(
                f'row {rows[~within_speed][0]}: "{space.position}" changed by {moved[~within_speed][0]:g} in one step, '
                f"and the speed is {space.speed:g}; give space() a higher one"
            )
        self._at[rows], self._step[rows], self._idle[rows], self._held_at[rows] = now_at, step + 1, True, _NOBODY

    def _near(self, rows: Rows) -> tuple[Rows, Rows]:
        one, other = _pairs(KDTree(self._at[rows]), self._space.radius).T
        who, whom = np.concatenate((one, other)), np.concatenate((other, one))
        order = np.lexsort((whom, who))  # so that a sum over them rounds the same way whoever else is in the group
        return who[order], whom[order]

    def _release(self, step: int) -> None:
        rows = np.flatnonzero(self._idle & (self._step == step))
        tree = KDTree(self._at[rows])
        component_of = self._components(rows, tree)
        holder = np.full(len(rows), _NOBODY)
        held, laggards = self._held(tree, step)
        holder[component_of[held]] = laggards
        holder = holder[component_of]
        waits = holder != _NOBODY
        self._held_by[rows[waits]], self._held_at[rows[waits]] = holder[waits], self._step[holder[waits]]
        rows, component_of = rows[~waits], component_of[~waits]
        self._idle[rows] = False
        if len(rows) and self._free:
            self._ready.append((self._group(rows, component_of), step))
        elif len(rows):
            self._ready.extend((self._group(rows[indices], None), step) for indices in split_by(component_of))

    def _components(self, rows: Rows, tree: KDTree) -> Rows:
        units = np.arange(len(rows)) if self._free else np.unique(self._group_of[rows], return_inverse=True)[1]
        pairs = units[_pairs(tree, self._space.radius + self._space.speed)]
        if not len(pairs):
            return units
        links = coo_array((np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), (len(rows), len(rows)))
        return np.asarray(connected_components(links, directed=False)[1][units], np.intp)

    def _held(self, tree: KDTree, step: int) -> tuple[Rows, Rows]:
        """Indices in the tree, each with the row of one who lags behind and could come close."""
        laggards = np.flatnonzero(self._step < step)
        if not len(laggards):
            return laggards, laggards
        reach = self._space.radius + (step - self._step[laggards] + 1) * self._space.speed * _ROUNDING
        close = tree.query(self._at[laggards], p=np.inf)[0] <= reach
        found = tree.query_ball_point(self._at[laggards[close]], reach[close], p=np.inf)
        return np.fromiter(chain.from_iterable(found), np.intp), laggards[close].repeat(list(map(len, found)))

    def _group(self, rows: Rows, components: Rows | None) -> Group:
        joined = [] if self._free else np.unique(self._group_of[rows]).tolist()
        pools = [pool for number in joined for pool in self._groups[number].pools]
        return Group(
            rows,
            rows,
            self._district_of[rows],
            pools,
            self._groups[0].pool_index,
            near=self._near,
            components=components,
        )


def _pairs(tree: KDTree, distance: float) -> NDArray[np.intp]:
    return tree.query_pairs(distance, p=np.inf, output_type="ndarray")
