"""One line of the player's and its answer: moderated, then an action, then words."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from tickmind.dialogue.conversations import Generation
from tickmind.dialogue.history import Message
from tickmind.dialogue.moderator import Moderator, OutputFilter
from tickmind.dialogue.reply import Reply, Source
from tickmind.inference.speech import Sampling, Speech, Turn

_REDACTED = "(something offensive)"


class ReplyInput(Struct, frozen=True):
    """All that a reply is made from."""

    unchecked: list[Message]
    """The player's line, after any that were interrupted before their check ended. That empties it."""
    turns: list[Turn]
    actions: dict[str, str] | None
    sampling: Sampling
    stops: Sequence[str]
    has_model: bool
    filler: str | None


class Exchange:
    def __init__(
        self,
        given: ReplyInput,
        reply: Reply,
        moderator: Moderator,
        speak: Callable[[Speech], Generation],
        written: Callable[[Source], str],
    ) -> None:
        """`written` gives a line of the writer's, for that occasion."""
        self.reply, self._given, self._written = reply, given, written
        self._generation = speak(Speech(given.turns, None if given.actions else given.sampling, actions=given.actions))
        self._is_picking = bool(given.actions)
        self._action: str | None = None
        self._filter, self._is_listed = (
            OutputFilter(moderator, given.stops),
            moderator.is_listed(given.unchecked[-1].content),
        )
        if self._is_listed:
            given.unchecked.pop().content = _REDACTED
        text = " ".join(line.content for line in given.unchecked)
        self._check = moderator.check(text if given.has_model and not self._is_listed else "", is_reply=False)

    def advance(self) -> None:
        """The model begins while the player's line is checked, but nothing is shown until that has passed."""
        self._advance_generation()
        reply, output, generation = self.reply, self._filter, self._generation
        passed = self._check_line(is_awaited=not self._is_picking and bool(generation.text or generation.is_over))
        if passed is False:
            return self._end("moderation")
        if passed:
            output.advance(generation.text, is_whole=generation.is_over)
        reply.filler = self._given.filler if (generation.is_slow or reply.filler) and not output.text else None
        if output.text and generation.model:
            reply.action = self._action
            reply.text, reply.status, reply.source, reply.model = output.text, "speaking", "model", generation.model
        if output.is_stopped:
            generation.stop()
        if output.is_blocked:
            self._end("moderation")
        elif output.is_through:
            reply.text += "..." if reply.text and generation.has_failed else ""
            self._end(None if reply.text else "writer")
        return None

    def stop(self) -> None:
        self._generation.stop()
        self._check.cancel()
        self._filter.cancel()
        self.reply.filler = None

    def _check_line(self, *, is_awaited: bool) -> bool | None:
        if self._is_listed:
            return False
        passed = self._check.passed(is_awaited=is_awaited)
        while passed is not None and self._given.unchecked:
            line = self._given.unchecked.pop()
            line.content = line.content if passed else _REDACTED
        return passed

    def _advance_generation(self) -> None:
        if self._is_listed or self._check.passed(is_awaited=False) is False:
            return  # the line is blocked, so no model is troubled with it
        self._generation.advance()
        if self._is_picking and self._generation.is_over and self._given.actions:
            self._is_picking, self._action, turns = False, self._generation.action, self._given.turns
            if self._action:
                turns = [*turns, Turn("system", f"You decide to {self._given.actions[self._action]}, and say so.")]
            self._generation = self._generation.then(Speech(turns, self._given.sampling))
            self._generation.advance()

    def _end(self, source: Source | None) -> None:
        """With a source, the writer has the last word."""
        self.stop()
        self.reply.status = "done"
        if source:
            self.reply.text += f"{'... ' * bool(self.reply.text)}{self._written(source)}"
            self.reply.source = source
