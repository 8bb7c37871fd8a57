"""The training set as teacher and student see it: independent observations, in bins."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints, replaced
from metacost_nb.common.checks import listed, shown
from metacost_nb.distilling.binning import Binning, learn_binning
from metacost_nb.distilling.categories import STATISTIC_BINS
from metacost_nb.table.copies import Observations, independent_observations
from metacost_nb.table.resample import stratified_folds
from metacost_nb.table.schema import Schema
from metacost_nb.table.training import TrainingSet

# The independent random streams that distilling draws from one seed.
DISK_STREAM, FOLD_STREAM, MEMBER_STREAM, TRANSFER_STREAM, SEARCH_STREAM = range(5)
# From a table on disk, this many values are read into memory: 256 MB.
_MOST_VALUES_READ = 2**25
# No weight counts for less than this share of the largest, so that no sum underflows.
_LIGHTEST = 1e-30


class BinnedTable(NamedTuple):
    bins: Array  # rows x columns, uint8
    columns: Array  # the same, transposed
    n_bins: Ints
    is_unordered: Bools


class BinnedSample(NamedTuple):
    """Its rows are the `observations`."""

    observations: Observations
    binning: Binning
    table: BinnedTable
    teacher_table: BinnedTable  # as `Binning.for_teacher` gives it, with statistics out of fold
    present_classes: Ints  # the classes that have rows
    labels: Ints  # positions in `present_classes`
    weights: Floats  # of mean 1
    effective_rows: float  # so many independent rows of equal weight would be as much evidence

    @property
    def groups(self) -> Ints:
        return self.observations.groups

    @property
    def prior(self) -> Floats:
        return np.asarray(np.bincount(self.labels, self.weights) / self.weights.sum())

    @property
    def minority_rows(self) -> float:
        """The effective number of rows outside the commonest class."""
        share = 1 - np.bincount(self.labels).max() / len(self.labels)
        return float(self.effective_rows * share)

    def folds(self, n_folds: int, random: np.random.Generator) -> Ints:
        """Each row's fold, stratified. A group stays whole, and counts as its rarest class."""
        rarity = np.argsort(np.argsort(-np.bincount(self.labels), kind="stable"))
        rarest = np.zeros(self.groups.max() + 1, np.intp)
        np.maximum.at(rarest, self.groups, rarity[self.labels])
        return stratified_folds(rarest, n_folds, random)[self.groups]


def binned_sample(
    training: TrainingSet, excluded: Iterable[int] = (), tested: Iterable[int] = ()
) -> BinnedSample:
    """Nothing in it depends on the `excluded` columns.

    The one exception is that rows are not copies if they differ in a column that is `tested`, as by
    the user's own rules.
    """
    matrix, labels, excluded = training.matrix, training.sample.labels, tuple(sorted(set(excluded)))
    if len(excluded) == matrix.shape[1]:
        raise ValueError("exclude names every column, which leaves nothing to learn from")
    found = independent_observations(_without(training, set(excluded).difference(tested)))
    present = np.flatnonzero(np.bincount(labels[found.rows]))
    labels = present.searchsorted(labels[found.rows])
    binning, statistics = learn_binning(matrix, found, labels, training.schema, excluded)
    bins = binning.bins_of(matrix, found.rows)
    table = teacher_table = BinnedTable(bins, bins.T.copy(), binning.n_bins, binning.is_unordered)
    is_varied = (table.columns != table.columns[:, :1]).any(axis=1)
    hidden = tuple(np.flatnonzero(~is_varied).tolist()) if is_varied.any() else excluded
    binning = binning._replace(hidden=hidden)
    if (seen := binning.for_teacher(bins, matrix, found.rows)) is not bins:
        more = statistics.shape[1]
        seen[:, seen.shape[1] - more :] = statistics
        n_bins = np.pad(np.delete(table.n_bins, hidden), (0, more), constant_values=STATISTIC_BINS)
        is_unordered = np.pad(np.delete(table.is_unordered, hidden), (0, more))
        teacher_table = BinnedTable(seen, seen.T.copy(), n_bins, is_unordered)
    weights = np.maximum(found.weights / found.weights.max(), _LIGHTEST)
    weights /= weights.mean()
    n_rows = _effective_rows(labels, weights, found.groups)
    return BinnedSample(found, binning, table, teacher_table, present, labels, weights, n_rows)


def excluded_columns(exclude: Any, schema: Schema) -> list[int]:
    """The user's `exclude`: a column, or several, by name or position."""
    if exclude is None:
        return []
    columns = (
        exclude if isinstance(exclude, Iterable) and not isinstance(exclude, str) else [exclude]
    )
    return [column_position(column, schema, "exclude") for column in columns]


def column_position(column: Any, schema: Schema, where: str) -> int:
    if column in schema.names:
        return schema.names.index(column)
    is_number = isinstance(column, (int, np.integer)) and not isinstance(column, bool)
    if is_number and 0 <= column < len(schema.names):
        return schema.names.index(str(column)) if str(column) in schema.names else int(column)
    raise ValueError(
        f"{where} names the column {shown(column)}, but the columns are {listed(schema.names)}"
    )


def _without(training: TrainingSet, columns: set[int]) -> TrainingSet:
    if not columns:
        return training
    kept = [j for j in range(len(training.schema.names)) if j not in columns]
    matrix = training.matrix.take(kept, axis=1)
    return replaced(training, matrix=matrix, schema=training.schema.take(kept))


def _effective_rows(labels: Ints, weights: Floats, groups: Ints) -> float:
    """Kish's effective size, over the design effect of groups whose labels agree."""
    by_row = by_group = 1e-300
    for label, share in enumerate(np.bincount(labels, weights) / weights.sum()):
        residuals = weights * ((labels == label) - share)
        by_row += np.square(residuals).sum()
        by_group += np.square(np.bincount(groups, residuals)).sum()
    return float(np.square(weights.sum()) / np.square(weights).sum() * min(by_row / by_group, 1))


def class_thinning(labels: Ints, most: float) -> Floats:
    """The share of each class to keep for about `most` rows, thinning the common classes first."""
    counts = np.maximum(np.bincount(labels), 1)
    rising = np.sort(counts)
    caps = (most - (np.cumsum(rising) - rising)) / np.arange(len(rising), 0, -1)
    return np.asarray(
        np.minimum(caps.max() / counts, 1) if counts.sum() > most else counts / counts
    )


def thinned_rows(
    labels: Ints, weights: Floats, most: float, random: np.random.Generator
) -> tuple[Ints, Floats]:
    """About `most` rows, sparing the rare classes, and their weights, raised to make up for it."""
    shares = class_thinning(labels, most)[labels]
    rows = np.flatnonzero(random.random(len(labels)) < shares)
    return rows, weights[rows] / shares[rows]


def in_memory(
    training: TrainingSet, random: np.random.Generator
) -> tuple[TrainingSet, Ints | None]:
    """The training set; or of a large table on disk, a weighted sample, and its rows."""
    sample, most = training.sample, _MOST_VALUES_READ // len(training.schema.names)
    if not training.is_on_disk or training.n_rows <= most:
        return training, None
    labels = sample.labels[sample.rows]
    shares = class_thinning(labels, most)
    rows = sample.rows[random.random(len(labels), np.float32) < shares.astype(np.float32)[labels]]
    part = training.take(rows, as_given=True)
    return part.with_weights(part.sample.weights / shares[part.sample.labels]), rows
