"""What a mean cost saves, and how far it can be trusted."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.costs.scores import row_costs, weighted_mean

Interval = tuple[float, float]
UNKNOWN = math.nan, math.nan

_TAIL = 0.025  # on each side of a 95% interval
_STEPS = np.linspace(-1, 1, 401)  # enough to put a beta quantile right to three digits


class ScoredRows(NamedTuple):
    """Labelled rows of positive weight, and their costs.

    `weights` count observations. `factors` has a number for each class, by which its rows are
    reweighted to reach its real share; that adds no observations, so it narrows no interval.
    It is 0 for a class that is only a decision, such as "refer", which no row could have.
    """

    matrix: Floats  # predicted x true, or one such for each row
    true: Ints
    weights: Floats
    factors: Floats

    @property
    def real_weights(self) -> Floats:
        with np.errstate(under="ignore"):
            return self.weights * self.factors[self.true]

    def take(self, rows: Ints) -> ScoredRows:
        matrix = self.matrix[rows] if self.matrix.ndim == 3 else self.matrix
        return ScoredRows(matrix, self.true[rows], self.weights[rows], self.factors)

    def merged(self, kinds: Ints) -> tuple[ScoredRows, Ints]:
        """The rows of positive weight, one for each kind and true class, and their positions."""
        rows = np.flatnonzero(self.weights)
        if self.matrix.ndim == 3:
            return self.take(rows), rows
        keys = (kinds.astype(np.int64) * len(self.factors) + self.true)[rows]
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        weights = np.asarray(np.bincount(places, self.weights[rows]), np.float64)
        return self.take(rows[firsts])._replace(weights=weights), rows[firsts]

    def mean(self, values: Floats) -> float:
        return weighted_mean(values, self.real_weights)

    def costs(self, predicted: Ints | int) -> Floats:
        return row_costs(self.matrix, np.broadcast_to(predicted, self.true.shape), self.true)

    def least_costs(self) -> Floats:
        """What each row would cost with its best prediction."""
        least, true = self.matrix.min(axis=-2), self.true
        return np.asarray(least[np.arange(len(true)), true] if least.ndim == 2 else least[true])

    def constant_shares(
        self, max_share: dict[int, float], free: int = -1, room: float = 1.0
    ) -> dict[int, float]:
        """The cheapest way to decide without looking at the rows: each class's share of them.

        That is one class, unless a limit binds, and the next cheapest then takes the rest. The
        classes other than `free` may have no more than the share `room` together.
        """
        weights: Any = self.real_weights
        if self.matrix.ndim == 2:
            costs, weights = self.matrix.T, np.bincount(self.true, weights, len(self.factors))
        else:
            costs = self.matrix[np.arange(len(weights)), :, self.true]
        shares, rest = {}, 1.0
        with np.errstate(under="ignore"):
            for at in np.average(costs, axis=0, weights=weights).argsort(kind="stable").tolist():
                if (
                    share := rest if at == free else min(rest, room, max_share.get(at, 1.0))
                ) > 1e-12:
                    shares[at], rest, room = share, rest - share, room - share
        return shares

    def with_mix(self, shares: dict[int, float]) -> ScoredRows:
        """With one more prediction, the last: a class drawn at random by these shares."""
        with np.errstate(under="ignore"):
            mixed: Any = sum(share * self.matrix[..., [at], :] for at, share in shares.items())
        return self._replace(matrix=np.concatenate([self.matrix, mixed], axis=-2))

    def cost_interval(self, predicted: Ints | int) -> Interval:
        return self.interval(self.costs(predicted), self.matrix[..., np.unique(predicted), :])

    def saving_interval(self, predicted: Ints, other: Ints | int) -> Interval:
        """A paired interval: for the mean of each row's cost under `other` less its own."""
        ours, theirs = (self.matrix[..., np.unique(each), :] for each in (predicted, other))
        possible = np.stack([theirs.min(-2) - ours.max(-2), theirs.max(-2) - ours.min(-2)])
        return self.interval(self.costs(other) - self.costs(predicted), possible)

    def rate_intervals(self, classes: Iterable[int]) -> tuple[Interval, ...]:
        """For the real share of each of these classes."""
        counts = np.asarray(np.bincount(self.true, self.weights, len(self.factors)), np.float64)
        present = np.flatnonzero(counts)
        rows = ScoredRows(np.empty((0, 0)), present, counts[present], self.factors)
        # Classes alike in count and factor, as the many without rows are, have the same interval.
        alike, found = {j: (counts[j], self.factors[j]) for j in classes}, {}
        for key, j in {key: j for j, key in alike.items()}.items():
            is_class = 1.0 * (np.arange(len(counts)) == j)
            found[key] = rows.interval(is_class[present], is_class)
        return tuple(found[key] for key in alike.values())

    def interval(self, values: Floats, possible: Floats) -> Interval:
        """A 95% interval for the mean of `values`, one for each row.

        `possible[..., j]` holds the values that a row of true class j could have. A few costly
        mistakes make most of a cost, and a test set may hold none, so the normal interval is too
        short. Each end here allows for one more row, the one that would move the mean furthest
        that way. With two possible values, this is Clopper and Pearson's interval.
        """
        truths = np.flatnonzero(self.factors)
        possible = possible[..., truths]
        low, high = float(possible.min()), float(possible.max())
        if low == high:
            return low, high
        with np.errstate(under="ignore"):
            shares = (values - low) / (high - low)
            by_class = (possible.reshape(-1, len(truths)) - low) / (high - low)
            pulls = (self.factors / (self.real_weights.sum() + self.factors))[truths]
            centre, weights, ends = self.mean(shares), np.append(self.weights, 1), []
            for sign, level in (-1, _TAIL), (1, 1 - _TAIL):
                extremes = by_class.min(axis=0) if sign < 0 else by_class.max(axis=0)
                j = (sign * (extremes - centre) * pulls).argmax()
                factors = self.factors[np.append(self.true, truths[j])]
                share = _quantile(np.append(shares, extremes[j]), weights, factors, level)
                ends.append(low * (1 - share) + high * share)
        return ends[0], ends[1]


