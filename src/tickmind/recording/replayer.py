"""Playing a recorded run back, with no model."""

import json
import logging
import zlib
from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NoReturn
from weakref import WeakValueDictionary

import numpy as np
from msgspec import Meta, MsgspecError, Raw, Struct, msgpack, structs

from tickmind.decision.answer import Answer, frozen
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.dialogue.conversations import ReplyUnderWay
from tickmind.dialogue.reply import Reply, Source, Status
from tickmind.engine.clock import Wait
from tickmind.engine.engine import Engine
from tickmind.engine.tickets import Ticket
from tickmind.errors import ModelError, StateError, StoreError
from tickmind.inference.calls import Call
from tickmind.inference.choice import Model
from tickmind.lookup.answers import Answers
from tickmind.lookup.batch import BatchLookup
from tickmind.lookup.lookup import Lookup
from tickmind.recording import wrapper
from tickmind.recording.redactor import Redactor
from tickmind.recording.wrapper import AnswerColumns, EngineWrapper, NotedReply, topic_of
from tickmind.store import recording
from tickmind.store.growth import check_decoded_size

log = logging.getLogger("tickmind")

_MISFIT = "the recording is damaged (an answer in it does not fit its question)"
_ROUNDING = 1e-4
_MAX_RESULT_BYTES = 1_000_000
"""Packed, but for those of many states. A chunk is let go, while a game may keep results from any number of them."""
_ANSWER_BYTES = 10_000
_MAX_WAITING_READINGS_BYTES = 10_000_000

_Step = Annotated[float, Meta(ge=0, le=1e300)]


class _ReplyState(Struct, array_like=True):
    status: Status
    text: str
    action: str | None
    filler: str | None
    source: Source | None
    model: str | None
    sources: list[str] = []


class _RecordedEntry(NamedTuple):
    topic: str
    question: Any
    result: Raw


class _Over(Exception):
    """The recording has no more to say, so the mind goes on as one with no model."""


def seed_and_salt(path: Path) -> tuple[int, bytes | None]:
    first = next(recording.read(path, recording.Notes), recording.Notes())
    return first.seed or 0, first.salt


