"""What the tests of the server and of its clients share."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest

from cases import ROOT, field
from tickmind.baking import blank_policy

TICKMIND = [sys.executable, "-m", "tickmind"]
STAND_IN = [sys.executable, str(Path(__file__).with_name("stand_in.py"))]
CONFORMANCE = ROOT / "clients" / "conformance"
LORE = Path(__file__).with_name("town.txt")


def need(tool):
    return shutil.which(tool) or pytest.skip(f"{tool} is not on the PATH")


def godot_preset(template="", include="", scene=None):
    """An export_presets.cfg with the one preset "game". With a scene, it exports only what that scene refers to."""
    selection = f'"scenes"\nexport_files=PackedStringArray("{scene}")' if scene else '"all_resources"'
    return f"""[preset.0]
name="game"
platform="Linux"
runnable=true
export_filter={selection}
include_filter="{include}"
exclude_filter=""
[preset.0.options]
custom_template/release="{template}"
binary_format/architecture="x86_64"
"""


@contextlib.contextmanager
def serving(*arguments, command=STAND_IN, **options):
    """A later `--port` or `--parent` among the arguments wins."""
    line = [*command, "serve", "--port", "0", "--parent", str(os.getpid()), *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://"), "the server did not start"
            yield SimpleNamespace(url=url, process=process)
        finally:
            process.kill()


def build_libraries(folder):
    """Folders that each hold a libtickmind.so: the stand-in, one that lacks a function, and one that is no library."""
    folders = {kind: Path(folder) / kind for kind in ("whole", "partial", "foreign")}
    for each in folders.values():
        each.mkdir()
    for kind, flags in ("whole", []), ("partial", ["-DWITHOUT_SEND"]):
        line = [need("gcc"), "-shared", "-fPIC", "-Wall", "-Werror", *flags, Path(__file__).with_name("stand_in.c")]
        subprocess.run([*line, "-o", folders[kind] / "libtickmind.so"], check=True)
    (folders["foreign"] / "libtickmind.so").write_bytes(b"MZ" + bytes(4096))
    return folders


def write_field_policy(folder):
    path = Path(folder) / "field.policy.json"
    path.write_bytes(msgspec.json.encode(blank_policy(field(max_error=0.2))))
    return path
