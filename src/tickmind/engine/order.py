"""Which of the questions that wait on one route go to a model next."""

import heapq
import math
from collections import OrderedDict
from collections.abc import Iterable
from itertools import count, islice
from typing import NamedTuple

from tickmind.engine.question import Key, Question, Tier

SCAN = 128
"""Only that many questions of a tier compete for a batch, which bounds the work in a tick."""
_MANY_SLOTS = 8  # such a model is fed in nearly every tick, so it looks at fewer each time
_TICKET_TURNS = 3  # batches that tickets get for each one of misses or of audits
_MAX_DEADLINES = 8192


class Offer(NamedTuple):
    """A model that has room: it answers `slots` questions in `each_s`, and takes those tiers."""

    each_s: float
    slots: int
    tiers: frozenset[Tier]
    rival_s: float = math.inf
    """What the fastest of the other models needs."""


class Order:
    def __init__(self) -> None:
        self.tiers: list[OrderedDict[Key, Question]] = [OrderedDict() for _ in Tier]
        """Each runs from the least to the most recently wanted. A question in flight is in none."""
        self.audits: dict[Key, Question] = {}
        """Those that wait, oldest first, in whatever tier."""
        self.last_turn = 0
        self._deadlines: list[tuple[float, int, Question]] = []
        self._arrivals = count()
        self._ticket_turns = self._turns_since_audit = 0

    def __len__(self) -> int:
        return sum(map(len, self.tiers))

    def has(self, tiers: frozenset[Tier]) -> bool:
        return any(self.tiers[tier] for tier in tiers)

    def latest(self, tier: Tier, most: int = SCAN) -> list[Question]:
        return list(islice(reversed(self.tiers[tier].values()), most))

    def note_deadline(self, question: Question) -> None:
        if len(self._deadlines) > _MAX_DEADLINES:
            self._deadlines = sorted((q.due_s, next(self._arrivals), q) for q in self.tiers[Tier.TICKETED].values())
        heapq.heappush(self._deadlines, (question.due_s, next(self._arrivals), question))

    def rank(self, now_s: float, offer: Offer) -> list[Question]:
        """The candidates for the next batch, best first."""
        each_s, slots, tiers, rival_s = offer
        scan = SCAN if slots < _MANY_SLOTS else min(max(slots, SCAN // 4), SCAN)

        def latest(tier: Tier) -> list[Question]:
            return self.latest(tier, scan) if tier in tiers else []

        ticketed, missed = latest(Tier.TICKETED), latest(Tier.MISSED)
        audits = _some(self.audits.values()) if Tier.AUDITED in tiers else []
        usable = [question for question in ticketed if question.until_s >= now_s + each_s]
        if ticketed and (urgent := self._most_urgent(now_s + each_s)) and urgent not in usable:
            usable.append(urgent)
        # Audits have a reserved share, or a game that keeps the model busy could never get a student.
        if audits and self._turns_since_audit >= (_TICKET_TURNS if usable else 1):
            self._turns_since_audit = 0
            return audits
        self._turns_since_audit += 1
        if usable and (self._ticket_turns < _TICKET_TURNS or not missed):
            self._ticket_turns += bool(missed)
            by_deadline = sorted(usable, key=lambda q: (q.due_s, q.wanted_s))
            all_in_time = all(q.until_s >= now_s + each_s * (1 + n // slots) for n, q in enumerate(by_deadline))
            # Under overload, serving by deadline would give only answers that are about to go stale.
            return by_deadline if all_in_time else usable
        self._ticket_turns = 0
        if missed:
            recently_s = now_s - 2 * each_s
            return sorted(missed, key=lambda q: (not (q.unsure and q.wanted_s >= recently_s), -q.wanted_s, -q.wants))
        return (
            [question for question in ticketed if question.until_s < now_s + rival_s]
            or sorted(latest(Tier.EXPECTED), key=lambda q: -q.likelihood / max(q.expected_s - now_s, 1e-3))
            or audits
            or latest(Tier.LATE)
            or _some(self.tiers[Tier.EXPLORED].values() if Tier.EXPLORED in tiers else ())
        )

    def _most_urgent(self, answered_s: float) -> Question | None:
        """Of all tickets that can still be met, however many newer ones there are."""
        while self._deadlines:
            due_s, _, question = self._deadlines[0]
            waits = self.tiers[Tier.TICKETED].get(question.key) is question and question.due_s == due_s
            if waits and question.until_s >= answered_s:
                return question
            heapq.heappop(self._deadlines)
        return None


def _some(questions: Iterable[Question]) -> list[Question]:
    return list(islice(questions, SCAN))
