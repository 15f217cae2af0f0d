"""What makes one agent's answer its own: `hold` keeps it for a while, and `vary` draws it from the probabilities."""

from collections import OrderedDict
from collections.abc import Hashable
from hashlib import blake2b
from itertools import count

from tickmind.decision.allowed import recast, restrict
from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell
from tickmind.lookup.agents import AgentKey

MAX_HOLDS = 100_000


class Holds:
    def __init__(self) -> None:
        self.dropped = 0
        # Not one of cachetools' caches: those are read in Python, which would double the cost of a warm call.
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


class Variation:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._numbers = count()

    def vary(self, decision: Decision, agent: Hashable, cell: Cell, answer: Answer) -> Answer:
        """An agent draws the same in the same cell, so it does not dither from frame to frame."""
        if answer.probabilities is None:
            return answer
        seed = f"{self._seed}|{decision.name}|{self._name(agent)}|{cell}"
        left = int.from_bytes(blake2b(seed.encode(errors="replace"), digest_size=7).digest()) / 2**56
        for action, probability in answer.probabilities.items():
            left -= probability
            if left < 0:
                return answer if action == answer.action else recast(answer, action, answer.probabilities)
        return answer

    def _name(self, agent: Hashable) -> str:
        """These words seed the draws, so a recording replays only while they stay the same."""
        if isinstance(agent, AgentKey):  # how an object prints may change, or be the same for a whole squad
            if agent.number is None:
                agent.number = next(self._numbers)
            return f"object {agent.number}"
        if isinstance(agent, tuple):
            return f"({', '.join(map(self._name, agent))})"
        return f"throw {next(self._numbers)}" if agent is None else str(agent)
