"""What each prediction would cost on each row of a lesson."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.costs.forms import regrets
from metacost_nb.distilling.binned import BinnedSample
from metacost_nb.distilling.lesson import Lesson
from metacost_nb.table.training import Sample

# A shorter list passes for as good if a test on this many rows would put it within one standard
# error of the best. Taking the table's own size, as CART does, would give a small table next to no
# rules, and a large one many, for savings that nobody notices.
TEST_ROWS = 30_000


def rounded_regrets(matrix: Floats) -> Floats:
    """Regrets rounded to float32, so that the units of the costs cannot settle a tie."""
    return regrets(matrix).astype(np.float32).astype(np.float64)


def lesson_regrets(matrix: Floats, lesson: Lesson, binned: BinnedSample, sample: Sample) -> Floats:
    """Predictions x truths x rows, or x 1 if the costs are the same for all."""
    if matrix.ndim == 2:
        return rounded_regrets(matrix[:, lesson.truths])[:, :, None]
    rows, owners = np.unique(binned.observations.rows[lesson.sources], return_inverse=True)
    # A row that stands for its copies has their mean costs.
    copies = np.flatnonzero(np.isin(binned.observations.merged_into, rows))
    places, weights = (
        rows.searchsorted(binned.observations.merged_into[copies]),
        sample.weights[copies],
    )
    shares, means = weights / np.bincount(places, weights)[places], np.zeros_like(matrix[rows])
    np.add.at(means, places, matrix[copies] * shares[:, None, None])
    # As one wide matrix, all rows' costs share a scale.
    wide = means[:, :, lesson.truths].transpose(1, 2, 0)
    return rounded_regrets(wide.reshape(len(wide), -1)).reshape(wide.shape)[:, :, owners]


def lesson_risks(regrets: Floats, masses: Floats) -> Floats:
    """Predictions x rows."""
    if regrets.shape[2] == 1:
        return regrets[:, :, 0] @ masses
    return np.asarray(np.einsum("ptr,tr->pr", regrets, masses))


def is_measurably_worse(
    regrets: Floats, masses: Floats, errors: float, labels: Ints, rivals: Ints
) -> bool:
    """Whether `labels` cost so many standard errors more than `rivals`, in a paired test."""
    rows = np.flatnonzero(labels != rivals)
    own = rows if regrets.shape[2] > 1 else 0
    extra = (regrets[labels[rows], :, own] - regrets[rivals[rows], :, own]).T
    mean, square = (extra * masses[:, rows]).sum(), (extra**2 * masses[:, rows]).sum()
    return bool(mean > errors * np.sqrt(square / TEST_ROWS))
