"""The actions that a character is offered, and the call that a model makes of the player's line."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from tickmind.data_files import WORDING

Value = str | int | bool

_WORDS = WORDING["call"]
TALK: list[str] = _WORDS["kinds_of_talk"]
KINDS: list[str] = TALK + _WORDS["kinds_of_wish"]
NOT_NOW: list[str] = _WORDS["kinds_against"]
NOT_SAID: str = _WORDS["not_said"]


class Argument(Struct, frozen=True):
    """One of the choices or, with none, a whole number."""

    choices: list[tuple[Value, str]] = []
    """Each value with its words."""
    numbers: tuple[int, int, int] = (0, 0, 1)
    """As `range` takes them."""

    @property
    def range(self) -> range:
        return range(*self.numbers)

    def words_of(self, value: Value) -> str:
        return next((words for choice, words in self.choices if choice == value), str(value))

    def allows(self, value: object) -> bool:
        if self.choices:
            return any(type(value) is type(choice) and value == choice for choice, _ in self.choices)
        return type(value) is int and value in self.range


class ActionSpec(Struct, frozen=True):
    words: str
    arguments: dict[str, Argument] = {}
    examples: list[tuple[str, dict[str, Value]]] = []

    def in_words(self, values: Mapping[str, Value]) -> str:
        given = ", ".join(f"{name}: {self.arguments[name].words_of(value)}" for name, value in values.items())
        return f"{self.words} ({given})" if given else self.words


class Offer(Struct, frozen=True):
    actions: dict[str, ActionSpec]
    context: str = ""


class Call(Struct, frozen=True):
    """With no action, the line asks for none."""

    action: str | None = None
    arguments: dict[str, Value] = {}
    """They are legal. All are there, unless there is an obstacle. That which is unsure may have a guess."""
    obstacle: Literal["unsure", "impossible"] | None = None
    argument: str | None = None
    """The one that the obstacle is about, if it is not about the action."""


def checked_arguments(action: str, spec: ActionSpec, given: Mapping[str, object]) -> Call:
    """For a model that writes its arguments. One that is `None` or missing was not said."""
    arguments: dict[str, Value] = {}
    for name, argument in spec.arguments.items():
        value = given.get(name)
        if not (isinstance(value, Value) and argument.allows(value)):
            return Call(action, arguments, "unsure" if value is None else "impossible", name)
        arguments[name] = value
    return Call(action, arguments)
