"""Tickets: claims on the model's own answer, good only while the moment lasts."""

import math
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import islice
from typing import Literal

from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.engine.clock import Clock
from tickmind.engine.queue import RequestQueue
from tickmind.engine.request import Priority, Request
from tickmind.engine.requester import Requester
from tickmind.errors import StateError
from tickmind.inference.model import Failure
from tickmind.lookup.lookup import Lookup
from tickmind.owner import Owner

MAX_OPEN = 100_000
_CHECKED_PER_TICK = 32
_MAX_HELD = 256
_LAST_CALL_S = 0.1

TicketStatus = Literal["pending", "ready", "taken", "stale", "cancelled", "failed"]


class Ticket:
    """A claim on one answer, from `Mind.ask`. No method blocks."""

    __slots__ = (
        "__weakref__", "_allowed", "_answer", "_cell", "_deadline_s", "_decision", "_failure", "_holder", "_insists",
        "_lookup", "_on_cancel", "_request", "_status", "_tickets", "_valid",
    )  # fmt: skip

    def __init__(
        self,
        tickets: "Tickets",
        lookup: Lookup,
        decision: Decision,
        cell: Cell,
        allowed: Allowed,
        deadline_s: float,
        valid: Callable[[], object] | None = None,
    ) -> None:
        self._tickets, self._lookup, self._decision = tickets, lookup, decision
        self._cell, self._allowed, self._deadline_s, self._valid = cell, allowed, deadline_s, valid
        self._status: TicketStatus = "pending"
        self._holder: Hashable = None
        self._insists = False
        self._request: Request | None = None
        self._answer: Answer | None = None
        self._failure: Failure | None = None
        self._on_cancel: Callable[[], None] | None = None

    def __repr__(self) -> str:
        return f"<Ticket for {self._decision.name!r}: {self._status}>"

    @property
    def status(self) -> TicketStatus:
        self._tickets.owner.check()
        if self._status == "pending":
            self._tickets.resolve_unanswered()
        if self._is_open() and (self._is_late() or (self._valid is not None and not self._valid())):
            self._tickets.close(self, "stale")
        return self._status

    def take(self, state: State | None = None) -> Answer | None:
        """The answer, once. `None` while pending, and for good once the moment has passed or `state` left the cell."""
        self._tickets.owner.check()
        if state is not None and self._is_open() and not self._covers(state):
            self._tickets.close(self, "stale")
        if self.status != "ready" or self._answer is None:
            return None
        self._tickets.close(self, "taken")
        return self._lookup.count(self._answer, waited_for=self._deadline_s == math.inf)

    def cancel(self) -> None:
        """Gives the answer up. The request is withdrawn too, unless somebody else wants it."""
        self._tickets.owner.check()
        if self._on_cancel:
            self._on_cancel()
        self._tickets.close(self, "cancelled")

    def _is_open(self) -> bool:
        return self._status in ("pending", "ready")

    def _is_late(self) -> bool:
        return not self._tickets.clock.game_s <= self._deadline_s + 1e-9  # so that a deadline of NaN has passed

    def _covers(self, state: State) -> bool:
        try:
            return self._decision._grid.locate(state) == self._cell
        except StateError:
            return False


