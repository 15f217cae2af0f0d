"""A ladder, climbed by many agents at once. It must agree with `Ladder.answer` called row by row."""

import zlib
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickmind.decision.answer import SOURCES, Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.errors import StateError
from tickmind.lookup.cache import UNKNOWN
from tickmind.lookup.columns import Columns, Indices, Masks, group
from tickmind.lookup.ladder import Ladder
from tickmind.lookup.learner import MAX_PENDING_AUDITS
from tickmind.lookup.near import Near
from tickmind.policy.encoding import Floats
from tickmind.policy.student import Student

MAX_QUESTIONS_PER_CALL = 1024
"""The cells with the most agents in them go first. The others get their turn in a later call."""

_CACHE, _STUDENT, _NEAR, _FORCED, _FALLBACK = map(SOURCES.index, ("cache", "student", "near", "forced", "fallback"))
_AMPLE_QUEUE, _QUESTIONS_FOR_AN_AMPLE_QUEUE = 256, 64  # more would cost the frame, and only push others out
_MAX_WONDERS_PER_CALL = 32


class Sheet:
    """The work in progress, with one entry for each distinct pair of a cell and a mask."""

    def __init__(self, ladder: Ladder, columns: Columns, masks: Masks) -> None:
        self._ladder, self._columns = ladder, columns
        self._actions = tuple(ladder.decision.actions)
        self._texts: list[Any] = []
        numbers, limit = self._locate()
        numbers += 1
        self.groups = group(numbers, limit + 1)
        self._cells = self.groups.keys - 1
        mask_of_entry = (
            np.zeros(len(self._cells), np.intp)
            if masks.of_row is None
            else self._split(masks.of_row, len(masks.table) or 1)
        )
        self._masks = masks.table.take(mask_of_entry, axis=0)
        self._unmasked = bool(masks.table.all()) and len(self._actions) > 1
        self._bad = self._cells < 0
        if any(masks.faults):
            self._bad |= np.array(masks.faults, np.bool_).take(mask_of_entry)
        if self._bad.any():
            self._refuse_bad_rows(masks)
        self.sources = np.full(len(self._cells), _FALLBACK, np.intp)
        self._choices = np.full(len(self._cells), UNKNOWN, np.int8)
        self._answers = np.empty(len(self._cells), object)
        self._student: tuple[Student, Indices, Floats] | None = None
        """The student that answered, its entries, and its probabilities for them."""
        self._first_rows: Indices | None = None

    def allows(self, choices: NDArray[np.uint8]) -> bool:
        """Whether each row may take the action with that index."""
        return bool(self._masks[self.groups.of_row, choices].all())

    def digest(self) -> int:
        """Of each row's cell and mask."""
        parts = self._cells.astype("<i8"), self._masks, self.groups.of_row.astype("<i8")
        return zlib.crc32(b"".join([ascii(self._texts).encode(), *(part.tobytes() for part in parts)]))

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

    def _split(self, mask_of_row: Indices, count: int) -> Indices:
        """Regroups by cell and mask. Returns each entry's mask."""
        pairs = group(self.groups.of_row * count + mask_of_row, len(self._cells) * count)
        self.groups, self._cells = pairs, self._cells.take(pairs.keys // count)
        return pairs.keys % count

    def _refuse_bad_rows(self, masks: Masks) -> None:
        rows = self._bad.take(self.groups.of_row).nonzero()[0]
        cause = masks.faults[0 if masks.of_row is None else masks.of_row[rows[0]]]
        try:
            self._ladder.decision._grid.locate(next(self._columns.states(rows[:1])))
        except StateError as error:
            cause = str(error)
        self._ladder.refuse(StateError(f"row {rows[0]}: {cause}"), times=len(rows))

    def look_up(self) -> None:
        good = (~self._bad).nonzero()[0]
        if not self._texts:
            ladder, cells = self._ladder, self._cells.take(good)
            if ladder.saved:
                for cell in filter(ladder.saved.answers.__contains__, cells.tolist()):
                    ladder.recall(cell)
            if ladder.foreseen:
                for cell in ladder.foreseen.keys() & cells.tolist():
                    ladder.need(cell)
            if ladder.mixed:
                ladder.review_some(cells)
            self._choices[good] = choices = ladder.cache.choices(cells)
            hits = good[choices != UNKNOWN]
            self._answers[hits], self.sources[hits] = ladder.cache.get_many(self._cells.take(hits)), _CACHE
            if forced := self._ladder.decision._forced:
                examples = np.sort(np.fromiter(forced, np.int64, len(forced)))
                self.sources[good[examples.take(examples.searchsorted(cells), mode="clip") == cells]] = _FORCED
            if self._unmasked:
                return
            masks = self._masks[good]
            excluded = (choices != UNKNOWN) & ~masks[np.arange(len(good)), choices]
            good = good[excluded | (masks.sum(axis=1) == 1)]
        for entry in good.tolist():
            self._enter(entry, self._ladder.known(self._cell(entry), self._allowed(entry)))

    def guess(self, decision: Decision) -> None:
        """The student's and the near match's rungs, as `Learner.guess` has them."""
        if (learner := self._ladder.learner) is None:
            return
        entries = self._open()
        if self._texts:
            entries = entries[[self._cell(entry) not in self._ladder.cache.answers for entry in entries.tolist()]]
        elif not self._unmasked:
            entries = entries[self._ladder.cache.choices(self._cells.take(entries)) == UNKNOWN]
        if not len(entries):
            return
        ends = self.groups.sizes.take(entries).cumsum()
        picked = entries.take(
            ends.searchsorted(learner.sampler.picks_among(int(ends[-1]), MAX_PENDING_AUDITS), "right")
        )
        for entry, cell, state in self._questions(picked):
            learner.audit(decision, cell, self._allowed(entry), state)
        wondered = self._ask_student(learner.judge.speaker, entries) if learner.judge.speaker else entries[:0]
        if learner.judge.near_speaks:
            near = self._ask_near(learner.near, entries[self._choices.take(entries) == UNKNOWN])
            wondered = np.concatenate((near, wondered)) if learner.encoding else wondered
        for _, cell, state in self._questions(wondered[-_MAX_WONDERS_PER_CALL:]):
            self._ladder.asker.wonder(decision, cell, state)

    def _ask_student(self, student: Student, entries: Indices) -> Indices:
        """Returns the entries that it answered without being sure, the least sure last."""
        shares = student.guess_many(self._cells.take(entries), None if self._unmasked else self._masks[entries])
        confidence = shares.max(axis=0)
        answers = confidence >= student.threshold
        self._student = student, entries, shares
        self._choices[entries] = np.where(answers, shares.argmax(axis=0), UNKNOWN)
        self.sources[entries[answers]] = _STUDENT
        unsure = (answers & (confidence < student.weights.sure)).nonzero()[0]
        return np.asarray(entries[unsure[np.argsort(-confidence[unsure], kind="stable")]])

    def _ask_near(self, near: Near, entries: Indices) -> Indices:
        """Returns the entries that it answered."""
        if self._texts:
            for entry in entries.tolist():
                self._enter(entry, near.guess(self._cell(entry), self._allowed(entry)))
            return entries.compress(self._choices.take(entries) != UNKNOWN)
        cache, followed = self._ladder.cache, near.neighbours_to_follow(self._cells.take(entries))
        entries, followed = entries[followed >= 0], followed[followed >= 0]
        choices = cache.choices(followed)
        allowed = self._masks[entries, choices]
        entries = entries[allowed]
        self._choices[entries], self.sources[entries] = choices[allowed], _NEAR
        self._answers[entries] = cache.get_many(followed[allowed])
        return entries

    def ask(self, decision: Decision) -> None:
        if not len(missed := self._open()):
            return
        ladder = self._ladder
        most = MAX_QUESTIONS_PER_CALL if len(ladder.asker) < _AMPLE_QUEUE else _QUESTIONS_FOR_AN_AMPLE_QUEUE
        # The queue serves the latest first, so the most wanted go in last.
        missed = missed[np.argsort(self.groups.sizes[missed], kind="stable")[-most:]]
        unsure = [False] * len(missed)
        if ladder.learner and not ladder.learner.judge.speaker and (student := ladder.learner.judge.newest):
            unsure = (student.guess_many(self._cells[missed]).max(axis=0) < student.weights.sure).tolist()
        for (entry, cell, state), teaches in zip(self._questions(missed), unsure, strict=True):
            ladder.asker.want(decision, cell, ladder.mask_to_ask(cell, self._allowed(entry)), state, unsure=teaches)

    def fall_back(self, decision: Decision) -> NDArray[np.str_]:
        """Each row's action."""
        open_entries = self._choices == UNKNOWN
        any_open = open_entries.any()
        if any_open and isinstance(decision.fallback, str):
            masks, usual = self._masks[open_entries], self._actions.index(decision.fallback)
            self._choices[open_entries] = np.where(masks[:, usual], usual, masks.argmax(axis=1))
        actions = text_array(self._actions).take(self._choices).take(self.groups.of_row)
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
        if self._student:
            _, entries, shares = self._student
            answered = self.sources.take(entries) == _STUDENT
            table[entries[answered]] = shares.T[answered]
        table *= self._masks
        return np.asarray(table / table.sum(axis=1, keepdims=True))

    def params(self) -> dict[str, NDArray[np.float64]]:
        if not (defaults := self._ladder.decision._defaults):
            return {}
        rows = [[(answer.params if answer else defaults)[key] for key in defaults] for answer in self._answers.tolist()]
        table = np.array(rows, float).reshape(-1, len(defaults))
        if self._student:
            entries = (self.sources == _STUDENT).nonzero()[0]
            table[entries] = self._student[0].params_many(self._cells.take(entries), self._choices.take(entries)).T
        return dict(zip(defaults, table.T, strict=True))

    def _open(self) -> Indices:
        return np.flatnonzero((self._choices == UNKNOWN) & ~self._bad)

    def _enter(self, entry: int, answer: Answer | None) -> None:
        self._answers[entry] = answer
        self._choices[entry] = self._actions.index(answer.action) if answer else UNKNOWN
        self.sources[entry] = SOURCES.index(answer.source) if answer else _FALLBACK

    def _questions(self, entries: Indices) -> Iterator[tuple[int, Any, dict[str, Any]]]:
        """Each entry with its cell and one of its states."""
        if len(entries):
            self._first_rows = self.groups.first_rows() if self._first_rows is None else self._first_rows
            for entry, state in zip(entries.tolist(), self._columns.states(self._first_rows[entries]), strict=True):
                yield entry, self._cell(entry), state

    def _cell(self, entry: int) -> Any:
        cell = int(self._cells[entry])
        return self._texts[cell] if self._texts else cell

    def _allowed(self, entry: int) -> Allowed:
        if self._unmasked:
            return None
        allowed = tuple(compress(self._actions, self._masks[entry].tolist()))
        return None if len(allowed) == len(self._actions) else allowed


@lru_cache(maxsize=256)
def text_array(texts: tuple[str, ...]) -> NDArray[np.str_]:
    """NumPy copies items of 16 or 32 bytes over twice as fast as those of other sizes."""
    longest = max(map(len, texts))
    return np.array(texts, f"U{4 if longest <= 4 else max(longest, 8)}")
