"""What a store holds for one decision and one model."""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass

from msgspec import DecodeError, Struct, json

from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell
from tickmind.inference.model import ModelAnswer
from tickmind.policy.student import Weights

StoredCell = int | tuple[int | str, ...]


class Progress(Struct, frozen=True):
    """How far the student and the near match have come, so that the next launch goes on from there."""

    max_error: float
    audits: list[tuple[StoredCell, tuple[str, ...] | None, str | None, str | None]]
    """Each one's cell and mask, what the near match said, and what the model said."""
    looks: tuple[int, int]
    student: Weights | None
    threshold: float | None
    """Set if the student may speak."""
    trained_on: int
    near_speaks: bool


class Change(Struct, frozen=True):
    """An answer, or progress, or with neither the end of all that is known of the decision."""

    model: str
    content: str
    name: str
    answer: tuple[Cell, Allowed, ModelAnswer] | None = None
    progress: Progress | None = None


_read_verdict = json.Decoder(ModelAnswer).decode


@dataclass(slots=True)
class Saved:
    model: str
    answers: OrderedDict[Hashable, tuple[str, bool]]
    """Oldest first and by the cache's keys: the verdict as JSON, and whether it holds under a mask alone."""
    progress: Progress | None

    def take(self, key: Hashable, decision: Decision) -> tuple[ModelAnswer, bool] | None:
        """A row that was edited into nonsense is passed over, and so asked again."""
        text, masked = self.answers.pop(key, ("", False))
        try:
            verdict = _read_verdict(text) if text else None
        except DecodeError:
            return None
        if verdict is None or verdict.action not in decision.actions:
            return None
        shares = {verdict.action: 1.0} if verdict.probabilities is None else verdict.probabilities
        whole = verdict.action in shares and (verdict.params or decision.params).keys() == decision.params.keys()
        return (verdict, masked) if whole else None
