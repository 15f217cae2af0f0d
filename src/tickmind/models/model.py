"""The one interface of every model that reads words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from tickmind.decision.brief import Brief
from tickmind.decision.decision import Allowed


@dataclass(frozen=True, slots=True)
class Query:
    situation: str
    """The cell in words."""
    allowed: Allowed


@dataclass(frozen=True, slots=True)
class Verdict:
    """A legal action, with probabilities if the model has them."""

    action: str
    probabilities: dict[str, float] | None = None
    params: dict[str, float] | None = None
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Failure:
    cause: str
    lasting: bool = False
    """Asking again would fail in the same way."""


Outcome = Verdict | Failure


class Model(Protocol):
    def learn(self, brief: Brief) -> None:
        """Does the work that all of a decision's questions share, unless it is done already."""

    def answer(self, brief: Brief, queries: Sequence[Query]) -> list[Outcome]:
        """One outcome a query. A `ModelError` is a lasting failure of them all."""
