"""A crowd's run on disk: its events, its state at the end of the last day, and a journal of the answers paid for."""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import numpy as np
from msgspec import MsgspecError, Struct, field, json, msgpack

from tickmind.decision.checks import shown
from tickmind.decision.decision import Allowed
from tickmind.decision.grid import Cell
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
    2,
    (
        "CREATE TABLE parts (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
        "CREATE TABLE days (day INTEGER PRIMARY KEY, ledger TEXT NOT NULL)",
        """CREATE TABLE events (step INTEGER NOT NULL, resident NOT NULL, decision TEXT NOT NULL,
            major INTEGER NOT NULL, action TEXT, source TEXT NOT NULL, model TEXT, turned_down TEXT NOT NULL,
            memory TEXT NOT NULL, composed INTEGER NOT NULL, params TEXT)""",
        "CREATE INDEX memories ON events (resident, major, step)",
        """CREATE TABLE cells (decision TEXT NOT NULL, cell INTEGER NOT NULL, allowed TEXT NOT NULL,
            verdict TEXT NOT NULL, PRIMARY KEY (decision, cell, allowed))""",
        """CREATE TABLE seats (step INTEGER NOT NULL, decision TEXT NOT NULL, turn INTEGER NOT NULL,
            row INTEGER NOT NULL, paid TEXT NOT NULL, PRIMARY KEY (step, decision, turn, row)) WITHOUT ROWID""",
        "CREATE TABLE pieces (part TEXT NOT NULL, content BLOB NOT NULL)",
    ),
    ("ALTER TABLE events ADD COLUMN params TEXT",),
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
"""An event's fields as SQLite has them, and then its params as JSON. A plain tuple is several times as quick to make
and to send."""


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
    texts: list[str | None] | None


class StudentRecord(Struct, frozen=True):
    """A crowd's student, and the cells that were cached when it was last validated."""

    teacher: str = ""
    weights: Weights | None = None
    trained_on: int = 0
    known: list[int] = []
    error: float | None = None


class Comparison(Struct):
    """Sums over the residents who were asked in two ways. The lists have an entry for each action."""

    count: int
    first: list[float]
    second: list[float]
    squared_differences: list[float]
    distances: float | None
    """Between each resident's own two answers. `None` once an answer has had no probabilities."""


class DayRecord(Struct, frozen=True):
    """What a day leaves for the next, apart from the columns. The name given to `field` is the key in the file.

    Version 1 has the last day's alone, and only the first two fields.
    """

    cell_choices: dict[str, dict[int, list[int]]] = field(name="likes")
    students: dict[str, StudentRecord]
    comparisons: dict[str, dict[str, Comparison]] = {}
    """By decision, and by what it was compared with."""
    days_asked: dict[str, int] = {}
    warned: list[str] = []
    questions: dict[int, int] | None = None
    """For each step, a hash of all that was asked in it."""
    columns: str | None = None
    """A digest that ignores the last digits of a float, in which CPUs differ."""


class SavedSample(Struct, frozen=True):
    """The answers to a survey, with an entry or a row for each resident."""

    choices: list[int]
    sources: list[int]
    shares: list[list[float]]
    has_probabilities: list[bool]
    params: list[list[float]]
    reasons: list[str | None]


