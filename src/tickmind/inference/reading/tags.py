"""What the embedded model says of a prompt. All numbers are log probabilities."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax

Floats = NDArray[np.float64]

_FLOOR = -7.0  # below this, they are noise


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


def normalised(scores: ArrayLike) -> Floats:
    """As log probabilities among those along the last axis."""
    return np.asarray(np.maximum(log_softmax(np.asarray(scores, np.float64), axis=-1), _FLOOR))
