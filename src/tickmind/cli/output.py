"""Rows on standard output: a table on a terminal, and CSV in a pipe."""

import csv
import io
import re
import sys
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

_PLAIN_NUMBER = re.compile(r"[+-]?[\d.]+(e[+-]?\d+)?|-inf")


def print_rows(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if sys.stdout.isatty():
        table = Table(*(Column(_printable(title), overflow="fold") for title in header), box=box.SIMPLE_HEAD)
        for row in rows:
            table.add_row(*map(_printable, row))
        Console().print(table)
        return
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in (header, *rows))
    sys.stdout.buffer.write(text.getvalue().encode())


def _printable(text: str) -> Text:
    return Text("".join(character if character.isprintable() else " " for character in text))


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return (
        f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) and not _PLAIN_NUMBER.fullmatch(text) else text
    )
