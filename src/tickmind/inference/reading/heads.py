"""The phrases that order or forbid an action, and the evidence for which other phrases belong to each."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax

from tickmind.inference.reading import cues
from tickmind.inference.reading.mentions import Signs
from tickmind.inference.reading.phrases import Phrase
from tickmind.inference.reading.tags import Tags

_FLOOR = -7.0


class Head(NamedTuple):
    phrase: int
    action: int
    never: bool = False
    is_alternative: bool = False
    """It begins with "or", and gives another case for an action that its sentence has named."""


class Heads:
    """Each sentence has one for each action, at its likeliest phrase. Most of them will be found unlikely."""

    def __init__(self, phrases: list[Phrase], actions: dict[str, str], tags: Tags) -> None:
        self._phrases, self._tags = phrases, tags
        self._cues = [cues.cues_of(phrase.text) for phrase in phrases]
        self._sentences = np.array([phrase.sentence for phrase in phrases])
        self._orders = np.maximum(log_softmax(tags.orders, axis=1), _FLOOR)
        self._words = _word_matches(phrases, actions)
        is_condition = np.array([[bool(own & {"condition", "exception"})] for own in self._cues])
        self._scores = self._orders[:, :-1] + 3 * self._words - 1.5 * is_condition
        self.all: list[Head] = []
        for sentence in np.unique(self._sentences):
            own = np.flatnonzero(self._sentences == sentence).tolist()
            for action in range(len(actions)):
                best = max(own, key=lambda phrase: self._scores[phrase, action])
                self.all.append(Head(best, action))
                self.all += [Head(each, action, never=True) for each in own if "ban" in self._cues[each]]
                alternatives = (each for each in own if each != best and phrases[each].text.lower().startswith("or "))
                self.all += [Head(each, action, is_alternative=True) for each in alternatives]

    def presence(self, head: Head) -> Signs:
        action, in_sentence = head.action, self._sentences == self._sentences[head.phrase]
        phrase = (
            int(np.where(in_sentence, self._scores[:, action], -np.inf).argmax())
            if head.is_alternative
            else head.phrase
        )
        own, score, words = self._cues[phrase], self._scores[phrase, action], self._words[phrase, action]
        rivals = np.delete(self._scores[phrase], action).max()
        return {
            "base": 1,
            "ordered": self._orders[phrase, action],
            "ordered, share": np.exp(self._orders[phrase, action]),
            "ordered, in the sentence": np.exp(self._orders[in_sentence, action]).mean(),
            "nothing ordered": np.exp(self._orders[phrase, -1]),
            "words match": words,
            "some word matches": words > 0,
            "best for the action": score >= self._scores[:, action].max(),
            "against other phrases": max(score - self._scores[:, action].max(), -5),
            "against other actions": np.clip(score - rivals, -3, 3),
            "is a condition": "condition" in own,
            "is a ranking": "earlier" in own,
            "follows a colon": self._phrases[phrase].mark in (":", "->", "=>", "→", "=", "?"),
            "sentence has a condition": any("condition" in self._cues[each] for each in np.flatnonzero(in_sentence)),
            "sentence has a trait": any("trait" in self._cues[each] for each in np.flatnonzero(in_sentence)),
            "prompt gives orders": expit(self._tags.kind[0] - self._tags.kind[1]),
            "has a ban": "ban" in own and not head.never,
            "never": head.never,
            "alternative": head.is_alternative,
        }

    def default(self, head: Head, heads: list[Head], likely: list[float]) -> Signs:
        """That it takes whatever the others leave."""
        clause = self._clause(head, self._headedness(heads, likely))
        later = sum(chance for other, chance in zip(heads, likely, strict=True) if other.phrase > head.phrase)
        tested = np.exp(log_softmax([self._tags.phrases[each].variables for each in clause], axis=1))
        return {
            "base": 1,
            "says so": any("default" in self._cues[each] for each in clause),
            "says so itself": "default" in self._cues[head.phrase],
            "has a condition": any(self._cues[each] & {"condition", "exception"} for each in clause),
            "is last": np.exp(-2 * later),
            "model says so": max(log_softmax(self._tags.actions[head.action].variables)[-1], _FLOOR),
            "tests nothing": tested[:, -1].min(),
        }

    def rank(self, head: Head) -> Signs:
        own = set().union(
            *(self._cues[each] for each in np.flatnonzero(self._sentences == self._sentences[head.phrase]))
        )
        is_in_order = not any(each & {"earlier", "later"} for each in self._cues)
        position = head.phrase / len(self._phrases) + self._sentences[head.phrase]
        return {name: name in own for name in ("first", "earlier", "later", "default")} | {
            "position": position,
            "position, with no ranking words": position * is_in_order,
            "urgent": max(log_softmax(self._tags.urgent)[head.action], _FLOOR),
        }

    def links(self, head: Head, heads: list[Head], likely: list[float]) -> Signs:
        """That each phrase holds a condition of this head. Arrays of phrases by two: as it stands, and negated."""
        headedness = self._headedness(heads, likely)
        clause, signs = (
            self._clause(head, headedness),
            defaultdict[str, list[float]](lambda: [0.0] * len(self._phrases)),
        )
        for phrase in range(len(self._phrases)):
            for name, value in self._link(head, phrase, clause, headedness).items():
                signs[name][phrase] = value
        exception = np.array([["exception" in own] for own in self._cues])
        goes_on = np.array(
            [[phrase.text.lower().startswith(("and ", "or ")) and not phrase.mark] for phrase in self._phrases]
        )
        in_clause, negated = np.isin(np.arange(len(self._phrases)), clause)[:, None], np.array([0, 1])
        return {name: np.array(values)[:, None] for name, values in signs.items()} | {
            "negated": negated,
            "negated, outside the clause": negated * ~in_clause,
            "negated, as an exception": negated * exception,
            "an exception as it stands": (1 - negated) * exception,
            "negated, after an exception": negated * np.roll(exception, 1) * goes_on,
        }

    def _link(self, head: Head, phrase: int, clause: list[int], headedness: list[float]) -> dict[str, float]:
        own, sentence = self._cues[phrase], self._sentences[phrase]
        signs: dict[str, float] = {name: name in own for name in ("condition", "indifference", "default", "earlier")}
        distance = self._sentences[head.phrase] - sentence
        if phrase == head.phrase:
            return signs | {"itself": 1}
        if distance == 0:
            side, (first, last) = "before" if phrase < head.phrase else "after", sorted((phrase, head.phrase))
            is_alternative = any(
                self._phrases[each].text.lower().startswith("or ") for each in range(first + 1, last + 1)
            )
            return signs | {
                f"{side}, in the {'clause' if phrase in clause else 'sentence'}": 1,
                f"{side}, past another head": min(sum(headedness[first + 1 : last]), 1),
                "another head": headedness[phrase],
                "opens the sentence": self._phrases[phrase].mark == ".",
                "past an or": is_alternative,
            }
        has_head = min(sum(np.compress(self._sentences == sentence, headedness)), 1)
        refers = any("reference" in self._cues[each] for each in clause)
        if distance < 0:
            return signs | {"later": 1, "next, with no head": (distance == -1) * (1 - has_head)}
        return signs | {
            "earlier sentence": 1,
            "earlier sentence, distance": np.log(distance),
            "earlier sentence, with no head": (1 - has_head) / distance,
            "earlier sentence, referred to": refers / distance,
            "earlier sentence's opening": self._phrases[phrase].mark == ".",
        }

    def _headedness(self, heads: list[Head], likely: list[float]) -> list[float]:
        """For each phrase, the chance that it is some head."""
        chances = [0.0] * len(self._phrases)
        for head, chance in zip(heads, likely, strict=True):
            chances[head.phrase] = max(chances[head.phrase], chance * (not head.is_alternative))
        return chances

    def _clause(self, head: Head, headedness: list[float]) -> list[int]:
        """Its part of the sentence, which is cut at the strongest break between each two heads."""
        own = np.flatnonzero(self._sentences == self._sentences[head.phrase]).tolist()
        others = [phrase for phrase in own if headedness[phrase] > 0.5 and not head.is_alternative]
        start, end = own[0], own[-1] + 1
        if before := [phrase for phrase in others if phrase < head.phrase]:
            start = max(range(before[-1] + 1, head.phrase + 1), key=self._strength_of_break)
        if after := [phrase for phrase in others if phrase > head.phrase]:
            end = max(range(head.phrase + 1, after[0] + 1), key=self._strength_of_break)
        return list(range(start, end))

    def _strength_of_break(self, phrase: int) -> tuple[float, int]:
        text, _, mark = self._phrases[phrase]
        begins_anew = text.lower().startswith(("and ", "but ", "or ", "otherwise", "else"))
        return {";": 4, ",": 1, ":": 0.5}.get(mark, 0) + 1.5 * begins_anew, phrase


def _word_matches(phrases: list[Phrase], actions: dict[str, str]) -> np.typing.NDArray[np.float64]:
    """Phrases by actions: how well the id or the words of each are matched."""
    texts = [f"{action} {words}" for action, words in actions.items()]
    each = list(map(cues.words_of, texts))
    own = [words - set().union(*each[:place], *each[place + 1 :]) or words for place, words in enumerate(each)]
    matches = []
    for words in (cues.words_of(phrase.text) for phrase in phrases):
        by_id = [cues.overlap(cues.words_of(action), words) for action in actions]
        matches.append([max(named, cues.overlap(wanted, words)) for named, wanted in zip(by_id, own, strict=True)])
    return np.array(matches)
