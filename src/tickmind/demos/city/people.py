"""Who lives in the city: invented, or taken from a census, and how their first morning finds them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickmind.demos.city import geography

_LEAST_BOROUGH, _LARGEST_BOROUGH, _USUAL_BOROUGHS = 1000, 4000, 4
ROLES = {
    "full-time worker": 0.38,
    "part-time worker": 0.11,
    "university student": 0.07,
    "not working": 0.15,
    "retired": 0.15,
    "driving-age school child": 0.02,
    "school child": 0.08,
    "preschool child": 0.04,
}
_YOUNGEST, _OLDEST = np.array([[20, 64], [18, 70], [18, 28], [18, 64], [65, 90], [16, 18], [6, 15], [0, 5]]).T

Columns = dict[str, NDArray[Any]]


def invent(count: int, seed: int) -> Columns:
    """The columns that a census would have."""
    rng = np.random.default_rng([abs(seed), 0])
    role = rng.choice(len(ROLES), count, p=list(ROLES.values()))
    income = rng.lognormal(10.5, 0.8, count).round(-2)
    return {
        "id": np.arange(count),
        "zone": rng.integers(1, geography.ZONES + 1, count),
        "age": rng.integers(_YOUNGEST[role], _OLDEST[role] + 1),
        "role": np.array(list(ROLES), np.dtypes.StringDType())[role],
        "household_income": income.astype(np.int64),
        "vehicles": rng.binomial(2, np.clip(income / 150_000, 0.05, 0.8)),
    }


def _boroughs(count: int) -> int:
    """Each has its own transport, shops and openings."""
    return max(min(count // _LEAST_BOROUGH, _USUAL_BOROUGHS), -(-count // _LARGEST_BOROUGH))


def settle(census: Mapping[str, NDArray[Any]], seed: int) -> Columns:
    """Each variable starts somewhere along its cycle, so that the first day is like any other."""
    rng, count, role = np.random.default_rng([abs(seed), 1]), len(census["id"]), np.asarray(census["role"])
    income = np.maximum(census["household_income"], 0)
    works = (role == "full-time worker") | (role == "part-time worker")
    studies = (role == "university student") | (role == "driving-age school child")
    home = (np.asarray(census["zone"]) - 1) % geography.ZONES
    work = geography.workplace(rng.random(count))
    return {
        **{name: np.asarray(census[name]) for name in ("id", "age", "role")},
        "borough": np.arange(count) * _boroughs(count) // count,
        "home": home,
        "work": work,
        "distance": geography.distance(home, work),
        "shop_near": geography.HAS_SHOPS[home],
        "income": income,
        "car": (np.asarray(census["vehicles"]) > 0) & (census["age"] >= 18),
        "adult": census["age"] >= 16,
        "employed": works,
        "studying": studies,
        "owner": np.zeros(count, np.bool_),
        "leaves": rng.choice(np.arange(13, 19), count, p=[0.08, 0.17, 0.27, 0.26, 0.14, 0.08]),
        "hours": np.where(role == "full-time worker", 8, 5) + rng.integers(0, 2, count),
        "away": np.zeros(count, np.bool_),
        **{name: np.full(count, -1) for name in ("trip", "trip_out", "trip_back")},
        "delay": np.zeros(count),
        "wallet": rng.integers(15, 100, count),
        "savings": (income * rng.uniform(0, 0.5, count) ** 2).astype(np.int64),
        "pantry": rng.integers(2, 8, count),
        "meals_delivered": np.zeros(count, np.int64),
        "meals_eaten": np.zeros(count, np.int64),
        "mood": rng.uniform(0.3, 0.8, count),
        "job_risk": rng.random(count),
        "restlessness": rng.random(count),
        "longing": rng.random(count),
    }
