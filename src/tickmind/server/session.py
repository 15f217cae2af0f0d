"""One WebSocket client. It is fed frames and times, and leaves its frames in an outbox."""

from collections import ChainMap, deque
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, NamedTuple

import msgspec

from tickmind.decision.checks import shown
from tickmind.decision.decision import Decision
from tickmind.decision.file import parse_text, read_arguments
from tickmind.decision.grid import State
from tickmind.engine.governor import read_level
from tickmind.engine.tickets import Ticket
from tickmind.errors import TickmindError
from tickmind.mind import Mind, server_interface
from tickmind.policy.file import with_integers
from tickmind.search.jobs import Lore
from tickmind.server import limits
from tickmind.server import messages as m
from tickmind.server.conversations import ClientConversations
from tickmind.server.follower import Follower, state_of, take_report
from tickmind.server.limits import Rate, Refusal, check_room, check_size

_AGENTS = count()
_BACKLOG_BYTES = 256_000  # while more is unread, changes to a policy pile up as cells and not as messages


class _OpenTicket(NamedTuple):
    ticket: Ticket
    decision: Decision
    state: State
    allowed: m.Allowed
    deadline_s: float
    """On the client's own clock."""


class Session:
    def __init__(
        self,
        mind: Mind,
        decisions: Mapping[str, Decision],
        lore_files: Mapping[str, Lore],
        rate: Rate,
        wake: Callable[[], None],
        is_guest: bool,
        knows_rules: bool,
    ) -> None:
        """`wake` is called when the outbox has something new. A guest's heat says nothing of this machine's."""
        self.outbox: deque[bytes] = deque()
        self.unread_bytes = self.messages = self.refused = 0
        self.unspent_s: float | None = None
        """Game time that it has reported since this was last taken; `None` if it never has."""
        self._mind, self._rate, self._wake, self._is_guest = mind, rate, wake, is_guest
        self._engine, self._knows_rules = server_interface(mind), knows_rules
        self._now_s = 0.0
        self._own: dict[str, Decision] = {}
        self._decisions = ChainMap(self._own, dict(decisions))
        self._followers: dict[str, Follower] = {}
        self._prepared: set[str] = set()
        self._tickets: dict[str, _OpenTicket] = {}
        self._conversations = ClientConversations(mind, lore_files, self.send)

    def receive(self, frame: bytes, now_s: float) -> None:
        self.messages += 1
        try:
            self._rate.check(now_s)
            self._take(m.decode(m.MESSAGES, frame))
        except (Refusal, TickmindError) as error:
            self._refuse(error, m.id_in(frame))

    def send(self, type: str, **fields: Any) -> None:
        frame = msgspec.json.encode({"type": type, **fields})
        try:
            check_size(len(frame))
        except Refusal as error:
            return self._refuse(Refusal(413, f"the server's {type} is left out: {error}"), fields.get("id"))
        self.outbox.append(frame)
        self.unread_bytes += len(frame)
        return self._wake()

    def next_frame(self) -> bytes:
        self.unread_bytes -= len(frame := self.outbox.popleft())
        return frame

    def interests(self) -> set[str]:
        """The keys of the decisions that it follows, or has had prepared."""
        return {self._decisions[name]._key for name in (*self._followers, *self._prepared)}

    def advance(self, real_s: float) -> None:
        """Passes on what the mind's last tick brought."""
        if self.unspent_s is None:
            self._now_s += real_s
        for id, entry in [pair for pair in self._tickets.items() if pair[1].ticket.status != "pending"]:
            if entry.ticket.status == "stale" and self._now_s <= entry.deadline_s:  # by another client's clock
                self._ask(id, entry.decision, entry.state, entry.allowed, entry.deadline_s)
            else:
                self._settle(id)
        self._conversations.advance()
        if self.unread_bytes < _BACKLOG_BYTES:
            for follower in self._followers.values():
                follower.send_changes()

    def leave(self) -> None:
        for entry in self._tickets.values():
            entry.ticket.cancel()
        for follower in self._followers.values():
            follower.leave()
        self._conversations.leave()
        self._engine.throttle(self, None)

    def _take(self, message: m.Message) -> None:
        mind = self._mind
        match message:
            case m.Tick(dt):
                self.unspent_s = (self.unspent_s or 0.0) + dt
                self._now_s += dt
            case m.Decide(id, name, questions):
                decision = find(self._decisions, name)
                self.send(
                    "answers", id=id, answers=[mind.decide(decision, q.state, allowed=q.allowed) for q in questions]
                )
            case m.Report(name):
                take_report(mind, find(self._decisions, name), message, self._followers.get(name))
            case m.Ask(id=id):
                self._cancel(id)
                check_room(len(self._tickets), limits.MAX_TICKETS, "open tickets")
                self._ask(id, *self._subject(message), message.allowed, self._now_s + message.within)
            case m.Expect():
                mind.expect(*self._subject(message), within=message.within, likelihood=message.likelihood)
            case m.Prepare(name, max_cells):
                mind.prepare(find(self._decisions, name), max_cells=max_cells)
                self._prepared.add(name)
            case m.Cancel(id):
                self._cancel(id)
            case m.Define():
                decision = _defined(message)
                check_room(len(self._own.keys() - {decision.name}), limits.MAX_DECISIONS, "decisions")
                self._own[decision.name] = decision
                self._follow(decision)
            case m.Follow(name):
                self._follow(find(self._decisions, name))
            case m.Throttle(level):
                level = read_level(level)
                if not self._is_guest:
                    self._engine.throttle(self, level)
            case _:
                self._conversations.take(message)

    def _follow(self, decision: Decision) -> None:
        if earlier := self._followers.get(decision.name):
            earlier.leave()
        self._followers[decision.name] = Follower(decision, self._engine, self.send, knows_rules=self._knows_rules)

    def _subject(self, message: m.About) -> tuple[Decision, State]:
        decision = find(self._decisions, message.decision)
        if message.state is not None and message.cell is None:
            return decision, message.state
        if message.state is None and message.cell is not None:
            return decision, state_of(decision, message.cell, message.texts or ())
        raise Refusal(400, "the message needs a state or a cell, and not both")

    def _ask(self, id: str, decision: Decision, state: State, allowed: m.Allowed, deadline_s: float) -> None:
        ticket = self._mind.ask(
            decision,
            state,
            within=deadline_s - self._now_s,
            agent=next(_AGENTS),  # or two who ask about one cell would share a ticket, which only one can take
            valid=lambda: self._now_s <= deadline_s,
            allowed=allowed,
        )
        self._tickets[id] = _OpenTicket(ticket, decision, state, allowed, deadline_s)
        if ticket.status != "pending":
            self._settle(id)

    def _settle(self, id: str) -> None:
        ticket = self._tickets.pop(id).ticket
        answer = ticket.take()
        self.send("answer", id=id, status="ready" if answer else ticket.status, answer=answer)

    def _cancel(self, id: str) -> None:
        if entry := self._tickets.pop(id, None):
            entry.ticket.cancel()
        self._conversations.cancel(id)

    def _refuse(self, error: Exception, id: str | None) -> None:
        self.refused += 1
        self.send("error", status=error.status if isinstance(error, Refusal) else 400, message=str(error), id=id)


def find(decisions: Mapping[str, Decision], name: str) -> Decision:
    if name not in decisions:
        raise Refusal(404, f"there is no decision {shown(name)}; the server has {shown(sorted(decisions))}")
    return decisions[name]


def _defined(message: m.Define) -> Decision:
    if (message.toml is None) == (message.definition is None):
        raise Refusal(400, "define needs a definition or toml, and not both")
    table = with_integers(message.definition) if message.toml is None else parse_text(message.toml)
    return Decision(**read_arguments(table, message.decision))
