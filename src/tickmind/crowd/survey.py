"""Questions that change nothing: a survey, and the weights that bring its answers to known rates."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd.cohort import FALLBACK, NONE, Cohort, Floats, Indices, weighted
from tickmind.crowd.export import param_column
from tickmind.crowd.frames import load_pandas
from tickmind.crowd.scheduler import CrowdScheduler
from tickmind.crowd.table import Column
from tickmind.decision import checks
from tickmind.decision.answer import SOURCES
from tickmind.decision.decision import MAX_ACTIONS, Decision
from tickmind.errors import DefinitionError
from tickmind.store.run import SavedSample

if TYPE_CHECKING:
    from pandas import DataFrame

_POLL_S = 0.05
_FITTING_ROUNDS, _TOLERANCE = 20_000, 1e-4
_ROUNDING = 0.02  # published rates seldom add up to exactly 1
_DRAWN = [SOURCES.index(source) for source in ("model", "cache")]


class Responses(NamedTuple):
    """Each array has an entry or a row for each resident, and actions are in the order of the trigger's decision."""

    rows: Indices
    masks: NDArray[np.bool_]
    choices: Indices
    sources: Indices
    shares: Floats
    has_probabilities: NDArray[np.bool_]
    params: Floats
    reasons: NDArray[np.object_]

    @classmethod
    def restored(cls, cohorts: Sequence[Cohort], saved: SavedSample) -> Self:
        rows, masks = (np.concatenate([getattr(cohort, name) for cohort in cohorts]) for name in ("rows", "masks"))
        arrays = saved.choices, saved.sources, saved.shares, saved.has_probabilities, saved.params
        choices, sources, shares, has_probabilities, params = map(np.array, arrays)
        return cls(rows, masks, choices, sources, shares, has_probabilities, params, np.array(saved.reasons, object))

    @property
    def is_drawn(self) -> NDArray[np.bool_]:
        """Who chose by the model's answer, and not by a rule or the fallback."""
        return np.isin(self.sources, _DRAWN)

    def saved(self) -> SavedSample:
        arrays = self.choices, self.sources, self.shares, self.has_probabilities, self.params, self.reasons
        return SavedSample(*(array.tolist() for array in arrays))

    def to_pandas(self, decision: Decision, ids: Column) -> "DataFrame":
        columns: dict[str, Any] = {
            "resident": ids[self.rows].tolist(),
            "action": np.array([*decision.actions, None], object)[self.choices],
        }
        shares = np.where((self.sources == FALLBACK)[:, None], np.nan, self.shares)
        columns |= {f"p_{action}": own for action, own in zip(decision.actions, shares.T, strict=True)}
        columns |= {param_column(name): values for name, values in zip(decision.params, self.params.T, strict=True)}
        columns |= {"reason": self.reasons, "source": np.array(SOURCES)[self.sources]}
        return load_pandas().DataFrame(columns).take(self.rows.argsort()).reset_index(drop=True)


def collect(scheduler: CrowdScheduler, cohorts: Sequence[Cohort]) -> Responses:
    """Blocks until the cohorts, which are of one decision, are answered."""
    for cohort in cohorts:
        cohort.shares = np.zeros(cohort.masks.shape)
    try:
        scheduler.submit(cohorts, lambda: None)
        while scheduler.busy:
            scheduler.work(_POLL_S)
    finally:
        scheduler.cancel()
    found = Responses(*(np.concatenate([getattr(cohort, name) for cohort in cohorts]) for name in Responses._fields))
    certain = np.flatnonzero(~found.is_drawn & (found.choices != NONE))
    found.shares[certain] = np.eye(found.shares.shape[1])[found.choices[certain]]
    asked, own = cohorts[0].actions, list(cohorts[0].trigger.decision.actions)
    order, choice_of = [asked.index(action) for action in own], np.array([*map(own.index, asked), NONE])
    return found._replace(masks=found.masks[:, order], choices=choice_of[found.choices], shares=found.shares[:, order])


def read_rates(decision: Decision, given: Mapping[str, float]) -> Floats:
    """For each action, with NaN for those that are left out."""
    rates = dict.fromkeys(decision.actions, np.nan)
    for action, rate in checks.table(given, f"{decision.name}: rates", 1, MAX_ACTIONS).items():
        rates[decision._action(action, f"{decision.name}: a key of rates")] = checks.number(
            rate, f'rate "{action}"', 0, 1
        )
    found = np.array(list(rates.values()))
    total, is_whole = float(np.nansum(found)), not np.isnan(found).any()
    if total > 1 + _ROUNDING or (is_whole and total < 1 - _ROUNDING):
        raise DefinitionError(
            f"{decision.name}: the rates must add up to 1, or to less if some are left out; got {total:g}"
        )
    return found / total if is_whole or total > 1 else found


def fit_weights(decision: Decision, responses: Responses, rates: Floats) -> Floats:
    """A factor for each action's odds, by iterative proportional fitting. Actions with no rate share what is left."""
    drawn, free = responses.is_drawn, np.isnan(rates)
    if not drawn.any():
        raise DefinitionError(
            f"{decision.name}: no model has answered any of the sample, so there is nothing to calibrate"
        )
    if not responses.has_probabilities[drawn].all():
        raise DefinitionError(
            f"{decision.name}: the model gives choices without probabilities, and moving those to other rates would "
            "shrink every effect; use the embedded model, or personal=False on a server that gives log probabilities"
        )
    count = max(np.count_nonzero(responses.choices != NONE), 1)
    fixed = responses.shares[~drawn].sum(axis=0) / count
    shares, masks, weights = responses.shares[drawn], responses.masks[drawn], np.ones(len(rates))
    rest = max(1 - np.nansum(rates), 0.0)
    for _ in range(_FITTING_ROUNDS):
        table = weighted(shares, masks, weights)
        reached = fixed + (table / table.sum(axis=1, keepdims=True)).sum(axis=0) / count
        if np.abs(reached - rates)[~free].max() < _TOLERANCE:
            return weights
        factors = np.where(free, rest / max(reached[free].sum(), 1e-12), rates / np.maximum(reached, 1e-12))
        weights = weights * np.maximum(factors, 1e-3)
        weights = np.maximum(weights / weights.max(), 1e-100)
    worst = int(np.nanargmax(np.abs(reached - rates)))
    raise DefinitionError(
        f'{decision.name}: "{list(decision.actions)[worst]}" cannot be brought to {rates[worst]:.1%}, only to '
        f"{reached[worst]:.1%}, since rules, allowed or the fallback decide for too many of the residents"
    )
