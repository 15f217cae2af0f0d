"""The store's SQLite file. Every call here may block."""

import sqlite3
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import json

from tickmind.decision.answer import Answer
from tickmind.distill.progress import Progress
from tickmind.errors import StoreError
from tickmind.inference.identity import Identity
from tickmind.inference.reading.result import Reading
from tickmind.store.format import Format
from tickmind.store.growth import check_tables
from tickmind.store.records import Change, Saved, StoreEntry

MAX_LOADED_ANSWERS = 1_000_000

_CHUNK = 256
_NO_ROOM_FOR_A_LOG = "SQLITE_CANTOPEN", "SQLITE_READONLY_DIRECTORY", "SQLITE_READONLY_CANTINIT"
_LOAD_BUSY_MS, _WRITE_BUSY_MS = 10_000, 100
_SCHEMA = (
    """CREATE TABLE decisions (
        id INTEGER PRIMARY KEY, content TEXT NOT NULL, identity TEXT NOT NULL, name TEXT NOT NULL, model TEXT NOT NULL,
        written_at REAL NOT NULL, progress TEXT, reading TEXT, UNIQUE (content, identity))""",
    """CREATE TABLE answers (
        decision INTEGER NOT NULL REFERENCES decisions, cell INTEGER NOT NULL, variant TEXT NOT NULL,
        verdict TEXT NOT NULL, UNIQUE (decision, cell, variant))""",
    "CREATE INDEX answers_by_age ON answers (decision)",
)
FORMAT = Format("store", b"tkmd", 2, _SCHEMA, migrations=("ALTER TABLE decisions ADD COLUMN reading TEXT",))
_read_variant = json.Decoder(tuple[tuple[str, ...], tuple[str, ...] | None]).decode


