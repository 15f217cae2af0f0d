"""Shared questions: residents of one cell share one answer, and each draws from its probabilities."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd import random_streams
from tickmind.crowd.cohort import FALLBACK, Cohort
from tickmind.crowd.request_queue import Countdown, CrowdQueue
from tickmind.crowd.student import CrowdStudent, probability_table
from tickmind.decision.answer import SOURCES, Answer
from tickmind.decision.decision import Allowed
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
        self, engine: CrowdInterface, lookup: Lookup, cell: int, allowed: Allowed, save: Callable[[], None]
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
    """Answers one decision's shared questions. The model's answers are saved too, so that a resumed run has them."""

    def __init__(self, engine: CrowdInterface, lookup: Lookup, requests: CrowdQueue, run: Run) -> None:
        self.student = CrowdStudent(lookup)
        self._engine, self._lookup, self._requests, self._run = engine, lookup, requests, run
        self._asked: dict[int, dict[Allowed, CellRequest]] = {}
        for cell, allowed, model_answer in run.cells(lookup.decision.name):
            engine.restore(lookup, cell, allowed, model_answer)

    def submit(self, cohort: Cohort, on_done: Callable[[], None], *, may_ask: bool) -> None:
        indices = self.student.answer(cohort)
        kinds: dict[tuple[int, int], int] = {}  # a number for each distinct pair of cell and mask
        pairs = zip(cohort.cells[indices].tolist(), _bits(cohort.masks[indices]), strict=True)
        kind_of = np.array([kinds.setdefault(pair, len(kinds)) for pair in pairs], np.intp)
        found = [self._find(cell, _allowed(cohort.actions, bits), may_ask) for cell, bits in kinds]
        requests = [each for each in found if isinstance(each, CellRequest)]
        countdown = Countdown(len(requests), partial(_draw, cohort, indices, kind_of, found, on_done))
        for request in requests:
            request.waiters.append(countdown.tick)
        if requests:  # a request that a later step has queued gets this cohort's priority
            unstarted = (request for request in requests if request.ticket is None)
            self._requests.add(cohort.priority, self._lookup.decision, unstarted)

    def _find(self, cell: int, allowed: Allowed, may_ask: bool) -> Answer | CellRequest:
        if (known := self._engine.known(self._lookup, cell, allowed)) or not may_ask:
            return known or _FALLBACK
        if allowed not in (asked := self._asked.setdefault(cell, {})):
            asked[allowed] = CellRequest(self._engine, self._lookup, cell, allowed, partial(self._save, cell, allowed))
        return asked[allowed]

    def _save(self, cell: int, allowed: Allowed) -> None:
        del self._asked[cell][allowed]
        if not self._asked[cell]:
            del self._asked[cell]
            self._run.count(self._lookup.decision.name, calls=1)
        for mask in dict.fromkeys((None, allowed)):
            if answer := self._lookup.cache.answers.get(cache_key(cell, mask)):
                shares = None if answer.probabilities is None else dict(answer.probabilities)
                model_answer = ModelAnswer(answer.action, shares, None, answer.reason, answer.model)
                self._run.add_cell(self._lookup.decision.name, cell, mask, model_answer)


def _bits(masks: NDArray[np.bool_]) -> list[int]:
    bits: list[int] = (masks @ (1 << np.arange(masks.shape[1]))).tolist()
    return bits


@lru_cache(maxsize=4096)
def _allowed(actions: tuple[str, ...], bits: int) -> Allowed:
    allowed = tuple(action for index, action in enumerate(actions) if bits >> index & 1)
    return None if allowed == actions else allowed


def _draw(
    cohort: Cohort,
    indices: NDArray[np.intp],
    kind_of: NDArray[np.intp],
    found: list[Answer | CellRequest],
    on_done: Callable[[], None],
) -> None:
    answers = [each if isinstance(each, Answer) else each.answer for each in found]
    sources = np.array([SOURCES.index(answer.source) for answer in answers], np.intp)[kind_of]
    answered = sources != FALLBACK
    indices, kind_of = indices[answered], kind_of[answered]
    if len(indices):
        table = probability_table(answers, cohort.actions)
        cohort.choices[indices] = choices = random_streams.draw(table[kind_of], cohort.uniforms[indices])
        cohort.sources[indices] = sources[answered]
        cohort.models[indices] = np.array([answer.model for answer in answers], object)[kind_of]
        reasons = [answer.reason for answer in answers]
        if any(reasons):
            # A reason is for the model's own pick, and not for what a resident drew instead.
            own = np.array([answer.action for answer in answers])[kind_of] == np.array(cohort.actions)[choices]
            cohort.reasons[indices[own]] = np.array(reasons, object)[kind_of[own]]
    on_done()
