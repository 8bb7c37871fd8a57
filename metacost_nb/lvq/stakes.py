"""What each training row stands to lose by each answer."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Ints, read_only
from metacost_nb.costs.forms import regrets
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import kernel
from metacost_nb.table.training import Sample

_FAINT = 2.0**-600


class Stakes(NamedTuple):
    """Row i loses `losses[kinds[i], answer]`: the cost above its best answer's, at most 1.

    Under one matrix a row's kind is its class. With costs row by row, each is its own kind.
    """

    losses: Floats
    kinds: Ints

    def ratios(self, rows: Ints) -> Floats:
        """Each row's mean extra cost when it is misclassified, as a share of the largest."""
        extra: Floats = self.losses.sum(axis=1)[self.kinds[rows]]
        with np.errstate(under="ignore"):
            return extra / extra.max() if extra.any() else np.ones(len(rows))

    def risks(self, cells: Ints, n_cells: int, sample: Sample) -> Floats:
        """Cells x answers: the total loss of the sample's rows, given the cell of each."""
        risks = np.zeros((n_cells, self.losses.shape[1]))
        with np.errstate(under="ignore"):
            for at in in_batches(len(cells), risks.shape[1]):
                _add_losses(*self, sample.weights, sample.rows[at], cells[at], risks)
        return risks


def stakes_of(matrix: Floats, labels: Ints) -> Stakes:
    if matrix.ndim == 2:
        return Stakes(read_only(regrets(matrix).T), read_only(labels))
    rows = np.arange(len(labels), dtype=np.int64)
    # One scale for all rows, since they are compared with each other.
    return Stakes(read_only(regrets(matrix[rows, :, labels].T).T), read_only(rows))


def magnified(sample: Sample) -> Sample:
    """The sample, scaled exactly if its weights are so small that products would round to 0."""
    if sample.weights.max() >= _FAINT:
        return sample
    return sample.reweighted(sample.weights / _FAINT)


@kernel
def _add_losses(
    losses: Floats, kinds: Ints, weights: Floats, rows: Ints, cells: Ints, risks: Floats
) -> None:
    for i in range(rows.size):
        loss, risk, weight = losses[kinds[rows[i]]], risks[cells[i]], weights[rows[i]]
        for answer in range(loss.size):
            risk[answer] += weight * loss[answer]
