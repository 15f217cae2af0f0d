"""What the search is asked, and what it answers."""

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from tickmind.data_files import WORDING
from tickmind.decision import checks
from tickmind.sentences import THE_PLAYER

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"


class SearchSettings(Struct, frozen=True):
    embedder: str | None
    is_exact: bool
    """A search waits until all is embedded, so that its result does not depend on real time."""


class Document(Struct, frozen=True, cache_hash=True):
    name: str
    text: str = ""
    path: str | None = None
    stamp: tuple[int, int] = (0, 0)
    """The file's size and time, so that an edited one is another document."""


Lore = tuple[Document, ...]


class Message(Struct, omit_defaults=True, eq=False):
    """Of a conversation, as it is saved."""

    role: Literal["user", "assistant", "note", "summary"]
    """A summary stands for all before it."""
    content: str
    action: str | None = None


class Passage(NamedTuple):
    text: str
    source: str
    """Where it stands in the lore, or the role of its message."""
    heading: str = ""
    weight: float = 1.0

    @property
    def with_heading(self) -> str:
        """A text seldom repeats what it is about."""
        return WORDING["scene"]["passage"].format(heading=self.heading, text=self.text) if self.heading else self.text

    @property
    def searched(self) -> str:
        """A player who asks about a note says "I" where it says "the player"."""
        return THE_PLAYER.sub("I", self.text) if self.source == "note" else self.with_heading


class IndexJob(Struct, frozen=True, tag=True):
    """The lore is known by the job's number from then on."""

    number: int
    lore: Lore
    dropped: Sequence[int] = ()
    """The lores that are no longer wanted."""


class SearchJob(Struct, frozen=True, tag=True):
    """It carries the whole past, so a restarted worker needs no catching up. With no line, that is only indexed."""

    number: int
    lore: int | None
    conversation: int
    past: Sequence[Message]
    line: str = ""
    before: str = ""
    """What was said just before it."""


class Found(Struct, frozen=True, tag=True):
    job: int
    lore: list[Passage] = []
    memories: list[Passage] = []
    error: str | None = None
    """Why the lore could not be read."""


class Indexed(Struct, frozen=True, tag=True):
    """Nothing is left to do for the jobs up to this one."""

    job: int


def embedder_name(given: str | os.PathLike[str]) -> str:
    return checks.text(os.fspath(given) if isinstance(given, os.PathLike) else given, "embedder")
