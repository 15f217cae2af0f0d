"""The results of an experiment: each arm's history under each seed, and the paired effects."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.stats import t as student_t

from tickmind.crowd.frames import ShownAsFrame, load_pandas
from tickmind.crowd.history import RESERVED, Day, as_frame
from tickmind.crowd.ledger import Ledger
from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError
from tickmind.extras import need_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

_CONFIDENCE = 0.95
_MAX_PLOTTED = 12


class ArmRun(NamedTuple):
    arm: str
    seed: int
    history: list[Day]
    ledger: Ledger


class Experiment(ShownAsFrame):
    """The first arm is the control. It prints as the effects on the last day."""

    def __init__(self, runs: Sequence[ArmRun]) -> None:
        self.ledgers = {(run.arm, run.seed): run.ledger for run in runs}
        keys: dict[str, list[Any]] = {
            "arm": [run.arm for run in runs for _ in run.history],
            "seed": [run.seed for run in runs for _ in run.history],
            "day": [day for run in runs for day in range(len(run.history))],
        }
        self.history = as_frame([day for run in runs for day in run.history], keys)
        """A row for each arm, seed and day."""
        self._arms = list(dict.fromkeys(run.arm for run in runs))
        self._measures = [name for name in self.history.columns if name not in RESERVED]
        self.effects = load_pandas().concat(
            [self._effect(arm, measure) for arm in self._arms[1:] for measure in self._measures], ignore_index=True
        )
        """A row for each other arm, measure and day: the mean difference from the control, and its 95% interval."""

    def __str__(self) -> str:
        return str(self.to_pandas().to_string(index=False, float_format="{:.4g}".format))

    __repr__ = __str__

    def to_pandas(self) -> "DataFrame":
        """The effects on the last day."""
        return self.effects[self.effects["day"] == self.effects["day"].max()].reset_index(drop=True)

    def plot(self, path: str | os.PathLike[str] | None = None, *, measures: Sequence[str] | None = None) -> "Figure":
        """For each measure, the arms' courses beside the effects. Returns the figure, and saves it if given a path."""
        need_extra("study", "a plot", "matplotlib")
        from matplotlib.figure import Figure

        measures = list(self._measures if measures is None else measures)
        if not 0 < len(measures) <= _MAX_PLOTTED or not set(measures) <= set(self._measures):
            raise DefinitionError(
                f"measures must be 1 to {_MAX_PLOTTED} out of {self._measures}; got {shown(measures)}"
            )
        figure = Figure(figsize=(11, 3.6 * len(measures)), layout="constrained")
        for measure, (left, right) in zip(measures, figure.subplots(len(measures), 2, squeeze=False), strict=True):
            self._draw_courses(left, measure)
            self._draw_effects(right, measure)
            for axes in left, right:
                axes.set_xlabel("day")
                axes.xaxis.get_major_locator().set_params(integer=True)
                axes.spines[["top", "right"]].set_visible(False)
                for text in axes.title, *axes.legend(frameon=False).get_texts():
                    text.set_parse_math(False)
        if path is not None:
            figure.savefig(path, dpi=120)
        return figure

    def _by_seed(self, arm: str, measure: str) -> "DataFrame":
        """Days by seeds."""
        return self.history[self.history["arm"] == arm].pivot(index="day", columns="seed", values=measure)

    def _effect(self, arm: str, measure: str) -> "DataFrame":
        """Each seed gives one difference, so the interval is Student's. With one seed there is none."""
        control, treated = self._by_seed(self._arms[0], measure), self._by_seed(arm, measure)
        differences = treated - control
        effect, seeds = differences.mean(axis=1), differences.count(axis=1)
        margin = student_t.ppf((1 + _CONFIDENCE) / 2, seeds - 1) * differences.std(axis=1) / np.sqrt(seeds)
        columns = {"arm": arm, "measure": measure, "day": effect.index, "control": control.mean(axis=1)}
        figures = {"mean": treated.mean(axis=1), "effect": effect, "low": effect - margin, "high": effect + margin}
        return load_pandas().DataFrame(columns | figures | {"seeds": seeds})

    def _draw_courses(self, axes: Any, measure: str) -> None:
        for number, arm in enumerate(self._arms):
            by_seed = self._by_seed(arm, measure)
            axes.plot(by_seed.index, by_seed, color=f"C{number}", linewidth=0.6, alpha=0.4)
            axes.plot(by_seed.index, by_seed.mean(axis=1), color=f"C{number}", linewidth=2, label=arm)
        axes.set_title(f"{measure}: each seed, and the mean")

    def _draw_effects(self, axes: Any, measure: str) -> None:
        axes.axhline(0, color="grey", linewidth=0.8)
        for number, arm in enumerate(self._arms[1:], 1):
            rows = self.effects[(self.effects["arm"] == arm) & (self.effects["measure"] == measure)]
            axes.fill_between(rows["day"], rows["low"], rows["high"], color=f"C{number}", alpha=0.25, linewidth=0)
            axes.plot(rows["day"], rows["effect"], color=f"C{number}", linewidth=2, label=arm)
        axes.set_title(f"Difference from {self._arms[0]}, with its 95% interval")
