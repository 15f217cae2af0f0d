"""Triggers: each fires once when its condition begins, and again only after it has clearly ended."""

import math
from collections.abc import Sequence

from tickmind.decision import checks
from tickmind.errors import DefinitionError

Point = Sequence[float]


class _Trigger:
    __slots__ = ("_active", "_margin")

    def __init__(self, margin: float) -> None:
        self._active = False
        self._margin = checks.number(margin, "margin", 0)

    @property
    def active(self) -> bool:
        """True from when it fires until it is ready to fire again."""
        return self._active

    def _see(self, outside_by: float) -> bool:
        """NaN compares false both ways, and so changes nothing."""
        if self._active:
            self._active = not outside_by > self._margin
            return False
        self._active = bool(outside_by <= 0)
        return self._active


class Threshold(_Trigger):
    """Fires when a value reaches `above`, or falls to `below`. It must go back by over `margin` to fire again."""

    __slots__ = ("_level", "_sign")

    def __init__(self, *, above: float | None = None, below: float | None = None, margin: float = 0.0) -> None:
        if (above is None) == (below is None):
            raise DefinitionError("a Threshold takes either above or below")
        super().__init__(margin)
        self._sign = 1 if below is None else -1
        self._level = checks.number(above, "above") if below is None else checks.number(below, "below")

    def update(self, value: float) -> bool:
        """True in the call in which it fires."""
        return self._see(self._sign * (self._level - value))


class Zone(_Trigger):
    """Fires when a point enters the box between two corners. It must leave by over `margin` to fire again."""

    __slots__ = ("_spans",)

    def __init__(self, corner: Point, opposite: Point, *, margin: float = 0.0) -> None:
        super().__init__(margin)
        first, second = (
            [checks.number(x, "a corner") for x in checks.items(c, "a corner", 16)] for c in (corner, opposite)
        )
        if not first or len(first) != len(second):
            raise DefinitionError(f"a Zone's corners need the same number of coordinates; got {first} and {second}")
        self._spans = [sorted(pair) for pair in zip(first, second, strict=True)]

    def update(self, point: Point) -> bool:
        """True in the call in which it fires."""
        if len(point) != len(self._spans):
            raise DefinitionError(f"this Zone takes points of {len(self._spans)} coordinates; got {len(point)}")
        gaps = [max(low - x, x - high) for x, (low, high) in zip(point, self._spans, strict=True)]
        return not math.isnan(sum(gaps)) and self._see(max(gaps))


class Proximity(_Trigger):
    """Fires when two points come within a distance. They must part by over `margin` more to fire again."""

    __slots__ = ("_distance",)

    def __init__(self, distance: float, *, margin: float = 0.0) -> None:
        super().__init__(margin)
        self._distance = checks.number(distance, "distance", 0)

    def update(self, point: Point, other: Point) -> bool:
        """True in the call in which it fires."""
        return self._see(math.dist(point, other) - self._distance)
