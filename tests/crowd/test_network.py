import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tickmind as tm
from cases import Spy, lockstep, lunch, town

NAMES = ["Al", "Bo", "Cy", "Di"]
TIES = [("Al", "Bo", 1), ("Al", "Cy", 3)]


def seen(graph, residents=None, *, look=lambda people: people.around("x"), **options):
    def habit(people):
        found.extend(look(people).tolist())

    found, residents = [], {"id": NAMES, "x": [1, 2, 6, 9]} if residents is None else residents
    crowd = tm.Crowd(tm.Mind([]), residents, habit=habit)
    crowd.connect(graph, **options)
    crowd.step()
    return found


def weighted_graph(kind=nx.Graph):
    graph = kind()
    graph.add_nodes_from(reversed(NAMES))
    graph.add_weighted_edges_from(TIES)
    return graph


@pytest.mark.parametrize(
    "graph",
    [
        weighted_graph(),
        weighted_graph(nx.MultiGraph),
        weighted_graph().edges(data=True),
        TIES,
        [*TIES, ("Bo", "Al", 1)],
        pd.DataFrame(TIES, columns=["Source", "Target", "Weight"])[["Weight", "Target", "Source"]],
        nx.to_scipy_sparse_array(weighted_graph(), NAMES),
        nx.to_pandas_adjacency(weighted_graph()),
        pd.DataFrame(TIES, columns=["ego", "alter", "weight"]).reset_index(names="Unnamed: 0"),
    ],
    ids=["graph", "multigraph", "edges", "list", "twice", "frame", "matrix", "adjacency", "saved frame"],
)
def test_every_form_of_a_graph_gives_the_same_weighted_means(graph):
    assert seen(graph) == [5, 1, 1, 0]
    assert seen(graph, weight=None) == [4, 1, 1, 0]


def test_directed_tie_lets_its_first_end_see_the_second():
    matrix = nx.to_scipy_sparse_array(weighted_graph(nx.DiGraph), NAMES)
    assert seen(weighted_graph(nx.DiGraph)) == seen(TIES, directed=True) == seen(matrix) == [5, 0, 0, 0]


def test_around_gives_sums_and_shares_and_leaves_gaps_out():
    residents = {"id": NAMES, "x": [1, None, 6, 9], "job": ["baker", "baker", "smith", None]}
    assert seen(TIES, residents, look=lambda people: people.around("x", alone=-1)) == [6, 1, 1, -1]
    assert seen(TIES, residents, look=lambda people: people.around("x", total=True)) == [18, 1, 3, 0]
    assert seen(TIES, residents, look=lambda people: people.around("job", "smith")) == [0.75, 0, 0, 0]


@pytest.mark.parametrize("graph", [weighted_graph(), pd.DataFrame(TIES, columns=["from", "to", "weight"])])
def test_weight_that_no_tie_has_and_value_that_nobody_can_have_are_refused(graph):
    with pytest.raises(tm.TickmindError, match="strenght"):
        seen(graph, weight="strenght")
    with pytest.raises(tm.TickmindError, match="nobody has '1'"):
        seen(graph, look=lambda people: people.around("x", "1"))


def test_nodes_may_be_the_labels_of_a_frames_index_unless_that_is_ambiguous():
    frame = pd.DataFrame({"x": [1, 2, 6, 9]}, index=NAMES)
    assert seen(TIES, frame) == seen(np.array([[0, 1, 1], [0, 2, 3]]), frame) == [5, 1, 1, 0]
    with pytest.raises(tm.TickmindError, match='column "id"'):
        seen([(0, 1)], frame.set_axis([3, 2, 1, 0]))


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ([("Al", "Ed")], "'Ed', who is no resident"),
        ([("Al", "Bo", -1)], "not negative"),
        ([("Al", "Bo", "close")], "must be numbers"),
        ("ties.csv", "must be a networkx graph"),
        (np.ones((4, 4)), "must be a networkx graph"),
        (nx.to_scipy_sparse_array(nx.path_graph(3)), "4 by 4"),
    ],
)
def test_bad_ties_are_named(graph, message):
    with pytest.raises(tm.TickmindError, match=message):
        seen(graph)


