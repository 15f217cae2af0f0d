import numpy as np
import pytest
from scipy import stats

import tickmind as tm
from cases import Spy, lockstep, lunch, town

EVEN = {"cafe": 0.5, "cook": 0.5}
TIP = {"tip": tm.Param(0, 10, ["nothing", "a little", "a lot"], label="your tip")}


def pay(people, actions):
    people["wallet"] -= actions == "cafe"


def diners(model=lambda *_: EVEN, count=100, **options):
    crowd = town(lockstep(model), count, **options)
    crowd.limit("tables", 45, renews="day")
    crowd.on(lunch(), every=2, then=pay, takes={"cafe": "tables"})
    crowd.track("wallet")
    return crowd


@pytest.mark.parametrize(
    ("options", "asked"),
    [
        ({"every": 3}, [(0, 0), (0, 1), (3, 0), (3, 1)]),
        ({"every": 2, "start": 1, "when": "wallet", "above": 0}, [(1, 1), (3, 1)]),
        ({"every": 4, "when": "first"}, [(0, 0)]),
    ],
)
def test_schedule_asks_all_or_those_past_a_threshold(options, asked):
    crowd = town(lockstep(lambda *_: "cook"), 2, {"first": [True, False]})
    crowd.on(lunch(), **options)
    crowd.run()
    events = crowd.events()
    assert list(zip(events["slot"], events["resident"], strict=True)) == asked
    assert set(events["memory"]) == {"You chose to cook at home."}


@pytest.mark.parametrize("personal", [False, True])
def test_each_resident_gets_the_params_of_the_action_that_they_drew(personal, tmp_path):
    def model(decision, _):
        return dict.fromkeys(decision.actions, 1.0), {
            "tip": {"cafe": 10, "stall": 4, "cook": 0}[next(iter(decision.actions))]
        }

    def then(people, _):
        people["tipped"] = people.params["tip"]

    for mind in lockstep(model), tm.Mind([]):
        with town(mind, 60, {"tipped": np.zeros(60)}, checkpoint=tmp_path / "run.db") as crowd:
            rules = [tm.Rule("stall", when={"wallet": "full"})]
            crowd.on(lunch(params=TIP, rules=rules), every=4, then=then, personal=personal)
            crowd.run()
            events = crowd.events()
        assert set(zip(events["action"], events["tip"], strict=True)) == {("cafe", 10), ("stall", 4), ("cook", 0)}
        assert crowd.residents["tipped"].tolist() == events["tip"].tolist()
        assert "You chose to eat at a stall. Your tip was a little." in set(events["memory"])


def test_decision_with_one_action_asks_for_a_number(tiny):
    opinion = lunch(actions={"say": "give my view"}, fallback="say", params=TIP)
    for model, expected in (
        (tm.FunctionModel(lambda _, state: ("say", {"tip": state["wallet"] / 5})), {2, 6}),
        (tiny, None),
    ):
        with tm.Mind(model) as mind:
            answers = town(mind, 40).survey(opinion)
        assert set(answers["source"]) == {"model"}
        assert set(answers["tip"]) == expected if expected else 5 not in set(answers["tip"])


def test_survey_asks_a_sample_and_changes_nothing():
    def world(people):
        people["hunger"] += 1
        return {"day": people.day}

    surveyed, plain = diners(world=world), diners(world=world)
    for crowd in surveyed, plain:
        crowd.run()
    answers = surveyed.survey(lunch("poll"), sample=30, personal=True)
    assert (answers["resident"].nunique(), set(answers["p_cafe"]), set(answers["action"])) == (30, {0.5}, {*EVEN})
    for crowd in surveyed, plain:
        crowd.run()
    for key in "digest", "requests", "decisions":
        assert surveyed.ledger()[-1][key] == plain.ledger()[-1][key]
    assert surveyed.memory(answers["resident"][0]) == plain.memory(answers["resident"][0])


def test_history_has_means_shares_groups_and_measures():
    def habit(people):
        people["state"] = np.where(people["wallet"] <= people.day, "ill", "well")

    crowd = town(tm.Mind([]), 2, {"state": ["well"] * 2, "area": ["a", None], "gap": [4, None]}, habit=habit)
    crowd.track("gap", "state", richest=lambda people: people["wallet"].max())
    crowd.track("wallet", by="area")
    crowd.run(days=2)
    assert crowd.history().to_dict("list") == {
        "day": [0, 1],
        "gap": [4, 4],
        "state=ill": [0.5, 1],
        "state=well": [0.5, 0],
        "richest": [1, 1],
        "wallet (area=a)": [0, 0],
        "wallet (area=<missing>)": [1, 1],
    }


