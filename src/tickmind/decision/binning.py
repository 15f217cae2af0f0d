"""Sorting whole columns into bins, in the ways that measured fastest."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bins = NDArray[np.integer[Any]]

_CHUNK_BYTES = 80_000  # a larger temporary comes fresh from the system each time, which costs more than the work


def count_edges(edges: Sequence[float], values: NDArray[np.float64]) -> Bins:
    """A sum of comparisons is several times as fast as `searchsorted` until there are dozens of edges."""
    if len(edges) > 48:
        return np.searchsorted(edges, values, side="right")
    bins = np.zeros(len(values), np.uint8)
    for edge in edges:
        bins += (values >= edge).view(np.uint8)
    return bins


def match_texts(values: tuple[Hashable, ...], column: NDArray[np.str_]) -> Bins | None:
    """Each text's index in `values`, or `None` if this shortcut does not apply or a text is not among them.

    It guesses from one letter that tells the values apart, and then checks every byte.
    """
    if (key := _telling_letter(values, column.dtype)) is None:
        return None
    position, by_letter, spellings = key
    column = np.ascontiguousarray(column)
    bins = by_letter.take(column.view(np.uint32).reshape(len(column), -1)[:, position], mode="clip")
    words, step = column.view(spellings.dtype).reshape(len(column), -1), _CHUNK_BYTES // column.itemsize + 1
    for start in range(0, len(column), step):
        if not (spellings.take(bins[start : start + step], axis=0) == words[start : start + step]).all():
            return None
    return bins


@lru_cache(maxsize=256)
def _telling_letter(values: tuple[Hashable, ...], kind: np.dtype[np.str_]) -> tuple[int, Bins, Bins] | None:
    """The letter's position, the value that each letter there stands for, and all values as machine words."""
    if not all(type(value) is str and len(value) <= kind.itemsize // 4 for value in values):
        return None
    texts = np.array(values, kind)
    for position, letters in enumerate(texts.view(np.uint32).reshape(len(values), -1).T):
        if len(set(letters.tolist())) == len(values):
            by_letter = np.zeros(int(letters.max()) + 1, np.int16)
            by_letter[letters] = np.arange(len(values))
            return position, by_letter, texts.view("u4" if kind.itemsize % 8 else "u8").reshape(len(values), -1)
    return None
