"""One decision's distillation: which answers train its student, which are held out as audits, and when to train."""

import contextlib
import logging
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from tickmind.decision.answer import Answer
from tickmind.decision.decision import Decision
from tickmind.decision.grid import Cell
from tickmind.distill.abstention import abstaining
from tickmind.distill.audit_sampler import AuditSampler
from tickmind.distill.progress import Progress
from tickmind.distill.teaching import Teaching
from tickmind.distill.training import TrainingJob, TrainingSet
from tickmind.distill.validator import Audit, Validator
from tickmind.errors import DefinitionError
from tickmind.policy.encoding import Encoding
from tickmind.policy.student import LEAST_CONFIDENCE, Student, Weights

log = logging.getLogger("tickmind")

MAX_PENDING_AUDITS = 16
_LEAST_CELLS = 256  # a smaller decision is wholly cached before there could be enough audits
_STEADY_AUDITS_PER_S, _MOST_AUDITS_PER_S = 1 / 4, 20.0
_STEADY_SHARE, _EARLY_SHARE = 1 / 6, 0.45  # of the model's time
_AUDIT_TIMEOUT_S = 120.0
_LEAST_ROWS, _LEAST_NEW_ROWS, _GROWTH = 48, 16, 1 / 4
_RETRAIN_S = 120.0
_RECHECKS = 16


def needs_guesses(decision: Decision) -> bool:
    is_large = decision._grid.texts or decision._grid.size >= _LEAST_CELLS
    return bool(decision.max_error and len(decision.actions) > 1 and is_large)


