"""How often the model follows a simple rule when it judges each cell, with no reading. Examples are left out."""

import argparse

import numpy as np

import tickmind as tm
from report import MEDIUM_MODEL, figure, hardware
from tickmind.evaluate.suite import HELD_OUT, TUNING


def agreement(mind, task, examples, others, **options):
    answers = mind.ask_and_wait(task.decision(examples=examples, **options), others)
    return 100 * np.mean([answer.action == task.rule(state) for answer, state in zip(answers, others, strict=True)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MEDIUM_MODEL)
    parser.add_argument("--precision", default="int8")
    parser.add_argument("--seed", type=int, default=0, help="for the draw of examples")
    options = parser.parse_args()
    hardware()
    with tm.Mind(tm.LocalModel(options.model, threads=2, precision=options.precision)) as mind:
        for title, tasks in ("tuning set", TUNING), ("held-out set", HELD_OUT):
            scores = {task.name: agreement(mind, task, *task.split(options.seed)) for task in tasks}
            print(", ".join(f"{name} {score:.0f}" for name, score in scores.items()))
            figure(f"{title}, two examples an action", np.mean(list(scores.values())), "%", least=90)
        figure(
            "held-out set, calibrate=False",
            np.mean([agreement(mind, t, [], t.states(), calibrate=False) for t in HELD_OUT]),
            "%",
        )
