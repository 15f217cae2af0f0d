"""The evidence for which phrases hold a head's conditions, once it is known roughly where the heads are."""

from collections import defaultdict

import numpy as np

from tickmind.inference.reading import cues
from tickmind.inference.reading.heads import Head
from tickmind.inference.reading.mentions import Signs
from tickmind.inference.reading.phrases import Phrase
from tickmind.inference.reading.tags import Floats, Tags, normalised

_BREAK_STRENGTHS = {";": 4.0, ",": 1.0, ":": 0.5}


class Links:
    def __init__(self, phrases: list[Phrase], tags: Tags, presences: dict[Head, float]) -> None:
        self._phrases, self._tags, self._presences = phrases, tags, presences
        self._cues = [cues.cues_of(phrase.text) for phrase in phrases]
        self._sentences = np.array([phrase.sentence for phrase in phrases])
        self._headedness = np.zeros(len(phrases))
        """For each phrase, the chance that it is some head."""
        for head, chance in presences.items():
            if not head.is_alternative:
                self._headedness[head.phrase] = max(self._headedness[head.phrase], chance)

    def default(self, head: Head) -> Signs:
        """That it has no conditions, and takes whatever the others leave."""
        clause = self._clause(head)
        later = sum(chance for other, chance in self._presences.items() if other.phrase > head.phrase)
        untested = np.exp(normalised([self._tags.phrases[each].variables for each in clause])[:, -1])
        return {
            "base": 1,
            "says so": any("default" in self._cues[each] for each in clause),
            "says so itself": "default" in self._cues[head.phrase],
            "has a condition": any(self._cues[each] & {"condition", "exception"} for each in clause),
            "is last": np.exp(-2 * later),
            "model says so": normalised(self._tags.actions[head.action].variables)[-1],
            "tests nothing": untested.min(),
        }

    def of(self, head: Head) -> Signs:
        """That each phrase holds a condition of this head. Arrays of phrases by two: as it stands, and negated."""
        clause, count = self._clause(head), len(self._phrases)
        signs = defaultdict[str, Floats](lambda: np.zeros((count, 2)))
        for phrase in range(count):
            for name, value in self._place(head, phrase, clause).items():
                signs[name][phrase] = value
            # In "bite, unless muzzled: then bark", the first head's exception is the second's condition.
            is_passed_on = phrase == clause[0] - 1 and self._sentences[phrase] >= self._sentences[head.phrase] - 1
            is_passed_on &= self._is_exception(phrase) and "consequence" in self._cues[clause[0]]
            signs["passed on"][phrase] = is_passed_on
            is_exception = self._is_exception(phrase) and not is_passed_on
            signs["against its link"][phrase] = is_exception, not is_exception
            signs["negated, outside the clause"][phrase] = 0, phrase not in clause
        return dict(signs)

    def _place(self, head: Head, phrase: int, clause: list[int]) -> dict[str, float]:
        names = "condition", "exception", "indifference", "default", "earlier"
        signs: dict[str, float] = {name: name in self._cues[phrase] for name in names}
        signs["a ranking word alone"] = "first" in self._cues[phrase] and " " not in self._phrases[phrase].text
        is_ban = self._cues[phrase] & {"ban", "exception", "condition"} == {"ban"}
        signs["a ban on another"] = is_ban and phrase != head.phrase
        sentence = self._sentence(phrase)
        opens = self._headedness[sentence[0] : phrase + 1].sum() < 0.5
        distance = self._sentences[head.phrase] - self._sentences[phrase]
        if phrase == head.phrase:
            return signs | {"itself": 1}
        if distance == 0:
            first, last = sorted((phrase, head.phrase))
            side, reach = "before" if first == phrase else "after", "clause" if phrase in clause else "sentence"
            return signs | {
                f"{side}, in the {reach}": 1,
                f"{side}, past another head": min(self._headedness[first + 1 : last].sum(), 1),
                "another head": self._headedness[phrase],
                "opens the sentence": opens,
                "before a consequence": phrase < clause[0] and "consequence" in self._cues[clause[0]],
                "past an or": any(each.is_alternative and each.mark for each in self._phrases[first + 1 : last + 1]),
            }
        has_no_head = max(1 - self._headedness[sentence].sum(), 0)
        if distance < 0:
            return signs | {"later": 1, "next, with no head": (distance == -1) * has_no_head}
        return signs | {
            "earlier sentence": 1,
            "earlier sentence, distance": np.log(distance),
            "earlier sentence, with no head": has_no_head / distance,
            "earlier sentence, referred to": any("reference" in self._cues[each] for each in clause) / distance,
            "earlier sentence's opening": phrase == sentence[0],
        }

    def _is_exception(self, phrase: int) -> bool:
        """As is "or it rains", after "unless it is dark"."""
        own = self._phrases[phrase]
        goes_on = own.text.lower().startswith(("and ", "or ")) and not own.mark and self._headedness[phrase] < 0.5
        return "exception" in self._cues[phrase] or (goes_on and self._is_exception(phrase - 1))

    def _sentence(self, phrase: int) -> list[int]:
        own: list[int] = np.flatnonzero(self._sentences == self._sentences[phrase]).tolist()
        return own

    def _clause(self, head: Head) -> list[int]:
        """Its part of the sentence, which is cut at the strongest break between each two heads."""
        own = self._sentence(head.phrase)
        others = [phrase for phrase in own if self._headedness[phrase] > 0.5 and not head.is_alternative]
        start, end = own[0], own[-1] + 1
        if before := [phrase for phrase in others if phrase < head.phrase]:
            start = max(range(before[-1] + 1, head.phrase + 1), key=self._strength_of_break)
        if after := [phrase for phrase in others if phrase > head.phrase]:
            end = max(range(head.phrase + 1, after[0] + 1), key=self._strength_of_break)
        return list(range(start, end))

    def _strength_of_break(self, phrase: int) -> tuple[float, int]:
        text, _, mark = self._phrases[phrase]
        begins_anew = text.lower().startswith(("and ", "but ", "or ", "otherwise", "else"))
        begins_anew |= "consequence" in self._cues[phrase]
        return _BREAK_STRENGTHS.get(mark, 0) + 1.5 * begins_anew - 2 * ("exception" in self._cues[phrase]), phrase
