"""What residents remember: a line for each deviation, a longer account of each major event, and what they were told."""

import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import compress, repeat
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec import json
from numpy.typing import NDArray

from tickmind.crowd import random_streams
from tickmind.crowd.cohort import NONE, Cohort
from tickmind.crowd.neighbours import Telling
from tickmind.crowd.table import Column
from tickmind.crowd.wording import describe_features
from tickmind.decision.answer import SOURCES
from tickmind.decision.grid import Grid
from tickmind.store.run import EventRow, Run

if TYPE_CHECKING:
    from tickmind.crowd.network import SocialNetwork

RECENT, MAJOR, HEARD = 6, 3, 3
"""How many of each kind a resident keeps. They are counted apart, so that deviations never push out major events."""
_REASONS_SAMPLED = 5000
_REASON_MARK = " Your reason: "
_MAX_TOLD_CHARS = 900


class Recollection(NamedTuple):
    step: int
    major: bool
    text: str
    composed: bool


class Memories:
    """Events are read from the run. What was heard is held here, since a replay tells it all again."""

    def __init__(self, run: Run, ids: Column) -> None:
        self._run, self._ids = run, ids
        self._heard = np.empty((0, HEARD), object)
        """A row for each resident, oldest first, once anybody has told anything."""
        self._heard_at = np.empty((0, HEARD), np.int64)

    @property
    def has_heard(self) -> bool:
        return bool(len(self._heard))

    def copy(self, run: Run) -> "Memories":
        copied = Memories(run, self._ids)
        copied._heard, copied._heard_at = self._heard.copy(), self._heard_at.copy()
        return copied

    def of(self, row: int, step: int) -> list[Recollection]:
        """From before that step, oldest first. So the order of a step's rounds changes no prompt."""
        latest = partial(self._run.latest, self._ids[row : row + 1].tolist()[0], before=step)
        events = latest(major=True, most=MAJOR) + latest(major=False, most=RECENT)
        kept = [Recollection(event.step, event.major, event.memory, event.composed) for event in events]
        if self.has_heard:
            for at, text in zip(self._heard_at[row].tolist(), self._heard[row].tolist(), strict=True):
                if text and at < step:
                    said = " ".join(text[:_MAX_TOLD_CHARS].encode(errors="replace").decode().split())
                    kept.append(Recollection(at, False, f'A neighbour told you: "{said}"', True))
        return sorted(kept, key=lambda each: each.step)

    def before(self, row: int, step: int) -> list[str]:
        return [each.text for each in self.of(row, step)]

    def typical_reasons(self, step: int) -> dict[str, str]:
        """For each decision that has lately had reasons, the one that is nearest their mean length."""
        by_decision: dict[str, list[str]] = {}
        for decision, memory in self._run.latest_with_reasons(step, _REASONS_SAMPLED):
            by_decision.setdefault(decision, []).append(memory.partition(_REASON_MARK)[2])
        typical = {}
        for decision, reasons in by_decision.items():
            lengths = np.array(list(map(len, reasons)))
            typical[decision] = reasons[np.abs(lengths - lengths.mean()).argmin()]
        return typical

    def deliver(self, told: Sequence[Telling], network: "SocialNetwork", seed: int, step: int) -> int:
        """One who is told more than they can keep hears some at random. Returns a hash of who heard what."""
        tellers, texts = (np.concatenate(parts) for parts in zip(*told, strict=True))
        order = tellers.argsort(kind="stable")
        tellers, texts = tellers[order], texts[order]
        ties = network.seen_by[tellers]
        listeners, said = ties.indices.astype(np.int64), np.repeat(np.arange(len(tellers)), np.diff(ties.indptr))
        random_keys = random_streams.random_bits(listeners * len(self._ids) + tellers[said], seed, step, "hear")
        order = np.lexsort((random_keys, listeners))
        listeners, said = listeners[order], said[order]
        turns = np.arange(len(listeners)) - np.searchsorted(listeners, listeners)
        if not self.has_heard:
            self._heard, self._heard_at = (
                np.empty((len(self._ids), HEARD), object),
                np.zeros((len(self._ids), HEARD), int),
            )
        for turn in range(HEARD):
            rows = listeners[turns == turn]
            for kept, new in (self._heard, texts[said[turns == turn]]), (self._heard_at, step):
                kept[rows, :-1] = kept[rows, 1:]
                kept[rows, -1] = new
        checksums = np.array([zlib.crc32(text.encode(errors="replace")) for text in texts.tolist()], np.int64)
        return int(random_streams.random_bits(listeners << 32 | checksums[said], step).sum())


def make_events(cohort: Cohort, indices: NDArray[np.intp], ids: Column) -> Iterator[EventRow]:
    """The events of those who have settled, each with the memory that it leaves."""
    trigger, decision, choices = cohort.trigger, cohort.trigger.decision, cohort.choices[indices].tolist()
    words, reasons = (*decision.actions.values(), None), cohort.reasons[indices].tolist()
    usual = [_compose(trigger.because, "", (), chosen) for chosen in words]
    texts, turned_down = [usual[choice] for choice in choices], [""] * len(choices)
    if trigger.major or cohort.round_number:
        rows = zip(indices.tolist(), cohort.refused[indices].tolist(), strict=True)
        for number, (index, refused) in enumerate(rows):
            scene = _scene(cohort, index) if trigger.major else ""
            texts[number] = _compose(trigger.because, scene, tuple(compress(words, refused)), words[choices[number]])
            turned_down[number] = ", ".join(compress(cohort.actions, refused))
    params: list[str | None] = [None] * len(choices)
    if decision.params:
        for number, values in enumerate(cohort.params[indices].tolist()):
            if choices[number] != NONE:
                params[number] = json.encode(dict(zip(decision.params, values, strict=True))).decode()
                texts[number] += _params_in_words(cohort, values)
    if any(reasons):
        texts = [f"{t}{_REASON_MARK}{' '.join(r.split())}" if r else t for t, r in zip(texts, reasons, strict=True)]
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
        params,
    )


def _scene(cohort: Cohort, index: int) -> str:
    cell = cohort.cells.item(index)
    if cohort.missing.item(index):
        return describe_features(cohort, index) if cell >= 0 else ""
    return _describe(cohort.decision._grid, cell) if cell >= 0 else ""


_describe = lru_cache(maxsize=4096)(Grid.describe)


def _params_in_words(cohort: Cohort, values: list[float]) -> str:
    """Each as its nearest level."""
    said = ""
    for param, value in zip(cohort.decision._prompt_spec.params, values, strict=True):
        words, _ = min(param.levels, key=lambda level: abs(level[1] - value))
        said += f" {param.subject} was {words}."
    return said


@lru_cache(maxsize=4096)
def _compose(because: str, scene: str, refused: tuple[str, ...], chosen: str | None) -> str:
    tried = f"You tried to {' and to '.join(refused)}, and were turned down." if refused else ""
    outcome = f"You chose to {chosen.strip()}." if chosen else "There was nothing that you could do."
    cause = f"{because}." if because else ""
    return " ".join(f"{cause} {scene} {tried} {outcome}".split())
