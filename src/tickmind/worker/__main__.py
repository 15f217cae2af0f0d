"""The worker process. It answers requests from its standard input, and ends when that closes."""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from threading import Lock, Thread
from typing import IO, Any

from msgspec import json

from tickmind.worker import roles, sensors, wire
from tickmind.worker.host import Down

_PR_SET_PDEATHSIG = 1


def main() -> None:
    requests, report = _claim_stdin(), _claim_stdout()
    if sys.platform == "linux":  # the closed pipe goes unnoticed while native code holds the interpreter's lock
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.excepthook = _die
    lines: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_read_until_closed, args=(requests, lines), daemon=True).start()
    Thread(target=_send_heartbeats, args=(report,), daemon=True).start()
    start = json.decode(lines.get(), type=wire.Start)
    remote = start.openai or start.anthropic
    serve: Callable[[Any], None]
    try:
        if start.local:
            serve = roles.LocalRole(start.local, report).serve
        elif start.search:
            serve = roles.SearchRole(start.search, report).serve
        else:
            serve = roles.ServedRole(remote, report).serve if remote else roles.TrainerRole(report).serve
    except Exception as error:
        report(Down(roles.cause(error), lasting=True))
        os._exit(1)
    if start.local or (remote and remote.on_device):
        Thread(target=sensors.watch, args=(report,), daemon=True).start()
    while True:
        serve(wire.read_request(lines.get()))


def _claim_stdin() -> IO[bytes]:
    """Keeps the pipe for requests, and puts the null device in its place.

    On Windows, a DLL that so much as looks at standard input waits for any read of it that is under way. SciPy's do
    as they load, so a thread that waited there for the first request would stop the worker for good.
    """
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe


def _claim_stdout() -> Callable[..., None]:
    """Keeps the pipe for reports, and sends whatever a library prints to nowhere."""
    pipe, lock = os.fdopen(os.dup(1), "wb"), Lock()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

    def report(*messages: object) -> None:
        with lock:
            try:
                pipe.write(b"".join(map(wire.line, messages)))
                pipe.flush()
            except OSError:
                os._exit(0)

    return report


def _die(death: threading.ExceptHookArgs) -> None:
    """A worker that has lost a thread would leave the game waiting. One that is gone is started again."""
    threading.__excepthook__(death)
    os._exit(1)


def _send_heartbeats(report: Callable[..., None]) -> None:
    while True:
        report(wire.Heartbeat())
        time.sleep(wire.HEARTBEAT_S)


def _read_until_closed(pipe: IO[bytes], lines: SimpleQueue[bytes]) -> None:
    for line in pipe:
        if line.endswith(b"\n"):
            lines.put(line)
    os._exit(0)


if __name__ == "__main__":
    main()
