"""The goalkeeper on real shots, live, with the default model: the dives that are on time and what the prompt means."""

import argparse
import os
import tempfile
from pathlib import Path
from statistics import fmean

import tickmind as tm
from report import DATA, figure, hardware
from tickmind.cli.demo import read_chances
from tickmind.convert.built import ensure_built
from tickmind.demos.goalkeeper import keeper
from tickmind.demos.goalkeeper.match import Match
from tickmind.demos.goalkeeper.play import run
from tickmind.demos.goalkeeper.shots import shots
from tickmind.inference.local_model import DEFAULT_MODEL


def launch(name, model, chances, minutes, least):
    """The clock starts with the mind, so the model's loading counts."""
    with tm.Mind(model) as mind:
        match = Match(mind, shots(chances, seed=0), blocking=False)
        frames, late = run(match, None, lambda elapsed_s: elapsed_s < 60 * minutes)
        right = [answer.action == keeper.right_dive(shot) for shot, answer in match.dives]
        figure(f"{name}: on time and right, {len(right)} dives", 100 * fmean(right), "%", least=least)
        figure(f"{name}: late frames", 100 * late / frames, "%")
        while "keeper" in mind.stats()["reading"]:  # on a slow machine, the player plays on for a while
            mind.wait(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shots", type=Path, default=DATA / "shots_wyscout.csv")
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    options = parser.parse_args()
    hardware()
    built = ensure_built(options.model, "int8", lambda *_: None, print).folder
    with tempfile.TemporaryDirectory(dir=built.parent) as cache:  # with the built model, and nothing else
        os.environ["TICKMIND_CACHE"] = cache
        (own := Path(cache, "models", built.name)).mkdir(parents=True)
        for file in built.iterdir():
            (own / file.name).hardlink_to(file)
        for name, least in ("first launch", 85), ("next launch", 99):
            launch(name, options.model, read_chances(options.shots), options.minutes, least)
