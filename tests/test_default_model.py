"""What the README and the tutorial say will happen does, with the default model. It takes 6.2 GB to download."""

import csv
import io
import json
import re
import shlex
import subprocess
import sys

import pytest

import tickmind as tm
from cases import ROOT, shared, snippets
from tickmind.convert.built import ensure_built
from tickmind.convert.hub import fetch
from tickmind.convert.manifest import size_bytes
from tickmind.inference.local_model import DEFAULT_MODEL

pytestmark = pytest.mark.slow

README, TUTORIAL = ROOT / "README.md", ROOT / "docs" / "tutorial.md"


def python(*arguments, folder=None):
    result = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_download_and_build_have_the_sizes_in_the_readme():
    built = ensure_built(DEFAULT_MODEL, "int8", lambda *_: None, pytest.fail).folder
    download, build = (f"{size_bytes(folder) / 1e9:.1f} GB" for folder in (fetch(DEFAULT_MODEL, print), built))
    assert f"**{download}**, from which it builds {build}" in " ".join(README.read_text("utf-8").split())


def test_readme_example_prints_what_its_comment_says_and_its_guard_does_what_his_prompt_says():
    (example,) = snippets(README, "python")
    before, after = re.search(r'# "(.*)" until the prompt has been read, then "(.*)"', example).groups()
    assert python("-c", example).splitlines()[:3] == [before, after, after]
    exec(example.partition("with tm.Mind")[0], names := {})
    guard = names["guard"]

    def meant(state):
        if state["health"] < 30:
            return "flee"
        if state["thief"] == "in sight":
            return "chase" if state["weapon"] else "alarm"
        return "search" if state["noise"] >= 60 else "patrol"

    states = [guard._grid.sample(cell) for cell in range(guard._grid.size)]
    with tm.Mind() as mind:  # the next launch, in its first frame
        assert [mind.decide(guard, state).action for state in states] == list(map(meant, states))


def test_goalkeeper_plays_real_shots():
    options = "--headless", "--json", "--seconds", "10", "--shots", shared("shots_wyscout.csv")
    result = json.loads(python("-m", "tickmind", "demo", "goalkeeper", *options))
    assert (result["model"], result["decisions"] > 0) == (DEFAULT_MODEL, True)
    assert result["on_time_and_right"] is not None


def test_tutorial_goes_as_it_says(tmp_path):
    (tmp_path / "guard.toml").write_text(snippets(TUTORIAL, "toml")[0], "utf-8")
    lines = [line for block in snippets(TUTORIAL, "sh") for line in block.splitlines() if line.startswith("tickmind")]
    commands = {line.split()[1]: shlex.split(line) for line in lines}

    def run(name):
        return python("-m", *commands.pop(name), folder=tmp_path)

    assert DEFAULT_MODEL in run("doctor")
    assert "flee when health is badly hurt" in run("rules")
    cells = [(row["health"], row["action"]) for row in csv.DictReader(io.StringIO(run("decide")))]
    assert cells == [("badly hurt", "flee")] * 3 + [("healthy", "attack")] + [("healthy", "wait")] * 2

    program = "\n".join(snippets(TUTORIAL, "python"))
    output = python("-X", "utf8", "-c", program, folder=tmp_path)
    changes = re.findall(r"^\d+ (\w+ \w+)$", output, re.MULTILINE)
    assert changes == ["wait rule", "flee rule"]
    assert re.search(r"flee rule\n(?!guard, cell)\S+ \S+", output), "the guard speaks after the loop"

    run("report")
    assert "guard" in (tmp_path / "report.html").read_text("utf-8")
    run("bake")
    policy = tm.Policy.load(tmp_path / "guard" / "policy.json")
    assert [policy.decide({"health": health, "intruder": 9}).action for health in (5, 95)] == ["flee", "wait"]
    assert not commands, "every command of the tutorial is run"


def test_shopkeepers_script_goes_as_expected():
    assert "4 of 4 lines" in python("-m", "tickmind", "talk", "--script", ROOT / "examples" / "shopkeeper.toml")
