"""Choosing a back end by trying it. One that is listed may still lack its driver, compute wrongly, or be slow."""

import contextlib
import faulthandler
import os
import platform
import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import xxhash

from tickmind.convert.tree import Tree
from tickmind.errors import ModelError, TickmindError
from tickmind.files import cache_folder, whole_file
from tickmind.inference.local.backends.loader import BackendCandidate, Runtime
from tickmind.inference.local.backends.providers import installed_versions
from tickmind.inference.local.backends.tiny_trial import check_scores
from tickmind.inference.local.network import Feed, Logits
from tickmind.inference.local_model import LocalModel

CHOSEN = "chosen"
_UNFINISHED = "its last trials never ended; `tickmind doctor` tries again"
_MOST_CPU_SHARE = 0.5  # a provider that takes few operators passes any test, and speeds nothing up
_LIMIT_S = 300
_MAX_UNFINISHED_TRIALS = 2  # the first may be a player who quit
_TEXT = "The gate is shut, and the guard is asleep. A cart of 12 barrels waits on the bridge. What happens next?"


class Choice(NamedTuple):
    runtime: Runtime
    reasons: dict[str, str]
    """For each back end, why it was passed over."""
    fell_back: bool
    """A better one was installed, but does not work."""


class _Record(msgspec.Struct):
    chosen: str | None = None
    faults: dict[str, str] = {}
    slower: dict[str, str] = {}
    unfinished: dict[str, int] = {}
    passed_tiny: list[str] = []


def record_file(model: LocalModel) -> Path:
    """Trials take time and may crash, so they are made once for each model, machine and runtime."""
    key = model._identity().name, model.backend, platform.uname(), installed_versions()
    return cache_folder() / "trials" / f"{xxhash.xxh3_64_hexdigest(ascii(key).encode())}.json"


def choose(candidates: Sequence[BackendCandidate], file: Path) -> Choice:
    """Loads the first candidate that agrees with the last one and is faster. If none does, loads the last one."""
    *better, last = candidates
    present = [candidate for candidate in better if not candidate.obstacle]
    record = _read(file)
    runtime = None
    skipped: dict[str, str] = {}  # for this start only, so these reasons are not recorded
    baseline = cache(lambda: _trial(last.load()))
    for candidate in present:
        backend = candidate.backend
        if record.unfinished.get(backend, 0) >= _MAX_UNFINISHED_TRIALS:
            skipped[backend] = _UNFINISHED
            continue
        if backend in record.faults or backend in record.slower:
            continue
        try:
            if not _passes_tiny_trial(candidate, record, file):
                continue
            candidate.build()
        except (TickmindError, OSError) as error:
            skipped[backend] = f"it could not be built: {error}"
            continue
        runtime = _try(candidate, None if backend == record.chosen else baseline(), record, file)
        if runtime:
            candidate.keep()
            break
    for candidate in present:  # only now, since back ends may share a build
        candidate.discard()
    chosen = record.chosen if runtime else last.backend
    if runtime is None:
        _require_tiny_trial(last, record, file)
        runtime = last.load()
        _pass(runtime, 1)
    failed = skipped | record.faults
    outcomes = failed | record.slower | {str(chosen): CHOSEN}
    reasons = {each.backend: each.obstacle or outcomes.get(each.backend, "it was not needed") for each in candidates}
    fell_back = chosen == last.backend and any(each.backend in failed and not each.is_stock for each in better)
    return Choice(runtime, reasons, fell_back)


def _passes_tiny_trial(candidate: BackendCandidate, record: _Record, file: Path) -> bool:
    """Raises if the tiny graph cannot be written, which is not the back end's fault."""
    if candidate.tiny_trial is None or candidate.backend in record.passed_tiny:
        return True
    with _recorded(candidate.backend, record, file):
        try:
            if candidate.tiny_trial() > _MOST_CPU_SHARE:
                record.slower[candidate.backend] = "it leaves most of the work to the CPU"
            else:
                record.passed_tiny.append(candidate.backend)
        except OSError:
            raise
        except Exception as error:
            record.faults[candidate.backend] = f"its trial on a tiny graph failed: {error}"
    return candidate.backend in record.passed_tiny


def _require_tiny_trial(candidate: BackendCandidate, record: _Record, file: Path) -> None:
    """One that was asked for by name need not be fast. Nothing can take its place, so a failure is not kept."""
    if candidate.tiny_trial is None or candidate.obstacle or candidate.backend in record.passed_tiny:
        return
    with _recorded(candidate.backend, record, file):
        try:
            candidate.tiny_trial()
        except Exception as error:
            raise ModelError(f"the back end {candidate.backend} failed its trial on a tiny graph: {error}") from error
        record.passed_tiny.append(candidate.backend)


def _try(
    candidate: BackendCandidate, baseline: tuple[Logits, float] | None, record: _Record, file: Path
) -> Runtime | None:
    """One that has passed before has no baseline, but is watched too: its driver may have changed."""
    with _recorded(candidate.backend, record, file):
        try:
            runtime = candidate.open()
            logits, took_s = _trial(runtime)
            if baseline:
                check_scores(logits, baseline[0])
        except Exception as error:
            record.faults[candidate.backend] = f"its trial failed: {error}"
            return None
        if baseline and took_s >= baseline[1]:
            record.slower[candidate.backend] = f"it took {took_s / baseline[1]:.1f} times as long as the CPU"
            return None
        record.chosen = candidate.backend
        return runtime


def _trial(runtime: Runtime) -> tuple[Logits, float]:
    """Each pass has a new length, as in a game, so a back end that compiles for each one pays for it here too."""
    _pass(runtime, 8)
    start_s = time.perf_counter()
    return _pass(runtime, None), time.perf_counter() - start_s


def _pass(runtime: Runtime, tokens: int | None) -> Logits:
    network, tree = runtime.network, Tree()
    path = tree.add(runtime.chat.plain(_TEXT)[:tokens])
    return network.run(network.memory(1, 0), [Feed(tree, path, [0], 0)], keep=False)[0][0]


@contextlib.contextmanager
def _recorded(backend: str, record: _Record, file: Path) -> Iterator[None]:
    """A trial counts as unfinished on disk while it runs, and stays so if it ends the process."""

    def finish() -> None:
        del record.unfinished[backend]
        _write(file, record)

    record.unfinished[backend] = record.unfinished.get(backend, 0) + 1
    _write(file, record)
    try:
        with _watchdog():
            yield
    except Exception:
        finish()
        raise
    finish()


@contextlib.contextmanager
def _watchdog() -> Iterator[None]:
    """A driver that hangs can only be ended with the process, whose successor reads that the trial never ended."""
    with Path(os.devnull).open("w") as nowhere:
        faulthandler.dump_traceback_later(_LIMIT_S, exit=True, file=nowhere)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()


def _read(file: Path) -> _Record:
    try:
        return msgspec.json.decode(file.read_bytes(), type=_Record)
    except (OSError, ValueError):
        return _Record()


def _write(file: Path, record: _Record) -> None:
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(file) as partial:
            partial.write_bytes(msgspec.json.encode(record))
