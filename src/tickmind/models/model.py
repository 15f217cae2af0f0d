"""What every model is asked, and what it answers."""

from dataclasses import dataclass
from typing import Literal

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
    fault: Literal["busy", "down", "setup"] | None = None
    """What is wrong with the server, if the question is not to blame."""
    retry_after_s: float | None = None


Outcome = Verdict | Failure
