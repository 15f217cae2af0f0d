"""The store as the game's thread sees it: changes go into a queue, and a thread of its own does the rest."""

import contextlib
import logging
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from threading import Event, Thread, current_thread
from typing import Any

from tickmind.errors import StoreError
from tickmind.store.database import Database, check_header
from tickmind.store.records import Change, Saved

log = logging.getLogger("tickmind")

_FLUSH_S = 0.25
_CLOSE_S = 0.4
_MAX_UNWRITTEN = 100_000
_CHANGES_PER_WRITE = 5000


class Store:
    def __init__(self, path: Path, identity: Callable[[], str] | None, model: str, answers_each: int) -> None:
        """`identity` names the model. Without it the store is only read."""
        check_header(path)
        self.path = path.absolute()
        self.loaded = Event()
        self.saved: dict[str, Saved] = {}
        """By the decisions' content. It belongs to the game's thread once `loaded` is set."""
        self.refusal: str | None = None
        self._writes = identity is not None
        self._trouble: str | None = None
        self._written = self._dropped = 0
        self._changes: deque[Change] = deque()
        self._closed = Event()
        self._thread = Thread(
            target=self._run, args=(identity, model, answers_each), name="tickmind-store", daemon=True
        )
        self._thread.start()

    def put(self, change: Change) -> None:
        if len(self._changes) >= _MAX_UNWRITTEN:
            self._dropped += 1
        elif self._writes and not self.refusal:
            self._changes.append(change)

    def begin_closing(self) -> None:
        self._closed.set()

    def close(self, began: float) -> None:
        self.begin_closing()
        if self._thread is not current_thread():
            self._thread.join(max(began + _CLOSE_S - time.monotonic(), 0))

    def stats(self) -> dict[str, Any]:
        return {
            "path": str(self.path),
            "status": "refused" if self.refusal else "ready" if self.loaded.is_set() else "loading",
            "error": self.refusal or self._trouble,
            "written": self._written,
            "unwritten": len(self._changes),
            "dropped": self._dropped,
        }

    def _run(self, identity: Callable[[], str] | None, model: str, answers_each: int) -> None:
        with contextlib.ExitStack() as stack:
            try:
                database = stack.enter_context(contextlib.closing(Database(self.path, identity and identity(), model)))
                self.saved = database.load(answers_each, between_chunks=lambda: time.sleep(0))
            except Exception as error:
                unusable = isinstance(error, sqlite3.OperationalError | OSError)
                cause = f"the store {self.path} {'cannot be opened' if unusable else 'is damaged'} ({error})"
                self.refusal = str(error) if isinstance(error, StoreError) else cause
                log.warning("%s; it is left as it is, and nothing will be saved", self.refusal)
                return
            finally:
                self.loaded.set()
            closed = False
            while not closed:
                closed = self._closed.wait(_FLUSH_S)
                self._flush(database)

    def _flush(self, database: Database) -> None:
        """What fails to be written stays in the queue for the next time."""
        while count := min(len(self._changes), _CHANGES_PER_WRITE):
            batch = [self._changes.popleft() for _ in range(count)]
            try:
                database.write(batch)
            except sqlite3.Error as error:
                self._changes.extendleft(reversed(batch))
                if self._trouble is None:
                    log.warning("the store %s cannot be written (%s); it will be tried again", self.path, error)
                self._trouble = str(error)
                return
            self._written += count
            self._trouble = None
