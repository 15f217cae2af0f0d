"""When residents face a decision, by a threshold or on a schedule, and how it is put to them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tickmind.crowd.reading import Origin
from tickmind.crowd.residents import Residents
from tickmind.crowd.table import Column, Table, column_name
from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.decision.decision import MAX_ACTIONS, Decision
from tickmind.decision.features import Binned, Category, Flag
from tickmind.decision.grid import MAX_FEATURES, Grid
from tickmind.decision.rates import for_rates, reworded
from tickmind.errors import DefinitionError

Then = Callable[[Residents, NDArray[Any]], object]
Allow = Callable[[Residents], Mapping[str, ArrayLike]]
Take = str | tuple[str, int | str]
Profile = Sequence[str] | Mapping[str, Binned | None]

NEVER = -(2**30)
_MAX_STEPS, _MAX_CONTEXT, _MAX_REWORDINGS = 10**6, 512, 16


@dataclass(frozen=True, slots=True, eq=False)
class Trigger:
    decision: Decision
    """In the form that gives rates."""
    when: str | None
    sign: int
    """1 if it fires above its threshold and -1 if below, so that one rule serves both."""
    threshold: float
    rearm: float
    again: float
    every: int | None
    start: int
    major: bool
    because: str
    then: Then | None
    allowed: Allow | None
    takes: dict[str, tuple[str, int | str]]
    """By action: the limit, and the amount or its column."""
    personal: bool | None
    profile: dict[str, Grid | None]
    """By column: its bins and their words, if it has any."""
    shared_context: frozenset[str] | None
    """The columns of the profile and the keys of the world that a shared question shows. `None` for all."""
    share: float | None
    rewordings: tuple[dict[str, str], ...]

    @property
    def name(self) -> str:
        return self.decision.name

    def is_due(self, step: int) -> bool:
        return step >= self.start and (self.every is None or (step - self.start) % self.every == 0)

    def is_past_threshold(self, values: Column) -> NDArray[np.bool_]:
        return values > self.threshold if self.sign > 0 else values < self.threshold

    def showing(self, keys: Iterable[str]) -> "Trigger":
        """With those keys of the world in its shared questions too."""
        return self if self.shared_context is None else replace(self, shared_context=self.shared_context.union(keys))

    def fire(self, people: Residents, armed: NDArray[np.bool_], fired_at: Column, step: int) -> NDArray[np.bool_]:
        """Who faces the decision in a step in which it is due, given when each last did. Updates `armed`."""
        if self.when is None:
            return np.ones(len(people), np.bool_)
        values = people[self.when]
        beyond = self.is_past_threshold(values)
        if self.every:
            return beyond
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
    origin: Origin,
    decision: Decision,
    *,
    when: str | None = None,
    above: float | None = None,
    below: float | None = None,
    rearm: float | None = None,
    again: int | None = None,
    every: int | None = None,
    start: int = 0,
    major: bool = False,
    because: str | None = None,
    then: Then | None = None,
    allowed: Allow | None = None,
    takes: Mapping[str, Take] | None = None,
    personal: bool | None = None,
    profile: Profile = (),
    shared_context: Sequence[str] | None = None,
    share: float | None = None,
    rewordings: Sequence[Mapping[str, str]] = (),
) -> Trigger:
    if not isinstance(decision, Decision):
        raise DefinitionError(f"expected a Decision; got {shown(decision)}")
    try:
        if decision._grid.texts:
            raise DefinitionError("a crowd's decision can have no Text feature; put texts in its profile")
        for key, feature in decision.features.items():
            if key in table and table[key].dtype.kind in "TMm" and not isinstance(feature, Category):
                raise DefinitionError(
                    f'feature "{key}" takes numbers, but its column holds {shown(table[key][:3].tolist())}'
                )
        if every is not None and (rearm is not None or again is not None):
            raise DefinitionError("every asks on a schedule, so it cannot go with rearm or again")
        if when in origin.flags and above is None and below is None:
            above = 0
        sign, threshold, rearm = _threshold(table, when, above, below, rearm, is_scheduled=every is not None)
        for name, callback in ("then", then), ("allowed", allowed):
            if not (callback is None or callable(callback)):
                raise DefinitionError(f"{name} must be a function; got {shown(callback)}")
        if because is not None:
            because = " ".join(checks.text(because, "because").split()).rstrip(".")
        elif when and every is None:
            because = f"Your {when.replace('_', ' ')} went {'above' if sign > 0 else 'below'} {threshold:g}"
        context = None if shared_context is None else checks.items(shared_context, "shared_context", _MAX_CONTEXT)
        return Trigger(
            for_rates(decision._with_settings(hard=True) if checks.flag(major, "major") else decision),
            when,
            sign,
            threshold,
            rearm,
            math.inf if again is None else checks.count(again, "again", 1, _MAX_STEPS),
            None if every is None else checks.count(every, "every", 1, _MAX_STEPS),
            checks.count(start, "start", 0, _MAX_STEPS),
            major,
            because or "",
            then,
            allowed,
            _takes(table, decision, takes),
            None if personal is None else checks.flag(personal, "personal"),
            _profile(table, origin, profile),
            None if context is None else frozenset(checks.text(name, "shared_context") for name in context),
            None if share is None else checks.number(share, "share", 1e-9, 1),
            tuple(_rewording(decision, each) for each in checks.items(rewordings, "rewordings", _MAX_REWORDINGS)),
        )
    except DefinitionError as error:
        raise DefinitionError(f"{decision.name}: {error}") from None


def _threshold(
    table: Table, when: str | None, above: float | None, below: float | None, rearm: float | None, *, is_scheduled: bool
) -> tuple[int, float, float]:
    """Its sign, its value, and the value that rearms it. A column of truth values needs none."""
    if when is None:
        if not is_scheduled or above is not None or below is not None:
            raise DefinitionError("say when it is asked: with when= and a threshold, with every=, or with both")
        return 1, 0.0, 0.0
    values = table[column_name(table, when, "when")]
    if values.dtype.kind not in "bif" or values.ndim > 1:
        raise DefinitionError(f'when must name a column of numbers; "{when}" holds {shown(values[:2].tolist())}')
    if above is None and below is None and values.dtype.kind == "b":
        above = 0
    if (above is None) == (below is None):
        raise DefinitionError("give one threshold, either above or below")
    sign, side = (1, "above") if below is None else (-1, "below")
    threshold = checks.number(above if below is None else below, side)
    rearm = threshold if rearm is None else checks.number(rearm, "rearm")
    if sign * (rearm - threshold) > 0:
        raise DefinitionError(f"rearm is where it is calm again, so it cannot be {side} {threshold:g}; got {rearm:g}")
    return sign, threshold, rearm


def _takes(table: Table, decision: Decision, takes: Mapping[str, Take] | None) -> dict[str, tuple[str, int | str]]:
    taken: dict[str, tuple[str, int | str]] = {}
    for action, what in checks.table({} if takes is None else takes, "takes", 0, MAX_ACTIONS).items():
        limit, amount = what if isinstance(what, tuple | list) and len(what) == 2 else (what, 1)
        if isinstance(amount, str):
            amount = column_name(table, amount, "an amount")
        else:
            amount = checks.count(amount, "an amount", 1, 2**53)
        taken[decision._action(action, "a key of takes")] = checks.text(limit, "a limit's name"), amount
    return taken


def _profile(table: Table, origin: Origin, given: Profile) -> dict[str, Grid | None]:
    profile: dict[str, Grid | None] = {}
    for name in checks.items(given.keys() if isinstance(given, Mapping) else given, "profile", MAX_FEATURES):
        feature = given[name] if isinstance(given, Mapping) else None
        if not isinstance(feature, Binned | None):
            raise DefinitionError(
                f'profile "{name}" takes a Number, Category, Flag, Vector or None; got {shown(feature)}'
            )
        if column_name(table, name, "profile") in origin.flags and feature is None:
            feature = Flag(yes=profile_line(name, "yes"), no=profile_line(name, "no"))
        profile[name] = Grid({name: feature}) if feature else None
    return profile


def profile_line(name: str, words: str) -> str:
    return f"Your {name.replace('_', ' ')}: {words}."


def _rewording(decision: Decision, given: object) -> dict[str, str]:
    """Actions that it leaves out keep their words."""
    words = dict(decision.actions)
    for action, text in checks.table(given, "each of the rewordings", 1, MAX_ACTIONS).items():
        words[decision._action(action, "a key of a rewording")] = text
    return dict(reworded(decision, words).actions)
