"""The counts behind one day of the ledger. All are sums, so the order of work changes none."""

import operator
from bisect import insort
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd import random_streams
from tickmind.crowd.cohort import FALLBACK, NONE, Cohort
from tickmind.crowd.trigger import Trigger
from tickmind.decision.answer import SOURCES

RETRIGGER_STEPS = 2
BATCH, MAJOR_BATCH = 32, 4

CellChoices = dict[int, list[int]]
"""For each cell, how many took each action."""


@dataclass(slots=True)
class DecisionStats:
    actions: NDArray[np.int64]
    sources: NDArray[np.int64]
    counts: Counter[str] = field(default_factory=Counter)
    cell_choices: CellChoices = field(default_factory=dict)
    sample: list[tuple[int, Cohort]] = field(default_factory=list)
    """For the audit: the questions with the lowest random keys so far, in order, each as a cohort of one."""


class DayStats:
    def __init__(self, triggers: Sequence[Trigger]) -> None:
        self._triggers = triggers
        self.tiers = np.zeros(3, np.int64)
        """The slots spent on habit, on a deviation and on a major event."""
        self.by_decision = {
            t.name: DecisionStats(np.zeros(len(t.decision.actions), np.int64), np.zeros(len(SOURCES), np.int64))
            for t in triggers
        }
        self.action_hash = 0
        """A sum of hashes of who did what, and when."""
        self.questions: dict[int, int] = {}
        """For each step, a sum of hashes of what was asked."""

    def copy(self) -> "DayStats":
        copied = DayStats(self._triggers)
        copied.add(self)
        return copied

    def add(self, other: "DayStats") -> None:
        self.tiers += other.tiers
        self.action_hash = (self.action_hash + other.action_hash) % 2**64
        for step, hashed in other.questions.items():
            self.add_questions(step, hashed)
        for own, theirs in zip(self.by_decision.values(), other.by_decision.values(), strict=True):
            own.actions += theirs.actions
            own.sources += theirs.sources
            own.counts.update(theirs.counts)
            own.sample = sorted(own.sample + theirs.sample, key=operator.itemgetter(0))
            for cell, counts in theirs.cell_choices.items():
                own.cell_choices[cell] = list(map(operator.add, own.cell_choices.get(cell, repeat(0)), counts))

    def add_questions(self, step: int, hashed: int) -> None:
        self.questions[step] = (self.questions.get(step, 0) + hashed) % 2**64

    def add_to_sample(self, cohort: Cohort, size: int, isolate: Callable[[int], Cohort]) -> None:
        """Each question of the day has the same chance. `isolate` makes a cohort of the resident at that index."""
        sample, moment = self.by_decision[cohort.trigger.name].sample, cohort.moment
        rows = cohort.rows[cohort.needs_model]
        keys = random_streams.random_bits(rows, moment.seed, moment.step, "sample", cohort.trigger.name)
        for place in keys.argsort()[:size].tolist():
            if len(sample) >= size and keys[place] >= sample[size - 1][0]:
                break
            insort(sample, (int(keys[place]), isolate(cohort.needs_model[place])), key=operator.itemgetter(0))
            del sample[size:]

    def count_tiers(self, slots: int, deviating: list[NDArray[np.intp]], major: list[NDArray[np.intp]]) -> None:
        """Each array has the indices of those who face one decision. A slot counts for its highest tier."""
        is_deciding, counts = np.zeros(slots, np.bool_), []
        for tier in major, deviating:
            for indices in tier:
                is_deciding[indices] = True
            counts.append(np.count_nonzero(is_deciding))
        self.tiers += slots - counts[1], counts[1] - counts[0], counts[0]

    def count_events(self, trigger: Trigger, waited: NDArray[np.int32]) -> None:
        """`waited` has the steps since each last did. Being asked again on purpose is no retrigger."""
        counts = self.by_decision[trigger.name].counts
        counts["events"] += len(waited)
        if trigger.every is None:
            counts["retriggers"] += int(np.count_nonzero(waited <= min(RETRIGGER_STEPS, trigger.again - 1)))

    def count_proposals(self, cohort: Cohort, proposed: int, rejected: int) -> None:
        """Shared questions have no batches of residents, so those of one cohort are counted as if they had."""
        counts = self.by_decision[cohort.trigger.name].counts
        counts["proposed"] += proposed
        counts["rejected"] += rejected
        if not (cohort.round_number or cohort.personal):
            chosen = cohort.choices[cohort.needs_model[cohort.sources[cohort.needs_model] != FALLBACK]].tolist()
            for start in range(0, len(chosen) - 1, BATCH):
                batch = chosen[start : start + BATCH]
                counts["batched"] += len(batch)
                counts["alike"] += max(map(batch.count, set(batch)))

    def count_choices(self, cohort: Cohort, indices: NDArray[np.intp]) -> None:
        stats, choices, width = self.by_decision[cohort.trigger.name], cohort.choices[indices], len(cohort.actions)
        stats.sources += np.bincount(cohort.sources[indices], minlength=len(SOURCES))
        stats.actions += np.bincount(choices[choices != NONE], minlength=width)
        action_hash = random_streams.random_bits(
            cohort.rows[indices] * (width + 1) + choices + 1, cohort.moment.step, cohort.trigger.name
        )
        self.action_hash = (self.action_hash + int(action_hash.sum())) % 2**64
        for (cell, choice), count in Counter(
            zip(cohort.cells[indices].tolist(), choices.tolist(), strict=True)
        ).items():
            if cell >= 0 and choice != NONE:
                stats.cell_choices.setdefault(cell, [0] * width)[choice] += count
