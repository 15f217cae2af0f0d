"""The notes of a recording, from which a report is made."""

from operator import sub
from typing import TYPE_CHECKING, Any

from tickmind.decision.allowed import restrict
from tickmind.decision.answer import Answer
from tickmind.engine.question import Question
from tickmind.inference.model import ModelAnswer
from tickmind.lookup.ladder import Ladder
from tickmind.store.recording import Audited, Counted, Heard, Notes, Writer
from tickmind.telemetry.rows import Frame

if TYPE_CHECKING:
    from tickmind.backstage.backstage import Backstage

_LADDERS_PER_FLUSH = 256
_SUMMARY_EVERY = 30
_MOST_UNSAVED = 1024


class Notary:
    def __init__(self, backstage: "Backstage", writer: Writer, seed: int) -> None:
        self._backstage, self._writer, self._notes = backstage, writer, Notes(seed)
        self._rows = backstage.telemetry.unsaved = []
        self._turns: list[Ladder] = []
        self._flushes = 0

    def hear(self, ladder: Ladder, question: Question, verdict: ModelAnswer) -> None:
        """Before it is learned."""
        at_s, content, cell, shares = self._now_s(), self._name(ladder), question.cell, verdict.probabilities
        if question.allowed:
            return
        listed = [shares.get(action, 0.0) for action in ladder.decision.actions] if shares else None
        self._notes.heard.append(Heard(at_s, content, cell, verdict.action, listed))
        if (learner := ladder.learner) and (audit := learner.open_audit(cell)):
            student = learner.judge.speaker or learner.judge.newest
            answers = (
                restrict(Answer(verdict.action, "model", shares), audit.allowed),
                learner.would_say(cell, audit.allowed),
                student.guess(cell, audit.allowed) if student and isinstance(cell, int) else None,
            )
            truth, guess, opinion = (answer.action if answer else None for answer in answers)
            self._notes.audits.append(
                Audited(at_s, content, cell, audit.allowed, truth, guess, opinion, audit.fallback)
            )
        if len(self._notes.heard) + len(self._rows) >= _MOST_UNSAVED:
            self.flush()

    def note_days(self, days: list[dict[str, Any]]) -> None:
        self._notes.days += days
        self.flush()

    def flush(self, *, last: bool = False) -> None:
        """What takes time for each decision is done for a bounded number of them, except at the end."""
        ladders, notes, now_s = self._backstage.ladders.by_key, self._notes, self._now_s()
        self._turns = list(ladders.values()) if last or not self._turns else self._turns
        for _ in range(len(self._turns) if last else min(len(self._turns), _LADDERS_PER_FLUSH)):
            ladder = self._turns.pop()
            content = self._name(ladder)
            counts = *map(sub, ladder.counts.values(), ladder.waited_for.values()), ladder.missed
            assert ladder.recorded
            if counts != ladder.recorded:
                *sources, missed = map(sub, counts, ladder.recorded)
                notes.counts.append(Counted(now_s, content, tuple(sources), missed))
                ladder.recorded = counts
        for row in self._rows:
            if isinstance(row, Frame):
                notes.frames.append(row)
            else:
                notes.spans.append(row)
        self._flushes += 1
        if last or (not self._flushes % _SUMMARY_EVERY and len(ladders) <= _LADDERS_PER_FLUSH // 8):
            notes.stats, notes.telemetry = self._backstage.stats(), self._backstage.gauges.summary()
        self._writer.put("notes", notes)
        self._rows.clear()
        self._notes = Notes()

    def _name(self, ladder: Ladder) -> str:
        decision = ladder.decision
        if ladder.recorded is None:
            ladder.recorded = (0,) * (len(ladder.counts) + 1)
            fallback = decision.fallback if isinstance(decision.fallback, str) else None
            self._notes.decisions[decision._content] = decision._table() | {"fallback": fallback}
        return decision._content

    def _now_s(self) -> float:
        return self._backstage.queue.now_s
