"""The city as a crowd."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

import tickmind as tm
from tickmind.demos.city import decisions, outcomes, routine
from tickmind.demos.city.people import settle

STEPS_PER_DAY = 48
PROFILE = ["age", "role", "income", "wallet", "savings"]

# For each thousand residents.
LIMITS: dict[str, tuple[int, Literal["never", "day", "step"]]] = {
    "bus seats": (45, "step"),
    "road space": (60, "step"),
    "extra shifts": (60, "day"),
    "cinema seats": (7, "step"),
    "homes for sale": (12, "day"),
    "openings": (30, "never"),
    "central flats": (15, "never"),
    "suburban flats": (25, "never"),
    "groceries": (2000, "never"),
    "money": (10_000_000, "never"),
}
_METRO_SEATS = 55


def build(
    mind: tm.Mind,
    census: Mapping[str, NDArray[Any]],
    *,
    seed: int = 0,
    metro_closed_from: int | None = None,
    personal: bool | None = None,
    **options: Any,
) -> tm.Crowd:
    """The options are the crowd's."""
    people, days = settle(census, seed), routine.Routine(seed, metro_closed_from)
    # As a column it is part of a checkpoint, so that the open city is not resumed as the closed one.
    people["metro_closes"] = np.full(len(people["id"]), -1 if metro_closed_from is None else metro_closed_from)
    crowd = tm.Crowd(mind, people, by="borough", world=days.world, habit=days.habit, seed=seed, **options)
    for borough, size in enumerate(sizes := np.bincount(people["borough"]).tolist()):
        limit, scaled = partial(crowd.limit, districts=[borough]), partial(_scaled, size)
        limit("metro seats", partial(_metro_seats, days, scaled(_METRO_SEATS)), renews="step")
        for name, (capacity, renews) in LIMITS.items():
            limit(name, scaled(capacity), renews=renews)

    # No two residents have one profile, so shared questions keep to the features. The audit shows what that loses.
    on = partial(crowd.on, personal=personal, profile=PROFILE, shared_context=())
    on(
        decisions.commute, when="delay", above=routine.HELD_UP_MINUTES, rearm=0, because="Your commute was held up",
        allowed=outcomes.ways_to_go, takes=routine.SEATS, then=outcomes.travel,
    )  # fmt: skip
    on(
        decisions.pantry, when="pantry", below=2, rearm=3, again=6, because="Your pantry was nearly empty",
        allowed=outcomes.ways_to_eat, takes=outcomes.FOOD, then=outcomes.eat,
    )  # fmt: skip
    on(
        decisions.wallet, when="wallet", below=15, rearm=40, because="Your wallet was nearly empty",
        allowed=outcomes.ways_to_cash, takes={"shift": "extra shifts"}, then=outcomes.get_cash,
    )  # fmt: skip
    on(
        decisions.mood, when="mood", below=0.3, rearm=0.5, because="You felt low",
        allowed=outcomes.ways_to_cheer, takes={"cinema": "cinema seats"}, then=outcomes.cheer_up,
    )  # fmt: skip
    major = partial(on, above=1, rearm=0.5, major=True)
    major(
        decisions.job, when="job_risk", because="You lost your job", takes={"apply": "openings"},
        then=partial(outcomes.find_work, len(sizes)),
    )  # fmt: skip
    major(
        decisions.move, when="restlessness", because="You grew tired of where you live",
        takes={"centre": "central flats", "suburbs": "suburban flats"}, then=outcomes.move_house,
    )  # fmt: skip
    major(
        decisions.home, when="longing", because="You longed for a home of your own", allowed=outcomes.ways_to_own,
        takes={"buy": "homes for sale"}, then=outcomes.buy_home,
    )  # fmt: skip
    return crowd


def _scaled(residents: int, per_thousand: int) -> int:
    return math.ceil(residents * per_thousand / 1000)


def _metro_seats(days: routine.Routine, seats: int, day: int, slot: int) -> int:
    return seats * days.metro_runs(day)
