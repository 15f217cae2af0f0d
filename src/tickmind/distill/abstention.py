"""Weights with which a student abstains on certain feature values: it gives every action the same probability there.

That is under any threshold, so whatever evaluates the weights stays silent on those values with no code of its own.
A few units beside the network detect the values, and one more layer lets them clear the scores.
"""

import math
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from tickmind.distill.coverage import Coverage, Dimension
from tickmind.policy.student import Layer, Weights

_LIFT = 128.0  # carries the scores through a ReLU, and makes no difference to a softmax
_CLEAR = -1e6

Matrix = NDArray[np.float64]
Unit = tuple[dict[int, float], float, float]
"""Its weight for some of the inputs, its bias, and the sign with which it counts."""


def abstaining(weights: Weights, coverage: Coverage, values: NDArray[np.bool_]) -> Weights:
    """The same student, except in cells with one of those values."""
    units = [unit for each in coverage.dimensions for unit in _detectors(each, values.take(each.values))]
    return replace(weights, voters=[_gated(voter, units) for voter in weights.voters]) if units else weights


def _detectors(dimension: Dimension, chosen: NDArray[np.bool_]) -> Iterator[Unit]:
    """Units whose signed sum is 1 in the chosen bins, and 0 in the others."""
    place, bins = dimension.place, np.flatnonzero(chosen).tolist()
    if dimension.kind == "choice":
        if bins:
            yield {place + index: 1.0 for index in bins}, 0.0, 1.0
    elif dimension.kind == "sector":
        step = math.tau / dimension.bins
        scale = 1 / (1 - math.cos(step))
        for index in bins:
            yield {place: scale * math.sin(index * step), place + 1: scale * math.cos(index * step)}, 1 - scale, 1.0
    else:
        slope, changes = (dimension.bins - 1) / 2, np.diff(chosen.astype(int), prepend=0)
        for index in np.flatnonzero(changes).tolist():  # two ramps, one bin apart, make a step
            yield {place: slope}, slope - index + 1, float(changes[index])
            yield {place: slope}, slope - index, -float(changes[index])


def _gated(voter: list[Layer], units: list[Unit]) -> list[Layer]:
    layers = [(np.array(layer.weights, float), np.array(layer.biases, float)) for layer in voter]
    actions = len(voter[-1].biases)
    unchanged = np.eye(actions), np.zeros(actions)
    layers[-1] = layers[-1][0], layers[-1][1] + _LIFT
    layers += [unchanged] * (3 - len(layers))
    first, *middle, last = layers

    detectors = np.zeros((len(units), first[0].shape[1]))
    for row, (inputs, _, _) in zip(detectors, units, strict=True):
        row[list(inputs)] = list(inputs.values())
    gated = [(np.vstack((first[0], detectors)), np.append(first[1], [bias for _, bias, _ in units]))]
    # The bias cuts off rounding errors, which `_CLEAR` would otherwise magnify.
    gate, gate_bias = np.array([sign for _, _, sign in units]), -0.5
    for matrix, biases in middle:
        gated.append((_side_by_side(matrix, gate), np.append(biases, gate_bias)))
        gate, gate_bias = np.ones(1), 0.0
    gated += [(np.hstack((last[0], np.full((actions, 1), _CLEAR))), last[1]), unchanged]
    return [Layer(matrix.round(6).tolist(), biases.round(6).tolist()) for matrix, biases in gated]


def _side_by_side(matrix: Matrix, gate: Matrix) -> Matrix:
    outputs, inputs = matrix.shape
    return np.block([[matrix, np.zeros((outputs, len(gate)))], [np.zeros(inputs), gate]])
