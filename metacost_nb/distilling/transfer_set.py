"""The transfer set: the real and synthetic rows, labelled by a teacher, that the student learns."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.distilling.categories import NEUTRAL_BIN
from metacost_nb.distilling.sample import (
    TRANSFER_STREAM,
    BinnedSample,
)
from metacost_nb.distilling.synthetic import (
    DrawnRows,
    donor_rows,
    drawn_rows,
)
from metacost_nb.distilling.teacher.fitting import Teacher
from metacost_nb.distilling.teacher.mixture import OutOfFold, fit_mixture
from metacost_nb.distilling.teacher.own_teacher import ask_own_teacher
from metacost_nb.runtime.parallel import Workers, stream
from metacost_nb.table.training import TrainingSet

# The least and most share of a real row's own label in its probabilities. Labels restore what the
# teacher smooths away, but they are noisy.
_LEAST_SHARE, _MOST_SHARE = 0.15, 0.6
# With fewer rows of the rarer classes, one label could earn a rule, so the least share shrinks.
_ENOUGH_ROWS = 300


class TransferSet(NamedTuple):
    """Rows labelled by the teacher: `n_synthetic` synthetic ones, and then the real ones.

    Both arrays of probabilities are present classes x rows. Each row's probabilities are multiplied
    by its weight, so that the whole array sums to 1.
    """

    bins: Array  # rows x columns, uint8
    sources: Ints  # for each row, the row of the binned sample that it is, or was made from
    n_synthetic: int
    present_classes: Ints  # the classes that can be true, as positions among all the classes
    weighted_probabilities: Floats  # to learn from
    held_out_probabilities: Floats  # to choose by: they owe nothing to a real row's own label
    class_factors: Floats | None  # by class: the shift to the real base rates, already applied
    # Present classes x real rows, unweighted: the teacher's without its target statistics, if any.
    blind_probabilities: Floats | None = None

    def values(self, training: TrainingSet, sample: BinnedSample, feature: int) -> Floats:
        """Each row's encoded value. A synthetic row has a real one from the same bin."""
        return training.matrix[:, feature][donor_rows(sample, self.bins, self.sources, feature)]


def transfer_set(
    training: TrainingSet,
    sample: BinnedSample,
    costs: Floats,
    teacher: Any,
    factors: Floats | None,
    seed: int,
    workers: Workers,
) -> TransferSet:
    """`costs` are predictions x classes, or one such for each training row."""
    random, present, binning = stream(seed, TRANSFER_STREAM), sample.present_classes, sample.binning
    scale = np.ones(len(training.classes)) if factors is None else factors
    if teacher is None:
        mixture, scored = fit_mixture(sample, seed, workers)
    elif isinstance(teacher, Teacher) and teacher._has_held_out(training, sample):
        mixture, scored, binning = teacher._mixture, teacher._out_of_fold, teacher._binning
    else:
        n_rows = len(sample.labels)
        alike = OutOfFold(np.arange(n_rows), sample.weights, sample.prior[:, None])
        drawn = drawn_rows(training, sample, alike, costs, scale, random)
        present, taught, held_out = ask_own_teacher(
            teacher, training, sample, drawn, factors, seed, workers
        )
        taught, held_out = (_weighted(each, scale[present], drawn) for each in (taught, held_out))
        return TransferSet(*drawn[:3], present, taught, held_out, factors)

    drawn = drawn_rows(training, sample, scored, costs, scale, random)
    bins, sources, n = drawn.bins, drawn.sources, drawn.n_synthetic
    if binning is sample.binning:
        seen = binning.for_teacher(bins, training.matrix, sample.observations.rows[sources])
    else:
        seen = teacher._bins_of_donors(drawn.donors(sample))
    taught = mixture.probabilities(seen)
    held_out, blind = taught.copy(), None
    held_out[:, n:] = scored.probabilities[:, drawn.real]
    if binning.lookups:
        seen[n:, len(binning.n_bins) - len(binning.hidden) :] = NEUTRAL_BIN
        blind = mixture.probabilities(seen[n:]) * scale[present, None]
    if mixture.has_learnt:  # else the labels are noise
        own = sample.labels[sources[n:]] == np.arange(len(present))[:, None]
        skill = _skill(held_out[:, n:], own, drawn.weights[n:])
        least = _LEAST_SHARE * min(sample.minority_rows / _ENOUGH_ROWS, 1)
        taught[:, n:] += np.clip(skill, least, _MOST_SHARE) * (own - taught[:, n:])
    taught, held_out = (_weighted(each, scale[present], drawn) for each in (taught, held_out))
    return TransferSet(bins, sources, n, present, taught, held_out, factors, blind)


def _skill(out_of_fold: Floats, own: Array, weights: Floats) -> float:
    """The teacher's skill by the Brier score: the more that X explains, the less noisy a label."""
    prior = (own * weights).sum(axis=1, keepdims=True) / weights.sum()
    errors = [(np.square(own - each) * weights).sum() for each in (out_of_fold, prior)]
    return float(1 - errors[0] / (errors[1] + 1e-300))


def _weighted(probabilities: Floats, factors: Floats, drawn: DrawnRows) -> Floats:
    weighted = probabilities * factors[:, None] * drawn.weights
    return np.asarray(weighted / weighted.sum())
