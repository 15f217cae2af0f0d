"""Downloading one large file, so that it goes on after a lost connection or a new launch.

huggingface_hub starts a file afresh in each process, and a process that is killed leaves its part behind for good.
"""

import hashlib
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import httpx2
from huggingface_hub import constants

from tickmind.convert.progress import Bar, Watcher
from tickmind.errors import ModelError

PARTIAL = ".tickmind-partial"
_RESTS_S = 0.5, 1, 2, 4, 8  # between tries that brought no new byte
_BLOCK_BYTES = 2**22


class RemoteFile(NamedTuple):
    url: str
    size_bytes: int
    checksum: str | None
    """The SHA-256 of a large file, git's SHA-1 of a small one, or `None` if the server tells neither."""

    def partial_path(self, path: Path) -> Path:
        """It is named for the contents, so that the parts of two versions are never joined."""
        return path.with_name(f"{path.name}.{(self.checksum or str(self.size_bytes))[:16]}{PARTIAL}")

    def matches(self, path: Path, watch: Watcher | None) -> bool:
        if not path.is_file() or path.stat().st_size != self.size_bytes:
            return False
        is_in_git = len(self.checksum or "") == 40
        digest = hashlib.sha1(b"blob %d\0" % self.size_bytes, usedforsecurity=False) if is_in_git else hashlib.sha256()
        with path.open("rb") as file, _bar(self, watch, "checking") as bar:
            while block := file.read(_BLOCK_BYTES):
                digest.update(block)
                bar.update(len(block))
        return self.checksum in (None, digest.hexdigest())


def download(remote: RemoteFile, path: Path, headers: Mapping[str, str], watch: Watcher) -> None:
    """The file appears only once it is whole and checked. The caller holds a lock."""
    partial = remote.partial_path(path)
    is_resumed = partial.exists()
    _complete(remote, partial, headers, watch)
    if remote.matches(partial, watch):
        partial.replace(path)
        return
    partial.unlink()
    if not is_resumed:
        raise ModelError(f"its download of {path.name} is damaged: the checksum is not the hub's; is a proxy at fault?")
    download(remote, path, headers, watch)  # a power cut may have spoiled the part that was kept


def _complete(remote: RemoteFile, partial: Path, headers: Mapping[str, str], watch: Watcher) -> None:
    partial.touch()
    most_bytes = partial.stat().st_size
    needed, free = remote.size_bytes - most_bytes, shutil.disk_usage(partial.parent).free
    if needed > free:
        raise ModelError(
            f"its download needs {needed / 1e9:.1f} GB more, and the disk of {partial.parent} has {free / 1e9:.1f} GB "
            "free; make room, or set HF_HOME to a folder on another disk"
        )
    rests_s = iter(_RESTS_S)
    while partial.stat().st_size < remote.size_bytes:
        try:
            _append(remote, partial, headers, watch)
            cause = "the server sent too little"
        except httpx2.HTTPStatusError as error:  # its own text holds the address, which may be a signed one
            cause = f"the server answered {error.response.status_code}"
        except httpx2.HTTPError as error:
            cause = str(error) or type(error).__name__
        if (size_bytes := partial.stat().st_size) > most_bytes:
            most_bytes, rests_s = size_bytes, iter(_RESTS_S)
        elif rest_s := next(rests_s, None):
            time.sleep(rest_s)
        else:
            share = size_bytes / remote.size_bytes
            raise ModelError(f"its download stopped at {share:.0%} ({cause}); the next try goes on from there")


def _append(remote: RemoteFile, partial: Path, headers: Mapping[str, str], watch: Watcher) -> None:
    start = partial.stat().st_size
    headers = {**headers, "Accept-Encoding": "identity"}
    if start:
        headers["Range"] = f"bytes={start}-"
    silence_s = max(constants.HF_HUB_DOWNLOAD_TIMEOUT, 30)
    with httpx2.stream("GET", remote.url, headers=headers, follow_redirects=True, timeout=silence_s) as response:
        response.raise_for_status()
        if response.status_code != httpx2.codes.PARTIAL_CONTENT:  # a proxy that ignores the range sends it all
            start = 0
        with partial.open("ab" if start else "wb") as file, _bar(remote, watch, "downloading", start) as bar:
            for chunk in response.iter_bytes():
                bar.update(file.write(chunk))
                file.flush()
                if file.tell() > remote.size_bytes:
                    return


def _bar(remote: RemoteFile, watch: Watcher | None, stage: str, start: int = 0) -> Bar:
    return Bar(watch=watch, stage=stage, total=remote.size_bytes, initial=start, unit="B", unit_scale=True, miniters=1)
