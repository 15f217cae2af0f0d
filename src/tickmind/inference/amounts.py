"""The numbers that a text states, in digits, English words or ideographs, and whether a reply may state them."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

from tickmind.data_files import PATTERNS, pattern

_WORDS = PATTERNS["amounts"]
_SCALES: dict[str, int] = _WORDS["scales"]
_VALUES = (
    {word: value for value, word in enumerate(_WORDS["small"])}
    | {word: 10 * tens for tens, word in enumerate(_WORDS["tens"], 2)}
    | _SCALES
)
_NUMBER = pattern("amounts", "number")
_FIGURE_OF_SPEECH = pattern("amounts", "figure_of_speech")
_MARKUP = pattern("amounts", "markup")
_BETWEEN_WORDS = pattern("amounts", "between_words")
_AFTER_OPEN_DIGITS = pattern("amounts", "after_open_digits")
_AFTER_OPEN_WORDS = pattern("amounts", "after_open_words")
_MONEY = pattern("amounts", "money")
_NOUN = pattern("amounts", "noun")
_THOUSANDS = pattern("amounts", "thousands")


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
    return bool((_AFTER_OPEN_DIGITS if amount.is_in_digits else _AFTER_OPEN_WORDS).fullmatch(text, amount.end))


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
        value = _WORDS["ideographs"][letter]
        if value < 10:
            digit = 10 * digit + value
        else:
            total = max(total + digit, 1) * value if value > total else total + max(digit, 1) * value
            digit = 0
    return Decimal(total + digit)


def _plain_digits(text: str) -> str:
    return "".join(str(int(letter)) if letter.isdecimal() else letter for letter in text)
