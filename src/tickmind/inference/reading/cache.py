"""One model's readings on disk. It is a cache: what is missing or damaged is read again."""

import contextlib
import hashlib

from msgspec import Raw, Struct, json

from tickmind.decision.decision import Decision
from tickmind.files import cache_folder, whole_file
from tickmind.inference.identity import Identity
from tickmind.inference.reading.draft import Draft
from tickmind.inference.reading.result import Reading

VERSION = 1
"""Raise it when the words that a model is shown change, or the way in which what it says becomes rules."""
MAX_READINGS = 256


class CachedReading(Struct, frozen=True):
    reading: Reading
    draft: Draft
    """With it, other examples or written rules need not ask the model again."""


class ReadingCache:
    """It is one file, so that a game can take all of it in as it starts."""

    def __init__(self, identity: Identity) -> None:
        name = hashlib.sha256(str(identity).encode(errors="replace")).hexdigest()[:24]
        self._path = cache_folder() / "readings" / f"v{VERSION}-{name}.json"
        self._entries: dict[str, Raw] = {}

    def load(self) -> "ReadingCache":
        with contextlib.suppress(OSError, ValueError, RecursionError):
            self._entries = json.decode(self._path.read_bytes(), type=dict[str, Raw])
        return self

    def get(self, decision: Decision) -> CachedReading | None:
        with contextlib.suppress(KeyError, ValueError):
            entry = json.decode(self._entries[decision._prompt_key], type=CachedReading)
            if entry.reading.fits(decision):
                return entry
        return None

    def put(self, decision: Decision, entry: CachedReading) -> None:
        """The oldest go once there are too many."""
        from filelock import FileLock

        self._path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self._path}.lock", timeout=10), whole_file(self._path) as partial:
            self.load()._entries.pop(decision._prompt_key, None)
            self._entries[decision._prompt_key] = Raw(json.encode(entry))
            partial.write_bytes(json.encode(dict(list(self._entries.items())[-MAX_READINGS:])))
