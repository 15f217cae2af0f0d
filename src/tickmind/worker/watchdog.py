"""Telling a worker that hangs from one that is slow. Looks are counted, not time, so a laptop may sleep."""

from collections.abc import Callable

from tickmind.worker.host import Down, Loading, Ready
from tickmind.worker.wire import Heartbeat

LOOK_S = 1.0
_SILENT_LOOKS = 3
_DEAD_LOOKS = 20
_IDLE_LOOKS = 120
_BUSY_LOOKS = 1800
_WORK_S = 0.5  # of the CPU; more than threads that only poll use in _IDLE_LOOKS


class Watchdog:
    """One thread tells it what the worker reports, and another looks at the worker's process each second."""

    def __init__(self) -> None:
        self.down: Down | None = None
        """Set once the worker should be ended."""
        self._stage: str | None = "starting"
        self._looks = self._heard_at = self._advanced_at = self._worked_at = 0
        self._cpu_s = 0.0

    def hear(self, report: object) -> None:
        self._heard_at = self._looks
        if not isinstance(report, Heartbeat):
            self._advanced_at = self._worked_at = self._looks
        if isinstance(report, Loading):
            self._stage = report.stage
        elif isinstance(report, Ready):
            self._stage = None

    def look(self, cpu_s: float, is_suspended: Callable[[], bool]) -> None:
        """`is_suspended` is the last resort: on Windows it scans all processes, and holds the interpreter's lock."""
        self._looks += 1
        if cpu_s >= self._cpu_s + _WORK_S:
            self._cpu_s, self._heard_at, self._worked_at = cpu_s, self._looks, self._looks
        silent_looks = self._looks - self._heard_at
        if silent_looks and silent_looks % _SILENT_LOOKS == 0 and is_suspended():
            self.down = Down("its process was suspended", lasting=False)
        elif silent_looks >= _DEAD_LOOKS and not self._stage:
            self.down = Down("its process stopped responding", lasting=False)
        if self._stage and self._looks - self._worked_at >= _IDLE_LOOKS:
            self._give_up(_IDLE_LOOKS)
        elif self._stage and self._looks - self._advanced_at >= _BUSY_LOOKS:
            self._give_up(_BUSY_LOOKS)

    def _give_up(self, looks: int) -> None:
        cause = (
            f"its process made no progress for {looks * LOOK_S / 60:.0f} minutes while {self._stage}, and was ended; "
            "a virus scanner, a driver or the network may be holding it up"
        )
        # The next worker passes over an accelerator that hangs, so that one is worth waiting for.
        self.down = Down(cause, lasting=self._stage != "accelerating")
