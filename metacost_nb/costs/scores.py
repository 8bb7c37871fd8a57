"""What a set of predictions cost."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.common.checks import shown, warn
from metacost_nb.common.spelling import respelt
from metacost_nb.costs.forms import Costs, bind_costs
from metacost_nb.table.labels import positions_in, read_labels, sorted_labels, spelt_as
from metacost_nb.table.training import read_weights

# Values below 2 to this power can be subtracted, and summed with weights that total 2**53, and
# stay below float64's 2**1024.
_ROOMY_POWER = 950


def mean_cost(
    y_true: Any, y_pred: Any, C: Any, *, sample_weight: Any = None, X: Any = None
) -> float:
    """The mean cost of predicting `y_pred` when the truth is `y_true`.

    `X`, the table of those rows, is needed only if `C` has formulas.
    """
    true, predicted, matrix = _outcomes(y_true, y_pred, C, X)
    return weighted_mean(row_costs(matrix, predicted, true), read_weights(sample_weight, len(true)))


def total_cost_ratio(
    y_true: Any, y_pred: Any, C: Any, *, sample_weight: Any = None, X: Any = None
) -> float:
    """The mean over rows of the true class's cost ratio where the prediction is wrong, else 0.

    A class's ratio is its mean extra cost when misclassified: its entry in a plain dict, or its
    ratio from `ahp`. For those two the result equals `mean_cost`.
    """
    true, predicted, matrix = _outcomes(y_true, y_pred, C, X)
    right = np.diagonal(matrix, axis1=-2, axis2=-1)[..., None, :]
    with np.errstate(under="ignore"):  # halved and divided first, against overflow
        halves = ((matrix / 2 - right / 2) / max(1, matrix.shape[-1] - 1)).sum(axis=-2)
    missed = halves[np.arange(len(true)), true] if matrix.ndim == 3 else halves[true]
    weights = read_weights(sample_weight, len(true))
    return 2 * weighted_mean(np.where(predicted != true, missed, 0.0), weights)


def row_costs(matrix: Floats, predicted: Ints, true: Ints) -> Floats:
    if matrix.ndim == 3:
        return matrix[np.arange(len(true)), predicted, true]
    return matrix[predicted, true]


def weighted_mean(values: Floats, weights: Floats) -> float:
    """Right for values and weights of any size."""
    if not weights.all():
        values, weights = values[weights > 0], weights[weights > 0]
    values, power = with_room(values)
    if (heaviest := weights.max()) < 1:
        weights = shifted(weights, -math.frexp(heaviest)[1])
    with np.errstate(under="ignore"):
        mean = np.average(values, weights=weights)
    return float(shifted(np.clip(mean, values.min(), values.max()), power))


def with_room(values: Floats) -> tuple[Floats, int]:
    """The values in a unit that is far from overflow and underflow, and its power of two."""
    power = math.frexp(np.abs(values).max())[1] - _ROOMY_POWER
    return shifted(values, -power), power


def shifted(values: Any, power: int) -> Floats:
    """Times 2**power, which rounds nothing that a float can hold."""
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(np.ldexp(values, power))


def _outcomes(y_true: Any, y_pred: Any, C: Any, X: Any) -> tuple[Ints, Ints, Floats]:
    true_labels, true = read_labels(y_true, "y_true")
    given_labels, given = read_labels(y_pred, "y_pred")
    if len(true) != len(given):
        raise ValueError(f"y_true has {len(true)} labels, but y_pred has {len(given)}")
    if len(true) == 0:
        raise ValueError("y_true has no rows to score")
    predicted = spelt_as(given_labels.tolist(), true_labels)
    strays = [predicted[at] for at in np.flatnonzero(positions_in(true_labels, predicted) < 0)]
    if not isinstance(C, Costs) and (slip := respelt(strays, true_labels.tolist())):
        warn(f"y_pred has {shown(slip[0])} and y_true {shown(slip[1])}, which count as different")
    labels = sorted_labels([*true_labels.tolist(), *predicted], "y_true with y_pred")
    classes, matrix = bind_costs(C, labels, len(true), allow_absent=True, X=X)
    return positions_in(classes, true_labels)[true], positions_in(classes, predicted)[given], matrix
