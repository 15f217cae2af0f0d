"""Reading the parts of the engine once a frame, for the telemetry."""

import time
from collections import deque
from functools import lru_cache
from operator import add, sub
from typing import Any

from tickmind.decision.answer import SOURCES
from tickmind.engine.clock import Clock
from tickmind.engine.queue import RequestQueue
from tickmind.engine.registry import ModelRegistry
from tickmind.engine.tickets import Tickets
from tickmind.engine.trainer import Trainer
from tickmind.lookup.lookup import Lookup
from tickmind.lookup.lookups import Lookups
from tickmind.telemetry.rows import Frame
from tickmind.telemetry.telemetry import Telemetry
from tickmind.worker.host import Host

_COUNTED_PER_FRAME = 16
_MEMORY_EVERY_S = 1.0
_NONE = (0,) * len(SOURCES)


@lru_cache(256)
def _shared(counts: tuple[int, ...]) -> tuple[int, ...]:
    """An equal tuple from an earlier frame. A new one for each would bring the next garbage collection nearer."""
    return counts


class Metrics:
    def __init__(
        self,
        telemetry: Telemetry,
        queue: RequestQueue,
        tickets: Tickets,
        registry: ModelRegistry,
        lookups: Lookups,
        trainer: Trainer,
        clock: Clock,
    ) -> None:
        import psutil  # it takes a fifth of NumPy's time to import, which a game with only a baked policy is spared

        self._telemetry, self._queue, self._tickets, self._registry = telemetry, queue, tickets, registry
        self._lookups, self._trainer, self._clock = lookups, trainer, clock
        self.frames = 0
        """How many have begun."""
        self._tick_s = self.deciding_s = 0.0
        self._start_s = self._game_s = self._memory_due_s = self._entered_s = 0.0
        self._training_s: float | None = None
        self._memory_bytes = 0
        self._process = psutil.Process()
        self._turns = deque[Lookup]()

    def __enter__(self) -> None:
        """What is done within counts towards the frame's cost."""
        self._entered_s = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self.deciding_s += time.perf_counter() - self._entered_s

    def end_frame(self, real_s: float) -> None:
        if real_s >= self._memory_due_s:
            self._memory_bytes, self._memory_due_s = self._memory_in_a_frame(), real_s + _MEMORY_EVERY_S
        if self.frames:
            self._telemetry.frame(self._row(real_s))
        if self._trainer.is_busy != (self._training_s is not None):
            if self._training_s is not None:
                self._telemetry.span("trainer", "training", self._training_s, real_s - self._training_s, 1)
            self._training_s = real_s if self._trainer.is_busy else None

    def begin_frame(self) -> None:
        clock = self._clock
        self.end_frame(clock.real_s)
        self.frames += 1
        self._start_s, self.deciding_s = clock.real_s, 0.0

    def end_tick(self) -> None:
        self._game_s, self._tick_s = self._clock.game_s, time.perf_counter() - self._start_s

    def summary(self) -> dict[str, Any]:
        queue, (tokens, money) = self._queue, self._spent()
        requests = sum(client.meter.stats()["requests"] for client in self._registry.all)
        return {
            "seconds": time.perf_counter() - self._telemetry.began_s,
            "frames": self.frames,
            **self._telemetry.percentiles(),
            "queue": {"waiting": len(queue), "deepest": self._telemetry.deepest_queue},
            "memory_bytes": self._memory(),
            "shares": self._lookups.stats()["shares"],
            "stale": self._tickets.counts["stale"],
            "dropped": queue.dropped,
            "governor": self._clock.governor.stats(),
            "spend": {"requests": requests, "tokens": tokens, "money": money},
        }

    def _row(self, real_s: float) -> Frame:
        queue, tick_ms = self._queue, self._tick_s * 1e3
        return Frame(
            self.frames,
            self._start_s - self._telemetry.began_s,
            self._game_s,
            (real_s - self._start_s) * 1e3,
            tick_ms,
            tick_ms + self.deciding_s * 1e3,
            len(queue),
            sum([len(client.batches) + len(client.speeches) for client in self._registry.all]),
            self._memory_bytes,
            int(self._clock.governor.step),
            self._tickets.counts["stale"],
            queue.dropped,
            *self._spent(),
            _shared(self._new_answers()),
        )

    def _new_answers(self) -> tuple[int, ...]:
        """`decide` has no time for a second counter, so the decisions' own are read here, a few in each frame."""
        total: tuple[int, ...] = _NONE
        if not self._turns:
            self._turns.extend(self._lookups.by_key.values())
        for _ in range(min(len(self._turns), _COUNTED_PER_FRAME)):
            lookup = self._turns.popleft()
            if (counts := tuple(lookup.counts.values())) != lookup.counts_at_last_frame:
                total, lookup.counts_at_last_frame = (
                    tuple(map(add, total, map(sub, counts, lookup.counts_at_last_frame))),
                    counts,
                )
        return total

    def _spent(self) -> tuple[int, float]:
        tokens = money = 0.0
        for client in self._registry.all:
            own_tokens, own_money = client.meter.spent
            tokens, money = tokens + own_tokens, money + own_money
        return int(tokens), money

    def _memory(self) -> dict[str, int]:
        return {"game": self._process.memory_info().rss, "workers": sum(host.memory_bytes for host in self._hosts())}

    def _memory_in_a_frame(self) -> int:
        """Reading it lets go of the interpreter's lock, which a worker's threads would take. So they read it."""
        hosts = self._hosts()
        game_bytes = max((host.game_memory_bytes for host in hosts), default=0) or self._process.memory_info().rss
        return game_bytes + sum(host.memory_bytes for host in hosts)

    def _hosts(self) -> list[Host]:
        return list(filter(None, [self._trainer.host, *(client.host for client in self._registry.all)]))
