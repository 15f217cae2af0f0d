"""One client's copy of one decision: what it must be sent, and what it reports back."""

import random
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from tickmind.decision.allowed import restrict
from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import State
from tickmind.decision.rule import BinRule
from tickmind.engine.interfaces import ServerInterface
from tickmind.mind import Mind, server_interface
from tickmind.policy.file import Baked, Row
from tickmind.policy.student import Student
from tickmind.server.limits import Refusal
from tickmind.server.messages import Report

_ROWS_PER_MESSAGE = 256
_MAX_AWAITED = 256  # a cell that is pushed out loses only time: the client reports it again

Send = Callable[..., None]
"""Takes a message's type, and its fields by keyword."""


class Follower:
    """A client that does not know rules gets their answers as rows, for the cells that it reports."""

    def __init__(self, decision: Decision, engine: ServerInterface, send: Send, *, knows_rules: bool) -> None:
        self._decision, self._engine, self._send, self._knows_rules = decision, engine, send, knows_rules
        self._lookup = engine.lookup(decision)
        self._awaited: dict[int, Allowed] = {}
        """Misses in which a `never` rule holds, each with the actions that are left."""
        self._rules = self._lookup.rules
        self._changed: dict[int, None] = {}
        self._sent_rules: tuple[BinRule, ...] | None = None
        self._sent_student: tuple[Student, float] | None = None
        self._start_over()
        self._send_rules()

    def send_changes(self) -> None:
        if self._lookup.rules is not self._rules:
            self._take_new_rules()
        self._send_rows()
        # Without the rules, a student would answer where they do, and take actions that they forbid.
        student = self._lookup.student if self._knows_rules or not self._rules.all else None
        if (news := (student, student.threshold) if student else None) != self._sent_student:
            self._sent_student = news
            weights, threshold = (student.weights, student.threshold) if student else (None, None)
            self._send("student", decision=self._decision.name, student=weights, threshold=threshold)

    def note_miss(self, cell: int) -> None:
        """For a miss whose row may come with no change to the cell in the cache."""
        if self._rules.settle(cell):
            if not self._knows_rules:
                self._changed[cell] = None
        elif allowed := self._rules.narrow(cell, None):
            self._awaited[cell] = allowed
            if len(self._awaited) > _MAX_AWAITED:
                del self._awaited[next(iter(self._awaited))]

    def leave(self) -> None:
        del self._lookup.cache.watchers[self]

    def _start_over(self) -> None:
        policy = Baked.blank(self._decision, self._lookup.teacher.name)
        policy = policy if self._knows_rules else replace(policy, version=1, rules=[])
        self._send("policy", decision=self._decision.name, policy=policy)
        self._changed = self._lookup.cache.watchers[self] = self._lookup.cache.cells()
        self._sent_student = None

    def _take_new_rules(self) -> None:
        earlier, self._rules = self._rules, self._lookup.rules
        self._send_rules()
        if earlier.all != self._rules.all:
            self._awaited.clear()
            if not self._knows_rules:
                self._start_over()
            elif earlier.forbids or self._rules.forbids:
                self._changed.update(self._lookup.cache.cells())

    def _send_rules(self) -> None:
        """A reading that gave no rule is news too, since it replaces the one that the client has baked."""
        rules = self._rules.all if self._lookup.reading else None
        if self._knows_rules and rules != self._sent_rules:
            self._sent_rules = rules
            self._send("rules", decision=self._decision.name, rules=rules)

    def _send_rows(self) -> None:
        """The latest answers go first, so that a new client's backlog does not hold them up."""
        decision, cached, rows = self._decision, self._lookup.cache.answers, dict[int, Row | None]()
        self._changed.update({key[0]: None for key in self._awaited.items() if key in cached and key[0] in cached})
        while self._changed and len(rows) < _ROWS_PER_MESSAGE:
            if (cell := self._changed.popitem()[0]) in decision._forced:
                continue
            answer = self._answer(cell)
            rows[cell] = Row.of(decision, answer) if answer else None
            if answer:
                self._awaited.pop(cell, None)
            elif cell in self._awaited and cell in cached:  # the model is now asked without what is forbidden
                self._engine.report_miss(decision, cell, decision._grid.sample(cell))
        if rows:
            self._send("cells", decision=decision.name, table=rows)

    def _answer(self, cell: int) -> Answer | None:
        """Never one that speaks only of forbidden actions: the client would fall back, and not report the cell."""
        cached = self._lookup.cache.answers
        if not self._rules.all:
            return cached.get(cell)
        ruling = self._rules.apply(cell, None)
        if ruling.is_settled and not self._knows_rules:
            return self._lookup.known(cell, None)
        unmasked = cached.get(cell)
        return unmasked and (restrict(unmasked, ruling.allowed) or cached.get((cell, ruling.allowed)))


def take_report(mind: Mind, decision: Decision, report: Report, follower: Follower | None) -> None:
    """Does what the client's calls would have done, had they been made here."""
    misses = [(int(cell), state_of(decision, cell)) for cell in report.misses]
    sample = [(int(call.cell), call.allowed, state_of(decision, call.cell)) for call in report.sample]
    engine = server_interface(mind)
    lookup = engine.lookup(decision)
    if distiller := lookup.distiller:
        picks = len(distiller.sampler.picks_among(report.calls, min(len(sample), report.calls)))
        for call in random.Random(distiller.sampler.calls).sample(sample, picks):
            engine.audit(decision, *call)
    for cell, state in misses:
        engine.report_miss(decision, cell, state)
        if follower:
            follower.note_miss(cell)
    # A miss has no mask, so only the sample shows that the game has ruled out the action of a cell's rule.
    for cell, allowed, state in sample:
        if allowed and lookup.rules.settle(cell):
            mind.decide(decision, state, allowed=allowed)


def state_of(decision: Decision, cell: str, texts: Sequence[str] = ()) -> State:
    """The model is shown only the cell, so any state of it will do."""
    grid = decision._grid
    if int(cell) >= grid.size:
        raise Refusal(400, f"{decision.name} has {grid.size:,} cells, so there is no cell {cell}")
    if len(texts) != len(grid.texts):
        raise Refusal(400, f"{decision.name} has {len(grid.texts)} Text features; got {len(texts)} texts")
    return grid.sample((int(cell), *texts) if texts else int(cell))
