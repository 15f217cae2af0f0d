"""The order of steps: which group may take which step next."""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from tickmind.crowd.groups import Group, Rows
from tickmind.crowd.limits import Limits
from tickmind.crowd.state import CrowdState
from tickmind.store.run import Setup


class StepOrder(Protocol):
    @property
    def reached(self) -> int:
        """The step before which all have finished."""

    def begin(self, horizon: int) -> tuple[Group, int] | None:
        """A group that may take a step below the horizon, and that step."""

    def end(self, group: Group, step: int, rows: Rows) -> None:
        """Notes that those rows of the group have finished the step."""


def step_order(setup: Setup, state: CrowdState, groups: Sequence[Group], limits: Limits, step: int) -> StepOrder:
    if setup.space is None:
        return IndependentOrder(groups, step)
    from tickmind.crowd.space import SpatialOrder  # only such a crowd needs SciPy

    free = setup.by is None and not limits.pools
    return SpatialOrder(setup.space, state.table[setup.space.position], groups, step, free=free)


class IndependentOrder:
    """Groups that share nothing never wait for each other.

    The one that has just finished a step goes on, since its columns are in the CPU's cache.
    """

    def __init__(self, groups: Sequence[Group], step: int) -> None:
        self._ready = [(group, step) for group in reversed(groups)]
        self._parked: list[tuple[Group, int]] = []
        self._at = Counter({step: len(groups)})
        self.reached = step

    def begin(self, horizon: int) -> tuple[Group, int] | None:
        if self._parked and self._parked[0][1] < horizon:  # all stand at the last horizon
            self._ready[:0], self._parked = reversed(self._parked), []
        while self._ready and self._ready[-1][1] >= horizon:
            self._parked.append(self._ready.pop())
        return self._ready.pop() if self._ready else None

    def end(self, group: Group, step: int, rows: Rows) -> None:
        self._ready.append((group, step + 1))
        self._at.update({step: -1, step + 1: 1})
        if not self._at[self.reached]:
            del self._at[self.reached]
            self.reached += 1
