import dataclasses
import itertools
import json
import math
from collections import Counter

import pytest

import tickmind as tm
from cases import FRAME, Spy, keeper, lockstep, numbered, play, shot, soft, wide

KEEPER = keeper()


def warm(fn=soft, decision=KEEPER, **options):
    mind = lockstep(fn, **options)
    mind.ask_and_wait(decision, [shot()])
    return mind


def test_miss_falls_back_and_is_asked_once_and_then_hits():
    mind = lockstep(spy := Spy(), latency=0.5)
    sources = []
    for frame in range(40):
        sources.append(mind.decide(KEEPER, shot(-2 - frame) | {"ignored": frame}).source)
        mind.tick(FRAME)
    assert sources == ["fallback"] * 30 + ["cache"] * 10
    assert len(spy.states) == 1
    assert mind.decide(KEEPER, shot()) == tm.Answer("left", "cache", model="Spy")
    assert mind.decide(KEEPER, shot()) is mind.decide(KEEPER, shot(-5))
    assert json.loads(json.dumps(mind.stats()))["by_decision"]["keeper"]["sources"]["fallback"] == 30


def test_example_fixes_its_cell_for_every_call():
    decision, mind = keeper(examples=[(shot(), "right")]), lockstep(spy := Spy())
    mind.forget(decision)
    answers = mind.decide(decision, shot()), mind.ask(decision, shot(), within=1).take()
    assert {(a.action, a.source) for a in [*answers, *mind.ask_and_wait(decision, [shot()])]} == {("right", "forced")}
    assert not spy.states


def test_equal_decisions_share_answers_and_changed_ones_do_not():
    mind = warm()
    assert mind.decide(keeper(fallback="right"), shot()).source == "cache"
    assert mind.decide(keeper(fallback="right"), shot(2)).action == "right"
    assert mind.decide(keeper(prompt="Something else."), shot()).source == "fallback"
    mind.forget(keeper(max_error=0.2))
    assert mind.decide(KEEPER, shot()).source == "fallback"


def test_cached_answer_is_masked_and_renormalised():
    answer = warm().decide(KEEPER, shot(), allowed={"right", "stay"})
    assert (answer.action, answer.source, answer.confidence) == ("right", "cache", pytest.approx(0.75))
    assert answer.probabilities == pytest.approx({"stay": 0.25, "right": 0.75})


def test_excluded_answer_with_no_probabilities_is_asked_again_under_the_mask():
    mind = warm(lambda decision, state: list(decision.actions)[-1])
    assert mind.decide(KEEPER, shot(), allowed=["left", "stay"]).source == "fallback"
    mind.tick(FRAME)
    assert mind.decide(KEEPER, shot(), allowed=["stay", "left"]).source == "cache"
    assert mind.decide(KEEPER, shot()).action == "right"


def test_one_allowed_action_is_forced_and_an_excluded_fallback_gives_way():
    mind = tm.Mind([])
    assert mind.decide(KEEPER, shot(), allowed=["right"]).source == "forced"
    assert mind.decide(KEEPER, shot(), allowed=["right", "left"]) == tm.Answer("left", "fallback")


@pytest.mark.parametrize(
    ("state", "allowed"),
    [({}, None), (None, None), (shot(math.nan), None), (shot("1"), None), (shot(kick="x"), None), (shot(), [])],
)
def test_bad_state_falls_back_and_is_logged_once_unless_strict(state, allowed, warnings):
    mind = warm()
    assert [mind.decide(KEEPER, state, allowed=allowed) for _ in range(3)] == [tm.Answer("stay", "fallback")] * 3
    assert mind.ask(KEEPER, state, within=1, allowed=allowed).status == "failed"
    assert (mind.stats()["bad_states"], len(warnings())) == (4, 1)
    with pytest.raises(tm.TickmindError, match="keeper: "):
        warm(strict=True).decide(KEEPER, state, allowed=allowed)


def test_fallback_keeps_to_the_allowed_actions_whatever_else_is_wrong():
    mind = tm.Mind([])
    assert mind.decide(KEEPER, shot(), allowed=["fly", "right"]).action == "right"
    assert mind.decide(keeper(fallback=lambda state: state["ball"]), {}, allowed=["stay", "right"]).action == "stay"
    assert mind.decide(keeper(fallback=lambda state: "fly"), shot()).action == "left"


@pytest.mark.parametrize("dt", [math.nan, -1.0, math.inf, None])
def test_bad_step_does_not_spoil_the_clock(dt):
    mind = lockstep()
    mind.tick(dt)
    mind.tick(2)
    assert mind.stats()["time"] == 2


def test_agent_holds_its_action_while_it_is_allowed():
    mind = lockstep()
    mind.ask_and_wait(KEEPER, [shot(-2), shot(2)])

    def action(ball, agent="a", **options):
        return mind.decide(KEEPER, shot(ball), agent=agent, hold=1.0, **options).action

    assert (action(-2), action(2), action(2, agent="b")) == ("left", "left", "right")
    play(mind, 1)
    assert (action(2), action(-2), action(-2, allowed=["left", "stay"])) == ("right", "right", "left")
    mind.reset()
    assert action(2) == "right"


