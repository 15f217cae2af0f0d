"""A cohort: the residents of a group who face one decision in one round, with their states and their answers."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd import random_streams
from tickmind.crowd.residents import Moment
from tickmind.crowd.table import Column, Table, gaps
from tickmind.crowd.trigger import Trigger
from tickmind.decision.answer import SOURCES, Source
from tickmind.decision.decision import MAX_ACTIONS, Allowed, Decision
from tickmind.decision.features import Category
from tickmind.decision.grid import Grid
from tickmind.errors import StateError
from tickmind.policy.rules import Rules

NONE = -1
FALLBACK = SOURCES.index("fallback")
LEAST_SHARE = 1e-6
"""Known rates can raise an action that the model has ruled out only from some such floor."""

_BITS = 1 << np.arange(MAX_ACTIONS, dtype=np.int64)

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(eq=False)
class Cohort:
    """Arrays have a row for each resident. Whoever answers fills in `answers`.

    It holds copies, so it can be answered later and on another machine.
    """

    trigger: Trigger
    moment: Moment
    round_number: int
    rows: Indices
    """In the whole crowd."""
    world: Mapping[str, Any]
    columns: Table
    """The features and the profile, and all other columns if a function may read them."""
    world_features: frozenset[str]
    """The features that come from the world."""
    cells: NDArray[np.int64]
    """-1 for a bad state."""
    missing: NDArray[np.uint64]
    """A bit for each feature that has no value. In the cell, such a feature has its first bin."""
    masks: NDArray[np.bool_]
    refused: NDArray[np.bool_]
    personal: bool
    fallback_only: bool
    """The rounds have run out, so no model is asked."""
    variant: Decision | None = None
    """What is asked in place of the trigger's decision: the params of one action, or the actions in other words."""

    def __post_init__(self) -> None:
        count, self.decision = len(self.rows), self.variant or self.trigger.decision
        self.actions = tuple(self.decision.actions)
        self.choices = np.full(count, NONE, np.intp)
        self.sources = np.full(count, FALLBACK, np.intp)
        self.reasons = np.empty(count, object)
        self.models = np.empty(count, object)
        self.params = np.full((count, len(self.decision.params)), np.nan)
        self.is_turned_down = np.zeros(count, np.bool_)
        """In a replay, those whom the record shows to have lost this round."""
        self.weights: Floats | None = None
        """By action: the factors that bring the model's probabilities to known rates."""
        self.shares: Floats | None = None
        """For a survey, the probabilities that each has drawn from."""
        self.has_probabilities = np.ones(count, np.bool_)
        is_ruled = self._apply_rules()
        options = self.masks.sum(axis=1)
        options[True if self.fallback_only else is_ruled] = 0
        has_only_params = len(self.actions) == 1 and bool(self.decision.params)
        if len(forced := (options == 1).nonzero()[0]) and not has_only_params:
            self.set_choices(forced, self.masks[forced].argmax(axis=1), "forced")
        self.needs_model: Indices = ((options > (not has_only_params)) & (self.cells >= 0)).nonzero()[0]
        """The indices of those who need a model."""

    @property
    def answers(self) -> tuple[NDArray[Any], ...]:
        return self.choices, self.sources, self.reasons, self.models, self.params, self.is_turned_down

    @property
    def priority(self) -> tuple[int, int]:
        return self.moment.step, int(self.rows[0])

    @cached_property
    def uniforms(self) -> Floats:
        """Each resident's random number for sampling an action in this round."""
        return random_streams.uniform(
            self.rows, self.moment.seed, self.moment.step, "draw", self.trigger.name, self.round_number
        )

    def part(self, indices: Indices, **changes: Any) -> "Cohort":
        """Some of its residents, with no answers yet."""
        arrays = {name: getattr(self, name)[indices] for name in ("rows", "cells", "missing", "masks", "refused")}
        columns = {name: column[indices] for name, column in self.columns.items()}
        return replace(self, columns=columns, **arrays | changes)

    def set_choices(self, indices: Any, choices: Any, source: Source) -> None:
        self.choices[indices], self.sources[indices] = choices, SOURCES.index(source)

    def draw(self, indices: Indices, shares: Floats, source: Source) -> Indices:
        """Each of those draws an action from their row of probabilities. Returns the choices."""
        if self.weights is not None:
            shares = weighted(shares, self.masks[indices], self.weights)
        if self.shares is not None:
            self.shares[indices] = shares / shares.sum(axis=1, keepdims=True)
        self.set_choices(indices, choices := random_streams.draw(shares, self.uniforms[indices]), source)
        return choices

    def allowed(self, index: int) -> Allowed:
        allowed = tuple(compress(self.actions, self.masks[index].tolist()))
        return None if len(allowed) == len(self.actions) else allowed

    def bins(self, index: int) -> dict[str, int]:
        """By feature. One that has no value gets `NONE`."""
        grid, missing = self.decision._grid, int(self.missing[index])
        found = enumerate(zip(grid.binned, grid.bins(int(self.cells[index])), strict=True))
        return {key: NONE if missing >> place & 1 else number for place, (key, number) in found}

    def states(self, indices: Indices) -> list[dict[str, Any]]:
        """All that is known of each, for a function to read. A gap is `None`."""
        rows = zip(*(plain_values(column[indices]) for column in self.columns.values()), strict=True)
        return [dict(self.world) | dict(zip(self.columns, row, strict=True)) for row in rows]

    def state_error(self) -> tuple[StateError, int] | None:
        """What is wrong with the first bad state, and how many there are."""
        bad = (self.cells < 0).nonzero()[0]
        if len(bad):
            grid, (state,) = self.decision._grid, self.states(bad[:1])
            try:
                grid.locate(grid.sample(0) | {key: value for key, value in state.items() if value is not None})
            except StateError as error:
                return StateError(f"row {self.rows[bad[0]]}: {error}"), len(bad)
        return None

    def hash(self, *more: NDArray[Any]) -> int:
        """A sum over its residents, of all that their questions show apart from memories."""
        about = self.moment.step, self.trigger.name, self.trigger.because, sorted(_coarse(self.world).items())
        profile = [grid and grid.sentences for grid in self.trigger.profile.values()]
        context = self.trigger.shared_context
        hashes = random_streams.random_bits(self.rows, *about, profile, context if context is None else sorted(context))
        values = [_as_numbers(self.columns[name]) for name in self.trigger.profile]
        for part in self.cells, self.missing, mask_bits(self.masks), *values, *more:
            hashes = random_streams.random_bits(hashes ^ part.astype(np.uint64))
        return int(hashes.sum())

    def _apply_rules(self) -> NDArray[np.bool_]:
        """The written ones, since a crowd needs probabilities. Narrows the masks, and returns who is answered."""
        is_ruled = np.zeros(len(self.rows), np.bool_)
        if not self.decision.rules:
            return is_ruled
        rules, whole = Rules(self.decision), ((self.cells >= 0) & (self.missing == 0)).nonzero()[0]
        masks = self.masks[whole]
        chosen = rules.apply_many(self.cells[whole], masks)
        self.masks[whole], is_ruled[whole] = masks, chosen >= 0
        self.set_choices(is_ruled, rules.choices(chosen[chosen >= 0]), "rule")
        for index in ((self.cells >= 0) & (self.missing != 0)).nonzero()[0].tolist():
            is_ruled[index] = self._apply_rules_with_gaps(index)
        return is_ruled

    def _apply_rules_with_gaps(self, index: int) -> bool:
        """A condition on a missing value does not hold."""
        bins, mask = self.bins(index), self.masks[index]
        holding = [(rule.never, self.actions.index(rule.action)) for rule in self.decision._rules if rule.holds(bins)]
        narrowed = mask.copy()
        narrowed[[action for is_never, action in holding if is_never]] = False
        if narrowed.any():
            mask[:] = narrowed
        for is_never, action in holding:
            if not is_never and mask[action]:
                self.set_choices(index, action, "rule")
                return True
        return False


