"""Which requests go next, and to which model: the first that is healthy and in time, within its budget."""

import math
from collections.abc import Iterator
from itertools import islice

from tickmind.decision.decision import Decision
from tickmind.engine.budget import SPECULATIVE_SHARE
from tickmind.engine.client import Batch, ModelClient, first_not_out
from tickmind.engine.clock import Clock, Pace
from tickmind.engine.governor import ThrottleStep
from tickmind.engine.queue import SCAN, RequestQueue, RouteQueue
from tickmind.engine.registry import ModelRegistry
from tickmind.engine.request import Priority, Request, Route
from tickmind.inference.model import Failure

_MARGIN = 1.2  # on a model's usual time, before it is trusted with a deadline
_MANY_SLOTS = 8  # such a model is fed in nearly every tick, so it looks at fewer requests each time
_TICKET_TURNS = 3  # batches that tickets get for each one of misses or of audits

Priorities = frozenset[Priority]
_ALL = frozenset(Priority)
_TICKETS = frozenset([Priority.TICKET])
_LIVE = _TICKETS | {Priority.MISS}
_NEEDED = _LIVE | {Priority.AUDIT}
_WHILE_HELD_UP = _LIVE | {Priority.EXPECTED}
"""What a model takes over from an earlier one. The rest is for the student, which learns from the first alone."""
_WHILE_OUT = _WHILE_HELD_UP | {Priority.PREPARE}

Batches = Iterator[tuple[ModelClient, list[Request]]]


