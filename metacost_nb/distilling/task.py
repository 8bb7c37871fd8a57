"""What a student is given: rows with a risk for each prediction, limits, and held-out rows.

This is the boundary between teacher and student. A student needs nothing else of the teacher, the
costs or the user's constraints.
"""

from __future__ import annotations

import sys
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import shown
from metacost_nb.costs.forms import regrets
from metacost_nb.distilling.constraints import Constraints
from metacost_nb.distilling.sample import BinnedSample
from metacost_nb.distilling.transfer_set import TransferSet
from metacost_nb.runtime.numerics import matmul
from metacost_nb.table.copies import mean_of_copies
from metacost_nb.table.training import TrainingSet

_EXPLORING_ROWS = 8000
# Any condition must save this share of the noise in the teacher's cost, which is that cost over
# the root of the number of rows...
_NOISE_PENALTY = 0.01
# ...and, where there is no noise, this share of what one real row stands to save.
_ROW_PENALTY = 0.02
# A shorter list passes for as good if a test on this many rows would put it within one standard
# error of the best. Taking the table's own size, as CART does, would give a small table next to no
# rules, and a large one many, for savings that nobody notices.
_TEST_ROWS = 30_000
# A few huge costs make that error huge, so it may also lose only this share of the best's saving.
_MOST_SAVING_LOST = 0.03
# Given a budget, the user wants it used: a shorter list must come within this many standard errors.
_ERRORS_WITHIN_A_BUDGET = 0.3
# Sums in another order can differ in their last bits, so limits get a margin where that could tip.
_ROUNDING = 1e-12


class SearchRows(NamedTuple):
    bins: Array  # rows x columns, uint8
    risks: Floats  # predictions x rows: the expected regret, times the row's weight
    weights: Floats  # by row
    support: Floats  # the real training rows that each row stands for, as `min_support` counts
    population: Floats  # its share of the rows that `max_share` counts

    def take(self, rows: Ints) -> SearchRows:
        return SearchRows(self.bins[rows], self.risks[:, rows], *(part[rows] for part in self[2:]))


class Limits(NamedTuple):
    """What any model must keep to."""

    n_bins: Ints  # by column
    allowed: Array  # predictions x columns: the kinds of condition that a rule may have
    max_conditions: int | None
    max_rules: int
    min_support: float
    max_shares: Floats  # by prediction; inf where there is no limit

    @property
    def has_shares(self) -> bool:
        return bool(np.isfinite(self.max_shares).any())


class HeldOut(NamedTuple):
    """Judges predictions for all the task's rows, by those that exploring does not see."""

    regrets: Floats  # predictions x present classes x rows, or x 1 if all rows have the same costs
    probabilities: Floats  # present classes x rows, weighted; 0 for the exploring rows
    risks: Floats  # predictions x rows
    standard_errors: float  # by which one model must lose to another to be worse

    def risk(self, labels: Ints) -> float:
        return float(self.risks[labels, np.arange(len(labels))].sum())

    def is_worse(self, labels: Ints, rivals: Ints) -> bool:
        """Whether `labels` cost measurably more than `rivals`, in a paired test."""
        rows = np.flatnonzero(labels != rivals)
        own = rows if self.regrets.shape[2] > 1 else 0
        extra = (self.regrets[labels[rows], :, own] - self.regrets[rivals[rows], :, own]).T
        probabilities = self.probabilities[:, rows]
        mean, square = (extra * probabilities).sum(), (extra**2 * probabilities).sum()
        saving = self.risks.sum(axis=1).min() - self.risk(rivals)
        margin = min(np.sqrt(square / _TEST_ROWS), _MOST_SAVING_LOST * max(saving, 0))
        return bool(mean > self.standard_errors * margin)


class Task(NamedTuple):
    """`rows` are those of the transfer set that the user's own rules leave undecided, synthetic
    first. If a limit counts rows, every such real row follows, with no risks, to be counted."""

    rows: SearchRows
    exploring_rows: SearchRows  # a sample of the synthetic ones, scaled to stand for all
    held_out: HeldOut
    limits: Limits
    least_penalty: float  # the risk that any condition must save


