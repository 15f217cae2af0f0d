"""A crowd's student. It changes only between days, and is judged on its whole spread of choices.

A mind's own student is audited on its favourite action alone. That suits a game, but it could give 90% to what the
model gives 60%, and a crowd would flatten unnoticed.
"""

import contextlib
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd import dice
from tickmind.crowd.ask import Ask
from tickmind.distill.training import TrainingJob, TrainingSet
from tickmind.errors import DefinitionError
from tickmind.lookup.ladder import Ladder
from tickmind.policy.student import Student, Weights
from tickmind.store.run import StudentRecord

_HELD_OUT, _AUDITED = 0.25, 0.1
_LEAST_CELLS, _LEAST_EXAMINED, _GROWTH = 160, 30, 1.25
_WORTH_IT = 0.7  # with more of its cells known than this, a decision is better left to the cache
_STANDARD_ERRORS = 2.5
_LEAST_ALLOWED = 0.3  # of its probability; below that, masking would blow up its errors


class Understudy:
    def __init__(self, ladder: Ladder) -> None:
        self._ladder = ladder
        self._encoding = ladder.learner.encoding if ladder.learner else None
        self.restore(StudentRecord())

    def restore(self, schooled: StudentRecord) -> None:
        self.schooled, self._student = schooled, None
        self._known = np.array(schooled.known, np.int64)
        if schooled.weights and self._encoding:
            with contextlib.suppress(DefinitionError):  # training went astray, and the next may not
                self._student = Student(self._ladder.decision, self._encoding, schooled.weights, schooled.teacher)

    @property
    def speaks(self) -> bool:
        schooled, ladder = self.schooled, self._ladder
        trusted = schooled.error is not None and schooled.error <= ladder.decision.max_error
        return self._student is not None and trusted and schooled.teacher == ladder.teacher.name

    def answer(self, ask: Ask) -> NDArray[np.intp]:
        """Returns the places that it leaves to cache and model. It goes by what was cached when the day began."""
        if not (self._student and self.speaks):
            return ask.open
        cells = ask.cells[ask.open]
        audited = dice.uniform(cells, self._ladder.seed, ask.moment.day, "audit") < _AUDITED
        shares = self._student.guess_many(cells).T.astype(float).round(5) * ask.masks[ask.open]
        own = ~np.isin(cells, self._known) & ~audited & (shares.sum(axis=1) >= _LEAST_ALLOWED)
        places = ask.open[own]
        ask.enter(places, dice.draw(shares[own], ask.throws[places]), "student")
        ask.models[places] = self.schooled.teacher
        return ask.open.compress(~own)

    def study(self, train: Callable[[TrainingJob], Weights | None]) -> None:
        """Blocks. What it learns depends on which answers are cached, and not on the order in which they came."""
        ladder, earlier = self._ladder, self.schooled
        teacher, answers = ladder.teacher.name, ladder.cache.answers
        known = sorted(cell for cell in answers if isinstance(cell, int)) if self._encoding else []
        taught = np.array([cell for cell in known if answers[cell].model == teacher], np.int64)
        if not self._encoding or not _LEAST_CELLS <= len(taught) <= _WORTH_IT * ladder.decision._grid.size:
            self.restore(StudentRecord())
            return
        held_out = dice.uniform(taught, ladder.seed, "examined") < _HELD_OUT
        weights, trained_on = earlier.weights, earlier.trained_on
        if earlier.teacher != teacher or len(taught) >= _GROWTH * trained_on:
            rows = TrainingSet(ladder.decision, ladder.seed)
            for cell in taught[~held_out].tolist():
                rows.add(cell, answers[cell])
            weights, trained_on = train(rows.lesson(self._encoding.axes, spread=True)), len(taught)
        self.restore(StudentRecord(teacher, weights, trained_on, known))
        self.schooled = StudentRecord(teacher, weights, trained_on, known, self._examine(taught[held_out]))

    def _examine(self, cells: NDArray[np.int64]) -> float | None:
        """A bound on the mean total variation between its probabilities and the model's, on cells it never saw."""
        if self._student is None or len(cells) < _LEAST_EXAMINED:
            return None
        answers, actions = self._ladder.cache.answers, self._ladder.decision.actions
        shares = (answers[cell].probabilities or {answers[cell].action: 1.0} for cell in cells.tolist())
        truth = np.array([[each.get(action, 0.0) for action in actions] for each in shares])
        errors = np.abs(self._student.guess_many(cells).T - truth).sum(axis=1) / 2
        return float(errors.mean() + _STANDARD_ERRORS * errors.std(ddof=1) / math.sqrt(len(errors)))
