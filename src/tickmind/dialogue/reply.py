"""What a game holds while a character answers."""

from collections.abc import Callable
from typing import Any, Literal

from tickmind.inference.calls import Call
from tickmind.sentences import sentence_ends, sentences

Status = Literal["thinking", "speaking", "done", "cancelled"]
Source = Literal["model", "writer", "moderation"]


class Reply:
    """It changes only inside `tick` and `wait`. No method blocks."""

    def __init__(self, cancel: Callable[[], None]) -> None:
        self.status: Status = "thinking"
        self.text = ""
        """All that may be shown so far."""
        self.action: str | None = None
        """Set when its `run` is called or, if it has none, with the first word."""
        self.result: str | None = None
        """What `run` returned."""
        self.error: Exception | None = None
        """What `run` raised. `action` is then `None` again."""
        self.sources: list[str] = []
        """The names of the passages of lore that the character was shown."""
        self.filler: str | None = None
        """A line to show meanwhile, while it is thinking on the strong model or off the device."""
        self.source: Source | None = None
        self.model: str | None = None
        self._taken = self._taken_as_sentences = 0
        self._arguments: dict[str, Any] = {}
        self._perform: Callable[[Call], None] | None = None
        self._cancel: Callable[[], None] | None = cancel

    def __repr__(self) -> str:
        return f"<Reply, {self.status}: {self.text!r}>"

    @property
    def done(self) -> bool:
        """No more will come, though `take` may still have some."""
        return self.status in ("done", "cancelled")

    @property
    def arguments(self) -> dict[str, Any]:
        """Those of `action`."""
        return self._arguments if self.action else {}

    def take(self) -> str:
        """The text that is new since the last call."""
        new, self._taken = self.text[self._taken :], len(self.text)
        return new

    def take_sentences(self) -> list[str]:
        """The whole sentences that are new since the last call, and at the end the rest. Independent of `take`."""
        new = self.text[self._taken_as_sentences :]
        end = len(new) if self.done else max(sentence_ends(new), default=0)
        self._taken_as_sentences += end
        return sentences(new[:end])

    def cancel(self) -> None:
        """The character stops, and remembers having said what `text` holds."""
        if self._cancel:
            self._cancel()
