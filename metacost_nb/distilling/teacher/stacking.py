"""Stacking: the weights with which several models' logits best predict held-out labels."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.runtime.batches import checkpoint

# The penalty, in log-likelihood, on the squared distance from the usual weights. It decides the
# matter for a few dozen rows, and is nothing beside a thousand.
PRIOR_STRENGTH = 3.0
# Newton's method is done when a step promises less log-likelihood than this; it takes about four.
_TOLERANCE, _MOST_STEPS = 0.05, 12
# No class falls further than this below the likeliest, so that its logarithm stays finite.
_LOWEST_LOGIT = -100.0


def softmax(logits: Floats) -> Floats:
    """Classes x rows, as are the logits."""
    odds = np.exp(np.maximum(logits - logits.max(axis=0), _LOWEST_LOGIT))
    return np.asarray(odds / odds.sum(axis=0))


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
    of_labels, ridge = logits[:, labels, rows] @ weights, 2 * PRIOR_STRENGTH

    def loss_at(mix: Floats) -> tuple[float, Floats]:
        probabilities = softmax((mix @ flat).reshape(logits.shape[1:]))
        penalty = PRIOR_STRENGTH * (mix - usual) @ (mix - usual)
        return float(penalty - weights @ np.log(probabilities[labels, rows])), probabilities

    mix = usual
    loss, probabilities = loss_at(mix)
    for _ in range(_MOST_STEPS):
        checkpoint()
        expected = np.einsum("mkr,kr->mr", logits, probabilities)
        gradient = expected @ weights - of_labels + ridge * (mix - usual)
        hessian = (flat * (probabilities * weights).ravel()) @ flat.T
        hessian += ridge * np.eye(len(mix)) - (expected * weights) @ expected.T
        step = np.linalg.solve(hessian, gradient)
        while gradient @ step > _TOLERANCE and (trial := loss_at(mix - step))[0] >= loss:
            step /= 2
        if not gradient @ step > _TOLERANCE:
            break
        mix, (loss, probabilities) = mix - step, trial
    return mix
