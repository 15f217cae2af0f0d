"""One client's copy of one decision: what it must be sent, and what it reports back."""

import random
from collections.abc import Callable, Sequence

from tickmind.decision.decision import Decision
from tickmind.decision.grid import State
from tickmind.engine.interfaces import ServerInterface
from tickmind.lookup.lookup import Lookup
from tickmind.policy.file import Baked, Row
from tickmind.policy.student import Student
from tickmind.server.limits import Refusal
from tickmind.server.messages import Report

_ROWS_PER_MESSAGE = 256

Send = Callable[..., None]
"""Takes a message's type, and its fields by keyword."""


class Follower:
    def __init__(self, decision: Decision, lookup: Lookup, send: Send) -> None:
        self.decision, self.lookup, self._send = decision, lookup, send
        send("policy", decision=decision.name, policy=Baked.blank(decision, lookup.teacher.name))
        self._changed = lookup.cache.watchers[self] = lookup.cache.cells()
        self._sent_student: tuple[Student, float] | None = None

    def send_changes(self) -> None:
        """The latest answers go first, so that a new client's backlog does not hold them up."""
        decision, rows = self.decision, dict[int, Row | None]()
        while self._changed and len(rows) < _ROWS_PER_MESSAGE:
            if (cell := self._changed.popitem()[0]) not in decision._forced:
                answer = self.lookup.cache.answers.get(cell)
                rows[cell] = Row.of(decision, answer) if answer else None
        if rows:
            self._send("cells", decision=decision.name, table=rows)
        student = self.lookup.student
        if (news := (student, student.threshold) if student else None) != self._sent_student:
            self._sent_student = news
            weights, threshold = (student.weights, student.threshold) if student else (None, None)
            self._send("student", decision=decision.name, student=weights, threshold=threshold)

    def leave(self) -> None:
        del self.lookup.cache.watchers[self]


def take_report(engine: ServerInterface, decision: Decision, report: Report) -> None:
    """Does what the client's calls would have done, had they been made here."""
    misses = [(int(cell), state_of(decision, cell)) for cell in report.misses]
    sample = [(int(call.cell), call.allowed, state_of(decision, call.cell)) for call in report.sample]
    if distiller := engine.lookup(decision).distiller:
        picks = len(distiller.sampler.picks_among(report.calls, min(len(sample), report.calls)))
        for call in random.Random(distiller.sampler.calls).sample(sample, picks):
            engine.audit(decision, *call)
    for cell, state in misses:
        engine.report_miss(decision, cell, state)


def state_of(decision: Decision, cell: str, texts: Sequence[str] = ()) -> State:
    """The model is shown only the cell, so any state of it will do."""
    grid = decision._grid
    if int(cell) >= grid.size:
        raise Refusal(400, f"{decision.name} has {grid.size:,} cells, so there is no cell {cell}")
    if len(texts) != len(grid.texts):
        raise Refusal(400, f"{decision.name} has {len(grid.texts)} Text features; got {len(texts)} texts")
    return grid.sample((int(cell), *texts) if texts else int(cell))
