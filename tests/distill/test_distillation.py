import json
import random
import zlib

import numpy as np
import pytest

import tickmind as tm
from cases import ACTIONS, FRAME, field, keeper, lockstep, model_stats, roam, spot, standing, thirds, until, workers

pytestmark = pytest.mark.slow

FORCE = {"force": tm.Param(0, 100, ["soft", "firm", "hard"])}


def share(results, source):
    return np.mean([answer.source == source for answer, _ in results])


def error(results):
    return np.mean([not right for answer, right in results if answer.source in ("student", "near")] or [0])


def rich(decision, state):
    order = {"left": "stay", "stay": "right", "right": "left"}
    best = thirds(decision, state)
    return {best: 0.85, order[best]: 0.13, order[order[best]]: 0.02}, {"force": 5 * int(state["y"])}


@pytest.fixture(scope="module")
def taught():
    decision = field(params=FORCE, voters=2)
    with lockstep(rich, latency=0.1) as mind:
        roam(mind, decision, 90, random.Random(0))
        yield mind, decision


def test_student_takes_over_with_nothing_switched_on_and_the_audits_go_on():
    decision, rng = field(), random.Random(0)
    with lockstep(thirds, latency=0.5) as mind:
        early = roam(mind, decision, 60, rng)
        roam(mind, decision, 840, rng)
        asked, audits = model_stats(mind)["answers"], standing(mind)["learning"]["audits"]
        late = roam(mind, decision, 120, rng)
        student = json.loads(json.dumps(standing(mind)))["student"]
        assert share(early, "student") == 0
        assert np.mean([right for _, right in late]) >= 0.99
        assert model_stats(mind)["answers"] - asked < 0.03 * len(late)
        assert standing(mind)["learning"]["audits"] - audits >= 15
        assert min(answer.confidence for answer, _ in late if answer.source == "student") >= 0.7
        assert student["speaking"]
        assert 1 - student["agreement"] < student["bound"] <= 0.05
    assert not workers()


def test_model_that_answers_at_random_never_gets_a_student():
    def random_model(decision, state):
        return list(ACTIONS)[zlib.crc32(repr(decision._grid.locate(state)).encode()) % 3]

    with lockstep(random_model, latency=0.25) as mind:
        results = roam(mind, field(), 150, random.Random(0), random_model)
        assert standing(mind)["learning"]["trained"] > 5
        assert standing(mind)["student"]["audits"] > 100
    assert {answer.source for answer, _ in results} <= {"cache", "fallback"}


def test_when_the_model_drifts_the_old_answers_go_and_the_student_returns():
    flipped, decision, rng = [], field(), random.Random(0)

    def model(decision, state):
        return thirds(decision, state | {"x": 20 - state["x"]} if flipped else state)

    with lockstep(model, latency=0.1) as mind:
        (old,) = mind.ask_and_wait(decision, [state := spot(rng) | {"x": 1}])
        assert any(share(roam(mind, decision, 45, rng)[-100:], "student") > 0.9 for _ in range(4))
        flipped.append(True)
        roam(mind, decision, 30, rng)
        after = roam(mind, decision, 120, rng, model)
        assert standing(mind)["learning"]["drifts"] == 1
        assert mind.ask_and_wait(decision, [state])[0].action != old.action
    assert error(after) < 0.05
    assert share(after[-100:], "student") > 0.9


def test_when_only_the_world_drifts_the_old_answers_stay():
    def model(decision, state):
        return "left" if (state["x"] < 7) != (state["side"] == "c" and state["lit"]) else "right"

    def within(sides):
        """Each value is taught from the start, so only a pair of them can be new."""
        return lambda rng: spot(rng) | ({"side": "c", "lit": True} if sides == "c" else rng.choice(usual))

    usual = [{"side": "a"}, {"side": "b"}, {"side": "c", "lit": False}]

    decision, rng = field(), random.Random(0)
    with lockstep(model, latency=0.1) as mind:
        assert share(roam(mind, decision, 90, rng, model, within("ab"))[-100:], "student") > 0.8
        known = mind.stats()["cache"]["size"]
        roam(mind, decision, 40, rng, model, within("c"))
        assert standing(mind)["learning"]["drifts"] == 1
        assert mind.stats()["cache"]["size"] > known + 40
        after = roam(mind, decision, 90, rng, model, within("c"))
    assert error(after) < 0.05 < share(after, "student")


def test_student_learns_probabilities_and_params(taught):
    mind, decision = taught
    rng = random.Random(1)
    pairs = [(mind.decide(decision, state := spot(rng)), state) for _ in range(300)]
    pairs = [(answer, state) for answer, state in pairs if answer.source == "student"]
    assert len(pairs) > 200
    assert np.median([answer.confidence for answer, _ in pairs]) == pytest.approx(0.85, abs=0.05)
    assert np.mean([abs(answer.params["force"] - 5 * int(state["y"])) for answer, state in pairs]) < 2


