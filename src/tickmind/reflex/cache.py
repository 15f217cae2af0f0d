"""One decision's known answers: bounded, least recently used out first, and with an optional time to live."""

from collections import OrderedDict, deque
from collections.abc import Hashable
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickmind.decision.answer import Answer, Frozen
from tickmind.decision.decision import Decision

UNKNOWN = -1
_MIRROR_CELLS = 1 << 20


class Cache:
    """Keys are cells, or `(cell, allowed)` for an answer that holds under that mask alone. Examples never leave."""

    def __init__(self, decision: Decision, capacity: int) -> None:
        self.answers: OrderedDict[Hashable, Answer] = OrderedDict()
        self.evicted = self.expired = 0
        self.crowded = bool(decision._grid.texts) or decision._grid.size > capacity
        """Whether it can fill up, and so whether a hit must be noted."""
        self._decision = decision
        self._capacity = capacity + len(decision._forced)
        self._choice_of = {action: index for index, action in enumerate(decision.actions)}
        self._expiries: OrderedDict[Hashable, float] = OrderedDict()
        self._mirror: tuple[NDArray[np.object_], NDArray[np.int8]] | None = None
        self.clear()

    def __len__(self) -> int:
        return len(self.answers) - len(self._decision._forced)

    def clear(self) -> None:
        actions = self._decision.actions
        certain = {a: Answer(a, "forced", Frozen({b: float(a == b) for b in actions}), 1.0) for a in actions}
        self.answers.clear()
        self.answers.update((cell, certain[action]) for cell, action in self._decision._forced.items())
        self._expiries.clear()
        self._mirror = None

    def get(self, key: Hashable) -> Answer | None:
        answer = self.answers.get(key)
        if answer is not None:
            self.answers.move_to_end(key)
        return answer

    def get_many(self, cells: NDArray[np.int64]) -> tuple[NDArray[np.object_], NDArray[np.int8]]:
        """Each cell's answer or `None`, and its action's index or `UNKNOWN`."""
        size = self._decision._grid.size
        if not self.crowded and size <= _MIRROR_CELLS:
            if self._mirror is None:
                self._mirror = np.empty(size, object), np.full(size, UNKNOWN, np.int8)
                for key, answer in self.answers.items():
                    self._reflect(key, answer)
            return self._mirror[0].take(cells), self._mirror[1].take(cells)
        keys = cells.tolist()
        found: list[Any] = list(map(self.answers.get, keys))
        deque(map(self.answers.move_to_end, compress(keys, found)), maxlen=0)
        choices = [UNKNOWN if answer is None else self._choice_of[answer.action] for answer in found]
        return np.fromiter(found, object, len(found)), np.array(choices, np.int8)

    def put(self, key: Hashable, answer: Answer, now_s: float) -> None:
        if key in self._decision._forced:
            return
        self.answers[key] = answer
        self.answers.move_to_end(key)
        self._reflect(key, answer)
        if self._decision.ttl is not None:
            self._expiries[key] = now_s + self._decision.ttl
            self._expiries.move_to_end(key)
        while len(self.answers) > self._capacity:
            oldest = next(iter(self.answers))
            if oldest in self._decision._forced:
                self.answers.move_to_end(oldest)
            else:
                self.drop(oldest)
                self.evicted += 1

    def drop(self, key: Hashable) -> None:
        del self.answers[key]
        self._expiries.pop(key, None)
        self._reflect(key, None)

    def expire(self, now_s: float) -> None:
        """Called in each tick, so that a hit never has to look at the time."""
        expiries = self._expiries
        while expiries and next(iter(expiries.values())) < now_s:
            self.drop(next(iter(expiries)))
            self.expired += 1

    def _reflect(self, key: Hashable, answer: Answer | None) -> None:
        """Keeps the arrays that `get_many` reads in step with the dict."""
        if self._mirror is not None and isinstance(key, int):
            self._mirror[0][key] = answer
            self._mirror[1][key] = UNKNOWN if answer is None else self._choice_of[answer.action]
