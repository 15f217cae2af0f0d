"""What recording and replaying share: a run as one sequence of entries, each a topic, a question and a result.

An entry is a call of the game's, or news that reached it between calls: a ticket is settled, a reply has grown.
Holds, draws, staleness and bad states follow from those, so they are not recorded. The topics are part of the format.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from tickmind.decision.answer import SOURCES
from tickmind.decision.decision import Decision
from tickmind.dialogue.conversations import ReplyUnderWay
from tickmind.dialogue.reply import Reply
from tickmind.engine.game import GameInterface
from tickmind.inference.choice import Model
from tickmind.inference.reading.result import Reading
from tickmind.lookup.answers import Answers
from tickmind.lookup.batch import BatchLookup, text_array
from tickmind.lookup.lookup import Lookup, ReadingStatus

TICK, RETURN, RAISE = "tick", "return", "raise"
REFUSED = "refused"
"""Comes before a call's own entry if its fallback gave no action, and in place of it if the mind then raised."""
TICKET, REPLY, MODELS, READING, CALL = NEWS = "ticket", "reply", "models", "reading", "call"
REPLY_FIELDS = "status", "text", "action", "filler", "source", "model", "sources"
MODEL_KEYS = "models", "notice", "store", "reading", "preparing", "queue", "governor"
"""What a game may steer by in `stats()`, and a replay cannot work out."""


class EngineWrapper(GameInterface, ABC):
    """Notes each thing that the game does which has no result, but changes what comes later."""

    @abstractmethod
    def _note(self, topic: str) -> None: ...

    def prepare(self, lookup: Lookup, max_cells: int) -> None:
        self._note("called prepare")
        super().prepare(lookup, max_cells)

    def reset(self) -> None:
        self._note("called reset")
        super().reset()

    def forget(self, decision: Decision) -> None:
        self._note("called forget")
        super().forget(decision)

    def swap(self, models: list[Model]) -> None:
        self._note("called swap")
        super().swap(models)

    def _note_cancelled_ticket(self) -> None:
        self._note("cancelled a ticket")


class NotedReply(NamedTuple):
    """A reply whose interruption is noted. In a replay it wraps nothing, since the recording fills it."""

    reply: Reply
    wrapped: ReplyUnderWay | None
    note: Callable[[str], None]

    def advance(self) -> None:
        if self.wrapped:
            self.wrapped.advance()

    def stop(self) -> None:
        if not self.reply.done:
            self.note("cut a reply short")
        if self.wrapped:
            self.wrapped.stop()
        self.reply.filler = None


ReadingState = tuple[ReadingStatus, Reading | None, str | None]
"""With the cause of its failure."""


class AnswerColumns(Struct):
    """The answers of `decide_many`, as the bytes of a column each."""

    actions: bytes
    sources: bytes
    probabilities: bytes
    params: dict[str, bytes]

    @classmethod
    def of(cls, decision: Decision, answers: Answers) -> "AnswerColumns":
        actions = np.zeros(len(answers), np.uint8)
        for index, action in enumerate(decision.actions):
            actions[answers.actions == action] = index
        sources = answers._batch.sources.astype(np.uint8).take(answers._batch.groups.of_row)
        params = {key: values.astype("<f8").tobytes() for key, values in answers.params.items()}
        return cls(actions.tobytes(), sources.tobytes(), answers.probabilities.astype("<f8").tobytes(), params)

    def answers(self, decision: Decision, batch: BatchLookup) -> Answers:
        rows = len(batch.groups.of_row)
        answers = Answers(text_array(tuple(decision.actions)).take(np.frombuffer(self.actions, np.uint8, rows)), batch)
        answers.sources = text_array(SOURCES).take(np.frombuffer(self.sources, np.uint8, rows))
        answers.probabilities = np.frombuffer(self.probabilities, "<f8").reshape(rows, len(decision.actions)).copy()
        answers.params = {key: np.frombuffer(self.params[key], "<f8", rows).copy() for key in decision.params}
        return answers


def topic_of(name: str, decision: Decision | None) -> str:
    """That of `decide` is the decision's hash alone, which it has at hand."""
    return f"{decision._content} {name}" if decision else name
