"""The store's SQLite file. Every call here may block."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

from msgspec import json

from tickmind.decision.answer import Answer
from tickmind.distill.progress import Progress
from tickmind.errors import StoreError
from tickmind.inference.reading.result import Reading
from tickmind.store.format import Format
from tickmind.store.records import Change, Saved

MAX_LOADED_ANSWERS = 1_000_000

_CHUNK = 256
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
        self._path = path
        self._identities: dict[str, str | None] = {}
        if not create and not (path.exists() and path.stat().st_size):
            raise StoreError(f"the store {path} does not exist, and there is no model to fill it")
        self._sql = FORMAT.connect(path)

    def close(self) -> None:
        self._sql.close()

    def load(
        self, name: str, identity: str | None, answers_each: int, between_chunks: Callable[[], object]
    ) -> dict[str, Saved]:
        """By decision, the most recently written first. With no model, each gets the last model that answered it."""
        if not self._identities:
            FORMAT.prepare(self._sql, self._path)
        self._identities[name] = identity
        found: dict[str, Saved] = {}
        room = MAX_LOADED_ANSWERS
        reading_column = "reading" if FORMAT.version_of(self._sql) > 1 else "NULL"
        query = f"""SELECT id, content, model, progress, {reading_column} FROM decisions
            WHERE identity = coalesce(?, identity) ORDER BY written_at DESC"""
        for number, content, model, progress, reading in self._sql.execute(query, [identity]).fetchall():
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

    def write(self, changes: Iterable[Change]) -> None:
        """All of them or none."""
        numbers: dict[tuple[str, str], int] = {}
        progress: dict[int, Progress | None] = {}
        with self._sql:
            self._sql.execute("BEGIN IMMEDIATE")
            FORMAT.migrate(self._sql)
            for change in changes:
                key = change.model, change.key
                number = numbers[key] = numbers.get(key) or self._number(change)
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

    def _number(self, change: Change) -> int:
        query = """INSERT INTO decisions (content, identity, name, model, written_at) VALUES (?, ?, ?, ?, ?)
            ON CONFLICT (content, identity) DO UPDATE SET written_at = excluded.written_at"""
        identity = self._identities[change.model]
        self._sql.execute(query, [change.key, identity, change.name, change.model, time.time()])
        query = "SELECT id FROM decisions WHERE content = ? AND identity = ?"
        return int(self._sql.execute(query, [change.key, identity]).fetchone()[0])


def _text(value: object) -> str:
    return json.encode(value).decode()
