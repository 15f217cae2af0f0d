"""Checkpoints from the hub. They are kept in its cache, which other programs share."""

import contextlib
import dataclasses
import functools
import os
import re
import sys
import time
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import constants, errors
from huggingface_hub.file_download import repo_folder_name
from huggingface_hub.hf_api import RepoSibling
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from tickmind.convert.checkpoint import read_settings
from tickmind.convert.download import PARTIAL, RemoteFile, download
from tickmind.convert.files import FILES, LICENCES
from tickmind.convert.lock import locked
from tickmind.convert.progress import Bar, Watcher
from tickmind.convert.shape import read_shape
from tickmind.errors import ModelError
from tickmind.proxies import drop_unused_socks_proxies

_TIMEOUT_S = 20
_ABANDONED_S = 3600


class _NoBar(Bar):
    def __init__(self, **options: Any) -> None:
        super().__init__(watch=None, stage="downloading", **options)


def fetch(name: str, watch: Watcher, revision: str | None = None) -> Path:
    """The folder of a hub model, downloaded if need be. It is named for the commit, by default the latest."""
    _prepare()
    try:
        listed = (
            hub.model_info(name, revision=revision, token=_token(), files_metadata=True, timeout=_TIMEOUT_S).siblings
            or []
        )
    except errors.RepositoryNotFoundError:
        raise ModelError("it was not found, neither as a folder nor on the hub") from None
    except Exception as error:  # offline, what was downloaded earlier will do
        config = hub.try_to_load_from_cache(name, "config.json", revision=revision)
        if not isinstance(config, str) or not any(Path(config).parent.glob("*.safetensors")):
            raise ModelError(f"it is not on this disk, and the hub cannot be reached or refuses it ({error})") from None
        _check_offline(Path(config).parent, watch)
        return Path(config).parent
    wanted = [file for file in listed if any(fnmatch(file.rfilename, pattern) for pattern in (*FILES, *LICENCES))]
    if not (config_file := next((file for file in wanted if file.rfilename == "config.json"), None)):
        raise ModelError("the hub has no config.json for it; name the original model, not a conversion")
    try:
        folder = _fetch_small(name, config_file, revision).parent
    except errors.GatedRepoError:
        raise ModelError("the hub gives it only to accounts that accepted its terms; set HF_TOKEN") from None
    read_shape(read_settings(folder, "config.json"))  # to refuse it before gigabytes are fetched
    weights = [file for file in wanted if file.rfilename.endswith(".safetensors")]
    for file in wanted:
        if file is not config_file and file not in weights:
            _fetch_small(name, file, folder.name)
    for file in weights:
        remote, path = _describe(name, file, folder.name), folder / file.rfilename
        _fetch_weights(name, remote, path, watch)
        with contextlib.suppress(OSError):  # a cache may be read-only
            _checksum_path(path).write_text(remote.checksum or "")
    return folder


def remove_download(name: str) -> Path | None:
    """Deletes every commit of that model, with the files that no other model shares. Returns where it was."""
    folder = _repo_folder(name)
    if not folder.exists():
        return None
    # The library's own deletion frees shared files too. It is given the folder, since its scan skips a damaged one.
    dataclasses.replace(hub.scan_cache_dir().delete_revisions(), repos=frozenset([folder])).execute()
    if folder.exists():  # the library only logs what it could not delete
        raise ModelError(f"{folder} could not be deleted; is another program using it?")
    return folder


def fetch_file(name: str, file: str, *, may_download: bool) -> Path:
    """One small file of a hub model. With one on disk, the hub is not asked."""
    if isinstance(kept := hub.try_to_load_from_cache(name, file), str):
        return Path(kept)
    if not may_download:
        raise FileNotFoundError(file)
    _prepare()
    return Path(hub.hf_hub_download(name, file, token=_token(), tqdm_class=_NoBar))


def _prepare() -> None:
    hub.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    if sys.platform == "win32":  # most accounts may make no links there, and Wine and Proton only pretend to
        constants.HF_HUB_DISABLE_SYMLINKS = True
    drop_unused_socks_proxies(constants.ENDPOINT)


def _token() -> bool | None:
    """One that `hf auth login` has saved is for the hub itself. A mirror gets only what is set beside its address."""
    is_paired = constants.ENDPOINT == "https://huggingface.co" or os.environ.get("HF_TOKEN")
    return None if is_paired else False


def _fetch_small(name: str, file: RepoSibling, revision: str | None) -> Path:
    get = functools.partial(
        hub.hf_hub_download, name, file.rfilename, revision=revision, token=_token(), tqdm_class=_NoBar
    )
    path = Path(get())
    is_whole = _describe(name, file, path.parent.name).matches(path, None)
    return path if is_whole else Path(get(force_download=True))


def _fetch_weights(name: str, remote: RemoteFile, path: Path, watch: Watcher) -> None:
    for left in _repo_folder(name).rglob("*.incomplete"):  # the library's own downloads, which it cannot continue
        with contextlib.suppress(OSError):
            if left.stat().st_mtime < time.time() - _ABANDONED_S:
                left.unlink()
    if remote.matches(path, watch):  # with no lock, so that a cache may be read-only
        return
    with locked(path, watch):
        if remote.matches(path, watch):
            return
        path.unlink(missing_ok=True)
        _take_from_other_commits(name, remote, path, watch)
        if not path.exists():
            download(remote, path, build_hf_headers(token=_token()), watch)


def _describe(name: str, file: RepoSibling, commit: str) -> RemoteFile:
    url = hub.hf_hub_url(name, file.rfilename, revision=commit)
    if file.lfs:
        return RemoteFile(url, file.lfs.size, file.lfs.sha256)
    if file.size is not None and file.blob_id:
        return RemoteFile(url, file.size, file.blob_id)
    head = hub.get_hf_file_metadata(url, token=_token(), timeout=_TIMEOUT_S)  # a mirror may list no more than the names
    if head.size is None:
        raise ModelError(f"the hub does not tell the size of {file.rfilename}")
    return RemoteFile(url, head.size, head.etag if re.fullmatch("[0-9a-f]{64}|[0-9a-f]{40}", head.etag or "") else None)


def _check_offline(folder: Path, watch: Watcher) -> None:
    """Against the checksums that the hub reported when it could last be reached."""
    for path in folder.glob("*.safetensors"):
        if _checksum_path(path).exists():
            remote = RemoteFile("", path.stat().st_size, _checksum_path(path).read_text() or None)
            if not remote.matches(path, watch):
                raise ModelError(f"its download {path} is damaged, and the hub cannot be reached to fetch it again")


def _checksum_path(weights: Path) -> Path:
    return weights.with_name(f"{weights.name}.tickmind-checksum")


def _repo_folder(name: str) -> Path:
    return Path(constants.HF_HUB_CACHE).expanduser().resolve() / repo_folder_name(repo_id=name, repo_type="model")


def _take_from_other_commits(name: str, remote: RemoteFile, path: Path, watch: Watcher) -> None:
    """A new commit seldom changes the weights, so an older one may hold all of them, or a part."""
    partial = remote.partial_path(path)
    for other in sorted(_repo_folder(name).glob("snapshots/*/*")):
        with contextlib.suppress(OSError):  # at worst it is downloaded again
            if other.name == partial.name:
                other.replace(partial)
            elif other.name.startswith(path.name) and other.name.endswith(PARTIAL):
                other.unlink()
            elif other.name == path.name and remote.checksum and not path.exists() and remote.matches(other, watch):
                path.hardlink_to(other.resolve())
    if path.exists():
        partial.unlink(missing_ok=True)
