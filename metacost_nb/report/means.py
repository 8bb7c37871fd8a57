"""What a mean cost saves, and how far it can be trusted."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.costs.scores import weighted_mean, with_room

_TAIL = 0.025  # on each side of a 95% interval
_DRAWS = 50_000  # puts a quantile within about 1% of the interval's width; NumPy has no exact one


def savings(cost: float, constant: float, least: float) -> float:
    """The share saved of the cost that could be: 0 for a constant prediction, 1 if never wrong."""
    cost, constant, least = with_room(np.array([cost, constant, least]))[0].tolist()
    return (constant - cost) / (constant - least) if constant > least else np.nan


def interval(values: Floats, weights: Floats, possible: Floats) -> tuple[float, float]:
    """A 95% interval for the mean of values that lie in the range of `possible`.

    A few costly mistakes make most of a cost, and a test set may hold none, so the normal interval
    is too short. Each end here allows for one more row at that end of the range. With two possible
    values, this is Clopper and Pearson's interval.
    """
    low, high = float(possible.min()), float(possible.max())
    if low == high:
        return low, high
    with np.errstate(under="ignore"):
        shares, weights = (values - low) / (high - low), np.append(weights, 1.0)
        ends = [_quantile(np.append(shares, end), weights, abs(end - _TAIL)) for end in (0, 1)]
    return low * (1 - ends[0]) + high * ends[0], low * (1 - ends[1]) + high * ends[1]


def _quantile(shares: Floats, weights: Floats, level: float) -> float:
    """Of the beta distribution that has the mean and variance of the Bayesian bootstrap's mean."""
    centre = weighted_mean(shares, weights)
    variance = weighted_mean(np.square(shares - centre), weights) / (weights.sum() + 1)
    if np.ptp(shares[weights > 0]) == 0 or variance == 0 or not 0 < centre < 1:
        return float(shares[-1])
    size = max(centre * (1 - centre) / variance - 1, 1e-9)
    draws = np.random.default_rng(0).beta(centre * size, (1 - centre) * size, _DRAWS)
    return float(np.quantile(draws, level))
