"""What the game's thread pays: decide, decide_many, import and Mind()."""

import compileall
import random
import subprocess
import sys
import time
import timeit
from bisect import bisect_right
from pathlib import Path

import numpy as np
import worlds

import tickmind as tm
from report import figure, hardware
from tickmind.evaluate.suite import TUNING

AGENTS = 10_000
KEEPER = TUNING[0]


def best_of(*contenders, rounds=30, repeats=4):
    """The fastest time of each, run in turns so that noise hits all alike, and a few times a turn."""
    times = [[timeit.repeat(run, number=1, repeat=repeats) for run in contenders] for _ in range(rounds)]
    return np.min(times, axis=(0, 2)), np.min(times, axis=0)[:, 0]


def each_call(call, arguments):
    times, clock = [], time.perf_counter
    for argument in arguments:
        start = clock()
        call(argument)
        times.append(clock() - start)
    return np.array(times) * 1e6


def warm():
    rng, decision = np.random.default_rng(0), KEEPER.decision()
    columns = {
        "ball": rng.uniform(-3.6, 3.6, AGENTS),
        "shooter": rng.uniform(1, 30, AGENTS),
        "kick": rng.choice(["a shot", "a header"], AGENTS),
    }
    states = [dict(zip(columns, row, strict=True)) for row in zip(*(c.tolist() for c in columns.values()), strict=True)]
    ball_edges, shooter_edges = [-0.9, 0.9], [6.0, 16.0]
    table = {(b, s, k): "stay" for b in range(3) for s in range(3) for k in ("a shot", "a header")}

    def bare(state):
        return table[
            bisect_right(ball_edges, state["ball"]), bisect_right(shooter_edges, state["shooter"]), state["kick"]
        ]

    with tm.Mind(tm.FunctionModel(lambda _, state: {KEEPER.rule(state): 0.9, "stay": 0.1})) as mind:
        mind.ask_and_wait(decision, states)
        (bare_s, decide_s, many_s), (*_, first_many_s) = best_of(
            lambda: [bare(state) for state in states],
            lambda: [mind.decide(decision, state) for state in states],
            lambda: mind.decide_many(decision, columns).actions,
        )
        tail_us = np.percentile(each_call(lambda state: mind.decide(decision, state), states * 50), 99.9)
    figure("bare bisect and dict", bare_s / AGENTS * 1e6, "us")
    figure("warm decide", decide_s / AGENTS * 1e6, "us")
    figure("  over the bare lookup", decide_s / bare_s, "x", most=2)
    figure("  p99.9", tail_us, "us", most=100)
    figure(f"decide_many, {AGENTS:,} agents", many_s * 1e6, "us")
    figure("  as fast as a loop of the bare lookup", bare_s / many_s, "x", least=10)
    figure("  the same, just after other work has emptied the CPU's caches", bare_s / first_many_s, "x")


def ruled():
    """Against a cache hit of the same decision, which has a million million cells."""
    features = {key: tm.Number(range(1, 100)) for key in "abcdef"}
    parts = {"prompt": "Go.", "features": features, "actions": {"go": "go", "no": "stop"}, "fallback": "no"}
    rules = [tm.Rule("no", when={key: {"below": 5}}, unless={"a": {"from": 90}}) for key in features] + [tm.Rule("go")]
    cached, written = tm.Decision("cached", **parts, max_error=0), tm.Decision("ruled", **parts, rules=rules)
    rows = np.random.default_rng(0).uniform(0, 100, (AGENTS, len(features))).tolist()
    states = [dict(zip(features, row, strict=True)) for row in rows]
    with tm.Mind(tm.FunctionModel(lambda *_: "go")) as mind:
        mind.ask_and_wait(cached, states)
        (cached_s, ruled_s), _ = best_of(
            lambda: [mind.decide(cached, state) for state in states],
            lambda: [mind.decide(written, state) for state in states],
        )
    figure("decide by one of seven rules, six features, 10^12 cells", ruled_s / AGENTS * 1e6, "us")
    figure("  over a cache hit", ruled_s / cached_s, "x", most=1)


def misses():
    features = {name: tm.Number(range(100)) for name in "abc"}
    decision = tm.Decision("wide", prompt="Go.", features=features, actions={"go": "go", "no": "stop"}, fallback="no")
    rows = np.random.default_rng(0).uniform(0, 100, (50_000, 3)).tolist()
    with tm.Mind(tm.FunctionModel(lambda *_: "go", latency=60)) as mind:
        times_us = each_call(lambda s: mind.decide(decision, s), [dict(zip("abc", row, strict=True)) for row in rows])
    figure("a miss on a new cell, with the queue full: median", np.median(times_us), "us", most=50)
    figure("  p99", np.percentile(times_us, 99), "us", most=50)


def student():
    decision, rng = worlds.decision(), random.Random(0)
    states = [worlds.draw(rng) for _ in range(AGENTS)]
    columns = {key: np.array([state[key] for state in states]) for key in states[0]}
    with worlds.lockstep(worlds.curved) as mind:
        for _ in range(24_000):
            mind.decide(decision, worlds.draw(rng))
            mind.tick(0.05)
        (loop_s, many_s), _ = best_of(
            lambda: [mind.decide(decision, state) for state in states],
            lambda: mind.decide_many(decision, columns).actions,
            rounds=5,
        )
        share = np.mean(mind.decide_many(decision, columns).sources == "student")
    figure(f"decide, {share:.0%} of them answered by the student", loop_s / AGENTS * 1e6, "us", most=30)
    figure(f"decide_many with the student, {AGENTS:,} agents", many_s * 1000, "ms", most=5)


def start_up():
    compileall.compile_dir(Path(tm.__file__).parent, quiet=1)  # as pip does for an installed package

    def fresh(setup, timed):
        code = f"import time\n{setup}\nt = time.perf_counter()\n{timed}\nprint(time.perf_counter() - t)"
        return float(subprocess.check_output([sys.executable, "-c", code])) * 1000

    numpy_ms, own_ms = np.min([[fresh("", "import numpy"), fresh("", "import tickmind")] for _ in range(15)], axis=0)
    figure("import numpy", numpy_ms, "ms")
    figure("import tickmind", own_ms, "ms")
    figure("  over numpy", own_ms / numpy_ms, "x", most=2)
    figure("Mind()", fresh("import tickmind", "mind = tickmind.Mind()"), "ms", most=50)


if __name__ == "__main__":
    hardware()
    warm()
    ruled()
    misses()
    student()
    start_up()
