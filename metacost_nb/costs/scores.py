"""What a set of predictions cost."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.common.checks import shown, warn
from metacost_nb.common.wording import respelt
from metacost_nb.costs.forms import Costs, bind_costs
from metacost_nb.table.labels import positions_in, read_labels, sorted_labels, spelt_as
from metacost_nb.table.training import read_weights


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
    with np.errstate(under="ignore"):
        ratios = (matrix - right).sum(axis=-2) / max(1, matrix.shape[-1] - 1)
    missed = ratios[np.arange(len(true)), true] if matrix.ndim == 3 else ratios[true]
    weights = read_weights(sample_weight, len(true))
    return weighted_mean(np.where(predicted != true, missed, 0.0), weights)


def row_costs(matrix: Floats, predicted: Ints, true: Ints) -> Floats:
    if matrix.ndim == 3:
        return matrix[np.arange(len(true)), predicted, true]
    return matrix[predicted, true]


def weighted_mean(values: Floats, weights: Floats) -> float:
    """Right for weights of any size, and never outside the range of the values."""
    with np.errstate(under="ignore"):
        mean = np.average(values, weights=np.ldexp(weights, -math.frexp(weights.max())[1]))
    counted = values[weights > 0]
    return float(np.clip(mean, counted.min(), counted.max()))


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
