"""One game for each client, made by `tickmind package`, and played with no Python on PATH and no network.

A game, in packaged/, prints what happens as JSON pairs of a key and a text. Its last argument names the launch:

- `first` asks for the guard's ticket, orders goods in the words of an example, and saves.
- `second` waits for the guard's stored answer without asking, loads the save, and asks about the lore.
- `quit-loading` quits as soon as the library is open, and `quit-speaking` at the first word.

The model is too small to be right, so only what holds for any model is asserted.
TICKMIND_LIBRARY names a build to ship in place of the one that `package` would make.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest

from cases import ROOT, SMALL
from clients.engines import TICKMIND, godot_preset, need

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the games are for Linux"),
]

GAMES = Path(__file__).with_name("packaged")
LIMIT_S = 600  # the model has the lowest priority, so a busy machine starves it
QUESTION = "Who keeps the key of the crypt?"
GODOT_FILES = {
    "project.godot": """config_version=5
[application]
config/name="packaged"
run/main_scene="res://main.tscn"
run/max_fps=30
run/flush_stdout_on_print=true
[editor_plugins]
enabled=PackedStringArray("res://addons/tickmind/plugin.cfg")
""",
    "main.tscn": """[gd_scene format=3]
[ext_resource type="Script" path="res://game.gd" id="1"]
[node name="Game" type="Node"]
script = ExtResource("1")
""",
}


@pytest.fixture(scope="module")
def package(tmp_path_factory, build_cache):
    def package_for(engine):
        """Two of the guard's cells are baked, and the games ask about another."""
        project = tmp_path_factory.mktemp(engine) / "my gäme"
        line = [*TICKMIND, "package", "--engine", engine, "--platform", "linux", "--model", SMALL, "-o", project]
        line += ["--lore", ROOT / "examples" / "elmsford.md", "--max-cells", "2", GAMES / "guard.toml"]
        if library := os.environ.get("TICKMIND_LIBRARY"):
            line += ["--library", library]
        subprocess.run(line, env=os.environ | {"TICKMIND_BUILD_CACHE": str(build_cache)}, check=True)
        return project

    return package_for


@pytest.fixture(scope="module")
def godot(package, tmp_path_factory):
    editor, template = need("godot"), need("godot-template-release")
    project, home, shipped = package("godot"), tmp_path_factory.mktemp("editor"), tmp_path_factory.mktemp("shipped")
    shutil.copy(GAMES / "game.gd", project)
    for name, text in (GODOT_FILES | {"export_presets.cfg": godot_preset(template)}).items():
        (project / name).write_text(text, "utf-8")
    line = [editor, "--headless", "--path", project, "--export-release", "game", shipped / "game.x86_64"]
    subprocess.run(line, env={"HOME": home}, timeout=LIMIT_S, check=True)
    shutil.rmtree(project)
    return [shipped / "game.x86_64", "--headless", "--no-header", "--"], {}


@pytest.fixture(scope="module")
def unity(package):
    """Unity would find the library among the plugins by itself."""
    need("dotnet")
    project = package("unity")
    line = [sys.executable, ROOT / "clients" / "unity" / "build.py", project / "Build", GAMES / "Game.cs"]
    subprocess.run([*line, "--game", project / "Packages" / "com.tickmind.client"], check=True)
    arguments = [project / "Build" / "Game.dll", project / "Assets" / "StreamingAssets"]
    return arguments, {"LD_LIBRARY_PATH": project / "Assets" / "Plugins" / "tickmind" / "linux"}


@pytest.fixture(scope="module")
def mono(unity):
    arguments, variables = unity
    return [need("mono"), *arguments], variables


@pytest.fixture(scope="module")
def dotnet(unity):
    arguments, variables = unity
    return [need("dotnet"), *arguments], variables


@pytest.fixture(scope="module")
def gxx(package):
    compiler = [need("g++"), "-std=c++17", "-O0", "-fno-exceptions", "-fno-rtti"]
    probe = [*compiler, "-M", "-xc++", "-includerapidjson/document.h", os.devnull]
    if subprocess.run(probe, capture_output=True, check=False).returncode:
        pytest.skip("RapidJSON is not installed")
    plugin = package("unreal") / "Plugins" / "Tickmind"
    module = plugin / "Source" / "Tickmind"
    core = [f"-include{source}" for source in sorted((module / "Private" / "Core").glob("*.cpp"))]  # as one unit
    line = [*compiler, f"-I{module / 'Public'}", *core, GAMES / "game.cpp", "-ldl", "-o", plugin / "game"]
    subprocess.run(line, check=True)
    return [plugin / "game", plugin], {}


@pytest.fixture(scope="module")
def offline():
    """What to put before a command to give it a network of its own, or nothing where that is not permitted."""
    if unshare := shutil.which("unshare"):
        for prefix in [unshare, "-n"], [unshare, "-rn"]:
            if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode == 0:
                return prefix
    return []


@pytest.fixture(scope="module", params=["godot", "mono", "dotnet", "gxx"])
def play(request, offline):
    command, variables = request.getfixturevalue(request.param)

    def play_in(home, launch):
        """The texts of each key. The game must end well, and neither it nor the library may print anything else."""
        environment = variables | {"PATH": home, "HOME": home, "LANG": "C.UTF-8"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        run = subprocess.run([*offline, *command, launch], cwd=home, env=environment, timeout=LIMIT_S, **pipes)
        print(run.stdout)
        assert run.returncode == 0
        told = defaultdict(list)
        for line in run.stdout.splitlines():
            assert line.startswith('["')
            key, text = json.loads(line)
            told[key].append(text)
        return told

    return play_in


@pytest.fixture(scope="module")
def launches(play, tmp_path_factory):
    home = tmp_path_factory.mktemp("plåyer")
    return SimpleNamespace(first=play(home, "first"), second=play(home, "second"))


def test_the_model_answers_a_ticket_for_a_cell_that_was_not_baked(launches):
    first = launches.first
    assert (first["before"], first["status"], first["ticket"]) == (["fallback"], ["ready"], ["model"])
    assert first["action"] in (["alarm"], ["watch"])


def test_the_second_launch_has_that_answer_without_asking(launches):
    assert launches.second["action"] == launches.first["action"]


def test_the_shopkeeper_streams_the_words_of_the_model(launches):
    for told in launches.first, launches.second:
        assert told["speaker"] == ["model"]
        assert told["token"]
        assert told["said"] == ["".join(told["token"])]


def test_the_shopkeeper_is_shown_the_packaged_lore(launches):
    assert re.search("elmsford.*crypt", launches.second["lore"][0])


def test_a_sale_is_legal_and_runs_once_at_most(launches):
    sales = launches.first["ran"]
    assert launches.first["result"] == sales
    assert all(re.fullmatch(r"You sold ([1-9]|1\d|20) (potion|rope)\.", sale) for sale in sales)


def test_a_loaded_conversation_goes_on_from_the_save(launches):
    first, second = (json.loads(told["saved"][0])["messages"] for told in (launches.first, launches.second))
    assert {"Two ropes, please.", *launches.first["said"]} <= {message["content"] for message in first}
    assert second[:-2] == first
    assert [message["content"] for message in second[-2:]] == [QUESTION, *launches.second["said"]]


def test_the_game_quits_cleanly_while_the_model_loads(play, tmp_path):
    assert play(tmp_path, "quit-loading") == {"before": ["fallback"]}


def test_the_game_quits_cleanly_while_the_model_speaks(play, tmp_path):
    told = play(tmp_path, "quit-speaking")
    assert told["status"] == ["ready"]
    assert told["token"]
