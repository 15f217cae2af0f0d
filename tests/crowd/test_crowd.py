import csv
import json
from collections import Counter

import numpy as np
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tickmind as tm
from cases import Spy, lockstep, lunch, town

HUNGRY = {"when": "hunger", "above": 0.5}
SPREAD = {"cafe": 0.6, "stall": 0.3, "cook": 0.1}


def mind_with_shares(shares=SPREAD):
    return lockstep(lambda *_: shares)


def test_residents_of_a_cell_share_one_answer_and_each_draws_from_it():
    crowd = town(lockstep(spy := Spy(lambda *_: SPREAD)), 4000)
    crowd.on(lunch(), **HUNGRY)
    crowd.run(days=2)
    first, second = crowd.ledger()
    assert (len(spy.states), first["requests"], second["requests"]) == (2, 2, 0)
    assert second["decisions"]["lunch"]["actions"] == pytest.approx({a: 4000 * p for a, p in SPREAD.items()}, abs=100)
    assert (second["habit_share"], second["deviation_share"], second["major_share"]) == (0.75, 0.25, 0)
    assert [day["variation"] for day in (first, second)] == pytest.approx([0.54] * 2, abs=0.02)
    assert second["concentration"] == pytest.approx(0.6, abs=0.03)


@pytest.mark.parametrize(
    ("options", "steps"),
    [({}, [1, 3, 7]), ({"rearm": 0.2}, [1, 7]), ({"rearm": 0.2, "again": 3}, [1, 4, 7])],
    ids=["no gap", "hysteresis", "again"],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_threshold_fires_once_until_it_is_rearmed(options, steps, sign):
    def habit(people):
        people["hunger"] = sign * [0, 0.6, 0.4, 0.6, 0.7, 0.7, 0.1, 0.9][people.slot]

    crowd = town(mind_with_shares(), 1, habit=habit, steps_per_day=8)
    options = {key: sign * value if key == "rearm" else value for key, value in options.items()}
    crowd.on(lunch(), when="hunger", **{"above" if sign > 0 else "below": sign * 0.5}, **options)
    crowd.run()
    assert crowd.events()["slot"].tolist() == steps


def test_major_events_go_to_the_strong_model():
    small, strong = (tm.FunctionModel(lambda *_: "cook", name=name) for name in ("small", "strong"))
    with tm.Mind(small, strong=strong) as mind:
        crowd = town(mind, 5)
        crowd.on(lunch(), **HUNGRY)
        crowd.on(lunch("move"), **HUNGRY, major=True)
        crowd.run()
    events = crowd.events()
    assert set(zip(events["decision"], events["model"], strict=True)) == {("lunch", "small"), ("move", "strong")}
    assert (crowd.ledger()[0]["deviation_share"], crowd.ledger()[0]["major_share"]) == (0, 0.25)


def test_those_turned_down_go_into_the_next_round_knowing_it():
    def model(_, state):
        return "stall" if state["turned_down"] else "cafe"

    crowd = town(lockstep(model))
    crowd.limit("tables", 30, renews="day")
    decision = lunch(features={"turned_down": tm.Flag(yes="It was full.", no="You set out.")})
    crowd.on(decision, **HUNGRY, takes={"cafe": "tables"})
    crowd.run(days=2)
    day, events = crowd.ledger()[1], crowd.events()
    assert day["decisions"]["lunch"]["actions"] == {"cafe": 30, "stall": 70, "cook": 0}
    assert (day["rejection_rate"], day["limits"]["tables"]) == (70 / 170, {"taken": 30, "refused": 70, "left": 0})
    assert set(events["turned_down"][events["action"] == "stall"]) == {"cafe"}
    winners = [set(events["resident"][(events["action"] == "cafe") & (events["day"] == day)]) for day in (0, 1)]
    assert len(winners[0] & winners[1]) < 20
    assert 10 <= sum(row >= 50 for row in winners[0]) <= 20


def test_after_the_last_round_the_fallback_decides():
    crowd = town(mind_with_shares({"cafe": 1, "stall": 1e-9}), rounds=1)
    crowd.limit("tables", 30)
    crowd.on(lunch(), **HUNGRY, takes={"cafe": "tables"})
    crowd.run()
    assert crowd.ledger()[0]["decisions"]["lunch"]["actions"] == {"cafe": 30, "stall": 0, "cook": 70}
    assert crowd.ledger()[0]["fallback_rate"] == 0.7


def test_answer_is_checked_again_against_the_state_at_its_return():
    def pay(people, actions):
        people["wallet"] -= 10 * (actions == "cafe")

    crowd = town(mind_with_shares({"cafe": 1, "cook": 1e-9}), 1, {"wallet": [15]})
    for name in "lunch", "coffee":
        crowd.on(lunch(name), **HUNGRY, allowed=lambda people: {"cafe": people["wallet"] >= 10}, then=pay)
    crowd.run()
    assert (crowd.events()["action"].tolist(), crowd.residents["wallet"][0]) == (["cafe", "cook"], 5)


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 6)), min_size=1, max_size=40),
    st.integers(0, 40),
    st.integers(0, 40),
    st.integers(1, 3),
)
def test_no_capacity_is_exceeded_stock_is_conserved_and_nobody_who_fits_is_turned_away(rows, ab, c, rounds):
    def carry(people, actions):
        people["has"] += people["wants"] * (actions != "cook")

    district, wants = map(np.array, zip(*rows, strict=True))
    columns = {"district": district, "wants": wants, "has": np.zeros(len(rows), int)}
    crowd = town(mind_with_shares({"cafe": 0.5, "stall": 0.5}), len(rows), columns, by="district", rounds=rounds)
    crowd.limit("stock", ab, districts=["a", "b"])
    crowd.limit("stock", c, districts=["c"])
    crowd.on(lunch(), **HUNGRY, takes=dict.fromkeys(("cafe", "stall"), ("stock", "wants")), then=carry)
    crowd.run()
    has = crowd.residents["has"]
    assert has.sum() + crowd.left("stock") == ab + c
    for among, capacity in (district != "c", ab), (district == "c", c):
        assert (left := capacity - has[among].sum()) >= 0
        assert (wants[among & (has < wants)] > left).all()


