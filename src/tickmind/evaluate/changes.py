"""What an edit of a decision has changed in its behaviour, in words."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickmind.decision.conditions import condition_of
from tickmind.decision.decision import Decision
from tickmind.decision.features import Binned, Category, Number
from tickmind.decision.grid import Grid
from tickmind.decision.rule import in_words
from tickmind.errors import DefinitionError
from tickmind.policy.rules import Rules

_MOST_CELLS, _MOST_LINES = 200_000, 20

Bins = dict[str, NDArray[np.int64]]


def changes(old: Decision, old_rules: Rules, new: Decision, new_rules: Rules) -> list[str]:
    """A line for each kind of change, the widest first. Shares are of the states that both can have."""
    grid = Grid(_shared_features(old, new))
    if grid.size <= _MOST_CELLS:
        bins = grid.bins_many(np.arange(grid.size))
    else:
        bins = grid.bins_many(np.random.default_rng(0).integers(grid.size, size=_MOST_CELLS))
    before, old_causes = _behaviour(old_rules, old, _cells_of(old, grid, bins))
    after, new_causes = _behaviour(new_rules, new, _cells_of(new, grid, bins))
    changed = before != after
    kinds = set(zip(before[changed], after[changed], old_causes[changed], new_causes[changed], strict=True))
    groups = []
    for was, is_now, old_cause, new_cause in kinds:
        is_alike = (before == was) & (after == is_now)
        rows = is_alike & (old_causes == old_cause) & (new_causes == new_cause)
        # The rules that are involved only matter where the change has no simpler description.
        rows = is_alike if (is_alike == _bounds(grid, bins, is_alike)[1]).all() else rows
        where, within = _bounds(grid, bins, rows)
        if is_alike[within].all():
            place = f"when {where}" if where else "everywhere"
        else:
            place = f"in some states where {where}" if where else "in some states"
        groups.append((float(rows.mean()), f"{is_now} instead of {was}, {place}"))
    lines = [f"{text} ({share:.1%} of states)" for share, text in sorted(set(groups), reverse=True)]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} smaller changes"]
    if old._prompt_key != new._prompt_key and new_rules.open_share() and old_rules.open_share():
        lines.append("the words have changed, so the model may judge differently where no rule answers")
    return [*_of_the_definition(old, new), *lines]


def _of_the_definition(old: Decision, new: Decision) -> list[str]:
    lines = []
    for kind, earlier, later in ("feature", old.features, new.features), ("action", old.actions, new.actions):
        lines += [f'the {kind} "{key}" is new' for key in later if key not in earlier]
        lines += [f'the {kind} "{key}" is gone' for key in earlier if key not in later]
    for key, feature in new.features.items():
        if isinstance(feature, Category) and isinstance(was := old.features.get(key), Category):
            lines += [f"{key} can now be {value}" for value in feature.values if value not in was.values]
            lines += [f"{key} can no longer be {value}" for value in was.values if value not in feature.values]
    if old.fallback != new.fallback:
        lines.append(f"the fallback is {new.fallback} instead of {old.fallback}")
    return lines


def _shared_features(old: Decision, new: Decision) -> dict[str, Binned]:
    """Their bins are fine enough for both."""
    shared = dict(old._grid.binned | new._grid.binned)
    for key, feature in new._grid.binned.items():
        was = old._grid.binned.get(key, feature)
        if type(was) is not type(feature):
            raise DefinitionError(f'feature "{key}" has changed its type, so the two cannot be compared')
        if isinstance(was, Number) and isinstance(feature, Number) and not set(was.edges) <= set(feature.edges):
            shared[key] = Number(sorted({*was.edges, *feature.edges}))
        elif isinstance(was, Category) and isinstance(feature, Category):
            if not (values := [value for value in feature.values if value in was.values]):
                raise DefinitionError(f'feature "{key}" has none of its old values, so the two cannot be compared')
            shared[key] = Category(values)
    return shared


def _cells_of(decision: Decision, shared: Grid, bins: Bins) -> NDArray[np.int64]:
    """Its own cell for each state of the shared grid."""
    cells = np.zeros(len(next(iter(bins.values()))), np.int64)
    for (key, feature), stride in zip(decision._grid.binned.items(), decision._grid.strides, strict=True):
        own_bins = [feature._bin(shared.binned[key]._sample(index)) for index in shared.every_bin(key)]
        cells += stride * np.take(own_bins, bins[key])
    return cells


def _behaviour(rules: Rules, decision: Decision, cells: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """For each cell: what is done, and the place of the rule that says so."""
    actions = list(decision.actions)
    masks = np.ones((len(cells), len(actions)), np.bool_)
    causes = rules.apply_many(cells, masks)
    done = np.array([*(rule.action for rule in rules.all), ""], object)[causes]
    for mask in np.unique(masks[causes < 0], axis=0):
        left, forbidden = np.compress(mask, actions), ", ".join(np.compress(~mask, actions))
        choice = f"the model's choice{f' (never {forbidden})' * bool(forbidden)}"
        done[(causes < 0) & (masks == mask).all(axis=1)] = left[0] if len(left) == 1 else choice
    examples = [cell for cell in decision._forced if isinstance(cell, int)]
    for row in np.flatnonzero((causes < 0) & np.isin(cells, examples)):
        done[row] = decision._forced[int(cells[row])].action
    return done, causes


def _bounds(grid: Grid, bins: Bins, rows: NDArray[np.bool_]) -> tuple[str, NDArray[np.bool_]]:
    """The narrowest condition that all of those rows meet, in words, and the rows that meet it."""
    condition = {key: tuple(np.unique(column[rows]).tolist()) for key, column in bins.items()}
    condition = {key: some for key, some in condition.items() if len(some) < len(grid.every_bin(key))}
    within = np.ones(len(rows), np.bool_)
    for key, some in condition.items():
        within &= np.isin(bins[key], some)
    return in_words(condition_of(condition, grid)), within
