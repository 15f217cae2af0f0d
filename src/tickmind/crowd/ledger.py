"""A day in figures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tickmind.crowd.frames import ShownAsFrame, load_pandas
from tickmind.crowd.limits import Pool
from tickmind.crowd.stats import CellChoices, DayStats, DecisionStats
from tickmind.crowd.trigger import Trigger
from tickmind.decision.answer import SOURCES
from tickmind.store.run import Spend
from tickmind.tables import format_table

if TYPE_CHECKING:
    from pandas import DataFrame

TIERS = "habit", "deviation", "major"


class Ledger(ShownAsFrame, list[dict[str, Any]]):
    """Plain data for each finished day, ready for JSON. It prints as a table."""

    def __str__(self) -> str:
        if not self:
            return "no day has ended yet"
        days = _table("day", {str(day["day"]): day for day in self}, _DAY_COLUMNS)
        decisions = _table(f"on day {self[-1]['day']}", self[-1]["decisions"], _DECISION_COLUMNS)
        warnings = [f"day {day['day']}: {warning}" for day in self for warning in day["warnings"]]
        return "\n\n".join(filter(None, [days, decisions, _audits(self[-1]["decisions"]), "\n".join(warnings)]))

    def to_pandas(self) -> "DataFrame":
        """A row for each day. A nested key is a column such as "decisions.lunch.actions.cafe"."""
        return load_pandas().json_normalize(list(self))


_RATE_COLUMNS = {
    "concentration": ("concentration", ".2f"),
    "fallback_rate": ("fallback", ".1%"),
    "rejection_rate": ("rejected", ".1%"),
    "variation": ("variation", ".2f"),
}
_DAY_COLUMNS = {
    "requests": ("requests", ","),
    "audit_requests": ("audit", ","),
    "tokens": ("tokens", ","),
    "cost": ("cost", ".4f"),
    "model_seconds": ("model s", ".1f"),
    **{f"{tier}_share": (tier, ".1%") for tier in TIERS},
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
        figures = [_figure(row.get(key), form) for key, (_, form) in columns.items()]
        texts.append([name, *figures])
    return format_table(header, texts, right=range(1, len(header)))


def _audits(decisions: Mapping[str, Mapping[str, Any]]) -> str:
    rows = []
    for name, figures in decisions.items():
        for way, found in figures.get("audit", {}).items():
            interval, each = f"{found['low']:.0%} to {found['high']:.0%}", _figure(found["per_resident"], ".0%")
            rates = f"{found['action']}: {found['rate']:.0%} to {found['other_rate']:.0%}"
            rows.append([name, way, str(found["sample"]), rates, f"{found['distance']:.0%}", interval, each])
    header = ["audit of", "asked as", "sample", "largest move", "distance", "95% interval", "per resident"]
    return format_table(header, rows, right=(2, 4, 6)) if rows else ""


def _figure(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def close_day(
    day: DayStats,
    triggers: Sequence[Trigger],
    pools: Sequence[Pool],
    yesterday: Mapping[str, CellChoices],
    spend: Spend,
    audit_spend: Spend,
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
    requests, spend = spend.requests, spend.plus(audit_spend)
    return {
        "requests": requests,
        "audit_requests": audit_spend.requests,
        "tokens": spend.input_tokens + spend.output_tokens,
        "input_tokens": spend.input_tokens,
        "output_tokens": spend.output_tokens,
        "cost": spend.money,
        "model_seconds": spend.seconds,
        **{f"{tier}_share": used / slots for tier, used in zip(TIERS, day.tiers.tolist(), strict=True)},
        **_rates(total),
        "decisions": decisions,
        "limits": {name: dict(counts) for name, counts in limits.items()},
    }


def _of_decision(
    trigger: Trigger, stats: DecisionStats, counts: Counter[str], slots: int, count: int
) -> dict[str, Any]:
    return {
        "tier": TIERS[1 + trigger.major],
        "events": counts["events"],
        "share": counts["events"] / slots,
        "calls_per_resident": counts["calls"] / count,
        "actions": dict(zip(trigger.decision.actions, stats.actions.tolist(), strict=True)),
        "sources": {source: n for source, n in zip(SOURCES, stats.sources.tolist(), strict=True) if n},
        "flagged": counts["flagged"],
        "regrouped": counts["regrouped"],
        "replaced": counts["replaced"],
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
