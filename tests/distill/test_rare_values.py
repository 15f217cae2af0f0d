import random
from itertools import pairwise

import numpy as np
import pytest
from msgspec.structs import replace

import tickmind as tm
from cases import Spy, field, lockstep, roam, standing, town
from tickmind import baking
from tickmind.distill.abstention import abstaining
from tickmind.distill.coverage import Coverage
from tickmind.distill.distiller import Distiller
from tickmind.distill.fit import fit
from tickmind.distill.training import MAX_ROWS, TrainingSet
from tickmind.policy.encoding import Encoding
from tickmind.policy.student import Layer, Student, Weights, have_favourites

NUMBERS = dict.fromkeys(("danger", "health", "ammo"), tm.Number(range(1, 20)))
GRENADE = {"grenade": tm.Flag(yes="at your feet", no="nowhere")}


def guard(**changes):
    parts = {"features": NUMBERS | GRENADE, "actions": {a: a for a in ("flee", "stay", "dive")}, "fallback": "stay"}
    return tm.Decision("guard", prompt="Survive.", **parts | changes)


def dives(_, state):
    return "dive" if state["grenade"] else "flee" if state["danger"] >= 12 else "stay"


def calm(rng):
    return {key: rng.uniform(0, 20) for key in NUMBERS} | {"grenade": False}


def answers_with(mind, decision, changes):
    """`explain` asks nothing, so the probe teaches nothing."""
    rng = random.Random(9)
    return [mind.explain(decision, calm(rng) | changes) for _ in range(100)]


def taught(decision, states, fn=dives):
    rows = TrainingSet(decision, Encoding.of(decision._grid), 0)
    for state in states:
        rows.add(decision._grid.locate(state), tm.Answer(fn(decision, state), "cache"))
    return rows


@pytest.mark.parametrize("hidden", [(), (8,), (8, 6), (8, 6, 4)])
def test_weights_abstain_on_just_the_chosen_values_of_any_kind_of_feature(hidden):
    extra = {"fine": tm.Number(range(1, 4000)), "at": tm.Vector([5, 9], sectors=64), "far": tm.Vector([5], sectors=2)}
    decision, rng = guard(features=dict(field().features) | extra), np.random.default_rng(0)
    encoding = Encoding.of(decision._grid)
    sizes = encoding.width, *hidden, 3
    voter = [
        Layer(rng.normal(size=(outputs, inputs)).tolist(), rng.normal(size=outputs).tolist())
        for inputs, outputs in pairwise(sizes)
    ]
    weights, coverage = Weights([voter], [], 0.9, ranks=True), Coverage(encoding, 3)
    cells = rng.integers(decision._grid.size, size=1000)
    before = Student(decision, encoding, weights, None).guess_many(cells)
    count = len(coverage.counts)
    for chosen in [*np.eye(count, dtype=bool), *(rng.random((5, count)) < 0.1)]:
        after = Student(decision, encoding, abstaining(weights, coverage, chosen), None).guess_many(cells)
        silent = chosen[coverage.values_of_many(cells)].any(axis=0)
        assert not have_favourites(after[:, silent]).any()
        np.testing.assert_allclose(after[:, ~silent], before[:, ~silent], atol=1e-4)


def test_student_abstains_on_a_decisive_flag_until_it_has_24_answers_with_it():
    decision, rng = guard(), random.Random(0)
    usual, rare = [calm(rng) for _ in range(400)], [calm(rng) | {"grenade": True} for _ in range(25)]
    for count, action in (0, None), (23, None), (24, "dive"):
        weights = fit(taught(decision, usual + rare[:count]).job())
        student = Student(decision, Encoding.of(decision._grid), weights, None)
        answer = student.answer(decision._grid.locate(rare[-1]), None)
        assert (answer and answer.action) == action
        assert student.answer(decision._grid.locate(usual[0]), None).action == dives(None, usual[0])


def test_answers_that_are_replaced_or_pushed_out_no_longer_count():
    decision, rng = guard(), random.Random(0)
    rows = taught(decision, [calm(rng) | {"grenade": rng.random() < 0.5} for _ in range(2 * MAX_ROWS)])
    expected = np.zeros_like(rows.coverage.counts)
    np.add.at(expected, (rows.coverage.values_of_many(rows.cells), rows.shares.argmax(axis=1)), 1)
    assert len(rows) == MAX_ROWS
    assert (rows.coverage.counts == expected).all()


def test_student_of_an_older_store_abstains_once_the_stored_answers_are_in():
    decision, rng = guard(), random.Random(0)
    encoding, distiller = Encoding.of(decision._grid), Distiller(decision, {}, 0)
    always_stay = Weights([[Layer([[0.0] * encoding.width] * 3, [0.0, 9.0, 0.0])]], [], 0.95, ranks=False)
    distiller.resume(replace(distiller.save(), student=always_stay, threshold=0.7, abstains=False))
    assert not distiller.save().abstains
    for _ in range(400):
        distiller.learn(decision._grid.locate(calm(rng)), tm.Answer("stay", "cache"))
    distiller.finish_resuming()
    usual, rare = (decision._grid.locate(calm(rng) | {"grenade": flag}) for flag in (False, True))
    assert distiller.validator.student.answer(usual, None).action == "stay"
    assert distiller.validator.student.answer(rare, None) is None
    assert distiller.save().abstains


