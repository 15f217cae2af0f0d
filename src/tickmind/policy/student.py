"""The student: small networks that imitate the model, and their forward pass."""

import math
from collections.abc import Sequence
from operator import add

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from tickmind.decision.answer import Answer, Frozen
from tickmind.decision.decision import Allowed, Decision
from tickmind.errors import DefinitionError
from tickmind.policy.encoding import Encoding, Floats

LEAST_CONFIDENCE = 0.7
_LEAST_LEAD = 1.001  # over an even share, which is what weights that abstain give to every action
_LEAST_ALLOWED_SHARE = 0.02  # below it, the order among the allowed actions is noise
_CHUNK = 208  # small enough for the CPU's cache, and for BLAS not to wake threads that would fight the model for a core
_MAX_UNITS = 100_000  # each takes a kilobyte or two in a batch; a trained student has a few hundred
_ZERO = np.zeros((), np.float32)

Layers = list[tuple[Floats, Floats]]


class Layer(Struct, frozen=True):
    weights: list[list[float]]
    """Outputs by inputs."""
    biases: list[float]


class Weights(Struct, frozen=True):
    """Every layer but a network's last is followed by ReLU."""

    voters: list[list[Layer]]
    """Each gives a score an action. The student's probabilities are the mean of their softmaxes."""
    params: list[Layer]
    """From the inputs and then the action, one-hot, to each param as a share of its range."""
    sure: float
    """The confidence from which the student has no need to ask the model."""
    ranks: bool
    """Whether it learned from probabilities, and so knows the model's second choice."""


class Student:
    def __init__(self, decision: Decision, encoding: Encoding, weights: Weights, model: str | None) -> None:
        if (
            sum(max(len(layer.biases), 1) for layers in (*weights.voters, weights.params) for layer in layers)
            > _MAX_UNITS
        ):
            raise DefinitionError(f"the student has more than {_MAX_UNITS:,} units, which is the limit")
        self.weights, self.model = weights, model
        self.threshold = LEAST_CONFIDENCE
        """The confidence from which it answers."""
        self._decision, self._encoding = decision, encoding
        self._actions = tuple(decision.actions)
        actions, params = len(self._actions), len(decision.params)
        self._voters = [_arrays(voter, encoding.width, actions) for voter in weights.voters or [[]]]
        self._params = _arrays(weights.params, encoding.width + actions, params) if params else []
        self._one_hot = np.eye(len(self._actions), dtype=np.float32)
        self._ranges = [(key, param.low, param.high - param.low) for key, param in decision.params.items()]

    def guess(self, cell: int, allowed: Allowed) -> Answer | None:
        """Its answer, however unsure; `None` if the mask leaves it nothing to go by."""
        inputs, total = self._encoding.one(cell), None
        for layers in self._voters:
            scores = _forward(layers, inputs).tolist()
            top = max(scores)
            odds = [math.exp(score - top) for score in scores]
            scale = 1 / (sum(odds) * len(self._voters))
            odds = [odd * scale for odd in odds]
            total = list(map(add, total, odds)) if total else odds
        shares = dict(zip(self._actions, total or (), strict=True))
        action = max(shares, key=shares.__getitem__)
        if allowed is not None:
            left = sum(shares[other] for other in allowed)
            if action not in allowed and not (self.weights.ranks and left >= _LEAST_ALLOWED_SHARE):
                return None
            shares = {other: shares[other] / left for other in allowed}
            action = max(shares, key=shares.__getitem__)
        params = self._decision._defaults
        if self._params:
            parts = _forward(self._params, np.concatenate((inputs, self._one_hot[self._actions.index(action)])))
            pairs = zip(self._ranges, parts.tolist(), strict=True)
            params = Frozen({key: low + span * min(max(part, 0.0), 1.0) for (key, low, span), part in pairs})
        return Answer(action, "student", Frozen(shares), shares[action], params, None, self.model)

    def answer(self, cell: int, allowed: Allowed) -> Answer | None:
        """Its guess, if that is confident enough to be served."""
        guess = self.guess(cell, allowed)
        return guess if guess and (guess.confidence or 0.0) >= self.threshold else None

    def guess_many(self, cells: NDArray[np.int64], masks: NDArray[np.bool_] | None = None) -> Floats:
        """Probabilities, actions by cells, and all zero where `guess` gives `None`. `masks` is cells by actions."""
        shares = _vote(self._voters, self._encoding.many(cells))
        if masks is None:
            return shares
        top = shares.max(axis=0)
        shares *= masks.T
        left = shares.sum(axis=0)
        usable = (shares.max(axis=0) == top) | (self.weights.ranks & (left >= _LEAST_ALLOWED_SHARE))
        return np.asarray(shares * usable / np.maximum(left, 1e-30), np.float32)

    def params_many(self, cells: NDArray[np.int64], choices: NDArray[np.integer]) -> NDArray[np.float64]:
        """Params by cells, after the actions with those indices."""
        parts = _forward_many(self._params, np.vstack((self._encoding.many(cells), self._one_hot[:, choices])))
        return np.array(
            [low + span * part.clip(0, 1) for (_, low, span), part in zip(self._ranges, parts, strict=True)], float
        )


