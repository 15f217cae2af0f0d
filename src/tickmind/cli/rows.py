"""The rows of a CSV text. A stray quotation mark is an error here, where `csv` would merge rows or values."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

_ADVICE = 'remove the stray ", or put the value in quotes and double each " in it'


class CsvRow(NamedTuple):
    line: int  # where it begins
    cells: list[str]
    source: str


class RowError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def split_rows(text: str, separator: str) -> Iterator[CsvRow]:
    """The rows that are not empty."""
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for each in io.StringIO(text):
            taken.append(each)
            yield each

    line = 1
    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            if any(stripped := [cell.strip() for cell in cells]):
                yield CsvRow(line, stripped, "".join(taken).removesuffix("\n"))
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        hint = f'; if a value there opens with a " that is never closed, {_ADVICE}' if len(taken) > 1 else ""
        raise RowError(line, f"{error}{hint}") from None


def checked_cells(row: CsvRow, header: CsvRow, separator: str, least_cells: int) -> list[str]:
    """The row's values, once it is clear that its quotation marks have taken in nothing by mistake.

    `least_cells` is the length of the file's shortest rows, which may leave out columns that nobody reads.
    """
    cells = _requoted(row, separator) if '"' in row.source else row.cells
    if "\n" in row.source and _holds_other_rows(row, header, separator, least_cells):
        last_line = row.line + row.source.count("\n")
        raise RowError(row.line, f'a value opens with a " and takes in the rows up to line {last_line}; {_ADVICE}')
    if any(cells[len(header.cells) :]):
        raise RowError(row.line, f"more values than columns; put quotes around one that holds {separator!r}")
    return cells


def _requoted(row: CsvRow, separator: str) -> list[str]:
    """A value that only begins with a quotation, such as `"Big" Joe`, gets back the marks that `csv` drops."""
    mark = re.escape(separator)
    quoted, plain = r'"(?:[^"]++|"")*+"[^\S\t\n]*', rf'(?!")[^{mark}\n]*'
    partly_quoted = rf'"[^"{mark}\n]*"[^{mark}\n]*'
    value = re.compile(rf" *+(?:{quoted}|{plain}|(?P<partly>{partly_quoted}))(?:{mark}|\Z)")
    cells, start = [], 0
    for cell in row.cells:
        if not (found := value.match(row.source, start)):
            raise RowError(row.line, f'a value opens with a " that is never closed at its end; {_ADVICE}')
        cells.append(found["partly"].strip() if found["partly"] else cell)
        start = found.end()
    return cells


def _holds_other_rows(row: CsvRow, header: CsvRow, separator: str, least_cells: int) -> bool:
    """Two stray marks, such as "late and 12", look like a value of several lines. But each line is then a whole row.

    A comma in a sentence has a space after it, so it counts only where the header or the row is written that way.
    """
    before_quote = row.source.partition('"')[0]
    is_spaced = separator == "\t" or f"{separator} " in header.source or f"{separator} " in before_quote
    between_values = re.compile(re.escape(separator) + ("" if is_spaced else "(?! )"))
    if len(between_values.findall(row.source)) < len(row.cells):  # none of them is inside a value
        return False
    first, *others = (len(between_values.findall(line)) for line in row.source.split("\n"))
    return 0 < least_cells - 1 <= min(first, max(others))
