"""The five kinds of feature. Each sorts values into bins, and has words for every bin."""

import math
import re
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickmind.data_files import WORDING
from tickmind.decision import checks
from tickmind.decision.binning import Bins, count_edges, match_texts
from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError, StateError

MAX_BINS = 4096
MAX_TEXT_VALUE_CHARS = 20_000

_WORDS = WORDING["cell"]
_COMPASS = _WORDS["compass"]
# On a grid many vectors lie exactly between two sectors. This nudge puts them clockwise, however atan2 rounds.
_HALF_SECTOR = 0.5 + 1e-9
_END = r"(-?(?:inf|\d+(?:\.\d+)?(?:e[-+]\d+)?))"
_RANGE = re.compile(rf"[(\[]{_END}, {_END}[)\]]")


@dataclass(frozen=True, slots=True, init=False)
class Number:
    """A number, sorted into bins that are closed on the left. It takes one word more than edges."""

    edges: tuple[float, ...]
    words: tuple[str, ...]
    label: str | None

    def __init__(self, edges: Iterable[float], words: Iterable[str] | None = None, *, label: str | None = None) -> None:
        rising = _edges(edges)
        if not rising:
            raise DefinitionError("edges must hold at least one number")
        _fill(self, label, edges=rising, words=_words(rising, words))

    @property
    def _phrases(self) -> Sequence[str]:
        return self.words

    @property
    def _has_own_words(self) -> bool:
        return self.words != ranges_in_words(self.edges)

    def _bin(self, value: object) -> int:
        return bisect_right(self.edges, _real(value))

    def _bins(self, column: NDArray[Any]) -> Bins | None:
        if column.ndim != 1 or column.dtype.kind not in "fiu" or np.isnan(column.min()):
            return None
        return count_edges(self.edges, column.astype(np.float64, copy=False))

    def _sample(self, index: int) -> float:
        return _inside(self.edges, index)


@dataclass(frozen=True, slots=True, init=False)
class Category:
    """One of a fixed list of values. A mapping gives each value its words; an `Enum` class works as a list."""

    values: tuple[Hashable, ...]
    words: tuple[str, ...]
    label: str | None
    _index: dict[Hashable, int] = field(repr=False, compare=False)

    def __init__(self, values: Iterable[Hashable] | Mapping[Any, str], *, label: str | None = None) -> None:
        found = checks.items(values.keys() if isinstance(values, Mapping) else values, "values", MAX_BINS)
        given, found = found, tuple(map(plain_value, found))
        if not found or not all(isinstance(value, str | int | Enum | None) for value in found):
            raise DefinitionError(f"values must be one or more texts, whole numbers or enums; got {shown(found)}")
        index = {value: position for position, value in enumerate(found)}
        if len(index) < len(found):
            raise DefinitionError(f"values must differ from each other; got {shown(found)}")
        words = values.values() if isinstance(values, Mapping) else map(_spoken, given)
        _fill(self, label, values=found, words=tuple(checks.text(word, "a value") for word in words), _index=index)

    @property
    def _phrases(self) -> Sequence[str]:
        return self.words

    def _bin(self, value: Any) -> int:
        try:
            return self._index[plain_value(value)]
        except (KeyError, TypeError):
            raise StateError(f"must be one of {shown(list(self.values))}; got {shown(value)}") from None

    def _bins(self, column: NDArray[Any]) -> Bins | None:
        if column.ndim != 1:
            return None
        if column.dtype.kind == "U" and (bins := match_texts(self.values, column)) is not None:
            return bins
        try:
            return np.fromiter(map(self._index.__getitem__, column.tolist()), np.intp, len(column))
        except (KeyError, TypeError):
            return None

    def _sample(self, index: int) -> Hashable:
        return self.values[index]


