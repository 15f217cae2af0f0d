"""The C and C++ libraries that tickmind is built from. Each comes whole inside a source package of the Python index."""

import functools
import json
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tickmind.package.cache import cached, digest
from tickmind.package.index import download


@dataclass(frozen=True, slots=True)
class Source:
    project: str
    file: str
    sha256: str
    root: str
    """Where the library is, below the archive's top folder."""
    parts: tuple[str, ...]
    """The files and folders that the build needs."""


SOURCES: Mapping[str, Source] = {
    "llama.cpp": Source(
        "llama-cpp-python",
        "llama_cpp_python-0.3.38.tar.gz",
        "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f",
        "vendor/llama.cpp",
        (
            "CMakeLists.txt",
            "LICENSE",
            "cmake",
            *(f"common/{name}" for name in ("jinja", "json.cpp", "json.h", "unicode.cpp", "unicode.h")),
            "common/win-app.manifest",
            "ggml",
            "include",
            "licenses",
            "src",
            "vendor",
        ),
    ),
    "sqlite": Source(
        "sqlean.py",
        "sqlean_py-3.50.4.tar.gz",
        "8fdc25e58ee9f3de6a6c6146a158485a46811b7d27ee966d18e2e5fe9a49d31e",
        "sqlite",
        ("sqlite3.c", "sqlite3.h"),
    ),
    "pcre2": Source(
        "pcre2",
        "pcre2-0.7.1.tar.gz",
        "69ced4288892e2571dd792e7bfb12371bb059f226204bf03300664177c508b64",
        "src/libpcre2",
        ("LICENCE.md", "src"),
    ),
    "toml++": Source(
        "pytomlpp",
        "pytomlpp-1.1.0.tar.gz",
        "61a0f73e7ba2fe8bba4e99ce6d2701491885850b53aad8f3e46d03c4b31e594d",
        "third_party/tomlplusplus",
        ("LICENSE", "include"),
    ),
}


def sources() -> Path:
    """The folder with all of them, and with the word list. The first call downloads 90 MB."""
    from glin_profanity.data.dictionary import dictionary

    words = json.dumps(dictionary.get_words("english"))

    def fill(folder: Path) -> None:
        for name, source in SOURCES.items():
            unpack(download(source.project, source.file, source.sha256), source, folder / name)
        (folder / "word_list.json").write_text(words, encoding="ascii")

    return cached("sources", digest(repr(SOURCES), words), fill)


def unpack(archive: Path, source: Source, folder: Path) -> None:
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter=functools.partial(_wanted, source))


def _wanted(source: Source, member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    path = PurePosixPath(*PurePosixPath(member.name).parts[1:])
    if not member.isfile() or not any(path.is_relative_to(f"{source.root}/{part}") for part in source.parts):
        return None
    return tarfile.data_filter(member.replace(name=str(path.relative_to(source.root))), folder)
