"""One line of the player's and its answer: moderated, understood and acted on, and then put into words."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from tickmind.data_files import WORDING
from tickmind.dialogue.conversations import Generation, PendingSearch
from tickmind.dialogue.moderator import Moderator, OutputFilter
from tickmind.dialogue.performance import Performance
from tickmind.dialogue.reply import Reply, Source
from tickmind.dialogue.scene import Scene
from tickmind.inference.calls import Call
from tickmind.inference.speech import Sampling, Speech
from tickmind.search.jobs import Found, Message

_REDACTED = WORDING["scene"]["redacted"]


class ReplyInput(Struct, frozen=True):
    """All that a reply is made from."""

    unchecked: list[Message]
    """The player's line, after any that were interrupted before their check ended. That empties it."""
    scene: Scene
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
        search: PendingSearch | None,
        performance: Performance,
        written: Callable[[Source], str],
    ) -> None:
        """`written` gives a line of the writer's, for that occasion."""
        self.reply, self._given, self._written = reply, given, written
        self._speak, self._search, self._performance = speak, search, performance
        self._understanding = speak(given.scene.to_understand()) if given.scene.actions else None
        self._speaking: Generation | None = None
        self._is_stopped = False
        if not (self._understanding or search):
            self._begin_speaking(Call(), Found(0))
        self._filter = OutputFilter(moderator, given.stops)
        is_classified = given.has_model and moderator.classifies(replies=False)
        self._is_listed = moderator.is_listed(given.unchecked[-1].content, counts_ambiguous=not is_classified)
        if self._is_listed:
            given.unchecked.pop().content = _REDACTED
        text = " ".join(line.content for line in given.unchecked)
        self._check = moderator.check(text if given.has_model and not self._is_listed else "", is_reply=False)

    def advance(self) -> None:
        """The model begins while the player's line is checked, but nothing is done or shown until that has passed."""
        if self._check_line(is_awaited=False) is not False:  # or no model is troubled with it
            self._advance_models()
        if self._is_stopped:
            return None
        reply, output, speaking = self.reply, self._filter, self._speaking
        passed = self._check_line(is_awaited=bool(speaking and (speaking.text or speaking.is_over)))
        if passed is False:
            return self._end("moderation")
        if passed and speaking:
            output.advance(speaking.text, is_whole=speaking.is_over)
        working = speaking or self._understanding
        is_slow = bool(working and working.is_slow)
        reply.filler = self._given.filler if (is_slow or reply.filler) and not output.text else None
        if not speaking:
            return None
        if output.text and speaking.model:
            self._performance.note_first_word()
            reply.text, reply.status, reply.source, reply.model = output.text, "speaking", "model", speaking.model
        if output.is_stopped:
            speaking.stop()
        if output.is_blocked:
            self._end("moderation")
        elif output.is_through:
            reply.text += "..." if reply.text and speaking.has_failed else ""
            self._end(None if reply.text else "writer")
        return None

    def stop(self) -> None:
        self._is_stopped = True
        for generation in filter(None, [self._understanding, self._speaking]):
            generation.stop()
        self._check.cancel()
        if self._check.is_listed and self._given.unchecked:  # it has had no verdict, so the lists' word stands
            self._given.unchecked.pop().content = _REDACTED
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

    def _advance_models(self) -> None:
        if not self._speaking and (call := self._understood()) and self._has_acted(call):
            found = self._search.result() if self._search else Found(0)
            if found and not self._is_stopped:
                self._begin_speaking(call, found)
        if self._speaking:
            self._speaking.advance()

    def _understood(self) -> Call | None:
        if not self._understanding:
            return Call()
        self._understanding.advance()
        return (self._understanding.call or Call()) if self._understanding.is_over else None

    def _has_acted(self, call: Call) -> bool:
        if call.action and not self._performance.has_begun:
            if not self._check_line(is_awaited=True):
                return False
            assert self.reply._perform
            self.reply._perform(call)
        return not self._performance.is_pending

    def _begin_speaking(self, call: Call, found: Found) -> None:
        reply, given = self.reply, self._given
        found = Found(0) if reply.result or reply.error else found  # what has happened is all that she has to tell
        reply.sources = list(dict.fromkeys(passage.source for passage in found.lore))
        speech = given.scene.to_speak(given.sampling, found, call, reply.result, has_failed=reply.error is not None)
        self._speaking = self._understanding.then(speech) if self._understanding else self._speak(speech)

    def _end(self, source: Source | None) -> None:
        """With a source, the writer has the last word."""
        self.stop()
        self.reply.status = "done"
        if source:
            self.reply.text += f"{'... ' * bool(self.reply.text)}{self._written(source)}"
            self.reply.source = source
