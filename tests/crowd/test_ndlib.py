"""Spreading on a graph, with a scripted model, against NDlib's own models."""

import networkx as nx
import numpy as np
import pytest

import tickmind as tm
from cases import lockstep

pytestmark = pytest.mark.slow
epidemics = pytest.importorskip("ndlib.models.epidemics")
Configuration = pytest.importorskip("ndlib.models.ModelConfig").Configuration

COUNT, DAYS, SEEDS = 1000, 25, 30
GRAPH = nx.watts_strogatz_graph(COUNT, 8, 0.1, seed=1)
INFECTED = 1


def ndlib_counts(model, first, nodes=None, **parameters):
    """Days by statuses. Its first iteration only reports the start."""
    config = Configuration()
    config.add_model_initial_configuration("Infected", first)
    for name, value in parameters.items():
        config.add_model_parameter(name, value)
    for name, values in (nodes or {}).items():
        config.add_node_set_configuration(name, dict(enumerate(values)))
    model.set_initial_status(config)
    return np.array([list(day["node_count"].values()) for day in model.iteration_bunch(DAYS + 1)[1:]])


def choice(name, feature, edges):
    return tm.Decision(
        name, prompt="Well?", features={feature: tm.Number(edges)}, actions={"yes": "yes", "no": "no"}, fallback="no"
    )


def test_threshold_cascade_equals_ndlibs_on_every_day():
    thresholds, first = np.random.default_rng(0).uniform(0.05, 0.5, COUNT), list(range(0, COUNT, 50))

    def look(people):
        people["margin"] = people.around("adopted") - people["threshold"]

    def adopt(people, actions):
        people["adopted"] = actions == "yes"

    columns = {"adopted": np.isin(range(COUNT), first), "threshold": thresholds, "margin": np.zeros(COUNT)}
    crowd = tm.Crowd(
        lockstep(lambda _, state: "yes" if state["margin"] >= 0 else "no"), columns, habit=look, steps_per_day=1
    )
    crowd.connect(GRAPH)
    crowd.on(choice("adopt", "margin", [0]), every=1, when="adopted", below=1, then=adopt)
    crowd.track("adopted")
    crowd.run(DAYS)
    expected = ndlib_counts(epidemics.ThresholdModel(GRAPH), first, {"threshold": thresholds})[:, INFECTED]
    assert expected[0] < 100 < 500 < expected[-1]
    assert (crowd.history()["adopted"] * COUNT).round().tolist() == expected.tolist()


def test_sir_epidemic_matches_ndlibs_within_sampling_error():
    beta, gamma, first = 0.06, 0.1, list(range(0, COUNT, 100))

    def model(_, state):
        escape = (1 - beta) ** int(state["contacts"])
        return {"yes": 1 - escape, "no": escape}

    def live(people):
        people["contacts"] = people.around("state", "I", total=True) * (people["state"] == "S")
        people["state"][(people["state"] == "I") & (people.random() < gamma)] = "R"

    def infect(people, actions):
        people["state"][actions == "yes"] = "I"

    columns = {"state": np.where(np.isin(range(COUNT), first), "I", "S"), "contacts": np.zeros(COUNT)}
    crowd, ours = tm.Crowd(lockstep(model), columns, habit=live, steps_per_day=1, audit=0), []
    crowd.connect(GRAPH)
    crowd.on(choice("catch", "contacts", range(1, 20)), every=1, when="contacts", above=0, then=infect)
    crowd.track("state")
    for seed in range(SEEDS):
        fork = crowd.fork(seed)
        fork.run(DAYS)
        ours.append(fork.history()[["state=S", "state=I", "state=R"]].to_numpy() * COUNT)
    theirs = [ndlib_counts(epidemics.SIRModel(GRAPH, seed), first, beta=beta, gamma=gamma) for seed in range(SEEDS)]
    error = np.sqrt((np.var(ours, axis=0, ddof=1) + np.var(theirs, axis=0, ddof=1)) / SEEDS)
    assert np.mean(theirs, axis=0)[-1, 0] < COUNT / 2
    assert (np.abs(np.mean(ours, axis=0) - np.mean(theirs, axis=0)) / error).max() < 3
