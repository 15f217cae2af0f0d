"""The worker process. It answers requests from its standard input, and ends when that closes."""

import asyncio
import ctypes
import os
import signal
import sys
import time
from collections.abc import Callable
from queue import SimpleQueue
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any

from msgspec import json

from tickmind.errors import ModelError
from tickmind.learn.lesson import Lesson
from tickmind.models.local import LocalModel
from tickmind.models.model import Failure, Outcome
from tickmind.models.remote import RemoteModel
from tickmind.worker import wire
from tickmind.worker.host import Done, Down, Event, Loading, Ready, Trained

if TYPE_CHECKING:
    from tickmind.models.embedded.model import EmbeddedModel

_PR_SET_PDEATHSIG = 1

Server = Callable[[Any], list[Event]]


def main() -> None:
    report = _claim_stdout()
    if sys.platform == "linux":  # the closed pipe goes unnoticed while native code holds the interpreter's lock
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    lines: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_read_until_closed, args=(lines,), daemon=True).start()
    start = json.decode(lines.get(), type=wire.Start)
    try:
        remote = start.openai or start.anthropic
        serve = _served(remote, report) if remote else _embedded(start.local, report) if start.local else _trainer()
    except Exception as error:
        report(Down(_cause(error), lasting=True))
        os._exit(1)
    report(Ready())
    while True:
        report(*serve(wire.read_request(lines.get())))


def _embedded(description: LocalModel, report: Callable[..., None]) -> Server:
    from tickmind.models.embedded.model import EmbeddedModel

    model = EmbeddedModel(description, lambda *step: report(Loading(*step)), lambda text: report(wire.Notice(text)))

    def serve(request: wire.Ask) -> list[Event]:
        outcomes, took_s = _answer(model, request)
        return [Done.of(request.job, i, outcome, took_s / len(outcomes)) for i, outcome in enumerate(outcomes)]

    return serve


def _served(description: RemoteModel, report: Callable[..., None]) -> Server:
    """Each question is a task of its own, and reports when it is done."""
    from tickmind.models.served.model import ServedModel

    model, loop = ServedModel(description), asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()

    async def answer(request: wire.Ask, index: int) -> None:
        start = time.perf_counter()
        outcome = await model.answer(request.brief, request.queries[index])
        report(Done.of(request.job, index, outcome, time.perf_counter() - start))

    def serve(request: wire.Ask) -> list[Event]:
        for index in range(len(request.queries)):
            asyncio.run_coroutine_threadsafe(answer(request, index), loop)
        return []

    return serve


def _trainer() -> Server:
    from tickmind.learn.fit import fit

    def serve(lesson: Lesson) -> list[Event]:
        try:
            return [Trained(fit(lesson))]
        except Exception as error:
            return [Trained(None, _cause(error))]

    return serve


def _answer(model: "EmbeddedModel", request: wire.Ask) -> tuple[list[Outcome], float]:
    """The time leaves out a decision's one-off work, which says nothing of how large its batches may be."""
    try:
        model.learn(request.brief)
        start = time.perf_counter()
        return model.answer(request.brief, request.queries), time.perf_counter() - start
    except Exception as error:
        return [Failure(_cause(error), lasting=isinstance(error, ModelError))] * len(request.queries), 0.0


def _cause(error: Exception) -> str:
    words = str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
    return " ".join(words.encode(errors="replace").decode().split())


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


def _read_until_closed(lines: SimpleQueue[bytes]) -> None:
    for line in sys.stdin.buffer:
        if line.endswith(b"\n"):
            lines.put(line)
    os._exit(0)


main()
