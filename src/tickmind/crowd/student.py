"""A crowd's student. It changes only between days, and is validated on its whole spread of choices.

A mind's own student is audited on its favourite action alone. That suits a game, but it could give 90% to what the
model gives 60%, and a crowd would flatten unnoticed.
"""

import contextlib
from collections.abc import Callable, Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd import random_streams
from tickmind.crowd.cohort import Cohort, Indices
from tickmind.decision.answer import Answer
from tickmind.decision.grid import Cell
from tickmind.distill.admission import spread_bound
from tickmind.distill.training import TrainingJob, TrainingSet
from tickmind.errors import DefinitionError
from tickmind.lookup.lookup import Lookup
from tickmind.policy.student import Student, Weights, have_favourites
from tickmind.store.run import StudentRecord

_HELD_OUT, _AUDITED = 0.25, 0.1
_LEAST_CELLS, _LEAST_HELD_OUT, _GROWTH = 160, 30, 1.25
_MAX_CELLS = 2**20
_MAX_KNOWN_SHARE = 0.7  # with more of its cells known than this, a decision is better left to the cache
_LEAST_ALLOWED = 0.3  # of its probability; below that, masking would blow up its errors


def probability_table(answers: Iterable[Answer], actions: Collection[str]) -> NDArray[np.float64]:
    """A row for each answer and a column for each action. An answer without probabilities is certain of its action."""
    rows = []
    for answer in answers:
        shares = answer.probabilities or {answer.action: 1.0}
        rows.append([shares.get(action, 0.0) for action in actions])
    return np.array(rows)


class CrowdStudent:
    """It learns only the cells that its own crowd has met, so that other crowds on the same mind change no result."""

    def __init__(self, record: StudentRecord | None = None, met: Iterable[int] = ()) -> None:
        self.record: StudentRecord
        self._adopt(record or StudentRecord())
        self._met = {*self.record.known, *met}

    def copy(self) -> "CrowdStudent":
        return CrowdStudent(self.record, self._met)

    def meet(self, cell: Cell) -> bool:
        """A resident needs the model's answer for it. Returns whether it is new."""
        if cell in self._met or not isinstance(cell, int) or len(self._met) >= _MAX_CELLS:
            return False
        self._met.add(cell)
        return True

    def is_admitted(self, lookup: Lookup) -> bool:
        record = self.record
        is_trusted = record.error is not None and record.error <= lookup.decision.max_error
        return is_trusted and record.teacher == lookup.teacher.name and self._student_of(lookup) is not None

    def answer(self, cohort: Cohort, indices: Indices, lookup: Lookup) -> Indices:
        """Returns those that it leaves to cache and model. It goes by what was known when the day began."""
        if not (self.is_admitted(lookup) and self._student):
            return indices
        cells = cohort.cells[indices]
        audited = random_streams.uniform(cells, lookup.seed, cohort.moment.day, "audit") < _AUDITED
        guesses = self._student.guess_many(cells)
        shares = guesses.T.astype(float).round(5) * cohort.masks[indices]
        own = (
            ~np.isin(cells, self._known) & ~audited & have_favourites(guesses) & (shares.sum(axis=1) >= _LEAST_ALLOWED)
        )
        cohort.draw(indices[own], shares[own], "student")
        cohort.models[indices[own]] = self.record.teacher
        return indices.compress(~own)

    @property
    def may_train(self) -> bool:
        return len(self._met) >= _LEAST_CELLS

    def train(self, lookup: Lookup | None, fit: Callable[[TrainingJob], Weights | None]) -> None:
        """Blocks. What it learns depends on which cells were met, and not on the order in which they came.

        It needs a lookup only if it `may_train`.
        """
        earlier, known = self.record, sorted(self._met)
        self._adopt(StudentRecord(known=known))
        if not (lookup and lookup.distiller and lookup.distiller.encoding) or lookup.decision.params:
            return
        teacher, answers = lookup.teacher.name, lookup.cache.answers
        labelled = np.array([cell for cell in known if cell in answers and answers[cell].model == teacher], np.int64)
        if not _LEAST_CELLS <= len(labelled) <= _MAX_KNOWN_SHARE * lookup.decision._grid.size:
            return
        held_out = random_streams.uniform(labelled, lookup.seed, "examined") < _HELD_OUT
        weights, trained_on = earlier.weights, earlier.trained_on
        if earlier.teacher != teacher or len(labelled) >= _GROWTH * trained_on:
            rows = TrainingSet(lookup.decision, lookup.distiller.encoding, lookup.seed)
            for cell in labelled[~held_out].tolist():
                rows.add(cell, answers[cell])
            weights, trained_on = fit(rows.job(spread=True)), len(labelled)
        self._adopt(StudentRecord(teacher, weights, trained_on, known))
        self.record = StudentRecord(teacher, weights, trained_on, known, self._validate(lookup, labelled[held_out]))

    def _adopt(self, record: StudentRecord) -> None:
        self.record, self._known = record, np.array(record.known, np.int64)
        self._student: Student | None = None

    def _student_of(self, lookup: Lookup) -> Student | None:
        encoding = lookup.distiller and lookup.distiller.encoding
        if self._student is None and self.record.weights and encoding:
            with contextlib.suppress(DefinitionError):  # training went astray, and the next may not
                self._student = Student(lookup.decision, encoding, self.record.weights, self.record.teacher)
        return self._student

    def _validate(self, lookup: Lookup, cells: NDArray[np.int64]) -> float | None:
        """A bound on the mean total variation between its probabilities and the model's, on cells it never saw."""
        if (student := self._student_of(lookup)) is None or len(cells) < _LEAST_HELD_OUT:
            return None
        cells = cells[have_favourites(student.guess_many(cells))]  # where it abstains, the model answers
        if len(cells) < _LEAST_HELD_OUT:
            return None
        truth = probability_table([lookup.cache.answers[cell] for cell in cells.tolist()], lookup.decision.actions)
        return spread_bound(student.guess_many(cells).T, truth)
