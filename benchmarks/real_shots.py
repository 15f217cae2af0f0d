"""The goalkeeper on real shots, live, with the default model: how long until its dives are on time and right."""

import argparse
import json
from pathlib import Path

import numpy as np

import tickmind as tm
from report import DATA, DEFAULT_MODEL, figure, hardware
from tickmind.cli.demo import read_chances
from tickmind.demos.goalkeeper import keeper
from tickmind.demos.goalkeeper.match import Match
from tickmind.demos.goalkeeper.play import PREPARED_CELLS, run
from tickmind.demos.goalkeeper.shots import shots

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shots", type=Path, default=DATA / "shots_wyscout.csv")
    parser.add_argument("--minutes", type=float, default=14)
    parser.add_argument("--prepare", action="store_true")
    parser.add_argument("--store", type=Path)
    parser.add_argument("--curve", type=Path, help="write each dive's minute, source and result here, as JSON")
    options = parser.parse_args()
    hardware()
    with tm.Mind(DEFAULT_MODEL, store=options.store) as mind:
        mind.wait()
        match, minutes, warm = Match(mind, shots(read_chances(options.shots), seed=0), blocking=False), [], []
        if options.prepare:
            mind.prepare(match.decision, max_cells=PREPARED_CELLS)

        def going(elapsed_s):
            if len(minutes) < len(match.dives):
                minutes.append(elapsed_s / 60)
                warm.append(mind.stats()["by_decision"]["keeper"]["student"]["threshold"] == 0.7)
            return elapsed_s < 60 * options.minutes

        frames, late = run(match, None, going)
        stats = mind.stats()
        truths = mind.ask_and_wait(match.decision, [keeper.sight(shot) for shot, _ in match.dives])
    right = np.array([truth.action == acted.action for truth, (_, acted) in zip(truths, match.dives, strict=True)])
    if options.curve:
        sources = [answer.source for _, answer in match.dives]
        options.curve.write_text(json.dumps(list(zip(minutes, sources, right.tolist(), strict=True))))
    print(stats["by_decision"]["keeper"], match.save_rates())
    figure("seconds an answer", stats["models"][0]["seconds_per_answer"], "s")
    figure("late frames", 100 * late / frames, "%")
    start = warm.index(True) if any(warm) else len(warm)
    figure(f"on time and right until the student takes over, {start} dives", 100 * right[:start].mean(), "%")
    if any(warm):
        figure("it takes over after", minutes[start], "min")
        figure(f"on time and right from then on, {len(right) - start} dives", 100 * right[start:].mean(), "%", least=99)
