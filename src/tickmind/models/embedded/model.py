"""The embedded model behind the `Model` interface."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import psutil
from scipy.special import softmax

from tickmind.convert.built import ensure_built
from tickmind.convert.llama import GRAPH_FILE
from tickmind.convert.progress import Watcher
from tickmind.decision.brief import Brief
from tickmind.errors import ModelError
from tickmind.models.embedded.calibration import Calibration, Scores
from tickmind.models.embedded.chat import Chat
from tickmind.models.embedded.scorer import Past, Scorer
from tickmind.models.embedded.script import Script
from tickmind.models.local import LocalModel
from tickmind.models.model import Failure, Outcome, Query, Verdict

PAST_BUDGET_BYTES = 400_000_000
_MAX_CALIBRATIONS = 4096
_EXAMPLES_PER_ACTION = 8  # each costs as much as a question, and more of them add little


@dataclass(frozen=True, slots=True)
class _Opened:
    script: Script
    past: Past


class EmbeddedModel:
    def __init__(self, description: LocalModel, watch: Watcher, warn: Callable[[str], None]) -> None:
        folder, manifest = ensure_built(description.name, description.precision, watch, warn)
        watch("loading", 0.0)
        threads = description.threads or max((psutil.cpu_count(logical=False) or 2) // 2, 1)
        self._chat = Chat(folder / "tokenizer.json", manifest.chat)
        self._scorer = Scorer(folder / GRAPH_FILE, manifest.shape, threads)
        self._opened: OrderedDict[Brief, _Opened] = OrderedDict()
        self._calibrations: dict[Brief, Calibration] = {}

    def learn(self, brief: Brief) -> None:
        self._open(brief)
        if brief.calibrate and brief not in self._calibrations:
            if len(self._calibrations) >= _MAX_CALIBRATIONS:
                del self._calibrations[next(iter(self._calibrations))]
            self._calibrations[brief] = self._calibrate(brief)

    def answer(self, brief: Brief, queries: Sequence[Query]) -> list[Outcome]:
        self.learn(brief)
        try:
            scores = self._score(brief, [query.situation for query in queries])
        except ModelError as error:  # a text is too long, which must not cost the others their answers
            if len(queries) == 1:
                return [Failure(str(error), lasting=True)]
            return [outcome for query in queries for outcome in self.answer(brief, [query])]
        if brief.calibrate:
            scores = self._calibrations[brief].apply(scores)
        actions = [action for action, _ in brief.actions]
        return [_verdict(actions, row, query) for row, query in zip(scores, queries, strict=True)]

    def _open(self, brief: Brief) -> _Opened:
        if brief not in self._opened:
            script = Script(self._chat, brief)
            self._opened[brief] = _Opened(script, self._scorer.remember(script.opening, self._scorer.no_past))
            while len(self._opened) > 1 and sum(o.past.size_bytes for o in self._opened.values()) > PAST_BUDGET_BYTES:
                self._opened.popitem(last=False)
        self._opened.move_to_end(brief)
        return self._opened[brief]

    def _score(self, brief: Brief, situations: Sequence[str]) -> Scores:
        opened = self._open(brief)
        items = [(opened.script.context(situation), opened.script.actions) for situation in situations]
        return np.array([[tokens.sum() for tokens in item] for item in self._scorer.score(opened.past, items)], float)

    def _calibrate(self, brief: Brief) -> Calibration:
        """On the decision alone, never on a live batch: an answer must not depend on who else asked."""
        by_action = [[text for text, right in brief.examples if right == action] for action, _ in brief.actions]
        by_action = [texts[:: -(-len(texts) // _EXAMPLES_PER_ACTION) or 1] for texts in by_action]
        right = np.repeat(np.arange(len(by_action)), [len(texts) for texts in by_action])
        scores = self._score(brief, [text for texts in by_action for text in texts])
        if all(by_action):
            centre = np.mean([scores[right == index].mean(axis=0) for index in range(len(by_action))], axis=0)
        else:
            centre = self._score(brief, brief.probes).mean(axis=0)
        return Calibration.around(centre).fit(scores, right) if len(right) else Calibration.around(centre)


def _verdict(actions: list[str], scores: Scores, query: Query) -> Outcome:
    if not np.isfinite(scores).all():
        return Failure("its scores are not numbers")
    allowed = query.allowed or actions
    shares = softmax([scores[actions.index(action)] for action in allowed])
    return Verdict(allowed[shares.argmax()], dict(zip(allowed, shares.tolist(), strict=True)))
