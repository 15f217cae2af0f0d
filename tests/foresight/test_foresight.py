import math

import numpy as np
import pytest

import tickmind as tm
from cases import FRAME, Spy, field, keeper, lockstep, model_stats, numbered, play, standing, thirds, wide
from tickmind.foresight import Ballistic, Proximity, Threshold, Zone

WIDE = wide(max_error=0)


def test_expected_states_go_by_likelihood_and_deadline_and_never_before_live_work():
    mind = lockstep(spy := Spy(), latency=0.5)
    for n, within, likelihood in (0, 9, 0.3), (1, 9, 0.9), (2, 2, 0.9), (3, 9, 0.01), (4, 0.2, 1), (5, 0.7, 1):
        mind.expect(WIDE, numbered(n), within=within, likelihood=likelihood)
    mind.decide(WIDE, numbered(6))
    play(mind, 3)
    assert [state["low"] for state in spy.states] == [6, 2, 1, 0]
    assert mind.decide(WIDE, numbered(2)).source == "cache"
    assert mind.decide_many(WIDE, {"high": [0], "low": [1]}).sources == ["cache"]
    play(mind, 20)
    assert mind.stats()["foresight"] == {"asked": 3, "used": 2, "wasted": 1, "dropped": 3, "moves_unseen": 0}


def test_reset_drops_expectations_and_a_bad_one_does_not_raise():
    mind = lockstep(spy := Spy())
    mind.expect(WIDE, numbered(0), within=9)
    mind.expect(WIDE, {}, within=9)
    mind.expect(WIDE, numbered(1), within=math.nan)
    mind.reset()
    assert (mind.wait(), spy.states, mind.stats()["bad_states"]) == (True, [], 1)


@pytest.mark.parametrize(
    ("trigger", "place"),
    [
        (Threshold(above=5, margin=1), lambda x: (x,)),
        (Threshold(below=-5, margin=1), lambda x: (-x,)),
        (Zone((5, 1), (20, -1), margin=1), lambda x: ((x, 0),)),
        (Proximity(5, margin=1), lambda x: ((x, 3), (10, 3))),
    ],
)
def test_trigger_fires_once_until_the_margin_is_passed(trigger, place):
    path = [math.nan, 0, 5, 6, 4.5, 5.5, math.nan, 5, 3.9, 5]
    assert [step for step, x in enumerate(path) if trigger.update(*place(x))] == [2, 9]
    assert trigger.active


def fly(mind, lookahead, jitter=0.0):
    """A ball that is asked about when it lands. The answer's source."""
    position, velocity, rng = np.array([0.0, 1.0]), np.array([12.0, 6.0]), np.random.default_rng(0)
    while position[1] > 0:
        lookahead.update(position, velocity)
        mind.tick(FRAME)
        position += velocity * FRAME + np.array([0, -9.81]) * FRAME**2 / 2
        velocity += np.array([0, -9.81]) * FRAME + rng.normal(0, jitter, 2)
    return mind.decide(WIDE, numbered(position[0] / 4)).source


def landing(mind, **options):
    def state(position, velocity):
        return numbered(position[0] / 4) if position[1] <= 0 else None

    return Ballistic(mind, WIDE, state, gravity=(0, -9.81), **options)


def test_ballistic_asks_ahead_unless_the_game_says_that_it_cannot_get_there():
    mind, walled = lockstep(latency=0.5), lockstep(latency=0.5)
    assert fly(mind, landing(mind)) == "cache"
    assert fly(walled, landing(walled, feasible=lambda position, _: position[0] < 10)) == "fallback"
    assert model_stats(walled)["answers"] == 0


def test_horizon_follows_the_latency_and_shrinks_when_the_scene_is_wild():
    def horizon(latency, jitter):
        mind = lockstep(latency=latency)
        fly(mind, lookahead := landing(mind), jitter)
        return lookahead.horizon

    assert horizon(1.0, 0) == pytest.approx(2 * horizon(0.5, 0))
    assert horizon(0.5, 0.5) < horizon(0.5, 0) / 1.5


def test_agents_steady_advance_is_foreseen_in_cells_where_nobody_has_been():
    mind, sources = lockstep(latency=0.3), []
    for n in range(30):
        sources.append(mind.decide(WIDE, numbered(n), agent="scout").source)
        play(mind, 1)
    assert sources[:4] == ["fallback"] * 4
    assert sources[6:] == ["cache"] * 24


def test_agents_next_decision_is_foreseen_after_its_answer_has_expired():
    first, second = keeper(name="first", features=WIDE.features, ttl=1.5), keeper(features=WIDE.features, ttl=1.5)
    mind, sources = lockstep(latency=0.3), []
    for _ in range(8):
        for decision, n in (first, 7), (second, 900), (first, 30), (second, 5):
            sources.append(mind.decide(decision, numbered(n), agent=1).source)
            play(mind, 1)
    assert (sources[:8], sources[-8:]) == (["fallback"] * 8, ["cache"] * 8)


def test_prepare_asks_about_every_cell_of_a_small_decision_once():
    mind = lockstep(spy := Spy(), latency=0.5)
    mind.prepare(keeper())
    assert not spy.states
    mind.reset()
    mind.wait()
    assert sorted(map(keeper()._grid.locate, spy.states)) == list(range(18))


def test_prepare_spreads_out_and_then_goes_where_the_student_is_unsure():
    decision = field()
    with lockstep(spy := Spy(thirds), latency=0.5) as mind:
        mind.prepare(decision, max_cells=400)
        mind.wait()
        assert not standing(mind)["student"]["speaking"]
    bins = np.array([decision._grid.bins(decision._grid.locate(state)) for state in spy.states])
    assert len(bins) == len(np.unique(bins, axis=0)) == 400
    assert [len(set(column)) for column in bins[:200].T] == list(decision._grid.shape)
    assert {(0, 0), (0, 19), (19, 0), (19, 19)} <= set(map(tuple, bins[:200, :2].tolist()))
    on_a_border = np.isin(bins[:, 0], (6, 7)) | (np.isin(bins[:, 1], (9, 10)) & (bins[:, 0] > 6))
    assert on_a_border[250:].mean() > 0.7 > 0.3 > on_a_border[:200].mean()


def test_live_work_goes_ahead_of_preparation():
    mind = lockstep(latency=0.5)
    mind.prepare(WIDE)
    play(mind, 2.1)
    ticket = mind.ask(WIDE, numbered(12345), within=1)
    play(mind, 1)
    assert ticket.take()
    with pytest.raises(tm.TickmindError, match="Text"):
        mind.prepare(keeper(features={"line": tm.Text()}))


def test_prepared_cell_is_not_lost_with_a_live_request_about_it():
    mind, grid = lockstep(latency=1), keeper()._grid
    mind.prepare(keeper())
    mind.tick(FRAME)
    for cell in range(18):
        mind.decide(keeper(), grid.sample(cell))
        mind.ask(keeper(), grid.sample(cell), within=1).cancel()
    play(mind, 20)
    assert mind.stats()["cache"]["size"] == 18


def test_prepare_reaches_max_cells_when_few_others_are_left():
    decision = keeper(features={"x": tm.Number(range(1, 16)), "y": tm.Number(range(1, 16))})
    with lockstep(thirds) as mind:
        mind.prepare(decision, max_cells=250)
        mind.wait()
    assert mind.stats()["cache"]["size"] == 250
    (idle := tm.Mind([])).prepare(decision)
    assert idle.stats()["preparing"] == []
