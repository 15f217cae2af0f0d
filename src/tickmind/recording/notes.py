"""The notes of a recording, from which a report is made."""

from operator import sub
from typing import Any
from weakref import WeakKeyDictionary

from tickmind.decision.rule import BinRule
from tickmind.engine.engine import Engine
from tickmind.engine.learning import Learned
from tickmind.lookup.lookup import Lookup
from tickmind.recording.redactor import Redactor
from tickmind.store.recording import Audited, Counted, Heard, Notes, Writer
from tickmind.telemetry.rows import Frame

_LOOKUPS_PER_FLUSH = 256
_SUMMARY_EVERY = 30
_MOST_UNSAVED = 1024


class NoteWriter:
    def __init__(self, engine: Engine, writer: Writer, redactor: Redactor) -> None:
        self._engine, self._writer, self._redactor, self._notes = engine, writer, redactor, Notes()
        writer.put("notes", Notes(engine.seed, redactor.salt))  # first, since no call can be replayed without them
        self._rows = engine.telemetry.unsaved = []
        self._counts = WeakKeyDictionary[Lookup, tuple[int, ...]]()
        self._rules = WeakKeyDictionary[Lookup, tuple[BinRule, ...]]()
        """These two as they were last noted."""
        self._turns: list[Lookup] = []
        self._flushes = 0

    def add_learned(self, learned: Learned) -> None:
        lookup, request, answer, game_s, audit = learned
        name = self._introduce(lookup)
        if request.allowed:
            return
        shares, cell = answer.probabilities, request.cell
        if isinstance(cell, tuple):  # a report has no use for its texts
            cell = cell[0], *[""] * (len(cell) - 1)
        listed = [shares.get(action, 0.0) for action in lookup.decision.actions] if shares else None
        self._notes.heard.append(Heard(game_s, name, cell, answer.action, listed))
        if audit:
            self._notes.audits.append(Audited(game_s, name, cell, *audit))
        if len(self._notes.heard) + len(self._rows) >= _MOST_UNSAVED:
            self.flush()

    def add_days(self, days: list[dict[str, Any]]) -> None:
        self._notes.days += days
        self.flush()

    def flush(self, *, is_last: bool = False) -> None:
        """What takes time for each decision is done for a bounded number of them, except at the end."""
        lookups, notes = self._engine.lookups.by_key, self._notes
        if is_last or not self._turns:
            self._turns = list(lookups.values())
        for _ in range(len(self._turns) if is_last else min(len(self._turns), _LOOKUPS_PER_FLUSH)):
            self._add_counts(self._turns.pop())
        for row in self._rows:
            if isinstance(row, Frame):
                notes.frames.append(row)
            else:
                notes.spans.append(row)
        self._flushes += 1
        if is_last or (self._flushes % _SUMMARY_EVERY == 0 and len(lookups) <= _LOOKUPS_PER_FLUSH // 8):
            notes.stats, notes.telemetry = self._redactor.stats(self._engine.stats()), self._engine.metrics.summary()
        self._writer.put("notes", notes)
        self._rows.clear()
        self._notes = Notes()

    def _add_counts(self, lookup: Lookup) -> None:
        name = self._introduce(lookup)
        if (read := lookup.rules.read) != self._rules.get(lookup, ()):
            self._rules[lookup], self._notes.read_rules[name] = read, list(read)
        counts = *map(sub, lookup.counts.values(), lookup.waited_for.values()), lookup.unanswered_tickets
        if counts != self._counts[lookup]:
            *sources, unanswered = map(sub, counts, self._counts[lookup])
            self._notes.counts.append(Counted(self._engine.clock.game_s, name, tuple(sources), unanswered))
            self._counts[lookup] = counts

    def _introduce(self, lookup: Lookup) -> str:
        """Notes its decision's definition, the first time. Returns the hash by which the notes name it."""
        decision = lookup.decision
        if lookup not in self._counts:
            self._counts[lookup] = (0,) * (len(lookup.counts) + 1)
            fallback = decision.fallback if isinstance(decision.fallback, str) else None
            self._notes.decisions[decision._content] = decision._table() | {"fallback": fallback}
        return decision._content