def test_student_keeps_to_the_allowed_actions_and_knows_the_second_choice(taught):
    mind, decision = taught
    answers = [mind.decide(decision, spot(random.Random(n)) | {"x": 2}, allowed=["stay", "right"]) for n in range(50)]
    assert {(a.action, tuple(a.probabilities)) for a in answers if a.source == "student"} == {
        ("stay", ("stay", "right"))
    }


def agree(mind, decision, allowed):
    rng = random.Random(2)
    rows = [spot(rng) for _ in range(600)]
    masks = [rng.choice([None, ["left", "stay"], ["stay", "right"], ["left"]]) if allowed else None for _ in rows]
    columns = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    many = mind.decide_many(decision, columns, allowed=masks if allowed else None)
    loop = [mind.decide(decision, row, allowed=mask) for row, mask in zip(rows, masks, strict=True)]
    assert many.actions.tolist() == [answer.action for answer in loop]
    assert many.sources.tolist() == [answer.source for answer in loop]
    for key in decision.params:
        assert many.params[key].tolist() == pytest.approx([answer.params[key] for answer in loop], abs=1e-3)
    shares = [[a.probabilities.get(k, 0) if a.probabilities else np.nan for k in ACTIONS] for a in loop]
    np.testing.assert_allclose(many.probabilities, shares, atol=1e-4)
    return set(many.sources.tolist())


@pytest.mark.parametrize("allowed", [False, True])
def test_decide_many_agrees_with_decide_on_the_students_rung(taught, allowed):
    assert "student" in agree(*taught, allowed)


@pytest.mark.parametrize("allowed", [False, True])
def test_near_match_speaks_once_audited_and_decide_many_agrees(allowed):
    def model(decision, state):
        return {"a": "left", "b": "stay", "c": "right"}[state["side"]]

    decision = field(voters=0)
    with lockstep(model, latency=0.01) as mind:
        mind.prepare(decision, max_cells=12_000)
        mind.wait()
        results = roam(mind, decision, 60, random.Random(0), model)
        assert share(results[:90], "near") == error(results) == 0
        assert standing(mind)["near"]["speaking"]
        assert "near" in agree(mind, decision, allowed)
        assert not workers()[1:]


def test_crowd_on_decide_many_alone_gets_a_student():
    decision, rng = field(), random.Random(0)
    with lockstep(thirds, latency=0.1) as mind:
        for _ in range(600):  # how soon depends on the last bits of this CPU's sums
            rows = [spot(rng) for _ in range(50)]
            answers = mind.decide_many(decision, {key: [row[key] for row in rows] for key in rows[0]})
            mind.tick(0.5)
            if (answers.sources == "student").mean() > 0.8:
                break
    assert (answers.sources == "student").mean() > 0.8


def test_lockstep_run_with_a_student_repeats_exactly():
    def by_x(decision, state):
        return "left" if state["x"] < 7 else "right"

    def run():
        with lockstep(by_x, latency=0.1) as mind:
            return roam(mind, field(), 40, random.Random(0), by_x)

    first = run()
    assert share(first, "student") > 0
    assert first == run()


def test_student_arrives_in_a_live_game_though_its_trainer_is_killed(warnings):
    decision, rng, before = field(), random.Random(0), workers()
    with tm.Mind(tm.FunctionModel(thirds)) as mind:

        def source():
            mind.tick(6 * FRAME)
            return mind.decide(decision, spot(rng)).source

        until(lambda: source() and set(workers()) - set(before)).pop().kill()
        until(lambda: source() == "student")
        mind.forget(decision)
        assert source() == "fallback"
    assert ["trainer" in line for line in warnings()] == [True]


def test_function_gives_params_in_words_or_numbers_and_a_reason():
    replies = {
        "a shot": ("left", {"force": "hard"}),
        "a header": tm.Answer("left", "model", params={"force": 250}, reason="why"),
    }
    state, mind = {"ball": 0, "shooter": 0}, lockstep(lambda _, state: replies[state["kick"]])
    decision = keeper(params=FORCE, examples=[(state | {"ball": 5, "kick": "a shot"}, "stay", {"force": 10})])
    assert mind.decide(decision, state | {"kick": "a shot"}).params == {"force": 50}
    answers = mind.ask_and_wait(decision, [state | {"kick": kick} for kick in replies] + [decision.examples[0][0]])
    assert [(a.params["force"], a.reason) for a in answers] == [(100, None), (100, "why"), (10, None)]


def test_audits_go_on_where_answers_expire_and_every_cell_has_been_seen():
    flipped, rng = [], random.Random(0)
    decision = keeper(name="field", features={"x": tm.Number(range(1, 20)), "y": tm.Number(range(1, 14))}, ttl=2)

    def model(decision, state):
        return "left" if (state["x"] < 7) != bool(flipped) else "right"

    with lockstep(model, latency=0.05) as mind:
        assert share(roam(mind, decision, 240, rng, model)[-200:], "student") > 0.8
        flipped.append(True)
        roam(mind, decision, 40, rng, model)
        assert error(after := roam(mind, decision, 60, rng, model)) < 0.05 < share(after, "student")
