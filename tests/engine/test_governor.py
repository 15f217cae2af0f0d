import random
import time
from itertools import pairwise

import pytest

import tickmind as tm
from cases import FRAME, Spy, keeper, model_stats, numbered, shot, until, wide
from tickmind.engine.clock import _REST_PER_WORK
from tickmind.engine.governor import Governor, ThrottleStep

JOBS_S = [0.1, 0.5, 1.5, 2.2]


class Game:
    def __init__(self, **options):
        self.governor, self.now = Governor(**options), 0.0

    def play(self, seconds, frame_s=lambda step: FRAME, working=True):
        """Each change of step, with its time."""
        changes, end = [], self.now + seconds
        while self.now < end:
            self.now += frame_s(step := self.governor.step)
            self.governor.frame(self.now, working=working)
            self.governor.advance(self.now)
            changes += [(self.now, self.governor.step)] * (self.governor.step != step)
        return changes


class BusyGame(Game):
    """Its model always has another job, and rests as the clock makes it."""

    def __init__(self, job_s):
        super().__init__()
        self._job_s, self._works_until, self._rests_until = job_s, 0.0, 0.0
        self.play(5, working=False)

    def share_of_work(self, seconds, frame_s):
        """`frame_s` is told whether the model is working."""
        end, worked_s = self.now + seconds, 0.0
        while self.now < end:
            if self._works_until and self.now >= self._works_until:
                rest_s = _REST_PER_WORK.get(self.governor.step, 0) * self._job_s
                self._works_until, self._rests_until = 0.0, self.now + rest_s
            if not self._works_until and self.now >= self._rests_until:
                self._works_until = self.now + self._job_s
            working = bool(self._works_until)
            self.now += (took_s := frame_s(working))
            worked_s += took_s * working
            self.governor.frame(self.now, working=working)
            self.governor.advance(self.now)
        return worked_s / seconds


def test_late_frames_step_down_until_they_stop_and_calm_steps_back_up():
    game = Game()
    assert game.play(5) == []
    assert [step for _, step in game.play(6, lambda step: FRAME if step >= ThrottleStep.RESTS else 2 * FRAME)] == [
        1,
        2,
        3,
    ]
    assert [step for _, step in game.play(20)] == [2, 1, 0]


def test_step_up_that_brings_late_frames_back_is_tried_ever_more_seldom():
    game = Game()
    game.play(5)
    changes = game.play(400, lambda step: FRAME if step else 2 * FRAME)
    tries = [at for at, step in changes if step == 0]
    assert [round((b - a) / 10) for a, b in pairwise(tries)] == [1, 2, 4, 8, 16]


@pytest.mark.parametrize(
    ("first_s", "then_s", "options"),
    [(1 / 30, 1 / 30, {}), (1 / 500, 1 / 60, {}), (FRAME, 3, {}), (FRAME, 0.05, {"working": False})],
    ids=["a game of 30 Hz", "from a menu to the game", "loading screens", "the model is idle"],
)
def test_frames_that_are_not_late_or_not_our_doing_change_nothing(first_s, then_s, options):
    game = Game()
    assert game.play(5, lambda _: first_s) + game.play(30, lambda _: then_s, **options) == []


def test_game_that_has_become_slower_for_good_gets_its_model_back():
    game = Game()
    game.play(5)
    game.play(100, lambda _: 1 / 30)
    assert game.governor.step is ThrottleStep.FULL


@pytest.mark.parametrize("job_s", JOBS_S)
def test_frames_that_other_programs_make_late_leave_the_model_most_of_its_time(job_s):
    rng = random.Random(0)
    assert BusyGame(job_s).share_of_work(600, lambda _: rng.choice([FRAME, 3 * FRAME])) > 0.85


@pytest.mark.parametrize("job_s", JOBS_S)
@pytest.mark.parametrize("every_s", [2, 4, 7, 9, 20])
def test_bursts_of_another_program_leave_the_model_most_of_its_time(every_s, job_s):
    game, rng = BusyGame(job_s), random.Random(0)
    bursts = {second for second in range(700) if rng.random() < 1 / every_s}
    assert game.share_of_work(600, lambda _: 3 * FRAME if int(game.now) in bursts else FRAME) > 0.75


def test_bursts_that_keep_time_with_the_rests_still_leave_the_model_half_of_its_time():
    game = BusyGame(0.5)
    assert game.share_of_work(600, lambda _: 3 * FRAME if game.now % 9 < 0.7 else FRAME) > 0.5


@pytest.mark.parametrize("job_s", JOBS_S)
def test_model_that_makes_frames_late_keeps_resting_however_long_its_jobs_are(job_s):
    assert BusyGame(job_s).share_of_work(300, lambda working: 0.04 if working else FRAME) < 0.35


