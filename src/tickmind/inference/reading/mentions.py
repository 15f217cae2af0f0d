"""The evidence that a phrase, or the model's rule for an action, tests a variable for certain values."""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from tickmind.inference.reading import cues
from tickmind.inference.reading.phrases import Phrase
from tickmind.inference.reading.tags import Floats, Tested, normalised
from tickmind.inference.reading.variables import Variable

Signs = dict[str, ArrayLike]
"""Named pieces of evidence. Each has a fitted weight, and their weighted sum is a log of odds."""

_ALL_SUBSETS, _ALL_RUNS = 6, 12  # up to that many values


def masks_of(variable: Variable) -> list[int]:
    """Those that a rule may test for. The complement of each is as far from the end as it is from the start."""
    size, singles = len(variable.words), [1 << value for value in range(len(variable.words))]
    masks = {*singles, *(single - 1 for single in singles[1:])}
    if size <= _ALL_SUBSETS:
        masks = set(range(1, variable.full))
    elif size <= _ALL_RUNS:
        for low, high in combinations(singles, 2):
            masks |= {high - low, high + low}
    return sorted(masks | {variable.full - mask for mask in masks})


def word_matches(phrases: list[Phrase], variables: list[Variable]) -> Floats:
    """Phrases by variables: how well the name, and a value or an edge, of each are matched."""
    matches = np.zeros((len(phrases), len(variables)))
    for row, phrase in enumerate(phrases):
        words = cues.words_of(phrase.text)
        for column, variable in enumerate(variables):
            name = max(cues.overlap(cues.words_of(each), words) for each in (variable.name, variable.label or ""))
            value = max(cues.overlap(cues.words_of(each), words) for each in variable.words)
            matches[row, column] = (name + max(value, bool(cues.threshold_mask(phrase.text, variable)))) / 2
    return matches


def claimed_by_others(phrases: list[Phrase], variables: list[Variable], strengths: Floats) -> Floats:
    """Phrases by variables: the share of the words that match each which a stronger one matches too."""
    vocabularies = [cues.words_of(" ".join((each.name, each.label or "", *each.words))) for each in variables]
    claimed = np.zeros_like(strengths)
    for row, phrase in enumerate(phrases):
        words, taken = cues.words_of(phrase.text), set[str]()
        for column in np.argsort(-strengths[row]):
            own = {word for word in words if cues.overlap({word}, vocabularies[column])}
            claimed[row, column] = len(own & taken) / max(len(own), 1)
            taken |= own
    return claimed


