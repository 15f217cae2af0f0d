"""The indexes of a mind's lore and conversations, and the choice of the few passages that a reply gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

from cachetools import LRUCache

from tickmind.data_files import PATTERNS, THRESHOLDS, pattern
from tickmind.files import read_text
from tickmind.search.embedder import Embedder
from tickmind.search.index import Index, terms_of
from tickmind.search.jobs import Found, IndexJob, Lore, Message, Passage, SearchJob, SearchSettings
from tickmind.search.lore import MAX_LORE_BYTES
from tickmind.search.passages import memories_of, passages_of
from tickmind.sentences import asks_to_recall, sentences

_MAX_CONVERSATIONS = 64
_BATCH, _WORTH_WAITING_FOR = 32, 256
_TUNED = THRESHOLDS["search"]
_WHO_AM_I = pattern("search", "who_am_i")
_POINTS_BACK = pattern("search", "points_back")


@dataclass(slots=True)
class _Past:
    said: Sequence[tuple[str, str]]
    """The role and the text of each message that the index holds."""
    index: Index


class Searcher:
    """For one thread."""

    def __init__(self, settings: SearchSettings, warn: Callable[[str], None], wake: Callable[[], None]) -> None:
        """`wake` is called from another thread, when the embedder's download has ended."""
        self._is_exact, self._warn = settings.is_exact, warn
        self._lores: dict[int, Index] = {}
        self._pasts = LRUCache[int, _Past](_MAX_CONVERSATIONS)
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
        query = _WHO_AM_I.sub(PATTERNS["search"]["my_name"], job.line)
        is_asked = asks_to_recall(job.line)
        passages = self._fitting(lore, query, job.before, _TUNED["least_score"]) if lore else {}
        memories = self._fitting(past, query, job.before, _TUNED["least_score_if_asked" if is_asked else "least_score"])
        if is_asked and _TUNED["boost_if_asked"] * max(memories.values(), default=0) > max(
            passages.values(), default=0
        ):
            passages = {}  # they would only give the model other names to answer with
        if _needs_context(query, job.before):
            query = f"{job.before} {query}"
        return Found(
            job.number,
            self._shortened(passages, query, _TUNED["lore_bytes"]),
            self._shortened(memories, query, _TUNED["memory_bytes"]),
        )

    def embed_more(self) -> bool:
        """Returns whether there was any more."""
        if (index := self._unembedded()) and self._embedder:
            index.embed_more(self._embedder, _BATCH)
        return index is not None

    def _unembedded(self) -> Index | None:
        indexes = [*(past.index for past in self._pasts.values()), *self._lores.values()]
        return next((index for index in indexes if index.unembedded and self._embedder), None)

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
        past, said = self._pasts.get(conversation), [(message.role, message.content) for message in messages]
        if past is None or past.said != said[: len(past.said)]:
            past = self._pasts[conversation] = _Past([], Index(keeps_vectors=False))
        past.index.extend(passage for message in messages[len(past.said) :] for passage in memories_of(message))
        past.said = said
        return past.index

    def _fitting(self, index: Index, line: str, before: str, least_score: float) -> dict[Passage, float]:
        """With their scores, the best first."""
        if not index.passages:
            return {}
        while self._embedder and index.unembedded and (self._is_exact or index.unembedded <= _WORTH_WAITING_FOR):
            index.embed_more(self._embedder, _BATCH)
        scores = index.scores(line, self._embedder)
        if _needs_context(line, before):
            in_context = index.scores(f"{before} {line}", self._embedder)
            is_vague = len(terms_of(line)) <= _TUNED["few_terms"]
            scores += (in_context - scores) * _TUNED["context_weight_if_vague" if is_vague else "context_weight"]
        rows = (-scores).argsort(kind="stable")[: _TUNED["passages"]]
        least = max(least_score, _TUNED["share_of_best"] * scores.max())
        return {index.passages[row]: float(scores[row]) for row in rows if scores[row] >= least}

    def _shortened(self, passages: dict[Passage, float], query: str, most_bytes: int) -> list[Passage]:
        """The model must read all of it before its first word, so each is cut down to its best sentences.

        Where one stands out they are few, and where the search is unsure they are many.
        """
        split = {passage: sentences(passage.text) for passage in passages}
        scores = {
            (passage, sentence): score
            + _TUNED["sentence_weight"] * self._likeness(passage._replace(text=sentence).searched, query)
            for passage, score in passages.items()
            for sentence in split[passage]
        }
        kept: dict[Passage, set[str]] = {}
        least = _TUNED["share_of_best_sentence"] * max(scores.values(), default=0)
        for passage, sentence in sorted(scores, key=lambda pair: -scores[pair]):
            most_bytes -= len((sentence if passage in kept else passage.heading + sentence).encode())
            if kept and (most_bytes < 0 or scores[passage, sentence] < least):
                break
            kept.setdefault(passage, set()).add(sentence)
        return [
            passage._replace(text=" ".join(each for each in split[passage] if each in best))
            for passage, best in kept.items()
        ]

    def _likeness(self, text: str, query: str) -> float:
        if self._embedder and self._embedder.knows(query):
            return float(self._embedder.embed(text) @ self._embedder.embed(query))
        terms = terms_of(query)
        return len(set(terms) & set(terms_of(text))) / max(len(terms), 1)


def _needs_context(line: str, before: str) -> bool:
    return bool(before and _POINTS_BACK.search(line))
