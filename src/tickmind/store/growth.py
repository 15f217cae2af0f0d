"""Bounds on what one of our SQLite files grows into when it is read. Each raises `ValueError`."""

import sqlite3
from pathlib import Path

from msgspec import Raw, msgpack

from tickmind.store.format import Format

_VALUE_BYTES = 64  # what one byte of MessagePack can become: an empty list, and its place in another
_FREE_BYTES = 400_000_000
_LONGEST_TEXT_BYTES = 5_000_000

# For the first byte of each kind of value: how many bytes give its length, its length besides those, and for each unit
# of length the bytes in the file and in memory. One wide letter makes Python take four bytes for each of a text's.
_LAYOUTS = {
    **dict.fromkeys(range(256), (0, 0, 0, 0)),
    **{0x80 + length: (0, length, 0, 2 * _VALUE_BYTES) for length in range(16)},
    **{0x90 + length: (0, length, 0, _VALUE_BYTES) for length in range(16)},
    **{0xA0 + length: (0, length, 1, 4) for length in range(32)},
    **{0xC4 + n: (2**n, 0, 1, 2) for n in range(3)},
    **{0xC7 + n: (2**n, 1, 1, 2) for n in range(3)},
    **{0xCA + n: (0, length, 1, 0) for n, length in enumerate([4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 2, 3, 5, 9, 17])},
    **{0xD9 + n: (2**n, 0, 1, 4) for n in range(3)},
    **{0xDC + n: (2 * 2**n, 0, 0, _VALUE_BYTES) for n in range(2)},
    **{0xDE + n: (2 * 2**n, 0, 0, 2 * _VALUE_BYTES) for n in range(2)},
}
_LONG_TEXT = 0xDB


class MemoryAllowance:
    """It grows with the file, so that a long run can be read and a small file cannot take much."""

    def __init__(self, path: Path | None, times: int) -> None:
        file_bytes = path.stat().st_size if path and path.is_file() else 0
        self._most_bytes, self._used_bytes = _FREE_BYTES + times * file_bytes, 0

    @property
    def left_bytes(self) -> int:
        return self._most_bytes - self._used_bytes

    def take(self, size_bytes: int) -> None:
        self._used_bytes += size_bytes
        if self.left_bytes < 0:
            raise ValueError(
                f"it would take over {self._most_bytes // 1_000_000:,} MB of memory, the limit for a file of its size"
            )


def decoded_bytes(content: bytes, most_bytes: int) -> int:
    """About what that MessagePack would take in memory. The count stops once it is past `most_bytes`."""
    msgpack.decode(content, type=Raw)  # msgspec makes room for a list before it knows whether the items are there
    size_bytes, place = _VALUE_BYTES, 0
    while place < len(content) and size_bytes <= most_bytes:
        width, length, in_file, in_memory = _LAYOUTS[content[place]]
        if width:
            length += int.from_bytes(content[place + 1 : place + 1 + width])
            if content[place] == _LONG_TEXT and length > _LONGEST_TEXT_BYTES:
                raise ValueError(f"a text in it is over the limit of {_LONGEST_TEXT_BYTES // 1_000_000} MB")
        place += 1 + width + length * in_file
        size_bytes += length * in_memory
    return size_bytes


def length_of_list(packed: Raw) -> int:
    head = bytes(memoryview(packed)[:5])
    width, length, _, _ = _LAYOUTS[head[0]]
    return length + int.from_bytes(head[1 : 1 + width])


def check_decoded_size(content: bytes, most_bytes: int) -> None:
    """Content that is too short to be over the limit is not counted, so the usual case costs next to nothing."""
    if len(content) * _VALUE_BYTES <= most_bytes:
        msgpack.decode(content, type=Raw)
    elif decoded_bytes(content, most_bytes) > most_bytes:
        raise ValueError(f"a part of it would take over {most_bytes // 1_000_000:,} MB of memory, which is the limit")


def check_tables(sql: sqlite3.Connection, form: Format) -> None:
    """A view, a trigger, or a column that is computed or has a default, can make much out of a few bytes."""
    names = {statement.split()[2] for statement in form.schema if statement.startswith("CREATE TABLE")}
    plain = """SELECT name FROM sqlite_master AS each WHERE lower(type) = 'table' AND rootpage
        AND NOT EXISTS (SELECT 1 FROM pragma_table_xinfo(each.name) WHERE hidden OR dflt_value IS NOT NULL)"""
    has_trigger = sql.execute("SELECT 1 FROM sqlite_master WHERE lower(type) = 'trigger'").fetchone()
    if has_trigger or not names <= {name for (name,) in sql.execute(plain)}:
        raise ValueError(f"its tables are not those of a {form.noun}")
