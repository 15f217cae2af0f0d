"""What a game holds while a character answers."""

from collections.abc import Callable
from typing import Literal

Status = Literal["thinking", "speaking", "done", "cancelled"]
Source = Literal["model", "writer", "moderation"]


class Reply:
    """It changes only inside `tick` and `wait`. No method blocks."""

    def __init__(self, cancel: Callable[[], None]) -> None:
        self.status: Status = "thinking"
        self.text = ""
        """All that may be shown so far."""
        self.action: str | None = None
        """Set with the first word."""
        self.filler: str | None = None
        """A line to show meanwhile, while it is thinking on the strong model or off the device."""
        self.source: Source | None = None
        self.model: str | None = None
        self._taken = 0
        self._cancel: Callable[[], None] | None = cancel

    def __repr__(self) -> str:
        return f"<Reply, {self.status}: {self.text!r}>"

    @property
    def done(self) -> bool:
        """No more will come, though `take` may still have some."""
        return self.status in ("done", "cancelled")

    def take(self) -> str:
        """The text that is new since the last call."""
        new, self._taken = self.text[self._taken :], len(self.text)
        return new

    def cancel(self) -> None:
        """The character stops, and remembers having said what `text` holds."""
        if self._cancel:
            self._cancel()
