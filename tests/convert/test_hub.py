"""Downloads, with the real huggingface_hub and real child processes, from a scripted hub on loopback."""

import hashlib
import http.server
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import tickmind as tm
from cases import model_stats, until
from tickmind.convert.download import RemoteFile, download
from tickmind.convert.lock import locked

NAME, WEIGHTS = "someone/tiny", "model.safetensors"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Hub(http.server.ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {path.name: path.read_bytes() for path in folder.iterdir()}
        self.weights, self.commit = self.files[WEIGHTS], "a" * 40
        self.lists_hashes = self.takes_ranges = True
        self.ranges = []
        """Where each download of the weights began."""
        self.most_bytes = None
        """Of the weights in one answer. Then the connection is held until `released`, and dropped."""
        self.released = threading.Event()
        self.authorizations = set()

    def listing(self):
        siblings = [{"rfilename": name} for name in self.files if name != WEIGHTS]
        lfs = {"size": len(self.weights), "sha256": sha256(self.weights), "pointerSize": 1}
        siblings.append({"rfilename": WEIGHTS, "lfs": lfs if self.lists_hashes else None})
        return json.dumps({"id": NAME, "sha": self.commit, "siblings": siblings}).encode()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        hub, name = self.server, self.path.rpartition("/")[2]
        hub.authorizations.add(self.headers.get("Authorization"))
        content = hub.listing() if self.path.startswith("/api/models/") else hub.files.get(name)
        if content is None:
            return self.send_error(404)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.takes_ranges else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content) - start))
        self.send_header("ETag", f'"{sha256(hub.weights if name == WEIGHTS else content)}"')
        self.send_header("X-Repo-Commit", hub.commit)
        self.end_headers()
        if self.command == "HEAD":
            return None
        if name != WEIGHTS:
            return self.wfile.write(content)
        hub.ranges.append(start)
        self.wfile.write(content[start:][: hub.most_bytes])
        return hub.most_bytes and hub.released.wait(90)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    with Hub(tiny) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("TICKMIND_CACHE", str(tmp_path / "built"))
        monkeypatch.delenv("HF_HUB_DISABLE_XET", raising=False)
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "hub"


def python(*arguments):
    """The hub's library reads its variables as it is imported, so each use of it needs a process."""
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def fetch():
    return Path(python("-c", f"from tickmind.convert.hub import fetch; print(fetch({NAME!r}, lambda *_: None))"))


def download_as_xet_does(name, cache):
    """The library's own download, and then its own move of the blob to a store where it has another hash's name."""
    pytest.importorskip("huggingface_hub.utils._shared_blobs")
    script = f"""
import pathlib, sys, huggingface_hub as hub
from huggingface_hub.utils._shared_blobs import publish_blob_to_shared_store as publish
hub.constants.HF_HUB_DISABLE_SYMLINKS = sys.platform == "win32"
path = pathlib.Path(hub.hf_hub_download({name!r}, {WEIGHTS!r}))
if path.is_symlink():
    publish(blob_path=path.resolve(), xet_hash="e" * 64, cache_dir=sys.argv[1], expected_size=path.stat().st_size)
print(path)
"""
    path = Path(python("-c", script, cache))
    assert path.resolve().name in ("e" * 64, WEIGHTS)  # the second on Windows, where links need a privilege
    return path


def large_files(folder):
    return [path for path in folder.rglob("*") if not path.is_symlink() and path.stat().st_size > 3_000_000]


def parts(folder):
    return [path.stat().st_size for path in folder.rglob("*partial")]


def test_blob_named_by_another_hash_is_used_and_removed_unless_another_model_shares_it(hub, cache):
    download_as_xet_does(NAME, cache)
    (abandoned := next(cache.glob("models*/blobs")) / "old.incomplete").touch()
    os.utime(abandoned, (1, 1))
    assert (fetch() / WEIGHTS).read_bytes() == hub.weights
    assert (hub.ranges, abandoned.exists()) == ([0], False)
    copy = download_as_xet_does("someone/copy", cache)
    python("-m", "tickmind", "models", "remove", NAME, "--download")
    assert copy.read_bytes() == hub.weights
    python("-m", "tickmind", "models", "remove", "someone/copy", "--download")
    assert large_files(cache) == []


@pytest.mark.parametrize("lists_hashes", [True, False])
def test_damaged_file_in_the_cache_is_downloaded_again(hub, lists_hashes):
    hub.lists_hashes = lists_hashes
    folder, names = fetch(), (WEIGHTS, "config.json", "tokenizer.json")
    for name in names:
        (folder / name).write_bytes(hub.files[name][::-1])
    assert fetch() == folder
    assert [(folder / name).read_bytes() == hub.files[name] for name in names] == [True] * 3


