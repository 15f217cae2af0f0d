"""Playing a recorded run back, with no model."""

import json
import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NoReturn
from weakref import WeakValueDictionary

import numpy as np
from msgspec import Meta, MsgspecError, Raw, msgpack

from tickmind.backstage.tape import (
    MODEL_KEYS,
    NEWS,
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
from tickmind.decision.answer import Answer, frozen
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.dialogue.exchange import Exchange
from tickmind.dialogue.parlour import Going
from tickmind.dialogue.reply import Reply, Source, Status
from tickmind.engine.tickets import Desk, Ticket
from tickmind.errors import ModelError, StateError, StoreError
from tickmind.lookup.ladder import Ladder
from tickmind.lookup.many import Answers, Table, climb, from_table
from tickmind.lookup.sheet import Sheet
from tickmind.store import recording

log = logging.getLogger("tickmind")

_MISFIT = "the recording is damaged (an answer in it does not fit its question)"
_ROUNDING = 1e-4

_Step = Annotated[float, Meta(ge=0, le=1e300)]
_ReplyState = tuple[Status, str, str | None, str | None, Source | None, str | None]


class _Entry(NamedTuple):
    topic: str
    question: Any
    result: Raw


class _Over(Exception):
    """The recording has no more to say, so the mind goes on as one with no model."""


class _Mime(NamedTuple):
    """An exchange whose reply the recording fills."""

    reply: Reply

    def advance(self, real_s: float) -> None:
        """Nothing."""

    def stop(self) -> None:
        self.reply.filler = None


class Player(Tape):
    def __init__(self, path: Path, desk: Desk, *, strict: bool) -> None:
        self.seed = next(recording.read(path, recording.Notes), recording.Notes()).seed or 0
        self._desk, self._strict, self._entries = desk, strict, _entries(path)
        self._next = next(self._entries, None)
        self._tickets = WeakValueDictionary[int, Ticket]()
        self._replies = WeakValueDictionary[int, Reply]()
        self._models: dict[str, Any] = {}
        self._frame, self._status = 0, "playing"
        self._cause: str | None = None
        desk.prompter = self._take_news

    def tick(self, dt: float, advance: Callable[[float], None]) -> float:
        with suppress(_Over):
            dt = self._take(TICK, None, _Step, lambda: "went on to the next frame")
            self._frame += 1
        self._take_news()
        advance(dt)
        return dt

    def decide(self, ladder: Ladder, decision: Decision, cell: Cell, allowed: Allowed, state: State) -> Answer:
        question, doing = cell if allowed is None else (cell, allowed), partial(_in_words, decision, cell, allowed)
        with suppress(_Over):
            return self._sound(self._take(decision._content, question, Answer, doing), decision, allowed)
        return ladder.answer(decision, cell, allowed, state)

    def decide_many(self, ladder: Ladder, decision: Decision, sheet: Sheet) -> Answers:
        with suppress(_Over):
            doing = f"put a batch of {len(sheet.groups.of_row):,} to {decision.name}"
            table = self._take(topic_of("decide_many", decision), sheet.digest(), Table, lambda: doing)
            try:
                answers = from_table(decision, sheet, table)
            except (ValueError, LookupError) as error:
                self._stop("diverged", f"the recording is damaged ({error})")
            if not sheet.allows(np.frombuffer(table.actions, np.uint8, len(answers))):
                self._stop("diverged", _MISFIT)
            for source in ladder.counts:
                ladder.counts[source] += int((answers.sources == source).sum())
            return answers
        return climb(ladder, decision, sheet)

    def ask(self, ticket: Ticket) -> None:
        decision, question = ticket._decision, (ticket._cell, ticket._allowed)
        with suppress(_Over):
            number = self._take(topic_of("ask", decision), question, int, partial(_in_words, decision, *question))
            self._tickets[number], ticket._number = ticket, number

    def call(self, name: str, decision: Decision | None, question: object, kind: type[T], work: Callable[[], T]) -> T:
        with suppress(_Over):
            self._take(topic_of(name, decision), question, Any, lambda: f"called {name}")
            self._take_news()
            if self._next and self._next.topic == RAISE:
                raise ModelError(self._take(RAISE, None, str, str))
            result: T = self._take(RETURN, None, kind, lambda: f"came back from {name}")
            if decision and isinstance(question, list) and isinstance(result, list):  # cells, and their answers
                fitting = [answer for answer in result if _fits(answer, decision, None)]
                if not len(fitting) == len(result) == len(question):
                    self._stop("diverged", _MISFIT)
            return result
        return work()

    def note(self, deed: str) -> None:
        with suppress(_Over):
            self._take(deed, None, Any, lambda: deed)

    def converse(self, cue: Sequence[str], reply: Reply, begin: Callable[[], Exchange]) -> Going:
        with suppress(_Over):
            self._replies[self._take("reply_to", digest_of(cue), int, lambda: f"said {cue[0][:60]!r}")] = reply
            return _Mime(reply)
        return begin()

    def stats(self, stats: dict[str, Any]) -> dict[str, Any]:
        self._take_news()
        models = deepcopy({key: self._models[key] for key in MODEL_KEYS if key in self._models})
        status = "ended" if self._status == "playing" and self._next is None else self._status
        return stats | models | {"replay": {"status": status, "frame": self._frame, "cause": self._cause}}

    def close(self) -> None:
        self._entries.close()
        self._next = None

    def _take(self, topic: str, question: object, kind: Any, doing: Callable[[], str]) -> Any:
        """The result of the next call, which must be this one."""
        self._take_news()
        if (entry := self._next) is None:
            self._stop("ended", None)
        alike = recording.pack(entry.question) == recording.pack(question)
        if entry.topic != topic or not alike:
            self._stop("diverged", f"the game {doing()}, where the recorded one {_deed(entry, topic, alike)}")
        return self._read(kind)

    def _take_news(self) -> None:
        with suppress(_Over):
            while (entry := self._next) and entry.topic in NEWS:
                number = entry.question if isinstance(entry.question, int) else -1
                if entry.topic == TICKET:
                    answer = self._read(Answer | None)
                    if ticket := self._tickets.get(number):
                        self._desk.settle(ticket, answer and self._sound(answer, ticket._decision, ticket._allowed))
                elif entry.topic == REPLY:
                    fields = zip(REPLY_FIELDS, self._read(_ReplyState), strict=True)
                    if reply := self._replies.get(number):
                        vars(reply).update(fields)
                else:
                    self._models |= self._plain(self._read(dict[str, Any]))

    def _read(self, kind: Any) -> Any:
        assert self._next
        try:
            result, self._next = msgpack.decode(self._next.result, type=kind), next(self._entries, None)
        except (MsgspecError, ValueError, RecursionError, StoreError) as error:
            self._stop("diverged", f"the recording is damaged ({error})")
        return result

    def _plain(self, stats: dict[str, Any]) -> dict[str, Any]:
        """Stats can go straight into JSON, but MessagePack holds more."""
        try:
            json.dumps(stats)
        except (TypeError, RecursionError) as error:
            self._stop("diverged", f"the recording is damaged ({error})")
        return stats

    def _sound(self, answer: Answer, decision: Decision, allowed: Allowed) -> Answer:
        if not _fits(answer, decision, allowed):
            self._stop("diverged", _MISFIT)
        return frozen(answer)

    def _stop(self, status: str, cause: str | None) -> NoReturn:
        if self._status == "playing":
            self._status, self._cause, self._desk.prompter = status, cause, None
            self.close()
            for ticket in list(self._tickets.values()):
                self._desk.settle(ticket, None)
            for reply in list(self._replies.values()):
                reply.cancel()
            if cause and self._strict:
                raise StateError(f"the replay diverges in frame {self._frame}: {cause}")
            if cause:
                log.warning("the replay diverges in frame %d: %s", self._frame, cause)
        raise _Over


def _entries(path: Path) -> Generator[_Entry, None, None]:
    for calls in recording.read(path, recording.Calls):
        try:
            for topic, question, result in zip(calls.topic_places, calls.questions, calls.result_places, strict=True):
                yield _Entry(calls.topics[topic], question, calls.results[result])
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


def _deed(entry: _Entry, topic: str, alike: bool) -> str:
    if entry.topic == TICK:
        return "ended the frame"
    if entry.topic == topic:
        return "had another line, persona, context or actions" if topic == "reply_to" else "had another cell or mask"
    if alike and entry.question is not None:
        return "asked that of another decision, or of one that has been edited since"
    return "did something else"


def _in_words(decision: Decision, cell: Cell, allowed: Allowed) -> str:
    among = f", among {', '.join(allowed)}" if allowed else ""
    return f'put "{decision._grid.describe(cell)}" to {decision.name}{among}'