def test_vary_follows_the_probabilities_and_is_steady_for_each_agent():
    def squad(mind):
        return [mind.decide(KEEPER, shot(), agent=n, vary=True).action for n in range(3000)]

    mind = warm()
    shares = {action: n / 3000 for action, n in Counter(squad(mind)).items()}
    assert shares == pytest.approx(soft(None, None), abs=0.03)
    assert squad(mind) == squad(warm()) != squad(warm(seed=1))


def test_choose_picks_the_candidate_for_which_the_action_is_likeliest():
    mind = lockstep(lambda _, state: {"left": state["shooter"], "stay": 10})
    candidates = {"near": {"shooter": 1}, "far": {"shooter": 30}, "middle": {"shooter": 10}}
    assert mind.choose(KEEPER, shot(), candidates, prefer="left") == "near"
    mind.tick(FRAME)
    assert mind.choose(KEEPER, shot(), candidates, prefer="left") == "far"
    assert mind.choose(KEEPER, shot(), {}, prefer="left") is None
    with pytest.raises(tm.TickmindError, match="prefer"):
        mind.choose(KEEPER, shot(), candidates, prefer="fly")


def test_choose_settles_a_tie_by_the_smaller_numbers_and_not_by_the_order_of_the_candidates():
    mind = warm()
    candidates = {"9 m": {"shooter": 9}, "7 m": {"shooter": 7}, "15 m": {"shooter": 15}, "vast": {"shooter": 10**400}}
    for order in itertools.permutations(candidates.items()):
        assert mind.choose(KEEPER, shot(), dict(order), prefer="left") == "7 m"
        assert mind.choose(KEEPER, shot(), dict(order), prefer="right") == "7 m"


def test_cache_evicts_the_least_recently_used_but_never_an_example():
    decision, mind = wide(examples=[(numbered(9), "right")]), lockstep(cache_size=3)
    mind.ask_and_wait(decision, map(numbered, range(3)))
    mind.decide(decision, numbered(0))
    mind.decide_many(decision, {"high": [0], "low": [2]})
    mind.ask_and_wait(decision, [numbered(3)])
    sources = [mind.decide(decision, numbered(n)).source for n in (0, 1, 2, 3, 9)]
    assert sources == ["cache", "fallback", "cache", "cache", "forced"]
    assert mind.stats()["cache"] == {"size": 3, "evicted": 1, "expired": 0}


def test_answer_expires_in_game_time_only_if_the_decision_has_a_ttl():
    brief = keeper(ttl=2)
    mind = warm(decision=brief, latency=1)
    mind.ask_and_wait(KEEPER, [shot()])
    mind.tick(1.9)
    assert mind.decide(brief, shot()).source == "cache"
    mind.tick(0.2)
    assert (mind.decide(brief, shot()).source, mind.decide(KEEPER, shot()).source) == ("fallback", "cache")


def test_forget_also_drops_the_answer_that_was_on_its_way():
    script = {"says": "left"}
    mind = lockstep(lambda *_: script["says"], latency=0.5)
    ticket = mind.ask(KEEPER, shot(), within=5)
    mind.tick(FRAME)
    script["says"] = "right"
    mind.forget(KEEPER)
    play(mind, 2)
    assert ticket.take().action == mind.decide(KEEPER, shot()).action == "right"


def test_text_is_matched_exactly():
    decision, mind = keeper(features={"line": tm.Text()}), lockstep()
    mind.ask_and_wait(decision, [{"line": "Hello"}])
    assert [mind.decide(decision, {"line": line}).source for line in ("Hello", "hello")] == ["cache", "fallback"]


def test_model_gets_a_copy_of_the_state():
    decision, mind = keeper(features={"at": tm.Vector()}), lockstep(spy := Spy())
    state = {"at": [1, 0]}
    mind.decide(decision, state)
    state["at"][0] = -1
    mind.wait()
    assert spy.states == [{"at": (1, 0)}]


def test_any_object_can_be_an_agent_however_it_prints():
    @dataclasses.dataclass
    class Soldier:
        health: int = 9

    mind, squad = warm(), [Soldier() for _ in range(60)]
    first = [mind.decide(KEEPER, shot(), agent=soldier, vary=True, hold=1).action for soldier in squad]
    mind.tick(2)
    for soldier in squad:
        soldier.health -= 1
    assert [mind.decide(KEEPER, shot(), agent=soldier, vary=True).action for soldier in squad] == first
    assert len(set(first)) == 3
    assert mind.ask(KEEPER, shot(), agent=squad[0], within=1).take()


def test_choose_never_prefers_a_bad_candidate():
    assert warm().choose(KEEPER, shot(), {"bad": {"ball": math.nan}, "good": {}}, prefer="stay") == "good"
