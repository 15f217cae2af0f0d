"""CSV files as people and spreadsheets really save them."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from tickmind.cli.rows import CsvRow, RowError, checked_cells, split_rows
from tickmind.decision.checks import shown
from tickmind.errors import TickmindError
from tickmind.files import read_text, unix_lines

MAX_FILE_BYTES = 64_000_000
_HEADER_WITHIN_ROWS = 100
_SEPARATORS = ",;\t|"
_EXCELS_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"\n ])', re.IGNORECASE)

T = TypeVar("T")


class TableError(TickmindError):
    pass


def fold(text: str) -> str:
    """Equal for spellings that differ in letter case, spaces, hyphens, underscores or the form of their Unicode."""
    return re.sub(r"[\s_]+|(?<=\w)-", " ", unicodedata.normalize("NFKC", text)).strip().casefold()


@dataclass(frozen=True)
class CsvTable:
    path: Path
    separator: str
    lines: list[int]
    columns: dict[str, list[str]]

    def read(self, column: str, parse: Callable[[str], T]) -> list[T]:
        """A `ValueError` from `parse` is reported with its line and column."""
        values = []
        for line, text in zip(self.lines, self.columns[column], strict=True):
            try:
                values.append(parse(text))
            except ValueError as error:
                raise TableError(f'{self.path}, line {line}, column "{column}": {error}') from None
        return values

    @property
    def suggests_decimal_point(self) -> bool:
        """Spreadsheets save semicolons and tabs in countries with either decimal mark, so those suggest nothing."""
        return self.separator in ",|"


def one_of(choices: Mapping[str, T]) -> Callable[[str], T]:
    """A parser for these spellings, which forgives letter case unless that is all that tells two apart."""
    folded: dict[str, list[T]] = {}
    for spelling, value in choices.items():
        folded.setdefault(fold(spelling), []).append(value)

    def parse(text: str) -> T:
        if text in choices:
            return choices[text]
        found = folded.get(fold(text), [])
        if not found or any(value != found[0] for value in found):
            raise ValueError(f"expected one of {', '.join(list(choices)[:20])}; got {shown(text)}")
        return found[0]

    return parse


def read_table(path: Path, names: Sequence[str]) -> CsvTable:
    """Those columns. The header is the first row that names them all, under any of the usual separators."""
    try:
        text = unix_lines(read_text(path, MAX_FILE_BYTES))
    except ValueError as error:
        raise TableError(f"{path} cannot be read: {error}") from None
    if not text:
        raise TableError(f"{path} is empty; its header must name {', '.join(names)}")
    try:
        separator, header = _find_header(path, text, names)
        places = {name: _place(path, header.cells, name) for name in names}
        table = CsvTable(path, separator, [], {name: [] for name in names})
        lengths = (len(row.cells) for row in _below(header, text, separator) if "\n" not in row.source)
        least_cells = max(min(len(header.cells), min(lengths, default=len(header.cells))), max(places.values()) + 1)
        for row in _below(header, text, separator):
            cells = checked_cells(row, header, separator, least_cells)
            table.lines.append(row.line)
            for name, place in places.items():
                table.columns[name].append(cells[place] if place < len(cells) else "")
    except RowError as error:
        raise TableError(f"{path}, {error}") from None
    if not table.lines:
        raise TableError(f"{path} has no rows below its header")
    return table


def _below(header: CsvRow, text: str, separator: str) -> Iterator[CsvRow]:
    return (row for row in split_rows(text, separator) if row.line > header.line and row.cells != header.cells)


def _find_header(path: Path, text: str, names: Sequence[str]) -> tuple[str, CsvRow]:
    fewest_missing = list(names)
    declared = _EXCELS_SEPARATOR_LINE.match(text)
    for separator in (declared[1] if declared else "") + _SEPARATORS:
        for row in islice(split_rows(text[:100_000], separator), _HEADER_WITHIN_ROWS):
            present = set(map(fold, row.cells))
            missing = [name for name in names if fold(name) not in present]
            if not missing:
                checked_cells(row, row, separator, len(row.cells))
                return separator, row
            fewest_missing = min(fewest_missing, missing, key=len)
    raise TableError(f"{path} has no column {', '.join(fewest_missing)}; its header must name {', '.join(names)}")


def _place(path: Path, header: list[str], name: str) -> int:
    places = [i for i, title in enumerate(header) if title == name]
    places = places or [i for i, title in enumerate(header) if fold(title) == fold(name)]
    if len(places) > 1:
        raise TableError(f'{path} has two columns named "{name}"; remove one')
    return places[0]
