"""Telling what a character says aloud from what a model writes around it: labels, stage directions and other turns."""

import re
from collections.abc import Iterable

from tickmind.data_files import PATTERNS, pattern

_MARKS = PATTERNS["narration"]
_BRACKETS: dict[str, str] = _MARKS["brackets"]
_QUOTES: dict[str, str] = _MARKS["quotes"]
_OTHERS, _COLONS, _SAYS = _MARKS["others"], _MARKS["colons"], _MARKS["says"]
_STOP = pattern("narration", "stop")
_PLAIN = pattern("narration", "plain")
_OPENING_QUOTE = pattern("narration", "opening_quote")
_QUOTE_AFTER_NARRATION = pattern("narration", "quote_after_narration")
_MARKUP = pattern("narration", "markup")
_GESTURE = pattern("narration", "gesture")
_DESCRIPTION = pattern("narration", "description")
_NAME = pattern("narration", "name")
_NAME_IN_A_LINE = pattern("narration", "name_in_a_line")
_ROLE = pattern("narration", "role")
_WHOLE_WORD = pattern("narration", "whole_word")
_ASIDE_IN_LABEL = pattern("narration", "aside_in_label")
_LONGEST_DIRECTION = 300
_ROLE_CHARS, _MOST_NAMES = 120, 16


def name_in(persona: str) -> str:
    return found[1] if (found := _NAME.search(persona)) else ""


