"""Telling a batch in which a model gave everyone one answer from a batch of people who simply agree.

Replacing the answers of every batch that looks alike would bias each rate towards a half, since only the batches on
one side would get a second chance. So second answers replace the first only where the two differ beyond chance.
"""

from collections import Counter
from collections.abc import Sequence
from math import comb, exp, lgamma

_LEAST_FLAGGED, _SAME = 8, 0.8
_CHANCE = 0.001
_FREE_CHECKS = 2


def is_alike(actions: Sequence[str]) -> bool:
    return len(actions) >= _LEAST_FLAGGED and _favourite(actions)[1] > _SAME * len(actions)


class SamenessCheck:
    """For the batches of one decision."""

    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._checks_left = _FREE_CHECKS

    def note(self, actions: Sequence[str]) -> None:
        """Those answers are final."""
        self._counts.update(actions)

    def is_due(self, actions: Sequence[str]) -> bool:
        """Whether a flagged batch is worth asking again.

        The first few are, since a model may answer every batch alike. Later ones must be unlikely at the rates so far.
        """
        if self._checks_left:
            self._checks_left -= 1
            return True
        action, alike = _favourite(actions)
        return _chance_of_so_many(alike, len(actions), self._counts[action], self._counts.total()) < _CHANCE

    def has_collapsed(self, first: Sequence[str], second: Sequence[str]) -> bool:
        """Whether the first answers were more alike than the same residents' second ones, by Fisher's exact test."""
        action, alike = _favourite(first)
        size, both, everyone = len(first), alike + second.count(action), len(first) + len(second)
        ways = sum(comb(both, count) * comb(everyone - both, size - count) for count in range(alike, size + 1))
        if ways / comb(everyone, size) >= _CHANCE:
            return False
        self._checks_left = _FREE_CHECKS
        return True


def _favourite(actions: Sequence[str]) -> tuple[str, int]:
    return Counter(actions).most_common(1)[0]


def _chance_of_so_many(least: int, size: int, seen: int, total: int) -> float:
    """The tail of the beta-binomial distribution, for an action that was `seen` that often among `total` answers."""
    yes, no = seen + 1, total - seen + 1
    return sum(
        comb(size, count) * exp(_log_beta(yes + count, no + size - count) - _log_beta(yes, no))
        for count in range(least, size + 1)
    )


def _log_beta(a: int, b: int) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)
