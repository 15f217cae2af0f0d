"""Text that stays text in a spreadsheet."""

import re
import unicodedata

_PLAIN_NUMBER = re.compile(r"[+-]?[\d.]+(e[+-]?\d+)?|-inf")
_SIGNS = "=", "+", "-", "@"
_UNSEEN = "Cc", "Cf", "Zs", "Zl", "Zp"


def inert(text: str) -> str:
    """A spreadsheet would run a cell that begins like a formula. In many countries, it begins one at each semicolon."""
    first, *others = text.split(";")
    looks_alive = text.startswith(("\t", "\r")) or _is_formula(first)
    return ";".join(["'" * looks_alive + first, *("'" * _is_formula(part) + part for part in others)])


def _is_formula(text: str) -> bool:
    """A spreadsheet may trim white space and quotes from a cell, and take a full-width sign for the plain one."""
    for place, letter in enumerate(text):
        if letter != '"' and unicodedata.category(letter) not in _UNSEEN:
            return unicodedata.normalize("NFKC", letter) in _SIGNS and not _PLAIN_NUMBER.fullmatch(text, place)
    return False
