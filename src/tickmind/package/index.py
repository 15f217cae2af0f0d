"""Downloads from the package index that pip is set to use.

`pip download` would do, but it runs a source package's build script, which wants a compiler.
"""

import ast
import hashlib
import os
import subprocess
import sys
from pathlib import Path

from tickmind.errors import PackageError
from tickmind.files import whole_file
from tickmind.package.cache import build_cache
from tickmind.package.progress import bar

_TIMEOUT_S = 180


def download(project: str, file: str, sha256: str) -> Path:
    """Returns that file of that project, once its hash is checked. A copy in the cache is used first."""
    path = build_cache() / "downloads" / file
    if path.is_file() and _hash(path) == sha256:
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path) as partial:
        try:
            _fetch(project, file, partial)
        except (OSError, ValueError) as error:
            raise PackageError(
                f"{file} cannot be downloaded: {error}. "
                f"Check the network and pip's index-url, or put the file into {path.parent}"
            ) from None
        if (found := _hash(partial)) != sha256:
            raise PackageError(f"the index sent a {file} whose SHA-256 is {found}; expected {sha256}")
    return path


def _fetch(project: str, file: str, path: Path) -> None:
    import pypi_simple

    settings = _pip_settings()
    index = os.environ.get("UV_DEFAULT_INDEX") or settings.get("index-url") or pypi_simple.PYPI_SIMPLE_ENDPOINT
    with pypi_simple.PyPISimple(index) as client:
        client.s.verify = settings.get("cert", True)
        if proxy := settings.get("proxy"):
            client.s.proxies = {"http": proxy, "https": proxy}
        try:
            listed = client.get_project_page(project, timeout=_TIMEOUT_S).packages
        except pypi_simple.NoSuchProjectError:
            listed = []
        url = next((each.url for each in listed if each.filename == file), None)
        if url is None:
            raise ValueError("the index does not list it")
        with client.s.get(url, stream=True, timeout=_TIMEOUT_S) as response, path.open("wb") as written:
            response.raise_for_status()
            size_bytes = int(response.headers.get("Content-Length", 0))
            with bar(f"downloading {file}", total=size_bytes, unit="B", unit_scale=True) as progress:
                for piece in response.iter_content(1 << 20):
                    progress.update(written.write(piece))


def _pip_settings() -> dict[str, str]:
    listed = subprocess.run([sys.executable, "-m", "pip", "config", "list"], capture_output=True, text=True).stdout
    values = dict(line.split("=", 1) for line in listed.splitlines() if "=" in line)
    return {
        name.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")
        for name, value in values.items()
        if name.startswith(section)
    }


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