def _quantile(shares: Floats, weights: Floats, factors: Floats, level: float) -> float:
    """Of the Bayesian bootstrap's mean of `shares`, each reweighted by its factor.

    It is taken from a beta distribution of the same mean and variance. The factors' mean effect
    on the odds is first taken out and then put back, which makes that exact for two classes.
    """
    if np.ptp(shares) == 0 or not 0 < weighted_mean(shares, weights) < 1:
        return float(shares[-1])
    up, down = (weighted_mean(factors, weights * side) for side in (shares, 1 - shares))
    tilt = shares / up + (1 - shares) / down
    shares, factors, n = shares / up / tilt, factors * tilt, weights.sum()
    centre = weighted_mean(shares, weights * factors)
    variance = weighted_mean(np.square(factors * (shares - centre)), weights) / (n + 1)
    size = max(centre * (1 - centre) / variance - 1, 1e-3) if variance else 1e-3
    found = beta_quantile(max(centre * size, 1e-9), max((1 - centre) * size, 1e-9), level)
    return found * up / (found * up + (1 - found) * down)


def share_interval(count: float, total: float) -> Interval:
    """Clopper and Pearson's."""
    if not total:
        return UNKNOWN
    low = beta_quantile(count, total - count + 1, _TAIL) if count > 1e-9 else 0.0
    return low, beta_quantile(count + 1, total - count, 1 - _TAIL) if total - count > 1e-9 else 1.0


def beta_quantile(a: float, b: float, level: float) -> float:
    """By the midpoint rule on the log odds, with steps that widen away from the mode."""
    deviation = math.sqrt(1 / a + 1 / b)
    scale, reach = min(deviation, 1.0), 20 * (deviation + 1 / a + 1 / b)
    edges = math.log(a / b) + scale * np.sinh(_STEPS * math.asinh(reach / scale))
    x: Any = (edges[1:] + edges[:-1]) / 2
    log_density = -a * np.logaddexp(0, -x) - b * np.logaddexp(0, x)
    with np.errstate(under="ignore"):
        below = np.cumsum(np.exp(log_density - log_density.max()) * np.diff(edges))
        return float(np.exp(-np.logaddexp(0, -np.interp(level * below[-1], below, edges[1:]))))


def savings(cost: float, constant: float, least: float) -> float:
    """The share saved of the cost that could be: 0 for a constant prediction, 1 if never wrong."""
    return (constant - cost) / (constant - least) if constant > least else np.nan
