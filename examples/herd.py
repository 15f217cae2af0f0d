"""Five hundred sheep and three wolves, all sheep decided in one call a frame.

A scripted stand-in plays the model, in lockstep, so that five minutes take seconds. With `tm.Mind()` in its
place, the embedded model decides.
"""

import numpy as np

import tickmind as tm

sheep = tm.Decision(
    "sheep",
    prompt="You are a sheep. Flee from a wolf that is near. Otherwise graze if hungry and on grass, or else roam.",
    features={
        "wolf": tm.Vector([5, 10, 20, 40], ["very near", "near", "some way off", "far", "very far"]),
        "hunger": tm.Number(np.linspace(0.1, 0.9, 9), label="your hunger"),
        "grass": tm.Number(np.linspace(0.1, 0.9, 9)),
        "age": tm.Number(range(1, 12), label="your age"),
    },
    actions={"flee": "flee", "graze": "graze", "roam": "roam"},
    params={"pace": tm.Param(0, 6, ["a standstill", "a walk", "a trot", "a gallop"], label="your pace")},
    fallback="roam",
)


def stand_in(decision, state):
    if np.hypot(*state["wolf"]) < 10:
        return "flee", {"pace": "a gallop" if state["age"] < 8 else "a trot"}
    return ("graze", {"pace": 0}) if state["hunger"] >= 0.3 and state["grass"] >= 0.4 else ("roam", {"pace": "a walk"})


rng, dt = np.random.default_rng(0), 0.1
at, hunger, age = rng.uniform(0, 100, (500, 2)), rng.random(500), rng.uniform(0, 12, 500)

with tm.Mind(tm.FunctionModel(stand_in, latency=0.5, concurrency=2), lockstep=True) as mind:
    for frame in range(3001):
        mind.tick(dt)
        wolves = 50 + 40 * np.sin(frame * dt / np.array([[9, 13], [17, 7], [11, 19]]))
        to_wolves = wolves - at[:, None]
        wolf = to_wolves[np.arange(500), np.hypot(*to_wolves.T).argmin(axis=0)]
        grass = (1 + np.sin(at[:, 0] / 5) * np.cos(at[:, 1] / 7)) / 2

        answers = mind.decide_many(sheep, {"wolf": wolf, "hunger": hunger, "grass": grass, "age": age})

        away = -wolf / np.hypot(*wolf.T)[:, None]
        heading = np.where((answers.actions == "flee")[:, None], away, rng.normal(0, 2, (500, 2)))
        at = (at + heading * answers.params["pace"][:, None] * dt) % 100
        hunger = np.clip(hunger + np.where(answers.actions == "graze", -0.2, 0.02) * dt, 0, 1)
        if frame % 300 == 0:
            sources, counts = np.unique(answers.sources, return_counts=True)
            print(f"{frame * dt:4.0f} s:", ", ".join(f"{n} {s}" for n, s in zip(counts, sources, strict=True)))
    print(f"{mind.stats()['decisions']:,} decisions from {mind.stats()['models'][0]['answers']:,} answers of the model")
