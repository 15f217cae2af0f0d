"""Picking calls at random for audits, at a steady rate, for the price of one subtraction a call."""

import math
import random

_MOST = 0.5
_MEMORY_S = 30.0
_REVIEW_S = 0.5


class AuditSampler:
    """Every call has the same chance. A timer would favour whichever agent decides first in a frame."""

    def __init__(self, seed: int) -> None:
        self.calls = 0
        self.next_pick = math.inf
        """The count of calls at which the next is picked."""
        self._rng = random.Random(seed)
        self._chance = 0.0
        self._reviewed: tuple[float, int] | None = None
        self._recent_calls = self._recent_s = 0.0

    @property
    def in_use(self) -> bool:
        return self._recent_calls >= 1

    def picks(self) -> bool:
        self.calls += 1
        if self.calls < self.next_pick:
            return False
        self._draw(self.calls)
        return True

    def picks_among(self, calls: int, most: int) -> list[int]:
        """The same for that many calls at once: the positions of those picked."""
        start, picked = self.calls, list[int]()
        self.calls += calls
        while self.next_pick <= self.calls and len(picked) <= most:
            picked.append(int(self.next_pick) - start - 1)
            self._draw(int(self.next_pick))
        if len(picked) <= most:
            return picked
        self._draw(self.calls)
        return self._rng.sample(range(calls), most)  # stopping short would favour the first rows

    def review(self, now_s: float, picks_per_s: float) -> None:
        """Sets the chance from how often calls have been coming."""
        then_s, calls_then = self._reviewed = self._reviewed or (now_s, self.calls)
        if now_s - then_s < _REVIEW_S:
            return
        fading = math.exp((then_s - now_s) / _MEMORY_S)
        self._recent_calls = self._recent_calls * fading + self.calls - calls_then
        self._recent_s = self._recent_s * fading + now_s - then_s
        self._reviewed = now_s, self.calls
        self._chance = min(picks_per_s * self._recent_s / max(self._recent_calls, 1e-9), _MOST)
        self._draw(self.calls)

    def _draw(self, after: int) -> None:
        gap = math.log(1 - self._rng.random()) / math.log1p(-self._chance) if self._chance > 1e-12 else math.inf
        self.next_pick = after + 1 + (gap if gap == math.inf else math.floor(gap))
