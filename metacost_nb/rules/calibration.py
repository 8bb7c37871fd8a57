"""Class probabilities from a scorecard's totals, by multinomial logistic regression."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.pickling import pickled
from metacost_nb.runtime.numerics import exp, log, matmul, softmax, solve

# A row is moved this share of the remaining way further, so that rounding cannot leave a tie.
MARGIN = 1e-6
# With more totals than this, each class's logit reads only its own, or the fit would be slow.
_MOST_SHARED_TOTALS = 4
# The penalty on standardised slopes, in rows. It keeps them finite where the classes separate.
_RIDGE = 0.1
_ABSENT_LOGIT = -1e6  # of a class without rows, such as "refer": its probability is exactly 0
_MAX_NEWTON_STEPS, _TOLERANCE = 50, 1e-10


@pickled
class Calibration(NamedTuple):
    """p = softmax(weights . [1, totals]). `weights` is classes x (1 + totals).

    With `costs` (predicted x true), p is then moved towards the estimate e of the rule that
    decides the row, until that rule's class d has the least risk. For each class j, let
    a = (costs[d] - costs[j]) . p and b = (costs[d] - costs[j]) . e. Where a > 0, j needs
    t = a / (a - min(b, 0)). If any does, take the largest t, add MARGIN * (1 - t), and use
    p + t * (e - p).
    """

    weights: Floats
    costs: Floats | None = None

    def probabilities(self, totals: Ints, decisions: Ints, estimates: Floats) -> Floats:
        """Rows x classes, from each row's totals and its rule's class and estimate."""
        logits = matmul(self.weights, np.vstack([np.ones(len(totals)), totals.T]))
        odds = exp(logits - logits.max(axis=0))
        with np.errstate(under="ignore"):
            shares = odds / odds.sum(axis=0)
            if self.costs is not None:
                risks = (matmul(self.costs, each) for each in (shares, estimates.T))
                a, b = (risk[decisions, np.arange(len(totals))] - risk for risk in risks)
                needed = np.divide(a, a - np.minimum(b, 0), np.zeros(a.shape), where=a > 0).max(0)
                shares += (needed + MARGIN * (1 - needed) * (needed > 0)) * (estimates.T - shares)
        return np.ascontiguousarray(shares.T)


def fit_calibration(
    totals: Array, weighted_probabilities: Floats, costs: Floats | None = None
) -> Calibration:
    """`totals` is rows x (1 or classes), and `weighted_probabilities` is classes x rows."""
    n_classes, n_totals = len(weighted_probabilities), totals.shape[1]
    ridge = _RIDGE / max(len(totals), weighted_probabilities.sum())
    if n_totals == 1:  # few totals are distinct
        distinct, at = np.unique(totals[:, 0], return_inverse=True)
        totals = distinct[:, None]
        weighted_probabilities = np.array([np.bincount(at, own) for own in weighted_probabilities])
    present = np.flatnonzero(weighted_probabilities.any(axis=1))
    is_free = np.ones((len(present), 1 + n_totals), bool)
    if n_totals > _MOST_SHARED_TOTALS:
        is_free[:, 1:] = np.eye(n_classes, dtype=bool)[present]
    with np.errstate(under="ignore"):
        targets = weighted_probabilities[present] / weighted_probabilities.sum()
        means = (totals.T * targets.sum(axis=0)).sum(axis=1, keepdims=True)
        variances = (np.square(totals.T - means) * targets.sum(axis=0)).sum(axis=1, keepdims=True)
        spreads = np.sqrt(np.maximum(variances, 1))
        inputs = np.vstack([np.ones(len(totals)), (totals.T - means) / spreads])
        fitted = _regression(inputs, targets, is_free, ridge)
    weights = np.zeros((n_classes, 1 + n_totals))
    weights[:, 0] = _ABSENT_LOGIT
    weights[present, 1:] = slopes = fitted[:, 1:] / spreads.T
    weights[present, 0] = fitted[:, 0] - (slopes * means.T).sum(axis=1)
    return Calibration(weights, None if costs is None else np.array(costs, np.float64))


def _regression(inputs: Floats, targets: Floats, is_free: Array, ridge: float) -> Floats:
    """Classes x inputs weights, by Newton's method with step halving. Input 0 is the constant."""
    row_weights, (classes, reads) = targets.sum(axis=0), np.nonzero(is_free)
    penalties = ridge * (reads > 0)

    def loss_of(weights: Floats) -> tuple[float, Floats]:
        shares = softmax(matmul(weights, inputs))
        penalty = (penalties * np.square(weights[is_free])).sum() / 2
        return penalty - (targets * log(shares)).sum(), shares

    weights = np.zeros(is_free.shape)
    weights[:, 0] = log(targets.sum(axis=1))
    loss, shares = loss_of(weights)
    for _ in range(_MAX_NEWTON_STEPS):
        gradient = matmul(shares * row_weights - targets, inputs.T)[is_free]
        terms = shares[classes] * inputs[reads]
        hessian = matmul(terms * row_weights, inputs[reads].T) * (classes[:, None] == classes)
        hessian -= matmul(terms * row_weights, terms.T)
        hessian += np.diag(penalties + _TOLERANCE)  # the intercepts are known only up to a shift
        gradient += penalties * weights[is_free]
        step = np.zeros(weights.shape)
        step[is_free] = solve(hessian, gradient)
        while (gain := (gradient * step[is_free]).sum()) > _TOLERANCE * loss:
            if (trial := loss_of(weights - step))[0] < loss:
                weights, (loss, shares) = weights - step, trial
                break
            step /= 2
        if not gain > _TOLERANCE * loss:
            break
    return weights
