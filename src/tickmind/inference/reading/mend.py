"""From a draft and the examples to one list of rules, with its doubts."""

import numpy as np
from numpy.typing import NDArray

from tickmind.decision.conditions import Condition
from tickmind.decision.decision import Decision
from tickmind.decision.rule import BinRule
from tickmind.inference.reading.cells import Cells, count
from tickmind.inference.reading.draft import Candidate, Draft
from tickmind.inference.reading.result import Reading
from tickmind.inference.reading.search import CONDITIONAL, Floats, Search
from tickmind.inference.reading.variables import Variable, variables_of

_SURE = 0.93
"""A rule is doubtful if the samples agree less with it, or with its action's being taken nowhere else."""
_WORTH_ASKING, _MOST_QUESTIONS = 0.01, 10
_PRIOR_WEIGHT = 0.001  # it only settles ties, in favour of the words of the prompt


def mend(decision: Decision, draft: Draft) -> Reading:
    """Of the sampled lists, the one that agrees best with all others, each action counting equally."""
    sentences, variables = draft.sentences, variables_of(decision._grid)
    if not draft.candidates:
        return Reading([], decision._content, sentences)
    cells = Cells(decision, variables, draft)
    search = Search(draft, cells)
    samples = search.run()
    regions = search.regions(samples)
    outcomes = search.outcomes(regions)
    taken = cells.unpack(outcomes)
    taken = np.concatenate((taken, ~taken.any(axis=1, keepdims=True)), axis=1)  # the last stands for the model
    shares, worth = taken.mean(axis=0), _worth(taken)
    broken = count(cells.examples & ~outcomes & np.bitwise_or.reduce(outcomes, axis=1, keepdims=True)).sum(axis=1)
    best = ((taken * worth).sum(axis=(1, 2)) + _PRIOR_WEIGHT * search.prior(samples) - broken).argmax()

    rules = []
    for index in search.order(samples)[best]:
        candidate, region = draft.candidates[index], cells.unpack(regions[best, index])
        if not region.any():
            continue
        if candidate.never:
            sureness = (regions[:, index] == regions[best, index]).all(axis=1).mean()
        else:
            own = worth[candidate.action]
            sureness = min(
                shares[candidate.action, region].mean(), own[taken[best, candidate.action]].sum() / own.sum()
            )
        is_conditional = samples.kinds[best, index] == CONDITIONAL
        when = _condition(variables, candidate, samples.options[best, index]) if is_conditional else {}
        action, sentence = list(decision.actions)[candidate.action], sentences[candidate.sentence]
        rules.append(BinRule(action, when, {}, candidate.never, sentence, doubtful=bool(sureness < _SURE)))
    rules.sort(key=lambda rule: not rule.never)
    unused = [sentence for sentence in sentences if all(rule.sentence != sentence for rule in rules)]
    return Reading(rules, decision._content, unused, _questions(cells, shares))


def _worth(taken: NDArray[np.bool_]) -> Floats:
    """Actions by cells: what it adds to the expected score to take that action there."""
    each = taken / np.maximum(taken.sum(axis=2, keepdims=True), 1)
    return np.asarray(each.mean(axis=0) / max(taken.any(axis=2).sum(axis=1).mean(), 1))


def _questions(cells: Cells, shares: Floats) -> list[int]:
    """Of cells on which the samples disagree in the same way, one is enough."""
    disagreement = (1 - (shares**2).sum(axis=0)) * ~cells.unpack(cells.examples).any(axis=0)
    by_shares: dict[bytes, int] = {}
    for place in np.argsort(-disagreement, kind="stable"):
        if disagreement[place] > _WORTH_ASKING and len(by_shares) < _MOST_QUESTIONS:
            by_shares.setdefault(shares[:, place].round(1).tobytes(), int(cells.numbers[place]))
    return list(by_shares.values())


def _condition(variables: list[Variable], candidate: Candidate, chosen: NDArray[np.intp]) -> Condition:
    """A vector's length and its direction become one condition."""
    bins: dict[str, set[int]] = {}
    for variable, options, place in zip(variables, candidate.conditions, chosen, strict=True):
        if (mask := options[place][0]) != variable.full:
            own = variable.bins_in(mask)
            bins[variable.key] = own & bins.get(variable.key, own)
    return {key: tuple(sorted(some)) for key, some in bins.items()}
