"""Giving way to the game when its frames run late or the device is under strain. Its times are real seconds."""

import logging
import math
from collections import deque
from enum import IntEnum
from numbers import Integral
from typing import Any, NamedTuple

from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError

log = logging.getLogger("tickmind")


class ThrottleStep(IntEnum):
    """Each includes those before it."""

    FULL = 0
    NO_SPECULATION = 1
    SMALL_BATCHES = 2
    RESTS = 3
    LIGHTER_MODEL = 4
    STOPPED = 5


_ANDROID = {"none": 0, "light": 1, "moderate": 2, "severe": 3, "critical": 4, "emergency": 5, "shutdown": 5}
_LEVELS = {"nominal": 0, "fair": 1, "serious": 3} | _ANDROID | {"low_battery": 3}

_WINDOW_S, _LEAST_FRAMES = 1.0, 8
_LATE_SHARE, _LATE_FACTOR = 0.1, 1.4
_NEVER_LATE_S = 1 / 50
_NO_FRAME_S = 1.0  # a longer gap is a loading screen, a pause or a debugger
_PACE_WINDOWS = 60
_PATIENCE_S, _LONGEST_PATIENCE_S = 5.0, 160.0
_AT_ONCE_S = 2.5 * _WINDOW_S  # late frames that come any later after a step up are not put down to it
_COMPARED_WINDOWS, _LEAST_IDLE_FRAMES = 30, 30
_IDLE_SHARE = 0.7  # of a frame's delay during work; if idle frames have more, giving way does not help
_BACKOFF_S, _LONGEST_BACKOFF_S = 30.0, 240.0


class _Delays(NamedTuple):
    """By how much some frames were late, in all."""

    frames: int
    total_s: float

    @classmethod
    def of(cls, frames_s: list[float], limit_s: float) -> "_Delays":
        """A frame's delay is capped, so that one long hitch decides nothing."""
        delays_s = (min(took_s - limit_s, 2 * limit_s) for took_s in frames_s if took_s > limit_s)
        return cls(len(frames_s), sum(delays_s))

    @classmethod
    def sum(cls, windows: "deque[_Delays]") -> "_Delays":
        return cls(sum(each.frames for each in windows), sum(each.total_s for each in windows))


def read_level(level: object) -> str:
    if isinstance(level, Integral) and not isinstance(level, bool) and 0 <= int(level) < len(_ANDROID):
        return list(_ANDROID)[int(level)]
    if isinstance(level, str) and (name := level.lower().removeprefix("thermal_status_")) in _LEVELS:
        return name
    raise DefinitionError(f"level must be one of {', '.join(_LEVELS)}, or Android's 0 to 6; got {shown(level)}")


