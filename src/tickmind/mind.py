"""The object that a game holds."""

import logging
import math
import os
import time
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Self, TypeVar

from tickmind.decision import checks
from tickmind.decision.answer import Answer
from tickmind.decision.checks import shown
from tickmind.decision.decision import Decision
from tickmind.decision.grid import Cell, State
from tickmind.errors import DefinitionError, ModelError, StateError
from tickmind.models.function import FunctionModel
from tickmind.models.local import DEFAULT_MODEL, LocalModel
from tickmind.models.model import Verdict
from tickmind.reflex.agents import Dice, Holds, leaning
from tickmind.reflex.allowed import BadAllowed, read_allowed
from tickmind.reflex.ladders import Ladders
from tickmind.reflex.many import Answers, decide_many
from tickmind.schedule.dispatcher import Dispatcher
from tickmind.schedule.lockstep import LockstepDispatcher
from tickmind.schedule.queue import Question
from tickmind.schedule.tickets import Desk, Ticket
from tickmind.worker.functions import InlineHost, ThreadHost
from tickmind.worker.process import ProcessHost

log = logging.getLogger("tickmind")

K = TypeVar("K")
ModelChoice = str | os.PathLike[str] | LocalModel | FunctionModel

_POLL_S = 0.05
_ASKED_AT_ONCE = 128
_LOCKSTEP_DELAY_S, _LOCKSTEP_BATCH = 0.5, 4


