import functools
import hashlib
import io
import sys
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tickmind.errors import PackageError
from tickmind.package import tools
from tickmind.package.cache import cached
from tickmind.package.index import download
from tickmind.package.sources import Source, unpack

FILE, CONTENT = "thing-1.0.tar.gz", b"an archive"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def _cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TICKMIND_BUILD_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def listed(tmp_path, monkeypatch):
    """The one file of an index that pip is set to use."""
    pytest.importorskip("pypi_simple")
    pytest.importorskip("pip")
    (folder := tmp_path / "simple" / "thing").mkdir(parents=True)
    (folder / FILE).write_bytes(CONTENT)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.delenv("UV_DEFAULT_INDEX", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}/simple")
        yield folder / FILE
        server.shutdown()


def test_file_comes_from_pips_index_and_then_from_the_cache(listed):
    assert download("thing", FILE, SHA256).read_bytes() == CONTENT
    listed.unlink()
    assert download("thing", FILE, SHA256).read_bytes() == CONTENT


def test_file_with_another_hash_is_refused_and_not_kept(listed, tmp_path):
    listed.write_bytes(b"something else")
    with pytest.raises(PackageError, match="SHA-256"):
        download("thing", FILE, SHA256)
    assert list((tmp_path / "cache" / "downloads").iterdir()) == []


def test_missing_file_says_where_to_put_it_by_hand(listed):
    with pytest.raises(PackageError, match=r"does not list it.*downloads"):
        download("other", FILE, SHA256)


def test_only_plain_files_of_the_named_parts_are_unpacked(tmp_path):
    def pack(*names):
        with tarfile.open(archive := tmp_path / "a.tar", "w") as packed:
            for name in names:
                packed.addfile(tarfile.TarInfo(f"top/{name}"), io.BytesIO())
            link = tarfile.TarInfo("top/lib/src/link")
            link.type, link.linkname = tarfile.SYMTYPE, "a.c"
            packed.addfile(link)
        return archive

    source, folder = Source("", "", "", "lib", ("src",)), tmp_path / "out"
    unpack(pack("lib/src/a.c", "lib/docs/a.md", "setup.py"), source, folder)
    assert [path.name for path in folder.rglob("*")] == ["src", "a.c"]
    with pytest.raises(tarfile.OutsideDestinationError):
        unpack(pack("lib/src/../../escaped"), source, folder)


def test_failed_build_names_its_cause_and_is_not_cached(tmp_path):
    program = "print('[1/2] error.c'); print('a.c:1: error: no such thing'); print('noise\\n' * 99); exit(1)"

    def fill(folder):
        (folder / "half").touch()
        tools.run("compiling", [sys.executable, "-c", program], tmp_path / "log")

    with pytest.raises(PackageError, match=r"compiling failed:\n  a\.c:1: error: no such thing"):
        cached("thing", "key", fill)
    assert list(cached("thing", "key", lambda _: None).iterdir()) == []
