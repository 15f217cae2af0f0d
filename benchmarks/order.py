"""What going out of order gains under heavy-tailed latency, beside the most that it could gain."""

import csv
import json
import random
import re
import time
from collections import defaultdict

import numpy as np
from scipy.sparse.csgraph import connected_components
from scripted_server import Server, legal_actions

import tickmind as tm
from report import DATA, figure, run_parts
from tickmind.demos.city import city, people

RADIUS, SPEED, DECIDES_EVERY = 8, 1, 60
TAILS = {
    "Pareto": lambda rng: min(rng.paretovariate(1.5), 100) / 2 ** (1 / 1.5),
    "log-normal": lambda rng: rng.lognormvariate(0, 1),
}
"""Each has a median of 1. One request in a hundred takes 14 and 10 times that."""


def city_day(count, lead, tail, median_s, seed):
    """Seconds, requests, and the longest that any one borough had a request under way, which no order could beat."""
    rng, spans = random.Random(seed), defaultdict(list)
    boroughs = people.settle(census := people.invent(count, seed), seed)["borough"]

    def script(exchange):
        start, takes_s = time.monotonic(), median_s * TAILS[tail](rng)
        ids = re.findall(r"Your id: (\d+)", exchange.body["messages"][0]["content"])
        for borough in {boroughs[int(each)] for each in ids}:
            spans[borough].append((start, start + takes_s))
        time.sleep(takes_s)
        exchange.say(json.dumps({key: rng.choice(legal) for key, legal in legal_actions(exchange).items()}))

    with Server(script) as server:
        model = tm.OpenAIModel("stand-in", base_url=server.url, api_key="none", concurrency=128, timeout=60)
        with tm.Mind(model) as mind:
            mind.wait()
            crowd, start = city.build(mind, census, seed=seed, lead=lead), time.perf_counter()
            crowd.run()
            return time.perf_counter() - start, len(server.requests), max(map(covered_s, spans.values()))


def covered_s(spans):
    total_s = until_s = 0
    for start, end in sorted(spans):
        total_s, until_s = total_s + max(end - max(start, until_s), 0), max(until_s, end)
    return total_s


def on_the_city(count, tail, median_s=0.1, seeds=3):
    sync, free = (np.sum([city_day(count, lead, tail, median_s, s) for s in range(seeds)], axis=0) for lead in (0, 16))
    print(f"{count:,} residents, {tail}: {sync[0] / seeds:.0f} s a day in step, {free[0] / seeds:.0f} s out of order")
    figure("  out of order, over synchronous", sync[0] / free[0], "x", least=1.5)
    figure("  the critical path would allow", sync[0] / free[2], "x")
    figure(f"  requests a day, against {sync[1] / seeds:.0f} in step", free[1] / seeds)


def read_trace():
    """Where each agent stands at each step, and whether it takes up a new activity on a step for deciding."""
    with (DATA / "trace_smallville25.csv").open() as file:
        rows = np.array([[int(row[key]) for key in ("x", "y", "activity")] for row in csv.DictReader(file)])
    rows = rows.reshape(-1, 25, 3)
    asks = np.diff(rows[:, :, 2], axis=0, prepend=rows[:1, :, 2]) != 0
    return rows[:, :, :2], asks & (np.arange(len(rows)) % DECIDES_EVERY == 0)[:, None]


def replay(places, takes_s, lead):
    def habit(agents):
        agents["step"], agents["asks"] = agents.slot, takes_s[agents.slot, agents["id"]] > 0
        agents["place"] = places[min(agents.slot + 1, len(places) - 1), agents["id"]]

    def model(_, state):
        time.sleep(takes_s[state["step"], state["id"]])
        return "go"

    asks = tm.Flag(yes="You must choose.", no="You are busy.")
    decision = tm.Decision(
        "act", prompt="Act.", features={"asks": asks}, actions={"go": "go", "no": "stay"}, fallback="no"
    )
    with tm.Mind(tm.FunctionModel(model, concurrency=25)) as mind:
        columns = {"id": range(25), "place": places[0], "step": [0] * 25, "asks": [False] * 25}
        crowd = tm.Crowd(mind, columns, habit=habit, steps_per_day=len(places), lead=lead)
        crowd.space("place", radius=RADIUS, speed=SPEED)
        crowd.on(decision, when="asks", above=0, personal=True)
        start = time.perf_counter()
        crowd.run()
        return time.perf_counter() - start, crowd.ledger()[0]["digest"]


def critical_path_s(places, takes_s, *, foresees):
    """With no overhead and no bound on the lead. One who `foresees` waits only for those who really do come close."""
    steps, agents = takes_s.shape
    begun_s = np.zeros((steps + 1, agents))
    for step in range(steps):
        ready_s, distances = begun_s[step].copy(), np.abs(places[step][:, None, None] - places[: step + 1]).max(axis=3)
        if not foresees:  # for each other agent, the last step from which it could still have come close
            could = distances <= RADIUS + (step - np.arange(step + 1)[:, None] + 1) * SPEED
            ready_s = (could * begun_s[np.minimum(np.arange(step + 1) + 1, step)]).max(axis=(1, 2))
        parties = connected_components(distances[:, step] <= RADIUS + SPEED)[1]
        together = parties[:, None] == parties
        begun_s[step + 1] = (together * ready_s).max(axis=1) + (together * takes_s[step]).max(axis=1)
    return begun_s[-1].max()


def on_the_trace(tail="Pareto", median_s=0.4):
    (places, asks), rng = read_trace(), random.Random(0)
    takes_s = asks * median_s * np.array([[TAILS[tail](rng) for _ in row] for row in asks])
    (sync_s, digest), (free_s, same) = (replay(places, takes_s, lead) for lead in (0, 240))
    assert digest == same
    lawful_s, oracle_s = (critical_path_s(places, takes_s, foresees=foresees) for foresees in (False, True))
    print(f"Smallville, {asks.sum()} calls, {tail}: {sync_s:.0f} s in step, {free_s:.0f} s out of order")
    figure("  out of order, over synchronous", sync_s / free_s, "x")
    figure("  the critical path through those who could meet would allow", sync_s / lawful_s, "x")
    figure("    share of its speed", lawful_s / free_s, least=0.8)
    figure("  that through those who did meet, which takes foresight", sync_s / oracle_s, "x")
    figure("    share of its speed", oracle_s / free_s, least=0.8)
    at = places[::DECIDES_EVERY]
    apart = np.abs(at[1:, :, None] - at[:-1, None]).max(axis=3)[:, ~np.eye(25, dtype=bool)]
    figure(
        "  pairs who could meet between two decisions",
        100 * (apart <= RADIUS + (DECIDES_EVERY + 1) * SPEED).mean(),
        "%",
    )


PARTS = {
    "city": lambda: [on_the_city(4000, tail) for tail in TAILS],
    "large-city": lambda: on_the_city(32_000, "log-normal", median_s=0.3, seeds=1),
    "trace": on_the_trace,
}

if __name__ == "__main__":
    city.PROFILE.append("id")  # so that the server can tell whose request it has
    run_parts(PARTS, __doc__)
