"""Results that take minutes to make, each kept in a folder that is named by a hash of its inputs."""

import functools
import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from tickmind.convert.folder import whole_folder
from tickmind.convert.lock import locked
from tickmind.files import cache_folder

_log = logging.getLogger("tickmind")


def build_cache() -> Path:
    return Path(os.environ.get("TICKMIND_BUILD_CACHE") or cache_folder() / "build").resolve()


def files_in(folder: Path) -> list[Path]:
    return sorted((path for path in folder.rglob("*") if path.is_file()), key=Path.as_posix)


def digest(*inputs: str | Path) -> str:
    """A hash of those texts, and of the names and contents of those files and folders."""
    found = hashlib.sha256()
    for each in inputs:
        if isinstance(each, str):
            found.update(each.encode() + b"\0")
            continue
        for path in files_in(each) if each.is_dir() else [each]:
            found.update(path.relative_to(each.parent).as_posix().encode() + b"\0")
            found.update(hashlib.sha256(path.read_bytes()).digest())
    return found.hexdigest()[:12]


def alone(folder: Path) -> AbstractContextManager[None]:
    """Blocks while another process works on that folder."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    say_once = functools.cache(lambda *_: _log.info("waiting for another process, which works on %s", folder))
    return locked(folder, say_once)


def cached(name: str, key: str, fill: Callable[[Path], object]) -> Path:
    """The folder for that key. If it is not there, `fill` is given an empty one, which is kept only if it succeeds."""
    folder = build_cache() / f"{name}-{key}"
    if not folder.is_dir():
        with alone(folder):
            if not folder.is_dir():
                with whole_folder(folder) as partial:
                    fill(partial)
    return folder
