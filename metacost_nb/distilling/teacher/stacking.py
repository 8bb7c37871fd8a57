"""Stacking: the weights with which several models' logits best predict held-out labels.

Rows are weighted so that the weights sum to the effective number of rows, which is the evidence.
"""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.runtime.batches import checkpoint
from metacost_nb.runtime.numerics import log, matmul, softmax, solve

# The penalty, in log-likelihood, on the squared distance from the usual weights. It decides the
# matter for a few dozen rows, and is nothing beside a thousand.
PRIOR_STRENGTH = 3.0
# Newton's method is done when a step promises less log-likelihood than this; it takes about four.
_TOLERANCE, _MOST_STEPS = 0.05, 12
# A mix must beat the prior by this much held-out log-likelihood, which pure noise does about once
# in a hundred. A small table could not show that much, and need only show this much a row.
_LEAST_EVIDENCE, _LEAST_EVIDENCE_A_ROW = 7.0, 0.03


def mixed(mix: Floats, logits: Floats) -> Floats:
    """Probabilities, classes x rows, from logits that are models x classes x rows."""
    return softmax(matmul(mix[None], logits.reshape(len(mix), -1)).reshape(logits.shape[1:]))


def unless_noise(mix: Floats, logits: Floats, labels: Ints, weights: Floats) -> Floats:
    """The mix, or the last model alone, which is the prior, if the mix does not clearly beat it."""
    rows = np.arange(len(labels))
    gains = log(mixed(mix, logits)[labels, rows]) - logits[-1, labels, rows]
    needed = min(_LEAST_EVIDENCE, _LEAST_EVIDENCE_A_ROW * weights.sum())
    return mix if (weights * gains).sum() >= needed else np.eye(len(mix))[-1]


def stacking_weights(logits: Floats, labels: Ints, weights: Floats, usual: Floats) -> Floats:
    """Stacking weights, kept non-negative for every model but the last, which is the prior.

    Holding a row out makes its own class look rarer, so on noise a negative weight seems to pay.
    """
    kept, mix = np.arange(len(logits)), np.zeros(len(logits))
    while True:
        mix[kept] = unconstrained_weights(logits[kept], labels, weights, usual[kept])
        if mix[lowest := mix[:-1].argmin()] >= 0:
            return mix
        kept, mix[lowest] = kept[kept != lowest], 0.0


def unconstrained_weights(logits: Floats, labels: Ints, weights: Floats, usual: Floats) -> Floats:
    """Newton's method on the log loss of softmax(mix @ logits); logits is models x K x rows."""
    rows, flat = np.arange(len(labels)), logits.reshape(len(logits), -1)
    of_labels, ridge = (logits[:, labels, rows] * weights).sum(axis=1), 2 * PRIOR_STRENGTH

    def loss_at(mix: Floats) -> tuple[float, Floats]:
        probabilities = mixed(mix, logits)
        penalty = PRIOR_STRENGTH * np.square(mix - usual).sum()
        return float(penalty - (weights * log(probabilities[labels, rows])).sum()), probabilities

    mix = usual
    loss, probabilities = loss_at(mix)
    for _ in range(_MOST_STEPS):
        checkpoint()
        expected = (logits * probabilities).sum(axis=1)
        gradient = (expected * weights).sum(axis=1) - of_labels + ridge * (mix - usual)
        centred = (logits - expected[:, None]).reshape(flat.shape)
        weighted = centred * (probabilities * weights).ravel()
        hessian = np.array([(weighted * line).sum(axis=1) for line in centred])
        step = solve(hessian + ridge * np.eye(len(mix)), gradient)
        while (gradient * step).sum() > _TOLERANCE and (trial := loss_at(mix - step))[0] >= loss:
            step /= 2
        if not (gradient * step).sum() > _TOLERANCE:
            break
        mix, (loss, probabilities) = mix - step, trial
    return mix