class Mind:
    """Answers a game's decisions at once, and asks the model behind its back. Use it from one thread.

    Returns at once; the model loads in the background. `None` is the default model, and `[]` is no model.
    """

    def __init__(
        self,
        model: ModelChoice | Sequence[ModelChoice] | None = None,
        *,
        lockstep: bool = False,
        strict: bool = False,
        seed: int = 0,
        cache_size: int = 65_536,
    ) -> None:
        cache_size = checks.count(cache_size, "cache_size", 1, 2**31)
        self._strict = strict
        self._now_s = 0.0
        self._bad_steps = 0
        self._desk = Desk()
        self._ladders = ladders = Ladders(self._desk.queue.want, cache_size=cache_size, strict=strict)
        self._by_key = ladders.by_key
        self._holds, self._dice = Holds(), Dice(checks.count(seed, "seed", -(2**64), 2**64))
        self._dispatcher = _start(model, self._desk, ladders, lockstep)
        if self._dispatcher:
            self._close_dispatcher = weakref.finalize(self, self._dispatcher.close)
        else:
            self._desk.queue.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def tick(self, dt: float) -> None:
        """Advances game time by `dt` seconds and takes in what has arrived. Blocks only in lockstep."""
        try:
            self._now_s += dt if type(dt) is float and 0 <= dt < math.inf else checks.number(dt, "dt", 0)
        except DefinitionError as error:
            if self._strict:
                raise
            if not self._bad_steps:
                log.warning("%s; game time stands still for such a tick", error)
            self._bad_steps += 1
        if self._dispatcher:
            self._dispatcher.tick(self._now_s)
        self._desk.queue.now_s = self._now_s
        self._desk.sweep()
        self._ladders.tick(self._now_s)

    def decide(
        self,
        decision: Decision,
        state: State,
        *,
        allowed: Iterable[str] | None = None,
        agent: Hashable = None,
        hold: float = 0.0,
        vary: bool = False,
    ) -> Answer:
        """The best answer that is to be had right now. Never waits.

        An agent keeps its action for `hold` seconds while it stays allowed. `vary` draws the action from the
        probabilities, seeded by agent.
        """
        try:
            ladder = self._by_key[decision._key]
        except (KeyError, AttributeError):
            ladder = self._ladders.of(decision)
        mask = None
        try:
            if allowed is not None:
                mask = read_allowed(decision, allowed)
            cell = decision._grid.locate(state)
        except StateError as error:
            ladder.refuse(error)
            mask = error.usable if isinstance(error, BadAllowed) else mask
            answer = ladder.fall_back(decision, state, mask, state_is_bad=True)
        else:
            # The warm path is `ladder.answer` written out, since each call would add a tenth to its cost.
            cache = ladder.cache
            if mask is None and (hit := cache.answers.get(cell)) is not None:
                answer = hit
                if cache.crowded:
                    cache.answers.move_to_end(cell)
            else:
                answer = ladder.answer(decision, cell, mask, state)
            if vary:
                answer = self._dice.vary(decision, agent, cell, answer)
        if hold:
            answer = self._holds.keep(decision, agent, answer, mask, hold, self._now_s)
        ladder.counts[answer.source] += 1
        return answer

    def choose(
        self,
        decision: Decision,
        state: State,
        candidates: Mapping[K, State],
        *,
        prefer: str,
        allowed: Iterable[str] | None = None,
    ) -> K | None:
        """The key of the candidate for which the action `prefer` is likeliest; `None` if there is none. Never waits.

        Each candidate's features are merged into the state. The first wins a tie.
        """
        self._ladders.of(decision).decision._action(prefer, f"{decision.name}: prefer")
        allowed = list(allowed) if isinstance(allowed, Iterator) else allowed

        def appeal(key: K) -> float:
            own = candidates[key]
            merged = {**state, **own} if isinstance(state, Mapping) and isinstance(own, Mapping) else own
            return leaning(self.decide(decision, merged, allowed=allowed), prefer)

        return max(candidates, key=appeal, default=None)

    def decide_many(self, decision: Decision, columns: Mapping[str, Any], *, allowed: Any = None) -> Answers:
        """What a loop over `decide` would give for these equal-length arrays, as arrays. Never waits.

        `allowed` lists the actions of all rows, or is a table of truth values, rows by actions.
        """
        return decide_many(self._ladders.of(decision), decision, columns, allowed)

    def ask(
        self,
        decision: Decision,
        state: State,
        *,
        within: float,
        agent: Hashable = None,
        valid: Callable[[], object] | None = None,
        allowed: Iterable[str] | None = None,
    ) -> Ticket:
        """A ticket for the model's own answer, good for `within` game seconds and while `valid()`. Never waits."""
        ladder = self._ladders.of(decision)
        try:
            cell, mask = decision._grid.locate(state), read_allowed(decision, allowed)
        except StateError as error:
            ladder.refuse(error)
            ticket = Ticket(self._desk, ladder, decision, -1, None, self._now_s, None)
            self._desk.close(ticket, "failed")
            return ticket
        ticket = Ticket(self._desk, ladder, decision, cell, mask, self._now_s + within, valid)
        ticket = self._desk.issue(ticket, state, agent)
        if ticket._status == "pending" and self._dispatcher and self._dispatcher.status == "unavailable":
            self._desk.close(ticket, "failed")
        return ticket

    def ask_and_wait(self, decision: Decision, states: Iterable[State]) -> list[Answer]:
        """Blocks until the model has answered each state. One that it failed on gets the fallback.

        Raises for a bad state, for a prompt that is too long, and when the model cannot be had.
        """
        ladder = self._ladders.of(decision)
        if isinstance(states, Mapping):
            raise StateError(f"{decision.name}: ask_and_wait takes a list of states; got one state")
        located = []
        for number, state in enumerate(states):
            try:
                located.append((decision._grid.locate(state), decision._grid.copy(state)))
            except StateError as error:
                raise StateError(f"{decision.name}: state {number}: {error}") from None
        tickets: dict[Cell, Ticket] = {}
        distinct = iter(dict(located).items())
        try:
            while some := list(islice(distinct, _ASKED_AT_ONCE)):
                for cell, state in some:
                    ticket = Ticket(self._desk, ladder, decision, cell, None, math.inf, None)
                    tickets[cell] = self._desk.issue(ticket, state, agent=ticket)
                self._await([tickets[cell] for cell, _ in some])
        finally:
            for ticket in tickets.values():
                self._desk.close(ticket, "taken" if ticket._answer else "cancelled")
        return [ladder.count(tickets[cell]._answer or ladder.fall_back(decision, s, None)) for cell, s in located]

    def wait(self, timeout: float | None = None) -> bool:
        """Blocks until the model is loaded and no work is left; false if `timeout` real seconds pass first.

        Raises when the model cannot be had.
        """
        if self._dispatcher is None:
            return True
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            self._work(min(_POLL_S, max(deadline - time.monotonic(), 0.0)), until_done=timeout is None)
            if not self._dispatcher.busy:
                return True
            if time.monotonic() >= deadline:
                return False

    def reset(self) -> None:
        """For when a save is loaded: drops tickets, holds and waiting questions, and keeps what was learned."""
        self._desk.cancel_all()
        self._desk.queue.clear()
        self._holds.clear()

    def forget(self, decision: Decision) -> None:
        """Drops what was learned about that decision."""
        self._ladders.of(decision).cache.clear()
        self._desk.queue.forgive()
        if self._dispatcher:
            self._dispatcher.void(decision)

    def stats(self) -> dict[str, Any]:
        """Counts since the start, as plain data that can go straight into JSON."""
        queue = self._desk.queue
        return {
            "time": self._now_s,
            **self._ladders.stats(),
            "queue": {"waiting": len(queue), "dropped": queue.dropped},
            "tickets": {"open": len(self._desk), **self._desk.counts},
            "holds_dropped": self._holds.dropped,
            "models": [self._dispatcher.stats()] if self._dispatcher else [],
        }

    def close(self) -> None:
        """Stops the model, within half a second. `decide` goes on answering from what is known."""
        if self._dispatcher:
            self._close_dispatcher()
        self.reset()
        self._desk.queue.close()

    def _await(self, tickets: list[Ticket]) -> None:
        for ticket in tickets:
            while ticket._status == "pending":
                self._work(_POLL_S, until_done=True)
            if ticket._answer is None:
                self._work(0.0, until_done=True)
            if ticket._failure and ticket._failure.lasting:
                raise ModelError(f"{ticket._decision.name}: {ticket._failure.cause}")

    def _work(self, wait_s: float, *, until_done: bool) -> None:
        dispatcher = self._dispatcher
        if dispatcher is None:
            raise ModelError("this mind has no model to ask")
        dispatcher.work(wait_s, until_done=until_done)
        if dispatcher.status in ("unavailable", "closed"):
            raise ModelError(f"model {dispatcher.host.name} cannot be had: {dispatcher.cause}")


