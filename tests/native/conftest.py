import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from cases import ROOT, SMALL
from native.library import Connection

LIBRARIES = {"linux": "libtickmind.so", "win32": "tickmind.dll", "darwin": "libtickmind.dylib"}


@pytest.fixture(scope="session")
def packaged(request, tmp_path_factory):
    """What `package --engine c` writes for the 135M model. TICKMIND_PACKAGED names one that was made elsewhere."""
    if given := os.environ.get("TICKMIND_PACKAGED"):
        return Path(given)
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux")
    system += "-arm64" * (platform.machine() == "aarch64")
    folder = tmp_path_factory.mktemp("packaged") / "мой game"
    line = [sys.executable, "-m", "tickmind", "package", "--engine", "c", "--platform", system, "-o", folder]
    line += ["--model", SMALL, "--lore", ROOT / "examples" / "elmsford.md"]
    cache = request.getfixturevalue("build_cache")
    subprocess.run(line, env=os.environ | {"TICKMIND_BUILD_CACHE": str(cache)}, check=True)
    return folder


@pytest.fixture(scope="session")
def open_native(packaged):
    """It has one thread, since two that wait for each other at the lowest priority crawl on a busy machine."""

    def connect(**options):
        return Connection(
            packaged / LIBRARIES[sys.platform], {"model": packaged / "model.gguf", "threads": 1} | options
        )

    return connect
