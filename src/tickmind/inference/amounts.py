"""The numbers that a text states, in digits, English words or ideographs, and whether a reply may state them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}
_VALUES = (
    {word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
    | {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}
    | _SCALES
)
_NUMBER = re.compile(
    rf"""
      \d{{1,12}} (?: [.,] \d{{1,3}} ){{0,4}} \d*
    | (?<! \byou[ ] ) \b (?a: {"|".join(_VALUES)} ) \b
    | [零〇一二三四五六七八九十百千万两]{{1,12}} (?= [金銀银元円块枚ゴ] )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_FIGURE_OF_SPEECH = re.compile(r" (thanks|pardons|apologies|times|of (us|you))\b", re.IGNORECASE)
_MARKUP = re.compile(r"\[[^][]{0,40}=[^][]{0,80}\]")
_BETWEEN_WORDS = re.compile(r"[ -]| and ", re.IGNORECASE)
_MAY_GO_ON = {True: re.compile(r"[.,]?"), False: re.compile(r"[ -]?| and ?", re.IGNORECASE)}
"""What may follow a number that is not finished, by whether it is in digits."""
_MONEY = re.compile(r" (gold|silver|copper|coin|crown|credit|dollar|penny|shilling)s?\b", re.IGNORECASE)
_NOUN = re.compile(r" (?!(each|per|apiece|and|for|the|but|gp)\b)[a-z]{3}", re.IGNORECASE)
"""A number before one is a count, and is not to be given as a price."""
_THOUSANDS = re.compile(r"\d{1,3}([.,]\d{3})+")


class Amount(NamedTuple):
    start: int
    end: int
    values: tuple[Decimal, ...]
    """Its readings, the likeliest first. 1.200 has two."""
    is_in_digits: bool


def amounts_in(text: str) -> Iterator[Amount]:
    last: Amount | None = None
    for found in _NUMBER.finditer(text):
        value = _VALUES.get(found[0].lower())
        if last and value is not None and (longer := _continued(last, text[last.end : found.start()], value)):
            last = last._replace(end=found.end(), values=(longer,))
            continue
        if last:
            yield last
        last = Amount(*found.span(), _readings(found[0]) if value is None else (Decimal(value),), value is None)
    if last:
        yield last


class KnownAmounts:
    """Those that a reply may state."""

    def __init__(self, facts: Iterable[str]) -> None:
        stated = [(value, text, amount.end) for text in facts for amount in amounts_in(text) for value in amount.values]
        self._values = frozenset(value for value, _, _ in stated)
        self._prices = {value for value, text, end in stated if _MONEY.match(text, end) or not _NOUN.match(text, end)}
        self._currencies = {money[1].lower() for _, text, end in stated if (money := _MONEY.match(text, end))}

    @property
    def is_empty(self) -> bool:
        return not self._values

    def first_invented(self, text: str, *, is_whole: bool) -> int | None:
        """Where it begins. In a text that goes on, the last number may still grow into a known one."""
        for amount in amounts_in(_MARKUP.sub(lambda markup: "_" * len(markup[0]), text)):
            money = _MONEY.match(text, amount.end)
            is_pronoun = text[amount.start : amount.end].lower() == "one" and not money
            known = self._prices if money and money[1].lower() in self._currencies else self._values
            if is_pronoun or _FIGURE_OF_SPEECH.match(text, amount.end) or not known.isdisjoint(amount.values):
                continue
            if is_whole or not (_is_open(amount, text) and self._has_longer(amount, text)):
                return amount.start
        return None

    def settled(self, text: str) -> str:
        """Of a text that goes on: all before its first number that is invented, or may yet turn out to be."""
        places = [amount.start for amount in amounts_in(text) if _is_open(amount, text)]
        invented = self.first_invented(text, is_whole=True)
        return text[: min(places if invented is None else [*places, invented], default=len(text))]

    def _has_longer(self, amount: Amount, text: str) -> bool:
        if amount.is_in_digits:
            begun = _plain_digits(text[amount.start :])
            spellings = (spelling for value in self._values for spelling in (f"{value:f}", f"{value:,f}"))
            return any(spelling.startswith(begun) for spelling in spellings)
        value = amount.values[0]
        room = _room_after(value)
        return any(value <= known // scale < value + room for known in self._values for scale in (1, *_SCALES.values()))


def _is_open(amount: Amount, text: str) -> bool:
    return bool(_MAY_GO_ON[amount.is_in_digits].fullmatch(text, amount.end))


def _continued(last: Amount, between: str, value: int) -> Decimal | None:
    """The value of both together, if that word goes on with the last number."""
    if not (last.values and _BETWEEN_WORDS.fullmatch(between)):
        return None
    so_far = last.values[0]
    if value in _SCALES.values() and between == " " and (value != 12 or so_far < 10):
        lower = so_far % 1000 if value == 100 else so_far % (1000 * value)
        return so_far - lower + lower * value
    room = 1 if last.is_in_digits else _room_after(so_far)
    return so_far + value if 0 < value < room and (len(between) == 1 or room >= 100) else None


def _room_after(value: Decimal) -> int:
    """Twenty may be followed by less than ten, and two hundred by less than a hundred."""
    return next((size for size in (1_000_000, 1000, 100, 10) if value >= 20 and not value % size), 1)


def _readings(written: str) -> tuple[Decimal, ...]:
    if not written[0].isdecimal():
        return (_in_ideographs(written),)
    digits = _plain_digits(written)
    parts = re.split("[.,]", digits)
    readings = ["".join(parts)] if len(parts) == 1 or _THOUSANDS.fullmatch(digits) else []
    if len(parts) > 1 and (len(parts) == 2 or _THOUSANDS.fullmatch(digits[: -len(parts[-1]) - 1])):
        readings.append(f"{''.join(parts[:-1])}.{parts[-1]}")
    return tuple(map(Decimal, readings or parts))


def _in_ideographs(written: str) -> Decimal:
    total = digit = 0
    for letter in written:
        value = 2 if letter == "两" else int(unicodedata.numeric(letter))
        if value < 10:
            digit = 10 * digit + value
        else:
            total = max(total + digit, 1) * value if value > total else total + max(digit, 1) * value
            digit = 0
    return Decimal(total + digit)


def _plain_digits(text: str) -> str:
    return "".join(str(int(letter)) if letter.isdecimal() else letter for letter in text)
