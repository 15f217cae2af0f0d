"""A personal question: one resident's profile, memories and situation."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from msgspec import json

from tickmind.crowd.cohort import Cohort, Indices
from tickmind.crowd.memory import Memories
from tickmind.crowd.wording import describe_features, describe_profile
from tickmind.inference.model import ModelAnswer, Query


@dataclass(slots=True, eq=False)
class PersonalQuestion:
    cohort: Cohort
    index: int
    profile: str
    query: Query
    state: dict[str, Any]
    mark_done: Callable[[], None]
    """To be called once its answer is final."""
    answer: ModelAnswer | None = None

    @property
    def row(self) -> int:
        return int(self.cohort.rows[self.index])

    @property
    def checksum(self) -> int:
        """A resumed day may go otherwise, if a question that had failed is answered this time."""
        return zlib.crc32(json.encode((dict(self.cohort.world), self.query)))

    def take(self, answer: ModelAnswer | None) -> None:
        """The resident chooses by it. With `None`, they keep what they have."""
        if answer is None:
            return
        self.answer, cohort, index = answer, self.cohort, self.index
        shares = answer.probabilities or {answer.action: 1.0}
        row = [shares.get(action, 0.0) for action in cohort.actions]
        (choice,) = cohort.draw(np.array([index]), np.array([row]), "model")
        is_the_models = cohort.actions[choice] == answer.action
        cohort.reasons[index], cohort.models[index] = answer.reason if is_the_models else None, answer.model
        cohort.has_probabilities[index] = bool(answer.probabilities)
        params = answer.params or cohort.decision._defaults
        cohort.params[index] = [params[name] for name in cohort.decision.params] if is_the_models else np.nan


def make_questions(
    cohort: Cohort, indices: Indices, memories: Memories, mark_done: Callable[[], None]
) -> Iterator[PersonalQuestion]:
    trigger = cohort.trigger
    for index, state in zip(indices.tolist(), cohort.states(indices), strict=True):
        seen = describe_features(cohort, index, skipped=cohort.world_features)
        profile = describe_profile(cohort, state)
        state["memories"] = memories.before(int(cohort.rows[index]), cohort.moment.step)
        refused = " and to ".join(compress(trigger.decision.actions.values(), cohort.refused[index].tolist()))
        parts = (
            profile,
            state["memories"] and f"You remember: {' | '.join(state['memories'])} Now:",
            trigger.because and f"{trigger.because}.",
            refused and f"You have just tried to {refused}, and were turned down.",
            seen,
        )
        yield PersonalQuestion(
            cohort, index, profile + seen, Query(" ".join(filter(None, parts)), cohort.allowed(index)), state, mark_done
        )
