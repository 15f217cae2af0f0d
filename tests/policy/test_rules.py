"""Written rules, wherever a decision is answered."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tickmind as tm
from cases import ACTIONS, Spy, keeper, lockstep, lunch, play, shot, soft, town
from tickmind.baking import bake
from tickmind.decision.rule import BinRule
from tickmind.policy.rules import Rules

LEFT = tm.Rule("left", when={"ball": "heading left"}, unless={"kick": "a header"})
NO_LEFT = tm.Rule(never="left", when={"shooter": {"below": 6}})
GRID = keeper()._grid
STATES = [GRID.sample(cell) for cell in range(GRID.size)]

conditions = st.fixed_dictionaries(
    {}, optional={key: st.sets(st.sampled_from(GRID.every_bin(key)), min_size=1).map(tuple) for key in GRID.binned}
)
bin_rules = st.builds(BinRule, st.sampled_from(list(ACTIONS)), conditions, conditions, st.booleans(), st.just("Words."))
masks = st.sampled_from([None, ("left",), ("left", "stay"), ("stay", "right")])


def plainly(rules, cell, allowed):
    bins, left = dict(zip(GRID.binned, GRID.bins(cell), strict=True)), list(allowed or ACTIONS)
    holding = [rule for rule in rules if rule.holds(bins)]
    for rule in holding:
        if rule.never and rule.action in left and len(left) > 1:
            left.remove(rule.action)
    return left, next((rule.action for rule in holding if not rule.never and rule.action in left), None)


@given(st.lists(bin_rules, min_size=1, max_size=6), masks)
def test_one_call_a_batch_and_the_hot_path_agree_with_the_plain_meaning(read, allowed):
    rules = Rules(keeper(), read)
    table = np.tile([action in (allowed or ACTIONS) for action in ACTIONS], (GRID.size, 1))
    chosen, shortcut = rules.apply_many(np.arange(GRID.size), table), rules.shortcut()
    for cell, state in enumerate(STATES):
        left, action = plainly(read, cell, allowed)
        ruling = rules.apply(cell, allowed)
        assert (list(ruling.allowed or ACTIONS), ruling.answer and ruling.answer.action) == (left, action)
        assert list(np.compress(table[cell], list(ACTIONS))) == left
        assert (read[chosen[cell]].action if chosen[cell] >= 0 else None) == action
        if allowed is None:
            assert shortcut(state) == (ruling.answer or (False if ruling.allowed else None))


def test_first_rule_that_holds_answers_with_no_model():
    decision = keeper(rules=[LEFT, tm.Rule("right", when={"ball": ["heading left", "heading right"]})])
    answers = [tm.Mind([]).decide(decision, state) for state in (shot(-2), shot(-2, kick="a header"), shot(0))]
    assert [(each.action, each.source) for each in answers] == [
        ("left", "rule"),
        ("right", "rule"),
        ("stay", "fallback"),
    ]


def test_model_is_not_asked_about_what_rules_answer():
    mind, decision = lockstep(spy := Spy()), keeper(rules=[LEFT])
    mind.prepare(decision)
    mind.expect(decision, shot(), within=5)
    assert mind.ask(decision, shot(), within=1).take().source == "rule"
    mind.wait()
    assert len(spy.states) == 15
    assert not [state for state in spy.states if state["ball"] < -0.9 and state["kick"] == "a shot"]


@pytest.mark.parametrize(
    "model", [soft, lambda decision, _: next(iter(decision.actions))], ids=["shares", "one action"]
)
def test_never_rule_takes_its_action_from_every_source(model):
    mind, decision, state = lockstep(model), keeper(rules=[NO_LEFT, LEFT], fallback="left"), shot(-2, 3)
    answers, ticket = [], mind.ask(decision, state, within=9)
    for agent in range(30):
        answers.append(mind.decide(decision, state, agent=agent, vary=True))
        play(mind, 0.1)
    answers += [ticket.take(), *mind.ask_and_wait(decision, [state])]
    many = mind.decide_many(decision, {key: [value] for key, value in state.items()})
    assert {answer.source for answer in answers} == {"fallback", "cache", "model"}
    assert "left" not in {*(answer.action for answer in answers), *many.actions}
    assert "forbid left" in mind.explain(decision, state)["why"]["never"]


def test_hold_ends_when_a_rule_forbids_its_action():
    mind, decision = tm.Mind([]), keeper(rules=[NO_LEFT, LEFT])
    taken = [mind.decide(decision, state, agent=1, hold=9).action for state in (shot(-2), shot(2), shot(2, 3))]
    assert taken == ["left", "left", "stay"]


def test_batch_gives_what_a_loop_gives():
    mind, decision = lockstep(soft), keeper(rules=[NO_LEFT, LEFT])
    mind.ask_and_wait(decision, STATES[::2])
    for allowed in None, ["left", "right"]:
        many = mind.decide_many(decision, {key: [each[key] for each in STATES] for key in shot()}, allowed=allowed)
        each = [mind.decide(decision, state, allowed=allowed) for state in STATES]
        assert list(zip(many.actions, many.sources, strict=True)) == [(one.action, one.source) for one in each]


def test_rules_answer_a_decision_with_a_text():
    decision = keeper(features={**keeper().features, "shout": tm.Text()}, rules=[LEFT])
    mind, state = tm.Mind([]), shot() | {"shout": "Mine!"}
    assert mind.decide(decision, state).source == "rule"
    assert mind.decide_many(decision, {key: [value] for key, value in state.items()}).actions.tolist() == ["left"]


def test_crowd_follows_written_rules_and_draws_within_them():
    rules = [tm.Rule("cook", when={"wallet": "nearly empty"}), tm.Rule(never="stall", when={"wallet": "full"})]
    crowd = town(lockstep(spy := Spy(lambda *_: {"cafe": 0.3, "stall": 0.4, "cook": 0.3})), 400)
    crowd.on(lunch(rules=rules), when="hunger", above=0.5)
    crowd.run(days=1)
    day = crowd.ledger()[0]["decisions"]["lunch"]
    assert (day["sources"]["rule"], day["actions"].get("stall", 0), len(spy.states)) == (200, 0, 1)
    assert day["actions"]["cafe"] == pytest.approx(100, abs=30)


def test_decision_whose_rules_answer_everything_bakes_without_a_question():
    decision, spy = keeper(rules=[LEFT, tm.Rule("right")]), Spy()
    policy = tm.Policy(bake(lockstep(spy), decision, 2000, print))
    assert ([policy.decide(state).action for state in (shot(-2), shot(0))], spy.states) == (["left", "right"], [])


def test_recorded_rules_replay_and_are_named_in_the_report(tmp_path):
    from tickmind.report.page import write_report

    def run(**options):
        with tm.Mind([], strict=True, **options) as mind:
            return [mind.tick(0.1) and mind.decide(keeper(rules=[LEFT]), shot(ball)) for ball in (-2, -2, -2, 2)]

    assert run(record=tmp_path / "run.db") == run(replay=tmp_path / "run.db")
    write_report(tmp_path / "run.db", tmp_path / "run.html")
    page = (tmp_path / "run.html").read_text("utf-8")
    assert "<td>left when ball is heading left, unless kick is a header</td><td>written</td><td>3</td>" in page
    assert "<td>stay</td><td>1</td><td>25.0%</td>" in page


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (tm.Rule("fly"), "one of the actions left, stay, right"),
        (tm.Rule("left", when={"bal": "heading left"}), "no feature 'bal'.*ball, shooter, kick"),
        (tm.Rule("left", when={"ball": "left"}), 'feature "ball" takes "heading left", "coming straight at you"'),
        (tm.Rule("left", when={"shooter": {"below": 7}}), "one of its edges 6, 16"),
        (tm.Rule("left", when={"kick": []}), 'feature "kick" takes "a shot", "a header"'),
        (tm.Rule("left", when={"kick": "a shot"}, unless={"kick": "a shot"}), "would never apply"),
    ],
)
def test_bad_rule_raises_at_once_and_says_what_it_would_take(rule, words):
    with pytest.raises(tm.TickmindError, match=f"keeper: .*rule 1.*{words}"):
        keeper(rules=[rule])


@pytest.mark.parametrize(("state", "action", "rule"), [(shot(-2), "stay", 2), (shot(0, 3), "left", 1)])
def test_example_that_contradicts_a_written_rule_raises(state, action, rule):
    with pytest.raises(tm.TickmindError, match=f'example 1 says "{action}", but rule {rule} says'):
        keeper(rules=[NO_LEFT, LEFT], examples=[(state, action)])
