"""Python and policy.onnx against the cases that the engines' clients pass too."""

import json
import math
import runpy

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tickmind as tm
from cases import ACTIONS, keeper
from clients.engines import CONFORMANCE
from clients.scripts import shaped_like
from tickmind.convert.policy_graph import policy_graph
from tickmind.policy.file import Order


def special(table):
    return float(table["number"]) if table.keys() == {"number"} else table


CASES = json.loads((CONFORMANCE / "cases.json").read_bytes(), object_hook=special)
SCRIPT_WRITER = runpy.run_path(str(CONFORMANCE / "scripts.py"))
POLICIES = {name: tm.Policy.load(CONFORMANCE / name) for name in {case["policy"] for case in CASES["decide"]}}


def close(expected):
    return expected and pytest.approx(expected, abs=1e-4)


def test_files_are_what_the_generator_writes():
    def read(text):
        return json.loads(text, parse_float=lambda digits: round(float(digits), 9))

    for name, text in runpy.run_path(str(CONFORMANCE / "generate.py"))["files"]().items():
        assert read((CONFORMANCE / name).read_text("utf-8")) == read(text)


def test_scripts_expect_what_python_does_today():
    for name, text in SCRIPT_WRITER["files"]():
        written, fresh = json.loads((CONFORMANCE / name).read_bytes()), json.loads(text)
        assert shaped_like(fresh, written) == fresh, "run clients/conformance/scripts.py"


def test_the_clients_draws_are_even_and_unrelated_across_agents_and_cells():
    draws = np.array([[SCRIPT_WRITER["draw"]("guard", agent, cell) for cell in range(4)] for agent in range(4000)])
    for column in draws.T:
        assert np.histogram(column, 4, (0, 1))[0] == pytest.approx([1000] * 4, abs=100)
    assert np.corrcoef([*draws[1:].T, draws[:-1, 0]]) == pytest.approx(np.eye(5), abs=0.06)


def test_python_gives_every_answer():
    for case in CASES["decide"]:
        answer, expected = POLICIES[case["policy"]].decide(case["state"], case["allowed"]), case["answer"]
        assert (answer.action, answer.source) == (expected["action"], expected["source"]), case
        assert answer.reason == expected.get("reason"), case
        for field in "probabilities", "confidence", "params":
            assert getattr(answer, field) == close(expected[field]), case


def columns(feature, value):
    """As a game fills the tensor. What a float cannot say, such as a missing key or a text, is NaN."""
    if isinstance(feature, tm.Category):
        return [feature.values.index(value) if value in feature.values else len(feature.values)]
    width, kinds = 1 + isinstance(feature, tm.Vector), (int, float, *[bool] * isinstance(feature, tm.Flag))
    values = value if isinstance(value, list) else [value]
    return values if len(values) == width and all(type(v) in kinds for v in values) else [math.nan] * width


@pytest.mark.parametrize("name", sorted(POLICIES))
def test_graph_gives_every_answer_that_needs_no_mask_and_fits_its_floats(name):
    decision = POLICIES[name].decision
    cases = [c for c in CASES["decide"] if c["policy"] == name and c["float32"] and c["allowed"] is None]
    rows = [[x for key, f in decision.features.items() for x in columns(f, c["state"].get(key))] for c in cases]
    session = onnxruntime.InferenceSession(policy_graph(POLICIES[name]).SerializeToString())
    outputs = session.run(None, {"state": np.array(rows, np.float32)})
    for case, (source,), (action,), shares, *params in zip(cases, *outputs, strict=True):
        expected = case["answer"]
        assert list(decision.actions)[action] == expected["action"], case
        assert source == {"fallback": 0, "student": 2, "rule": 3}.get(expected["source"], 1), case
        known = expected["probabilities"] or {expected["action"]: 1}
        assert shares.tolist() == close([known.get(action, 0) for action in decision.actions]), case
        assert np.ravel(params).tolist() == pytest.approx(list(expected["params"].values()), abs=1e-3), case


@pytest.mark.parametrize("case", CASES["refused"], ids=lambda case: case["name"])
def test_python_refuses_every_broken_policy(case, tmp_path):
    (tmp_path / "policy.json").write_text(case["text"])
    with pytest.raises(tm.TickmindError, match=r"policy\.json"):
        tm.Policy.load(tmp_path)


@pytest.mark.parametrize("case", CASES["define"], ids=lambda case: case["policy"])
def test_python_restores_the_order_of_every_definition(case):
    assert Order.of(POLICIES[case["policy"]].decision) == Order(**case["order"])


@pytest.mark.parametrize("case", CASES["blend"], ids=lambda case: case["policy"])
def test_python_gives_every_blend_weight(case):
    policy = POLICIES[case["policy"]]
    blend = tm.Blend(policy.decision, half_life=case["half_life"])
    for step in case["steps"]:
        assert blend.update(policy.decide(step["state"], step["allowed"]), step["dt"]) == close(step["weights"])


@given(st.lists(st.tuples(st.sampled_from(list(ACTIONS)), st.floats(0, 2)), min_size=1), st.integers(1, 9))
def test_blend_sums_to_one_and_ignores_the_frame_rate(moves, parts):
    coarse, fine = tm.Blend(keeper()), tm.Blend(keeper())
    for action, dt in moves:
        coarse.update(tm.Answer(action, "cache"), dt)
        for _ in range(parts):
            fine.update(tm.Answer(action, "cache"), dt / parts)
    assert sum(coarse.weights.values()) == pytest.approx(1)
    assert fine.mix({"left": -1, "right": 1}) == pytest.approx(
        coarse.weights["right"] - coarse.weights["left"], abs=1e-9
    )