def test_callbacks_see_the_districts_that_share_limits_together_and_a_move_counts_from_the_next_day():
    def habit(people):
        seen.append(sorted(people["id"].tolist()))
        people["district"] = np.where(people["id"] == "Di", "a very long name", people["district"])

    seen, columns = [], {"id": ["Al", "Bo", "Cy", "Di"], "district": ["a", "a very long name", "b", "c"]}
    crowd = town(mind_with_shares(), 4, columns, by="district", habit=habit, steps_per_day=1)
    crowd.limit("bus", 1, districts=["a", "b"])
    crowd.limit("ferry", 1, districts=["b", "c"])
    crowd.run(days=2)
    assert seen == [["Al", "Cy", "Di"], ["Bo"], ["Al", "Cy"], ["Bo", "Di"]]


def test_result_depends_on_the_seed_and_not_on_groups_or_the_models_pace():
    def digest(mind, **options):
        with mind:
            crowd = town(mind, 300, {"district": np.arange(300) % 7}, **options)
            crowd.on(lunch(), **HUNGRY)
            crowd.run(days=2)
            return crowd.ledger()[-1]["digest"]

    live = tm.Mind(tm.FunctionModel(lambda *_: SPREAD, latency=0.01, concurrency=2))
    assert digest(mind_with_shares()) == digest(live, by="district") != digest(mind_with_shares(), seed=1)


