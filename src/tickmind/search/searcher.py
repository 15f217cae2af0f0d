"""The indexes of a mind's lore and conversations, and the choice of the few passages that a reply gets."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Thread

from cachetools import LRUCache

from tickmind.files import read_text
from tickmind.search.embedder import Embedder
from tickmind.search.index import Index, terms_of
from tickmind.search.jobs import Found, IndexJob, Lore, Message, Passage, SearchJob, SearchSettings
from tickmind.search.lore import MAX_LORE_BYTES
from tickmind.search.passages import memories_of, passages_of, pieces_of
from tickmind.sentences import is_about_speaker

_MAX_CONVERSATIONS = 64
_BATCH, _WORTH_WAITING_FOR = 32, 256
_LEAST_SCORE, _SHARE_OF_BEST = 0.3, 0.7
_PASSAGES, _FEW_TERMS = 5, 2
_PIECE_BYTES, _PIECE_WEIGHT = 200, 0.4
_LORE_BYTES, _MEMORY_BYTES = 620, 300
_WHO_AM_I = re.compile(r"\b(who am I|who I am|remember me)\b", re.IGNORECASE)  # which has no word to search for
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
        query = _WHO_AM_I.sub("my name", job.line)
        passages = self._fitting(lore, query, job.before) if lore else {}
        memories = self._fitting(past, query, job.before)
        if is_about_speaker(job.line) and max(memories.values(), default=0) > max(passages.values(), default=0):
            passages = {}  # they would only give the model other names to answer with
        if _needs_context(query, job.before):
            query = f"{job.before} {query}"
        return Found(
            job.number, self._shortened(passages, query, _LORE_BYTES), self._shortened(memories, query, _MEMORY_BYTES)
        )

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

    def _fitting(self, index: Index, line: str, before: str) -> dict[Passage, float]:
        """With their scores, the best first."""
        if not index.passages:
            return {}
        while self._embedder and index.unembedded and (self._is_exact or index.unembedded <= _WORTH_WAITING_FOR):
            index.embed_more(self._embedder, _BATCH)
        scores = index.scores(line, self._embedder)
        if _needs_context(line, before):
            in_context = index.scores(f"{before} {line}", self._embedder)
            is_vague = len(terms_of(line)) <= _FEW_TERMS
            scores += (in_context - scores) * (0.7 if is_vague else 0.3)
        rows = (-scores).argsort(kind="stable")[:_PASSAGES]
        least = max(_LEAST_SCORE, _SHARE_OF_BEST * scores.max())
        return {index.passages[row]: float(scores[row]) for row in rows if scores[row] >= least}

    def _shortened(self, passages: dict[Passage, float], query: str, most_bytes: int) -> list[Passage]:
        """The model must read all of it before its first word, so each is cut down to its best sentences."""
        pieces = {passage: list(pieces_of(passage.text, _PIECE_BYTES)) for passage in passages}
        scores = {
            (passage, piece): score + _PIECE_WEIGHT * self._likeness(passage._replace(text=piece).with_heading, query)
            for passage, score in passages.items()
            for piece in pieces[passage]
        }
        kept = set[tuple[Passage, str]]()
        for passage, piece in sorted(scores, key=lambda pair: -scores[pair]):
            if (most_bytes := most_bytes - len(piece.encode())) < 0 and kept:
                break
            kept.add((passage, piece))
        texts = {each: " ".join(piece for piece in pieces[each] if (each, piece) in kept) for each in passages}
        return [passage._replace(text=text) for passage, text in texts.items() if text]

    def _likeness(self, text: str, query: str) -> float:
        if self._embedder and self._embedder.knows(query):
            return float(self._embedder.embed(text) @ self._embedder.embed(query))
        terms = terms_of(query)
        return len(set(terms) & set(terms_of(text))) / max(len(terms), 1)


def _needs_context(line: str, before: str) -> bool:
    return bool(before and _POINTS_BACK.search(line))
