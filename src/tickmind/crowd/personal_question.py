"""A personal question in words: the world, and each resident's profile, memories and situation."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from msgspec import json
from numpy.typing import NDArray

from tickmind.crowd import random_streams
from tickmind.crowd.cohort import Cohort
from tickmind.crowd.memory import Memories
from tickmind.decision.grid import subject
from tickmind.inference.model import ModelAnswer, Query

_MAX_VALUE_CHARS = 2000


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
    def checksum(self) -> int:
        """A resumed day may go otherwise, if a question that had failed is answered this time."""
        return zlib.crc32(json.encode(self.query))


def make_questions(
    cohort: Cohort, indices: NDArray[np.intp], memories: Memories, mark_done: Callable[[], None]
) -> Iterator[PersonalQuestion]:
    trigger, grid = cohort.trigger, cohort.trigger.decision._grid
    for index, state in zip(indices.tolist(), cohort.states(indices), strict=True):
        bins = zip(grid.features, grid.bins(int(cohort.cells[index])), strict=True)
        seen = " ".join(grid.sentences[key][number] for key, number in bins if key not in cohort.world_features)
        profile = " ".join(f"Your {key.replace('_', ' ')}: {_value(state[key])}." for key in trigger.profile)
        state["memories"] = memories.before(int(cohort.rows[index]), cohort.moment.step)
        refused = " and to ".join(compress(trigger.decision.actions.values(), cohort.refused[index].tolist()))
        parts = (
            profile,
            state["memories"] and f"You remember: {' | '.join(state['memories'])} Now:",
            f"{trigger.because}.",
            refused and f"You have just tried to {refused}, and were turned down.",
            seen,
        )
        yield PersonalQuestion(
            cohort, index, profile + seen, Query(" ".join(filter(None, parts)), cohort.allowed(index)), state, mark_done
        )


def apply_answer(cohort: Cohort, index: int, answer: ModelAnswer) -> None:
    choice = own = cohort.actions.index(answer.action)
    if answer.probabilities:
        shares = np.array([[answer.probabilities.get(action, 0.0) for action in cohort.actions]])
        (choice,) = random_streams.draw(shares, cohort.uniforms[index : index + 1])
    cohort.set_choices(index, choice, "model")
    cohort.reasons[index], cohort.models[index] = answer.reason if choice == own else None, answer.model


def describe_world(cohort: Cohort) -> str:
    """What the decision has words for is said in them."""
    grid, said = cohort.trigger.decision._grid, []
    for key, value in cohort.world.items():
        if key in cohort.world_features:
            said.append(grid.sentences[key][grid.binned[key]._bin(value)])
        else:
            said.append(f"{subject(key, None)}: {_value(value)}.")
    return " ".join(said)


def _value(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = f"{value:,.{0 if abs(value) >= 100 else 2}f}" if isinstance(value, float) else str(value)
    return " ".join(text[:_MAX_VALUE_CHARS].split()).removesuffix(".")
