"""From the values that a rule names to the bins that they stand for, and back."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import groupby
from typing import Any

from tickmind.decision.checks import shown
from tickmind.decision.features import Binned, Category, Flag, Number, Vector
from tickmind.decision.grid import Grid
from tickmind.errors import DefinitionError

Condition = dict[str, tuple[int, ...]]
"""For each of some features, the bins in which it must be."""

_MOST_LISTED = 24


def bins_of(condition: Mapping[str, Any], grid: Grid) -> Condition:
    found = {}
    for key, given in condition.items():
        if key in grid.texts:
            raise DefinitionError(f'feature "{key}" is a Text, which no rule can test')
        if key not in grid.binned:
            raise DefinitionError(f"there is no feature {shown(key)}; expected one of {', '.join(grid.binned)}")
        feature, values = grid.binned[key], given if isinstance(given, list) else [given]
        names = names_of(feature)
        each_value = [_range(feature, v) if isinstance(v, Mapping) else _named(feature, names, v) for v in values]
        if not each_value or not all(each_value):
            wrong = next((value for value, bins in zip(values, each_value, strict=True) if not bins), given)
            raise DefinitionError(f'feature "{key}" takes {_expected(feature)}; got {shown(wrong)}')
        found[key] = tuple(sorted({index for bins in each_value for index in bins}))
    return found


def condition_of(condition: Condition, grid: Grid) -> dict[str, Any]:
    named = {key: _values(grid.binned[key], set(bins)) for key, bins in condition.items()}
    return {key: values[0] if len(values) == 1 else values for key, values in named.items()}


def names_of(feature: Binned) -> dict[Hashable, list[int]]:
    """The bins of each name. A vector's are its lengths, then its directions, and then each pair of the two."""
    if isinstance(feature, Flag):
        return {False: [0], True: [1]}
    if isinstance(feature, Category):
        return {value: [index] for index, value in enumerate(feature.values)}
    names: dict[Hashable, list[int]] = {}
    sectors = feature.sectors if isinstance(feature, Vector) else 1
    for index in range(len(feature.words) * sectors):
        names.setdefault(feature.words[index // sectors], []).append(index)
    if isinstance(feature, Vector) and sectors > 1:
        for sector, direction in enumerate(feature._directions):
            names[direction.removeprefix("to the ")] = list(range(sector, len(feature._phrases), sectors))
        for index, phrase in enumerate(feature._phrases):
            names.setdefault(phrase, []).append(index)
    return names


def _named(feature: Binned, names: dict[Hashable, list[int]], value: object) -> Sequence[int]:
    """Letter case is forgiven, unless it is all that tells two names apart."""
    if isinstance(value, Hashable) and value in names:
        return names[value]
    if not isinstance(value, str):
        return ()
    spellings = [(str(name), bins) for name, bins in names.items()]
    if isinstance(feature, Category | Flag):
        words = feature.words if isinstance(feature, Category) else (feature.no, feature.yes)
        spellings += [(word, [index]) for index, word in enumerate(words)]
    found = {tuple(bins) for spelling, bins in spellings if spelling.strip().casefold() == value.strip().casefold()}
    return found.pop() if len(found) == 1 else ()


def _range(feature: Binned, given: Mapping[Any, Any]) -> Sequence[int]:
    sides = {str(side).lower(): edge for side, edge in given.items()}
    if not isinstance(feature, Number | Vector) or not sides or sides.keys() - {"from", "below"}:
        return ()
    if any(isinstance(edge, bool) or edge not in feature.edges for edge in sides.values()):
        return ()
    first = feature.edges.index(sides["from"]) + 1 if "from" in sides else 0
    last = feature.edges.index(sides["below"]) if "below" in sides else len(feature.edges)
    sectors = feature.sectors if isinstance(feature, Vector) else 1
    return range(first * sectors, (last + 1) * sectors)


def _expected(feature: Binned) -> str:
    if isinstance(feature, Flag):
        return "true or false"
    names = list(names_of(feature))
    if isinstance(feature, Vector):
        names = names[: len(set(feature.words)) + feature.sectors + 1]
    listed = ", ".join(f'"{name}"' if isinstance(name, str) else str(name) for name in names[:_MOST_LISTED])
    listed += ", ..." if len(names) > _MOST_LISTED else ""
    if isinstance(feature, Category) or not feature.edges:
        return listed
    edges = ", ".join(f"{edge:.12g}" for edge in feature.edges[:_MOST_LISTED])
    return f'{listed}, or "below" or "from" one of its edges {edges}'


def _values(feature: Binned, bins: set[int]) -> list[Any]:
    """The designer's own words where there are any, and else ranges."""
    values, left = [], set(bins)
    for name, some in names_of(feature).items():
        if left.intersection(some) and bins.issuperset(some):
            values.append(name)
            left.difference_update(some)
    if isinstance(feature, Number) and (left or not feature._has_own_words or len(values) > 3):
        runs = [[index for _, index in run] for _, run in groupby(enumerate(sorted(bins)), lambda p: p[1] - p[0])]
        return [_span(feature.edges, run[0], run[-1]) or list(feature.words) for run in runs]
    return values


def _span(edges: tuple[float, ...], first: int, last: int) -> dict[str, float]:
    span = ({"from": edges[first - 1]} if first else {}) | ({"below": edges[last]} if last < len(edges) else {})
    return {side: int(edge) if edge.is_integer() else edge for side, edge in span.items()}
