"""Sending lore and searches to the process that does them. That starts when it is first needed."""

from collections.abc import Sequence
from itertools import count

from tickmind.search.jobs import Found, Indexed, IndexJob, Lore, Message, SearchJob, SearchSettings
from tickmind.worker.host import POLL_S, Down, Host, Inbox, Ready

_MAX_LORES = 256


class SearchRequest:
    """One line's."""

    def __init__(self, client: "SearchClient") -> None:
        self.found: Found | None = None
        self._client = client

    def result(self) -> Found | None:
        """In lockstep it blocks."""
        while self.found is None and self._client.settings.is_exact:
            self._client.poll(POLL_S)
        return self.found


class SearchClient:
    """The engine's side of `dialogue.conversations.Searcher`. With no process, a search finds nothing."""

    def __init__(self, settings: SearchSettings) -> None:
        self.settings = settings
        self.host: Host | None = None
        self._error: str | None = None
        self._inbox, self._numbers = Inbox(), count()
        self._lores: dict[Lore, int] = {}
        """The number of each one's job, with the least recently used first."""
        self._open: dict[int, SearchRequest] = {}
        self._unsent: list[IndexJob | SearchJob] = []
        self._last = self._indexed = -1
        self._is_ready = self._is_out = False

    @property
    def is_busy(self) -> bool:
        return self._indexed < self._last

    def take_error(self) -> str | None:
        """Of lore that could not be read, for a call that blocks."""
        error, self._error = self._error, None
        return error

    def _index(self, lore: Lore) -> int:
        """Characters with the same lore share one index."""
        if (number := self._lores.pop(lore, None)) is None:
            dropped = [self._lores.pop(next(iter(self._lores)))] if len(self._lores) >= _MAX_LORES else []
            self._send(IndexJob(number := next(self._numbers), lore, dropped))
        self._lores[lore] = number
        return number

    def search(self, lore: Lore, conversation: int, past: Sequence[Message], line: str, before: str) -> SearchRequest:
        lore_number, search = self._index(lore) if lore else None, SearchRequest(self)
        job = SearchJob(next(self._numbers), lore_number, conversation, past, line, before)
        self._open[job.number] = search
        self._send(job)
        return search

    def poll(self, wait_s: float) -> None:
        while arrived := self._inbox.take(wait_s if self.is_busy else 0.0):
            wait_s = 0.0
            match event := arrived[1]:
                case Ready():
                    self._is_ready, self._is_out, unsent, self._unsent = True, False, self._unsent, []
                    for job in unsent:
                        self._send(job)
                case Found():
                    self._error = self._error or event.error
                    if search := self._open.pop(event.job, None):
                        search.found = event
                case Indexed():
                    self._indexed = max(self._indexed, event.job)
                case Down():
                    self._give_up(is_lasting=event.lasting)

    def close(self) -> None:
        if self.host:
            self.host.close()
        self._inbox = Inbox()
        self._give_up(is_lasting=True)

    def _give_up(self, *, is_lasting: bool) -> None:
        """On all jobs so far, in case one was the cause. A lore is sent again when it is next needed."""
        for number, search in self._open.items():
            search.found = Found(number)
        self._is_ready, self._is_out, self._indexed = False, is_lasting, self._last
        self._lores, self._open, self._unsent = {}, {}, []

    def _send(self, job: IndexJob | SearchJob) -> None:
        from tickmind.worker.process import ProcessHost  # a game with only a baked policy starts no process

        self._last = job.number
        if self._is_out:
            self._give_up(is_lasting=True)
        elif self.host and self._is_ready:
            self.host.send(job)
        else:
            self.host = self.host or ProcessHost(self.settings, self._inbox)
            self._unsent.append(job)
