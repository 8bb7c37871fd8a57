"""The rows for the teacher to label: real ones, and synthetic ones that each cross two real ones.

Rows that could hardly be predicted wrongly are drawn less often, and weigh more when they are.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.distilling.binning import MAX_BINS, MISSING_BIN
from metacost_nb.distilling.risks import expected_regrets, row_regrets
from metacost_nb.distilling.sample import (
    BinnedSample,
    class_thinning,
)
from metacost_nb.distilling.teacher.forest import random_trees
from metacost_nb.distilling.teacher.mixture import OutOfFold
from metacost_nb.table.training import TrainingSet

# There are this many synthetic rows for each real one, within these bounds. With fewer, the search
# fits the luck of the draw; more only take time.
_SYNTHETIC_PER_REAL, _FEWEST_SYNTHETIC, _MOST_SYNTHETIC = 4, 8000, 16_000
_MOST_REAL = 12_000
# With dozens of classes and a matrix for each row, fewer are drawn, to hold about this many costs.
_MOST_COSTS = 20_000_000
# The real rows' share of the weight. A few would each weigh too much, so a table of this size gives
# them half of that share. It counts as no larger than so many rows for each of the rarer classes'.
_REAL_SHARE, _ROWS_FOR_HALF_THE_SHARE, _ROWS_A_MINORITY_ROW = 0.7, 800, 10
# A row's stakes are its risk under the teacher plus that under the best constant prediction. This
# share of the mean is added, so that no kind of row is left out.
_LEAST_STAKES = 0.02
# A column prices the rows if its bins explain this share of the variance in their costs.
_PRICING_SHARE, _ENOUGH_GROUPS = 0.1, 100
# Rows that are close in a tree's left-to-right order are alike in the columns that matter. A few
# trees give each row several such neighbours.
_N_TREES = 4
# How far apart in that order two crossed rows may be. A small table needs the variety of a long
# reach. One of so many rows, or more, has detail that it would blur.
_LEAST_REACH, _MOST_REACH, _ROWS_FOR_LEAST_REACH = 2, 8, 2000


class DrawnRows(NamedTuple):
    """The synthetic rows, and then the real ones."""

    bins: Array  # rows x columns, uint8
    sources: Ints  # for each row, the row of the binned sample that it is, or was made from
    n_synthetic: int
    weights: Floats  # by row
    real: Ints  # for each real row, its place among the rows that it was drawn from

    def donors(self, sample: BinnedSample) -> list[Ints]:
        return [donor_rows(sample, self.bins, self.sources, j) for j in range(self.bins.shape[1])]


def drawn_rows(
    training: TrainingSet,
    sample: BinnedSample,
    scored: OutOfFold,
    costs: Floats,
    scale: Floats,
    random: np.random.Generator,
) -> DrawnRows:
    """Real and synthetic rows, drawn from the `scored` ones by what is at stake on each."""
    present, n_rows = sample.present_classes, len(scored.rows)
    regrets = row_regrets(costs, training, sample, scored.rows, present)
    risks = expected_regrets(regrets, scored.probabilities * scale[present, None])
    stakes = risks.min(axis=0) + risks[(risks * scored.weights).sum(axis=1).argmin()]
    importances = scored.weights * np.sqrt(stakes + _LEAST_STAKES * stakes.mean() + 1e-30)
    n_synthetic = np.clip(_SYNTHETIC_PER_REAL * n_rows, _FEWEST_SYNTHETIC, _MOST_SYNTHETIC)
    if regrets.shape[2] > 1:
        n_synthetic = min(
            n_synthetic, max(_MOST_COSTS // regrets[:, :, 0].size, _FEWEST_SYNTHETIC // 4)
        )
    expected = importances * (n_synthetic / importances.sum())
    labels, chances = sample.labels[scored.rows], np.ones(n_rows)
    sources = _systematic_draws(expected, labels, random)
    if n_rows > _MOST_REAL:
        for_rare_classes = class_thinning(labels, _MOST_REAL / 10)[labels]
        chances = np.clip(importances * (_MOST_REAL / importances.sum()), for_rare_classes, 1)
    real = _systematic_draws(chances, labels, random)
    effective = min(sample.effective_rows, _ROWS_A_MINORITY_ROW * sample.minority_rows)
    real_share = _REAL_SHARE * effective / (effective + _ROWS_FOR_HALF_THE_SHARE)
    weights = np.concatenate(
        [
            (1 - real_share) * scored.weights[sources] / expected[sources],
            real_share * scored.weights[real] / chances[real],
        ]
    )
    # A synthetic row has its source's costs and target statistics, so it keeps what sets them.
    is_kept = _pricing_columns(sample, scored.rows, regrets)
    is_kept[[lookup.column for lookup in sample.binning.lookups]] = True
    crossed = _crossed_rows(sample, scored.rows, sources, is_kept, random)
    bins = np.concatenate([crossed, sample.table.bins[scored.rows[real]]])
    return DrawnRows(
        bins, scored.rows[np.concatenate([sources, real])], len(sources), weights, real
    )


def _pricing_columns(sample: BinnedSample, rows: Ints, regrets: Floats) -> Bools:
    """The columns that the rows' costs depend on, such as an amount, by the correlation ratio."""
    is_pricing = np.zeros(len(sample.table.columns), bool)
    if regrets.shape[2] > 1:
        sizes = np.sqrt(np.sqrt(regrets.sum(axis=(0, 1))))  # the roots tame a heavy tail
        # Any column that tells customers apart would seem to explain their amounts.
        if len(firsts := np.unique(sample.groups[rows], return_index=True)[1]) >= _ENOUGH_GROUPS:
            rows, sizes = rows[firsts], sizes[firsts]
        sizes -= sizes.mean()
        for j, column in enumerate(sample.table.columns):
            counts, sums = np.bincount(column[rows]), np.bincount(column[rows], sizes)
            by_chance = (np.count_nonzero(counts) - 1) / len(rows)
            needed = by_chance + _PRICING_SHARE * (1 - by_chance) - 1e-9
            is_pricing[j] = (sums * sums / np.maximum(counts, 1)).sum() > needed * (
                sizes * sizes
            ).sum()
    return is_pricing


