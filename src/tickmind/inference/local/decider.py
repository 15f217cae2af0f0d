"""The embedded model's decisions: from a batch of queries to their outcomes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from cachetools import FIFOCache, LRUCache
from msgspec.structs import replace
from scipy.special import softmax

from tickmind.convert.chat import Chat
from tickmind.data_files import THRESHOLDS
from tickmind.decision.prompt_spec import PromptSpec
from tickmind.errors import ModelError
from tickmind.inference.local.calibration import Calibration, Scores, bias_of
from tickmind.inference.local.decision_prompt import DecisionPrompt
from tickmind.inference.local.network import Memory, Network
from tickmind.inference.local.scorer import Item, Scorer
from tickmind.inference.model import Failure, ModelAnswer, Outcome, Query, RawScores

_PREFIX_BUDGET_BYTES = 400_000_000
_MAX_CALIBRATIONS = 4096
_EXAMPLES_PER_ACTION = THRESHOLDS["calibration"]["examples_per_action"]


@dataclass(frozen=True, slots=True)
class _Prefix:
    """A decision's prompt, with the keys and values of the part that all of its requests share."""

    prompt: DecisionPrompt
    past: Memory

    def charged_bytes(self) -> int:
        """A prefix that is over the budget alone counts as the whole budget, so that it is still kept."""
        return min(self.past.nbytes, _PREFIX_BUDGET_BYTES)


class Decider:
    def __init__(self, network: Network, chat: Chat) -> None:
        self._chat, self.network = chat, network
        self.scorer = Scorer(self.network)
        self._prefixes: LRUCache[PromptSpec, _Prefix] = LRUCache(_PREFIX_BUDGET_BYTES, getsizeof=_Prefix.charged_bytes)
        self._calibrations: FIFOCache[PromptSpec, list[Calibration]] = FIFOCache(_MAX_CALIBRATIONS)
        """For the actions, and then for each param."""

    def prepare(self, spec: PromptSpec) -> None:
        """Does the work that all of a decision's requests share, unless it is done already."""
        self._prefix(spec)
        if spec.calibrate and spec not in self._calibrations:
            self._calibrations[spec] = self._calibrate(spec)

    def answer(self, spec: PromptSpec, queries: Sequence[Query]) -> list[Outcome]:
        self.prepare(spec)
        try:
            return self._answer(spec, queries)
        except ModelError as error:  # a text is too long, which must not cost the others their answers
            if len(queries) == 1:
                return [Failure(str(error), lasting=True)]
            return [outcome for query in queries for outcome in self.answer(spec, [query])]

    def _answer(self, spec: PromptSpec, queries: Sequence[Query]) -> list[Outcome]:
        def calibrated(scores: Scores, index: int) -> Scores:
            return self._calibrations[spec][index].apply(scores) if spec.calibrate else scores

        actions = [action for action, _ in spec.actions]
        raw = self._raw_scores(spec, queries)
        answers = [_model_answer(actions, *each) for each in zip(raw, calibrated(raw, 0), queries, strict=True)]
        lacking = [row for row, answer in enumerate(answers) if spec.params and not answer.params]
        cases = [(queries[row].situation, answers[row].action) for row in lacking]
        values = {}
        for index, scores in enumerate(self._score_levels(spec, cases) if cases else ()):
            param = spec.params[index]
            values[param.name] = softmax(calibrated(scores, index + 1), axis=1) @ [value for _, value in param.levels]
        for place, row in enumerate(lacking):
            answers[row] = replace(answers[row], params={name: float(column[place]) for name, column in values.items()})
        return [*answers]

    def _raw_scores(self, spec: PromptSpec, queries: Sequence[Query]) -> Scores:
        """Only those that no earlier answer has are asked for."""
        known = [query.earlier and query.earlier.raw for query in queries]
        new = iter(self._score(spec, [query.situation for query, raw in zip(queries, known, strict=True) if not raw]))
        return np.array([raw.values if raw else next(new) for raw in known])

    def _prefix(self, spec: PromptSpec) -> _Prefix:
        if spec not in self._prefixes:
            prompt = DecisionPrompt(self._chat, spec)
            self._prefixes[spec] = _Prefix(prompt, self.scorer.prefill(prompt.prefix, self.scorer.no_past))
        return self._prefixes[spec]

    def _score(self, spec: PromptSpec, situations: Sequence[str]) -> Scores:
        prefix = self._prefix(spec)
        items = [(prefix.prompt.context(situation), prefix.prompt.actions) for situation in situations]
        return np.array(self._sums(prefix, items))

    def _score_levels(self, spec: PromptSpec, cases: Sequence[tuple[str, str]]) -> list[Scores]:
        """For each param, its levels' scores after each situation and the action taken in it."""
        prefix, count = self._prefix(spec), len(spec.params)
        items = []
        for situation, action in cases:
            for param, levels in zip(spec.params, prefix.prompt.levels, strict=True):
                items.append((prefix.prompt.context_of_param(situation, action, param), levels))
        sums = self._sums(prefix, items)
        return [np.array(sums[index::count]) for index in range(count)]

    def _sums(self, prefix: _Prefix, items: Sequence[Item]) -> list[list[float]]:
        """For each item, the log probability of each continuation."""
        sums = []
        for continuations in self.scorer.score(prefix.past, items):
            sums.append([float(tokens.sum()) for tokens in continuations])
        return sums

    def _calibrate(self, spec: PromptSpec) -> list[Calibration]:
        """On the decision alone, never on a live batch: an answer must not depend on who else asked."""
        by_action = []
        for action, _ in spec.actions:
            texts = [text for text, example_action in spec.examples if example_action == action]
            stride = math.ceil(len(texts) / _EXAMPLES_PER_ACTION) or 1
            by_action.append(texts[::stride])
        right = np.repeat(np.arange(len(by_action)), [len(texts) for texts in by_action])
        scores = self._score(spec, [text for texts in by_action for text in texts])
        if all(by_action):
            centre = np.mean([scores[right == index].mean(axis=0) for index in range(len(by_action))], axis=0)
        else:
            centre = bias_of(self._score(spec, spec.probes))
        of_actions = Calibration.around(centre).fit(scores, right) if len(right) else Calibration.around(centre)
        cases = list(zip(spec.probes, cycle(action for action, _ in spec.actions)))
        return [of_actions, *(Calibration.around(bias_of(levels)) for levels in self._score_levels(spec, cases))]


def _model_answer(actions: list[str], raw: Scores, scores: Scores, query: Query) -> ModelAnswer:
    allowed = query.allowed or actions
    shares = softmax([scores[actions.index(action)] for action in allowed])
    action, earlier = allowed[shares.argmax()], query.earlier
    params = earlier.params if earlier and earlier.action == action else None
    probabilities = dict(zip(allowed, shares.tolist(), strict=True))
    return ModelAnswer(action, probabilities, params, raw=RawScores(raw.round(4).tolist()))
