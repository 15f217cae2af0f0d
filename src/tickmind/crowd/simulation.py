"""A running crowd: its steps, the end of each day, and resuming from a checkpoint."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import msgpack

from tickmind.crowd.driver import LocalShard, drive_shards
from tickmind.crowd.groups import Group, form_groups
from tickmind.crowd.ledger import Ledger, close_day
from tickmind.crowd.limits import Limits, Pool
from tickmind.crowd.memory import Memories
from tickmind.crowd.scheduler import CrowdScheduler
from tickmind.crowd.shard import Shard
from tickmind.crowd.state import CrowdState, digest
from tickmind.crowd.stats import CellChoices, DayStats
from tickmind.crowd.step import CrowdConfig
from tickmind.crowd.step_order import IndependentOrder, StepOrder
from tickmind.crowd.table import Table, pack, unpack
from tickmind.decision.checks import shown
from tickmind.engine.interfaces import CrowdInterface
from tickmind.store.run import CrowdCheckpoint, Run

if TYPE_CHECKING:
    from tickmind.crowd.cluster import Cluster

log = logging.getLogger("tickmind")


class Simulation:
    def __init__(
        self, engine: CrowdInterface, table: Table, config: CrowdConfig, limits: Limits, path: Path | None
    ) -> None:
        self.step = 0
        self.state = CrowdState.at_start(table, config.triggers)
        self._config, self._limits, self._setup = config, limits, config.setup
        self.run = Run(path, config.setup, self._fingerprint())
        self.ledger = Ledger(self.run.days())
        self.memories = Memories(self.run, self.state.ids)
        self._scheduler = CrowdScheduler(engine, config.triggers, self.run, self.memories, regroup=config.setup.regroup)
        self._day, self._yesterday = DayStats(config.triggers), dict[str, CellChoices]()
        self._groups, self._idle_pools = list[Group](), list[Pool]()
        if saved := self.run.checkpoint():
            self._restore(saved)

    def advance(
        self, goal: int, lead: int, cluster: "Cluster | None", progress: Callable[[int], object] | None
    ) -> None:
        """Blocks until all have reached that step or the day's end, whichever comes first."""
        state, per_day = self.state, self._setup.steps_per_day
        day, slot = divmod(self.step, per_day)
        steps = range(self.step, min(goal, (day + 1) * per_day))
        if slot == 0:
            districts = state.table[self._setup.by] if self._setup.by else None
            self._groups, self._idle_pools = form_groups(districts, len(state.ids), self._limits)
        for pool in self._idle_pools:
            for step in steps:
                pool.renew(day, step % per_day)
        config = replace(self._config, personal=self._scheduler.personal_decisions())
        with (
            cluster.distribute(config, state, self._day, self._groups, self.step)
            if cluster
            else nullcontext([LocalShard(Shard(config, state, self._day, self._step_order()))])
        ) as shards:
            try:
                drive_shards(shards, self._scheduler, self.run, steps, lead, progress)
            finally:
                self._scheduler.cancel()
        self.step = steps.stop
        if self.step % per_day == 0:
            self._end_day(day)

    def reload_columns(self) -> None:
        for part, arrays in self.state.parts.items():
            for name, values in unpack(self.run.pieces(part)):
                arrays[name][...] = values  # in place, since the user may hold the columns

    def _step_order(self) -> StepOrder:
        if (space := self._setup.space) is None:
            return IndependentOrder(self._groups, self.step)
        from tickmind.crowd.space import SpatialOrder  # only such a crowd needs SciPy

        free = self._setup.by is None and not self._limits.pools
        return SpatialOrder(space, self.state.table[space.position], self._groups, self.step, free=free)

    def _end_day(self, number: int) -> None:
        state, pools, triggers = self.state, self._limits.pools, self._config.triggers
        for name, counts in self.run.counts.items():
            self._day.by_decision[name].counts.update(counts)
        entry = close_day(self._day, triggers, pools, self._yesterday, self.run.spent, len(state.ids))
        students = self._scheduler.train_students()
        for name, figures in entry["decisions"].items():
            figures["student"] = self._scheduler.student_stats(name)
        entry["models"] = self._scheduler.models()
        entry["warnings"] += [
            f'nobody lives in the districts {shown(list(pool.districts or ()))}, so "{pool.name}" there serves nobody'
            for pool in self._idle_pools
        ]
        earlier = self.ledger[-1]["digest"] if self.ledger else ""
        self.ledger.append({"day": number, **entry, "digest": digest(state.table, earlier, self._day.action_hash)})
        self._yesterday = {name: stats.cell_choices for name, stats in self._day.by_decision.items()}
        self._day = DayStats(triggers)
        for pool in pools:
            pool.taken = pool.refused = 0
        checkpoint = CrowdCheckpoint([pool.left for pool in pools], self._yesterday, students)
        self.run.end_day(self.ledger[-1], checkpoint, {part: pack(arrays) for part, arrays in state.parts.items()})

    def _restore(self, saved: CrowdCheckpoint) -> None:
        self.step = len(self.ledger) * self._setup.steps_per_day
        self.reload_columns()
        for pool, left in zip(self._limits.pools, saved.left, strict=True):
            pool.left = left
        self._yesterday = saved.cell_choices
        self._scheduler.restore(saved.students)
        earlier, present = self.ledger[-1]["models"], self._scheduler.models()
        if earlier != present:
            log.warning("the checkpoint's days were decided by %s, and this mind has %s", earlier, present)

    def _fingerprint(self) -> dict[str, str]:
        """What a checkpoint must share with the run that resumes it. Functions cannot be compared."""
        triggers = [
            (
                t.decision._content,
                t.when,
                t.sign,
                t.threshold,
                t.rearm,
                t.again,
                t.major,
                t.takes,
                t.personal,
                t.profile,
            )
            for t in self._config.triggers
        ]
        pools = [
            (p.name, None if callable(p.capacity) else p.capacity, list(map(str, p.districts or ())), p.renews)
            for p in self._limits.pools
        ]
        parts = {
            "seed or options": (msgpack.encode(self._setup), self._config.rounds),
            "decisions": triggers,
            "limits": pools,
        }
        return {"residents": digest(self.state.table)} | {name: digest({}, part) for name, part in parts.items()}
