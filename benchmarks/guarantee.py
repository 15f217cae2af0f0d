"""Does the bound hold? Many seeds with a noisy stand-in for the model, a rule that flips, a value
that the game seldom has, and a model too inconsistent for any student to be admitted. The stand-in is scripted.
"""

import argparse
import random
from collections import Counter

import numpy as np
import worlds

import tickmind as tm
from report import figure, hardware

GUESSES = "student", "near"
"""Those that the bound covers."""
RARE = 0.003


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


def rare_run(seed, kind, minutes):
    """Whether each call with the rare value was missed, with its source. The fallback never takes the rare action."""
    rng, calls = random.Random(seed), []
    features = {name: tm.Number(range(1, 20)) for name in ("danger", "health", "ammo")}
    features["grenade"] = tm.Flag(yes="at your feet", no="nowhere")
    actions = {action: action for action in ("flee", "stay", "dive")}
    decision = tm.Decision("guard", prompt="Survive.", features=features, actions=actions, fallback="stay")

    def rule(state):
        is_rare = state["grenade"] if kind == "flag" else state["health"] < 1
        return "dive" if is_rare else "flee" if state["danger"] >= 12 else "stay"

    with worlds.lockstep(rule, seed) as mind:
        for _ in range(20 * 60 * minutes):
            is_rare = rng.random() < RARE
            state = {name: rng.uniform(1, 20) for name in ("danger", "health", "ammo")} | {"grenade": False}
            if is_rare:
                state |= {"grenade": True} if kind == "flag" else {"health": 0.5}
            answer = mind.decide(decision, state)
            mind.tick(0.05)
            if is_rare:
                calls.append((answer.action != "dive", answer.source))
    return calls


def rare_runs(seeds, kind, minutes):
    runs = [rare_run(seed, kind, minutes) for seed in seeds]
    calls = [call for run in runs for call in run]
    print(f"{len(runs)} runs of {minutes} minutes, {len(calls)} calls with a {kind} that decides {RARE:.1%} of calls")
    overruled = [missed and source != "fallback" for missed, source in calls]
    figure("  missed by student, near match or guess", 100 * np.mean(overruled), "%", most=5)
    figure("  left to the fallback, from a cold start", 100 * np.mean([by == "fallback" for _, by in calls]), "%")
    late = [missed for run in runs for missed, _ in run[len(run) // 2 :]]
    figure("  missed in the second half, by any source", 100 * np.mean(late), "%", most=5)


def inconsistent_runs(seeds, minutes):
    print(f"{len(seeds)} runs of {minutes} minutes, with 8% of cells answered at random")
    for guess in False, True:
        counts, decision = Counter(), worlds.decision(guess=guess)
        for seed in seeds:
            rule, rng = worlds.noisy(worlds.tree, 0.08, seed), random.Random(seed)
            with worlds.lockstep(rule, seed) as mind:
                for _ in range(20 * 60 * minutes):
                    answer = mind.decide(decision, state := worlds.draw(rng))
                    mind.tick(0.05)
                    counts.update([answer.source] + ["right"] * (answer.action == rule(state)))
        calls = 20 * 60 * minutes * len(seeds)
        figure(f"  guess={guess}: calls that fall back", 100 * counts["fallback"] / calls, "%")
        figure(f"  guess={guess}: calls that agree with the model", 100 * counts["right"] / calls, "%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--noise", type=float, default=0.01)
    parser.add_argument("--minutes", type=int, default=12)
    parser.add_argument("--flips", type=int, default=5)
    parser.add_argument("--rare", type=int, nargs="*", default=range(5), metavar="SEED")
    parser.add_argument("--inconsistent", type=int, nargs="*", default=range(5), metavar="SEED")
    options = parser.parse_args()
    hardware()
    if options.flips:
        silent, back, error = np.max([flip(seed) for seed in range(options.flips)], axis=0)
        print(f"the worst of {options.flips} flips")
        figure("  silent after", silent, "s", most=300)
        figure("  a new student answers after", back, "s")
        figure("  error of the guesses once they have fallen silent", error, "%", most=5)
    for kind in ("flag", "bin") if options.rare else ():
        rare_runs(options.rare, kind, options.minutes)
    if options.inconsistent:
        inconsistent_runs(options.inconsistent, options.minutes)
    if options.seeds:
        noisy_runs(options.seeds, options.noise, options.minutes)