def test_student_saves_the_later_days_and_keeps_the_spread():
    def model(_, state):
        odds = np.exp((state["x"] - state["y"]) / 25)
        return {"cafe": odds, "stall": 1, "cook": 0.4}

    def habit(people):
        people["hunger"] = float(people.slot == 0)
        for key in "xyz":
            people[key] = 40 * people.random(key)

    with lockstep(model) as mind:
        crowd = town(mind, 500, dict.fromkeys("xyz", np.zeros(500)), habit=habit, steps_per_day=2)
        crowd.on(lunch(features=dict.fromkeys("xyz", tm.Number(range(1, 40)))), **HUNGRY)
        crowd.run(days=3)
    first, *_, last = crowd.ledger()
    assert last["requests"] < first["requests"] / 5
    assert last["decisions"]["lunch"]["sources"]["student"] > 400
    assert last["concentration"] == pytest.approx(first["concentration"], abs=0.05)
    assert last["decisions"]["lunch"]["student"]["bound"] < 0.05


@pytest.mark.slow
def test_student_that_gets_the_favourite_right_but_not_the_spread_is_not_admitted():
    def model(_, state):
        return {"cafe": 1, "stall": np.random.default_rng([int(state[key]) for key in "xy"]).random() * 0.99}

    columns = dict(zip("xy", np.random.default_rng(0).uniform(0, 40, (2, 240)), strict=True))
    with lockstep(model) as mind:
        crowd = town(mind, 240, columns)
        crowd.on(lunch(features=dict.fromkeys("xy", tm.Number(range(1, 40)))), **HUNGRY)
        crowd.run()
    student = crowd.ledger()[0]["decisions"]["lunch"]["student"]
    assert (student["speaking"], student["bound"] > 0.05) == (False, True)


def test_memories_are_bounded_kept_apart_and_fed_into_personal_questions():
    crowd = town(lockstep(spy := Spy(lambda *_: "cook")), 1, {"id": ["Al"], "restless": [1.0]})
    crowd.on(lunch(), **HUNGRY, because="You were hungry.", personal=True)
    crowd.on(lunch("move"), when="restless", above=0, major=True, because="You grew restless")
    crowd.run(days=9)
    major, *recent = crowd.memory("Al")
    text = "You grew restless. The wallet is nearly empty. You chose to cook at home."
    assert major == {"day": 0, "slot": 0, "major": True, "text": text, "composed": True}
    assert [(memory["day"], memory["text"]) for memory in recent] == [
        (day, "You were hungry. You chose to cook at home.") for day in range(3, 9)
    ]
    assert spy.states[-1]["memories"] == [text, *[recent[0]["text"]] * 6]
    with pytest.raises(tm.TickmindError, match="no resident 0"):
        crowd.memory(0)


def test_ledger_says_each_warning_once(warnings):
    crowd = town(lockstep(lambda *_: "cook"), steps_per_day=2)
    crowd.on(lunch("touchy"), **HUNGRY)
    crowd.on(lunch("dull"), when="hunger", above=5)
    crowd.on(lunch("rare"), when="wallet", above=38, share=0.2)
    crowd.run(days=5)
    ledger = crowd.ledger()
    assert json.loads(json.dumps(ledger)) == ledger
    said = "\n".join(warning for day in ledger for warning in day["warnings"])
    for words in "touchy: 100% came within 2", 'dull: nobody\'s "hunger" has crossed 5', "not 20.00%", "touchy: like":
        assert (said.count(words), str(ledger).count(words)) == (1, 1)
    assert len(warnings()) == 3


def test_sound_study_with_a_rare_action_and_a_late_threshold_draws_no_warning():
    def habit(people):
        people["hunger"] = people.day / 10

    crowd = town(mind_with_shares({"cafe": 0.02, "cook": 0.98}), 500, habit=habit, steps_per_day=1, audit=16)
    crowd.on(lunch("daily"), every=1)
    crowd.on(lunch(), when="hunger", above=2)
    crowd.run(days=30)
    assert [warning for day in crowd.ledger() for warning in day["warnings"]] == []


