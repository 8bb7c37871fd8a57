"""Histogram gradient boosting on the log loss, stopped early on held-out rows.

Two classes have one score, the log odds. More classes have a score, and a tree a round, each.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.common.pickling import pickled
from metacost_nb.distilling.sample import BinnedTable
from metacost_nb.distilling.teacher.boosted_tree import (
    HALF,
    HISTOGRAM_STRIDE,
    LEAF_FIELDS,
    LOW_HALF,
    MOST_CATEGORIES_MOVED,
    TreeWorkspace,
    add_trees,
    grow_tree,
)
from metacost_nb.runtime.batches import checkpoint, in_batches
from metacost_nb.runtime.jit import helper, kernel
from metacost_nb.runtime.numerics import log

# The rows whose leaves are found together: with their scores, they fit the first-level cache.
_ROWS_A_BLOCK = 2048
# The drawn rows' importances are scaled to sum to about this, well inside a packed half.
_PACKED_TOTAL = 2.0**28
# A score beyond this is certainty, and its exponential is still a finite float32.
_LARGEST_SCORE = 40.0

# A round must lower the held-out loss by this share of the first, or it is not worth its time.
_LEAST_IMPROVEMENT = 3e-4
# No leaf moves a score by more, for Newton's step overshoots where a class is rare.
_LARGEST_STEP = 1.0
# Boosters are averaged, which cancels some overfitting, so each runs this far past its best round.
_OVERRUN = 1.25
# On a narrow table, leaving out columns would only hide the interactions between them.
_FEWEST_COLUMNS = 4
# Added to each row's importance, so that one that is predicted perfectly is still drawn at times.
_LEAST_IMPORTANCE = 0.002


class BoostingOptions(NamedTuple):
    """Chosen by held-out log loss for the time taken; none is sensitive to within a half."""

    rounds: int = 500
    learning_rate: float = 0.2
    leaves: int = 20
    l2: float = 0.3
    fewest_rows: float = 2.0  # drawn rows in a leaf
    column_share: float = 0.5  # of the columns, for each tree
    row_share: float = 0.7  # the most, on average, for each tree
    most_rows: int = 100_000  # for each tree
    patience: int = 8  # rounds without a better held-out loss


@pickled
class Booster(NamedTuple):
    """Trees in the form that `add_trees` reads, and the scores that they start from."""

    base: Array  # float32, as are the values
    moves: Array
    starts: Ints
    values: Array

    def logits(self, columns: Array) -> Floats:
        """Classes x rows, for a binned table given as columns x rows."""
        scores = np.repeat(self.base[:, None], columns.shape[1], axis=1)
        leaves, n_outputs = np.empty(_ROWS_A_BLOCK, np.uint8), len(self.base)
        for rounds in in_batches(len(self.values) // n_outputs, scores.size // 4):
            first, last = rounds.start * n_outputs, rounds.stop * n_outputs
            starts, values = self.starts[first : last + 1], self.values[first:last]
            add_trees(columns, self.moves, starts, values, leaves, scores)
        return np.concatenate([scores] if n_outputs > 1 else [-scores / 2, scores / 2], dtype=float)


def fit_booster(
    table: BinnedTable,
    labels: Ints,
    weights: Floats,
    is_held_out: Bools,
    options: BoostingOptions,
    random: np.random.Generator,
) -> Booster:
    """Stops by the loss on the held-out rows; if there are none, it runs every round."""
    n_classes, n_columns = int(labels.max()) + 1, len(table.columns)
    fit_weights = (weights * ~is_held_out).astype(np.float32)
    log_prior = log(np.bincount(labels, fit_weights) + 0.5).astype(np.float32)
    base = log_prior[1:] - log_prior[0] if n_classes == 2 else log_prior - log_prior.max()
    n_outputs, scores = len(base), np.repeat(base[:, None], len(labels), axis=1)
    targets = (labels == np.arange(n_classes - n_outputs, n_classes)[:, None]).view(np.uint8)
    held_out, probabilities = np.flatnonzero(is_held_out), np.empty_like(scores)
    # Where each held-out row's own class is. One output gives p, and the other class has |p - 1|.
    places = held_out + labels[held_out] * len(labels) * (n_outputs > 1)
    offsets, held_out_weights = (labels[held_out] == 0) * float(n_outputs == 1), weights[held_out]

    n_drawn = min(options.row_share * (len(labels) - len(held_out)), options.most_rows)
    n_slots = min(n_columns, max(round(options.column_share * n_columns), _FEWEST_COLUMNS))
    space = _workspace(len(labels), n_slots, options.leaves)
    leaves = np.empty(_ROWS_A_BLOCK, np.uint8)
    moves = np.empty((options.leaves * MOST_CATEGORIES_MOVED, 5), np.int32)
    all_moves, all_values, losses, best_round = [moves[:0]], [], [], 0
    totals = [float(fit_weights.sum())] * n_outputs  # of the importances, when last drawn

    for done in range(options.rounds + 1):
        checkpoint()
        _rough_exp(scores.reshape(-1), probabilities.reshape(-1))
        probabilities /= probabilities.sum(axis=0) if n_outputs > 1 else probabilities + 1
        of_labels = np.abs(probabilities.take(places) - offsets)
        losses.append(-(held_out_weights * log(of_labels + 1e-7)).sum())
        if losses[-1] <= losses[best_round] - _LEAST_IMPROVEMENT * losses[0]:
            best_round = done
        if done == options.rounds or done - best_round >= options.patience:
            break
        draws = random.random((n_outputs, n_columns + 1))
        features = np.sort(draws[:, 1:].argsort(axis=1)[:, :n_slots], axis=1)
        for output in range(n_outputs):
            space.features[:], rate = features[output], n_drawn / totals[output]
            own, start = probabilities[output], draws[output, 0]
            n_rows, totals[output] = _draw_rows(
                own, targets[output], fit_weights, rate, start, space.drawn, space.packed
            )
            steps, unit = np.zeros(options.leaves), _PACKED_TOTAL / totals[output]
            n_moves = grow_tree(
                table, space, n_rows, unit, options.l2, options.fewest_rows, moves, steps
            )
            values = (options.learning_rate * steps[None]).astype(np.float32)
            values = np.maximum(np.minimum(values, _LARGEST_STEP), -_LARGEST_STEP)
            starts = np.array([0, n_moves], np.intp)
            add_trees(table.columns, moves, starts, values, leaves, scores[output : output + 1])
            all_moves.append(moves[:n_moves].copy())
            all_values.append(values)

    n_trees = n_outputs * min(done, int(_OVERRUN * best_round))
    starts = np.cumsum([len(own) for own in all_moves[: n_trees + 1]], dtype=np.intp)
    values = np.array(all_values[:n_trees], np.float32).reshape(-1, options.leaves)
    return Booster(base, np.concatenate(all_moves[: n_trees + 1]), starts, values)


def _workspace(n_rows: int, n_slots: int, n_leaves: int) -> TreeWorkspace:
    return TreeWorkspace(
        features=np.zeros(n_slots, np.intp),
        drawn=np.zeros(n_rows + 1, np.uint32),
        packed=np.zeros(n_rows, np.int64),
        bins=np.zeros((n_rows, n_slots), np.uint8),
        places=np.zeros((2, n_rows), np.uint32),
        histograms=np.zeros((n_leaves, n_slots * HISTOGRAM_STRIDE), np.int64),
        leaves=np.zeros((n_leaves, LEAF_FIELDS), np.int64),
        gains=np.zeros(n_leaves),
        moved_bins=np.zeros((n_leaves, 256), np.uint8),
        ranked=np.zeros(256, np.int64),
        running=np.zeros(256, np.int64),
        keys=np.zeros(256),
    )


@kernel
def _rough_exp(scores: Array, odds: Array) -> None:
    """exp(x / 256) by its series, squared eight times: within 0.3% up to 10, and it vectorises."""
    for at in range(scores.size):
        x = min(max(np.float64(scores[at]), -_LARGEST_SCORE), _LARGEST_SCORE) / 256
        power = 1 + x * (1 + x / 2)
        for _ in range(8):
            power *= power
        odds[at] = power


@kernel
def _draw_rows(
    probabilities: Array,
    targets: Array,
    weights: Array,
    rate: float,
    start: float,
    drawn: Array,
    packed: Array,
) -> tuple[int, float]:
    """Importance sampling: a row's chance is `rate` times the size of its gradient and Hessian.

    Rows that are already predicted well are seldom drawn, and count for more when they are, so the
    sums stay unbiased. The draw is systematic, from `start` in [0, 1). The first three arrays are
    by row, the targets being 0 or 1. Fills `drawn` and `packed`. Returns the number of rows, and
    the total importance that they stand for, which is packed as _PACKED_TOTAL.
    """
    position, count = int(start * (1 << HALF)), 0
    for row in range(weights.size):
        importance = _importance(probabilities, targets, weights, np.uint32(row))
        position = (position & LOW_HALF) + int(min(importance * rate, 1.0) * (1 << HALF))
        drawn[np.uint64(count)] = row
        count += position >> HALF
    total = 0.0
    for at in range(count):
        row = drawn[at]
        importance = _importance(probabilities, targets, weights, np.uint32(row))
        total += max(importance, 1 / rate)
    total = max(total, 1 / rate)
    for at in range(count):
        row = drawn[at]
        chance = min(_importance(probabilities, targets, weights, row) * rate, 1.0)
        p, weight = np.float64(probabilities[row]), np.float64(weights[row])
        weight *= _PACKED_TOTAL / total / chance
        gradient, hessian = weight * (p - np.float64(targets[row])), weight * p * (1 - p)
        packed[at] = (math.floor(gradient + 0.5) << HALF) + int(hessian + 0.5)
    return count, total


@helper
def _importance(probabilities: Array, targets: Array, weights: Array, row: np.uint32) -> float:
    p, target = np.float64(probabilities[row]), np.float64(targets[row])
    return float(np.float64(weights[row]) * (abs(p - target) + p * (1 - p) + _LEAST_IMPORTANCE))
