"""Warnings where a day's figures suggest that the run should not be trusted. Each is said once in a run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tickmind.crowd.audit import PERSONAL
from tickmind.crowd.limits import Pool
from tickmind.crowd.stats import RETRIGGER_STEPS, DayStats
from tickmind.crowd.trigger import Trigger
from tickmind.decision.checks import shown

_MIN_EVENTS = 20  # before a rate is worth a warning
_MAX_FALLBACKS, _MAX_REJECTIONS, _MAX_RETRIGGERS = 0.05, 0.25, 0.2
_MAX_DISTANCE, _MAX_DISTANCE_PER_RESIDENT = 0.05, 0.15
_MANY_CALLS, _MAX_UNSHARED = 200, 0.5

Warnings = Iterator[tuple[str, str]]
"""Each with its kind, by which it is known to have been said."""


def of_decision(
    trigger: Trigger, figures: Mapping[str, Any], day: DayStats, *, is_shared: bool, has_probabilities: bool
) -> Warnings:
    yield from _of_audits(figures["audit"])
    events, share, counts = figures["events"], figures["share"], day.by_decision[trigger.name].counts
    expected = trigger.share
    if (
        expected
        and max(events, expected * day.tiers.sum()) >= _MIN_EVENTS
        and not expected / 2 <= share <= 2 * expected
    ):
        kind = "touchy" if share > expected else "dull"
        yield kind, f"it took {share:.2%} of the slots, not {expected:.2%}, so its threshold is too {kind}"
    if figures["replaced"]:
        yield "replaced", "the model gave whole batches one answer, and varied in smaller ones; those answers count"
    if events < _MIN_EVENTS:
        return
    if (rate := counts["retriggers"] / events) > _MAX_RETRIGGERS:
        yield (
            "retriggers",
            f"{rate:.0%} came within {RETRIGGER_STEPS} steps of the last, so it is too touchy; move rearm away",
        )
    if (rate := figures["fallback_rate"]) > _MAX_FALLBACKS:
        yield (
            "fallbacks",
            f"{rate:.0%} were left to the fallback: a value was bad, the model failed, or choices ran out",
        )
    if (rate := figures["rejection_rate"]) > _MAX_REJECTIONS:
        yield (
            "rejections",
            f"{rate:.0%} of the answers were turned down; show the model what is scarce, through the world",
        )
    if is_shared and not has_probabilities and {"model", "cache"} & figures["sources"].keys():
        yield "certain", "like residents always act alike; use a model that gives probabilities, or personal questions"
    if is_shared and counts["calls"] > max(_MANY_CALLS, _MAX_UNSHARED * events) and trigger.profile:
        yield (
            "unshared",
            (
                f"{counts['calls']:,} questions were asked for {events:,} events, so few are shared; "
                "give the numbers of the profile ranges, or leave some out with shared_context"
            ),
        )


def of_crowd(idle_pools: Sequence[Pool], *, is_told_in_vain: bool) -> Warnings:
    for pool in idle_pools:
        districts = shown(list(pool.districts or ()))
        yield f"limit {pool.number}", f'nobody lives in the districts {districts}, so "{pool.name}" there serves nobody'
    if is_told_in_vain:
        yield "told", "what residents tell enters memories, which only personal questions show; pass personal=True"


def never_asked(triggers: Sequence[Trigger], days: Sequence[Mapping[str, Any]]) -> list[str]:
    """These hold only until somebody is asked, so they are not kept."""
    return [
        f'{trigger.name}: nobody\'s "{trigger.when}" has crossed {trigger.threshold:g} so far'
        for trigger in triggers
        if trigger.when and not trigger.start and not any(day["decisions"][trigger.name]["events"] for day in days)
    ]


def _of_audits(audits: Mapping[str, Mapping[str, Any]]) -> Warnings:
    for way, found in audits.items():
        how = "asked personally" if way == PERSONAL else "with the actions in other words"
        kind = PERSONAL if way == PERSONAL else "reworded"
        if found["low"] > _MAX_DISTANCE:
            rates = f"from {found['rate']:.0%} to {found['other_rate']:.0%}"
            yield kind, f'{how}, the rate of "{found["action"]}" moves {rates}, in a sample of {found["sample"]}'
        elif (found["per_resident"] or 0) > _MAX_DISTANCE_PER_RESIDENT:
            yield kind, f"{how}, a resident's probabilities move by {found['per_resident']:.0%} on average"
