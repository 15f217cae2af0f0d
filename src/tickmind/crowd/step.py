"""One step of one group: habit, thresholds, and rounds in which the model's answers are checked against limits."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd.cohort import NONE, Cohort, Indices, locate
from tickmind.crowd.groups import Group
from tickmind.crowd.memory import make_events
from tickmind.crowd.neighbours import Neighbours
from tickmind.crowd.residents import Moment, Residents
from tickmind.crowd.state import CrowdState
from tickmind.crowd.stats import DayStats
from tickmind.crowd.table import Column, is_gap
from tickmind.crowd.trigger import Trigger
from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError
from tickmind.lookup.batch import text_array
from tickmind.store.run import EventRow, Setup

_MAX_WORLD_KEYS = 256
_TURNED_DOWN, _LAST_ACTION = "turned_down", "last_action"
"""The features that a crowd fills in by itself."""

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
    world_changes: Mapping[str, Any] = field(default_factory=dict)
    """What interventions have laid over the world."""
    neighbours: Neighbours | None = None
    audited: Mapping[str, int] = field(default_factory=dict)
    """By decision, how many of its questions are kept for the day's audit."""
    hashes_questions: bool = False
    keeps_events: bool = True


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
        self._people = partial(Residents, state.table, group, moment=self._moment, ties=config.neighbours)

    def begin(self) -> list[Undecided]:
        """The part that needs no model."""
        self._look_at_world()
        for pool in self._group.pools:
            pool.renew(self._moment.day, self._moment.slot)
        if self._config.habit:
            self._people(None)._call(self._config.habit)
        return self._fire()

    def survey(self, number: int, indices: Indices) -> Cohort:
        """That trigger's question to those residents, ahead of the step."""
        self._look_at_world()
        actions = self._config.triggers[number].decision.actions
        return self._make_cohort(number, indices, np.zeros((len(indices), len(actions)), np.bool_), 0)

    def decide(self, waiting: list[Undecided]) -> Rounds:
        for round_number in range(self._config.rounds + 1):
            waiting = [each for each in waiting if len(each.indices)]
            if not waiting:
                return
            cohorts = [self._make_cohort(*each, round_number) for each in waiting]
            if round_number == 0:
                for cohort, each in zip(cohorts, waiting, strict=True):
                    self._note_questions(cohort, each.indices)
            yield cohorts
            pairs = enumerate(zip(cohorts, waiting, strict=True))
            waiting = [self._settle(cohort, each, is_first=not place) for place, (cohort, each) in pairs]

    def _look_at_world(self) -> None:
        config, group = self._config, self._group
        group.world = {}
        if config.world:  # which components are merged depends on the order of work, so then the world sees nobody
            people = self._people(None if group.components is None else group.rows[:0])
            group.world = read_world(people._call(config.world))
        group.world = {**group.world, **config.world_changes}

    def _fire(self) -> list[Undecided]:
        state, people, step = self._state, self._people(None), self._moment.step
        found, by_tier = [], (list[Indices](), list[Indices]())
        for number, trigger in enumerate(self._config.triggers):
            if not trigger.is_due(step):
                continue
            armed, fired_at = state.armed[number][people._index], state.fired_at[number][people._index]
            (indices,) = trigger.fire(people, armed, fired_at, step).nonzero()
            if not isinstance(people._index, slice):
                state.armed[number][people._index] = armed
            if len(indices):
                self._day.count_events(trigger, step - fired_at[indices])
                state.fired_at[number][people._rows[indices]] = step
                by_tier[trigger.major].append(indices)
                found.append(Undecided(number, indices, np.zeros((len(indices), len(trigger.decision.actions)), bool)))
        self._day.count_tiers(len(people), *by_tier)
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
        needed = table if personal or callable(decision.fallback) else trigger.profile
        columns = {name: table[name][people._rows] for name in needed}
        columns |= {key: self._feature(key, number, people._rows, refused) for key in decision.features}
        world_features = frozenset(key for key in decision.features if key in world and key not in table)
        cells, missing = locate(decision._grid, columns)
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
            missing,
            masks,
            refused,
            personal,
            fallback_only,
        )

    def _note_questions(self, cohort: Cohort, indices: Indices) -> None:
        """For a later replay to compare, and for the day's audit."""
        if self._config.hashes_questions:
            left = [self._people(indices).left(limit) for limit, _ in cohort.trigger.takes.values()]
            self._day.add_questions(self._moment.step, cohort.hash(*left))
        if size := self._config.audited.get(cohort.trigger.name):
            self._day.add_to_sample(cohort, size, partial(self._isolate, cohort, indices))

    def _isolate(self, cohort: Cohort, indices: Indices, index: int) -> Cohort:
        """One resident's question with all of their columns, so that it can be put as a personal one."""
        alone, rows = cohort.part(np.array([index])), self._group.rows[indices[index : index + 1]]
        alone.columns = {name: column[rows] for name, column in self._state.table.items()} | alone.columns
        return alone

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

    def _settle(self, cohort: Cohort, undecided: Undecided, *, is_first: bool) -> Undecided:
        """Acts on the answers that still hold. Returns those who were turned down."""
        trigger = cohort.trigger
        number, indices, _ = undecided
        people, chosen = self._people(indices), cohort.choices != NONE
        holds = ~cohort.is_turned_down
        if trigger.allowed and not is_first:  # an earlier decision of the round may have changed what is allowed
            holds &= ~chosen | trigger.allowed_for(people)[np.arange(len(indices)), cohort.choices]
        wanted: dict[str, NDArray[np.int64]] = {}
        for action, (limit, _) in trigger.takes.items():
            asking = holds & (cohort.choices == cohort.actions.index(action))
            wanted[limit] = wanted.get(limit, 0) + asking * trigger.amounts(action, people)
        for limit, amounts in wanted.items():
            if np.count_nonzero(amounts):
                holds &= people.take(limit, amounts) | (amounts == 0)
        refused, (lost,) = cohort.refused, (~holds).nonzero()
        if len(lost):
            refused = refused.copy()
            refused[lost, cohort.choices[lost]] = True
        self._day.count_proposals(cohort, int(np.count_nonzero(chosen)), len(lost))
        if cohort.fallback_only:
            cohort.choices[~holds], cohort.refused, holds[:] = NONE, refused, True
        acting = (holds & (cohort.choices != NONE)).nonzero()[0]
        if len(acting):
            self._state.last[number, people._rows[acting]] = cohort.choices[acting]
            if trigger.then:
                actors = self._people(indices[acting])
                actors.params = dict(zip(trigger.decision.params, cohort.params[acting].T, strict=True))
                actors._call(trigger.then, text_array(cohort.actions).take(cohort.choices[acting]))
        done = holds.nonzero()[0]
        self._day.count_choices(cohort, done)
        if self._config.keeps_events:
            self._events += make_events(cohort, done, self._state.ids[people._rows[done]])
        return Undecided(number, indices, refused).among(~holds)


def read_world(given: object) -> dict[str, Any]:
    """A missing value becomes `None`."""
    world = checks.table(given, "the world", 0, _MAX_WORLD_KEYS)
    for key, value in world.items():
        if type(value) is str:
            continue
        world[key] = value = None if is_gap(value) else value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, str | int | float | None):
            raise DefinitionError(f'the world\'s "{key}" must be a text, a number or a truth value; got {shown(value)}')
    return world
