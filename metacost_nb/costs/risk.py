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


def least_risk(probabilities: Floats, matrix: Floats, truths: Ints) -> Ints:
    """Each row's best prediction. `truths` places the probability columns among the matrix's."""
    scaled = regrets(matrix[..., truths])
    probabilities, steps = read_only(probabilities), scaled.shape[-2] * scaled.shape[-1]
    predictions = np.empty(len(probabilities), np.int64)
    decide = _least_risk.sized(len(predictions) * steps)
    with np.errstate(under="ignore"):
        for at in in_batches(len(predictions), steps):
            decide(
                probabilities[at], scaled[at] if scaled.ndim == 3 else scaled[None], predictions[at]
            )
    return predictions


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
