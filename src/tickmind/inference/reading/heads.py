"""Heads: the phrases that order or forbid an action, and the evidence that each begins a rule."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from tickmind.inference.reading import cues
from tickmind.inference.reading.mentions import Signs
from tickmind.inference.reading.phrases import Phrase
from tickmind.inference.reading.tags import Floats, Tags, normalised

_BEFORE_AN_ORDER = ":", "->", "=>", "→", "=", "?"


class Head(NamedTuple):
    phrase: int
    action: int
    never: bool = False
    is_alternative: bool = False
    """It begins with "or", and gives another case for an action that its sentence has named."""


class Heads:
    """Each sentence has one for each action, at its likeliest phrase. Most of them will be found unlikely."""

    def __init__(self, phrases: list[Phrase], actions: dict[str, str], tags: Tags, mentions: Floats) -> None:
        """`mentions` says for each phrase how well its words match some variable."""
        self._phrases, self._tags, self._mentions = phrases, tags, mentions
        self._cues = [cues.cues_of(phrase.text) for phrase in phrases]
        self._orders = normalised(tags.orders)
        self._among_actions = normalised([each[:-1] for each in tags.orders])
        self._words = _word_matches([cues.words_of(phrase.text) for phrase in phrases], actions)
        self._banned = _word_matches([cues.words_after("ban", phrase.text) for phrase in phrases], actions)
        is_condition = np.array([[bool(own & {"condition", "exception"})] for own in self._cues])
        self._scores = 0.7 * self._among_actions + 4 * self._words - 1.5 * is_condition
        self.all: list[Head] = []
        for first in (index for index, phrase in enumerate(phrases) if phrase.mark == "."):
            own = self._sentence(first)
            for action in range(len(actions)):
                best = self._best_phrase(own, action)
                self.all.append(Head(best, action))
                self.all += [Head(each, action, never=True) for each in own if self._is_banned(each, action)]
                others = (each for each in own if each != best and phrases[each].is_alternative)
                self.all += [Head(each, action, is_alternative=True) for each in others]

    def presence(self, head: Head) -> Signs:
        action, sentence = head.action, self._sentence(head.phrase)
        phrase = self._best_phrase(sentence, action) if head.is_alternative else head.phrase
        own, score, words = self._cues[phrase], self._scores[phrase, action], self._words[phrase, action]
        is_best = score >= self._scores[sentence].max()
        return {
            "base": 1,
            "ordered": self._among_actions[phrase, action],
            "ordered, in the sentence": np.exp(self._orders[sentence, action]).mean(),
            "nothing ordered": np.exp(self._orders[phrase, -1]),
            "words match": words,
            "some word matches": words > 0,
            "best for the action": score >= self._scores[:, action].max(),
            "best for the sentence": is_best,
            "best for a sentence that names a variable": is_best * self._mentions[sentence].max(),
            "against other phrases": max(score - self._scores[:, action].max(), -5),
            "against other actions": np.clip(score - np.delete(self._scores[phrase], action).max(), -3, 3),
            "is a condition": "condition" in own,
            "is a ranking": "earlier" in own,
            "follows a colon": self._phrases[phrase].mark in _BEFORE_AN_ORDER,
            "sentence names a variable": self._mentions[sentence].max(),
            "sentence has a condition": "condition" in self._cues_of(sentence),
            "sentence has a default": "default" in self._cues_of(sentence),
            "sentence has a trait": "trait" in self._cues_of(sentence),
            "prompt gives orders": expit(self._tags.kind[0] - self._tags.kind[1]),
            "ordered, though banned": self._is_banned(phrase, action) and not head.never,
            "never, with no word": head.never and words == 0,
            "never": head.never,
            "alternative": head.is_alternative,
            "alternative, after a comma": head.is_alternative and self._phrases[head.phrase].mark == ",",
        }

    def rank(self, head: Head) -> Signs:
        found, phrase = self._cues_of(self._sentence(head.phrase)), self._phrases[head.phrase]
        is_in_order = not any(own & {"earlier", "later"} for own in self._cues)
        position = (0 if "top" in found else phrase.sentence) + head.phrase / len(self._phrases)
        return {name: name in found for name in ("top", "first", "earlier", "later", "default")} | {
            "position": position,
            "position, with no ranking words": position * is_in_order,
            "urgent": normalised(self._tags.urgent)[head.action],
        }

    def _is_banned(self, phrase: int, action: int) -> bool:
        """The ban's own words name the action, or the phrase names none."""
        return "ban" in self._cues[phrase] and bool(self._banned[phrase, action] or not self._words[phrase].any())

    def _best_phrase(self, sentence: list[int], action: int) -> int:
        return max(sentence, key=lambda phrase: self._scores[phrase, action] - 3 * self._banned[phrase, action])

    def _sentence(self, phrase: int) -> list[int]:
        return [index for index, each in enumerate(self._phrases) if each.sentence == self._phrases[phrase].sentence]

    def _cues_of(self, phrases: list[int]) -> set[str]:
        return set().union(*(self._cues[each] for each in phrases))


def _word_matches(texts: list[set[str]], actions: dict[str, str]) -> Floats:
    """Texts by actions: how well each one's id, or the words that it alone has, are matched."""
    each = [cues.words_of(f"{action} {words}") for action, words in actions.items()]
    matches = np.zeros((len(texts), len(actions)))
    for column, action in enumerate(actions):
        own = each[column].difference(*each[:column], *each[column + 1 :]) or each[column]
        matches[:, column] = [
            max(cues.overlap(cues.words_of(action), words), cues.overlap(own, words)) for words in texts
        ]
    return matches
