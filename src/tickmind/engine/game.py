"""The engine as a game calls it. Every call whose result can depend on a model passes through here."""

import math
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.dialogue.conversations import ReplyUnderWay
from tickmind.dialogue.reply import Reply
from tickmind.engine.clock import Wait
from tickmind.engine.engine import Engine
from tickmind.engine.requester import Requester
from tickmind.engine.tickets import Ticket
from tickmind.errors import ModelError
from tickmind.inference.choice import Model
from tickmind.lookup.batch import Call
from tickmind.lookup.lookup import Lookup
from tickmind.worker.host import POLL_S

_POLLING_S = 1.0  # a shorter wait is a look at the progress, and does not lift a paid model's allowance
_ASKED_AT_ONCE = 128


class GameInterface(Requester):
    """`decide`, `decide_many` and `expect` are the requester's own."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine.queue, engine.clock)
        self.engine = engine

    def step(self, dt: float, wait: Wait | None = None) -> None:
        self.engine.step(dt, wait)

    def ask(self, ticket: Ticket, state: State, agent: Hashable) -> Ticket:
        """That ticket, or the one that is already open for the same request."""
        tickets = self.engine.tickets
        opened = tickets.open(ticket, agent)
        if opened is ticket:
            tickets.serve(ticket, state)
        if opened._status == "pending" and not self.engine.registry.serving(ticket._decision):
            tickets.close(opened, "failed")
        return opened

    def start_reply(self, given: Sequence[str], reply: Reply, begin: Callable[[], ReplyUnderWay]) -> ReplyUnderWay:
        """`given` is the player's line, and then all else that the game has given."""
        return begin()

    def ask_and_wait(self, lookup: Lookup, decision: Decision, calls: Sequence[tuple[Cell, State]]) -> list[Answer]:
        self._get_ready(lookup)
        tickets = self._await_all(lookup, decision, {(cell, None): state for cell, state in calls})
        return [
            tickets[cell, None]._answer or lookup.fall_back(decision, state, lookup.rules.narrow(cell, None))
            for cell, state in calls
        ]

    def await_misses(self, lookup: Lookup, decision: Decision, calls: Iterable[Call]) -> None:
        """Blocks until the lookup knows the model's answer to each. Raises if the model fails on one."""
        if not self.engine.registry.clients_for(decision):
            return
        self._get_ready(lookup)
        misses = {
            (cell, allowed): state
            for cell, allowed, state in calls
            if lookup.is_outdated(cell) or not lookup.known(cell, allowed)
        }
        for ticket in self._await_all(lookup, decision, misses).values():
            if ticket._failure and not ticket._failure.is_refusal:
                raise ModelError(f"{decision.name}: {ticket._failure.cause}")

    def await_rechecks(self, lookup: Lookup) -> None:
        """A call that blocks is not answered from the store before the model has confirmed that, unless it is out."""
        clients = self.engine.registry.clients_for(lookup.decision)
        while self.engine.learning.rechecks.doubts_store(lookup) and clients and not clients[0].is_out:
            self.step(0.0, Wait(for_all=True))

    def wait(self, timeout_s: float | None) -> bool:
        deadline_s = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        is_blocking = timeout_s is None or timeout_s >= _POLLING_S
        while True:
            wait_s = min(POLL_S, max(deadline_s - time.monotonic(), 0.0))
            self.step(0.0, Wait(wait_s, to_the_end=timeout_s is None, for_all=is_blocking))
            self.engine.router.require_usual()
            self.engine.work_ahead(wait_s)
            if not self.engine.is_busy:
                return True
            if time.monotonic() >= deadline_s:
                return False

    def prepare(self, lookup: Lookup, max_cells: int) -> None:
        self.engine.preparation.add(lookup, max_cells)

    def reset(self) -> None:
        self.engine.conversations.stop_all()
        self.engine.tickets.cancel_all()
        self.engine.queue.reset()
        self.engine.predictor.reset()

    def forget(self, decision: Decision) -> None:
        self.engine.learning.forget(decision, ["", *(client.name for client in self.engine.registry.all)])
        for lookup in self.engine.lookups.with_prompt_of(decision):
            lookup.adopt(None)
            self.engine.readings.review(lookup, afresh=True)

    def swap(self, models: list[Model]) -> None:
        registry = self.engine.registry
        in_use = {*registry.usual, *registry.strong}
        self.engine.learning.open_store(client for client in registry.swap(models) if client not in in_use)

    def note_reading(self, lookup: Lookup) -> None:
        """The game is about to look at its rules. The engine has no use for that."""

    def note_days(self, days: list[dict[str, Any]]) -> None:
        """A crowd has ended those days of its ledger. The engine has no use for them."""

    def stats(self) -> dict[str, Any]:
        return self.engine.stats() | {"recording": None, "replay": None}

    def close(self) -> None:
        self.engine.close()

    def _get_ready(self, lookup: Lookup) -> None:
        """Blocks until the store is loaded and confirmed, and the prompt is read."""
        self.engine.load_store(None)
        self.engine.learning.align(lookup)
        while self.engine.readings.is_awaited(lookup):
            self.step(0.0, Wait(for_all=True))
        self.await_rechecks(lookup)

    def _await_all(
        self, lookup: Lookup, decision: Decision, states: Mapping[tuple[Cell, Allowed], State]
    ) -> dict[tuple[Cell, Allowed], Ticket]:
        engine, outdated = self.engine, dict[Cell, Answer]()
        tickets: dict[tuple[Cell, Allowed], Ticket] = {}
        waiting = iter(states)
        try:
            while some := list(islice(waiting, _ASKED_AT_ONCE)):
                for cell, allowed in some:
                    if answer := lookup.drop_if_outdated(cell):
                        outdated[cell] = answer
                    tickets[cell, allowed] = engine.tickets.insist(
                        lookup, decision, cell, allowed, states[cell, allowed]
                    )
                for key in some:
                    self._await(tickets[key])
        finally:
            for ticket in tickets.values():
                engine.tickets.close(ticket, "taken" if ticket._answer else "cancelled")
            for cell, answer in outdated.items():
                if cell not in lookup.cache.answers:  # the game is still better off with it than with the fallback
                    lookup.cache.put(cell, answer, engine.clock.game_s)
        return tickets

    def _await(self, ticket: Ticket) -> None:
        while ticket._status == "pending":
            self.engine.router.require(ticket._decision)
            self.step(0.0, Wait())
        if ticket._answer is None:
            self.engine.router.require(ticket._decision)
        if ticket._failure and ticket._failure.lasting and not ticket._failure.is_refusal:
            raise ModelError(f"{ticket._decision.name}: {ticket._failure.cause}")
