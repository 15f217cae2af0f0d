"""What every model is asked, and what it answers."""

from typing import Literal

from msgspec import Struct

from tickmind.decision.decision import Allowed


class Query(Struct, frozen=True):
    situation: str
    """The cell in words."""
    allowed: Allowed


class Verdict(Struct, frozen=True):
    """A legal action, with probabilities if the model has them."""

    action: str
    probabilities: dict[str, float] | None = None
    params: dict[str, float] | None = None
    reason: str | None = None


class Failure(Struct, frozen=True):
    cause: str
    lasting: bool = False
    """Asking again would fail in the same way."""
    fault: Literal["busy", "down", "setup"] | None = None
    """What is wrong with the server, if the question is not to blame."""
    retry_after_s: float | None = None


Outcome = Verdict | Failure
