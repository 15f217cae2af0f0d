import importlib
import json
import sqlite3
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tickmind as tm
from cases import lockstep, lunch, town

SCRIPT = """
import json, os, sys
import numpy as np
import pandas as pd
import tickmind as tm

def model(decision, state):
    global calls
    if (calls := calls + 1) == int(sys.argv[1]):
        os._exit(9)
    print("paid", decision.name, state["x"], state["y"], state.get("id"), state.get("step"), flush=True)
    return {"a": 1 + state["x"] / 40, "b": 1}

def habit(people):
    people["x"], people["y"] = (40 * people.random("x")).astype(int), (40 * people.random("y")).astype(int)
    people["step"] += 1

calls, bins = 0, tm.Number(range(1, 40))
with tm.Mind(tm.FunctionModel(model), lockstep=True) as mind:
    zeros = np.zeros(120, int)
    crowd = tm.Crowd(mind, {"id": range(120), "x": zeros, "y": zeros, "step": zeros, "name": ["é"] * 120},
                     audit=0, habit=habit, steps_per_day=4, checkpoint=sys.argv[2])
    crowd.limit("seats", 250)
    for name, options in ("shared", {"above": -1, "again": 2}), ("personal", {"above": 38, "personal": True}):
        features, actions = {"x": bins, "y": bins}, {"a": "a", "b": "b"}
        decision = tm.Decision(name, prompt="Pick.", features=features, actions=actions, fallback="b")
        crowd.on(decision, when="x", takes={"a": "seats"}, **options)
    crowd.run(days=2)
days = [(d["digest"], d["variation"], d["decisions"]["shared"]["sources"].get("student")) for d in crowd.ledger()]
print(json.dumps([days, crowd.events()["memory"].tolist(), sum(day["requests"] for day in crowd.ledger())]))
"""


@pytest.mark.slow
def test_killed_run_resumes_to_the_same_end_and_pays_for_no_answer_twice(tmp_path):
    def run(die_at, name):
        result = subprocess.run(
            [sys.executable, "-c", SCRIPT, str(die_at), tmp_path / name], capture_output=True, text=True
        )
        assert result.returncode == (9 if die_at else 0), result.stderr
        lines = result.stdout.splitlines()
        return (lines, None) if die_at else (lines[:-1], json.loads(lines[-1]))

    paid, whole = run(0, "whole.db")
    assert whole[0][1][2] > 50  # so the student, too, must come through
    first, _ = run(len(paid) - 5, "killed.db")
    rest, resumed = run(0, "killed.db")
    assert resumed == whole
    assert sorted(first + rest) == sorted(paid)
    assert run(0, "killed.db") == ([], whole)


def hungry(path, decision=None, **options):
    crowd = town(lockstep(lambda *_: "cook"), checkpoint=path, **options)
    crowd.on(decision or lunch(), when="hunger", above=0.5)
    return crowd


@pytest.mark.parametrize(
    ("change", "named"),
    [({"seed": 2}, "seed"), ({"count": 99}, "residents"), ({"decision": lunch(prompt="Eat.")}, "decisions")],
)
def test_checkpoint_of_another_run_is_refused_and_left_as_it_is(tmp_path, change, named):
    with hungry(path := tmp_path / "run.db") as crowd:
        crowd.run()
    before = path.read_bytes()
    with pytest.raises(tm.TickmindError, match=f"with other {named}"):
        hungry(path, **change).run()
    assert path.read_bytes() == before


def test_run_lives_the_saved_days_again_and_then_goes_on(tmp_path):
    hungry(path := tmp_path / "run.db").run(days=2)
    crowd = hungry(path)
    crowd.run(days=1)
    assert (crowd.day, len(crowd.ledger()), len(crowd.events()["day"]), len(crowd.memory(0))) == (1, 1, 100, 1)
    crowd.run(days=2)
    assert (crowd.day, len(crowd.events()["day"])) == (3, 300)


def test_two_crowds_do_not_write_one_checkpoint(tmp_path):
    first, second = hungry(tmp_path / "run.db"), hungry(tmp_path / "run.db")
    first.step()
    second.run()
    with pytest.raises(tm.TickmindError, match="taken over"):
        first.run()


def test_newer_checkpoint_and_a_store_are_refused(tmp_path):
    hungry(path := tmp_path / "run.db").run()
    sqlite3.connect(path).execute("PRAGMA user_version = 3").connection.close()
    with pytest.raises(tm.TickmindError, match="version 3"):
        hungry(path).run()
    with pytest.raises(tm.TickmindError, match="of another kind"):
        tm.Mind([], store=path)


def test_script_that_changes_columns_between_days_resumes_to_the_same_end(tmp_path):
    def script(name, days):
        with hungry(tmp_path / name) as crowd:
            for _ in range(days):
                crowd.residents["wallet"][:] += 100
                crowd.run()
            return crowd.ledger()[-1]["digest"], crowd.residents["wallet"][0]

    script("stopped.db", 2)
    assert script("stopped.db", 3) == script("whole.db", 3)
    assert script("whole.db", 3)[1] == 300


def even(*_):
    return {"cafe": 0.5, "cook": 0.5}


def spend(amount):
    def then(people, actions):
        people["wallet"] -= amount * (actions == "cafe")

    return then


