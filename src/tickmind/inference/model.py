"""What every model is asked, and what it answers."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from tickmind.decision.answer import Answer, Frozen
from tickmind.decision.decision import Allowed, Decision


class RawScores(Struct, frozen=True, array_like=True):
    """The embedded model's score of each action, before it was calibrated."""

    values: list[float]
    examples_key: str = ""
    """Of the examples that it was calibrated with."""


class Query(Struct, frozen=True):
    situation: str
    """The cell in words."""
    allowed: Allowed
    earlier: "ModelAnswer | None" = None
    """The same model's answer under other examples, which only needs calibrating again."""


class ReadingQuery(Struct, frozen=True):
    """Asks for the prompt to be read into rules."""

    afresh: bool
    """Whatever was kept of an earlier reading is passed over."""
    in_slices: bool
    """The embedded model pauses between passes, and goes on when it is asked again. Other work gets its turn."""


class GroupQuery(Struct, frozen=True):
    """Several agents' queries, to be answered in one call of the model."""

    world: str
    """What they all see."""
    queries: list[Query]
    at_length: bool
    """Whether each reason may take a few sentences."""


class ModelAnswer(Struct, frozen=True, omit_defaults=True):
    """A legal action, with probabilities if the model has them."""

    action: str
    probabilities: dict[str, float] | None = None
    params: dict[str, float] | None = None
    reason: str | None = None
    model: str | None = None
    """In a store, if it is not the model that the answer is filed under."""
    raw: RawScores | None = None

    def cached(self, decision: Decision, model: str) -> Answer:
        """As the game gets it."""
        probabilities = None if self.probabilities is None else Frozen(self.probabilities)
        confidence = None if probabilities is None else probabilities[self.action]
        params = Frozen(self.params) if self.params else decision._defaults
        return Answer(self.action, "cache", probabilities, confidence, params, self.reason, model)


class Failure(Struct, frozen=True):
    cause: str
    lasting: bool = False
    """Asking again would fail in the same way."""
    fault: Literal["busy", "down", "error", "setup", "slow"] | None = None
    """What is wrong with the server, if the request is not to blame. With an error, it may be either."""
    retry_after_s: float | None = None
    whole: bool = False
    """So would every request of its decision."""
    is_refusal: bool = False
    """A server that works has turned this one input down."""
    is_doubtful: bool = False
    """A stream has stopped with no mark of its end, so it may be whole after all."""


class Usage(Struct, frozen=True):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.requests + other.requests,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
        )


Outcome = ModelAnswer | Failure


class GroupAnswers(Struct, frozen=True):
    answers: list[ModelAnswer | None]
    """One for each query of a group."""
    failure: Failure | None = None
    """Of the first that has none."""


def gather(outcomes: Sequence[Outcome | None]) -> GroupAnswers | Failure | None:
    """For a model that answers a group's queries one by one. `None` stands for one that was stopped."""
    answers = [outcome if isinstance(outcome, ModelAnswer) else None for outcome in outcomes]
    failure = next((outcome for outcome in outcomes if isinstance(outcome, Failure)), None)
    return GroupAnswers(answers, failure) if any(answers) else failure
