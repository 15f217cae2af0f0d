"""What the README and the tutorial say will happen does, with the default model. It takes 3.4 GB to download."""

import csv
import io
import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from quality import agreement

import tickmind as tm
from cases import ROOT, shared, snippets
from tickmind.convert.built import ensure_built
from tickmind.convert.hub import fetch
from tickmind.convert.manifest import size_bytes
from tickmind.evaluate.suite import HELD_OUT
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


def test_readme_example_prints_what_its_comment_says_and_dives_rightly_at_every_ball():
    (example,) = snippets(README, "python")
    before, after = re.search(r'# "(.*)" until the model has answered, then "(.*)"', example).groups()
    assert python("-c", example).splitlines() == [before, after, after]
    exec(example.partition("with tm.Mind")[0], names := {})
    with tm.Mind() as mind:
        answers = mind.ask_and_wait(names["keeper"], [{"ball": ball} for ball in (-2.5, 0, 2.5)])
    assert [answer.action for answer in answers] == ["left", "stay", "right"]
    assert min(answer.confidence for answer in answers) > 0.7  # so that another CPU's rounding changes nothing


def test_model_follows_the_rule_as_often_as_the_readme_says():
    stated = int(re.search(r"follows the rule in the prompt on (\d+)%", README.read_text("utf-8"))[1])
    with tm.Mind(tm.LocalModel(DEFAULT_MODEL, threads=2)) as mind:
        measured = np.mean([agreement(mind, task, *task.split(0)) for task in HELD_OUT])
    assert measured >= stated - 2  # the 8-bit kernels of CPUs differ by a cell or two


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
    cells = [(row["health"], row["action"]) for row in csv.DictReader(io.StringIO(run("decide")))]
    assert cells == [("badly hurt", "flee")] * 3 + [("healthy", "attack")] * 3

    program = "\n".join(snippets(TUTORIAL, "python"))
    first, second = (python("-X", "utf8", "-c", program, folder=tmp_path) for _ in range(2))
    changes = [re.findall(r"^\d+ (\w+ \w+)$", output, re.MULTILINE) for output in (first, second)]
    assert changes[0][0] == "wait fallback"
    assert set(changes[0]) <= {"wait fallback", "attack cache", "flee cache"}
    assert (set(changes[1]), changes[1][-1]) == ({"attack cache", "flee cache"}, "flee cache")
    assert re.search(r"flee cache\n(?!guard, cell)\S+ \S+", second), "the guard speaks after the loop"

    run("report")
    assert "guard" in (tmp_path / "report.html").read_text("utf-8")
    run("bake")
    policy = tm.Policy.load(tmp_path / "guard" / "policy.json")
    assert [policy.decide({"health": health, "intruder": 9}).action for health in (5, 95)] == ["flee", "attack"]
    assert not commands, "every command of the tutorial is run"
