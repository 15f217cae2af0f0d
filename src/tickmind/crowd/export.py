"""A run's events as columns and as files."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tickmind.crowd.frames import EventColumns
from tickmind.errors import DefinitionError, StoreError
from tickmind.extras import need_extra
from tickmind.files import whole_file
from tickmind.store.run import Event, Run, read_params
from tickmind.store.spreadsheet import inert

COLUMNS = "day", "slot", *Event._fields[1:]
_TYPES = {"day": "int64", "slot": "int64", "major": "bool", "composed": "bool"}


@dataclass(frozen=True, slots=True)
class Events:
    """Those of a run before a step. Each param of its decisions adds a column, which is empty for other decisions."""

    run: Run
    before: int
    params: Sequence[str]
    ids_are_texts: bool

    @property
    def types(self) -> dict[str, str | None]:
        """By column. `None` for texts."""
        own = _TYPES if self.ids_are_texts else _TYPES | {"resident": "int64"}
        return {name: own.get(name) for name in COLUMNS} | dict.fromkeys(map(param_column, self.params), "float64")

    def chunks(self) -> Iterator[dict[str, Any]]:
        for events in self.run.events(self.before):
            steps, *others, params = zip(*events, strict=True)
            days, slots = np.divmod(steps, self.run.setup.steps_per_day)
            chunk = dict(zip(COLUMNS, (days.tolist(), slots.tolist(), *others), strict=True))
            chunk |= {name: list(map(bool, chunk[name])) for name in ("major", "composed")}
            given = [read_params(text) for text in params] if self.params else []
            yield chunk | {param_column(name): [each.get(name) for each in given] for name in self.params}


def param_column(name: str) -> str:
    return f"param_{name}" if name in COLUMNS or name == "reason" else name


def as_columns(events: Events) -> EventColumns:
    """Equal texts are one object, or a million residents' day would take gigabytes."""
    types = events.types
    pieces = {name: [np.empty(0, kind or object)] for name, kind in types.items()}
    for chunk in events.chunks():
        for name, values in chunk.items():
            if kind := types[name]:
                pieces[name].append(np.array(values, kind))
            else:
                pieces[name].append(np.fromiter(map({}.setdefault, values, values), object, len(values)))
    return EventColumns({name: np.concatenate(pieces.pop(name)) for name in types})


def check_format(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise DefinitionError(f"events are written to a .csv or a .parquet file; got {path}")
    if path.suffix.lower() == ".parquet":
        need_extra("parquet", "Parquet", "pyarrow")


def write_events(events: Events, path: Path) -> None:
    check_format(path)
    try:
        with whole_file(path) as partial:
            if path.suffix.lower() == ".csv":
                _write_csv(events, partial)
            else:
                _write_parquet(events, partial)
    except OSError as error:
        raise StoreError(f"{path} cannot be written: {error.strerror or error}") from None


def _write_csv(events: Events, path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(inert, events.types))
        for chunk in events.chunks():
            rows = zip(*chunk.values(), strict=True)
            writer.writerows([inert(value) if isinstance(value, str) else value for value in row] for row in rows)


def _write_parquet(events: Events, path: Path) -> None:
    import pyarrow as arrow
    from pyarrow.parquet import ParquetWriter

    schema = arrow.schema([(name, kind or "string") for name, kind in events.types.items()])
    with ParquetWriter(path, schema) as writer:
        for chunk in events.chunks():
            writer.write_table(arrow.table({name: list(values) for name, values in chunk.items()}, schema))
