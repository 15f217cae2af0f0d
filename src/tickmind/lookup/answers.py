"""What `decide_many` returns."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tickmind.decision.answer import SOURCES
from tickmind.lookup.batch import BatchLookup, text_array


class Answers:
    """One answer a row, as arrays."""

    def __init__(self, actions: NDArray[np.str_], batch: BatchLookup) -> None:
        self.actions = actions
        """Each row's action id."""
        self._batch = batch

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        return f"Answers(actions={self.actions!r})"

    @cached_property
    def sources(self) -> NDArray[np.str_]:
        return text_array(SOURCES).take(self._batch.sources).take(self._batch.groups.of_row)

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        """Rows by actions in declared order: 0 for an action that is not allowed, and a row of NaN where unknown."""
        return self._batch.probabilities().take(self._batch.groups.of_row, axis=0)

    @cached_property
    def params(self) -> Mapping[str, NDArray[np.float64]]:
        """Each param's value in each row."""
        return {key: values.take(self._batch.groups.of_row) for key, values in self._batch.params().items()}
