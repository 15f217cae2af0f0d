"""Which model gets which question: the first that is healthy and in time, within its budget and the governor's step."""

import math
from collections.abc import Iterator
from enum import Enum, auto
from functools import partial

from tickmind.decision.decision import Decision
from tickmind.engine.arrivals import Arrivals
from tickmind.engine.budget import SPECULATIVE_SHARE
from tickmind.engine.governor import Governor, Throttle
from tickmind.engine.lane import Flight, Lane
from tickmind.engine.lineup import Lineup
from tickmind.engine.order import Offer, Order
from tickmind.engine.question import Route, Tier
from tickmind.engine.queue import Queue

LIVE_BATCH_S = 0.25
"""How long a batch may keep the model, and so about the longest that a new question waits behind one."""
_BLOCKED_BATCH_S = 8.0
_LOCKSTEP_BATCH = 4
_MARGIN = 1.2  # on a model's usual time, before it is trusted with a deadline

_ALL = frozenset(Tier)
_TICKETED = frozenset([Tier.TICKETED])
_LIVE = _TICKETED | {Tier.MISSED}
_NEEDED = _LIVE | {Tier.AUDITED}
_WHILE_HELD_UP = _LIVE | {Tier.EXPECTED}
"""What a model takes over from an earlier one. The rest is for the student, which learns from the first alone."""
_WHILE_OUT = _WHILE_HELD_UP | {Tier.EXPLORED}


class Mode(Enum):
    """In all but the first, a model that is loading or pausing is waited for, and not passed over."""

    LIVE = auto()
    POLLED = auto()
    """In a call that blocks for a while."""
    BLOCKED = auto()
    """In one that blocks to the end, so no new question can come."""
    LOCKSTEP = auto()


