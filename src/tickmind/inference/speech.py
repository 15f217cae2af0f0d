"""What every model is asked in a conversation."""

from typing import Literal, NamedTuple

from msgspec import Struct

from tickmind.data_files import pattern
from tickmind.inference.calls import Offer

_QUOTE = pattern("sentences", "quote")


class Turn(NamedTuple):
    role: Literal["system", "user", "assistant"]
    """The system is the game, whose word is true. The user is the player."""
    text: str
    kind: Literal["summary", "lore", "memory"] | None = None
    """Of some of the game's turns."""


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
    """With `sampling` the model speaks, with an `offer` it picks a call, and with neither it only reads the turns."""

    turns: list[Turn]
    """The first is the persona."""
    sampling: Sampling | None = None
    begun: str = ""
    """What has been said of the reply already."""
    offer: Offer | None = None
    character: str = ""
    """The persona without the world."""
    has_lore: bool = False
    """The character has lore, whether or not any fits this line."""
    has_facts: bool = False
    """The game has given a context, a result or lore for this reply."""
    plain: bool = False
    """It is no character's: a system turn, and a user's with a task."""
    background: bool = False
    """Nobody waits for it, so its text comes in one piece, and it gives way to all others."""
    keep: bool = False
    """The first turn's keys and values are wanted on disk."""
    exact: bool = False
    """Nothing that depends on real time may touch its result."""

    def facts(self) -> list[str]:
        """The texts that a reply's numbers may come from: all but those that a model has written."""
        return [turn.text for turn in self.turns if turn.role != "assistant" and turn.kind != "summary"]


def quotable(text: str) -> str:
    """On one line, and with nothing in it that would close a quotation."""
    return " ".join(_QUOTE.sub("'", text).split())
