"""Which actions the game was given, and by which rules, counted from a recording's calls."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cachetools import FIFOCache
from msgspec import Raw, msgpack

from tickmind.decision.answer import Answer
from tickmind.decision.rule import BinRule
from tickmind.recording import wrapper
from tickmind.recording.wrapper import AnswerColumns
from tickmind.report.run import DecisionLog
from tickmind.store import recording

_MOST_OPEN_TICKETS = 200_000  # twice as many as a mind holds


@dataclass(slots=True)
class ActionCounts:
    """Of one decision. Holds and draws are not recorded, so this is what came before them."""

    log: DecisionLog
    actions: Counter[str] = field(default_factory=Counter)
    rules: Counter[int] = field(default_factory=Counter)
    """By place. A batch's cells are not recorded, so it adds to the actions alone."""

    def add(self, answer: Answer, rule: BinRule | None) -> None:
        if answer.action in self.log.decision.actions:
            self.actions[answer.action] += 1
        if answer.source == "rule" and rule and rule.action == answer.action:
            self.rules[self.log.rules.all.index(rule)] += 1

    def add_batch(self, columns: AnswerColumns) -> None:
        for place, action in enumerate(self.log.decision.actions):
            self.actions[action] += columns.actions.count(place)

    def rule_for(self, question: Any) -> BinRule | None:
        """A question is a cell, or a cell and a mask. A cell with texts is a list too."""
        if not self.log.rules.all:
            return None
        has_mask = isinstance(question, list) and not isinstance(question[1], str)
        cell, allowed = question if has_mask else (question, None)
        mask = allowed and tuple(action for action in self.log.decision.actions if action in allowed)
        return self.log.rules.apply(cell if isinstance(cell, int) else tuple(cell), mask or None).rule


def count_taken(path: Path, logs: list[DecisionLog]) -> list[ActionCounts]:
    by_key = {log.key: ActionCounts(log) for log in logs}
    tickets = FIFOCache[int, tuple[ActionCounts, BinRule | None]](_MOST_OPEN_TICKETS)
    for calls in recording.read(path, recording.Calls):
        answers: dict[int, Answer] = {}
        for topic, question, place in zip(calls.topic_places, calls.questions, calls.result_places, strict=True):
            (key, _, call), result = calls.topics[topic].partition(" "), calls.results[place]
            if key == wrapper.TICKET and question in tickets:
                _add_ticket(*tickets.pop(question), result)
            elif (taken := by_key.get(key)) is None:
                continue
            elif not call:
                answer = answers[place] = answers.get(place) or msgpack.decode(result, type=Answer)
                taken.add(answer, taken.rule_for(question) if answer.source == "rule" else None)
            elif call == "decide_many":
                taken.add_batch(msgpack.decode(result, type=AnswerColumns))
            elif call == "ask":
                tickets[msgpack.decode(result, type=int)] = taken, taken.rule_for(question)
    return list(by_key.values())


def _add_ticket(taken: ActionCounts, rule: BinRule | None, result: Raw) -> None:
    if answer := msgpack.decode(result, type=Answer | None):
        taken.add(answer, rule)
