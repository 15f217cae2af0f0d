"""The store as the game's thread sees it: changes go into a queue, and a thread of its own does the rest."""

import logging
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from threading import Condition, Event, Thread, current_thread
from typing import Any

from tickmind.errors import StoreError
from tickmind.store.database import FORMAT, Database
from tickmind.store.records import Change, Saved

log = logging.getLogger("tickmind")

_FLUSH_S = 0.25
_CLOSE_S = 0.4
_MAX_UNWRITTEN = 100_000
_CHANGES_PER_WRITE = 5000


class Store:
    def __init__(self, path: Path, answers_each: int) -> None:
        FORMAT.check_header(path)
        self.path = path.absolute()
        self.refusal: str | None = None
        self._answers_each = answers_each
        self._database: Database | None = None
        self._loaded_models: dict[str, dict[str, Saved]] = {}
        """By the model's name, and the decision's key."""
        self._to_load: deque[tuple[str, Callable[[], str] | None]] = deque()
        self._forgotten: set[tuple[str, str]] = set()
        """What a load that is under way must not bring back."""
        self._trouble: str | None = None
        self._written = self._dropped = 0
        self._changes: deque[Change] = deque()
        self._loaded, self._called, self._closed = Condition(), Event(), False
        self._thread = Thread(target=self._run, name="tickmind-store", daemon=True)
        self._thread.start()

    def open(self, model: str, identity: Callable[[], str] | None) -> None:
        """Begins to load what that model has answered. With no model, the store is only read."""
        self._to_load.append((model, identity))
        self._called.set()

    def is_loaded(self, wait_s: float | None = 0.0) -> bool:
        if not self._to_load or wait_s == 0:
            return not self._to_load
        with self._loaded:
            return self._loaded.wait_for(lambda: not self._to_load, wait_s)

    def take(self, model: str, key: str) -> Saved | None:
        saved = self._loaded_models.get(model, {}).pop(key, None)
        return None if (model, key) in self._forgotten else saved

    def put(self, change: Change) -> None:
        if change.forgets:
            self.take(change.model, change.key)
            if self._to_load and len(self._forgotten) < _MAX_UNWRITTEN:
                self._forgotten.add((change.model, change.key))
        if len(self._changes) >= _MAX_UNWRITTEN:
            self._dropped += 1
        elif change.model and not self.refusal:
            self._changes.append(change)

    def begin_closing(self) -> None:
        self._closed = True
        self._called.set()

    def close(self, began: float) -> None:
        self.begin_closing()
        if self._thread is not current_thread():
            self._thread.join(max(began + _CLOSE_S - time.monotonic(), 0))

    def stats(self) -> dict[str, Any]:
        return {
            "path": str(self.path),
            "status": "refused" if self.refusal else "ready" if self.is_loaded() else "loading",
            "error": self.refusal or self._trouble,
            "written": self._written,
            "unwritten": len(self._changes),
            "dropped": self._dropped,
        }

    def _run(self) -> None:
        closed = False
        while not closed:
            self._called.wait(_FLUSH_S)
            self._called.clear()
            closed = self._closed
            while self._to_load:
                self._load(*self._to_load[0])
                with self._loaded:
                    self._to_load.popleft()
                    self._loaded.notify_all()
            if self._database and not self.refusal:
                self._flush(self._database)
        if self._database:
            self._database.close()

    def _load(self, model: str, identity: Callable[[], str] | None) -> None:
        if self.refusal and self._database:
            return
        try:
            self._database = database = self._database or Database(self.path, create=identity is not None)
            if (
                model in self._loaded_models
            ):  # it has been swapped in again, and what it said lately is to be loaded too
                self._flush(database)
            self._loaded_models[model] = database.load(
                model, identity and identity(), self._answers_each, between_chunks=lambda: time.sleep(0)
            )
            self.refusal = None
        except Exception as error:
            unusable = isinstance(error, sqlite3.OperationalError | OSError)
            cause = f"the store {self.path} {'cannot be opened' if unusable else 'is damaged'} ({error})"
            refused, self.refusal = self.refusal, str(error) if isinstance(error, StoreError) else cause
            if not refused:
                log.warning("%s; it is left as it is, and nothing will be saved", self.refusal)

    def _flush(self, database: Database) -> None:
        """What fails to be written stays in the queue for the next time."""
        while count := min(len(self._changes), _CHANGES_PER_WRITE):
            batch = [self._changes.popleft() for _ in range(count)]
            try:
                database.write(batch)
            except KeyError:  # one is from a model that was opened a moment ago
                self._changes.extendleft(reversed(batch))
                return
            except sqlite3.Error as error:
                self._changes.extendleft(reversed(batch))
                if self._trouble is None:
                    log.warning("the store %s cannot be written (%s); it will be tried again", self.path, error)
                self._trouble = str(error)
                return
            self._written += count
            self._trouble = None
