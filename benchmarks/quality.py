"""How often the model follows a simple rule when it judges each cell, with no reading. Examples are left out."""

import argparse

import lopsided
import numpy as np

import tickmind as tm
from report import figure, hardware
from tickmind.decision.decision import PROBES
from tickmind.evaluate.suite import HELD_OUT, TUNING
from tickmind.inference.local_model import DEFAULT_MODEL

SETS = {
    "Balanced, tuning": TUNING,
    "Balanced, held out": HELD_OUT,
    "Lopsided, tuning": lopsided.TUNING,
    "Lopsided, held out": lopsided.HELD_OUT,
}
PARAM_SETS = {"Params, tuning": lopsided.TUNING_PARAMS, "Params, held out": lopsided.HELD_OUT_PARAMS}


def agreement(mind, task, examples=(), **options):
    others = [state for state in task.states() if (state, task.rule(state)) not in examples]
    answers = mind.ask_and_wait(task.decision(examples=examples, **options), others)
    return 100 * np.mean([answer.action == task.rule(state) for answer, state in zip(answers, others, strict=True)])


def agreement_if_centred(mind, task):
    """The baseline, which takes each action's whole mean score for bias."""
    decision, states = task.decision(calibrate=False), task.states()
    scores = np.log([list(answer.probabilities.values()) for answer in mind.ask_and_wait(decision, states)])
    chosen = (scores - scores[list(decision._grid.spread(PROBES))].mean(axis=0)).argmax(axis=1)
    return 100 * np.mean(np.array(list(task.actions))[chosen] == [task.rule(state) for state in states])


def all_answers(mind, decision):
    states = [decision._grid.sample(cell) for cell in range(decision._grid.size)]
    return zip(states, mind.ask_and_wait(decision, states), strict=True)


def param_error(mind, decision, right):
    (name,) = decision.params
    errors = [answer.params[name] - right[state["target"]] for state, answer in all_answers(mind, decision)]
    return 100 * np.abs(errors).mean()


def measure(mind, seed):
    for title, tasks in SETS.items():
        print(title)
        with_examples = [agreement(mind, task, task.split(seed)[0]) for task in tasks]
        least = 90 if title.startswith("Balanced") else None
        figure("Two examples of each action that is ever right", np.mean(with_examples), "%", least=least)
        figure("One example", np.mean([agreement(mind, task, task.split(seed)[0][:1]) for task in tasks]), "%")
        figure("No examples", np.mean([agreement(mind, task) for task in tasks]), "%")
        figure("  with `calibrate=False`", np.mean([agreement(mind, task, calibrate=False) for task in tasks]), "%")
        figure("  with every score centred", np.mean([agreement_if_centred(mind, task) for task in tasks]), "%")
    print("A param's mean error, as a share of its range")
    for title, cases in PARAM_SETS.items():
        figure(title, np.mean([param_error(mind, *case) for case in cases]), "%")
    print("Mean probabilities")
    for title, decision in lopsided.RATES.items():
        figure(title, 100 * np.mean([answer.probabilities["yes"] for _, answer in all_answers(mind, decision)]), "%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--precision", default="int8")
    parser.add_argument("--seed", type=int, default=0, help="for the draw of examples")
    options = parser.parse_args()
    hardware()
    with tm.Mind(tm.LocalModel(options.model, threads=2, precision=options.precision)) as mind:
        measure(mind, options.seed)
