"""Where sentences and words end, in a text that may still be growing. Some scripts put no spaces between words."""

import re
from collections.abc import Iterator

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\uff00-\uff9f"
"""Thai, Lao, Burmese, Khmer, Chinese and Japanese, as ranges for a pattern. They take 2 ms to compile."""
FULL_STOPS = "\u3002\uff01\uff1f\uff61\u0964\u0965\u061f\u06d4\u0589\u1362\u104b\u17d4"
"""Of other scripts. They need no space after them."""

_LONGEST_WORD = 40
_ABOUT_SPEAKER = re.compile(r"\b(my|our|(?<!tell )me|I|we)\b", re.IGNORECASE)
_QUESTION = re.compile(r"[?\uff1f\u061f]|^\W{0,8}(who|what|where|which|why|how|tell me)('?s)?\b", re.IGNORECASE)
_CLOSERS = "\"')\\]*\u2019\u201d\u00bb\u300d\u300f\uff09"
_END = re.compile(
    rf"""
      (?<![.!?\u2026]) (?P<marks> [.!?\u2026]++ ) (?P<closers> [{_CLOSERS}]*+ (?: \s\u00bb )? )
      (?= (?: \s{{1,8}} | (?= [\u3040-\u9fff] ) ) (?P<next> [^\s\u00bb] ) )
    | [{FULL_STOPS}]++ [{_CLOSERS}]*+ (?= . )
    | (?<= \S ) (?= [ \t]{{0,8}} \n )
    | (?<= [\u0e01-\u0e4e] ) (?= [ ] [\u0e01-\u0e4e] )  # in Thai, a space does it
    """,
    re.VERBOSE,
)
_ABBREVIATION = re.compile(
    r"(?<![\w'\u2019])(Dr|Mrs?|Ms|Mme|Prof|Rev|Fr|St|Mt|Ft|Cpt|Capt|Sgt|Lt|Col|Gen|Cmdr|Sra?|Hr|vs|approx|e\.g|i\.e|[A-HJ-Z])\Z"
)


def sentence_ends(text: str) -> Iterator[int]:
    """Of the sentences that no further text can make longer."""
    for end in _END.finditer(text):
        if not (end["marks"] and _goes_on(text, end)):
            yield end.end()


def sentences(text: str) -> list[str]:
    """Of a whole text."""
    ends = [*sentence_ends(text), len(text)]
    found = (text[start:end].strip() for start, end in zip([0, *ends], ends, strict=False))
    return list(filter(None, found))


def is_question(text: str) -> bool:
    """Players often leave the mark out."""
    return bool(_QUESTION.search(text))


def is_about_speaker(line: str) -> bool:
    return bool(_ABOUT_SPEAKER.search(line))


def whole_words(text: str) -> str:
    """Without a last word that may be unfinished."""
    word = re.search(rf"[^\s{UNSPACED}]*\Z", text[-_LONGEST_WORD:])
    assert word
    return text if len(word[0]) == _LONGEST_WORD else text[: len(text) - len(word[0])]


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{(whole_words(text[:most]) or text[:most]).rstrip()}..."


def _goes_on(text: str, end: re.Match[str]) -> bool:
    if end["marks"] != "." or end["closers"]:
        return end["next"].islower() and (bool(end["closers"]) or end["marks"][0] in ".\u2026")
    before = text[max(end.start() - 8, 0) : end.start()]
    if end["next"].islower() and before.endswith(("etc", "a.m", "p.m")):
        return True
    return bool(_ABBREVIATION.search(before)) or (before.endswith("No") and end["next"].isdigit())
