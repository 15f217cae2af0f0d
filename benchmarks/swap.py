"""Late frames and lost tickets while a game under load moves from the small model up to the default one."""

import random
import time

import numpy as np
from frames import play, scout

import tickmind as tm
from report import MEDIUM_MODEL, SMALL_MODEL, figure, hardware

SECONDS, SWAP_AT = 60, 300

if __name__ == "__main__":
    hardware()
    with tm.Mind([]) as mind:
        baseline, _ = play(mind, SECONDS)
    rng, decision, tickets, serving = random.Random(0), scout(), [], {}

    def each_frame(frame):
        if frame == SWAP_AT:
            mind.swap(MEDIUM_MODEL)
        if frame % 120 == 0:
            tickets.append(mind.ask(decision, {name: rng.uniform(0, 100) for name in decision.features}, within=600))
        if frame % 30 == 0:
            serving.setdefault(mind.stats()["models"][0]["name"], frame)

    with tm.Mind(SMALL_MODEL) as mind:
        mind.wait()
        late, ticks_s = play(mind, SECONDS, each_frame)
        while any(ticket.status == "pending" for ticket in tickets):
            mind.tick(0)
            time.sleep(0.01)
        lost = sum(ticket.status != "ready" for ticket in tickets)
    figure("late frames, no model", baseline, "%")
    figure("late frames, with the swap", late, "%", most=baseline)
    figure("  tick, the longest", np.max(ticks_s) * 1000, "ms")
    figure(f"tickets lost, of {len(tickets)}", lost, most=0)
    figure("the new model takes over after", (serving[MEDIUM_MODEL] - SWAP_AT) / 60, "s")
