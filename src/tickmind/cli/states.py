"""States in a CSV file, one column a feature."""

import re
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Any

from tickmind.cli.table import Table, fold, one_of, read_table
from tickmind.decision.checks import shown
from tickmind.decision.decision import Decision
from tickmind.decision.features import Category, Feature, Flag, Text, Vector

_TRUTHS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False, "y": True, "n": False}


def read_states(path: Path, decision: Decision) -> list[dict[str, Any]]:
    table = read_table(path, list(decision.features))
    columns = [table.read(key, _parser(feature, table)) for key, feature in decision.features.items()]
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


def _parser(feature: Feature, table: Table) -> Callable[[str], Any]:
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
            return _vector(text, table) if isinstance(feature, Vector) else table.number(text)
        except ValueError:
            if fold(text) in folded:
                return folded[fold(text)]
            raise

    return parse


def _vector(text: str, table: Table) -> tuple[float, float]:
    inner = text.strip("()[] ")
    parts = re.split(r"\s*;\s*|\s*,\s+|\s+", inner)
    if len(parts) == 1:
        parts = inner.split(",")
    if len(parts) != 2:
        raise ValueError(f"expected two numbers, such as (3 -4); got {shown(text)}")
    return table.number(parts[0]), table.number(parts[1])
