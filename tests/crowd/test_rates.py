import numpy as np
import pytest

import tickmind as tm
from cases import Spy, lockstep, lunch, town

THIRTY = {"cafe": 0.3, "cook": 0.7}


def rate(crowd, action="cafe", day=-1):
    actions = crowd.ledger()[day]["decisions"]["lunch"]["actions"]
    return actions[action] / sum(actions.values())


def test_crowd_and_blocking_mind_get_the_embedded_models_own_probabilities(tiny):
    examples = [({"wallet": 0}, "cook"), ({"wallet": 30}, "cafe")]
    with tm.Mind(tiny) as game, tm.Mind(tiny, blocking=True) as simulation:
        (raw,) = game.ask_and_wait(lunch(calibrate=False, read=False), [{"wallet": 30}])
        decision = lunch(examples=examples, read=False)
        assert game.ask_and_wait(decision, [{"wallet": 30}])[0].probabilities["cafe"] == 1
        surveyed = town(game, 1, {"wallet": [30]}).survey(decision)
        blocked = simulation.decide(decision, {"wallet": 30})
    assert surveyed["p_cafe"][0] == pytest.approx(raw.probabilities["cafe"], abs=0.01)
    assert blocked.probabilities == pytest.approx(raw.probabilities, abs=0.01)


def test_example_does_not_force_its_cell_but_a_rule_does():
    crowd = town(lockstep(lambda *_: THIRTY), 4000)
    rules = [tm.Rule("stall", when={"wallet": "full"})]
    crowd.on(lunch(examples=[({"wallet": 0}, "cook")], rules=rules), every=4)
    crowd.run()
    assert (rate(crowd), rate(crowd, "stall")) == (pytest.approx(0.15, abs=0.02), 0.5)


def test_known_rates_are_met_and_keep_differences_and_treatments():
    def model(_, state):
        return {"cafe": (4 if state["wallet"] > 20 else 1) * (3 if state.get("offer") else 1), "stall": 1, "cook": 1}

    crowd = town(lockstep(model), 4000)
    crowd.on(decision := lunch(), every=4)
    crowd.calibrate(decision, {"cafe": 0.1}, sample=4000)
    crowd.intervene(1, world={"offer": True})
    answers = crowd.survey(decision, sample=4000)
    odds = (answers["p_cafe"] / answers["p_cook"]).round(9).unique()
    assert (answers["p_cafe"].mean(), odds.max() / odds.min()) == pytest.approx((0.1, 4), abs=1e-3)
    crowd.run(days=2)
    assert (rate(crowd, day=0), rate(crowd, day=1)) == pytest.approx((0.1, 0.24), abs=0.02)


def test_known_rates_are_refused_for_a_model_that_gives_no_probabilities():
    crowd = town(lockstep(lambda _, state: "cafe" if state["wallet"] % 2 else "cook"))
    crowd.on(decision := lunch(), every=4, personal=True)
    with pytest.raises(tm.TickmindError, match="shrink every effect"):
        crowd.calibrate(decision, {"cafe": 0.2})


def test_known_rates_hold_for_those_who_cross_the_threshold_and_for_the_estimate():
    def habit(people):
        people["hunger"] = (people.slot == 2) & (people["wallet"] >= 20)

    def leave(people, actions):
        people["wallet"][actions == "cafe"] = 0

    crowd = town(lockstep(lambda _, state: {"cafe": 9 if state["wallet"] >= 20 else 0.1, "cook": 1}), 2000, habit=habit)
    crowd.on(decision := lunch(), when="hunger", above=0.5, then=leave, personal=True)
    crowd.calibrate(decision, {"cafe": 0.2, "cook": 0.8}, sample=100)
    estimate = crowd.estimate(days=3)
    crowd.run(days=3)
    assert rate(crowd, day=0) == pytest.approx(0.2, abs=0.03)
    assert estimate["requests"] == pytest.approx(sum(day["requests"] for day in crowd.ledger()), rel=0.05)


def test_audits_follow_the_days_that_have_questions_and_begin_anew_after_an_intervention():
    def model(_, state):
        return {"cafe": 9 if "news" in state and "memories" in state else 1, "cook": 1}

    crowd = town(lockstep(model), 50, steps_per_day=1, audit=10)
    crowd.on(lunch(), every=7, start=2, shared_context=())
    crowd.intervene(31, world={"news": "The cafe is free."})
    crowd.run(days=40)
    assert [day["day"] for day in crowd.ledger() if day["audit_requests"]] == [2, 9, 23, 37]
    assert crowd.ledger()[-1]["decisions"]["lunch"]["audit"]["personal"]["distance"] == pytest.approx(0.4)


