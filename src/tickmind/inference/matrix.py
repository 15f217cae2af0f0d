"""The performance matrix: its file, and what can be read from it."""

import math
import os
import platform
import re
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import psutil
from msgspec import Meta, Struct

from tickmind.convert.files import PRECISIONS
from tickmind.errors import DefinitionError
from tickmind.files import read_json, whole_file
from tickmind.inference.backends import ACCELERATORS, AUTO, LLAMA
from tickmind.inference.local_model import LocalModel

VERSION = 1
_MAX_BYTES = 16_000_000
_SAME_QUALITY = 0.01
_LOST_QUALITY = 0.02

_Amount = Annotated[float, Meta(gt=0)]


class Hardware(Struct, frozen=True):
    cpu: str
    cores: int
    memory_gb: int
    system: str

    def __str__(self) -> str:
        return f"{self.cpu}, {self.cores} cores, {self.memory_gb} GB, {self.system}"


class Entry(Struct, frozen=True):
    hardware: Hardware
    model: str
    backend: str
    precision: str
    threads: int
    measured: Annotated[str, Meta(pattern=r"^\d{4}-\d\d-\d\d")]
    """When, in UTC, as ISO 8601 has it. So such texts sort by time."""
    runs: int
    p50_ms: _Amount
    p99_ms: _Amount
    decisions_per_s: _Amount
    tokens_per_s: _Amount
    load_s: _Amount
    peak_memory_bytes: _Amount
    quality: Annotated[float, Meta(ge=0, le=1)]

    @property
    def key(self) -> tuple[str, str, str, str, int]:
        return str(self.hardware), self.model, self.backend, self.precision, self.threads


class Regression(NamedTuple):
    entry: Entry
    figure: str
    before: float


class _Matrix(Struct):
    version: int
    entries: list[Entry]


def this_hardware() -> Hardware:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    cpu, memory = named[1] if named else platform.processor() or platform.machine(), psutil.virtual_memory().total
    return Hardware(cpu, os.cpu_count() or 1, round(memory / 2**30), platform.system())


def read_matrix(path: Path) -> list[Entry]:
    return read_json(path, _Matrix, "a performance matrix", VERSION, _MAX_BYTES).entries


def write_matrix(path: Path, entries: list[Entry]) -> None:
    try:
        with whole_file(path) as partial:
            partial.write_bytes(msgspec.json.format(msgspec.json.encode(_Matrix(VERSION, entries))))
    except OSError as error:
        raise DefinitionError(f"{path} cannot be written: {error.strerror}") from None


def merged(entries: Iterable[Entry]) -> list[Entry]:
    """Of two measurements of the same thing, the later stays."""
    latest = {entry.key: entry for entry in sorted(entries, key=lambda entry: entry.measured)}
    return [latest[key] for key in sorted(latest)]


def recommend(entries: Iterable[Entry], p99_ms: float, memory_bytes: float) -> Entry | None:
    """The best within the budget, or one as good as makes no odds and faster."""
    fitting = [entry for entry in entries if entry.p99_ms <= p99_ms and entry.peak_memory_bytes <= memory_bytes]
    best = max((entry.quality for entry in fitting), default=0.0)
    good = (entry for entry in fitting if entry.quality >= best - _SAME_QUALITY)
    return max(good, key=lambda entry: entry.decisions_per_s, default=None)


def best_here(path: Path, memory_bytes: float) -> LocalModel | None:
    """The model that the file recommends for this machine, among those that it can run."""
    hardware = this_hardware()
    own = [entry for entry in read_matrix(path) if entry.hardware == hardware and _can_run(entry)]
    if not (best := recommend(own, math.inf, memory_bytes)):
        return None
    backend = AUTO if best.backend in ACCELERATORS else best.backend  # which still has to pass its trial
    return LocalModel(best.model, precision=best.precision if best.precision in PRECISIONS else "int8", backend=backend)


def regressions(old: Iterable[Entry], new: Iterable[Entry], tolerance: float) -> list[Regression]:
    """p99 is left out: of a hundred runs it is nearly the slowest, and so mostly noise."""
    earlier, found = {entry.key: entry for entry in old}, []
    for entry in new:
        if before := earlier.get(entry.key):
            costs, rates = ("p50_ms", "load_s", "peak_memory_bytes"), ("decisions_per_s", "tokens_per_s")
            worse = [name for name in costs if getattr(entry, name) > getattr(before, name) * (1 + tolerance)]
            worse += [name for name in rates if getattr(entry, name) * (1 + tolerance) < getattr(before, name)]
            worse += ["quality"] * (entry.quality < before.quality - _LOST_QUALITY)
            found += [Regression(entry, name, getattr(before, name)) for name in worse]
    return found


def _can_run(entry: Entry) -> bool:
    path = Path(entry.model)
    return (not path.is_absolute() or path.exists()) and (entry.backend != LLAMA or bool(find_spec("llama_cpp")))