class Tickets:
    """The open tickets. Each waits on a request, and is handed its answer."""

    def __init__(self, queue: RequestQueue, requester: Requester, clock: Clock, owner: Owner) -> None:
        self.clock, self.owner = clock, owner
        self.counts = dict.fromkeys(("taken", "stale", "cancelled", "failed"), 0)
        self.settled: deque[Ticket] = deque(maxlen=MAX_OPEN)
        """Those that have become ready or failed since the engine last returned its events."""
        self._queue, self._requester = queue, requester
        self._open: OrderedDict[Hashable, Ticket] = OrderedDict()
        self._held: dict[Request, None] = {}
        """Requests whose tickets wait for a strong model, though an unsure answer is at hand."""

    def __len__(self) -> int:
        return len(self._open)

    def open(self, ticket: Ticket, agent: Hashable) -> Ticket:
        """That ticket, which has yet to be served, or the one that is already open for the same request."""
        key, subject = ticket._decision._key, (ticket._cell, ticket._allowed)
        ticket._holder = (key, *subject) if agent is None else (key, agent)
        if earlier := self._open.get(ticket._holder):
            if (earlier._cell, earlier._allowed) == subject and earlier.status in ("pending", "ready"):
                earlier._valid = ticket._valid or earlier._valid
                if earlier._request:
                    self._queue.renew(earlier._request)
                return earlier
            self.close(earlier, "stale")
        self._open[ticket._holder] = ticket
        if len(self._open) > MAX_OPEN:
            self.close(next(iter(self._open.values())), "stale")
        return ticket

    def insist(self, lookup: Lookup, decision: Decision, cell: Cell, allowed: Allowed, state: State) -> Ticket:
        """For a caller that must have the answer or its cause. It never goes stale, and passes over a back-off."""
        ticket = Ticket(self, lookup, decision, cell, allowed, math.inf)
        ticket._insists = True
        self.serve(self.open(ticket, agent=ticket), state)
        return ticket

    def refuse(self, ticket: Ticket, agent: Hashable) -> Ticket:
        """The state was bad. It supersedes the agent's last ticket all the same."""
        if earlier := self._open.get((ticket._decision._key, agent)):
            self.close(earlier, "stale")
        self.close(ticket, "failed")
        return ticket

    def serve(self, ticket: Ticket, state: State, *, is_fresh: bool = False) -> None:
        """Hands it the answer if that is known, and else has it wait on a request."""
        lookup, cell = ticket._lookup, ticket._cell
        if answer := self._requester.known(lookup, cell, ticket._allowed):
            self.settle(ticket, replace(answer, source="model") if is_fresh and answer.source == "cache" else answer)
            return
        mask = lookup.mask_to_ask(cell, ticket._allowed)
        ticket._request = self._queue.add_miss(
            ticket._decision, cell, mask, state, deadline_s=ticket._deadline_s, insist=ticket._insists
        )
        if ticket._request:
            ticket._request.tickets[ticket] = None
        else:
            self.close(ticket, "failed")

    def settle(self, ticket: Ticket, answer: Answer | None) -> None:
        if ticket._status == "pending" and answer:
            ticket._answer, ticket._status = answer, "ready"
            self.settled.append(ticket)
        elif ticket._status == "pending":
            self.close(ticket, "failed")

    def resolve(self, request: Request, *, is_fresh: bool = True) -> None:
        """Its answer has become known; if not `is_fresh`, from the store."""
        if not request.tickets:
            return
        self._held.pop(request, None)
        if request.status == "waiting" and request.priority is Priority.TICKET:  # for a second opinion
            self._held[request] = None
            if len(self._held) > _MAX_HELD:
                self._serve_all(next(iter(self._held)))
        else:
            self._serve_all(request, is_fresh=is_fresh)

    def serve_by_rules(self, lookup: Lookup) -> None:
        """It has new ones. The requests that they make needless are withdrawn."""
        for request in self._queue.waiting():
            if request.key[0] != lookup.decision._key:
                continue
            for ticket in request.tickets:
                if answer := lookup.rules.apply(ticket._cell, ticket._allowed).answer:
                    self.settle(ticket, answer)
            is_awaited = any(ticket._status == "pending" for ticket in request.tickets)
            if lookup.rules.settle(request.cell) and not is_awaited and request.floor is not Priority.AUDIT:
                self._queue.cancel(request)

    def resolve_unanswered(self) -> None:
        while self._queue.unanswered:
            request = self._queue.unanswered.pop(0)
            if request.route.is_second_opinion:  # the first opinion will do
                self._serve_all(request)
            for ticket in self._detach(request):
                ticket._failure = request.failure
                self.close(ticket, "stale" if ticket._is_late() else "failed")

    def release_held(self) -> None:
        """A ticket that is about to run out takes the unsure answer."""
        for request in list(self._held):
            last_call_s = self.clock.game_s + max(_LAST_CALL_S, 2 * self.clock.step_s)
            if request.first_deadline_s <= last_call_s or not request.tickets:
                self._serve_all(request)

    def expire(self) -> None:
        """Looks at a few in turn, and closes those that ran out with nobody watching."""
        for ticket in list(islice(self._open.values(), _CHECKED_PER_TICK)):
            if ticket._is_late():
                self.close(ticket, "stale")
            else:
                self._open.move_to_end(ticket._holder)

    def cancel_all(self) -> None:
        for ticket in list(self._open.values()):
            self.close(ticket, "cancelled")

    def cancel_pending(self) -> None:
        for ticket in [each for each in self._open.values() if each._request]:
            self.close(ticket, "cancelled")
        self._held.clear()

    def close(self, ticket: Ticket, status: TicketStatus) -> None:
        if not ticket._is_open():
            return
        ticket._status, ticket._valid = status, None
        self.counts[status] += 1
        if ticket._answer is None and status != "cancelled" and ticket._deadline_s != math.inf:
            ticket._lookup.unanswered_tickets += 1
        if status == "failed":
            self.settled.append(ticket)
        if self._open.get(ticket._holder) is ticket:
            del self._open[ticket._holder]
        ticket._holder = None  # one that insists is its own holder, which only the garbage collector could free
        if request := ticket._request:
            ticket._request = None
            del request.tickets[ticket]
            self._queue.withdraw(request, is_cancelled=status == "cancelled")

    def _serve_all(self, request: Request, *, is_fresh: bool = True) -> None:
        for ticket in self._detach(request):
            if ticket._is_late():
                self.close(ticket, "stale")
                continue
            self.serve(ticket, request.state, is_fresh=is_fresh)
            if ticket._request and ticket._request.key == request.key:  # the answer would not reach it next time either
                ticket._failure = request.failure
                self.close(ticket, "failed")

    def _detach(self, request: Request) -> list[Ticket]:
        self._held.pop(request, None)
        tickets, request.tickets = list(request.tickets), {}
        for ticket in tickets:
            ticket._request = None
        return tickets
