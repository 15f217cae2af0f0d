"""How much of a model may be used."""

import math
from dataclasses import dataclass
from functools import partial

from tickmind.decision import checks
from tickmind.errors import DefinitionError


@dataclass(frozen=True, slots=True, kw_only=True)
class Budget:
    """Limits on one model for the life of one mind. `prices` are for a million tokens in and a million out."""

    requests_per_minute: int | None = None
    tokens: int | None = None
    money: float | None = None
    prices: tuple[float, float] | None = None
    background_per_hour: float | None = None
    """Requests that nothing waits for. A paid model with no other limit has 1,000, and `math.inf` lifts that."""
    while_paused: bool = False
    """Whether a paid model gets such requests while game time stands still."""

    def __post_init__(self) -> None:
        keep = partial(object.__setattr__, self)
        if self.requests_per_minute is not None:
            keep("requests_per_minute", checks.count(self.requests_per_minute, "requests_per_minute", 1, 10**6))
        if self.background_per_hour not in (None, math.inf):
            keep("background_per_hour", checks.number(self.background_per_hour, "background_per_hour", 0, 10**7))
        checks.flag(self.while_paused, "while_paused")
        if self.tokens is not None:
            keep("tokens", int(checks.number(self.tokens, "tokens", 0, 1e18)))
        if self.money is not None:
            keep("money", checks.number(self.money, "money", 0))
        if self.prices is not None or self.money is not None:
            if not isinstance(self.prices, tuple | list) or len(self.prices) != 2:
                raise DefinitionError(
                    "money is counted from prices, which must be two numbers: for a million tokens in, and for a "
                    f"million out; got {checks.shown(self.prices)}"
                )
            keep("prices", tuple(checks.number(price, "a price", 0) for price in self.prices))


def check_budget(budget: object) -> None:
    if not isinstance(budget, Budget | None):
        raise DefinitionError(f"budget must be a Budget; got {checks.shown(budget)}")
