import json
import math
import random

import numpy as np
import onnx
import onnxruntime
import pytest

import tickmind as tm
from cases import ACTIONS, field, keeper, lockstep, shot, soft, spot, thirds, wide
from tickmind import baking

PARAMS = {"force": tm.Param(0, 100, ["soft", "hard"], default=7)}


def bake(folder, fn, decision, max_cells=2000):
    with lockstep(fn) as mind:
        baking.write(baking.bake(mind, decision, max_cells, lambda _: None), folder)
    return tm.Policy.load(folder)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    def model(decision, state):
        return thirds(decision, state), {"force": 5 * int(state["y"])}

    folder = tmp_path_factory.mktemp("policy")
    bake(folder, model, field(params=PARAMS, voters=2, examples=[(spot(random.Random(5)), "stay")]), 500)
    return folder


def run_graph(folder, policy, states):
    def columns(key, value):
        values = getattr(policy.decision.features[key], "values", None)
        return [values.index(value)] if values else np.atleast_1d(value)

    rows = [np.concatenate([columns(key, state[key]) for key in policy.decision.features]) for state in states]
    session = onnxruntime.InferenceSession(folder / "policy.onnx")
    outputs = session.run(None, {"state": np.array(rows, np.float32)})
    return dict(zip((output.name for output in session.get_outputs()), outputs, strict=True))


def test_small_decision_is_baked_whole(tmp_path):
    policy = bake(tmp_path, soft, keeper(examples=[(shot(2), "right")]))
    assert policy.decide(shot()) == tm.Answer("left", "cache", soft(0, 0), 0.6, model="soft")
    assert policy.decide(shot(), ["stay", "right"]).action == "right"
    assert policy.decide(shot(2)).source == policy.decide(shot(), ["stay"]).source == "forced"
    assert policy.decide(shot(math.nan), ["left", "right"]) == tm.Answer("left", "fallback")
    assert run_graph(tmp_path, policy, [shot(-0.9), shot(0.9)])["action"].tolist() == [[0], [2]]


def test_baked_policy_with_sorted_keys_defines_the_same_decision(tmp_path):
    edges = tm.Number([-0.0, 3.0, 1e22])
    decision = keeper(features=dict(keeper().features) | {"angle": edges}, params=PARAMS)
    baking.write(baking.blank_policy(decision), tmp_path)
    path = tmp_path / "policy.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()), sort_keys=True))
    assert tm.Policy.load(path).decision._content == decision._content


def test_large_decision_gets_a_student_whose_agreement_is_measured(large):
    policy, rng = tm.Policy.load(large / "policy.json"), random.Random(0)
    measured = json.loads((large / "policy.json").read_bytes())["measured"]
    pairs = [(policy.decide(state := spot(rng)), thirds(None, state)) for _ in range(2000)]
    agreement = np.mean([answer.action == right for answer, right in pairs if answer.source == "student"])
    assert measured["cells"] >= measured["answered"] >= measured["agreed"] > 250
    assert 1 - agreement < measured["error_bound"] <= 0.05


def test_graph_has_standard_operators_only_and_agrees_with_the_json(large):
    model, policy, rng = onnx.load(large / "policy.onnx"), tm.Policy.load(large), random.Random(0)
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""}
    states = [spot(rng) for _ in range(2000)] + [policy.decision._grid.sample(cell) for cell in policy._table]
    states += [spot(rng) | {"x": 7, "y": 10, "at": at} for at in [(3, 4), (1, 1), (-1, 1), (1, -1), (-1, -1), (0, 0)]]
    outputs, answers = run_graph(large, policy, states), [policy.decide(state) for state in states]
    sources = {"fallback": 0, "cache": 1, "forced": 1, "student": 2}
    assert outputs["source"].ravel().tolist() == [sources[answer.source] for answer in answers]
    assert [list(ACTIONS)[index] for index in outputs["action"].ravel()] == [answer.action for answer in answers]
    np.testing.assert_allclose(outputs["params"].ravel(), [answer.params["force"] for answer in answers], atol=1e-2)
    shares = [[(a.probabilities or {a.action: 1}).get(action, 0) for action in ACTIONS] for a in answers]
    np.testing.assert_allclose(outputs["probabilities"], shares, atol=1e-4)


def test_graph_tells_cells_apart_beyond_what_a_float_holds(tmp_path):
    decision = keeper(features=dict(wide().features) | {"last": tm.Number(range(1, 50))}, max_error=0)
    policy = bake(tmp_path, soft, decision, 20)
    states = [decision._grid.sample(decision._grid.size - back) for back in (1, 2)]
    assert run_graph(tmp_path, policy, states)["source"].tolist() == [[1], [0]]


def test_student_that_fails_its_examination_is_left_out(tmp_path):
    rng = random.Random(0)
    policy = bake(tmp_path, lambda *_: rng.choice(list(ACTIONS)), field(), 80)
    assert {policy.decide(spot(rng)).source for _ in range(50)} <= {"cache", "fallback"}
    assert json.loads((tmp_path / "policy.json").read_bytes())["measured"]["error_bound"] > 0.5


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda baked: baked.update(version=3, table=None), "version 3"),
        (lambda baked: baked.pop("format"), "a policy from `tickmind bake`.*format"),
        (lambda baked: baked.update(table=[]), "table"),
        (lambda baked: baked["table"].update({"5": {"action": "fly", "params": [1]}}), "cell 5"),
        (lambda baked: baked["table"].update({"5": {"action": "left"}}), "cell 5"),
        (lambda baked: baked["student"]["voters"][0].pop(), "do not fit"),
        (lambda baked: baked["decision"].pop("prompt"), "prompt"),
        (lambda baked: baked["table"].update({"5": {"action": "left", "probabilities": [2, -1, 0]}}), "probabilities"),
        (
            lambda baked: baked["student"]["voters"][0].extend([{"weights": [[9e5] * 3] * 3, "biases": [0] * 3}] * 9),
            "fit",
        ),
        (
            lambda baked: baked["student"]["params"].extend(
                [{"weights": [], "biases": []}, {"weights": [[]], "biases": [0]}]
            ),
            "fit",
        ),
        (lambda baked: baked.update(json.loads(json.dumps(baked, sort_keys=True)), order=None), "another order"),
        (lambda baked: baked["order"]["actions"].append("fly"), "each of the actions once.*fly"),
        (lambda baked: baked["order"]["levels"]["force"].pop(), 'each of the levels of param "force" once'),
        (lambda baked: baked["order"].update(levels={}), "levels for just the params.*force"),
        (lambda baked: baked.update(version=0), ">= 1.*version"),
    ],
)
def test_bad_policy_is_refused_by_name(large, tmp_path, spoil, named):
    spoil(baked := json.loads((large / "policy.json").read_bytes()))
    (tmp_path / "policy.json").write_text(json.dumps(baked))
    with pytest.raises(tm.TickmindError, match=f"policy.json.*{named}"):
        tm.Policy.load(tmp_path)


def test_param_of_a_row_keeps_to_its_range(large, tmp_path):
    baked = json.loads((large / "policy.json").read_bytes())
    baked["table"]["0"] = {"action": "left", "params": [1e9]}
    (tmp_path / "policy.json").write_text(json.dumps(baked), "utf-8-sig")
    policy = tm.Policy.load(tmp_path)
    assert policy.decide(policy.decision._grid.sample(0)).params == {"force": 100}
