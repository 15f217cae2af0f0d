"""A variable that crosses its threshold, and the decision that this calls for."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tickmind.crowd.residents import Residents
from tickmind.crowd.table import Column, Table
from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.decision.decision import MAX_ACTIONS, Decision
from tickmind.decision.grid import MAX_FEATURES
from tickmind.errors import DefinitionError

Then = Callable[[Residents, NDArray[Any]], object]
Allow = Callable[[Residents], Mapping[str, ArrayLike]]
Take = str | tuple[str, int | str]

NEVER = -(2**30)


@dataclass(frozen=True, slots=True, eq=False)
class Trigger:
    decision: Decision
    when: str
    sign: int
    """1 if it fires above its threshold and -1 if below, so that one rule serves both."""
    threshold: float
    rearm: float
    again: float
    major: bool
    because: str
    then: Then | None
    allowed: Allow | None
    takes: dict[str, tuple[str, int | str]]
    """By action: the limit, and the amount or its column."""
    personal: bool | None
    profile: tuple[str, ...]
    share: float | None

    @property
    def name(self) -> str:
        return self.decision.name

    def fire(self, values: Column, armed: NDArray[np.bool_], fired_at: Column, step: int) -> NDArray[np.bool_]:
        """Who has crossed the threshold, given when each last did. Updates `armed`."""
        beyond = values > self.threshold if self.sign > 0 else values < self.threshold
        armed |= values <= self.rearm if self.sign > 0 else values >= self.rearm
        fired = beyond & (armed if self.again == math.inf else armed | (fired_at <= step - self.again))
        armed &= ~fired
        return fired

    def allowed_for(self, people: Residents) -> NDArray[np.bool_]:
        """Residents by actions, as the user's rule has it."""
        actions = list(self.decision.actions)
        masks = np.ones((len(people), len(actions)), np.bool_)
        given = people._call(self.allowed) if self.allowed else {}
        for action, mask in checks.table(given, f"what allowed returns for {self.name}", 0, MAX_ACTIONS).items():
            self.decision._action(action, f"{self.name}: a key that allowed returns")
            if np.shape(mask) not in ((), (len(people),)):
                raise DefinitionError(f'{self.name}: allowed must give "{action}" a truth value for each resident')
            masks[:, actions.index(action)] = mask
        return masks

    def amounts(self, action: str, people: Residents) -> NDArray[np.int64] | int:
        limit, amount = self.takes[action]
        return people._amounts(limit, people[amount]) if isinstance(amount, str) else amount


def read_trigger(
    table: Table,
    decision: Decision,
    *,
    when: str,
    above: float | None,
    below: float | None,
    rearm: float | None,
    again: int | None,
    major: bool,
    because: str | None,
    then: Then | None,
    allowed: Allow | None,
    takes: Mapping[str, Take] | None,
    personal: bool | None,
    profile: Sequence[str],
    share: float | None,
) -> Trigger:
    column = partial(_column, table)
    if decision._grid.texts or decision.params:
        raise DefinitionError("a crowd's decision can have no Text feature and no params; put texts in its profile")
    if table[column(when, "when")].dtype.kind not in "bif" or table[when].ndim > 1:
        raise DefinitionError(f'when must name a column of numbers; "{when}" holds {shown(table[when][:2].tolist())}')
    if (above is None) == (below is None):
        raise DefinitionError("give one threshold, either above or below")
    sign, side = (1, "above") if below is None else (-1, "below")
    threshold = checks.number(above if below is None else below, side)
    rearm = threshold if rearm is None else checks.number(rearm, "rearm")
    if sign * (rearm - threshold) > 0:
        raise DefinitionError(f"rearm is where it is calm again, so it cannot be {side} {threshold:g}; got {rearm:g}")
    for name, callback in ("then", then), ("allowed", allowed):
        if not (callback is None or callable(callback)):
            raise DefinitionError(f"{name} must be a function; got {shown(callback)}")
    taken: dict[str, tuple[str, int | str]] = {}
    for action, what in checks.table({} if takes is None else takes, "takes", 0, MAX_ACTIONS).items():
        limit, amount = what if isinstance(what, tuple | list) and len(what) == 2 else (what, 1)
        amount = column(amount, "an amount") if isinstance(amount, str) else checks.count(amount, "an amount", 1, 2**53)
        taken[decision._action(action, "a key of takes")] = checks.text(limit, "a limit's name"), amount
    usual = f"Your {when.replace('_', ' ')} went {side} {threshold:g}"
    return Trigger(
        decision._with_settings(hard=True) if checks.flag(major, "major") else decision,
        when,
        sign,
        threshold,
        rearm,
        math.inf if again is None else checks.count(again, "again", 1, 10**6),
        major,
        usual if because is None else " ".join(checks.text(because, "because").split()).rstrip("."),
        then,
        allowed,
        taken,
        None if personal is None else checks.flag(personal, "personal"),
        tuple(column(name, "profile") for name in checks.items(profile, "profile", MAX_FEATURES)),
        None if share is None else checks.number(share, "share", 1e-9, 1),
    )


def _column(table: Table, name: object, field: str) -> str:
    if not isinstance(name, str) or name not in table:
        raise DefinitionError(f"{field} must name a column out of {', '.join(table)}; got {shown(name)}")
    return name
