"""Sets a student's `Task`, from the transfer set, the costs and the user's constraints."""

from __future__ import annotations

import sys
from functools import cache

import numpy as np

from metacost_nb.common.arrays import Floats, Ints, read_only
from metacost_nb.common.checks import shown
from metacost_nb.distilling.bin_conditions import BinnedColumn
from metacost_nb.distilling.binning import MAX_BINS, MISSING_BIN
from metacost_nb.distilling.constraints import Constraints
from metacost_nb.distilling.formulas import with_definitions
from metacost_nb.distilling.risks import expected_regrets, row_regrets
from metacost_nb.distilling.sample import BinnedSample
from metacost_nb.distilling.task import Limits, SearchRows, Task
from metacost_nb.distilling.transfer_set import TransferSet
from metacost_nb.table.training import TrainingSet

_EXPLORING_ROWS = 6000
# Any condition must save this share of the sampling error in the teacher's cost, which is that cost
# over the root of the number of rows...
_SAMPLING_ERROR_SHARE = 0.01
# ...and, where there is no such error, this share of what one real row stands to save.
_ROW_PENALTY = 0.02
# A condition could fit one real row's surprising label, so it must also save what such a label
# swings. With very unequal costs that would rule out sound conditions too, so it is capped at this
# share of the teacher's cost and of its saving, or at a lower one if the user set a budget.
_MOST_LABEL_NOISE, _MOST_WITHIN_A_BUDGET = 0.003, 0.001
# A model that saves less than this share of one row of the rarer classes could rest on that row.
_LEAST_SAVING = 0.1
# Sums in another order can differ in their last bits, so limits get a margin where that could tip.
_ROUNDING = 1e-12


def given_deciders(
    training: TrainingSet, sample: BinnedSample, transfer: TransferSet, constraints: Constraints
) -> Ints:
    """For each row of the transfer set, the first of the user's rules to match, or their count."""
    if not constraints.first.rules:
        return np.zeros(len(transfer.bins), np.intp)
    values = np.zeros(transfer.bins.shape)
    for j in constraints.first.used_features():
        values[:, j] = transfer.values(training, sample, j)
    return constraints.first.first_matches(read_only(values), np.arange(len(values)))


