"""The store as the game's thread sees it: changes go into a queue, and a thread of its own does the rest."""

import logging
import os
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from threading import Condition, Event, Lock, Thread
from typing import Any
from weakref import WeakSet

from tickmind.errors import StoreError
from tickmind.inference.identity import Identity
from tickmind.store.database import FORMAT, Database
from tickmind.store.exiting import join_by_exit
from tickmind.store.pending import PendingFiles
from tickmind.store.records import Change, Saved, StoreEntry

log = logging.getLogger("tickmind")

_FLUSH_S = 0.25
_CLOSE_S = 0.4
_SET_ASIDE_S = 2.0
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
        self._to_load: deque[tuple[str, Callable[[], Identity] | None]] = deque()
        self._forgotten: set[tuple[str, str]] = set()
        """What a load that is under way must not bring back."""
        self._trouble: str | None = None
        self._warned_of = ""
        self._written = self._dropped = 0
        self._changes: deque[Change] = deque()
        self._identities: dict[str, Identity] = {}
        self._entries: deque[StoreEntry] = deque()
        """The changes that the thread has taken, and has yet to write."""
        self._pending, self._set_aside_s = PendingFiles(self.path), time.monotonic()
        self._loaded, self._called, self._closed = Condition(), Event(), False
        self._using_database = Lock()
        _STORES.add(self)
        self._thread = Thread(target=self._run, name="tickmind-store", daemon=True)
        self._thread.start()

    def open(self, model: str, identity: Callable[[], Identity] | None) -> None:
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
        if len(self._changes) + len(self._entries) >= _MAX_UNWRITTEN:
            self._dropped += 1
        elif change.model and not self.refusal:
            self._changes.append(change)

    def begin_closing(self) -> None:
        self._closed = True
        self._called.set()

    def close(self, began: float) -> None:
        self.begin_closing()
        join_by_exit(self._thread, began + _CLOSE_S - time.monotonic())

    def stats(self) -> dict[str, Any]:
        return {
            "path": str(self.path),
            "status": "refused" if self.refusal else "ready" if self.is_loaded() else "loading",
            "error": self.refusal or self._trouble,
            "written": self._written,
            "unwritten": len(self._changes) + len(self._entries),
            "dropped": self._dropped,
        }

    def _run(self) -> None:
        closed = False
        while not closed:
            self._called.wait(_FLUSH_S)
            self._called.clear()
            closed = self._closed
            with self._using_database:
                self._work(is_last=closed)

    def _work(self, *, is_last: bool) -> None:
        while self._to_load:
            self._load(*self._to_load[0])
            with self._loaded:
                self._to_load.popleft()
                self._loaded.notify_all()
        if self._database and self._identities and not self.refusal:
            self._flush(self._database)
            self._set_aside(is_last=is_last)
        if self._database and is_last:
            self._database.close()

    def _load(self, model: str, identity: Callable[[], Identity] | None) -> None:
        if self.refusal and self._database:
            return
        try:
            if not self._database:
                self._database = Database(self.path, create=identity is not None)
                self._entries.extend(self._pending.read())
            if identity:
                self._identities[model] = identity()
            self._take_changes()  # if it has been swapped in again, what it said lately is to be loaded too
            self._loaded_models[model] = self._database.load(
                model, self._identities.get(model), self._answers_each, self._entries, lambda: time.sleep(0)
            )
            self.refusal = None
            if identity:
                self._database.begin_log()
        except Exception as error:
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY") and self._database and identity:
                log.warning("the store %s is locked, so its answers are not loaded; new ones will be saved", self.path)
                return
            unusable = isinstance(error, sqlite3.OperationalError | OSError)
            cause = f"the store {self.path} {'cannot be opened' if unusable else 'is damaged'} ({error})"
            refused, self.refusal = self.refusal, str(error) if isinstance(error, StoreError) else cause
            if not refused:
                log.warning("%s; it is left as it is, and nothing will be saved", self.refusal)

    def _take_changes(self) -> None:
        """Up to one from a model that was opened a moment ago."""
        while self._changes and (identity := self._identities.get(self._changes[0].model)):
            self._entries.append(StoreEntry(identity, self._changes[0]))
            self._changes.popleft()

    def _flush(self, database: Database) -> None:
        """What fails to be written stays for the next time."""
        self._take_changes()
        while batch := list(islice(self._entries, _CHANGES_PER_WRITE)):
            try:
                database.write(batch)
            except (sqlite3.Error, StoreError, ValueError) as error:
                self._trouble = str(error)
                return
            for _ in batch:
                self._entries.popleft()
            self._written += len(batch)
        self._trouble = None

    def _set_aside(self, *, is_last: bool) -> None:
        """Keeps what the store would not take in a file beside it. A moment's lock does not call for that."""
        if self._entries and not is_last and time.monotonic() < self._set_aside_s + _SET_ASIDE_S:
            return
        self._set_aside_s = time.monotonic()
        try:
            self._pending.write(self._entries)
            outcome = f"so its changes wait in {self._pending.path.name}, and will be written when it can"
        except OSError as error:
            outcome = f"and neither can a file beside it ({error.strerror}), so its latest changes may be lost"
        if self._entries and outcome != self._warned_of:
            self._warned_of = outcome
            log.warning("the store %s cannot be written (%s), %s", self.path, self._trouble, outcome)


_STORES = WeakSet[Store]()
_HELD_FOR_FORK: list[Store] = []


def _disconnect_all() -> None:
    """SQLite in a child would believe that it holds its parent's locks, and lose what it writes to the same file."""
    for store in list(_STORES):
        store._using_database.acquire()
        _HELD_FOR_FORK.append(store)
        if store._database:
            store._database.disconnect()


def _release_all() -> None:
    while _HELD_FOR_FORK:
        _HELD_FOR_FORK.pop()._using_database.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_disconnect_all, after_in_parent=_release_all, after_in_child=_release_all)
