"""Adding to a decision file, and keeping its comments and its layout."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, Item, Table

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
    file.document[file.spelling("read")] = False
    return file.save()


class _File:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            text = read_text(path, MAX_FILE_BYTES)
            self.document = tomlkit.parse(unix_lines(text).rstrip("\n") + "\n")
        except (ValueError, TOMLKitError) as error:
            raise DefinitionError(f"{path} cannot be read: {error}") from None
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def spelling(self, key: str) -> str:
        return next((own for own in self.document if own.lower() == key), key)

    def append(self, key: str, fields: Mapping[str, Any], comment: str = "") -> None:
        """In the form that the file has for that list, whether tables or one array."""
        entries = self.document.get(self.spelling(key))
        if isinstance(entries, Array):
            entries.append(_inline(fields))
            entries.multiline(True)
            return
        table: Table = tomlkit.table()
        table.update({name: _inline(value) for name, value in fields.items()})
        if comment:
            table.comment(comment)
        if entries is None:
            self.document[key] = tomlkit.aot()
        self.document[self.spelling(key)].append(table)

    def save(self) -> Decision:
        """Only if it is still a good decision. A link to the file stays a link."""
        text, path = tomlkit.dumps(self.document), self._path.resolve()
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
