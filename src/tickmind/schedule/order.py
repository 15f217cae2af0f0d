"""Which of the waiting questions go to the model next."""

import heapq
from collections import OrderedDict
from collections.abc import Iterable
from itertools import count, islice

from tickmind.schedule.question import Key, Question, Tier

SCAN = 128
"""Only that many questions of a tier compete for a batch, which bounds the work in a tick."""
_TICKET_TURNS = 3  # batches that tickets get for each one of misses or of audits
_MAX_DEADLINES = 8192


class Order:
    def __init__(self) -> None:
        self.tiers: list[OrderedDict[Key, Question]] = [OrderedDict() for _ in Tier]
        """Each runs from the least to the most recently wanted. A question in flight is in none."""
        self.audits: dict[Key, Question] = {}
        """Those that wait, oldest first, in whatever tier."""
        self._deadlines: list[tuple[float, int, Question]] = []
        self._arrivals = count()
        self._ticket_turns = self._turns_since_audit = 0

    def latest(self, tier: Tier) -> list[Question]:
        return _some(reversed(self.tiers[tier].values()))

    def note_deadline(self, question: Question) -> None:
        if len(self._deadlines) > _MAX_DEADLINES:
            self._deadlines = sorted((q.due_s, next(self._arrivals), q) for q in self.tiers[Tier.TICKETED].values())
        heapq.heappush(self._deadlines, (question.due_s, next(self._arrivals), question))

    def rank(self, now_s: float, each_s: float, slots: int) -> list[Question]:
        """The candidates for the next batch, best first, for a model that answers `slots` questions in `each_s`."""
        ticketed, missed, audits = self.latest(Tier.TICKETED), self.latest(Tier.MISSED), _some(self.audits.values())
        usable = [question for question in ticketed if question.until_s >= now_s + each_s]
        if (urgent := self._most_urgent(now_s + each_s)) and urgent not in usable:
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
        expected = sorted(self.latest(Tier.EXPECTED), key=lambda q: -q.likelihood / max(q.expected_s - now_s, 1e-3))
        return ticketed or expected or audits or self.latest(Tier.LATE) or _some(self.tiers[Tier.EXPLORED].values())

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