def test_intervention_reaches_shared_questions_whatever_their_context():
    crowd = town(lockstep(lambda _, state: "cafe" if "news" in state else "cook"))
    crowd.on(lunch(), every=4, shared_context=())
    crowd.intervene(1, world={"news": "The cafe is free."})
    crowd.run(days=2)
    assert (rate(crowd, day=0), rate(crowd, day=1)) == (0, 1)


@pytest.mark.parametrize(
    ("rates", "message"),
    [({"cafe": 0.9}, "only to 50"), ({"cafe": 40}, "from 0 to 1"), ({"cafe": 0.6, "cook": 0.6}, "add up to 1")],
)
def test_rates_that_cannot_be_met_are_refused(rates, message):
    crowd = town(lockstep(lambda *_: THIRTY), 80)
    crowd.on(decision := lunch(), every=4, allowed=lambda people: {"cafe": people["wallet"] >= 20})
    with pytest.raises(tm.TickmindError, match=message):
        crowd.calibrate(decision, rates)


def test_blocking_mind_never_falls_back_on_a_slow_model_and_repeats():
    def draws():
        with tm.Mind(tm.FunctionModel(lambda *_: {"cafe": 0.65, "stall": 0.35}, latency=0.02), blocking=True) as mind:
            decision = lunch(examples=[({"wallet": 0}, "cook")])
            answers = [mind.decide(decision, {"wallet": n % 40}, vary=True) for n in range(2000)]
            masked = mind.decide(lunch("other"), {"wallet": 1}, allowed=["stall", "cook"])
            many = mind.decide_many(lunch("many"), {"wallet": np.arange(40)})
            assert (masked.action, set(many.actions), mind.stats()["sources"]["fallback"]) == ("stall", {"cafe"}, 0)
        return [answer.action for answer in answers]

    first = draws()
    assert (first.count("cafe") / 2000, first == draws()) == (pytest.approx(0.65, abs=0.03), True)


def test_blocking_mind_gives_a_drawn_action_its_own_params_and_refuses_a_gap(warnings):
    def model(decision, _):
        return dict.fromkeys(decision.actions, 1.0), {"tip": 9 if "cafe" in decision.actions else 0}

    with tm.Mind(tm.FunctionModel(model), blocking=True) as mind:
        decision = lunch(params={"tip": tm.Param(0, 9, ["nothing", "much"])})
        answers = [mind.decide(decision, {"wallet": 1}, vary=True) for _ in range(30)]
        assert {(each.action, each.params["tip"]) for each in answers} == {("cafe", 9), ("stall", 0), ("cook", 0)}
        with pytest.raises(tm.TickmindError, match="must be a number"):
            mind.decide(decision, {"wallet": np.nan})
    with tm.Mind(tm.FunctionModel(lambda *_: "cafe"), blocking=True) as mind:
        assert {mind.decide(lunch(), {"wallet": 1}, vary=True).action for _ in range(3)} == {"cafe"}
    assert ["no probabilities" in line for line in warnings()] == [True]


def test_calibrated_decision_is_audited_against_a_rewording_that_is_calibrated_too():
    def model(decision, state):
        is_reworded = "splurge" in decision.actions["cafe"]
        return {"cafe": (9 if is_reworded else 1) * ((9 if is_reworded else 3) if "offer" in state else 1), "cook": 1}

    crowd = town(lockstep(model), audit=16)
    crowd.on(decision := lunch(), every=4, rewordings=[{"cafe": "splurge on a meal"}])
    crowd.calibrate(decision, {"cafe": 0.1})
    crowd.intervene(1, world={"offer": True})
    crowd.run(days=2)
    found = [day["decisions"]["lunch"]["audit"]["reworded"] for day in crowd.ledger()]
    assert [each["distance"] for each in found] == pytest.approx([0, 0.25], abs=1e-3)


def test_blocking_mind_raises_where_the_model_fails():
    with (
        tm.Mind(tm.FunctionModel(lambda *_: 1 / 0), blocking=True) as mind,
        pytest.raises(tm.TickmindError, match="Zero"),
    ):
        mind.decide(lunch(), {"wallet": 1})


def test_blocking_minds_recording_replays(tmp_path):
    def play(*model, **files):
        with tm.Mind(*model, blocking=True, strict=True, **files) as mind:
            return [mind.decide(lunch(), {"wallet": n}, vary=True) for n in range(40)]

    assert play(tm.FunctionModel(lambda *_: THIRTY), record=tmp_path / "r.db") == play(replay=tmp_path / "r.db")


