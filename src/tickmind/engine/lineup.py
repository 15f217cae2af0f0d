"""A mind's models: which of them may answer what, which are loaded, and the change from one to another."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from tickmind.decision.decision import Decision
from tickmind.engine.breaker import Breaker
from tickmind.engine.lane import Kind, Lane
from tickmind.engine.question import Route
from tickmind.inference.choice import Model
from tickmind.telemetry.telemetry import Telemetry

_MAX_RETIRED = 32
_MAX_UNFIT = 4096
_IN_USE_S = 10.0
_ROUTES = {(hard, on_device): Route(hard, on_device) for hard in (False, True) for on_device in (False, True)}


class Lineup:
    def __init__(
        self,
        usual: Sequence[Model],
        strong: Sequence[Model],
        kind_of: Callable[[Model], Kind],
        memory_bytes: float,
        telemetry: Telemetry,
    ) -> None:
        self.all: list[Lane] = []
        self.era = 0
        """Counts the changes in who answers what."""
        self._kind_of, self._memory_bytes, self._telemetry = kind_of, memory_bytes, telemetry
        self.models: dict[Lane, Model] = {}
        self.usual, self.strong = self._enlist(usual), self._enlist(strong)
        self.incoming: list[Lane] | None = None
        """Those that will replace the usual ones once they have loaded."""
        self._outgoing: list[Lane] = []
        """A server that has loaded may still refuse the key, so these stand by until a successor has answered."""
        self._answers_at_swap = 0
        self._closed = False
        self._unfit: OrderedDict[str, Route] = OrderedDict()
        self._lanes: dict[Route, list[Lane]] = {}

    def route(self, decision: Decision) -> Route | None:
        """`None` if no model may answer it."""
        route = self._route(decision)
        return route if self.lanes(route) and not self._closed else None

    def lanes(self, route: Route) -> list[Lane]:
        """In order of preference."""
        if (lanes := self._lanes.get(route)) is None:
            strong = self.strong if route.hard or route.doubted else []
            listed = dict.fromkeys(strong if route.doubted else (*strong, *self.usual, *self._outgoing))
            near = [lane for lane in listed if lane.kind.on_device or not route.on_device]
            lanes = self._lanes[route] = [lane for lane in near if lane.name not in route.past]
        return lanes

    def seniors(self, decision: Decision) -> list[Lane]:
        """The strong models that may better its first model's answers."""
        route = self._route(decision)
        strong = self.lanes(route._replace(doubted=True))
        return strong if strong and self.lanes(route)[:1] != strong[:1] else []

    def current(self, decision: Decision) -> list[Lane]:
        """Those that may answer it and have not been swapped out."""
        lanes = self.lanes(self._route(decision)._replace(hard=True))
        return [lane for lane in lanes if lane in self.usual or lane in self.strong]

    def serving(self, decision: Decision | None) -> Lane | None:
        """The first that is worth waiting for."""
        return next((lane for lane in self.lanes_for(decision) if not lane.is_out), None)

    def lanes_for(self, decision: Decision | None) -> list[Lane]:
        return self.lanes(self._route(decision) if decision else _ROUTES[not self.usual, False])

    def rule_out(self, decision: Decision, route: Route) -> None:
        """A model has found the decision's prompt too long, so none of its questions need try there."""
        self._unfit[decision._key] = route
        if len(self._unfit) > _MAX_UNFIT:
            self._unfit.popitem(last=False)
        self.era += 1

    def swap(self, models: Sequence[Model]) -> list[Lane]:
        self.incoming = None if self._closed else self._enlist(models)
        for lane in self.incoming or ():
            if lane not in self.usual:
                lane.breaker = Breaker()  # its key may have been put right since
        return self.incoming or []

    def review(self, real_s: float, *, may_change: bool) -> None:
        """Carries a swap forward, and unloads what is no longer needed."""
        if self.incoming is not None and may_change and self._has_arrived(self.incoming):
            standing_by = [lane for lane in (*self.usual, *self._outgoing) if lane.status == "ready"]
            self._outgoing = standing_by if self.incoming else []
            self.usual, self.incoming = self.incoming, None
            self._answers_at_swap = self._answers()
            self._begin_era()
        if self._outgoing and self._answers() > self._answers_at_swap:
            self._outgoing = []
            self._lanes.clear()
        if self._outgoing and all(lane.is_out and not lane.breaker.is_outage for lane in self.usual):
            self.usual, self.incoming, self._outgoing = self._outgoing, self.incoming or self.usual, []
            self._begin_era()
        if (len(self.all) > 1 or not self.usual) and not self._closed:
            self._unload_spare(real_s)

    def close(self) -> None:
        for lane in self.all:
            lane.unload("closed")
            lane.cause = "the mind is closed"
        self.incoming, self._closed = None, True

    def notice(self) -> str | None:
        """A sentence for the player, while the game has less than its first choice."""
        lanes, serving = self.lanes_for(None), self.serving(None)
        if not lanes or self._closed:
            return None
        if serving is None:
            return "No language model is available, so characters follow the game's own rules."
        if serving is not lanes[0]:
            where = "another on this device" if serving.kind.on_device else "one in the cloud"
            return f"The usual language model is unavailable, so {where} is used."
        if serving.kind.reduced:
            return "This device is short of memory, so a smaller language model is used."
        return "Hardware acceleration failed, so the language model runs on the CPU." if serving.loaded.fell else None

    def stats(self) -> list[dict[str, Any]]:
        roles = {"model": self.usual, "strong": self.strong, "incoming": self.incoming or [], "retired": self.all}
        role_of: dict[Lane, str] = {}
        for role, lanes in roles.items():
            role_of |= {lane: role for lane in lanes if lane not in role_of}
        return [lane.stats() | {"role": role} for lane, role in role_of.items()]

    def _begin_era(self) -> None:
        self._unfit.clear()
        self._lanes.clear()
        self.era += 1

    def _route(self, decision: Decision) -> Route:
        return self._unfit.get(decision._key) or _ROUTES[decision.hard, decision.on_device]

    def _answers(self) -> int:
        return sum(lane.counts["answers"] + lane.counts["speeches"] for lane in self.usual)

    def _has_arrived(self, incoming: list[Lane]) -> bool:
        if not incoming or all(lane.is_out for lane in self.usual):
            return True
        return next((lane.status == "ready" for lane in incoming if not lane.is_out), False)

    def _enlist(self, models: Sequence[Model]) -> list[Lane]:
        lanes = list(dict.fromkeys(map(self._lane, models)))
        for lane in lanes:
            lane.load()
        return lanes

    def _lane(self, model: Model) -> Lane:
        """A model that comes back gets its old lane, with its budget and its speed."""
        for lane, known in self.models.items():
            if known == model:
                return lane
        kind, taken = self._kind_of(model), {lane.name for lane in self.all}
        names = (f"{kind.name} ({number})" if number > 1 else kind.name for number in count(1))
        self.all.append(lane := Lane(next(name for name in names if name not in taken), kind, self._telemetry))
        self.models[lane] = model
        return lane

    def _unload_spare(self, real_s: float) -> None:
        listed = {*self.usual, *self.strong, *self._outgoing, *(self.incoming or ())}
        retired = [lane for lane in self.all if lane not in listed and not (lane.flights or lane.speeches)]
        for lane in retired:
            if lane.status != "unloaded" and not (lane.size_bytes and lane.status == "ready"):
                lane.unload()
        loaded = [lane for lane in self.all if lane.size_bytes and lane.status != "unloaded"]
        if (excess := sum(lane.size_bytes for lane in loaded) - self._memory_bytes) > 0:
            needed = {lanes[0] for lanes in (*map(self.lanes, _ROUTES.values()), self.incoming) if lanes}
            for lane in sorted(loaded, key=lambda lane: (lane in listed, lane.used_s)):
                in_use = lane in listed and (lane in needed or lane.used_s > real_s - _IN_USE_S)
                if excess > 0 and not (in_use or lane.flights or lane.speeches):
                    excess -= lane.size_bytes
                    lane.unload()
        if len(retired) > _MAX_RETIRED:
            retired[0].unload()
            self.all.remove(retired[0])
            del self.models[retired[0]]
