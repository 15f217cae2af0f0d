from itertools import islice

import pygame
import pytest

import tickmind as tm
from cases import lockstep, rule, shared
from tickmind.cli.demo import read_chances
from tickmind.demos.goalkeeper import keeper
from tickmind.demos.goalkeeper.match import FRAME_S, Match
from tickmind.demos.goalkeeper.physics import Attempt
from tickmind.demos.goalkeeper.play import open_window, play
from tickmind.demos.goalkeeper.shots import SPEEDS_M_S, Chance, Shot, shots


def dive_or_shrug(decision, state):
    return rule(decision, state) if "ball" in state else "shrug"


def result(shot, action):
    attempt = Attempt(shot)
    while not attempt.last_moment:
        attempt.step(FRAME_S)
    attempt.act(action)
    while not attempt.over:
        attempt.step(FRAME_S)
    return attempt.result


def test_every_shot_gets_a_reaction_from_a_decision_that_is_large_enough_for_a_student():
    match = Match(lockstep(lambda decision, _: next(iter(decision.actions))), shots(None, seed=0), blocking=False)
    while match.results.total() < 5:
        match.frame()
    assert len(match.reactions) == 5
    assert match.mind.stats()["by_decision"]["reaction"]["student"]


def test_examples_are_what_the_prompt_means():
    assert all(keeper.right_dive(shot) == action for shot, action in keeper._EXAMPLES)


@pytest.mark.parametrize("speed", [12, 40])
@pytest.mark.parametrize(("target", "saving"), [(-2.5, "left"), (0.2, "stay"), (2.5, "right")])
def test_only_the_right_dive_saves(target, saving, speed):
    results = {action: result(Shot(3, 15, target, 0.8, speed, False), action) for action in ("left", "stay", "right")}
    assert results == {action: "save" if action == saving else "goal" for action in results}


def test_shooters_left_is_the_keepers_right():
    shot = next(shots([Chance(10, -5, False, "left", "low")], seed=0))
    assert shot.x > 0
    assert shot.target_x > 1.2


def test_every_real_shot_is_on_target():
    chances = read_chances(shared("shots_wyscout.csv"))
    played = list(islice(shots(chances, seed=0), len(chances)))
    assert len(played) == 4501
    assert all(SPEEDS_M_S[0] <= shot.speed <= SPEEDS_M_S[1] for shot in played)
    assert {result(shot, "left") for shot in played[::15]} == {"save", "goal"}


@pytest.mark.slow
def test_keeper_saves_more_with_a_model_than_without():
    def saves(mind):
        match = Match(mind, shots(None, seed=1), blocking=False)
        while match.results.total() < 150:
            match.frame()
        return match.count("save")

    assert saves(lockstep(dive_or_shrug, latency=0.5)) > 1.4 * saves(tm.Mind([]))


def test_dives_are_scored_by_what_the_prompt_means():
    chances = [Chance(3, 0, False, "left", "low")]
    options = {"seconds": 0.8, "window": None, "seed": 0}
    model = tm.FunctionModel(lambda *_: "right", latency=0.4)
    assert play(model, chances, blocking=False, **options)["on_time_and_right"] == 0
    blocked = play(model, chances, blocking=True, **options)
    assert (blocked["on_time_and_right"], blocked["sources"]) == (1, {"model": 1})
    assert blocked["late_frames"] >= 1


def test_window_draws_the_pitch_and_b_switches_to_blocking(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    window, match = open_window(real_shots=False), Match(lockstep(), shots(None, seed=0), blocking=False)
    pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_b))
    while match.results.total() < 2:
        match.frame()
        window.show(match, [0.001, 0.5], 1)
    red, green, blue, _ = pygame.display.get_surface().get_at((30, 490))
    window.close()
    assert green > 1.5 * max(red, blue)
    assert {answer.source for _, answer in match.dives} == {"model"}
