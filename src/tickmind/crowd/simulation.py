"""A running crowd: its steps and its days, whether they are new or replayed from a checkpoint."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tickmind.crowd.audit import audit, reworded_forms
from tickmind.crowd.bookkeeping import Books
from tickmind.crowd.cohort import Cohort, Floats
from tickmind.crowd.driver import LocalShard, drive_shards
from tickmind.crowd.groups import Group, form_groups
from tickmind.crowd.limits import Pool
from tickmind.crowd.memory import Memories
from tickmind.crowd.neighbours import Neighbours
from tickmind.crowd.plan import Plan
from tickmind.crowd.replay import DayReplay
from tickmind.crowd.residents import Moment, Residents
from tickmind.crowd.sampling import next_questions, questions_now
from tickmind.crowd.scheduler import CrowdScheduler
from tickmind.crowd.shard import Shard
from tickmind.crowd.state import CrowdState, coarse_digest, digest
from tickmind.crowd.stats import DayStats
from tickmind.crowd.step import CrowdConfig
from tickmind.crowd.step_order import StepOrder, step_order
from tickmind.crowd.student import CrowdStudent
from tickmind.crowd.survey import Responses, collect, fit_weights
from tickmind.crowd.table import pack
from tickmind.crowd.trigger import Trigger
from tickmind.decision.checks import shown
from tickmind.engine.interfaces import CrowdInterface
from tickmind.errors import ModelError, StoreError
from tickmind.store.run import Run, Spend

if TYPE_CHECKING:
    from tickmind.crowd.cluster import Cluster


class Simulation:
    def __init__(
        self,
        engine: CrowdInterface,
        state: CrowdState,
        plan: Plan,
        path: Path | None,
        beginning: Mapping[str, str],
        *,
        same_model: bool,
        parent: "Simulation | None" = None,
    ) -> None:
        """A fork begins where its parent stands, with copies of its state and its plan.

        `beginning` is the part of the checkpoint's fingerprint that says where the run starts from.
        """
        self.state, self.plan, self._engine, self._same_model = state, plan, engine, same_model
        self.step: int = parent.step if parent else 0
        self.run = Run(path, plan.setup, {**beginning, **plan.fingerprint()})
        self.saved_days = self.run.days()
        self._lacks_model: bool = self._check_models() or bool(parent and parent._lacks_model)
        self.run.claim(engine.identities() if path and not self._lacks_model else None)
        self.memories: Memories = parent.memories.copy(self.run) if parent else Memories(self.run, state.ids)
        self.books: Books = parent.books.copy() if parent else Books()
        self._scheduler = CrowdScheduler(engine, self.run, self.memories, plan.personal_answers)
        self._scheduler.students = {trigger.name: CrowdStudent() for trigger in plan.triggers}
        self._day: DayStats = parent._day.copy() if parent else DayStats(plan.triggers)
        self._groups, self._idle_pools = list[Group](), list[Pool]()
        self._replay: DayReplay | None = None
        if parent:
            self._inherit(parent)

    @property
    def day(self) -> int:
        return self.step // self.plan.setup.steps_per_day

    def advance(self, goal: int, cluster: "Cluster | None", progress: Callable[[int], object] | None) -> None:
        """Blocks until all have reached that step or the day's end. With ties, all meet after each step."""
        plan, per_day = self.plan, self.plan.setup.steps_per_day
        day, slot = divmod(self.step, per_day)
        steps = range(self.step, self.step + 1 if plan.network else min(goal, (day + 1) * per_day))
        if day < len(self.saved_days) and not self._replay:
            self._replay = DayReplay(self.run, self.state.ids, day, per_day)
        if not self._replay:
            self._require_model()
        if slot == 0:
            self._intervene()
            self._groups, self._idle_pools = form_groups(self.state, plan.setup.by, plan.limits)
        for pool in self._idle_pools:
            for step in steps:
                pool.renew(day, step % per_day)
        config = self._config(self.state, plan.triggers)
        with (
            cluster.distribute(config, self.state, self._day, self._groups, self.step)
            if cluster
            else nullcontext([LocalShard(Shard(config, self.state, self._day, self._order()))])
        ) as shards:
            try:
                drive_shards(shards, self._replay or self._scheduler, self.run, steps, plan.lead, progress)
            finally:
                self._scheduler.cancel()
        self._deliver(config.neighbours)
        self._check_questions(steps)
        self.step = steps.stop
        if self.step % per_day == 0:
            self._end_day(day)

    def survey(self, trigger: Trigger, size: int) -> Responses:
        """Blocks, as does the next."""
        cohorts = questions_now(self.plan, self.state, self.step, self._config, trigger, size)
        return self._ask_aside(cohorts, self._scheduler.weights)

    def calibrate(self, trigger: Trigger, rates: Floats, size: int) -> None:
        cohorts = next_questions(self.plan, self.state, self.step, self._config, trigger, size)
        forms, clients = [cohorts], self._engine.models(trigger.decision)
        if self.plan.audit and clients:  # so that the audit shows how far the effects depend on the wording
            forms += reworded_forms(cohorts, reads_words=clients[0].spec.reads)
        for form in forms:
            weights = fit_weights(trigger.decision, self._ask_aside(form, {}), rates)
            self._scheduler.weights[form[0].decision._key] = weights

    def drop_calibration(self) -> None:
        self._scheduler.weights.clear()

    def _ask_aside(self, cohorts: list[Cohort], weights: dict[str, Floats]) -> Responses:
        """The answers are saved for a replay, under all that they may depend on."""
        trigger, decision, key = cohorts[0].trigger, cohorts[0].decision, ""
        if self.run.path:
            asked = decision._content, trigger.personal, [*trigger.profile], _rounded(weights.get(decision._key))
            key = digest({}, asked, coarse_digest(self.state.table), sum(each.hash() for each in cohorts) % 2**64)
        if saved := self.run.sample(key):
            return Responses.restored(cohorts, saved)
        self._require_model()
        scheduler, _ = self._side_scheduler()
        scheduler.weights = weights
        responses = collect(scheduler, cohorts)
        if responses.is_drawn.any():
            self.run.add_sample(key, responses.saved())
        return responses

    def _inherit(self, parent: "Simulation") -> None:
        pools = self.plan.limits.pools
        self.run.inherit(parent.run, self.step)
        self._groups = [replace(group, pools=[pools[pool.number] for pool in group.pools]) for group in parent._groups]
        self._idle_pools = [pools[pool.number] for pool in parent._idle_pools]
        self._scheduler.students = {name: student.copy() for name, student in parent._scheduler.students.items()}
        self._scheduler.weights = dict(parent._scheduler.weights)
        self._scheduler.shared.with_probabilities = set(parent._scheduler.shared.with_probabilities)

    def _check_models(self) -> bool:
        """Returns whether the mind has no model, though a model gave the checkpoint's answers."""
        if not (self.run.path and self.run.has_answers):
            return False
        saved, present = self.run.models, self._engine.identities()
        if saved is None and self.saved_days:  # version 1 has only the names
            saved, present = self.saved_days[0]["models"], self._model_names()
        if saved is not None and present and saved != present and not self._same_model:
            raise StoreError(
                f"the checkpoint {self.run.path} was decided by {', '.join(saved) or 'no model'}, and this mind has "
                f"{', '.join(present)}. A model's name, code, data, address or settings differ. Give another path; "
                "or pass same_model=True if it answers alike; or replay the saved days with Mind([])"
            )
        return bool(saved) and not present

    def _require_model(self) -> None:
        if self._lacks_model:
            raise ModelError(f"the checkpoint has no answers for this on day {self.day}, and the mind has no model")

    def _model_names(self) -> list[str]:
        return [client.name for client in self._engine.models()]

    def _config(self, state: CrowdState, triggers: Sequence[Trigger]) -> CrowdConfig:
        plan, world_changes = self.plan, dict[str, Any]()
        for intervention in sorted(plan.interventions, key=lambda each: each.day):
            world_changes |= intervention.world if intervention.day <= self.day else {}
        may_audit = not self._replay and self._engine.models()
        return CrowdConfig(
            plan.setup,
            plan.world,
            plan.habit,
            [trigger.showing(world_changes) for trigger in triggers],
            plan.rounds,
            personal=frozenset(trigger.name for trigger in triggers if self._scheduler.is_personal(trigger)),
            world_changes=world_changes,
            neighbours=self._neighbours(state),
            audited={each.name: plan.audit for each in triggers if may_audit and self.books.is_audit_due(each.name)},
            hashes_questions=self.run.path is not None,
            keeps_events=self._replay is None,
        )

    def _neighbours(self, state: CrowdState) -> Neighbours | None:
        return Neighbours(self.plan.network, state.table, is_live=True) if self.plan.network else None

    def _order(self) -> StepOrder:
        return step_order(self.plan.setup, self.state, self._groups, self.plan.limits, self.step)

    def _intervene(self) -> None:
        """Each change gets all residents at once, with the limits already renewed for the day."""
        plan, state = self.plan, self.state
        if any(each.day == self.day for each in plan.interventions):
            self.books.restart_audits()
        for change in [each.change for each in plan.interventions if each.day == self.day and each.change]:
            groups, _ = form_groups(state, plan.setup.by, plan.limits)
            rows, district_of = np.arange(len(state.ids)), np.empty(len(state.ids), np.intp)
            for group in groups:
                district_of[group.rows] = group.district_of
            for pool in plan.limits.pools:
                pool.renew(self.day, 0)
            everyone = Group(rows, rows, district_of, plan.limits.pools, groups[0].pool_index)
            neighbours = self._neighbours(state)
            moment = Moment(plan.setup.seed, self.step, self.day, 0)
            Residents(state.table, everyone, None, moment, neighbours)._call(change)
            self._deliver(neighbours)

    def _deliver(self, neighbours: Neighbours | None) -> None:
        if neighbours and neighbours.told:
            hashed = self.memories.deliver(neighbours.told, neighbours.network, self.plan.setup.seed, self.step)
            self._day.add_questions(self.step, hashed)

    def _check_questions(self, steps: range) -> None:
        """Known rates change what a question's answer comes to, so they count as a part of it."""
        weights = [_rounded(self._scheduler.weights.get(trigger.decision._key)) for trigger in self.plan.triggers]
        if any(weights):
            hashed = int(digest({}, weights)[:16], 16)
            for step in steps:
                self._day.add_questions(step, hashed)
        if self._replay:
            self._replay.check_questions(steps, self._day.questions)

    def _side_scheduler(self) -> tuple[CrowdScheduler, Run]:
        """For questions that are no part of the run: it has no students, and keeps its own count of what it spends."""
        run = Run(None, self.plan.setup, {})
        run.claim(None)
        scheduler = CrowdScheduler(self._engine, run, self.memories, self.plan.personal_answers)
        scheduler.weights = self._scheduler.weights
        return scheduler, run

    def _end_day(self, number: int) -> None:
        earlier = self.books.ledger[-1]["digest"] if self.books.ledger else ""
        day_digest = digest(self.state.table, earlier, self._day.action_hash)
        self.books.history.append({measure: measure.read(self.state.table) for measure in self.plan.measures})
        if self._replay:
            self._end_saved_day(self._replay, self.saved_days[number], day_digest)
        else:
            self._end_new_day(number, day_digest)
        self._day, self._replay = DayStats(self.plan.triggers), None
        for pool in self.plan.limits.pools:
            pool.taken = pool.refused = 0

    def _end_saved_day(self, replay: DayReplay, entry: dict[str, Any], day_digest: str) -> None:
        record = replay.record
        if day_digest != entry["digest"] and not (record and record.columns == coarse_digest(self.state.table)):
            replay.refuse("ends with other columns")
        if (names := self._model_names()) and names != entry["models"] and not self._same_model:
            replay.refuse(f"has the models {shown(names)} in place of {shown(entry['models'])}")
        self.books.ledger.append(entry)
        if record:
            self.books.restore(record)
            self._scheduler.students |= {name: CrowdStudent(each) for name, each in record.students.items()}

    def _end_new_day(self, number: int, day_digest: str) -> None:
        plan, state, books, day = self.plan, self.state, self.books, self._day
        for name, counts in self.run.counts.items():
            day.by_decision[name].counts.update(counts)
        entry = books.figures(plan, day, self.run.spent, self._audit(), len(state.ids))
        for name, figures in self._scheduler.train_students(plan.triggers).items():
            entry["decisions"][name]["student"] = figures
        has_heard = self.memories.has_heard
        said = books.new_warnings(plan, entry, day, self._scheduler, self._idle_pools, has_heard=has_heard)
        entry = {"day": number, **entry, "warnings": said, "models": self._model_names(), "digest": day_digest}
        students = {name: student.record for name, student in self._scheduler.students.items()}
        columns = coarse_digest(state.table) if self.run.path else None
        record = books.record(students, day.questions, columns)
        self.run.end_day(entry, record, {part: pack(arrays) for part, arrays in state.parts.items()})
        books.ledger.append(entry)

    def _audit(self) -> Spend:
        """Blocks. Returns what it has cost."""
        samples = {name: stats.sample for name, stats in self._day.by_decision.items() if stats.sample}
        if not samples:
            return Spend()
        scheduler, run = self._side_scheduler()
        for trigger in self.plan.triggers:
            cohorts = [cohort for _, cohort in samples.get(trigger.name, [])[: self.plan.audit]]
            if cohorts and (clients := self._engine.models(trigger.decision)):
                totals = self.books.comparisons.setdefault(trigger.name, {})
                audit(scheduler, cohorts, totals, reads_words=clients[0].spec.reads)
        return run.spent


def _rounded(weights: Floats | None) -> list[str] | None:
    return None if weights is None else [f"{weight:.5g}" for weight in weights]
