import random
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

import tickmind as tm
from cases import (
    FRAME,
    ROOT,
    Spy,
    field,
    keeper,
    lockstep,
    model_stats,
    numbered,
    roam,
    rule,
    shot,
    soft,
    spot,
    standing,
    thirds,
    until,
    wide,
)

KEEPER = keeper()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saves é" / ("npc #1%.db" if sys.platform == "win32" else "npc #1%?.db")


def fill(path, fn=soft, decision=KEEPER):
    with lockstep(fn, store=path) as mind:
        return mind.ask_and_wait(decision, [shot()])[0]


def source(path, fn=soft, decision=KEEPER):
    with lockstep(fn, store=path) as mind:
        return mind.decide(decision, shot()).source


def test_second_launch_is_warm_with_reasons_params_texts_and_masks(path):
    def model(decision, state):
        return tm.Answer(next(iter(decision.actions)), "model", params={"force": 0.25}, reason="'); DROP TABLE answers")

    decision = keeper(features={"line": tm.Text()}, params={"force": tm.Param(0, 1, ["soft", "hard"])})
    calls = [({"line": "好 \0 a"}, None), ({"line": "好 \0 a"}, ["stay", "right"])]
    with tm.Mind(tm.FunctionModel(model), store=path) as mind:
        for state, allowed in calls:
            mind.decide(decision, state, allowed=allowed)
            mind.wait()
        first = [mind.decide(decision, state, allowed=allowed) for state, allowed in calls]
    for again in tm.FunctionModel(model), []:
        with tm.Mind(again, store=path) as mind:
            mind.wait()
            assert [mind.decide(decision, state, allowed=allowed) for state, allowed in calls] == first
    assert [(answer.action, answer.params["force"]) for answer in first] == [("left", 0.25), ("stay", 0.25)]


def test_request_made_before_the_store_is_loaded_is_answered_from_it(path):
    fill(path)
    with tm.Mind(tm.FunctionModel(soft), store=path) as mind:
        assert until(mind.ask(KEEPER, shot(), within=1e6).take, mind).source == "cache"
        mind.wait()
        assert model_stats(mind)["answers"] == 1  # which is the recheck


def test_answers_belong_to_one_decision_and_one_model(path):
    def saying(action):
        return lambda *_: action

    fill(path)
    fill(path, saying("left"))
    assert source(path, decision=keeper(fallback="left", max_error=0.2)) == source(path, saying("left")) == "cache"
    changed = keeper(prompt="Dive!"), keeper(name="other"), keeper(features={"ball": tm.Number([0])}), keeper(ttl=9)
    assert {source(path, decision=decision) for decision in changed} == {"fallback"}
    fill(path, lambda _, state: "left" if state["shooter"] in {1, 10} else "stay")
    assert source(path, lambda _, state: "left" if state["shooter"] in {5, 6} else "stay") == "fallback"
    assert source(path, rule) == source(path, saying("right")) == "fallback"


def test_forget_reaches_the_store(path):
    fill(path)
    with tm.Mind(tm.FunctionModel(soft), store=path) as mind:
        mind.forget(KEEPER)
        mind.wait()
        assert mind.decide(KEEPER, shot()).source == "fallback"
    assert source(path) == "fallback"


