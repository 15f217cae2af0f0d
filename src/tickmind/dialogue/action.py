"""What a character may do in a conversation."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from numbers import Integral
from typing import Any

from tickmind.data_files import WORDING
from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.decision.decision import MAX_ACTIONS
from tickmind.errors import DefinitionError
from tickmind.inference.calls import ActionSpec, Argument, Value

Example = str | tuple[str, Mapping[str, Any]]

_MAX_ARGUMENTS, _MAX_CHOICES, _MAX_EXAMPLES, _MAX_CHARS = 8, 4096, 16, 2000
_LARGEST = 10**12
_TRUTH_VALUES: dict[bool, str] = {key == "true": words for key, words in WORDING["scene"]["truth_values"].items()}


class Action:
    """`words` complete "I should ...". An argument is a list of choices, a `range`, or `bool`.

    `run(**arguments)` is called in `tick`, once, before the character's first word. It returns what happened, in words.
    An example is a line of the player's that calls for the action, or a pair of a line and its arguments.
    """

    __slots__ = "_originals", "_spec", "arguments", "examples", "run", "words"

    def __init__(
        self,
        words: str,
        *,
        arguments: Mapping[str, Any] | None = None,
        run: Callable[..., str | bool | None] | None = None,
        examples: Iterable[Example] = (),
    ) -> None:
        self.words = checks.text(words, "an action's words").strip()
        if not (run is None or callable(run)) or inspect.iscoroutinefunction(run):
            raise DefinitionError(f"{self.words}: run must be a function, and not async; got {shown(run)}")
        self.run = run
        self._originals: dict[str, dict[Value, object]] = {}
        try:
            self.arguments = checks.table({} if arguments is None else arguments, "arguments", 0, _MAX_ARGUMENTS)
            self.examples = checks.items(examples, "examples", _MAX_EXAMPLES)
            specs = {name: self._argument(name, given) for name, given in self.arguments.items()}
            self._spec = ActionSpec(self.words, specs, [_example(example, specs) for example in self.examples])
        except DefinitionError as error:
            raise DefinitionError(f"{self.words}: {error}") from None

    def __repr__(self) -> str:
        return f"<Action: {self.words}>"

    @property
    def _is_possible(self) -> bool:
        """Not with an argument that has no value, as when the stock is sold out."""
        return all(argument.choices or argument.range for argument in self._spec.arguments.values())

    def _as_given(self, values: Mapping[str, Value]) -> dict[str, Any]:
        """A member of an enum has travelled as its name."""
        return {name: self._originals.get(name, {}).get(value, value) for name, value in values.items()}

    def _argument(self, name: str, given: object) -> Argument:
        if isinstance(given, Mapping) and given.keys() == {"min", "max"} and not isinstance(given["min"], str):
            low, high = (_whole_number(given[end], f"the {end} of {name}") for end in ("min", "max"))
            given = range(low, high + 1)
        if isinstance(given, range):
            for end in given.start, given.stop:
                _whole_number(end, f"each end of {name}")
            rising = given if given.step > 0 else given[::-1]
            return Argument(numbers=(rising.start, rising.stop, min(rising.step, 2 * _LARGEST)))
        if isinstance(given, set | frozenset):
            given = sorted(given, key=str)
        if given is bool:
            given = list(_TRUTH_VALUES)
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise DefinitionError(f"{name} must be a list of choices, a range or bool; got {shown(given)}")
        table = given if isinstance(given, Mapping) else {}
        values = checks.items(iter(given), name, _MAX_CHOICES)
        originals = self._originals[name] = {_plain(value, name): value for value in values}
        choices = [(plain, _words(value, table.get(value), name)) for plain, value in originals.items()]
        if len({words for _, words in choices}) < len(choices):
            raise DefinitionError(f"each choice of {name} needs words of its own; got {shown(given)}")
        return Argument(choices)


def read_actions(given: Mapping[str, str | Action] | None) -> dict[str, Action]:
    """Those that are possible."""
    table = checks.table({} if given is None else given, "actions", 0, MAX_ACTIONS).items()
    actions = {
        key: each if isinstance(each, Action) else Action(checks.text(each, f"the words of {key}"))
        for key, each in table
    }
    if len({action.words for action in actions.values()}) < len(actions):
        raise DefinitionError(f"each action needs words of its own; got {shown(actions)}")
    return {checks.text(key, "an action"): action for key, action in actions.items() if action._is_possible}


def _whole_number(value: object, field: str) -> int:
    if isinstance(value, float) and value.is_integer():  # Godot writes 1 as 1.0
        value = int(value)
    return checks.count(value, field, -_LARGEST, _LARGEST)


def _plain(value: object, name: str) -> Value:
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, str):
        return checks.text(value, f"each choice of {name}")
    if isinstance(value, bool):
        return value
    if isinstance(value, Integral | float):
        return _whole_number(value, f"each number of {name}")
    raise DefinitionError(f"each choice of {name} must be a text, a whole number or a truth value; got {shown(value)}")


def _words(value: object, given: object, name: str) -> str:
    """A mapping with other values than words, such as a stock with its counts, gives only its keys."""
    if isinstance(given, str):
        return checks.text(given, f"the words of each {name}")
    if isinstance(value, bool):
        return _TRUTH_VALUES[value]
    words = str(_plain(value, name)).replace("_", " ")
    return words.lower() if isinstance(value, Enum) else words


def _example(given: object, arguments: Mapping[str, Argument]) -> tuple[str, dict[str, Value]]:
    """It may show a value that is not legal just now, such as an item that is sold out."""
    line, values = given if isinstance(given, tuple | list) and len(given) == 2 else (given, {})
    values = checks.table(values, "an example's arguments", 0, _MAX_ARGUMENTS)
    if unknown := values.keys() - arguments.keys():
        raise DefinitionError(
            f"an example has {shown(sorted(unknown))}, and the arguments are {shown(list(arguments))}"
        )
    plain = {name: _plain(values[name], name) for name in arguments if name in values}
    return checks.text(line, "an example's line")[:_MAX_CHARS], plain
