"""Telling agents apart without keeping them alive, since a game may pass any object as one."""

import sys
import weakref
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum
from itertools import islice
from numbers import Real
from typing import cast

from cachetools import FIFOCache

MAX_AGENTS = 100_000
_IDLE_S = 600.0
_CHECKED_PER_TICK = 16


class AgentKey:
    """Stands for one object in the mind's tables. No later object gets the same key, whatever its address."""

    __slots__ = "number", "reference", "used_s"

    def __init__(self, reference: object) -> None:
        self.reference = reference
        self.number: int | None = None
        """For `vary`, which numbers objects as they come."""
        self.used_s = 0.0


@dataclass(frozen=True, slots=True)
class _Value:
    """It keeps the hash that its object had, since a game may change the fields that the hash is made from."""

    agent: object
    first_hash: int

    def __hash__(self) -> int:
        return self.first_hash


_PROBE = AgentKey(object())
_UNSHARED = sys.getrefcount(_PROBE.reference)


class Agents:
    def __init__(self) -> None:
        self._weak: dict[int, AgentKey] = {}
        """By address. An entry goes at the moment when its object does."""
        self._strong: OrderedDict[int | _Value, AgentKey] = OrderedDict()
        """By address, those that take no weak reference, such as dicts: holding one keeps its address from reuse.
        By value, those with an equality of their own, which a game may make afresh for each call."""
        self._numbers = FIFOCache[int, int](MAX_AGENTS)
        """By their hash, the numbers of those known by value that were let go, so that they draw as before."""
        self._now_s = 0.0

    def key(self, agent: object) -> Hashable:
        if key := self._weak.get(id(agent)):
            return key
        if isinstance(agent, tuple):
            return tuple(map(self.key, agent))
        if not (key := self._strong.get(id(agent))):
            if agent is None or isinstance(agent, str | int | Enum | Real):
                return cast(Hashable, agent)
            key = self._key_by_value(agent) if _has_own_hash(agent) else self._key_by_identity(agent)
        key.used_s = self._now_s
        return key

    def tick(self, now_s: float) -> None:
        self._now_s = now_s
        if self._strong:
            self._release(_CHECKED_PER_TICK)

    def _key_by_value(self, agent: object) -> AgentKey:
        value = _Value(agent, hash(agent))
        if not (key := self._strong.get(value)):
            key = self._hold(value, AgentKey(None))
            key.number = self._numbers.get(value.first_hash)
        return key

    def _key_by_identity(self, agent: object) -> AgentKey:
        address, weak = id(agent), self._weak
        try:
            weak[address] = AgentKey(weakref.ref(agent, lambda _: weak.pop(address, None)))
        except TypeError:
            return self._hold(address, AgentKey(agent))
        return weak[address]

    def _hold(self, entry: int | _Value, key: AgentKey) -> AgentKey:
        self._release(2)  # so that they can go as fast as they come
        self._strong[entry] = key
        return key

    def _release(self, count: int) -> None:
        """Looks at that many in turn. Idleness is the only sign of death for one that refers to itself."""
        for entry, key in list(islice(self._strong.items(), count)):
            is_unshared = isinstance(entry, int) and sys.getrefcount(key.reference) <= _UNSHARED
            if is_unshared or key.used_s < self._now_s - _IDLE_S or len(self._strong) > MAX_AGENTS:
                del self._strong[entry]
                key.reference = None
                if isinstance(entry, _Value) and key.number is not None:
                    self._numbers[entry.first_hash] = key.number
            else:
                self._strong.move_to_end(entry)


def _has_own_hash(agent: object) -> bool:
    try:
        hash(agent)
    except TypeError:
        return False
    return type(agent).__hash__ is not object.__hash__
