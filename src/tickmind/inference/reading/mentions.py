"""The evidence that a phrase, or the model's rule for an action, tests a variable for certain values."""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax, softmax

from tickmind.inference.reading import cues
from tickmind.inference.reading.tags import Floats, Tested
from tickmind.inference.reading.variables import Variable

Signs = dict[str, ArrayLike]
"""Named pieces of evidence. Each has a fitted weight, and their weighted sum is a log of odds."""

_ALL_SUBSETS, _ALL_RUNS = 6, 12  # up to that many values
_FLOOR = -7.0  # below this, the model's log probabilities are noise


def masks_of(variable: Variable) -> list[int]:
    """Those that a rule may test for. The complement of each is as far from the end as it is from the start."""
    size, singles = len(variable.words), [1 << value for value in range(len(variable.words))]
    masks = {*singles, *(single - 1 for single in singles[1:])}
    if size <= _ALL_SUBSETS:
        masks = set(range(1, variable.full))
    elif size <= _ALL_RUNS:
        masks |= {high - low for low, high in combinations(singles, 2)} | set(map(sum, combinations(singles, 2)))
    return sorted(masks | {variable.full - mask for mask in masks})


class Mentions:
    """Of one variable. Each sign is an array of texts by masks."""

    def __init__(self, variables: list[Variable], index: int) -> None:
        self._variables, self._index, self._variable = variables, index, variables[index]
        self.masks = np.array(masks_of(self._variable), object)
        values = range(len(self._variable.words))
        self._has = np.array([[mask >> value & 1 for value in values] for mask in self.masks], float)
        self._sizes = self._has.sum(axis=1)

    def in_phrases(self, texts: list[str], tags: list[Tested], matches: Floats) -> Signs:
        """`matches` is phrases by variables, from `word_matches`."""
        found = [cues.cues_of(text) for text in texts]
        cue = {name: np.array([[name in own] for own in found], float) for name in ("alternative", "any", "onwards")}
        negated = np.array([["negation" in own and not own >= {"exception", "ban"}] for own in found], float)
        own, words = matches[:, self._index, None], self._value_words(texts)
        is_named = (self._has == (words >= np.maximum(words.max(axis=1, keepdims=True), 0.3))[:, None]).all(axis=2)
        inside, outside = words @ self._has.T, words @ (1 - self._has).T
        thresholds = np.array([[cues.threshold_mask(text, self._variable)] for text in texts], object)
        is_threshold, is_empty = self.masks == thresholds, self.masks == cues.empty_values(self._variable)
        is_several, is_run = self._sizes > 1, np.abs(np.diff(self._has, prepend=0, append=0)).sum(axis=1) == 2
        reaches_an_end = is_several & is_run & (self._has[:, 0] + self._has[:, -1] > 0)
        return self.by_model(tags) | {
            "words match": own,
            "some word matches": own > 0,
            "words match best": (own > 0) & (own >= matches.max(axis=1, keepdims=True)),
            "another's words match better": matches.max(axis=1, keepdims=True) - own,
            "named": is_named * (1 - negated),
            "named, in a negation": is_named * negated,
            "all but the named, in a negation": is_named[:, ::-1] * negated,
            "words inside": inside * (1 - negated),
            "words outside": outside * (1 - negated),
            "words inside, in a negation": inside * negated,
            "words outside, in a negation": outside * negated,
            "threshold": is_threshold,
            "opposite threshold": is_threshold[:, ::-1],
            "opposite threshold, in a negation": is_threshold[:, ::-1] * negated,
            "empty": is_empty * (1 - negated),
            "empty, in a negation": is_empty * negated,
            "not empty": is_empty[::-1] * (1 - negated),
            "several": is_several,
            "several, scattered": ~is_run,
            "several, to an end": reaches_an_end,
            "several, with or": is_several * cue["alternative"],
            "several, with any": is_several * cue["any"],
            "several, onwards": reaches_an_end * cue["onwards"],
            "many masks": np.log(len(self.masks)),
        }

    def in_actions(self, texts: list[str], tags: list[Tested]) -> Signs:
        return self.by_model(tags) | {"words inside": self._value_words(texts) @ self._has.T / self._sizes}

    def by_model(self, tags: list[Tested]) -> Signs:
        """It favours some values whatever it reads, so each is also compared with its mean over the texts."""
        variables = np.maximum(log_softmax([each.variables for each in tags], axis=1), _FLOOR)
        own, size = variables[:, self._index, None], len(self._variable.words)
        scores = np.maximum(log_softmax([each.values[self._index] for each in tags], axis=1), _FLOOR)
        plain, relative = np.exp(scores[:, :size]), softmax(scores[:, :size] - scores[:, :size].mean(axis=0), axis=1)
        denied = np.exp(scores[:, size:]) @ (1 - self._has).T * (self._sizes == size - 1) if size > 2 else 0
        return {
            "variable": own,
            "variable's share": np.exp(own),
            "variable, against other texts": own - own.max(),
            "no variable": np.exp(variables[:, -1:]),
            "values": np.log(plain @ self._has.T + denied),
            "values denied": denied,
            "values, against other texts": np.log(relative @ self._has.T),
            "weakest value": _least(np.log(relative), self._has),
        }

    def _value_words(self, texts: list[str]) -> Floats:
        wanted = cues.distinctive_words(list(self._variable.words))
        return np.array([[cues.overlap(each, words) for each in wanted] for words in map(cues.words_of, texts)])


def word_matches(texts: list[str], variables: list[Variable]) -> Floats:
    """Texts by variables: how well the name, a value or an edge of each is matched."""
    matches = np.zeros((len(texts), len(variables)))
    for column, variable in enumerate(variables):
        names, values = [variable.name, variable.label or ""], list(map(cues.words_of, variable.words))
        for row, text in enumerate(texts):
            words = cues.words_of(text)
            name = max(cues.overlap(cues.words_of(each), words) for each in names)
            value = max(bool(cues.threshold_mask(text, variable)), *(cues.overlap(each, words) for each in values))
            matches[row, column] = (name + value) / 2
    return matches


def _least(scores: Floats, has: Floats) -> NDArray[np.float64]:
    return np.asarray(np.where(has, scores[:, None], np.inf).min(axis=2))
