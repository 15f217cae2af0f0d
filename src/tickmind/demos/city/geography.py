"""A borough: five zones by five, with a centre, two metro lines that cross there, and buses and roads everywhere."""

import numpy as np
from numpy.typing import NDArray

SIDE = 5
ZONES = SIDE * SIDE
X, Y = np.arange(ZONES) % SIDE, np.arange(ZONES) // SIDE
FROM_CENTRE = np.abs(X - SIDE // 2) + np.abs(Y - SIDE // 2)
ON_METRO = (X == SIDE // 2) | (Y == SIDE // 2)
HAS_SHOPS = FROM_CENTRE % 2 == 0
INNER, OUTER = np.flatnonzero(FROM_CENTRE <= 1), np.flatnonzero(FROM_CENTRE >= 3)
_JOBS = np.cumsum(0.4**FROM_CENTRE * (1 + ON_METRO))

Zones = NDArray[np.integer]


def distance(here: Zones, there: Zones) -> NDArray[np.int64]:
    """In zones, along the streets."""
    return np.asarray(np.abs(X[here] - X[there]) + np.abs(Y[here] - Y[there]))


def workplace(throws: NDArray[np.float64]) -> NDArray[np.intp]:
    """Jobs gather in the centre and along the metro."""
    return np.searchsorted(_JOBS / _JOBS[-1], throws, "right")


def one_of(zones: Zones, throws: NDArray[np.float64]) -> Zones:
    return zones[(throws * len(zones)).astype(np.intp)]
