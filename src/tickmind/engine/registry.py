"""A mind's models: which of them may answer what, which are loaded, and the swap from one to another."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from tickmind.decision.decision import Decision
from tickmind.engine.breaker import Breaker
from tickmind.engine.client import ModelClient, first_not_out
from tickmind.engine.clock import Clock
from tickmind.engine.request import Route
from tickmind.engine.spec import spec_of
from tickmind.inference.choice import Model
from tickmind.telemetry.telemetry import Telemetry

_MAX_RETIRED = 32
_MAX_NARROWED = 4096
_IN_USE_S = 10.0
_ROUTES = {(hard, on_device): Route(hard, on_device) for hard in (False, True) for on_device in (False, True)}


class ModelRegistry:
    def __init__(
        self, usual: Sequence[Model], strong: Sequence[Model], clock: Clock, memory_bytes: float, telemetry: Telemetry
    ) -> None:
        self.all: list[ModelClient] = []
        self.version = 0
        """Counts the changes in who answers what."""
        self._clock, self._memory_bytes, self._telemetry = clock, memory_bytes, telemetry
        self.usual, self.strong = self._load(usual), self._load(strong)
        self.incoming: list[ModelClient] | None = None
        """Those that will replace the usual ones once they have loaded."""
        self._outgoing: list[ModelClient] = []
        """A server that has loaded may still refuse the key, so these stand by until a successor has answered."""
        self._answers_at_swap = 0
        self._is_closed = False
        self._narrowed: dict[str, Route] = {}
        self._by_route: dict[Route, list[ModelClient]] = {}

    def route(self, decision: Decision) -> Route | None:
        """`None` if no model may answer it."""
        route = self._route(decision)
        return route if self.on(route) and not self._is_closed else None

    def on(self, route: Route) -> list[ModelClient]:
        """In order of preference."""
        if route not in self._by_route:
            listed = [*self.strong] if route.hard or route.is_second_opinion else []
            if not route.is_second_opinion:
                listed += [*self.usual, *self._outgoing]
            permitted = [client for client in dict.fromkeys(listed) if client.on_device or not route.on_device]
            able = [client for client in permitted if client.spec.reads or not route.is_reading]
            self._by_route[route] = [client for client in able if client.name not in route.tried]
        return self._by_route[route]

    def clients_for(self, decision: Decision | None) -> list[ModelClient]:
        """With no decision, the usual ones."""
        return self.on(self._route(decision) if decision else _ROUTES[not self.usual, False])

    def serving(self, decision: Decision | None) -> ModelClient | None:
        """The first that is worth waiting for."""
        return first_not_out(self.clients_for(decision))

    def latency_s(self, decision: Decision | None) -> float:
        client = self.serving(decision)
        return client.each_s if client else 0.0

    def stronger(self, decision: Decision) -> list[ModelClient]:
        """The strong models that may better its first model's answers."""
        route = self._route(decision)
        strong = self.on(route._replace(is_second_opinion=True))
        return strong if strong and self.on(route)[:1] != strong[:1] else []

    def current(self, decision: Decision) -> list[ModelClient]:
        """Those that may answer it and have not been swapped out."""
        clients = self.on(self._route(decision)._replace(hard=True))
        return [client for client in clients if client in self.usual or client in self.strong]

    def narrow(self, decision: Decision, route: Route) -> None:
        """A model has found the decision's prompt too long, so none of its requests need try there."""
        if len(self._narrowed) < _MAX_NARROWED:  # past that, each request finds it out for itself
            self._narrowed[decision._key] = route
        self.version += 1

    def swap(self, models: Sequence[Model]) -> list[ModelClient]:
        self.incoming = None if self._is_closed else self._load(models)
        for client in self.incoming or ():
            if client not in self.usual:
                client.breaker = Breaker()  # its key may have been put right since
        return self.incoming or []

    def review(self, *, may_change: bool) -> None:
        """Carries a swap forward, and unloads what is no longer needed."""
        if self.incoming is not None and may_change and self._has_arrived(self.incoming):
            standing_by = [client for client in (*self.usual, *self._outgoing) if client.status == "ready"]
            self._outgoing = standing_by if self.incoming else []
            self.usual, self.incoming = self.incoming, None
            self._answers_at_swap = self._answers()
            self._note_change()
        if self._outgoing and self._answers() > self._answers_at_swap:
            self._outgoing = []
            self._by_route.clear()
        if self._outgoing and all(client.is_out and not client.breaker.is_outage for client in self.usual):
            self.usual, self.incoming, self._outgoing = self._outgoing, self.incoming or self.usual, []
            self._note_change()
        if (len(self.all) > 1 or not self.usual) and not self._is_closed:
            self._unload_spare()

    def close(self) -> None:
        for client in self.all:
            client.unload("closed")
            client.cause = "the mind is closed"
        self.incoming, self._is_closed = None, True

    def notice(self) -> str | None:
        """A sentence for the player, while the game has less than its first choice."""
        clients, serving = self.clients_for(None), self.serving(None)
        if not clients or self._is_closed:
            return None
        if serving is None:
            return "No language model is available, so characters follow the game's own rules."
        if serving is not clients[0]:
            where = "another on this device" if serving.on_device else "one in the cloud"
            return f"The usual language model is unavailable, so {where} is used."
        if serving.spec.is_reduced:
            return "This device is short of memory, so a smaller language model is used."
        return "Hardware acceleration failed, so the language model runs on the CPU." if serving.loaded.fell else None

    def stats(self) -> list[dict[str, Any]]:
        roles = {"model": self.usual, "strong": self.strong, "incoming": self.incoming or [], "retired": self.all}
        role_of: dict[ModelClient, str] = {}
        for role, clients in roles.items():
            for client in clients:
                role_of.setdefault(client, role)
        return [client.stats(self._clock.allowance_s) | {"role": role} for client, role in role_of.items()]

    def _note_change(self) -> None:
        self._narrowed.clear()
        self._by_route.clear()
        self.version += 1

    def _route(self, decision: Decision) -> Route:
        return self._narrowed.get(decision._key) or _ROUTES[decision.hard, decision.on_device]

    def _answers(self) -> int:
        return sum(client.counts[kind] for client in self.usual for kind in ("answers", "readings", "speeches"))

    def _has_arrived(self, incoming: list[ModelClient]) -> bool:
        if not incoming or all(client.is_out for client in self.usual):
            return True
        return next((client.status == "ready" for client in incoming if not client.is_out), False)

    def _load(self, models: Sequence[Model]) -> list[ModelClient]:
        clients = list(dict.fromkeys(map(self._client_of, models)))
        for client in clients:
            client.load()
        return clients

    def _client_of(self, model: Model) -> ModelClient:
        """A model that comes back gets its old client, with its budget and its speed."""
        for client in self.all:
            if client.spec.model == model:
                return client
        spec, taken = self._clock.adapt(spec_of(model)), {client.name for client in self.all}
        names = (f"{spec.name} ({number})" if number > 1 else spec.name for number in count(1))
        name = next(name for name in names if name not in taken)
        self.all.append(ModelClient(name, spec, self._clock.inbox, self._telemetry))
        return self.all[-1]

    def _unload_spare(self) -> None:
        listed = {*self.usual, *self.strong, *self._outgoing, *(self.incoming or ())}
        retired = [client for client in self.all if client not in listed and not (client.batches or client.speeches)]
        for client in retired:
            if client.status != "unloaded" and not (client.loaded.size_bytes and client.status == "ready"):
                client.unload()
        self._fit_memory(listed)
        if len(retired) > _MAX_RETIRED:
            retired[0].unload()
            self.all.remove(retired[0])

    def _fit_memory(self, listed: set[ModelClient]) -> None:
        """Unloads those swapped out, and then idle ones further down a list, the least recently used first."""
        loaded = [client for client in self.all if client.loaded.size_bytes and client.status != "unloaded"]
        excess = sum(client.loaded.size_bytes for client in loaded) - self._memory_bytes
        if excess <= 0:
            return
        firsts = {clients[0] for clients in (*map(self.on, _ROUTES.values()), self.incoming) if clients}
        for client in sorted(loaded, key=lambda client: (client in listed, client.used_s)):
            in_use = client in listed and (client in firsts or client.used_s > self._clock.real_s - _IN_USE_S)
            if excess > 0 and not (in_use or client.batches or client.speeches):
                excess -= client.loaded.size_bytes
                client.unload()