class Distiller:
    def __init__(self, decision: Decision, cached: Mapping[Hashable, Answer], seed: int) -> None:
        self.decision = decision
        self.sampler = AuditSampler(seed)
        self._encoding = Encoding.of(decision._grid)
        self.encoding = self._encoding if decision.voters and not decision._grid.texts else None
        """`None` for a decision that can have a near match but no student."""
        self.teacher = ""
        self.is_wanted = False
        """Whether `prepare` has asked for a student, even though no call has needed one yet."""
        self.has_unsaved_progress = False
        self.generation = 0
        """Counts the fresh starts. A student that began training in an earlier one is of no use."""
        self._cached, self._seed, self._actions = cached, seed, list(decision.actions)
        self._drifts = self._students = self._audited = 0
        self._now_s, self._most_pending = 0.0, 2
        self._older_student: Student | None = None
        """One from a store whose weights do not abstain yet."""
        self.forget()

    def forget(self) -> None:
        self.training = TrainingSet(self.decision, self._encoding, self._seed + self.generation)
        self._teaching: Teaching | None = None
        for cell, answer in self.decision._forced.items():
            self._train_on(cell, answer)
        self._start_afresh()

    def tick(self, now_s: float, answers_per_s: float) -> None:
        """`answers_per_s` is this decision's share of what the model can do."""
        self._now_s = now_s
        self._most_pending = min(2 + int(answers_per_s), MAX_PENDING_AUDITS)  # so that an audit, too, is of the present
        if self._is_proven():
            self.sampler.review(now_s, min(answers_per_s * _STEADY_SHARE, _STEADY_AUDITS_PER_S))
        else:
            self.sampler.review(now_s, min(answers_per_s * _EARLY_SHARE, _MOST_AUDITS_PER_S))
        for cell, (_, began_s) in list(self._pending.items()):
            if began_s < now_s - _AUDIT_TIMEOUT_S:
                del self._pending[cell]

    def cell_to_teach(self, answers_per_s: float, is_known: Callable[[int], bool]) -> int | None:
        """Now and then, a cell with a value that the game has seldom had. Its first calls teach the common ones."""
        if not (self.encoding and self.sampler.in_use and len(self.training) >= _LEAST_ROWS):
            return None
        self._teaching = self._teaching or Teaching(self.training, self._seed + self.generation)
        return self._teaching.next_cell(self._now_s, answers_per_s, is_known)

    def supports(self, cell: Cell, action: str) -> bool:
        """Whether the near match may say that. Across the edge of a rare bin, the neighbours could all be wrong."""
        return self.training.coverage.supports(_number(cell), self._actions.index(action))

    def untaught_features(self, cell: Cell) -> list[str]:
        """Those whose value in that cell the model has hardly been asked about."""
        coverage, keys = self.training.coverage, list(self.decision._grid.binned)
        values = filter(coverage.untaught.item, coverage.values_of(_number(cell)))
        return list(dict.fromkeys(keys[coverage.dimension_of[value].axis] for value in values))

    def may_audit(self, cell: Cell) -> bool:
        # Audits do not train, so in a game with few calls they must leave the student half of the answers.
        held_out = len(self._held_out) + len(self._pending)
        starves_student = self.encoding and not self.validator.student and held_out >= len(self.training)
        return not (starves_student or cell in self._pending or len(self._pending) >= self._most_pending)

    def begin_audit(self, audit: Audit) -> None:
        self._pending[audit.cell] = audit, self._now_s

    def pending_audit(self, cell: Cell) -> Audit | None:
        return self._pending[cell][0] if cell in self._pending else None

    def learn(self, cell: Cell, answer: Answer) -> list[Audit]:
        """Takes the teacher's unmasked answer. If that shows a drift, returns the audits that point to its cause."""
        if cell not in self._pending:
            if cell not in self._held_out:
                self._train_on(cell, answer)
            return []
        audit, _ = self._pending.pop(cell)
        audit.set_truth(answer)
        self._held_out[cell] += 1
        self._audited += 1
        self.has_unsaved_progress = True
        if self.validator.add(audit):
            audits = list(self.validator.audits)
            wrong = [audit for audit in audits[-24:] if audit.student_right is False or audit.near_right is False]
            return wrong[-8:] or audits[-4:]
        for retired in self.validator.retire():
            self._held_out[retired.cell] -= 1
            if not self._held_out[retired.cell]:
                del self._held_out[retired.cell]
                self._train_on(retired.cell, self._cached.get(retired.cell))
        return []

    def suspects(self, wrong: list[Audit]) -> dict[Cell, str]:
        """The answers that most likely misled the student: those nearest to a failed audit that differ from it."""
        assert self.encoding
        cells, actions = self.training.cells, self._actions
        inputs, said = self.encoding.many(cells), self.training.shares.argmax(axis=1)
        count, suspects = min(_RECHECKS // len(wrong), len(cells)), dict[Cell, str]()
        for audit in wrong:
            assert isinstance(audit.cell, int)
            distances = np.square(inputs - self.encoding.one(audit.cell)[:, None]).sum(axis=0)
            if audit.truth:
                distances[said == actions.index(audit.truth)] = np.inf
            suspects |= {int(cells[row]): actions[said[row]] for row in np.argpartition(distances, count - 1)[:count]}
        return suspects

    def restart_after_drift(self) -> None:
        """Nothing is admitted any more, and the audits become training data."""
        log.info("%s: the audits show a drift, so only the model answers until it is learned", self.decision.name)
        self._drifts += 1
        audits = self.validator.audits
        self._start_afresh()
        for audit in audits:
            self._train_on(audit.cell, self._cached.get(audit.cell))

    @property
    def wants_training(self) -> bool:
        rows, new_rows = len(self.training), self.training.added - self._trained_on
        if not (self.encoding and (self.is_wanted or self.sampler.calls)):
            return False
        if self._teaching and self._teaching.has_taught_a_decisive_value:
            return True
        if rows < _LEAST_ROWS or new_rows < _LEAST_NEW_ROWS:
            return False
        return new_rows >= rows * _GROWTH or self._now_s - self._trained_s >= _RETRAIN_S

    def training_job(self) -> TrainingJob:
        self._trained_on, self._trained_s = self.training.added, self._now_s
        if self._teaching:
            self._teaching.has_taught_a_decisive_value = False
        return self.training.job()

    def add_student(self, weights: Weights, generation: int) -> Iterator[None]:
        """Each step takes under half a millisecond, so that a game can take one in each tick."""
        if not (self.encoding and generation == self.generation):
            return
        self._students += 1
        with contextlib.suppress(DefinitionError):  # training went astray, and the next may not
            student = Student(self.decision, self.encoding, weights, self.teacher)
            yield
            if generation == self.generation:
                yield from self.validator.consider(student)
        self.has_unsaved_progress = True

    def save(self) -> Progress:
        self.has_unsaved_progress = False
        validator = self.validator
        student = validator.student or validator.candidate
        return Progress(
            max_error=self.decision.max_error,
            audits=[(audit.cell, audit.allowed, audit.near, audit.truth) for audit in validator.audits],
            looks=(validator.student_looks.taken, validator.near_looks.taken),
            student=student.weights if student else None,
            threshold=validator.student.threshold if validator.student else None,
            trained_on=self._trained_on,
            near_speaks=validator.near_is_admitted,
            abstains=student is not self._older_student,
        )

    def resume(self, progress: Progress) -> None:
        """An admission carries over only if it was reached under a `max_error` that is no looser."""
        self._start_afresh()
        validator, carries_over = self.validator, progress.max_error <= self.decision.max_error
        validator.audits.extend(Audit(*fields) for fields in progress.audits)
        self._held_out = Counter(audit.cell for audit in validator.audits)
        validator.student_looks.taken, validator.near_looks.taken = progress.looks
        validator.near_is_admitted = progress.near_speaks and carries_over
        if self.encoding and progress.student and len(progress.student.voters) == self.decision.voters:
            with contextlib.suppress(DefinitionError):  # then it is trained again
                validator.candidate = Student(self.decision, self.encoding, progress.student, self.teacher)
                validator.candidate.threshold = max(progress.threshold or 0.0, LEAST_CONFIDENCE)
                self._trained_on = progress.trained_on
                self._older_student = None if progress.abstains else validator.candidate
        validator.admit(validator.candidate if progress.threshold and carries_over else None)
        if isinstance(usual := self.decision.fallback, str):  # a function may have changed, and needs the states
            for audit in validator.audits:
                audit.fallback = usual if usual in (audit.allowed or (usual,)) else next(iter(audit.allowed or ()))
            validator.compare_with_fallback()
        self.has_unsaved_progress = False

    def finish_resuming(self) -> None:
        """All stored answers are in, so an older store's student can be made to abstain where they are few."""
        older, validator, coverage = self._older_student, self.validator, self.training.coverage
        self._older_student = None
        if older and older is validator.candidate:
            weights = abstaining(older.weights, coverage, coverage.untaught)
            validator.candidate = student = Student(self.decision, self._encoding, weights, older.model)
            student.threshold = older.threshold
            validator.admit(student if validator.student else None)
            validator.compare_with_fallback()

    def stats(self) -> dict[str, Any]:
        counts = {"audits": self._audited, "trained": self._students, "training_set": len(self.training)}
        counts |= {"drifts": self._drifts, "untaught_values": int(self.training.coverage.untaught.sum())}
        return self.validator.stats() | {"learning": counts}

    def _start_afresh(self) -> None:
        self.generation += 1
        self.validator = Validator(self.decision)
        self._older_student = None
        self._pending: dict[Cell, tuple[Audit, float]] = {}
        self._held_out = Counter[Cell]()
        """The cells of the validator's audits, whose answers must not train."""
        self._trained_on, self._trained_s = 0, self._now_s
        self.has_unsaved_progress = True

    def _is_proven(self) -> bool:
        validator = self.validator
        if validator.student:
            is_admitted = validator.student.threshold <= LEAST_CONFIDENCE
        else:
            is_admitted = validator.near_is_admitted and not self.encoding
        needed = validator.student_looks.audits_needed(self.decision.max_error) if is_admitted else 0
        return is_admitted and len(validator.audits) >= 3 * needed

    def _train_on(self, cell: Cell, answer: Answer | None) -> None:
        if not (answer and answer.model in (None, self.teacher)):
            return
        if self.encoding:
            self.training.add(_number(cell), answer)
        else:
            self.training.coverage.add(_number(cell), self._actions.index(answer.action))


def _number(cell: Cell) -> int:
    return cell if isinstance(cell, int) else int(cell[0])
