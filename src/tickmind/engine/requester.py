"""Answering from a lookup now, and queueing a request for whatever it lacks."""

from tickmind.decision.answer import GUESSES, Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.engine.clock import Clock
from tickmind.engine.queue import RequestQueue
from tickmind.lookup.answers import Answers
from tickmind.lookup.batch import BatchLookup
from tickmind.lookup.cache import cache_key
from tickmind.lookup.lookup import Lookup, Need

_MISSES_PER_BATCH = 1024  # the others get their turn in a later call
_LONG_QUEUE, _MISSES_FOR_A_LONG_QUEUE = 256, 64  # more would cost the frame, and only push others out


class Requester:
    def __init__(self, queue: RequestQueue, clock: Clock) -> None:
        self._queue, self._clock = queue, clock

    def decide(self, lookup: Lookup, decision: Decision, cell: Cell, allowed: Allowed, state: State) -> Answer:
        allowed = lookup.rules.narrow(cell, allowed)
        answer, need = lookup.answer(cell, allowed)
        if lookup.foreseen or lookup.has_provisional:
            self.note_use(lookup, cell, allowed)
        if answer and answer.source not in GUESSES:
            return answer
        distiller = lookup.distiller
        if distiller and cell not in lookup.cache.answers and distiller.sampler.picks():
            self.audit(lookup, decision, cell, allowed, state)
        if need != "nothing":
            self.request(lookup, decision, cell, allowed, state, need)
        if answer and answer.source != "guess":
            return answer
        if distiller and (audit := distiller.pending_audit(cell)) and audit.allowed == allowed:
            fallback = lookup.fall_back(decision, state, allowed)
            audit.fallback = fallback.action
            return answer or fallback
        return answer or lookup.fall_back(decision, state, allowed)

    def decide_many(self, lookup: Lookup, decision: Decision, batch: BatchLookup) -> Answers:
        for cell, allowed in batch.find_known():
            self.note_use(lookup, cell, allowed)
        distiller, guesser = lookup.distiller, None
        if (distiller or lookup.student) and len(uncached := batch.uncached()):
            if distiller:
                guesser = distiller.validator.guesser
                for call in batch.pick_audits(uncached, distiller.sampler):
                    self.audit(lookup, decision, *call)
                    _note_fallback(lookup, decision, *call)
            for call in batch.guess(uncached):
                self.request(lookup, decision, *call, "background")
        # The queue serves the latest first, so the cells with the most rows go in last.
        most = _MISSES_PER_BATCH if len(self._queue) < _LONG_QUEUE else _MISSES_FOR_A_LONG_QUEUE
        for call, is_unsure in batch.misses(most):
            self.request(lookup, decision, *call, "unsure miss" if is_unsure else "miss")
        if guesser:
            batch.ask_guesser(guesser, uncached)
        return Answers(batch.fall_back(decision), batch)

    def known(self, lookup: Lookup, cell: Cell, allowed: Allowed) -> Answer | None:
        """For one who takes no guess."""
        answer = lookup.known(cell, allowed)
        if lookup.foreseen or lookup.has_provisional:
            self.note_use(lookup, cell, allowed)
        return answer

    def expect(self, lookup: Lookup, decision: Decision, state: State, within_s: float, likelihood: float) -> None:
        cell = decision._grid.locate(state)
        is_known = lookup.has(cell) and not lookup.cache.lapses_by(cell, self._clock.game_s + within_s)
        if is_known or lookup.is_being_read:
            return
        if not (lookup.student and lookup.guess(cell, None, near=False)[1] == "nothing"):
            self._queue.add_expected(decision, cell, state, within_s, likelihood)

    def request(
        self, lookup: Lookup, decision: Decision, cell: Cell, allowed: Allowed, state: State, need: Need
    ) -> None:
        if lookup.is_being_read:
            return
        if need == "background":
            self._queue.add_background(decision, cell, None, state)
        elif need != "nothing":
            mask = allowed and lookup.mask_to_ask(cell, allowed)
            self._queue.add_miss(decision, cell, mask, state, is_unsure=need == "unsure miss")

    def audit(self, lookup: Lookup, decision: Decision, cell: Cell, allowed: Allowed, state: State) -> None:
        may_audit = lookup.distiller and lookup.distiller.may_audit(cell) and not lookup.is_being_read
        if may_audit and self._queue.add_audit(decision, cell, state):
            lookup.begin_audit(cell, allowed)

    def note_use(self, lookup: Lookup, cell: Cell, allowed: Allowed) -> None:
        """The game needs that cell. A foreseen answer counts as used, and a provisional one is asked for again."""
        if lookup.foreseen:
            lookup.note_use(cell)
        if lookup.has_provisional:
            self.refresh(lookup, cell, None)
            if allowed:
                self.refresh(lookup, cell, allowed)

    def refresh(self, lookup: Lookup, cell: Cell, allowed: Allowed) -> None:
        if (answer := lookup.provisional(cell, allowed)) and not lookup.is_being_read:
            is_calibrated = cache_key(cell, allowed) not in lookup.uncalibrated
            is_the_teachers = is_calibrated and answer.model == lookup.teacher.name
            self._queue.add_background(lookup.decision, cell, allowed, None, is_second_opinion=is_the_teachers)


def _note_fallback(lookup: Lookup, decision: Decision, cell: Cell, allowed: Allowed, state: State) -> None:
    """For an audited row of a batch, so that the unproven student can be compared with the fallback."""
    audit = lookup.distiller and lookup.distiller.pending_audit(cell)
    if audit and audit.allowed == allowed and decision.guess:
        answer, _ = lookup.guess(cell, allowed)
        if answer is None or answer.source == "guess":
            audit.fallback = lookup.fall_back(decision, state, allowed, state_is_bad=True).action
