"""Which categories of a column get bins of their own, and target statistics for the rest.

A tree that may pick among thousands of postcodes fits their noise. So a column of many categories
is first tested for any effect on the class. If it has one, the teacher gets each category's
smoothed log odds as a further column, which for a training row is worked out of fold.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.runtime.numerics import log

MOST_NAMED = 254  # with a bin for the rest and one for missing values, one byte
# No rule may name a category of fewer rows, or of fewer groups unless those are scarce.
_FEWEST_ROWS = 3
# A column has many categories past this number. One of them is common if it has more than its share
# of that number, or can expect this many rows outside the commonest class.
_MANY, _ENOUGH_MINORITY_ROWS = 64, 20
# Categories differ if the test statistic is this many standard errors above 0.
_LEAST_STANDARD_ERRORS = 3.5
_FOLDS = 8
# A statistic's bins are even steps of log odds, either side of the whole table's.
NEUTRAL_BIN, STATISTIC_BINS, _BINS_PER_LOG_ODDS = 32, 63, 6


class CategoryChoice(NamedTuple):
    is_named: Bools  # by category: whether it gets a bin
    is_visible: Bools  # whether the teacher may see that bin, as the labels did not choose it
    statistics: Array  # categories x statistics, uint8: one for each class that the column affects
    out_of_fold: Array  # rows x statistics


def choose_categories(
    codes: Ints, n_categories: int, labels: Ints, weights: Floats, groups: Ints
) -> CategoryChoice:
    """`codes`, and the arrays after it, are by row. No value is missing."""
    n_groups = int(groups.max(initial=0)) + 1
    # A customer's months in one postcode are one piece of evidence, here called a unit.
    if np.bincount(groups).max(initial=0) > 1:
        keys = codes.astype(np.int64) * n_groups + groups
        _, firsts, units = np.unique(keys, return_index=True, return_inverse=True)
    else:
        firsts = units = np.arange(len(codes))
    counts = np.bincount(codes[firsts], minlength=n_categories)
    is_nameable = np.bincount(codes, minlength=n_categories) >= _FEWEST_ROWS
    is_nameable &= counts >= min(_FEWEST_ROWS, n_groups // 4)
    none = np.empty((n_categories, 0), np.uint8), np.empty((len(codes), 0), np.uint8)
    if np.count_nonzero(counts) <= _MANY:
        return CategoryChoice(is_nameable, is_nameable, *none)

    minority = 1 - np.bincount(labels).max() / len(labels)
    is_common = (counts * _MANY >= len(firsts)) | (counts * minority >= _ENOUGH_MINORITY_ROWS)
    is_common = _highest(counts, is_common & is_nameable)
    weights = weights / weights.mean() / np.bincount(units)[units]
    folds = np.random.default_rng(0).permutation(n_groups)[groups[firsts]] % _FOLDS
    evidence = _Units(codes[firsts], n_categories, np.bincount(units, weights), folds)
    # Of two classes, one says it all.
    classes = range(labels.max() + 1) if labels.max() > 1 else [1]
    by_class = (evidence.log_odds(np.bincount(units, weights * (labels == k))) for k in classes)
    effects = [effect for effect in by_class if effect is not None]
    if not effects:
        return CategoryChoice(is_common, is_common, *none)
    by_category, by_unit = (np.column_stack(each) for each in zip(*effects, strict=True))
    importance = np.where(is_common, np.inf, counts * (by_category * by_category).sum(axis=1))
    is_named = _highest(importance, is_nameable)
    is_visible = is_nameable if is_nameable.sum() <= MOST_NAMED else is_common
    return CategoryChoice(is_named, is_visible, _in_bins(by_category), _in_bins(by_unit)[units])


class _Units(NamedTuple):
    codes: Ints
    n_categories: int
    weights: Array
    folds: Ints

    def by_category(self, values: Floats) -> Floats:
        return np.bincount(self.codes, values, self.n_categories).astype(np.float64)

    def in_other_folds(self, values: Floats) -> Floats:
        """For each unit, the sum over the units of its category that are in other folds."""
        cells = self.codes * _FOLDS + self.folds
        return np.asarray(self.by_category(values)[self.codes] - np.bincount(cells, values)[cells])

    def log_odds(self, hits: Array) -> tuple[Floats, Floats] | None:
        """Each category's effect on one class, and each unit's out of fold; None if it is noise.

        `hits` is each unit's weight in the class. The categories differ if residuals within one are
        correlated, and that correlation sets the smoothing, as in the beta-binomial model.
        """
        share = hits.sum() / self.weights.sum()
        residuals = hits - share * self.weights
        sizes = np.maximum(self.by_category(self.weights), 1)
        sums, squares = self.by_category(residuals), self.by_category(np.square(residuals))
        covariance = ((sums * sums - squares) / sizes).sum()
        variances = squares * squares - self.by_category(np.square(np.square(residuals)))
        error = np.sqrt(max(2 * (variances / (sizes * sizes)).sum(), 1e-12))
        if covariance <= _LEAST_STANDARD_ERRORS * error:
            return None
        pairs = np.square(self.by_category(self.weights)) - self.by_category(
            np.square(self.weights)
        )
        smoothing = max(share * (1 - share) * (pairs / sizes).sum() / covariance - 1, 1)

        def effects(residual: Floats, weight: Floats) -> Floats:
            shift = residual / (weight + smoothing)
            return log(
                np.maximum(1 + shift / share, 1e-9) / np.maximum(1 - shift / (1 - share), 1e-9)
            )

        out_of_fold = effects(self.in_other_folds(residuals), self.in_other_folds(self.weights))
        return effects(sums, self.by_category(self.weights)), out_of_fold


def _highest(scores: Array, is_candidate: Bools) -> Bools:
    """The candidates, or as many as can be named."""
    candidates, is_chosen = np.flatnonzero(is_candidate), np.zeros(len(scores), bool)
    is_chosen[candidates[np.argsort(-scores[candidates], kind="stable")[:MOST_NAMED]]] = True
    return is_chosen


def _in_bins(log_odds: Floats) -> Array:
    steps = np.round(_BINS_PER_LOG_ODDS * log_odds)
    return np.asarray(np.clip(NEUTRAL_BIN + steps, 1, STATISTIC_BINS), np.uint8)
