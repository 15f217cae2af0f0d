"""Decisions in TOML files."""

import re
import tomllib
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.decision.features import Category, Feature, Flag, Number, Text, Vector
from tickmind.decision.param import Param
from tickmind.decision.rule import Rule
from tickmind.errors import DefinitionError
from tickmind.files import read_text, unix_lines

T = TypeVar("T")

VERSION = 1
MAX_FILE_BYTES = 4_000_000
# tomllib's time and memory grow with the square of a key's parts: 20,000 take over a gigabyte.
_DEEP_KEY = r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}"""
_LONG_NUMBER = r"\b0[xob][0-9a-fA-F_]{1000}"  # Python reads these at any length, but cannot print them


def _category(values: Any, words: Any = None, label: str | None = None) -> Category:
    if words is None:
        return Category(values, label=label)
    values, words = Category(values).values, checks.items(words, "words", MAX_FILE_BYTES)
    if len(words) != len(values):
        raise DefinitionError(f"{len(values)} values need {len(values)} words; got {len(words)}")
    return Category(dict(zip(values, words, strict=True)), label=label)


_REQUIRED = ("prompt", "features", "actions", "fallback")
_OPTIONAL = (
    "version", "name", "examples", "params", "voters", "calibrate", "max_error", "ttl", "hard", "on_device",
    "min_confidence", "rules", "read", "guess",
)  # fmt: skip
# Each type's class, its required keys and its optional ones. With no `type`, the first whose mark is present is meant.
_TYPES: dict[str, tuple[Callable[..., Feature], tuple[str, ...], tuple[str, ...]]] = {
    "number": (Number, ("edges",), ("words",)),
    "category": (_category, ("values",), ("words",)),
    "flag": (Flag, ("yes", "no"), ()),
    "vector": (Vector, (), ("edges", "words", "sectors")),
    "text": (Text, (), ()),
}
_MARKS = {"sectors": "vector", "edges": "number", "values": "category", "yes": "flag", "no": "flag"}


def read_arguments(table: object, name: str) -> dict[str, Any]:
    """The arguments for `Decision` that a file's contents hold."""
    fields = _fields(table, "the file", (), None)
    if (version := fields.pop("version", VERSION)) != VERSION:
        raise DefinitionError(f"the file has version {shown(version)}, and this tickmind reads {VERSION}; upgrade it")
    _fields(fields, "the file", _REQUIRED, _OPTIONAL)
    for part, read in ("features", _feature), ("params", _param):
        entries = checks.table(fields.get(part, {}), part, 0, MAX_FILE_BYTES)
        fields[part] = {key: read(key, entry) for key, entry in entries.items()}
    numbered = enumerate(checks.items(fields.get("examples", ()), "examples", MAX_FILE_BYTES), 1)
    examples = (_fields(example, f"example {n}", ("state", "action"), ("params",)) for n, example in numbered)
    fields["examples"] = [(e["state"], e["action"], e.get("params", {})) for e in examples]
    numbered = enumerate(checks.items(fields.get("rules", ()), "rules", MAX_FILE_BYTES), 1)
    fields["rules"] = [_rule(f"rule {number}", rule) for number, rule in numbered]
    return {"name": name} | fields


def write_table(
    features: Mapping[str, Feature],
    params: Mapping[str, Param],
    examples: Iterable[tuple[Mapping[str, Any], str, Mapping[str, float]]],
    rules: Collection[Rule],
) -> dict[str, Any]:
    """Those parts of a file's contents, as `read_arguments` takes them back. An enum is written as its name."""
    return {
        "features": {key: _feature_table(feature) for key, feature in features.items()},
        "params": {
            key: {"low": p.low, "high": p.high, "levels": dict(p.levels), "default": p.default, "label": p.label}
            for key, p in params.items()
        },
        "examples": [
            {"state": {key: _plain(value) for key, value in state.items()}, "action": action, "params": values}
            for state, action, values in examples
        ],
    } | ({"rules": list(map(rule_table, rules))} if rules else {})


