"""Fitting a student with scikit-learn."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from tickmind.distill.abstention import abstaining
from tickmind.distill.coverage import Coverage
from tickmind.distill.training import TrainingJob
from tickmind.policy.encoding import Encoding, Floats
from tickmind.policy.student import LEAST_CONFIDENCE, Layer, Weights, probabilities

_SHAPES = ((48, 24), (64,), (32, 32, 16), (40, 40), (96,), (24, 24, 24), (64, 16))
_PENALTY = 0.4  # at 0.05 a student was sure of its mistakes, so it never asked about them, and stayed at 98.8%
_SPREAD_PENALTY = 0.05
_STEPS = 800
_SURE = 0.95
_LEAST_SHARE = 0.002
_MOST_MISFITS = 1 / 4  # of a value's answers
_NEVER = -50.0  # the score of an action that the model has not been seen to take


def fit(job: TrainingJob) -> Weights:
    cells, shares, params = job.arrays()
    encoding = Encoding(job.axes)
    inputs = encoding.many(cells).T
    penalty = _SPREAD_PENALTY if job.spread else _PENALTY
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        voters = [_classifier(inputs, shares, _SHAPES[n], penalty, job.seed + n) for n in range(job.voters)]
        regressor = _regressor(inputs, shares, params, job.seed) if params.size else []
    # A model that is itself never very sure must not keep the student asking for ever.
    usual = float(np.quantile(shares.max(axis=1), 0.25))
    ranks = bool(np.mean(np.count_nonzero(shares, axis=1) > 1) > 0.5)
    weights = Weights(voters, regressor, max(_SURE * usual, LEAST_CONFIDENCE), ranks)
    coverage, choices = Coverage(encoding, job.actions), probabilities(voters, inputs.T, job.actions).argmax(axis=0)
    return abstaining(weights, coverage, _unlearned(coverage, cells, shares, choices))


def _unlearned(
    coverage: Coverage, cells: NDArray[np.int64], shares: Floats, choices: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """The values with too few answers, and those whose answers the student has smoothed over as if they were noise."""
    values = coverage.values_of_many(cells)
    np.add.at(coverage.counts, (values, shares.argmax(axis=1)), 1)
    is_misfit = shares[np.arange(len(cells)), choices] < shares.max(axis=1) / 2
    misfits = np.bincount(values[:, is_misfit].ravel(), minlength=len(coverage.counts))
    return np.asarray(coverage.untaught | (misfits > _MOST_MISFITS * coverage.counts.sum(axis=1)))


def _classifier(inputs: Floats, shares: Floats, shape: tuple[int, ...], penalty: float, seed: int) -> list[Layer]:
    """Each cell stands once for each action that it may take, weighted, which is cross-entropy on the probabilities."""
    rows, actions = np.nonzero(shares >= _LEAST_SHARE)
    seen = np.unique(actions)
    biases = np.full(shares.shape[1], _NEVER)
    if len(seen) == 1:
        biases[seen] = 0
        return _layers([np.zeros((inputs.shape[1], len(biases)))], [biases])
    network = MLPClassifier(shape, solver="lbfgs", alpha=penalty, max_iter=_STEPS, tol=1e-5, random_state=seed)
    network.fit(inputs[rows], actions, sample_weight=shares[rows, actions])
    last = np.zeros((shape[-1], len(biases)))
    biases[seen] = 0
    scored = seen[1:] if len(seen) == 2 else seen  # two classes get one score, of the second over the first
    last[:, scored], biases[scored] = network.coefs_[-1], network.intercepts_[-1]
    unseen = np.setdiff1d(np.arange(len(biases)), seen)
    last[:, unseen], biases[unseen] = last[:, seen[:1]], biases[seen[0]] + _NEVER
    return _layers([*network.coefs_[:-1], last], [*network.intercepts_[:-1], biases])


def _regressor(inputs: Floats, shares: Floats, params: Floats, seed: int) -> list[Layer]:
    taken = np.eye(shares.shape[1], dtype=np.float32)[shares.argmax(axis=1)]
    network = MLPRegressor(
        hidden_layer_sizes=(32,), solver="lbfgs", alpha=0.01, max_iter=_STEPS, tol=1e-6, random_state=seed
    )
    network.fit(np.hstack((inputs, taken)), params if params.shape[1] > 1 else params.ravel())
    return _layers(network.coefs_, network.intercepts_)


def _layers(weights: list[NDArray[Any]], biases: list[NDArray[Any]]) -> list[Layer]:
    """Rounding halves their size as text, and turns what the penalty left of unused weights into plain zeros."""
    pairs = zip(weights, biases, strict=True)
    return [Layer(w.T.astype(float).round(6).tolist(), b.astype(float).round(6).tolist()) for w, b in pairs]
