"""Telling what a character says aloud from what a model writes around it: labels, stage directions and other turns."""

import re

from tickmind.sentences import FULL_STOPS

_BRACKETS = {"**": "**", "*": "*", "_": "_", "(": ")", "[": "]", "\uff08": "\uff09", "\u3010": "\u3011"}
_QUOTES = {'"': '"', "\u201c": "\u201d", "\u201e": "\u201c", "\u00ab": "\u00bb", "\u300c": "\u300d"}
_STOPS = f".!?\u2026{FULL_STOPS}"
_PLAIN = re.compile(rf"[^\s{re.escape(''.join([*_BRACKETS, *_QUOTES, *_QUOTES.values(), _STOPS]))}]+|.")
_OPENING_QUOTE = re.compile(f"[{''.join(_QUOTES)}]")
_LONGEST_DIRECTION = 300

_MARKUP = re.compile(r"/\w*|[bius]|wave|shake|rainbow|center|code|\w+ ?\w*=.*")
_DESCRIBES = re.compile(r"(?!(is|was|has|as|yes|this|his|its|plus|only|always)\b)[a-z]+(s|ing|ly)\b|s?he |pause|laugh")

_OTHERS = "player", "visitor", "user", "human", "customer", "the player", "the visitor"
_LABEL_ENDS = ":", "\uff1a", " says:", " says,", ' say, "', ' say: "'
_ANY_LABEL = re.compile(r"\**[^\W\d][\w' ]{0,23}\**[:\uff1a](?![\s*]*\d)")
_ANY_LABEL_CHARS = 32
_NAME = re.compile(r"You(?: are|'re) ((?:[A-Z][\w'-]*)(?: [A-Z][\w'-]*)*)")


def name_in(persona: str) -> str:
    return found[1] if (found := _NAME.search(persona)) else ""


class NarrationFilter:
    """Takes a reply piece by piece, and returns the spoken words."""

    def __init__(self, persona: str, begun: str) -> None:
        self.is_over = False
        """Another's turn has begun."""
        name = name_in(persona).lower()
        self._names = {name, *name.split()} - {""}
        owners = dict.fromkeys(_OTHERS, False) | dict.fromkeys([*self._names, "you", "assistant"], True)
        self._labels = {who + end: is_own for who, is_own in owners.items() for end in _LABEL_ENDS}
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
        return not self._last or self._last in _STOPS or "\n" in self._gap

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
        if self._is_at_start and not self._closing_quote and (has_read := self._read_opening(is_last)) is not None:
            return has_read
        if first in _BRACKETS and not (first == "_" and not self._is_at_start):
            return self._read_brackets(is_last)
        plain = _PLAIN.match(self._unread)
        assert plain
        self._speak(plain[0], plain.end())
        return True

    def _read_opening(self, is_last: bool) -> bool | None:
        """As `_read`, for a label or the start of narration. `None` if there is neither."""
        unread = self._unread
        if not self._last and unread[0] in _QUOTES:
            self._is_narrating = True
            return True
        bare = unread[:64].replace("*", "").lower()
        for label, is_own in self._labels.items():
            if bare.startswith(label):
                return self._read_label(label.rstrip('"'), is_own, is_last)
            if label.startswith(bare) and not is_last:
                return False
        if self._last and "\n" in self._gap:
            self.is_over = bool(_ANY_LABEL.match(unread)) and (len(unread) >= _ANY_LABEL_CHARS or is_last)
            return False if self.is_over or (len(unread) < _ANY_LABEL_CHARS and not is_last) else None
        if not self._last and any(unread.lower().startswith(f"{name} ") for name in self._names):
            self._is_narrating = bool(_OPENING_QUOTE.search(unread))  # as in: Odo nods. "Pass."
            return self._is_narrating if self._is_narrating or not is_last else None
        return None

    def _read_label(self, label: str, is_own: bool, is_last: bool) -> bool:
        if not is_own:
            self.is_over = bool(self._last)
            _, line_break, rest = self._unread.partition("\n")  # an echo of the player's line is passed over
            self._unread = rest if line_break else self._unread
            return bool(line_break)
        written = re.match(rf"(?:\**[^*]){{{len(label)}}}(?:\*\*)?\s*", self._unread)
        assert written
        if self._unread[written.end() :] in ("", "*") and not is_last:
            return False
        self._skip(written.end())
        self._is_narrating = self._unread[:1] in _QUOTES
        return True

    def _skip_narration(self) -> bool:
        if not (quote := _OPENING_QUOTE.search(self._unread)):
            return False
        narration = self._unread[: quote.start()].lower()
        self.is_over = bool(self._last) and any(other in narration for other in _OTHERS)
        self._is_narrating, self._closing_quote, self._gap = False, _QUOTES[quote[0]], " " * bool(narration)
        self._skip(quote.end())
        return True

    def _read_brackets(self, is_last: bool) -> bool:
        unread = self._unread
        opening = "**" if unread.startswith("**") else unread[0]
        end = unread.find(_BRACKETS[opening], len(opening), _LONGEST_DIRECTION)
        if end < 0 and len(unread) < _LONGEST_DIRECTION:
            if is_last:
                self._skip(len(unread) if self._is_at_start else len(opening))
            return is_last
        if end < 0:
            self._skip(len(opening))
            return True
        inside, length = unread[len(opening) : end], end + len(opening)
        if opening == "[" and _MARKUP.fullmatch(inside):
            last = self._last
            self._speak(unread[:length], length)
            self._last = last or "]"
        elif _DESCRIBES.match(inside) or (self._is_at_start and opening != "**"):
            self._follows_direction = True
            self._skip(length)
        else:
            self._speak(inside if "*" in opening else unread[:length], length)
        return True

    def _speak(self, text: str, length: int) -> None:
        if text:
            if self._follows_direction and text[0] in ",.!?":
                self._gap = ""
            self._follows_direction = False
            self._spoken += self._gap + text if self._last else text
            self._gap, self._last = "", text[-1]
        self._skip(length)

    def _skip(self, length: int) -> None:
        self._unread = self._unread[length:]
