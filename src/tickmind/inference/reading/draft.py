"""A draft: the rules that a prompt may hold, each with how likely its parts are. It knows nothing of the examples."""

from msgspec import Struct

MAX_CANDIDATES = 96

Options = list[tuple[int, float]]
"""Masks of a variable's values, each with its probability. The full mask leaves the variable untested."""


class Candidate(Struct, frozen=True):
    action: int
    sentence: int | None
    """`None` if no sentence seems to name the action."""
    never: bool
    presence: float
    """The probability that the sentence holds such a rule."""
    default: float
    """The probability that, if so, the rule takes whatever the others leave."""
    conditions: list[Options]
    """For each variable."""
    rank: float
    """Lower ranks come first. Each is uncertain by about 1."""


class Draft(Struct, frozen=True):
    sentences: list[str]
    candidates: list[Candidate]
    completeness: float
    """The probability that the prompt leaves nothing to judgement."""
