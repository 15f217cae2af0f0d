"""Sampling the lists of rules that fit a draft and the examples, by sequential Monte Carlo.

Each sample is a guess at what the designer meant. All start as draws from the draft. The examples then come to count
step by step: samples that fit them are copied, and each tries small changes (Metropolis-Hastings).
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from tickmind.inference.reading.cells import Bits, Cells, count
from tickmind.inference.reading.draft import Candidate, Draft

ABSENT, CONDITIONAL, DEFAULT = range(3)
SAMPLES = 256
_STAGES, _CHANGES_PER_STAGE = 24, 48
_LAST = 1e6
_BOLDNESS = 0.5  # changes are drawn from the draft's probabilities to this power, so that unlikely ones get tried

# What each flaw takes from a sample's log probability.
_BROKEN_EXAMPLE = 10.0
_OPEN_EXAMPLE = 1.5
_IDLE_RULE = 4.0
_UNUSED_ACTION = 4.0
_SIZE_WEIGHT = 0.8

Floats = NDArray[np.float64]


@dataclass(slots=True)
class Samples:
    """Arrays of samples by candidates."""

    kinds: NDArray[np.intp]
    options: NDArray[np.intp]
    """And by variables."""
    ranks: Floats
    covers: Bits
    """The cells in which each holds."""

    def take(self, rows: Any) -> "Samples":
        return Samples(*(getattr(self, field.name)[rows] for field in fields(self)))


class Search:
    def __init__(self, draft: Draft, cells: Cells) -> None:
        self._draft, self._cells, self._rng = draft, cells, np.random.default_rng(0)
        candidates = draft.candidates
        self._actions = np.array([candidate.action for candidate in candidates])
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
        samples = self._draw()
        fit, earlier = self.fit(samples), 0.0
        attention = np.sqrt(1 - self._kind_priors[:, ABSENT]) + 0.1
        for weight in np.minimum(np.linspace(0, 1.15, _STAGES + 1)[1:], 1) ** 2:
            rows = self._resample(softmax((weight - earlier) * fit))
            samples, fit, earlier = samples.take(rows), fit[rows], weight
            for index in self._rng.choice(len(attention), _CHANGES_PER_STAGE, p=attention / attention.sum()):
                self._try_change(samples, fit, index, weight)
        return samples

    def regions(self, samples: Samples) -> Bits:
        """The cells that each candidate answers, or in which it forbids its action."""
        covers = samples.covers & self._cells.open_to[self._actions]
        forbidden = covers[:, self._nevers]
        covers[:, self._nevers] = 0
        for place, index in enumerate(self._nevers):
            covers[:, self._actions == self._actions[index]] &= ~forbidden[:, place, None]
        rows, taken = np.arange(len(covers)), np.zeros_like(covers[:, 0])
        for indices in self.order(samples).T:
            own = covers[rows, indices]
            covers[rows, indices] = own & ~taken
            taken |= own
        covers[:, self._nevers] = forbidden
        return covers

    def order(self, samples: Samples) -> NDArray[np.intp]:
        return np.argsort(samples.ranks + _LAST * (samples.kinds == DEFAULT), axis=-1)

    def outcomes(self, regions: Bits) -> Bits:
        """Samples by actions: the cells in which each is taken, by a written rule too."""
        outcomes = np.repeat(self._cells.written[None], len(regions), axis=0)
        for index, action in enumerate(self._actions):
            if index not in self._nevers:
                outcomes[:, action] |= regions[:, index]
        return outcomes

    def fit(self, samples: Samples) -> Floats:
        """Log probabilities: of the examples, and of a designer's writing rules that are all of some use."""
        cells, regions = self._cells, self.regions(samples)
        outcomes = self.outcomes(regions)
        sizes, unanswered = count(outcomes), cells.all & ~np.bitwise_or.reduce(outcomes, axis=1)
        is_idle = (samples.kinds != ABSENT) & ~regions.any(axis=-1)
        is_idle |= (samples.kinds == CONDITIONAL) & (samples.covers == cells.all).all(axis=-1)
        complete = self._draft.completeness
        unused = _UNUSED_ACTION * (sizes == 0).sum(axis=1)
        fit = np.where(unanswered.any(axis=1), np.log(1.001 - complete), np.log(complete + 0.001) - unused)
        fit -= _IDLE_RULE * is_idle.sum(axis=1)
        if cells.examples.any():
            right, left_open = count(outcomes & cells.examples), count(unanswered[:, None] & cells.examples)
            broken = count(cells.examples).sum() - right.sum(axis=1) - left_open.sum(axis=1)
            for index in self._nevers:
                broken += count(regions[:, index] & cells.examples[self._actions[index]])
            open_cost = _OPEN_EXAMPLE + complete * (_BROKEN_EXAMPLE - _OPEN_EXAMPLE)
            fit -= _BROKEN_EXAMPLE * broken + open_cost * left_open.sum(axis=1)
            # An example says more for a rule that is narrow, since it could as well have lain anywhere in a wide one.
            typical = count(outcomes & cells.typical_examples)
            fit -= _SIZE_WEIGHT * (typical * np.log((sizes + 1) / count(cells.all))).sum(axis=1)
        return np.asarray(fit)

    def prior(self, samples: Samples) -> Floats:
        """Log probabilities in the draft."""
        indices, variables = np.indices(samples.options.shape[1:], sparse=True)
        conditions = np.log(self._option_priors[indices, variables, samples.options]).sum(axis=-1)
        kinds = np.log(self._kind_priors[indices[:, 0], samples.kinds])
        return np.asarray((kinds + conditions * (samples.kinds == CONDITIONAL)).sum(axis=1))

    def _draw(self) -> Samples:
        kinds = self._choose(np.broadcast_to(self._kind_priors, (SAMPLES, *self._kind_priors.shape)))
        options = self._choose(np.broadcast_to(self._option_priors, (SAMPLES, *self._option_priors.shape)))
        ranks = self._rng.logistic([candidate.rank for candidate in self._draft.candidates], size=kinds.shape)
        covers = [self._cover(index, kinds[:, index], options[:, index]) for index in range(kinds.shape[1])]
        return Samples(kinds, options, ranks, np.stack(covers, axis=1))

    def _try_change(self, samples: Samples, fit: Floats, index: int, weight: float) -> None:
        """Each sample draws some parts of that candidate anew, and keeps them or not. Updates both arguments."""
        changed, rng = samples.take(np.arange(SAMPLES)), self._rng
        kinds, options = changed.kinds[:, index], changed.options[:, index]
        variables = np.arange(options.shape[1])
        is_redrawn = rng.random(options.shape) < 1.5 / len(variables)
        option_priors, kind_priors = self._option_priors[index], self._kind_priors[index]
        drawn = self._choose(np.broadcast_to(option_priors**_BOLDNESS, (SAMPLES, *option_priors.shape)))
        options[is_redrawn] = drawn[is_redrawn]
        is_redrawn = rng.random(SAMPLES) < 0.3
        kinds[is_redrawn] = self._choose(np.broadcast_to(kind_priors**_BOLDNESS, (SAMPLES, 3)))[is_redrawn]
        is_redrawn = rng.random(SAMPLES) < 0.3
        changed.ranks[is_redrawn, index] = rng.logistic(self._draft.candidates[index].rank, size=is_redrawn.sum())
        changed.covers[:, index] = self._cover(index, kinds, options)

        odds = (option_priors[variables, options] / option_priors[variables, samples.options[:, index]]).prod(axis=1)
        odds *= kind_priors[kinds] / kind_priors[samples.kinds[:, index]]
        new_fit = self.fit(changed)
        is_kept = np.log(rng.random(SAMPLES)) < weight * (new_fit - fit) + (1 - _BOLDNESS) * np.log(odds)
        fit[is_kept] = new_fit[is_kept]
        for field in fields(samples):
            getattr(samples, field.name)[is_kept, index] = getattr(changed, field.name)[is_kept, index]

    def _cover(self, index: int, kinds: NDArray[np.intp], options: NDArray[np.intp]) -> Bits:
        cover = np.bitwise_and.reduce(self._option_cells[index, np.arange(options.shape[1]), options], axis=1)
        cover[kinds == DEFAULT], cover[kinds == ABSENT] = self._cells.all, 0
        return np.asarray(cover)

    def _choose(self, weights: Floats) -> NDArray[np.intp]:
        """An index along the last axis, in proportion to the weights."""
        ends = weights.cumsum(axis=-1)
        return np.asarray((ends < self._rng.random((*ends.shape[:-1], 1)) * ends[..., -1:]).sum(axis=-1))

    def _resample(self, shares: Floats) -> NDArray[np.intp]:
        """Systematically, which loses less variety than drawing each by itself."""
        return np.minimum(
            shares.cumsum().searchsorted((np.arange(SAMPLES) + self._rng.random()) / SAMPLES), SAMPLES - 1
        )


def _kind_prior(candidate: Candidate) -> list[float]:
    presence = candidate.presence
    return [1 - presence, presence * (1 - candidate.default), presence * candidate.default]
