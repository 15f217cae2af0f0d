"""Thirty game minutes in a world of 400,000 cells, beside the usual ways of living with a slow model.

The model is a scripted stand-in that takes 500 ms and gives one answer at a time. There are 20 decisions a second.
"""

import argparse
import random
from collections import OrderedDict
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import worlds

from report import figure, hardware

STEP_S, LATENCY_S, MINUTES = 0.05, 0.5, 30
PER_MINUTE = round(60 / STEP_S)
LAST = 5 * PER_MINUTE
RIGHT, WRONG, NONE = range(3)


class Slow:
    """The stand-in as the baselines use it: when it is free, it takes the present state."""

    def __init__(self, rule):
        self._rule, self._work = rule, None

    def step(self, step, state):
        """An earlier state and its action, if one has just been answered."""
        done = None
        if self._work and step >= self._work[0]:
            done, self._work = (self._work[1], self._rule(self._work[1])), None
        if state and not self._work:
            self._work = step + LATENCY_S / STEP_S, state
        return done


def blocking(rule, states):
    """Always right, but on time only if the call fits in a frame."""
    return [rule(state) if LATENCY_S <= 1 / 60 else None for state in states]


def holding(rule, states):
    model, last = Slow(rule), None
    for step, state in enumerate(states):
        last = done[1] if (done := model.step(step, state)) else last
        yield last


def coarse_cache(rule, states):
    """Three bins a number, answers kept for 2 s, and a fuzzy match that takes any entry one bin away."""

    def key(state):
        return np.array(
            [*(b * 3 // worlds.BINS for b in worlds.bins(state)), 9 * worlds.GROUNDS.index(state["ground"])]
        )

    model, kept = Slow(rule), OrderedDict()
    for step, state in enumerate(states):
        while kept and next(iter(kept)) < step - 2 / STEP_S:
            kept.popitem(last=False)
        distance, action = min(((np.abs(k - key(state)).sum(), a) for k, a in kept.values()), default=(9, None))
        if done := model.step(step, state if distance > 1 else None):
            kept[step] = key(done[0]), done[1]
        yield action if distance <= 1 else None


def ours(asked, **options):
    def play(rule, states):
        decision = worlds.decision(**options)
        with worlds.lockstep(rule) as mind:
            for step, state in enumerate(states):
                answer = mind.decide(decision, state)
                mind.tick(STEP_S)
                if (step + 1) % PER_MINUTE == 0:
                    asked.append(mind.stats()["models"][0]["answers"])
                yield None if answer.source == "fallback" else answer.action

    return play


def outcomes(way, rule, states):
    """Each decision's outcome, and whether it was right once the fallback stands in for no answer."""
    pairs = list(zip(way(rule, states), map(rule, states), strict=True))
    kinds = [NONE if action is None else RIGHT if action == truth else WRONG for action, truth in pairs]
    return np.array(kinds), np.array([(action or "wait") == truth for action, truth in pairs])


def plot(curves, path):
    _, axes = plt.subplots(1, len(curves), figsize=(10, 3.3), sharey=True, layout="constrained")
    minutes = np.arange(1, MINUTES + 1)
    for panel, (name, (right, sent)) in zip(axes, curves.items(), strict=True):
        panel.plot(minutes, right, label="on time and right")
        panel.plot(minutes, sent, label="sent to the model")
        panel.set(title=f'stand-in, rule "{name}"', xlabel="game minutes")
    for panel in axes:
        panel.grid(alpha=0.3)
        panel.legend(loc=(0.33, 0.14), frameon=False)
    axes[0].set(ylabel="% of decisions", ylim=(0, 102))
    plt.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path)
    options, curves = parser.parse_args(), {}
    hardware()
    for rule in worlds.RULES:
        rng, asked = random.Random(7), [0]
        states = [worlds.draw(rng) for _ in range(MINUTES * PER_MINUTE)]
        ways = {
            "a blocking call": blocking,
            "holding the last answer": holding,
            "a coarse cache, 2 s TTL, fuzzy match": coarse_cache,
            "our cache": ours([], max_error=0),
            "and the near match": ours([], voters=0),
            "and the student": ours(asked),
        }
        print(
            f"{rule.__name__}, last five minutes: on time and right / wrong / no answer in time / right with fallback"
        )
        for name, way in ways.items():
            kinds, right = outcomes(way, rule, states)
            shares = [*(np.bincount(kinds[-LAST:], minlength=3) / LAST), right[-LAST:].mean()]
            print(f"  {name:40}" + " / ".join(f"{share:7.2%}" for share in shares), flush=True)
        figure("  on time and right, not counting lucky fallbacks", 100 * shares[RIGHT], "%", least=99)
        figure("  sent to the model", 100 * (asked[-1] - asked[-6]) / LAST, "%", most=3)
        curves[rule.__name__] = 100 * (kinds == RIGHT).reshape(MINUTES, -1).mean(1), 100 * np.diff(asked) / PER_MINUTE
    if options.plot:
        plot(curves, options.plot)
