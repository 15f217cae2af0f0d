"""One entry of the performance matrix, measured through a mind, as a game would meet it."""

import contextlib
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from threading import Event, Thread

import numpy as np
import psutil

from tickmind.errors import ModelError
from tickmind.evaluate.suite import HELD_OUT, TUNING, State, Task
from tickmind.inference.local_model import LocalModel
from tickmind.inference.matrix import Entry, this_hardware
from tickmind.mind import Mind

TASKS = [*TUNING, *HELD_OUT]
MOST_RUNS = 120  # the rest of the suite's cells are needed for the batches
_SPOKEN_TOKENS, _MOST_LINES = 100, 20
_POLL_S = 0.002


def measure(model: LocalModel, runs: int, task_done: Callable[[], object]) -> Entry:
    """Blocks. Each cell of the suite is asked once, `runs` of them alone and the others in batches."""
    from tickmind.inference.local.backends.loader import precision_of

    path = Path(model.name).expanduser()
    with Mind(model) as mind:  # the first start may download and build
        mind.wait()
    start_s = time.perf_counter()
    with Mind(model, governor=False) as mind:
        mind.wait()
        load_s, trial = time.perf_counter() - start_s, _Trial(mind)
        with _peak_memory() as peak:  # while it loads, the system's cache of its file would count as its memory
            for done, task in enumerate(TASKS, 1):
                trial.run(task, runs * done // len(TASKS) - len(trial.alone_s))
                task_done()
            tokens_per_s, stats = _speak(mind), mind.stats()["models"][0]
    return Entry(
        hardware=this_hardware(),
        model=str(path.resolve()) if path.exists() else model.name,
        backend=stats["backend"],
        precision=precision_of(model),
        threads=model._threads(),
        measured=datetime.now(UTC).isoformat(timespec="seconds"),
        runs=len(trial.alone_s),
        p50_ms=round(float(np.median(trial.alone_s)) * 1e3, 2),
        p99_ms=round(float(np.percentile(trial.alone_s, 99)) * 1e3, 2),
        decisions_per_s=round(trial.batched / trial.batched_s, 3),
        tokens_per_s=round(tokens_per_s, 3),
        load_s=round(load_s, 2),
        peak_memory_bytes=peak[0],
        quality=round(float(np.mean(trial.qualities)), 4),
    )


class _Trial:
    def __init__(self, mind: Mind) -> None:
        self._mind = mind
        self.alone_s: list[float] = []
        self.qualities: list[float] = []
        self.batched, self.batched_s = 0, 0.0

    def run(self, task: Task, alone: int) -> None:
        examples, (first, *others) = task.split(0)
        decision, right = task.decision(examples=examples), list[bool]()

        def ask(states: list[State]) -> float:
            start_s = time.perf_counter()
            answers = self._mind.ask_and_wait(decision, states)
            took_s = time.perf_counter() - start_s
            if any(answer.source == "fallback" for answer in answers):
                raise ModelError(f"it gave no answer for {task.name}")
            right.extend(answer.action == task.rule(state) for answer, state in zip(answers, states, strict=True))
            return took_s

        ask([first])  # which reads the prompt and calibrates
        self.alone_s += [ask([state]) for state in others[:alone]]
        self.batched_s += ask(others[alone:])
        self.batched += len(others[alone:])
        self.qualities.append(float(np.mean(right)))


def _speak(mind: Mind) -> float:
    """Tokens a second, from each reply's first to its last."""
    tokens, took_s = 0, 0.0
    for seed in range(_MOST_LINES):
        talk = mind.talk("You are an old sailor who tells long tales.", moderation=False)
        before = mind.stats()["models"][0]["spend"]["output_tokens"]
        reply, first_s = talk.reply_to("Tell me of your longest voyage.", max_tokens=50, seed=seed), None
        while not reply.done:
            time.sleep(_POLL_S)
            mind.tick(_POLL_S)
            first_s = first_s or (time.perf_counter() if reply.take() else None)
        if first_s:
            took_s += time.perf_counter() - first_s
            tokens += mind.stats()["models"][0]["spend"]["output_tokens"] - before - 1
        if tokens >= _SPOKEN_TOKENS:
            break
    if tokens <= 0:
        raise ModelError("it says nothing")
    return tokens / took_s


@contextlib.contextmanager
def _peak_memory() -> Iterator[list[int]]:
    """Of the largest child process, looked at ten times a second."""
    peak, over, own = [0], Event(), psutil.Process()

    def watch() -> None:
        while not over.wait(0.1):
            with contextlib.suppress(psutil.Error):
                peak[0] = max([*peak, *(child.memory_info().rss for child in own.children())])

    Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        over.set()
