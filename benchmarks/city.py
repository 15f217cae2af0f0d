"""What a day of the city costs: in requests to a server, in the embedded model's time, and in our own."""

import json
import random
import time

import mesa
from scripted_server import Server, legal_actions

import tickmind as tm
from report import DATA, MEDIUM_MODEL, figure, run_parts
from tickmind.cli.city import read_people
from tickmind.demos.city import people, stand_in
from tickmind.demos.city.city import build


def census(count=None):
    real = DATA / "people_mtc_4000.csv"
    return read_people(real, count) if real.exists() else people.invent(count or 4000, 0)


def requests():
    """The scripted server spoils 1% of entries, and answers one batch in ten all alike."""
    rng = random.Random(0)

    def script(exchange):
        herd = rng.random() < 0.1
        picks = {key: legal[-1] if herd else rng.choice(legal) for key, legal in legal_actions(exchange).items()}
        entries = {
            key: {"action": pick, "reason": "It suits me."} for key, pick in picks.items() if rng.random() > 0.01
        }
        exchange.say(json.dumps(entries))

    with Server(script) as server, tm.Mind(tm.OpenAIModel("stand-in", base_url=server.url, api_key="none")) as mind:
        crowd = build(mind, census())
        crowd.run()
    (day,) = crowd.ledger()
    print(" / ".join(f"{day[f'{tier}_share']:.2%} {tier}" for tier in ("habit", "deviation", "major")))
    figure("requests that the server saw on the first day", len(server.requests), most=1170)
    figure("  batches regrouped", sum(each["regrouped"] for each in day["decisions"].values()))
    figure("  and replaced", sum(each["replaced"] for each in day["decisions"].values()))
    figure("  fallbacks", 100 * day["fallback_rate"], "%")


def mesa_day_s():
    """Of 4,000 agents that do nearly nothing. The median of five."""

    class Idler(mesa.Agent):
        def step(self):
            self.mood = self.random.random()

    model, times_s = mesa.Model(seed=0), []
    Idler.create_agents(model, 4000)
    for _ in range(5):
        start = time.perf_counter()
        for _ in range(48):
            model.agents.do("step")
        times_s.append(time.perf_counter() - start)
    return sorted(times_s)[2]


def own_time():
    def day_s(count):
        with tm.Mind(stand_in.MODEL) as mind:
            crowd, times_s = build(mind, people.invent(count, 0)), []
            for _ in range(3):
                start = time.perf_counter()
                crowd.run()
                times_s.append(time.perf_counter() - start - crowd.ledger()[-1]["model_seconds"])
        return sorted(times_s)[1]

    figure("a day of 4,000 Mesa agents that do nearly nothing", mesa_day_s(), "s")
    figure("a day of 4,000 residents, without model time", small := day_s(4000), "s", most=1)
    figure("  of 40,000, over that", day_s(40_000) / small, "x", most=11)


def embedded():
    start = time.perf_counter()
    with tm.Mind(tm.LocalModel(MEDIUM_MODEL, threads=2)) as mind:
        crowd = build(mind, census())
        crowd.run()
        figure(
            "the first day on the 1.7B model, with loading and audits",
            (time.perf_counter() - start) / 60,
            "min",
            most=10,
        )
        crowd.run(days=4)
    ledger = crowd.ledger()
    figure(
        "  the fifth day's model time, of the first's",
        ledger[4]["model_seconds"] / ledger[0]["model_seconds"],
        most=0.25,
    )
    for way in "personal", "reworded":
        distances = [each["audit"][way]["per_resident"] for each in ledger[-1]["decisions"].values()]
        figure(f"  the audits' mean distance for a resident: {way}", sum(distances) / len(distances))


def fidelity():
    with tm.Mind(stand_in.MODEL) as mind:
        ledgers = [ledger_of(mind, 400, 5, personal=personal) for personal in (False, True)]
    compare(*ledgers, "asking about each event", most=0.05)


def ledger_of(mind, count, days, *, personal):
    crowd = build(mind, census(count), personal=personal)
    crowd.run(days)
    return crowd.ledger()


def compare(shared, reference, what, **target):
    """The draws are the same in both."""
    ledgers = shared, reference
    apart, events = {}, {}
    for name, first in ledgers[0][0]["decisions"].items():
        counts = [
            [sum(day["decisions"][name]["actions"][a] for day in run) for a in first["actions"]] for run in ledgers
        ]
        ours, theirs = ([count / max(sum(each), 1) for count in each] for each in counts)
        apart[name], events[name] = sum(abs(a - b) for a, b in zip(ours, theirs, strict=True)) / 2, sum(counts[1])
    mean = sum(apart[name] * events[name] for name in apart) / sum(events.values())
    figure(f"total variation from {what}", mean, **target)


PARTS = {
    "requests": requests,
    "time": own_time,
    "fidelity": fidelity,
    "embedded": embedded,
}

if __name__ == "__main__":
    run_parts(PARTS, __doc__)