def locate(grid: Grid, columns: Table) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
    """Each row's cell, and its missing features as bits."""
    filled = dict(columns)
    missing = np.zeros(len(next(iter(columns.values()))), np.uint64)
    for place, (key, feature) in enumerate(grid.binned.items()):
        if columns[key].dtype.kind not in "fTO" or (isinstance(feature, Category) and None in feature.values):
            continue
        if (is_missing := gaps(columns[key])).any():
            missing |= is_missing.astype(np.uint64) << np.uint64(place)
            filled[key] = columns[key].astype(object if isinstance(feature, Category) else columns[key].dtype)
            filled[key][is_missing] = feature._sample(0)
    return grid.locate_many(filled), missing


def weighted(shares: Floats, masks: NDArray[np.bool_], weights: Floats) -> Floats:
    return np.asarray(np.maximum(shares, LEAST_SHARE) * masks * weights)


def mask_bits(masks: NDArray[np.bool_]) -> NDArray[np.int64]:
    return np.asarray(masks @ _BITS[: masks.shape[1]])


def plain_values(column: Column) -> list[Any]:
    """With `None` for each gap."""
    if column.dtype.kind in "Mm":  # in nanoseconds, NumPy would give whole numbers
        column = column.astype(f"{column.dtype.kind}8[us]")
    values: list[Any] = column.tolist()
    if column.dtype.kind in "fTO":
        for index in gaps(column).nonzero()[0].tolist():
            values[index] = None
    return values


def _coarse(world: Mapping[str, Any]) -> dict[str, Any]:
    return {key: f"{value:.7g}" if isinstance(value, float) else value for key, value in world.items()}


def _as_numbers(column: Column) -> NDArray[Any]:
    if column.ndim == 1 and column.dtype.kind in "bi":
        return column
    texts = (f"{value:.7g}" if isinstance(value, float) else str(value) for value in column.tolist())
    return np.array([zlib.crc32(text.encode(errors="replace")) for text in texts])