class NarrationFilter:
    """Takes a reply piece by piece, and returns the spoken words."""

    def __init__(self, persona: str, lines: Iterable[str], begun: str) -> None:
        """`lines` are the player's, where they may have given their name."""
        self.is_over = False
        """Another's turn has begun."""
        name = name_in(persona).lower()
        self._names = {name, *name.split()} - {"", "the"}
        roles = _ROLE.findall(persona[:_ROLE_CHARS].lower())
        heard = [each.lower() for line in lines for each in _NAME_IN_A_LINE.findall(line)][:_MOST_NAMES]
        others = _labels(_OTHERS, (*_COLONS, *_SAYS), is_own=False)
        own = _labels(self._names, (*_COLONS, *_SAYS), is_own=True) | {'you say, "': True}
        self._labels_of_reply = others | own | _labels([*roles, "you", "assistant"], _COLONS, is_own=True)
        self._labels_of_line = others | _labels([*heard, "you"], _COLONS, is_own=False) | own
        self._labels_of_sentence = others
        self._unread = self._spoken = self._gap = ""
        self._last = begun.rstrip()[-1:]
        """The last letter that was spoken."""
        self._closing_quote: str | None = None
        self._follows_direction = False
        self._is_narrating = False
        """The reply has put its speech in quotation marks, and is outside of them."""

    def add(self, piece: str, *, is_last: bool = False) -> str:
        self._unread += piece
        while self._unread and not self.is_over and self._read(is_last):
            pass
        spoken, self._spoken = self._spoken, ""
        return spoken

    @property
    def is_between_words(self) -> bool:
        return bool(self._gap)

    @property
    def _is_at_start(self) -> bool:
        """Of a sentence."""
        return not self._last or bool(_STOP.match(self._last)) or self._gap == "\n"

    def _read(self, is_last: bool) -> bool:
        """Takes something from the start of what is unread. Returns false if that needs more text."""
        first = self._unread[0]
        if self._is_narrating:
            return self._skip_narration()
        if first.isspace():
            self._gap = first if first == "\n" or not self._gap else self._gap
            self._skip(1)
            return True
        if first == self._closing_quote:
            self._closing_quote, self._is_narrating = None, not self._last.isalnum()
            self._skip(1)
            return True
        if self._is_at_start and not self._closing_quote:
            has_read = self._read_label(is_last)
            if has_read is None and not self._last:
                has_read = self._read_opening(is_last)
            if has_read is not None:
                return has_read
        if first in _BRACKETS and (first != "_" or self._is_at_start):
            return self._read_brackets(is_last)
        plain = _PLAIN.match(self._unread)
        assert plain
        self._speak(plain[0], plain.end())
        return True

    def _read_label(self, is_last: bool) -> bool | None:
        """As `_read`, or `None` if no label comes next."""
        later = self._labels_of_line if self._gap == "\n" else self._labels_of_sentence
        bare = self._unread[:64].replace("*", "").lower()
        for label, is_own in (later if self._last else self._labels_of_reply).items():
            if bare.startswith(label):
                return self._skip_own_label(label.rstrip('"'), is_last) if is_own else self._skip_others_turn()
            if label.startswith(bare) and not is_last:
                return False
        return None

    def _skip_own_label(self, label: str, is_last: bool) -> bool:
        written = re.match(rf"(?:\**[^*]){{{len(label)}}}(?:\*\*)?\s*", self._unread)
        assert written
        if self._unread[written.end() :] in ("", "*") and not is_last:
            return False
        self._skip(written.end())
        self._is_narrating = self._unread[:1] in _QUOTES
        return True

    def _skip_others_turn(self) -> bool:
        """It ends the reply, unless it is an echo of the player's line that comes before the reply."""
        self.is_over = bool(self._last)
        _, line_break, rest = self._unread.partition("\n")
        self._unread = rest if line_break else self._unread
        return bool(line_break)

    def _read_opening(self, is_last: bool) -> bool | None:
        """As `_read`, or `None` if the reply does not begin as a story does, with a quotation or with a deed."""
        unread = self._unread
        if unread[0] in _QUOTES:
            self._is_narrating = True
            return True
        subjects = (f"{name} " for name in (*self._names, "he", "she"))
        if not (
            subject := max((each for each in subjects if each.startswith(unread[: len(each)].lower())), default="")
        ):
            return None
        rest = unread[len(subject) :]
        if not (is_last or _WHOLE_WORD.search(rest)):
            return False
        if subject in ("he ", "she ") and not _GESTURE.match(rest):
            return None
        if label := _ASIDE_IN_LABEL.match(rest):
            self._skip(len(subject) + label.end())
            return True
        self._is_narrating = bool(_QUOTE_AFTER_NARRATION.match(unread))
        return self._is_narrating if self._is_narrating or not is_last else None

    def _skip_narration(self) -> bool:
        if not (quote := _OPENING_QUOTE.search(self._unread)):
            return False
        narration = self._unread[: quote.start()].lower().replace("*", "")
        self.is_over = bool(self._last) and narration.rstrip().endswith(tuple(self._labels_of_sentence))
        self._is_narrating, self._closing_quote = False, _QUOTES[quote[0]]
        self._gap = self._gap or " " * bool(narration)
        self._skip(quote.end())
        return True

    def _read_brackets(self, is_last: bool) -> bool:
        unread = self._unread
        opening = "**" if unread.startswith("**") else unread[0]
        end = unread.find(_BRACKETS[opening], len(opening), _LONGEST_DIRECTION)
        inside, length = unread[len(opening) : end], end + len(opening)
        if not is_last and len(unread) < (_LONGEST_DIRECTION if end < 0 else length + 2):
            return False
        if end < 0:
            self._skip(len(unread) if self._is_at_start and len(unread) < _LONGEST_DIRECTION else len(opening))
        elif opening == "[" and _MARKUP.fullmatch(inside):
            last = self._last
            self._speak(unread[:length], length)
            self._last = last or "]"
        elif self._is_direction(opening, inside, unread[length : length + 2]):
            self._follows_direction = True
            self._skip(length)
        else:
            self._speak(inside if opening in ("*", "**", "_") else unread[:length], length)
        return True

    def _is_direction(self, opening: str, inside: str, after: str) -> bool:
        """The same marks also stress a word, or put in an aside."""
        is_about_self = any(inside.lower().startswith(f"{name} ") for name in self._names)
        if is_about_self or _DESCRIPTION.match(inside) or (_GESTURE.match(inside) and opening != "**"):
            return True
        if opening == "**":
            return False
        is_in_sentence = after.strip()[:1].islower() or after[:1] in (",", "?", "!")
        if self._is_at_start:
            return " " in inside or not is_in_sentence
        return opening == "*" and not inside.isascii()

    def _speak(self, text: str, length: int) -> None:
        if text:
            gap = "" if not self._last or (self._follows_direction and text[0] in ",.!?") else self._gap
            self._spoken += gap + text
            self._gap, self._last, self._follows_direction = "", text[-1], False
        self._skip(length)

    def _skip(self, length: int) -> None:
        self._unread = self._unread[length:]


def _labels(speakers: Iterable[str], ends: Iterable[str], *, is_own: bool) -> dict[str, bool]:
    return {speaker + end: is_own for speaker in speakers for end in ends}
