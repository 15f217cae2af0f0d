"""One decision for many agents at once. It must agree with `Ladder.answer` called row by row."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickmind.decision.answer import SOURCES, Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.errors import StateError
from tickmind.reflex.allowed import BadAllowed, read_allowed
from tickmind.reflex.cache import UNKNOWN
from tickmind.reflex.columns import Columns, Groups, Indices, group
from tickmind.reflex.ladder import Ladder

MAX_QUESTIONS_PER_CALL = 1024
"""The cells with the most agents in them go first. The others get their turn in a later call."""

_CACHE, _FORCED, _FALLBACK = (SOURCES.index(source) for source in ("cache", "forced", "fallback"))


class Answers:
    """One answer a row, as arrays."""

    def __init__(self, actions: NDArray[np.str_], sheet: "_Sheet") -> None:
        self.actions = actions
        """Each row's action id."""
        self._sheet = sheet

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        return f"Answers(actions={self.actions!r})"

    @cached_property
    def sources(self) -> NDArray[np.str_]:
        return _texts(SOURCES).take(self._sheet.sources).take(self._sheet.groups.of_row)

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        """Rows by actions in declared order: 0 for an action that is not allowed, and a row of NaN where unknown."""
        return self._sheet.probabilities().take(self._sheet.groups.of_row, axis=0)

    @cached_property
    def params(self) -> Mapping[str, NDArray[np.float64]]:
        return {}


def decide_many(ladder: Ladder, decision: Decision, given: Mapping[str, Any], allowed: Any) -> Answers:
    try:
        columns = Columns(given, decision.features)
        masks, mask_of_row, allowed_is_bad = _read_masks(ladder, allowed, columns.length)
    except StateError as error:  # with no rows to speak of, there is nothing to fall back on
        raise StateError(f"{decision.name}: {error}") from None
    sheet = _Sheet(ladder, columns, masks, mask_of_row, allowed_is_bad)
    sheet.look_up()
    sheet.ask(decision)
    actions = sheet.fall_back(decision)
    for source, count in zip(SOURCES, np.bincount(sheet.sources, sheet.groups.sizes).tolist(), strict=False):
        ladder.counts[source] += int(count)
    return Answers(actions, sheet)


