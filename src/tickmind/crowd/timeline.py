"""One resident's events as lines of text, read from a checkpoint."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tickmind.crowd.table import unpack
from tickmind.decision.checks import shown
from tickmind.errors import StoreError
from tickmind.store.run import Event, RunReader

_MINUTES_A_DAY = 24 * 60


def resident_timeline(path: Path, given: str) -> Iterator[str]:
    if not path.stat().st_size:
        raise StoreError(f"the checkpoint {path} is empty")
    with contextlib.closing(RunReader(path)) as reader:
        days = len(reader.days())
        if not days or reader.day_record(days - 1) is None:
            raise StoreError(f"the checkpoint {path} has no finished day yet")
        _, ids = next(unpack(reader.pieces("marks")))
        steps_per_day = reader.setup.steps_per_day
        rows = np.flatnonzero(ids.astype(np.dtypes.StringDType()) == given.strip())
        if not len(rows):
            raise StoreError(f"{path} has no resident {shown(given)}; the first are {shown(ids[:5].tolist())}")
        (resident,) = ids[rows].tolist()
        events = reader.latest(resident, major=False, most=-1) + reader.latest(resident, major=True, most=-1)
        values = {name: column[rows].tolist()[0] for name, column in unpack(reader.pieces("table")) if name != "id"}
    said = (f"{name} {round(value, 2) if isinstance(value, float) else value}" for name, value in values.items())
    yield f"Resident {resident} at the end of day {days - 1}: {', '.join(said)}"
    yield ""
    for event in sorted(events, key=lambda event: event.step):
        yield from _event_lines(event, steps_per_day)
    if not events:
        yield "Nothing happened that habit could not deal with."


def _event_lines(event: Event, steps_per_day: int) -> Iterator[str]:
    day, slot = divmod(event.step, steps_per_day)
    hour, minute = divmod(slot * _MINUTES_A_DAY // steps_per_day, 60)
    marks = filter(None, ["major" * event.major, event.source, event.model, "composed" * event.composed])
    yield f"day {day} {hour:02}:{minute:02}  {event.decision}: {event.action or 'nothing'}  ({', '.join(marks)})"
    yield f"    {event.memory}"
