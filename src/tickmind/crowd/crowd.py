"""The object that a simulation holds."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

from msgspec.structs import replace
from numpy.typing import NDArray

from tickmind.crowd import export
from tickmind.crowd.ledger import Ledger
from tickmind.crowd.limits import Capacity, Limits, Renews
from tickmind.crowd.residents import Residents
from tickmind.crowd.simulation import Simulation
from tickmind.crowd.step import CrowdConfig
from tickmind.crowd.table import read_table
from tickmind.crowd.trigger import Allow, Take, Then, Trigger, read_trigger
from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.decision.decision import Decision
from tickmind.errors import DefinitionError, TickmindError
from tickmind.extras import need_extra
from tickmind.mind import Mind, crowd_interface
from tickmind.store.run import Setup, Space

if TYPE_CHECKING:
    from tickmind.crowd.cluster import Cluster

MAX_TRIGGERS = 256
MAX_ACTORS = 4096
_CLOSED = "it is closed"


class Crowd:
    """Residents, held as columns, who live by `habit` and put a decision to the mind when a threshold is crossed.

    It takes a copy of the columns. Add limits and decisions, and then run it. With a `checkpoint` it resumes.
    """

    def __init__(
        self,
        mind: Mind,
        residents: Mapping[str, Any],
        *,
        by: str | None = None,
        world: Callable[[Residents], Mapping[str, Any]] | None = None,
        habit: Callable[[Residents], object] | None = None,
        steps_per_day: int = 48,
        seed: int = 0,
        rounds: int = 3,
        regroup: bool = True,
        checkpoint: str | os.PathLike[str] | None = None,
        lead: int = 16,
        ray: bool | int = False,
    ) -> None:
        if not isinstance(mind, Mind):
            raise DefinitionError(f"a crowd takes a Mind and then its residents; got {shown(mind)}")
        self._mind = mind  # which closes its models when nothing refers to it
        self._engine, self._table = crowd_interface(mind), read_table(residents)
        if by is not None and (not isinstance(by, str) or by not in self._table or self._table[by].ndim > 1):
            raise DefinitionError(f"by must name a column out of {', '.join(self._table)}; got {shown(by)}")
        for name, callback in ("world", world), ("habit", habit):
            if not (callback is None or callable(callback)):
                raise DefinitionError(f"{name} must be a function of the residents; got {shown(callback)}")
        self._setup = Setup(
            steps_per_day=checks.count(steps_per_day, "steps_per_day", 1, 86_400),
            seed=checks.count(seed, "seed", -(2**63), 2**63 - 1),
            by=by,
            regroup=checks.flag(regroup, "regroup"),
        )
        self._triggers: list[Trigger] = []
        rounds = checks.count(rounds, "rounds", 1, 64)
        self._config = partial(CrowdConfig, world=world, habit=habit, triggers=self._triggers, rounds=rounds)
        self._lead = checks.count(lead, "lead", 0, 86_400)
        self._ray = ray if isinstance(ray, bool) else checks.count(ray, "ray, as a number of actors,", 1, MAX_ACTORS)
        if ray and by is None:
            raise DefinitionError("Ray spreads districts, so the crowd needs by=, the column that has them")
        if ray:
            need_extra("ray", "Ray", "ray")
        self._cluster: Cluster | None = None
        self._limits = Limits()
        self._path = checks.path(checkpoint, "checkpoint")
        self._started: Simulation | None = None
        self._goal = self._days_noted = 0
        self._halted: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def limit(
        self, name: str, capacity: Capacity, *, districts: Sequence[Hashable] | None = None, renews: Renews = "never"
    ) -> None:
        """Something that those districts, or all, have only so much of. `capacity` may depend on day and slot."""
        self._refuse_if_started("limits")
        if districts is not None and self._setup.by is None:
            raise DefinitionError(f'"{name}" is for some districts, so the crowd needs by=, the column that has them')
        self._limits.add(name, capacity, districts, renews)

    def space(self, position: str, *, radius: float, speed: float) -> None:
        """Residents perceive each other within `radius` on both axes, and move at most `speed` on each in a step."""
        self._refuse_if_started("the space")
        if not isinstance(position, str) or position not in self._table or self._table[position].ndim != 2:
            raise DefinitionError(f"position must name a column of pairs of numbers; got {shown(position)}")
        if self._ray:
            raise DefinitionError("residents in a space may meet anybody, so they cannot be spread over Ray")
        if self._table[position].dtype.kind == "f":  # single precision would round a legal move past the speed
            self._table[position] = self._table[position].astype(float)
        space = Space(position, checks.number(radius, "radius", 0), checks.number(speed, "speed", 0))
        self._setup = replace(self._setup, space=space)

    def on(
        self,
        decision: Decision,
        *,
        when: str,
        above: float | None = None,
        below: float | None = None,
        rearm: float | None = None,
        again: int | None = None,
        major: bool = False,
        because: str | None = None,
        then: Then | None = None,
        allowed: Allow | None = None,
        takes: Mapping[str, Take] | None = None,
        personal: bool | None = None,
        profile: Sequence[str] = (),
        share: float | None = None,
    ) -> None:
        """Puts the decision to each resident whose column `when` crosses the threshold, and calls `then` on it."""
        self._refuse_if_started("decisions")
        if not isinstance(decision, Decision):
            raise DefinitionError(f"expected a Decision; got {shown(decision)}")
        if len(self._triggers) >= MAX_TRIGGERS or any(decision.name == other.name for other in self._triggers):
            raise DefinitionError(f"{decision.name}: a crowd takes {MAX_TRIGGERS} decisions, each of another name")
        try:
            trigger = read_trigger(
                self._table, decision, when=when, above=above, below=below, rearm=rearm, again=again, major=major,
                because=because, then=then, allowed=allowed, takes=takes, personal=personal, profile=profile,
                share=share,
            )  # fmt: skip
        except DefinitionError as error:
            raise DefinitionError(f"{decision.name}: {error}") from None
        self._triggers.append(trigger)

    @property
    def residents(self) -> Mapping[str, NDArray[Any]]:
        """The columns themselves, in the order given. Their values may be changed between steps."""
        return MappingProxyType(self._simulation.state.table)

    @property
    def day(self) -> int:
        """Of the next step, from 0."""
        return self._simulation.step // self._setup.steps_per_day

    @property
    def slot(self) -> int:
        """The next step of the day, from 0."""
        return self._simulation.step % self._setup.steps_per_day

    def step(self) -> None:
        """Blocks until all have lived one step. Raises when the model cannot be had."""
        self._run_until(self._simulation.step + 1, None)
        self._goal = max(self._goal, self._simulation.step)

    def run(self, days: int = 1, *, progress: Callable[[int], object] | None = None) -> None:
        """Blocks for that many more days. Those that a checkpoint holds count, so the same script resumes a run.

        Groups go at their own pace meanwhile. `progress` is told how many steps all have lived since day 0.
        """
        goal = self._goal + checks.count(days, "days", 0, 10**6) * self._setup.steps_per_day
        if not (progress is None or callable(progress)):
            raise DefinitionError(f"progress must be a function of the number of steps; got {shown(progress)}")
        if self._goal < min(goal, self._simulation.step) and not self._halted:
            self._simulation.reload_columns()  # the script's changes ahead of a saved day are in the checkpoint already
        self._run_until(goal, progress)
        self._goal = goal

    def left(self, limit: str) -> int:
        """What is left of it, in all districts."""
        _ = self._simulation
        return sum(pool.left for pool in self._limits.named(limit))

    def ledger(self) -> Ledger:
        """A dict of figures and warnings for each finished day, ready for JSON. It prints as a table."""
        return deepcopy(self._simulation.ledger)

    def events(self) -> dict[str, NDArray[Any]]:
        """Every deviation and major event so far, as columns that a data frame takes."""
        return export.as_columns(self._open_simulation.run)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes the events to a .csv or a .parquet file."""
        export.export(self._open_simulation.run, Path(path), ids_are_texts=self._simulation.state.ids.dtype.kind == "T")

    def memory(self, resident: int | str) -> list[dict[str, Any]]:
        """What the resident of that id, or with no such column of that row, remembers. Oldest first."""
        simulation, spd = self._open_simulation, self._setup.steps_per_day
        resident = resident.item() if hasattr(resident, "item") else resident
        if not isinstance(resident, int | str) or not (simulation.state.ids == resident).any():
            raise DefinitionError(f"there is no resident {shown(resident)}")
        return [
            {"day": e.step // spd, "slot": e.step % spd, "major": e.major, "text": e.memory, "composed": e.composed}
            for e in simulation.memories.of(resident)
        ]

    def close(self) -> None:
        """Lets go of the checkpoint's file and of any actors. The ledger and the columns can still be read."""
        self._halted = _CLOSED
        if self._started:
            self._started.run.close()
        if self._cluster:
            self._cluster.close()

    def _run_until(self, goal: int, progress: Callable[[int], object] | None) -> None:
        self._engine.check_thread()
        while self._simulation.step < goal:
            if self._halted:
                raise TickmindError(f"this crowd cannot go on, since {self._halted}; build it again, on its checkpoint")
            if self._ray and not self._cluster:
                from tickmind.crowd.cluster import Cluster

                self._cluster = Cluster(None if self._ray is True else self._ray)
            self._halted = "a step of it was cut short"
            self._simulation.advance(goal, self._lead, self._cluster, progress)
            self._halted = None
        if days := self._simulation.ledger[self._days_noted :]:
            self._engine.note_days(days)
            self._days_noted += len(days)

    @property
    def _simulation(self) -> Simulation:
        if self._started is None:
            for trigger in self._triggers:
                for limit, _ in trigger.takes.values():
                    self._limits.named(limit)
            for pool in self._limits.pools:
                pool.renew(0, 0)
            self._started = Simulation(self._engine, self._table, self._config(self._setup), self._limits, self._path)
        return self._started

    @property
    def _open_simulation(self) -> Simulation:
        if self._halted == _CLOSED:
            raise TickmindError("this crowd is closed; read its events and memories before that")
        return self._simulation

    def _refuse_if_started(self, what: str) -> None:
        if self._started:
            raise DefinitionError(f"add {what} before the crowd is first run or read")