def test_events_export_to_csv_and_parquet_with_text_as_text(tmp_path):
    crowd = town(mind_with_shares(), 3, {"id": ["=1+1", "Zoë", 'a,"b"']})
    crowd.on(lunch(), **HUNGRY)
    crowd.run()
    crowd.export(tmp_path / "events.csv")
    crowd.export(tmp_path / "events.parquet")
    with (tmp_path / "events.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["resident"] for row in csv.DictReader(file)] == ["'=1+1", "Zoë", 'a,"b"']
    table = pyarrow.parquet.read_table(tmp_path / "events.parquet").to_pydict()
    assert table == {name: column.tolist() for name, column in crowd.events().items()}


def test_bad_value_gets_the_fallback_and_so_does_a_mind_with_no_model(warnings):
    crowd = town(mind_with_shares({"cafe": 1}), 2, {"wallet": ["much", 3]})
    crowd.on(lunch(fallback=lambda state: "stall" if state["hunger"] else "cook"), **HUNGRY)
    crowd.run()
    assert (crowd.events()["action"].tolist(), ["row 0" in line for line in warnings()]) == (["stall", "cafe"], [True])
    alone = town(tm.Mind([]))
    alone.on(lunch(), **HUNGRY)
    alone.run()
    assert Counter(alone.events()["source"]) == {"fallback": 100}


def test_run_stops_when_the_model_cannot_be_had():
    with tm.Mind("./no such folder") as mind:
        crowd = town(mind)
        crowd.on(lunch(), **HUNGRY)
        with pytest.raises(tm.TickmindError, match="no such folder"):
            crowd.run()
        with pytest.raises(tm.TickmindError, match="cannot go on"):
            crowd.step()


def assign(people):
    people["wallet"] = 0.5


@pytest.mark.parametrize(
    ("columns", "options", "on", "message"),
    [
        ({"wallet": [1, 2]}, {}, {}, "same length"),
        ({"wallet": ["1", "n/a", "3"]}, {}, {}, '"wallet" takes numbers, but its column holds'),
        ({"id": [1, None, 3]}, {}, {}, "with no gaps"),
        ({}, {}, {"when": None}, "say when it is asked"),
        ({}, {}, {"every": 4, "again": 2}, "cannot go with"),
        ({}, {"habit": lambda people: people.around("wallet")}, {}, "crowd.connect"),
        ({"id": [7, 8, 7]}, {}, {}, "7 twice"),
        ({}, {"by": "zone"}, {}, "by must name a column"),
        ({}, {"habit": assign}, {}, "began with whole numbers"),
        ({}, {"habit": lambda people: people["walet"]}, {}, "no column 'walet'"),
        ({}, {"world": lambda _: {"sky": [1]}}, {}, '"sky" must be a text'),
        ({}, {}, {"below": 0}, "either above or below"),
        ({}, {}, {"rearm": 0.9}, "cannot be above 0.5"),
        ({}, {}, {"takes": {"cafe": "tables"}}, "no limit 'tables'"),
        ({}, {}, {"allowed": lambda _: {"fly": True}}, "must be one of the actions"),
    ],
)
def test_mistake_in_the_set_up_is_named(columns, options, on, message):
    def set_up_and_run():
        crowd = town(mind_with_shares(), 3, columns, **options)
        crowd.on(lunch(), **HUNGRY | on)
        crowd.run()

    with pytest.raises(tm.TickmindError, match=message):
        set_up_and_run()


def test_limit_for_a_district_that_nobody_lives_in_is_warned_of():
    crowd = town(mind_with_shares(), 3, {"area": [0, 1, 2]}, by="area")
    crowd.limit("tables", 9, districts=["0"])
    crowd.run()
    assert crowd.ledger()[0]["warnings"] == ["nobody lives in the districts ['0'], so \"tables\" there serves nobody"]
