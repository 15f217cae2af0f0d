"""The end of a day: its audit, its entry in the ledger, its warnings, and what the next day compares itself with."""

import logging
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from tickmind.crowd import audit, warnings
from tickmind.crowd.history import Day
from tickmind.crowd.ledger import Ledger, close_day
from tickmind.crowd.limits import Pool
from tickmind.crowd.plan import Plan
from tickmind.crowd.scheduler import CrowdScheduler
from tickmind.crowd.stats import CellChoices, DayStats
from tickmind.store.run import Comparison, DayRecord, Spend, StudentRecord

log = logging.getLogger("tickmind")


class Books:
    def __init__(self) -> None:
        self.ledger, self.history = Ledger(), list[Day]()
        self.yesterday: dict[str, CellChoices] = {}
        self.comparisons: dict[str, dict[str, Comparison]] = {}
        self.days_asked = Counter[str]()
        """By decision, the days on which it was asked since the last intervention."""
        self.warned: set[str] = set()

    def copy(self) -> "Books":
        copied = Books()
        copied.ledger, copied.history, copied.yesterday = Ledger(self.ledger), list(self.history), self.yesterday
        copied.comparisons, copied.warned = deepcopy(self.comparisons), set(self.warned)
        copied.days_asked = self.days_asked.copy()
        return copied

    def is_audit_due(self, name: str) -> bool:
        """On its first day, its second, fourth, eighth and so on. Memories grow, so later days count too."""
        return self.days_asked[name] & (self.days_asked[name] + 1) == 0

    def restart_audits(self) -> None:
        """What was found before an intervention need not hold after it."""
        self.comparisons, self.days_asked = {}, Counter()

    def record(self, students: dict[str, StudentRecord], questions: dict[int, int], columns: str | None) -> DayRecord:
        days_asked, warned = dict(self.days_asked), sorted(self.warned)
        return DayRecord(self.yesterday, students, self.comparisons, days_asked, warned, questions, columns)

    def restore(self, record: DayRecord) -> None:
        self.yesterday, self.comparisons, self.warned = record.cell_choices, record.comparisons, set(record.warned)
        self.days_asked = Counter(record.days_asked)

    def figures(self, plan: Plan, day: DayStats, spend: Spend, audit_spend: Spend, count: int) -> dict[str, Any]:
        entry = close_day(day, plan.triggers, plan.limits.pools, self.yesterday, spend, audit_spend, count)
        self.yesterday = {name: stats.cell_choices for name, stats in day.by_decision.items()}
        for trigger in plan.triggers:
            self.days_asked[trigger.name] += bool(entry["decisions"][trigger.name]["events"])
            entry["decisions"][trigger.name]["audit"] = audit.figures(trigger, self.comparisons.get(trigger.name, {}))
        return entry

    def new_warnings(
        self,
        plan: Plan,
        entry: dict[str, Any],
        day: DayStats,
        scheduler: CrowdScheduler,
        idle: Sequence[Pool],
        *,
        has_heard: bool,
    ) -> list[str]:
        is_told_in_vain = has_heard and not any(map(scheduler.is_personal, plan.triggers))
        found = dict(warnings.of_crowd(idle, is_told_in_vain=is_told_in_vain))
        for trigger in plan.triggers:
            name, is_shared = trigger.name, not scheduler.is_personal(trigger)
            has_probabilities = name in scheduler.shared.with_probabilities or len(trigger.decision.actions) == 1
            figures = entry["decisions"][name]
            for kind, text in warnings.of_decision(
                trigger, figures, day, is_shared=is_shared, has_probabilities=has_probabilities
            ):
                found.setdefault(f"{name}: {kind}", f"{name}: {text}")
        new = {kind: text for kind, text in found.items() if kind not in self.warned}
        self.warned |= new.keys()
        for kind, text in new.items():
            if plan.logged is not None and kind not in plan.logged:
                plan.logged.add(kind)
                log.warning("%s", text)
        return list(new.values())
