"""A question that a game asks again and again."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any, Self

from tickmind.decision import checks
from tickmind.decision.brief import Brief
from tickmind.decision.checks import shown
from tickmind.decision.features import Feature
from tickmind.decision.file import read_arguments
from tickmind.decision.grid import Cell, Grid, State
from tickmind.errors import DefinitionError, StateError

MAX_FEATURES = 64
MAX_ACTIONS = 62  # a set of allowed actions is one 64-bit integer
MAX_EXAMPLES = 10_000
_PROBES = 16

Allowed = tuple[str, ...] | None
"""Allowed actions in declared order, or `None` for all."""


@dataclass(frozen=True, slots=True, init=False, eq=False, repr=False)
class Decision:
    """What the model is asked, which features of a state it sees, and what it may answer. Immutable.

    Examples calibrate the model, and each fixes the answer of its own cell. A bad definition raises at once.
    """

    name: str
    prompt: str
    features: Mapping[str, Feature]
    actions: Mapping[str, str]
    fallback: str | Callable[[State], str]
    examples: tuple[tuple[State, str], ...]
    calibrate: bool
    max_error: float
    ttl: float | None
    _grid: Grid
    _forced: dict[Cell, str]
    _brief: Brief
    _key: str
    """Equal for decisions that may share answers, in every process."""

    def __init__(
        self,
        name: str,
        *,
        prompt: str,
        features: Mapping[str, Feature],
        actions: Mapping[str, str],
        fallback: str | Callable[[State], str],
        examples: Iterable[tuple[State, str]] = (),
        calibrate: bool = True,
        max_error: float = 0.05,
        ttl: float | None = None,
    ) -> None:
        keep = partial(object.__setattr__, self)
        keep("name", checks.text(name, "a decision's name"))
        try:
            keep("prompt", checks.text(prompt, "prompt"))
            keep("features", MappingProxyType(_features(features)))
            keep("actions", MappingProxyType(_actions(actions)))
            keep("fallback", fallback if callable(fallback) else self._action(fallback, "fallback"))
            keep("calibrate", checks.flag(calibrate, "calibrate"))
            keep("max_error", checks.number(max_error, "max_error", 0, 1))
            keep("ttl", None if ttl is None else checks.number(ttl, "ttl", 0.001))
            keep("_grid", Grid(self.features))
            keep("_forced", {})
            numbered = enumerate(checks.items(examples, "examples", MAX_EXAMPLES), 1)
            keep("examples", tuple(self._example(example, f"example {number}") for number, example in numbered))
        except DefinitionError as error:
            raise DefinitionError(f"{name}: {error}") from None
        keep("_brief", self._in_words())
        content = (name, self._brief, dict(self.features), self.max_error, self.ttl)
        keep("_key", hashlib.sha256(repr(content).encode()).hexdigest())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The decision in a TOML file. Reads the disk, so call it while loading."""
        try:
            return cls(**read_arguments(path))
        except DefinitionError as error:
            raise DefinitionError(f"{os.fspath(path)}: {error}") from None

    def __repr__(self) -> str:
        return f"<Decision {self.name!r}: {self._grid.size:,} cells, actions {', '.join(self.actions)}>"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self

    def _narrowed(self, allowed: Allowed) -> Self:
        """This decision as a function should see it when only some actions are allowed."""
        if allowed is None:
            return self
        narrowed = object.__new__(type(self))
        for slot in Decision.__slots__:
            object.__setattr__(narrowed, slot, getattr(self, slot))
        object.__setattr__(narrowed, "actions", MappingProxyType({action: self.actions[action] for action in allowed}))
        return narrowed

    def _action(self, action: object, place: str) -> str:
        if not isinstance(action, str) or action not in self.actions:
            raise DefinitionError(f"{place} must be one of the actions {', '.join(self.actions)}; got {shown(action)}")
        return action

    def _example(self, example: Any, place: str) -> tuple[State, str]:
        if not isinstance(example, tuple | list) or len(example) != 2:
            raise DefinitionError(f"{place} must be a pair of a state and an action; got {shown(example)}")
        state, action = example[0], self._action(example[1], f"the action of {place}")
        try:
            cell = self._grid.locate(state)
        except StateError as error:
            raise DefinitionError(f"{place}: {error}") from None
        if (earlier := self._forced.setdefault(cell, action)) != action:
            raise DefinitionError(
                f'{place} says "{action}", but an earlier one in the same cell says "{earlier}"; '
                f"add an edge between them or remove one. The cell: {self._grid.describe(cell)}"
            )
        return MappingProxyType(self._grid.copy(state)), action

    def _in_words(self) -> Brief:
        grid = self._grid
        blanks = ("",) * len(grid.texts)
        return Brief(
            self.prompt,
            tuple(self.actions.items()),
            tuple((grid.describe(cell), action) for cell, action in self._forced.items()),
            tuple(grid.describe((cell, *blanks) if blanks else cell) for cell in grid.spread(_PROBES)),
            self.calibrate,
        )


def _features(features: object) -> dict[str, Feature]:
    found = checks.table(features, "features", 1, MAX_FEATURES)
    for key, feature in found.items():
        if not isinstance(feature, Feature):
            kinds = "a Number, Category, Flag, Vector or Text"
            raise DefinitionError(f'feature "{key}" must be {kinds}; got {shown(feature)}')
    return found


def _actions(actions: object) -> dict[str, str]:
    found = checks.table(actions, "actions", 1, MAX_ACTIONS)
    by_words: dict[str, str] = {}
    for action, words in found.items():
        found[action] = checks.text(words, f'the words of action "{action}"')
        if (twin := by_words.setdefault(words.strip(), action)) != action:
            raise DefinitionError(f'actions "{twin}" and "{action}" have the same words, so no model can choose')
    return found
