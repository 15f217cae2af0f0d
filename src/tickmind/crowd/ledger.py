"""A day in figures, with warnings where they suggest that the run should not be trusted."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tickmind.crowd.limits import Pool
from tickmind.crowd.stats import RETRIGGER_STEPS, CellChoices, DayStats, DecisionStats
from tickmind.crowd.trigger import Trigger
from tickmind.decision.answer import SOURCES
from tickmind.store.run import Spend
from tickmind.tables import format_table

_TIERS = "habit", "deviation", "major"
_MAX_TIER_SHARE = {"deviation": 0.07, "major": 0.01}  # twice the usual mix
_MIN_EVENTS = 20  # events, before a rate is worth a warning
_MAX_RATES = {"fallback_rate": 0.05, "rejection_rate": 0.25, "concentration": 0.8}
_ADVICE = {
    "fallback_rate": "{:.0%} were left to the rule: the model failed, or the rounds or all choices ran out",
    "rejection_rate": "{:.0%} of the answers were turned down; show the model what is scarce, through the world",
    "concentration": "{:.0%} of a batch chose alike; give the model more that tells the residents apart",
}
_LEAST_VARIATION = 0.05


class Ledger(list[dict[str, Any]]):
    """Plain data for each finished day, ready for JSON. It prints as a table."""

    def __str__(self) -> str:
        if not self:
            return "no day has ended yet"
        days = _table("day", {str(day["day"]): day for day in self}, _DAY_COLUMNS)
        decisions = _table(f"on day {self[-1]['day']}", self[-1]["decisions"], _DECISION_COLUMNS)
        warnings = [f"day {day['day']}: {warning}" for day in self for warning in day["warnings"]]
        return "\n\n".join([days, decisions, "\n".join(warnings)]).rstrip()


_RATE_COLUMNS = {
    "concentration": ("concentration", ".2f"),
    "fallback_rate": ("fallback", ".1%"),
    "rejection_rate": ("rejected", ".1%"),
    "variation": ("variation", ".2f"),
}
_DAY_COLUMNS = {
    "requests": ("requests", ","),
    "tokens": ("tokens", ","),
    "cost": ("cost", ".4f"),
    "model_seconds": ("model s", ".1f"),
    **{f"{tier}_share": (tier, ".1%") for tier in _TIERS},
}
_DECISION_COLUMNS = {
    "events": ("events", ","),
    "share": ("of slots", ".2%"),
    "calls_per_resident": ("calls a resident", ".3f"),
    "flagged": ("flagged", ","),
}


def _table(title: str, rows: Mapping[str, Mapping[str, Any]], columns: Mapping[str, tuple[str, str]]) -> str:
    columns = {**columns, **_RATE_COLUMNS}
    header = [title, *(heading for heading, _ in columns.values())]
    texts = []
    for name, row in rows.items():
        figures = [_figure(row[key], form) for key, (_, form) in columns.items()]
        texts.append([name, *figures])
    return format_table(header, texts, right=range(1, len(header)))


def _figure(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def close_day(
    day: DayStats,
    triggers: Sequence[Trigger],
    pools: Sequence[Pool],
    yesterday: Mapping[str, CellChoices],
    spend: Spend,
    count: int,
) -> dict[str, Any]:
    slots, decisions, total = int(day.tiers.sum()), {}, Counter[str]()
    for trigger in triggers:
        stats = day.by_decision[trigger.name]
        counts = stats.counts + _variation(stats.cell_choices, yesterday.get(trigger.name))
        counts["fallbacks"] = int(stats.sources[SOURCES.index("fallback")])
        total.update(counts)
        decisions[trigger.name] = _of_decision(trigger, stats, counts, slots, count)
    limits: dict[str, Counter[str]] = {}
    for pool in pools:
        limits.setdefault(pool.name, Counter()).update(taken=pool.taken, refused=pool.refused, left=pool.left)
    entry = {
        "requests": spend.requests,
        "tokens": spend.input_tokens + spend.output_tokens,
        "input_tokens": spend.input_tokens,
        "output_tokens": spend.output_tokens,
        "cost": spend.money,
        "model_seconds": spend.seconds,
        **{f"{tier}_share": used / slots for tier, used in zip(_TIERS, day.tiers.tolist(), strict=True)},
        **_rates(total),
        "decisions": decisions,
        "limits": {name: dict(counts) for name, counts in limits.items()},
    }
    return entry | {"warnings": list(_warnings(entry, triggers, day))}


def _of_decision(
    trigger: Trigger, stats: DecisionStats, counts: Counter[str], slots: int, count: int
) -> dict[str, Any]:
    return {
        "tier": _TIERS[1 + trigger.major],
        "events": counts["events"],
        "share": counts["events"] / slots,
        "calls_per_resident": counts["calls"] / count,
        "actions": dict(zip(trigger.decision.actions, stats.actions.tolist(), strict=True)),
        "sources": {source: n for source, n in zip(SOURCES, stats.sources.tolist(), strict=True) if n},
        "flagged": counts["flagged"],
        "regrouped": counts["regrouped"],
        **_rates(counts),
    }


def _rates(counts: Counter[str]) -> dict[str, float | None]:
    return {
        "concentration": counts["alike"] / counts["batched"] if counts["batched"] else None,
        "fallback_rate": counts["fallbacks"] / (counts["events"] or 1),
        "rejection_rate": counts["rejected"] / (counts["proposed"] or 1),
        "variation": counts["unlike_ppm"] / 1e6 / counts["compared"] if counts["compared"] else None,
    }


def _variation(today: CellChoices, yesterday: CellChoices | None) -> Counter[str]:
    """The chance that a choice differs from one made in the same cell yesterday, or on the first day by another."""
    compared = unlike = 0
    for cell, counts in today.items():
        others, own = (counts, 1) if yesterday is None else (yesterday.get(cell, []), 0)
        if (total := sum(others) - own) > 0:
            compared += sum(counts)
            unlike += sum(n * (total - other + own) for n, other in zip(counts, others, strict=True)) * 10**6 // total
    return Counter(compared=compared, unlike_ppm=unlike)


def _warnings(entry: Mapping[str, Any], triggers: Sequence[Trigger], day: DayStats) -> Iterator[str]:
    for tier, most in _MAX_TIER_SHARE.items():
        unstated = any(trigger.share is None and _TIERS[1 + trigger.major] == tier for trigger in triggers)
        if unstated and (share := entry[f"{tier}_share"]) > most:
            yield f"the {tier} tier took {share:.1%} of the slots, so its thresholds may be too touchy"
    for trigger in triggers:
        for warning in _of_trigger(trigger, entry["decisions"][trigger.name], day):
            yield f"{trigger.name}: {warning}"


def _of_trigger(trigger: Trigger, figures: Mapping[str, Any], day: DayStats) -> Iterator[str]:
    events, share, slots = figures["events"], figures["share"], int(day.tiers.sum())
    if trigger.share is None:
        if not events:
            yield f'nobody\'s "{trigger.when}" crossed {trigger.threshold:g}, so the threshold may be too dull'
    elif max(events, trigger.share * slots) >= _MIN_EVENTS and not trigger.share / 2 <= share <= 2 * trigger.share:
        kind = "touchy" if share > trigger.share else "dull"
        yield f"it took {share:.2%} of the slots, not {trigger.share:.2%}, so its threshold is too {kind}"
    if figures["flagged"]:
        yield f"batches flagged for sameness: {figures['flagged']}, of which regrouped: {figures['regrouped']}"
    if events < _MIN_EVENTS:
        return
    rate = day.by_decision[trigger.name].counts["retriggers"] / events
    if rate > 0.2:
        yield f"{rate:.0%} came within {RETRIGGER_STEPS} steps of the last, so it is too touchy; move rearm away"
    for key, most in _MAX_RATES.items():
        if (figures[key] or 0) > most and not (key == "concentration" and trigger.major):
            yield _ADVICE[key].format(figures[key])
    if figures["variation"] is not None and figures["variation"] < _LEAST_VARIATION:
        yield "like residents always act alike; use a model that gives probabilities, or personal questions"
