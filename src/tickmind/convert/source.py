"""Finding a checkpoint, in a folder or on the hub."""

import re
from pathlib import Path

from tickmind.convert.progress import Watcher
from tickmind.errors import ModelError

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def is_folder(name: str) -> bool:
    """True for a folder, false for a hub id."""
    path = Path(name).expanduser()
    if path.is_dir():
        return True
    if path.exists():
        raise ModelError("it is a file; give a hub id, or a folder with config.json and model.safetensors")
    if not _HUB_ID.fullmatch(name):
        raise ModelError("there is no such folder, and a hub id looks like owner/name")
    return False


def source_of(name: str) -> str:
    return str(Path(name).expanduser().resolve()) if is_folder(name) else name


def locate(name: str, watch: Watcher, revision: str | None = None) -> Path:
    if is_folder(name):
        return Path(source_of(name))
    from tickmind.convert.hub import fetch  # a built model starts without the hub's library

    return fetch(name, watch, revision)