class Mentions:
    """Of one variable. Each sign is an array of texts by masks."""

    def __init__(self, variable: Variable, index: int) -> None:
        self._variable, self._index = variable, index
        self.masks = np.array(masks_of(variable), object)
        values = range(len(variable.words))
        self._has = np.array([[mask >> value & 1 for value in values] for mask in self.masks], float)
        self._sizes = self._has.sum(axis=1)
        each = list(map(cues.words_of, variable.words))
        shared = {word for words in each for word in words if all(cues.overlap({word}, other) for other in each)}
        self._value_words = [words - shared for words in each]
        self._all_words = cues.words_of(f"{variable.name} {variable.label or ''}").union(*each)

    def in_phrases(self, phrases: list[Phrase], tags: list[Tested], matches: Floats, claimed: Floats) -> Signs:
        own, best = matches[:, self._index, None], matches.max(axis=1, keepdims=True)
        words = self._joined(phrases, self._values_in([phrase.text for phrase in phrases]))
        by_model, by_words = self._by_model(tags), self._by_words(phrases, words, own)
        has_threshold = np.any(by_words["threshold"], axis=1, keepdims=True)
        is_named = np.maximum(words.max(axis=1, keepdims=True), has_threshold)
        is_plain = np.maximum(is_named, own >= 0.75) * (1 - claimed[:, self._index, None])
        found = [cues.cues_of(phrase.text) for phrase in phrases]
        is_condition, is_exception = (np.array([[cue in each] for each in found]) for cue in ("condition", "exception"))
        of_the_variable: Signs = {
            "words match": own,
            "some word matches": own > 0,
            "words match best": (own > 0) & (own >= best),
            "another's words match better": (best - own) * (is_plain < 1),
            "best match in a condition": is_condition * (own > 0) * (own >= best),
            "best match in an exception": is_exception * (own > 0) * (own >= best),
            "another claims its words": claimed[:, self._index, None],
            "other than the threshold": has_threshold & ~np.asarray(by_words["threshold"]),
            "variable, where a value is named": by_model["variable"] * is_plain,
            "values, where one is named": by_model["values, against other texts"] * is_named,
        }
        return of_the_variable | by_model | by_words | self._shapes(phrases, words)

    def in_actions(self, texts: list[str], tags: list[Tested]) -> Signs:
        return self._by_model(tags) | {"words inside": self._values_in(texts) @ self._has.T / self._sizes}

    def _by_model(self, tags: list[Tested]) -> Signs:
        """It favours some values whatever it reads, so each is also compared with its mean over the texts."""
        variables, size = normalised([each.variables for each in tags]), len(self._variable.words)
        own, scores = variables[:, self._index, None], normalised([each.values[self._index] for each in tags])
        plain, denied = np.exp(scores[:, :size]) @ self._has.T, np.zeros(1)
        if size > 2:
            denied = np.exp(scores[:, size:]) @ (1 - self._has).T * (self._sizes == size - 1)
        relative = softmax(scores[:, :size] - scores[:, :size].mean(axis=0), axis=1)
        return {
            "variable": own,
            "variable's share": np.exp(own),
            "variable, against other texts": own - own.max(),
            "no variable": np.exp(variables[:, -1:]),
            "values": np.log(plain + denied),
            "values denied": denied,
            "values, against other texts": np.log(relative @ self._has.T),
            "weakest value": np.where(self._has, np.log(relative)[:, None], np.inf).min(axis=2),
            "just the likely values": self._is_mask(relative > 0.7 / size) * np.exp(own),
        }

    def _by_words(self, phrases: list[Phrase], words: Floats, matches: Floats) -> Signs:
        """A negation turns what the words name into its complement, so the signs of the masks are reversed."""
        negated = np.array([[self._is_negated(phrase.text)] for phrase in phrases])
        thresholds = np.array([[cues.threshold_mask(phrase.text, self._variable)] for phrase in phrases], object)
        is_named = self._is_mask(words >= np.maximum(words.max(axis=1, keepdims=True) * 0.75, 0.3)) & (thresholds == 0)
        is_not_empty = (self.masks == cues.empty_values(self._variable))[None, ::-1]
        names_none = words.max(axis=1, keepdims=True) == 0

        def meant(signs: NDArray[np.bool_] | Floats) -> Floats:
            return np.where(negated, signs[:, ::-1], signs).astype(float)

        return {
            "named": meant(is_named),
            "named, in spite of a negation": is_named * negated,
            "words inside": meant(words @ self._has.T),
            "words outside": meant(words @ (1 - self._has).T),
            "threshold": self.masks == thresholds,
            "opposite threshold, in a negation": (self.masks[::-1] == thresholds) * negated,
            "there is some": meant(is_not_empty) * names_none * (matches > 0),
            "there is some, unnamed": meant(is_not_empty) * (matches == 0),
            "there is none, in a negation": is_not_empty[:, ::-1] * negated,
        }

    def _shapes(self, phrases: list[Phrase], words: Floats) -> Signs:
        found = [cues.cues_of(phrase.text) for phrase in phrases]
        is_several, is_run = self._sizes > 1, np.abs(np.diff(self._has, prepend=0, append=0)).sum(axis=1) == 2
        reaches_an_end = is_several & is_run & (self._has[:, 0] + self._has[:, -1] > 0)
        is_inner_end = reaches_an_end[:, None] * self._has * (np.abs(np.gradient(self._has, axis=1)) > 0)
        begins_at_the_named = words @ is_inner_end.T
        return {
            "several": is_several,
            "several, scattered": ~is_run,
            "several, to an end": reaches_an_end,
            "several, unnamed": is_several * (words.max(axis=1, keepdims=True) == 0),
            "several, with or": np.outer(["alternative" in own for own in found], is_several),
            "several, with any": np.outer(["any" in own for own in found], is_several),
            "several, onwards from the named": np.array([["onwards" in own] for own in found]) * begins_at_the_named,
            "several, onwards": np.outer(["onwards" in own for own in found], reaches_an_end),
            "many masks": np.log(len(self.masks)),
        }

    def _is_negated(self, text: str) -> bool:
        """What follows "but not" is turned round by its link. What follows a ban is mostly its action."""
        found = cues.cues_of(text)
        if "negation" not in found or (found >= {"exception"} and text.lower().startswith(("but", "though"))):
            return False
        if "ban" in found and "condition" not in found:
            return "without" in text.lower()
        is_named = cues.overlap(self._all_words, cues.words_of(text)) > 0
        return not is_named or cues.overlap(self._all_words, cues.words_after("negation", text)) > 0

    def _values_in(self, texts: list[str]) -> Floats:
        """Texts by values: how well each is matched."""
        return np.array([[cues.overlap(own, cues.words_of(text)) for own in self._value_words] for text in texts])

    def _joined(self, phrases: list[Phrase], words: Floats) -> Floats:
        """The phrases of a list, as in "rain, hail or snow", each get the values of all."""
        start = 0
        for end in range(1, len(phrases) + 1):
            if end < len(phrases) and min(words[end - 1].max(), words[end].max()) >= 0.5 and _goes_on(phrases[end]):
                continue
            words[start:end], start = words[start:end].max(axis=0), end
        return words

    def _is_mask(self, values: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.asarray((self._has == values[:, None]).all(axis=2))


def _goes_on(phrase: Phrase) -> bool:
    is_short = len(cues.words_of(phrase.text)) <= 3 and not cues.cues_of(phrase.text) & {"condition", "exception"}
    return (phrase.is_alternative and not phrase.mark) or (is_short and phrase.mark in (",", ""))
