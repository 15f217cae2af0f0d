"""Shared questions: residents in one situation share one answer, and each draws from its probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from tickmind.crowd.cohort import FALLBACK, Cohort, Indices, mask_bits, plain_values
from tickmind.crowd.request_queue import Countdown, CrowdQueue
from tickmind.crowd.student import CrowdStudent, probability_table
from tickmind.crowd.wording import shared_context, shared_situation
from tickmind.decision.answer import SOURCES, Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell
from tickmind.decision.rates import in_situations
from tickmind.engine.interfaces import CrowdInterface
from tickmind.engine.tickets import Ticket
from tickmind.inference.model import Failure, ModelAnswer
from tickmind.lookup.cache import cache_key
from tickmind.lookup.lookup import Lookup
from tickmind.store.run import Run

_FALLBACK = Answer("", "fallback")


class CellRequest:
    """The model's answer for one cell under one mask."""

    fills_slot = False

    def __init__(
        self, engine: CrowdInterface, lookup: Lookup, cell: Cell, allowed: Allowed, save: Callable[[], None]
    ) -> None:
        self.answer, self.waiters = _FALLBACK, [save]
        self.ticket: Ticket | None = None
        self._outcome: Answer | Failure | None = None
        self._engine, self._lookup, self._cell, self._allowed = engine, lookup, cell, allowed

    def start(self) -> None:
        self.ticket = self._engine.ask(self._lookup, self._cell, self._allowed)

    def poll(self) -> bool | None:
        assert self.ticket
        self._outcome = self._engine.outcome(self.ticket)
        return None if self._outcome is None else isinstance(self._outcome, Answer)

    def finish(self) -> Failure | None:
        if isinstance(answer := self._outcome, Answer):
            self.answer = replace(answer, source="model") if answer.source == "cache" else answer
        while self.waiters:
            self.waiters.pop()()
        return self._outcome if isinstance(self._outcome, Failure) else None

    def cancel(self) -> None:
        if self.ticket:
            self.ticket.cancel()


