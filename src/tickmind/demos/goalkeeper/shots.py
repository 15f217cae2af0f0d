"""The shots that the keeper faces."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

POST_X, BAR_Z = 3.66, 2.44
SIDES = ("left", "centre", "right")
HEIGHTS = ("low", "middle", "high")
SPEEDS_M_S = (5.0, 40.4)
"""The range of the on-target shots in Metrica Sports' sample matches, without two that are timing errors."""
_USUAL_SPEED_M_S = 21.4  # their median
_LONGEST_FLIGHT_S = 2.0


@dataclass(frozen=True, slots=True)
class Chance:
    """A shot as match data records it. Offset and side are as the shooter sees them."""

    distance_m: float
    offset_m: float
    header: bool
    side: str
    height: str


@dataclass(frozen=True, slots=True)
class Shot:
    x: float
    y: float
    target_x: float
    target_z: float
    speed: float
    header: bool

    @property
    def flight_s(self) -> float:
        return math.hypot(self.target_x - self.x, self.y) / self.speed


def shots(chances: Sequence[Chance] | None, seed: int) -> Iterator[Shot]:
    """The chances in order and then again, or invented ones."""
    rng = random.Random(seed)
    while True:
        for chance in chances or [_invented(rng)]:
            yield _struck(chance, rng)


def _invented(rng: random.Random) -> Chance:
    distance = rng.triangular(3, 30, 10)
    header = distance < 11 and rng.random() < 0.3
    height = rng.choices(HEIGHTS, (5, 3, 2))[0]
    return Chance(distance, rng.gauss(0, distance / 3), header, rng.choice(SIDES), height)


def _struck(chance: Chance, rng: random.Random) -> Shot:
    """Draws what the data lacks: the spot within the goal's zone, and the speed."""
    across = (SIDES.index(chance.side) + rng.uniform(0.1, 0.9)) / 3
    up = (HEIGHTS.index(chance.height) + rng.uniform(0.15, 0.85)) / 3
    x, y, target_x = -chance.offset_m, max(chance.distance_m, 1.0), POST_X * (1 - 2 * across)
    needed = min(math.hypot(target_x - x, y) / _LONGEST_FLIGHT_S, SPEEDS_M_S[1])
    speed = max(rng.triangular(*SPEEDS_M_S, _USUAL_SPEED_M_S), needed)
    return Shot(x, y, target_x, BAR_Z * up, speed, chance.header)
