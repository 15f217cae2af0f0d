"""A game on a served model: through faults and an outage, and at full speed. The server is a scripted stand-in."""

import multiprocessing
import random
import time
from contextlib import contextmanager

import numpy as np
from frames import play
from scripted_server import BAD_REPLIES, SERVER_FAULTS, Server

import tickmind as tm
from report import figure, hardware

OUTAGE_S = 20, 80


def serve(pipe, faulty):
    rng, faults, good = random.Random(0), [*BAD_REPLIES.values(), *SERVER_FAULTS.values()], []

    def script(exchange):
        if faulty and OUTAGE_S[0] <= time.monotonic() - began < OUTAGE_S[1]:
            return exchange.hang_up()
        time.sleep(0.5)
        if faulty and rng.random() < 0.3:
            return rng.choice(faults)(exchange)
        good.append(time.monotonic() - began)
        return exchange.say('{"action": "run", "reason": "Danger."}')

    with Server(script) as server:
        pipe.send(server.url)
        pipe.recv()
        began = time.monotonic()
        pipe.recv()
        pipe.send((np.array([at - began for at, *_ in server.requests]), np.array(good)))


@contextmanager
def served(faulty, **options):
    """The server has a process of its own, so that it does not compete with the game for the interpreter."""
    near, far = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(far, faulty), daemon=True)
    server.start()
    with tm.Mind(tm.OpenAIModel("stand-in", base_url=near.recv(), api_key="none", **options)) as mind:
        mind.wait()
        near.send("begin")
        yield mind, lambda: near.send("end") or near.recv()
    server.kill()


if __name__ == "__main__":
    hardware()
    with tm.Mind([]) as mind:
        baseline, _ = play(mind, 30)
    with served(faulty=True, timeout=2) as (mind, log):
        late, _ = play(mind, 100)
        requests, good = log()
    figure("late frames with no model", baseline, "%")
    figure("  with 30% of requests failing, and an outage of 60 s", late, "%", most=baseline + 0.1)
    figure("requests during the outage", np.sum((requests >= OUTAGE_S[0]) & (requests < OUTAGE_S[1])), most=20)
    figure("answers flow again after", good[good > OUTAGE_S[1]][0] - OUTAGE_S[1], "s", most=15)
    with served(faulty=False, concurrency=32) as (mind, _):
        late, ticks_s = play(mind, 30, max_error=0)  # or a student would take over, and leave the server idle
        figure("answers a second at concurrency 32", mind.stats()["models"][0]["answers"] / 30, "/s", least=0.9 * 64)
    figure("  late frames", late, "%", most=baseline + 0.1)
    figure("  tick, p99.9", np.percentile(ticks_s, 99.9) * 1000, "ms", most=1)
