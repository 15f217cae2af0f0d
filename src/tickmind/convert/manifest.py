"""The file that makes a folder a converted model. It is written last, and holds a checksum of each of the others."""

import mmap
from fnmatch import fnmatch
from pathlib import Path

import msgspec
import xxhash

from tickmind.convert.files import GIT_FILE, LICENCES, MANIFEST_FILE
from tickmind.convert.shape import Shape
from tickmind.errors import ModelError
from tickmind.files import read_json

VERSION = 2
"""Only the format "onnx" has it, for its fused attention. The others stay at 1, which older releases can read."""
_MAX_BYTES = 16_000_000


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    version: int = 1
    format: str
    precision: str
    source: str
    """A hub id, or a folder."""
    revision: str = ""
    """The commit of a hub model."""
    stamp: str = ""
    """Sizes and times of the files in a source folder."""
    signed: bool = False
    """Whether 8-bit weights are, which does not suit every CPU."""
    shape: Shape
    chat: dict[str, str]
    checksums: dict[str, str] = {}


def seal(folder: Path, manifest: Manifest) -> Manifest:
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / MANIFEST_FILE)
    checksums = {path.relative_to(folder).as_posix(): _checksum(path) for path in paths}
    manifest = msgspec.structs.replace(manifest, checksums=checksums)
    (folder / MANIFEST_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
    return manifest


def read_manifest(folder: Path) -> Manifest:
    return read_json(folder / MANIFEST_FILE, Manifest, "the manifest of a converted model", VERSION, _MAX_BYTES)


def read_whole(folder: Path) -> Manifest:
    """A runtime would load half-zeroed weights without complaint, so every byte is checked."""
    manifest = read_manifest(folder)
    if damaged := damaged_files(folder, manifest):
        raise ModelError(f"{folder / damaged[0]} is damaged or missing; convert or copy the model again")
    return manifest


def damaged_files(folder: Path, manifest: Manifest) -> list[str]:
    """Files that no runtime reads may be moved or dropped on the way to the player."""
    checksums = (
        pair for pair in manifest.checksums.items() if not any(fnmatch(pair[0], p) for p in (*LICENCES, GIT_FILE))
    )
    return [name for name, sum in checksums if not (folder / name).is_file() or _checksum(folder / name) != sum]


def size_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _checksum(path: Path) -> str:
    """A mapped file is hashed where it lies, which is three times as fast as reading it."""
    if not path.stat().st_size:  # an empty one cannot be mapped
        return xxhash.xxh3_128_hexdigest(b"")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return xxhash.xxh3_128_hexdigest(content)
