"""A crowd's run on disk: its events, its state at the end of the last day, and a journal of the answers paid for."""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import numpy as np
from msgspec import MsgspecError, Struct, field, json, msgpack

from tickmind.decision.checks import shown
from tickmind.decision.decision import Allowed
from tickmind.errors import StoreError
from tickmind.files import parsed_bytes
from tickmind.inference.model import ModelAnswer
from tickmind.policy.student import Weights
from tickmind.store.format import Format
from tickmind.store.growth import MemoryAllowance, check_decoded_size, check_tables

T = TypeVar("T")

FORMAT = Format(
    "checkpoint",
    b"tkmr",
    1,
    (
        "CREATE TABLE parts (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
        "CREATE TABLE days (day INTEGER PRIMARY KEY, ledger TEXT NOT NULL)",
        """CREATE TABLE events (step INTEGER NOT NULL, resident NOT NULL, decision TEXT NOT NULL,
            major INTEGER NOT NULL, action TEXT, source TEXT NOT NULL, model TEXT, turned_down TEXT NOT NULL,
            memory TEXT NOT NULL, composed INTEGER NOT NULL)""",
        "CREATE INDEX memories ON events (resident, major, step)",
        """CREATE TABLE cells (decision TEXT NOT NULL, cell INTEGER NOT NULL, allowed TEXT NOT NULL,
            verdict TEXT NOT NULL, PRIMARY KEY (decision, cell, allowed))""",
        """CREATE TABLE seats (step INTEGER NOT NULL, decision TEXT NOT NULL, turn INTEGER NOT NULL,
            row INTEGER NOT NULL, paid TEXT NOT NULL, PRIMARY KEY (step, decision, turn, row)) WITHOUT ROWID""",
        "CREATE TABLE pieces (part TEXT NOT NULL, content BLOB NOT NULL)",
    ),
)
LAST_STEP = 2**62
_CHUNK = 20_000
_PAGE_CACHE_KB = 64_000
_GROWTH, _GROWTH_OF_TEXTS = 20, 200  # many residents may share one long text, which the file holds once


class Event(NamedTuple):
    step: int
    resident: int | str
    decision: str
    major: bool
    action: str | None
    source: str
    model: str | None
    turned_down: str
    memory: str
    composed: bool


EventRow = tuple[Any, ...]
"""An event's fields as SQLite has them. A plain tuple is several times as quick to make and to send."""


class Space(Struct, frozen=True):
    position: str
    radius: float
    speed: float


class Setup(Struct, frozen=True):
    steps_per_day: int
    seed: int
    by: str | None
    regroup: bool
    space: Space | None = None


class Spend(Struct, frozen=True):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    money: float | None = None
    seconds: float = 0.0

    def plus(self, other: "Spend", times: int = 1) -> "Spend":
        unpriced = self.money is None and other.money is None
        return Spend(
            self.requests + times * other.requests,
            self.input_tokens + times * other.input_tokens,
            self.output_tokens + times * other.output_tokens,
            None if unpriced else (self.money or 0.0) + times * (other.money or 0.0),
            self.seconds + times * other.seconds,
        )


class SavedAnswer(Struct, frozen=True):
    """The answer to a personal question. The names given to `field` are the keys in the file."""

    checksum: int
    answer: ModelAnswer | None = field(name="verdict")
    is_final: bool = field(name="stands")
    """False if its batch was to be regrouped and asked again."""


class Piece(Struct, frozen=True):
    """Some values of an array of that name and shape. Texts are given by their numbers in `texts`."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    data: bytes
    texts: list[str] | None


class StudentRecord(Struct, frozen=True):
    """A crowd's student, and the cells that were cached when it was last validated."""

    teacher: str = ""
    weights: Weights | None = None
    trained_on: int = 0
    known: list[int] = []
    error: float | None = None


class CrowdCheckpoint(Struct, frozen=True):
    """What a day leaves for the next, apart from the columns. The name given to `field` is the key in the file."""

    left: list[int]
    cell_choices: dict[str, dict[int, list[int]]] = field(name="likes")
    students: dict[str, StudentRecord]