def has_favourite(guess: Answer) -> bool:
    """False where the student abstains."""
    return (guess.confidence or 0.0) * len(guess.probabilities or ()) > _LEAST_LEAD


def have_favourites(shares: Floats, masks: NDArray[np.bool_] | None = None) -> NDArray[np.bool_]:
    """The same for what `guess_many` has returned under those masks."""
    return np.asarray(shares.max(axis=0) * (len(shares) if masks is None else masks.sum(axis=1)) > _LEAST_LEAD)


def probabilities(voters: Sequence[Sequence[Layer]], inputs: Floats, actions: int) -> Floats:
    """Actions by cells, for a trainer, which has no decision to make a `Student` of."""
    return _vote([_arrays(voter, len(inputs), actions) for voter in voters], inputs)


def _vote(voters: list[Layers], inputs: Floats) -> Floats:
    shares = np.zeros((len(voters[0][-1][1]), inputs.shape[1]), np.float32)
    for layers in voters:
        odds = _forward_many(layers, inputs)
        odds -= odds.max(axis=0)
        np.exp(np.maximum(odds, -60, out=odds), out=odds)  # subnormal numbers are a hundred times as slow
        shares += odds / (odds.sum(axis=0) * len(voters))
    return shares


def _arrays(layers: Sequence[Layer], inputs: int, outputs: int) -> Layers:
    """Weights may come from a file, and must not be found wanting in the middle of a frame."""
    misfit = DefinitionError("the student's weights do not fit the decision")
    arrays, reach = [], np.ones(inputs, np.float32)
    for layer in layers:
        if not 0 < len(layer.weights) == len(layer.biases) or any(len(row) != len(reach) for row in layer.weights):
            raise misfit
        with np.errstate(all="ignore"):
            weights, biases = np.array(layer.weights, np.float32), np.array(layer.biases, np.float32)
            reach = np.abs(weights).dot(reach) + np.abs(biases)  # no output is larger, since no input is over 1
        if not reach.max() < 1e30:
            raise misfit
        arrays.append((weights, biases))
    if not arrays or len(reach) != outputs:
        raise misfit
    return arrays


def _forward(layers: Layers, x: Floats) -> Floats:
    for depth, (weights, biases) in enumerate(layers):
        x = weights.dot(np.maximum(x, _ZERO) if depth else x)
        x += biases
    return x


def _forward_many(layers: Layers, inputs: Floats) -> Floats:
    outputs = np.empty((len(layers[-1][1]), inputs.shape[1]), np.float32)
    spread = [(weights, biases[:, None].repeat(_CHUNK, axis=1)) for weights, biases in layers]
    zeros = np.zeros((max(len(biases) for _, biases in layers), _CHUNK), np.float32)
    for start in range(0, inputs.shape[1], _CHUNK):
        x = inputs[:, start : start + _CHUNK]
        for depth, (weights, biases) in enumerate(spread):
            x = weights @ (np.maximum(x, zeros[: len(x), : x.shape[1]], out=x) if depth else x)
            x += biases[:, : x.shape[1]]
        outputs[:, start : start + _CHUNK] = x
    return outputs
