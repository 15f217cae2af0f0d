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
        self._strong: OrderedDict[int, AgentKey] = OrderedDict()
        """By address, those that take no weak reference, such as dicts. Holding one keeps its address from reuse."""
        self._equal: OrderedDict[_Value, AgentKey] = OrderedDict()
        """Those with an equality of their own, which a game may make afresh for each call. The longest idle first."""
        self._now_s = 0.0

    def key(self, agent: object) -> Hashable:
        if key := self._weak.get(id(agent)) or self._strong.get(id(agent)):
            return key
        if isinstance(agent, tuple):
            return tuple(map(self.key, agent))
        if agent is None or isinstance(agent, str | int | Enum | Real):
            return cast(Hashable, agent)
        return self._key_by_value(agent) if _has_own_hash(agent) else self._key_by_identity(agent)

    def tick(self, now_s: float) -> None:
        self._now_s = now_s
        if self._strong:
            self._release_unshared(_CHECKED_PER_TICK)
        if self._equal:
            self._release_idle()

    def _key_by_value(self, agent: Hashable) -> AgentKey:
        value = _Value(agent, hash(agent))
        key = self._equal.pop(value, None) or AgentKey(None)
        self._equal[value], key.used_s = key, self._now_s
        if len(self._equal) > MAX_AGENTS:
            self._equal.popitem(last=False)
        return key

    def _key_by_identity(self, agent: object) -> AgentKey:
        address, weak = id(agent), self._weak
        try:
            key = weak[address] = AgentKey(weakref.ref(agent, lambda _: weak.pop(address, None)))
        except TypeError:
            self._release_unshared(2)  # so that they go at least as fast as they come
            key = self._strong[address] = AgentKey(agent)
            if len(self._strong) > MAX_AGENTS:
                self._strong.popitem(last=False)
        return key

    def _release_idle(self) -> None:
        for _ in range(min(len(self._equal), _CHECKED_PER_TICK)):
            if next(iter(self._equal.values())).used_s >= self._now_s - _IDLE_S:
                return
            self._equal.popitem(last=False)

    def _release_unshared(self, count: int) -> None:
        """Looks at that many in turn, and lets go of those that nothing else refers to."""
        for address, key in list(islice(self._strong.items(), count)):
            if sys.getrefcount(key.reference) <= _UNSHARED:
                del self._strong[address]
                key.reference = None
            else:
                self._strong.move_to_end(address)


def _has_own_hash(agent: object) -> bool:
    try:
        hash(agent)
    except TypeError:
        return False
    return type(agent).__hash__ is not object.__hash__
