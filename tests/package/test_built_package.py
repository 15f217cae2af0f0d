"""The real build. It uses the machine's own build cache, which every test that needs the library shares."""

import os
import platform
import re
import subprocess
import sys

import gguf
import pytest

from cases import ROOT, SMALL
from clients.engines import need

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="it reads ELF files")]

PLATFORM = "linux-arm64" if platform.machine() == "aarch64" else "linux"
SYSTEM_LIBRARIES = r"lib(c|m|dl|pthread|rt)\.so\.\d|ld-linux.*"
SCRIPT = """extends SceneTree

func _init() -> void:
	var native := TickmindNative.new()
	assert(native.poll() == "")
	assert(native.open(JSON.stringify({"model": "no such módel.gguf"})))
	var message := ""
	while not "módel" in message:
		message = native.call("poll")
		OS.delay_msec(1)
	native.send("not JSON")
	while not '"error"' in native.poll():
		OS.delay_msec(1)
	native = null
	print("passed")
	quit()
"""


@pytest.fixture(scope="module")
def game(tmp_path_factory, build_cache):
    """Packaged with nothing on PATH."""
    folder = tmp_path_factory.mktemp("built") / "my game"
    line = [sys.executable, "-m", "tickmind", "package", "--engine", "godot", "--platform", PLATFORM, "-o", folder]
    line += ["--model", SMALL, ROOT / "examples" / "keeper.toml"]
    subprocess.run(line, env=os.environ | {"PATH": str(folder), "TICKMIND_BUILD_CACHE": str(build_cache)}, check=True)
    return folder


@pytest.fixture(scope="module")
def libraries(game):
    return list((game / "addons" / "tickmind" / "native" / PLATFORM).iterdir())


def test_libraries_and_embedder_are_within_their_size(game, libraries):
    assert sum(path.stat().st_size for path in (*libraries, game / "tickmind" / "embedder.bin")) < 25e6


def test_models_are_a_q4_k_m_and_a_mean_pooling_bert(game):
    model, embedder = (gguf.GGUFReader(game / "tickmind" / name).fields for name in ("model.gguf", "embedder.bin"))
    assert model["general.file_type"].contents() == gguf.LlamaFileType.MOSTLY_Q4_K_M
    assert embedder["bert.pooling_type"].contents() == gguf.PoolingType.MEAN


def test_libraries_need_only_an_old_c_library(libraries):
    for library in libraries:
        headers = subprocess.check_output([need("objdump"), "-p", library], text=True)
        assert all(re.fullmatch(SYSTEM_LIBRARIES, name) for name in re.findall(r"NEEDED +(\S+)", headers))
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 27


def test_libraries_export_only_their_entry_points(libraries):
    for library in libraries:
        symbols = subprocess.check_output([need("nm"), "-D", "--defined-only", "-j", library], text=True).split()
        if library.name == "libtickmind.so":
            assert symbols == [f"tickmind_{name}" for name in ("close", "godot_init", "open", "poll", "send")]
        else:
            assert symbols == ["ggml_backend_init", "ggml_backend_score"]


def test_godot_loads_the_extension_and_passes_text_both_ways(game, tmp_path):
    (game / "project.godot").write_text("config_version=5\n")
    (game / "try.gd").write_text(SCRIPT, "utf-8")
    (game / ".godot").mkdir()
    (game / ".godot" / "extension_list.cfg").write_text("res://addons/tickmind/native/tickmind.gdextension\n")
    line = [need("godot"), "--headless", "--path", game, "--script", "try.gd"]
    assert "passed" in subprocess.check_output(line, env=os.environ | {"HOME": str(tmp_path)}, text=True, timeout=150)
