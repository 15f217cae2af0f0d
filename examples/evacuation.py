"""A river town evacuates as the water rises. The shelters fill up, and those who are turned away must think again."""

import sys

import numpy as np

import tickmind as tm

leave = tm.Decision(
    "leave",
    prompt="The river is rising. With a car, drive out of town. Without one, go to a shelter. Some of the old stay.",
    features={
        "water": tm.Number([0], ["near your door", "in your house"]),
        "age": tm.Number([65], ["You are fit.", "You are old."]),
        "car": tm.Flag(yes="You have a car.", no="You have no car."),
    },
    actions={"drive": "drive out of town", "school": "shelter in the school", "hall": "go to the hall", "home": "stay"},
    fallback="home",
)
rng, count = np.random.default_rng(1), 3000
households = {
    "district": rng.choice(["north", "east", "south"], count),
    "age": rng.integers(20, 90, count),
    "car": rng.random(count) < 0.5,
    "water": rng.uniform(-4, -0.5, count),  # metres above the doorstep
    "place": ["home"] * count,
}


def flood(people):
    people["water"] += 0.15 * (people["place"] == "home")


def drivers(people):
    return {"drive": people["car"]}


def move(people, actions):
    people["place"] = actions
    people["water"][actions != "home"] = -9


with tm.Mind(sys.argv[1] if len(sys.argv) > 1 else None) as mind:  # a model's name, or the default one
    crowd = tm.Crowd(mind, households, by="district", habit=flood, steps_per_day=24, seed=1)
    crowd.limit("school", 400, districts=["north", "east"])
    crowd.limit("hall", 250)
    crowd.limit("bridge", 40, renews="step")
    shelters = {"school": "school", "hall": "hall", "drive": "bridge"}
    crowd.on(leave, when="water", above=-0.5, again=6, allowed=drivers, takes=shelters, then=move, share=0.06)
    crowd.run(days=1)

print(crowd.ledger())
for place, households_there in zip(*np.unique(crowd.residents["place"], return_counts=True), strict=True):
    print(f"{place}: {households_there}")
