"""The principal eigenpair of a matrix of judgements, and how consistent that makes them."""

from __future__ import annotations

from functools import cache

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.runtime.batches import STEPS_PER_CALL
from metacost_nb.runtime.numerics import exp, log, solve

# Saaty's scale: 1/9 to 1/2, and 1 to 9.
SCALE = np.concatenate([1 / np.arange(9.0, 1.0, -1.0), np.arange(1.0, 10.0)])
# Saaty's mean CI of random matrices, for 3 to 15 classes, by the year of the table.
RANDOM_INDEX = {
    1980: (0.58, 0.90, 1.12, 1.24, 1.32, 1.41, 1.45, 1.49, 1.51, 1.48, 1.56, 1.57, 1.59),
    2005: (0.52, 0.89, 1.11, 1.25, 1.35, 1.40, 1.45, 1.49, 1.52, 1.54, 1.56, 1.58, 1.59),
}
_PRECISION = 1e-13  # a few hundred roundings of a float64
# Power iteration usually settles within the second number. Past the first, LAPACK takes over.
_MAX_ITERATIONS, _USUAL_ITERATIONS = 500, 20
_WIDEST_LOG_RATIO = 600.0  # exp overflows at about 709
_SIMULATED_ENTRIES = 1_000_000  # enough for the random index to two decimals


def principal(matrix: Floats) -> tuple[Floats, float]:
    """The weights and the eigenvalue. Missing judgements (NaN) go by Harker's rule."""
    missing = np.isnan(matrix)
    logs = log(np.where(missing, 1.0, matrix))
    # Dividing out the log-least-squares weights leaves an eigenvector near 1 in every place, so
    # that small weights are as exact as large ones, and a consistent matrix is solved already.
    guess = solve(np.diag((~missing).sum(axis=1)) + missing * 1.0, logs.sum(axis=1))
    if np.ptp(guess) > _WIDEST_LOG_RATIO:
        raise ValueError("these judgements multiply up to cost ratios too large for a number")
    balanced = np.where(missing, 0.0, exp(logs - guess[:, None] + guess))
    np.fill_diagonal(balanced, 1 + missing.sum(axis=1))
    with np.errstate(all="ignore"):
        vector, value = _eigenpair(balanced)
        weights = vector / vector.max() * exp(guess - guess.max())
        is_sound = np.allclose(balanced @ vector / vector, value, rtol=1e-8)
    if not (is_sound and weights.min() > np.exp(-_WIDEST_LOG_RATIO) * weights.max()):
        raise ValueError("these judgements contradict each other too much to give any weights")
    is_exact = value < len(matrix) * (1 + 10 * _PRECISION)
    return weights / weights.sum(), float(len(matrix) if is_exact else value)


def consistency(value: float, n_classes: int, table: int) -> tuple[float, float]:
    """CI and CR, given the eigenvalue."""
    if n_classes <= 2 or value == n_classes:
        return 0.0, 0.0
    index, known = (value - n_classes) / (n_classes - 1), RANDOM_INDEX[table]
    mean = known[n_classes - 3] if n_classes - 3 < len(known) else simulated_index(n_classes)
    return index, index / mean


@cache
def simulated_index(n_classes: int) -> float:
    """The mean CI of matrices drawn evenly from the scale, with a fixed seed."""
    shape = max(1, _SIMULATED_ENTRIES // n_classes**2), n_classes, n_classes
    logs = np.triu(np.random.default_rng(0).choice(np.log(SCALE), shape), 1)
    matrices, vectors = np.exp(logs - logs.swapaxes(1, 2)), np.ones((*shape[:2], 1))
    for _ in range(2 * _USUAL_ITERATIONS):
        vectors = matrices @ (vectors / vectors.sum(axis=1, keepdims=True))
    return float(vectors.sum(axis=1).mean() - n_classes) / (n_classes - 1)


def _eigenpair(matrix: Floats) -> tuple[Floats, float]:
    most = min(_MAX_ITERATIONS, max(_USUAL_ITERATIONS, 10 * STEPS_PER_CALL // matrix.size))
    vector, value = _iterated(matrix, np.ones(len(matrix)), most)
    if value:
        return vector, value
    # Strong cycles, or very few judgements, leave other eigenvalues almost as large.
    values, vectors = np.linalg.eig(matrix)
    largest = values.real.argmax()
    # Its smallest entries are only rounding, until iteration has worked them out from the rest.
    vector = np.maximum(np.abs(vectors[:, largest]), _PRECISION)
    return _iterated(matrix, vector, most)[0], float(values[largest].real)


def _iterated(matrix: Floats, vector: Floats, most: int) -> tuple[Floats, float]:
    """Power iteration for at most `most` rounds. The eigenvalue is 0 if it has not settled."""
    for _ in range(most):
        product = (matrix * vector).cumsum(axis=1)[:, -1]  # BLAS's order of adding varies by CPU
        ratios, vector = product / vector, product / product[0]
        low, high = ratios.min(), ratios.max()  # the eigenvalue always lies between these
        if high - low <= _PRECISION * high:
            return vector, float(low + high) / 2
    return vector, 0.0
