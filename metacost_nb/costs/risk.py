"""The answer of least expected cost."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats, Ints, read_only
from metacost_nb.costs.forms import regrets
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import kernel

# A later answer must be cheaper by this share, so that rounding does not settle a tie.
RISK_TOLERANCE = 1e-12


def least_risk(probabilities: Floats, matrix: Floats, truths: Ints) -> Ints:
    """Each row's best answer. `truths` places the probability columns among the matrix's."""
    scaled = regrets(matrix[..., truths])
    probabilities, steps = read_only(probabilities), scaled.shape[-2] * scaled.shape[-1]
    answers = np.empty(len(probabilities), np.int64)
    decide = _least_risk.sized(len(answers) * steps)
    with np.errstate(under="ignore"):
        for at in in_batches(len(answers), steps):
            decide(probabilities[at], scaled[at] if scaled.ndim == 3 else scaled[None], answers[at])
    return answers


@kernel
def _least_risk(probabilities: Floats, matrices: Floats, answers: Ints) -> None:
    for row in range(answers.size):
        matrix = matrices[row if matrices.shape[0] > 1 else 0]
        lowest = np.inf
        answers[row] = 0
        for answer in range(matrix.shape[0]):
            risk = 0.0
            for true in range(matrix.shape[1]):
                risk += probabilities[row, true] * matrix[answer, true]
            if risk < lowest * (1 - RISK_TOLERANCE):
                answers[row], lowest = answer, risk
