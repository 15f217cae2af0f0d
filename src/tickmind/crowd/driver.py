"""The loop that drives a crowd: it passes cohorts from the shards to the scheduler, and their answers back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from tickmind.crowd.cohort import Cohort
from tickmind.crowd.shard import Shard, ShardReport
from tickmind.store.run import Run

_POLL_S, _SHORT_POLL_S = 0.05, 0.002

Answered = dict[int, list[Cohort]]


class ShardHandle(Protocol):
    """A shard in this process or in a Ray actor. It gets one message at a time."""

    def send(self, answered: Answered, horizon: int) -> None: ...

    def receive(self, wait_s: float) -> ShardReport | None: ...


class Answerer(Protocol):
    """The scheduler, or in a replay the record."""

    @property
    def busy(self) -> bool: ...

    def submit(self, cohorts: Sequence[Cohort], on_done: Callable[[], None]) -> None: ...

    def work(self, wait_s: float) -> None: ...


class LocalShard:
    def __init__(self, shard: Shard) -> None:
        self._shard = shard

    def send(self, answered: Answered, horizon: int) -> None:
        self._report = self._shard.advance(answered, horizon)

    def receive(self, wait_s: float) -> ShardReport:
        return self._report


@dataclass(slots=True)
class _ShardStatus:
    shard: ShardHandle
    reached: int
    horizon: int = 0
    answered: Answered = field(default_factory=dict)
    has_more: bool = False
    is_running: bool = False
    """It has been sent a message, and has not reported back."""

    @property
    def can_go_on(self) -> bool:
        return not self.is_running and (bool(self.answered) or self.has_more)


def drive_shards(
    shards: Sequence[ShardHandle],
    scheduler: Answerer,
    run: Run,
    steps: range,
    lead: int,
    progress: Callable[[int], object] | None,
) -> None:
    """Blocks until all have finished those steps. With no lead they take each round together, so batches are fixed."""
    statuses = [_ShardStatus(shard, steps.start) for shard in shards]
    floor = steps.start
    while floor < steps.stop:
        horizon = min(floor + lead + 1, steps.stop)
        may_send_answers = lead or not (
            scheduler.busy or any(status.is_running or status.has_more for status in statuses)
        )
        for status in statuses:
            answered = dict(status.answered) if may_send_answers else {}
            if not status.is_running and (answered or status.has_more or horizon > status.horizon):
                status.shard.send(answered, horizon)
                status.horizon, status.is_running = horizon, True
                if answered:
                    status.answered = {}
        wait_s = 0.0 if lead and scheduler.busy else _SHORT_POLL_S
        for status in statuses:
            if not status.is_running:
                continue
            if report := status.shard.receive(wait_s):
                _handle_report(status, report, scheduler, run)
            wait_s = 0.0
        if (reached := min(status.reached for status in statuses)) > floor:
            floor = reached
            if progress:
                progress(floor)
        is_running = any(status.is_running for status in statuses)
        has_more = any(status.has_more for status in statuses)
        if scheduler.busy and (lead or not (is_running or has_more)):
            may_widen = horizon < min(floor + lead + 1, steps.stop)
            if lead and (may_widen or any(status.can_go_on for status in statuses)):
                scheduler.work(0.0)
            else:
                scheduler.work(_SHORT_POLL_S if is_running else _POLL_S)


def _handle_report(status: _ShardStatus, report: ShardReport, scheduler: Answerer, run: Run) -> None:
    status.reached, status.has_more, status.is_running = report.reached, report.has_more, False
    run.add_events(report.events)
    for number, cohorts in report.rounds.items():
        scheduler.submit(cohorts, partial(_mark_answered, status, number, cohorts))


def _mark_answered(status: _ShardStatus, number: int, cohorts: list[Cohort]) -> None:
    status.answered[number] = cohorts
