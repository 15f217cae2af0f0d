"""Does the bound hold? Many seeds with a noisy stand-in for the model, and a rule that flips."""

import argparse
import random
from collections import Counter

import numpy as np
import worlds

from report import figure, hardware

GUESSES = "student", "near"


def play(mind, decision, rule, rng, seconds):
    """Twenty decisions a second. How many were guessed rightly, guessed wrongly, and not guessed."""
    counts = Counter()
    for _ in range(20 * seconds):
        answer = mind.decide(decision, state := worlds.draw(rng))
        counts[answer.action == rule(state) if answer.source in GUESSES else None] += 1
        mind.tick(0.05)
    return counts[True], counts[False], counts[None]


def noisy_runs(seeds, noise, minutes):
    errors, shares = [], []
    for seed in range(seeds):
        rule, decision = worlds.noisy(worlds.tree, noise, seed), worlds.decision()
        with worlds.lockstep(rule, seed) as mind:
            right, wrong, others = play(mind, decision, rule, random.Random(seed), 60 * minutes)
        errors.append(wrong / max(right + wrong, 1))
        shares.append((right + wrong) / (right + wrong + others))
    print(f"{seeds} runs of {minutes} minutes, with {noise:.0%} of cells answered at random")
    figure(
        "  runs whose error is over max_error", sum(error > decision.max_error for error in errors), most=0.09 * seeds
    )
    figure("  mean error", 100 * np.mean(errors), "%")
    figure(
        "  share of answers from student and near match", 100 * np.mean(shares), "%", least=50 if noise < 0.03 else None
    )
    figure("  runs in which that share is at least half", sum(share >= 0.5 for share in shares))


def flip(seed):
    """Seconds from the flip until the guesses are silent, until they are back, and their error from then on."""
    swap, flipped = {"attack": "wait", "wait": "attack"}, []
    decision, rng = worlds.decision(), random.Random(seed)

    def rule(state):
        action = worlds.tree(state)
        return swap.get(action, action) if flipped else action

    with worlds.lockstep(rule, seed) as mind:
        play(mind, decision, rule, rng, 900)
        flipped.append(True)
        seconds = np.array([play(mind, decision, rule, rng, 1) for _ in range(600)])
    speaking = seconds[:, 2] < 20
    silent = int(speaking.argmin())
    back = silent + int(speaking[silent:].argmax()) if speaking[silent:].any() else np.inf
    return silent, back, 100 * seconds[silent:, 1].sum() / max(seconds[silent:, :2].sum(), 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--noise", type=float, default=0.01)
    parser.add_argument("--minutes", type=int, default=12)
    parser.add_argument("--flips", type=int, default=5)
    options = parser.parse_args()
    hardware()
    if options.flips:
        silent, back, error = np.max([flip(seed) for seed in range(options.flips)], axis=0)
        print(f"the worst of {options.flips} flips")
        figure("  silent after", silent, "s", most=300)
        figure("  a new student answers after", back, "s")
        figure("  error of the guesses once they have fallen silent", error, "%", most=5)
    if options.seeds:
        noisy_runs(options.seeds, options.noise, options.minutes)
