"""Which guesses may be served. The student, the near match and the unproven student are tested on the latest audits."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from tickmind.decision.allowed import restrict
from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell
from tickmind.distill.admission import RISK, DriftAlarm, ErrorTally, Looks, SignTest, upper_bound
from tickmind.policy.student import LEAST_CONFIDENCE, Student, has_favourite, have_favourites

MAX_AUDITS = 4096
_WINDOW = 4  # times the audits that a student with no errors needs, which lets one with a few errors pass too
_LOOK_AGAIN = 1 / 8  # of the audits must be new
_RISK_OF_A_FIRST_GUESS = 0.01  # seven wins and no loss; stricter than staying on, since every audit is a look
_LATEST_DIFFERENCES = 100

Outcomes = list[bool | None]
"""For each audit, whether the guess was right, or `None` if there was none."""


class Audit(Struct):
    """A call that the cache could not answer, picked at random and put to the model."""

    cell: Cell
    allowed: Allowed
    near: str | None
    """What the near match said before the answer was known."""
    truth: str | None = None
    """`None` if the model's answer says nothing under the mask, which counts against whoever answered."""
    student_right: bool | None = None
    """Of the admitted student; `None` if there is none or it would not answer."""
    fallback: str | None = None
    """What that said, if neither the student nor the near match answered."""
    guess: str | None = None
    """What the candidate says, however unsure. It is only worked out where there is a fallback to compare it with."""

    def set_truth(self, answer: Answer) -> None:
        truth = restrict(answer, self.allowed)
        self.truth = truth.action if truth else None

    @property
    def near_right(self) -> bool | None:
        """The near match is validated only on the calls that the student leaves to it."""
        return None if self.near is None or self.student_right is not None else self.near == self.truth


def outcomes_of(
    student: Student, audits: Sequence[Audit], actions: Sequence[str], *thresholds: float
) -> list[Outcomes]:
    """How that student does on the audits, if it answers from each of those confidences."""
    shares = student.guess_many(*_cells_and_masks(audits, actions))
    choices = shares.argmax(axis=0).tolist()
    right = [actions[choice] == audit.truth for choice, audit in zip(choices, audits, strict=True)]
    return [np.where(shares.max(axis=0) >= threshold, right, np.array(None)).tolist() for threshold in thresholds]


def _cells_and_masks(
    audits: Sequence[Audit], actions: Sequence[str]
) -> tuple[NDArray[np.int64], NDArray[np.bool_] | None]:
    cells = np.array([audit.cell for audit in audits], np.int64)
    if not any(audit.allowed for audit in audits):
        return cells, None
    masks = {audit.allowed for audit in audits}
    rows = {allowed: [action in (allowed or actions) for action in actions] for allowed in masks}
    return cells, np.array([rows[audit.allowed] for audit in audits])


