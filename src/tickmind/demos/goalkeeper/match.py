"""Shot after shot, with the keeper asking tickmind. This is all the code that a game needs to write."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import tickmind as tm
from tickmind.demos.goalkeeper import keeper
from tickmind.demos.goalkeeper.physics import Attempt
from tickmind.demos.goalkeeper.shots import Shot

FRAME_S = 1 / 60
DECIDERS = {
    "rule": "rule",
    "forced": "rule",
    "model": "model",
    "cache": "model",
    "student": "student",
    "near": "student",
    "guess": "student",
    "fallback": "fallback",
}


class Match:
    def __init__(self, mind: tm.Mind, shots: Iterator[Shot], *, blocking: bool) -> None:
        self.mind = mind
        self.blocking = blocking
        self.decision, self.reaction = keeper.decision(), keeper.reaction()
        self.attempt = Attempt(next(shots))
        self.answer: tm.Answer | None = None
        """The answer that the keeper acted on in this attempt."""
        self.dives: list[tuple[Shot, tm.Answer]] = []
        self.reactions: list[tm.Answer] = []
        self.has_reacted = False
        self._outcomes: list[str] = []
        self.results = Counter[tuple[str, str]]()
        """By who decided, and by save or goal."""
        self._shots = shots
        self.uncached = keeper.decision("uncached keeper", read=False)
        """A twin with no rules and no answers of its own, for asking the model afresh."""
        self._waited_for: tm.Answer | None = None

    @property
    def model(self) -> dict[str, Any]:
        return dict(self.mind.stats()["models"][0])

    def count(self, result: str) -> int:
        return sum(n for (_, each), n in self.results.items() if each == result)

    def save_rates(self) -> dict[str, float]:
        """Under each who has decided a shot so far."""
        saves, goals = ({who: n for (who, each), n in self.results.items() if each == r} for r in ("save", "goal"))
        return {who: saves.get(who, 0) / (saves.get(who, 0) + goals.get(who, 0)) for who in saves | goals}

    def frame(self) -> None:
        self.mind.tick(FRAME_S)
        attempt = self.attempt
        if attempt.time_s >= 0 and self.answer is None:
            # Asked in every frame from the strike on: the first miss sets the model to work while the ball flies.
            answer = self._waited_for or self._answer(keeper.sight(attempt.shot))
            if attempt.last_moment:
                attempt.act(answer.action)
                self.answer = answer
                self.dives.append((attempt.shot, answer))
        attempt.step(FRAME_S)
        if (attempt.result or attempt.over) and self.answer and not self.has_reacted:
            self._outcomes.append(attempt.result or "goal")
            self.reactions.append(self.mind.decide(self.reaction, keeper.aftermath(attempt.shot, self._outcomes)))
            self.has_reacted = True
        if attempt.over:
            self.results[DECIDERS[self.dives[-1][1].source], attempt.result or "goal"] += 1
            self.attempt, self.answer, self._waited_for = Attempt(next(self._shots)), None, None
            self.has_reacted = False

    def _answer(self, state: dict[str, Any]) -> tm.Answer:
        if self.blocking and self.model["status"] == "ready":
            self.mind.forget(self.uncached)
            try:
                (self._waited_for,) = self.mind.ask_and_wait(self.uncached, [state])
            except tm.TickmindError:
                self.blocking = False
        return self._waited_for or self.mind.decide(self.decision, state)
