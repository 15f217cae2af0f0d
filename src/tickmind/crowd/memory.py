"""What residents remember: a line for each deviation, and a longer account of each major event."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import compress, repeat

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd.cohort import Cohort
from tickmind.crowd.table import Column
from tickmind.decision.answer import SOURCES
from tickmind.store.run import LAST_STEP, Event, EventRow, Run

RECENT, MAJOR = 6, 3
"""How many of each kind a resident keeps. They are counted apart, so that deviations never push out major events."""


class Memories:
    def __init__(self, run: Run, ids: Column) -> None:
        self._run, self._ids = run, ids

    def of(self, resident: int | str, *, before: int = LAST_STEP) -> list[Event]:
        """Oldest first."""
        latest = partial(self._run.latest, resident, before=before)
        kept = latest(major=True, most=MAJOR) + latest(major=False, most=RECENT)
        return sorted(kept, key=lambda event: event.step)

    def before(self, row: int, step: int) -> list[str]:
        """What happens in a step is not yet remembered in it, so the order of its rounds changes no prompt."""
        resident = self._ids[row : row + 1].tolist()[0]
        return [event.memory for event in self.of(resident, before=step)]


def make_events(cohort: Cohort, indices: NDArray[np.intp], ids: Column) -> Iterator[EventRow]:
    """The events of those who have settled, each with the memory that it leaves."""
    trigger, decision, choices = cohort.trigger, cohort.trigger.decision, cohort.choices[indices].tolist()
    words, reasons = (*decision.actions.values(), None), cohort.reasons[indices].tolist()
    usual = [_compose(trigger.because, "", (), chosen) for chosen in words]
    texts, turned_down = [usual[choice] for choice in choices], [""] * len(choices)
    if trigger.major or cohort.round_number:
        rows = zip(cohort.cells[indices].tolist(), cohort.refused[indices].tolist(), strict=True)
        for number, (cell, refused) in enumerate(rows):
            scene = decision._grid.describe(cell) if trigger.major and cell >= 0 else ""
            texts[number] = _compose(trigger.because, scene, tuple(compress(words, refused)), words[choices[number]])
            turned_down[number] = ", ".join(compress(cohort.actions, refused))
    if any(reasons):
        texts = [f"{t} Your reason: {' '.join(r.split())}" if r else t for t, r in zip(texts, reasons, strict=True)]
    return zip(
        repeat(cohort.moment.step),
        ids.tolist(),
        repeat(trigger.name),
        repeat(int(trigger.major)),
        map((*cohort.actions, None).__getitem__, choices),
        map(SOURCES.__getitem__, cohort.sources[indices].tolist()),
        cohort.models[indices].tolist(),
        turned_down,
        texts,
        [0 if reason else 1 for reason in reasons],
    )


@lru_cache(maxsize=4096)
def _compose(because: str, scene: str, refused: tuple[str, ...], chosen: str | None) -> str:
    tried = f"You tried to {' and to '.join(refused)}, and were turned down." if refused else ""
    outcome = f"You chose to {chosen.strip()}." if chosen else "There was nothing that you could do."
    return " ".join(f"{because}. {scene} {tried} {outcome}".split())
