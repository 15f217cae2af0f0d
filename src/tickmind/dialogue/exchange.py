"""One line of the player's and its answer: screened, then an action, then words."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from tickmind.dialogue.history import Message
from tickmind.dialogue.reply import Reply, Source
from tickmind.dialogue.screen import Gate, Screen
from tickmind.dialogue.utterance import Candidate, Utterance
from tickmind.inference.speech import Sampling, Speech, Turn

_STRUCK = "(something offensive)"


class Cue(Struct, frozen=True):
    """All that a reply is made from."""

    unjudged: list[Message]
    """The player's line, after any that were interrupted before their verdict. It is emptied once there is one."""
    turns: list[Turn]
    actions: dict[str, str] | None
    sampling: Sampling
    stops: Sequence[str]
    candidates: list[Candidate]
    filler: str | None


class Exchange:
    def __init__(
        self,
        cue: Cue,
        reply: Reply,
        screen: Screen,
        utter: Callable[[Speech, Sequence[Candidate]], Utterance],
        written: Callable[[Source], str],
    ) -> None:
        """`written` gives a line of the writer's, for that occasion."""
        self.reply, self._cue, self._utter, self._written = reply, cue, utter, written
        self.utterance = utter(
            Speech(cue.turns, None if cue.actions else cue.sampling, actions=cue.actions), cue.candidates
        )
        self._is_picking = bool(cue.actions)
        self._action: str | None = None
        self._gate, self._is_listed = Gate(screen, cue.stops), screen.is_listed(cue.unjudged[-1].content)
        if self._is_listed:
            cue.unjudged.pop().content = _STRUCK
        text = " ".join(line.content for line in cue.unjudged)
        self._check = screen.check(text if cue.candidates and not self._is_listed else "", is_reply=False)

    def advance(self, real_s: float) -> None:
        """The model begins while the player's line is judged, but nothing is shown until that has passed."""
        reply, gate = self.reply, self._gate
        is_ready = not self._is_picking and bool(self.utterance.text or self.utterance.is_over)
        passed = not self._is_listed and self._check.passed(real_s, is_awaited=is_ready)
        while passed is not None and not self._is_listed and self._cue.unjudged:
            line = self._cue.unjudged.pop()
            line.content = line.content if passed else _STRUCK
        if passed is False:
            return self._end("moderation")
        utterance = self._go_on(real_s)
        first = utterance.candidates[0] if utterance.candidates else None
        is_far = first and (first.is_strong or not first.lane.kind.on_device)
        if passed:
            gate.advance(utterance.text, real_s, is_whole=utterance.is_over)
        reply.filler = self._cue.filler if (is_far or reply.filler) and not gate.text else None
        if gate.text and utterance.speaker:
            reply.action = self._action
            reply.text, reply.status, reply.source, reply.model = gate.text, "speaking", "model", utterance.speaker.name
        if gate.is_stopped:
            utterance.stop()
        if gate.is_blocked:
            self._end("moderation")
        elif gate.is_through:
            reply.text += "..." if reply.text and not first else ""
            self._end(None if reply.text else "writer")
        return None

    def stop(self) -> None:
        self.utterance.stop()
        self._check.cancel()
        self._gate.cancel()
        self.reply.filler = None

    def _go_on(self, real_s: float) -> Utterance:
        self.utterance.advance(real_s)
        if self._is_picking and self.utterance.is_over and self._cue.actions:
            self._is_picking, self._action, turns = False, self.utterance.action, self._cue.turns
            if self._action:
                turns = [*turns, Turn("system", f"You decide to {self._cue.actions[self._action]}, and say so.")]
            self.utterance = self._utter(Speech(turns, self._cue.sampling), self.utterance.candidates)
            self.utterance.advance(real_s)
        return self.utterance

    def _end(self, source: Source | None) -> None:
        """With a source, the writer has the last word."""
        self.stop()
        self.reply.status = "done"
        if source:
            self.reply.text += f"{'... ' * bool(self.reply.text)}{self._written(source)}"
            self.reply.source = source
