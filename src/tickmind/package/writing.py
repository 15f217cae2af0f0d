"""Writes into a user's project: all of the files or none, and never over a file that is the user's own."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath

import msgspec
import xxhash

from tickmind.errors import PackageError
from tickmind.files import read_json
from tickmind.package.cache import alone, build_cache, digest

Files = dict[PurePosixPath, Path | bytes]
"""What goes to each place in the project: a copy of a file, or those bytes."""

RECORD_FILE = ".tickmind-package.json"
_STAGING = ".tickmind-partial-"  # engines import nothing from a folder whose name starts with a dot
_MAX_RECORD_BYTES = 50_000_000


class _PackagedFiles(msgspec.Struct):
    version: int = 1
    parts: dict[str, dict[str, str]] = {}
    """For each part, the checksums of the files that were written for it."""

    def files(self) -> dict[str, str]:
        return {name: checksum for files in self.parts.values() for name, checksum in files.items()}


def write(project: Path, parts: Mapping[str, Files], *, force: bool = False) -> None:
    """Each part takes the place of the one of that name from an earlier run. Other parts stay."""
    try:
        with alone(build_cache() / f"project-{digest(str(project.resolve()))}"):
            _apply(project, _changes(project, parts, force))
    except OSError as error:
        cause = f"{error.filename2 or error.filename or project} cannot be written: {error.strerror}"
        advice = "; close the editor and the game" if isinstance(error, PermissionError) else ""
        raise PackageError(f"{cause}{advice}. Nothing was changed") from None


def _changes(project: Path, parts: Mapping[str, Files], force: bool) -> dict[Path, Path | bytes | None]:
    """`None` deletes a file."""
    record = _read_record(project / RECORD_FILE)
    earlier, changes = record.files(), dict[Path, Path | bytes | None]()
    for part, files in parts.items():
        record.parts[part] = {}
        for place, content in files.items():
            path, checksum = project / place, _checksum(content)
            is_ours, is_there = str(place) in earlier, path.is_file() and _checksum(path) == checksum
            if path.is_dir() or (path.exists() and not (is_ours or is_there or force)):
                advice = "move it" if path.is_dir() else "move it, or pass --force to replace it"
                raise PackageError(f"{path} is in the way, and tickmind did not write it; {advice}")
            if not is_there:
                changes[path] = content
            if is_ours or not is_there:
                record.parts[part][str(place)] = checksum
    for name in earlier.keys() - record.files().keys():
        path = project / name
        if path.resolve().is_relative_to(project.resolve()) and path.is_file() and _checksum(path) == earlier[name]:
            changes[path] = None
    return changes | {project / RECORD_FILE: msgspec.json.format(msgspec.json.encode(record, order="sorted"))}


def _read_record(path: Path) -> _PackagedFiles:
    if not path.exists():
        return _PackagedFiles()
    return read_json(path, _PackagedFiles, "the list of packaged files", _PackagedFiles().version, _MAX_RECORD_BYTES)


def _apply(project: Path, changes: Mapping[Path, Path | bytes | None]) -> None:
    """Everything is copied first, so that only renames remain, each of which can be undone."""
    with ExitStack() as undo_project:
        _make_folder(project, undo_project)
        with _staging(project) as staging, ExitStack() as undo:
            for number, content in enumerate(changes.values()):
                if isinstance(content, Path):
                    shutil.copyfile(content, staging / f"new-{number}")
                elif content is not None:
                    (staging / f"new-{number}").write_bytes(content)
            for number, (path, content) in enumerate(changes.items()):
                if path.exists():
                    _move(path, staging / f"old-{number}", undo)
                if content is not None:
                    _make_folder(path.parent, undo)
                    _move(staging / f"new-{number}", path, undo)
            undo.pop_all()
        undo_project.pop_all()


@contextmanager
def _staging(project: Path) -> Iterator[Path]:
    for left in project.glob(f"{_STAGING}*"):  # by a run that was killed, or that replaced a library in use
        shutil.rmtree(left, ignore_errors=True)
    # Not `mkdtemp`: on Windows its files would keep permissions that shut out other accounts.
    (folder := project / f"{_STAGING}{os.urandom(4).hex()}").mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    undo.callback(lambda: source.exists() or shutil.move(target, source))
    shutil.move(source, target)


def _make_folder(folder: Path, undo: ExitStack) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, undo)
        folder.mkdir()
        undo.callback(_remove_if_empty, folder)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _checksum(content: Path | bytes) -> str:
    if isinstance(content, bytes):
        return xxhash.xxh3_128_hexdigest(content)
    with content.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