class Governor:
    """Steps down at once, and up a step at a time after a calm, which lasts longer each time it proves too short.

    If frames are about as late while the models are idle, as in their rests, something else is the cause. It then
    takes its steps back, and passes over late frames for a while.
    """

    def __init__(self, *, obeyed: bool = True, automatic: bool = True) -> None:
        """One that is not `automatic` heeds the engine alone."""
        self._obeyed, self._automatic = obeyed, obeyed and automatic
        self.step = ThrottleStep.FULL
        self._cause: str | None = None
        self._floors: dict[object, tuple[int, str]] = {}
        """Each with its cause."""
        self._steps_down = 0
        self._patience_s = _PATIENCE_S
        self._calm_since_s = self._stepped_up_s = self._last_frame_s = -math.inf
        self._backoff_s, self._backs_off_until_s = _BACKOFF_S, -math.inf
        self._working_frames_s: list[float] = []
        self._idle_frames_s: list[float] = []
        self._window_s = 0.0
        self._working_delays: deque[_Delays] = deque(maxlen=_COMPARED_WINDOWS)
        self._idle_delays: deque[_Delays] = deque(maxlen=_COMPARED_WINDOWS)
        self._paces_s: deque[float] = deque(maxlen=_PACE_WINDOWS)

    def report(self, source: str, level: str, client: object = None) -> None:
        """The step does not rise above this level's until the same source, or client of a server, reports another."""
        if self._automatic or (self._obeyed and source == "engine"):
            self._floors[client or source] = floor = _LEVELS[level], f"the {source} reported {level}"
            self._step_down(*floor)

    def withdraw(self, client: object) -> None:
        self._floors.pop(client, None)

    def advance(self, now_s: float) -> None:
        if not self.step:
            return
        if self.step <= self._floor()[0] or self._calm_since_s == math.inf:
            self._calm_since_s = now_s
        elif now_s - self._calm_since_s >= self._patience_s:
            self._step_up(self.step - 1, self._cause)
            self._calm_since_s = self._stepped_up_s = now_s

    def frame(self, now_s: float, *, working: bool) -> None:
        """A frame has ended. Late ones are put down to us only if we were `working` on the device at the time."""
        took_s, self._last_frame_s = now_s - self._last_frame_s, now_s
        if took_s > _NO_FRAME_S or not self._automatic:
            return
        frames_s = self._working_frames_s if working else self._idle_frames_s
        if took_s > _NEVER_LATE_S / 8 or len(frames_s) < 256:  # which bounds the window of a loop with no frames
            frames_s.append(took_s)
        self._window_s += took_s
        if self._window_s >= _WINDOW_S and len(self._working_frames_s) + len(self._idle_frames_s) >= _LEAST_FRAMES:
            self._judge(now_s)
            self._working_frames_s, self._idle_frames_s, self._window_s = [], [], 0.0

    def skip_frame(self) -> None:
        """The time since the last tick was no frame of the game's."""
        self._last_frame_s = -math.inf

    def stats(self) -> dict[str, Any]:
        return {"step": self.step.name.lower(), "cause": self._cause, "steps_down": self._steps_down}

    def _judge(self, now_s: float) -> None:
        """No game tells us its frame rate, so that is taken to be the best that it has kept up in the last minute."""
        frames_s = sorted(self._working_frames_s + self._idle_frames_s)
        self._paces_s.append(frames_s[len(frames_s) // 4])
        limit_s = max(_LATE_FACTOR * min(self._paces_s), _NEVER_LATE_S)
        self._working_delays.append(_Delays.of(self._working_frames_s, limit_s))
        self._idle_delays.append(_Delays.of(self._idle_frames_s, limit_s))
        if now_s < self._backs_off_until_s:
            return
        is_late = frames_s[-1 - int(_LATE_SHARE * len(frames_s))] > limit_s
        if is_late and self._is_as_late_when_idle():
            self._back_off(now_s)
        elif is_late and self._working_frames_s:
            self._give_way(now_s)
        elif self._working_frames_s and _AT_ONCE_S <= now_s - self._stepped_up_s < math.inf:  # that step was not needed
            self._patience_s = _PATIENCE_S

    def _is_as_late_when_idle(self) -> bool:
        working, idle = _Delays.sum(self._working_delays), _Delays.sum(self._idle_delays)
        if idle.frames < _LEAST_IDLE_FRAMES or not working.frames:
            return False
        return idle.total_s / idle.frames > _IDLE_SHARE * working.total_s / working.frames

    def _give_way(self, now_s: float) -> None:
        if now_s - self._stepped_up_s < _AT_ONCE_S:  # so the step that it has just left did help
            self._patience_s = min(2 * self._patience_s, _LONGEST_PATIENCE_S)
        self._calm_since_s, self._stepped_up_s = now_s, -math.inf
        self._step_down(min(self.step + 1, ThrottleStep.LIGHTER_MODEL), "frames ran late")

    def _back_off(self, now_s: float) -> None:
        if self.step <= self._floor()[0]:
            return
        is_again = now_s - self._backs_off_until_s < _LONGEST_BACKOFF_S
        self._backoff_s = min(2 * self._backoff_s, _LONGEST_BACKOFF_S) if is_again else _BACKOFF_S
        self._backs_off_until_s, self._patience_s = now_s + self._backoff_s, _PATIENCE_S
        self._step_up(*self._floor())
        log.debug("stepping down did not help, so the governor passes over late frames for %.0f s", self._backoff_s)

    def _floor(self) -> tuple[int, str | None]:
        return max(self._floors.values(), default=(ThrottleStep.FULL, None))

    def _step_up(self, step: int, cause: str | None) -> None:
        self.step, self._cause = ThrottleStep(step), cause if step else None

    def _step_down(self, step: int, cause: str) -> None:
        if step > self.step:
            self._steps_down += step - self.step
            self.step, self._cause, self._calm_since_s = ThrottleStep(step), cause, math.inf
            log.debug("%s, so the governor steps down to %s", cause, self.step.name.lower())