def _systematic_draws(expected: Floats, labels: Ints, random: np.random.Generator) -> Ints:
    """Each place, as many times as it is `expected`, rounded up or down at random.

    The rows are shuffled within each class, or the draws could fall in step with a period in the
    table, such as alternating labels, and miss one kind of row altogether.
    """
    order = random.permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    ends = np.floor(np.cumsum(expected[order]) + random.random()).astype(np.intp)
    return np.repeat(order, np.diff(ends, prepend=0))


def _crossed_rows(
    sample: BinnedSample, rows: Ints, sources: Ints, is_kept: Bools, random: np.random.Generator
) -> Array:
    """The bins of one synthetic row for each of `rows[sources]`, crossed with another of `rows`.

    Each value comes from either row, and a number moves by up to half their difference. A column
    that `is_kept` comes from the source.
    """
    table, bins = sample.table, sample.table.bins[rows]
    own = bins[sources].astype(np.int16)
    other = bins[_neighbours(sample, rows, sources, random)].astype(np.int16)
    other[:, is_kept] = own[:, is_kept]
    # A column that never varies draws nothing, so that its presence changes nothing.
    varied, noise = (
        np.delete(np.arange(own.shape[1]), sample.binning.hidden),
        np.zeros(own.T.shape, np.int16),
    )
    noise[varied] = np.frombuffer(random.bytes(len(own) * len(varied)), np.int8).reshape(
        len(varied), -1
    )
    noise = noise.T.copy()
    crossed = own + (noise & 1) * (other - own)
    can_move = ~table.is_unordered & (own != MISSING_BIN) & (other != MISSING_BIN)
    moved = crossed + (((noise >> 1) * (own - other) + 64) >> 7)
    moved = np.minimum(np.maximum(moved, 1), table.n_bins.astype(np.int16))
    return np.asarray(crossed + can_move * (moved - crossed), np.uint8)


def _neighbours(
    sample: BinnedSample, rows: Ints, sources: Ints, random: np.random.Generator
) -> Ints:
    bins = sample.teacher_table.bins[rows]
    neighbours, places = np.empty_like(sources), np.empty(len(bins), np.intp)
    effective = sample.effective_rows * len(rows) / len(sample.labels)
    reach = np.clip(_LEAST_REACH * _ROWS_FOR_LEAST_REACH / effective, _LEAST_REACH, _MOST_REACH)
    reach = round(reach * len(rows) / effective)  # past the rest of its own group
    for turn, (tree, ranks, _) in enumerate(random_trees(sample, _N_TREES, random)):
        shuffled = random.permutation(len(bins))
        leaves = tree.leaves_of(bins, shuffled)
        order = shuffled[np.argsort(ranks[leaves].astype(np.uint16), kind="stable")]
        places[order] = np.arange(len(bins))
        own = places[sources[turn::_N_TREES]]
        steps = random.integers(-reach, reach, len(own), dtype=np.intp)
        neighbours[turn::_N_TREES] = order.take(own + steps + (steps >= 0), mode="clip")
    return neighbours


def donor_rows(sample: BinnedSample, bins: Array, sources: Ints, feature: int) -> Ints:
    """For each row of `bins`, a training row in the same bin of a column, its source if it can."""
    real, wanted, donors = sample.table.columns[feature], bins[:, feature], sources.copy()
    moved = np.flatnonzero(real[sources] != wanted)
    counts, wanted = np.bincount(real, minlength=MAX_BINS + 1), wanted[moved]
    places = (counts.cumsum() - counts)[wanted] + moved % np.maximum(counts[wanted], 1)
    donors[moved] = np.argsort(real, kind="stable").take(places, mode="clip")
    return sample.observations.rows[donors]