def test_steps_that_help_are_kept_though_frames_are_still_late():
    assert BusyGame(0.5).share_of_work(50, lambda working: 0.06 if working else 0.028) < 0.35


def test_steps_that_do_not_help_are_taken_back_and_tried_ever_more_seldom():
    game, rng, changes = BusyGame(0.5), random.Random(0), [(0.0, ThrottleStep.FULL)]

    def frame_s(_):
        if game.governor.step != changes[-1][1]:
            changes.append((game.now, game.governor.step))
        return rng.choice([FRAME, 3 * FRAME])

    game.share_of_work(800, frame_s)
    pauses = [b - a for (a, step), (b, _) in pairwise(changes[1:]) if step == 0]
    assert [round(pause / 30) for pause in pauses] == [1, 2, 4, 8, 8]


def test_one_long_reply_does_not_make_the_governor_give_up():
    game = Game()
    game.play(5, working=False)
    assert [step for _, step in game.play(40, lambda _: 0.04)] == [1, 2, 3, 4]


def test_steps_that_do_not_help_are_taken_back_only_to_the_reported_level():
    game = BusyGame(0.5)
    game.governor.report("engine", "moderate")
    game.share_of_work(40, lambda _: 3 * FRAME)
    assert game.governor.stats() == {"step": "small_batches", "cause": "the engine reported moderate", "steps_down": 4}
    game.governor.report("engine", "emergency")
    assert game.governor.step is ThrottleStep.STOPPED


def test_reported_level_holds_until_the_next_and_is_then_left_by_steps():
    game = Game(automatic=False)
    game.governor.report("sensors", "critical")
    game.governor.report("engine", "serious")
    assert (game.play(60), game.governor.step) == ([], ThrottleStep.RESTS)
    game.governor.report("engine", "nominal")
    assert [(round(at) - 60, step) for at, step in game.play(20)] == [(5, 2), (10, 1), (15, 0)]


@pytest.mark.parametrize(
    ("level", "step"),
    [
        ("Fair", "no_speculation"),
        ("THERMAL_STATUS_MODERATE", "small_batches"),
        (6, "stopped"),
        ("low_battery", "rests"),
    ],
)
def test_throttle_takes_the_levels_of_both_systems(level, step):
    mind = tm.Mind([])
    mind.throttle(level)
    assert mind.stats()["governor"]["step"] == step
    with pytest.raises(tm.TickmindError, match="nominal, fair"):
        mind.throttle("hot")


def test_each_step_gives_up_a_little_more():
    heavy, light, decision = Spy(lambda *_: "left"), Spy(lambda *_: "right"), wide(max_error=0)
    models = [tm.FunctionModel(heavy, latency=0.02, concurrency=4, name="heavy"), tm.FunctionModel(light, name="light")]

    def ask(*numbers):
        tickets = [mind.ask(decision, numbered(n), within=1e6) for n in numbers]
        mind.tick(0)
        in_flight = model_stats(mind)["in_flight"]
        return in_flight, {until(ticket.take, mind).model for ticket in tickets}

    with tm.Mind(models, governor=False) as mind:
        mind.throttle("light")
        mind.prepare(decision)
        mind.expect(decision, numbered(99), within=1e6)
        assert (*ask(0, 1, 2, 3), len(heavy.states)) == (4, {"heavy"}, 4)
        mind.throttle("moderate")
        assert ask(4, 5) == (1, {"heavy"})
        mind.throttle("severe")
        began = time.monotonic()
        assert ask(*range(10, 15))[1] == {"heavy"}
        assert time.monotonic() - began >= 9 * 0.02
        mind.throttle("critical")
        assert ask(20) == (0, {"light"})
        mind.throttle("emergency")
        mind.decide(keeper(), shot())
        mind.tick(0)
        assert [model["in_flight"] for model in mind.stats()["models"]] == [0, 0]


def test_rest_does_not_keep_a_line_from_moderation_until_its_reply_is_let_through():
    model = tm.FunctionModel(lambda *_: "offensive", latency=1.8, say=lambda _: "Gladly.")
    with tm.Mind(model) as mind:
        mind.throttle("critical")
        talk = mind.talk("You are Mara.")
        for line in "Come with me.", "Do as I say.":
            reply = talk.reply_to(line)
            until(lambda reply=reply: reply.done, mind)
            assert reply.source == "moderation"


def test_low_battery_reaches_the_governor_from_the_worker(tiny, tmp_path, monkeypatch):
    battery = "types.SimpleNamespace(percent=9, power_plugged=False)"
    (tmp_path / "sitecustomize.py").write_text(f"import psutil, types\npsutil.sensors_battery = lambda: {battery}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with tm.Mind(tiny) as mind:
        until(lambda: mind.stats()["governor"]["cause"] == "the sensors reported low_battery", mind)
