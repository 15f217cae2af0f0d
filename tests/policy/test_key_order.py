"""A policy means the same in whatever order a JSON tool leaves its keys."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tickmind as tm
from cases import ROOT
from tickmind.policy.file import Order, read_baked

SAMPLES = ROOT / "tests" / "samples"
SAMPLE = SAMPLES / "policy-1-order.json"
SHIPPED = [ROOT / "examples" / "keeper.policy.json", *sorted(ROOT.glob("clients/godot/sample/*.policy.json"))]


def shuffled(value, rng):
    if isinstance(value, list):
        return [shuffled(part, rng) for part in value]
    if not isinstance(value, dict):
        return value
    return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}


def hash_and_answers(path):
    policy = tm.Policy.load(path)
    grid = policy.decision._grid
    return policy.decision._content, [policy.decide(grid.sample(cell)) for cell in grid.spread(100)]


def test_sample_with_sorted_keys_answers():
    policy = tm.Policy.load(SAMPLE)
    assert Order.of(policy.decision) == Order(
        features=["y", "x", "rank", "at"],
        actions=["low", "high"],
        params=["force", "angle"],
        levels={"force": ["soft", "hard"], "angle": ["flat", "even", "steep"]},
    )
    assert policy.decision._content == "5ec272aa2686deb7bdf1ad255e67985ea98833fb52eac7f385e0f28b36ed7613"
    states = [{"x": x + 0.5, "y": y + 0.5, "rank": 3, "at": (0, 1)} for x in (1, 8) for y in range(10)]
    assert [policy.decide(state).action for state in states] == ["low"] * 10 + ["high"] * 10
    assert {answer.source for answer in hash_and_answers(SAMPLE)[1]} >= {"cache", "student"}


@given(seed=st.integers(), numbers_as_floats=st.booleans())
def test_shuffled_keys_change_neither_the_hash_nor_an_answer(tmp_path_factory, seed, numbers_as_floats):
    """Godot's JSON.stringify also writes every number as a float."""
    baked = json.loads(SAMPLE.read_bytes(), parse_int=float if numbers_as_floats else int)
    path = tmp_path_factory.getbasetemp() / "shuffled.policy.json"
    path.write_text(json.dumps(shuffled(baked, random.Random(seed))))
    assert hash_and_answers(path) == hash_and_answers(SAMPLE)


@pytest.mark.parametrize("shipped", SHIPPED, ids=lambda path: path.name)
def test_shipped_policy_may_be_sorted(shipped, tmp_path):
    (tmp_path / "policy.json").write_text(json.dumps(json.loads(shipped.read_bytes()), sort_keys=True))
    assert hash_and_answers(tmp_path) == hash_and_answers(shipped)


def test_released_file_opens_with_no_order():
    assert read_baked(SAMPLES / "policy-1.json").order is None
    assert list(tm.Policy.load(SAMPLES / "policy-1.json").decision.actions) == ["low", "high"]
