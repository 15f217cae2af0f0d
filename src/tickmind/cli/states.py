"""States in a CSV file, one column a feature."""

import re
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Any

from tickmind.cli.numbers import NumberFormat
from tickmind.cli.table import CsvTable, fold, one_of, read_table
from tickmind.decision.checks import shown
from tickmind.decision.decision import Decision
from tickmind.decision.features import Category, Feature, Flag, Number, Text, Vector

_TRUTHS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False, "y": True, "n": False}


def read_states(path: Path, decision: Decision) -> list[dict[str, Any]]:
    table = read_table(path, list(decision.features))
    numbers = _number_format(table, decision)
    columns = [table.read(key, _parser(feature, numbers)) for key, feature in decision.features.items()]
    return [dict(zip(decision.features, row, strict=True)) for row in zip(*columns, strict=True)]


def spell(value: object) -> str:
    """A value as `read_states` takes it back."""
    match value:
        case bool():
            return str(value).lower()
        case float():
            return repr(value).removesuffix(".0")
        case tuple():
            return f"({' '.join(map(spell, value))})"
        case Enum():
            return value.name
    return str(value)


def _number_format(table: CsvTable, decision: Decision) -> NumberFormat:
    """Only numbers count: the category "1,5" and the vector "3,4" show no decimal comma."""
    columns = []
    for key, feature in decision.features.items():
        if isinstance(feature, Number):
            columns.append(table.columns[key])
        elif isinstance(feature, Vector):
            columns.append([part for text in table.columns[key] for part in _vector_parts(text)])
    return NumberFormat.of(columns, assume_point=table.suggests_decimal_point)


def _parser(feature: Feature, numbers: NumberFormat) -> Callable[[str], Any]:
    """Wherever a value may stand, its bin's words may stand too."""
    if isinstance(feature, Text):
        return feature._read
    if isinstance(feature, Flag):
        return one_of(
            _TRUTHS | dict(zip(feature._phrases, (False, True), strict=True)) | {feature.yes: True, feature.no: False}
        )
    by_words = {words: feature._sample(index) for index, words in enumerate(feature._phrases)}
    if isinstance(feature, Category):
        return one_of(by_words | {spell(value): value for value in feature.values})
    folded = {fold(words): value for words, value in by_words.items()}

    def parse(text: str) -> Any:
        try:
            return _vector(text, numbers) if isinstance(feature, Vector) else numbers.parse(text)
        except ValueError:
            if fold(text) in folded:
                return folded[fold(text)]
            raise

    return parse


def _vector(text: str, numbers: NumberFormat) -> tuple[float, float]:
    if len(parts := _vector_parts(text)) != 2:
        raise ValueError(f"expected two numbers, such as (3 -4); got {shown(text)}")
    return numbers.parse(parts[0]), numbers.parse(parts[1])


def _vector_parts(text: str) -> list[str]:
    inner = text.strip("()[] ")
    parts = re.split(r"\s*;\s*|\s*,\s+|\s+", inner)
    return parts if len(parts) > 1 else inner.split(",")
