"""Having each decision's prompt read into rules: once, in the background, and by the strongest language model."""

import logging
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from tickmind.decision.decision import Decision
from tickmind.engine.client import ModelClient, first_not_out
from tickmind.engine.clock import Clock
from tickmind.engine.queue import RequestQueue
from tickmind.engine.registry import ModelRegistry
from tickmind.engine.request import Request, Route
from tickmind.inference.model import ReadingQuery
from tickmind.inference.reading.cache import ReadingCache
from tickmind.inference.reading.limits import why_unreadable
from tickmind.inference.reading.result import Reading
from tickmind.lookup.lookup import Lookup

log = logging.getLogger("tickmind")

_MOST_TRIES, _REST_S = 3, 10.0


@dataclass(slots=True)
class _Task:
    lookup: Lookup
    afresh: bool
    failures: int = 0
    """While its model was not out as a whole."""
    rests_until_s: float | None = None
    """In real time, once it has failed. From then on nothing waits for it."""
    request: Request | None = None


class Readings:
    """Only as many are in the queue as their model works on at once. The others wait here, in the order they came."""

    def __init__(self, queue: RequestQueue, registry: ModelRegistry, clock: Clock) -> None:
        """Reads one small file for each language model. A lockstep run must not depend on what that holds."""
        self._queue, self._registry, self._clock = queue, registry, clock
        self._waiting: OrderedDict[str, _Task] = OrderedDict()
        self._begun: dict[str, _Task] = {}
        self._caches: dict[ModelClient, ReadingCache] = {}
        for client in registry.all if clock.overlaps_work else ():
            with suppress(OSError, RuntimeError):  # the worker says what is wrong with such a path
                if client.spec.reads:
                    self._caches[client] = ReadingCache(client.spec.model._identity()).load()

    @property
    def names(self) -> list[str]:
        return [task.lookup.decision.name for task in (*self._begun.values(), *self._waiting.values())]

    @property
    def is_busy(self) -> bool:
        return any(self.is_awaited(task.lookup) for tasks in (self._begun, self._waiting) for task in tasks.values())

    def is_awaited(self, lookup: Lookup) -> bool:
        """Whether its reading is yet to come, has not failed so far, and has a model."""
        task = self._begun.get(lookup.decision._key) or self._waiting.get(lookup.decision._key)
        return bool(task and task.rests_until_s is None and first_not_out(self.readers(lookup.decision)))

    def readers(self, decision: Decision) -> list[ModelClient]:
        """In order of preference."""
        current = self._registry.current(decision)
        readers = [each for each in self._registry.on(_route(decision)) if each in current and each.status != "closed"]
        return readers if readers and not why_unreadable(decision) else []

    def close(self) -> None:
        for task in *self._begun.values(), *self._waiting.values():
            self._cancel(task.lookup)

    def review(self, lookup: Lookup, *, afresh: bool = False) -> None:
        """Gives it the best reading at hand. That serves for now, if another model or other examples call for more."""
        decision = lookup.decision
        readers = self.readers(decision)
        for client in readers if lookup.reading is None and not afresh else ():
            if client in self._caches and (entry := self._caches[client].get(decision)):
                lookup.adopt(replace(entry.reading, model=client.name))
                break
        if not readers or _is_final(lookup.reading, readers[0], decision):
            self._cancel(lookup)
        elif afresh or lookup.reading_status != "pending":
            self._cancel(lookup)
            self._waiting[decision._key], lookup.reading_status = _Task(lookup, afresh), "pending"
            self._note_reader(lookup)
            self._begin_next()

    def advance(self) -> list[Lookup]:
        """Returns the lookups that have got new rules."""
        changed = []
        for key, task in list(self._begun.items()):
            assert task.request
            lookup, request, reading = task.lookup, task.request, task.request.reading
            if reading and not (reading.is_preliminary and lookup.reading):
                lookup.adopt(reading)
                changed.append(lookup)
            if request.is_over:
                self._end(self._begun.pop(key), request)
            self._note_reader(lookup)
        if self._waiting:
            self._begin_next()
        return changed

    def _begin_next(self) -> None:
        key, task = next(iter(self._waiting.items()))
        decision, real_s = task.lookup.decision, self._clock.real_s
        self._note_reader(task.lookup)
        reader = next((client for client in self.readers(decision) if client.is_worth_trying(real_s)), None)
        if reader is None or real_s < (task.rests_until_s or 0) or self._is_worth_waiting_for(reader, decision):
            self._waiting.move_to_end(key)
        elif len(self._begun) < reader.spec.slots:
            query = ReadingQuery(afresh=task.afresh, in_slices=self._clock.overlaps_work)
            task.request = self._queue.add_reading(decision, query, _route(decision))
            self._begun[key] = self._waiting.pop(key)

    def _note_reader(self, lookup: Lookup) -> None:
        reader = first_not_out(self.readers(lookup.decision))
        lookup.is_being_read = self.is_awaited(lookup) and reader is self._registry.serving(lookup.decision)

    def _is_worth_waiting_for(self, reader: ModelClient, decision: Decision) -> bool:
        """In a running game, the scheduler would pass over a model that is loading."""
        return reader.status == "loading" and self._clock.overlaps_work and len(self.readers(decision)) > 1

    def _end(self, task: _Task, request: Request) -> None:
        lookup, name, failure = task.lookup, task.lookup.decision.name, request.failure
        if request.status == "answered":
            lookup.reading_status, rules = "done", lookup.rules.read
            log.info("%s: its prompt gave %d rules, %d doubtful", name, len(rules), sum(r.doubtful for r in rules))
            return
        lookup.reading_error = failure.cause if failure else "its request was lost"
        task.failures += first_not_out(self.readers(lookup.decision)) is not None
        task.rests_until_s = self._clock.real_s + _REST_S
        may_pass = task.failures < _MOST_TRIES and (failure is None or failure.fault)
        if may_pass and self._clock.overlaps_work:
            self._waiting[lookup.decision._key] = task
            return
        lookup.reading_status = "failed"
        if may_pass or (failure and failure.fault):  # the router has logged the other kinds
            log.warning("%s: its prompt could not be read: %s", name, lookup.reading_error)

    def _cancel(self, lookup: Lookup) -> None:
        self._waiting.pop(lookup.decision._key, None)
        if (task := self._begun.pop(lookup.decision._key, None)) and task.request:
            self._queue.cancel(task.request)
        lookup.is_being_read, lookup.reading_status = False, "done" if lookup.reading else "none"


def _is_final(reading: Reading | None, reader: ModelClient, decision: Decision) -> bool:
    if reading is None or reading.is_preliminary:
        return False
    return reading.content == decision._content and (reading.is_baked or reading.model == reader.name)


def _route(decision: Decision) -> Route:
    return Route(hard=True, on_device=decision.on_device, is_reading=True)
