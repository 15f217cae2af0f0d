"""Sampling the lists of rules that fit a draft and the examples, by sequential Monte Carlo.

Each sample is a guess at what the designer meant. All start as draws from the draft. The examples then come to count
step by step: samples that fit them are copied, and each tries small changes (Metropolis-Hastings).
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from tickmind.inference.reading.cells import Bits, Cells, Counts, count
from tickmind.inference.reading.draft import Candidate, Draft
from tickmind.inference.reading.tags import Floats

ABSENT, CONDITIONAL, DEFAULT = range(3)
SAMPLES = 192
_STAGES, _REFINING_STAGES, _CHANGES_PER_STAGE = 18, 3, 36
_LAST = 1e6
_REDRAWN_VARIABLES, _REDRAWN_SHARE = 1.5, 0.3
_BOLDNESS = 0.5  # changes are drawn from the draft's probabilities to this power, so that unlikely ones get tried

# What each flaw takes from a sample's log probability.
_BROKEN_EXAMPLE = 10.0
_OPEN_EXAMPLE = 1.5
_IDLE_RULE = 4.0
_UNUSED_ACTION = 4.0
_SIZE_WEIGHT = 1.0


class Samples(NamedTuple):
    """Arrays of samples by candidates."""

    kinds: NDArray[np.intp]
    options: NDArray[np.intp]
    """And by variables."""
    ranks: Floats
    covers: Bits
    """The cells in which each holds."""

    def at(self, index: Any) -> "Samples":
        """As NumPy indexes each array."""
        return Samples(self.kinds[index], self.options[index], self.ranks[index], self.covers[index])


Judge = Callable[[Samples], Floats]
"""Gives each sample a log probability."""


class RuleSearch:
    def __init__(self, draft: Draft, cells: Cells) -> None:
        self._draft, self._cells, self._rng = draft, cells, np.random.default_rng(0)
        candidates = draft.candidates
        self._actions = np.array([candidate.action for candidate in candidates])
        self._named = np.zeros(len(cells.written))
        """For each action, how surely the prompt calls for it. One that it never names need not be taken."""
        np.maximum.at(self._named, self._actions, [each.presence * (not each.never) for each in candidates])
        self._open_to = cells.open_to[self._actions]
        self._nevers = [index for index, candidate in enumerate(candidates) if candidate.never]
        self._kind_priors = np.array([_kind_prior(candidate) for candidate in candidates])
        widest = max(len(options) for candidate in candidates for options in candidate.conditions)
        shape = len(candidates), len(cells.variables), widest
        self._option_priors, self._option_cells = np.zeros(shape), np.zeros((*shape, cells.words), np.uint64)
        for index, candidate in enumerate(candidates):
            for variable, options in enumerate(candidate.conditions):
                for place, (mask, probability) in enumerate(options):
                    self._option_priors[index, variable, place] = probability
                    self._option_cells[index, variable, place] = cells.where(variable, mask)

    def run(self) -> Samples:
        return self._temper(self._draw(), self.fit, _STAGES)

    def refine(self, samples: Samples, judge: Judge) -> Samples:
        """Copies of them, changed to do well by that judge instead."""
        return self._temper(samples, judge, _REFINING_STAGES, first_weight=1.0)

    def regions(self, samples: Samples) -> Bits:
        """The cells that each candidate answers, or in which it forbids its action."""
        covers: Bits = samples.covers & self._open_to
        forbidden = covers[:, self._nevers]
        covers[:, self._nevers] = 0
        for place, index in enumerate(self._nevers):
            covers[:, self._actions == self._actions[index]] &= ~forbidden[:, place, None]
        rows = covers.reshape(-1, self._cells.words)
        places = self.order(samples).T + np.arange(0, len(rows), len(self._actions))
        in_order = rows.take(places, axis=0)
        taken = in_order[0].copy()
        for own in in_order[1:]:
            own &= ~taken
            taken |= own
        covers = in_order.reshape(rows.shape).take(_inverse(places.ravel()), axis=0).reshape(covers.shape)
        covers[:, self._nevers] = forbidden
        return covers

    def order(self, samples: Samples) -> NDArray[np.intp]:
        return np.argsort(samples.ranks + _LAST * (samples.kinds == DEFAULT), axis=-1)

    def outcomes(self, regions: Bits) -> Bits:
        """Actions by samples: the cells in which each is taken, by a written rule too."""
        outcomes = np.repeat(self._cells.written[:, None], len(regions), axis=1)
        for index, action in enumerate(self._actions):
            if index not in self._nevers:
                outcomes[action] |= regions[:, index]
        return outcomes

    def fit(self, samples: Samples) -> Floats:
        """Log probabilities: of a designer's writing rules that are all of some use, and of the examples."""
        cells, complete, regions = self._cells, self._draft.completeness, self.regions(samples)
        outcomes = self.outcomes(regions)
        sizes, size = count(outcomes), len(cells.numbers)
        is_idle = (samples.kinds != ABSENT) & (count(regions) == 0)
        is_idle |= (samples.kinds == CONDITIONAL) & (count(samples.covers) == size)
        if_complete = np.log(complete + 0.001) - _UNUSED_ACTION * self._named @ (sizes == 0)
        fit = np.where(sizes.sum(axis=0) < size, np.log(1.001 - complete), if_complete)
        fit -= _IDLE_RULE * is_idle.sum(axis=1)
        if cells.examples.any():
            broken, left_open = self.missed_examples(regions, outcomes)
            fit -= _BROKEN_EXAMPLE * broken + (_OPEN_EXAMPLE + complete * _BROKEN_EXAMPLE) * left_open
            # An example says more for a rule that is narrow, since it could as well have lain anywhere in a wide one.
            typical = count(outcomes & cells.typical_examples[:, None])
            fit -= _SIZE_WEIGHT * (typical * np.log((sizes + 1) / size)).sum(axis=0)
        return np.asarray(fit)

    def missed_examples(self, regions: Bits, outcomes: Bits) -> tuple[Counts, Counts]:
        """For each sample: how many it goes against, and how many it leaves to the model."""
        examples = self._cells.examples
        every, answered = np.bitwise_or.reduce(examples), np.bitwise_or.reduce(outcomes)
        wrong = answered & every & ~np.bitwise_or.reduce(outcomes & examples[:, None])
        for index in self._nevers:
            wrong |= regions[:, index] & examples[self._actions[index]]
        return count(wrong), count(every & ~answered)

    def prior(self, samples: Samples) -> Floats:
        """Log probabilities in the draft."""
        indices, variables = np.arange(samples.options.shape[1])[:, None], np.arange(samples.options.shape[2])
        conditions = np.log(self._option_priors[indices, variables, samples.options]).sum(axis=-1)
        kinds = np.log(self._kind_priors[indices[:, 0], samples.kinds])
        return np.asarray((kinds + conditions * (samples.kinds == CONDITIONAL)).sum(axis=1))

    def _draw(self) -> Samples:
        kinds = np.stack([self._choose(priors, SAMPLES) for priors in self._kind_priors], axis=1)
        options = np.array([[self._choose(priors, SAMPLES) for priors in own] for own in self._option_priors])
        options = options.transpose(2, 0, 1).copy()
        ranks = self._rng.logistic([candidate.rank for candidate in self._draft.candidates], size=kinds.shape)
        covers = [self._cover(index, kinds[:, index], options[:, index]) for index in range(kinds.shape[1])]
        return Samples(kinds, options, ranks, np.stack(covers, axis=1))

    def _temper(self, samples: Samples, judge: Judge, stages: int, first_weight: float = 0.0) -> Samples:
        """The judge's weight rises to 1."""
        fit, earlier = judge(samples), 0.0
        attention = np.sqrt(1 - self._kind_priors[:, ABSENT]) + 0.1
        for weight in np.minimum(np.linspace(first_weight, 1.15, stages + 1)[1:], 1) ** 2:
            rows = self._resample(softmax((weight - earlier) * fit))
            samples, fit, earlier = samples.at(rows), fit[rows], weight
            for index in self._choose(attention, _CHANGES_PER_STAGE):
                self._try_change(samples, fit, index, judge, weight)
        return samples

    def _try_change(self, samples: Samples, fit: Floats, index: int, judge: Judge, weight: float) -> None:
        """Each sample draws some parts of that candidate anew, and keeps them or not. Updates `samples` and `fit`."""
        own = samples.at(np.s_[:, index])
        before = deepcopy(own)
        option_priors, kind_priors = self._option_priors[index], self._kind_priors[index]
        for variable, priors in enumerate(option_priors):
            rows = self._some(_REDRAWN_VARIABLES / len(option_priors))
            own.options[rows, variable] = self._choose(priors**_BOLDNESS, len(rows))
        rows = self._some(_REDRAWN_SHARE)
        own.kinds[rows] = self._choose(kind_priors**_BOLDNESS, len(rows))
        rows = self._some(_REDRAWN_SHARE)
        own.ranks[rows] = self._rng.logistic(self._draft.candidates[index].rank, size=len(rows))
        own.covers[:] = self._cover(index, own.kinds, own.options)

        variables = np.arange(len(option_priors))
        odds = (option_priors[variables, own.options] / option_priors[variables, before.options]).prod(axis=1)
        odds *= kind_priors[own.kinds] / kind_priors[before.kinds]
        new_fit = judge(samples)
        is_kept = np.log(self._rng.random(SAMPLES)) < weight * (new_fit - fit) + (1 - _BOLDNESS) * np.log(odds)
        fit[is_kept] = new_fit[is_kept]
        for part, earlier in zip(own, before, strict=True):
            part[~is_kept] = earlier[~is_kept]

    def _cover(self, index: int, kinds: NDArray[np.intp], options: NDArray[np.intp]) -> Bits:
        cover = np.repeat(self._cells.all[None], len(kinds), axis=0)
        for option_cells, chosen in zip(self._option_cells[index], options.T, strict=True):
            cover &= option_cells.take(chosen, axis=0)
        cover[kinds == DEFAULT], cover[kinds == ABSENT] = self._cells.all, 0
        return cover

    def _some(self, share: float) -> NDArray[np.intp]:
        return np.flatnonzero(self._rng.random(SAMPLES) < share)

    def _choose(self, weights: Floats, times: int) -> NDArray[np.intp]:
        """Indices, in proportion to the weights."""
        ends = weights.cumsum()
        return np.asarray(ends.searchsorted(self._rng.random(times) * ends[-1], "right"))

    def _resample(self, shares: Floats) -> NDArray[np.intp]:
        """Systematically, which loses less variety than drawing each by itself."""
        points = (np.arange(SAMPLES) + self._rng.random()) / SAMPLES
        return np.asarray(np.minimum(shares.cumsum().searchsorted(points), SAMPLES - 1))


def _inverse(permutation: NDArray[np.intp]) -> NDArray[np.intp]:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse


def _kind_prior(candidate: Candidate) -> list[float]:
    presence = candidate.presence
    return [1 - presence, presence * (1 - candidate.default), presence * candidate.default]
