"""One step of one group: habit, thresholds, and rounds in which the model proposes and the limits dispose."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd.ask import NONE, Ask
from tickmind.crowd.groups import Group
from tickmind.crowd.memory import recount
from tickmind.crowd.residents import Moment, Residents
from tickmind.crowd.state import State
from tickmind.crowd.table import Column
from tickmind.crowd.tally import Day
from tickmind.crowd.trigger import Trigger
from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError
from tickmind.lookup.sheet import text_array
from tickmind.store.run import EventRow, Setup

_MAX_WORLD_KEYS = 256
_TURNED_DOWN, _LAST_ACTION = "turned_down", "last_action"
"""The features that a crowd fills in by itself."""

Places = NDArray[np.intp]
Rounds = Generator[list[Ask], None, None]
"""It yields each round's asks, and goes on once they are filled in. It never waits, so its driver sets the order."""


@dataclass(frozen=True, slots=True)
class Rules:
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
    places: Places
    refused: NDArray[np.bool_]

    def among(self, picked: NDArray[np.bool_]) -> "Undecided":
        return Undecided(self.trigger, self.places[picked], self.refused[picked])


class Step:
    def __init__(self, rules: Rules, state: State, day: Day, events: list[EventRow], group: Group, step: int) -> None:
        self._rules, self._state, self._day, self._events, self._group = rules, state, day, events, group
        self._moment = Moment(rules.setup.seed, step, *divmod(step, rules.setup.steps_per_day))
        self._people = partial(Residents, state.table, group, moment=self._moment)

    def live(self) -> list[Undecided]:
        """The part that needs no model."""
        rules, group = self._rules, self._group
        if rules.world:  # who comes with a group of strangers depends on the order of work, so the world sees none
            group.world = {}
            group.world = _read_world(self._people(None if group.parts is None else group.rows[:0])._visit(rules.world))
        for pool in group.pools:
            pool.renew(self._moment.day, self._moment.slot)
        if rules.habit:
            self._people(None)._visit(rules.habit)
        return self._fire()

    def decide(self, waiting: list[Undecided]) -> Rounds:
        for turn in range(self._rules.rounds + 1):
            if not (waiting := [each for each in waiting if len(each.places)]):
                return
            yield (asks := [self._ask(*each, turn) for each in waiting])
            waiting = [self._settle(ask, each) for ask, each in zip(asks, waiting, strict=True)]

    def _fire(self) -> list[Undecided]:
        state, people, step = self._state, self._people(None), self._moment.step
        tiers, found = np.zeros(len(people), np.int8), []
        for number, trigger in enumerate(self._rules.triggers):
            armed, fired_at = state.armed[number, people._index], state.fired_at[number, people._index]
            places = trigger.fire(people[trigger.when], armed, fired_at, step).nonzero()[0]
            state.armed[number, people._index] = armed
            if len(places):
                self._day.fire(trigger, step - fired_at[places])
                state.fired_at[number, people._rows[places]] = step
                tiers[places] = np.maximum(tiers[places], 1 + trigger.major)
                found.append(Undecided(number, places, np.zeros((len(places), len(trigger.decision.actions)), bool)))
        self._day.tiers += np.bincount(tiers, minlength=3)
        return found

    def _ask(self, number: int, places: Places, refused: NDArray[np.bool_], turn: int) -> Ask:
        """What has run out, or has been refused already, is not offered."""
        trigger, people = self._rules.triggers[number], self._people(places)
        decision, table, world = trigger.decision, self._state.table, self._group.world
        masks = trigger.allowed_for(people) & ~refused
        for index, action in enumerate(decision.actions):
            if action in trigger.takes:
                masks[:, index] &= people.left(trigger.takes[action][0]) >= trigger.amounts(action, people)
        if by_rule := turn == self._rules.rounds:  # the last word should not be one that can be turned down
            free = masks & [action not in trigger.takes for action in decision.actions]
            masks = np.where(free.any(axis=1, keepdims=True), free, masks)
        personal = trigger.name in self._rules.personal
        columns = {name: table[name][people._rows] for name in table} if personal or callable(decision.fallback) else {}
        columns |= {key: self._feature(key, number, people._rows, refused) for key in decision.features}
        worldly = frozenset(key for key in decision.features if key in world and key not in table)
        cells = decision._grid.locate_many(columns)
        rows = people._numbers
        return Ask(trigger, self._moment, turn, rows, world, columns, worldly, cells, masks, refused, personal, by_rule)

    def _feature(self, key: str, number: int, rows: NDArray[np.intp], refused: NDArray[np.bool_]) -> Column:
        trigger = self._rules.triggers[number]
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

    def _settle(self, ask: Ask, undecided: Undecided) -> Undecided:
        """Acts on the answers that still hold. Returns those who were turned down."""
        trigger, (number, places, _) = ask.trigger, undecided
        people, chosen = self._people(places), ask.choices != NONE
        holds = ~chosen | trigger.allowed_for(people)[np.arange(len(places)), ask.choices]
        wanted: dict[str, NDArray[np.int64]] = {}
        for action, (limit, _) in trigger.takes.items():
            asking = holds & (ask.choices == ask.actions.index(action))
            wanted[limit] = wanted.get(limit, 0) + asking * trigger.amounts(action, people)
        for limit, amounts in wanted.items():
            if amounts.any():
                holds &= people.take(limit, amounts) | (amounts == 0)
        refused = ask.refused.copy()
        refused[~holds, ask.choices[~holds]] = True
        self._day.propose(ask, int(np.count_nonzero(chosen)), int(np.count_nonzero(~holds)))
        if ask.by_rule:
            ask.choices[~holds], ask.refused, holds[:] = NONE, refused, True
        if len(acting := (holds & (ask.choices != NONE)).nonzero()[0]):
            self._state.last[number, people._rows[acting]] = ask.choices[acting]
            if trigger.then:
                self._people(places[acting])._visit(trigger.then, text_array(ask.actions).take(ask.choices[acting]))
        self._day.record(ask, done := holds.nonzero()[0])
        self._events += recount(ask, done, self._state.ids[people._rows[done]])
        return Undecided(number, places, refused).among(~holds)


def _read_world(given: object) -> dict[str, Any]:
    world = checks.table(given, "what world returns", 0, _MAX_WORLD_KEYS)
    for key, value in world.items():
        world[key] = value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, str | int | float):
            raise DefinitionError(f'the world\'s "{key}" must be a text, a number or a truth value; got {shown(value)}')
    return world