@settings(max_examples=25)
@given(st.integers(0, 2**30), st.sampled_from([0.002, 0.5]), st.booleans(), st.sampled_from([0, 16]))
def test_neighbours_are_seen_as_at_the_step_before_whatever_the_districts(seed, changing, directed, lead):
    def habit(people):
        people["x"] += people.random() < changing
        people["mean"] = people.around("x")

    rng = np.random.default_rng(seed)
    graph = nx.gnm_random_graph(400, 900, seed, directed=directed)
    nx.set_edge_attributes(graph, dict(zip(graph.edges, rng.random(900), strict=True)), "weight")
    columns = {"x": rng.random(400), "mean": np.zeros(400), "district": rng.integers(0, 5, 400)}
    crowd = tm.Crowd(tm.Mind([]), columns, by="district", habit=habit, lead=lead)
    crowd.connect(graph)
    weights = nx.to_numpy_array(graph, range(400))
    for _ in range(4):
        expected = weights @ crowd.residents["x"] / np.maximum(weights.sum(axis=1), 1e-300)
        crowd.step()
        assert crowd.residents["mean"] == pytest.approx(expected)


def gossip(mind, **options):
    """Choices depend on the neighbours' wallets and on what the neighbours have told."""

    def then(people, actions):
        people["wallet"] += (actions == "cafe") + (people.around("wallet") > 20)
        people.tell("The cafe was good.", actions == "cafe")

    crowd = town(mind, 120, {"district": np.arange(120) % 4}, **options)
    crowd.connect(nx.watts_strogatz_graph(120, 6, 0.3, seed=1))
    crowd.on(lunch(), every=2, then=then, personal=True)
    with crowd:
        crowd.run(days=2)
    return crowd.ledger()[-1]["digest"]


def swayed(_, state):
    return {"cafe": 0.1 + sum("neighbour" in memory for memory in state["memories"]), "cook": 2}


def test_ties_give_one_digest_in_every_order_and_after_resuming(tmp_path):
    with tm.Mind(tm.FunctionModel(swayed, concurrency=3)) as live:
        digests = {gossip(live, by="district", lead=lead) for lead in (0, 16)}
    digests |= {gossip(mind, checkpoint=tmp_path / "run.db") for mind in (lockstep(swayed), tm.Mind([]))}
    assert len(digests) == 1


@pytest.mark.slow
def test_ties_give_the_same_digest_on_ray():
    ray = pytest.importorskip("ray")
    try:
        assert gossip(lockstep(swayed), by="district", ray=2) == gossip(lockstep(swayed))
    finally:
        ray.shutdown()


def test_what_is_told_enters_the_neighbours_memories_in_the_next_step_and_is_bounded():
    def habit(people):
        people.tell([f"Day {people.day}\nwas long."] * len(people), who=people["id"] == "Bo")

    crowd = tm.Crowd(
        lockstep(spy := Spy(lambda *_: "cook")), {"id": NAMES, "wallet": [1] * 4}, habit=habit, steps_per_day=1, audit=0
    )
    crowd.connect([("Al", "Bo"), ("Bo", "Cy")], directed=True)
    crowd.on(lunch(), every=4, start=4, personal=True)
    crowd.run(days=5)
    told = [f'A neighbour told you: "Day {day} was long."' for day in range(5)]
    assert {state["id"]: state["memories"] for state in spy.states} == {"Al": told[1:4], "Bo": [], "Cy": [], "Di": []}
    assert told[4] in [memory["text"] for memory in crowd.memory("Al")]


def test_telling_with_only_shared_questions_is_warned_of():
    crowd = town(lockstep(lambda *_: {"cafe": 0.5, "cook": 0.5}), 10)
    crowd.connect(nx.path_graph(10))
    crowd.on(lunch(), every=4, then=lambda people, _: people.tell("I ate."))
    crowd.run()
    assert "personal=True" in crowd.ledger()[0]["warnings"][0]
