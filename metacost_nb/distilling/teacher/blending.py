"""How much to trust each opinion: the mix of their scores that best foretells held-out labels."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.runtime.batches import checkpoint

# How strongly the mix is drawn to the usual one, in units of log-likelihood.
CAUTION = 3.0
_MOST_STEPS = 12
_ENOUGH = 0.05


def softmax(scores: Floats) -> Floats:
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -100.0))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def trusting_mix(scores: Floats, labels: Ints, weights: Floats, usual: Floats) -> Floats:
    """The best mix in which no opinion but the last is turned on its head.

    Holding a row out makes its own class look rarer, so on noise the opposite seems to pay.
    """
    kept, mix = np.arange(len(scores)), np.zeros(len(scores))
    while True:
        mix[kept] = best_mix(scores[kept], labels, weights, usual[kept])
        if mix[worst := mix[:-1].argmin()] >= 0:
            return mix
        kept, mix[worst] = kept[kept != worst], 0.0


def best_mix(scores: Floats, labels: Ints, weights: Floats, usual: Floats) -> Floats:
    """Newton's method on the log loss of softmax(mix @ scores); scores is opinions x rows x K."""
    rows, n_opinions = np.arange(len(labels)), len(scores)

    def judged(mix: Floats) -> tuple[float, Floats]:
        shares = softmax(np.tensordot(mix, scores, 1))
        loss = CAUTION * (mix - usual) @ (mix - usual) - weights @ np.log(shares[rows, labels])
        return float(loss), shares

    mix = usual
    loss, shares = judged(mix)
    for _ in range(_MOST_STEPS):
        checkpoint()
        expected = np.einsum("ork,rk->or", scores, shares)
        slope = (expected - scores[:, rows, labels]) @ weights + 2 * CAUTION * (mix - usual)
        weighted = (scores * (shares * weights[:, None])).reshape(n_opinions, -1)
        curve = weighted @ scores.reshape(n_opinions, -1).T - (expected * weights) @ expected.T
        step = np.linalg.solve(curve + 2 * CAUTION * np.eye(n_opinions), slope)
        while slope @ step > _ENOUGH and (trial := judged(mix - step))[0] >= loss:
            step /= 2
        if not slope @ step > _ENOUGH:
            break
        mix, (loss, shares) = mix - step, trial
    return mix
