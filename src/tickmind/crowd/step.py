"""One step of one group: habit, thresholds, and rounds in which the model's answers are checked against limits."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd.cohort import NONE, Cohort
from tickmind.crowd.groups import Group
from tickmind.crowd.memory import make_events
from tickmind.crowd.residents import Moment, Residents
from tickmind.crowd.state import CrowdState
from tickmind.crowd.stats import DayStats
from tickmind.crowd.table import Column
from tickmind.crowd.trigger import Trigger
from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError
from tickmind.lookup.batch import text_array
from tickmind.store.run import EventRow, Setup

_MAX_WORLD_KEYS = 256
_TURNED_DOWN, _LAST_ACTION = "turned_down", "last_action"
"""The features that a crowd fills in by itself."""

Indices = NDArray[np.intp]
Rounds = Generator[list[Cohort], None, None]
"""It yields each round's cohorts, and goes on once they are answered. It never waits, so its caller sets the order."""


@dataclass(frozen=True, slots=True)
class CrowdConfig:
    setup: Setup
    world: Callable[[Residents], Mapping[str, Any]] | None
    habit: Callable[[Residents], object] | None
    triggers: Sequence[Trigger]
    rounds: int
    personal: frozenset[str] = frozenset()
    """The decisions that are put as personal questions."""


class Undecided(NamedTuple):
    """Those who face a trigger's decision, and the actions that each has been refused."""

    trigger: int
    indices: Indices
    refused: NDArray[np.bool_]

    def among(self, picked: NDArray[np.bool_]) -> "Undecided":
        return Undecided(self.trigger, self.indices[picked], self.refused[picked])


