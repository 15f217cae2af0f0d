"""A store gives a model its own answers, and no other's."""

import itertools
import random
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

import tickmind as tm
from cases import Spy, keeper, lockstep, lunch, model_stats, numbered, rule, shot, town, wide

KEEPER, WIDE = keeper(), wide(max_error=0)
STATES = [numbered(n) for n in range(40)]


class Scripted:
    def __init__(self, action):
        self.action, self.calls = action, 0

    def __call__(self, decision, state):
        self.calls += 1
        return self.pick()

    def pick(self):
        return self.action


@dataclass(slots=True)
class Settings:
    action: str


class Logging:
    def __init__(self, action):
        self.table, self.log, self.counts = {"any": action}, [], {}

    def __call__(self, decision, state):
        self.log.append(state)
        self.counts[decision.name] = len(self.log)
        return self.table["any"]


def with_globals(action):
    exec("def choose(): return ACTION\ndef model(*_): return choose()", names := {"ACTION": action, "__name__": "game"})
    return names["model"]


def closing_over(value, read):
    return lambda *_: read(value)


MAKERS = {
    "object": Scripted,
    "method": lambda action: Scripted(action).__call__,
    "partial": lambda action: partial(Scripted.__call__, Scripted(action)),
    "dict": lambda action: closing_over({"any": action}, lambda table: table["any"]),
    "slots": lambda action: closing_over(Settings(action), lambda settings: settings.action),
    "array": lambda action: closing_over(np.array([action]), lambda table: str(table[0])),
    "global": with_globals,
    "table beside a log": Logging,
}


def first_source(path, fn):
    with lockstep(fn, store=path) as mind:
        source = mind.decide(KEEPER, shot()).source
        mind.wait()
    return source


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_function_is_known_by_the_values_that_it_reads(tmp_path, make):
    left = make("left")
    sources = [first_source(tmp_path / "npc.db", fn) for fn in (left, make("right"), left, make("left"))]
    assert sources == ["fallback", "fallback", "cache", "cache"]


def test_function_that_keeps_a_log_stays_the_same_model(tmp_path):
    spy = Spy()
    assert [first_source(tmp_path / "npc.db", spy) for _ in range(2)] == ["fallback", "cache"]


def test_served_model_is_known_by_its_address_and_its_sampling_and_not_by_its_key(monkeypatch):
    def identity(**options):
        return tm.OpenAIModel("m", **{"base_url": "http://localhost:1/v1"} | options)._identity()

    assert identity() == identity(api_key="k", timeout=3, base_url="http://localhost:1/v1/")
    others = {"base_url": "http://localhost:2/v1"}, {"temperature": 1}, {"seed": 1}, {"extra_body": {"top_k": 1}}
    assert len({identity(), *(identity(**options) for options in others)}) == 5
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:1/v1")
    assert identity(base_url=None) == identity()


def test_answers_that_an_older_release_filed_serve_and_are_never_lost(tmp_path):
    path = tmp_path / "npc.db"
    with lockstep(Scripted("left"), store=path) as mind:
        mind.ask_and_wait(WIDE, STATES)
    with closing(sqlite3.connect(path)) as sql, sql:
        sql.execute("UPDATE decisions SET identity = substr(identity, 1, length(identity) - 17)")
    for action, source in ("right", "model"), ("left", "cache"), ("left", "cache"), ("right", "cache"):
        with lockstep(Scripted(action), store=path) as mind:
            last = mind.ask_and_wait(WIDE, STATES)[-1]
        assert (last.action, last.source) == (action, source)


def test_code_of_a_function_is_filed_as_the_first_release_did():
    from tickmind.inference.fingerprint import of_code

    code = rule.__code__
    assert of_code(rule) == [[code.co_code.hex(), list(code.co_names), list(code.co_consts)], None]


def launch(path, fn):
    return tm.Mind(tm.FunctionModel(fn, name="npc"), store=path, lockstep=True)


@pytest.fixture
def filled(tmp_path):
    with launch(tmp_path / "npc.db", lambda *_: "left") as mind:
        mind.ask_and_wait(WIDE, STATES)
    return tmp_path / "npc.db"


def test_launch_asks_a_few_cells_again_and_others_each_time(filled):
    asked = []
    for _ in range(2):
        with launch(filled, spy := Spy(lambda *_: "left")) as mind:
            assert {answer.source for answer in mind.ask_and_wait(WIDE, STATES)} == {"cache"}
        asked.append({str(state) for state in spy.states})
    assert (len(asked[0]), len(asked[1]), asked[0] == asked[1]) == (4, 4, False)


@pytest.mark.parametrize(
    "changed", [lambda *_: "right", lambda _, state: "right" if state["low"] < 20 else "left"], ids=["all", "half"]
)
def test_model_that_has_changed_behind_its_name_is_noticed_at_launch(filled, changed, warnings):
    with launch(filled, changed) as mind:
        assert [answer.action for answer in mind.ask_and_wait(WIDE, STATES)] == [changed(WIDE, s) for s in STATES]
    assert ["no longer gives the answers" in line for line in warnings()] == [True]


def test_crowd_gets_no_answers_of_the_model_that_had_its_models_name(tmp_path):
    for action in "cafe", "stall":
        with launch(tmp_path / "npc.db", Scripted(action)) as mind, town(mind) as crowd:
            crowd.on(lunch(), when="hunger", above=0.5)
            crowd.run()
            assert set(crowd.events()["action"]) == {action}


def test_model_that_changes_while_all_calls_hit_the_cache_is_noticed():
    model = Scripted("left")
    with lockstep(model) as mind:
        mind.ask_and_wait(WIDE, STATES)
        for action in "left", "right":
            model.action = action
            for second in range(600):
                mind.decide(WIDE, STATES[second % 40])
                mind.tick(1)
            assert {mind.decide(WIDE, state).action for state in STATES} == {action}
            assert action == "right" or model.calls == 40 + 4 * 4


@pytest.mark.parametrize("seed", range(3))
def test_model_that_wavers_keeps_its_store(filled, seed, warnings):
    rng = random.Random(seed)
    with launch(filled, lambda *_: rng.choice(["left", "right"])) as mind:
        assert {answer.source for answer in mind.ask_and_wait(WIDE, STATES)} == {"cache"}
    assert not warnings()


def test_close_call_that_goes_the_other_way_is_no_change(tmp_path):
    for shares in itertools.permutations([0.48, 0.52]):
        with launch(tmp_path / "npc.db", lambda *_, s=shares: {"left": s[0], "right": s[1]}) as mind:
            sources = {answer.source for answer in mind.ask_and_wait(WIDE, STATES)}
    assert sources == {"cache"}


def test_recheck_that_fails_costs_nothing(filled, warnings):
    with launch(filled, lambda _, state: state["a key that only the game's states have"]) as mind:
        assert {answer.source for answer in mind.ask_and_wait(WIDE, STATES)} == {"cache"}
        assert (model_stats(mind)["failures"], warnings()) == (0, [])