def test_intervention_gets_all_districts_as_its_day_begins_and_its_gift_lasts():
    def change(people):
        people["wallet"][:3] = 1000
        people.give("tables", 1)

    crowd = diners(lambda *_: "cook", columns={"area": np.arange(100) % 3}, by="area")
    crowd.intervene(1, change)
    crowd.run()
    assert (crowd.residents["wallet"].max(), crowd.left("tables")) == (39, 45)
    crowd.run()
    assert (np.count_nonzero(crowd.residents["wallet"] == 1000), crowd.left("tables")) == (3, 145)
    with pytest.raises(tm.TickmindError, match="can be on day 2"):
        crowd.intervene(1, change)


@pytest.mark.parametrize("steps", [0, 4, 5])
def test_fork_goes_on_as_its_parent_does_unless_it_has_another_seed(steps):
    parent, unforked = diners(), diners()
    for crowd in [parent, unforked] * steps:
        crowd.step()
    twin, other, edited = parent.fork(), parent.fork(seed=5), parent.fork()
    edited.residents["wallet"] += 1
    for crowd in edited, other, twin, parent, unforked:
        crowd.run(days=2)
    for crowd in twin, parent:
        assert crowd.ledger()[-1]["digest"] == unforked.ledger()[-1]["digest"]
        assert (crowd.history().equals(unforked.history()), crowd.memory(7)) == (True, unforked.memory(7))
        assert crowd.events()["action"].tolist() == unforked.events()["action"].tolist()
    assert len({crowd.ledger()[-1]["digest"] for crowd in (parent, other, edited)}) == 3


@pytest.mark.slow
def test_fork_with_a_student_equals_its_parent_though_the_cache_has_grown():
    def habit(people):
        for key in "xy":
            people[key] = 40 * people.random(key)

    with lockstep(lambda _, state: {"cafe": np.exp((state["x"] - state["y"]) / 25), "cook": 1}) as mind:
        parent = town(mind, 400, dict.fromkeys("xy", np.zeros(400)), habit=habit, steps_per_day=1)
        parent.on(lunch(features=dict.fromkeys("xy", tm.Number(range(1, 40)))), every=1)
        twin = parent.fork()
        for crowd in parent, twin:
            crowd.run(days=3)
    assert twin.ledger()[-1]["decisions"]["lunch"]["sources"]["student"] > 100
    assert twin.ledger()[-1]["digest"] == parent.ledger()[-1]["digest"]


def test_experiment_pairs_arms_by_seed_and_pays_for_each_answer_once(tmp_path):
    spy = Spy(lambda _, state: {"cafe": 0.3 if state.get("offer") else 0.1, "cook": 0.7})
    crowd = diners(spy)
    arms = {"control": None, "placebo": None, "$offer": lambda fork: fork.intervene(2, world={"offer": True})}
    result = crowd.experiment(arms, seeds=4, days=4)
    assert (len(spy.states), crowd.day, len(result.history)) == (4, 0, 48)
    effects = result.effects.set_index(["arm", "day"])
    assert not effects.loc["placebo", ["effect", "low", "high"]].to_numpy().any()
    assert effects.loc["$offer", "effect"].tolist()[:2] == [0, 0]
    last = result.history[result.history["day"] == 3].groupby("arm")["wallet"]
    paired = stats.ttest_rel(last.get_group("$offer"), last.get_group("control")).confidence_interval()
    assert effects.loc[("$offer", 3), ["low", "high"]].tolist() == pytest.approx(list(paired))
    assert paired.high < 0
    result.plot(tmp_path / "effects.png")
    assert ((tmp_path / "effects.png").stat().st_size > 10_000, "$offer" in str(result)) == (True, True)


def test_estimate_of_shared_questions_counts_those_that_are_not_known_yet():
    crowd = diners(spy := Spy(lambda *_: EVEN), world=lambda people: {"week": people.day // 7}, audit=8)
    estimate = crowd.estimate(days=8)
    assert spy.states == []
    crowd.run(days=8)
    assert (estimate["requests"], crowd.estimate(days=6)["requests"]) == (len(spy.states), 0)


@pytest.mark.parametrize(
    ("arm", "message"),
    [
        (lambda fork: fork.intervene(3, world={"offer": True}), "ends with day 2"),
        (lambda fork: fork.intervene(1, world={"wallet": 9}), "is a column"),
        (lambda fork: fork.on(lunch("other"), every=1, shared_context=["walet"]), "not in the profile"),
    ],
)
def test_treatment_that_could_have_no_effect_is_refused(arm, message):
    with pytest.raises(tm.TickmindError, match=message):
        diners().experiment({"control": None, "treated": arm}, days=3)
