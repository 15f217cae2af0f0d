"""A resident's situation in words: the world, their profile, and their features."""

from collections.abc import Container, Mapping
from contextlib import suppress
from datetime import datetime, time
from typing import Any

import numpy as np

from tickmind.crowd.cohort import NONE, Cohort
from tickmind.crowd.trigger import profile_line
from tickmind.decision.features import range_in_words
from tickmind.decision.grid import Cell, Grid, subject
from tickmind.decision.rates import situation_cell
from tickmind.errors import StateError

_MAX_VALUE_CHARS = 2000
_UNKNOWN = "not known"


def describe_world(cohort: Cohort) -> str:
    """What the decision has words for is said in them."""
    grid, said = cohort.decision._grid, []
    for key, value in cohort.world.items():
        if key not in cohort.world_features:
            said.append(_world_line(key, value))
        elif value is None:
            said.append(_sentence(grid, key, NONE))
        else:
            said.append(_sentence(grid, key, grid.binned[key]._bin(value)))
    return " ".join(said)


def describe_profile(cohort: Cohort, state: Mapping[str, Any]) -> str:
    return " ".join(_profile_entry(name, grid, state[name])[0] for name, grid in cohort.trigger.profile.items())


def describe_features(cohort: Cohort, index: int, *, skipped: Container[str] = ()) -> str:
    grid = cohort.decision._grid
    return " ".join(_sentence(grid, key, number) for key, number in cohort.bins(index).items() if key not in skipped)


def shared_context(cohort: Cohort) -> tuple[list[str], list[str]]:
    """The keys of the world and the columns of the profile that a shared question shows beside its features."""
    chosen = cohort.trigger.shared_context
    keys = [key for key in cohort.world if key not in cohort.world_features and (chosen is None or key in chosen)]
    return keys, [name for name in cohort.trigger.profile if chosen is None or name in chosen]


def shared_situation(cohort: Cohort, index: int, values: Mapping[str, Any]) -> Cell:
    """`values` are those of the profile's columns. A function's state says no more than the words do."""
    features, keys = cohort.decision._grid.binned, shared_context(cohort)[0]
    state = {key: cohort.world[key] for key in keys}
    said = [_world_line(key, cohort.world[key]) for key in keys]
    for key, number in cohort.bins(index).items():
        state[key] = None if number == NONE else features[key]._sample(number)
    for name, value in values.items():
        line, shown = _profile_entry(name, cohort.trigger.profile[name], value)
        said.append(line)
        if name not in features or cohort.trigger.profile[name] is None:
            state[name] = shown
    return situation_cell(" ".join([*said, describe_features(cohort, index)]), state)


def _sentence(grid: Grid, key: str, number: int) -> str:
    if number == NONE:
        return f"{subject(key, grid.binned[key].label)} is {_UNKNOWN}."
    return grid.sentences[key][number]


def _world_line(key: str, value: object) -> str:
    return f"{subject(key, None)}: {_in_words(value)}."


def _profile_entry(name: str, grid: Grid | None, value: object) -> tuple[str, object]:
    """Its sentence, and a value that tells no more than that."""
    if grid and value is not None:
        with suppress(StateError):  # a value that has no words is shown as it is
            cell = grid.locate({name: value})
            return grid.describe(cell), grid.sample(cell)[name]
    return profile_line(name, _in_words(_rounded(value))), _rounded(value)


def _rounded(value: object) -> object:
    """As a person would say it: a whole number from 100 up, and three digits below that."""
    if not isinstance(value, float) or abs(value) == float("inf"):
        return value
    return round(value) if abs(value) >= 100 or value.is_integer() else float(f"{value:.3g}")


def _in_words(value: object) -> str:
    match value:
        case None:
            return _UNKNOWN
        case bool():
            return "yes" if value else "no"
        case float():
            return (
                np.format_float_positional(value, 6, fractional=False, trim="-") if abs(value) < 1e6 else f"{value:.0f}"
            )
        case datetime():
            return str(value.date()) if value.time() == time() else f"{value:%Y-%m-%d %H:%M}"
        case list() | tuple():
            return ", ".join(map(_in_words, value))[:_MAX_VALUE_CHARS]
    return range_in_words(" ".join(str(value)[:_MAX_VALUE_CHARS].split()).removesuffix(".")) or _UNKNOWN
