"""Where the models' answers go: to the cache, to the student if they are its teacher's, and to the store."""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tickmind.decision.decision import Decision
from tickmind.engine.lane import Lane
from tickmind.engine.lineup import Lineup
from tickmind.engine.question import Question, Tier
from tickmind.engine.tickets import Desk
from tickmind.engine.tutor import Assignment
from tickmind.inference.model import ModelAnswer
from tickmind.lookup.ladder import Ladder, Teacher
from tickmind.lookup.ladders import Ladders
from tickmind.store.records import Change

if TYPE_CHECKING:
    from tickmind.store.store import Store

log = logging.getLogger("tickmind")

_ALIGNED_PER_TICK = 4
_RECALLS_PER_TICK = 32
_FORESEEN_GRACE_S = 5.0


class Schooling:
    def __init__(
        self, desk: Desk, lineup: Lineup, store: "Store | None", *, cache_size: int, strict: bool, seed: int
    ) -> None:
        self._desk, self._queue, self._lineup, self._store = desk, desk.queue, lineup, store
        self.ladders = Ladders(desk.queue, self._enrol, cache_size=cache_size, strict=strict, seed=seed)
        self.store_is_in = store is None
        self.on_answer: Callable[[Ladder, Question, ModelAnswer], None] | None = None
        self._era = lineup.era
        self._unaligned: deque[Ladder] = deque()
        if store and not lineup.all:
            store.open("", None)
        self.open_store(lineup.all)

    @property
    def busy(self) -> bool:
        behind = self._unaligned or self._era != self._lineup.era
        return bool(not self.store_is_in or self.ladders.recalling or behind)

    def open_store(self, lanes: Iterable[Lane]) -> None:
        for lane in lanes if self._store else ():
            assert self._store
            self._store.open(lane.name, lane.kind.identity)

    def take_in_store(self, wait_s: float | None) -> bool:
        """Whether the store, if there is one, is loaded. Until then no model is asked what the store may know."""
        if self._store and not self.store_is_in and self._store.is_loaded(wait_s):
            self.store_is_in = True
            for ladder in self.ladders.by_key.values():
                self._resume(ladder)
            for question in self._queue.waiting():
                if self.ladders.of(question.decision).known(question.cell, question.allowed):
                    self._queue.finish(question)
                    self._desk.answer(question.key, fresh=False)
        return self.store_is_in

    def catch_up(self, effort: int = 1) -> None:
        """A little of what a change of models or a loaded store has left to do."""
        if self._era != self._lineup.era:
            self._era, self._unaligned = self._lineup.era, deque(self.ladders.by_key.values())
        for _ in range(min(len(self._unaligned), effort * _ALIGNED_PER_TICK)):
            self.align(self._unaligned.popleft())
        self.ladders.recall(effort * _RECALLS_PER_TICK)

    def tick(self, now_s: float) -> None:
        self.catch_up()
        for ladder in self.ladders.tick(now_s, self._answers_per_s):
            self._save_progress(ladder)

    def align(self, ladder: Ladder) -> None:
        """Its teacher is the first model on its route. With none left, it keeps what it has learned."""
        lineup, decision = self._lineup, ladder.decision
        if ladder.era == lineup.era or not (lanes := lineup.lanes_for(decision)):
            return
        ladder.era = lineup.era
        teacher = Teacher(lanes[0].name, _names(lineup.current(decision)), _names(lineup.seniors(decision)))
        is_new = teacher.name != ladder.teacher.name
        if is_new:
            self._save_progress(ladder)
        ladder.follow(teacher)
        if is_new:
            self._resume(ladder)

    def learn(self, question: Question, verdict: ModelAnswer, lane: Lane) -> bool:
        """True if the model has changed its mind, so that this answer is the only one that can be trusted."""
        decision, cell, allowed = question.decision, question.cell, question.allowed
        self.align(ladder := self.ladders.of(decision))
        if self.on_answer:
            self.on_answer(ladder, question, verdict)
        key = (cell, allowed) if allowed else cell
        learn = partial(ladder.learn, key, verdict, lane.name, self._queue.now_s, masked=bool(allowed))
        if drifted := learn():
            self.forget(decision, [ladder.teacher.name])
            learn()
        if question.foreseen:
            self.ladders.foresee(ladder, cell, max(question.expected_s, self._queue.now_s) + _FORESEEN_GRACE_S)
        if lane.name != ladder.teacher.name:
            verdict = replace(verdict, model=lane.name)
            if question.tier <= Tier.MISSED and not question.route.past:
                ladder.review(cell, allowed)
        if self._store and decision.ttl is None:
            self._store.put(
                Change(ladder.teacher.name, decision._content, decision.name, answer=(cell, allowed, verdict))
            )
        return drifted

    def forget(self, decision: Decision, models: Iterable[str]) -> None:
        self.ladders.forget(decision)
        self._queue.forgive()
        for model in models if self._store else ():
            assert self._store
            self._store.put(Change(model, decision._content, decision.name))

    def assignment(self, among_all: bool) -> Assignment | None:
        if not self._lineup.all or (learner := self.ladders.next_pupil(among_all=among_all)) is None:
            return None
        return learner.lesson(), partial(learner.graduate, era=learner.era)

    def save_all(self) -> None:
        for ladder in list(self.ladders.by_key.values()):
            self._save_progress(ladder)

    def _enrol(self, ladder: Ladder) -> None:
        decision = ladder.decision
        self.align(ladder)
        if not ladder.teacher.name:
            self._resume(ladder)
            if self._lineup.all:
                why = "it must stay on the device, and no model is there" if decision.on_device else "it is not hard"
                log.warning("%s: no model may answer it, since %s", decision.name, why)

    def _resume(self, ladder: Ladder) -> None:
        decision = ladder.decision
        usable = self._store and self.store_is_in and decision.ttl is None
        if self._store and usable and (saved := self._store.take(self._shelf(ladder), decision._content)):
            self.ladders.resume(ladder, saved)

    def _shelf(self, ladder: Ladder) -> str:
        """A ladder that was filled from the store with no model has a teacher's name, but nothing to write under."""
        return ladder.teacher.name if ladder.teacher.current else ""

    def _save_progress(self, ladder: Ladder) -> None:
        decision, learner = ladder.decision, ladder.learner
        if self._store and self.store_is_in and learner and learner.changed and decision.ttl is None:
            self._store.put(Change(self._shelf(ladder), decision._content, decision.name, progress=learner.progress()))

    def _answers_per_s(self, decision: Decision) -> float:
        lanes = self._lineup.lanes_for(decision)
        return lanes[0].answers_per_s if lanes else 0.0


def _names(lanes: Iterable[Lane]) -> frozenset[str]:
    return frozenset(lane.name for lane in lanes)
