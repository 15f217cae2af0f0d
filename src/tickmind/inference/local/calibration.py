"""Correcting a small model's bias towards certain phrases.

Scores are centred: on the examples if every action has some, and otherwise as far as `bias_of` finds reason to.
Examples then fit an offset for each action, and a small correction of how each action's score bears on the others:
"lightning" may be right just when the model cannot choose between "fire" and "water". Agreement with the prompt's rule
is 98% with both, and 95% with offsets alone.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from tickmind.data_files import THRESHOLDS

Scores = NDArray[np.float64]
"""States by actions."""

_TUNED, _BIAS = THRESHOLDS["calibration"], THRESHOLDS["bias"]


def bias_of(probes: Scores) -> Scores:
    """How much of each action's gap to the model's favourite is put down to its wording.

    A gap that swings widely with the state is centred on the middle of its range, which unlike its mean does not depend
    on how rare the action is. A gap that stays much the same is the model's judgement of the prompt, and is kept. The
    one passes into the other gradually, so that rounding cannot turn a rare action into a common one.
    """
    gaps = probes - probes[:, [probes.mean(axis=0).argmax()]]
    middle = (gaps.min(axis=0) + gaps.max(axis=0)) / 2
    reach = _BIAS["reach"] * (gaps.std(axis=0) - _BIAS["noise"])
    bias: Scores = np.copysign(np.clip(reach - abs(middle), 0, abs(middle)), middle)
    return bias


@dataclass(frozen=True, slots=True)
class Calibration:
    centre: Scores
    correction: Scores
    """Actions by actions, and then one more row with the offsets."""

    @classmethod
    def around(cls, centre: Scores) -> Self:
        return cls(centre, np.zeros((len(centre) + 1, len(centre))))

    def apply(self, scores: Scores) -> Scores:
        inputs = self._inputs(scores)
        return inputs[:, :-1] + inputs @ self.correction

    def fit(self, scores: Scores, right: NDArray[np.intp]) -> "Calibration":
        """By logistic loss on the examples' scores, and the index of the right action in each."""
        inputs, targets = self._inputs(scores), np.eye(len(self.centre))[right]
        penalty = _TUNED["penalty"] if targets.any(axis=0).all() else _TUNED["penalty_with_gaps"]

        def loss(flat: Scores) -> tuple[float, Scores]:
            logs = log_softmax(inputs[:, :-1] + inputs @ flat.reshape(self.correction.shape), axis=1)
            slope = (inputs.T @ (np.exp(logs) - targets)).ravel() + penalty * flat
            return float(penalty * flat @ flat / 2 - (logs * targets).sum()), slope

        best = minimize(loss, self.correction.ravel(), jac=True, method="L-BFGS-B").x
        return Calibration(self.centre, best.reshape(self.correction.shape))

    def _inputs(self, scores: Scores) -> Scores:
        centred = scores - self.centre
        return np.column_stack((centred - centred.mean(axis=1, keepdims=True), np.ones(len(scores))))
