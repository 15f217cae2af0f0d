"""What makes one agent's answer its own: keeping to an action for a while, and not being a clone of the others."""

from collections import OrderedDict
from collections.abc import Hashable
from enum import Enum
from hashlib import blake2b
from itertools import count
from numbers import Real

from msgspec import Struct

from tickmind.decision.allowed import recast, restrict
from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell

MAX_HOLDS = 100_000


class Holds:
    def __init__(self) -> None:
        self.dropped = 0
        self._held: OrderedDict[tuple[str, Hashable], tuple[Answer, float]] = OrderedDict()

    def keep(
        self, decision: Decision, agent: Hashable, answer: Answer, allowed: Allowed, hold_s: float, now_s: float
    ) -> Answer:
        """The answer that the agent is holding, or else this one, which it now holds."""
        key = decision._key, agent
        held, since_s = self._held.get(key, (None, now_s))
        if held and now_s - since_s < hold_s - 1e-9 and (allowed is None or held.action in allowed):
            return restrict(held, allowed) or held
        self._held[key] = answer, now_s
        self._held.move_to_end(key)
        if len(self._held) > MAX_HOLDS:
            self._held.popitem(last=False)
            self.dropped += 1
        return answer

    def clear(self) -> None:
        self._held.clear()


class Dice:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._throws = count()
        self._numbers: dict[Hashable, int] = {}

    def vary(self, decision: Decision, agent: Hashable, cell: Cell, answer: Answer) -> Answer:
        """An agent draws the same in the same cell, so it does not dither from frame to frame."""
        if answer.probabilities is None:
            return answer
        who = self._name(agent)
        digest = blake2b(f"{self._seed}|{decision.name}|{who}|{cell}".encode(errors="replace"), digest_size=7).digest()
        left = int.from_bytes(digest) / 2**56
        for action, probability in answer.probabilities.items():
            if (left := left - probability) < 0:
                return answer if action == answer.action else recast(answer, action, answer.probabilities)
        return answer

    def _name(self, agent: Hashable) -> str:
        """How an object prints may change, or be the same for a whole squad, so objects are numbered as they come."""
        if isinstance(agent, str | Real | Enum):
            return str(agent)
        if isinstance(agent, tuple):
            return f"({', '.join(map(self._name, agent))})"
        if agent is None:
            return f"throw {next(self._throws)}"
        if agent not in self._numbers:
            self._numbers[agent] = next(self._throws)
            if len(self._numbers) > MAX_HOLDS:
                del self._numbers[next(iter(self._numbers))]
        return f"object {self._numbers[agent]}"


def hashable(agent: object) -> Hashable:
    """An agent that cannot be a key, such as a plain dataclass, is known by its identity."""
    try:
        hash(agent)
    except TypeError:
        return _Identity(id(agent))
    return agent


class _Identity(Struct, frozen=True):
    address: int


def leaning(answer: Answer, action: str) -> float:
    """How strongly an answer speaks for an action. A fallback is a guess, so it counts for half."""
    if answer.probabilities is not None:
        return answer.probabilities.get(action, 0.0)
    return (answer.action == action) * (0.5 if answer.source == "fallback" else 1.0)
