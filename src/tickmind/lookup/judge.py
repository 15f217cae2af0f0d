"""Who may speak. The latest audits are kept from training, and each student and the near match are judged on them."""

from collections import deque
from typing import Any

import numpy as np
from msgspec import Struct

from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell
from tickmind.distill.admission import Alarm, Looks, Tally, upper_bound
from tickmind.policy.student import LEAST_CONFIDENCE, Student

MAX_AUDITS = 4096
_WINDOW = 4  # times the audits that a student with no errors needs, which lets one with a few errors pass too
_LOOK_AGAIN = 1 / 8


class Audit(Struct):
    cell: Cell
    allowed: Allowed
    near: str | None
    """What the near match said before the answer was known."""
    truth: str | None = None
    """`None` if the model's answer says nothing under the mask, which counts against whoever answered."""
    student_right: bool | None = None
    """Of the student that speaks; `None` if there is none or it would not answer."""
    fallback: str | None = None
    """What that said, if it was needed. Only a report looks at it."""

    @property
    def near_right(self) -> bool | None:
        """The near match is judged only on the calls that the student leaves to it."""
        return None if self.near is None or self.student_right is not None else self.near == self.truth


class Judge:
    def __init__(self, decision: Decision) -> None:
        self.speaker: Student | None = None
        self.newest: Student | None = None
        """The student trained last. It may be the speaker too."""
        self.near_speaks = False
        self.audits: deque[Audit] = deque()
        self.student_looks, self.near_looks = Looks(), Looks()
        self._decision, self._max_error = decision, decision.max_error
        self._student, self._near, self._newest = Tally(), Tally(), Tally()
        self._alarm = Alarm()
        self._since_student_look: float = MAX_AUDITS
        self._since_near_look: float = MAX_AUDITS

    def add(self, audit: Audit) -> bool:
        """Takes a finished audit. True if it shows that something has drifted."""
        self.audits.append(audit)
        audit.student_right = _right(self.speaker, audit)
        self._student.count(audit.student_right)
        self._near.count(audit.near_right)
        self._since_student_look += 1
        self._since_near_look += audit.near_right is not None
        if self._drifted(audit):
            return True
        if self.speaker and not self._student.holds(self._max_error):
            self.seat(None)
        if self.newest and self.newest is not self.speaker and self._due(self._since_student_look, len(self.audits)):
            self._try_newest()
        self._judge_near()
        return False

    def retire(self) -> list[Audit]:
        """The audits that have grown too old to judge by."""
        looks = max(self.student_looks, self.near_looks, key=lambda looks: looks.taken)
        retired = []
        while len(self.audits) > min(_WINDOW * looks.audits_needed(self._max_error), MAX_AUDITS):
            retired.append(audit := self.audits.popleft())
            self._student.count(audit.student_right, -1)
            self._near.count(audit.near_right, -1)
        return retired

    def consider(self, student: Student) -> None:
        self.newest = student
        self._try_newest()

    def seat(self, student: Student | None, verdicts: list[bool | None] | None = None) -> None:
        """Makes that student the speaker, which also changes the calls that the near match gets."""
        if student and verdicts is None:
            (verdicts,) = self._verdicts(student, [student.threshold])
        self.speaker = student
        for audit, right in zip(self.audits, verdicts or [None] * len(self.audits), strict=True):
            audit.student_right = right
        self._student = _tally(verdicts or [])
        self._near = _tally([audit.near_right for audit in self.audits])
        self.near_speaks = self.near_speaks and self._near.holds(self._max_error)

    def stats(self) -> dict[str, Any]:
        def of(tally: Tally, speaking: bool, looks: Looks) -> dict[str, Any]:
            return {
                "speaking": speaking,
                "audits": tally.audits,
                "audits_needed": looks.audits_needed(self._max_error) if self._max_error else None,
                "agreement": 1 - tally.wrong / tally.audits if tally.audits else None,
                "bound": upper_bound(tally.wrong, tally.audits) if tally.audits else None,
            }

        student = of(self._student if self.speaker else self._newest, bool(self.speaker), self.student_looks)
        threshold = {"threshold": self.speaker.threshold if self.speaker else None}
        return {"student": student | threshold, "near": of(self._near, self.near_speaks, self.near_looks)}

    def _due(self, since: float, audits: int) -> bool:
        return since >= audits * _LOOK_AGAIN

    def _drifted(self, audit: Audit) -> bool:
        """With nobody speaking the newest student is watched, or a drift would leave it mixed data to learn from."""
        if self.speaker or self.near_speaks:
            right = audit.near_right if audit.student_right is None and self.near_speaks else audit.student_right
            return right is not None and self._alarm.rings(right, self._max_error)
        right, before = _right(self.newest, audit), self._newest
        usual = (before.wrong + 1) / (before.audits + 1)
        before.count(right)
        return right is not None and usual < 0.25 and self._alarm.rings(right, max(2 * usual, self._max_error))

    def _try_newest(self) -> None:
        """First at the confidence from which it is sure, then at the least. Tests in a fixed order can share a risk."""
        student = self.newest
        if student is None or not self.audits:
            return
        thresholds = [student.weights.sure, LEAST_CONFIDENCE]
        verdicts = self._verdicts(student, thresholds)
        tallies = list(map(_tally, verdicts))
        self._newest = tallies[-1]
        needed = self.student_looks.audits_needed(self._max_error)
        # How often it answers is known without the model, so skipping a hopeless test is no look at the errors.
        testable = [index for index, tally in enumerate(tallies) if tally.audits >= needed]
        if not testable:
            self._since_student_look = len(self.audits) * _LOOK_AGAIN - max(needed - tallies[-1].audits, 1)
            return
        self._since_student_look, risk, passed = 0, self.student_looks.spend(), None
        for index in testable:
            if not tallies[index].holds(self._max_error, risk):
                break
            passed = index
        if passed is not None and (passed or self.speaker is None or self.speaker.threshold > LEAST_CONFIDENCE):
            student.threshold = thresholds[passed]
            self.seat(student, verdicts[passed])

    def _judge_near(self) -> None:
        if self.near_speaks:
            self.near_speaks = self._near.holds(self._max_error)
        elif self._near.audits >= self.near_looks.audits_needed(self._max_error) and self._due(
            self._since_near_look, self._near.audits
        ):
            self._since_near_look = 0
            self.near_speaks = self._near.holds(self._max_error, self.near_looks.spend())

    def _verdicts(self, student: Student, thresholds: list[float]) -> list[list[bool | None]]:
        actions, audits = list(self._decision.actions), self.audits
        masks = None
        if any(audit.allowed for audit in audits):
            rows = {allowed: [a in (allowed or actions) for a in actions] for allowed in {a.allowed for a in audits}}
            masks = np.array([rows[audit.allowed] for audit in audits])
        shares = student.guess_many(np.array([audit.cell for audit in audits], np.int64), masks)
        right = [actions[choice] == a.truth for choice, a in zip(shares.argmax(axis=0).tolist(), audits, strict=True)]
        return [np.where(shares.max(axis=0) >= threshold, right, np.array(None)).tolist() for threshold in thresholds]


def _right(student: Student | None, audit: Audit) -> bool | None:
    guess = student.guess(audit.cell, audit.allowed) if student and isinstance(audit.cell, int) else None
    return guess.action == audit.truth if student and guess and (guess.confidence or 0) >= student.threshold else None


def _tally(verdicts: list[bool | None]) -> Tally:
    return Tally(len(verdicts) - verdicts.count(None), verdicts.count(False))
