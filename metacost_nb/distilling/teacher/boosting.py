"""Histogram gradient boosting on the log loss, stopped early on held-out rows.

Two classes have one score, the log odds. More classes have a score, and a tree a round, each.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.common.pickling import pickled
from metacost_nb.distilling.binned import BinnedTable
from metacost_nb.distilling.teacher.boosted_tree import (
    HALF,
    HISTOGRAM_STRIDE,
    LEAF_FIELDS,
    MOST_CATEGORIES_MOVED,
    TreeWorkspace,
    add_trees,
    grow_tree,
)
from metacost_nb.runtime.batches import checkpoint, in_batches
from metacost_nb.runtime.jit import kernel

# The rows whose leaves are found together: with their scores, they fit the first-level cache.
_ROWS_A_BLOCK = 2048
# The drawn rows' importances are scaled to sum to about this, well inside a packed half.
_PACKED_TOTAL = 2.0**28
# A score beyond this is certainty to float64, and its exponential is still finite.
_LARGEST_SCORE = 40.0

# A round must lower the held-out loss by this much a row, or it is not worth its time.
_LEAST_IMPROVEMENT = 1e-4
# Boosters are averaged, which cancels some overfitting, so each runs this far past its best round.
_OVERRUN = 1.25
# On a narrow table, leaving out columns would only hide the interactions between them.
_FEWEST_COLUMNS = 4
# Added to each row's importance, so that one that is predicted perfectly is still drawn at times.
_LEAST_IMPORTANCE = 0.002


class BoostingOptions(NamedTuple):
    """Chosen by held-out log loss for the time taken; none is sensitive to within a half."""

    rounds: int = 500
    learning_rate: float = 0.1
    leaves: int = 20
    l2: float = 0.3
    fewest_rows: float = 2.0  # drawn rows in a leaf
    column_share: float = 0.5  # of the columns, for each tree
    row_share: float = 0.7  # the most, on average, for each tree
    most_rows: int = 100_000  # for each tree
    patience: int = 15  # rounds without a better held-out loss


@pickled
class Booster(NamedTuple):
    """Trees in the form that `add_trees` reads, and the scores that they start from."""

    base: Floats
    moves: Array
    starts: Ints
    values: Floats

    def logits(self, columns: Array) -> Floats:
        """Classes x rows, for a binned table given as columns x rows."""
        scores = np.repeat(self.base[:, None], columns.shape[1], axis=1)
        leaves, n_outputs = np.empty(_ROWS_A_BLOCK, np.uint8), len(self.base)
        for rounds in in_batches(len(self.values) // n_outputs, scores.size // 4):
            first, last = rounds.start * n_outputs, rounds.stop * n_outputs
            starts, values = self.starts[first : last + 1], self.values[first:last]
            add_trees(columns, self.moves, starts, values, leaves, scores)
        return _as_logits(scores)


def fit_booster(
    table: BinnedTable,
    labels: Ints,
    weights: Floats,
    is_held_out: Bools,
    options: BoostingOptions,
    random: np.random.Generator,
) -> tuple[Booster, Floats]:
    """The booster, stopped by its held-out loss, and its logits (classes x rows) for those rows.

    If no row is held out, it runs every round.
    """
    n_classes, n_columns = int(labels.max()) + 1, len(table.columns)
    held_out, fit_weights = np.flatnonzero(is_held_out), weights * ~is_held_out
    held_labels, held_weights = labels[held_out], weights[held_out]
    log_prior = np.log(np.bincount(labels, fit_weights) + 0.5)
    base = log_prior[1:] - log_prior[0] if n_classes == 2 else log_prior - log_prior.max()
    n_outputs, scores = len(base), np.repeat(base[:, None], len(labels), axis=1)
    n_drawn = min(options.row_share * (len(labels) - len(held_out)), options.most_rows)
    n_slots = min(n_columns, max(round(options.column_share * n_columns), _FEWEST_COLUMNS))
    space = _workspace(len(labels), n_slots, options.leaves)
    moves = np.empty((options.leaves * MOST_CATEGORIES_MOVED, 5), np.int32)
    all_moves, all_values, leaves = [moves[:0]], [], np.empty(_ROWS_A_BLOCK, np.uint8)
    probabilities, importances = np.empty_like(scores), np.empty(len(labels))
    best_loss, best_round = np.inf, 0
    truths = (held_labels if n_outputs > 1 else 0) * len(labels) + held_out

    for done in range(options.rounds + 1):
        checkpoint()
        _to_probabilities(scores, probabilities)
        of_truth = probabilities.take(truths)
        of_truth = of_truth if n_outputs > 1 else np.abs(of_truth + (held_labels - 1))
        loss = -held_weights @ np.log(of_truth + 1e-15)
        if loss <= best_loss - _LEAST_IMPROVEMENT * len(held_out):
            best_loss, best_round = loss, done
        if done <= _OVERRUN * best_round:
            kept, kept_scores = done, scores.take(held_out, axis=1)
        if done == options.rounds or done - best_round >= options.patience:
            break
        draws = random.random((n_outputs, n_columns + 1))
        features = np.sort(draws[:, 1:].argsort(axis=1)[:, :n_slots], axis=1)
        for output in range(n_outputs):
            space.features[:] = features[output]
            label = output + (n_outputs == 1)
            n_rows, unit = _draw_rows(
                probabilities[output], labels, label, fit_weights, n_drawn, draws[output, 0],
                importances, space.rows[0], space.packed,
            )  # fmt: skip
            values = np.zeros((1, options.leaves))
            n_moves = grow_tree(
                table, space, n_rows, unit, options.l2, options.fewest_rows, moves, values[0]
            )
            values *= options.learning_rate
            starts = np.array([0, n_moves], np.int64)
            add_trees(table.columns, moves, starts, values, leaves, scores[output : output + 1])
            all_moves.append(moves[:n_moves].copy())
            all_values.append(values)

    all_moves, all_values = all_moves[: kept * n_outputs + 1], all_values[: kept * n_outputs]
    starts = np.cumsum([len(own) for own in all_moves], dtype=np.int64)
    values = np.array(all_values).reshape(-1, options.leaves)
    return Booster(base, np.concatenate(all_moves), starts, values), _as_logits(kept_scores)


def _workspace(n_rows: int, n_slots: int, n_leaves: int) -> TreeWorkspace:
    return TreeWorkspace(
        features=np.zeros(n_slots, np.int64),
        rows=np.zeros((2, n_rows + 1), np.uint32),
        packed=np.zeros(n_rows, np.int64),
        histograms=np.zeros((n_leaves, n_slots * HISTOGRAM_STRIDE), np.int64),
        leaves=np.zeros((n_leaves, LEAF_FIELDS), np.int64),
        gains=np.zeros(n_leaves),
        ranked=np.zeros((n_leaves + 1, 256), np.int64),
        keys=np.zeros(256),
    )


def _as_logits(scores: Floats) -> Floats:
    return scores if len(scores) > 1 else np.concatenate([-scores / 2, scores / 2])


def _to_probabilities(scores: Floats, probabilities: Floats) -> None:
    np.exp(np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE, out=probabilities), out=probabilities)
    probabilities /= probabilities.sum(axis=0) if len(scores) > 1 else probabilities + 1


@kernel
def _draw_rows(
    probabilities: Floats,
    labels: Ints,
    label: int,
    weights: Floats,
    n_drawn: float,
    start: float,
    importances: Floats,
    rows: Array,
    packed: Ints,
) -> tuple[int, float]:
    """Importance sampling of about `n_drawn` rows, by the size of their gradient and Hessian.

    Rows that are already predicted well are seldom drawn, and count for more when they are, so the
    sums stay unbiased. The draw is systematic, from `start` in [0, 1). Fills `rows`, and `packed`
    for those rows. Returns their number, and what a gradient of 1 is as packed.
    """
    total = 1e-300
    for row in range(weights.size):
        p = probabilities[row]
        importances[row] = weights[row] * (
            abs(p - (labels[row] == label)) + p * (1 - p) + _LEAST_IMPORTANCE
        )
        total += importances[row]
    rate, unit, count = n_drawn / total, _PACKED_TOTAL / total, 0
    position = np.int64(start * 2**HALF)
    for row in range(weights.size):
        position += np.int64(min(importances[row] * rate, 1.0) * 2**HALF)
        rows[np.uint64(count)] = row
        count += position >> HALF
        position &= 2**HALF - 1
    for at in range(count):
        row = rows[at]
        p, weight = probabilities[row], unit * weights[row] / min(importances[row] * rate, 1.0)
        gradient, hessian = weight * (p - (labels[row] == label)), weight * p * (1 - p)
        packed[row] = (np.int64(np.floor(gradient + 0.5)) << HALF) + np.int64(hessian + 0.5)
    return count, unit