@pytest.mark.slow
def test_student_speaks_from_the_first_frame_of_the_second_launch(path):
    with lockstep(thirds, latency=0.1, store=path) as mind:
        roam(mind, field(), 90, random.Random(0))
        before, cached = standing(mind), mind.stats()["cache"]["size"]
    with lockstep(thirds, latency=0.1, store=path) as mind:
        assert mind.decide(field(), spot(random.Random(1)) | {"x": 1}).source == "student"
        assert standing(mind)["student"] == before["student"]
        mind.wait()
        assert mind.stats()["cache"]["size"] == cached
        assert standing(mind)["learning"]["training_set"] == before["learning"]["training_set"]
    with lockstep(thirds, store=path) as mind:
        assert mind.decide(field(max_error=0.001), spot(random.Random(1))).source == "guess"


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def spoil_middle(path):
    whole = path.read_bytes()
    path.write_bytes(whole[:4096] + b"\xff" * (len(whole) - 4096))


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda path: path.write_text("my notes"), "no database"),
        (lambda path: (path.unlink(), sql(path, "CREATE TABLE scores (n)")), "another program"),
        (lambda path: sql(path, "PRAGMA user_version = 3"), "version 3"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (spoil_middle, "damaged"),
    ],
)
def test_foreign_damaged_or_newer_file_is_refused_by_name_and_left_untouched(path, spoil, named):
    fill(path)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(tm.TickmindError, match=f"npc #1.*{named}"), tm.Mind(tm.FunctionModel(soft), store=path) as mind:
        mind.wait()
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_game_goes_on_without_a_damaged_store(path, warnings):
    fill(path)
    spoil_middle(path)
    with tm.Mind(tm.FunctionModel(soft), store=path) as mind:
        until(lambda: mind.decide(KEEPER, shot()).source == "cache", mind)
        assert mind.stats()["store"]["status"] == "refused"
        assert mind.ask_and_wait(KEEPER, [shot(2)])[0].source == "model"
    assert ["damaged" in line for line in warnings()] == [True]


@pytest.mark.parametrize("stored", ["{", '{"action": "fly"}', '{"action": "left", "probabilities": {}}'])
def test_row_that_makes_no_sense_is_asked_again(path, stored):
    fill(path)
    sql(path, f"UPDATE answers SET verdict = '{stored}'")
    assert source(path) == "fallback"


def test_locked_store_holds_up_nobody_and_loses_nothing(path):
    with lockstep(soft, store=path) as mind, closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        mind.decide(KEEPER, shot())
        mind.tick(FRAME)
        assert mind.stats()["store"]["written"] == 0
        other.execute("ROLLBACK")
        until(lambda: mind.stats()["store"]["written"])
    assert source(path) == "cache"


GAME = """
import itertools, sys, tickmind as tm
from cases import numbered, rule, until, wide
decision, mind = wide(max_error=0), tm.Mind(tm.FunctionModel(rule, name="shared", latency=0.001), store=sys.argv[1])
for n in itertools.count():
    if n == 300:
        until(lambda: not mind.stats()["store"]["unwritten"])
    if n == 400:
        print("the first 300 are written", flush=True)
    mind.ask_and_wait(decision, [numbered(2 * n + int(sys.argv[2]))])
"""


def test_two_games_share_a_store_and_a_kill_does_not_spoil_it(path):
    command = [sys.executable, "-c", GAME, path]
    games = [subprocess.Popen([*command, odd], stdout=subprocess.PIPE, cwd=ROOT / "tests") for odd in "01"]
    assert all(game.stdout.readline() for game in games)
    for game in games:
        game.kill()
        game.communicate()
    with tm.Mind(tm.FunctionModel(spy := Spy(), name="shared"), store=path) as mind:
        mind.ask_and_wait(wide(), map(numbered, range(600)))
    assert len(spy.states) == 4  # the rechecks
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]


def test_key_of_a_decision_never_changes():
    """Or users' stores would go cold."""
    decision = field(params={"force": tm.Param(0, 1, ["soft", "hard"])}, examples=[(spot(random.Random(0)), "left")])
    assert decision._content == "3aa38bd01ff8c074f9ba3b5a6ee932d59203ebcfee14f27a1c0e72d7e4f6940d"


def test_function_that_counts_its_calls_or_is_not_yet_whole_keeps_its_identity(path):
    calls = 0

    def model(decision, state):
        nonlocal calls
        calls += 1
        return later[0]

    with lockstep(model, store=path) as mind:
        assert mind.wait()
        later = ["left"]
    fill(path, model)
    assert (source(path, model), calls) == ("cache", 1)


