"""What the embedded model says of a prompt. All numbers are log probabilities."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Tested(NamedTuple):
    """What a phrase tests, or the rule for an action."""

    variables: Floats
    """Of each, and last of none."""
    values: list[Floats]
    """For each variable: of each value and then, if it has more than two, of "not" before each."""


class Tags(NamedTuple):
    kind: Floats
    """That the prompt gives orders, and that it describes a character."""
    urgent: Floats
    """Of each action, that it comes first."""
    orders: list[Floats]
    """For each phrase: that it orders each action, and last none."""
    phrases: list[Tested]
    actions: list[Tested]