@dataclass(frozen=True, slots=True, kw_only=True)
class Flag:
    """True or false, with words for each."""

    yes: str
    no: str
    label: str | None = None

    def __post_init__(self) -> None:
        _fill(self, self.label, yes=checks.text(self.yes, "yes"), no=checks.text(self.no, "no"))

    @property
    def _phrases(self) -> Sequence[str]:
        return _whole_if_clause(self.no), _whole_if_clause(self.yes)

    def _bin(self, value: object) -> int:
        if isinstance(value, Real | np.bool_) and value in (0, 1):
            return int(bool(value))
        raise StateError(f"must be true or false; got {shown(value)}")

    def _bins(self, column: NDArray[Any]) -> Bins | None:
        return column.view(np.uint8) if column.ndim == 1 and column.dtype.kind == "b" else None

    def _sample(self, index: int) -> bool:
        return bool(index)


@dataclass(frozen=True, slots=True, init=False)
class Vector:
    """A relative `(dx, dy)` with +y north, binned by its length and by its direction."""

    edges: tuple[float, ...]
    words: tuple[str, ...]
    sectors: int
    label: str | None

    def __init__(
        self,
        edges: Iterable[float] = (),
        words: Iterable[str] | None = None,
        *,
        sectors: int = 8,
        label: str | None = None,
    ) -> None:
        rising = _edges(edges)
        if rising and rising[0] <= 0:
            raise DefinitionError(f"edges are lengths, so they must be above 0; got {shown(list(rising))}")
        if words is None:
            spans = ranges_in_words(rising) if rising else ()
            words = [_WORDS["distance"].format(span=span) for span in spans] or [_WORDS["any_distance"]]
        _fill(self, label, edges=rising, words=_words(rising, words), sectors=checks.count(sectors, "sectors", 1, 64))

    @property
    def _phrases(self) -> Sequence[str]:
        if self.sectors == 1:
            return self.words
        ways, both = self._directions, _WORDS["distance_and_direction"]
        if self.words == (_WORDS["any_distance"],):
            return ways
        return [both.format(distance=word, direction=way) for word in self.words for way in ways]

    @property
    def _directions(self) -> list[str]:
        if len(_COMPASS) % self.sectors:
            return [
                _WORDS["bearing"].format(degrees=round(360 * sector / self.sectors)) for sector in range(self.sectors)
            ]
        return [_WORDS["direction"].format(point=point) for point in _COMPASS[:: len(_COMPASS) // self.sectors]]

    def _bin(self, value: Any) -> int:
        try:
            x, y = value
            x, y = _real(x) + 0.0, _real(y) + 0.0  # adding zero turns -0.0, which atan2 reads as south, into 0.0
        except (TypeError, ValueError):
            raise StateError(f"must be two numbers (dx, dy); got {shown(value)}") from None
        sector = math.floor(math.atan2(x, y) * self.sectors / math.tau + _HALF_SECTOR) % self.sectors
        return bisect_right(self.edges, math.sqrt(x * x + y * y)) * self.sectors + sector

    def _bins(self, column: NDArray[Any]) -> Bins | None:
        if column.shape[1:] != (2,) or column.dtype.kind not in "fiu" or np.isnan(column.min()):
            return None
        x, y = column.T.astype(np.float64) + 0.0
        sector = np.floor(np.arctan2(x, y) * self.sectors / math.tau + _HALF_SECTOR).astype(np.intp) % self.sectors
        with np.errstate(over="ignore"):
            ring = count_edges(self.edges, np.sqrt(x * x + y * y)).astype(np.intp)
        return np.asarray(ring * self.sectors + sector)

    def _sample(self, index: int) -> tuple[float, float]:
        ring, sector = divmod(index, self.sectors)
        length = _inside((0.0, *self.edges), ring + 1)
        angle = math.tau * sector / self.sectors
        # Rounded, since the last bit of a sine differs between platforms, and examples are hashed in this form.
        return length * round(math.sin(angle), 9) + 0.0, length * round(math.cos(angle), 9) + 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Text:
    """Free text, shown to the model as it is and matched exactly."""

    label: str | None = None

    def __post_init__(self) -> None:
        _fill(self, self.label)

    def _read(self, value: object) -> str:
        if not isinstance(value, str) or len(value) > MAX_TEXT_VALUE_CHARS:
            raise StateError(f"must be a text of at most {MAX_TEXT_VALUE_CHARS:,} characters; got {shown(value)}")
        return value.encode(errors="replace").decode()


Binned = Number | Category | Flag | Vector
Feature = Binned | Text


def plain_value(value: Any) -> Any:
    """A category as pandas gives it, as a plain value. A range from `pd.cut` becomes its text, such as "(18, 30]"."""
    if type(value).__name__ == "Interval":
        return str(value)
    if isinstance(value, float) and value != value:
        return None
    return value.item() if isinstance(value, np.generic) else value


def range_in_words(text: str) -> str:
    """Any other text stays as it is."""
    if not (ends := _RANGE.fullmatch(text)):
        return text
    low, high = (f"{float(end):.12g}" for end in ends.groups())
    if low == "-inf":
        return str(_WORDS["below"].format(high=high))
    return str(_WORDS["from_on" if high == "inf" else "between"].format(low=low, high=high))


def _fill(feature: Feature, label: str | None, **fields: object) -> None:
    fields["label"] = None if label is None else checks.text(label, "label")
    for name, value in fields.items():
        object.__setattr__(feature, name, value)


def _edges(edges: object) -> tuple[float, ...]:
    found = tuple(checks.number(edge, "each of the edges") for edge in checks.items(edges, "edges", MAX_BINS - 1))
    if any(low >= high for low, high in pairwise(found)):
        raise DefinitionError(f"edges must rise from left to right; got {shown(list(found))}")
    return found


def _words(edges: tuple[float, ...], words: object) -> tuple[str, ...]:
    if words is None:
        return ranges_in_words(edges)
    found = tuple(checks.text(word, "each of the words") for word in checks.items(words, "words", MAX_BINS))
    if len(found) != len(edges) + 1:
        noun = "edge needs" if len(edges) == 1 else "edges need"
        raise DefinitionError(f"{len(edges)} {noun} {len(edges) + 1} words; got {len(found)}: {shown(list(found))}")
    return found


def ranges_in_words(edges: tuple[float, ...]) -> tuple[str, ...]:
    marks = [f"{edge:.12g}" for edge in edges]
    inner = (_WORDS["between"].format(low=low, high=high) for low, high in pairwise(marks))
    return _WORDS["below"].format(high=marks[0]), *inner, _WORDS["from_on"].format(low=marks[-1])


def _spoken(value: object) -> str:
    if isinstance(value, Enum):
        return value.name.lower().replace("_", " ")
    plain = plain_value(value)
    if isinstance(plain, str) and not isinstance(value, str):
        return range_in_words(plain)
    return str(_WORDS["no_value"] if plain is None else plain)


def _whole_if_clause(words: str) -> str:
    """A flag's words are as often a clause ("you have the key") as a quality ("locked")."""
    first, _, rest = words.partition(" ")
    if rest and (first.istitle() or first in _WORDS["clause_openings"]):
        return words[0].upper() + words[1:] + ("" if words.endswith((".", "!", "?")) else ".")
    return words


def _real(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, float | int | Real) or value != value:
        raise StateError(f"must be a number; got {shown(value)}")
    try:
        return float(value)
    except OverflowError:
        return -math.inf if value < 0 else math.inf


def _inside(edges: tuple[float, ...], index: int) -> float:
    """A value in that bin: its middle, or for an open bin half a neighbour's width past the edge."""
    if 0 < index < len(edges):
        middle = edges[index - 1] / 2 + edges[index] / 2
        return middle if edges[index - 1] <= middle < edges[index] else edges[index - 1]
    if index == 0:
        width = edges[1] - edges[0] if len(edges) > 1 else abs(edges[0]) or 1.0
        return min(edges[0] - width / 2, math.nextafter(edges[0], -math.inf))
    return edges[-1] + (edges[-1] - edges[-2] if len(edges) > 1 else abs(edges[-1]) or 1.0) / 2
