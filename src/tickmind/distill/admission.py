"""The test that a student must pass before it may answer: in a game, in a baked policy and in a crowd.

A student is admitted when a bound on its error, measured on cells that it was not trained on, is within `max_error`.
"""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

RISK = 0.05
_STANDARD_ERRORS = 2.5
_ALARM = 6.0  # log odds: four wrong audits in a row at the default `max_error`


def chance_of_so_few(wrong: int, audits: int, error: float) -> float:
    """That at most `wrong` of the audits fail, if each fails with probability `error`."""
    if wrong >= audits or error <= 0:
        return 1.0
    if error >= 1:
        return 0.0
    steps = np.arange(wrong)
    ratios = np.log((audits - steps) / (steps + 1)) + math.log(error / (1 - error))
    logs = audits * math.log1p(-error) + np.concatenate(([0.0], ratios.cumsum()))
    return float(np.exp(logs).sum())


@lru_cache(maxsize=1024)
def upper_bound(wrong: int, audits: int) -> float:
    """Clopper and Pearson's one-sided 95% bound on the error."""
    low, high = 0.0, 1.0
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (low, middle) if chance_of_so_few(wrong, audits, middle) <= RISK else (middle, high)
    return high


def spread_bound(shares: NDArray[np.floating], truth: NDArray[np.floating]) -> float:
    """A crowd draws from the probabilities, so its error is their mean total variation. Both are cells by actions."""
    errors = np.abs(shares - truth).sum(axis=1) / 2
    return float(errors.mean() + _STANDARD_ERRORS * errors.std(ddof=1) / math.sqrt(len(errors)))


class ErrorTally(Struct):
    audits: int = 0
    wrong: int = 0

    @classmethod
    def of(cls, outcomes: Iterable[bool | None]) -> "ErrorTally":
        listed = list(outcomes)
        return cls(len(listed) - listed.count(None), listed.count(False))

    def count(self, right: bool | None, times: int = 1) -> None:
        """`None` stands for an audit in which the stage gave no answer."""
        if right is not None:
            self.audits += times
            self.wrong += times * (not right)

    def admits(self, max_error: float, risk: float = RISK) -> bool:
        return self.wrong <= max_error * self.audits and chance_of_so_few(self.wrong, self.audits, max_error) <= risk


class SignTest(Struct):
    """Of the audits in which just one of two parties was right, those that went to the first and to the second."""

    wins: int = 0
    losses: int = 0

    def favours_the_first(self, risk: float) -> bool:
        return self.wins > self.losses and chance_of_so_few(self.losses, self.wins + self.losses, 0.5) <= risk


class Looks(Struct):
    """Each look at the audits that could admit a stage spends part of the 5%, and the parts add up to no more."""

    taken: int = 0

    @property
    def next_risk(self) -> float:
        return RISK * 5 / ((self.taken + 5) * (self.taken + 6))

    def audits_needed(self, max_error: float) -> int:
        """With fewer, even no error at all would not do, so looking would be a waste."""
        return math.ceil(math.log(self.next_risk) / math.log1p(-min(max(max_error, 1e-12), 0.999)))

    def spend(self) -> float:
        risk = self.next_risk
        self.taken += 1
        return risk


class DriftAlarm(Struct):
    """Page's cumulative sum. It sees a burst of errors long before a bound over hundreds of audits would move."""

    evidence: float = 0.0

    def is_raised_by(self, right: bool, usual_error: float) -> bool:
        usual = min(usual_error, 0.99)
        drifted = min(6 * usual, (1 + usual) / 2)
        step = math.log((1 - drifted) / (1 - usual)) if right else math.log(drifted / usual)
        self.evidence = max(self.evidence + step, 0.0)
        return self.evidence >= _ALARM
