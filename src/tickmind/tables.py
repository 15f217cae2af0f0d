"""Rows of text in aligned columns, for a terminal."""

import unicodedata
from collections.abc import Container, Sequence

_GAP = "  "


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Container[int] = ()) -> str:
    """`right` holds the columns to align on the right."""
    texts = [[printable(text) for text in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*texts, strict=True)]
    texts.insert(1, ["-" * width for width in widths])
    lines = []
    for row in texts:
        cells = []
        for column, text in enumerate(row):
            padding = " " * (widths[column] - _width(text))
            cells.append(padding + text if column in right else text + padding)
        lines.append(_GAP.join(cells).rstrip())
    return "\n".join(lines)


def printable(text: str) -> str:
    """With no control character, by which a user's or a model's text could command the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def _width(text: str) -> int:
    spacing = [character for character in text if not unicodedata.combining(character)]
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in spacing)
