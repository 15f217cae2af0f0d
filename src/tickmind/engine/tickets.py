"""Tickets: claims on the model's own answer, good only while the moment lasts."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import islice
from typing import Literal, Protocol

from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.engine.question import Key, Route
from tickmind.engine.queue import Queue
from tickmind.errors import StateError
from tickmind.inference.model import Failure
from tickmind.owner import Owner

MAX_OPEN = 100_000
_SWEEP = 32

Status = Literal["pending", "ready", "taken", "stale", "cancelled", "failed"]


class Knowledge(Protocol):
    """What is known of one decision. It keeps this package from importing its sibling `reflex`."""

    def known(self, cell: Cell, allowed: Allowed) -> Answer | None: ...

    def mask_to_ask(self, cell: Cell, allowed: Allowed) -> Allowed: ...

    def count(self, answer: Answer, *, waited_for: bool) -> Answer: ...

    def miss(self) -> None: ...


class Ticket:
    """A claim on one answer, from `Mind.ask`. No method blocks."""

    __slots__ = (
        "__weakref__", "_allowed", "_answer", "_cell", "_deadline_s", "_decision", "_desk", "_failure",
        "_holder", "_knowledge", "_number", "_question", "_state", "_status", "_valid",
    )  # fmt: skip

    def __init__(
        self,
        desk: "Desk",
        knowledge: Knowledge,
        decision: Decision,
        cell: Cell,
        allowed: Allowed,
        deadline_s: float,
        valid: Callable[[], object] | None,
    ) -> None:
        self._desk, self._knowledge, self._decision = desk, knowledge, decision
        self._cell, self._allowed, self._deadline_s, self._valid = cell, allowed, deadline_s, valid
        self._status: Status = "pending"
        self._holder: Hashable = None
        self._state: State = {}
        self._question: Key | None = None
        self._answer: Answer | None = None
        self._failure: Failure | None = None
        self._number: int | None = None
        """In a recording."""

    def __repr__(self) -> str:
        return f"<Ticket for {self._decision.name!r}: {self._status}>"

    @property
    def status(self) -> Status:
        self._desk.owner.check()
        if self._is_open() and (self._is_late() or (self._valid is not None and not self._valid())):
            self._desk.close(self, "stale")
        return self._status

    def take(self, state: State | None = None) -> Answer | None:
        """The answer, once. `None` while pending, and for good once the moment has passed or `state` left the cell."""
        self._desk.owner.check()
        if state is not None and self._is_open() and not self._covers(state):
            self._desk.close(self, "stale")
        if self.status != "ready" or self._answer is None:
            return None
        self._desk.close(self, "taken")
        return self._knowledge.count(self._answer, waited_for=self._deadline_s == math.inf)

    def cancel(self) -> None:
        """Gives the answer up. The question is withdrawn too, unless somebody else wants it."""
        self._desk.owner.check()
        if self._number is not None:
            self._desk.note("cancelled a ticket")
        self._desk.close(self, "cancelled")

    def _is_open(self) -> bool:
        return self._status in ("pending", "ready")

    def _is_late(self) -> bool:
        return not self._desk.queue.now_s <= self._deadline_s + 1e-9  # so that a deadline of NaN has passed

    def _covers(self, state: State) -> bool:
        try:
            return self._decision._grid.locate(state) == self._cell
        except StateError:
            return False


class Desk:
    """Issues tickets, and hands each its answer."""

    def __init__(self, route_of: Callable[[Decision], Route | None]) -> None:
        self.queue = Queue(route_of, on_drop=lambda key: self.fail(key, Failure("the queue was full")))
        self.counts = dict.fromkeys(("taken", "stale", "cancelled", "failed"), 0)
        self._open: OrderedDict[Hashable, Ticket] = OrderedDict()
        self._waiting: dict[Key, dict[Ticket, None]] = {}
        self.owner = Owner()
        self.on_settled: Callable[[Ticket], None] | None = None
        """Is told of each that becomes ready or fails."""
        self.note: Callable[[str], None] = lambda deed: None
        """A recording or a replay steps in here."""
        self.prompter: Callable[[], None] | None = None
        """In a replay, it settles the tickets, and nothing is looked up or asked."""

    def __len__(self) -> int:
        return len(self._open)

    def insist(self, knowledge: Knowledge, decision: Decision, cell: Cell, allowed: Allowed, state: State) -> Ticket:
        """A ticket that never goes stale, and that no other replaces."""
        ticket = Ticket(self, knowledge, decision, cell, allowed, math.inf, None)
        return self.issue(ticket, state, agent=ticket)

    def issue(self, ticket: Ticket, state: State, agent: Hashable) -> Ticket:
        """That ticket, or the one that is already open for the same question."""
        question = ticket._cell, ticket._allowed
        ticket._holder = (ticket._decision._key, agent) if agent is not None else (ticket._decision._key, *question)
        if earlier := self._open.get(ticket._holder):
            if (earlier._cell, earlier._allowed) == question and earlier.status in ("pending", "ready"):
                earlier._valid = ticket._valid or earlier._valid
                if earlier._question:
                    self.queue.touch(earlier._question)
                return earlier
            self.close(earlier, "stale")
        self._open[ticket._holder] = ticket
        if len(self._open) > MAX_OPEN:
            self.close(next(iter(self._open.values())), "stale")
        ticket._state = state
        if self.prompter:
            self.prompter()
        else:
            self._serve(ticket, fresh=False)
        return ticket

    def settle(self, ticket: Ticket, answer: Answer | None) -> None:
        if ticket._status == "pending" and answer:
            ticket._answer, ticket._status = answer, "ready"
            if self.on_settled:
                self.on_settled(ticket)
        elif ticket._status == "pending":
            self.close(ticket, "failed")

    def refuse(self, ticket: Ticket, agent: Hashable) -> Ticket:
        """The state was bad. It is the agent's next question all the same."""
        if earlier := self._open.get((ticket._decision._key, agent)):
            self.close(earlier, "stale")
        self.close(ticket, "failed")
        return ticket

    def answer(self, key: Key, *, fresh: bool = True) -> None:
        """The answer to that question has just become known; if not `fresh`, from the store."""
        for ticket in self._waiting.pop(key, ()):
            ticket._question = None
            if ticket._is_late():
                self.close(ticket, "stale")
            else:
                self._serve(ticket, fresh=fresh)
                if ticket._question == key:  # the answer did not reach it, and would not the next time either
                    self.close(ticket, "failed")

    def fail(self, key: Key, failure: Failure) -> None:
        for ticket in self._waiting.pop(key, ()):
            ticket._question, ticket._failure = None, failure
            self.close(ticket, "stale" if ticket._is_late() else "failed")

    def cancel_all(self) -> None:
        for ticket in list(self._open.values()):
            self.close(ticket, "cancelled")

    def sweep(self) -> None:
        """Looks at a few tickets in turn, and closes those that ran out with nobody watching."""
        for ticket in list(islice(self._open.values(), _SWEEP)):
            if ticket._is_late():
                self.close(ticket, "stale")
            else:
                self._open.move_to_end(ticket._holder)

    def close(self, ticket: Ticket, status: Status) -> None:
        if not ticket._is_open():
            return
        ticket._status, ticket._valid = status, None
        self.counts[status] += 1
        if ticket._answer is None and status != "cancelled" and ticket._deadline_s != math.inf:
            ticket._knowledge.miss()
        if self.on_settled and status == "failed":
            self.on_settled(ticket)
        if self._open.get(ticket._holder) is ticket:
            del self._open[ticket._holder]
        if (key := ticket._question) is not None:
            del self._waiting[key][ticket]
            if last := not self._waiting[key]:
                del self._waiting[key]
            self.queue.withdraw(key, last_ticket=last, cancelled=status == "cancelled")

    def _serve(self, ticket: Ticket, *, fresh: bool) -> None:
        knowledge, decision, cell = ticket._knowledge, ticket._decision, ticket._cell
        if answer := knowledge.known(cell, ticket._allowed):
            self.settle(ticket, replace(answer, source="model") if fresh and answer.source == "cache" else answer)
            return
        mask = knowledge.mask_to_ask(cell, ticket._allowed)
        ticket._state = decision._grid.copy(ticket._state)
        if self.queue.want(decision, cell, mask, ticket._state, ticket._deadline_s):
            ticket._question = key = decision._key, cell, mask
            self._waiting.setdefault(key, {})[ticket] = None
        else:
            self.close(ticket, "failed")
