"""Questions to a random sample of residents. They are made on a copy of the crowd, so that no callback changes it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tickmind.crowd import random_streams
from tickmind.crowd.cohort import NONE, Cohort
from tickmind.crowd.groups import form_groups
from tickmind.crowd.plan import Plan
from tickmind.crowd.shard import Shard
from tickmind.crowd.state import CrowdState
from tickmind.crowd.stats import DayStats
from tickmind.crowd.step import CrowdConfig, Step
from tickmind.crowd.step_order import step_order
from tickmind.crowd.trigger import Trigger
from tickmind.errors import DefinitionError

_DAYS_AHEAD = 31

Configure = Callable[[CrowdState, Sequence[Trigger]], CrowdConfig]


def questions_now(
    plan: Plan, state: CrowdState, step: int, configure: Configure, trigger: Trigger, size: int
) -> list[Cohort]:
    """To those whom a scheduled decision would ask, or else to anybody."""
    state, limits, names = state.copy(), plan.limits.copy(), [each.name for each in plan.triggers]
    last = state.last[names.index(trigger.name)] if trigger.name in names else np.full(len(state.ids), NONE, np.int8)
    state, rows = replace(state, last=last[None]), np.arange(len(state.ids))
    if trigger.every and trigger.when:
        rows = np.flatnonzero(trigger.is_past_threshold(state.table[trigger.when]))
    if not len(rows):
        raise DefinitionError(
            f'{trigger.name}: nobody\'s "{trigger.when}" is past {trigger.threshold:g}, so nobody is asked'
        )
    is_asked = np.zeros(len(state.ids), np.bool_)
    is_asked[rows[random_streams.random_bits(rows, plan.setup.seed, "survey").argsort()[:size]]] = True
    for pool in limits.pools:
        pool.renew(*divmod(step, plan.setup.steps_per_day))
    config, cohorts = configure(state, [trigger]), []
    for group in form_groups(state, plan.setup.by, limits)[0]:
        if len(indices := np.flatnonzero(is_asked[group.rows])):
            cohorts.append(Step(config, state, DayStats([trigger]), [], group, step).survey(0, indices))
    return cohorts


def next_questions(
    plan: Plan, state: CrowdState, step: int, configure: Configure, trigger: Trigger, size: int
) -> list[Cohort]:
    """Those that habit alone leads to: at the next turn on its schedule, or else over a day from the first one."""
    per_day, found = plan.setup.steps_per_day, list[Cohort]()
    steps = range(step, max(step, trigger.start) + max(_DAYS_AHEAD * per_day, trigger.every or 0))
    for now, cohorts in _live_by_habit(plan, state.copy(), steps, configure):
        found += [cohort for cohort in cohorts if cohort.trigger.name == trigger.name and not cohort.round_number]
        if found and (trigger.every or now + 1 >= found[0].moment.step + per_day):
            break
    if not found:
        raise DefinitionError(
            f"{trigger.name}: nobody would be asked in the next {_DAYS_AHEAD} days, so it has no rate"
        )
    keys = [random_streams.random_bits(cohort.rows, plan.setup.seed, cohort.moment.step, "survey") for cohort in found]
    highest = np.sort(np.concatenate(keys))[:size][-1]
    picked = [(cohort, np.flatnonzero(own <= highest)) for cohort, own in zip(found, keys, strict=True)]
    return [cohort.part(indices) for cohort, indices in picked if len(indices)]


def _live_by_habit(
    plan: Plan, state: CrowdState, steps: range, configure: Configure
) -> Iterator[tuple[int, list[Cohort]]]:
    """Yields each step with its questions. Nobody gets an answer."""
    limits, day = plan.limits.copy(), DayStats(plan.triggers)
    groups, _ = form_groups(state, plan.setup.by, limits)
    for step in steps:
        config = replace(configure(state, plan.triggers), audited={}, hashes_questions=False, keeps_events=False)
        shard = Shard(config, state, day, step_order(plan.setup, state, groups, limits, step))
        report, cohorts = shard.advance([], step + 1), list[Cohort]()
        while report.reached == step:
            cohorts += [cohort for own in report.rounds.values() for cohort in own]
            report = shard.advance(report.rounds, step + 1)
        yield step, cohorts
