import os
import threading
from contextlib import suppress

import numpy as np
import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

import tickmind as tm
from cases import Spy, lockstep, lunch, town
from tickmind.demos.city import people, stand_in
from tickmind.demos.city.city import build

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        nodes = Cluster(initialize_head=True, head_node_args={"include_dashboard": False})
        nodes.add_node()
        ray.init(nodes.address)
        yield nodes
        ray.shutdown()
        nodes.shutdown()


def test_city_has_one_digest_in_step_out_of_order_and_on_ray_though_residents_cross():
    census, ledgers = people.invent(2000, 0), []
    for options in {"lead": 0}, {}, {"ray": True}:
        with tm.Mind(stand_in.MODEL) as mind, build(mind, census, **options) as crowd:
            crowd.step()
            crowd.run(days=1)
            crowd.run(days=1)
            ledgers.append([(day["digest"], day["limits"], day["variation"]) for day in crowd.ledger()])
            assert (crowd.residents["borough"] != people.settle(census, 0)["borough"]).any()
    assert ledgers[0] == ledgers[1] == ledgers[2]


def villages(mind, habit, **options):
    crowd = town(mind, 40, {"area": np.arange(40) % 4, "node": [""] * 40}, by="area", habit=habit, **options)
    crowd.limit("tables", 7, districts=[0, 3], renews="step")
    crowd.on(lunch(), when="wallet", above=-1, again=1, takes={"cafe": "tables"}, personal=True)
    return crowd


def record_node():
    def habit(people):  # nested, so that Ray sends it whole
        people["node"] = ray.get_runtime_context().get_node_id()

    return habit


def node_ids():
    return sorted(node["NodeID"] for node in ray.nodes())


def test_actors_take_the_nodes_in_turn():
    columns = {"area": np.arange(8), "node": [""] * 8}
    with town(tm.Mind([]), 8, columns, by="area", habit=record_node(), ray=8) as crowd:
        crowd.run()
    assert crowd.residents["node"].tolist() == node_ids() * 4


def test_limit_that_spans_districts_is_settled_once():
    with villages(lockstep(lambda decision, _: next(iter(decision.actions))), record_node(), ray=3) as crowd:
        crowd.run()
    assert crowd.ledger()[0]["decisions"]["lunch"]["actions"]["cafe"] == 7 * 4


def test_lost_actor_resumes_and_no_answer_is_paid_for_twice(tmp_path, warnings):
    def run(**options):
        def habit(people):
            if (
                options
                and (people.day, people.slot, people["area"][0]) == (1, 2, 1)
                and not (tmp_path / "died").exists()
            ):
                (tmp_path / "died").touch()
                os._exit(1)
            people["wallet"] += (people.random() * 5).astype(int)

        spy = Spy(lambda _, state: {"cafe": len(state["memories"]) + 1, "stall": 1, "cook": 1})
        with villages(lockstep(spy), habit, **options) as crowd:
            crowd.run(days=2)
            return crowd.ledger()[-1]["digest"], crowd.events()["memory"].tolist(), len(spy.states)

    assert run(ray=2) == run()
    assert ["resumes from its checkpoint" in line for line in warnings()] == [True]


def test_what_goes_wrong_on_an_actor_is_named():
    lock = threading.Lock()
    for habit, message in (lambda people: people["walet"], "no column 'walet'"), (lambda _: lock, "cannot send"):
        with villages(tm.Mind([]), habit, ray=1) as crowd, pytest.raises(tm.TickmindError, match=message):
            crowd.run()


def lose(cluster, node):
    """As a power cut would. Ray ends only its own daemons, and their workers may serve on for a whole day here."""
    workers = psutil.Process(node.all_processes["raylet"][0].process.pid).children(recursive=True)
    cluster.remove_node(node, allow_graceful=False)
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            worker.kill()


def test_actor_whose_node_is_lost_moves_to_another(cluster, warnings):
    """The last here, since Ray lists a dead node as alive for some seconds."""
    others, third = set(node_ids()), cluster.add_node()
    with villages(lockstep(lambda *_: "cook"), record_node(), ray=3) as crowd:
        crowd.run()
        assert set(crowd.residents["node"]) == {*others, third.node_id}
        lose(cluster, third)
        crowd.run()
    assert set(crowd.residents["node"]) == others
    assert "resumes from its checkpoint" in warnings()[0]
