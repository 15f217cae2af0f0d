"""The two calls that block."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from tickmind.backstage.backstage import POLL_S, Backstage
from tickmind.decision.answer import Answer
from tickmind.decision.decision import Decision
from tickmind.decision.grid import Cell, State
from tickmind.engine.tickets import Ticket
from tickmind.errors import ModelError, StateError

_ASKED_AT_ONCE = 128


def locate(decision: Decision, states: Iterable[State]) -> list[tuple[Cell, State]]:
    if isinstance(states, Mapping):
        raise StateError(f"{decision.name}: ask_and_wait takes a list of states; got one state")
    located: list[tuple[Cell, State]] = []
    for number, state in enumerate(states):
        try:
            located.append((decision._grid.locate(state), decision._grid.copy(state)))
        except StateError as error:
            raise StateError(f"{decision.name}: state {number}: {error}") from None
    return located


def answers(backstage: Backstage, decision: Decision, located: Sequence[tuple[Cell, State]]) -> list[Answer]:
    ladder, desk = backstage.ladders.of(decision), backstage.desk
    backstage.schooling.take_in_store(None)
    backstage.schooling.align(ladder)
    tickets: dict[Cell, Ticket] = {}
    distinct = iter(dict(located).items())
    try:
        while some := list(islice(distinct, _ASKED_AT_ONCE)):
            for cell, state in some:
                if ladder.is_outdated(cell):
                    ladder.cache.drop(cell)
                tickets[cell] = desk.insist(ladder, decision, cell, None, state)
            for cell, _ in some:
                _await(backstage, tickets[cell])
    finally:
        for ticket in tickets.values():
            desk.close(ticket, "taken" if ticket._answer else "cancelled")
    return [tickets[cell]._answer or ladder.fall_back(decision, state, None) for cell, state in located]


def until_idle(backstage: Backstage, timeout_s: float | None) -> bool:
    deadline = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
    while True:
        wait_s = min(POLL_S, max(deadline - time.monotonic(), 0.0))
        backstage.work(wait_s, until_done=timeout_s is None)
        backstage.need_model(None)
        backstage.work_ahead(wait_s)
        if not backstage.busy:
            return True
        if time.monotonic() >= deadline:
            return False


def _await(backstage: Backstage, ticket: Ticket) -> None:
    while ticket._status == "pending":
        backstage.need_model(ticket._decision)
        backstage.work(POLL_S, until_done=True)
    if ticket._answer is None:
        backstage.need_model(ticket._decision)
    if ticket._failure and ticket._failure.lasting:
        raise ModelError(f"{ticket._decision.name}: {ticket._failure.cause}")
