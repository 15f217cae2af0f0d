"""A lock between the processes that download or build the same model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tickmind.convert.progress import Watcher


@contextmanager
def locked(path: Path, watch: Watcher) -> Iterator[None]:
    """Reports each second of waiting, so that a worker which waits for another is not taken to have hung."""
    lock = FileLock(path.with_name(f"{path.name}.lock"))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=1)
        except Timeout:
            watch("waiting", 0.0)
    try:
        yield
    finally:
        lock.release()
