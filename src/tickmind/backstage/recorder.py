"""Keeping a run."""

import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from itertools import count
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tickmind.backstage.notary import Notary
from tickmind.backstage.tape import (
    MODEL_KEYS,
    MODELS,
    RAISE,
    REPLY,
    REPLY_FIELDS,
    RETURN,
    TICK,
    TICKET,
    T,
    Tape,
    digest_of,
    topic_of,
)
from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.dialogue.exchange import Exchange
from tickmind.dialogue.parlour import Going
from tickmind.dialogue.reply import Reply
from tickmind.engine.tickets import Ticket
from tickmind.errors import ModelError, StoreError
from tickmind.lookup.ladder import Ladder
from tickmind.lookup.many import Answers, climb, to_table
from tickmind.lookup.sheet import Sheet
from tickmind.store.recording import Writer

if TYPE_CHECKING:
    from tickmind.backstage.backstage import Backstage

_CHUNK_ITEMS, _CHUNK_ROWS = 3 * 1024, 16_384
_FLUSH_S, _FLUSH_GAME_S = 1.0, 5.0
_look_at = attrgetter(*REPLY_FIELDS)


class Recorder(Tape):
    def __init__(self, path: Path, backstage: "Backstage", seed: int) -> None:
        self._writer, self._gauges = Writer(path), backstage.gauges
        self._notary = Notary(backstage, self._writer, seed)
        self._items: list[Any] = []
        """Three for each entry. A flat list is the quickest thing to add to."""
        self._numbers, self._rows = count(), 0
        self._replies: dict[int, tuple[Reply, object]] = {}
        self._models: dict[str, Any] = {}
        self._due_s, self._unsaved_s, self._closed = 0.0, 0.0, False
        backstage.desk.on_settled = self._settled
        backstage.schooling.on_answer = self._notary.hear

    def tick(self, dt: float, advance: Callable[[float], None]) -> float:
        self._unsaved_s += dt
        if (now_s := time.perf_counter()) >= self._due_s or self._unsaved_s >= _FLUSH_GAME_S:
            self._due_s, self._unsaved_s = now_s + _FLUSH_S, 0.0
            with self._gauges:
                self._flush()
                self._notary.flush()
        self._add(TICK, None, dt)
        advance(dt)
        self._note_replies()
        return dt

    def decide(self, ladder: Ladder, decision: Decision, cell: Cell, allowed: Allowed, state: State) -> Answer:
        answer, items = ladder.answer(decision, cell, allowed, state), self._items
        items += decision._content, cell if allowed is None else (cell, allowed), answer
        if len(items) >= _CHUNK_ITEMS:
            self._flush()
        return answer

    def decide_many(self, ladder: Ladder, decision: Decision, sheet: Sheet) -> Answers:
        digest, answers = sheet.digest(), climb(ladder, decision, sheet)
        self._add(topic_of("decide_many", decision), digest, to_table(decision, answers))
        if (rows := self._rows + len(answers)) >= _CHUNK_ROWS:
            self._flush()
        self._rows = rows if self._items else 0
        return answers

    def ask(self, ticket: Ticket) -> None:
        ticket._number = next(self._numbers)
        self._add(topic_of("ask", ticket._decision), (ticket._cell, ticket._allowed), ticket._number)

    def call(self, name: str, decision: Decision | None, question: object, kind: type[T], work: Callable[[], T]) -> T:
        self._add(topic_of(name, decision), question, None)
        try:
            result = work()
        except (ModelError, StoreError) as error:
            self._add(RAISE, None, str(error))
            raise
        self._note_replies()
        self._add(RETURN, None, result)
        self._flush()  # a result may be large, and the game may change it
        return result

    def note(self, deed: str) -> None:
        self._add(deed, None, None)

    def converse(self, cue: Sequence[str], reply: Reply, begin: Callable[[], Exchange]) -> Going:
        self._replies[number := next(self._numbers)] = reply, _look_at(reply)
        self._add("reply_to", digest_of(cue), number)
        return begin()

    def stats(self, stats: dict[str, Any]) -> dict[str, Any]:
        if news := {key: deepcopy(stats[key]) for key in MODEL_KEYS if stats[key] != self._models.get(key, ...)}:
            self._add(MODELS, None, news)
            self._models |= news
        return stats | {"recording": {"path": str(self._writer.path), "error": self._writer.error}}

    def note_days(self, days: list[dict[str, Any]]) -> None:
        self._notary.note_days(days)

    def close(self) -> None:
        if not self._closed:
            self._flush()
            self._gauges.end_frame(time.perf_counter())
            self._notary.flush(last=True)
            self._closed = True
            self._writer.close()

    def _settled(self, ticket: Ticket) -> None:
        if ticket._number is not None:
            self._add(TICKET, ticket._number, ticket._answer)

    def _note_replies(self) -> None:
        for number, (reply, before) in list(self._replies.items()):
            if (now := _look_at(reply)) != before and reply.status != "cancelled":  # that the game did itself
                self._replies[number] = reply, now
                self._add(REPLY, number, now)
            if reply.done:
                del self._replies[number]

    def _add(self, *entry: object) -> None:
        self._items += entry
        if len(self._items) >= _CHUNK_ITEMS:
            self._flush()

    def _flush(self) -> None:
        items, self._items = self._items, []
        if items and not self._closed:
            (topics, topic_places), (results, result_places) = _shared(items[::3]), _shared(items[2::3])
            calls = {"topics": topics, "topic_places": topic_places, "questions": items[1::3]}
            self._writer.put("calls", calls | {"results": results, "result_places": result_places})


def _shared(objects: list[Any]) -> tuple[list[Any], list[int]]:
    """Each object once, and the place of each among those. Most answers are the cache's, and so the same objects."""
    identities = list(map(id, objects))
    distinct = dict(zip(identities, objects, strict=True))
    return list(distinct.values()), list(map(dict(zip(distinct, count())).__getitem__, identities))
