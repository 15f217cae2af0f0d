"""Reading the parts of a mind once a frame, for the telemetry."""

import time
from collections import deque
from operator import add, sub
from typing import Any

from tickmind.decision.answer import SOURCES
from tickmind.engine.governor import Governor
from tickmind.engine.lineup import Lineup
from tickmind.engine.tickets import Desk
from tickmind.engine.tutor import Tutor
from tickmind.lookup.ladder import Ladder
from tickmind.lookup.ladders import Ladders
from tickmind.telemetry.rows import Frame
from tickmind.telemetry.telemetry import Telemetry

_COUNTED_PER_FRAME = 16
_MEMORY_EVERY_S = 1.0
_NONE = (0,) * len(SOURCES)


class Gauges:
    def __init__(
        self, telemetry: Telemetry, desk: Desk, lineup: Lineup, ladders: Ladders, governor: Governor, tutor: Tutor
    ) -> None:
        import psutil  # it takes a fifth of NumPy's time to import, which a game with only a baked policy is spared

        self._telemetry, self._desk, self._lineup, self._ladders = telemetry, desk, lineup, ladders
        self._governor, self._tutor = governor, tutor
        self.frames = 0
        """How many have begun."""
        self.tick_s = self.deciding_s = 0.0
        self._start_s = self._game_s = self._memory_due_s = self._entered_s = 0.0
        self._lesson_s: float | None = None
        self._memory_bytes = 0
        self._process = psutil.Process()
        self._turns = deque[Ladder]()

    def __enter__(self) -> None:
        """What is done within counts towards the frame's cost."""
        self._entered_s = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self.deciding_s += time.perf_counter() - self._entered_s

    def end_frame(self, real_s: float) -> None:
        if real_s >= self._memory_due_s:
            self._memory_bytes, self._memory_due_s = sum(self._memory().values()), real_s + _MEMORY_EVERY_S
        if self.frames:
            self._telemetry.frame(self._row(real_s))
        if self._tutor.busy != (self._lesson_s is not None):
            if self._lesson_s is not None:
                self._telemetry.span("trainer", "lesson", self._lesson_s, real_s - self._lesson_s, 1)
            self._lesson_s = real_s if self._tutor.busy else None

    def begin_frame(self, real_s: float, game_s: float) -> None:
        self.end_frame(real_s)
        self.frames += 1
        self._start_s, self._game_s, self.deciding_s = real_s, game_s, 0.0

    def summary(self) -> dict[str, Any]:
        queue, (tokens, money) = self._desk.queue, self._spent()
        requests = sum(lane.meter.stats()["requests"] for lane in self._lineup.all)
        return {
            "seconds": time.perf_counter() - self._telemetry.began_s,
            "frames": self.frames,
            **self._telemetry.percentiles(),
            "queue": {"waiting": len(queue), "deepest": self._telemetry.deepest_queue},
            "memory_bytes": self._memory(),
            "shares": self._ladders.stats()["shares"],
            "stale": self._desk.counts["stale"],
            "dropped": queue.dropped,
            "governor": self._governor.stats(),
            "spend": {"requests": requests, "tokens": tokens, "money": money},
        }

    def _row(self, real_s: float) -> Frame:
        queue, tick_ms = self._desk.queue, self.tick_s * 1e3
        return Frame(
            self.frames,
            self._start_s - self._telemetry.began_s,
            self._game_s,
            (real_s - self._start_s) * 1e3,
            tick_ms,
            tick_ms + self.deciding_s * 1e3,
            len(queue),
            sum([len(lane.flights) + len(lane.speeches) for lane in self._lineup.all]),
            self._memory_bytes,
            int(self._governor.step),
            self._desk.counts["stale"],
            queue.dropped,
            *self._spent(),
            self._new_answers(),
        )

    def _new_answers(self) -> tuple[int, ...]:
        """`decide` has no time for a second counter, so the decisions' own are read here, a few in each frame."""
        total: tuple[int, ...] = _NONE
        if not self._turns:
            self._turns.extend(self._ladders.by_key.values())
        for _ in range(min(len(self._turns), _COUNTED_PER_FRAME)):
            ladder = self._turns.popleft()
            if (counts := tuple(ladder.counts.values())) != ladder.counted:
                total, ladder.counted = tuple(map(add, total, map(sub, counts, ladder.counted))), counts
        return total

    def _spent(self) -> tuple[int, float]:
        tokens = money = 0.0
        for lane in self._lineup.all:
            own_tokens, own_money = lane.meter.spent
            tokens, money = tokens + own_tokens, money + own_money
        return int(tokens), money

    def _memory(self) -> dict[str, int]:
        hosts = self._tutor.host, *(lane.host for lane in self._lineup.all)
        return {"game": self._process.memory_info().rss, "workers": sum(host.memory_bytes for host in hosts if host)}