class RunReader:
    """A run, as far as it can be read. Every call may block, and raises `StoreError` if the file fails."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        if path:
            FORMAT.check_header(path)
        with self._guarded():
            self._sql = FORMAT.connect(path)
            self.close = weakref.finalize(self, self._sql.close)
            FORMAT.prepare(self._sql, path)
            check_tables(self._sql, FORMAT)

    @property
    def setup(self) -> Setup:
        if (setup := self._part("setup", Setup)) is None:
            raise StoreError(f"the checkpoint {self._path} holds no run")
        return setup

    def checkpoint(self) -> CrowdCheckpoint | None:
        return self._part("checkpoint", CrowdCheckpoint)

    def pieces(self, part: str) -> Iterator[Piece]:
        with self._guarded():
            memory = MemoryAllowance(self._path, _GROWTH_OF_TEXTS)
            for (content,) in self._sql.execute("SELECT content FROM pieces WHERE part = ? ORDER BY rowid", [part]):
                piece = self._decode(content, Piece)
                memory.take(2 * _text_bytes(piece))  # once in the piece, and once in the whole column
                yield piece

    def days(self) -> list[dict[str, Any]]:
        with self._guarded():
            ledgers = [text for (text,) in self._sql.execute("SELECT CAST(ledger AS BLOB) FROM days ORDER BY day")]
            MemoryAllowance(self._path, _GROWTH).take(sum(map(parsed_bytes, ledgers)))
            return list(map(json.decode, ledgers))

    def events(self) -> Iterator[list[EventRow]]:
        """In chunks, and in an order that does not depend on the order of work."""
        with self._guarded():
            cursor = self._sql.execute("SELECT * FROM events ORDER BY step, resident, rowid")
            while rows := cursor.fetchmany(_CHUNK):
                yield rows

    def latest(self, resident: int | str, *, major: bool, most: int, before: int = LAST_STEP) -> list[Event]:
        """Oldest first. With `most` at -1, all."""
        query = """SELECT * FROM events WHERE resident = ? AND major = ? AND step < ?
            ORDER BY step DESC, rowid DESC LIMIT ?"""
        with self._guarded():
            return list(map(_event, self._sql.execute(query, (resident, major, before, most))))[::-1]

    def _part(self, name: str, kind: type[T]) -> T | None:
        with self._guarded():
            row = self._sql.execute("SELECT content FROM parts WHERE name = ?", [name]).fetchone()
            return self._decode(row[0], kind) if row else None

    def _decode(self, content: bytes, kind: type[T]) -> T:
        check_decoded_size(content, MemoryAllowance(self._path, _GROWTH).left_bytes)
        return msgpack.decode(content, type=kind)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, MsgspecError, ValueError, RecursionError) as error:
            raise StoreError(f"the checkpoint {self._path or 'in a temporary file'} cannot be used: {error}") from None


class Run(RunReader):
    """A run that is being written. The day under way is run again on resuming, with its answers from the journal."""

    def __init__(self, path: Path | None, setup: Setup, fingerprint: Mapping[str, str]) -> None:
        super().__init__(path)
        earlier = self._part("fingerprint", dict[str, str]) or fingerprint
        if changed := [name for name in fingerprint if fingerprint[name] != earlier.get(name)]:
            raise StoreError(f"the checkpoint {path} is of a run with other {' and '.join(changed)}; give another path")
        self.spent = self._part("spent", Spend) or Spend()
        self.counts = self._part("counts", dict[str, dict[str, int]]) or {}
        """By decision. Like `spent`, they are of today's calls, which a resumed run does not make again."""
        self._owner, self._unwritten = uuid4().hex, dict[str, list[Any]]()
        with self._guarded():
            self._sql.execute(f"PRAGMA cache_size = -{_PAGE_CACHE_KB}")
            self._sql.execute("PRAGMA synchronous = NORMAL")
        with self._guarded(), self._sql:
            self._sql.execute("BEGIN IMMEDIATE")
            self._put(setup=setup, fingerprint=fingerprint, owner=self._owner)
            self._sql.execute("DELETE FROM events WHERE step >= (SELECT count(*) FROM days) * ?", [setup.steps_per_day])
            self._has_personal_answers = bool(self._sql.execute("SELECT 1 FROM seats LIMIT 1").fetchone())

    def events(self) -> Iterator[list[EventRow]]:
        self.commit()
        return super().events()

    def latest(self, resident: int | str, *, major: bool, most: int, before: int = LAST_STEP) -> list[Event]:
        if self._unwritten.get("events"):
            self.commit()
        return super().latest(resident, major=major, most=most, before=before)

    def cells(self, decision: str) -> list[tuple[int, Allowed, ModelAnswer]]:
        query = "SELECT cell, allowed, verdict FROM cells WHERE decision = ?"
        with self._guarded():
            return [
                (cell, tuple(json.decode(allowed)) or None, json.decode(answer, type=ModelAnswer))
                for cell, allowed, answer in self._sql.execute(query, [decision])
            ]

    def personal_answers(self, step: int, decision: str, round_number: int, rows: list[int]) -> dict[int, SavedAnswer]:
        """The answers that an earlier launch saved for those rows, which ascend."""
        if not self._has_personal_answers:
            return {}
        query = "SELECT row, paid FROM seats WHERE step = ? AND decision = ? AND turn = ? AND row BETWEEN ? AND ?"
        with self._guarded():
            found = self._sql.execute(query, (step, decision, round_number, rows[0], rows[-1]))
            return {row: json.decode(saved, type=SavedAnswer) for row, saved in found}

    def add_events(self, events: Iterable[EventRow]) -> None:
        unwritten = self._unwritten.setdefault("events", [])
        unwritten.extend(events)
        if len(unwritten) >= _CHUNK:
            self.commit()

    def add_cell(self, decision: str, cell: int, allowed: Allowed, answer: ModelAnswer) -> None:
        if self._path:
            self._unwritten.setdefault("cells", []).append((decision, cell, _text(allowed or ()), _text(answer)))

    def add_personal_answer(self, step: int, decision: str, round_number: int, row: int, saved: SavedAnswer) -> None:
        if self._path:
            self._unwritten.setdefault("seats", []).append((step, decision, round_number, row, _text(saved)))

    def count(self, decision: str, **counts: int) -> None:
        own = self.counts.setdefault(decision, {})
        own |= {name: own.get(name, 0) + count for name, count in counts.items()}

    def charge(self, spend: Spend) -> None:
        """Adds to today's spending, and commits any new answers so that a kill does not lose them."""
        self.spent = self.spent.plus(spend)
        if "cells" in self._unwritten or "seats" in self._unwritten:
            self.commit()

    def commit(self) -> None:
        with self._writing():
            self._put(spent=self.spent, counts=self.counts)

    def end_day(
        self, ledger: Mapping[str, Any], checkpoint: CrowdCheckpoint, arrays: Mapping[str, Iterable[Piece]]
    ) -> None:
        self.spent, self.counts, self._has_personal_answers = Spend(), {}, False
        with self._writing():
            self._sql.execute("INSERT INTO days VALUES (?, ?)", (ledger["day"], _text(ledger)))
            if self._path:
                self._sql.execute("DELETE FROM seats")
                self._sql.execute("DELETE FROM pieces")
                pieces = ((part, msgpack.encode(piece)) for part, own in arrays.items() for piece in own)
                self._sql.executemany("INSERT INTO pieces VALUES (?, ?)", pieces)
                self._put(spent=self.spent, counts=self.counts, checkpoint=checkpoint)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._guarded(), self._sql:
            self._sql.execute("BEGIN IMMEDIATE")
            if self._part("owner", str) != self._owner:
                raise StoreError(f"another crowd has taken over the checkpoint {self._path}")
            for table, rows in self._unwritten.items():
                if rows:
                    self._sql.executemany(
                        f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows
                    )
            yield
        self._unwritten = {}

    def _put(self, **parts: object) -> None:
        rows = [(name, msgpack.encode(part)) for name, part in parts.items()]
        self._sql.executemany("INSERT OR REPLACE INTO parts VALUES (?, ?)", rows)


def _text_bytes(piece: Piece) -> int:
    """Of all the values that its numbers stand for."""
    if piece.texts is None:
        return 0
    numbers = np.frombuffer(piece.data, "<u4")
    if piece.dtype != "<u4" or (numbers >= len(piece.texts)).any():
        raise ValueError(f"its column {shown(piece.name)} is damaged")
    return int(np.array([len(text.encode()) for text in piece.texts], np.int64)[numbers].sum())


def _event(row: EventRow) -> Event:
    return Event._make((*row[:3], bool(row[3]), *row[4:9], bool(row[9])))


def _text(value: object) -> str:
    return json.encode(value).decode()
