"""What each prediction would cost on each training row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Ints, read_only
from metacost_nb.costs.forms import regrets
from metacost_nb.table.training import Sample

# A power of two, so that scaling is exact, and far enough above 2**-1022 to multiply by a loss.
_TINY_WEIGHT = 2.0**-600


class RowLosses(NamedTuple):
    """Row i loses `losses[loss_rows[i], prediction]`: the cost above its least, at most 1.

    Under one cost matrix, the rows of a class share a row of `losses`. With a matrix for each row,
    each has its own.
    """

    losses: Floats
    loss_rows: Ints

    def ratios(self, rows: Ints) -> Floats:
        """Each row's mean extra cost when it is misclassified, as a share of the largest."""
        extra: Floats = self.losses.sum(axis=1)[self.loss_rows[rows]]
        with np.errstate(under="ignore"):
            return extra / extra.max() if extra.any() else np.ones(len(rows))

    def risks(self, groups: Ints, n_groups: int, sample: Sample) -> Floats:
        """Groups x predictions: the total loss of the sample's rows, given the group of each."""
        weights, loss_rows = sample.weights[sample.rows], self.loss_rows[sample.rows]
        with np.errstate(under="ignore"):
            sums = [
                np.bincount(groups, weights * each[loss_rows], n_groups) for each in self.losses.T
            ]
        return np.column_stack(sums)


def row_losses(matrix: Floats, labels: Ints) -> RowLosses:
    if matrix.ndim == 2:
        return RowLosses(read_only(regrets(matrix).T), read_only(labels))
    rows = np.arange(len(labels), dtype=np.intp)
    # One scale for all rows, since they are compared with each other.
    return RowLosses(read_only(regrets(matrix[rows, :, labels].T).T), read_only(rows))


def scaled_above_underflow(sample: Sample) -> Sample:
    """The sample, scaled exactly if its weights are so small that products would round to 0."""
    if sample.weights.max() >= _TINY_WEIGHT:
        return sample
    return sample.reweighted(sample.weights / _TINY_WEIGHT)
