"""The command, with a GGUF file and libraries that only look the part."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import pytest
from click.testing import CliRunner

import tickmind as tm
from cases import ROOT
from tickmind.cli import main
from tickmind.package.platforms import PLATFORMS

KEEPER = ROOT / "examples" / "keeper.toml"
GAME = Path("my gäme")


def write_gguf(path, template="{{ messages }}", licence="apache-2.0"):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_license(licence)
    if template:
        writer.add_chat_template(template)
    writer.add_tensor("weights", np.ones((64, 64), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TICKMIND_BUILD_CACHE", str(tmp_path / "cache"))
    write_gguf("small.gguf")
    for platform in PLATFORMS.values():
        module = platform.library.replace("tickmind", "tickmind-cpu")
        for name in f"bin/{platform.library}", f"bin/{module}", "licences/llama.cpp.txt":
            (path := Path(platform.name, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(name)


def package(*more, engine="godot", platform="linux"):
    line = ["package", "--engine", engine, "--platform", platform, "--library", platform, "--model", "small.gguf"]
    line += ["--no-embedder", "--max-cells", "0", "-o", GAME, *more]
    return CliRunner().invoke(main, list(map(str, line)), catch_exceptions=False)


def files():
    return {path.relative_to(GAME).as_posix(): path.read_bytes() for path in GAME.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("engine", "data", "library", "client"),
    [
        ("godot", "tickmind/", "addons/tickmind/native/windows/", "addons/tickmind/plugin.cfg"),
        (
            "unity",
            "Assets/StreamingAssets/tickmind/",
            "Assets/Plugins/tickmind/windows/",
            "Packages/com.tickmind.client/package.json",
        ),
        (
            "unreal",
            "Plugins/Tickmind/Data/",
            "Plugins/Tickmind/Binaries/ThirdParty/Win64/",
            "Plugins/Tickmind/Tickmind.uplugin",
        ),
        ("c", "", "", "tickmind.h"),
    ],
)
def test_each_engine_gets_its_own_layout(engine, data, library, client):
    lore = ROOT / "examples" / "elmsford.md"
    assert package(KEEPER, "--lore", lore, engine=engine, platform="windows").exit_code == 0
    licences = "llama.cpp.txt", "tickmind.txt", "glin-profanity.txt", "model/Apache-2.0.txt"
    names = "model.gguf", "lore/elmsford.md", *(f"licences/{name}" for name in licences)
    expected = {client, f"{library}tickmind.dll", f"{library}tickmind-cpu.dll", *(data + name for name in names)}
    assert expected - set(files()) == set()
    assert tm.Policy.load(GAME / f"{data}keeper.policy.json").decision.name == "keeper"


def test_second_platform_joins_the_first_and_keeps_its_policies():
    package(KEEPER)
    first = files()
    package(platform="windows")
    extension = files()["addons/tickmind/native/tickmind.gdextension"].decode()
    assert set(first) < set(files())
    assert 'linux.x86_64 = {"res://addons/tickmind/native/linux/libtickmind-cpu.so": ""}' in extension
    assert 'windows.x86_64 = "res://addons/tickmind/native/windows/tickmind.dll"' in extension


def test_module_that_a_new_build_lacks_is_removed_and_unlisted():
    package()
    Path("linux/bin/libtickmind-cpu.so").unlink()
    package()
    assert [name for name, content in files().items() if b"tickmind-cpu" in content] == []


def test_named_model_bakes_for_a_gguf_file_and_only_once(tiny, caplog):
    Path("d.toml").write_text(KEEPER.read_text().replace('fallback = "stay"', 'fallback = "stay"\nread = false'))
    for platform in "linux", "macos":
        assert package("d.toml", "--max-cells", 100, "--bake-model", tiny, platform=platform).exit_code == 0
    assert json.loads(files()["tickmind/keeper.policy.json"])["table"]
    assert caplog.messages.count("tickmind: baking keeper") == 1


def test_gguf_file_needs_no_binding_to_be_packaged(monkeypatch, warnings):
    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    assert package(KEEPER, "--max-cells", 100).exit_code == 0
    assert "--bake-model" in warnings()[0]


def test_baked_policy_is_shipped_as_it_is():
    package(policy := ROOT / "examples" / "keeper.policy.json")
    assert files()["tickmind/keeper.policy.json"] == policy.read_bytes()


def test_lore_is_shipped_in_utf8_with_its_folders():
    Path("world/north").mkdir(parents=True)
    Path("world/north/inn.md").write_text("The café is shut.", "utf-16")
    package("--lore", "world")
    assert files()["tickmind/lore/north/inn.md"] == "The café is shut.".encode()


def test_model_without_its_licence_is_warned_of(warnings):
    write_gguf("small.gguf", licence="llama3")
    package()
    assert "no licence file" in warnings()[0]
    Path("LICENSE").write_text("terms")
    package()
    assert (files()["tickmind/licences/model/LICENSE"], len(warnings())) == (b"terms", 1)


@pytest.mark.parametrize(
    ("spoil", "more", "cause"),
    [
        (lambda: Path("small.gguf").unlink(), (), "no such file"),
        (lambda: Path("small.gguf").write_bytes(b""), (), "not a whole GGUF"),
        (lambda: Path("small.gguf").write_bytes(b"<html>" * 99), (), "not a whole GGUF"),
        (lambda: Path("small.gguf").write_bytes(Path("small.gguf").read_bytes()[:-99]), (), "not a whole GGUF"),
        (lambda: write_gguf("small.gguf", template=None), (), "no chat template"),
        (lambda: Path("linux/bin/libtickmind.so").unlink(), (), "not a build for linux"),
        (lambda: None, ("--platform", "windows"), "give one --platform"),
        (lambda: None, ("--engine", "c", "--platform", "linux-arm64"), "have one name"),
        (lambda: None, (KEEPER, KEEPER), "two decisions"),
        (lambda: Path("d.toml").write_text(KEEPER.read_text().replace('"keeper"', '"../k"')), ("d.toml",), "a file"),
        (lambda: Path("d.json").write_text("{}"), ("d.json",), "cannot be read as a policy"),
        (lambda: Path("a.md").write_bytes(bytes(99)), ("--lore", "a.md"), "a.md cannot be read"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(spoil, more, cause):
    spoil()
    result = package(*more)
    assert (result.exit_code > 0, GAME.exists()) == (True, False)
    assert cause in result.stderr
