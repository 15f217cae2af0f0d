"""The definition of a decision that comes in a policy or a recording, and a bound on what it grows into.

A decision repeats a feature's label for each bin and each example, and a rule lists each bin that it covers. So a few
kilobytes can stand for gigabytes.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tickmind.decision.decision import MAX_EXAMPLES, MAX_PARAMS, PROBES, Decision
from tickmind.decision.features import Feature, Flag, Text, Vector
from tickmind.decision.file import read_arguments
from tickmind.decision.grid import MAX_FEATURES
from tickmind.decision.rule import MAX_RULES, BinRule
from tickmind.errors import DefinitionError

MAX_DEFINITION_BYTES = 200_000_000
_MOST_ENTRIES = {"features": MAX_FEATURES, "params": MAX_PARAMS, "examples": MAX_EXAMPLES, "rules": MAX_RULES}
_DECISION_BYTES, _BIN_BYTES, _NUMBER_BYTES = 10_000, 500, 40
_LETTER_BYTES = 4  # at most


class Definition(NamedTuple):
    decision: Decision
    size_bytes: int
    """About what it takes in memory, with its rules."""


def read_definition(table: Mapping[str, Any], read: Sequence[BinRule], name: str) -> Definition:
    """`read` are the rules that were read from its prompt."""
    for key, entries in (*table.items(), ("rules", read)):
        if isinstance(entries, dict | list) and len(entries) > (most := _MOST_ENTRIES.get(key.lower(), len(entries))):
            raise DefinitionError(f"it has {len(entries):,} {key}, and the limit is {most:,}")
    arguments = read_arguments(table, name)
    if (size_bytes := _size_bytes(arguments, read)) > MAX_DEFINITION_BYTES:
        raise DefinitionError(
            f"its decision would take over {MAX_DEFINITION_BYTES // 1_000_000} MB of memory, which is the limit; "
            "use fewer bins, or shorter labels and words"
        )
    return Definition(Decision(**arguments), size_bytes)


def _size_bytes(arguments: dict[str, Any], read: Sequence[BinRule]) -> int:
    sentences = {key: _sentences(key, feature) for key, feature in arguments["features"].items()}
    size_bytes = _DECISION_BYTES + sum(
        bins * _BIN_BYTES + letters * _LETTER_BYTES for bins, letters, _ in sentences.values()
    )
    example_letters = sum(longest for _, _, longest in sentences.values()) + sum(map(len, arguments["params"]))
    size_bytes += (len(arguments["examples"]) + PROBES) * example_letters * _LETTER_BYTES
    for rule in (*arguments["rules"], *read):
        for key, values in (*rule.when.items(), *rule.unless.items()):
            bins, _, longest = sentences.get(key, (0, 0, 0))
            count = len(values) if isinstance(values, list | tuple) else 1
            searches = 0 if isinstance(rule, BinRule) else count  # each may go through all bins, which takes time
            size_bytes += bins * (_NUMBER_BYTES + searches) + count * longest * _LETTER_BYTES
    return size_bytes


def _sentences(key: str, feature: Feature) -> tuple[int, int, int]:
    """How many it has, their letters in all, and those of the longest."""
    words = (
        ("",)
        if isinstance(feature, Text)
        else (feature.no, feature.yes)
        if isinstance(feature, Flag)
        else feature.words
    )
    sectors, subject = feature.sectors if isinstance(feature, Vector) else 1, len(feature.label or key)
    lengths = [subject + len(word) for word in words]
    return len(words) * sectors, sum(lengths) * sectors, max(lengths)