def test_shared_question_shows_the_profile_and_the_world_and_is_shared_among_equals():
    def model(_, state):
        return "cafe" if state["stance"] == "for" and state["price"] < 5 else "cook"

    columns, world = {"stance": ["for", "against"] * 50}, lambda people: {"price": 4 + people.day}
    crowd = town(lockstep(spy := Spy(model)), 100, columns, world=world)
    crowd.on(lunch(), every=4, profile=["stance"])
    crowd.run(days=2)
    assert (rate(crowd, day=0), rate(crowd, day=1), len(spy.states)) == (0.5, 0, 8)


def test_shared_context_and_ranges_keep_questions_few():
    columns = {"income": np.arange(100) * 1000.5, "name": list(map(str, range(100)))}
    crowd = town(lockstep(spy := Spy(lambda *_: THIRTY)), 100, columns, world=lambda people: {"day": people.day})
    crowd.on(lunch(), every=4, profile={"income": tm.Number([50_000]), "name": None}, shared_context=["income"])
    crowd.run(days=2)
    assert [set(state) for state in spy.states] == [{"wallet", "income"}] * 4


@pytest.mark.parametrize("personal", [False, True])
def test_missing_value_goes_to_the_model_and_rules_on_other_features_still_hold(personal):
    features = {"wallet": tm.Number([20]), "job": tm.Category(["baker", "smith"]), "ill": tm.Flag(yes="ill", no="well")}
    rules = [tm.Rule("cook", when={"ill": True}), tm.Rule("cook", when={"wallet": {"below": 20}})]
    columns = {
        "wallet": [None, np.nan, 30, 30],
        "job": ["baker", None, None, "smith"],
        "ill": [True, None, False, False],
    }
    crowd = town(lockstep(lambda _, state: "stall" if None in state.values() else "cafe"), 4, columns)
    crowd.on(lunch(features=features, rules=rules), every=4, personal=personal)
    crowd.run()
    events = crowd.events()
    assert events["action"].tolist() == ["cook", "stall", "stall", "cafe"]
    assert events["source"].tolist() == ["rule", "model", "model", "model"]


def test_audit_finds_what_shared_questions_hide_and_its_interval_covers_that(warnings):
    def model(_, state):
        return {"cafe": 0.06, "cook": 0.94} if "memories" not in state else {"cafe": 0.38, "cook": 0.62}

    crowd = town(lockstep(model), 500, audit=16)
    crowd.on(lunch(), every=4)
    crowd.run(days=9)
    ledger = crowd.ledger()
    found = ledger[-1]["decisions"]["lunch"]["audit"]["personal"]
    assert (found["sample"], found["rate"], found["other_rate"]) == (64, pytest.approx(0.06), pytest.approx(0.38))
    assert 0.25 < found["low"] < found["distance"] < found["high"] < 0.4
    assert [day["audit_requests"] for day in ledger] == [16, 16, 0, 16, 0, 0, 0, 16, 0]
    assert (["from 6% to 38%" in line for line in warnings()], "cafe: 6% to 38%" in str(ledger)) == ([True], True)


def test_audit_sees_differences_that_cancel_in_the_total():
    def model(_, state):
        return {"cafe": (share := {None: 0.5, 0: 0.1, 1: 0.9}[state.get("stance")]), "cook": 1 - share}

    crowd = town(lockstep(model), 500, {"stance": np.arange(500) % 2}, audit=200)
    crowd.on(lunch(), every=4)
    crowd.run()
    (day,) = crowd.ledger()
    found = day["decisions"]["lunch"]["audit"]["personal"]
    assert (found["low"], found["per_resident"]) == (0, pytest.approx(0.4))
    assert "move by 40% on average" in day["warnings"][0]


def test_audit_reports_how_far_a_rewording_moves_the_rates_and_changes_no_result():
    def model(decision, _):
        return {"cafe": 0.41, "cook": 0.59} if "splurge" in decision.actions["cafe"] else {"cafe": 1.0}

    def run(audit):
        crowd = town(lockstep(model), audit=audit)
        crowd.on(lunch(), every=4, rewordings=[{"cafe": "splurge on a meal"}])
        crowd.run()
        return crowd.ledger()[0]

    day = run(16)
    found = day["decisions"]["lunch"]["audit"]["reworded"]
    assert (found["action"], found["rate"], found["other_rate"]) == ("cafe", 1, pytest.approx(0.41))
    assert day["digest"] == run(0)["digest"]


def test_embedded_model_is_audited_with_a_rewording_by_default(tiny):
    with tm.Mind(tiny) as mind:
        crowd = town(mind, 10, audit=4)
        crowd.on(lunch(), every=4)
        crowd.run()
    audits = crowd.ledger()[0]["decisions"]["lunch"]["audit"]
    assert {way: (found["sample"], found["per_resident"] is None) for way, found in audits.items()} == {
        "personal": (4, False),
        "reworded": (4, False),
    }
