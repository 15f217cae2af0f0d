"""The map and the plots."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

import tickmind as tm
from tickmind.demos.city import geography, routine
from tickmind.demos.city.city import STEPS_PER_DAY

_MOST_DOTS = 4000
_COLOURS = "#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377", "#999999"


def draw(crowd: tm.Crowd, trips: Mapping[int, NDArray[np.intp]], title: str, metro_runs: bool, path: Path) -> None:
    """`trips` has the counts by slot and mode for each day that was watched."""
    figure = Figure(figsize=(16, 7.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    axes = figure.subplot_mosaic([["map", "trips", "requests"], ["map", "events", "choices"]], width_ratios=[4, 3, 2])
    ledger = crowd.ledger()
    _map(axes["map"], crowd.residents, metro_runs)
    counts = np.zeros((len(ledger) * STEPS_PER_DAY, len(routine.MODES)))
    for day, by_slot in trips.items():
        counts[day * STEPS_PER_DAY :][:STEPS_PER_DAY] = by_slot
    since = ", since resuming" * (0 not in trips)
    _stack(axes["trips"], f"Trips in each half-hour{since}", dict(zip(routine.MODES, counts.T, strict=True)))
    events = crowd.events()
    steps = events["day"] * STEPS_PER_DAY + events["slot"]
    by_name = {
        name: np.bincount(steps[events["decision"] == name], minlength=len(counts)) for name in ledger[0]["decisions"]
    }
    _stack(axes["events"], "Deviations and major events in each half-hour", by_name)
    _requests(axes["requests"], ledger)
    _choices(axes["choices"], ledger)
    for name in "trips", "events", "requests", "choices":
        axes[name].spines[["top", "right"]].set_visible(False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a model's folder may be named in any script
        figure.savefig(path, dpi=90)


def _map(axes: Axes, people: Mapping[str, NDArray[Any]], metro_runs: bool) -> None:
    shown = slice(None, None, -(-len(people["home"]) // _MOST_DOTS))
    home, rng, middle, last = people["home"][shown], np.random.default_rng(0), geography.SIDE // 2, geography.SIDE - 1
    x, y = (place[home] + rng.uniform(-0.42, 0.42, len(home)) for place in (geography.X, geography.Y))
    dots = axes.scatter(x, y, c=people["mood"][shown], s=7, cmap="viridis", vmin=0.3, vmax=0.85, label="homes")
    axes.figure.colorbar(dots, ax=axes, location="left", shrink=0.4, pad=0, label="mood at the end")
    streets = np.arange(-0.5, geography.SIDE)
    axes.hlines(streets, -0.5, last + 0.5, "#bbbbbb", linewidth=3, label="roads and buses")
    axes.vlines(streets, -0.5, last + 0.5, "#bbbbbb", linewidth=3)
    line = [0, last, np.nan, middle, middle], [middle, middle, np.nan, 0, last]
    axes.plot(
        *line, "-" if metro_runs else ":", color="#cc3311", linewidth=4, label="metro" + ", closed" * (not metro_runs)
    )
    jobs = np.bincount(people["work"][shown], people["employed"][shown], geography.ZONES)
    sizes = 30 + 900 * jobs / max(jobs.max(), 1)
    axes.scatter(geography.X, geography.Y, sizes, "white", edgecolors="black", zorder=3, label="jobs")
    shops = geography.X[geography.HAS_SHOPS] + 0.33, geography.Y[geography.HAS_SHOPS] + 0.33
    axes.scatter(*shops, 70, "#ff9900", marker="s", edgecolors="black", zorder=3, label="shops")
    boroughs = people["borough"].max() + 1
    axes.set(title=f"The {boroughs:,} boroughs, one over the other" if boroughs > 1 else "The city", aspect="equal")
    axes.set_axis_off()
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False, markerscale=0.6, columnspacing=1)


def _stack(axes: Axes, title: str, series: Mapping[str, NDArray[Any]]) -> None:
    days = np.arange(len(next(iter(series.values())))) / STEPS_PER_DAY
    axes.stackplot(days, *series.values(), labels=list(series), colors=_COLOURS, step="post")
    axes.set(title=title, xlabel="day", xlim=(0, days[-1]), ylim=(0, 1.25 * axes.get_ylim()[1]))
    axes.legend(loc="upper center", ncols=4 if len(series) > 5 else 5, frameon=False, columnspacing=1)


def _requests(axes: Axes, ledger: Sequence[Mapping[str, Any]]) -> None:
    bars = axes.bar([day["day"] for day in ledger], [day["requests"] for day in ledger], color=_COLOURS[0])
    if len(ledger) <= 10:
        axes.bar_label(bars)
    axes.set(title="Requests to the model", xlabel="day")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _choices(axes: Axes, ledger: Sequence[Mapping[str, Any]]) -> None:
    for name, first in ledger[0]["decisions"].items():
        counts = np.sum([list(day["decisions"][name]["actions"].values()) for day in ledger], axis=0)
        shares = counts / max(counts.sum(), 1)
        for action, share, end, colour in zip(first["actions"], shares, shares.cumsum(), _COLOURS, strict=False):
            axes.barh(name, share, left=end - share, color=colour, alpha=0.55)
            if share > 0.04:
                angle, size = (0, 8) if share > 0.019 * len(action) else (90, 6)
                axes.text(end - share / 2, name, action, ha="center", va="center", fontsize=size, rotation=angle)
    axes.set(title="What they chose", xlim=(0, 1), xlabel="share")
    axes.invert_yaxis()
