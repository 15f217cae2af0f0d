"""The keeper's decision."""

from typing import Any

import tickmind as tm
from tickmind.demos.goalkeeper.shots import Shot

_EXAMPLES = [
    (Shot(-4, 12, -2.8, 0.4, 24, False), "left"),
    (Shot(2, 5, -1.8, 1.9, 12, True), "left"),
    (Shot(0, 22, 0.2, 1.2, 30, False), "stay"),
    (Shot(-1, 9, -0.3, 0.3, 12, True), "stay"),
    (Shot(6, 20, 3.0, 2.0, 24, False), "right"),
    (Shot(1, 4, 1.7, 1.1, 30, True), "right"),
]


def sight(shot: Shot) -> dict[str, Any]:
    """What the keeper can tell once the ball is struck."""
    kick = "a header" if shot.header else "a shot"
    return {"ball": shot.target_x, "height": shot.target_z, "pace": shot.speed, "shooter": shot.y, "kick": kick}


def decision(name: str = "keeper") -> tm.Decision:
    return tm.Decision(
        name,
        prompt="You are a goalkeeper. Dive to the side the ball is heading for. "
        "Stand still if it comes straight at you.",
        features={
            "ball": tm.Number([-0.9, 0.9], ["heading left", "coming straight at you", "heading right"]),
            "height": tm.Number([0.8, 1.6], ["low", "medium", "high"]),
            "pace": tm.Number([20], ["gentle", "fierce"]),
            "shooter": tm.Number([6, 16], ["close", "in the box", "far out"]),
            "kick": tm.Category(["a shot", "a header"]),
        },
        actions={"left": "dive to the left", "stay": "stand still", "right": "dive to the right"},
        examples=[(sight(shot), action) for shot, action in _EXAMPLES],
        fallback="stay",
    )
