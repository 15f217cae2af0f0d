import json
import random
import signal
from _thread import interrupt_main
from itertools import count
from pathlib import Path

import pytest
from click.testing import CliRunner
from scripted_server import Server, well

import tickmind as tm
from tickmind.cli import main, options

SMALL = 'prompt = "Dive left if the ball is low."\nfallback = "stay"\n[actions]\nleft = "dive left"\nstay = "stand"\n'
SMALL += "[features]\nball = { edges = [1, 2, 3, 4, 5, 6, 7, 8, 9] }\n"
LARGE = SMALL + "".join(f"{key} = {{ edges = [1, 2, 3, 4, 5, 6, 7, 8, 9] }}\n" for key in "abc")


@pytest.fixture
def bake(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(model, *more, decision=SMALL):
        Path("d.toml").write_text(decision)
        described = model if isinstance(model, tm.OpenAIModel) else tm.FunctionModel(model)
        monkeypatch.setattr(options, "local_model", lambda *_, **__: described)
        return CliRunner().invoke(main, ["bake", "d.toml", "-o", "out", *more], catch_exceptions=False)

    return run


def files():
    return {path.name: path.is_dir() or path.read_bytes() for path in Path("out").iterdir()}


@pytest.fixture
def earlier(bake):
    assert bake(lambda *_: "stay").exit_code == 0
    return files()


def failing(fails):
    calls = count()

    def model(_, state):
        if fails(next(calls), state):
            raise RuntimeError("no credit is left")
        return "left"

    return model


@pytest.mark.parametrize(
    ("decision", "fails"),
    [
        (SMALL, lambda call, _: True),
        (SMALL, lambda call, _: call > 2),
        (SMALL, lambda _, state: state["ball"] < 1),
        (LARGE, lambda call, _: call > 20),
        pytest.param(LARGE, lambda call, _: call > 110, marks=pytest.mark.slow),
    ],
    ids=["at once", "midway", "on one cell", "before the student", "in the student's test"],
)
def test_model_that_fails_is_named_and_the_earlier_policy_stays(bake, earlier, decision, fails):
    result = bake(failing(fails), "--max-cells", "100", decision=decision)
    assert (result.exit_code, files()) == (1, earlier)
    assert ("no credit is left" in result.stderr.splitlines()[-1], "--max-cells" in result.stderr) == (True, False)


@pytest.mark.parametrize("calls", [(2, 5), (2, 10)], ids=["once", "twice"])
def test_cell_that_fails_is_asked_again(bake, earlier, calls):
    assert bake(failing(lambda call, _: call in calls)).exit_code == 0
    assert {tm.Policy.load("out").decide({"ball": ball}).action for ball in range(10)} == {"left"}


def test_policy_with_no_student_is_written_only_where_there_is_none(bake):
    first = bake(lambda *_: "stay", "--max-cells", "5")
    written, second = files(), bake(lambda *_: "left", "--max-cells", "4")
    assert (first.exit_code, len(written), second.exit_code, files()) == (1, 2, 1, written)
    assert "left as it was; raise --max-cells" in second.stderr


@pytest.mark.parametrize("name", ["policy.json", "policy.onnx"])
def test_file_that_cannot_be_written_leaves_the_other_as_it_was(bake, earlier, name):
    Path("out", name).unlink()
    Path("out", name).mkdir()
    result = bake(lambda *_: "left")
    assert (result.exit_code, f"{name} cannot be written" in result.stderr) == (1, True)
    assert files() == earlier | {name: True}


def test_interruption_leaves_the_earlier_policy(bake, earlier, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    calls = count()
    assert bake(lambda *_: (next(calls) == 3 and interrupt_main()) or "left").exit_code == 1
    assert files() == earlier


def test_more_cells_than_a_policy_holds_are_refused_before_any_is_asked(bake):
    actions = "".join(f'a{number} = "do {number}"\n' for number in range(60))
    huge = LARGE.replace("[features]\n", f"{actions}[features]\nd = {{ edges = {list(range(99))} }}\n")
    assert "of its cells at most" in bake(pytest.fail, "--max-cells", "1000000", decision=huge).stderr


@pytest.mark.slow
def test_student_that_fails_its_test_replaces_no_policy(bake, earlier):
    rng = random.Random(0)
    result = bake(lambda *_: rng.choice(["left", "stay"]), "--max-cells", "80", decision=LARGE)
    assert (result.exit_code, "no student is within max_error" in result.stderr, files()) == (1, True, earlier)


@pytest.mark.slow
def test_spent_budget_is_named_and_the_earlier_policy_stays(bake, earlier):
    with Server(well) as server:
        model = tm.OpenAIModel("m", base_url=server.url, api_key="none", budget=tm.Budget(tokens=800))
        result = bake(model, decision=f"read = false\n{SMALL}")
    assert (result.exit_code, "budget is spent" in result.stderr.splitlines()[-1], files()) == (1, True, earlier)


@pytest.mark.slow
def test_failed_reading_replaces_no_policy_whose_rules_were_read(bake, earlier):
    policy = json.loads(earlier["policy.json"]) | {
        "rules": [{"action": "left", "when": {"ball": [0]}, "sentence": "Dive."}]
    }
    Path("out/policy.json").write_text(json.dumps(policy))
    before = files()
    with Server(well) as server:
        result = bake(tm.OpenAIModel("m", base_url=server.url, api_key="none"))
    assert (result.exit_code, "could not be read" in result.stderr.splitlines()[-1], files()) == (1, True, before)