class RunReader:
    """A run, as far as it can be read. Every call may block, and raises `StoreError` if the file fails."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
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
            raise StoreError(f"the checkpoint {self.path} holds no run")
        return setup

    def day_record(self, day: int) -> DayRecord | None:
        record = self._part(f"day {day}", DayRecord)
        if record is None and day == self._count("days") - 1:
            return self._part("checkpoint", DayRecord)
        return record

    def pieces(self, part: str) -> Iterator[Piece]:
        with self._guarded():
            memory = MemoryAllowance(self.path, _GROWTH_OF_TEXTS)
            for (content,) in self._sql.execute("SELECT content FROM pieces WHERE part = ? ORDER BY rowid", [part]):
                piece = self._decode(content, Piece)
                memory.take(2 * _text_bytes(piece))  # once in the piece, and once in the whole column
                yield piece

    def days(self) -> list[dict[str, Any]]:
        with self._guarded():
            ledgers = [text for (text,) in self._sql.execute("SELECT CAST(ledger AS BLOB) FROM days ORDER BY day")]
            MemoryAllowance(self.path, _GROWTH).take(sum(map(parsed_bytes, ledgers)))
            return list(map(json.decode, ledgers))

    def events(self, before: int) -> Iterator[list[EventRow]]:
        """Before that step. In chunks, and in an order that does not depend on the order of work."""
        with self._guarded():
            cursor = self._sql.execute("SELECT * FROM events WHERE step < ? ORDER BY step, resident, rowid", [before])
            while rows := cursor.fetchmany(_CHUNK):
                yield rows

    def latest(self, resident: int | str, *, major: bool, most: int, before: int = LAST_STEP) -> list[Event]:
        """Oldest first. With `most` at -1, all."""
        query = """SELECT * FROM events WHERE resident = ? AND major = ? AND step < ?
            ORDER BY step DESC, rowid DESC LIMIT ?"""
        with self._guarded():
            return list(map(_event, self._sql.execute(query, (resident, major, before, most))))[::-1]

    def _count(self, table: str) -> int:
        with self._guarded():
            return int(self._sql.execute(f"SELECT count(*) FROM {table}").fetchone()[0])

    def _part(self, name: str, kind: type[T]) -> T | None:
        with self._guarded():
            row = self._sql.execute("SELECT content FROM parts WHERE name = ?", [name]).fetchone()
            return self._decode(row[0], kind) if row else None

    def _decode(self, content: bytes, kind: type[T]) -> T:
        check_decoded_size(content, MemoryAllowance(self.path, _GROWTH).left_bytes)
        return msgpack.decode(content, type=kind)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, MsgspecError, ValueError, RecursionError) as error:
            raise StoreError(f"the checkpoint {self.path or 'in a temporary file'} cannot be used: {error}") from None


class Run(RunReader):
    """A run that is being written. On resuming, the day under way is run again, with its answers from the journal."""

    def __init__(self, path: Path | None, setup: Setup, fingerprint: Mapping[str, str]) -> None:
        super().__init__(path)
        earlier = self._part("fingerprint", dict[str, str]) or fingerprint
        if changed := [name for name in fingerprint if fingerprint[name] != earlier.get(name, fingerprint[name])]:
            raise StoreError(f"the checkpoint {path} is of a run with other {' and '.join(changed)}; give another path")
        self.spent = self._part("spent", Spend) or Spend()
        self.counts = self._part("counts", dict[str, dict[str, int]]) or {}
        """By decision. Like `spent`, they are of today's calls, which a resumed run does not make again."""
        self.models = self._part("models", list[str])
        """The identities of those that gave its answers. Version 1 lacks them."""
        self.regroups = setup.regroup
        self._owner, self._unwritten = uuid4().hex, dict[str, list[Any]]()
        self._setup, self._fingerprint, self._replayed_rowid = setup, fingerprint, 0
        with self._guarded():
            self._sql.execute(f"PRAGMA cache_size = -{_PAGE_CACHE_KB}")
            self._sql.execute("PRAGMA synchronous = NORMAL")
            self._has_personal_answers = bool(self._sql.execute("SELECT 1 FROM seats LIMIT 1").fetchone())

    @property
    def has_answers(self) -> bool:
        with self._guarded():
            has_samples = self._sql.execute("SELECT 1 FROM parts WHERE name LIKE 'sample %'").fetchone()
        return bool(has_samples or self._has_personal_answers or self._count("days") or self._count("cells"))

    def claim(self, models: list[str] | None) -> None:
        """Takes the file over from any other crowd, and drops the events of the day that was under way."""
        with self._guarded(), self._sql:
            self._sql.execute("BEGIN IMMEDIATE")
            FORMAT.migrate(self._sql)
            self._put(setup=self._setup, fingerprint=self._fingerprint, owner=self._owner)
            if models is not None:
                self._put(models=models)
            first_open_step = self._count("days") * self._setup.steps_per_day
            self._sql.execute("DELETE FROM events WHERE step >= ?", [first_open_step])

    def inherit(self, parent: "Run", step: int) -> None:
        """Copies what it lacks of that run's past, up to the step."""
        parent.commit()
        saved_days, per_day = self._count("days"), self._setup.steps_per_day
        queries = {
            "days": ("WHERE day >= ? AND day < ?", [saved_days, step // per_day]),
            "events": ("WHERE step >= ? AND step < ? ORDER BY rowid", [saved_days * per_day, step]),
            "cells": ("", []),
        }
        for table, (condition, values) in queries.items():
            with self._guarded():
                cursor = parent._sql.execute(f"SELECT * FROM {table} {condition}", values)
                while rows := cursor.fetchmany(_CHUNK):
                    self._unwritten[table] = rows
                    self.commit()

    def events(self, before: int) -> Iterator[list[EventRow]]:
        self.commit()
        return super().events(before)

    def events_to_replay(self, steps: range) -> Iterator[EventRow]:
        """Those of a whole day. Call it for one day after another, since it goes on from where it last stopped."""
        query = "SELECT rowid, step, resident, decision, action, turned_down, params FROM events WHERE rowid > ?"
        with self._guarded(), closing(self._sql.execute(query, [self._replayed_rowid])) as cursor:
            for rowid, step, *fields in cursor:
                if step >= steps.stop:
                    break
                self._replayed_rowid = rowid
                if step >= steps.start:
                    yield step, *fields

    def latest_with_reasons(self, before: int, most: int) -> list[tuple[str, str]]:
        """Each one's decision and memory."""
        self.commit()
        query = "SELECT decision, memory FROM events WHERE NOT composed AND step < ? ORDER BY rowid DESC LIMIT ?"
        with self._guarded():
            return self._sql.execute(query, (before, most)).fetchall()

    def sample(self, key: str) -> SavedSample | None:
        return self._part(f"sample {key}", SavedSample)

    def add_sample(self, key: str, sample: SavedSample) -> None:
        if self.path:
            with self._writing():
                self._put(**{f"sample {key}": sample})

    def latest(self, resident: int | str, *, major: bool, most: int, before: int = LAST_STEP) -> list[Event]:
        if self._unwritten.get("events"):
            self.commit()
        return super().latest(resident, major=major, most=most, before=before)

    def cells(self, decision: str) -> list[tuple[Cell, Allowed, ModelAnswer]]:
        """A cell with texts is kept as JSON."""
        query = "SELECT cell, allowed, verdict FROM cells WHERE decision = ?"
        with self._guarded():
            return [
                (_cell(cell), tuple(json.decode(allowed)) or None, json.decode(answer, type=ModelAnswer))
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

    def add_cell(self, decision: str, cell: Cell, allowed: Allowed, answer: ModelAnswer) -> None:
        if self.path:
            row = decision, cell if isinstance(cell, int) else _text(cell), _text(allowed or ()), _text(answer)
            self._unwritten.setdefault("cells", []).append(row)

    def add_personal_answer(self, step: int, decision: str, round_number: int, row: int, saved: SavedAnswer) -> None:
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

    def end_day(self, ledger: Mapping[str, Any], record: DayRecord, arrays: Mapping[str, Iterable[Piece]]) -> None:
        self.spent, self.counts, self._has_personal_answers = Spend(), {}, False
        with self._writing():
            self._sql.execute("INSERT INTO days VALUES (?, ?)", (ledger["day"], _text(ledger)))
            if self.path:
                self._sql.execute("DELETE FROM seats")
                self._sql.execute("DELETE FROM pieces")
                pieces = ((part, msgpack.encode(piece)) for part, own in arrays.items() for piece in own)
                self._sql.executemany("INSERT INTO pieces VALUES (?, ?)", pieces)
                self._put(spent=self.spent, counts=self.counts, **{f"day {ledger['day']}": record})

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._guarded(), self._sql:
            self._sql.execute("BEGIN IMMEDIATE")
            if self._part("owner", str) != self._owner:
                raise StoreError(f"another crowd has taken over the checkpoint {self.path}")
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
    return int(np.array([len((text or "").encode()) for text in piece.texts], np.int64)[numbers].sum())


def read_params(stored: str | None) -> dict[str, float]:
    """An event's."""
    try:
        return json.decode(stored, type=dict[str, float]) if stored else {}
    except (MsgspecError, TypeError) as error:
        raise StoreError(f"an event in the checkpoint has damaged params: {error}") from None


def _cell(stored: int | str) -> Cell:
    return stored if isinstance(stored, int) else json.decode(stored, type=tuple[int, str, str])


def _event(row: EventRow) -> Event:
    return Event._make((*row[:3], bool(row[3]), *row[4:9], bool(row[9])))


def _text(value: object) -> str:
    return json.encode(value).decode()
