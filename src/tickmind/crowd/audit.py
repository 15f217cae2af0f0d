"""How far the rates would move if the questions were put in another way: to each resident, or in other words."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from tickmind.crowd.cohort import Cohort
from tickmind.crowd.scheduler import CrowdScheduler
from tickmind.crowd.survey import Responses, collect
from tickmind.crowd.trigger import Trigger
from tickmind.decision.rates import reworded
from tickmind.store.run import Comparison

PERSONAL, REWORDED = "personal", "reworded"
_CONFIDENCE = 0.95
_OPENING = "go ahead and"


def audit(
    scheduler: CrowdScheduler, sample: Sequence[Cohort], totals: dict[str, Comparison], *, reads_words: bool
) -> None:
    """Blocks. Asks one decision's sample in each way, and adds the differences to the totals."""
    ways = dict(_other_ways(sample, reads_words=reads_words))
    if not ways:
        return
    usual = collect(scheduler, [cohort.part(_everyone(cohort)) for cohort in sample])
    for way, cohorts in ways.items():
        zeros = [0.0] * usual.shares.shape[1]
        _add(totals.setdefault(way, Comparison(0, zeros, zeros, zeros, 0.0)), usual, collect(scheduler, cohorts))


def figures(trigger: Trigger, totals: dict[str, Comparison]) -> dict[str, dict[str, Any]]:
    return {way: _figures(list(trigger.decision.actions), total) for way, total in totals.items() if total.count}


def reworded_forms(sample: Sequence[Cohort], *, reads_words: bool) -> Iterator[list[Cohort]]:
    """The same questions under each rewording. A language model gets a mild one if the study has none."""
    trigger = sample[0].trigger
    actions, rewordings = trigger.decision.actions, trigger.rewordings
    if reads_words and not rewordings:
        rewordings = ({action: f"{_OPENING} {words.strip()}" for action, words in reversed(list(actions.items()))},)
    for words in rewordings:
        variant, order = reworded(trigger.decision, words), [list(actions).index(action) for action in words]
        yield [cohort.part(_everyone(cohort), variant=variant, masks=cohort.masks[:, order]) for cohort in sample]


def _other_ways(sample: Sequence[Cohort], *, reads_words: bool) -> Iterator[tuple[str, list[Cohort]]]:
    if len(sample[0].actions) == 1:
        return
    if not sample[0].personal:
        yield PERSONAL, [cohort.part(_everyone(cohort), personal=True) for cohort in sample]
    for number, cohorts in enumerate(reworded_forms(sample, reads_words=reads_words), 1):
        yield REWORDED if number == 1 else f"{REWORDED} {number}", cohorts


def _everyone(cohort: Cohort) -> Any:
    return np.arange(len(cohort.rows))


def _add(total: Comparison, usual: Responses, other: Responses) -> None:
    both = usual.is_drawn & other.is_drawn
    first, second = usual.shares[both], other.shares[both]
    total.count += len(first)
    total.first = (total.first + first.sum(axis=0)).tolist()
    total.second = (total.second + second.sum(axis=0)).tolist()
    total.squared_differences = (total.squared_differences + ((second - first) ** 2).sum(axis=0)).tolist()
    if total.distances is not None and (usual.has_probabilities & other.has_probabilities)[both].all():
        total.distances += float(np.abs(second - first).sum() / 2)
    else:
        total.distances = None  # two single draws differ by chance alone


def _figures(actions: list[str], total: Comparison) -> dict[str, Any]:
    """Of the action whose rate moves most.

    The interval is Agresti and Min's for paired rates: it adds half a resident who moves in each direction, so that a
    small sample with no differences claims no certainty. It is widened for the choice among the actions.
    """
    first, second = np.array(total.first) / total.count, np.array(total.second) / total.count
    most = int(np.abs(second - first).round(9).argmax())
    size = total.count + 2
    mean = abs(total.second[most] - total.first[most]) / size
    error = np.sqrt(((total.squared_differences[most] + 1) / size - mean**2) / size)
    tests = 1 if len(actions) == 2 else len(actions)
    margin = NormalDist().inv_cdf(1 - (1 - _CONFIDENCE) / 2 / tests) * float(error)
    return {
        "sample": total.count,
        "action": actions[most],
        "rate": float(first[most]),
        "other_rate": float(second[most]),
        "distance": float(abs(second[most] - first[most])),
        "low": max(mean - margin, 0.0),
        "high": min(mean + margin, 1.0),
        "per_resident": None if total.distances is None else total.distances / total.count,
    }
