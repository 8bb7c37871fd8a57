"""Arithmetic whose every bit is the same whatever the threads and the CPU's vector instructions.

BLAS sums in an order that depends on both, and NumPy's `exp` and `log` round differently on each
kind of CPU. A search would turn those last bits into another model.
"""

from __future__ import annotations

import math

import numpy as np

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import kernel

# No class falls further than this below the likeliest, so that its logarithm stays finite.
_LOWEST_LOGIT = -100.0


def exp(values: Array) -> Floats:
    """Of values up to 700."""
    result = np.array(values, np.float64, order="C")
    _exp.sized(result.size)(result.reshape(-1))
    return result


def log(values: Array) -> Floats:
    """Of positive values."""
    result = np.array(values, np.float64, order="C")
    _log.sized(result.size)(result.reshape(-1))
    return result


def softmax(logits: Floats) -> Floats:
    """Classes x rows, as are the logits."""
    odds = exp(np.maximum(logits - logits.max(axis=0), _LOWEST_LOGIT))
    return np.asarray(odds / odds.sum(axis=0))


def matmul(left: Array, right: Array) -> Floats:
    """Of finite matrices. It is quickest where `right` has long rows, and `left` many zeros."""
    left, right = (np.require(each, np.float64, ["C", "W"]) for each in (left, right))
    product = np.zeros((len(left), right.shape[1]))
    for at in in_batches(len(left), right.size):
        _add_product.sized(len(left) * right.size)(left[at], right, product[at])
    return product


def solve(matrix: Floats, targets: Floats) -> Floats:
    """The x with matrix @ x = targets, for a symmetric positive definite matrix."""
    system = np.ascontiguousarray(np.column_stack([matrix, targets]), np.float64)
    _eliminate.sized(len(system) * system.size / 6)(system)
    return system[:, len(system) :].reshape(targets.shape)


@kernel
def _exp(values: Floats) -> None:
    for at in range(values.size):
        values[at] = math.exp(values[at])


@kernel
def _log(values: Floats) -> None:
    for at in range(values.size):
        values[at] = math.log(values[at])


@kernel
def _add_product(left: Floats, right: Floats, product: Floats) -> None:
    for k in range(right.shape[0]):
        line = right[k]
        for i in range(left.shape[0]):
            factor, sums = left[i, k], product[i]
            if factor != 0:
                for j in range(line.size):
                    sums[j] += factor * line[j]


@kernel
def _eliminate(system: Floats) -> None:
    """Gaussian elimination on the upper triangle, which leaves the solution in the last columns."""
    size = system.shape[0]
    for k in range(size):
        for i in range(k + 1, size):
            factor, line, pivot_line = system[k, i] / system[k, k], system[i, i:], system[k, i:]
            for j in range(line.size):
                line[j] -= factor * pivot_line[j]
    for k in range(size - 1, -1, -1):
        for j in range(size, system.shape[1]):
            system[k, j] /= system[k, k]
            for i in range(k):
                system[i, j] -= system[i, k] * system[k, j]
