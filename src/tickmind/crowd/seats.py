"""A personal question in words: the world, and each resident's profile, memories and situation."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from msgspec import json
from numpy.typing import NDArray

from tickmind.crowd import dice
from tickmind.crowd.ask import Ask
from tickmind.crowd.memory import Memories
from tickmind.decision.grid import subject
from tickmind.inference.model import ModelAnswer, Query

_MAX_VALUE_CHARS = 2000


@dataclass(slots=True, eq=False)
class Seat:
    ask: Ask
    place: int
    profile: str
    query: Query
    state: dict[str, Any]
    settle: Callable[[], None]
    """To be called once its answer stands."""
    verdict: ModelAnswer | None = None

    @property
    def checksum(self) -> int:
        """A resumed day may go otherwise, if a question that had failed is answered this time."""
        return zlib.crc32(json.encode(self.query))


def seat(ask: Ask, places: NDArray[np.intp], memories: Memories, settle: Callable[[], None]) -> Iterator[Seat]:
    trigger, grid = ask.trigger, ask.trigger.decision._grid
    for place, state in zip(places.tolist(), ask.states(places), strict=True):
        bins = zip(grid.features, grid.bins(int(ask.cells[place])), strict=True)
        seen = " ".join(grid.sentences[key][index] for key, index in bins if key not in ask.worldly)
        profile = " ".join(f"Your {key.replace('_', ' ')}: {_value(state[key])}." for key in trigger.profile)
        state["memories"] = memories.before(int(ask.rows[place]), ask.moment.step)
        refused = " and to ".join(compress(trigger.decision.actions.values(), ask.refused[place].tolist()))
        parts = (
            profile,
            state["memories"] and f"You remember: {' | '.join(state['memories'])} Now:",
            f"{trigger.because}.",
            refused and f"You have just tried to {refused}, and were turned down.",
            seen,
        )
        yield Seat(ask, place, profile + seen, Query(" ".join(filter(None, parts)), ask.allowed(place)), state, settle)


def enter(ask: Ask, place: int, verdict: ModelAnswer) -> None:
    choice = own = ask.actions.index(verdict.action)
    if verdict.probabilities:
        shares = np.array([[verdict.probabilities.get(action, 0.0) for action in ask.actions]])
        (choice,) = dice.draw(shares, ask.throws[place : place + 1])
    ask.enter(place, choice, "model")
    ask.reasons[place], ask.models[place] = verdict.reason if choice == own else None, verdict.model


def world_in_words(ask: Ask) -> str:
    """What the decision has words for is said in them."""
    grid, said = ask.trigger.decision._grid, []
    for key, value in ask.world.items():
        if key in ask.worldly:
            said.append(grid.sentences[key][grid.binned[key]._bin(value)])
        else:
            said.append(f"{subject(key, None)}: {_value(value)}.")
    return " ".join(said)


def _value(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = f"{value:,.{0 if abs(value) >= 100 else 2}f}" if isinstance(value, float) else str(value)
    return " ".join(text[:_MAX_VALUE_CHARS].split()).removesuffix(".")
