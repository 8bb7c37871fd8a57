"""The training set as teacher and student see it: independent observations, in bins."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.distilling.binning import Binning, learn_binning
from metacost_nb.table.copies import Observations, independent_observations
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
    present_classes: Ints  # the classes that have rows
    labels: Ints  # positions in `present_classes`
    weights: Floats  # of mean 1

    @property
    def groups(self) -> Ints:
        return self.observations.groups

    @property
    def truths(self) -> Ints:
        return self.present_classes


def binned_sample(training: TrainingSet) -> BinnedSample:
    sample = training.sample
    found = independent_observations(training.matrix, sample.labels, sample.weights)
    present_classes = np.flatnonzero(np.bincount(sample.labels[found.rows]))
    labels = present_classes.searchsorted(sample.labels[found.rows]).astype(np.int64)
    binning = learn_binning(training.matrix, found.rows, labels, training.schema)
    bins = binning.bins_of(training.matrix, found.rows)
    table = BinnedTable(bins, bins.T.copy(), binning.n_bins, binning.is_unordered)
    weights = np.maximum(found.weights / found.weights.max(), _LIGHTEST)
    return BinnedSample(found, binning, table, present_classes, labels, weights / weights.mean())


def class_thinning(labels: Ints, most: float) -> Floats:
    """The share of each class to keep for about `most` rows, thinning the common classes first."""
    counts = np.maximum(np.bincount(labels), 1)
    rising = np.sort(counts)
    caps = (most - (np.cumsum(rising) - rising)) / np.arange(len(rising), 0, -1)
    return np.asarray(
        np.minimum(caps.max() / counts, 1) if counts.sum() > most else counts / counts
    )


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
