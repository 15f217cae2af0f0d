"""From the embedded model's tags to a draft. `benchmarks/fit_reader.py` fits the weights that this takes."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import numpy as np
from msgspec import json
from msgspec.structs import replace
from scipy.special import expit, logsumexp, softmax

from tickmind.decision.decision import Decision
from tickmind.inference.reading import cues
from tickmind.inference.reading.draft import MAX_CANDIDATES, Candidate, Draft, Options
from tickmind.inference.reading.heads import Head, Heads
from tickmind.inference.reading.links import Links
from tickmind.inference.reading.mentions import Mentions, Signs, claimed_by_others, word_matches
from tickmind.inference.reading.phrases import phrases_of, sentences_of
from tickmind.inference.reading.tags import Floats, Tags, normalised
from tickmind.inference.reading.variables import variables_of

Weights = Mapping[str, Mapping[str, float]]
"""By what is being judged, and then by sign."""

_LEAST_PRESENCE, _MOST_PRESENCE = 0.03, 0.995
_PLAIN = 0.6
_SPARE_PRESENCE = 0.05
_MOST_OPTIONS = 10


@cache
def fitted_weights() -> Weights:
    return json.decode(files(__package__).joinpath("weights.json").read_bytes(), type=dict[str, dict[str, float]])


def weighed(signs: Signs, weights: Mapping[str, float]) -> Floats:
    return np.asarray(sum(weights.get(name, 0.0) * np.asarray(value, float) for name, value in signs.items()))


class Evidence:
    """All the signs in a prompt and its tags."""

    def __init__(self, decision: Decision, tags: Tags) -> None:
        self.sentences, self.variables, self.tags = sentences_of(decision.prompt), variables_of(decision._grid), tags
        self.phrases = phrases_of(self.sentences)
        matches = word_matches(self.phrases, self.variables)
        self.heads = Heads(self.phrases, dict(decision.actions), tags, matches.max(axis=1))
        self.presences = {head: self.heads.presence(head) for head in self.heads.all}
        self.mentions = [Mentions(variable, index) for index, variable in enumerate(self.variables)]
        by_model = np.exp(normalised([each.variables for each in tags.phrases]))[:, :-1]
        claimed = claimed_by_others(self.phrases, self.variables, matches + by_model / 2)
        self.in_phrases = [each.in_phrases(self.phrases, tags.phrases, matches, claimed) for each in self.mentions]
        self.in_actions = [each.in_actions(list(decision.actions.values()), tags.actions) for each in self.mentions]


class Weigher:
    def __init__(self, evidence: Evidence, weights: Weights) -> None:
        self._evidence, self._weights = evidence, weights
        self.presences = {head: self._chance(signs, "presence") for head, signs in evidence.presences.items()}
        self.links = Links(evidence.phrases, evidence.tags, self.presences)
        self._in_phrases = [weighed(signs, weights["phrase"]) for signs in evidence.in_phrases]
        self._in_actions = [weighed(signs, weights["action"]) for signs in evidence.in_actions]

    def draft(self) -> Draft:
        whole, sentences = self.of_the_whole(), self._evidence.sentences
        if self._chance(whole, "has rules") < 0.5:
            return Draft(sentences, [], 0.0)
        completeness = self._chance(whole, "is complete")
        ranked = sorted(self.presences, key=lambda head: -self.presences[head])
        likely = [head for head in ranked[:MAX_CANDIDATES] if self.presences[head] >= _LEAST_PRESENCE]
        candidates = list(map(self._candidate, likely))
        if completeness < 0.5:
            return Draft(sentences, list(filter(_is_plainly_stated, candidates)), completeness)
        likeliest = {head.action: head for head in reversed(ranked) if not head.never}
        spares = [_spare(self._candidate(head)) for head in likeliest.values()]
        return Draft(sentences, candidates + spares, completeness)

    def of_the_whole(self) -> Signs:
        """That the prompt has any rules, and that they are meant to cover all cases."""
        tags, found = self._evidence.tags, [cues.cues_of(phrase.text) for phrase in self._evidence.phrases]
        by_action = np.zeros(len(tags.actions))
        np.maximum.at(by_action, [head.action for head in self.presences], list(self.presences.values()))
        return {
            "base": 1,
            "model finds orders": np.clip(tags.kind[0] - tags.kind[1], -3, 3),
            "likeliest rule": 2 * by_action.max() - 1,
            "actions named": 2 * by_action.mean() - 1,
            "least named action": 2 * by_action.min() - 1,
            "has a condition": any(own & {"condition", "exception", "ban"} for own in found),
            "has a default": any("default" in own for own in found),
            "traits": 2 * np.mean(["trait" in own for own in found]) ** 0.5,
            "leaves it to judgement": any("judgement" in own for own in found),
        }

    def condition_shares(self, head: Head) -> list[Floats]:
        """For each variable: the probability that it is not tested, and then of each mask. One phrase must hold it."""
        links, shares = weighed(self.links.of(head), self._weights["link"]), []
        for in_phrases, in_actions in zip(self._in_phrases, self._in_actions, strict=True):
            ways = np.concatenate((in_phrases + links[:, :1], in_phrases[:, ::-1] + links[:, 1:]))
            shares.append(softmax([0, *(logsumexp(ways, axis=0) + in_actions[head.action])]))
        return shares

    def default_chance(self, head: Head) -> float:
        return 0.0 if head.never else self._chance(self.links.default(head), "default")

    def _candidate(self, head: Head) -> Candidate:
        evidence, conditions = self._evidence, []
        for index, shares in enumerate(self.condition_shares(head)):
            conditions.append(_likeliest([evidence.variables[index].full, *evidence.mentions[index].masks], shares))
        return Candidate(
            head.action,
            evidence.phrases[head.phrase].sentence,
            head.never,
            min(self.presences[head], _MOST_PRESENCE),
            self.default_chance(head),
            conditions,
            float(weighed(evidence.heads.rank(head), self._weights["rank"])),
        )

    def _chance(self, signs: Signs, group: str) -> float:
        return float(expit(weighed(signs, self._weights[group])))


def _likeliest(masks: list[int], shares: Floats) -> Options:
    """The first, which leaves the variable untested, is always among them."""
    places = [0, *(np.argsort(-shares[1:])[: _MOST_OPTIONS - 1] + 1)]
    return [(masks[place], float(f"{max(shares[place], 1e-4):.3g}")) for place in places]


def _is_plainly_stated(candidate: Candidate) -> bool:
    """Where cells may be left to judgement, nothing else would show up a rule that was made from a trait."""
    surest = max(share for options in candidate.conditions for _, share in options[1:])
    return candidate.presence * surest >= _PLAIN


def _spare(like: Candidate) -> Candidate:
    """A vaguer one for the same action, for a case that was overlooked and that the examples show."""
    conditions = []
    for options in like.conditions:
        masks, shares = zip(*options, strict=True)
        vaguer = np.array(shares) ** 0.6
        conditions.append(_likeliest(list(masks), (vaguer / vaguer.sum() + np.eye(len(masks))[0]) / 2))
    sentence = like.sentence if like.presence > 0.5 else None
    return replace(like, sentence=sentence, presence=_SPARE_PRESENCE, default=0.2, conditions=conditions)
