"""Worlds too large to cache, each with a rule that a scripted stand-in for the model follows."""

import math
import random
import zlib

import tickmind as tm

NAMES = "danger", "health", "distance", "ammo", "allies"
GROUNDS = "plain", "forest", "swamp", "hills"
BINS = 10


def decision(**options) -> tm.Decision:
    """400,000 cells."""
    features = {name: tm.Number(range(1, BINS)) for name in NAMES} | {"ground": tm.Category(GROUNDS)}
    actions = {action: action for action in ("wait", "attack", "flee", "call")}
    options = {"read": False} | options
    return tm.Decision("soldier", prompt="Survive.", features=features, actions=actions, fallback="wait", **options)


def draw(rng: random.Random) -> dict:
    """Uniform, which is the hardest case: no state is likelier to come again than any other."""
    return {name: rng.uniform(0, BINS) for name in NAMES} | {"ground": rng.choice(GROUNDS)}


def bins(state: dict) -> list[int]:
    return [min(max(math.floor(state[name]), 0), BINS - 1) for name in NAMES]


def tree(state: dict) -> str:
    danger, health, distance, ammo, allies = bins(state)
    if health < 3 and danger > 3:
        return "flee"
    if ammo < 2:
        return "call" if allies > 4 else "wait"
    return "attack" if distance < (7 if state["ground"] == "hills" else 4) else "wait"


def weighted(state: dict) -> str:
    danger, health, distance, ammo, allies = bins(state)
    odds = health + 0.6 * ammo + 0.8 * allies - 1.5 * danger + (1.5 if state["ground"] == "forest" else 0)
    return "flee" if odds < -0.95 else "attack" if odds - 0.9 * distance > 2.05 else "wait"


def curved(state: dict) -> str:
    """A ring and a parabola, and "call" in about one cell in fifty."""
    danger, health, distance, ammo, allies = bins(state)
    if (danger - 8) ** 2 + (health - 1) ** 2 + (allies - 8) ** 2 < 2.5:
        return "call"
    if danger > 2 + health**2 / 9:
        return "flee"
    return "attack" if (distance - 3) ** 2 + (ammo - 7) ** 2 < 18 else "wait"


RULES = tree, weighted, curved


def noisy(rule, share: float, seed: int):
    """The rule, except that in that share of the cells it says something else, and always the same."""

    def answer(state: dict) -> str:
        rng = random.Random(zlib.crc32(repr((seed, bins(state), state["ground"])).encode()))
        right = rule(state)
        return rng.choice([a for a in ("wait", "attack", "flee") if a != right]) if rng.random() < share else right

    return answer


def lockstep(rule, seed: int = 0) -> tm.Mind:
    """A stand-in that takes 500 ms, one answer at a time."""
    return tm.Mind(tm.FunctionModel(lambda _, state: rule(state), latency=0.5), lockstep=True, seed=seed)