def student_task(
    training: TrainingSet,
    sample: BinnedSample,
    transfer: TransferSet,
    row_regrets: Floats,
    undecided_rows: Ints,
    constraints: Constraints,
    random: np.random.Generator,
) -> Task:
    probabilities, none = transfer.weighted_probabilities, np.zeros(len(transfer.bins))
    risks, weights = expected_regrets(row_regrets, probabilities), probabilities.sum(axis=0)
    rows = SearchRows(transfer.bins, risks, weights, none, none).take(undecided_rows)
    shares = constraints.max_shares
    if constraints.min_support or np.isfinite(shares).any():
        rows, shares = _with_counted_rows(rows, training, sample, transfer, constraints)
    limits = Limits(
        n_bins=sample.table.n_bins,
        allowed=constraints.allowed(training.schema),
        max_conditions=constraints.max_conditions,
        max_rules=constraints.max_size or sys.maxsize,
        min_support=constraints.min_support * (1 - _ROUNDING),
        max_shares=shares,
    )
    n_synthetic = int((undecided_rows < transfer.n_synthetic).sum()) or len(rows.bins)
    n_exploring = min(_EXPLORING_ROWS, n_synthetic * 2 // 3 + 1)
    exploring = np.sort(random.permutation(n_synthetic)[:n_exploring])

    padding = (0, 0), (0, len(rows.bins) - len(undecided_rows))
    unseen = np.pad(transfer.held_out_probabilities[:, undecided_rows], padding)
    unseen[:, exploring] = 0
    unseen /= max(unseen.sum(), 1e-300)
    if row_regrets.shape[2] > 1:
        row_regrets = np.pad(row_regrets[:, :, undecided_rows], ((0, 0), *padding))
    errors = 1.0 if constraints.max_conditions is None else _ERRORS_WITHIN_A_BUDGET
    held_out = HeldOut(row_regrets, unseen, expected_regrets(row_regrets, unseen), errors)
    return Task(
        rows, _standing_for(rows, exploring), held_out, limits, _least_penalty(rows, sample)
    )


def rounded_regrets(matrix: Floats) -> Floats:
    """Regrets rounded to float32, so that the units of the costs cannot settle a tie."""
    return regrets(matrix).astype(np.float32).astype(np.float64)


def transfer_regrets(
    matrix: Floats, training: TrainingSet, sample: BinnedSample, transfer: TransferSet
) -> Floats:
    """Predictions x present classes x rows of the transfer set, or x 1 if all have one matrix."""
    if matrix.ndim == 2:
        return rounded_regrets(matrix[:, transfer.present_classes])[:, :, None]
    rows, places = np.unique(sample.observations.rows[transfer.sources], return_inverse=True)
    means = mean_of_copies(matrix, sample.observations.merged_into, training.sample.weights, rows)
    # As one wide matrix, all rows' costs share a scale.
    wide = means[:, :, transfer.present_classes].transpose(1, 2, 0)
    return rounded_regrets(wide.reshape(len(wide), -1)).reshape(wide.shape)[:, :, places]


def expected_regrets(row_regrets: Floats, probabilities: Floats) -> Floats:
    """Predictions x rows."""
    if row_regrets.shape[2] == 1:
        return matmul(row_regrets[:, :, 0], probabilities)
    return np.asarray((row_regrets * probabilities).sum(axis=1))


def opening_multipliers(rows: SearchRows, max_shares: Floats) -> Floats:
    """The Lagrange multiplier at which each limited prediction is the best for just its share."""
    multipliers, has_weight = np.zeros(len(rows.risks)), rows.weights > 0
    risks, weights = rows.risks[:, has_weight], rows.weights[has_weight]
    for label in np.flatnonzero(max_shares < weights.sum()).tolist():
        savings = (np.delete(risks, label, axis=0).min(axis=0) - risks[label]) / weights
        order = np.argsort(-savings, kind="stable")
        last = weights[order].cumsum()[:-1].searchsorted(max_shares[label])
        multipliers[label] = max(savings[order[last]], 0.0)
    return multipliers


def _standing_for(rows: SearchRows, chosen: Ints) -> SearchRows:
    part = rows.take(chosen)
    scale = rows.weights.sum() / max(part.weights.sum(), 1e-300)
    shares = part.weights * (scale / max(rows.weights.sum(), 1e-300))
    counts = shares * rows.support.sum(), shares * rows.population.sum()
    return SearchRows(part.bins, part.risks * scale, part.weights * scale, *counts)


def _least_penalty(rows: SearchRows, sample: BinnedSample) -> float:
    n_rows = sample.effective_rows
    teacher_risk = rows.risks.min(axis=0).sum()
    saving = rows.risks.sum(axis=1).min() - teacher_risk  # over a constant prediction
    noise = _NOISE_PENALTY * teacher_risk / np.sqrt(n_rows)
    return float(noise + _ROW_PENALTY * saving / n_rows + 1e-100)


def _with_counted_rows(
    rows: SearchRows,
    training: TrainingSet,
    sample: BinnedSample,
    transfer: TransferSet,
    constraints: Constraints,
) -> tuple[SearchRows, Floats]:
    """The rows with every undecided real one added, and the shares that the user's rules leave."""
    found, labels = sample.observations, [rule.label for rule in constraints.first]
    population = found.weights.copy()
    if transfer.class_factors is not None:
        population *= transfer.class_factors[sample.present_classes[sample.labels]]
    population /= population.sum()
    deciders = constraints.first_matches(training.matrix, found.rows)
    is_left, limits = deciders == len(labels), constraints.max_shares
    taken = np.array([*labels, 0])[deciders[~is_left]]
    shares = limits + _ROUNDING - np.bincount(taken, population[~is_left], len(limits))
    if shares[label := shares.argmin()] < 0:
        raise ValueError(
            f"first contradicts max_share: its rules predict {shown(training.classes[label])} for "
            f"{limits[label] - shares[label]:.1%} of the rows, and the limit is {limits[label]:.1%}"
        )
    # A weighted or copied row is one real row, unless it is a line of a table of counts.
    support = np.where(found.is_separate[found.rows], found.weights, np.minimum(found.weights, 1))
    padding = 0, int(is_left.sum())
    return SearchRows(
        bins=np.concatenate([rows.bins, sample.table.bins[is_left]]),
        risks=np.pad(rows.risks, ((0, 0), padding)),
        weights=np.pad(rows.weights, padding),
        support=np.concatenate([rows.support, support[is_left]]),
        population=np.concatenate([rows.population, population[is_left]]),
    ), shares
