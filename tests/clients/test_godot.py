"""The Godot addon in headless Godot. The tests themselves are in clients/godot/tests."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from cases import ROOT
from clients.engines import CONFORMANCE, LORE, STAND_IN, godot_preset, need, serving, write_field_policy
from clients.scripts import SCRIPTS, check_script

pytestmark = pytest.mark.slow

PROJECT = ROOT / "clients" / "godot"
SUITES = {
    suite: re.findall(r"^func (test_\w+)", (PROJECT / "tests" / f"{suite}.gd").read_text(encoding="utf-8"), re.M)
    for suite in ("live", "alone", "scripted", "native")
}
# An export of the selected scene alone, in which nothing refers to the keeper's policy.
PRESET = godot_preset(scene="res://sample/meadow.tscn")
WITHOUT_EXTRA = "import sys; sys.modules['uvicorn'] = None; from tickmind.cli import main; main()"


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    need("godot")
    return tmp_path_factory.mktemp("godot")


@pytest.fixture(scope="module")
def environment(scratch):
    """Godot's settings go to the scratch folder, and every server wants a token."""
    folders = {f"XDG_{kind}_HOME": str(scratch / kind) for kind in ("CONFIG", "DATA", "CACHE")}
    return os.environ | folders | {"TICKMIND_TOKEN": "a-token-for-tests"}


@pytest.fixture(scope="module")
def outputs(scratch, environment):
    def godot(*arguments):
        line = [need("godot"), "--headless", "--path", project, *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        try:
            return subprocess.run(line, **pipes, env=environment, timeout=150, check=False).stdout.decode()
        except subprocess.TimeoutExpired as error:
            return f"{error.stdout.decode()}\nERROR: it never ended"

    project = shutil.copytree(PROJECT, scratch / "project", ignore=shutil.ignore_patterns(".godot"))
    (project / "export_presets.cfg").write_text(PRESET)
    example = re.search(r"```gdscript\n(.*?)```", (ROOT / "docs" / "godot.md").read_text("utf-8"), re.S)[1]
    (project / "first_use.gd").write_text(example, "utf-8")
    keeper = shutil.copy(ROOT / "examples" / "keeper.policy.json", project)
    (project / "tool.toml").write_text('token = "not for players"\n')
    settings = {"keeper": keeper, "field": write_field_policy(scratch), "conformance": CONFORMANCE, "scratch": scratch}
    with ThreadPoolExecutor() as pool:
        export = pool.submit(godot, "--export-pack", "game", scratch / "game.zip")  # which imports the project, too
        with serving(ROOT / "examples" / "keeper.toml", "--lore", LORE, env=environment) as server:
            commands = {"stand_in": STAND_IN, "without_extra": [sys.executable, "-c", WITHOUT_EXTRA]}
            text = json.dumps(settings | commands | {"url": server.url}, default=str)
            found = {"export": export.result()}
            runs = pool.map(lambda suite: godot("-s", "tests/run.gd", "--", suite, text), SUITES)
            return found | dict(zip(SUITES, runs, strict=True))


@pytest.mark.parametrize(("suite", "test"), [(suite, test) for suite, tests in SUITES.items() for test in tests])
def test_in_godot(outputs, suite, test):
    assert f"{test}: passed" in outputs[suite].splitlines(), outputs[suite]


@pytest.mark.parametrize("script", SCRIPTS)
def test_script_in_godot(outputs, scratch, script):
    check_script(script, scratch / "results.json")


@pytest.mark.parametrize("suite", SUITES)
def test_no_script_fails_or_leaks(outputs, suite):
    """A script error ends only its own function, so a test can pass in spite of one."""
    assert not re.search(r"SCRIPT ERROR|never ended|leaked|still in use", outputs[suite]), outputs[suite]


def test_an_export_holds_each_policy_and_decision_file_once(outputs, scratch):
    assert "SCRIPT ERROR" not in outputs["export"], outputs["export"]
    with zipfile.ZipFile(scratch / "game.zip") as game:
        policies = sorted(name for name in game.namelist() if name.endswith("policy.json"))
        decisions = sorted(name for name in game.namelist() if name.endswith(".toml"))
    assert decisions == ["sample/sheep.toml", "sample/shepherd.toml"]
    assert policies == ["keeper.policy.json", "sample/sheep.policy.json", "sample/shepherd.policy.json"]
