"""The object that a simulation holds."""

import os
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from msgspec import structs

from tickmind.crowd.answer_cache import PersonalAnswerCache
from tickmind.crowd.estimate import Estimate, expected_rates
from tickmind.crowd.export import Events, as_columns, write_events
from tickmind.crowd.frames import EventColumns, ResidentColumns, load_pandas
from tickmind.crowd.history import Compute, Measure, as_frame
from tickmind.crowd.ledger import Ledger
from tickmind.crowd.limits import Capacity, Renews
from tickmind.crowd.plan import Intervention, Plan
from tickmind.crowd.reading import MAX_RESIDENTS, read_table
from tickmind.crowd.residents import Residents
from tickmind.crowd.simulation import Simulation
from tickmind.crowd.state import CrowdState, coarse_digest, digest
from tickmind.crowd.step import read_world
from tickmind.crowd.survey import read_rates
from tickmind.crowd.trigger import Allow, Profile, Take, Then, Trigger, read_trigger
from tickmind.crowd.warnings import never_asked
from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.decision.decision import Decision
from tickmind.engine.interfaces import CrowdInterface
from tickmind.errors import DefinitionError, TickmindError
from tickmind.extras import need_extra
from tickmind.mind import Mind, crowd_interface
from tickmind.store.run import LAST_STEP, Setup, Space

if TYPE_CHECKING:
    from pandas import DataFrame

    from tickmind.crowd.cluster import Cluster
    from tickmind.crowd.experiment import Experiment

MAX_TRIGGERS = 256
MAX_ACTORS = 4096
MAX_DAYS = 10**6
_MAX_AUDIT, _MAX_ARMS, _MAX_SEEDS = 100_000, 256, 10_000
_CLOSED = "it is closed"

FilePath = str | os.PathLike[str]


