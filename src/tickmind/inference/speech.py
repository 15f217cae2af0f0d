"""What every model is asked in a conversation."""

from typing import Literal, NamedTuple

from msgspec import Struct

_QUOTES = str.maketrans(dict.fromkeys('"\u201c\u201d\u201e\u201f\uff02', "'"))


class Turn(NamedTuple):
    role: Literal["system", "user", "assistant"]
    """The system is the game, whose word is true. The user is the player."""
    text: str


class Sampling(Struct, frozen=True):
    max_tokens: int
    temperature: float
    top_p: float | None
    seed: int
    given: list[str] = []
    """The options that the game set itself. A model that cannot honour one must say so."""

    @property
    def max_chars(self) -> int:
        """For a model that does not keep to `max_tokens`. A token has about four."""
        return 12 * self.max_tokens


class Speech(Struct, frozen=True):
    """With `sampling` the model speaks, with `actions` it picks one, and with neither it only reads the turns."""

    turns: list[Turn]
    """The first is the persona."""
    sampling: Sampling | None = None
    begun: str = ""
    """What has been said of the reply already."""
    actions: dict[str, str] | None = None
    plain: bool = False
    """It is no character's: a system turn, and a user's with a task."""
    background: bool = False
    """Nobody waits for it, so its text comes in one piece, and it gives way to all others."""
    keep: bool = False
    """The first turn's keys and values are wanted on disk."""
    exact: bool = False
    """Nothing that depends on real time may touch its result."""


def quotable(text: str) -> str:
    """On one line, and with nothing in it that would close a quotation."""
    return " ".join(text.translate(_QUOTES).split())