class Database:
    def __init__(self, path: Path, *, create: bool) -> None:
        self._path, self._is_prepared, self._has_log = path, False, False
        if not create and not (path.exists() and path.stat().st_size):
            raise StoreError(f"the store {path} does not exist, and there is no model to fill it")
        self._connection: sqlite3.Connection | None = FORMAT.connect(path)

    @property
    def _sql(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = FORMAT.connect(self._path)
        return self._connection

    def disconnect(self) -> None:
        """The next call connects again."""
        if self._connection:
            self._connection.close()
        self._connection = None

    def begin_log(self) -> None:
        """With a write-ahead log, no reader holds a write up. One who is reading already prevents the change."""
        if not self._has_log:
            self._has_log = self._set_journal("wal")

    def close(self) -> None:
        """Unless another program has it open, the store is one file again, which opens in a read-only folder too."""
        if self._has_log:
            self._set_journal("delete")
        self.disconnect()

    def load(
        self,
        name: str,
        identity: Identity | None,
        answers_each: int,
        unwritten: Sequence[StoreEntry],
        between_chunks: Callable[[], object],
    ) -> dict[str, Saved]:
        """By decision, the most recently written first. With no model, each gets the last model that answered it.

        The unwritten changes count too. They are made in a transaction that is rolled back, which no reader hinders.
        """
        self._prepare(_LOAD_BUSY_MS)
        try:
            if unwritten:
                with suppress(sqlite3.OperationalError):  # as on a disk that can only be read
                    self._apply(unwritten)
            return self._read(name, identity, answers_each, between_chunks)
        finally:
            self._sql.rollback()

    def write(self, entries: Iterable[StoreEntry]) -> None:
        """All of them or none. It gives up soon, so that a mind which is closing has time to set them aside."""
        self._prepare(_WRITE_BUSY_MS)
        self.begin_log()
        self._sql.execute(f"PRAGMA busy_timeout = {_WRITE_BUSY_MS}")
        with self._sql:
            self._apply(entries)

    def _prepare(self, busy_ms: int) -> None:
        self._sql.execute(f"PRAGMA busy_timeout = {busy_ms}")
        self._sql.execute("PRAGMA cache_spill = OFF")
        if self._is_prepared:
            return
        try:
            FORMAT.prepare(self._sql, self._path)
        except sqlite3.OperationalError as error:
            if not (error.sqlite_errorname.startswith(_NO_ROOM_FOR_A_LOG) and self._path.stat().st_size):
                raise
            self._sql.close()  # it was shipped while marked as having a log, which cannot be made here
            self._connection = sqlite3.connect(f"{self._path.as_uri()}?immutable=1", uri=True, isolation_level=None)
            FORMAT.prepare(self._sql, self._path)
        check_tables(self._sql, FORMAT)
        self._is_prepared = True

    def _set_journal(self, mode: str) -> bool:
        self._sql.execute("PRAGMA busy_timeout = 0")
        try:
            return bool(self._sql.execute(f"PRAGMA journal_mode = {mode}").fetchone()[0] == mode)
        except sqlite3.Error:
            return False

    def _read(
        self, name: str, identity: Identity | None, answers_each: int, between_chunks: Callable[[], object]
    ) -> dict[str, Saved]:
        """What an older release filed under the identity's name alone serves, until the model has a row of its own."""
        found: dict[str, Saved] = {}
        room = MAX_LOADED_ANSWERS
        reading_column = "reading" if FORMAT.version_of(self._sql) > 1 else "NULL"
        query = f"""SELECT id, content, model, progress, {reading_column} FROM decisions
            WHERE :whole IS NULL OR identity IN (:whole, :name) ORDER BY identity = :whole DESC, written_at DESC"""
        wanted = {"whole": identity and str(identity), "name": identity and identity.name}
        for number, content, model, progress, reading in self._sql.execute(query, wanted).fetchall():
            if content not in found:
                answers = self._answers(number, min(answers_each, room), between_chunks)
                found[content] = Saved(
                    name or model,
                    answers,
                    json.decode(progress, type=Progress) if progress else None,
                    json.decode(reading, type=Reading) if reading else None,
                )
                room -= len(answers)
        return found

    def _apply(self, entries: Iterable[StoreEntry]) -> None:
        numbers: dict[tuple[Identity, str], int] = {}
        progress: dict[int, Progress | None] = {}
        self._sql.execute("BEGIN IMMEDIATE")
        FORMAT.migrate(self._sql)
        for entry in entries:
            change = entry.change
            key = entry.identity, change.key
            number = numbers[key] = numbers.get(key) or self._number(entry.identity, change)
            if change.answer:
                cell, allowed, answer = change.answer
                whole, *texts = (cell,) if isinstance(cell, int) else cell
                row = number, whole, _text([texts, allowed]) if texts or allowed else "", _text(answer)
                self._sql.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", row)
            elif change.reading:
                self._sql.execute("UPDATE decisions SET reading = ? WHERE id = ?", [_text(change.reading), number])
            else:
                progress[number] = change.progress
            if change.forgets:
                self._sql.execute("DELETE FROM answers WHERE decision = ?", [number])
                self._sql.execute("UPDATE decisions SET reading = NULL WHERE id = ?", [number])
        for number, latest in progress.items():
            self._sql.execute("UPDATE decisions SET progress = ? WHERE id = ?", [latest and _text(latest), number])

    def _answers(
        self, number: int, most: int, between_chunks: Callable[[], object]
    ) -> OrderedDict[Hashable, str | Answer]:
        answers: OrderedDict[Hashable, str | Answer] = OrderedDict()
        query = """SELECT cell, variant, verdict FROM
            (SELECT rowid AS age, * FROM answers WHERE decision = ? ORDER BY rowid DESC LIMIT ?) ORDER BY age"""
        cursor = self._sql.execute(query, [number, most])
        while rows := cursor.fetchmany(_CHUNK):
            for whole, variant, answer in rows:
                texts, allowed = _read_variant(variant) if variant else ((), None)
                cell = (whole, *texts) if texts else whole
                answers[(cell, allowed) if allowed else cell] = answer
            between_chunks()
        return answers

    def _number(self, identity: Identity, change: Change) -> int:
        """A new row begins as a copy of an older release's, which stays, since it may be another model's."""
        find = "SELECT id FROM decisions WHERE content = ? AND identity = ?"
        if row := self._sql.execute(find, [change.key, str(identity)]).fetchone():
            self._sql.execute("UPDATE decisions SET written_at = ? WHERE id = ?", [time.time(), row[0]])
            return int(row[0])
        (older,) = self._sql.execute(find, [change.key, identity.name]).fetchone() or (None,)
        add = """INSERT INTO decisions (content, identity, name, model, written_at, progress, reading)
            SELECT ?, ?, ?, ?, ?, max(progress), max(reading) FROM decisions WHERE id = ?"""
        number = self._sql.execute(
            add, [change.key, str(identity), change.name, change.model, time.time(), older]
        ).lastrowid
        copy = "INSERT INTO answers SELECT ?, cell, variant, verdict FROM answers WHERE decision = ? ORDER BY rowid"
        self._sql.execute(copy, [number, older])
        assert number
        return number


def _text(value: object) -> str:
    return json.encode(value).decode()