def test_damaged_weights_are_refused_offline_and_a_damaged_cache_can_be_removed(hub, cache, monkeypatch):
    folder = fetch()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert fetch() == folder
    (folder / WEIGHTS).write_bytes(hub.weights[::-1])
    with pytest.raises(AssertionError, match="is damaged, and the hub cannot be reached"):
        fetch()
    next(cache.rglob("main")).write_text("f" * 40)
    python("-m", "tickmind", "models", "remove", NAME, "--download")
    assert large_files(cache) == []


def test_download_that_was_quit_goes_on_at_the_next_launch_even_in_a_new_commit(hub, cache):
    hub.most_bytes = 2_000_000
    with tm.Mind(NAME) as mind:
        until(lambda: parts(cache) == [2_000_000] and model_stats(mind)["stage"] == "downloading", mind)
    hub.most_bytes, hub.commit = None, "b" * 40
    with tm.Mind(NAME) as mind:
        assert mind.wait()
    assert (hub.ranges, parts(cache), len(large_files(cache))) == ([0, 2_000_000], [], 1)
    hub.commit = "c" * 40
    assert ((fetch() / WEIGHTS).read_bytes(), len(hub.ranges)) == (hub.weights, 2)


def test_unfinished_download_is_removed_too(hub, cache):
    hub.most_bytes = 4_000_000
    with tm.Mind(NAME):
        until(lambda: parts(cache) == [4_000_000])
    python("-m", "tickmind", "models", "remove", NAME, "--download")
    assert large_files(cache) == []


@pytest.fixture
def remote(hub):
    return RemoteFile(f"{hub.url}/{WEIGHTS}", len(hub.weights), sha256(hub.weights))


@pytest.fixture
def path(tmp_path):
    return tmp_path / WEIGHTS


def test_connection_that_keeps_dropping_costs_no_byte_twice(hub, remote, path):
    hub.most_bytes, steps = 500_000, []
    hub.released.set()
    download(remote, path, {}, lambda *step: steps.append(step))
    assert (path.read_bytes(), hub.ranges) == (hub.weights, list(range(0, len(hub.weights), 500_000)))
    shares = [share for stage, share in steps if stage == "downloading"]
    assert (shares == sorted(shares), shares[-1]) == (True, 1)


@pytest.mark.parametrize("fault", ["no ranges", "spoiled", "too long"])
def test_part_that_cannot_be_continued_is_replaced(hub, remote, path, fault):
    hub.takes_ranges = fault != "no ranges"
    part = {"no ranges": hub.weights[:1000], "spoiled": bytes(1000), "too long": hub.weights + b"more"}[fault]
    remote.partial_path(path).write_bytes(part)
    download(remote, path, {}, lambda *_: None)
    assert (path.read_bytes(), parts(path.parent)) == (hub.weights, [])


def test_wrong_bytes_are_named_and_never_kept(hub, remote, path):
    hub.files[WEIGHTS] = hub.weights[::-1]
    with pytest.raises(tm.TickmindError, match="damaged"):
        download(remote, path, {}, lambda *_: None)
    assert list(path.parent.iterdir()) == []


def test_full_disk_is_named_before_the_download(hub, remote, path):
    with pytest.raises(tm.TickmindError, match=r"needs 1000000\.0 GB more.*HF_HOME"):
        download(remote._replace(size_bytes=10**15), path, {}, lambda *_: None)
    assert hub.ranges == []


@pytest.mark.slow
def test_server_that_keeps_refusing_is_named_and_the_part_is_kept(hub, remote, path):
    remote.partial_path(path).write_bytes(hub.files.pop(WEIGHTS)[: remote.size_bytes // 2])
    with pytest.raises(tm.TickmindError, match=r"stopped at 50% \(the server answered 404\)"):
        download(remote, path, {}, lambda *_: None)
    assert parts(path.parent) == [remote.size_bytes // 2]


def test_waiting_for_another_download_is_reported_as_progress(path):
    with locked(path, pytest.fail), pytest.raises(SystemExit, match="waiting"):
        locked(path, lambda stage, _: sys.exit(stage)).__enter__()


@pytest.mark.parametrize(("variable", "sent"), [("", None), ("hf_paired", "Bearer hf_paired")])
def test_mirror_gets_the_token_that_is_set_beside_it_and_never_the_saved_one(
    hub, tmp_path, monkeypatch, variable, sent
):
    (saved := tmp_path / "token").write_text("hf_saved")
    monkeypatch.setenv("HF_TOKEN_PATH", str(saved))
    monkeypatch.setenv("HF_TOKEN", variable)
    monkeypatch.delenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", raising=False)
    fetch()
    assert hub.authorizations | {None} == {sent, None}