class Crowd:
    """Residents, held as columns, who live by `habit` and put decisions to the mind at thresholds or on a schedule.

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
        audit: int = 16,
        checkpoint: FilePath | None = None,
        same_model: bool = False,
        lead: int = 16,
        ray: bool | int = False,
    ) -> None:
        if not isinstance(mind, Mind):
            raise DefinitionError(f"a crowd takes a Mind and then its residents; got {shown(mind)}")
        self._mind = mind  # which closes its models when nothing refers to it
        self._engine = crowd_interface(mind)
        self._table, self._origin = table, _ = read_table(residents)
        if by is not None and (not isinstance(by, str) or by not in table or not _has_labels(table[by])):
            raise DefinitionError(
                f"by must name a column of one kind of value, out of {', '.join(table)}; got {shown(by)}"
            )
        for name, callback in ("world", world), ("habit", habit):
            _check_callback(callback, name, "the residents")
        setup = Setup(
            steps_per_day=checks.count(steps_per_day, "steps_per_day", 1, 86_400),
            seed=_seed(seed),
            by=by,
            regroup=checks.flag(regroup, "regroup"),
        )
        self._plan = Plan(
            setup,
            world,
            habit,
            rounds=checks.count(rounds, "rounds", 1, 64),
            lead=checks.count(lead, "lead", 0, 86_400),
            audit=checks.count(audit, "audit", 0, _MAX_AUDIT),
        )
        self._ray = ray if isinstance(ray, bool) else checks.count(ray, "ray, as a number of actors,", 1, MAX_ACTORS)
        if ray and by is None:
            raise DefinitionError("Ray spreads districts, so the crowd needs by=, the column that has them")
        if ray:
            need_extra("ray", "Ray", "ray")
        self._cluster: Cluster | None = None
        self._path, self._same_model = checks.path(checkpoint, "checkpoint"), checks.flag(same_model, "same_model")
        self._started: Simulation | None = None
        self._beginning: dict[str, str] = {}
        self._days_noted = 0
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
        if districts is not None and self._plan.setup.by is None:
            raise DefinitionError(f'"{name}" is for some districts, so the crowd needs by=, the column that has them')
        self._plan.limits.add(name, capacity, districts, renews)

    def space(self, position: str, *, radius: float, speed: float) -> None:
        """Residents perceive each other within `radius` on both axes, and move at most `speed` on each in a step."""
        self._refuse_if_started("the space")
        if not isinstance(position, str) or position not in self._table or self._table[position].shape[1:] != (2,):
            raise DefinitionError(f"position must name a column of pairs of numbers; got {shown(position)}")
        if self._ray:
            raise DefinitionError("residents in a space may meet anybody, so they cannot be spread over Ray")
        if self._table[position].dtype.kind == "f":  # single precision would round a legal move past the speed
            self._table[position] = self._table[position].astype(float)
        space = Space(position, checks.number(radius, "radius", 0), checks.number(speed, "speed", 0))
        self._plan.setup = structs.replace(self._plan.setup, space=space)

    def connect(self, graph: Any, *, directed: bool = False, weight: str | None = "weight") -> None:
        """Gives the residents ties, in place of any earlier ones: a networkx graph, an edge list or a sparse matrix.

        Nodes are the residents' ids. A directed tie from one to another lets the first see the second.
        """
        from tickmind.crowd.network import read_network  # only such a crowd needs SciPy

        ids = self._started.state.ids if self._started else CrowdState.at_start(self._table, []).ids
        weight = None if weight is None else checks.text(weight, "weight")
        self._plan.network = read_network(
            graph, ids, self._origin.labels, directed=checks.flag(directed, "directed"), weight=weight
        )

    def on(
        self,
        decision: Decision,
        *,
        when: str | None = None,
        above: float | None = None,
        below: float | None = None,
        rearm: float | None = None,
        again: int | None = None,
        every: int | None = None,
        start: int = 0,
        major: bool = False,
        because: str | None = None,
        then: Then | None = None,
        allowed: Allow | None = None,
        takes: Mapping[str, Take] | None = None,
        personal: bool | None = None,
        profile: Profile = (),
        shared_context: Sequence[str] | None = None,
        share: float | None = None,
        rewordings: Sequence[Mapping[str, str]] = (),
    ) -> None:
        """Puts the decision to each resident whose column `when` crosses the threshold, or `every` so many steps.

        `then` is called on the choices.
        """
        self._refuse_if_started("decisions")
        trigger = read_trigger(
            self._table, self._origin, decision, when=when, above=above, below=below, rearm=rearm, again=again,
            every=every, start=start, major=major, because=because, then=then, allowed=allowed, takes=takes,
            personal=personal, profile=profile, shared_context=shared_context, share=share, rewordings=rewordings,
        )  # fmt: skip
        if len(self._plan.triggers) >= MAX_TRIGGERS or self._trigger_of(decision):
            raise DefinitionError(f"{decision.name}: a crowd takes {MAX_TRIGGERS} decisions, each of another name")
        unknown = set(trigger.shared_context or ()) - trigger.profile.keys()
        if unknown := unknown & self._table.keys() if self._plan.world else unknown:
            raise DefinitionError(f"{decision.name}: shared_context has {min(unknown)!r}, which is not in the profile")
        self._plan.triggers.append(trigger)

    def intervene(
        self, day: int, change: Callable[[Residents], object] | None = None, *, world: Mapping[str, Any] | None = None
    ) -> None:
        """As that day begins, calls `change` on all residents at once. From then on, the world has those values too."""
        step = self._started.step if self._started else 0
        first = -(-step // self._plan.setup.steps_per_day)
        if checks.count(day, "the day of an intervention", 0, MAX_DAYS) < first:
            raise DefinitionError(f"day {day} has begun already; the next intervention can be on day {first}")
        _check_callback(change, "change", "the residents")
        if change is None and not world:
            raise DefinitionError("an intervention needs a change, values for the world, or both")
        if columns := self._table.keys() & (world := read_world(world or {})):
            raise DefinitionError(f"{min(columns)!r} is a column, and no value of the world; set it in change(people)")
        self._plan.interventions.append(Intervention(int(day), change, world))

    def track(self, *columns: str, by: str | None = None, **measures: Compute) -> None:
        """Adds to `history` the mean of each column, or the share of each of its texts, for all or `by` group.

        A measure is a function of the columns, which returns a number or a value for each resident.
        """
        named = [Measure(name, by) for name in columns] + [Measure(name, by, each) for name, each in measures.items()]
        if not named:
            raise DefinitionError("track takes the names of columns, or functions by name")
        for measure in named:
            measure.check(self._table)
            others = [each for each in self._plan.measures if (each.name, each.by) != (measure.name, by)]
            self._plan.measures = [*others, measure]

    def calibrate(self, decision: Decision, rates: Mapping[str, float], *, sample: int = 1000) -> None:
        """Blocks. Shifts each action's odds, from now on, so that its next questions have those rates.

        Differences between residents, and the effects of later changes, stay as the model has them.
        """
        if (trigger := self._trigger_of(decision)) is None:
            raise DefinitionError(f"{shown(decision)} must be added with on() before it is calibrated")
        wanted, size = read_rates(decision, rates), checks.count(sample, "sample", 1, MAX_RESIDENTS)
        self._ready_simulation.calibrate(trigger, wanted, size)
        self._plan.known_rates[trigger.name] = wanted

    @property
    def residents(self) -> ResidentColumns:
        """The columns themselves, in the order given. Their values may be changed between steps."""
        self._note_beginning()
        return ResidentColumns(self._table, self._origin)

    @property
    def day(self) -> int:
        """Of the next step, from 0."""
        return self._simulation.day

    @property
    def slot(self) -> int:
        """The next step of the day, from 0."""
        return self._simulation.step % self._plan.setup.steps_per_day

    def step(self) -> None:
        """Blocks until all have lived one step. Raises when the model cannot be had."""
        self._run_steps(1, None)

    def run(self, days: int = 1, *, progress: Callable[[int], object] | None = None) -> None:
        """Blocks for that many more days. Those that a checkpoint holds are replayed, and need no model.

        Groups go at their own pace meanwhile. `progress` is told how many steps all have lived since day 0.
        """
        _check_callback(progress, "progress", "the number of steps")
        self._run_steps(checks.count(days, "days", 0, MAX_DAYS) * self._plan.setup.steps_per_day, progress)

    def survey(
        self, decision: Decision, *, sample: int = 100, personal: bool | None = None, profile: Profile | None = None
    ) -> "DataFrame":
        """Blocks. Asks that many residents, drawn at random, and changes nothing. Returns a row for each.

        A decision that was added with `on` is asked as it is there, unless `personal` or `profile` say otherwise.
        """
        load_pandas()
        trigger = read_trigger(self._table, self._origin, decision, every=1, personal=personal, profile=profile or ())
        known = self._trigger_of(decision)
        if known and known.decision._content != decision._content:
            raise DefinitionError(
                f"{decision.name}: the crowd has another decision of that name; give this one its own"
            )
        if known:
            personal = known.personal if personal is None else personal
            trigger = replace(known, personal=personal, profile=known.profile if profile is None else trigger.profile)
        responses = self._ready_simulation.survey(trigger, checks.count(sample, "sample", 1, MAX_RESIDENTS))
        self._plan.surveyed_rates[trigger.name] = responses.shares.mean(axis=0)
        labels = self._origin.labels
        return responses.to_pandas(decision, self._simulation.state.ids if labels is None else labels)

    def fork(self, seed: int | None = None, *, checkpoint: FilePath | None = None) -> "Crowd":
        """A copy that goes on from the present step, with the same random numbers unless it gets another seed.

        It shares the mind and the model's answers. Neither crowd changes the other.
        """
        self._plan.personal_answers.is_on = True
        return self._fork(self._engine, self._plan.copy(), seed, checks.path(checkpoint, "checkpoint"))

    def experiment(
        self,
        arms: Mapping[str, Callable[["Crowd"], object] | None],
        *,
        days: int,
        seeds: int | Sequence[int] = 5,
        checkpoints: FilePath | None = None,
    ) -> "Experiment":
        """Blocks. Runs a fork for each arm and seed, and compares what is tracked with the first arm's.

        An arm is a function that sets its fork up, or `None`. `checkpoints` is a folder, with a file for each run.
        """
        load_pandas()
        from tickmind.crowd.experiment import ArmRun, Experiment

        arms, folder = checks.table(arms, "arms", 2, _MAX_ARMS), checks.path(checkpoints, "checkpoints")
        for name, set_up in arms.items():
            _check_callback(set_up, f'arm "{name}"', "a crowd")
        if not self._plan.measures:
            raise DefinitionError("an experiment compares what is tracked, so call track() first")
        steps, runs = checks.count(days, "days", 1, MAX_DAYS) * self._plan.setup.steps_per_day, []
        for turn, seed in enumerate(self._seeds(seeds)):
            for number, (name, set_up) in enumerate(arms.items()):
                path = folder and folder / f"arm-{number}-seed-{seed}.db"
                if path and not (path.exists() or self._engine.models()):
                    raise DefinitionError(f"there is no {path} to replay, and the mind has no model")
                with self.fork(seed, checkpoint=path) as crowd:
                    crowd._plan.audit = 0 if turn else self._plan.audit  # the first seed's audits speak for all
                    crowd._run_arm(name, set_up, steps)
                    runs.append(ArmRun(name, seed, crowd._simulation.books.history, crowd.ledger()))
        return Experiment(runs)

    def estimate(self, days: int = 1, *, rates: Mapping[str, Mapping[str, float]] | None = None) -> Estimate:
        """Blocks while a fork lives those days on made-up answers. No model is asked, and nothing changes.

        Actions are drawn at the `rates` given by decision, or else at those that the crowd knows of.
        """
        from tickmind.engine.dry_run import DryRun

        days, simulation = checks.count(days, "days", 1, MAX_DAYS), self._started
        reasons = simulation.memories.typical_reasons(simulation.step) if simulation else {}
        engine, figures = (
            DryRun(
                self._engine, expected_rates(self._plan, simulation.books.ledger if simulation else [], rates), reasons
            ),
            [],
        )
        plan = replace(self._plan.copy(), personal_answers=PersonalAnswerCache(), logged=None)
        with self._fork(engine, plan, None, None) as crowd:
            crowd._ray = False
            crowd._simulation.drop_calibration()  # the made-up answers have the final rates
            for _ in range(days):
                start_s = time.perf_counter() + engine.now_s
                crowd.run()
                day = crowd._simulation.books.ledger[-1]
                own = {key: day[key] for key in ("input_tokens", "output_tokens", "cost")}
                seconds = time.perf_counter() + engine.now_s - start_s
                figures.append(
                    {"day": day["day"], "requests": day["requests"] + day["audit_requests"], **own, "seconds": seconds}
                )
        return Estimate(figures, list(engine.assumptions))

    def left(self, limit: str) -> int:
        """What is left of it, in all districts."""
        return sum(pool.left for pool in self._simulation.plan.limits.named(limit))

    def ledger(self) -> Ledger:
        """A dict of figures and warnings for each finished day, ready for JSON. It prints as a table."""
        simulation = self._simulation
        ledger = deepcopy(Ledger(simulation.books.ledger if simulation.step else simulation.saved_days))
        if ledger:
            ledger[-1]["warnings"] += never_asked(self._plan.triggers, ledger)
        return ledger

    def history(self) -> "DataFrame":
        """A row for each finished day, with what is tracked."""
        days = self._simulation.books.history
        return as_frame(days, {"day": range(len(days))})

    def events(self) -> EventColumns:
        """Every deviation and major event so far, as columns that a data frame takes."""
        columns = as_columns(self._events())
        columns.labels = self._origin.labels
        return columns

    def export(self, path: FilePath) -> None:
        """Writes the events to a .csv or a .parquet file."""
        write_events(self._events(), Path(path))

    def memory(self, resident: int | str) -> list[dict[str, Any]]:
        """What the resident of that id, or with no such column of that row, remembers. Oldest first."""
        simulation, spd = self._open_simulation, self._plan.setup.steps_per_day
        resident = resident.item() if hasattr(resident, "item") else resident
        is_label = isinstance(resident, str) and self._origin.labels is not None
        names = self._origin.labels if is_label else simulation.state.ids
        if not isinstance(resident, int | str) or not len(rows := np.flatnonzero(names == resident)):
            raise DefinitionError(f"there is no resident {shown(resident)}")
        return [
            {"day": e.step // spd, "slot": e.step % spd, "major": e.major, "text": e.text, "composed": e.composed}
            for e in simulation.memories.of(int(rows[0]), simulation.step or LAST_STEP)
        ]

    def close(self) -> None:
        """Lets go of the checkpoint's file and of any actors. The ledger, history and columns can still be read."""
        self._halted = _CLOSED
        if self._started:
            self._started.run.close()
        if self._cluster:
            self._cluster.close()

    def _run_steps(self, count: int, progress: Callable[[int], object] | None) -> None:
        simulation = self._ready_simulation
        goal = simulation.step + count
        while simulation.step < goal:
            if self._ray and not self._cluster:
                from tickmind.crowd.cluster import Cluster

                self._cluster = Cluster(None if self._ray is True else self._ray)
            self._halted = f"day {simulation.day} was cut short"
            simulation.advance(goal, self._cluster, progress)
            self._halted = None
        if days := simulation.books.ledger[self._days_noted :]:
            self._engine.note_days(days)
            self._days_noted += len(days)

    def _run_arm(self, name: str, set_up: Callable[["Crowd"], object] | None, steps: int) -> None:
        end, inherited = (self._started.step if self._started else 0) + steps, len(self._plan.interventions)
        if set_up:
            set_up(self)
        last_day = (end - 1) // self._plan.setup.steps_per_day
        latest = max([self.day - 1, *(each.day for each in self._plan.interventions[inherited:])])
        if latest > last_day:
            raise DefinitionError(f'arm "{name}" reaches day {latest}, but the experiment ends with day {last_day}')
        self._run_steps(end - self._simulation.step, None)

    def _fork(self, engine: CrowdInterface, plan: Plan, seed: int | None, path: Path | None) -> "Crowd":
        """One that is made before the crowd has started can still get other decisions and limits."""
        self._refuse_if_halted()
        if path and self._path and path.resolve() == self._path.resolve():
            raise DefinitionError(f"a fork needs a checkpoint of its own; {path} is this crowd's")
        fork = copy(self)
        fork._engine, fork._plan, fork._path, fork._cluster = engine, plan, path, None
        fork._beginning = {}
        if seed is not None:
            fork._plan.setup = structs.replace(fork._plan.setup, seed=_seed(seed))
        if parent := self._started:
            state = parent.state.copy()
            fork._table = state.table
            if path:
                fork._beginning = {"residents": digest({}, coarse_digest(state.table), parent.step)}
            fork._started = Simulation(
                engine, state, plan, path, fork._beginning, same_model=self._same_model, parent=parent
            )
        else:
            fork._table = {name: column.copy() for name, column in self._table.items()}
        return fork

    def _seeds(self, seeds: int | Sequence[int]) -> list[int]:
        if not isinstance(seeds, Iterable):
            first = self._plan.setup.seed
            return list(range(first, first + checks.count(seeds, "seeds", 1, _MAX_SEEDS)))
        listed = list(map(_seed, checks.items(seeds, "seeds", _MAX_SEEDS)))
        if not listed or len(set(listed)) < len(listed):
            raise DefinitionError(f"seeds must be a count, or a list of different seeds; got {shown(listed)}")
        return listed

    def _trigger_of(self, decision: Decision) -> Trigger | None:
        name = decision.name if isinstance(decision, Decision) else None
        return next((trigger for trigger in self._plan.triggers if trigger.name == name), None)

    def _events(self) -> Events:
        """Before the first step, those are all that the checkpoint holds."""
        simulation = self._open_simulation
        params = list(dict.fromkeys(name for trigger in self._plan.triggers for name in trigger.decision.params))
        return Events(simulation.run, simulation.step or LAST_STEP, params, simulation.state.ids.dtype.kind == "T")

    @property
    def _simulation(self) -> Simulation:
        if self._started is None:
            plan = self._plan
            for trigger in plan.triggers:
                for limit, _ in trigger.takes.values():
                    plan.limits.named(limit)
            for pool in plan.limits.pools:
                pool.renew(0, 0)
            state = CrowdState.at_start(self._table, plan.triggers)
            self._note_beginning()
            self._started = Simulation(
                self._engine, state, plan, self._path, self._beginning, same_model=self._same_model
            )
        return self._started

    @property
    def _open_simulation(self) -> Simulation:
        if self._halted == _CLOSED:
            raise TickmindError("this crowd is closed; read its events and memories before that")
        return self._simulation

    @property
    def _ready_simulation(self) -> Simulation:
        self._engine.check_thread()
        self._refuse_if_halted()
        return self._simulation

    def _note_beginning(self) -> None:
        """Before the script can change the columns. Such changes are compared as the first day is replayed."""
        if self._path and not self._beginning:
            self._beginning = {"residents": digest(self._table)}

    def _refuse_if_halted(self) -> None:
        if self._halted:
            advice = "build it again, and it resumes from its checkpoint" if self._path else "build it again"
            raise TickmindError(f"this crowd cannot go on, since {self._halted}; {advice}")

    def _refuse_if_started(self, what: str) -> None:
        if self._started:
            raise DefinitionError(f"add {what} before the crowd is first run, read, surveyed or calibrated")


def _seed(seed: object) -> int:
    return checks.count(seed, "seed", -(2**63), 2**63 - 1)


def _has_labels(column: Any) -> bool:
    return bool(column.ndim == 1 and column.dtype.kind != "O")


def _check_callback(callback: object, name: str, argument: str) -> None:
    if not (callback is None or callable(callback)):
        raise DefinitionError(f"{name} must be a function of {argument}; got {shown(callback)}")
