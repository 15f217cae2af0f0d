"""A decision's features as a prompt speaks of them."""

from typing import NamedTuple

from tickmind.decision.features import Binned, Flag, Number, Vector
from tickmind.decision.grid import Grid


class Variable(NamedTuple):
    """A feature, or else a vector's length or its direction. A set of its values is a mask, with a bit for each."""

    key: str
    name: str
    label: str | None
    words: tuple[str, ...]
    """Of each value."""
    bins: list[range]
    """Of each value."""
    edges: tuple[float, ...] = ()
    """Only a variable whose values are in order has them."""
    is_flag: bool = False

    @property
    def full(self) -> int:
        return (1 << len(self.words)) - 1

    def bins_in(self, mask: int) -> set[int]:
        return {index for value, bins in enumerate(self.bins) if mask >> value & 1 for index in bins}


def variables_of(grid: Grid) -> list[Variable]:
    found = [variable for key, feature in grid.binned.items() for variable in _of_feature(key, feature)]
    return [variable for variable in found if len(variable.words) > 1]


def _of_feature(key: str, feature: Binned) -> list[Variable]:
    name, label = " ".join(key.replace("_", " ").split()), feature.label and " ".join(feature.label.split())
    if isinstance(feature, Vector):
        step, size = feature.sectors, len(feature._phrases)
        rings = [range(start, start + step) for start in range(0, size, step)]
        sectors = [range(start, size, step) for start in range(step)]
        return [
            Variable(key, f"{name} distance", label, _plain(feature.words), rings, feature.edges),
            Variable(key, f"{name} direction", label, _plain(tuple(feature._directions)), sectors),
        ]
    words = _plain((feature.no, feature.yes) if isinstance(feature, Flag) else feature.words)
    bins = [range(index, index + 1) for index in range(len(words))]
    edges = feature.edges if isinstance(feature, Number) else ()
    return [Variable(key, name, label, words, bins, edges, isinstance(feature, Flag))]


def _plain(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(" ".join(each.split()).rstrip(".!") for each in words)
