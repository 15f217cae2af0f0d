"""How often the rules that the embedded model reads from a prompt take the action that the designer meant.

The prompts and their true rules are model-written. Examples are cells drawn evenly from each action's true region, and
the true rules answer the questions of `tickmind teach`. Examples' own cells are left out of every score, and a
cell that is left to the model counts as wrong.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from decision_sets import agreement, behaviour, load_set, load_tags, save_tags

import tickmind as tm
from report import figure, hardware
from tickmind.inference.local.model import EmbeddedModel
from tickmind.inference.local_model import DEFAULT_MODEL
from tickmind.inference.reading.evidence import Evidence, Weigher, fitted_weights
from tickmind.inference.reading.mend import mend

QUESTIONS = 10
WRONG_BELOW = 0.95


def tag_all(decisions, model, folder):
    """Those that the folder lacks. Returns the seconds and the tokens that each took."""
    lacking = [each for each in decisions if not (folder / f"{each.name}.json").exists()]
    if not lacking:
        return []
    embedded, costs = EmbeddedModel(model, lambda *_: None, print), []
    for _ in embedded.reader._worked_examples():  # once for a machine, and not for a decision
        pass
    for decision in lacking:
        start, tokens, steps = time.perf_counter(), embedded.network.tokens_read, embedded.reader.tag(decision)
        try:
            while True:
                next(steps)
        except StopIteration as end:
            save_tags(folder, decision, end.value)
        costs.append((time.perf_counter() - start, embedded.network.tokens_read - tokens))
        print(f"tagged {decision.name}: {costs[-1][0]:.1f} s, {costs[-1][1]} tokens", file=sys.stderr)
    return costs


class Trial:
    """One reading of one decision."""

    def __init__(self, labelled, draft, examples):
        decision, self._right = labelled.with_examples(examples), behaviour(labelled.truth)
        start = time.perf_counter()
        self.reading = mend(decision, draft)
        self.seconds = time.perf_counter() - start
        self._taken = behaviour(decision, self.reading.rules)
        self._is_example = np.isin(np.arange(len(self._right)), examples)
        self.is_doubted = any(rule.doubtful for rule in self.reading.rules)

    @property
    def score(self):
        return agreement(self._right[~self._is_example], self._taken[~self._is_example])

    @property
    def made_up(self):
        """Of the cells that the designer left to judgement, those that a rule answers."""
        return float((self._taken[self._right < 0] >= 0).mean())


def taught(labelled, draft, examples, trial):
    """A question on a cell that the designer left to judgement is skipped, and counts all the same."""
    right, asked = behaviour(labelled.truth), []
    while len(asked) < QUESTIONS and (new := [cell for cell in trial.reading.questions if cell not in asked]):
        asked.append(new[0])
        if right[new[0]] >= 0:
            trial = Trial(labelled, draft, examples + [cell for cell in asked if right[cell] >= 0])
    return trial


def measure(labelled_set, folder, *, teach):
    bare, mended, after, motives, judged = [], [], [], [], []
    for labelled in labelled_set:
        draft = Weigher(Evidence(labelled.bare, load_tags(folder, labelled.bare)), fitted_weights()).draft()
        first = Trial(labelled, draft, [])
        if not labelled.truth.rules:
            motives.append(not first.reading.rules)
            continue
        examples = labelled.draw_examples(2)
        bare.append(first)
        mended.append(Trial(labelled, draft, examples))
        after += [taught(labelled, draft, examples, mended[-1])] if teach else []
        if (behaviour(labelled.truth) < 0).any():
            judged.append(mended[-1].made_up)
        latest = [trials[-1] for trials in (bare, mended, after) if trials]
        scores = [f"{each.score:4.0%}{'?' if each.is_doubted else ' '}" for each in latest]
        print(f"{labelled.bare.name:28}{labelled.voice:30}", *scores, file=sys.stderr, flush=True)
    figure(f"no examples, {len(bare)} decisions", 100 * np.mean([each.score for each in bare]), "%", least=75)
    figure("two examples an action", 100 * np.mean([each.score for each in mended]), "%", least=90)
    if teach:
        figure("and at most ten questions", 100 * np.mean([each.score for each in after]), "%", least=98)
    wrong = [each.is_doubted for each in bare + mended if each.score < WRONG_BELOW]
    right = [each.is_doubted for each in bare + mended if each.score >= WRONG_BELOW]
    figure(f"wrong readings with a doubtful rule, of {len(wrong)}", 100 * np.mean(wrong), "%", least=90)
    figure(f"right readings with a doubtful rule, of {len(right)}", 100 * np.mean(right), "%")
    figure(f"motives that gave no rule, of {len(motives)}", 100 * np.mean(motives), "%")
    figure(f"cells left to judgement that got a rule, in {len(judged)} decisions", 100 * np.mean(judged), "%")
    return float(np.median([each.seconds for each in mended]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--precision", default="int8")
    parser.add_argument("--set", choices=["held_out", "tuning"], default="held_out")
    parser.add_argument("--every", type=int, default=1, help="take only one decision in this many")
    parser.add_argument("--tags", type=Path, help="keep the model's tags in this folder, and use those that are there")
    parser.add_argument("--no-teach", action="store_true", help="which takes most of the time that the model does not")
    options = parser.parse_args()
    hardware()
    labelled_set = load_set(options.set)[:: options.every]
    with tempfile.TemporaryDirectory() as scratch:
        model = tm.LocalModel(options.model, threads=1, precision=options.precision)
        folder = options.tags or Path(scratch)
        costs = tag_all([each.bare for each in labelled_set], model, folder)
        mending_s = measure(labelled_set, folder, teach=not options.no_teach)
    figure("mending, median", mending_s, "s")
    if costs:
        seconds, tokens = np.median(costs, axis=0)
        figure(f"reading on one thread, median, {tokens:.0f} tokens", seconds + mending_s, "s", most=30)


if __name__ == "__main__":
    main()
