"""A recorded run: what the game asked and was told, for a replay, and notes on it, for a report.

Both are sequences of chunks, each of MessagePack under zlib, so a run that is cut short loses only its last second.
"""

import logging
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Annotated, Any, TypeVar

from msgspec import Meta, MsgspecError, Raw, Struct, msgpack

from tickmind.decision.decision import Allowed
from tickmind.decision.rule import BinRule
from tickmind.distill.progress import StoredCell
from tickmind.errors import StoreError
from tickmind.store.exiting import join_by_exit
from tickmind.store.format import Format
from tickmind.store.growth import check_decoded_size, check_tables, length_of_list
from tickmind.telemetry.rows import Frame, Span

log = logging.getLogger("tickmind")

FORMAT = Format(
    "recording", b"tkmt", 3, tuple(f"CREATE TABLE {table} (content BLOB NOT NULL)" for table in ("calls", "notes"))
)
SALT_BYTES = 16
MAX_CHUNK_BYTES = 128_000_000
MAX_DECODED_BYTES = 320_000_000
_MAX_RESULTS = 1_000_000
_MAX_UNWRITTEN_BYTES = 256_000_000
_CLOSE_S = 0.4
_EMPTY = Raw(msgpack.encode([]))


class Calls(Struct):
    """Entry i has `questions[i]`, and the topic and the result at its places in those lists."""

    topics: list[str]
    topic_places: list[int]
    questions: list[Any]
    results: list[Raw]
    result_places: list[int]


class _PackedCalls(Struct):
    topics: Raw = _EMPTY
    topic_places: Raw = _EMPTY
    questions: Raw = _EMPTY
    results: Raw = _EMPTY
    result_places: Raw = _EMPTY


class Heard(Struct, frozen=True, array_like=True):
    """An answer of a model. This and the next two are in game time."""

    at_s: float
    decision: str
    cell: StoredCell
    action: str
    shares: list[float] | None
    """In the order of the actions."""


class Audited(Struct, frozen=True, array_like=True):
    """A call that the cache could not answer, picked at random and put to the model."""

    at_s: float
    decision: str
    cell: StoredCell
    allowed: Allowed
    truth: str | None
    guess: str | None
    """Of the student or the near match, if either would have answered."""
    student: str | None
    """The student's action, whether or not it is admitted."""
    fallback: str | None
    """If `decide` needed it."""


class Counted(Struct, frozen=True, array_like=True):
    at_s: float
    decision: str
    sources: tuple[int, ...]
    """Answers since the last such note, but for those that were waited for."""
    missed: int
    """Tickets that went stale or failed before their answer came."""


class Notes(Struct, omit_defaults=True):
    seed: int | None = None
    salt: Annotated[bytes, Meta(min_length=SALT_BYTES, max_length=SALT_BYTES)] | None = None
    """Of the hashes that stand for players' texts. With none, the calls hold the texts themselves."""
    decisions: dict[str, dict[str, Any]] = {}
    """By the hash of its content, which is how all else names it."""
    read_rules: dict[str, list[BinRule]] = {}
    """Whenever they have changed."""
    frames: list[Frame] = []
    spans: list[Span] = []
    heard: list[Heard] = []
    audits: list[Audited] = []
    counts: list[Counted] = []
    days: list[dict[str, Any]] = []
    stats: dict[str, Any] | None = None
    telemetry: dict[str, Any] | None = None


Chunk = TypeVar("Chunk", Calls, Notes)


class Writer:
    """A thread of its own packs and writes. After a failure it takes no more, since a gap would spoil a replay."""

    def __init__(self, path: Path) -> None:
        """It replaces the file, whose header the caller has checked."""
        self.path = path.absolute()
        self.error: str | None = None
        self._chunks: SimpleQueue[tuple[str, bytes] | None] = SimpleQueue()
        self._given_bytes = self._written_bytes = 0
        self._thread = Thread(target=self._run, name="tickmind-recording", daemon=True)
        self._thread.start()

    def put(self, table: str, chunk: object) -> None:
        content = pack(chunk)
        self._given_bytes += len(content)
        if self._given_bytes - self._written_bytes > _MAX_UNWRITTEN_BYTES:
            self._fail("the disk cannot keep up")
        if not self.error:
            self._chunks.put((table, content))

    def close(self) -> None:
        self._chunks.put(None)
        join_by_exit(self._thread, _CLOSE_S)

    def _run(self) -> None:
        try:
            for old in self.path, Path(f"{self.path}-journal"):
                old.unlink(missing_ok=True)
            with closing(FORMAT.connect(self.path)) as sql:
                sql.execute("PRAGMA synchronous = OFF")  # which is safe against the game's crash, if not the machine's
                FORMAT.prepare(sql, self.path)
                while chunk := self._chunks.get():
                    table, content = chunk
                    sql.execute(f"INSERT INTO {table} VALUES (?)", [zlib.compress(content, 1)])
                    self._written_bytes += len(content)
        except (OSError, sqlite3.Error) as error:
            self._fail(str(error))

    def _fail(self, cause: str) -> None:
        if not self.error:
            log.warning("the recording %s ends here, since it cannot be written: %s", self.path, cause)
            self.error = cause


def read(path: Path, kind: type[Chunk]) -> Iterator[Chunk]:
    if not (path.is_file() and path.stat().st_size):
        raise StoreError(f"there is no recording {path}")
    FORMAT.check_header(path)
    try:
        with closing(FORMAT.connect(path)) as sql:
            check_tables(sql, FORMAT)
            query = f"SELECT rowid, content FROM {kind.__name__} WHERE rowid > ? ORDER BY rowid LIMIT 1"
            last, decode = 0, msgpack.Decoder(kind).decode
            while row := sql.execute(query, [last]).fetchone():  # a row at a time, so that a writer is not locked out
                last, unpacker = row[0], zlib.decompressobj()
                content = unpacker.decompress(row[1], MAX_CHUNK_BYTES)
                if not unpacker.eof:
                    raise ValueError(f"a chunk is cut short, or over the limit of {MAX_CHUNK_BYTES // 1_000_000} MB")
                check_decoded_size(_without_results(content) if kind is Calls else content, MAX_DECODED_BYTES)
                yield decode(content)
    except (sqlite3.Error, zlib.error, MsgspecError, ValueError, TypeError, RecursionError) as error:
        raise StoreError(f"the recording {path} is damaged or too large ({error})") from None


def _without_results(content: bytes) -> bytes:
    """They stay packed until a game asks for one, and how large that may be depends on the game's call."""
    calls = msgpack.decode(content, type=_PackedCalls)
    if length_of_list(calls.results) > _MAX_RESULTS:
        raise ValueError(f"a chunk has over {_MAX_RESULTS:,} results")
    return msgpack.encode([calls.topics, calls.topic_places, calls.questions, calls.result_places])


def pack(value: object) -> bytes:
    return msgpack.encode(value, enc_hook=_plain)


def _plain(value: Any) -> object:
    """NumPy's numbers and texts get into states and answers."""
    return value.item() if hasattr(value, "item") else str(value)
