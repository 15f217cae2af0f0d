"""The rungs on which one decision finds its answer: cache, student, near match, and the game's own rule."""

import logging
import zlib
from collections.abc import Hashable
from typing import Any

from tickmind.decision.allowed import restrict
from tickmind.decision.answer import SOURCES, Answer, Frozen
from tickmind.decision.checks import shown
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.errors import StateError
from tickmind.models.model import Verdict
from tickmind.reflex.cache import Cache
from tickmind.reflex.learner import LEAST_CELLS, Asker, Learner
from tickmind.store.records import Saved

log = logging.getLogger("tickmind")

_MAX_FORESEEN = 4096


class Ladder:
    """Decisions that differ only in their fallback share a ladder, so calls that may fall back name the decision."""

    def __init__(self, decision: Decision, asker: Asker, *, cache_size: int, strict: bool, seed: int) -> None:
        self.decision, self.asker = decision, asker
        self.seed = zlib.crc32(f"{seed} {decision._content}".encode())
        self.cache = Cache(decision, cache_size)
        self.counts = dict.fromkeys(SOURCES, 0)
        self.bad_states = 0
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
        self._strict = strict
        self._fallbacks = {action: Answer(action, "fallback", params=decision._defaults) for action in decision.actions}
        self._only = {action: decision._certain(action, [action]) for action in decision.actions}
        self._sole = next(iter(self._only.values())) if len(self._only) == 1 else None

    def answer(self, decision: Decision, cell: Cell, allowed: Allowed, state: State) -> Answer:
        if answer := self.known(cell, allowed):
            return answer
        if self.learner and cell not in self.cache.answers:
            answer = self.learner.guess(decision, cell, allowed, state)
        else:
            self.asker.want(decision, cell, self.mask_to_ask(cell, allowed), state)
        return answer or self.fall_back(decision, state, allowed)

    def known(self, cell: Cell, allowed: Allowed) -> Answer | None:
        """The model's own answer, or one that is forced."""
        if self.saved:
            self.recall(cell)
            self.recall((cell, allowed))
        if self.foreseen:
            self.need(cell)
        if allowed is None:
            return self._sole or self.cache.get(cell)
        unmasked = self.cache.get(cell)
        if len(allowed) == 1:
            return self._only[allowed[0]]
        return (unmasked and restrict(unmasked, allowed)) or self.cache.get((cell, allowed))

    def has(self, cell: Cell) -> bool:
        return bool(self._sole) or cell in self.cache.answers or (self.saved is not None and cell in self.saved.answers)

    def mask_to_ask(self, cell: Cell, allowed: Allowed) -> Allowed:
        """An unmasked answer serves every mask, so the mask goes to the model only once that has proved useless."""
        return allowed if cell in self.cache.answers else None

    def count(self, answer: Answer) -> Answer:
        self.counts[answer.source] += 1
        return answer

    def learn(self, key: Any, verdict: Verdict, model: str, now_s: float, *, masked: bool) -> bool:
        """Takes the model's answer. True if it shows that the model has changed its mind about earlier ones."""
        probabilities = None if verdict.probabilities is None else Frozen(verdict.probabilities)
        confidence = None if probabilities is None else probabilities[verdict.action]
        params = Frozen(verdict.params) if verdict.params else self.decision._defaults
        answer = Answer(verdict.action, "cache", probabilities, confidence, params, verdict.reason, model)
        self.cache.put(key, answer, now_s)
        return bool(self.learner and not masked and self.learner.learn(key, answer))

    def forget(self) -> None:
        self.cache.clear()
        self.saved = None
        if self.learner:
            self.learner.forget()

    def resume(self, saved: Saved) -> None:
        self.saved = saved
        if self.learner and saved.progress:
            self.learner.resume(saved.progress, saved.model)

    def recall(self, key: Hashable) -> None:
        if self.saved and (found := self.saved.take(key, self.decision)) and key not in self.cache.answers:
            self.learn(key, found[0], self.saved.model, 0.0, masked=found[1])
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
