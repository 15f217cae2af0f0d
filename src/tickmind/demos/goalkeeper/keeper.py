"""The keeper's two decisions. His dive follows rules, and his reaction to each shot needs judgement."""

import math
from collections.abc import Sequence
from typing import Any

import tickmind as tm
from tickmind.demos.goalkeeper.shots import Shot

_REACH_M = 1.1
_KICK = tm.Category(["a shot", "a header"])
_SHOOTER = tm.Number([6, 11, 16, 24], ["very close", "close", "in the box", "far", "very far"])
_PACE = tm.Number([14, 19, 24, 30], ["gentle", "slow", "brisk", "fast", "fierce"])
_EXAMPLES = [
    (Shot(-4, 12, -2.8, 0.4, 24, False), "left"),
    (Shot(2, 5, -1.8, 1.9, 12, True), "left"),
    (Shot(9, 26, -1.5, 1.0, 33, False), "left"),
    (Shot(0, 22, 0.2, 1.2, 30, False), "stay"),
    (Shot(-1, 9, -0.3, 0.3, 12, True), "stay"),
    (Shot(8, 5, 0.5, 2.0, 19, False), "stay"),
    (Shot(6, 20, 3.0, 2.0, 24, False), "right"),
    (Shot(1, 4, 1.7, 1.1, 30, True), "right"),
    (Shot(-12, 8, 1.5, 0.3, 16, False), "right"),
]


def sight(shot: Shot) -> dict[str, Any]:
    """What the keeper can tell once the ball is struck."""
    return {
        "ball": shot.target_x,
        "kick": "a header" if shot.header else "a shot",
        "shooter": shot.y,
        "angle": math.degrees(math.atan2(abs(shot.x), shot.y)),
        "pace": shot.speed,
        "height": shot.target_z,
    }


def right_dive(shot: Shot) -> str:
    """What the prompt means."""
    return "left" if shot.target_x < -_REACH_M else "stay" if shot.target_x < _REACH_M else "right"


def decision(name: str = "keeper", *, read: bool = True) -> tm.Decision:
    return tm.Decision(
        name,
        prompt="You are a goalkeeper. If the ball is heading left, dive to the left. If it is heading right, dive to "
        "the right. If it is coming straight at you, stand still.",
        features={
            "ball": tm.Number([-_REACH_M, _REACH_M], ["heading left", "coming straight at you", "heading right"]),
            "kick": _KICK,
            "shooter": _SHOOTER,
            "angle": tm.Number([20, 45], ["open", "fair", "tight"]),
            "pace": _PACE,
            "height": tm.Number([0.8, 1.6], ["low", "medium", "high"]),
        },
        actions={"left": "dive to the left", "stay": "stand still", "right": "dive to the right"},
        examples=[(sight(shot), action) for shot, action in _EXAMPLES],
        fallback="stay",
        read=read,
    )


def aftermath(shot: Shot, results: Sequence[str]) -> dict[str, Any]:
    """What he feels once it is over. `results` are those of all shots so far."""
    return {
        "saved": results[-1] == "save",
        "form": results[-6:-1].count("save"),
        "pace": shot.speed,
        "shooter": shot.y,
        "kick": "a header" if shot.header else "a shot",
    }


def reaction() -> tm.Decision:
    return tm.Decision(
        "reaction",
        prompt="You are a proud, hot-tempered goalkeeper. You love to show off, you hate to look foolish, and nothing "
        "is ever your own fault.",
        features={
            "saved": tm.Flag(yes="You have saved it.", no="You have let in a goal."),
            "form": tm.Number(range(1, 6), ["dreadful", "poor", "shaky", "fair", "good", "superb"], label="your form"),
            "pace": _PACE,
            "shooter": _SHOOTER,
            "kick": _KICK,
        },
        actions={
            "cheer": "celebrate with the crowd",
            "taunt": "taunt the shooter",
            "blame": "blame my defenders",
            "shrug": "shrug it off",
        },
        fallback="shrug",
    )
