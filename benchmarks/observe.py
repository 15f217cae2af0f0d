"""What telemetry and recording cost, and a report on an hour of play. The model is a scripted stand-in."""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import worlds
from hot_path import KEEPER, best_of

import tickmind as tm
from report import figure, run_parts

AGENTS, FRAMES = 200, 50


def cost():
    """Frames of 200 warm decisions. A recording's thread shares the interpreter, so its work is counted too."""
    decision, states = KEEPER.decision(), (KEEPER.states() * AGENTS)[:AGENTS]

    def player(count=AGENTS, **options):
        minds.append(mind := tm.Mind(tm.FunctionModel(lambda _, s: {KEEPER.rule(s): 0.9, "stay": 0.1}), **options))
        mind.ask_and_wait(decision, states)

        def play():
            for _ in range(FRAMES):
                mind.tick(1 / 60)
                for state in states[:count]:
                    mind.decide(decision, state)

        return play

    with tempfile.TemporaryDirectory() as folder:
        minds = []
        players = player(), player(), player(0), player(record=Path(folder, "run"))
        minds[1]._engine.metrics.begin_frame = lambda *_: None
        (usual_s, blind_s, ticks_s, recording_s), _ = best_of(*players)
        for mind in minds:
            mind.close()
    each_us = 1e6 / (AGENTS * FRAMES)
    figure("a warm decide", (usual_s - ticks_s) * each_us, "us")
    figure("telemetry in a frame", (usual_s - blind_s) / FRAMES * 1e6, "us")
    figure(f"  what that adds to each of {AGENTS} warm decides", 100 * (usual_s - blind_s) / blind_s, "%", most=10)
    figure("recording, for each decision", (recording_s - usual_s) * each_us, "us", most=2)


def hour():
    """At 60 frames a second, with a new state among 400,000 cells in each, and 20 warm decisions."""
    decision, keeper, states, rng = worlds.decision(), KEEPER.decision(), KEEPER.states(), random.Random(0)
    model = tm.FunctionModel(
        lambda _, s: KEEPER.rule(s) if "ball" in s else worlds.tree(s), latency=0.5, name="stand-in"
    )
    with tempfile.TemporaryDirectory() as folder:
        run, page = Path(folder, "run"), Path(folder, "report.html")
        with tm.Mind(model, lockstep=True, record=run) as mind:
            for _ in range(60 * 3600):
                mind.tick(1 / 60)
                mind.decide(decision, worlds.draw(rng))
                for state in rng.choices(states, k=20):
                    mind.decide(keeper, state)
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "tickmind", "report", run, "-o", page], check=True, capture_output=True)
        figure("a report on an hour: 216,000 frames, 4.5 million decisions", time.perf_counter() - start, "s", most=10)
        figure("  its size", page.stat().st_size / 1e6, "MB", most=5)
        figure("  the recording's", run.stat().st_size / 1e6, "MB")


if __name__ == "__main__":
    run_parts({"cost": cost, "hour": hour}, __doc__)
