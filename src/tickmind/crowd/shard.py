"""Some groups of a crowd, each running as far as it can without the model. It reads no clock, so it can be replayed."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from tickmind.crowd.cohort import Cohort
from tickmind.crowd.groups import Group, Rows, split_by
from tickmind.crowd.state import CrowdState
from tickmind.crowd.stats import DayStats
from tickmind.crowd.step import CrowdConfig, Rounds, Step, Undecided
from tickmind.crowd.step_order import StepOrder
from tickmind.store.run import EventRow

_WORK_PER_CALL = 32  # steps and rounds in one go: some tens of milliseconds, after which the model must be fed
_RESIDENTS_PER_WORK_UNIT = 4096
_MAX_BUNDLES = 64


class ShardReport(NamedTuple):
    rounds: dict[int, list[Cohort]]
    """By the number under which each is to be given back."""
    events: list[EventRow]
    reached: int
    has_more: bool
    """It could go on with no answer."""


class _PendingStep(NamedTuple):
    group: Group
    step: int
    rows: Rows
    rounds: Rounds


class Shard:
    def __init__(self, config: CrowdConfig, state: CrowdState, day: DayStats, order: StepOrder) -> None:
        self._config, self._state, self._day, self._order = config, state, day, order
        self._waiting: dict[int, _PendingStep] = {}
        self._ready: deque[_PendingStep] = deque()
        self._events: list[EventRow] = []
        self._numbers = count()

    def advance(self, answered: Iterable[int], horizon: int) -> ShardReport:
        """Those rounds have been filled in. Nobody begins a step at or past the horizon."""
        self._ready.extend(self._waiting.pop(number) for number in answered)
        rounds, work_left = dict[int, list[Cohort]](), _WORK_PER_CALL
        while work_left > 0:
            if self._ready:
                pending = self._ready.popleft()
                if cohorts := next(pending.rounds, None):
                    number = next(self._numbers)
                    rounds[number] = cohorts
                    self._waiting[number] = pending
                else:
                    self._order.end(pending.group, pending.step, pending.rows)
                work_left -= 1
            elif begun := self._order.begin(horizon):
                self._begin_step(*begun)
                work_left -= len(begun[0].rows) // _RESIDENTS_PER_WORK_UNIT
            else:
                break
        events = self._events.copy()
        self._events.clear()  # in place, since the steps under way hold this list
        return ShardReport(rounds, events, self._order.reached, work_left <= 0)

    def _begin_step(self, group: Group, number: int) -> None:
        step = Step(self._config, self._state, self._day, self._events, group, number)
        for rows, waiting in _split_components(group, step.begin()):
            self._ready.append(_PendingStep(group, number, rows, step.decide(waiting)))


def _split_components(group: Group, waiting: list[Undecided]) -> Iterator[tuple[Rows, list[Undecided]]]:
    """Components do not wait for each other's answers. Many are bundled, or Python's overhead would cost more."""
    if group.components is None or not waiting:
        yield group.rows, waiting
        return
    deciding = np.unique(np.concatenate([group.components[each.indices] for each in waiting]))
    bundles = np.zeros(group.components.max() + 1, np.intp)
    bundles[deciding] = 1 + np.arange(len(deciding)) * _MAX_BUNDLES // len(deciding)
    bundle_of = bundles[group.components]
    for indices in split_by(bundle_of):
        yield group.rows[indices], [each.among(bundle_of[each.indices] == bundle_of[indices[0]]) for each in waiting]
