"""Keeping what players typed out of a recording: their lines, `Text` values, and what may quote those."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from hashlib import blake2b
from typing import Any

from tickmind.decision.answer import Answer
from tickmind.decision.decision import Decision
from tickmind.decision.grid import Cell, State
from tickmind.errors import StateError
from tickmind.lookup.batch import BatchLookup

# Whoever can replay can test guesses, and a long hash would give a phone number away to one who tries them all.
# With two bytes one guess in 65,536 fits, and a replay overlooks a changed text as rarely.
_HASH_BYTES = 2
_LEFT_OUT = "the cause is not in the recording, since it may quote a player"


class Redactor:
    """With no salt it changes nothing."""

    def __init__(self, salt: bytes | None) -> None:
        self.salt = salt
        self.has_met_text = False

    def text(self, text: str) -> str:
        """Each text is hashed alone, so that its coming again with others tells no more about it."""
        if self.salt is None:
            return text
        self.has_met_text = True
        return blake2b(text.encode(errors="replace"), digest_size=_HASH_BYTES, salt=self.salt).hexdigest()

    def cell(self, cell: Cell) -> Cell:
        return cell if isinstance(cell, int) else (cell[0], *map(self.text, cell[1:]))

    def batch_digest(self, batch: BatchLookup) -> int:
        if batch._texts:
            batch = copy(batch)
            batch._texts = list(map(self.cell, batch._texts))
        return batch.digest()

    def answer(self, decision: Decision, answer: Answer) -> Answer:
        """A rule's reason is a sentence of the prompt. A model's may quote the text that it was shown."""
        may_quote = self.salt and answer.reason and decision._grid.texts and answer.source != "rule"
        return replace(answer, reason=None) if may_quote else answer

    def refusal(self, decision: Decision, states: Iterable[State], error: StateError) -> str:
        """The error quotes a whole state, with the keys that are no features."""
        binned = decision._grid.binned.keys()
        if self.salt is None or all(isinstance(state, Mapping) and state.keys() == binned for state in states):
            return str(error)
        return f"{decision.name}: the fallback gave no action; {_LEFT_OUT}"

    def error(self, cause: str) -> str:
        """A model that fails may quote anything that it has been sent."""
        return _LEFT_OUT if self.salt and self.has_met_text else cause

    def stats(self, stats: dict[str, Any]) -> dict[str, Any]:
        if "models" not in stats:
            return stats
        return stats | {
            "models": [each | {"error": each["error"] and self.error(each["error"])} for each in stats["models"]]
        }
