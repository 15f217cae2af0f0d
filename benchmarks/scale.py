"""A million residents, one digest in every order, and what a personal question costs. The models are scripted."""

import json
import logging
import multiprocessing
import os
import random
import resource
import time

import numpy as np
import ray
from city import mesa_day_s
from huggingface_hub import hf_hub_download
from ray.cluster_utils import Cluster
from scripted_server import Server, legal_actions
from tokenizers import Tokenizer

import tickmind as tm
from report import MEDIUM_MODEL, figure, run_parts
from tickmind.demos.city import people, stand_in
from tickmind.demos.city.city import build

REASON = "It is the cheapest way, and I have little money to spare today."


def first_day(count, **options):
    """Seconds with the set-up, the calling thread's share of them, and the process's peak of memory in GB."""
    start_s, start_cpu_s = time.perf_counter(), time.thread_time()
    with tm.Mind(stand_in.MODEL) as mind, build(mind, people.invent(count, 0), **options) as crowd:
        crowd.run()
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return time.perf_counter() - start_s, time.thread_time() - start_cpu_s, peak_gb


def million():
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        small_s = np.median([fresh.apply(first_day, [100_000])[0] for _ in range(3)])
        large_s, _, peak_gb = fresh.apply(first_day, [1_000_000])
    figure("a day of a million residents", large_s, "s", most=180)
    figure("  peak memory", peak_gb, "GB", most=4)
    figure("  over a day of 100,000", large_s / small_s, "x", most=11)
    figure(
        "  over Mesa agents that do nearly nothing, scaled from 4,000", large_s / (250 * mesa_day_s()), "x", most=1.5
    )


def ties():
    """Each has ten ties, at random, which is the worst case for the CPU's caches. A day has 48 steps."""
    count, rng = 1_000_000, np.random.default_rng(0)
    edges = rng.integers(0, count, (5 * count, 2))
    actions = {"cafe": "go to the cafe", "cook": "cook"}
    lunch = tm.Decision("lunch", prompt="Eat.", features={"peers": tm.Number([0.5])}, actions=actions, fallback="cook")

    def day_s(*, tied, asked):
        def habit(people):
            people["hunger"] += people.random() * 0.08  # so that 4% of the slots are deviations
            people["taste"] += (people["peers"] - people["taste"]) / 10
            people["peers"] = people.around("taste") if tied else people["taste"]

        def eat(people, actions):
            people["hunger"], people["taste"] = 0, actions == "cafe"

        with tm.Mind(tm.FunctionModel(lambda *_: {"cafe": 0.5, "cook": 0.5})) as mind:
            crowd = tm.Crowd(mind, {name: rng.random(count) for name in ("hunger", "taste", "peers")}, habit=habit)
            if asked:
                crowd.on(lunch, when="hunger", above=1, then=eat)
            start_s = time.perf_counter()
            if tied:
                crowd.connect(edges)
            crowd.run()
            return time.perf_counter() - start_s

    figure("a day of a million with one decision, and no ties", alone_s := day_s(tied=False, asked=True), "s")
    figure("  with ten ties each, over that", day_s(tied=True, asked=True) / alone_s, "x", most=2)
    figure("the same with only the habit", alone_s := day_s(tied=False, asked=False), "s")
    figure("  with ten ties each, over that", day_s(tied=True, asked=False) / alone_s, "x", most=2)


def on_ray():
    def digest(progress=None, **options):
        with tm.Mind(stand_in.MODEL) as mind, build(mind, people.invent(32_000, 0), **options) as crowd:
            crowd.run(days=2, progress=progress)
            return crowd.ledger()[-1]["digest"]

    def lose_a_node(steps):
        if 48 < steps < 96 and len(cluster.list_all_nodes()) > 1:
            cluster.remove_node(second, allow_graceful=False)

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    cluster = Cluster(initialize_head=True, head_node_args={"include_dashboard": False, "object_store_memory": 10**9})
    second = cluster.add_node(object_store_memory=10**9)
    ray.init(cluster.address, log_to_driver=False)
    took_s, driver_s, _ = first_day(1_000_000, ray=True)
    figure("a day of a million on two nodes that share this machine", took_s, "s")
    figure("  the driver's part, which more nodes would not shorten", 100 * driver_s / took_s, "%", most=20)
    losses, handler = [], logging.Handler()
    handler.emit = losses.append
    logging.getLogger("tickmind").addHandler(handler)
    digests = {digest(lead=0), digest(), digest(ray=True), digest(lose_a_node, ray=True)}
    figure("digests: in step, out of order, on Ray, and with a node killed", len(digests), most=1)
    figure("  actors lost with it", len(losses), least=1)
    ray.shutdown()
    cluster.shutdown()


def personal():
    """Tokens by the 1.7B model's tokenizer, with a scripted reason. By the fifth day, memories are nearly full."""
    tokenizer, rng, texts = Tokenizer.from_file(hf_hub_download(MEDIUM_MODEL, "tokenizer.json")), random.Random(0), []

    def script(exchange):
        prompt = exchange.body["messages"][0]["content"]
        reason = " ".join([REASON] * (3 if "two or three sentences" in prompt else 1))
        reply = {key: {"action": rng.choice(legal), "reason": reason} for key, legal in legal_actions(exchange).items()}
        texts.append((prompt, json.dumps(reply), len(reply)))
        exchange.say(texts[-1][1])

    with (
        Server(script) as server,
        tm.Mind(tm.OpenAIModel("stand-in", base_url=server.url, api_key="none", concurrency=64)) as mind,
    ):
        crowd = build(mind, people.invent(16_000, 0))
        crowd.run(days=4)
        texts.clear()
        start_s = time.perf_counter()
        crowd.run()
        took_s = time.perf_counter() - start_s
    prompts, replies, sizes = zip(*texts, strict=True)
    events = sum(each["events"] for each in crowd.ledger()[-1]["decisions"].values())
    figure("personal questions for each event, with later rounds", sum(sizes) / events)
    figure("  in a request", sum(sizes) / len(sizes))
    for name, some in ("in", prompts), ("out", replies):
        figure(f"  tokens {name} for each", sum(map(len, tokenizer.encode_batch(list(some)))) / sum(sizes))
    figure("  that one mind can ask, of a server that takes no time", sum(sizes) / took_s, "/s")


PARTS = {"million": million, "ties": ties, "ray": on_ray, "personal": personal}

if __name__ == "__main__":
    run_parts(PARTS, __doc__)