def _start(choice: object, desk: Desk, ladders: Ladders, lockstep: bool) -> Dispatcher | None:
    listed = list(choice) if isinstance(choice, list | tuple) else [DEFAULT_MODEL if choice is None else choice]
    if not listed:
        return None
    if len(listed) > 1:
        raise DefinitionError(f"a mind takes one model; got {len(listed)}")
    model = LocalModel(listed[0]) if isinstance(listed[0], str | os.PathLike) else listed[0]
    if not isinstance(model, LocalModel | FunctionModel):
        raise DefinitionError(f"model must be a hub id, a folder, a LocalModel or a FunctionModel; got {shown(model)}")

    def learn(question: Question, verdict: Verdict) -> None:
        ladders.of(question.decision).learn(question.cell, question.allowed, verdict, model.name, desk.queue.now_s)

    if not lockstep:
        return Dispatcher(ProcessHost(model) if isinstance(model, LocalModel) else ThreadHost(model), desk, learn)
    if isinstance(model, LocalModel):
        return LockstepDispatcher(ProcessHost(model), desk, learn, delay_s=_LOCKSTEP_DELAY_S, batch=_LOCKSTEP_BATCH)
    return LockstepDispatcher(InlineHost(model), desk, learn, delay_s=model.latency, batch=1)
