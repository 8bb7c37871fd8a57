"""The prediction of least expected cost."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats, Ints, read_only
from metacost_nb.costs.forms import regrets
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import kernel

# A later class must be cheaper by this share, which is more than rounding can move a sum of
# 2,000 terms, so that rounding does not settle a tie.
RISK_TOLERANCE = 1e-12
# A saving of this many standard errors is sure. As a share of the constant's cost, any other must
# exceed the least saving, plus so many times its variance.
_SURE_ERRORS = 3.0
_LEAST_SAVING, _RISK_AVERSION = 0.01, 3.0


def least_risk(probabilities: Floats, matrix: Floats, truths: Ints) -> Ints:
    """Each row's best prediction. `truths` places the probability columns among the matrix's."""
    scaled = regrets(matrix[..., truths])
    probabilities, steps = read_only(probabilities), scaled.shape[-2] * scaled.shape[-1]
    predictions = np.empty(len(probabilities), np.intp)
    decide = _least_risk.sized(len(predictions) * steps)
    with np.errstate(under="ignore"):
        for at in in_batches(len(predictions), steps):
            decide(
                probabilities[at], scaled[at] if scaled.ndim == 3 else scaled[None], predictions[at]
            )
    return predictions


def safer_constant(
    decisions: Ints, labels: Ints, counts: Floats, probabilities: Floats, costs: Floats
) -> int | None:
    """The best constant prediction, if the rows are too few to show that `decisions` cost less.

    `labels` are columns of `probabilities`, and `costs` is (1 or rows) x predicted x those classes.
    The saving is summed over the cells of the confusion matrix: each one's count, taken as Poisson,
    times its expected saving a row. The rows' own costs would leave it all to a few large amounts.
    """
    with np.errstate(under="ignore"):
        costs = costs - costs.min(axis=1, keepdims=True)
        costs, masses = costs / (costs.max() or 1.0), probabilities * counts[:, None]
        by_class = np.bincount(labels, counts, masses.shape[1])
        masses *= by_class / np.maximum(masses.sum(axis=0), 1e-200)  # to the classes' real totals
        totals = masses if len(costs) > 1 else masses.sum(axis=0, keepdims=True)
        parts = (costs * totals[:, None]).sum(axis=0)  # constants x true classes
        risks, rows = parts.sum(axis=1), np.arange(len(costs))
        constant, risk = int(risks.argmin()), risks.min()
        errors = np.sqrt((parts * parts / np.maximum(by_class, 1)).sum(axis=1))
        if np.count_nonzero(risks - risk < 2 * (errors + errors[constant])) > 1:
            return None  # the wrong one of two close constants is the greater danger
        cells = np.zeros((3, costs.shape[1], costs.shape[2]))  # each is predicted x true
        for true, mass in enumerate(masses.T):
            gains = mass * (costs[:, constant, true] - costs[rows, decisions, true])
            for sums, values in zip(cells, (gains, mass, counts * (labels == true)), strict=True):
                sums[:, true] = np.bincount(decisions, values, len(sums))
        gains, expected, observed = cells
        each = gains / np.where(expected > 0, expected, 1)
        saving = (each * observed).sum()
        if saving > _SURE_ERRORS * np.sqrt((each * each * (observed + 1)).sum()):
            return None
        # The labels flatter a model that has fitted them, so the probabilities must agree.
        surplus = min(saving, gains.sum()) - _LEAST_SAVING * risk
        variance = (each * each * np.maximum(observed, expected)).sum()
        return constant if surplus * risk < _RISK_AVERSION * variance else None


@kernel
def _least_risk(probabilities: Floats, matrices: Floats, predictions: Ints) -> None:
    """The Bayes decision rule: the class of least conditional risk, the first on a tie.

    `probabilities` is rows x true classes. `matrices` is (1 or rows) x predicted x true, and not
    negative. `predictions` receives each row's class.
    """
    for row in range(predictions.size):
        matrix = matrices[row if matrices.shape[0] > 1 else 0]
        lowest = np.inf
        predictions[row] = 0
        for predicted in range(matrix.shape[0]):
            risk = 0.0
            for true in range(matrix.shape[1]):
                risk += probabilities[row, true] * matrix[predicted, true]
            if risk < lowest * (1 - RISK_TOLERANCE):
                predictions[row], lowest = predicted, risk
