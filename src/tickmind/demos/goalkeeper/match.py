"""Shot after shot, with the keeper asking tickmind. This is all the code that a game needs to write."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import tickmind as tm
from tickmind.demos.goalkeeper import keeper
from tickmind.demos.goalkeeper.physics import Attempt
from tickmind.demos.goalkeeper.shots import Shot

FRAME_S = 1 / 60


class Match:
    def __init__(self, mind: tm.Mind, shots: Iterator[Shot], *, blocking: bool) -> None:
        self.mind = mind
        self.blocking = blocking
        self.decision = keeper.decision()
        self.attempt = Attempt(next(shots))
        self.answer: tm.Answer | None = None
        """The answer that the keeper acted on in this attempt."""
        self.dives: list[tuple[Shot, tm.Answer]] = []
        self.results = Counter[str]()
        self._shots = shots
        self._uncached = keeper.decision("blocking keeper")
        self._waited_for: tm.Answer | None = None

    @property
    def model(self) -> dict[str, Any]:
        return dict(self.mind.stats()["models"][0])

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
        if attempt.over:
            self.results[attempt.result or "goal"] += 1
            self.attempt, self.answer, self._waited_for = Attempt(next(self._shots)), None, None

    def _answer(self, state: dict[str, Any]) -> tm.Answer:
        if self.blocking and self.model["status"] == "ready":
            self.mind.forget(self._uncached)
            try:
                (self._waited_for,) = self.mind.ask_and_wait(self._uncached, [state])
            except tm.TickmindError:
                self.blocking = False
        return self._waited_for or self.mind.decide(self.decision, state)
