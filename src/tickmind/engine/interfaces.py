"""All that the server and a crowd may do with an engine, beyond what a game can."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

from tickmind.decision.allowed import BadAllowed, read_allowed
from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.distill.training import TrainingJob
from tickmind.engine.client import ModelClient
from tickmind.engine.clock import Wait
from tickmind.engine.game import GameInterface
from tickmind.engine.request import Request
from tickmind.engine.router import cannot_be_had
from tickmind.engine.tickets import Ticket
from tickmind.errors import ModelError
from tickmind.inference.function_model import FunctionModel
from tickmind.inference.model import Failure, GroupQuery, ModelAnswer
from tickmind.lookup.cache import cache_key
from tickmind.lookup.lookup import Lookup
from tickmind.policy.student import Weights


class ServerInterface:
    """The server's clients answer from their own copies of the lookups, and report what those lacked."""

    def __init__(self, game: GameInterface) -> None:
        self._engine = game.engine

    @property
    def is_busy(self) -> bool:
        return self._engine.is_busy

    def lookup(self, decision: Decision) -> Lookup:
        return self._engine.learning.lookup(decision)

    def report_miss(self, decision: Decision, cell: Cell, state: State) -> None:
        """A client has no near match, so it needs the answer even where the mind would guess."""
        lookup, requester = self.lookup(decision), self._engine.requester
        allowed = lookup.rules.narrow(cell, None)
        _, need = lookup.answer(cell, allowed, near=False)
        requester.note_use(lookup, cell, allowed)
        requester.request(lookup, decision, cell, allowed, state, need)

    def audit(self, decision: Decision, cell: Cell, allowed: Sequence[str] | None, state: State) -> None:
        lookup = self.lookup(decision)
        try:
            if not lookup.has(cell):
                mask = lookup.rules.narrow(cell, read_allowed(decision, allowed))
                self._engine.requester.audit(lookup, decision, cell, mask, state)
        except BadAllowed as error:
            lookup.refuse(error)

    def keep_preparing_only(self, keys: Container[str]) -> None:
        self._engine.preparation.keep_only(keys)

    def throttle(self, client: object, level: str | None) -> None:
        """The strictest client's level holds. `None` withdraws that client's."""
        if level:
            self._engine.clock.governor.report("engine", level, client)
        else:
            self._engine.clock.governor.withdraw(client)

    def skip_frame(self) -> None:
        """The server's own ticks say nothing of the game's frames."""
        self._engine.clock.governor.skip_frame()

    def model_status(self) -> dict[str, Any]:
        first = self._engine.registry.stats()[0]
        state = {key: first[key] for key in ("status", "stage", "progress", "error")}
        return {"model": first["name"], **state, "notice": self._engine.registry.notice()}


class CrowdInterface:
    """A crowd takes no guesses from the lookups, and blocks until the models have answered."""

    def __init__(self, game: GameInterface) -> None:
        self._game, self._engine = game, game.engine

    def lookup(self, decision: Decision) -> Lookup:
        """With what the store holds for it, and the present model as its teacher."""
        self._engine.load_store(None)
        self._engine.learning.align(lookup := self._engine.learning.lookup(decision))
        self._game.await_rechecks(lookup)
        return lookup

    def known(self, lookup: Lookup, cell: Cell, allowed: Allowed) -> Answer | None:
        lookup.drop_if_outdated(cell)
        if allowed and cache_key(cell, allowed) in lookup.uncalibrated:
            lookup.cache.drop(cache_key(cell, allowed))
        return self._engine.requester.known(lookup, cell, allowed)

    def restore(self, lookup: Lookup, cell: Cell, allowed: Allowed, given: ModelAnswer) -> None:
        """Takes an answer from a checkpoint."""
        answer = given.cached(lookup.decision, given.model or "")
        lookup.learn(cache_key(cell, allowed), answer, self._engine.clock.game_s)

    def ask(self, lookup: Lookup, cell: Cell, allowed: Allowed) -> Ticket:
        decision = lookup.decision
        return self._engine.tickets.insist(lookup, decision, cell, allowed, decision._grid.sample(cell))

    def outcome(self, ticket: Ticket) -> Answer | Failure | None:
        """`None` while it is pending. Unlike `take`, this counts as no call of the game's."""
        if ticket._answer:
            self._engine.tickets.close(ticket, "taken")
            return ticket._answer
        return None if ticket._status == "pending" else ticket._failure or Failure("no model could be asked")

    def ask_group(self, decision: Decision, group: GroupQuery, states: Sequence[State]) -> Request:
        if request := self._engine.queue.add_group(decision, group, states):
            return request
        raise cannot_be_had(self._engine.registry.clients_for(decision))

    def cancel(self, request: Request) -> None:
        self._engine.queue.cancel(request)

    def step(self, wait_s: float) -> None:
        """Blocks for that long at most."""
        self._game.step(0.0, Wait(wait_s))

    def train(self, job: TrainingJob) -> Weights | None:
        """Blocks."""
        return self._engine.trainer.train(job)

    def models(self, decision: Decision | None = None) -> list[ModelClient]:
        """Those that may answer it, in order of preference; with no decision, all that are in use."""
        registry = self._engine.registry
        return registry.clients_for(decision) if decision else list(dict.fromkeys((*registry.usual, *registry.strong)))

    def identities(self) -> list[str]:
        """All that is known of the models in use, to tell them from others. A function's name does not vouch for it."""
        models = [client.spec.model for client in self.models()]
        unnamed = [replace(model, name=None) if isinstance(model, FunctionModel) else model for model in models]
        return [str(model._identity()) for model in unnamed]

    def is_available(self, decision: Decision) -> bool:
        """Whether a model is worth asking now, if only to see that it is back."""
        try:
            self._engine.router.require(decision)
        except ModelError:
            return False
        return True

    def require_return(self, decision: Decision, *, has_waited_enough: bool) -> None:
        """Its models are out. Raises unless that is an outage which is worth waiting out."""
        if has_waited_enough or not self._engine.router.may_come_back(decision):
            raise cannot_be_had(self.models(decision))

    def spend(self) -> list[dict[str, Any]]:
        return [client.meter.stats() for client in self._engine.registry.all]

    def note_days(self, days: list[dict[str, Any]]) -> None:
        self._game.note_days(days)

    def check_thread(self) -> None:
        self._engine.owner.check()
