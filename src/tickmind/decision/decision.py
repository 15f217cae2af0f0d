"""A choice that a game makes again and again."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from tickmind.data_files import THRESHOLDS
from tickmind.decision import checks
from tickmind.decision.answer import Answer, Frozen
from tickmind.decision.checks import shown
from tickmind.decision.features import Feature
from tickmind.decision.file import parse_file, read_arguments, write_table
from tickmind.decision.grid import MAX_FEATURES, Cell, Grid, State, subject
from tickmind.decision.param import Param
from tickmind.decision.prompt_spec import ParamPrompt, PromptSpec
from tickmind.decision.rule import MAX_RULES, BinRule, Rule
from tickmind.errors import DefinitionError, StateError

MAX_ACTIONS = 62  # a set of allowed actions is one 64-bit integer
MAX_EXAMPLES = 10_000
MAX_PARAMS = 16
MAX_VOTERS = 7
PROBES: int = THRESHOLDS["calibration"]["probes"]
METHOD_CHARS = 8
_ASKED = "name", "prompt", "actions", "features", "params"

Example = tuple[State, str] | tuple[State, str, Mapping[str, float | str]]
Allowed = tuple[str, ...] | None
"""Allowed actions in declared order, or `None` for all."""


@dataclass(frozen=True, slots=True, init=False, eq=False, repr=False)
class Decision:
    """What the model is asked, which features of a state it sees, and what it may answer. Immutable.

    The first of the `rules` that holds answers. Examples check how the prompt is read into more rules, calibrate the
    model, and each fix the answer of their own cell. A bad definition raises at once.
    """

    name: str
    prompt: str
    features: Mapping[str, Feature]
    actions: Mapping[str, str]
    fallback: str | Callable[[State], str]
    examples: tuple[Example, ...]
    rules: tuple[Rule, ...]
    read: bool
    guess: bool
    params: Mapping[str, Param]
    voters: int
    calibrate: bool
    max_error: float
    ttl: float | None
    hard: bool
    on_device: bool
    min_confidence: float
    _grid: Grid
    _defaults: Frozen
    _forced: dict[Cell, Answer]
    _rules: tuple[BinRule, ...]
    _prompt_spec: PromptSpec
    _content: str
    """A hash of all that bears on the answers. Recordings and checkpoints are keyed by it, so it must never change."""
    _prompt_key: str
    """The same without examples, rules, calibration and white space. Stores file the model's answers under it."""
    _examples_key: str
    """A hash of the method of calibration, and then one of the examples."""
    _key: str
    """Equal for decisions that differ in nothing but their fallback."""
    _original: "Decision | None"
    """Of a form from `rates.py`: the decision as a function should see it."""

    def __init__(
        self,
        name: str,
        *,
        prompt: str,
        features: Mapping[str, Feature],
        actions: Mapping[str, str],
        fallback: str | Callable[[State], str],
        examples: Iterable[Example] = (),
        rules: Iterable[Rule] = (),
        read: bool = True,
        guess: bool = True,
        params: Mapping[str, Param] | None = None,
        voters: int = 1,
        calibrate: bool = True,
        max_error: float = 0.05,
        ttl: float | None = None,
        hard: bool = False,
        on_device: bool = False,
        min_confidence: float = 0.0,
    ) -> None:
        keep = partial(object.__setattr__, self)
        keep("name", checks.text(name, "a decision's name"))
        try:
            keep("prompt", checks.text(prompt, "prompt"))
            keep("features", MappingProxyType(_features(features)))
            keep("actions", MappingProxyType(_actions(actions)))
            keep("fallback", fallback if callable(fallback) else self._action(fallback, "fallback"))
            keep("calibrate", checks.flag(calibrate, "calibrate"))
            keep("read", checks.flag(read, "read"))
            keep("guess", checks.flag(guess, "guess"))
            keep("max_error", checks.number(max_error, "max_error", 0, 1))
            keep("ttl", None if ttl is None else checks.number(ttl, "ttl", 0.001))
            keep("hard", checks.flag(hard, "hard"))
            keep("on_device", checks.flag(on_device, "on_device"))
            keep("min_confidence", checks.number(min_confidence, "min_confidence", 0, 1))
            keep("params", MappingProxyType(_params(params)))
            keep("voters", checks.count(voters, "voters", 0, MAX_VOTERS))
            keep("_defaults", Frozen({key: param.default for key, param in self.params.items()}))
            keep("_grid", Grid(self.features))
            keep("rules", checks.items(rules, "rules", MAX_RULES))
            keep("_rules", tuple(self._rule(rule, f"rule {number}") for number, rule in enumerate(self.rules, 1)))
            keep("_forced", {})
            numbered = enumerate(checks.items(examples, "examples", MAX_EXAMPLES), 1)
            keep("examples", tuple(self._example(example, f"example {number}") for number, example in numbered))
        except DefinitionError as error:
            raise DefinitionError(f"{name}: {error}") from None
        keep("_prompt_spec", self._in_words())
        table = self._table()
        keep("_content", digest(table))
        keep("_prompt_key", digest([_tidied(table[part]) for part in _ASKED]))
        method = digest(THRESHOLDS["bias"])[:METHOD_CHARS] if self.calibrate else ""
        keep("_examples_key", method + digest(self.calibrate and _tidied(table["examples"]))[:16])
        keep("_key", self._make_key())
        keep("_original", None)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The decision in a TOML file. Reads the disk, so call it while loading."""
        return cls._load(path)

    @classmethod
    def _load(cls, path: str | os.PathLike[str], **changes: Any) -> Self:
        try:
            return cls(**read_arguments(parse_file(Path(path)), Path(path).stem) | changes)
        except DefinitionError as error:
            raise DefinitionError(f"{os.fspath(path)}: {error}") from None

    def __repr__(self) -> str:
        return f"<Decision {self.name!r}: {self._grid.size:,} cells, actions {', '.join(self.actions)}>"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self

    def _table(self) -> dict[str, Any]:
        """What bears on the answers, in the form of a decision file."""
        examples = [(self._grid.sample(cell), a.action, dict(a.params)) for cell, a in self._forced.items()]
        table = write_table(self.features, self.params, examples, self.rules)
        return {
            "name": self.name,
            "prompt": self.prompt,
            "actions": dict(self.actions),
            "calibrate": self.calibrate,
        } | table

    def _certain(self, action: str, among: Iterable[str], params: Frozen | None = None) -> Answer:
        shares = Frozen({other: float(other == action) for other in among})
        return Answer(action, "forced", shares, 1.0, params or self._defaults)

    def _read_params(self, given: object) -> Frozen:
        values = checks.table(given, "params", 0, MAX_PARAMS)
        if unknown := values.keys() - self.params.keys():
            raise DefinitionError(f"params must be among {list(self.params)}; got {shown(sorted(unknown))}")
        return Frozen({key: param._read(values.get(key, param.default), key) for key, param in self.params.items()})

    def _narrowed(self, allowed: Allowed) -> "Decision":
        """This decision as a function should see it when only some actions are allowed."""
        if self._original:
            return self._original._narrowed(allowed)
        if allowed is None:
            return self
        return self._changed(actions=MappingProxyType({action: self.actions[action] for action in allowed}))

    def _with_settings(self, **settings: bool) -> Self:
        changed = self._changed(**settings)
        return changed._changed(_key=changed._make_key())

    def _changed(self, **changes: object) -> Self:
        changed = object.__new__(type(self))
        for slot in Decision.__slots__:
            object.__setattr__(changed, slot, changes.get(slot, getattr(self, slot)))
        return changed

    def _make_key(self) -> str:
        settings = self.max_error, self.ttl, self.voters, self.hard, self.on_device, self.min_confidence
        return f"{self._content} {settings} {self.read, self.guess}"

    def _action(self, action: object, place: str) -> str:
        if not isinstance(action, str) or action not in self.actions:
            raise DefinitionError(f"{place} must be one of the actions {', '.join(self.actions)}; got {shown(action)}")
        return action

    def _rule(self, rule: object, place: str) -> BinRule:
        if not isinstance(rule, Rule):
            raise DefinitionError(f"{place} must be a Rule; got {shown(rule)}")
        self._action(rule.action or rule.never, f"the action of {place}")
        try:
            return BinRule.of(rule, self._grid)
        except DefinitionError as error:
            raise DefinitionError(f"{place}: {error}") from None

    def _check_against_rules(self, cell: Cell, action: str, place: str) -> None:
        bins = dict(zip(self._grid.binned, self._grid.bins(cell), strict=True))
        holding = [(number, rule) for number, rule in enumerate(self._rules) if rule.holds(bins)]
        forbidding = {rule.action: number for number, rule in holding if rule.never}
        taking = [number for number, rule in holding if rule.action not in forbidding]
        against = forbidding.get(action, taking[0] if taking and self._rules[taking[0]].action != action else None)
        if against is not None:
            raise DefinitionError(
                f'{place} says "{action}", but rule {against + 1} says "{self.rules[against]}"; change one of them. '
                f"The cell: {self._grid.describe(cell)}"
            )

    def _example(self, example: Any, place: str) -> Example:
        if not isinstance(example, tuple | list) or len(example) not in (2, 3):
            raise DefinitionError(f"{place} must be a state, an action and perhaps params; got {shown(example)}")
        state, action = example[0], self._action(example[1], f"the action of {place}")
        try:
            cell = self._grid.locate(state)
            params = self._read_params(example[2]) if len(example) == 3 else None
        except (StateError, DefinitionError) as error:
            raise DefinitionError(f"{place}: {error}") from None
        self._check_against_rules(cell, action, place)
        if (earlier := self._forced.setdefault(cell, self._certain(action, self.actions, params)).action) != action:
            raise DefinitionError(
                f'{place} says "{action}", but an earlier one in the same cell says "{earlier}"; '
                f"add an edge between them or remove one. The cell: {self._grid.describe(cell)}"
            )
        state = MappingProxyType(self._grid.copy(state))
        return (state, action, params) if params else (state, action)

    def _in_words(self) -> PromptSpec:
        grid = self._grid
        blanks = ("",) * len(grid.texts)
        return PromptSpec(
            self.prompt,
            tuple(self.actions.items()),
            tuple((grid.describe(cell), answer.action) for cell, answer in self._forced.items()),
            tuple(grid.describe((cell, *blanks) if blanks else cell) for cell in grid.spread(PROBES)),
            self.calibrate,
            tuple(ParamPrompt(key, subject(key, param.label), param.levels) for key, param in self.params.items()),
        )


def digest(plain: object) -> str:
    return hashlib.sha256(json.dumps(plain).encode()).hexdigest()


def _tidied(plain: object) -> object:
    """With every run of white space in its texts as one space."""
    if isinstance(plain, dict):
        return {key: _tidied(part) for key, part in plain.items()}
    if isinstance(plain, list):
        return list(map(_tidied, plain))
    return " ".join(plain.split()) if isinstance(plain, str) else plain


def _features(features: object) -> dict[str, Feature]:
    found = checks.table(features, "features", 1, MAX_FEATURES)
    for key, feature in found.items():
        if not isinstance(feature, Feature):
            kinds = "a Number, Category, Flag, Vector or Text"
            raise DefinitionError(f'feature "{key}" must be {kinds}; got {shown(feature)}')
    return found


def _params(params: object) -> dict[str, Param]:
    found = checks.table({} if params is None else params, "params", 0, MAX_PARAMS)
    for key, param in found.items():
        if not isinstance(param, Param):
            raise DefinitionError(f'param "{key}" must be a Param; got {shown(param)}')
    return found


def _actions(actions: object) -> dict[str, str]:
    found = checks.table(actions, "actions", 1, MAX_ACTIONS)
    by_words: dict[str, str] = {}
    for action, words in found.items():
        found[action] = checks.text(words, f'the words of action "{action}"')
        if (twin := by_words.setdefault(words.strip(), action)) != action:
            raise DefinitionError(f'actions "{twin}" and "{action}" have the same words, so no model can choose')
    return found
