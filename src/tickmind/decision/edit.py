"""Adding to a decision file, and keeping its comments and its layout."""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, Item

from tickmind.decision.decision import Decision
from tickmind.decision.file import MAX_FILE_BYTES, parse_text, read_arguments, rule_table
from tickmind.decision.grid import State
from tickmind.decision.rule import Rule
from tickmind.errors import DefinitionError
from tickmind.files import read_text, unix_lines, whole_file
from tickmind.tables import printable


def add_example(path: Path, state: State, action: str) -> Decision:
    file = _File(path)
    file.append("examples", {"state": dict(state), "action": action})
    return file.save()


def add_rules(path: Path, rules: Sequence[Rule]) -> Decision:
    """Reading is turned off, or it would add the same rules again."""
    file = _File(path)
    for rule in rules:
        file.append("rules", rule_table(rule), printable(f"{'Doubtful: ' * rule.doubtful}{rule.sentence}"))
    file.turn_off("read")
    return file.save()


class _File:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            text = read_text(path, MAX_FILE_BYTES)
            self._text = unix_lines(text).rstrip("\n") + "\n"
            tomlkit.parse(self._text)
        except (ValueError, TOMLKitError) as error:
            raise DefinitionError(f"{path} cannot be read: {error}") from None
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def append(self, key: str, fields: Mapping[str, Any], comment: str = "") -> None:
        """To the file's array, if it has one. A table goes at the very end, where it parts no comment from its line."""
        document, key = self._parsed(key)
        if isinstance(entries := document.get(key), Array):
            entries.add_line(_inline(fields), comment=comment or None)
            entries.add_line(indent="")
            self._text = tomlkit.dumps(document)
            return
        lines = [f"# {comment}"] * bool(comment) + [f"[[{key}]]"]
        lines += [f"{name} = {_inline(value).as_string()}" for name, value in fields.items()]
        self._text += "\n".join(["", *lines, ""])

    def turn_off(self, key: str) -> None:
        document, key = self._parsed(key)
        if key in document:
            document[key] = False
            self._text = tomlkit.dumps(document)
        else:
            self._text = re.sub(r"\A(?:#.*\n)*", lambda title: f"{title[0]}{key} = false\n", self._text, count=1)

    def _parsed(self, key: str) -> tuple[tomlkit.TOMLDocument, str]:
        """With the key as the file spells it."""
        document = tomlkit.parse(self._text)
        return document, next((own for own in document if own.lower() == key), key)

    def save(self) -> Decision:
        """Only if it is still a good decision. A link to the file stays a link."""
        text, path = self._text, self._path.resolve()
        try:
            decision = Decision(**read_arguments(parse_text(text), self._path.stem))
            path.open("ab").close()  # a rename would replace a file that is read-only
            with whole_file(path) as partial:
                partial.write_text(text, "utf-8", newline=self._newline)
                shutil.copymode(path, partial)
        except DefinitionError as error:
            raise DefinitionError(f"{self._path} is left as it was, since then {error}") from None
        except OSError as error:
            raise DefinitionError(f"{self._path} cannot be written: {error.strerror}") from None
        return decision


def _inline(value: Any) -> Item:
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({key: _inline(part) for key, part in value.items()})
        return table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    item: Item = tomlkit.item(value)
    return item
