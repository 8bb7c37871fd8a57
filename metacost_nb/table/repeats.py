"""Weighted or copied rows, brought back to the number of observations that they hold.

A row that counts five times is in nearly every bootstrap sample, so it gets no out-of-bag vote,
and pruning takes it for five pieces of evidence. So its copies are merged, and all weights are
scaled to sum to Kish's effective sample size. A table of counts is left as it is.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Bools, Floats, Ints
from metacost_nb.common.pickling import pickled
from metacost_nb.table.copies import (
    copy_groups,
    find_patterns,
    independent_observations,
    mean_of_copies,
)
from metacost_nb.table.near_duplicates import find_entities
from metacost_nb.table.training import TrainingSet

# Halfway between no copies and a table that was written out twice.
_LEAST_DIVISOR = 1.5


@pickled
class Repeats(NamedTuple):
    """`first` and `shares` have an entry for each row of the table."""

    divisor: float  # how many times the average observation counts
    first: Ints  # the row that stands for it and its copies
    shares: Floats  # its part of their weight

    def merged(self, weights: Floats) -> Floats:
        with np.errstate(under="ignore"):
            return np.bincount(self.first, weights, len(weights)) / self.divisor

    def averaged(self, costs: Floats) -> Floats:
        """Rows x K x K costs, with the mean of its copies' in each row that stands for them."""
        return mean_of_copies(costs, self.first, self.shares, np.arange(len(costs)))


def find_repeats(training: TrainingSet) -> tuple[Repeats | None, Bools, Ints | None]:
    """The repeats, if they are enough to matter, and which rows count separate observations.

    Also the `copy_groups`, if the user gave groups or the table is one of near-duplicates.
    """
    sample, groups = training.sample, training.groups
    is_repeated = sample.weights.max() > 1
    if not training.is_on_disk:  # where a search would take a part of its size in memory
        matrix, labels = training.matrix, sample.labels
        patterns, distinct = find_patterns(matrix, sample.rows)
        if len(distinct) < len(sample.rows):
            is_repeated |= _is_mostly_copies(patterns, labels[sample.rows])
        if groups is not None or find_entities(matrix, distinct, labels[distinct]) is not None:
            groups = copy_groups(training)
    if is_repeated:
        return *_merged_repeats(training), groups
    return None, np.zeros(training.n_rows, bool), groups


def _merged_repeats(training: TrainingSet) -> tuple[Repeats | None, Bools]:
    sample, is_count = training.sample, np.zeros(training.n_rows, bool)
    rows, part = np.arange(training.n_rows), training
    if training.is_on_disk:
        rows = training.spread_rows()
        part = training.take(rows)
    found = independent_observations(part)
    is_separate = found.is_separate
    is_count[rows] = is_separate & (part.sample.weights > 1)

    sizes = np.where(is_separate[found.rows], 1.0, found.weights)
    with np.errstate(under="ignore"):
        divisor = float(np.average(sizes, weights=found.weights))
        if divisor < _LEAST_DIVISOR:
            return None, is_count
        first, is_merged = np.arange(training.n_rows), (found.merged_into >= 0) & ~is_separate
        first[rows[is_merged]] = rows[found.merged_into[is_merged]]
        totals = np.bincount(first, sample.weights)[first]
        return Repeats(divisor, first, sample.weights / np.where(totals, totals, 1.0)), is_count


def with_entities(repeats: Repeats | None, training: TrainingSet, groups: Ints) -> Repeats | None:
    """The repeats, counting too how far the rows of a group repeat one label.

    That is the design effect: the variance of the class shares, over that of independent rows.
    """
    labels, n_rows = training.sample.labels, training.n_rows
    known = repeats or Repeats(1.0, np.arange(n_rows), np.ones(n_rows))
    weights, clustered, independent = known.merged(training.sample.weights), 0.0, 0.0
    with np.errstate(under="ignore"):
        weights /= weights.max()
        for label in np.unique(labels):
            residuals = weights * ((labels == label) - np.average(labels == label, weights=weights))
            clustered += np.square(np.bincount(groups, residuals)).sum()
            independent += np.square(residuals).sum()
        size = np.square(np.bincount(groups, weights)).sum() / np.square(weights).sum()
    effect = float(clustered / (independent or 1.0))
    # The user's groups may be shops, whose rows are separate evidence unless most share a label.
    if effect < max(_LEAST_DIVISOR, 0 if training.groups is None else size / 2):
        return repeats
    return known._replace(divisor=known.divisor * effect)


def _is_mostly_copies(patterns: Ints, labels: Ints) -> bool:
    """Judged by each class's median row, since many real tables have a few that recur often."""
    by_class = (np.bincount(patterns[labels == label]) for label in np.unique(labels))
    total = sum(np.median(counts[counts > 0]) * counts.sum() for counts in by_class)
    return bool(total >= _LEAST_DIVISOR * len(labels))
