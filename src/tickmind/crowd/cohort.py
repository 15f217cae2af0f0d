"""A cohort: the residents of a group who face one decision in one round, with their states and their answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd import random_streams
from tickmind.crowd.residents import Moment
from tickmind.crowd.table import Table
from tickmind.crowd.trigger import Trigger
from tickmind.decision.answer import SOURCES, Source
from tickmind.decision.decision import Allowed
from tickmind.errors import StateError
from tickmind.policy.rules import Rules

NONE = -1
FALLBACK = SOURCES.index("fallback")


@dataclass(eq=False)
class Cohort:
    """Arrays have a row for each resident. Whoever answers fills in `choices`, `sources`, `reasons` and `models`.

    It holds copies, so it can be answered later and on another machine.
    """

    trigger: Trigger
    moment: Moment
    round_number: int
    rows: NDArray[np.intp]
    """In the whole crowd."""
    world: Mapping[str, Any]
    columns: Table
    """The features, and all other columns if a prompt or a function may read them."""
    world_features: frozenset[str]
    """The features that come from the world."""
    cells: NDArray[np.int64]
    """-1 for a bad state."""
    masks: NDArray[np.bool_]
    refused: NDArray[np.bool_]
    personal: bool
    fallback_only: bool
    """The rounds have run out, so no model is asked."""

    def __post_init__(self) -> None:
        count = len(self.rows)
        self.actions = tuple(self.trigger.decision.actions)
        self.choices = np.full(count, NONE, np.intp)
        self.sources = np.full(count, FALLBACK, np.intp)
        self.reasons = np.empty(count, object)
        self.models = np.empty(count, object)
        is_ruled = self._apply_rules()
        options = self.masks.sum(axis=1) * (not self.fallback_only) * ~is_ruled
        forced = (options == 1).nonzero()[0]
        if len(forced):
            self.set_choices(forced, self.masks[forced].argmax(axis=1), "forced")
        self.needs_model: NDArray[np.intp] = ((options > 1) & (self.cells >= 0)).nonzero()[0]
        """The indices of those who need a model."""

    @property
    def answers(self) -> tuple[NDArray[Any], ...]:
        return self.choices, self.sources, self.reasons, self.models

    @property
    def priority(self) -> tuple[int, int]:
        return self.moment.step, int(self.rows[0])

    @cached_property
    def uniforms(self) -> NDArray[np.float64]:
        """Each resident's random number for sampling an action in this round."""
        return random_streams.uniform(
            self.rows, self.moment.seed, self.moment.step, "draw", self.trigger.name, self.round_number
        )

    def set_choices(self, indices: Any, choices: Any, source: Source) -> None:
        self.choices[indices], self.sources[indices] = choices, SOURCES.index(source)

    def allowed(self, index: int) -> Allowed:
        allowed = tuple(compress(self.actions, self.masks[index].tolist()))
        return None if len(allowed) == len(self.actions) else allowed

    def states(self, indices: NDArray[np.intp]) -> list[dict[str, Any]]:
        """All that is known of each, for a function to read."""
        rows = zip(*(column[indices].tolist() for column in self.columns.values()), strict=True)
        return [dict(self.world) | dict(zip(self.columns, row, strict=True)) for row in rows]

    def state_error(self) -> tuple[StateError, int] | None:
        """What is wrong with the first bad state, and how many there are."""
        bad = (self.cells < 0).nonzero()[0]
        if len(bad):
            try:
                self.trigger.decision._grid.locate(self.states(bad[:1])[0])
            except StateError as error:
                return StateError(f"row {self.rows[bad[0]]}: {error}"), len(bad)
        return None

    def _apply_rules(self) -> NDArray[np.bool_]:
        """The written ones, since a crowd needs probabilities. Narrows the masks, and returns who is answered."""
        is_ruled = np.zeros(len(self.rows), np.bool_)
        if self.trigger.decision.rules:
            rules, good = Rules(self.trigger.decision), (self.cells >= 0).nonzero()[0]
            masks = self.masks[good]
            chosen = rules.apply_many(self.cells[good], masks)
            self.masks[good], is_ruled[good] = masks, chosen >= 0
            self.set_choices(is_ruled, rules.choices(chosen[chosen >= 0]), "rule")
        return is_ruled
