"""From the embedded model's tags to a draft. `benchmarks/fit_reader.py` fits the weights that this takes."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import numpy as np
from msgspec import json
from scipy.special import expit, logsumexp, softmax

from tickmind.decision.decision import Decision
from tickmind.inference.reading import cues
from tickmind.inference.reading.draft import MAX_CANDIDATES, Candidate, Draft, Options
from tickmind.inference.reading.heads import Head, Heads
from tickmind.inference.reading.mentions import Mentions, Signs, word_matches
from tickmind.inference.reading.phrases import phrases_of, sentences_of
from tickmind.inference.reading.tags import Floats, Tags
from tickmind.inference.reading.variables import variables_of

Weights = Mapping[str, Mapping[str, float]]
"""By what is being judged, and then by sign."""

_LEAST_PRESENCE, _SPARE_PRESENCE = 0.03, 0.03
_MOST_OPTIONS = 10
_MOST_PRESENCE = 0.995


@cache
def fitted_weights() -> Weights:
    return json.decode(files(__package__).joinpath("weights.json").read_bytes(), type=dict[str, dict[str, float]])


def weighed(signs: Signs, weights: Mapping[str, float]) -> Floats:
    return np.asarray(sum(weights.get(name, 0.0) * np.asarray(value, float) for name, value in signs.items()))


class Evidence:
    def __init__(self, decision: Decision, tags: Tags) -> None:
        self._sentences = sentences_of(decision.prompt)
        self.phrases, self.variables = phrases_of(self._sentences), variables_of(decision._grid)
        self.heads, self._tags = Heads(self.phrases, dict(decision.actions), tags), tags
        texts, actions = [phrase.text for phrase in self.phrases], list(decision.actions.values())
        matches = word_matches(texts, self.variables)
        self.mentions = [Mentions(self.variables, index) for index in range(len(self.variables))]
        self.in_phrases = [each.in_phrases(texts, tags.phrases, matches) for each in self.mentions]
        self.in_actions = [each.in_actions(actions, tags.actions) for each in self.mentions]

    def draft(self, weights: Weights) -> Draft:
        heads, likely = self.heads.all, self.presences(weights)
        whole = self.of_the_whole(likely)
        if weighed(whole, weights["has rules"]) < 0:
            return Draft(self._sentences, [], 0.0)
        completeness = float(expit(weighed(whole, weights["is complete"])))
        kept = [index for index in np.argsort(likely)[::-1][:MAX_CANDIDATES] if likely[index] >= _LEAST_PRESENCE]
        in_phrases = [weighed(signs, weights["phrase"]) for signs in self.in_phrases]
        candidates = [self._candidate(heads[each], likely[each], likely, in_phrases, weights) for each in sorted(kept)]
        for action in range(len(self._tags.actions)) if completeness > 0.5 else ():
            own = [index for index, head in enumerate(heads) if head.action == action and not head.never]
            best = self._candidate(heads[max(own, key=likely.__getitem__)], 0, likely, in_phrases, weights)
            candidates.append(_spare(best))
        return Draft(self._sentences, candidates, completeness)

    def presences(self, weights: Weights) -> list[float]:
        return [float(expit(weighed(self.heads.presence(head), weights["presence"]))) for head in self.heads.all]

    def of_the_whole(self, likely: list[float]) -> Signs:
        """That the prompt has any rules, and that they are meant to cover all cases."""
        by_action = np.zeros(len(self._tags.actions))
        np.maximum.at(by_action, [head.action for head in self.heads.all], likely)
        found = [cues.cues_of(phrase.text) for phrase in self.phrases]
        return {
            "base": 1,
            "model finds orders": np.clip(self._tags.kind[0] - self._tags.kind[1], -3, 3),
            "likeliest rule": by_action.max(),
            "actions named": 2 * by_action.mean() - 1,
            "has a condition": any(own & {"condition", "exception"} for own in found),
            "has a default": any("default" in own for own in found),
            "traits": 2 * np.mean(["trait" in own for own in found]) ** 0.5,
            "leaves it to judgement": any("judgement" in own for own in found),
        }

    def condition_scores(self, head: Head, links: Floats, in_phrases: list[Floats], weights: Weights) -> list[Floats]:
        """For each variable: the log odds of each mask, against its not being tested. Some one phrase must hold it."""
        scores = []
        for mentioned, signs in zip(in_phrases, self.in_actions, strict=True):
            ways = np.concatenate((mentioned + links[:, :1], mentioned[:, ::-1] + links[:, 1:]))
            scores.append(logsumexp(ways, axis=0) + weighed(signs, weights["action"])[head.action])
        return scores

    def _candidate(
        self, head: Head, presence: float, likely: list[float], in_phrases: list[Floats], weights: Weights
    ) -> Candidate:
        heads = self.heads
        links = weighed(heads.links(head, heads.all, likely), weights["link"])
        each_variable = zip(
            self.variables, self.mentions, self.condition_scores(head, links, in_phrases, weights), strict=True
        )
        conditions = [
            _likeliest([variable.full, *mentions.masks], softmax([0, *scores]))
            for variable, mentions, scores in each_variable
        ]
        default = (
            0.0 if head.never else float(expit(weighed(heads.default(head, heads.all, likely), weights["default"])))
        )
        rank, sentence = float(weighed(heads.rank(head), weights["rank"])), self.phrases[head.phrase].sentence
        return Candidate(head.action, sentence, head.never, min(presence, _MOST_PRESENCE), default, conditions, rank)


def _likeliest(masks: list[int], probabilities: Floats) -> Options:
    """The first, which leaves the variable untested, is always among them."""
    places = [0, *(np.argsort(-probabilities[1:])[: _MOST_OPTIONS - 1] + 1)]
    return [(masks[place], float(f"{max(probabilities[place], 1e-4):.3g}")) for place in places]


def _spare(like: Candidate) -> Candidate:
    """A vaguer one for the same action, for a case that was overlooked and that the examples show."""
    conditions = []
    for options in like.conditions:
        masks, probabilities = zip(*options, strict=True)
        vaguer = np.array(probabilities) ** 0.7
        conditions.append(_likeliest(list(masks), (vaguer / vaguer.sum() + np.eye(len(masks))[0]) / 2))
    return Candidate(like.action, like.sentence, False, _SPARE_PRESENCE, 0.2, conditions, like.rank)
