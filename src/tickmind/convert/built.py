"""The cache of built models: each built once, by one process, whole or not at all, and checked before each use."""

import contextlib
import hashlib
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from msgspec.structs import replace

from tickmind.convert import formats
from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.files import MANIFEST_FILE, stamp
from tickmind.convert.folder import ENDINGS, remove_folder, whole_folder
from tickmind.convert.lock import locked
from tickmind.convert.manifest import Manifest, read_manifest, read_whole, seal
from tickmind.convert.probe import gains_by_signs, saturates
from tickmind.convert.progress import Watcher
from tickmind.convert.source import is_folder, locate, source_of
from tickmind.errors import TickmindError
from tickmind.files import cache_folder

VERSION = 4
"""Part of each folder's name, so releases that build differently can share one cache."""

_TRIAL_FILE = "made-for-a-trial"
"""In a build that nobody has asked for and that no back end has yet won with."""

Warn = Callable[[str], None]


class Built(NamedTuple):
    folder: Path
    manifest: Manifest


def ensure_built(
    name: str, precision: str, watch: Watcher, warn: Warn, format: str = formats.PAGED, *, for_trial: bool = False
) -> Built:
    """Uses the network only to build a hub model that is not on disk. One first built `for_trial` may be discarded."""

    def build(folder: Path) -> Manifest:
        formats.need_writer(format)
        checkpoint = Checkpoint(locate(name, watch))
        manifest = formats.describe(checkpoint, name, format, precision)
        rounded = ensure_rounded(checkpoint, name, watch, warn) if precision == "int4" else None
        formats.write(checkpoint, manifest, rounded, folder, watch)
        return flipped(folder, manifest) if gains_by_signs(folder) else manifest

    built = _cached(name, f"{format}-{precision}", build, watch, warn, for_trial=for_trial)
    if not for_trial:
        keep_build(name, precision, format)
    return built


def keep_build(name: str, precision: str, format: str) -> None:
    """From now on it stays until the user removes it."""
    with contextlib.suppress(OSError):
        (_folder_of(name, f"{format}-{precision}") / _TRIAL_FILE).unlink()


def discard_trial_build(name: str, precision: str, format: str) -> None:
    """Deletes that build if it was made only for a trial. One that is in use just now is left for a later call."""
    with contextlib.suppress(TickmindError, OSError):
        folder = _folder_of(name, f"{format}-{precision}")
        if (folder / _TRIAL_FILE).exists():
            with FileLock(f"{folder}.lock", blocking=False):
                remove_folder(folder)


def ensure_rounded(checkpoint: Checkpoint, name: str, watch: Watcher, warn: Warn) -> Path:
    """Unlike a built model it follows the hub, since it is joined to the rest of that checkpoint."""
    manifest = formats.describe(checkpoint, name, formats.ROUNDED, "int4")

    def build(folder: Path) -> Manifest:
        formats.write(checkpoint, manifest, None, folder, watch)
        return manifest

    return _cached(name, f"{formats.ROUNDED}-int4", build, watch, warn, manifest.revision).folder


def open_converted(folder: Path, watch: Watcher, warn: Warn) -> Built:
    """It is right on every CPU. One that is faster with signed weights gets such a copy, if there is room for it."""

    def copy(to: Path) -> Manifest:
        read_whole(folder)
        shutil.copytree(folder, to, copy_function=shutil.copyfile, dirs_exist_ok=True)
        return flipped(to, replace(manifest, source=source_of(str(folder))))

    manifest = read_manifest(folder)
    with contextlib.suppress(Exception):  # whatever is wrong with the folder itself is named below
        if not manifest.signed and gains_by_signs(folder):
            return _cached(str(folder), "signed", copy, watch, warn)
    return Built(folder, read_whole(folder))


def flipped(folder: Path, manifest: Manifest) -> Manifest:
    from tickmind.convert.signs import flip

    flip(folder)
    return replace(manifest, signed=not manifest.signed)


def all_built() -> list[Built]:
    found = []
    for path in sorted((cache_folder() / "models").glob(f"*/{MANIFEST_FILE}")):
        with contextlib.suppress(TickmindError):
            found.append(Built(path.parent, read_manifest(path.parent)))
    return found


def unfinished(source: str, precision: str | None) -> list[Path]:
    """What killed builds have left. It has no manifest, so only its name tells whose it is."""
    pattern = f"*-{precision or '*'}-v*-{_digest(source)}"
    return [path for ending in ENDINGS for path in (cache_folder() / "models").glob(pattern + ending)]


def _cached(
    name: str,
    kind: str,
    fill: Callable[[Path], Manifest],
    watch: Watcher,
    warn: Warn,
    revision: str = "",
    *,
    for_trial: bool = False,
) -> Built:
    folder = _folder_of(name, kind)
    wanted = stamp(Path(source_of(name))) if is_folder(name) else ""

    def suits(manifest: Manifest) -> bool:
        is_current = manifest.stamp == wanted and revision in ("", manifest.revision)
        return is_current and not (manifest.signed and saturates(folder))

    # With no lock, so that a built model also starts from a cache that is read-only.
    if (manifest := _whole(folder)) and suits(manifest):
        return Built(folder, manifest)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with locked(folder, watch):
        if (manifest := _whole(folder)) and suits(manifest):
            return Built(folder, manifest)
        if manifest is None and folder.exists():
            warn(f"the built model in {folder} is damaged, so it is being built again")
        was_kept = folder.exists() and not (folder / _TRIAL_FILE).exists()
        with whole_folder(folder) as partial:
            manifest = seal(partial, replace(fill(partial), stamp=wanted))
            if for_trial and not was_kept:
                (partial / _TRIAL_FILE).touch()
    return Built(folder, manifest)


def _folder_of(name: str, kind: str) -> Path:
    source = source_of(name)
    readable = re.sub(r"[^\w.-]", "_", Path(source).name, flags=re.ASCII)[:60]
    return cache_folder() / "models" / f"{readable}-{kind}-v{VERSION}-{_digest(source)}"


def _digest(source: str) -> str:
    return hashlib.sha256(os.fsencode(source)).hexdigest()[:12]


def _whole(folder: Path) -> Manifest | None:
    try:
        return read_whole(folder)
    except (TickmindError, OSError):
        return None