class Validator:
    def __init__(self, decision: Decision) -> None:
        self.student: Student | None = None
        """The one that is admitted."""
        self.candidate: Student | None = None
        """The one that was trained last. It may be the admitted one too."""
        self.near_is_admitted = False
        self.guesser: Student | None = None
        """The candidate, while it beats the fallback on the calls that the other two leave."""
        self.audits: deque[Audit] = deque()
        self.student_looks, self.near_looks = Looks(), Looks()
        self._actions, self._max_error = list(decision.actions), decision.max_error
        self._student_tally, self._near_tally, self._candidate_tally = ErrorTally(), ErrorTally(), ErrorTally()
        self._may_guess, self._against_fallback = decision.guess, SignTest()
        self._alarm = DriftAlarm()
        self._since_student_look: float = MAX_AUDITS
        self._since_near_look: float = MAX_AUDITS

    def add(self, audit: Audit) -> bool:
        """Takes a finished audit. True if it shows that something has drifted."""
        self.audits.append(audit)
        audit.student_right = is_right(self.student, audit)
        self._student_tally.count(audit.student_right)
        self._near_tally.count(audit.near_right)
        self._since_student_look += 1
        self._since_near_look += audit.near_right is not None
        if self._has_drifted(audit):
            return True
        if self.student and not self._student_tally.admits(self._max_error):
            self.admit(None)
        if self.candidate is not self.student and self._since_student_look >= len(self.audits) * _LOOK_AGAIN:
            self._test_candidate()
        self._test_near()
        if self._may_guess and self.candidate and audit.fallback and isinstance(audit.cell, int):
            guess = self.candidate.guess(audit.cell, audit.allowed)
            audit.guess = guess.action if guess and has_favourite(guess) else None
        self._test_guesser()
        return False

    def retire(self) -> list[Audit]:
        """Removes and returns the audits that have grown too old to validate on."""
        looks = max(self.student_looks, self.near_looks, key=lambda looks: looks.taken)
        retired = []
        while len(self.audits) > min(_WINDOW * looks.audits_needed(self._max_error), MAX_AUDITS):
            audit = self.audits.popleft()
            self._student_tally.count(audit.student_right, -1)
            self._near_tally.count(audit.near_right, -1)
            retired.append(audit)
        return retired

    def consider(self, student: Student) -> Iterator[None]:
        """In two steps, between which an audit may come in, and may admit it."""
        self.candidate = student
        self.compare_with_fallback()
        yield
        if self.candidate is not self.student:
            self._test_candidate()

    def compare_with_fallback(self) -> None:
        """For a new candidate."""
        if self._may_guess and self.candidate and (audits := [audit for audit in self.audits if audit.fallback]):
            cells, masks = _cells_and_masks(audits, self._actions)
            shares = self.candidate.guess_many(cells, masks)
            choices = np.where(have_favourites(shares, masks), shares.argmax(axis=0), -1).tolist()
            for audit, choice in zip(audits, choices, strict=True):
                audit.guess = self._actions[choice] if choice >= 0 else None
        self._test_guesser()

    def admit(self, student: Student | None, outcomes: Outcomes | None = None) -> None:
        """That student answers from now on, which also changes the calls that are left to the near match."""
        if student and outcomes is None:
            (outcomes,) = outcomes_of(student, self.audits, self._actions, student.threshold)
        self.student = student
        for audit, right in zip(self.audits, outcomes or [None] * len(self.audits), strict=True):
            audit.student_right = right
        self._student_tally = ErrorTally.of(outcomes or [])
        self._near_tally = ErrorTally.of(audit.near_right for audit in self.audits)
        self.near_is_admitted = self.near_is_admitted and self._near_tally.admits(self._max_error)

    def stats(self) -> dict[str, Any]:
        tally = self._student_tally if self.student else self._candidate_tally
        student = self._stats_of(tally, bool(self.student), self.student_looks)
        student["threshold"] = self.student.threshold if self.student else None
        near, test = self._stats_of(self._near_tally, self.near_is_admitted, self.near_looks), self._against_fallback
        guess = {"speaking": self.guesser is not None, "wins": test.wins, "losses": test.losses}
        return {"student": student, "near": near, "guess": guess}

    def _stats_of(self, tally: ErrorTally, is_admitted: bool, looks: Looks) -> dict[str, Any]:
        return {
            "speaking": is_admitted,
            "audits": tally.audits,
            "audits_needed": looks.audits_needed(self._max_error) if self._max_error else None,
            "agreement": 1 - tally.wrong / tally.audits if tally.audits else None,
            "bound": upper_bound(tally.wrong, tally.audits) if tally.audits else None,
        }

    def _has_drifted(self, audit: Audit) -> bool:
        """With nothing admitted the candidate is watched, or a drift would leave it mixed data to learn from."""
        if self.student or self.near_is_admitted:
            right = audit.near_right if audit.student_right is None and self.near_is_admitted else audit.student_right
            return right is not None and self._alarm.is_raised_by(right, self._max_error)
        right, tally = is_right(self.candidate, audit), self._candidate_tally
        usual_error = (tally.wrong + 1) / (tally.audits + 1)
        tally.count(right)
        if right is None or usual_error >= 0.25:
            return False
        return self._alarm.is_raised_by(right, max(2 * usual_error, self._max_error))

    def _test_candidate(self) -> None:
        """First at the confidence from which it is sure, then at the least. Tests in a fixed order can share a risk."""
        if (candidate := self.candidate) is None or not self.audits:
            return
        thresholds = [candidate.weights.sure, LEAST_CONFIDENCE]
        outcomes = outcomes_of(candidate, self.audits, self._actions, *thresholds)
        tallies = [ErrorTally.of(each) for each in outcomes]
        self._candidate_tally = tallies[-1]
        needed = self.student_looks.audits_needed(self._max_error)
        # How often it answers is known without the model, so skipping a hopeless test is no look at the errors.
        testable = [index for index, tally in enumerate(tallies) if tally.audits >= needed]
        if not testable:
            self._since_student_look = len(self.audits) * _LOOK_AGAIN - max(needed - tallies[-1].audits, 1)
            return
        self._since_student_look = 0
        risk, passed = self.student_looks.spend(), None
        for index in testable:
            if not tallies[index].admits(self._max_error, risk):
                break
            passed = index
        would_answer_less = passed == 0 and self.student and self.student.threshold <= LEAST_CONFIDENCE
        if passed is not None and not would_answer_less:
            candidate.threshold = thresholds[passed]
            self.admit(candidate, outcomes[passed])

    def _test_near(self) -> None:
        tally = self._near_tally
        is_due = self._since_near_look >= tally.audits * _LOOK_AGAIN
        if self.near_is_admitted:
            self.near_is_admitted = tally.admits(self._max_error)
        elif is_due and tally.audits >= self.near_looks.audits_needed(self._max_error):
            self._since_near_look = 0
            self.near_is_admitted = tally.admits(self._max_error, self.near_looks.spend())

    def _test_guesser(self) -> None:
        differences = (
            audit.guess == audit.truth
            for audit in (reversed(self.audits) if self._may_guess else ())
            if audit.guess and (audit.guess == audit.truth) != (audit.fallback == audit.truth)
            if audit.student_right is None and not (audit.near and self.near_is_admitted)
        )
        latest = list(islice(differences, _LATEST_DIFFERENCES))
        self._against_fallback = test = SignTest(latest.count(True), latest.count(False))
        beats_fallback = test.favours_the_first(RISK if self.guesser else _RISK_OF_A_FIRST_GUESS)
        self.guesser = self.candidate if beats_fallback else None


def is_right(student: Student | None, audit: Audit) -> bool | None:
    answer = student.answer(audit.cell, audit.allowed) if student and isinstance(audit.cell, int) else None
    return answer.action == audit.truth if answer else None
