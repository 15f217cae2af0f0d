"""One decision for many agents at once."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from tickmind.decision.answer import SOURCES
from tickmind.decision.decision import Decision
from tickmind.errors import StateError
from tickmind.lookup.columns import Columns, read_masks
from tickmind.lookup.ladder import Ladder
from tickmind.lookup.sheet import Sheet, text_array


class Answers:
    """One answer a row, as arrays."""

    def __init__(self, actions: NDArray[np.str_], sheet: Sheet) -> None:
        self.actions = actions
        """Each row's action id."""
        self._sheet = sheet

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        return f"Answers(actions={self.actions!r})"

    @cached_property
    def sources(self) -> NDArray[np.str_]:
        return text_array(SOURCES).take(self._sheet.sources).take(self._sheet.groups.of_row)

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        """Rows by actions in declared order: 0 for an action that is not allowed, and a row of NaN where unknown."""
        return self._sheet.probabilities().take(self._sheet.groups.of_row, axis=0)

    @cached_property
    def params(self) -> Mapping[str, NDArray[np.float64]]:
        """Each param's value in each row."""
        return {key: values.take(self._sheet.groups.of_row) for key, values in self._sheet.params().items()}


class Table(Struct):
    """Answers as a recording has them: the bytes of a column each."""

    actions: bytes
    sources: bytes
    probabilities: bytes
    params: dict[str, bytes]


def lay_out(ladder: Ladder, decision: Decision, given: Mapping[str, Any], allowed: Any) -> Sheet:
    try:
        columns = Columns(given, decision.features)
        masks = read_masks(decision, allowed, columns.length)
    except StateError as error:  # with no rows to speak of, there is nothing to fall back on
        raise StateError(f"{decision.name}: {error}") from None
    return Sheet(ladder, columns, masks)


def climb(ladder: Ladder, decision: Decision, sheet: Sheet) -> Answers:
    sheet.look_up()
    sheet.guess(decision)
    sheet.ask(decision)
    actions = sheet.fall_back(decision)
    for source, count in zip(SOURCES, np.bincount(sheet.sources, sheet.groups.sizes).tolist(), strict=False):
        ladder.counts[source] += int(count)
    return Answers(actions, sheet)


def to_table(decision: Decision, answers: Answers) -> Table:
    actions = np.sum(
        [index * (answers.actions == action) for index, action in enumerate(decision.actions)], 0, np.uint8
    )
    sources = answers._sheet.sources.astype(np.uint8).take(answers._sheet.groups.of_row)
    params = {key: values.astype("<f8").tobytes() for key, values in answers.params.items()}
    return Table(actions.tobytes(), sources.tobytes(), answers.probabilities.astype("<f8").tobytes(), params)


def from_table(decision: Decision, sheet: Sheet, table: Table) -> Answers:
    rows = len(sheet.groups.of_row)
    answers = Answers(text_array(tuple(decision.actions)).take(np.frombuffer(table.actions, np.uint8, rows)), sheet)
    answers.sources = text_array(SOURCES).take(np.frombuffer(table.sources, np.uint8, rows))
    answers.probabilities = np.frombuffer(table.probabilities, "<f8").reshape(rows, len(decision.actions)).copy()
    answers.params = {key: np.frombuffer(table.params[key], "<f8", rows).copy() for key in decision.params}
    return answers
