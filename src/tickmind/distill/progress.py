"""How far a decision's distillation has come, so that the next launch goes on from there."""

from msgspec import Struct

from tickmind.policy.student import Weights

StoredCell = int | tuple[int | str, ...]


class Progress(Struct, frozen=True):
    """A store keeps it as JSON, so the names of its fields are part of that format."""

    max_error: float
    audits: list[tuple[StoredCell, tuple[str, ...] | None, str | None, str | None]]
    """Each one's cell and mask, what the near match said, and what the model said."""
    looks: tuple[int, int]
    student: Weights | None
    threshold: float | None
    """Set if the student is admitted."""
    trained_on: int
    near_speaks: bool
    """Whether the near match is admitted."""
    examples_key: str | None = None
    """Of the examples that its answers were given under."""
    abstains: bool = False
    """Whether the student's weights abstain on the values that it was not taught. Those of older stores do not."""
