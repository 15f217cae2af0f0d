"""The open requests: bounded, one for each cell, and filed by route and priority."""

import heapq
import math
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count, islice

from cachetools import FIFOCache

from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.engine.clock import Clock
from tickmind.engine.registry import ModelRegistry
from tickmind.engine.request import Priority, Request, RequestKey, Route, Status
from tickmind.inference.model import Failure, GroupQuery, ReadingQuery
from tickmind.lookup.cache import cache_key
from tickmind.lookup.lookups import Lookups

CAPACITY = 4096
SCAN = 128
"""Only that many requests of a priority are looked at in one go, which bounds the work in a tick."""
_UNWANTED_S = 5.0  # after which a request that nobody has repeated, and that no ticket waits for, is dropped
_LONGEST_BACKOFF_S = 60.0
_LEAST_LIKELIHOOD = 0.05
_MAX_DEADLINES = 8192
_FULL, _CLOSED = Failure("the queue was full"), Failure("the mind is closed")
_DROPPED_FIRST = Priority.BACKGROUND, Priority.EXPECTED, Priority.MISS, Priority.TICKET


class RouteQueue:
    """The requests that wait for the same models."""

    def __init__(self) -> None:
        self.by_priority: list[OrderedDict[RequestKey, Request]] = [OrderedDict() for _ in Priority]
        """Each runs from the least to the most recently wanted."""
        self.audits: dict[RequestKey, Request] = {}
        """Oldest first, whatever their priority."""
        self.last_turn = self.ticket_turns = self.turns_since_audit = 0
        """For the scheduler."""
        self._deadlines: list[tuple[float, int, Request]] = []
        self._numbers = count()

    def __len__(self) -> int:
        return sum(map(len, self.by_priority))

    def has(self, priorities: Iterable[Priority]) -> bool:
        return any(self.by_priority[priority] for priority in priorities)

    def latest(self, priority: Priority, most: int = SCAN) -> list[Request]:
        return list(islice(reversed(self.by_priority[priority].values()), most))

    def oldest(self, priority: Priority, most: int = SCAN) -> list[Request]:
        return list(islice(self.by_priority[priority].values(), most))

    def note_deadline(self, request: Request) -> None:
        if len(self._deadlines) > _MAX_DEADLINES:
            ticketed = self.by_priority[Priority.TICKET].values()
            self._deadlines = sorted((each.first_deadline_s, next(self._numbers), each) for each in ticketed)
        heapq.heappush(self._deadlines, (request.first_deadline_s, next(self._numbers), request))

    def most_urgent(self, answered_s: float) -> Request | None:
        """Of all tickets that an answer at that time would meet, however many newer ones there are."""
        while self._deadlines:
            deadline_s, _, request = self._deadlines[0]
            waits = self.by_priority[Priority.TICKET].get(request.key) is request
            if waits and request.first_deadline_s == deadline_s and request.last_deadline_s >= answered_s:
                return request
            heapq.heappop(self._deadlines)
        return None


