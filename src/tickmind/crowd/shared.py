"""Shared questions: residents of one cell share one answer, and each draws from its probabilities."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd import dice
from tickmind.crowd.ask import FALLBACK, Ask
from tickmind.crowd.errands import Countdown, Errands
from tickmind.crowd.understudy import Understudy
from tickmind.decision.answer import SOURCES, Answer
from tickmind.decision.decision import Allowed
from tickmind.engine.tickets import Desk, Ticket
from tickmind.inference.model import Failure, ModelAnswer
from tickmind.lookup.ladder import Ladder
from tickmind.store.run import Run

_FALLBACK = Answer("", "fallback")


class CellErrand:
    """The model's answer for one cell under one mask."""

    fills_slot = False

    def __init__(self, desk: Desk, ladder: Ladder, cell: int, allowed: Allowed, keep: Callable[[], None]) -> None:
        self.answer, self.waiters = _FALLBACK, [keep]
        self.ticket: Ticket | None = None
        self._desk, self._ladder, self._cell, self._allowed = desk, ladder, cell, allowed

    def start(self) -> None:
        decision, cell = self._ladder.decision, self._cell
        self.ticket = self._desk.insist(self._ladder, decision, cell, self._allowed, decision._grid.sample(cell))

    def poll(self) -> bool | None:
        assert self.ticket
        return None if self.ticket._status == "pending" else self.ticket._answer is not None

    def finish(self) -> Failure | None:
        if self.ticket and (answer := self.ticket._answer):
            self.answer = replace(answer, source="model") if answer.source == "cache" else answer
            self._desk.close(self.ticket, "taken")
        while self.waiters:
            self.waiters.pop()()
        return self.ticket._failure if self.ticket else None

    def cancel(self) -> None:
        if self.ticket:
            self.ticket.cancel()


class Shared:
    """One decision's. What the model says goes into the run's journal too, so that a resumed run has it."""

    def __init__(self, desk: Desk, ladder: Ladder, errands: Errands, run: Run) -> None:
        self.understudy = Understudy(ladder)
        self._desk, self._ladder, self._errands, self._run = desk, ladder, errands, run
        self._asked: dict[int, dict[Allowed, CellErrand]] = {}
        for cell, allowed, verdict in run.cells(ladder.decision.name):
            key = (cell, allowed) if allowed else cell
            ladder.learn(key, verdict, verdict.model or "", desk.queue.now_s, masked=bool(allowed))

    def submit(self, ask: Ask, then: Callable[[], None], *, may_ask: bool) -> None:
        places, kinds = self.understudy.answer(ask), dict[tuple[int, int], int]()
        pairs = zip(ask.cells[places].tolist(), _bits(ask.masks[places]), strict=True)
        kind_of = np.array([kinds.setdefault(pair, len(kinds)) for pair in pairs], np.intp)
        found = [self._find(cell, _allowed(ask.actions, bits), may_ask) for cell, bits in kinds]
        errands = [each for each in found if isinstance(each, CellErrand)]
        countdown = Countdown(len(errands), partial(_draw, ask, places, kind_of, found, then))
        for errand in errands:
            errand.waiters.append(countdown.tick)
        if errands:  # one that waits for a later step's sake moves up
            unstarted = (errand for errand in errands if errand.ticket is None)
            self._errands.add(ask.rank, self._ladder.decision, unstarted)

    def _find(self, cell: int, allowed: Allowed, may_ask: bool) -> Answer | CellErrand:
        if self._ladder.is_outdated(cell):
            self._ladder.cache.drop(cell)
        if (known := self._ladder.known(cell, allowed)) or not may_ask:
            return known or _FALLBACK
        if allowed not in (asked := self._asked.setdefault(cell, {})):
            asked[allowed] = CellErrand(self._desk, self._ladder, cell, allowed, partial(self._keep, cell, allowed))
        return asked[allowed]

    def _keep(self, cell: int, allowed: Allowed) -> None:
        del self._asked[cell][allowed]
        if not self._asked[cell]:
            del self._asked[cell]
            self._run.count(self._ladder.decision.name, calls=1)
        for mask in dict.fromkeys((None, allowed)):
            if answer := self._ladder.cache.answers.get((cell, mask) if mask else cell):
                shares = None if answer.probabilities is None else dict(answer.probabilities)
                verdict = ModelAnswer(answer.action, shares, None, answer.reason, answer.model)
                self._run.add_cell(self._ladder.decision.name, cell, mask, verdict)


def _bits(masks: NDArray[np.bool_]) -> list[int]:
    bits: list[int] = (masks @ (1 << np.arange(masks.shape[1]))).tolist()
    return bits


@lru_cache(maxsize=4096)
def _allowed(actions: tuple[str, ...], bits: int) -> Allowed:
    allowed = tuple(action for place, action in enumerate(actions) if bits >> place & 1)
    return None if allowed == actions else allowed


def _draw(
    ask: Ask,
    places: NDArray[np.intp],
    kind_of: NDArray[np.intp],
    found: list[Answer | CellErrand],
    then: Callable[[], None],
) -> None:
    answers = [each if isinstance(each, Answer) else each.answer for each in found]
    sources = np.array([SOURCES.index(answer.source) for answer in answers], np.intp)[kind_of]
    answered = sources != FALLBACK
    places, kind_of = places[answered], kind_of[answered]
    if len(places):
        shares = [answer.probabilities or {answer.action: 1.0} for answer in answers]
        table = np.array([[each.get(action, 0.0) for action in ask.actions] for each in shares])
        ask.choices[places] = choices = dice.draw(table[kind_of], ask.throws[places])
        ask.sources[places] = sources[answered]
        ask.models[places] = np.array([answer.model for answer in answers], object)[kind_of]
        if any(reasons := [answer.reason for answer in answers]):
            # A reason is for the model's own pick, and not for what a resident drew instead.
            own = np.array([answer.action for answer in answers])[kind_of] == np.array(ask.actions)[choices]
            ask.reasons[places[own]] = np.array(reasons, object)[kind_of[own]]
    then()
