"""Memory over ten times the usual run: five game hours with a scripted stand-in, a store and changing agents."""

import random
import tempfile
from pathlib import Path

import psutil
import worlds

import tickmind as tm
from report import figure, hardware

if __name__ == "__main__":
    hardware()
    decision, rng, process, sizes = worlds.decision(), random.Random(0), psutil.Process(), []
    model = tm.FunctionModel(lambda _, state: worlds.tree(state), latency=0.5)
    with tempfile.TemporaryDirectory() as folder, tm.Mind(model, store=Path(folder, "npc.db"), lockstep=True) as mind:
        for run in range(10):
            for step in range(36_000):
                mind.decide(decision, worlds.draw(rng), agent=(run, step % 200), hold=0.1)
                mind.tick(0.05)
            sizes.append([each.memory_info().rss / 1e6 for each in (process, *process.children())])
    for name, (first, *_, last) in zip(("game", "trainer"), zip(*sizes, strict=True), strict=True):
        figure(f"{name}, after 30 minutes", first, "MB")
        figure(f"{name}, after 300 minutes", last, "MB", most=1.1 * first)
