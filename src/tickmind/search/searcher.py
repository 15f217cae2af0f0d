"""The indexes of a mind's lore and conversations, and the choice of the few passages that a reply gets."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Thread

from cachetools import LRUCache

from tickmind.files import read_text
from tickmind.search.embedder import Embedder
from tickmind.search.index import Index
from tickmind.search.jobs import Found, IndexJob, Lore, Message, SearchJob, SearchSettings
from tickmind.search.lore import MAX_LORE_BYTES
from tickmind.search.passages import memories_of, passages_of

_MAX_CONVERSATIONS = 64
_BATCH, _WORTH_WAITING_FOR = 32, 256
_LEAST_SCORE, _SHARE_OF_BEST = 0.3, 0.7
_LORE_BYTES, _MEMORY_BYTES = 520, 360
_POINTS_BACK = re.compile(r"\b(he|she|it|they|him|her|them|his|its|their|there|that|those)\b", re.IGNORECASE)


class Searcher:
    """For one thread."""

    def __init__(self, settings: SearchSettings, warn: Callable[[str], None], wake: Callable[[], None]) -> None:
        """`wake` is called from another thread, when the embedder's download has ended."""
        self._is_exact, self._warn = settings.is_exact, warn
        self._lores: dict[int, Index] = {}
        self._pasts = LRUCache[int, Index](_MAX_CONVERSATIONS)
        self._embedder: Embedder | None = None
        self._is_downloading = False
        if settings.embedder:
            self._load(settings.embedder, wake)

    @property
    def is_idle(self) -> bool:
        return not (self._is_downloading or self._unembedded())

    def serve(self, job: IndexJob | SearchJob) -> Found:
        if isinstance(job, IndexJob):
            for number in job.dropped:
                self._lores.pop(number, None)
            return self._index(job.number, job.lore)
        past, lore = self._past(job.conversation, job.past), None if job.lore is None else self._lores.get(job.lore)
        if not job.line:
            return Found(job.number)
        passages = [lore.passages[row] for row in self._best(lore, job, _LORE_BYTES)] if lore else []
        return Found(job.number, passages, [past.passages[row] for row in sorted(self._best(past, job, _MEMORY_BYTES))])

    def embed_more(self) -> bool:
        """Returns whether there was any more."""
        if (index := self._unembedded()) and self._embedder:
            index.embed_more(self._embedder, _BATCH)
        return index is not None

    def _unembedded(self) -> Index | None:
        indexes = (*self._pasts.values(), *self._lores.values()) if self._embedder else ()
        return next((index for index in indexes if index.unembedded), None)

    def _load(self, name: str, wake: Callable[[], None]) -> None:
        def download() -> None:
            try:
                self._embedder = Embedder(name, may_download=True)
            except Exception as error:
                self._warn(f"the embedder {name} cannot be had, so lore and memories are found by words alone: {error}")
            self._is_downloading = False
            wake()

        try:
            self._embedder = Embedder(name, may_download=False)
        except Exception:
            self._is_downloading = True
            (thread := Thread(target=download, daemon=True)).start()
            thread.join(None if self._is_exact else 0)

    def _index(self, number: int, lore: Lore) -> Found:
        """A file that cannot be read costs only its own passages."""
        index = self._lores[number] = Index(keeps_vectors=True)
        first_error = None
        for document in lore:
            try:
                text = read_text(Path(document.path), MAX_LORE_BYTES) if document.path else document.text
            except ValueError as error:
                self._warn(message := f"the lore {document.path} cannot be read: {error}")
                first_error = first_error or message
            else:
                index.extend(passages_of(document.name, text))
        return Found(number, error=first_error)

    def _past(self, conversation: int, messages: Sequence[Message]) -> Index:
        past = list(memories_of(messages))
        index = self._pasts.get(conversation)
        if index is None or index.passages != past[: len(index.passages)]:
            index = self._pasts[conversation] = Index(keeps_vectors=False)
        index.extend(past[len(index.passages) :])
        return index

    def _best(self, index: Index, job: SearchJob, most_bytes: int) -> list[int]:
        if not index.passages:
            return []
        while self._embedder and index.unembedded and (self._is_exact or index.unembedded <= _WORTH_WAITING_FOR):
            index.embed_more(self._embedder, _BATCH)
        scores = index.scores(job.line, self._embedder)
        if job.line_before and _POINTS_BACK.search(job.line):
            scores = (scores + index.scores(f"{job.line_before} {job.line}", self._embedder)) / 2
        rows: dict[str, int] = {}
        for row in map(int, (-scores).argsort(kind="stable")[:16]):
            text = index.passages[row].text
            most_bytes -= 0 if text in rows else len(text.encode())
            if scores[row] < max(_LEAST_SCORE, _SHARE_OF_BEST * scores.max()) or (rows and most_bytes < 0):
                break
            rows.setdefault(text, row)
        return list(rows.values())
