"""The two rungs that guess, student and near match, with the audits and lessons that keep them honest."""

import contextlib
import logging
from collections import Counter
from typing import Any, Protocol

import numpy as np

from tickmind.decision.allowed import restrict
from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.distill.audit_sampler import AuditSampler
from tickmind.distill.training import TrainingJob, TrainingSet
from tickmind.errors import DefinitionError
from tickmind.lookup.cache import Cache
from tickmind.lookup.judge import Audit, Judge
from tickmind.lookup.near import Near
from tickmind.policy.encoding import Encoding
from tickmind.policy.student import LEAST_CONFIDENCE, Student, Weights
from tickmind.store.records import Progress

log = logging.getLogger("tickmind")

LEAST_CELLS = 256
"""A smaller decision is wholly cached before there could be enough audits."""

MAX_PENDING_AUDITS = 16
_STEADY_AUDITS_PER_S, _MOST_AUDITS_PER_S = 1 / 4, 20.0
_STEADY_SHARE, _EARLY_SHARE = 1 / 6, 0.45  # of the model's time
_PATIENCE_S = 120.0
_FIRST_LESSON, _LEAST_NEWS, _GROWTH = 48, 16, 1 / 4
_REFRESH_S = 120.0
_RECHECKS = 16


class Asker(Protocol):
    """The queue, as this package needs it."""

    def __len__(self) -> int: ...

    def want(self, decision: Decision, cell: Cell, allowed: Allowed, state: State, *, unsure: bool = ...) -> bool: ...

    def wonder(
        self, decision: Decision, cell: Cell, state: State | None, allowed: Allowed = ..., *, doubted: bool = ...
    ) -> None: ...

    def audit(self, decision: Decision, cell: Cell, state: State) -> bool: ...


