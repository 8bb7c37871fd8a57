"""Regrets and risks, in which the students reckon.

A *regret* is what a prediction costs above the cheapest one for the row's true class. A *risk* is a
regret's expectation under the teacher's probabilities.
"""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.costs.forms import regrets as matrix_regrets
from metacost_nb.distilling.sample import BinnedSample
from metacost_nb.runtime.numerics import matmul
from metacost_nb.table.copies import mean_of_copies
from metacost_nb.table.training import TrainingSet


def row_regrets(
    costs: Floats, training: TrainingSet, sample: BinnedSample, rows: Ints, classes: Ints
) -> Floats:
    """Predictions x these classes x these rows of the sample, or x 1 if all have one matrix.

    They are rounded to float32, so that the units of the costs cannot settle a tie.
    """
    means, places = costs[None], np.zeros(1, np.intp)
    if costs.ndim == 3:
        own, places = np.unique(sample.observations.rows[rows], return_inverse=True)
        owners, weights = sample.observations.merged_into, training.sample.weights
        has_copies = (owners != np.arange(len(owners))).any()
        means = mean_of_copies(costs, owners, weights, own) if has_copies else costs[own]
    wide = means.transpose(1, 2, 0)[:, classes]  # as one wide matrix, all rows share a scale
    rounded = matrix_regrets(wide.reshape(len(wide), -1)).astype(np.float32).reshape(wide.shape)
    return rounded.take(places, axis=2).astype(np.float64)


def expected_regrets(regrets: Floats, probabilities: Floats) -> Floats:
    """Predictions x rows, from `row_regrets`."""
    if regrets.shape[2] == 1:
        return matmul(regrets[:, :, 0], probabilities)
    return np.array([(own * probabilities).sum(axis=0) for own in regrets])