class Replayer(EngineWrapper):
    """Its engine has no model. That answers once the recording has ended or diverged."""

    def __init__(self, engine: Engine, path: Path, salt: bytes | None, *, strict: bool) -> None:
        super().__init__(engine)
        self._strict, self._entries, self._redactor = strict, _entries(path), Redactor(salt)
        self._next = next(self._entries, None)
        self._tickets = WeakValueDictionary[int, Ticket]()
        self._replies = WeakValueDictionary[int, Reply]()
        self._models: dict[str, Any] = {}
        self._readings: dict[str, bytes] = {}
        """Packed, until the game comes to their decisions."""
        self._readings_bytes = 0
        self._frame, self._status = 0, "playing"
        self._cause: str | None = None

    @property
    def is_playing(self) -> bool:
        return self._status == "playing"

    def step(self, dt: float, wait: Wait | None = None) -> None:
        if not wait:
            with suppress(_Over):
                dt = self._take(wrapper.TICK, None, _Step, lambda: "went on to the next frame")
                self._frame += 1
            self._take_news()
        super().step(dt, wait)

    def decide(self, lookup: Lookup, decision: Decision, cell: Cell, allowed: Allowed, state: State) -> Answer:
        noted = self._redactor.cell(cell)
        question, describe = noted if allowed is None else (noted, allowed), partial(_in_words, decision, cell, allowed)
        self.note_reading(lookup)
        with suppress(_Over):
            self._take_refusal(lookup, question, describe)
            return self._checked(self._take(decision._content, question, Answer, describe), decision, allowed)
        return super().decide(lookup, decision, cell, allowed, state)

    def decide_many(self, lookup: Lookup, decision: Decision, batch: BatchLookup) -> Answers:
        def describe() -> str:
            return f"put a batch of {len(batch.groups.of_row):,} to {decision.name}"

        with suppress(_Over):
            self._take_refusal(lookup, question := self._redactor.batch_digest(batch), describe)
            columns = self._take(topic_of("decide_many", decision), question, AnswerColumns, describe)
            try:
                answers: Answers = columns.answers(decision, batch)
            except (ValueError, LookupError) as error:
                self._stop("diverged", f"the recording is damaged ({error})")
            if not batch.allows(np.frombuffer(columns.actions, np.uint8, len(answers))):
                self._stop("diverged", _MISFIT)
            for source in lookup.counts:
                lookup.counts[source] += int((answers.sources == source).sum())
            return answers
        return super().decide_many(lookup, decision, batch)

    def expect(self, lookup: Lookup, decision: Decision, state: State, within_s: float, likelihood: float) -> None:
        super().expect(lookup, decision, state, within_s, likelihood)
        self._take_news()

    def ask(self, ticket: Ticket, state: State, agent: Hashable) -> Ticket:
        """The recording settles the ticket, so nothing is looked up."""
        decision, question = ticket._decision, (self._redactor.cell(ticket._cell), ticket._allowed)
        describe = partial(_in_words, decision, ticket._cell, ticket._allowed)
        with suppress(_Over):
            number = self._take(topic_of("ask", decision), question, int, describe)
            self._tickets[number], ticket._on_cancel = ticket, self._note_cancelled_ticket
            opened = self.engine.tickets.open(ticket, agent)
            self._take_news()
            return opened
        return super().ask(ticket, state, agent)

    def start_reply(self, given: Sequence[str], reply: Reply, begin: Callable[[], ReplyUnderWay]) -> ReplyUnderWay:
        question: object = list(map(self._redactor.text, given))
        self._take_news()
        if self._next and isinstance(self._next.question, int):  # as versions 1 and 2 have it
            question = zlib.crc32("\0".join(given).encode(errors="replace"))
        with suppress(_Over):
            self._replies[self._take("reply_to", question, int, lambda: f"said {given[0][:60]!r}")] = reply
            return NotedReply(reply, None, self._note)
        return begin()

    def ask_and_wait(self, lookup: Lookup, decision: Decision, calls: Sequence[tuple[Cell, State]]) -> list[Answer]:
        with suppress(_Over):
            cells = [self._redactor.cell(cell) for cell, _ in calls]
            answers = self._take_blocking(lookup, "ask_and_wait", cells, list[Answer])
            if len(answers) != len(calls):
                self._stop("diverged", _MISFIT)
            return [self._checked(answer, decision, None) for answer in answers]
        return super().ask_and_wait(lookup, decision, calls)

    def wait(self, timeout_s: float | None) -> bool:
        with suppress(_Over):
            return bool(self._take_blocking(None, "wait", None, bool))
        return super().wait(timeout_s)

    def note_reading(self, lookup: Lookup) -> None:
        self._take_news()
        if packed := self._pop_reading(lookup.decision._key):
            lookup.reading_status, reading, lookup.reading_error = msgpack.decode(packed, type=wrapper.ReadingState)
            lookup.adopt(reading if reading and reading.fits(lookup.decision) else None)

    def swap(self, models: list[Model]) -> None:
        self._note("called swap")

    def stats(self) -> dict[str, Any]:
        self._take_news()
        models = deepcopy({key: self._models[key] for key in wrapper.MODEL_KEYS if key in self._models})
        status = "ended" if self.is_playing and self._next is None else self._status
        return super().stats() | models | {"replay": {"status": status, "frame": self._frame, "cause": self._cause}}

    def close(self) -> None:
        self._close_file()
        super().close()

    def _close_file(self) -> None:
        self._entries.close()
        self._next = None

    def _note(self, topic: str) -> None:
        with suppress(_Over):
            self._take(topic, None, Any, lambda: topic)

    def _take_blocking(self, lookup: Lookup | None, name: str, cells: list[Cell] | None, kind: Any) -> Any:
        self._take(topic_of(name, lookup.decision if lookup else None), cells, Any, lambda: f"called {name}")
        self._take_news()
        if self._next and self._next.topic == wrapper.RAISE:
            raise ModelError(self._take(wrapper.RAISE, None, str, str))
        if lookup:
            self._take_refusal(lookup, None, str)
        return self._take(wrapper.RETURN, None, kind, lambda: f"came back from {name}", len(cells or ()))

    def _take_refusal(self, lookup: Lookup, question: object, describe: Callable[[], str]) -> None:
        """No fallback is called in a replay, so what came of one that failed is taken from the recording."""
        self._take_news()
        if self._next and self._next.topic == wrapper.REFUSED:
            refusal = self._take(wrapper.REFUSED, question, str | int, describe)
            if isinstance(refusal, str):
                raise StateError(refusal)
            lookup.bad_states += refusal

    def _take(self, topic: str, question: object, kind: Any, describe: Callable[[], str], states: int = 0) -> Any:
        """The result of the next call, which must be this one. That of many states may be larger."""
        self._take_news()
        if (entry := self._next) is None:
            self._stop("ended", None)
        alike = recording.pack(entry.question) == recording.pack(question)
        if entry.topic != topic or not alike:
            self._stop(
                "diverged", f"the game {describe()}, where the recorded one {_recorded_call(entry, topic, alike)}"
            )
        return self._read(kind, states)

    def _take_news(self) -> None:
        with suppress(_Over):
            while (entry := self._next) and entry.topic in wrapper.NEWS:
                number = entry.question if isinstance(entry.question, int) else -1
                if entry.topic == wrapper.TICKET:
                    answer = self._read(Answer | None)
                    if ticket := self._tickets.get(number):
                        self.engine.tickets.settle(
                            ticket, answer and self._checked(answer, ticket._decision, ticket._allowed)
                        )
                elif entry.topic == wrapper.REPLY:
                    fields = structs.asdict(self._read(_ReplyState))
                    if reply := self._replies.get(number):
                        vars(reply).update(fields)
                elif entry.topic == wrapper.CALL:
                    self._perform(self._replies.get(number), self._read(Call))
                elif entry.topic == wrapper.READING:
                    self._take_reading(entry)
                else:
                    self._models = self._plain(self._models | self._read(dict[str, Any]))

    def _perform(self, reply: Reply | None, call: Call) -> None:
        if reply and reply._perform:
            try:
                reply._perform(call)
            except LookupError:
                self._stop("diverged", "the game no longer offers the action that the recorded character took")

    def _take_reading(self, entry: _RecordedEntry) -> None:
        self._read(wrapper.ReadingState)
        key = entry.question if isinstance(entry.question, str) else ""
        self._pop_reading(key)
        self._readings[key] = bytes(entry.result)
        self._readings_bytes += len(key) + len(entry.result)
        if self._readings_bytes > _MAX_WAITING_READINGS_BYTES:
            self._stop("diverged", "the recording is damaged (it has more readings in a row than the limit)")

    def _pop_reading(self, key: str) -> bytes | None:
        if packed := self._readings.pop(key, None):
            self._readings_bytes -= len(key) + len(packed)
        return packed

    def _read(self, kind: Any, states: int = 0) -> Any:
        assert self._next
        try:
            if kind in (AnswerColumns, list[Answer]):
                check_decoded_size(bytes(self._next.result), recording.MAX_DECODED_BYTES + states * _ANSWER_BYTES)
            elif len(self._next.result) > _MAX_RESULT_BYTES:
                raise ValueError(f"a result is over the limit of {_MAX_RESULT_BYTES // 1_000_000} MB")
            result, self._next = msgpack.decode(self._next.result, type=kind), next(self._entries, None)
        except (MsgspecError, ValueError, RecursionError, StoreError) as error:
            self._stop("diverged", f"the recording is damaged ({error})")
        return result

    def _plain(self, stats: dict[str, Any]) -> dict[str, Any]:
        """Stats can go straight into JSON, but MessagePack holds more."""
        try:
            if len(json.dumps(stats)) > _MAX_RESULT_BYTES:
                raise ValueError(f"its stats are over the limit of {_MAX_RESULT_BYTES // 1_000_000} MB")
        except (TypeError, ValueError, RecursionError) as error:
            self._stop("diverged", f"the recording is damaged ({error})")
        return stats

    def _checked(self, answer: Answer, decision: Decision, allowed: Allowed) -> Answer:
        if not _fits(answer, decision, allowed):
            self._stop("diverged", _MISFIT)
        return frozen(answer)

    def _stop(self, status: str, cause: str | None) -> NoReturn:
        if self.is_playing:
            self._status, self._cause = status, cause
            self._close_file()
            for ticket in list(self._tickets.values()):
                self.engine.tickets.settle(ticket, None)
            for reply in list(self._replies.values()):
                reply.cancel()
            if cause and self._strict:
                raise StateError(f"the replay diverges in frame {self._frame}: {cause}")
            if cause:
                log.warning("the replay diverges in frame %d: %s", self._frame, cause)
        raise _Over


