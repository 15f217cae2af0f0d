"""From a draft and the examples to one list of rules, with its doubts."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from tickmind.decision.conditions import Condition
from tickmind.decision.decision import Decision
from tickmind.decision.rule import BinRule
from tickmind.inference.reading.cells import Bits, Cells
from tickmind.inference.reading.draft import Candidate, Draft
from tickmind.inference.reading.result import Reading
from tickmind.inference.reading.search import CONDITIONAL, RuleSearch, Samples
from tickmind.inference.reading.tags import Floats
from tickmind.inference.reading.variables import Variable, variables_of
from tickmind.policy.rules import Rules

_SURE = 0.93
_WORTH_ASKING, _MOST_QUESTIONS = 0.01, 10
_AGREEMENT_WEIGHT = 150.0  # against log probabilities, which thus settle only near ties
_NO_SENTENCE = "No sentence says so. It follows from the examples, or from the other rules."
_BROKEN_EXAMPLE = 50.0
_MODEL_WEIGHT = 3.0  # a rule that is made up does more harm than one that is missed, where the model still answers


def mend(decision: Decision, draft: Draft, sure: float = _SURE) -> Reading:
    """Its rules are those that agree best with all the likely readings, each action counting equally.

    A rule is doubtful if less than the share `sure` of them agree with it, or if it goes against an example.
    """
    if not draft.candidates:
        return Reading([], decision._content, draft.sentences)
    variables, actions = variables_of(decision._grid), list(decision.actions)
    cells = Cells(decision, variables, draft)
    search = RuleSearch(draft, cells)
    samples = search.run()
    regions = search.regions(samples)
    votes = _Votes(cells, search.outcomes(regions))
    best = _best(search, samples, votes)
    own_regions = search.regions(best)
    taken = cells.unpack(search.outcomes(own_regions)[:, 0])

    rules = []
    for index in search.order(best)[0]:
        candidate, region = draft.candidates[index], own_regions[0, index]
        if not region.any():
            continue
        if candidate.never:
            sureness = float((regions[:, index] == region).all(axis=1).mean())
        else:
            sureness = votes.sureness(candidate.action, cells.unpack(region), taken[candidate.action])
        when = _condition(variables, candidate, best.options[0, index]) if best.kinds[0, index] == CONDITIONAL else {}
        own_examples = cells.examples[candidate.action]
        against = own_examples if candidate.never else np.bitwise_or.reduce(cells.examples) & ~own_examples
        is_doubtful = sureness < sure or bool((region & against).any())
        action = actions[candidate.action]
        sentence = _NO_SENTENCE if candidate.sentence is None else draft.sentences[candidate.sentence]
        rules.append(BinRule(action, when, {}, candidate.never, sentence, is_doubtful))
        if not when:
            rules = _with_stated_condition(decision, rules, _condition(variables, candidate, _likeliest(candidate)))
    rules.sort(key=lambda rule: not rule.never)
    unused = [sentence for sentence in draft.sentences if all(rule.sentence != sentence for rule in rules)]
    return Reading(rules, decision._content, unused, votes.questions())


class _Votes:
    """What the samples do in each cell. Leaving it to the model counts as one more action."""

    def __init__(self, cells: Cells, outcomes: Bits) -> None:
        self._cells = cells
        taken = self._taken(outcomes)
        self._shares = taken.mean(axis=1)
        worth = (taken / np.maximum(taken.sum(axis=2, keepdims=True), 1)).mean(axis=1)
        worth[-1] *= _MODEL_WEIGHT
        self._worth = (worth / worth.sum()).astype(np.float32)
        """Actions by cells: what it adds to the expected score to take that action there."""

    def agreement(self, outcomes: Bits) -> Floats:
        return np.asarray((self._taken(outcomes).astype(np.float32) @ self._worth[:, :, None]).sum(axis=(0, 2)))

    def sureness(self, action: int, region: NDArray[np.bool_], everywhere: NDArray[np.bool_]) -> float:
        """That the action is right in a rule's region, and that it is right nowhere but where it is taken."""
        worth = self._worth[action]
        return float(min(self._shares[action, region].mean(), worth[everywhere].sum() / max(worth.sum(), 1e-9)))

    def questions(self) -> list[int]:
        """Of cells on which the samples disagree in the same way, one is enough."""
        cells, by_shares = self._cells, dict[bytes, int]()
        disagreement = (1 - (self._shares**2).sum(axis=0)) * ~cells.unpack(cells.examples).any(axis=0)
        for place in np.argsort(-disagreement, kind="stable"):
            if disagreement[place] > _WORTH_ASKING and len(by_shares) < _MOST_QUESTIONS:
                by_shares.setdefault(self._shares[:, place].round(1).tobytes(), int(cells.numbers[place]))
        return list(by_shares.values())

    def _taken(self, outcomes: Bits) -> NDArray[np.bool_]:
        return self._cells.unpack(np.concatenate((outcomes, ~np.bitwise_or.reduce(outcomes, keepdims=True))))


def _best(search: RuleSearch, samples: Samples, votes: _Votes) -> Samples:
    def judge(some: Samples) -> Floats:
        outcomes = search.outcomes(regions := search.regions(some))
        broken, _ = search.missed_examples(regions, outcomes)
        return np.asarray(_AGREEMENT_WEIGHT * votes.agreement(outcomes) - _BROKEN_EXAMPLE * broken + search.fit(some))

    refined = search.refine(samples, judge)
    place = (judge(refined) + search.prior(refined)).argmax()
    return refined.at([place])


def _with_stated_condition(decision: Decision, rules: list[BinRule], when: Condition) -> list[BinRule]:
    """The last rule takes what the others leave. If its sentence names just those cells, it is shown that way."""
    stated = [*rules[:-1], replace(rules[-1], when=when)]
    return stated if Rules(decision, stated).open_share() == 0 else rules


def _likeliest(candidate: Candidate) -> list[int]:
    return [int(np.argmax([share for _, share in options])) for options in candidate.conditions]


def _condition(variables: list[Variable], candidate: Candidate, chosen: Iterable[int]) -> Condition:
    """A vector's length and its direction become one condition."""
    bins: dict[str, set[int]] = {}
    for variable, options, place in zip(variables, candidate.conditions, chosen, strict=True):
        if (mask := options[place][0]) != variable.full:
            own = variable.bins_in(mask)
            bins[variable.key] = own & bins.get(variable.key, own)
    return {key: tuple(sorted(some)) for key, some in bins.items()}
