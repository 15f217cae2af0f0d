"""A prompt as sentences, and each sentence as phrases that hold about one action or one condition."""

import re
from typing import NamedTuple

_LIST_MARK = re.compile(r"(?i)^\s*(?:[-*•\u2013]|\(?(?:\d{1,2}|[a-z])[.)]|(?:rule|step|priority) \d{1,2}[.:)])\s+")
_SENTENCE_END = re.compile(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bMr\.)(?<!\bDr\.)(?<=[.!])[\"”')]*\s+|(?<=[.!][\"”)])\s+")
_LINKS = (
    r"(?:(?:but|and|or|though|only|even|except) )*"
    r"(?:if|when|whenever|while|unless|except|provided|providing|as long as|so long as|as soon as|until|without)"
    r"|(?<!\bat )(?<!never )(?<!you )once(?! too| more| again| in a)"
    r"|and(?! (?:beyond|above|below|up|over|under)(?:[,.:;]|$))"
    r"|but|though|whatever|regardless|no matter|in which case|who(?:'s)?"
    r"|(?<!\bof )(?<!\bto )that(?:'s| is| are| has| have)"
    r"|(?<!used )with|or(?= (?:you|your|it|he|she|they|there|the|on|in|else)\b)"
)
_BREAK = re.compile(
    rf"(?i)\s*(?P<mark>[,;:?](?=\s|$)|[()—→]|\s(?:-+>|=>|=|\+|&|[-\u2013]+)\s|->)\s*|\s+(?=(?:{_LINKS})\b)"
)
_ONLY_LINKS = re.compile(r"(?i)((and|but|or|so|then|though|only|even|except|not|as|if|when|while|unless|once)\b\s*)*")


class Phrase(NamedTuple):
    text: str
    sentence: int
    mark: str
    """The punctuation before it. A sentence's first has a full stop."""

    @property
    def is_alternative(self) -> bool:
        return self.text.lower().startswith("or ")


def sentences_of(prompt: str) -> list[str]:
    """A line that is merely wrapped goes on in the next. One of a list does not."""
    blocks: list[str] = []
    goes_on = False
    for line in prompt.splitlines():
        text = " ".join(_LIST_MARK.sub("", line).split())
        is_item = bool(_LIST_MARK.match(line))
        if text and goes_on and not is_item and (text[0].islower() or text[0].isdigit()):
            blocks[-1] += f" {text}"
        elif text:
            blocks.append(text)
        goes_on = bool(text) and not (re.search(r"->|=>|→", text) and not is_item)
    return [sentence for block in blocks for sentence in _SENTENCE_END.split(block) if re.search(r"\w", sentence)]


def phrases_of(sentences: list[str]) -> list[Phrase]:
    phrases = []
    for number, sentence in enumerate(sentences):
        start, mark = 0, "."
        for found in [*_BREAK.finditer(sentence), None]:
            text = sentence[start : found.start() if found else None].strip(" .!")
            if found and not found["mark"] and _ONLY_LINKS.fullmatch(text):
                continue
            if re.search(r"\w", text):
                phrases.append(Phrase(text, number, mark))
                mark = ""
            if found:
                start, mark = found.end(), mark or (found["mark"] or "").strip()
    return phrases
