"""Decisions, dialogue and the store together in real time, while everything around them goes wrong.

The embedded model is the small one, and the cloud is a scripted server that is down for 20 s of every 45.
"""

import argparse
import contextlib
import itertools
import logging
import multiprocessing
import random
import resource
import tempfile
import threading
import time
import traceback
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import worlds
from scripted_server import SERVER_FAULTS, Server

import tickmind as tm
from report import SMALL_MODEL, figure, hardware

FRAME_S, FAULT_EVERY_S, FAULT_S = 1 / 60, 30, 10
OWN = psutil.Process()


def flap(pipe):
    rng = random.Random(0)

    def script(exchange):
        exchange.server.requests.clear()
        if time.monotonic() % 45 < 20:
            return rng.choice(list(SERVER_FAULTS.values()))(exchange)
        time.sleep(0.1)
        if exchange.body.get("stream"):
            return exchange.stream(["Good ", "day."], finish=rng.random() < 0.8)
        return exchange.say(f'{{"action": "{rng.choice(["wait", "flee", "fly"])}", "reason": "So."}}')

    with Server(script) as server:
        pipe.send(server.url)
        pipe.recv()


def workers():
    return [child for child in OWN.children() if "tickmind.worker" in " ".join(child.cmdline())]


@contextlib.contextmanager
def signalled(method):
    with contextlib.suppress(psutil.Error):
        for worker in workers():
            getattr(worker, method)()
    yield itertools.repeat(FRAME_S)


@contextlib.contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield itertools.repeat(FRAME_S)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


FAULTS = [
    lambda: signalled("kill"),
    full_disk,
    lambda: contextlib.nullcontext(itertools.repeat(0.0)),
    lambda: signalled("suspend"),
    lambda: contextlib.nullcontext(itertools.chain([3600.0], itertools.repeat(FRAME_S))),
]
"""Each gives the steps of game time while it lasts."""


class Game:
    def __init__(self, mind):
        self.mind, self.counts, self.now_s = mind, Counter(), 0.0
        self._decision, self._rng, self._tickets = worlds.decision(), random.Random(0), {}
        self._talks, self._reply = [mind.talk(f"You are {name}, a smith.", window=128) for name in "ABC"], None

    def play(self, seconds, steps_s):
        end_s = (due_s := time.monotonic()) + seconds
        while due_s < end_s:
            try:
                self._frame(next(steps_s))
            except Exception:
                self.counts["exceptions"] += 1
                traceback.print_exc()
            due_s = max(due_s + FRAME_S, now_s := time.monotonic())
            time.sleep(due_s - now_s)

    def _frame(self, dt):
        mind, decision, rng, counts = self.mind, self._decision, self._rng, self.counts
        self.now_s += mind.tick(dt)
        for _ in range(3):
            allowed = rng.sample(list(decision.actions), rng.randint(1, 4))
            answer = mind.decide(decision, worlds.draw(rng), allowed=allowed, agent=rng.randrange(50), hold=0.2)
            counts.update(answers=1, illegal=answer.action not in allowed)
        if rng.random() < 0.02:
            agent, allowed = rng.randrange(4), rng.sample(list(decision.actions), 2)
            ticket = mind.ask(decision, worlds.draw(rng), within=2.0, agent=agent, allowed=allowed)
            self._tickets.setdefault(ticket, (agent, allowed, self.now_s + 2.0))
        latest = {agent: ticket for ticket, (agent, *_) in self._tickets.items()}
        for ticket, (agent, allowed, deadline_s) in list(self._tickets.items()):
            if rng.random() < 0.1 and (answer := ticket.take()):
                stale = self.now_s > deadline_s + 1e-6 or latest[agent] is not ticket
                counts.update(taken=1, illegal=answer.action not in allowed, stale=stale)
            if ticket.status not in ("pending", "ready"):
                del self._tickets[ticket]
        if rng.random() < 0.002:
            counts["replies"] += bool(self._reply and self._reply.source == "model")
            self._reply = rng.choice(self._talks).reply_to(f"What about {rng.randrange(99)}?", max_tokens=20)


def held():
    return np.array([threading.active_count(), len(OWN.children()), OWN.num_fds()])


def soak(url, folder, minutes):
    models = [
        tm.LocalModel(SMALL_MODEL, talk_memory=5e7),
        tm.OpenAIModel("cloud", base_url=url, api_key="no", timeout=2),
    ]
    with tm.Mind(models, store=folder / "store.db", record=folder / "run.db", cache_size=500) as mind:
        mind.wait()
        game, memory = Game(mind), []
        for fault in itertools.islice(itertools.cycle(FAULTS), round(minutes * 60 / FAULT_EVERY_S)):
            with fault() as steps_s:
                game.play(FAULT_S, steps_s)
            game.play(FAULT_EVERY_S - FAULT_S, itertools.repeat(FRAME_S))
            memory.append(list(mind.telemetry()["memory_bytes"].values()))
        return game.counts, mind.stats(), np.array(memory) / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    minutes = parser.parse_args().minutes
    hardware()
    logging.disable()
    near, far = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=flap, args=(far,), daemon=True).start()
    url, before = near.recv(), held()
    with tempfile.TemporaryDirectory() as scratch:
        counts, stats, memory_mb = soak(url, Path(scratch), minutes)
    time.sleep(1)
    leaks, (_, middle, last) = held() - before, (third.max(axis=0) for third in np.array_split(memory_mb, 3))
    figure(f"answers in {minutes:g} minutes", counts["answers"])
    figure("  tickets taken", counts["taken"], least=1)
    figure("  replies from a model", counts["replies"], least=1)
    figure("  restarts of workers", sum(model["restarts"] for model in stats["models"]))
    figure("  errors of the server", stats["models"][1]["server_errors"])
    figure("exceptions in the loop", counts["exceptions"], most=0)
    figure("illegal actions", counts["illegal"], most=0)
    figure("stale actions", counts["stale"], most=0)
    figure("changes that the store dropped", stats["store"]["dropped"], most=0)
    for name, earlier_mb, later_mb in zip(("the game's", "the workers'"), middle, last, strict=True):
        figure(f"{name} memory in the last third", later_mb, "MB")
        figure("  over the middle third", later_mb / earlier_mb, "x", most=1.05)
    for name, count in zip(("threads", "processes", "descriptors"), leaks, strict=True):
        figure(f"{name} left after closing", count, most=0)
