"""Frames and jobs as CSV, or as a Chrome trace."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from tickmind.decision.answer import SOURCES
from tickmind.errors import DefinitionError
from tickmind.files import whole_file
from tickmind.telemetry.rows import Frame, Span

SUFFIXES = ".csv", ".json"
_GAME = 1


def export(path: Path, frames: Iterable[Frame], spans: Iterable[Span]) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise DefinitionError(f"frames are written to a .csv file, and a trace to a .json file; got {path}")
    try:
        with whole_file(path) as partial:
            if path.suffix.lower() == ".json":
                _write_trace(partial, chain(_of_game(frames), _of_workers(spans)))
            else:
                _write_csv(partial, frames)
    except OSError as error:
        raise DefinitionError(f"{path} cannot be written: {error.strerror}") from None


def _write_csv(path: Path, frames: Iterable[Frame]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["frame", *Frame.__struct_fields__[1:-1], *SOURCES])
        for frame in frames:
            writer.writerow([*(round(value, 6) for value in msgspec.structs.astuple(frame)[:-1]), *frame.sources])


def _write_trace(path: Path, events: Iterator[dict[str, Any]]) -> None:
    """An event at a time, since those of a long run would take three times the memory of its frames."""
    with path.open("wb") as file:
        file.write(b'{"traceEvents":[' + msgspec.json.encode(next(events)))
        file.writelines(b"," + msgspec.json.encode(event) for event in events)
        file.write(b"]}")


def _of_game(frames: Iterable[Frame]) -> Iterator[dict[str, Any]]:
    yield _title(_GAME, "game")
    shown: dict[str, int] = {}
    for frame in frames:
        answers: dict[str, int] = {source: count for source, count in zip(SOURCES, frame.sources, strict=True) if count}
        yield _slice(_GAME, 0, "frame", frame.start_s, frame.frame_ms / 1e3, {"number": frame.number, **answers})
        yield _slice(_GAME, 0, "tick", frame.start_s, frame.tick_ms / 1e3, {})
        for name in "queue", "memory_bytes", "governor":
            if shown.get(name) != (value := getattr(frame, name)):
                shown[name] = value
                yield {
                    "ph": "C",
                    "pid": _GAME,
                    "name": name,
                    "ts": round(frame.start_s * 1e6),
                    "args": {"value": value},
                }


def _of_workers(spans: Iterable[Span]) -> Iterator[dict[str, Any]]:
    """Jobs that overlap get rows of their own, since slices of one row must nest."""
    numbers: dict[str, int] = {}
    free_at_s = defaultdict[str, list[float]](list)
    for span in sorted(spans, key=lambda span: span.start_s):
        if span.worker not in numbers:
            yield _title(numbers.setdefault(span.worker, _GAME + 1 + len(numbers)), span.worker)
        rows = free_at_s[span.worker]
        row = next((row for row, end_s in enumerate(rows) if end_s <= span.start_s), len(rows))
        rows[row : row + 1] = [span.start_s + span.took_s]
        yield _slice(numbers[span.worker], row, span.name, span.start_s, span.took_s, {"size": span.size})


def _title(process: int, name: str) -> dict[str, Any]:
    return {"ph": "M", "pid": process, "name": "process_name", "args": {"name": name}}


def _slice(process: int, row: int, name: str, start_s: float, took_s: float, args: dict[str, int]) -> dict[str, Any]:
    start, end = round(start_s * 1e6), round((start_s + took_s) * 1e6)
    return {
        "ph": "X",
        "pid": process,
        "tid": process * 10_000 + row,
        "name": name,
        "ts": start,
        "dur": end - start,
        "args": args,
    }
