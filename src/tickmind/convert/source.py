"""Finding a checkpoint, in a folder or on the hub."""

import hashlib
import re
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from tickmind.convert.checkpoint import FILES, read_shape
from tickmind.convert.progress import Bar, Watcher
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


def folder_stamp(folder: Path) -> str:
    found = sorted(path for pattern in FILES for path in folder.glob(pattern))
    return repr([(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in found])


def fetch(name: str, watch: Watcher) -> Path:
    """The folder of a hub model, downloaded if need be."""
    import huggingface_hub as hub  # a built model starts without it
    from huggingface_hub import errors

    class FileBar(Bar):
        def __init__(self, **options: Any) -> None:
            super().__init__(watch=watch, stage="downloading", **options)

    hub.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        folder = Path(hub.hf_hub_download(name, "config.json", tqdm_class=_Silent)).parent
        read_shape(folder)  # refuse another architecture before fetching gigabytes of it
        try:
            listed = hub.list_repo_files(name, revision=folder.name)
        except Exception:  # offline, what is on disk may be all of it
            listed = [path.name for path in folder.iterdir()]
            if not any(file.endswith(".safetensors") for file in listed):
                raise
        for file in listed:
            if any(fnmatch(file, pattern) for pattern in FILES):
                bar = FileBar if file.endswith(".safetensors") else _Silent
                _verify(Path(hub.hf_hub_download(name, file, revision=folder.name, tqdm_class=bar)))
    except errors.GatedRepoError:
        raise ModelError("the hub gives it only to accounts that accepted its terms; set HF_TOKEN") from None
    except (errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError):
        raise ModelError("it was not found, neither as a folder nor on the hub") from None
    except (errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled) as error:
        cause = error.__cause__ or "offline"
        raise ModelError(f"it is not on this disk, and the hub cannot be reached or refuses it ({cause})") from None
    return folder


class _Silent(Bar):
    def __init__(self, **options: Any) -> None:
        super().__init__(watch=lambda *_: None, stage="finding", leave=False, **options)


def _verify(path: Path) -> None:
    """The hub's cache names a large file by its SHA-256, but never looks at it again."""
    blob = path.resolve()
    if re.fullmatch("[0-9a-f]{64}", blob.name):
        with blob.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != blob.name:
                raise ModelError(f"its download is damaged; delete {blob} and it will be fetched again")
