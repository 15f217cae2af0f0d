"""One client's copy of one decision: what it must be taught, and what it reports back."""

import random
from collections.abc import Callable, Sequence

from tickmind.decision.allowed import BadAllowed, read_allowed
from tickmind.decision.decision import Decision
from tickmind.decision.grid import State
from tickmind.lookup.ladder import Ladder
from tickmind.policy.file import Baked, Row
from tickmind.policy.student import Student
from tickmind.server.limits import Refusal
from tickmind.server.messages import Report

_ROWS_PER_MESSAGE = 256

Send = Callable[..., None]
"""Takes a message's type, and its fields by keyword."""


class Follower:
    def __init__(self, decision: Decision, ladder: Ladder, send: Send) -> None:
        self.decision, self.ladder, self._send = decision, ladder, send
        send("policy", decision=decision.name, policy=Baked.blank(decision, ladder.teacher.name))
        self._changed = ladder.cache.watchers[self] = ladder.cache.cells()
        self._taught: tuple[Student, float] | None = None

    def teach(self) -> None:
        """The latest answers go first, so that a new client's backlog does not hold them up."""
        decision, learner, rows = self.decision, self.ladder.learner, dict[int, Row | None]()
        while self._changed and len(rows) < _ROWS_PER_MESSAGE:
            if (cell := self._changed.popitem()[0]) not in decision._forced:
                answer = self.ladder.cache.answers.get(cell)
                rows[cell] = Row.of(decision, answer) if answer else None
        if rows:
            self._send("cells", decision=decision.name, table=rows)
        student = learner.judge.speaker if learner else None
        if (news := (student, student.threshold) if student else None) != self._taught:
            self._taught = news
            weights, threshold = (student.weights, student.threshold) if student else (None, None)
            self._send("student", decision=decision.name, student=weights, threshold=threshold)

    def leave(self) -> None:
        del self.ladder.cache.watchers[self]


def take_report(decision: Decision, ladder: Ladder, report: Report) -> None:
    """Does what the engine's calls would have done, had they been made here."""
    learner = ladder.learner
    misses = [(int(cell), state_of(decision, cell)) for cell in report.misses]
    sample = [(int(call.cell), state_of(decision, call.cell), call.allowed) for call in report.sample]
    if learner:
        picks = len(learner.sampler.picks_among(report.calls, min(len(sample), report.calls)))
        for cell, state, allowed in random.Random(learner.sampler.calls).sample(sample, picks):
            try:
                if not ladder.has(cell):
                    learner.audit(decision, cell, read_allowed(decision, allowed), state)
            except BadAllowed as error:
                ladder.refuse(error)
    for cell, state in misses:
        if ladder.known(cell, None):
            continue
        if learner:
            learner.climb(decision, cell, None, state, near=False)
        else:
            ladder.asker.want(decision, cell, None, state)


def state_of(decision: Decision, cell: str, texts: Sequence[str] = ()) -> State:
    """The model is shown only the cell, so any state of it will do."""
    grid = decision._grid
    if int(cell) >= grid.size:
        raise Refusal(400, f"{decision.name} has {grid.size:,} cells, so there is no cell {cell}")
    if len(texts) != len(grid.texts):
        raise Refusal(400, f"{decision.name} has {len(grid.texts)} Text features; got {len(texts)} texts")
    return grid.sample((int(cell), *texts) if texts else int(cell))
