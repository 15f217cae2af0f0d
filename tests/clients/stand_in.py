"""The real `tickmind serve`, with a scripted stand-in for the model. It takes the same arguments."""

import time

import tickmind as tm
from tickmind.cli import main, options

ORDER, SALES_TALK = "Two ropes, please.", "Dr. Ash made these. Mind the knots! Anything else?"


def choose(decision, state):
    """The keeper follows the ball, and the field is cut in three. A decision named "slow" takes half a second."""
    if state.get("said") == ORDER:
        return "sell", {"count": 2, "item": "rope", "wrapped": True}
    if decision.name == "slow":
        time.sleep(0.5)
    if "ball" in state:
        action = "left" if state["ball"] < -0.9 else "stay" if state["ball"] < 0.9 else "right"
    elif "x" in state:
        action = "left" if state["x"] < 7 else "right" if state["y"] < 10 else "stay"
    else:
        action = next(iter(decision.actions))
    return {other: 97 if other == action else 1 for other in decision.actions}


def say(messages):
    """Repeats the player's line word by word, and counts the lines so far. "Go on." gets a reply of a minute."""
    lines = [message["content"] for message in messages if message["role"] == "user"]
    words = ["On."] * 3000 if lines[-1] == "Go on." else f"Line {len(lines)}. You said: {lines[-1]}".split()
    for word in SALES_TALK.split() if lines[-1] == ORDER else words:
        time.sleep(0.02)
        yield f"{word} "


options.local_model = lambda *_, **__: tm.FunctionModel(choose, latency=0.004, concurrency=4, say=say, name="stand-in")
main(prog_name="tickmind", default_map={"serve": {"embedder": "none"}})
