"""Leaving a failing server alone, and noticing when it is back. Its times are real seconds."""

import math

from tickmind.inference.model import Failure

FAILURES_TO_OPEN = 5
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 10.0
_SETUP_PAUSE_S = 60.0


class Breaker:
    """Closed, it lets all requests through. After a pause, and while it is open, one goes ahead as a probe."""

    def __init__(self) -> None:
        self.is_open = False
        self._fault: str | None = None
        self._failures = self._pauses = 0
        self._paused_at_s = self._paused_until_s = self._timed_out_s = -math.inf

    @property
    def is_outage(self) -> bool:
        """Open for a reason that may pass, unlike a wrong key."""
        return self.is_open and self._fault != "setup"

    def room(self, slots: int, now_s: float) -> int:
        """How many requests may be under way."""
        return 0 if now_s < self._paused_until_s else 1 if self._pauses else slots

    def succeed(self, sent_s: float) -> None:
        """The server answered, well or badly. That counts only if it was asked after the last pause began."""
        if sent_s > self._paused_at_s:
            self.is_open, self._failures, self._pauses = False, 0, 0

    def fail(self, failure: Failure, sent_s: float, now_s: float) -> None:
        if failure.fault == "slow":  # a model that is loading holds all of its requests up together
            if sent_s < self._timed_out_s:
                return
            self._timed_out_s = now_s
        pause_s = failure.retry_after_s
        if sent_s > self._paused_at_s:  # requests that were under way together are one piece of news
            self._failures, self._fault = self._failures + 1, failure.fault
            self.is_open |= failure.fault == "setup" or self._failures >= FAILURES_TO_OPEN
            if self.is_open or failure.fault == "busy":
                backing_off_s = min(_FIRST_PAUSE_S * 2 ** min(self._pauses + 2 * self.is_open, 16), _LONGEST_PAUSE_S)
                pause_s = _SETUP_PAUSE_S if failure.fault == "setup" else max(pause_s or 0.0, backing_off_s)
                self._pauses, self._paused_at_s = self._pauses + 1, now_s
        if pause_s:
            self._paused_until_s = max(self._paused_until_s, now_s + pause_s)
