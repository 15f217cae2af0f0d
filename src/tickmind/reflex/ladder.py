"""The rungs on which one decision finds its answer: what is known, and else the game's own rule."""

import logging
from collections.abc import Callable

from tickmind.decision.answer import SOURCES, Answer, Frozen
from tickmind.decision.checks import shown
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.errors import StateError
from tickmind.models.model import Verdict
from tickmind.reflex.allowed import restrict
from tickmind.reflex.cache import Cache

log = logging.getLogger("tickmind")

Want = Callable[[Decision, Cell, Allowed, State], object]
"""Asks the model in the background."""


class Ladder:
    """Decisions that differ only in their fallback share a ladder, so calls that may fall back name the decision."""

    def __init__(self, decision: Decision, want: Want, *, cache_size: int, strict: bool) -> None:
        self.decision = decision
        self.want = want
        self.cache = Cache(decision, cache_size)
        self.counts = dict.fromkeys(SOURCES, 0)
        self.bad_states = 0
        self._strict = strict
        self._fallbacks = {action: Answer(action, "fallback") for action in decision.actions}
        self._only = {action: Answer(action, "forced", Frozen({action: 1.0}), 1.0) for action in decision.actions}
        self._sole = next(iter(self._only.values())) if len(self._only) == 1 else None

    def answer(self, decision: Decision, cell: Cell, allowed: Allowed, state: State) -> Answer:
        if answer := self.known(cell, allowed):
            return answer
        self.want(decision, cell, self.mask_to_ask(cell, allowed), state)
        return self.fall_back(decision, state, allowed)

    def known(self, cell: Cell, allowed: Allowed) -> Answer | None:
        """The model's own answer, or one that is forced."""
        if allowed is None:
            return self._sole or self.cache.get(cell)
        if len(allowed) == 1:
            return self._only[allowed[0]]
        unmasked = self.cache.get(cell)
        return (unmasked and restrict(unmasked, allowed)) or self.cache.get((cell, allowed))

    def mask_to_ask(self, cell: Cell, allowed: Allowed) -> Allowed:
        """An unmasked answer serves every mask, so the mask goes to the model only once that has proved useless."""
        return allowed if cell in self.cache.answers else None

    def count(self, answer: Answer) -> Answer:
        self.counts[answer.source] += 1
        return answer

    def learn(self, cell: Cell, allowed: Allowed, verdict: Verdict, model: str, now_s: float) -> None:
        probabilities = None if verdict.probabilities is None else Frozen(verdict.probabilities)
        confidence = None if probabilities is None else probabilities[verdict.action]
        answer = Answer(verdict.action, "cache", probabilities, confidence, model=model)
        self.cache.put(cell if allowed is None else (cell, allowed), answer, now_s)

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