class Step:
    def __init__(
        self, config: CrowdConfig, state: CrowdState, day: DayStats, events: list[EventRow], group: Group, step: int
    ) -> None:
        self._config, self._state, self._day, self._events, self._group = config, state, day, events, group
        self._moment = Moment(config.setup.seed, step, *divmod(step, config.setup.steps_per_day))
        self._people = partial(Residents, state.table, group, moment=self._moment)

    def begin(self) -> list[Undecided]:
        """The part that needs no model."""
        config, group = self._config, self._group
        if config.world:  # which components are merged depends on the order of work, so then the world sees nobody
            group.world = {}
            people = self._people(None if group.components is None else group.rows[:0])
            group.world = _read_world(people._call(config.world))
        for pool in group.pools:
            pool.renew(self._moment.day, self._moment.slot)
        if config.habit:
            self._people(None)._call(config.habit)
        return self._fire()

    def decide(self, waiting: list[Undecided]) -> Rounds:
        for round_number in range(self._config.rounds + 1):
            waiting = [each for each in waiting if len(each.indices)]
            if not waiting:
                return
            cohorts = [self._make_cohort(*each, round_number) for each in waiting]
            yield cohorts
            waiting = [self._settle(cohort, each) for cohort, each in zip(cohorts, waiting, strict=True)]

    def _fire(self) -> list[Undecided]:
        state, people, step = self._state, self._people(None), self._moment.step
        tiers, found = np.zeros(len(people), np.int8), []
        for number, trigger in enumerate(self._config.triggers):
            armed, fired_at = state.armed[number, people._index], state.fired_at[number, people._index]
            indices = trigger.fire(people[trigger.when], armed, fired_at, step).nonzero()[0]
            state.armed[number, people._index] = armed
            if len(indices):
                self._day.count_events(trigger, step - fired_at[indices])
                state.fired_at[number, people._rows[indices]] = step
                tiers[indices] = np.maximum(tiers[indices], 1 + trigger.major)
                found.append(Undecided(number, indices, np.zeros((len(indices), len(trigger.decision.actions)), bool)))
        self._day.tiers += np.bincount(tiers, minlength=3)
        return found

    def _make_cohort(self, number: int, indices: Indices, refused: NDArray[np.bool_], round_number: int) -> Cohort:
        """What has run out, or has been refused already, is not offered."""
        trigger, people = self._config.triggers[number], self._people(indices)
        decision, table, world = trigger.decision, self._state.table, self._group.world
        masks = trigger.allowed_for(people) & ~refused
        for index, action in enumerate(decision.actions):
            if action in trigger.takes:
                masks[:, index] &= people.left(trigger.takes[action][0]) >= trigger.amounts(action, people)
        fallback_only = round_number == self._config.rounds
        if fallback_only:  # the fallback should not pick an action that can be turned down
            free = masks & [action not in trigger.takes for action in decision.actions]
            masks = np.where(free.any(axis=1, keepdims=True), free, masks)
        personal = trigger.name in self._config.personal
        columns = {name: table[name][people._rows] for name in table} if personal or callable(decision.fallback) else {}
        columns |= {key: self._feature(key, number, people._rows, refused) for key in decision.features}
        world_features = frozenset(key for key in decision.features if key in world and key not in table)
        cells = decision._grid.locate_many(columns)
        rows = people._crowd_rows
        return Cohort(
            trigger,
            self._moment,
            round_number,
            rows,
            world,
            columns,
            world_features,
            cells,
            masks,
            refused,
            personal,
            fallback_only,
        )

    def _feature(self, key: str, number: int, rows: NDArray[np.intp], refused: NDArray[np.bool_]) -> Column:
        trigger = self._config.triggers[number]
        if key in self._state.table:
            return self._state.table[key][rows]
        if key in self._group.world:
            return np.full(len(rows), self._group.world[key])
        if key == _TURNED_DOWN:
            return np.asarray(refused.any(axis=1))
        if key == _LAST_ACTION:
            return np.asarray(np.array([*trigger.decision.actions, None], object)[self._state.last[number, rows]])
        raise DefinitionError(
            f'{trigger.name}: feature "{key}" is neither a column of the residents nor a key of the world'
        )

    def _settle(self, cohort: Cohort, undecided: Undecided) -> Undecided:
        """Acts on the answers that still hold. Returns those who were turned down."""
        trigger = cohort.trigger
        number, indices, _ = undecided
        people, chosen = self._people(indices), cohort.choices != NONE
        holds = ~chosen | trigger.allowed_for(people)[np.arange(len(indices)), cohort.choices]
        wanted: dict[str, NDArray[np.int64]] = {}
        for action, (limit, _) in trigger.takes.items():
            asking = holds & (cohort.choices == cohort.actions.index(action))
            wanted[limit] = wanted.get(limit, 0) + asking * trigger.amounts(action, people)
        for limit, amounts in wanted.items():
            if amounts.any():
                holds &= people.take(limit, amounts) | (amounts == 0)
        refused = cohort.refused.copy()
        refused[~holds, cohort.choices[~holds]] = True
        self._day.count_proposals(cohort, int(np.count_nonzero(chosen)), int(np.count_nonzero(~holds)))
        if cohort.fallback_only:
            cohort.choices[~holds], cohort.refused, holds[:] = NONE, refused, True
        acting = (holds & (cohort.choices != NONE)).nonzero()[0]
        if len(acting):
            self._state.last[number, people._rows[acting]] = cohort.choices[acting]
            if trigger.then:
                self._people(indices[acting])._call(
                    trigger.then, text_array(cohort.actions).take(cohort.choices[acting])
                )
        done = holds.nonzero()[0]
        self._day.count_choices(cohort, done)
        self._events += make_events(cohort, done, self._state.ids[people._rows[done]])
        return Undecided(number, indices, refused).among(~holds)


def _read_world(given: object) -> dict[str, Any]:
    world = checks.table(given, "what world returns", 0, _MAX_WORLD_KEYS)
    for key, value in world.items():
        world[key] = value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, str | int | float):
            raise DefinitionError(f'the world\'s "{key}" must be a text, a number or a truth value; got {shown(value)}')
    return world
