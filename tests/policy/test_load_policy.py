"""A mind that starts from a baked policy, and goes on learning."""

import json
import random
from collections import Counter

import numpy as np
import pytest

import tickmind as tm
from cases import ROOT, Spy, field, lockstep, roam, shot, spot, standing, thirds
from tickmind import baking

SAMPLE = ROOT / "tests" / "samples" / "policy-1.json"
STATES = [{"x": x + 0.5, "y": y + 0.5} for x in range(20) for y in range(20)]


def columns(states):
    return {key: np.array([state[key] for state in states]) for key in states[0]}


@pytest.mark.parametrize("model", [[], tm.FunctionModel(lambda *_: "low")], ids=["no model", "a model"])
def test_first_frame_has_the_policys_answers_one_by_one_and_in_a_batch(model):
    baked = [tm.Policy.load(SAMPLE).decide(state) for state in STATES[::7]]
    with tm.Mind(model) as mind:
        decision = mind.load_policy(SAMPLE)
        assert [mind.decide(decision, state) for state in STATES[::7]] == baked
        many = mind.decide_many(decision, columns(STATES[::7]))
    assert list(zip(many.actions, many.sources, strict=True)) == [(each.action, each.source) for each in baked]
    assert {"cache", "student"} <= set(many.sources)


def test_another_model_replaces_the_baked_answers_that_are_used():
    with lockstep(lambda *_: "low") as mind:
        decision = mind.load_policy(SAMPLE)
        states = STATES[-20:]
        assert {mind.decide(decision, state).action for state in states} == {"high"}
        mind.wait()
        assert {mind.decide(decision, state).action for state in states} == {"low"}


def test_model_that_baked_it_is_not_asked_again_and_forget_drops_it():
    path, spy = ROOT / "examples" / "keeper.policy.json", Spy()
    name = json.loads(path.read_bytes())["model"]
    with tm.Mind(tm.FunctionModel(spy, name=name), lockstep=True) as mind:
        decision = mind.load_policy(path)
        states = [shot(ball, far) for ball in (-2, 0, 2) for far in (3, 10, 20)]
        assert "fallback" not in {mind.decide(decision, state).source for state in states}
        mind.wait()
        assert spy.states == []
        mind.forget(decision)
        assert "cache" not in {mind.decide(decision, state).source for state in states}


def test_stored_answer_is_newer_than_the_baked_one_and_a_failing_model_costs_none(tmp_path):
    model = tm.FunctionModel(lambda _, state: "low" if state["x"] > 9 else None, name="newer")
    policy = tm.Policy.load(SAMPLE)
    baked = next(each for each in STATES if policy.decide(each).source == "cache" and each["x"] < 9)
    state = next(each for each in STATES[::-1] if policy.decide(each).source == "cache")
    with tm.Mind(model, store=tmp_path / "store.db") as mind:
        mind.ask_and_wait(policy.decision, [state])
    with tm.Mind(model, store=tmp_path / "store.db") as mind:
        decision = mind.load_policy(SAMPLE)
        assert (policy.decide(state).action, mind.decide(decision, state).action) == ("high", "low")
        assert mind.ask_and_wait(decision, [baked])[0].source == "fallback"
        assert mind.decide(decision, baked) == policy.decide(baked)


def test_baked_student_is_withdrawn_when_it_fails_its_audits():
    with lockstep(lambda _, state: "high" if state["x"] < 10 else "low", latency=0.2) as mind:
        decision, rng = mind.load_policy(SAMPLE), random.Random(0)
        sources = []
        while standing(mind, decision.name)["learning"]["audits"] < 12:
            sources.append(mind.decide(decision, rng.choice(STATES)).source)
            mind.tick(0.05)
        assert "student" in sources
        assert "student" not in {mind.decide(decision, state).source for state in STATES}


@pytest.mark.slow
def test_baked_student_answers_until_the_minds_own_is_admitted(tmp_path):
    with lockstep(thirds) as mind:
        baking.write(baking.bake(mind, field(), 600, lambda _: None), tmp_path)

    def changed(decision, state):
        return "left" if state["y"] < 10 else "right"

    with lockstep(changed, latency=0.1) as mind:
        decision, rng = mind.load_policy(tmp_path), random.Random(0)
        first = roam(mind, decision, 1, rng, thirds, spot)
        roam(mind, decision, 240, rng, changed, spot)
        last = roam(mind, decision, 10, rng, changed, spot)
        assert standing(mind)["student"]["speaking"]
    for results, model in (first, "thirds"), (last, "changed"):
        assert np.mean([right for _, right in results]) > 0.9
        assert Counter(answer.model for answer, _ in results).most_common(1)[0][0] == model
