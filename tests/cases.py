"""Decisions, scripted models and waits that many tests share."""

import re
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import tickmind as tm

ROOT = Path(__file__).parents[1]
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FRAME = 1 / 60
ACTIONS = {"left": "dive to the left", "stay": "stand still", "right": "dive to the right"}


def keeper(**changes):
    parts = {
        "prompt": "You are a goalkeeper. Dive to the side the ball is heading for.",
        "features": {
            "ball": tm.Number([-0.9, 0.9], ["heading left", "coming straight at you", "heading right"]),
            "shooter": tm.Number([6, 16], ["close", "in the box", "far out"]),
            "kick": tm.Category(["a shot", "a header"]),
        },
        "actions": ACTIONS,
        "fallback": "stay",
        "read": False,  # most tests are of what becomes of the cells that no rule answers
    }
    return tm.Decision(changes.pop("name", "keeper"), **parts | changes)


def shot(ball=-2.0, shooter=10, kick="a shot"):
    return {"ball": ball, "shooter": shooter, "kick": kick}


def wide(**changes):
    """A decision with a cell for each whole `n` from 0 to 16 million, by way of `numbered`."""
    digit = tm.Number(range(1, 4000))
    return keeper(name="wide", features={"high": digit, "low": digit}, **changes)


def numbered(n):
    return {"high": n // 4000, "low": n % 4000}


def rule(decision, state):
    ball = state.get("ball", -1)
    return "left" if ball < -0.9 else "stay" if ball < 0.9 else "right"


def soft(decision, state):
    return {"left": 0.6, "stay": 0.1, "right": 0.3}


class Spy:
    """A scripted model that keeps the states it was asked about."""

    def __init__(self, fn=rule):
        self.fn, self.states = fn, []

    def __call__(self, decision, state):
        self.states.append(state)
        return self.fn(decision, state)


def lockstep(fn=rule, *, latency=0.0, concurrency=1, **options):
    return tm.Mind(tm.FunctionModel(fn, latency=latency, concurrency=concurrency), lockstep=True, **options)


def play(mind, seconds):
    for _ in range(round(seconds / FRAME)):
        mind.tick(FRAME)


def until(condition, mind=None):
    """Ticks in real time until the condition holds. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
        if mind:
            mind.tick(FRAME)
    return result


def workers(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        try:
            found += [child] * ("tickmind.worker" in child.cmdline())
        except psutil.NoSuchProcess:
            continue
    return found


def model_stats(mind, place=0):
    return mind.stats()["models"][place]


def shared(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} is not beside the checkout")
    return path


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def field(**changes):
    """96,000 cells of every kind of feature that a student can learn."""
    features = {"x": tm.Number(range(1, 20)), "y": tm.Number(range(1, 20)), "noise": tm.Number(range(1, 5))}
    features |= {"side": tm.Category(["a", "b", "c"]), "lit": tm.Flag(yes="lit", no="dark")}
    return keeper(name="field", features=features | {"at": tm.Vector([5], sectors=4)}, **changes)


def spot(rng):
    numbers = {"x": rng.uniform(0, 20), "y": rng.uniform(0, 20), "noise": rng.uniform(0, 5)}
    at = rng.uniform(-8, 8), rng.uniform(-8, 8)
    return numbers | {"side": rng.choice("abc"), "lit": rng.random() < 0.5, "at": at}


def thirds(decision, state):
    return "left" if state["x"] < 7 else "right" if state["y"] < 10 else "stay"


def roam(mind, decision, seconds, rng, fn=thirds, draw=spot, **options):
    """Twenty decisions a second. Each state's answer, and whether the function agrees with it."""
    results = []
    for _ in range(20 * seconds):
        answer = mind.decide(decision, state := draw(rng), **options)
        results.append((answer, answer.action == fn(decision, state)))
        mind.tick(0.05)
    return results


def lunch(name="lunch", **changes):
    parts = {
        "prompt": "You are hungry.",
        "features": {"wallet": tm.Number([20], ["nearly empty", "full"])},
        "actions": {"cafe": "go to the cafe", "stall": "eat at a stall", "cook": "cook at home"},
        "fallback": "cook",
    }
    return tm.Decision(name, **parts | changes)


def town(mind, count=100, columns=(), **options):
    """All are hungry from the first step. A day has four, and each new day makes them hungry again."""

    def habit(people):
        people["hunger"] = float(people.slot == 0)

    residents = {"wallet": np.arange(count) % 40, "hunger": np.zeros(count)} | dict(columns)
    return tm.Crowd(mind, residents, **{"habit": habit, "steps_per_day": 4, "audit": 0} | options)


def standing(mind, name="field"):
    return mind.stats()["by_decision"][name]
