"""A crowd's student. It changes only between days, and is validated on its whole spread of choices.

A mind's own student is audited on its favourite action alone. That suits a game, but it could give 90% to what the
model gives 60%, and a crowd would flatten unnoticed.
"""

import contextlib
from collections.abc import Callable, Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd import random_streams
from tickmind.crowd.cohort import Cohort
from tickmind.decision.answer import Answer
from tickmind.distill.admission import spread_bound
from tickmind.distill.training import TrainingJob, TrainingSet
from tickmind.errors import DefinitionError
from tickmind.lookup.lookup import Lookup
from tickmind.policy.student import Student, Weights, have_favourites
from tickmind.store.run import StudentRecord

_HELD_OUT, _AUDITED = 0.25, 0.1
_LEAST_CELLS, _LEAST_HELD_OUT, _GROWTH = 160, 30, 1.25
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
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._encoding = lookup.distiller.encoding if lookup.distiller else None
        self.restore(StudentRecord())

    def restore(self, record: StudentRecord) -> None:
        self.record, self._student = record, None
        self._known = np.array(record.known, np.int64)
        if record.weights and self._encoding:
            with contextlib.suppress(DefinitionError):  # training went astray, and the next may not
                self._student = Student(self._lookup.decision, self._encoding, record.weights, record.teacher)

    @property
    def is_admitted(self) -> bool:
        record, lookup = self.record, self._lookup
        trusted = record.error is not None and record.error <= lookup.decision.max_error
        return self._student is not None and trusted and record.teacher == lookup.teacher.name

    def answer(self, cohort: Cohort) -> NDArray[np.intp]:
        """Returns the indices that it leaves to cache and model. It goes by what was cached when the day began."""
        if not (self._student and self.is_admitted):
            return cohort.needs_model
        cells = cohort.cells[cohort.needs_model]
        audited = random_streams.uniform(cells, self._lookup.seed, cohort.moment.day, "audit") < _AUDITED
        guesses = self._student.guess_many(cells)
        shares = guesses.T.astype(float).round(5) * cohort.masks[cohort.needs_model]
        own = (
            ~np.isin(cells, self._known) & ~audited & have_favourites(guesses) & (shares.sum(axis=1) >= _LEAST_ALLOWED)
        )
        indices = cohort.needs_model[own]
        cohort.set_choices(indices, random_streams.draw(shares[own], cohort.uniforms[indices]), "student")
        cohort.models[indices] = self.record.teacher
        return cohort.needs_model.compress(~own)

    def train(self, fit: Callable[[TrainingJob], Weights | None]) -> None:
        """Blocks. What it learns depends on which answers are cached, and not on the order in which they came."""
        lookup, earlier = self._lookup, self.record
        teacher, answers = lookup.teacher.name, lookup.cache.answers
        known = sorted(cell for cell in answers if isinstance(cell, int)) if self._encoding else []
        labelled = np.array([cell for cell in known if answers[cell].model == teacher], np.int64)
        if not self._encoding or not _LEAST_CELLS <= len(labelled) <= _MAX_KNOWN_SHARE * lookup.decision._grid.size:
            self.restore(StudentRecord())
            return
        held_out = random_streams.uniform(labelled, lookup.seed, "examined") < _HELD_OUT
        weights, trained_on = earlier.weights, earlier.trained_on
        if earlier.teacher != teacher or len(labelled) >= _GROWTH * trained_on:
            rows = TrainingSet(lookup.decision, self._encoding, lookup.seed)
            for cell in labelled[~held_out].tolist():
                rows.add(cell, answers[cell])
            weights, trained_on = fit(rows.job(spread=True)), len(labelled)
        self.restore(StudentRecord(teacher, weights, trained_on, known))
        self.record = StudentRecord(teacher, weights, trained_on, known, self._validate(labelled[held_out]))

    def _validate(self, cells: NDArray[np.int64]) -> float | None:
        """A bound on the mean total variation between its probabilities and the model's, on cells it never saw."""
        if self._student is None or len(cells) < _LEAST_HELD_OUT:
            return None
        cells = cells[have_favourites(self._student.guess_many(cells))]  # where it abstains, the model answers
        if len(cells) < _LEAST_HELD_OUT:
            return None
        answers, actions = self._lookup.cache.answers, self._lookup.decision.actions
        truth = probability_table([answers[cell] for cell in cells.tolist()], actions)
        return spread_bound(self._student.guess_many(cells).T, truth)
