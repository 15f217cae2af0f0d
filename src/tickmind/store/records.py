"""What a store holds for one decision and one model."""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import DecodeError, Struct, json

from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.distill.progress import Progress, StoredCell
from tickmind.inference.identity import Identity
from tickmind.inference.model import ModelAnswer, RawScores
from tickmind.inference.reading.result import Reading


class Change(Struct, frozen=True):
    """An answer, progress or a reading. With none, it is the end of all that is known of the decision."""

    model: str
    key: str
    """The decision's prompt key. Version 1 had the hash of its whole content."""
    name: str
    answer: tuple[StoredCell, Allowed, ModelAnswer] | None = None
    progress: Progress | None = None
    reading: Reading | None = None

    @property
    def forgets(self) -> bool:
        return not (self.answer or self.progress or self.reading)


class StoreEntry(Struct, frozen=True, array_like=True):
    """A change, with the model that it is filed under."""

    identity: Identity
    change: Change


class Taken(NamedTuple):
    answer: Answer
    raw: RawScores | None


_read_answer = json.Decoder(ModelAnswer).decode


@dataclass(slots=True)
class Saved:
    model: str
    answers: OrderedDict[Hashable, str | Answer]
    """Oldest first and by the cache's keys: each answer, perhaps still as JSON."""
    progress: Progress | None
    reading: Reading | None = None
    raw: dict[Hashable, RawScores] = field(default_factory=dict)
    """Of the answers that are not JSON."""

    def take(self, key: Hashable, decision: Decision) -> Taken | None:
        """A row that was edited into nonsense is passed over, and so asked again."""
        if key not in self.answers:
            return None
        stored = self.answers.pop(key)
        if isinstance(stored, Answer):
            return Taken(stored, self.raw.pop(key, None))
        try:
            answer = _read_answer(stored)
        except DecodeError:
            return None
        has_action = answer.probabilities is None or answer.action in answer.probabilities
        has_params = not answer.params or answer.params.keys() == decision.params.keys()
        has_scores = not answer.raw or len(answer.raw.values) == len(decision.actions)
        if answer.action in decision.actions and has_action and has_params and has_scores:
            return Taken(answer.cached(decision, answer.model or self.model), answer.raw)
        return None
