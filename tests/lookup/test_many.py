import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tickmind as tm
from cases import ACTIONS, Spy, keeper, lockstep, rule, shot, soft

states = st.builds(
    shot,
    st.sampled_from([-2.0, -0.9, 0.9, 0.0, 1.0, math.nan]),
    st.sampled_from([1, 6, 20]),
    st.sampled_from(["a shot", "a header", "a shot", "a lob"]),
)
masks = st.none() | st.lists(st.sampled_from([*ACTIONS, *ACTIONS, "typo"]), unique=True)
decisions = st.sampled_from(
    [
        keeper(),
        keeper(
            fallback=lambda state: "left" if state["shooter"] < state["limit"] else "right", examples=[(shot(), "stay")]
        ),
        keeper(features={"ball": tm.Number([-0.9, 0.9]), "kick": tm.Text()}),
        keeper(actions={"stay": "stand still"}),
    ]
)


@given(st.data(), decisions, st.lists(states, max_size=30), st.sampled_from([rule, soft]), st.sampled_from([4, 100]))
def test_decide_many_agrees_with_a_loop_over_decide(data, decision, rows, fn, cache_size):
    allowed = data.draw(masks | st.tuples(*[masks] * len(rows)).filter(bool))
    each = allowed if isinstance(allowed, tuple) else [allowed] * len(rows)
    convert = data.draw(st.sampled_from([list, np.array]))
    columns = {key: convert([row[key] for row in rows]) for key in shot()} | {"limit": 5}
    mind = lockstep(fn, cache_size=cache_size)
    for _ in range(3):
        many = mind.decide_many(decision, columns, allowed=allowed)
        loop = [mind.decide(decision, row | {"limit": 5}, allowed=mask) for row, mask in zip(rows, each, strict=True)]
        mind.wait()
        assert many.actions.tolist() == [answer.action for answer in loop]
        assert many.sources.tolist() == [answer.source for answer in loop]
        for row, answer in zip(many.probabilities, loop, strict=True):
            known = answer.probabilities
            expected = [math.nan if known is None else known.get(action, 0) for action in decision.actions]
            assert row.tolist() == pytest.approx(expected, nan_ok=True)


def test_each_cell_is_asked_once_and_the_most_wanted_first():
    mind = lockstep(spy := Spy())
    columns = {"ball": np.array([2.0, -2, -3, -4, 0, 0.1]), "shooter": np.ones(6), "kick": ["a shot"] * 6}
    mind.decide_many(keeper(), columns)
    mind.wait()
    assert [state["ball"] for state in spy.states] == [-2, 0, 2]
    table = np.array([[True, True, False]] + [[True, True, True]] * 5)
    answers = mind.decide_many(keeper(), columns, allowed=table)
    assert answers.actions.tolist() == ["stay", "left", "left", "left", "stay", "stay"]
    assert {source: n for source, n in mind.stats()["sources"].items() if n} == {"cache": 5, "fallback": 7}


def test_missing_column_is_a_bad_state_and_ragged_columns_are_an_error(warnings):
    mind = lockstep()
    assert mind.decide_many(keeper(), {"ball": [1, 2]}).actions.tolist() == ["stay", "stay"]
    assert mind.stats()["bad_states"] == 2
    assert 'lacks feature "shooter"' in warnings()[0]
    with pytest.raises(tm.TickmindError, match="same length"):
        mind.decide_many(keeper(), {"ball": [1, 2], "shooter": [1], "kick": ["a shot"]})
