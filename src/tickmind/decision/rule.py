"""A rule: an action to take, or never to take, where certain features have certain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from types import MappingProxyType
from typing import Any

from msgspec import Struct

from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.decision.conditions import Condition, bins_of, condition_of
from tickmind.decision.features import MAX_BINS
from tickmind.decision.grid import MAX_FEATURES, Grid
from tickmind.errors import DefinitionError

MAX_RULES = 256


@dataclass(frozen=True, slots=True, init=False, repr=False)
class Rule:
    """Takes `action`, or forbids the action `never`, where all of `when` holds and not all of `unless`. Immutable.

    A list means any of its values. A rule with no `when` always holds.
    """

    action: str | None
    never: str | None
    when: Mapping[str, Any] = field(hash=False)
    unless: Mapping[str, Any] = field(hash=False)
    sentence: str | None = field(compare=False)
    """The part of the prompt that it was read from. `None` for a written rule."""
    doubtful: bool = field(compare=False)
    """Whether the prompt and the examples leave another reading likely."""

    def __init__(
        self,
        action: str | None = None,
        *,
        when: Mapping[str, Any] | None = None,
        unless: Mapping[str, Any] | None = None,
        never: str | None = None,
    ) -> None:
        if (action is None) == (never is None):
            raise DefinitionError(f'a rule needs either "action" or "never"; got {"both" if action else "neither"}')
        checks.text(never if action is None else action, "a rule's action")
        fields = {"action": action, "never": never, "sentence": None, "doubtful": False}
        for name, value in (fields | {"when": _copied(when, "when"), "unless": _copied(unless, "unless")}).items():
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        first = repr(self.action) if self.action else f"never={self.never!r}"
        parts = [f"{name}={dict(part)!r}" for name, part in (("when", self.when), ("unless", self.unless)) if part]
        return f"Rule({', '.join([first, *parts])})"

    def __str__(self) -> str:
        words = self.action or f"never {self.never}"
        if self.when:
            words += f" when {in_words(self.when)}"
        elif self.action:
            words += " otherwise"
        return f"{words}, unless {in_words(self.unless)}" if self.unless else words

    def __deepcopy__(self, _: object) -> "Rule":
        return self


class BinRule(Struct, frozen=True, omit_defaults=True):
    """A rule that names each feature's bins by number. Policies and stores keep it as JSON."""

    action: str
    when: Condition = {}
    unless: Condition = {}
    never: bool = False
    sentence: str | None = None
    """Only a rule that was read has one."""
    doubtful: bool = False

    @classmethod
    def of(cls, rule: Rule, grid: Grid) -> "BinRule":
        when, unless = bins_of(rule.when, grid), bins_of(rule.unless, grid)
        if unless and all(set(when.get(key, grid.every_bin(key))) <= set(bins) for key, bins in unless.items()):
            raise DefinitionError("its unless holds wherever its when does, so it would never apply")
        return cls(rule.action or rule.never or "", when, unless, never=rule.never is not None)

    def holds(self, bins: Mapping[str, int]) -> bool:
        if self.unless and all(bins[key] in some for key, some in self.unless.items()):
            return False
        return all(bins[key] in some for key, some in self.when.items())

    def fits(self, grid: Grid, actions: Mapping[str, str]) -> bool:
        """For one that comes from a file."""
        conditions = [*self.when.items(), *self.unless.items()]
        return self.action in actions and all(
            key in grid.binned and bins and set(bins) <= set(grid.every_bin(key)) for key, bins in conditions
        )

    def named(self, grid: Grid) -> Rule:
        """As a designer would write it."""
        when, unless = condition_of(self.when, grid), condition_of(self.unless, grid)
        action, never = (None, self.action) if self.never else (self.action, None)
        rule = Rule(action, never=never, when=when, unless=unless)
        object.__setattr__(rule, "sentence", self.sentence)
        object.__setattr__(rule, "doubtful", self.doubtful)
        return rule


def in_words(condition: Mapping[str, Any]) -> str:
    """Such as "wounds is grave and stranger is close or touching"."""
    parts = []
    for key, values in condition.items():
        listed = values if isinstance(values, list) else [values]
        parts.append(f"{key} is {' or '.join(map(_value_in_words, listed))}")
    return " and ".join(parts)


def _value_in_words(value: object) -> str:
    if isinstance(value, Mapping):
        sides = {"from": "at least"}
        return " and ".join(f"{sides.get(side.lower(), side.lower())} {edge:.12g}" for side, edge in value.items())
    if isinstance(value, bool | None):
        return str(value).lower()
    return value.name if isinstance(value, Enum) else str(value)


def _copied(condition: object, name: str) -> Mapping[str, Any]:
    def copy(value: object) -> object:
        return dict(value) if isinstance(value, Mapping) else value

    copied = checks.table({} if condition is None else condition, name, 0, MAX_FEATURES)
    for key, values in copied.items():
        if isinstance(values, set | frozenset):
            values = sorted(values, key=repr)
        if isinstance(values, list | tuple | range):
            copied[key] = list(map(copy, checks.items(values, f"the values of {shown(key)}", MAX_BINS)))
        else:
            copied[key] = copy(values)
    return MappingProxyType(copied)
