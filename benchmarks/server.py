"""`tickmind serve` under load, with a scripted stand-in for the model."""

import asyncio
import json
import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from websockets.asyncio.client import connect

from report import figure, run_parts

ROOT = Path(__file__).parents[1]
SECONDS = 10


@contextmanager
def server():
    command = [
        sys.executable,
        ROOT / "tests/clients/stand_in.py",
        "serve",
        ROOT / "examples/keeper.toml",
        "--port",
        "0",
    ]
    with subprocess.Popen([*command, "--parent", str(os.getpid())], stdout=subprocess.PIPE, text=True) as child:
        process = psutil.Process(child.pid)
        if hasattr(process, "cpu_affinity"):
            process.cpu_affinity(process.cpu_affinity()[-1:])
        try:
            yield f"ws{child.stdout.readline().strip()[4:]}/v1/ws"
        finally:
            child.kill()


async def play(url, agents, frame_s, seed):
    """Each message waits for the last one's answers. Returns their round trips, and how many were wrong."""
    rng, trips, errors = random.Random(seed), [], 0
    states = [{"ball": rng.uniform(-3, 3), "shooter": rng.uniform(0, 25), "kick": "a shot"} for _ in range(agents)]
    message = json.dumps(
        {"type": "decide", "id": "1", "decision": "keeper", "questions": [{"state": s} for s in states]}
    )
    async with connect(url, proxy=None) as socket:
        end = time.perf_counter() + SECONDS
        while (began := time.perf_counter()) < end:
            await socket.send(message)
            while (reply := json.loads(await socket.recv()))["type"] in ("hello", "status"):
                pass
            trips.append(time.perf_counter() - began)
            errors += len(reply.get("answers", ())) != agents
            await asyncio.sleep(frame_s - trips[-1])
    return trips, errors


def throughput():
    with server() as url:
        for agents in 200, 20:
            trips, _ = asyncio.run(play(url, agents, 0, 0))
            figure(f"decisions a second, {agents} a message", len(trips) * agents / SECONDS, least=20_000)


def clients():
    async def crowd(url):
        return await asyncio.gather(*(play(url, 10, 1 / 60, seed) for seed in range(50)))

    with server() as url:
        results = asyncio.run(crowd(url))
    trips = np.concatenate([trips for trips, _ in results])
    figure("50 clients of 10 agents at 60 FPS: decisions a second", len(trips) * 10 / SECONDS)
    figure("  errors", sum(errors for _, errors in results), most=0)
    figure("  round trip, p99", np.percentile(trips, 99) * 1e3, "ms")


if __name__ == "__main__":
    run_parts({"throughput": throughput, "clients": clients}, __doc__)
