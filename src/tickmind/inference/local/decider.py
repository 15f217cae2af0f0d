"""The embedded model's decisions: from a batch of queries to their outcomes."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from msgspec.structs import replace
from scipy.special import softmax

from tickmind.convert.chat import Chat
from tickmind.decision.prompt_spec import PromptSpec
from tickmind.errors import ModelError
from tickmind.inference.local.calibration import Calibration, Scores
from tickmind.inference.local.network import Memory, Network
from tickmind.inference.local.scorer import Item, Scorer
from tickmind.inference.local.script import Script
from tickmind.inference.model import Failure, ModelAnswer, Outcome, Query

PAST_BUDGET_BYTES = 400_000_000
_MAX_CALIBRATIONS = 4096
_EXAMPLES_PER_ACTION = 8  # each costs as much as a question, and more of them add little


@dataclass(frozen=True, slots=True)
class _Opened:
    script: Script
    past: Memory


class Decider:
    def __init__(self, network: Network, chat: Chat) -> None:
        self._chat, self.network = chat, network
        self.scorer = Scorer(self.network)
        self._opened: OrderedDict[PromptSpec, _Opened] = OrderedDict()
        self._calibrations: dict[PromptSpec, list[Calibration]] = {}
        """For the actions, and then for each param."""

    def learn(self, brief: PromptSpec) -> None:
        """Does the work that all of a decision's questions share, unless it is done already."""
        self._open(brief)
        if brief.calibrate and brief not in self._calibrations:
            if len(self._calibrations) >= _MAX_CALIBRATIONS:
                del self._calibrations[next(iter(self._calibrations))]
            self._calibrations[brief] = self._calibrate(brief)

    def answer(self, brief: PromptSpec, queries: Sequence[Query]) -> list[Outcome]:
        self.learn(brief)
        try:
            return self._answer(brief, queries)
        except ModelError as error:  # a text is too long, which must not cost the others their answers
            if len(queries) == 1:
                return [Failure(str(error), lasting=True)]
            return [outcome for query in queries for outcome in self.answer(brief, [query])]

    def _answer(self, brief: PromptSpec, queries: Sequence[Query]) -> list[Outcome]:
        def calibrated(scores: Scores, index: int) -> Scores:
            return self._calibrations[brief][index].apply(scores) if brief.calibrate else scores

        situations, actions = [query.situation for query in queries], [action for action, _ in brief.actions]
        rows = calibrated(self._score(brief, situations), 0)
        verdicts = [_verdict(actions, row, query) for row, query in zip(rows, queries, strict=True)]
        if not brief.dials:
            return [*verdicts]
        cases = [(situation, verdict.action) for situation, verdict in zip(situations, verdicts, strict=True)]
        values = {
            dial.name: softmax(calibrated(scores, index), axis=1) @ [value for _, value in dial.levels]
            for index, (dial, scores) in enumerate(zip(brief.dials, self._score_levels(brief, cases), strict=True), 1)
        }
        return [
            replace(v, params={name: float(each[i]) for name, each in values.items()}) for i, v in enumerate(verdicts)
        ]

    def _open(self, brief: PromptSpec) -> _Opened:
        if brief not in self._opened:
            script = Script(self._chat, brief)
            self._opened[brief] = _Opened(script, self.scorer.remember(script.opening, self.scorer.no_past))
            while len(self._opened) > 1 and sum(o.past.nbytes for o in self._opened.values()) > PAST_BUDGET_BYTES:
                self._opened.popitem(last=False)
        self._opened.move_to_end(brief)
        return self._opened[brief]

    def _score(self, brief: PromptSpec, situations: Sequence[str]) -> Scores:
        opened = self._open(brief)
        items = [(opened.script.context(situation), opened.script.actions) for situation in situations]
        return np.array(self._sums(opened, items))

    def _score_levels(self, brief: PromptSpec, cases: Sequence[tuple[str, str]]) -> list[Scores]:
        """For each param, its levels' scores after each situation and the action taken in it."""
        opened, count = self._open(brief), len(brief.dials)
        dials = list(zip(brief.dials, opened.script.levels, strict=True))
        sums = self._sums(
            opened, [(opened.script.context_of_param(*c, dial), levels) for c in cases for dial, levels in dials]
        )
        return [np.array(sums[index::count]) for index in range(count)]

    def _sums(self, opened: _Opened, items: Sequence[Item]) -> list[list[float]]:
        return [[float(tokens.sum()) for tokens in item] for item in self.scorer.score(opened.past, items)]

    def _calibrate(self, brief: PromptSpec) -> list[Calibration]:
        """On the decision alone, never on a live batch: an answer must not depend on who else asked."""
        by_action = [[text for text, right in brief.examples if right == action] for action, _ in brief.actions]
        by_action = [texts[:: -(-len(texts) // _EXAMPLES_PER_ACTION) or 1] for texts in by_action]
        right = np.repeat(np.arange(len(by_action)), [len(texts) for texts in by_action])
        scores = self._score(brief, [text for texts in by_action for text in texts])
        if all(by_action):
            centre = np.mean([scores[right == index].mean(axis=0) for index in range(len(by_action))], axis=0)
        else:
            centre = self._score(brief, brief.probes).mean(axis=0)
        of_actions = Calibration.around(centre).fit(scores, right) if len(right) else Calibration.around(centre)
        cases = list(zip(brief.probes, cycle(action for action, _ in brief.actions)))
        return [of_actions, *(Calibration.around(levels.mean(axis=0)) for levels in self._score_levels(brief, cases))]


def _verdict(actions: list[str], scores: Scores, query: Query) -> ModelAnswer:
    allowed = query.allowed or actions
    shares = softmax([scores[actions.index(action)] for action in allowed])
    return ModelAnswer(allowed[shares.argmax()], dict(zip(allowed, shares.tolist(), strict=True)))
