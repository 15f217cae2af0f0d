"""The stages of a lookup, on arrays. They must agree with `Lookup.answer` called row by row."""

import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickmind.decision.answer import SOURCES, Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.distill.audit_sampler import AuditSampler
from tickmind.distill.coverage import Coverage
from tickmind.distill.distiller import MAX_PENDING_AUDITS
from tickmind.errors import StateError
from tickmind.lookup.cache import UNKNOWN
from tickmind.lookup.columns import Columns, Indices, Masks, group, read_masks
from tickmind.lookup.lookup import Lookup
from tickmind.policy.encoding import Floats
from tickmind.policy.student import Student, have_favourites

_RULE, _FORCED, _CACHE = map(SOURCES.index, ("rule", "forced", "cache"))
_STUDENT, _NEAR, _GUESS, _FALLBACK = map(SOURCES.index, ("student", "near", "guess", "fallback"))
_REFRESHES_PER_CALL = _BACKGROUND_PER_CALL = 32  # looking at each of a crowd's cells would cost the frame

Call = tuple[Any, Allowed, Mapping[str, Any]]
"""A cell, a mask, and one of the states in that cell."""


class BatchLookup:
    """It has one entry for each distinct pair of a cell and a mask."""

    def __init__(self, lookup: Lookup, given: Mapping[str, Any], allowed: Any) -> None:
        try:
            columns = Columns(given, lookup.decision.features)
            masks = read_masks(lookup.decision, allowed, columns.length)
        except StateError as error:  # with no rows to speak of, there is nothing to fall back on
            raise StateError(f"{lookup.decision.name}: {error}") from None
        self._lookup, self._columns = lookup, columns
        self._actions = tuple(lookup.decision.actions)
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
        self._students: dict[int, tuple[Student, Indices, Floats]] = {}
        """By source: the student that was asked, its entries, and its probabilities for them."""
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
        grid, columns = self._lookup.decision._grid, self._columns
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
            self._lookup.decision._grid.locate(next(self._columns.states(rows[:1])))
        except StateError as error:
            cause = str(error)
        self._lookup.refuse(StateError(f"row {rows[0]}: {cause}"), times=len(rows))

    def find_known(self) -> list[tuple[Any, Allowed]]:
        """The exact stages. Returns some of the cells and masks in use, in case their answers are provisional."""
        lookup, entries, in_use = self._lookup, (~self._bad).nonzero()[0], list[tuple[Any, Allowed]]()
        if lookup.rules.all:
            entries = self._apply_rules(entries)
        if not self._texts:
            cells = self._cells.take(entries)
            if lookup.saved:
                for cell in filter(lookup.saved.answers.__contains__, cells.tolist()):
                    lookup.recall(cell)
            if lookup.foreseen:
                for cell in lookup.foreseen.keys() & cells.tolist():
                    lookup.note_use(cell)
            if lookup.has_provisional:
                stride = len(cells) // _REFRESHES_PER_CALL + 1
                lookup.refresh_turn += 1
                in_use = [(cell, None) for cell in cells[lookup.refresh_turn % stride :: stride].tolist()]
            entries = self._find_cached(entries, cells)
        for entry in entries.tolist():
            cell, allowed = self._cell(entry), self._allowed(entry)
            self._enter(entry, lookup.known(cell, allowed))
            in_use.append((cell, allowed))
        return in_use

    def _apply_rules(self, entries: Indices) -> Indices:
        """Narrows their masks. Returns the entries that no rule answers."""
        rules, cells, masks = self._lookup.rules, self._cells.take(entries), self._masks[entries]
        if self._texts:
            cells = np.array([self._texts[cell][0] for cell in cells.tolist()], np.int64)
        chosen = rules.apply_many(cells, masks)
        if rules.forbids:
            self._masks[entries] = masks
            self._unmasked &= bool(masks.all())
        for place in np.flatnonzero(np.bincount(chosen + 1)[1:]).tolist():
            rule, ruled = rules.all[place], entries[chosen == place]
            self._answers[ruled], self.sources[ruled] = rules.answer_of(rule), _RULE
            self._choices[ruled] = self._actions.index(rule.action)
        return np.asarray(entries[chosen < 0])

    def _find_cached(self, entries: Indices, cells: NDArray[np.int64]) -> Indices:
        """Returns the entries whose masks make a difference, which must be looked up one by one."""
        cache = self._lookup.cache
        self._choices[entries] = choices = cache.choices(cells)
        hits = entries[choices != UNKNOWN]
        self._answers[hits], self.sources[hits] = cache.get_many(self._cells.take(hits)), _CACHE
        if forced := self._lookup.decision._forced:
            examples = np.sort(np.fromiter(forced, np.int64, len(forced)))
            self.sources[entries[examples.take(examples.searchsorted(cells), mode="clip") == cells]] = _FORCED
        if self._unmasked:
            return entries[:0]
        masks = self._masks[entries]
        excluded = (choices != UNKNOWN) & ~masks[np.arange(len(entries)), choices]
        return np.asarray(entries[excluded | (masks.sum(axis=1) == 1)])

    def calls(self) -> Iterator[Call]:
        """One for each entry with a good state."""
        return self._calls((~self._bad).nonzero()[0])

    def uncached(self) -> Indices:
        """The entries that the stages which guess may answer."""
        entries, cache = self._open(), self._lookup.cache
        if self._texts:
            return entries[[self._cell(entry) not in cache.answers for entry in entries.tolist()]]
        return entries if self._unmasked else entries[cache.choices(self._cells.take(entries)) == UNKNOWN]

    def pick_audits(self, entries: Indices, sampler: AuditSampler) -> Iterator[Call]:
        """Each row has the same chance."""
        ends = self.groups.sizes.take(entries).cumsum()
        rows = sampler.picks_among(int(ends[-1]), MAX_PENDING_AUDITS)
        return self._calls(entries.take(ends.searchsorted(rows, "right")))

    def guess(self, entries: Indices) -> Iterator[Call]:
        """The student and the near match. Returns the calls whose own answers would teach the student most."""
        student, distiller = self._lookup.student, self._lookup.distiller
        teaching = self._ask_student(student, entries) if student else entries[:0]
        if distiller and distiller.validator.near_is_admitted:
            near = self._ask_near(entries[self._choices.take(entries) == UNKNOWN], distiller.training.coverage)
            if distiller.encoding:
                teaching = np.concatenate((near, teaching))
        return self._calls(teaching[-_BACKGROUND_PER_CALL:])

    def _ask_student(self, student: Student, entries: Indices) -> Indices:
        """Returns the entries that it answered without being sure, the least sure last."""
        shares = student.guess_many(self._cells.take(entries), None if self._unmasked else self._masks[entries])
        confidence = shares.max(axis=0)
        answers = confidence >= student.threshold
        self._students[_STUDENT] = student, entries, shares
        self._choices[entries] = np.where(answers, shares.argmax(axis=0), UNKNOWN)
        self.sources[entries[answers]] = _STUDENT
        sure = np.inf if student is self._lookup.baked_student else student.weights.sure
        unsure = (answers & (confidence < sure)).nonzero()[0]
        return np.asarray(entries[unsure[np.argsort(-confidence[unsure], kind="stable")]])

    def _ask_near(self, entries: Indices, coverage: Coverage) -> Indices:
        """Returns the entries that it answered."""
        near = self._lookup.near
        if self._texts:
            for entry in entries.tolist():
                self._enter(entry, self._lookup.near_match(self._cell(entry), self._allowed(entry)))
            return entries.compress(self._choices.take(entries) != UNKNOWN)
        cache, followed = self._lookup.cache, near.neighbours_to_follow(self._cells.take(entries))
        entries, followed = entries[followed >= 0], followed[followed >= 0]
        choices = cache.choices(followed)
        allowed = self._masks[entries, choices] & coverage.supports_many(self._cells.take(entries), choices)
        entries = entries[allowed]
        self._choices[entries], self.sources[entries] = choices[allowed], _NEAR
        self._answers[entries] = cache.get_many(followed[allowed])
        return entries

    def misses(self, most: int) -> Iterator[tuple[Call, bool]]:
        """Those with the most rows, the very most last, each with whether the candidate student is unsure of it."""
        if not len(missed := self._open()):
            return iter(())
        missed = missed[np.argsort(self.groups.sizes[missed], kind="stable")[-most:]]
        unsure, distiller = [False] * len(missed), self._lookup.distiller
        if distiller and not distiller.validator.student and (candidate := distiller.validator.candidate):
            unsure = (candidate.guess_many(self._cells[missed]).max(axis=0) < candidate.weights.sure).tolist()
        return zip(self._calls(missed), unsure, strict=True)

    def ask_guesser(self, guesser: Student, entries: Indices) -> None:
        """The unproven student. It comes after `misses`, since its calls still count among those."""
        if len(entries := entries[self._choices.take(entries) == UNKNOWN]):
            masks = None if self._unmasked else self._masks[entries]
            shares = guesser.guess_many(self._cells.take(entries), masks)
            answers = have_favourites(shares, masks)
            self._students[_GUESS] = guesser, entries, shares
            self._choices[entries] = np.where(answers, shares.argmax(axis=0), UNKNOWN)
            self.sources[entries[answers]] = _GUESS

    def fall_back(self, decision: Decision) -> NDArray[np.str_]:
        """The last stage. Returns each row's action, and counts the sources."""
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
                self._lookup.fall_back(decision, state, self._allowed(entry), state_is_bad=self._bad[entry]).action
                for entry, state in zip(entries, self._columns.states(rows), strict=True)
            ]
        for source, count in zip(SOURCES, np.bincount(self.sources, self.groups.sizes).tolist(), strict=False):
            self._lookup.counts[source] += int(count)
        return actions

    def probabilities(self) -> NDArray[np.float64]:
        table = np.full(self._masks.shape, np.nan)
        answer: Answer | None
        for entry, answer in enumerate(self._answers.tolist()):
            if answer and answer.probabilities is not None:
                table[entry] = [answer.probabilities.get(action, 0.0) for action in self._actions]
        for source, (_, entries, shares) in self._students.items():
            answered = self.sources.take(entries) == source
            table[entries[answered]] = shares.T[answered]
        table *= self._masks
        return np.asarray(table / table.sum(axis=1, keepdims=True))

    def params(self) -> dict[str, NDArray[np.float64]]:
        if not (defaults := self._lookup.decision._defaults):
            return {}
        rows = [[(answer.params if answer else defaults)[key] for key in defaults] for answer in self._answers.tolist()]
        table = np.array(rows, float).reshape(-1, len(defaults))
        for source, (student, _, _) in self._students.items():
            entries = (self.sources == source).nonzero()[0]
            table[entries] = student.params_many(self._cells.take(entries), self._choices.take(entries)).T
        return dict(zip(defaults, table.T, strict=True))

    def _open(self) -> Indices:
        return np.flatnonzero((self._choices == UNKNOWN) & ~self._bad)

    def _enter(self, entry: int, answer: Answer | None) -> None:
        self._answers[entry] = answer
        self._choices[entry] = self._actions.index(answer.action) if answer else UNKNOWN
        self.sources[entry] = SOURCES.index(answer.source) if answer else _FALLBACK

    def _calls(self, entries: Indices) -> Iterator[Call]:
        if len(entries):
            self._first_rows = self.groups.first_rows() if self._first_rows is None else self._first_rows
            for entry, state in zip(entries.tolist(), self._columns.states(self._first_rows[entries]), strict=True):
                yield self._cell(entry), self._allowed(entry), state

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
