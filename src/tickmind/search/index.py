"""Passages, found by their words with SQLite's FTS5, and by their meaning where they have been embedded."""

import re
import sqlite3
from collections.abc import Iterable
from itertools import islice

import numpy as np

from tickmind.search.embedder import Embedder, Vectors
from tickmind.search.jobs import Passage
from tickmind.sentences import UNSPACED

_BY_WORDS = 64
_WORDS_WEIGHT, _HALF_BM25 = 0.2, 10.0
_LEAST_BM25 = 1.0  # for a match in an index so small that no word is rare
_MEANING_IF_UNKNOWN = 0.3
_MAX_TERMS = 64

_UNSPACED_RUN = re.compile(f"[{UNSPACED}\uac00-\ud7af]+")
_TERM = re.compile(r"[^\s\x00-/:-@\[-`{-\x7f\u2000-\u206f\u3000-\u3004]+")
_COMMON_WORDS = """a about all am an and any anything are as at be been but by can could d did do does for from get good
    got had has have he hello her here hey hi him his how i if in is it its just know ll m me my no not now of oh ok
    on or our please re s say she should so some t tell than thank thanks that the their them then there they this those
    to us ve was we well were what whats when where which who whom whos whose why will with would yes you your"""
_COMMON = frozenset(_COMMON_WORDS.split())


class Index:
    def __init__(self, *, keeps_vectors: bool) -> None:
        """What players have said is not to be kept on disk."""
        self.passages: list[Passage] = []
        self._keeps_vectors = keeps_vectors
        self._sql = sqlite3.connect(":memory:")
        self._sql.execute(
            "CREATE VIRTUAL TABLE words USING fts5(text, content='', "
            "tokenize=\"porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'\")"
        )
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
        texts = ((row, _spaced(self.passages[row].with_heading)) for row in rows)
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
            scores[list(by_words)] = _MEANING_IF_UNKNOWN
        for row, bm25 in by_words.items():
            scores[row] += _WORDS_WEIGHT * bm25 / (bm25 + _HALF_BM25)
        return scores * np.array([passage.weight for passage in self.passages], np.float32)

    def _by_words(self, query: str) -> dict[int, float]:
        if not (terms := terms_of(query)):
            return {}
        any_term = " OR ".join(f'"{term}"' for term in terms[:_MAX_TERMS])
        best = "SELECT rowid, -rank FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?"
        return {row: _LEAST_BM25 + bm25 for row, bm25 in self._sql.execute(best, [any_term, _BY_WORDS])}

    def _embed(self, embedder: Embedder, rows: list[int]) -> None:
        if len(self._vectors) < len(self.passages) or not self._vectors.size:
            earlier, self._vectors = self._vectors, np.zeros((len(self.passages) + 64, embedder.size), np.float32)
            self._vectors[: len(earlier), : earlier.shape[1]] = earlier
        texts = [self.passages[row].with_heading for row in rows]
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