class Scheduler:
    def __init__(self, queue: RequestQueue, registry: ModelRegistry, clock: Clock) -> None:
        self.clients = registry.all
        self._queue, self._registry, self._clock, self._governor = queue, registry, clock, clock.governor
        self._pace = Pace(is_live=True)
        self._turns = 0

    def schedule(self, pace: Pace) -> Batches:
        """Each batch must be sent before the next is taken, since it changes the room that its model has."""
        self._pace = pace
        if self._queue.has_abandoned and pace.may_stop:
            self._stop_abandoned()
        waiting = [(route, queue) for route, queue in self._queue.routes.items() if queue]
        if len(waiting) > 1:  # routes may share a model: those with work that the game needs come first, in turns
            waiting.sort(key=lambda pair: (not pair[1].has(_NEEDED), pair[1].last_turn))
        for route, queue in waiting:
            yield from self._schedule_route(route, queue)

    def is_busy(self) -> bool:
        """Work that a budget holds back for good does not count."""
        if any(client.is_working for client in self.clients):
            return True
        for route, queue in self._queue.routes.items():
            clients = self._registry.on(route)
            if client := first_not_out(clients):
                priorities = _ALL if client is clients[0] else _WHILE_OUT
                if not client.meter.affordable(SPECULATIVE_SHARE):
                    priorities &= _NEEDED
            else:
                priorities = _LIVE if any(client.may_probe(self._clock.real_s) for client in clients) else _TICKETS
            if queue.has(priorities):
                return True
        return False

    def needs_models(self) -> bool:
        return bool(self._queue or self._registry.incoming)

    def is_rate_limited(self) -> bool:
        """Some work is for a model that must pause, or has too few requests left this minute to fill its slots."""
        real_s = self._clock.real_s
        for route, queue in self._queue.routes.items():
            if queue and (client := first_not_out(self._registry.on(route))):
                wanted = min(client.spec.slots - len(client.batches), client.meter.per_minute)
                if client.meter.room(real_s) < wanted or not client.breaker.room(1, real_s):
                    return True
        return False

    def _schedule_route(self, route: Route, queue: RouteQueue) -> Batches:
        clients, priorities, real_s = self._registry.on(route), _ALL, self._clock.real_s
        for place, client in enumerate(clients):
            later = clients[place + 1 :]
            if self._gives_way(client, clients):
                priorities &= _WHILE_HELD_UP
                continue
            no_earlier_is_merely_slow = Priority.PREPARE in priorities
            if no_earlier_is_merely_slow or self._governor.step >= ThrottleStep.LIGHTER_MODEL:
                client.used_s = real_s
                client.load()
            if client.serves(real_s) or not (self._pace.is_live or client.is_out):
                yield from self._schedule_model(client, later, queue, priorities)
                if not later or self._clock.background_room(client) or not self._pace.is_live:
                    return
                priorities &= _WHILE_HELD_UP - _TICKETS
                continue
            if client.breaker.is_open:  # its probe may well be lost, so that is no ticket which another could meet
                is_covered = any(other.serves(real_s) for other in later)
                yield from self._fill(client, queue, priorities - _TICKETS if is_covered else priorities, 0.0, 1)
            priorities &= _WHILE_OUT if client.is_out else _WHILE_HELD_UP
        if all(client.is_out for client in clients):
            self._fail_stranded(route, queue, clients)

    def _schedule_model(
        self, client: ModelClient, later: list[ModelClient], queue: RouteQueue, priorities: Priorities
    ) -> Batches:
        real_s = self._clock.real_s
        if self._pace.is_live and self._governor.step >= ThrottleStep.NO_SPECULATION:
            priorities &= _NEEDED
        if self._pace.may_stop:
            if client.speeches and client.spec.keeps_context:
                # Decisions and speech share its cores. Misses get half of the time, or a cold game would silence it.
                priorities &= _TICKETS if real_s < client.speech_first_until_s else _NEEDED
            self._preempt(client, queue)
        others = [other for other in later if other.serves(real_s) and not self._gives_way(other, [other])]
        if later and queue.has(_TICKETS):
            probing = [other for other in later if other.may_probe(real_s)]
            yield from self._divert_late_tickets(client, others + probing, queue)
        other_s = min((other.each_s for other in others), default=math.inf)
        yield from self._fill(client, queue, priorities, client.each_s, self._slots(client), other_s)

    def _fill(
        self,
        client: ModelClient,
        queue: RouteQueue,
        priorities: Priorities,
        each_s: float,
        slots: int,
        other_s: float = math.inf,
    ) -> Batches:
        """Fills its free slots. It answers `slots` requests in `each_s`, and the fastest other model in `other_s`."""
        while free := client.free_slots(self._slots(client), self._clock.real_s):
            if not self._clock.background_room(client, SPECULATIVE_SHARE):
                priorities &= _NEEDED if self._clock.background_room(client) else _TICKETS
            most = self._room(client, SPECULATIVE_SHARE)
            if not (most and queue.has(priorities - _NEEDED)):
                most, priorities = self._room(client, 1.0), priorities & _NEEDED
            if not (most and queue.has(priorities)):
                return
            for request in queue.latest(Priority.EXPECTED):
                if request.expected_s < self._clock.game_s + each_s:
                    self._queue.let_go(request)
            if not (ranked := self._rank(queue, priorities, each_s, slots, other_s)):
                return
            # A server takes one cell a request. Ranking the queue for each of them would cost the tick too much.
            is_one_by_one = client.spec.max_batch == 1
            size = free if is_one_by_one else self._batch_size(client, ranked[0].decision, len(queue) / free)
            first = ranked[0]
            if first.earlier and not is_one_by_one and not self._pace.fixed_batch:  # these take the model no time
                size = client.spec.max_batch
            alike = (each for each in ranked if each.key[0] == first.key[0] and (each.earlier or not first.earlier))
            is_unawaited = first.priority is not Priority.TICKET and not self._clock.awaits_all
            if is_unawaited:
                most = min(most, self._clock.background_room(client))
            taken = list(islice(alike, int(min(most, size))))
            client.use_allowance(len(taken) * is_unawaited, self._clock.allowance_s)
            for request in taken:
                request.is_unawaited = is_unawaited
                self._queue.take(request)
            queue.last_turn = self._turns = self._turns + 1
            for requests in [[request] for request in taken] if is_one_by_one else [taken]:
                yield client, requests

    def _rank(
        self, queue: RouteQueue, priorities: Priorities, each_s: float, slots: int, other_s: float
    ) -> list[Request]:
        """The candidates for the next batch, best first."""
        now_s = self._clock.game_s
        scan = SCAN if slots < _MANY_SLOTS else min(max(slots, SCAN // 4), SCAN)

        def latest(priority: Priority) -> list[Request]:
            return queue.latest(priority, scan) if priority in priorities else []

        ticketed, missed = latest(Priority.TICKET), latest(Priority.MISS)
        audits = list(islice(queue.audits.values(), SCAN)) if Priority.AUDIT in priorities else []
        in_time = [request for request in ticketed if request.last_deadline_s >= now_s + each_s]
        if ticketed and (urgent := queue.most_urgent(now_s + each_s)) and urgent not in in_time:
            in_time.append(urgent)
        # Audits have a reserved share, or a game that keeps the model busy could never get a student.
        if audits and queue.turns_since_audit >= (_TICKET_TURNS if in_time else 1):
            queue.turns_since_audit = 0
            return audits
        queue.turns_since_audit += 1
        if in_time and (queue.ticket_turns < _TICKET_TURNS or not missed):
            queue.ticket_turns += bool(missed)
            by_deadline = sorted(in_time, key=lambda request: (request.first_deadline_s, request.wanted_s))
            for place, request in enumerate(by_deadline):
                if request.last_deadline_s < now_s + each_s * (1 + place // slots):
                    return in_time  # under overload, serving by deadline gives only answers that are nearly stale
            return by_deadline
        queue.ticket_turns = 0
        if missed:
            recently_s = now_s - 2 * each_s
            return sorted(missed, key=lambda r: (not (r.is_unsure and r.wanted_s >= recently_s), -r.wanted_s, -r.wants))
        return (
            [request for request in ticketed if request.last_deadline_s < now_s + other_s]
            or sorted(latest(Priority.EXPECTED), key=lambda r: -r.likelihood / max(r.expected_s - now_s, 1e-3))
            or audits
            or latest(Priority.BACKGROUND)
            or (queue.oldest(Priority.PREPARE) if Priority.PREPARE in priorities else [])
        )

    def _batch_size(self, client: ModelClient, decision: Decision, waiting_per_slot: float) -> int:
        if self._pace.fixed_batch:
            return self._pace.fixed_batch
        if self._is_slowed(client):
            return 1
        in_time = int(self._pace.batch_s / (client.measured_s(decision) or math.inf))
        return max(1, min(client.spec.max_batch, math.ceil(waiting_per_slot), in_time))

    def _slots(self, client: ModelClient) -> int:
        return 1 if self._is_slowed(client) else client.spec.slots

    def _is_slowed(self, client: ModelClient) -> bool:
        return client.on_device and self._governor.step >= ThrottleStep.SMALL_BATCHES

    def _room(self, client: ModelClient, share: float) -> float:
        """How many requests its budget lets leave now. Only live work has a need for a reserve of the minute's."""
        if not client.meter.is_limited:
            return math.inf
        this_minute = client.meter.room(self._clock.real_s, share if self._pace.is_live else 1.0)
        return max(min(this_minute, client.meter.affordable(share) - client.under_way), 0)

    def _gives_way(self, client: ModelClient, clients: list[ModelClient]) -> bool:
        """Whether the governor wants its work to go to a later model."""
        step = self._governor.step
        if step < ThrottleStep.LIGHTER_MODEL or not self._pace.is_live or not client.on_device:
            return False
        if step is ThrottleStep.STOPPED:
            return True
        if client is not next(each for each in clients if each.on_device):
            return False
        return any(_is_lighter(other, client) and not other.is_out for other in clients[clients.index(client) + 1 :])

    def _divert_late_tickets(self, first: ModelClient, others: list[ModelClient], queue: RouteQueue) -> Batches:
        """The tickets that the first model would miss go to another, if that can meet them."""

        def has_room(client: ModelClient) -> bool:
            return bool(client.free_slots(self._slots(client), self._clock.real_s) and self._room(client, 1.0))

        if not any(map(has_room, others)):
            return
        now_s, slots, ahead = self._clock.game_s, self._slots(first), 0
        free_in_s = self._clock.free_in_s(first, slots)
        for request in sorted(queue.latest(Priority.TICKET), key=lambda request: request.first_deadline_s):
            deadline_s = request.first_deadline_s if request.first_deadline_s >= now_s else request.last_deadline_s
            left_s, each_s = deadline_s - now_s, first.measured_s(request.decision) or first.each_s
            if left_s >= free_in_s + _MARGIN * each_s * (1 + ahead // slots):
                ahead += 1
            elif other := next((other for other in others if left_s >= other.each_s and has_room(other)), None):
                request.is_unawaited = False
                self._queue.take(request)
                yield other, [request]

    def _preempt(self, client: ModelClient, queue: RouteQueue) -> None:
        """Stops as much background work as it takes to make room for the live work that waits."""
        tickets, misses = len(queue.by_priority[Priority.TICKET]), len(queue.by_priority[Priority.MISS])
        if not (tickets or misses) or len(client.batches) < self._slots(client):
            return
        if not client.on_device:  # a request that is cut off is paid for all the same
            answered_in_s = self._clock.free_in_s(client, self._slots(client)) + _MARGIN * client.each_s
            answered_s = self._clock.game_s + answered_in_s
            tickets, misses = sum(each.first_deadline_s < answered_s for each in queue.latest(Priority.TICKET)), 0
        wanted = tickets + misses - sum(batch.is_stopping for batch in client.batches.values())
        for batch in self._background_batches(client, queue):
            # A miss has had its fallback, so it is not worth throwing away the better part of a batch.
            is_young = not batch.expected_s or 2 * (self._clock.real_s - batch.sent_s) < batch.expected_s
            if wanted > 0 and (tickets or is_young):
                wanted -= 1
                client.stop(batch)

    def _background_batches(self, client: ModelClient, queue: RouteQueue) -> Iterator[Batch]:
        """Newest first. A batch that left as live work stays so, or a stream of tickets could stop every one."""
        yielding = {Priority.BACKGROUND, Priority.PREPARE}
        if queue.has(_TICKETS):
            yielding.add(Priority.EXPECTED)
        for batch in reversed(client.batches.values()):
            if batch.is_stopping or not yielding >= {batch.priority, *(each.priority for each in batch.requests)}:
                continue
            # A decision's first batch calibrates the model for it, which its live requests would only begin again.
            live = (request for priority in _LIVE for request in queue.latest(priority))
            if client.measured_s(batch.decision) or all(request.key[0] != batch.decision._key for request in live):
                yield batch

    def _stop_abandoned(self) -> None:
        self._queue.has_abandoned = False
        for client in self.clients:
            for batch in client.batches.values():
                if all(request.status == "abandoned" for request in batch.open_requests):
                    client.stop(batch)

    def _fail_stranded(self, route: Route, queue: RouteQueue, clients: list[ModelClient]) -> None:
        """Every model on the route is out. On a decision's usual route, all but the tickets wait for one to return."""
        failure = Failure("; ".join(f"model {client.name}: {client.error}" for client in clients))
        is_usual = clients and not (route.tried or route.is_second_opinion)
        for priority in _TICKETS if is_usual else Priority:
            for request in queue.latest(priority):
                self._queue.fail(request, failure, back_off=False)


def _is_lighter(client: ModelClient, than: ModelClient) -> bool:
    """Where a size is not known, the user's order is trusted."""
    own_bytes, other_bytes = client.loaded.size_bytes, than.loaded.size_bytes
    return not (own_bytes and other_bytes) or own_bytes < other_bytes
