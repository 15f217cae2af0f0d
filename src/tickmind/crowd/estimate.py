"""What a run would cost."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tickmind.crowd.frames import ShownAsFrame, load_pandas
from tickmind.crowd.plan import Plan
from tickmind.crowd.survey import read_rates
from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError
from tickmind.tables import format_table

if TYPE_CHECKING:
    from pandas import DataFrame

_COLUMNS = {"requests": ",", "input_tokens": ",", "output_tokens": ",", "cost": ",.4f", "seconds": ",.1f"}


class Estimate(ShownAsFrame, dict[str, Any]):
    """The totals, with `days` for each day's figures and `assumptions` for what was not known. It prints as a table."""

    def __init__(self, days: Sequence[Mapping[str, Any]], assumptions: Sequence[str]) -> None:
        totals = {key: sum(day[key] or 0 for day in days) for key in _COLUMNS}
        cost = totals["cost"] if any(day["cost"] is not None for day in days) else None
        tokens = totals["input_tokens"] + totals["output_tokens"]
        super().__init__(totals, cost=cost, tokens=tokens, days=list(days), assumptions=list(assumptions))

    def __str__(self) -> str:
        rows = [
            [
                str(row.get("day", "all")),
                *("" if row[key] is None else format(row[key], form) for key, form in _COLUMNS.items()),
            ]
            for row in (*self["days"], self)
        ]
        header = ["day", *(key.replace("_", " ") for key in _COLUMNS)]
        table = format_table(header, rows, right=range(1, len(header)))
        return "\n".join([table, "", *(f"It assumes that {each}." for each in self["assumptions"])]).rstrip()

    def to_pandas(self) -> "DataFrame":
        """A row for each day."""
        return load_pandas().DataFrame(self["days"])


def expected_rates(
    plan: Plan, days: Sequence[Mapping[str, Any]], given: Mapping[str, Mapping[str, float]] | None
) -> dict[str, dict[str, float]]:
    """By decision and action: those that are given, or else those of its calibration, its days or its last survey."""
    given, rates = checks.table({} if given is None else given, "rates", 0, len(plan.triggers)), {}
    for trigger in plan.triggers:
        name, actions = trigger.name, list(trigger.decision.actions)
        counts = np.array([sum(day["decisions"][name]["actions"][action] for day in days) for action in actions])
        seen = counts / counts.sum() if counts.any() else plan.surveyed_rates.get(name)
        shares = read_rates(trigger.decision, given.pop(name)) if name in given else plan.known_rates.get(name, seen)
        if shares is not None:
            rest = (1 - np.nansum(shares)) / max(np.isnan(shares).sum(), 1)
            rates[name] = dict(zip(actions, np.nan_to_num(shares, nan=rest).tolist(), strict=True))
    if given:
        raise DefinitionError(f"rates must be by the names of the crowd's decisions; got {shown(list(given))}")
    return rates
