"""Decisions in TOML files."""

import difflib
import os
import tomllib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.decision.features import Category, Feature, Flag, Number, Text, Vector
from tickmind.errors import DefinitionError

VERSION = 1
MAX_FILE_BYTES = 4_000_000

_REQUIRED = ("prompt", "features", "actions", "fallback")
_OPTIONAL = ("version", "name", "examples", "calibrate", "max_error", "ttl")
# Each type's class, its required keys and its optional ones. With no `type`, the first whose mark is present is meant.
_TYPES: dict[str, tuple[Callable[..., Feature], tuple[str, ...], tuple[str, ...]]] = {
    "number": (Number, ("edges",), ("words",)),
    "category": (Category, ("values",), ()),
    "flag": (Flag, ("yes", "no"), ()),
    "vector": (Vector, (), ("edges", "words", "sectors")),
    "text": (Text, (), ()),
}
_MARKS = {"sectors": "vector", "edges": "number", "values": "category", "yes": "flag", "no": "flag"}


def read_arguments(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The arguments for `Decision` that a file holds."""
    fields = _fields(_parse(Path(path)), "the file", (), None)
    if (version := fields.pop("version", VERSION)) != VERSION:
        raise DefinitionError(f"the file has version {shown(version)}, and this tickmind reads {VERSION}; upgrade it")
    _fields(fields, "the file", _REQUIRED, _OPTIONAL)
    features = checks.table(fields["features"], "features", 1, MAX_FILE_BYTES)
    fields["features"] = {key: _feature(key, feature) for key, feature in features.items()}
    examples = checks.items(fields.get("examples", ()), "examples", MAX_FILE_BYTES)
    pairs = (_fields(example, f"example {n}", ("state", "action"), ()) for n, example in enumerate(examples, 1))
    fields["examples"] = [(pair["state"], pair["action"]) for pair in pairs]
    return {"name": Path(path).stem} | fields


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            source = file.read(MAX_FILE_BYTES + 1)
        if len(source) > MAX_FILE_BYTES:
            raise DefinitionError(f"the file is over the limit of {MAX_FILE_BYTES // 1_000_000} MB")
        return tomllib.loads(source)
    except OSError as error:
        raise DefinitionError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise DefinitionError("the file is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise DefinitionError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise DefinitionError("the file is nested too deeply") from None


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
    _fields(fields, place, required, (*optional, "label"))
    try:
        return build(**fields)
    except DefinitionError as error:
        raise DefinitionError(f"{place}: {error}") from None
