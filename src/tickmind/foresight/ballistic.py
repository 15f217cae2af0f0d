"""Asking ahead along the path of something that flies."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

from tickmind.decision import checks
from tickmind.decision.decision import Decision
from tickmind.decision.grid import Cell, State
from tickmind.errors import DefinitionError, StateError

Vector = tuple[float, ...]

_EVERY_S = 0.08
_STEPS = 24
_LATENCIES_AHEAD = 3.0  # one for the question ahead of ours, one for ours, and one to spare
_LEAST_HORIZON_S = 0.5
_CALM_AGAIN_S = 1.0
_WILD = 0.5  # a surprise of that share of the speed in each second halves the horizon


class Expecter(Protocol):
    """A `Mind`, which this package may not import."""

    def expect(self, decision: Decision, state: State, *, within: float, likelihood: float = ...) -> None: ...

    def _timing(self) -> tuple[float, float]: ...


class Ballistic:
    """Follows one body, and expects the states that it will be in if it flies on under `gravity`.

    `state(position, velocity)` gives the state that the game would ask about there, or `None` where it would not ask.
    `feasible(position, velocity)` is false where the body cannot get to, such as behind a wall, and ends the path.
    """

    def __init__(
        self,
        mind: Expecter,
        decision: Decision,
        state: Callable[[Vector, Vector], State | None],
        *,
        gravity: Sequence[float],
        feasible: Callable[[Vector, Vector], object] | None = None,
    ) -> None:
        self._mind, self._decision, self._state, self._feasible = mind, decision, state, feasible
        self._gravity = tuple(checks.number(pull, "gravity") for pull in checks.items(gravity, "gravity", 16))
        self._last: tuple[float, Vector] | None = None
        self._wildness = 0.0

    @property
    def horizon(self) -> float:
        """How many game seconds it looks ahead: more for a slow model, and less when the body strays from its path."""
        return max(_LATENCIES_AHEAD * self._mind._timing()[1], _LEAST_HORIZON_S) / (1 + self._wildness / _WILD)

    def reset(self) -> None:
        """Call it when the body is put somewhere new, so that the jump is not taken for wildness."""
        self._last, self._wildness = None, 0.0

    def update(self, position: Sequence[float], velocity: Sequence[float]) -> None:
        """Call it in every frame; it predicts about every fifth. Never waits."""
        now_s, latency_s = self._mind._timing()
        if self._last and now_s - self._last[0] < _EVERY_S:
            return
        position, velocity = tuple(position), tuple(velocity)
        if not len(position) == len(velocity) == len(self._gravity):
            raise DefinitionError(f"position and velocity need {len(self._gravity)} coordinates each, as gravity has")
        if not math.isfinite(sum(position) + sum(velocity)):
            return
        self._watch(now_s, velocity)
        horizon_s, seen = self.horizon, set[Cell]()
        for step in range(1, _STEPS + 1):
            t = horizon_s * step / _STEPS
            moving = self._after(velocity, t)
            there = tuple([x + (v + w) * t / 2 for x, v, w in zip(position, velocity, moving, strict=True)])
            if self._feasible and not self._feasible(there, moving):
                break
            if t >= latency_s and (state := self._state(there, moving)) is not None and self._is_new(state, seen):
                likelihood = math.exp(-self._wildness * t) / len(seen)  # the first is the likeliest to be asked about
                self._mind.expect(self._decision, state, within=t, likelihood=likelihood)

    def _after(self, velocity: Vector, seconds: float) -> Vector:
        return tuple([v + pull * seconds for v, pull in zip(velocity, self._gravity, strict=True)])

    def _watch(self, now_s: float, velocity: Vector) -> None:
        if self._last:
            elapsed_s = now_s - self._last[0]
            predicted = self._after(self._last[1], elapsed_s)
            surprise = math.dist(predicted, velocity) / max(math.hypot(*predicted), math.hypot(*velocity), 1e-9)
            self._wildness += (surprise / elapsed_s - self._wildness) * -math.expm1(-elapsed_s / _CALM_AGAIN_S)
        self._last = now_s, velocity

    def _is_new(self, state: State, seen: set[Cell]) -> bool:
        try:
            cell = self._decision._grid.locate(state)
        except StateError:
            cell = -1  # `expect` reports it
        new = cell not in seen
        seen.add(cell)
        return new