def test_mind_with_no_model_says_that_the_store_is_missing_and_makes_none(path):
    with tm.Mind([], store=path) as mind, pytest.raises(tm.TickmindError, match="does not exist"):
        mind.wait()
    assert not path.parent.exists()


@pytest.mark.parametrize("ticks_between", [0, 50])
@pytest.mark.parametrize("has_model", [True, False])
@pytest.mark.parametrize("setting", [{"max_error": 0.2}, {"voters": 2}, {"on_device": True}])
def test_decisions_that_differ_only_in_a_setting_each_get_the_stored_answers(path, setting, has_model, ticks_between):
    states = [shot(ball) for ball in (-2, 0, 2)]
    with lockstep(soft, store=path) as mind:
        mind.ask_and_wait(KEEPER, states)
    with tm.Mind(tm.FunctionModel(soft) if has_model else [], store=path, lockstep=True) as mind:
        assert mind.decide(KEEPER, states[0]).source == "cache"
        for _ in range(ticks_between):
            mind.tick(FRAME)
        for decision in keeper(**setting), KEEPER:
            assert [mind.decide(decision, state).source for state in states] == ["cache"] * 3


def answer_many(mind):
    return {answer.source for answer in mind.ask_and_wait(wide(max_error=0), map(numbered, range(50)))}


def test_program_that_reads_the_store_during_a_game_costs_it_nothing(path, warnings):
    fill(path)
    with closing(sqlite3.connect(path, isolation_level=None)) as reader:
        with lockstep(soft, store=path) as mind:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM answers").fetchall()
            answer_many(mind)
        until(lambda: sql(path, "SELECT count(*) FROM answers") == [(51,)])
    assert not warnings()


@pytest.mark.parametrize("lock", ["SELECT * FROM answers", "UPDATE decisions SET name = 'other'"])
def test_answers_that_a_lock_keeps_out_wait_beside_the_store_and_serve_from_there(path, lock, warnings):
    def is_closed():
        return "tickmind-store" not in [thread.name for thread in threading.enumerate()]

    fill(path)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN")
        other.execute(lock).fetchall()
        with lockstep(soft, store=path) as mind:
            answer_many(mind)
        until(is_closed)
        assert "will be written when it can" in warnings()[0]
        if lock.startswith("SELECT"):
            with tm.Mind([], store=path, lockstep=True) as mind:
                assert mind.decide(wide(max_error=0), numbered(7)).source == "cache"
    with lockstep(soft, store=path) as mind:
        assert answer_many(mind) == {"cache"}
    until(is_closed)
    assert (sql(path, "SELECT count(*) FROM answers"), list(path.parent.iterdir())) == ([(51,)], [path])


def test_store_that_was_left_with_a_log_opens_where_none_can_be_made(path):
    fill(path)
    until(lambda: list(path.parent.iterdir()) == [path])
    sql(path, "PRAGMA journal_mode = wal")
    path.with_name(f"{path.name}-wal").mkdir()
    assert source(path) == "cache"


def test_store_whose_table_is_an_endless_view_is_refused(path):
    fill(path)
    with closing(sqlite3.connect(path)) as sql:
        sql.executescript("""ALTER TABLE decisions RENAME TO one; CREATE VIEW decisions AS
            WITH RECURSIVE n(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM n) SELECT one.* FROM one, n""")
    with lockstep(soft, store=path) as mind, pytest.raises(tm.TickmindError, match="not those of a store"):
        mind.wait()


@pytest.mark.slow
def test_store_that_is_locked_through_a_launch_gets_that_runs_answers_afterwards(path):
    fill(path)
    with closing(sqlite3.connect(path, isolation_level=None)) as sql:
        sql.execute("BEGIN EXCLUSIVE")
        with lockstep(soft, store=path) as mind:
            sql.execute("ROLLBACK")
            mind.ask_and_wait(keeper(name="another"), [shot()])
    assert [source(path, decision=decision) for decision in (KEEPER, keeper(name="another"))] == ["cache", "cache"]