def _entries(path: Path) -> Generator[_RecordedEntry, None, None]:
    for calls in recording.read(path, recording.Calls):
        try:
            for topic, question, result in zip(calls.topic_places, calls.questions, calls.result_places, strict=True):
                yield _RecordedEntry(calls.topics[topic], question, calls.results[result])
        except (IndexError, ValueError) as error:
            raise StoreError(f"the recording {path} is damaged ({error})") from None


def _fits(answer: Answer, decision: Decision, allowed: Allowed) -> bool:
    shares, params = answer.probabilities or {}, decision.params
    return (
        {answer.action, *shares} <= set(allowed or decision.actions)
        and all(0 <= share <= 1 + _ROUNDING for share in (answer.confidence or 0, *shares.values()))
        and answer.params.keys() == params.keys()
        and all(_is_within(value, params[key].low, params[key].high) for key, value in answer.params.items())
    )


def _is_within(value: float, low: float, high: float) -> bool:
    slack = _ROUNDING * max(-low, high)
    return low - slack <= value <= high + slack


def _recorded_call(entry: _RecordedEntry, topic: str, alike: bool) -> str:
    if entry.topic == wrapper.TICK:
        return "ended the frame"
    if entry.topic == topic:
        return "had another line, persona, context or actions" if topic == "reply_to" else "had another cell or mask"
    if alike and entry.question is not None:
        return "asked that of another decision, or of one that has been edited since"
    return "did something else"


def _in_words(decision: Decision, cell: Cell, allowed: Allowed) -> str:
    among = f", among {', '.join(allowed)}" if allowed else ""
    return f'put "{decision._grid.describe(cell)}" to {decision.name}{among}'
