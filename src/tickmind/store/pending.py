"""Changes that could not go into the store because another program had locked it. They wait in files beside it."""

import glob
import logging
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, json

from tickmind.errors import TickmindError
from tickmind.files import read_json, whole_file
from tickmind.store.records import StoreEntry

log = logging.getLogger("tickmind")

VERSION = 1
_MAX_BYTES = 256_000_000


class _Contents(Struct):
    version: int
    entries: list[StoreEntry]


class PendingFiles:
    """Each mind writes one of its own, and takes over those that it finds."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self.path = store.with_name(f"{store.name}-pending-{time.time_ns():020}-{os.urandom(4).hex()}.json")
        self._taken_over: list[Path] = []
        self._last: StoreEntry | None = None
        """Of those in its own file."""

    def read(self) -> list[StoreEntry]:
        """Oldest first."""
        entries = []
        for path in sorted(self._store.parent.glob(f"{glob.escape(self._store.name)}-pending-*.json")):
            try:
                entries += read_json(path, _Contents, "a store's changes", VERSION, _MAX_BYTES).entries
            except TickmindError as error:
                log.warning("%s; it is left as it is", error)
            else:
                self._taken_over.append(path)
        return entries

    def write(self, entries: Sequence[StoreEntry]) -> None:
        """They are all that the store lacks, including what was read."""
        if entries and entries[-1] is not self._last:
            with whole_file(self.path) as partial:
                partial.write_bytes(json.encode(_Contents(VERSION, list(entries))))
        outdated = [*self._taken_over, self.path] if self._last and not entries else self._taken_over
        self._taken_over, self._last = [], entries[-1] if entries else None
        for path in outdated:
            with suppress(OSError):  # at worst the next launch writes the same answers again
                path.unlink()
