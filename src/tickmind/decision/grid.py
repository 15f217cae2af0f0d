"""The cells of a decision: from a state to its cell, and from a cell to words."""

import math
import random
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import mul
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickmind.data_files import WORDING
from tickmind.decision.binning import Bins
from tickmind.decision.checks import shown
from tickmind.decision.features import Binned, Category, Feature, Flag, Number, Text, Vector
from tickmind.errors import DefinitionError, StateError

MAX_FEATURES = 64
MAX_CELLS = 2**62
_MOST_COMPARED_EDGES = 15

State = Mapping[str, Any]
Cell = int | tuple[Any, ...]
"""One integer, with the first feature as its most significant digit. With `Text` features: `(integer, *texts)`."""

_WORDS = WORDING["cell"]


class Grid:
    def __init__(self, features: Mapping[str, Feature]) -> None:
        self.features = features
        self.binned: dict[str, Binned] = {key: f for key, f in features.items() if not isinstance(f, Text)}
        self.texts = {key: feature for key, feature in features.items() if isinstance(feature, Text)}
        self.sentences = {key: [_sentence(key, f, words) for words in f._phrases] for key, f in self.binned.items()}
        self.shape = tuple(map(len, self.sentences.values()))
        self.strides = tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))
        self.size = math.prod(self.shape)
        if self.size > MAX_CELLS:
            raise DefinitionError(f"features make {self.size:.1e} cells, and the limit is {MAX_CELLS:.1e}")
        self._vectors = [key for key, feature in features.items() if isinstance(feature, Vector)]
        offsets = [range(0, size * stride, stride) for size, stride in zip(self.shape, self.strides, strict=True)]
        self.locate: Callable[[State], Cell] = (
            self.locate_plainly if self.texts else self.compile(offsets, "+", None, self.locate_plainly)
        )
        """The cell of a state; raises `StateError` for a bad one."""

    def locate_plainly(self, state: State) -> Cell:
        """What `locate` does, slowly, and with a message for each way in which a state can be bad."""
        cell, texts = 0, []
        for key, feature in self.features.items():
            try:
                value = state[key]
            except KeyError:
                raise StateError(f'the state lacks feature "{key}"') from None
            except (TypeError, IndexError):
                raise StateError(f"a state must be a mapping of features to values; got {shown(state)}") from None
            try:
                if isinstance(feature, Text):
                    texts.append(feature._read(value))
                else:
                    cell = cell * len(self.sentences[key]) + feature._bin(value)
            except StateError as error:
                raise StateError(f'feature "{key}" {error}') from None
        return (cell, *texts) if texts else cell

    def compile(
        self,
        tables: Sequence[Sequence[int]],
        operator: str,
        results: Mapping[int, Any] | None,
        otherwise: Callable[[State], Any],
    ) -> Callable[[State], Any]:
        """The hot path: one expression with no loop, 8x as fast as `locate_plainly`. `otherwise` gets all bad states.

        It takes from each feature's table the number of the state's bin, joins those with the operator, and looks the
        outcome up in `results`. Only our own names stand in the source. Keys and edges reach it as values.
        """
        names: dict[str, Any] = {"bisect": bisect_right, "results": results, "otherwise": otherwise}
        terms = []
        for i, ((key, feature), table) in enumerate(zip(self.binned.items(), tables, strict=True)):
            names[f"key{i}"], names[f"bin{i}"], names[f"table{i}"] = key, feature._bin, list(table)
            if isinstance(feature, Number):
                names[f"edges{i}"], plainly = list(feature.edges), f"table{i}[bin{i}(x)]"
                entry = f"(table{i}[bisect(edges{i}, x)] if x == x else {plainly})"
                if len(feature.edges) <= _MOST_COMPARED_EDGES:
                    names |= {f"edge{i}_{place}": edge for place, edge in enumerate(feature.edges)}
                    names |= {f"entry{i}_{place}": number for place, number in enumerate(table)}
                    entry = _comparisons(i, 0, len(feature.edges), plainly)
                terms.append(f"({entry} if type(x := state[key{i}]) is float or type(x) is int else {plainly})")
            elif isinstance(feature, Category | Flag):
                values = feature.values if isinstance(feature, Category) else (False, True)
                names[f"table{i}"] = dict(zip(values, table, strict=True))
                terms.append(f"table{i}[state[key{i}]]")
            else:
                terms.append(f"table{i}[bin{i}(state[key{i}])]")
        joined = f" {operator} ".join(terms)
        result = joined if results is None else f"results[{joined}]"
        exec(f"def compiled(state):\n try: return {result}\n except Exception: return otherwise(state)", names)
        compiled: Callable[[State], Any] = names["compiled"]
        return compiled

    def locate_many(self, columns: Mapping[str, NDArray[Any]]) -> NDArray[np.int64]:
        """The integer cell of each row, and -1 for a bad row. Not for decisions with `Text`."""
        cells: NDArray[Any] = np.zeros(len(next(iter(columns.values()))), np.int16 if self.size < 2**15 else np.int64)
        bad = []
        for (key, feature), size in zip(self.binned.items(), self.shape, strict=True):
            bins = feature._bins(columns[key])
            if bins is None:
                bins = _bin_each(feature, columns[key])
                bad.append(bins < 0)
            cells *= size
            cells += bins
        for rows in bad:
            cells[rows] = -1
        return cells.astype(np.int64, copy=False)

    def bins(self, cell: Cell) -> list[int]:
        number = cell if isinstance(cell, int) else cell[0]
        return [number // stride % size for stride, size in zip(self.strides, self.shape, strict=True)]

    def bins_many(self, cells: NDArray[np.int64]) -> dict[str, NDArray[np.int64]]:
        axes = zip(self.binned, self.strides, self.shape, strict=True)
        return {key: cells // stride % size for key, stride, size in axes}

    def every_bin(self, key: str) -> range:
        return range(len(self.sentences[key]))

    def cell(self, bins: Iterable[int]) -> int:
        return sum(map(mul, bins, self.strides))

    def describe(self, cell: Cell) -> str:
        """The cell as the model reads it."""
        said = {key: self.sentences[key][index] for key, index in zip(self.binned, self.bins(cell), strict=True)}
        if isinstance(cell, tuple):
            for (key, feature), text in zip(self.texts.items(), cell[1:], strict=True):
                said[key] = _WORDS["text"].format(subject=subject(key, feature.label), text=text)
        return " ".join(said[key] for key in self.features)

    def sample(self, cell: Cell) -> dict[str, Any]:
        """A typical state of the cell."""
        state = {key: f._sample(index) for (key, f), index in zip(self.binned.items(), self.bins(cell), strict=True)}
        return state if isinstance(cell, int) else state | dict(zip(self.texts, cell[1:], strict=True))

    def copy(self, state: State) -> dict[str, Any]:
        """A good state, safe from the game changing it or its vectors later."""
        copied = dict(state) if isinstance(state, Mapping) else {key: state[key] for key in self.features}
        for key in self._vectors:
            copied[key] = tuple(copied[key])
        return copied

    def spread(self, count: int, seed: int = 0) -> list[int]:
        """At most that many cells, always the same, in which each feature's bins come up equally often."""
        if self.size <= count:
            return list(range(self.size))
        shuffle = random.Random(seed).sample
        columns = [shuffle([(row * size + seed % size) // count for row in range(count)], count) for size in self.shape]
        return sorted({self.cell(bins) for bins in zip(*columns, strict=True)})


def _comparisons(feature: int, first: int, last: int, if_nan: str | None = None) -> str:
    """`bisect_right` among those bins, written out, which is faster than its call. NaN ends up in the last bin."""
    if first == last:
        return f"(entry{feature}_{last} if x == x else {if_nan})" if if_nan else f"entry{feature}_{last}"
    middle = (first + last) // 2
    below, above = _comparisons(feature, first, middle), _comparisons(feature, middle + 1, last, if_nan)
    return f"({below} if x < edge{feature}_{middle} else {above})"


def _bin_each(feature: Binned, column: NDArray[Any]) -> Bins:
    bins = np.empty(len(column), np.intp)
    for row, value in enumerate(column.tolist()):
        try:
            bins[row] = feature._bin(value)
        except StateError:
            bins[row] = -1
    return bins


def subject(key: str, label: str | None) -> str:
    """How a sentence about that feature or param begins."""
    name = label or key.replace("_", " ")
    if name.split(" ")[0] in _WORDS["determiners"] or (label and name[0].isupper()):
        return name[0].upper() + name[1:]
    return str(_WORDS["subject"].format(name=name))


def _sentence(key: str, feature: Feature, words: str) -> str:
    if words.endswith((".", "!", "?")):
        return words
    return str(_WORDS["sentence"].format(subject=subject(key, feature.label), words=words))
