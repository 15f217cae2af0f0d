"""Checkpoints from the hub. They are kept in its cache, which other programs share, and found only through its API."""

import contextlib
import dataclasses
import re
import sys
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import constants, errors
from huggingface_hub.hf_api import RepoSibling
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from tickmind.convert.checkpoint import read_settings
from tickmind.convert.download import PARTIAL, RemoteFile, download
from tickmind.convert.files import FILES, LICENCES
from tickmind.convert.lock import locked
from tickmind.convert.progress import Bar, Watcher
from tickmind.convert.shape import read_shape
from tickmind.errors import ModelError

_TIMEOUT_S = 20


class _NoBar(Bar):
    def __init__(self, **options: Any) -> None:
        super().__init__(watch=None, stage="downloading", **options)


def fetch(name: str, watch: Watcher, revision: str | None = None) -> Path:
    """The folder of a hub model, downloaded if need be. It is named for the commit, by default the latest."""
    hub.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    if sys.platform == "win32":  # most accounts may make no links there, and Wine and Proton only pretend to
        constants.HF_HUB_DISABLE_SYMLINKS = True
    try:
        listed = hub.model_info(name, revision=revision, files_metadata=True, timeout=_TIMEOUT_S).siblings or []
    except errors.RepositoryNotFoundError:
        raise ModelError("it was not found, neither as a folder nor on the hub") from None
    except Exception as error:  # offline, what was downloaded earlier will do
        config = hub.try_to_load_from_cache(name, "config.json", revision=revision)
        if not isinstance(config, str) or not any(Path(config).parent.glob("*.safetensors")):
            raise ModelError(f"it is not on this disk, and the hub cannot be reached or refuses it ({error})") from None
        return Path(config).parent
    wanted = [file for file in listed if any(fnmatch(file.rfilename, pattern) for pattern in (*FILES, *LICENCES))]
    if not any(file.rfilename == "config.json" for file in wanted):
        raise ModelError("the hub has no config.json for it; name the original model, not a conversion")
    try:
        folder = _fetch_small(name, "config.json", revision).parent
    except errors.GatedRepoError:
        raise ModelError("the hub gives it only to accounts that accepted its terms; set HF_TOKEN") from None
    read_shape(read_settings(folder, "config.json"))  # to refuse it before gigabytes are fetched
    weights = [file for file in wanted if file.rfilename.endswith(".safetensors")]
    for file in wanted:
        if file not in weights:
            _fetch_small(name, file.rfilename, folder.name)
    for file in weights:
        _fetch_weights(name, file, folder, watch)
    return folder


def remove_download(name: str) -> Path | None:
    """Deletes every commit of that model, with the files that no other model shares. Returns where it was."""
    if not (repo := _cached_repo(name)):
        return None
    # A copy of a model under another name has the same commits, so the deletion is shown this repository alone.
    cache = dataclasses.replace(hub.scan_cache_dir(), repos=frozenset([repo]))
    cache.delete_revisions(*(revision.commit_hash for revision in repo.revisions)).execute()
    if repo.repo_path.exists():  # the library only logs what it could not delete
        raise ModelError(f"{repo.repo_path} could not be deleted; is another program using it?")
    return repo.repo_path


def _fetch_small(name: str, file: str, revision: str | None) -> Path:
    return Path(hub.hf_hub_download(name, file, revision=revision, tqdm_class=_NoBar))


def _fetch_weights(name: str, file: RepoSibling, folder: Path, watch: Watcher) -> None:
    path, remote = folder / file.rfilename, _describe(name, file, folder.name)
    if remote.matches(path, watch):  # with no lock, so that a cache may be read-only
        return
    with locked(path, watch):
        if remote.matches(path, watch):
            return
        path.unlink(missing_ok=True)
        _take_from_other_commits(name, remote, path, watch)
        if not path.exists():
            download(remote, path, build_hf_headers(), watch)


def _describe(name: str, file: RepoSibling, commit: str) -> RemoteFile:
    url = hub.hf_hub_url(name, file.rfilename, revision=commit)
    if file.lfs:
        return RemoteFile(url, file.lfs.size, file.lfs.sha256)
    head = hub.get_hf_file_metadata(url, timeout=_TIMEOUT_S)  # a mirror may list no more than the names
    if head.size is None:
        raise ModelError(f"the hub does not tell the size of {file.rfilename}")
    return RemoteFile(url, head.size, head.etag if re.fullmatch("[0-9a-f]{64}", head.etag or "") else None)


def _take_from_other_commits(name: str, remote: RemoteFile, path: Path, watch: Watcher) -> None:
    """A new commit seldom changes the weights, so an older one may hold all of them, or a part."""
    repo, partial = _cached_repo(name), remote.partial_path(path)
    files = [file.file_path for revision in repo.revisions for file in revision.files] if repo else []
    for other in files:
        with contextlib.suppress(OSError):  # at worst it is downloaded again
            if other.name == partial.name:
                other.replace(partial)
            elif other.name.startswith(path.name) and other.name.endswith(PARTIAL):
                other.unlink()
            elif other.name == path.name and remote.sha256 and not path.exists() and remote.matches(other, watch):
                path.hardlink_to(other.resolve())
    if path.exists():
        partial.unlink(missing_ok=True)


def _cached_repo(name: str) -> hub.CachedRepoInfo | None:
    try:
        repos = hub.scan_cache_dir().repos
    except hub.CacheNotFound:
        return None
    return next((repo for repo in repos if (repo.repo_type, repo.repo_id) == ("model", name)), None)
