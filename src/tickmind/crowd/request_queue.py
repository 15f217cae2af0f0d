"""A crowd's requests to the models: sent lowest step first, retried through outages, and saved as they finish."""

import heapq
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple, Protocol

from tickmind.decision.decision import Decision
from tickmind.engine.client import ModelClient, first_not_out
from tickmind.engine.interfaces import CrowdInterface
from tickmind.errors import ModelError
from tickmind.inference.model import Failure
from tickmind.store.run import Run, Spend

MAX_OUTAGE_S = 300.0
"""How long a server that has answered before may be down until a run gives up."""
MAX_FAILURES = 20
_MAX_IN_FLIGHT = 2048
_CELLS_PER_SLOT = 128  # of a model that takes them in batches, which are of one decision each

Priority = tuple[int, int]
"""A step and a row. The lowest goes first."""


class CrowdRequest(Protocol):
    fills_slot: bool

    def start(self) -> None: ...

    def poll(self) -> bool | None:
        """`None` while it is under way, and then whether a model answered."""

    def finish(self) -> Failure | None:
        """Returns the failure, if residents are left to the fallback."""

    def cancel(self) -> None: ...


class Countdown:
    """Calls `on_done` after `count` ticks, or at once if `count` is 0."""

    def __init__(self, count: int, on_done: Callable[[], None]) -> None:
        self._left, self._on_done = count + 1, on_done
        self.tick()

    def tick(self) -> None:
        self._left -= 1
        if not self._left:
            self._on_done()


class _QueuedRequests(NamedTuple):
    priority: Priority
    number: int
    decision: Decision
    requests: Iterator[CrowdRequest]


class _InFlight(NamedTuple):
    entry: _QueuedRequests
    client: ModelClient
    load: int


class CrowdQueue:
    """A request is made only when its model has room for it, so a batch takes in all who have come by then."""

    def __init__(self, engine: CrowdInterface, run: Run) -> None:
        self._engine, self._run = engine, run
        self._queued: dict[str, list[_QueuedRequests]] = {}
        self._in_flight: dict[CrowdRequest, _InFlight] = {}
        self._load = Counter[ModelClient]()
        self._numbers = count()
        self._last_answer_s, self._failures = 0.0, 0

    @property
    def busy(self) -> bool:
        return bool(self._queued or self._in_flight)

    def add(self, priority: Priority, decision: Decision, requests: Iterator[CrowdRequest]) -> None:
        if not self.busy:
            self._last_answer_s = time.monotonic()
        entry = _QueuedRequests(priority, next(self._numbers), decision, requests)
        heapq.heappush(self._queued.setdefault(decision.name, []), entry)

    def work(self, wait_s: float) -> None:
        """Raises if a model cannot be had, since a study on fallbacks alone would only look like one."""
        self._start()
        if not self._in_flight:
            return
        before = self._spent()
        oldest = next(iter(self._in_flight.values())).entry.decision
        if not self._engine.is_available(oldest):
            self._raise_unless_outage(oldest)
            time.sleep(wait_s)
        self._engine.step(wait_s)
        finished = []
        for request in self._in_flight:
            answered = request.poll()
            if answered is not None:
                finished.append((request, answered))
        for request, answered in finished:
            self._end(request, answered)
        self._run.charge(self._spent().plus(before, times=-1))

    def cancel(self) -> None:
        for request in self._in_flight:
            request.cancel()
        self._queued, self._in_flight, self._load = {}, {}, Counter()

    def client(self, decision: Decision) -> ModelClient:
        clients = self._engine.models(decision)
        return first_not_out(clients) or clients[0]

    def _start(self) -> None:
        def has_room(client: ModelClient) -> bool:
            return self._load[client] < client.spec.slots * _CELLS_PER_SLOT and len(self._in_flight) < _MAX_IN_FLIGHT

        while heads := [heap[0] for heap in self._queued.values() if has_room(self.client(heap[0].decision))]:
            entry = min(heads)
            if request := next(entry.requests, None):
                client = self.client(entry.decision)
                load = _CELLS_PER_SLOT if request.fills_slot or client.spec.max_batch == 1 else 1
                self._in_flight[request] = _InFlight(entry, client, load)
                self._load[client] += load
                request.start()
            else:
                heap = self._queued[entry.decision.name]
                heapq.heappop(heap)
                if not heap:
                    del self._queued[entry.decision.name]

    def _end(self, request: CrowdRequest, answered: bool) -> None:
        entry, client, load = self._in_flight[request]
        if answered:
            self._last_answer_s, self._failures = time.monotonic(), 0
        if answered or not self.client(entry.decision).is_out:
            failure = request.finish()
            self._failures += bool(failure)
            if failure and self._failures >= MAX_FAILURES:
                raise ModelError(f"model {client.name} has failed {MAX_FAILURES} times in a row: {failure.cause}")
        else:
            self._raise_unless_outage(entry.decision)
            self.add(entry.priority, entry.decision, iter([request]))
        del self._in_flight[request]
        self._load[client] -= load

    def _raise_unless_outage(self, decision: Decision) -> None:
        self._engine.require_return(decision, has_waited_enough=time.monotonic() - self._last_answer_s > MAX_OUTAGE_S)

    def _spent(self) -> Spend:
        meters = self._engine.spend()
        requests, read, written = (sum(m[key] for m in meters) for key in ("requests", "input_tokens", "output_tokens"))
        prices = [meter["money"] for meter in meters if meter["money"] is not None]
        return Spend(requests, read, written, sum(prices) if prices else None, time.monotonic())
