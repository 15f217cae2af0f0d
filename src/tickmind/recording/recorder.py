"""Keeping a run."""

import os
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from itertools import count
from operator import attrgetter
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.dialogue.conversations import ReplyUnderWay
from tickmind.dialogue.reply import Reply
from tickmind.engine.clock import Wait
from tickmind.engine.engine import Engine, EngineEvent
from tickmind.engine.tickets import Ticket
from tickmind.errors import ModelError, StateError, StoreError
from tickmind.inference.calls import Call
from tickmind.lookup.answers import Answers
from tickmind.lookup.batch import BatchLookup
from tickmind.lookup.lookup import Lookup
from tickmind.recording import wrapper
from tickmind.recording.notes import NoteWriter
from tickmind.recording.redactor import Redactor
from tickmind.recording.wrapper import AnswerColumns, EngineWrapper, NotedReply, topic_of
from tickmind.store.recording import SALT_BYTES, Writer

_CHUNK_ITEMS, _CHUNK_ROWS = 3 * 1024, 16_384
_FLUSH_S, _FLUSH_GAME_S = 1.0, 5.0
_fields_of = attrgetter(*wrapper.REPLY_FIELDS)


class Recorder(EngineWrapper):
    def __init__(self, engine: Engine, path: Path, *, keeps_text: bool) -> None:
        super().__init__(engine)
        self._writer, self._redactor = Writer(path), Redactor(None if keeps_text else os.urandom(SALT_BYTES))
        self._notes = NoteWriter(engine, self._writer, self._redactor)
        engine.owner.has_threads = lambda: True
        self._items: list[Any] = []
        """Three for each entry. A flat list is the quickest thing to add to."""
        self._numbers, self._rows = count(), 0
        self._tickets = WeakKeyDictionary[Ticket, int]()
        self._replies: dict[int, tuple[Reply, object]] = {}
        self._readings = WeakKeyDictionary[Lookup, wrapper.ReadingState]()
        self._models: dict[str, Any] = {}
        self._due_s, self._unsaved_s, self._is_closed = 0.0, 0.0, False

    def step(self, dt: float, wait: Wait | None = None) -> None:
        if wait:
            self._add_events(self.engine.step(dt, wait))
            return
        self._unsaved_s += dt
        if (now_s := time.perf_counter()) >= self._due_s or self._unsaved_s >= _FLUSH_GAME_S:
            self._due_s, self._unsaved_s = now_s + _FLUSH_S, 0.0
            with self.engine.metrics:
                self._flush()
                self._notes.flush()
        self._add(wrapper.TICK, None, dt)
        self._add_events(self.engine.step(dt))
        self._add_replies()

    def decide(self, lookup: Lookup, decision: Decision, cell: Cell, allowed: Allowed, state: State) -> Answer:
        has_text = type(cell) is tuple
        noted = self._redactor.cell(cell) if has_text else cell
        question, bad_states = noted if allowed is None else (noted, allowed), lookup.bad_states
        if lookup.rules.forbids or self._readings:  # a hold depends on them
            self.note_reading(lookup)
        try:
            answer = super().decide(lookup, decision, cell, allowed, state)
        except StateError as error:
            self._add(wrapper.REFUSED, question, self._redactor.refusal(decision, [state], error))
            raise
        if lookup.bad_states != bad_states or self.engine.queue.unanswered:
            self._add_side_effects(question, lookup.bad_states - bad_states)
        self._items += decision._content, question, self._redactor.answer(decision, answer) if has_text else answer
        if len(self._items) >= _CHUNK_ITEMS:
            self._flush()
        return answer

    def decide_many(self, lookup: Lookup, decision: Decision, batch: BatchLookup) -> Answers:
        question, bad_states = self._redactor.batch_digest(batch), lookup.bad_states
        try:
            answers = super().decide_many(lookup, decision, batch)
        except StateError as error:
            first_state = batch._columns.states(np.arange(1))
            self._add(wrapper.REFUSED, question, self._redactor.refusal(decision, first_state, error))
            raise
        self._add_side_effects(question, lookup.bad_states - bad_states)
        self._add(topic_of("decide_many", decision), question, AnswerColumns.of(decision, answers))
        self._rows += len(answers)
        if self._rows >= _CHUNK_ROWS:
            self._flush()
        return answers

    def expect(self, lookup: Lookup, decision: Decision, state: State, within_s: float, likelihood: float) -> None:
        self._redactor.has_met_text |= bool(decision._grid.texts)
        super().expect(lookup, decision, state, within_s, likelihood)
        self._add_events(self.engine.take_settled())

    def ask(self, ticket: Ticket, state: State, agent: Hashable) -> Ticket:
        number = self._tickets[ticket] = next(self._numbers)
        ticket._on_cancel = self._note_cancelled_ticket
        self._add(topic_of("ask", ticket._decision), (self._redactor.cell(ticket._cell), ticket._allowed), number)
        opened = super().ask(ticket, state, agent)
        self._add_events(self.engine.take_settled())
        return opened

    def start_reply(self, given: Sequence[str], reply: Reply, begin: Callable[[], ReplyUnderWay]) -> ReplyUnderWay:
        number = next(self._numbers)
        self._replies[number] = reply, _fields_of(reply)
        self._add("reply_to", list(map(self._redactor.text, given)), number)
        reply._perform = partial(self._perform, number, reply._perform)
        under_way = NotedReply(reply, begin(), self._note)
        self._add_events(self.engine.take_settled())
        return under_way

    def ask_and_wait(self, lookup: Lookup, decision: Decision, calls: Sequence[tuple[Cell, State]]) -> list[Answer]:
        redactor, bad_states = self._redactor, lookup.bad_states
        try:
            with self._blocking(topic_of("ask_and_wait", decision), [redactor.cell(cell) for cell, _ in calls]):
                answers = super().ask_and_wait(lookup, decision, calls)
                self._add_side_effects(None, lookup.bad_states - bad_states)
        except StateError as error:
            self._add(wrapper.REFUSED, None, redactor.refusal(decision, (state for _, state in calls), error))
            raise
        self._add_return([redactor.answer(decision, answer) for answer in answers])
        return answers

    def wait(self, timeout_s: float | None) -> bool:
        with self._blocking("wait", None):
            is_done = super().wait(timeout_s)
        self._add_return(is_done)
        return is_done

    def note_reading(self, lookup: Lookup) -> None:
        state = lookup.reading_status, lookup.reading, lookup.reading_error
        if state != self._readings.get(lookup, ("none", None, None)):
            self._readings[lookup] = state
            self._add(wrapper.READING, lookup.decision._key, (*state[:2], state[2] and self._redactor.error(state[2])))

    def note_days(self, days: list[dict[str, Any]]) -> None:
        self._notes.add_days(days)

    def stats(self) -> dict[str, Any]:
        stats = super().stats()
        changed = [key for key in wrapper.MODEL_KEYS if key not in self._models or stats[key] != self._models[key]]
        if news := {key: deepcopy(stats[key]) for key in changed}:
            self._add(wrapper.MODELS, None, self._redactor.stats(news))
            self._models |= news
        return stats | {"recording": {"path": str(self._writer.path), "error": self._writer.error}}

    def close(self) -> None:
        if self.engine.owner.is_forked:
            return
        if not self._is_closed:
            self._flush()
            self.engine.metrics.end_frame(time.perf_counter())
            self._notes.flush(is_last=True)
            self._is_closed = True
        super().close()
        self._writer.close()

    def _note(self, topic: str) -> None:
        self._add(topic, None, None)

    def _perform(self, number: int, perform: Callable[[Call], None] | None, call: Call) -> None:
        """The entry comes first, since the action may itself call the mind."""
        assert perform
        self._add(wrapper.CALL, number, call)
        perform(call)

    @contextmanager
    def _blocking(self, topic: str, question: object) -> Iterator[None]:
        self._add(topic, question, None)
        try:
            try:
                yield
            finally:
                self._add_events(self.engine.take_settled())
        except (ModelError, StoreError) as error:
            self._add(wrapper.RAISE, None, self._redactor.error(str(error)))
            raise

    def _add_return(self, result: object) -> None:
        self._add_replies()
        self._add(wrapper.RETURN, None, result)
        self._flush()  # a result may be large

    def _add_side_effects(self, question: object, bad_states: int) -> None:
        """A full queue fails the oldest ticket, and a fallback that gives no action counts as a bad state."""
        self._add_events(self.engine.take_settled())
        if bad_states:
            self._add(wrapper.REFUSED, question, bad_states)

    def _add_events(self, events: Iterable[EngineEvent]) -> None:
        for event in events:
            if not isinstance(event, Ticket):
                self._notes.add_learned(event)
            elif event in self._tickets:
                answer = event._answer and self._redactor.answer(event._decision, event._answer)
                self._add(wrapper.TICKET, self._tickets[event], answer)

    def _add_replies(self) -> None:
        for number, (reply, before) in list(self._replies.items()):
            fields = _fields_of(reply)
            if fields != before and reply.status != "cancelled":  # that the game did itself
                self._replies[number] = reply, fields
                self._add(wrapper.REPLY, number, fields)
            if reply.done:
                del self._replies[number]

    def _add(self, *entry: object) -> None:
        self._items += entry
        if len(self._items) >= _CHUNK_ITEMS:
            self._flush()

    def _flush(self) -> None:
        items, self._items, self._rows = self._items, [], 0
        if items and not self._is_closed:
            (topics, topic_places), (results, result_places) = _distinct(items[::3]), _distinct(items[2::3])
            calls = {"topics": topics, "topic_places": topic_places, "questions": items[1::3]}
            self._writer.put("calls", calls | {"results": results, "result_places": result_places})


def _distinct(objects: list[Any]) -> tuple[list[Any], list[int]]:
    """Each object once, and the place of each among those. Most answers are the cache's, and so the same objects."""
    identities = list(map(id, objects))
    distinct = dict(zip(identities, objects, strict=True))
    places = dict(zip(distinct, count()))
    return list(distinct.values()), list(map(places.__getitem__, identities))
