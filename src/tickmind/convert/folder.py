"""A model's folder is filled beside its place and renamed, so that a failure leaves nothing new that looks whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ENDINGS = ".tickmind-partial", ".tickmind-old"


def remove_folder(path: Path) -> None:
    """It is renamed first, so that a failure leaves it whole or out of the way. The caller holds the lock."""
    partial = path.with_name(path.name + ENDINGS[0])
    shutil.rmtree(partial, ignore_errors=True)
    shutil.rmtree(path.rename(partial))


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Yields an empty folder. The caller holds a lock: its name is fixed, so that what a killed run left is cleared."""
    partial, old = (path.with_name(path.name + ending) for ending in ENDINGS)
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        yield partial
        if path.exists():
            shutil.rmtree(old, ignore_errors=True)
            path.rename(old)
        partial.rename(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        for left in partial, old:
            shutil.rmtree(left, ignore_errors=True)
