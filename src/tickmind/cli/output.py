"""Standard output: a table on a terminal, and CSV in UTF-8 elsewhere."""

import csv
import io
import os
import stat
import sys
from collections.abc import Sequence
from typing import TextIO

import click

from tickmind.store.spreadsheet import inert
from tickmind.tables import format_table


def print_rows(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if sys.stdout.isatty():
        click.echo(format_table(header, rows))
        return
    text = "".join(map(_csv_line, (header, *rows)))
    # Excel takes a file with no byte-order mark to be in the system's code page. A program at a pipe wants none.
    is_for_excel = not text.isascii() and _is_new_file(sys.stdout)
    sys.stdout.buffer.write(text.encode("utf-8-sig" if is_for_excel else "utf-8"))


def write_utf8() -> None:
    """On Windows, Python writes to a pipe or a file in the system's code page, which lacks most letters."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _csv_line(row: Sequence[str]) -> str:
    """Python 3.11 quotes a carriage return only if lines end with one. A bare one would begin a new cell."""
    line = io.StringIO()
    csv.writer(line).writerow(map(inert, row))
    return line.getvalue().removesuffix("\r\n") + "\n"


def _is_new_file(stream: TextIO) -> bool:
    try:
        status = os.fstat(stream.fileno())
    except io.UnsupportedOperation:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size == 0