def rule_table(rule: Rule) -> dict[str, Any]:
    table: dict[str, Any] = {"action": rule.action} if rule.action else {"never": rule.never}
    for part, condition in ("when", rule.when), ("unless", rule.unless):
        if condition:
            table[part] = {key: _plain(values) for key, values in condition.items()}
    return table


def parse_file(path: Path) -> dict[str, Any]:
    try:
        source = read_text(path, MAX_FILE_BYTES)
    except ValueError as error:
        raise DefinitionError(f"cannot be read: {error}") from None
    return parse_text(unix_lines(source))


def parse_text(source: str) -> dict[str, Any]:
    if len(source) > MAX_FILE_BYTES:
        raise DefinitionError(f"the file is over the limit of {MAX_FILE_BYTES // 1_000_000} MB")
    if re.search(_DEEP_KEY, source):
        raise DefinitionError("the file is nested too deeply")
    if re.search(_LONG_NUMBER, source):
        raise DefinitionError("the file has a number with too many digits")
    try:
        return tomllib.loads(source := source.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise DefinitionError(f"not valid TOML: {error}{_lookalike(source, str(error))}") from None
    except ValueError:
        raise DefinitionError("the file has a number with too many digits") from None
    except RecursionError:
        raise DefinitionError("the file is nested too deeply") from None


def _lookalike(source: str, error: str) -> str:
    """Text from a web page or a word processor has spaces and quotes that look like TOML's own."""
    place = re.search(r"at line (\d+), column (\d+)\)$", error)
    found = source.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    return "" if found.isascii() else f"; type it again without the {unicodedata.name(found, 'odd character').lower()}"


def _fields(table: object, place: str, required: Collection[str], optional: Collection[str] | None) -> dict[str, Any]:
    """The table with its keys in lower case, once they are checked. `optional=None` lets any key pass."""
    if not isinstance(table, dict):
        raise DefinitionError(f"{place} must be a table; got {shown(table)}")
    fields = {key.lower(): value for key, value in table.items()}
    if len(fields) < len(table):
        raise DefinitionError(f"{place} has one key twice, in different letter case")
    if optional is not None:
        known = [*required, *optional]
        for key in fields:
            if key not in known:
                import difflib

                close = difflib.get_close_matches(key, known, 1)
                advice = f'did you mean "{close[0]}"?' if close else f"expected {', '.join(known)}"
                raise DefinitionError(f"{place} has the unknown key {shown(key)}; {advice}")
    for key in required:
        if key not in fields:
            advice = "; write it above the first [table]" if key in ("prompt", "fallback") else ""
            raise DefinitionError(f'{place} lacks "{key}"{advice}')
    return fields


def _feature(key: str, table: object) -> Feature:
    place = f'feature "{key}"'
    fields = _fields(table, place, (), None)
    kind = str(fields.pop("type", next((kind for mark, kind in _MARKS.items() if mark in fields), ""))).lower()
    if kind not in _TYPES:
        raise DefinitionError(
            f"{place} needs edges, values, yes and no, or a type out of {', '.join(_TYPES)}; got {shown(table)}"
        )
    build, required, optional = _TYPES[kind]
    return _built(build, place, _fields(fields, place, required, (*optional, "label")))


def _param(key: str, table: object) -> Param:
    place = f'param "{key}"'
    return _built(Param, place, _fields(table, place, ("low", "high", "levels"), ("default", "label")))


def _rule(place: str, table: object) -> Rule:
    return _built(Rule, place, _fields(table, place, (), ("action", "never", "when", "unless")))


def _built(build: Callable[..., T], place: str, fields: dict[str, Any]) -> T:
    try:
        return build(**fields)
    except DefinitionError as error:
        raise DefinitionError(f"{place}: {error}") from None


def _feature_table(feature: Feature) -> dict[str, Any]:
    kind = next(name for name in _TYPES if name in (base.__name__.lower() for base in type(feature).__mro__))
    _, required, optional = _TYPES[kind]
    return {"type": kind} | {key: _plain(getattr(feature, key)) for key in (*required, *optional, "label")}


def _plain(value: object) -> object:
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {side: float(edge) for side, edge in value.items()}
    if isinstance(value, np.generic):
        return value.item()
    return value.name if isinstance(value, Enum) else value
