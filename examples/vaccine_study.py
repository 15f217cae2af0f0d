"""Does a campaign on day 10 get more people vaccinated? Two arms by five seeds. It needs the extra `study`."""

import sys

import networkx as nx
import numpy as np
import pandas as pd

import tickmind as tm

rng, count = np.random.default_rng(0), 2000
people = pd.DataFrame(  # made up here; in a study of your own, pd.read_csv("survey.csv")
    {
        "age": pd.cut(rng.integers(18, 90, count), [17, 40, 65, 90]),
        "trust": rng.choice(["low", "middling", "high", None], count, p=[0.25, 0.4, 0.3, 0.05]),  # some did not say
        "vaccinated": False,
        "friends": 0.0,
    }
)
vaccine = tm.Decision(
    "vaccine",
    prompt="A new flu is going round, and there is a vaccine for it. You have not had it yet.",
    features={
        "age": tm.Category(people["age"].cat.categories, label="your age"),
        "trust": tm.Category(["low", "middling", "high"], label="your trust in vaccines"),
        "friends": tm.Number([0.1, 0.5], [f"{few} of your friends have had it." for few in ("None", "Some", "Most")]),
    },
    actions={"vaccinate": "get the vaccine today", "wait": "wait and see"},
    fallback="wait",
)


def look_around(people):
    people["friends"] = people.around("vaccinated")


def act(people, actions):
    people["vaccinated"] = actions == "vaccinate"


def campaign(crowd):
    crowd.intervene(10, world={"news": "your doctor has written to urge you to get the vaccine, which is free"})


with tm.Mind(sys.argv[1] if len(sys.argv) > 1 else None) as mind:  # a model's name, or the default one
    crowd = tm.Crowd(mind, people, habit=look_around, steps_per_day=1)
    crowd.connect(nx.watts_strogatz_graph(count, 10, 0.1, seed=0))
    crowd.on(vaccine, every=1, when="vaccinated", below=1, then=act)  # each day, for all who have not had it
    crowd.track("vaccinated")
    crowd.calibrate(vaccine, {"vaccinate": 0.01})  # suppose that clinics saw 1% a day at the start
    result = crowd.experiment({"control": None, "campaign": campaign}, seeds=5, days=30)

print(result)
for name, audit in result.ledgers["campaign", 0][-1]["decisions"]["vaccine"]["audit"].items():
    print(f"Asked in another way ({name}), the daily rate goes from {audit['rate']:.1%} to {audit['other_rate']:.1%}.")
result.plot("vaccine_study.png")
