"""What one model has used, against its budget. Its times are real seconds."""

import math
from collections import deque
from typing import Any

from tickmind.inference.budget import Budget
from tickmind.inference.model import Usage

SPECULATIVE_SHARE = 0.8
"""Work that the game may never need stops here, which leaves the rest for the work that it does need."""
_MINUTE_S = 60.5  # requests do not reach a server at quite the spacing at which they left
_HOUR_S, _PAID_PER_HOUR = 3600.0, 1000


class _Window:
    """The requests of the last so many seconds."""

    def __init__(self, limit: float, length_s: float) -> None:
        self._limit, self._length_s = limit, length_s
        self._sent_s: deque[float] = deque()

    def room(self, now_s: float, share: float) -> float:
        if self._limit == math.inf:
            return math.inf
        while self._sent_s and self._sent_s[0] <= now_s - self._length_s:
            self._sent_s.popleft()
        return max(int(max(self._limit * share, min(self._limit, 1))) - len(self._sent_s), 0)

    def add(self, requests: int, now_s: float) -> None:
        if self._limit < math.inf:
            self._sent_s.extend([now_s] * requests)


class Allowance:
    """For the requests that no ticket, reply, crowd or blocking call waits for."""

    def __init__(self, budget: Budget | None, *, is_paid: bool) -> None:
        budget = budget or Budget()
        has_own_limit = any(limit is not None for limit in (budget.requests_per_minute, budget.tokens, budget.money))
        default = _PAID_PER_HOUR if is_paid and not has_own_limit else math.inf
        self.per_hour = default if budget.background_per_hour is None else budget.background_per_hour
        self._pauses = is_paid and not budget.while_paused
        self.is_limited = self._pauses or self.per_hour < math.inf
        self._hour = _Window(self.per_hour, _HOUR_S)

    def room(self, now_s: float, share: float = 1.0, *, is_paused: bool = False) -> float:
        return 0 if is_paused and self._pauses else self._hour.room(now_s, share)

    def send(self, requests: int, now_s: float) -> None:
        self._hour.add(requests, now_s)


class BudgetMeter:
    """A request's cost is known only afterwards, so each one under way is reckoned as the dearest so far."""

    def __init__(self, budget: Budget | None) -> None:
        self._budget = budget = budget or Budget()
        self._limits = [math.inf if limit is None else limit for limit in (budget.tokens, budget.money)]
        self._has_totals = min(self._limits) < math.inf
        self.is_limited = self._has_totals or budget.requests_per_minute is not None
        self.per_minute = budget.requests_per_minute or math.inf
        self._used = Usage()
        self._dearest = [0.0, 0.0]
        self._minute = _Window(self.per_minute, _MINUTE_S)

    def room(self, now_s: float, share: float = 1.0) -> float:
        """How many more requests may leave now, within that share of the minute's."""
        return self._minute.room(now_s, share)

    def affordable(self, share: float = 1.0) -> float:
        """How many requests the tokens and the money are still good for; one, until the cost of one is known."""
        if not self._has_totals:
            return math.inf
        left = [limit * share - used for limit, used in zip(self._limits, self._amounts(self._used), strict=True)]
        if not any(self._dearest):
            return float(min(left) > 0)
        pairs = zip(left, self._dearest, strict=True)
        return max(min((rest // each for rest, each in pairs if each and rest < math.inf), default=math.inf), 0)

    def send(self, requests: int, now_s: float) -> None:
        self._minute.add(requests, now_s)

    def charge(self, usage: Usage, now_s: float) -> None:
        """For one request, whose first request was noted when it was sent."""
        self._used += usage
        self.send(usage.requests - 1, now_s)
        if self._has_totals:
            self._dearest = list(map(max, self._dearest, self._amounts(usage)))

    @property
    def spent(self) -> tuple[float, float]:
        """Tokens and money."""
        return self._amounts(self._used)

    def stats(self) -> dict[str, Any]:
        used = self._used
        money = self._amounts(used)[1] if self._budget.prices else None
        tokens = {"input_tokens": used.input_tokens, "output_tokens": used.output_tokens}
        return {"requests": used.requests, **tokens, "money": money}

    def _amounts(self, usage: Usage) -> tuple[float, float]:
        """Tokens and money."""
        price_in, price_out = self._budget.prices or (0.0, 0.0)
        money = (usage.input_tokens * price_in + usage.output_tokens * price_out) / 1e6
        return usage.input_tokens + usage.output_tokens, money
