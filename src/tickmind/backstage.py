"""All that goes on behind a mind's answers, wired together: the model, the trainer, the store and foresight."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tickmind.decision.decision import Decision
from tickmind.decision.grid import State
from tickmind.errors import ModelError, StoreError
from tickmind.foresight import exploration
from tickmind.foresight.sequels import Sequels
from tickmind.models.function import FunctionModel
from tickmind.models.local import LocalModel
from tickmind.models.model import Verdict
from tickmind.models.remote import AnthropicModel, OpenAIModel
from tickmind.reflex.ladder import Ladder
from tickmind.reflex.ladders import Ladders
from tickmind.schedule.dispatcher import Dispatcher
from tickmind.schedule.lockstep import LockstepDispatcher
from tickmind.schedule.question import Question
from tickmind.schedule.tickets import Desk
from tickmind.schedule.tutor import Assignment, Tutor
from tickmind.store.records import Change
from tickmind.worker.functions import InlineHost, ThreadHost
from tickmind.worker.process import ProcessHost

Model = LocalModel | FunctionModel | OpenAIModel | AnthropicModel

_LOCKSTEP_DELAY_S, _LOCKSTEP_BATCH = 0.5, 4
_RECALLS_PER_TICK = 32
_EXPLORED_PER_TICK = 32
_TRIES_PER_CELL = 20
_FORESEEN_GRACE_S = 5.0


class Backstage:
    def __init__(
        self,
        model: Model | None,
        store: Path | None,
        *,
        lockstep: bool,
        strict: bool,
        seed: int,
        cache_size: int,
    ) -> None:
        self._name = name = "" if model is None else model._name if isinstance(model, FunctionModel) else model.name
        self.store = None
        if store:
            from tickmind.store.store import Store  # a game with no store is spared the import of SQLite

            self.store = Store(store, model._identity if model else None, name, cache_size)
        self.desk = Desk()
        self.queue = self.desk.queue
        self.ladders = Ladders(self.queue, cache_size=cache_size, strict=strict, seed=seed)
        self.sequels = Sequels(self.expect)
        self.dispatcher = None if model is None else self._dispatcher(model, lockstep)
        self._tutor = Tutor(partial(ProcessHost, None), self._assignment, lockstep=lockstep)
        self._lockstep = lockstep
        self._store_is_in = self.store is None
        self._plans: dict[str, tuple[Ladder, Iterator[int | None]]] = {}
        if model is None:
            self.queue.close()

    @property
    def latency_s(self) -> float:
        return self.dispatcher.each_s if self.dispatcher else 0.0

    @property
    def busy(self) -> bool:
        working = self.dispatcher and (self.dispatcher.busy or self._tutor.busy or self._plans)
        return bool(working or not self._store_is_in or self.ladders.recalling)

    def tick(self, now_s: float) -> None:
        if self.take_in_store(None if self._lockstep else 0.0) and self.dispatcher:
            self._explore()
            self.dispatcher.real_s = time.monotonic()
            self.dispatcher.tick(now_s)
        self.queue.now_s = now_s
        self.desk.sweep()
        self.sequels.tick(now_s)
        self.ladders.recall(_RECALLS_PER_TICK)
        pace = self.dispatcher.host.slots / max(self.latency_s, 1e-3) if self.dispatcher else 0.0
        for ladder in self.ladders.tick(now_s, pace):
            self._save_progress(ladder)
        if self.dispatcher:
            self._tutor.tick(now_s)

    def work(self, wait_s: float, *, until_done: bool) -> None:
        """One step for the calls that block. Raises if there is nothing to wait for."""
        if not self.take_in_store(wait_s):
            return
        self.ladders.recall(1024)
        if dispatcher := self.dispatcher:
            dispatcher.real_s = time.monotonic()
            dispatcher.work(wait_s, until_done=until_done)
            if dispatcher.is_lost:
                raise ModelError(f"model {self._name} cannot be had: {dispatcher.cause}")

    def work_ahead(self, wait_s: float) -> None:
        """The part of such a step that nobody has asked for yet. In lockstep, model and trainer take turns."""
        if self.store and self._store_is_in and self.store.refusal:
            raise StoreError(self.store.refusal)
        if self._store_is_in and self.dispatcher and not (self._lockstep and self.dispatcher.busy):
            self._tutor.work(self.queue.now_s, 0.0 if self.dispatcher.busy else wait_s)
            if not (self._lockstep and self._tutor.busy):
                self._explore()

    def take_in_store(self, wait_s: float | None) -> bool:
        """Whether the store, if there is one, is loaded. Until then the model is not asked what the store may know."""
        if self.store and not self._store_is_in and self.store.loaded.wait(wait_s):
            self._store_is_in = True
            self.ladders.resume(self.store.saved)
            for question in self.queue.waiting():
                if self.ladders.of(question.decision).known(question.cell, question.allowed):
                    self.queue.finish(question)
                    self.desk.answer(question.key, fresh=False)
        return self._store_is_in

    def expect(self, decision: Decision, state: State, within_s: float, likelihood: float) -> None:
        ladder, cell = self.ladders.of(decision), decision._grid.locate(state)
        known = ladder.has(cell) and not ladder.cache.lapses_by(cell, self.queue.now_s + within_s)
        if not known and not (ladder.learner and ladder.learner.is_sure(cell)):
            self.queue.expect(decision, cell, state, within_s, likelihood, self.latency_s)

    def prepare(self, decision: Decision, max_cells: int) -> None:
        ladder = self.ladders.of(decision)
        if ladder.learner:
            ladder.learner.wanted |= decision._grid.size > max_cells
        if self.dispatcher:
            self._plans[decision._key] = ladder, self._plan(ladder, max_cells)

    def forget(self, decision: Decision) -> None:
        self.ladders.forget(decision)
        self.queue.forgive()
        if self.dispatcher:
            self.dispatcher.void(decision)
        if self.store:
            self.store.put(Change(decision._content, decision.name))

    def close(self) -> None:
        began = time.monotonic()
        if self.store:
            for ladder in list(self.ladders.by_key.values()):
                self._save_progress(ladder)
            self.store.begin_closing()
        self._tutor.close()
        if self.dispatcher:
            self.dispatcher.close()
        if self.store:
            self.store.close(began)

    def stats(self) -> dict[str, Any]:
        known = self.ladders.stats()
        return known | {
            "queue": {"waiting": len(self.queue), "dropped": self.queue.dropped},
            "tickets": {"open": len(self.desk), **self.desk.counts},
            "foresight": self.queue.foresight | known["foresight"] | {"moves_unseen": self.sequels.dropped},
            "preparing": [ladder.decision.name for ladder, _ in self._plans.values()],
            "models": [self.dispatcher.stats()] if self.dispatcher else [],
            "store": self.store.stats() if self.store else None,
        }

    def _dispatcher(self, model: Model, lockstep: bool) -> Dispatcher:
        if not lockstep:
            host = ThreadHost(model) if isinstance(model, FunctionModel) else ProcessHost(model)
            return Dispatcher(host, self.desk, self._learn)
        if not isinstance(model, FunctionModel):
            host = ProcessHost(model)
            return LockstepDispatcher(host, self.desk, self._learn, delay_s=_LOCKSTEP_DELAY_S, batch=_LOCKSTEP_BATCH)
        return LockstepDispatcher(InlineHost(model), self.desk, self._learn, delay_s=model.latency, batch=1)

    def _learn(self, question: Question, verdict: Verdict) -> None:
        decision, cell, allowed = question.decision, question.cell, question.allowed
        ladder, key = self.ladders.of(decision), (cell, allowed) if allowed else cell
        learn = partial(ladder.learn, key, verdict, self._name, self.queue.now_s, masked=bool(allowed))
        if learn():  # the model has changed its mind, so this answer is the only one that can be trusted
            self.forget(decision)
            learn()
        if question.foreseen:
            self.ladders.foresee(ladder, cell, max(question.expected_s, self.queue.now_s) + _FORESEEN_GRACE_S)
        if self.store and decision.ttl is None:
            self.store.put(Change(decision._content, decision.name, answer=(cell, allowed, verdict)))

    def _save_progress(self, ladder: Ladder) -> None:
        decision, learner = ladder.decision, ladder.learner
        if self.store and self._store_is_in and learner and learner.changed and decision.ttl is None:
            self.store.put(Change(decision._content, decision.name, progress=learner.progress()))

    def _assignment(self, among_all: bool) -> Assignment | None:
        if (learner := self.ladders.next_pupil(among_all=among_all)) is None:
            return None
        return learner.lesson(), partial(learner.graduate, model=self._name, era=learner.era)

    def _explore(self) -> None:
        """Keeps a few of the cells to prepare in the queue, taking turns between decisions."""
        if not self._plans or (room := _EXPLORED_PER_TICK - self.queue.exploring) < _EXPLORED_PER_TICK // 2:
            return
        key = next(iter(self._plans))
        ladder, plan = self._plans[key] = self._plans.pop(key)
        for _ in range(room):
            if (cell := next(plan, -1)) is None:
                return
            if cell < 0:
                del self._plans[key]
                return
            if not ladder.has(cell):
                self.queue.explore(ladder.decision, cell)

    def _plan(self, ladder: Ladder, max_cells: int) -> Iterator[int | None]:
        """Cells to prepare, with `None` while the next ones depend on a student that is still being trained."""
        grid, learner = ladder.decision._grid, ladder.learner
        if grid.size <= max_cells:
            yield from exploration.every_cell(grid)
            return
        while ladder.saved:
            yield None
        asked, known = set[int](), len(ladder.cache)

        def is_new(cell: int) -> bool:
            return cell not in asked and not ladder.has(cell)

        spread = later = exploration.spread(grid, ladder.seed)
        if learner and learner.encoding:
            later = exploration.least_sure(grid, lambda: learner.judge.newest, is_new, ladder.seed)
        for _ in range(_TRIES_PER_CELL * max_cells):
            if known + len(asked) >= max_cells:
                return
            first_half = known + len(asked) < max_cells // 2
            if is_new(cell := next(spread if first_half else later)):
                asked.add(cell)
            yield cell
            while not first_half and learner and learner.wants_lesson and self._tutor.busy:
                yield None