class RequestQueue:
    """The `add_` methods return the request, or `None` if no model may answer it or it is backing off."""

    def __init__(self, registry: ModelRegistry, lookups: Lookups, clock: Clock) -> None:
        self.routes = defaultdict[Route, RouteQueue](RouteQueue)
        self.unanswered: list[Request] = []
        """Those that have failed or were dropped, and whose tickets have yet to hear of it."""
        self.has_abandoned = False
        self.dropped = 0
        self.foresight = {"asked": 0, "dropped": 0}
        self._registry, self._lookups, self._clock = registry, lookups, clock
        self._open: dict[RequestKey, Request] = {}
        self._backoffs = FIFOCache[RequestKey, tuple[int, float]](CAPACITY)
        """How often each has failed, and until when it is not asked."""
        self._numbers = count()

    def __len__(self) -> int:
        """How many wait."""
        return sum(map(len, self.routes.values()))

    def waiting(self) -> list[Request]:
        return [request for request in self._open.values() if request.status == "waiting"]

    def add_miss(
        self,
        decision: Decision,
        cell: Cell,
        allowed: Allowed,
        state: State,
        *,
        is_unsure: bool = False,
        deadline_s: float | None = None,
        insist: bool = False,
    ) -> Request | None:
        """The game needs it now. A deadline means that a ticket waits. To `insist` is to pass over a back-off."""
        if not (request := self._find_or_add(decision, cell, allowed, state, insist=insist)):
            return None
        request.wanted_s, request.is_unsure = self._clock.game_s, is_unsure
        request.wants += 1
        request.needed_real_s = request.needed_real_s or self._clock.frame_start_s
        if deadline_s is not None:
            if deadline_s < request.first_deadline_s:
                request.first_deadline_s = deadline_s
                self.routes[request.route].note_deadline(request)
            request.last_deadline_s = max(request.last_deadline_s, deadline_s)
        self._file(request, Priority.TICKET if request.last_deadline_s >= request.wanted_s else Priority.MISS)
        return request

    def add_expected(self, decision: Decision, cell: Cell, state: State, within_s: float, likelihood: float) -> None:
        if not (likelihood >= _LEAST_LIKELIHOOD and within_s >= self._registry.latency_s(decision)):
            self.foresight["dropped"] += (decision._key, cell, None) not in self._open
        elif (request := self._find_or_add(decision, cell, None, state)) and request.priority >= Priority.EXPECTED:
            request.expected_s, request.likelihood = self._clock.game_s + within_s, min(likelihood, 1.0)
            self._file(request, Priority.EXPECTED)

    def add_audit(self, decision: Decision, cell: Cell, state: State | None) -> Request | None:
        if request := self._find_or_add(decision, cell, None, state):
            request.floor = Priority.AUDIT
            self._file(request, request.priority)
        return request

    def add_background(
        self, decision: Decision, cell: Cell, allowed: Allowed, state: State | None, *, is_second_opinion: bool = False
    ) -> None:
        if request := self._find_or_add(decision, cell, allowed, state, is_second_opinion=is_second_opinion):
            self._raise_to(request, Priority.BACKGROUND)

    def add_prepared(self, decision: Decision, cell: Cell) -> None:
        if request := self._find_or_add(decision, cell, None, None):
            request.floor = request.floor or Priority.PREPARE
            self._raise_to(request, Priority.PREPARE)

    def add_group(self, decision: Decision, group: GroupQuery, states: Sequence[State]) -> Request | None:
        if not (route := self._registry.route(decision)):
            return None
        key = f"group {next(self._numbers)}", 0, None  # so it shares a batch with nothing
        request = self._open[key] = Request(key, decision, 0, None, {}, route, self._clock.game_s)
        request.group, request.group_states, request.last_deadline_s = group, states, math.inf
        self._file(request, Priority.TICKET)
        return request

    def add_reading(self, decision: Decision, query: ReadingQuery, route: Route) -> Request:
        """It is as urgent as a miss, and is never dropped."""
        key = f"reading {next(self._numbers)}", 0, None
        request = self._open[key] = Request(key, decision, 0, None, {}, route, wanted_s=math.inf, floor=Priority.MISS)
        request.reading_query = query
        self._file(request, Priority.MISS)
        return request

    def renew(self, request: Request) -> None:
        """The holder of an open ticket has asked again."""
        if not request.is_over:
            request.wanted_s = self._clock.game_s
            self._file(request, request.priority)

    def withdraw(self, request: Request, *, is_cancelled: bool) -> None:
        """A ticket no longer waits. Unless it was cancelled, its answer is still worth having in the cache."""
        request.wants -= is_cancelled
        if request.tickets or request.is_over:
            return
        request.first_deadline_s, request.last_deadline_s = math.inf, -math.inf
        if request.wants <= 0 and not request.floor:
            self.cancel(request)
        elif request.priority is Priority.TICKET:
            self._file(request, Priority.BACKGROUND)

    def cancel(self, request: Request) -> None:
        if request.status == "waiting":
            self._end(request, "cancelled")
        elif request.status == "sent":
            request.become("abandoned")
            request.priority, self.has_abandoned = Priority.BACKGROUND, True

    def take(self, request: Request) -> None:
        """It is about to be sent."""
        self._unfile(request)
        request.become("sent")
        if request.priority is Priority.EXPECTED and not request.is_foreseen:
            request.is_foreseen = True
            self.foresight["asked"] += 1

    def put_back(self, request: Request, route: Route | None = None) -> None:
        """One that was sent waits again, perhaps for other models."""
        if request.status == "abandoned":
            self._end(request, "cancelled")
        elif request.status == "sent":
            request.become("waiting")
            if route:
                request.route, request.attempts = route, 0
            self._file(request, request.priority)
            if request.priority is Priority.TICKET:
                self.routes[request.route].note_deadline(request)

    def finish(self, request: Request) -> None:
        self._backoffs.pop(request.key, None)
        self._end(request, "answered")

    def fail(self, request: Request, failure: Failure, *, back_off: bool) -> None:
        """One failure is forgiven. After more the cell backs off, or a game would repeat it in every frame."""
        failures, _ = self._backoffs.pop(request.key, (0, 0.0))
        if back_off and not request.group:
            rest_s = _LONGEST_BACKOFF_S if failure.lasting else min(2.0 ** min(failures, 16) - 1, _LONGEST_BACKOFF_S)
            self._backoffs[request.key] = failures + 1, self._clock.game_s + rest_s
        self._end(request, "failed", failure)

    def expire(self) -> None:
        """Lets a few go whose moment has passed."""
        now_s = self._clock.game_s
        for queue in filter(None, self.routes.values()):
            for request in queue.oldest(Priority.TICKET, 16):
                if request.last_deadline_s < now_s:
                    self._file(request, Priority.BACKGROUND)
            for request in queue.oldest(Priority.EXPECTED, 16):
                if request.expected_s < now_s or len(queue.by_priority[Priority.EXPECTED]) > 4 * SCAN:
                    self.let_go(request)
            for requests in queue.by_priority[Priority.MISS], queue.by_priority[Priority.BACKGROUND]:
                for _ in range(min(len(requests), SCAN)):
                    oldest = next(iter(requests.values()))
                    if oldest.wanted_s >= now_s - _UNWANTED_S:
                        break
                    self.let_go(oldest)

    def let_go(self, request: Request) -> None:
        """The reason for its priority has passed."""
        self.foresight["dropped"] += request.priority is Priority.EXPECTED
        if request.floor:
            self._file(request, request.floor)
        else:
            self._drop(request)

    def reset(self) -> None:
        """Drops what the game's present called for, and keeps what serves learning."""
        for request in list(self._open.values()):
            if request.floor:
                self._file(request, request.floor)
            else:
                self.cancel(request)

    def close(self) -> None:
        for request in self.waiting():
            self._end(request, "failed", _CLOSED)
        for requests in self._open, self.routes, self.unanswered:
            requests.clear()

    def clear_backoffs(self) -> None:
        self._backoffs.clear()

    def _find_or_add(
        self,
        decision: Decision,
        cell: Cell,
        allowed: Allowed,
        state: State | None,
        *,
        insist: bool = False,
        is_second_opinion: bool = False,
    ) -> Request | None:
        key = decision._key, cell, allowed
        if request := self._open.get(key):
            if request.status == "abandoned":
                request.become("sent")
            return request
        if key in self._backoffs and not insist and self._backoffs[key][1] > self._clock.game_s:
            return None
        if not (route := self._registry.route(decision)):
            return None
        if is_second_opinion:
            route = route._replace(is_second_opinion=True)
        if len(self._open) >= CAPACITY:
            self._make_room()
        state = decision._grid.sample(cell) if state is None else decision._grid.copy(state)
        request = self._open[key] = Request(key, decision, cell, allowed, state, route, self._clock.game_s)
        if (lookup := self._lookups.by_key.get(decision._key)) and lookup.uncalibrated:
            request.earlier = lookup.uncalibrated.get(cache_key(cell, allowed))
        return request

    def _make_room(self) -> None:
        for priority in _DROPPED_FIRST:
            for route, queue in self.routes.items():
                for oldest in () if route.is_reading else queue.by_priority[priority].values():
                    return self.let_go(oldest)
        return self._drop(next(iter(self._open.values())))

    def _raise_to(self, request: Request, priority: Priority) -> None:
        if request.priority >= priority:
            request.wanted_s = self._clock.game_s
            self._file(request, priority)

    def _file(self, request: Request, priority: Priority) -> None:
        queue = self.routes[request.route]
        queue.by_priority[request.priority].pop(request.key, None)
        request.priority = min(priority, request.floor or priority)
        if request.status == "waiting":
            queue.by_priority[request.priority][request.key] = request
            if request.floor is Priority.AUDIT:
                queue.audits[request.key] = request

    def _unfile(self, request: Request) -> None:
        queue = self.routes[request.route]
        queue.by_priority[request.priority].pop(request.key, None)
        queue.audits.pop(request.key, None)

    def _drop(self, request: Request) -> None:
        self.dropped += 1
        self._end(request, "dropped", _FULL)

    def _end(self, request: Request, status: Status, failure: Failure | None = None) -> None:
        if request.status == "dropped":  # after it had been sent, and now its result has come
            return
        self._unfile(request)
        del self._open[request.key]
        request.become(status)
        request.failure = failure
        if failure and request.tickets:
            self.unanswered.append(request)
