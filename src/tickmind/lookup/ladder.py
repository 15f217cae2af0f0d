"""The rungs on which one decision finds its answer: cache, student, near match, and the game's own rule."""

import logging
import zlib
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickmind.decision.allowed import restrict
from tickmind.decision.answer import SOURCES, Answer, Frozen
from tickmind.decision.checks import shown
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.errors import StateError
from tickmind.inference.model import ModelAnswer
from tickmind.lookup.cache import Cache
from tickmind.lookup.learner import LEAST_CELLS, Asker, Learner
from tickmind.store.records import Saved

log = logging.getLogger("tickmind")

_MAX_FORESEEN = 4096
_REVIEWS_PER_CALL = 32


class Teacher(NamedTuple):
    """The model whose answers a decision's student learns, and how other models' answers stand beside its own."""

    name: str = ""
    current: frozenset[str] = frozenset()
    """All that may still answer the decision."""
    seniors: frozenset[str] = frozenset()
    """Those whose answers are better than its own."""


class Ladder:
    """Decisions that differ only in their fallback share a ladder, so calls that may fall back name the decision."""

    def __init__(self, decision: Decision, asker: Asker, *, cache_size: int, strict: bool, seed: int) -> None:
        self.decision, self.asker = decision, asker
        self.seed = zlib.crc32(f"{seed} {decision._content}".encode())
        self.cache = Cache(decision, cache_size)
        self.counts = dict.fromkeys(SOURCES, 0)
        self.counted = tuple(self.counts.values())
        self.recorded: tuple[int, ...] | None = None
        """The counts as the telemetry, and a recording, last saw them."""
        self.waited_for = dict.fromkeys(SOURCES, 0)
        """Those among the counts that no frame needed, and so were neither on time nor late."""
        self.missed = self.bad_states = 0
        self.learner: Learner | None = None
        if (
            decision.max_error
            and len(decision.actions) > 1
            and (decision._grid.texts or decision._grid.size >= LEAST_CELLS)
        ):
            self.learner = Learner(decision, self.cache, asker, self.seed)
        self.saved: Saved | None = None
        """Answers from the store that have yet to be taken in: a few in each tick, and any that is needed at once."""
        self.foreseen: dict[Cell, float] = {}
        """Cells that were answered ahead and have not been needed yet, each with the time when it counts as wasted."""
        self.foresight = {"used": 0, "wasted": 0}
        self.teacher = Teacher()
        self.era = -1
        """That of the mind's models, when its teacher was last looked up."""
        self.mixed = False
        """Whether the cache may hold a stopgap: an answer that serves only until a better model's has come."""
        self._former: Learner | None = None
        self._reviews = 0
        self._strict = strict
        self._fallbacks = {action: Answer(action, "fallback", params=decision._defaults) for action in decision.actions}
        self._only = {action: decision._certain(action, [action]) for action in decision.actions}
        self._sole = next(iter(self._only.values())) if len(self._only) == 1 else None

    def answer(self, decision: Decision, cell: Cell, allowed: Allowed, state: State) -> Answer:
        if answer := self.known(cell, allowed):
            return answer
        if not self.learner or cell in self.cache.answers:
            self.asker.want(decision, cell, self.mask_to_ask(cell, allowed), state)
            return self.fall_back(decision, state, allowed)
        if not (answer := self.learner.guess(decision, cell, allowed, state)):
            answer = self.fall_back(decision, state, allowed)
            if (audit := self.learner.open_audit(cell)) and audit.allowed == allowed:
                audit.fallback = answer.action
        return answer

    def known(self, cell: Cell, allowed: Allowed) -> Answer | None:
        """The model's own answer, or one that is forced."""
        if self.saved:
            self.recall(cell)
            self.recall((cell, allowed))
        if self.foreseen:
            self.need(cell)
        if self.mixed:
            for mask in dict.fromkeys((None, allowed)):
                self.review(cell, mask)
        if allowed is None:
            return self._sole or self.cache.get(cell)
        unmasked = self.cache.get(cell)
        if len(allowed) == 1:
            return self._only[allowed[0]]
        return (unmasked and restrict(unmasked, allowed)) or self.cache.get((cell, allowed))

    def has(self, cell: Cell) -> bool:
        return bool(self._sole) or cell in self.cache.answers or (self.saved is not None and cell in self.saved.answers)

    def review(self, cell: Cell, allowed: Allowed = None) -> None:
        """That answer is in use, so if it is a stopgap it is asked for again."""
        key, teacher = (cell, allowed) if allowed else cell, self.teacher
        if self.saved:
            self.recall(key)
        answer = self.cache.answers.get(key)
        if answer and answer.model and answer.model not in teacher.seniors:
            own = answer.model == teacher.name
            if not own or self._is_unsure(answer):
                self.asker.wonder(self.decision, cell, None, allowed, doubted=own)

    def review_some(self, cells: NDArray[np.int64]) -> None:
        """A few in each call, in turns, since looking at each of a crowd's cells would cost the frame."""
        stride = len(cells) // _REVIEWS_PER_CALL + 1
        self._reviews += 1
        for cell in cells[self._reviews % stride :: stride].tolist():
            self.review(cell)

    def is_outdated(self, cell: Cell) -> bool:
        """Its answer is from a model that has been swapped out."""
        if not (self.mixed and self.teacher.current):
            return False
        self.recall(cell)
        answer = self.cache.answers.get(cell)
        return bool(answer and answer.model and answer.model not in self.teacher.current)

    def follow(self, teacher: Teacher) -> None:
        """A student imitates one model, so another teacher gets another. The last is kept, in case of a return."""
        earlier, self.teacher = self.teacher, teacher
        self.mixed = len(self.cache) > 0
        if earlier.name not in ("", teacher.name):
            self.saved = None
            if self.learner:
                former, self._former = self._former, self.learner
                returned = former and former.teacher == teacher.name
                self.learner = former if returned else Learner(self.decision, self.cache, self.asker, self.seed)
        if self.learner:
            self.learner.teacher = teacher.name

    def _is_unsure(self, answer: Answer) -> bool:
        return bool(self.teacher.seniors) and (answer.confidence or 1.0) < self.decision.min_confidence

    def mask_to_ask(self, cell: Cell, allowed: Allowed) -> Allowed:
        """An unmasked answer serves every mask, so the mask goes to the model only once that has proved useless."""
        return allowed if cell in self.cache.answers else None

    def count(self, answer: Answer, *, waited_for: bool) -> Answer:
        self.counts[answer.source] += 1
        self.waited_for[answer.source] += waited_for
        return answer

    def miss(self) -> None:
        """A ticket has ended with no answer."""
        self.missed += 1

    def learn(self, key: Any, verdict: ModelAnswer, model: str, now_s: float, *, masked: bool) -> bool:
        """Takes the model's answer. True if it shows that the model has changed its mind about earlier ones."""
        probabilities = None if verdict.probabilities is None else Frozen(verdict.probabilities)
        confidence = None if probabilities is None else probabilities[verdict.action]
        params = Frozen(verdict.params) if verdict.params else self.decision._defaults
        answer = Answer(verdict.action, "cache", probabilities, confidence, params, verdict.reason, model)
        self.cache.put(key, answer, now_s)
        own = model == self.teacher.name
        self.mixed = self.mixed or not own or self._is_unsure(answer)
        return bool(self.learner and own and not masked and self.learner.learn(key, answer))

    def forget(self) -> None:
        self.cache.clear()
        self.mixed = False
        self.saved = self._former = None
        if self.learner:
            self.learner.forget()

    def resume(self, saved: Saved) -> None:
        if not self.teacher.name:
            self.follow(Teacher(saved.model))
        self.saved = saved
        if self.learner and saved.progress:
            self.learner.resume(saved.progress)

    def recall(self, key: Hashable) -> None:
        if self.saved and (found := self.saved.take(key, self.decision)):
            (verdict, masked), cached = found, self.cache.answers.get(key)
            if cached is None or cached.model not in (None, self.teacher.name, *self.teacher.seniors):
                self.learn(key, verdict, verdict.model or self.saved.model, 0.0, masked=masked)
        if self.saved and not self.saved.answers:
            self.saved = None

    def foresee(self, cell: Cell, until_s: float) -> None:
        self.foreseen[cell] = until_s
        if len(self.foreseen) > _MAX_FORESEEN:
            del self.foreseen[next(iter(self.foreseen))]
            self.foresight["wasted"] += 1

    def need(self, cell: Cell) -> None:
        self.foresight["used"] += self.foreseen.pop(cell, None) is not None

    def age(self, now_s: float) -> None:
        self.cache.expire(now_s)
        while self.foreseen and next(iter(self.foreseen.values())) < now_s:
            del self.foreseen[next(iter(self.foreseen))]
            self.foresight["wasted"] += 1

    def fall_back(self, decision: Decision, state: State, allowed: Allowed, *, state_is_bad: bool = False) -> Answer:
        rule = decision.fallback
        try:
            answer = self._fallbacks[rule if isinstance(rule, str) else rule(state)]
        except Exception as error:
            if not state_is_bad:
                self.refuse(StateError(f"the fallback gave no action for {shown(state)}: {error!r}"))
            answer = next(iter(self._fallbacks.values()))
        return answer if allowed is None or answer.action in allowed else self._fallbacks[allowed[0]]

    def refuse(self, error: StateError, times: int = 1) -> None:
        """Counts a bad state and logs the first, or raises if the mind is strict."""
        if self._strict:
            raise StateError(f"{self.decision.name}: {error}") from None
        if not self.bad_states:
            log.warning("%s: %s (later bad states are only counted in stats)", self.decision.name, error)
        self.bad_states += times