def study(path, model=even, *, then=spend(1), seats=30, on=(), **options):  # noqa: B008
    crowd = town(lockstep(model), checkpoint=path, **options)
    crowd.limit("seats", lambda *_: seats, renews="step")
    crowd.on(lunch(), when="hunger", above=0.5, then=then, takes={"cafe": "seats"}, **dict(on))
    return crowd


@pytest.mark.parametrize(
    "change",
    [
        {"model": lambda *_: {"cafe": 0.1, "cook": 0.9}},
        {"then": spend(20)},
        {"seats": 31},
        {"world": lambda _: {"news": "The cafe has rats."}},
        {"habit": lambda people: people.__setitem__("hunger", float(people.slot == 1))},
        {"on": {"allowed": lambda people: {"stall": people["wallet"] > 3}}},
        {"on": {"because": "You were starving"}},
        {"on": {"start": 4}},
    ],
    ids=lambda change: next(iter(change.get("on", change))),
)
def test_changed_model_or_callback_is_refused_and_the_saved_days_stay(tmp_path, change):
    with study(path := tmp_path / "run.db") as crowd:
        crowd.run(days=2)
    with pytest.raises(tm.TickmindError, match=r"of another run|was decided by"):
        study(path, **change).run(days=2)
    with study(path) as again:
        again.run(days=2)
    assert again.ledger() == crowd.ledger()


@pytest.mark.parametrize("advance", [lambda crowd: crowd.run(1), lambda crowd: crowd.step()], ids=["run", "step"])
def test_loop_that_records_as_it_goes_sees_what_an_unbroken_one_does(tmp_path, advance):
    def script(name, days):
        with study(tmp_path / name) as crowd:
            seen = []
            while crowd.day < days:
                advance(crowd)
                seen.append((crowd.day, int(crowd.residents["wallet"].sum()), crowd.left("seats"), len(crowd.ledger())))
            return seen

    script("stopped.db", 3)
    assert script("stopped.db", 5) == script("whole.db", 5)


def test_edit_after_reopening_is_refused_before_the_saved_days_and_counts_after_them(tmp_path):
    study(path := tmp_path / "run.db").run(days=2)
    early, late = study(path), study(path)
    early.residents["wallet"] += 1000
    with pytest.raises(tm.TickmindError, match="fork"):
        early.run(days=3)
    late.run(days=2)
    late.residents["wallet"] += 1000
    late.run(days=1)
    assert late.residents["wallet"].min() > 900


def test_run_after_an_interruption_raises_however_few_days_it_asks_for():
    def habit(people):
        if people.day == 3:
            raise KeyboardInterrupt

    crowd = town(lockstep(even), habit=habit)
    with pytest.raises(KeyboardInterrupt):
        crowd.run(days=5)
    with pytest.raises(tm.TickmindError, match="day 3 was cut short"):
        crowd.run(days=3)


def test_last_bit_of_a_float_does_not_refuse_a_checkpoint(tmp_path):
    def script(third):
        def habit(people):
            people["hunger"] = third * 3 * (people.slot == 0)

        with study(tmp_path / "run.db", habit=habit, steps_per_day=1, on={"profile": ["hunger"]}) as crowd:
            crowd.run(days=2)
        return crowd.ledger()

    assert script(0.3) == script(np.nextafter(0.3, 1))


def test_experiment_resumes_from_its_folder_and_replays_with_no_model(tmp_path):
    def script(mind, days, seeds=2):
        crowd = town(mind, checkpoint=tmp_path / "warm-up.db")
        crowd.on(lunch(), when="hunger", above=0.5, then=spend(1))
        crowd.track("wallet")
        crowd.run()
        arms = {"control": None, "rich": lambda fork: fork.intervene(2, lambda people: people["wallet"].fill(99))}
        return crowd.experiment(arms, seeds=seeds, days=days, checkpoints=tmp_path / "arms").history

    script(lockstep(even), 2)
    resumed = script(lockstep(even), 3)
    assert len(resumed) == 16
    assert script(tm.Mind([]), 2).equals(resumed[resumed["day"] < 3].reset_index(drop=True))
    with pytest.raises(tm.TickmindError, match=r"seed-2\.db to replay"):
        script(tm.Mind([]), 2, seeds=3)


@pytest.mark.parametrize("change", ["series", "module", "named"])
def test_function_that_reads_other_data_is_another_model_also_for_a_survey(tmp_path, monkeypatch, change):
    (tmp_path / "study_settings.py").write_text("ODDS = 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "study_settings", raising=False)
    settings, table = importlib.import_module("study_settings"), pd.Series({"cafe": 1.0})

    def survey(odds=1):
        model = tm.FunctionModel(lambda *_: {"cafe": odds * settings.ODDS * table["cafe"], "cook": 1}, name="mine")
        with tm.Mind(model) as mind, town(mind, checkpoint=tmp_path / "run.db") as crowd:
            return set(crowd.survey(lunch())["p_cafe"])

    assert survey() == survey() == {0.5}
    settings.ODDS, table["cafe"] = 1 + (change == "module"), 1 + (change == "series")
    with pytest.raises(tm.TickmindError, match="was decided by"):
        survey(1 + (change == "named"))


def test_saved_survey_is_not_given_for_changed_columns(tmp_path):
    crowd = town(lockstep(lambda _, state: "cafe" if state["hunger"] else "cook"), checkpoint=tmp_path / "run.db")
    assert set(crowd.survey(lunch(), personal=True)["action"]) == {"cook"}
    crowd.residents["hunger"] = 1
    assert set(crowd.survey(lunch(), personal=True)["action"]) == {"cafe"}
