"""Passages, found by their words with SQLite's FTS5, and by their meaning where they have been embedded."""

import re
import sqlite3
from collections.abc import Iterable
from itertools import islice

import numpy as np

from tickmind.data_files import PATTERNS, THRESHOLDS, pattern
from tickmind.search.embedder import Embedder, Vectors
from tickmind.search.jobs import Passage

_TUNED = THRESHOLDS["search"]
_MAX_TERMS = 64
_UNSPACED_RUN = pattern("search", "unspaced_run")
_TERM = pattern("search", "term")
_COMMON = frozenset(PATTERNS["search"]["common_words"])


class Index:
    def __init__(self, *, keeps_vectors: bool) -> None:
        """What players have said is not to be kept on disk."""
        self.passages: list[Passage] = []
        self._keeps_vectors = keeps_vectors
        self._sql = sqlite3.connect(":memory:")
        self._sql.execute(PATTERNS["search"]["table"])
        self._vectors: Vectors = np.zeros((0, 0), np.float32)
        self._unembedded: dict[int, None] = {}

    def __del__(self) -> None:
        self._sql.close()

    @property
    def unembedded(self) -> int:
        return len(self._unembedded)

    def extend(self, passages: Iterable[Passage]) -> None:
        start = len(self.passages)
        self.passages += passages
        rows = range(start, len(self.passages))
        texts = ((row, _spaced(self.passages[row].searched)) for row in rows)
        self._sql.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", texts)
        self._unembedded |= dict.fromkeys(rows)

    def embed_more(self, embedder: Embedder, most: int) -> None:
        self._embed(embedder, list(islice(self._unembedded, most)))

    def scores(self, query: str, embedder: Embedder | None) -> Vectors:
        """For each passage. From about 0.3, it is on the query's topic."""
        by_words = self._by_words(query)
        scores = np.zeros(len(self.passages), np.float32)
        if embedder and embedder.knows(query):
            self._embed(embedder, [row for row in by_words if row in self._unembedded])
            scores += self._vectors[: len(scores)] @ embedder.embed(query)
        else:
            scores[list(by_words)] = _TUNED["meaning_if_unknown"]
        for row, bm25 in by_words.items():
            scores[row] += _TUNED["words_weight"] * bm25 / (bm25 + _TUNED["half_bm25"])
        return scores * np.array([passage.weight for passage in self.passages], np.float32)

    def _by_words(self, query: str) -> dict[int, float]:
        if not (terms := terms_of(query)):
            return {}
        any_term = " OR ".join(f'"{term}"' for term in terms[:_MAX_TERMS])
        best = "SELECT rowid, -rank FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?"
        return {
            row: _TUNED["least_bm25"] + bm25 for row, bm25 in self._sql.execute(best, [any_term, _TUNED["by_words"]])
        }

    def _embed(self, embedder: Embedder, rows: list[int]) -> None:
        if len(self._vectors) < len(self.passages) or not self._vectors.size:
            earlier, self._vectors = self._vectors, np.zeros((len(self.passages) + 64, embedder.size), np.float32)
            self._vectors[: len(earlier), : earlier.shape[1]] = earlier
        texts = [self.passages[row].searched for row in rows]
        vectors = embedder.embed_and_keep(texts) if self._keeps_vectors and rows else map(embedder.embed, texts)
        for row, vector in zip(rows, vectors, strict=True):
            self._vectors[row] = vector
            del self._unembedded[row]


def terms_of(text: str) -> list[str]:
    return [term for term in dict.fromkeys(_TERM.findall(_spaced(text).lower())) if term not in _COMMON]


def _spaced(text: str) -> str:
    """Where a script does not set words apart, or joins particles to them, each pair of letters counts as a word."""

    def pairs(run: re.Match[str]) -> str:
        letters = run[0]
        ideographs = [letter for letter in letters if "\u4e00" <= letter <= "\u9fff"]
        return f" {' '.join([*ideographs, *(letters[at : at + 2] for at in range(max(len(letters) - 1, 1)))])} "

    return _UNSPACED_RUN.sub(pairs, text)
