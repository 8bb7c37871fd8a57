"""The transfer set, which the student learns from: real and synthetic rows that a teacher labels.

Rows that could hardly be predicted wrongly are drawn less often, and weigh more when they are.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import warn
from metacost_nb.distilling.sample import TRANSFER_STREAM, BinnedSample
from metacost_nb.distilling.synthetic import crossed_rows, donor_rows
from metacost_nb.distilling.teacher.fitting import Teacher
from metacost_nb.distilling.teacher.mixture import OutOfFold, fit_mixture, scored_rows
from metacost_nb.distilling.teacher.own_teacher import ask_teacher, fitted_teacher
from metacost_nb.runtime.parallel import Workers, stream
from metacost_nb.table.class_shares import shifted
from metacost_nb.table.training import TrainingSet

# There are this many synthetic rows for each real one, within these bounds. With fewer, the search
# fits the luck of the draw; more only take time.
_SYNTHETIC_PER_REAL, _FEWEST_SYNTHETIC, _MOST_SYNTHETIC = 6, 8000, 24_000
_MOST_REAL = 12_000
# The real rows' share of the weight, and their own labels' share in their probabilities. Labels
# restore what the teacher smooths away, but they are noisy.
_REAL_SHARE, _LABEL_SHARE = 0.33, 0.2
# A few real rows would each weigh too much, so a table of this size gives them half of that share.
_ROWS_FOR_HALF_THE_SHARE = 500
# A row's stakes are its risk under the teacher plus that under the best constant prediction. This
# share of the mean is added, so that no kind of row is left out.
_LEAST_STAKES = 0.02
# A given teacher is checked for noise where there are rows enough to tell, and that is quick.
_FEWEST_ROWS_CHECKED, _MOST_ROWS_CHECKED = 200, 20_000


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

    def donors(self, sample: BinnedSample, feature: int, random: np.random.Generator) -> Ints:
        """For each row, a training row whose value in this column can stand for its bin."""
        return _donors(sample, self.bins, self.sources, feature, random)


class _DrawnRows(NamedTuple):
    bins: Array  # these three are as in TransferSet
    sources: Ints
    n_synthetic: int
    weights: Floats  # by row
    real: Ints  # for each real row, its place among the rows that it was drawn from


def transfer_set(
    training: TrainingSet,
    sample: BinnedSample,
    regrets: Floats,
    teacher: Any,
    factors: Floats | None,
    seed: int,
    workers: Workers,
) -> TransferSet:
    """`regrets` is predictions x classes, for a typical row."""
    random = stream(seed, TRANSFER_STREAM)
    if isinstance(teacher, Teacher) and teacher._was_fitted_to(training):
        mixture, scored = teacher._mixture, teacher._out_of_fold
    elif teacher is None:
        mixture, scored = fit_mixture(sample, seed, workers)
    else:
        if _FEWEST_ROWS_CHECKED <= len(sample.labels) <= _MOST_ROWS_CHECKED:
            _warn_of_noise(sample, seed, workers)
        return _from_own_teacher(training, sample, teacher, factors, random)

    present = sample.present_classes
    scale = np.ones((1, 1)) if factors is None else factors[present, None]
    bins, sources, n, weights, real = _drawn(sample, scored, regrets[:, present] * scale.T, random)
    taught = mixture.probabilities(bins)
    held_out = taught.copy()
    held_out[:, n:] = scored.probabilities[:, real]
    if mixture.has_learnt:  # else the labels are noise
        taught[:, n:] *= 1 - _LABEL_SHARE
        taught[sample.labels[sources[n:]], np.arange(n, len(weights))] += _LABEL_SHARE
    taught, held_out = (_normalised(each * scale * weights) for each in (taught, held_out))
    return TransferSet(bins, sources, n, present, taught, held_out, factors)


def _warn_of_noise(sample: BinnedSample, seed: int, workers: Workers) -> None:
    """A given teacher has seen every row, so only ours can tell its skill from its memory."""
    if not fit_mixture(sample, seed, workers.aside())[0].has_learnt:
        warn(
            "on held-out rows X does not predict y, so any rules probably copy the teacher's "
            "memory of noise; test the model on new rows, or leave out teacher="
        )


def _from_own_teacher(
    training: TrainingSet,
    sample: BinnedSample,
    teacher: Any,
    factors: Floats | None,
    random: np.random.Generator,
) -> TransferSet:
    rows, weights = scored_rows(sample, np.arange(len(sample.labels)), _MOST_REAL, random)
    alike = OutOfFold(rows, weights, np.ones((1, len(rows))))
    bins, sources, n, weights, _ = _drawn(sample, alike, np.ones((1, 1)), random)
    donors = [_donors(sample, bins, sources, j, random) for j in range(bins.shape[1])]
    taught = ask_teacher(fitted_teacher(teacher, training, random), training.table, donors)
    if factors is not None:
        if isinstance(teacher, Teacher) and teacher._class_factors is not None:
            taught = shifted(taught.T, 1 / factors).T  # it has the real base rates already
        taught = taught * factors[:, None]
    present = np.flatnonzero(taught.any(axis=1))
    taught = _normalised(taught[present] * weights)
    return TransferSet(bins, sources, n, present, taught, taught, factors)


def _drawn(
    sample: BinnedSample, scored: OutOfFold, regrets: Floats, random: np.random.Generator
) -> _DrawnRows:
    """Real and synthetic rows, drawn from the `scored` ones by what is at stake on each."""
    risks = regrets @ scored.probabilities
    stakes = risks.min(axis=0) + risks[(risks @ scored.weights).argmin()]
    importances = scored.weights * np.sqrt(stakes + _LEAST_STAKES * stakes.mean() + 1e-30)
    n_synthetic = np.clip(_SYNTHETIC_PER_REAL * len(stakes), _FEWEST_SYNTHETIC, _MOST_SYNTHETIC)
    expected = importances * (n_synthetic / importances.sum())
    sources = _systematic_draws(expected, random)
    chances = np.ones(len(stakes))
    if len(stakes) > _MOST_REAL:
        chances = np.minimum(importances * (_MOST_REAL / importances.sum()), 1)
    real = _systematic_draws(chances, random)
    real_share = _REAL_SHARE * len(stakes) / (len(stakes) + _ROWS_FOR_HALF_THE_SHARE)
    weights = np.concatenate(
        [
            (1 - real_share) * scored.weights[sources] / expected[sources],
            real_share * scored.weights[real] / chances[real],
        ]
    )
    crossed = crossed_rows(sample, scored.rows, sources, random)
    bins = np.concatenate([crossed, sample.table.bins[scored.rows[real]]])
    rows = scored.rows[np.concatenate([sources, real])]
    return _DrawnRows(bins, rows, len(sources), weights, real)


def _systematic_draws(expected: Floats, random: np.random.Generator) -> Ints:
    """Each place, as many times as it is `expected`, rounded up or down at random."""
    ends = np.floor(np.cumsum(expected) + random.random()).astype(np.int64)
    return np.repeat(np.arange(len(expected), dtype=np.int64), np.diff(ends, prepend=0))


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum())


def _donors(
    sample: BinnedSample, bins: Array, sources: Ints, feature: int, random: np.random.Generator
) -> Ints:
    donors = donor_rows(sample.table.columns[feature], bins[:, feature], sources, random)
    return sample.observations.rows[donors]