class _Sheet:
    """The work in progress, with one entry for each distinct pair of a cell and a mask."""

    def __init__(
        self,
        ladder: Ladder,
        columns: Columns,
        masks: NDArray[np.bool_],
        mask_of_row: Indices | None,
        allowed_is_bad: bool,
    ) -> None:
        self._ladder, self._columns = ladder, columns
        self._actions = tuple(ladder.decision.actions)
        self._texts: list[Any] = []
        numbers, limit = self._locate()
        numbers += 1
        self.groups = group(numbers, limit + 1)
        self._cells = self.groups.keys - 1
        self._masks = masks.repeat(len(self._cells), axis=0) if mask_of_row is None else self._split(masks, mask_of_row)
        self._unmasked = mask_of_row is None and bool(masks.all()) and len(self._actions) > 1
        self._bad = (self._cells < 0) | allowed_is_bad
        if not allowed_is_bad and (self._bad.any() or mask_of_row is not None):
            self._refuse_bad_rows()
        self.sources = np.full(len(self._cells), _FALLBACK, np.intp)
        self._choices = np.full(len(self._cells), UNKNOWN, np.int8)
        self._answers = np.empty(len(self._cells), object)

    def _locate(self) -> tuple[NDArray[np.int64], int]:
        """A number for each row's cell, -1 for a bad row, and a bound on those numbers."""
        grid, columns = self._ladder.decision._grid, self._columns
        if len(columns.arrays) < len(grid.features) or not columns.length:
            return np.full(columns.length, -1), 0
        if not grid.texts:
            return grid.locate_many(columns.arrays), grid.size
        numbers, seen = np.full(columns.length, -1), dict[Any, int]()
        for row, state in enumerate(columns.states(np.arange(columns.length))):
            try:
                numbers[row] = seen.setdefault(grid.locate(state), len(seen))
            except StateError:
                continue
        self._texts = list(seen)
        return numbers, len(seen)

    def _split(self, masks: NDArray[np.bool_], mask_of_row: Indices) -> NDArray[np.bool_]:
        pairs: Groups = group(self.groups.of_row * len(masks) + mask_of_row, len(self._cells) * len(masks))
        self.groups, self._cells = pairs, self._cells.take(pairs.keys // len(masks))
        return masks.take(pairs.keys % len(masks), axis=0)

    def _refuse_bad_rows(self) -> None:
        empty = ~self._masks.any(axis=1)
        self._masks[empty] = True
        self._bad |= empty
        if self._bad.any():
            rows = self._bad.take(self.groups.of_row).nonzero()[0]
            try:
                self._ladder.decision._grid.locate(next(self._columns.states(rows[:1])))
                cause = "no action is allowed"
            except StateError as error:
                cause = str(error)
            self._ladder.refuse(StateError(f"row {rows[0]}: {cause}"), times=len(rows))

    def look_up(self) -> None:
        good = (~self._bad).nonzero()[0]
        if not self._texts:
            cells = self._cells.take(good)
            answers, choices = self._ladder.cache.get_many(cells)
            self._answers[good], self._choices[good] = answers, choices
            self.sources[good[choices != UNKNOWN]] = _CACHE
            if forced := self._ladder.decision._forced:
                examples = np.sort(np.fromiter(forced, np.int64, len(forced)))
                self.sources[good[examples.take(examples.searchsorted(cells), mode="clip") == cells]] = _FORCED
            if self._unmasked:
                return
            masks = self._masks[good]
            stands = masks[np.arange(len(good)), choices] & (masks.sum(axis=1) > 1)
            good = good[~(stands & (choices != UNKNOWN))]
        for entry in good.tolist():
            answer = self._ladder.known(self._cell(entry), self._allowed(entry))
            self._answers[entry] = answer
            self._choices[entry] = self._actions.index(answer.action) if answer else UNKNOWN
            self.sources[entry] = SOURCES.index(answer.source) if answer else _FALLBACK

    def ask(self, decision: Decision) -> None:
        missed = ((self._choices == UNKNOWN) & ~self._bad).nonzero()[0]
        if not len(missed):
            return
        # The queue serves the latest first, so the most wanted go in last.
        missed = missed[np.argsort(self.groups.sizes[missed], kind="stable")[-MAX_QUESTIONS_PER_CALL:]]
        for entry, state in zip(missed.tolist(), self._columns.states(self.groups.first_rows()[missed]), strict=True):
            cell = self._cell(entry)
            self._ladder.want(decision, cell, self._ladder.mask_to_ask(cell, self._allowed(entry)), state)

    def fall_back(self, decision: Decision) -> NDArray[np.str_]:
        """Each row's action."""
        open_entries = self._choices == UNKNOWN
        any_open = open_entries.any()
        if any_open and isinstance(decision.fallback, str):
            masks, usual = self._masks[open_entries], self._actions.index(decision.fallback)
            self._choices[open_entries] = np.where(masks[:, usual], usual, masks.argmax(axis=1))
        actions = _texts(self._actions).take(self._choices).take(self.groups.of_row)
        if any_open and callable(decision.fallback):
            rows = open_entries.take(self.groups.of_row).nonzero()[0]
            entries = self.groups.of_row[rows].tolist()
            actions[rows] = [
                self._ladder.fall_back(decision, state, self._allowed(entry), state_is_bad=self._bad[entry]).action
                for entry, state in zip(entries, self._columns.states(rows), strict=True)
            ]
        return actions

    def probabilities(self) -> NDArray[np.float64]:
        table = np.full(self._masks.shape, np.nan)
        answer: Answer | None
        for entry, answer in enumerate(self._answers.tolist()):
            if answer and answer.probabilities is not None:
                table[entry] = [answer.probabilities.get(action, 0.0) for action in self._actions]
        table *= self._masks
        return np.asarray(table / table.sum(axis=1, keepdims=True))

    def _cell(self, entry: int) -> Any:
        cell = int(self._cells[entry])
        return self._texts[cell] if self._texts else cell

    def _allowed(self, entry: int) -> Allowed:
        if self._unmasked:
            return None
        allowed = tuple(compress(self._actions, self._masks[entry].tolist()))
        return None if len(allowed) == len(self._actions) else allowed


@lru_cache(maxsize=256)
def _texts(texts: tuple[str, ...]) -> NDArray[np.str_]:
    """NumPy copies items of 16 or 32 bytes over twice as fast as those of other sizes."""
    longest = max(map(len, texts))
    return np.array(texts, f"U{4 if longest <= 4 else max(longest, 8)}")


def _read_masks(ladder: Ladder, allowed: Any, length: int) -> tuple[NDArray[np.bool_], Indices | None, bool]:
    """The distinct masks, which of them each row has (`None` if all have the one), and whether `allowed` was bad."""
    actions = ladder.decision.actions
    if isinstance(allowed, list | tuple) and allowed and not isinstance(allowed[0], str):
        allowed = _array_of_masks(allowed, actions)
    if isinstance(allowed, np.ndarray) and allowed.ndim == 2:
        if allowed.shape != (length, len(actions)):
            raise StateError(f"allowed must have shape {(length, len(actions))}, rows by actions; got {allowed.shape}")
        bits = 1 << np.arange(len(actions))
        found = group(allowed.astype(np.bool_) @ bits, 1 << len(actions))
        return (found.keys[:, None] & bits) != 0, found.of_row, False
    try:
        usable, bad = read_allowed(ladder.decision, allowed), False
    except BadAllowed as error:
        ladder.refuse(error, times=length)
        usable, bad = error.usable, True
    return np.array([[usable is None or action in usable for action in actions]]), None, bad


def _array_of_masks(rows: Any, actions: Mapping[str, str]) -> NDArray[np.bool_]:
    """From each row's own list of action ids, or of one truth value an action."""
    try:
        by_id = any(isinstance(entry, str) for row in rows for entry in row) or not any(map(len, rows))
        return np.array([[action in row for action in actions] for row in rows] if by_id else rows, np.bool_)
    except (TypeError, ValueError):
        raise StateError(
            "allowed must list action ids, for all rows or for each, or be a table of truth values"
        ) from None