def test_near_match_does_not_copy_an_action_into_a_bin_that_the_game_has_not_had():
    def model(_, state):
        return "dive" if state["health"] < 1 else "stay"

    def healthy(rng):
        return calm(rng) | {"health": rng.uniform(1, 4)}

    decision, rng = guard(voters=0), random.Random(0)
    with lockstep(model, latency=0.05) as mind:
        results = roam(mind, decision, 40, rng, model, healthy)
        assert "near" in {answer.source for answer, _ in results}
        states = [calm(rng) | {"health": 0.5} for _ in range(100)]
        many = mind.decide_many(decision, {key: [state[key] for state in states] for key in decision.features})
        assert {mind.decide(decision, state).source for state in states} == set(many.sources) == {"fallback"}


@pytest.mark.slow
def test_flag_that_is_set_in_three_calls_of_a_thousand_and_decides_the_action_is_not_missed():
    decision, rng = guard(fallback=lambda state: "dive" if state["grenade"] else "stay"), random.Random(1)
    with lockstep(dives, latency=0.5, seed=1) as mind:
        for _ in range(8):
            roam(mind, decision, 30, rng, dives, lambda rng: calm(rng) | {"grenade": rng.random() < 0.003})
            probes = answers_with(mind, decision, {"grenade": True})
            assert sum(probe["action"] != "dive" for probe in probes) < 5
    assert sum(probe["source"] == "student" for probe in probes) > 90


@pytest.mark.slow
@pytest.mark.parametrize("health", [0, 7])
def test_bin_that_the_game_never_has_is_taught_in_states_like_its_own(health):
    def model(decision, state):
        return "dive" if int(state["health"]) == health else dives(decision, state)

    def draw(rng):
        return calm(rng) | {"health": rng.choice([n for n in range(20) if n != health]), "ammo": rng.uniform(0, 10)}

    decision, rng = guard(), random.Random(0)
    with lockstep(spy := Spy(model), latency=0.25) as mind:
        for _ in range(8):
            roam(mind, decision, 30, rng, model, draw)
            probes = answers_with(mind, decision, {"health": health, "ammo": 5})
            assert sum(probe["action"] != "dive" and probe["source"] != "fallback" for probe in probes) < 10
    assert sum(probe["action"] == "dive" for probe in probes) > 80
    assert all(s["ammo"] < 10 and not s["grenade"] for s in spy.states if int(s["health"]) == health)


@pytest.mark.slow
def test_value_that_rules_settle_is_never_asked_and_does_not_hold_the_student_back():
    decision = guard(rules=[tm.Rule("dive", when={"grenade": True})])
    with lockstep(spy := Spy(dives), latency=0.1) as mind:
        results = roam(mind, decision, 60, random.Random(0), dives, calm)
    assert results[-1][0].source in ("student", "cache")
    assert not any(state["grenade"] for state in spy.states)


@pytest.mark.slow
def test_value_on_which_the_model_fails_is_left_to_the_fallback_and_explain_says_why():
    decision = guard()
    with lockstep(lambda _, state: None if state["grenade"] else dives(_, state), latency=0.1) as mind:
        roam(mind, decision, 90, random.Random(0), dives, calm)
        stats, probes = standing(mind, "guard"), answers_with(mind, decision, {"grenade": True})
    assert stats["student"]["speaking"]
    assert stats["learning"]["untaught_values"] >= 1
    assert {probe["source"] for probe in probes} == {"fallback"}
    assert "hardly been taught this value of grenade" in probes[0]["why"]["student"]


@pytest.mark.slow
def test_baked_student_abstains_on_the_values_that_baking_had_no_room_for(tmp_path):
    def model(_, state):
        return "flee" if state["danger"] >= 12 else "stay"

    kinds = [f"kind {n}" for n in range(60)]
    decision, rng = guard(features=NUMBERS | {"kind": tm.Category(kinds)}, max_error=0.2), random.Random(0)
    with lockstep(model) as mind:
        mind.ask_and_wait(decision, [calm(rng) | {"kind": rng.choice(kinds[:30])} for _ in range(600)])
        baking.write(baking.bake(mind, decision, 610, lambda _: None), tmp_path)
    policy = tm.Policy.load(tmp_path)
    sources = [policy.decide(calm(rng) | {"kind": kind}).source for kind in kinds]
    assert sources[:30].count("student") > 20
    assert "student" not in sources[30:]


@pytest.mark.slow
def test_crowd_asks_the_model_about_a_value_that_its_student_has_not_met():
    def habit(people):
        people["hunger"] = float(people.slot == 0)
        for key in NUMBERS:
            people[key] = 20 * people.random(key)
        people["grenade"] = (people.random("grenade") < 0.1) & (people.day == 1)

    with lockstep(dives) as mind:
        columns = dict.fromkeys(NUMBERS, np.zeros(500)) | {"grenade": np.zeros(500, bool)}
        crowd = town(mind, 500, columns, habit=habit, steps_per_day=2)
        crowd.on(guard(), when="hunger", above=0.5)
        crowd.run(days=2)
    second = crowd.ledger()[1]["decisions"]["guard"]
    assert second["sources"]["student"] > 300
    assert second["actions"]["dive"] > 30
