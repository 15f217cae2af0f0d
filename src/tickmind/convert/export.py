"""Converting a model into a folder of the user's."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xxhash
from filelock import FileLock
from msgspec.structs import replace
from safetensors import SafetensorError

from tickmind.convert import formats, outside
from tickmind.convert.built import Warn, ensure_built, ensure_rounded, flipped
from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.files import GIT_FILE, MANIFEST_FILE
from tickmind.convert.folder import whole_folder
from tickmind.convert.manifest import Manifest, read_manifest, seal
from tickmind.convert.progress import Watcher
from tickmind.convert.source import locate
from tickmind.errors import ModelError
from tickmind.files import cache_folder


def convert(
    name: str,
    format: str,
    precision: str,
    folder: Path,
    watch: Watcher,
    warn: Warn,
    *,
    gptq: bool,
    python: str | None = None,
) -> None:
    """`python` is the one that has the format's outside tool, if not this one."""
    formats.need_writer(format)
    program = outside.find(format, precision, python) if format in outside.TOOLS else None
    with _filling(folder) as partial:
        checkpoint = Checkpoint(locate(name, watch))
        manifest = formats.describe(checkpoint, name, format, precision)
        rounded = ensure_rounded(checkpoint, name, watch, warn) if gptq and precision == "int4" else None
        if program:
            outside.write(program, checkpoint, manifest, rounded, partial, watch)
        else:
            formats.write(checkpoint, manifest, rounded, partial, watch)
        _seal_for_shipping(partial, manifest)


def pack(name: str, format: str, precision: str, folder: Path, watch: Watcher, warn: Warn) -> None:
    """The very build that the game has been played with, in the form that suits every CPU, and naming no path."""
    with _filling(folder) as partial:
        built, manifest = ensure_built(name, precision, watch, warn, format)
        shutil.copytree(built, partial, copy_function=shutil.copyfile, dirs_exist_ok=True)
        manifest = flipped(partial, manifest) if manifest.signed else manifest
        _seal_for_shipping(
            partial, replace(manifest, source=Path(manifest.source).name if manifest.stamp else name, stamp="")
        )


@contextmanager
def _filling(folder: Path) -> Iterator[Path]:
    if Path.cwd().is_relative_to(target := folder.resolve()):
        raise ModelError(f"{folder} is replaced whole, so it cannot be the current folder; name one inside it")
    try:
        _check_replaceable(folder)
        (locks := cache_folder() / "locks").mkdir(parents=True, exist_ok=True)
        with FileLock(locks / xxhash.xxh3_64_hexdigest(bytes(target))), whole_folder(target) as partial:
            yield partial
            _check_replaceable(folder)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{folder} was not written: {error}") from None


def _check_replaceable(folder: Path) -> None:
    ours = {MANIFEST_FILE, *read_manifest(folder).checksums} if (folder / MANIFEST_FILE).exists() else set()
    held = (path for path in folder.rglob("*") if path.is_file() or path.is_symlink())
    if other := next((path for path in held if path.relative_to(folder).as_posix() not in ours), None):
        raise ModelError(f"{other} is not part of a converted model and would be lost; name a new folder")


def _seal_for_shipping(folder: Path, manifest: Manifest) -> None:
    (folder / GIT_FILE).write_text("# Changed line endings would fail the checksums.\n* -text\n")
    seal(folder, manifest)
