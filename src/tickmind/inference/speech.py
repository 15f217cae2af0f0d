"""What every model is asked in a conversation."""

from typing import Literal, NamedTuple

from msgspec import Struct

from tickmind.inference.calls import Offer

_QUOTES = str.maketrans(dict.fromkeys('"\u201c\u201d\u201e\u201f\uff02', "'"))

SUMMARY_OPENING, MEMORY_OPENING, LORE_OPENING = "Earlier, as you recall it: ", "You remember: ", "You know this: "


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
        return [text for role, text in self.turns if role != "assistant" and not text.startswith(SUMMARY_OPENING)]


def quotable(text: str) -> str:
    """On one line, and with nothing in it that would close a quotation."""
    return " ".join(text.translate(_QUOTES).split())