def student_task(
    training: TrainingSet,
    sample: BinnedSample,
    transfer: TransferSet,
    costs: Floats,
    constraints: Constraints,
    undecided_rows: Ints,
    random: np.random.Generator,
) -> Task:
    """`undecided_rows` are those that the user's rules leave."""
    sources = transfer.sources[undecided_rows]
    n_synthetic = int(undecided_rows.searchsorted(transfer.n_synthetic))
    probabilities = transfer.weighted_probabilities[:, undecided_rows]
    regrets = row_regrets(costs, training, sample, sources, transfer.present_classes)
    counted, support, population, shares = _counted_rows(training, sample, transfer, constraints)

    def padded(by_row: Floats) -> Floats:
        return np.concatenate([by_row, np.zeros((len(by_row), len(counted)))], axis=1)

    rows = SearchRows(
        bins=np.concatenate([transfer.bins[undecided_rows], sample.table.bins[counted]]),
        risks=padded(expected_regrets(regrets, probabilities)),
        weights=padded(probabilities).sum(axis=0),
        support=np.pad(support, (len(sources), 0)),
        population=np.pad(population, (len(sources), 0)),
    )
    n_drawable = n_synthetic or len(sources)
    n_exploring = min(_EXPLORING_ROWS, n_drawable * 2 // 3 + 1)
    exploring = np.sort(random.permutation(n_drawable)[:n_exploring])
    chance = rows.weights[exploring].sum() / rows.weights.sum()
    unseen = transfer.held_out_probabilities[:, undecided_rows]
    surprises = expected_regrets(regrets, probabilities - unseen)[:, n_synthetic:]
    unseen[:, exploring] = 0
    unseen *= probabilities.sum() / (unseen.sum() + 1e-300)
    held_out_risks = expected_regrets(regrets, unseen)
    constant_risk = held_out_risks.sum(axis=1).min()

    real_rows = sample.observations.rows[np.concatenate([sources[n_synthetic:], counted])]
    task = Task(
        rows=rows,
        n_synthetic=n_synthetic,
        exploring=exploring,
        exploring_rows=rows.standing_for_all(exploring, chance),
        held_out_risks=padded(held_out_risks),
        present_classes=transfer.present_classes,
        probabilities=padded(probabilities),
        columns=tuple(
            _real_column(training, sample, j, rows.bins[:n_synthetic, j], real_rows)
            for j in range(rows.bins.shape[1])
        ),
        definitions=(),
        limits=Limits(
            max_conditions=constraints.stated.max_conditions,
            max_rules=constraints.stated.max_size or sys.maxsize,
            min_support=(constraints.stated.min_support or 0) * (1 - _ROUNDING),
            max_shares=shares,
            ranks=constraints.ranks,
            directions=constraints.directions,
        ),
        least_penalty=_least_penalty(rows, sample.effective_rows),
        noise_penalty=_noise_penalty(surprises, held_out_risks, constraints.stated.max_conditions),
        least_saving=_LEAST_SAVING * constant_risk / max(sample.minority_rows, 1),
    )
    return with_definitions(task, constraints.first.definitions, constraints.given_features)


def _real_column(
    training: TrainingSet, sample: BinnedSample, feature: int, synthetic_bins: Ints, real_rows: Ints
) -> BinnedColumn:
    @cache
    def bin_values() -> Floats:
        values = np.full(MAX_BINS + 1, -np.inf)
        values[sample.table.columns[feature]] = training.matrix[sample.observations.rows, feature]
        values[MISSING_BIN] = -np.inf
        # A synthetic row may fall in a bin that no real one does.
        values = np.where(values > -np.inf, values, np.maximum.accumulate(values))
        values[values == -np.inf] = min(values[values > -np.inf], default=0.0)
        values[MISSING_BIN] = np.nan
        return values

    def values() -> Floats:
        return np.concatenate([bin_values()[synthetic_bins], training.matrix[real_rows, feature]])

    return BinnedColumn(
        n_bins=int(sample.binning.n_bins[feature]),
        edges=sample.binning.edges[feature],
        values=cache(values),
        bin_values=bin_values,
        is_usable=feature not in sample.binning.excluded,
        named=sample.binning.named[feature],
        order=training.schema.orders[feature],
        n_categories=len(training.schema.categories[feature] or ()),
    )


def _least_penalty(rows: SearchRows, n_rows: float) -> float:
    teacher_risk = rows.risks.min(axis=0).sum()
    saving = rows.risks.sum(axis=1).min() - teacher_risk  # over a constant prediction
    noise = _SAMPLING_ERROR_SHARE * teacher_risk / np.sqrt(n_rows)
    return float(noise + _ROW_PENALTY * saving / n_rows + 1e-100)


def _noise_penalty(surprises: Floats, held_out_risks: Floats, budget: int | None) -> float:
    """`surprises` (predictions x real rows) are what the rows' own labels add to their risks."""
    swings = surprises.max(axis=0) - surprises.min(axis=0)
    typical = np.square(swings).sum() / (swings.sum() + 1e-300)  # their size-weighted mean
    share = _MOST_LABEL_NOISE if budget is None else _MOST_WITHIN_A_BUDGET
    teacher_risk = held_out_risks.min(axis=0).sum()
    saving = held_out_risks.sum(axis=1).min() - teacher_risk
    return float(min(typical, share * teacher_risk, share * saving))


def _counted_rows(
    training: TrainingSet, sample: BinnedSample, transfer: TransferSet, constraints: Constraints
) -> tuple[Ints, Floats, Floats, Floats]:
    """The observations that the user's rules leave, if a limit counts rows; their support and
    their shares of the population; and the share that is left for each prediction."""
    found, first, limits = sample.observations, constraints.first, constraints.max_shares
    if not constraints.stated.min_support and not constraints.stated.max_share:
        return np.zeros(0, np.intp), np.zeros(0), np.zeros(0), limits
    population = found.weights.copy()
    if transfer.class_factors is not None:
        population *= transfer.class_factors[sample.present_classes[sample.labels]]
    population /= population.sum()
    deciders = first.first_matches(training.matrix, found.rows)
    is_left = deciders == first.size
    taken = np.bincount(first.labels[deciders[~is_left]], population[~is_left], len(limits))
    shares = limits + _ROUNDING - taken
    if shares[label := shares.argmin()] < 0:
        raise ValueError(
            f"first contradicts max_share: its rules predict {shown(training.classes[label])} for "
            f"{taken[label]:.1%} of the rows, and the limit is {limits[label]:.1%}"
        )
    # A weighted or copied row is one real row, unless it is a line of a table of counts.
    support = np.where(found.is_separate[found.rows], found.weights, np.minimum(found.weights, 1))
    return np.flatnonzero(is_left), support[is_left], population[is_left], shares
