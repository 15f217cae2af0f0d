"""Misses on ballistic shots with a cold cache and no student, with and without foresight.

The keeper must decide when the ball is 3 m out. The ball has drag, spin and gusts, of which the prediction knows
nothing, and one shot in ten is deflected. The model is a scripted stand-in that takes 500 ms.
"""

import numpy as np

import tickmind as tm
from report import figure, hardware
from tickmind.foresight import Ballistic

FRAME_S, SHOTS, DECIDES_AT = 1 / 60, 60, 3.0
GRAVITY = np.array([0, 0, -9.81])
KEEPER = tm.Decision(
    "keeper",
    prompt="Dive for the ball.",
    features={
        "across": tm.Number(np.arange(-4, 4.1, 1.0)),
        "height": tm.Number([0.8, 1.6, 2.4]),
        "pace": tm.Number([14, 18, 22, 26]),
        "drift": tm.Number([-3, 3]),
    },
    actions={"left": "dive left", "right": "dive right"},
    fallback="left",
    max_error=0,
)


def sight(position, velocity):
    """The state as the ball comes 3 m out, from a moment at or just after it."""
    since_s = (position[1] - DECIDES_AT) / velocity[1]
    if since_s < 0:
        return None
    across, _, height = np.subtract(position, np.multiply(velocity, since_s))
    return {"across": across, "height": height, "pace": -velocity[1], "drift": velocity[0]}


def misses(foresee, seed):
    rng, missed = np.random.default_rng(seed), 0
    with tm.Mind(tm.FunctionModel(lambda *_: "left", latency=0.5), lockstep=True) as mind:
        lookahead = Ballistic(mind, KEEPER, sight, gravity=GRAVITY, feasible=lambda position, _: position[1] > 1)
        for _ in range(SHOTS):
            position = np.array([rng.uniform(-10, 10), rng.uniform(16, 35), 0.1])
            flight_s = position[1] / rng.uniform(14, 28)
            target = np.array([rng.uniform(-3.6, 3.6), 0, rng.uniform(0.2, 2.4)])
            velocity = (target - position) / flight_s - GRAVITY * flight_s / 2
            spin, deflected_at = rng.normal(0, 0.5, 3), rng.uniform(5, 15) if rng.random() < 0.1 else 0
            lookahead.reset()
            while (state := sight(position, velocity)) is None:
                if foresee:
                    lookahead.update(position, velocity)
                if position[1] < deflected_at:
                    velocity[0], deflected_at = velocity[0] + rng.normal(0, 3), 0
                pull = GRAVITY + spin + rng.normal(0, 1, 3) - 0.002 * np.linalg.norm(velocity) * velocity
                position, velocity = position + (velocity + pull * FRAME_S / 2) * FRAME_S, velocity + pull * FRAME_S
                mind.tick(FRAME_S)
            missed += mind.decide(KEEPER, state).source == "fallback"
            mind.tick(1.0)
        mind.tick(10.0)
        return missed, *(mind.stats()["foresight"][key] for key in ("used", "asked"))


if __name__ == "__main__":
    hardware()
    (without, _, _), (with_it, used, asked) = (
        np.sum([misses(on, s) for s in range(10)], axis=0) for on in (False, True)
    )
    figure(f"misses in {10 * SHOTS} shots, from cold every {SHOTS}", without)
    figure("  with foresight", with_it)
    figure("  as a share", with_it / without, most=0.5)
    figure("  foreseen answers that were used", 100 * used / asked, "%")