class SharedAnswerer:
    """Answers shared questions. The model's answers are saved too, so that a resumed run has them."""

    def __init__(self, engine: CrowdInterface, requests: CrowdQueue, run: Run) -> None:
        self.with_probabilities: set[str] = set()
        """The decisions for which the model has given some."""
        self._engine, self._requests, self._run = engine, requests, run
        self._asked: dict[tuple[str, Cell], dict[Allowed, CellRequest]] = {}
        self._restored: set[str] = set()

    def lookup(self, decision: Decision) -> Lookup:
        """With the answers that the checkpoint holds."""
        lookup = self._engine.lookup(decision)
        if decision._key not in self._restored:
            self._restored.add(decision._key)
            for cell, allowed, model_answer in self._run.cells(decision.name):
                if isinstance(cell, tuple) == bool(decision._grid.texts):
                    self._engine.restore(lookup, cell, allowed, model_answer)
        return lookup

    def submit(self, cohort: Cohort, student: CrowdStudent | None, on_done: Callable[[], None]) -> None:
        """A question that says no more than its cell may be left to the student."""
        keys, names = shared_context(cohort)
        plain, worded = cohort.needs_model, cohort.needs_model[:0]
        if keys or names:
            plain, worded = worded, plain
        elif np.count_nonzero(cohort.missing):
            plain, worded = plain[cohort.missing[plain] == 0], plain[cohort.missing[plain] != 0]
        if student and len(plain):
            plain = student.answer(cohort, plain, self.lookup(cohort.decision))
        if len(worded):
            on_done = Countdown(2, on_done).tick
            self._ask(cohort, in_situations(cohort.decision), worded, _situations(cohort, worded, names), None, on_done)
        self._ask(cohort, cohort.decision, plain, cohort.cells[plain].tolist(), student, on_done)

    def _ask(
        self,
        cohort: Cohort,
        decision: Decision,
        indices: Indices,
        cells: Sequence[Cell],
        student: CrowdStudent | None,
        on_done: Callable[[], None],
    ) -> None:
        if not len(indices):
            on_done()
            return
        lookup, kinds = self.lookup(decision), dict[tuple[Cell, int], int]()  # a number for each cell and mask
        pairs = zip(cells, mask_bits(cohort.masks[indices]).tolist(), strict=True)
        kind_of = np.array([kinds.setdefault(pair, len(kinds)) for pair in pairs], np.intp)
        found = []
        for cell, bits in kinds:
            found.append(self._find(cohort.trigger.name, lookup, cell, _allowed(cohort.actions, bits)))
            if student and student.meet(cell) and isinstance(found[-1], Answer):
                self._save(lookup, cell, None)  # the student will learn it, also in a resumed run
        requests = [each for each in found if isinstance(each, CellRequest)]
        countdown = Countdown(len(requests), partial(self._draw, cohort, indices, kind_of, found, on_done))
        for request in requests:
            request.waiters.append(countdown.tick)
        if requests:  # a request that a later step has queued gets this cohort's priority
            unstarted = (request for request in requests if request.ticket is None)
            self._requests.add(cohort.priority, decision, unstarted)

    def _find(self, name: str, lookup: Lookup, cell: Cell, allowed: Allowed) -> Answer | CellRequest:
        if (known := self._engine.known(lookup, cell, allowed)) or not self._engine.models(lookup.decision):
            return known or _FALLBACK
        if allowed not in (asked := self._asked.setdefault((lookup.decision._key, cell), {})):
            on_end = partial(self._end_request, name, lookup, cell, allowed)
            asked[allowed] = CellRequest(self._engine, lookup, cell, allowed, on_end)
        return asked[allowed]

    def _end_request(self, name: str, lookup: Lookup, cell: Cell, allowed: Allowed) -> None:
        key = lookup.decision._key, cell
        del self._asked[key][allowed]
        if not self._asked[key]:
            del self._asked[key]
            self._run.count(name, calls=1)
        self._save(lookup, cell, allowed)

    def _save(self, lookup: Lookup, cell: Cell, allowed: Allowed) -> None:
        for mask in dict.fromkeys((None, allowed)):
            if answer := lookup.cache.answers.get(cache_key(cell, mask)):
                shares = None if answer.probabilities is None else dict(answer.probabilities)
                saved = ModelAnswer(answer.action, shares, dict(answer.params) or None, answer.reason, answer.model)
                self._run.add_cell(lookup.decision.name, cell, mask, saved)

    def _draw(
        self,
        cohort: Cohort,
        indices: Indices,
        kind_of: Indices,
        found: list[Answer | CellRequest],
        on_done: Callable[[], None],
    ) -> None:
        answers = [each if isinstance(each, Answer) else each.answer for each in found]
        sources = np.array([SOURCES.index(answer.source) for answer in answers], np.intp)[kind_of]
        answered = sources != FALLBACK
        indices, kind_of = indices[answered], kind_of[answered]
        if len(indices):
            cohort.draw(indices, probability_table(answers, cohort.actions)[kind_of], "model")
            cohort.sources[indices] = sources[answered]
            cohort.models[indices] = np.array([answer.model for answer in answers], object)[kind_of]
            has_probabilities = [answer.probabilities is not None for answer in answers]
            cohort.has_probabilities[indices] = np.array(has_probabilities)[kind_of]
            if any(has_probabilities):
                self.with_probabilities.add(cohort.trigger.name)
            _take_reasons_and_params(cohort, indices, kind_of, answers)
        on_done()


def _situations(cohort: Cohort, indices: Indices, names: list[str]) -> list[Cell]:
    """Each is put into words once for all who have its values."""
    values = [plain_values(cohort.columns[name][indices]) for name in names]
    rows = zip(indices.tolist(), cohort.cells[indices].tolist(), cohort.missing[indices].tolist(), *values, strict=True)
    known: dict[str, Cell] = {}
    situations = []
    for index, cell, missing, *own in rows:
        if (key := repr((cell, missing, own))) not in known:
            known[key] = shared_situation(cohort, index, dict(zip(names, own, strict=True)))
        situations.append(known[key])
    return situations


@lru_cache(maxsize=4096)
def _allowed(actions: tuple[str, ...], bits: int) -> Allowed:
    allowed = tuple(action for index, action in enumerate(actions) if bits >> index & 1)
    return None if allowed == actions else allowed


def _take_reasons_and_params(cohort: Cohort, indices: Indices, kind_of: Indices, answers: list[Answer]) -> None:
    """Those are for the model's own pick, and not for what a resident drew instead."""
    reasons, names = [answer.reason for answer in answers], cohort.decision.params
    if not (names or any(reasons)):
        return
    picks = np.array([answer.action for answer in answers])[kind_of]
    own = picks == np.array(cohort.actions)[cohort.choices[indices]]
    cohort.reasons[indices[own]] = np.array(reasons, object)[kind_of[own]]
    own &= cohort.masks[indices].all(axis=1)  # under a mask, the pick may be the model's second best
    params = np.array([[answer.params.get(name, np.nan) for name in names] for answer in answers])
    cohort.params[indices[own]] = params[kind_of[own]]
