"""What a store holds for one decision and one model."""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass

from msgspec import DecodeError, Struct, json

from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell
from tickmind.distill.progress import Progress
from tickmind.inference.model import ModelAnswer


class Change(Struct, frozen=True):
    """An answer, or progress, or with neither the end of all that is known of the decision."""

    model: str
    content: str
    name: str
    answer: tuple[Cell, Allowed, ModelAnswer] | None = None
    progress: Progress | None = None


_read_answer = json.Decoder(ModelAnswer).decode


@dataclass(slots=True)
class Saved:
    model: str
    answers: OrderedDict[Hashable, str | Answer]
    """Oldest first and by the cache's keys: each answer, perhaps still as JSON."""
    progress: Progress | None

    def take(self, key: Hashable, decision: Decision) -> Answer | None:
        """A row that was edited into nonsense is passed over, and so asked again."""
        if key not in self.answers:
            return None
        stored = self.answers.pop(key)
        if isinstance(stored, Answer):
            return stored
        try:
            answer = _read_answer(stored)
        except DecodeError:
            return None
        has_action = answer.probabilities is None or answer.action in answer.probabilities
        has_params = not answer.params or answer.params.keys() == decision.params.keys()
        if answer.action in decision.actions and has_action and has_params:
            return answer.cached(decision, answer.model or self.model)
        return None
