"""Where sentences and words end, in a text that may still be growing. Some scripts put no spaces between words."""

import re
from collections.abc import Iterator

from tickmind.data_files import pattern

_LONGEST_WORD = 40
_END = pattern("sentences", "end")
_ABBREVIATION = pattern("sentences", "abbreviation")
_ABBREVIATION_BEFORE_LOWER_CASE = pattern("sentences", "abbreviation_before_lower_case")
_LAST_WORD = pattern("sentences", "last_word")
_QUESTION = pattern("sentences", "question")
_ABOUT_SPEAKER = pattern("sentences", "about_speaker")
_OF_RECALL = pattern("sentences", "of_recall")
_OF_WHAT_TO_DO = pattern("sentences", "of_what_to_do")
THE_PLAYER = pattern("sentences", "the_player")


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


def asks_to_recall(line: str) -> bool:
    """Whether the player asks about themselves, as in "Where do I come from?" but not in "Where can I sleep?"."""
    is_asked = _OF_RECALL.search(line) or (is_question(line) and not _OF_WHAT_TO_DO.search(line))
    return bool(is_asked) and is_about_speaker(line)


def whole_words(text: str) -> str:
    """Without a last word that may be unfinished."""
    word = _LAST_WORD.search(text[-_LONGEST_WORD:])
    assert word
    return text if len(word[0]) == _LONGEST_WORD else text[: len(text) - len(word[0])]


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{(whole_words(text[:most]) or text[:most]).rstrip()}..."


def _goes_on(text: str, end: re.Match[str]) -> bool:
    if end["marks"] != "." or end["closers"]:
        return end["next"].islower() and (bool(end["closers"]) or end["marks"][0] in ".\u2026")
    before = text[max(end.start() - 8, 0) : end.start()]
    if end["next"].islower() and _ABBREVIATION_BEFORE_LOWER_CASE.search(before):
        return True
    return bool(_ABBREVIATION.search(before)) or (before.endswith("No") and end["next"].isdigit())