class Router:
    def __init__(self, queue: Queue, lineup: Lineup, arrivals: Arrivals, governor: Governor) -> None:
        self._queue, self._lineup, self._arrivals, self._governor = queue, lineup, arrivals, governor
        self._real_s, self._mode = 0.0, Mode.LIVE
        self._turns = 0

    @property
    def has_work(self) -> bool:
        """Work that a budget holds back for good does not count."""
        for route, order in self._queue.orders.items():
            lanes = self._lineup.lanes(route)
            if lane := next((lane for lane in lanes if not lane.is_out), None):
                tiers = _ALL if lane is lanes[0] else _WHILE_OUT
                if order.has(tiers if lane.meter.affordable(SPECULATIVE_SHARE) else tiers & _NEEDED):
                    return True
            elif order.has(_LIVE if any(lane.may_probe(self._real_s) for lane in lanes) else _TICKETED):
                return True
        return False

    def dispatch(self, real_s: float, mode: Mode) -> None:
        """Routes may share a model. Those with work that the game needs come first, and take turns."""
        self._real_s, self._mode = real_s, mode
        if self._queue.news_of_flights and mode is not Mode.LOCKSTEP:
            self._stop_cancelled()
        waiting = [pair for pair in self._queue.orders.items() if pair[1]]
        if len(waiting) > 1:
            waiting.sort(key=lambda pair: (not pair[1].has(_NEEDED), pair[1].last_turn))
        for route, order in waiting:
            self._serve(route, order)

    def _serve(self, route: Route, order: Order) -> None:
        lanes, tiers = self._lineup.lanes(route), _ALL
        for place, lane in enumerate(lanes):
            later = lanes[place + 1 :]
            if self._gives_way(lane, lanes):
                tiers &= _WHILE_HELD_UP
                continue
            if Tier.EXPLORED in tiers or self._governor.step >= Throttle.LIGHTER_MODEL:  # no earlier one is merely slow
                lane.used_s = self._real_s
                lane.load()
            if lane.serves(self._real_s) or (self._mode is not Mode.LIVE and not lane.is_out):
                return self._supply(lane, later, order, tiers)
            if lane.breaker.is_open:  # its probe may well be lost, so it is no ticket that another could meet
                covered = any(other.serves(self._real_s) for other in later)
                self._feed(lane, order, Offer(0.0, 1, tiers - {Tier.TICKETED} if covered else tiers))
            tiers &= _WHILE_OUT if lane.is_out else _WHILE_HELD_UP
        if all(lane.is_out for lane in lanes):
            cause = "; ".join(f"model {lane.name}: {lane.error}" for lane in lanes)
            for tier in Tier if route.past or route.doubted or not lanes else [Tier.TICKETED]:
                for question in order.latest(tier):
                    self._arrivals.strand(question, cause)
        return None

    def _gives_way(self, lane: Lane, lanes: list[Lane]) -> bool:
        step = self._governor.step
        if step < Throttle.LIGHTER_MODEL or self._mode is not Mode.LIVE or not lane.kind.on_device:
            return False
        if step is Throttle.STOPPED:
            return True
        if lane is not next(each for each in lanes if each.kind.on_device):
            return False
        return any(_is_lighter(other, lane) and not other.is_out for other in lanes[lanes.index(lane) + 1 :])

    def _supply(self, lane: Lane, later: list[Lane], order: Order, tiers: frozenset[Tier]) -> None:
        if self._governor.step >= Throttle.NO_SPECULATION and self._mode is Mode.LIVE:
            tiers &= _NEEDED
        if lane.speeches and lane.kind.remembers and self._mode is not Mode.LOCKSTEP:
            # Decisions and speech share its cores. Misses get half of the time, or a cold game would strike it dumb.
            tiers &= _TICKETED if self._real_s < lane.talk_first_until_s else _NEEDED
        if self._mode is not Mode.LOCKSTEP:
            self._interrupt(lane, order)
        rivals = [other for other in later if other.serves(self._real_s) and not self._gives_way(other, [other])]
        if later and order.tiers[Tier.TICKETED]:
            self._rescue(lane, rivals + [other for other in later if other.may_probe(self._real_s)], order)
        rival_s = min((other.each_s for other in rivals), default=math.inf)
        self._feed(lane, order, Offer(lane.each_s, self._slots(lane), tiers, rival_s))

    def _feed(self, lane: Lane, order: Order, offer: Offer) -> None:
        while jobs := lane.free_slots(self._slots(lane), self._real_s):
            if not (most := self._allowance(lane, SPECULATIVE_SHARE)) or not order.has(offer.tiers - _NEEDED):
                most, offer = self._allowance(lane, 1.0), offer._replace(tiers=offer.tiers & _NEEDED)
            if not (most and order.has(offer.tiers)):
                return
            if not (taken := self._queue.take(order, offer, partial(self._room, lane, order, jobs, most))):
                return
            order.last_turn = self._turns = self._turns + 1
            # A server takes one question a request. Ranking the queue for each of them would cost the tick too much.
            for batch in [[question] for question in taken] if lane.kind.most_at_once == 1 else [taken]:
                lane.send(batch, self._queue.now_s, self._real_s)

    def _room(self, lane: Lane, order: Order, jobs: int, most: float, decision: Decision) -> int:
        return int(min(most, jobs if lane.kind.most_at_once == 1 else self._batch_size(lane, order, jobs, decision)))

    def _batch_size(self, lane: Lane, order: Order, jobs: int, decision: Decision) -> int:
        if self._mode is Mode.LOCKSTEP:
            return _LOCKSTEP_BATCH
        if lane.kind.on_device and self._governor.step >= Throttle.SMALL_BATCHES:
            return 1
        batch_s = _BLOCKED_BATCH_S if self._mode is Mode.BLOCKED else LIVE_BATCH_S
        in_time = int(batch_s / (lane.measured_s(decision) or math.inf))
        return max(1, min(lane.kind.most_at_once, math.ceil(len(order) / jobs), in_time))

    def _slots(self, lane: Lane) -> int:
        return 1 if lane.kind.on_device and self._governor.step >= Throttle.SMALL_BATCHES else lane.kind.slots

    def _allowance(self, lane: Lane, share: float) -> float:
        """How many questions its budget lets leave now. Only live work has a need for a reserve of requests."""
        if not lane.meter.is_limited:
            return math.inf
        in_time = lane.meter.room(self._real_s, share if self._mode is Mode.LIVE else 1.0)
        return max(min(in_time, lane.meter.affordable(share) - lane.under_way), 0)

    def _rescue(self, first: Lane, rivals: list[Lane], order: Order) -> None:
        """Sends to the others the tickets that the first model would miss, if they can meet them."""

        def has_room(lane: Lane) -> bool:
            return bool(lane.free_slots(self._slots(lane), self._real_s) and self._allowance(lane, 1.0))

        now_s, slots, ahead = self._queue.now_s, self._slots(first), 0
        free_in_s = first.free_in_s(slots, self._real_s)
        if self._mode is Mode.LOCKSTEP and len(first.flights) >= slots:
            free_in_s = next(iter(first.flights.values())).due_s - now_s
        for question in (
            sorted(order.latest(Tier.TICKETED), key=lambda q: q.due_s) if any(map(has_room, rivals)) else ()
        ):
            left_s = (question.due_s if question.due_s >= now_s else question.until_s) - now_s
            each_s = first.measured_s(question.decision) or first.each_s
            if left_s >= free_in_s + _MARGIN * each_s * (1 + ahead // slots):
                ahead += 1
            elif lane := next((lane for lane in rivals if left_s >= lane.each_s and has_room(lane)), None):
                self._queue.take_out(question)
                lane.send([question], now_s, self._real_s)

    def _interrupt(self, lane: Lane, order: Order) -> None:
        """Stops as much background work as it takes to make room for the live work that waits."""
        tickets, misses = len(order.tiers[Tier.TICKETED]), len(order.tiers[Tier.MISSED])
        if not (tickets or misses) or len(lane.flights) < self._slots(lane):
            return
        if not lane.kind.on_device:  # a request that is cut off is paid for all the same
            answered_in_s = lane.free_in_s(self._slots(lane), self._real_s) + _MARGIN * lane.each_s
            tickets = sum(q.due_s < self._queue.now_s + answered_in_s for q in order.latest(Tier.TICKETED))
            misses = 0
        wanted = tickets + misses - sum(flight.stopping for flight in lane.flights.values())
        for flight in self._in_the_background(lane, order):
            # A miss has had its fallback, so it is not worth throwing away the better part of a job.
            if wanted > 0 and (
                tickets or 2 * (self._real_s - flight.sent_s) < flight.expected_s or not flight.expected_s
            ):
                wanted -= 1
                lane.stop(flight)

    def _in_the_background(self, lane: Lane, order: Order) -> Iterator[Flight]:
        """Newest first. A job that left as live work stays so, or a stream of tickets could stop every one."""
        yielding = (
            (Tier.EXPECTED, Tier.LATE, Tier.EXPLORED) if order.tiers[Tier.TICKETED] else (Tier.LATE, Tier.EXPLORED)
        )
        for flight in reversed(lane.flights.values()):
            if flight.tier in yielding and not flight.stopping and all(q.tier in yielding for q in flight.questions):
                decision = flight.questions[0].decision
                live = (q for tier in _LIVE for q in order.latest(tier))
                # A decision's first job calibrates the model for it, which its live questions would only begin again.
                if lane.measured_s(decision) or all(question.key[0] != decision._key for question in live):
                    yield flight

    def _stop_cancelled(self) -> None:
        self._queue.news_of_flights = False
        for lane in self._lineup.all:
            for flight in lane.flights.values():
                if all(question.cancelled for question in flight.open_questions):
                    lane.stop(flight)


def _is_lighter(lane: Lane, than: Lane) -> bool:
    """Where a size is not known, the user's order is trusted."""
    return not (lane.size_bytes and than.size_bytes) or lane.size_bytes < than.size_bytes
