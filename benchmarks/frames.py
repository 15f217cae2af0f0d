"""Late frames in a minute at 60 Hz, with the 1.7B model saturated and with none."""

import argparse
import random
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import tickmind as tm
from report import MEDIUM_MODEL, figure, hardware

FRAME_S = 1 / 60
GAME_WORK_S = 0.008
scout = partial(
    tm.Decision,
    "scout",
    prompt="You are a scout. Run from danger, and otherwise explore.",
    features={name: tm.Number(range(5, 100, 5)) for name in ("danger", "health", "stamina", "light")},
    actions={"run": "run away", "explore": "explore"},
    fallback="explore",
    read=False,  # so that the model is always busy
)


def play(mind, seconds, each_frame=None, **options):
    """Half of each frame is the game's own work, and five new states are decided. Late share, and each tick's time."""
    decision = scout(**options)
    rng, ticks_s, late = random.Random(0), [], 0
    due = time.perf_counter()
    for frame in range(round(seconds / FRAME_S)):
        start = time.perf_counter()
        mind.tick(FRAME_S)
        if each_frame:
            each_frame(frame)
        ticks_s.append(time.perf_counter() - start)
        for _ in range(5):
            mind.decide(decision, {name: rng.uniform(0, 100) for name in decision.features})
        work_ends = time.thread_time() + GAME_WORK_S
        while time.thread_time() < work_ends:
            pass
        now = time.perf_counter()
        late += now - due > FRAME_S
        due = max(due + FRAME_S, now)
        time.sleep(due - now)
    return 100 * late / len(ticks_s), np.array(ticks_s)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MEDIUM_MODEL)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    hardware()
    with tm.Mind([]) as mind:
        baseline, _ = play(mind, options.seconds)
    with tm.Mind(options.model) as mind:  # a first build would count towards the memory below
        mind.wait()
    start = time.perf_counter()
    with tm.Mind(options.model) as mind:
        mind.wait()
        figure("checking and loading the built model", time.perf_counter() - start, "s")
        (worker,) = psutil.Process().children()
        late, ticks_s = play(mind, options.seconds)
        figure("answers from the model", mind.stats()["models"][0]["answers"])
        figure("worker's memory", worker.memory_info().rss / 1e9, "GB", most=3)
    figure("late frames, no model", baseline, "%")
    figure("late frames, model saturated", late, "%", most=baseline + 0.1)
    figure("tick, p99.9", np.percentile(ticks_s, 99.9) * 1000, "ms", most=1)
    with tempfile.TemporaryDirectory() as folder:
        stand_in = tm.FunctionModel(
            lambda _, s: "run" if s["danger"] // 5 > s["health"] // 5 else "explore", latency=0.02
        )
        with tm.Mind(stand_in, store=Path(folder, "npc.db")) as mind:
            late, ticks_s = play(mind, options.seconds)
            trained = mind.stats()["by_decision"]["scout"]["learning"]["trained"]
    figure(f"late frames while {trained} students train, with a stand-in and a store", late, "%", most=baseline + 0.1)
    figure("  tick, p99.9", np.percentile(ticks_s, 99.9) * 1000, "ms")