class Learner:
    def __init__(self, decision: Decision, cache: Cache, asker: Asker, seed: int) -> None:
        self.decision = decision
        self.near = Near(decision._grid, cache)
        self.sampler = AuditSampler(seed)
        self.encoding = Encoding.of(decision._grid) if decision.voters and not decision._grid.texts else None
        self.teacher = ""
        self.wanted = False
        """Whether `prepare` has asked for a student, even though no call has needed one yet."""
        self.changed = False
        """Whether there is progress to save."""
        self.drifts = self.students = self.audited = self.era = 0
        self._cache, self._asker, self._seed = cache, asker, seed
        self._now_s, self._most_pending = 0.0, 2
        self.forget()

    def forget(self) -> None:
        self.training = TrainingSet(self.decision, self._seed + self.era)
        for cell, answer in self.decision._forced.items():
            self._train_on(cell, answer)
        self._rechecks: dict[Cell, str] = {}
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.era += 1
        self.judge = Judge(self.decision)
        self._pending: dict[Cell, tuple[Audit, float]] = {}
        self._held = Counter[Cell]()
        """The cells of the audits that are being judged by, whose answers must not train."""
        self._trained_on, self._trained_s = 0, self._now_s
        self.changed = True

    def guess(self, decision: Decision, cell: Any, allowed: Allowed, state: State) -> Answer | None:
        """An answer for a cell that is not cached, if a rung may give one. Asks the model where that is of use."""
        if self.sampler.picks():
            self.audit(decision, cell, allowed, state)
        return self.climb(decision, cell, allowed, state, near=True)

    def climb(self, decision: Decision, cell: Any, allowed: Allowed, state: State, *, near: bool) -> Answer | None:
        """The same with no audit. An engine picks its own audits, and has no near match."""
        judge, unsure = self.judge, False
        if student := judge.speaker or judge.newest:
            guess = student.guess(cell, allowed)
            confidence = (guess and guess.confidence) or 0.0
            unsure = confidence < student.weights.sure
            if student is judge.speaker and confidence >= student.threshold:
                if unsure:
                    self._asker.wonder(decision, cell, state)
                return guess
        if near and judge.near_speaks and (guess := self.near.guess(cell, allowed)):
            if self.encoding:
                self._asker.wonder(decision, cell, state)
            return guess
        self._asker.want(decision, cell, None, state, unsure=unsure)
        return None

    def would_say(self, cell: Any, allowed: Allowed) -> Answer | None:
        """What `guess` gives, with nothing asked."""
        student = self.judge.speaker
        if student and (guess := student.guess(cell, allowed)) and (guess.confidence or 0.0) >= student.threshold:
            return guess
        return self.near.guess(cell, allowed) if self.judge.near_speaks else None

    def open_audit(self, cell: Cell) -> Audit | None:
        return self._pending[cell][0] if cell in self._pending else None

    def is_sure(self, cell: Any) -> bool:
        student = self.judge.speaker
        guess = student and student.guess(cell, None)
        return bool(student and guess and (guess.confidence or 0.0) >= student.weights.sure)

    def audit(self, decision: Decision, cell: Cell, allowed: Allowed, state: State) -> None:
        # Audits do not train, so in a game with few calls they must leave the student half of the answers.
        taken = len(self._held) + len(self._pending)
        starves = self.encoding and not self.judge.speaker and taken >= len(self.training)
        if starves or cell in self._pending or len(self._pending) >= self._most_pending:
            return
        # A cell that was answered before and has left the cache is a call like any other, and is audited like one.
        if self._asker.audit(decision, cell, state):
            near = self.near.guess(cell, allowed)
            self._pending[cell] = Audit(cell, allowed, near.action if near else None), self._now_s

    def learn(self, cell: Cell, answer: Answer) -> bool:
        """Takes the model's unmasked answer. True if it shows that the model has changed its mind."""
        if self._rechecks.pop(cell, answer.action) != answer.action:
            return True
        if cell in self._pending:
            self._finish(self._pending.pop(cell)[0], answer)
        elif cell not in self._held:
            self._train_on(cell, answer)
        return False

    def tick(self, now_s: float, answers_per_s: float) -> None:
        """`answers_per_s` is this decision's share of what the model can do."""
        self._now_s = now_s
        self._most_pending = min(2 + int(answers_per_s), MAX_PENDING_AUDITS)  # so that an audit, too, is of the present
        rate = min(answers_per_s * _EARLY_SHARE, _MOST_AUDITS_PER_S)
        if self._is_proven():
            rate = min(answers_per_s * _STEADY_SHARE, _STEADY_AUDITS_PER_S)
        self.sampler.review(now_s, rate)
        while self._pending and next(iter(self._pending.values()))[1] < now_s - _PATIENCE_S:
            del self._pending[next(iter(self._pending))]

    @property
    def wants_lesson(self) -> bool:
        rows, news = len(self.training), self.training.added - self._trained_on
        if not self.encoding or rows < _FIRST_LESSON or news < _LEAST_NEWS or not (self.wanted or self.sampler.calls):
            return False
        return news >= rows * _GROWTH or self._now_s - self._trained_s >= _REFRESH_S

    def lesson(self) -> TrainingJob:
        assert self.encoding
        self._trained_on, self._trained_s = self.training.added, self._now_s
        return self.training.lesson(self.encoding.axes)

    def graduate(self, weights: Weights, era: int) -> None:
        if self.encoding and era == self.era:
            self.students += 1
            with contextlib.suppress(DefinitionError):  # training went astray, and the next may not
                self.judge.consider(Student(self.decision, self.encoding, weights, self.teacher))
            self.changed = True

    def progress(self) -> Progress:
        self.changed = False
        judge, student = self.judge, self.judge.speaker or self.judge.newest
        return Progress(
            max_error=self.decision.max_error,
            audits=[(audit.cell, audit.allowed, audit.near, audit.truth) for audit in judge.audits],
            looks=(judge.student_looks.taken, judge.near_looks.taken),
            student=student.weights if student else None,
            threshold=judge.speaker.threshold if judge.speaker else None,
            trained_on=self._trained_on,
            near_speaks=judge.near_speaks,
        )

    def resume(self, progress: Progress) -> None:
        """A verdict carries over only if it was reached under a `max_error` that is no looser."""
        self._start_afresh()
        judge, carries = self.judge, progress.max_error <= self.decision.max_error
        judge.audits.extend(Audit(*fields) for fields in progress.audits)
        self._held = Counter(audit.cell for audit in judge.audits)
        judge.student_looks.taken, judge.near_looks.taken = progress.looks
        judge.near_speaks = progress.near_speaks and carries
        if self.encoding and progress.student and len(progress.student.voters) == self.decision.voters:
            with contextlib.suppress(DefinitionError):  # then it is trained again
                judge.newest = Student(self.decision, self.encoding, progress.student, self.teacher)
                judge.newest.threshold = max(progress.threshold or 0.0, LEAST_CONFIDENCE)
                self._trained_on = progress.trained_on
        judge.seat(judge.newest if progress.threshold and carries else None)
        self.changed = False

    def stats(self) -> dict[str, Any]:
        counts = {"audits": self.audited, "trained": self.students, "training_set": len(self.training)}
        return self.judge.stats() | {"learning": counts | {"drifts": self.drifts}}

    def _is_proven(self) -> bool:
        judge = self.judge
        speaks = (
            judge.speaker.threshold <= LEAST_CONFIDENCE if judge.speaker else judge.near_speaks and not self.encoding
        )
        return speaks and len(judge.audits) >= 3 * judge.student_looks.audits_needed(self.decision.max_error)

    def _train_on(self, cell: Cell, answer: Answer | None) -> None:
        if self.encoding and answer and answer.model in (None, self.teacher) and isinstance(cell, int):
            self.training.add(cell, answer)

    def _finish(self, audit: Audit, answer: Answer) -> None:
        truth = restrict(answer, audit.allowed)
        audit.truth = truth.action if truth else None
        self._held[audit.cell] += 1
        self.audited += 1
        self.changed = True
        if self.judge.add(audit):
            self._on_drift()
        for retired in self.judge.retire():
            self._held[retired.cell] -= 1
            if not self._held[retired.cell]:
                del self._held[retired.cell]
                self._train_on(retired.cell, self._cache.answers.get(retired.cell))

    def _on_drift(self) -> None:
        """Falls silent, and asks again about old answers that contradict the latest audits.

        If one has changed, the model has, and `learn` says so. If none has, the world has moved to cells that the
        student did not know, and the old answers are still good.
        """
        log.info("%s: the audits show a drift, so only the model answers until it is learned", self.decision.name)
        self.drifts += 1
        audits = list(self.judge.audits)
        wrong = [audit for audit in audits[-24:] if audit.student_right is False or audit.near_right is False]
        for cell, action in self._suspects(wrong[-8:] or audits[-4:]).items():
            state = self.decision._grid.sample(cell)
            if cell not in self.decision._forced and self._asker.audit(self.decision, cell, state):
                self._rechecks[cell] = action
        self._start_afresh()
        for audit in audits:
            self._train_on(audit.cell, self._cache.answers.get(audit.cell))

    def _suspects(self, wrong: list[Audit]) -> dict[Cell, str]:
        """The answers that most likely misled the guesses: those nearest to a failed audit that differ from it."""
        if self.encoding is None or not len(self.training):
            return {cell: answer.action for audit in wrong for cell, answer in self.near.neighbours(audit.cell)}
        cells, actions = self.training.cells, list(self.decision.actions)
        inputs, said, suspects = self.encoding.many(cells), self.training.shares.argmax(axis=1), dict[Cell, str]()
        for audit in wrong:
            assert isinstance(audit.cell, int)
            distances = np.square(inputs - self.encoding.one(audit.cell)[:, None]).sum(axis=0)
            if audit.truth:
                distances[said == actions.index(audit.truth)] = np.inf
            count = min(_RECHECKS // len(wrong), len(cells))
            suspects |= {int(cells[row]): actions[said[row]] for row in np.argpartition(distances, count - 1)[:count]}
        return suspects
