"""A game that is exported with Godot's release template, and run away from its project."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from cases import ROOT
from clients.engines import CONFORMANCE, STAND_IN, godot_preset, need

pytestmark = pytest.mark.slow

SETTINGS = """
config_version=5
[application]
config/name="exported"
run/main_scene="res://main.tscn"
run/max_fps=60
[editor_plugins]
enabled=PackedStringArray("res://addons/tickmind/plugin.cfg")
"""
WEIGHTS = bytes(range(251)) * 10_000  # more than two of the chunks that are copied
SCENE = """[gd_scene format=3]
[ext_resource type="Script" path="res://main.gd" id="1"]
[node name="Main" type="Node"]
script = ExtResource("1")
"""
# Runs the manual's first script with the given server, until the character has spoken.
MAIN = """extends Node

func _ready() -> void:
	if OS.get_cmdline_user_args().is_empty():
		add_child(load("res://unconfigured.gd").new())
		return
	var game: Node = load("res://first_use.gd").new()
	var mind := Tickmind.new()
	mind.name = "Tickmind"
	var properties: Dictionary = JSON.parse_string(OS.get_cmdline_user_args()[0])
	for property: String in properties:
		mind.set(property, PackedStringArray(properties[property]))
	game.add_child(mind)
	add_child(game)
	var reply: TickmindReply = await mind.reply_finished
	print(JSON.stringify(mind.model_status.merged({"said": reply.text.strip_edges()})))
	get_tree().quit()
"""
# Sets nothing up, as a packaged game need not.
UNCONFIGURED = """extends Node

func _ready() -> void:
	var mind := Tickmind.new()
	add_child(mind)
	await mind.model_status_changed
	var action := mind.decide(&"guard", {"distance": 15, "armed": true}).action
	var packed := DirAccess.get_files_at("res://tickmind") + DirAccess.get_directories_at("res://tickmind")
	print(JSON.stringify(mind.model_status.merged({"action": action, "packed": packed})))
	get_tree().quit()
"""
LOOSE = {"model.gguf": WEIGHTS, "embedder.bin": b"vectors", "lore/town/mill.json": b'"It burned down."'}
# Like a frozen server, it needs a file in its own folder. It notes its arguments in the home folder.
PROGRAM = '#!/bin/sh\nprintf "%s\\n" "$@" >"$HOME/arguments"\n. "$(dirname "$0")/_internal/start"\n'
PACKED = {
    "server_command": ["res://server/tickmind"],
    "server_arguments": ["res://decisions/keeper.toml", "--store=user://learned.db", "--model", "res://model"],
}


def environment(home):
    return os.environ | {"HOME": str(home)} | {f"XDG_{kind}_HOME": str(home) for kind in ("CONFIG", "DATA", "CACHE")}


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    godot, template = need("godot"), need("godot-template-release")
    home, project, shipped = map(tmp_path_factory.mktemp, ("editor", "project", "shipped"))
    shutil.copytree(ROOT / "clients" / "godot" / "addons", project / "addons")
    files = {
        "project.godot": SETTINGS,
        "export_presets.cfg": godot_preset(template, include="model/*, server/*, tickmind/*"),
        "main.tscn": SCENE,
        "main.gd": MAIN,
        "unconfigured.gd": UNCONFIGURED,
        "tickmind/guard.policy.json": (CONFORMANCE / "guard.policy.json").read_bytes(),
        **{f"tickmind/{name}": content for name, content in LOOSE.items()},
        "first_use.gd": re.findall(r"```gdscript\n(.*?)```", (ROOT / "docs" / "godot.md").read_text("utf-8"), re.S)[0],
        "keeper.policy.json": (ROOT / "examples" / "keeper.policy.json").read_bytes(),
        "decisions/keeper.toml": (ROOT / "examples" / "keeper.toml").read_bytes(),
        "model/part one/weights": WEIGHTS,
        "server/tickmind": PROGRAM,
        "server/_internal/start": f'exec {shlex.join(STAND_IN)} "$@"\n',
    }
    for name, content in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(content.encode() if isinstance(content, str) else content)
    line = [godot, "--headless", "--path", project, "--export-release", "game", shipped / "game.x86_64"]
    subprocess.run(line, env=environment(home), timeout=150, check=True)
    shutil.rmtree(project)
    return shipped / "game.x86_64"


def play(game, home, properties, **variables):
    """The model's status at the end, and what the character said."""
    line = [game, "--headless", *([] if properties is None else ["--", json.dumps(properties)])]
    options = {"env": environment(home) | variables, "cwd": home, "encoding": "utf-8", "timeout": 150}
    return json.loads(subprocess.check_output(line, **options).splitlines()[-1])


def arguments(home):
    """Those after `serve --port 0 --parent PID`."""
    return (home / "arguments").read_text().splitlines()[5:]


def test_the_model_lies_beside_the_game_and_the_policies_answer_without_the_library(game, tmp_path):
    beside = game.parent / "tickmind"
    assert {str(path.relative_to(beside)): path.read_bytes() for path in beside.rglob("*.*")} == LOOSE
    end = play(game, tmp_path, None)
    assert (end["status"], end["action"], end["packed"]) == ("unavailable", "attack", ["guard.policy.json"])
    assert "the native library is missing" in end["error"]


def test_without_tickmind_on_the_path_the_character_says_the_writers_line(game, tmp_path):
    end = play(game, tmp_path, {}, PATH=str(tmp_path))
    assert (end["status"], end["said"]) == ("unavailable", "Not now.")
    assert '"tickmind" did not start' in end["error"]


def test_packed_server_decision_and_model_are_copied_out(game, tmp_path):
    assert play(game, tmp_path, PACKED)["said"] == "Line 1. You said: Good day."
    decision, store, _, model = arguments(tmp_path)
    assert Path(decision).read_bytes() == (ROOT / "examples" / "keeper.toml").read_bytes()
    assert Path(store.removeprefix("--store=")) == tmp_path / "godot" / "app_userdata" / "exported" / "learned.db"
    assert (Path(model) / "part one" / "weights").read_bytes() == WEIGHTS


def test_next_launch_keeps_a_good_copy_and_replaces_an_outdated_one(game, tmp_path):
    play(game, tmp_path, PACKED)
    decision, _, _, model = map(Path, arguments(tmp_path))
    os.utime(decision, (0, 0))
    (model / "part one" / "weights").write_bytes(WEIGHTS[:-1] + b"!")
    shutil.copytree(model / "part one", model / "old part")
    assert play(game, tmp_path, PACKED)["status"] == "ready"
    assert decision.stat().st_mtime == 0
    assert [path.name for path in model.iterdir()] == ["part one"]
    assert (model / "part one" / "weights").read_bytes() == WEIGHTS


def test_folder_beside_the_game_is_used_where_it_lies(game, tmp_path):
    (game.parent / "large model").mkdir()
    play(game, tmp_path, PACKED | {"server_arguments": ["--model=res://large model"]})
    assert arguments(tmp_path) == [f"--model={game.parent / 'large model'}"]


def test_copy_that_fails_makes_the_model_unavailable(game, tmp_path):
    (user := tmp_path / "godot" / "app_userdata" / "exported").mkdir(parents=True)
    (user / "tickmind").touch()  # where the copies' folder would go
    end = play(game, tmp_path, PACKED)
    assert (end["status"], end["said"]) == ("unavailable", "Not now.")
    assert "cannot be copied" in end["error"]
