"""Numbers as people and spreadsheets write them: with a decimal point or a decimal comma, and with thousands."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from tickmind.decision.checks import shown

_NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?|[+-]?inf", re.ASCII)
_WHOLE_PART = re.compile(r"[^.,]*|[+-]?(\d{1,3}([.,]\d{3})+|\d{1,2}(,\d\d)+,\d{3})")  # the last as in India
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_UNIT = re.compile(r"[+-]?[\d.,]+[^\d.,+-]+")
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": None, "'": None})
_TYPOGRAPHY |= {ord(narrow) + 0xFEE0: narrow for narrow in "+,-.0123456789"}  # as East Asian keyboards type them
# A list, since other letters beside an amount may scale it: 45k, 45 TSD, 1.2 Mio.
_CURRENCY = r"[A-Z]{0,2}\$|[€£¥￥₹₩₽₺₪₫฿円元]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|CZK|kr\.?|zł|Kč"
_MONEY = re.compile(rf"(?P<sign>[-\u2212]?)(?:{_CURRENCY})(?P<after>.*)|(?P<before>.*?)(?:{_CURRENCY})", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class NumberFormat:
    """How one file writes its numbers. That matters only for one such as 1.200, which can be read in two ways."""

    decimal_mark: str | None

    @classmethod
    def of(cls, columns: Sequence[Sequence[str]], *, assume_point: bool) -> Self:
        """What the numbers in these columns show. `assume_point` holds where they show nothing."""
        plain = [{_digits(text) for text in set(column)} for column in columns]
        marks = {mark for column in plain for digits in column if (mark := _decimal_mark(digits))}
        if not marks and assume_point and not any(map(_may_hold_thousands, plain)):
            return cls(".")
        return cls(marks.pop() if len(marks) == 1 else None)

    def parse(self, text: str) -> float:
        digits = _digits(text)
        mark = _decimal_mark(digits) or self.decimal_mark
        if mark is None and _AMBIGUOUS.fullmatch(digits):
            raise ValueError(
                f"{text} may be a fraction or thousands, and the file's other numbers do not tell; "
                f"write {_without_marks(digits)} for thousands, or {digits}0 for the fraction"
            )
        whole, _, fraction = digits.partition(mark or ".")
        if _NUMBER.fullmatch(digits) and _WHOLE_PART.fullmatch(whole) and fraction == _without_marks(fraction):
            whole = _without_marks(whole)
            return float(f"{whole}.{fraction}" if fraction else whole)
        has_unit = _MONEY.fullmatch(text) or _WITH_UNIT.fullmatch(digits)
        raise ValueError(f"expected a number{' alone, with no unit' if has_unit else ''}; got {shown(text)}")

    def parse_money(self, text: str) -> float:
        """An amount, with or without its currency. Money has no three decimals, so 45.000 € is 45000."""
        money = _MONEY.fullmatch(text)
        amount = "".join(money.groups("")) if money else text
        digits = re.sub(r"[.,][-\u2013]$", "", _digits(re.sub(r"^([-\u2212]?)\s+", r"\1", amount)))  # as in 45.000,-
        if money and digits == "-":  # zero, in a spreadsheet's format for accounts
            return 0.0
        if _AMBIGUOUS.fullmatch(digits) and (money or self.decimal_mark is None):
            digits = _without_marks(digits)
        try:
            return self.parse(digits)
        except ValueError:
            raise ValueError(f"expected an amount in full, such as 45000 or $45,000; got {shown(text)}") from None


def _digits(text: str) -> str:
    return re.sub(r"(?<=\d) (?=\d{3})", "", text.translate(_TYPOGRAPHY)).strip().lower()


def _without_marks(digits: str) -> str:
    return digits.replace(".", "").replace(",", "")


def _decimal_mark(digits: str) -> str | None:
    """The decimal mark that this number uses, if it alone can tell."""
    marks = [character for character in digits if character in ".,"]
    if not marks or not _NUMBER.fullmatch(digits) or _AMBIGUOUS.fullmatch(digits):
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], "")


def _may_hold_thousands(column: set[str]) -> bool:
    """1,200 may. So may 1.200 beside 950: as fractions, they would be 1.2 and 950, or 1.200 and 950.000."""
    ambiguous = list(filter(_AMBIGUOUS.fullmatch, column))
    if any("," in digits for digits in ambiguous):
        return True
    has_whole = any(digits.lstrip("+-").isdigit() for digits in column)
    return has_whole and any(digits.endswith("0") for digits in ambiguous)
