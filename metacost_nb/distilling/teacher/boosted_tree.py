"""One regression tree of the booster: grown leaf by leaf from histograms, and applied to rows.

A row's gradient and Hessian are rounded to whole numbers and packed into one int64, the gradient
in the high half. One addition then sums both, and histogram subtraction is exact.

A tree is stored as *moves*. Every row starts in leaf 0, and a move (leaf, new leaf, column, low,
span) sends the rows of one leaf to another if (bin - low) mod 256 <= span. Whole columns can be
put through a move in vector instructions, which is several times quicker than walking a tree.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.distilling.sample import BinnedTable
from metacost_nb.runtime.jit import helper, kernel

HALF = 32  # bits
LOW_HALF = 2**HALF - 1
# A little over 256 bins, so that the columns' histograms do not compete for the same cache sets.
HISTOGRAM_STRIDE = 264
# A split on categories moves at most this many, as in LightGBM.
MOST_CATEGORIES_MOVED = 32
# Added to a category's Hessian when categories are ranked, so that rare ones rank near the middle.
_CATEGORY_SMOOTHING = 3.0
# The fields of a leaf's record.
_START, _END, _SUM, _SLOT, _LOW, _SPAN = range(6)
LEAF_FIELDS = 6


class TreeWorkspace(NamedTuple):
    features: Ints  # the columns that this tree may split; a slot is a place in this array
    drawn: Array  # uint32: the rows of the table that this tree learns from
    packed: Ints  # the gradient and Hessian of each
    bins: Array  # drawn rows x slots: their bins, gathered so that they stay in the cache
    places: Array  # 2 x drawn rows, uint32: places in those, grouped by leaf; and room to partition
    histograms: Ints  # leaves x (slots * HISTOGRAM_STRIDE): the sum of `packed` in each bin
    leaves: Ints  # leaves x LEAF_FIELDS: its range of `places`, its sum, and its best split
    gains: Floats  # of each leaf's best split
    ranked: Ints  # (leaves + 1) x 256: the categories of each leaf's best split, and room to rank
    keys: Floats  # 256: what categories are ranked by


@kernel
def grow_tree(
    table: BinnedTable,
    space: TreeWorkspace,
    n_rows: int,
    unit: float,
    l2: float,
    fewest_rows: float,
    moves: Array,
    values: Floats,
) -> int:
    """Best-first growth on the first `n_rows` of `space.drawn`. Returns the number of moves.

    `unit` is a gradient or Hessian of 1 as packed. Writes `moves` (n x 5) and each leaf's Newton
    step to `values`. Only the smaller side of a split is counted; the larger side's histogram is
    its parent's less that.
    """
    leaves, histograms, bins = space.leaves, space.histograms, space.bins
    rows, spare = space.places[0], space.places[1]
    for at in range(n_rows):
        rows[at], source = at, table.bins[space.drawn[at]]
        for slot in range(space.features.size):
            bins[at, slot] = source[np.uint64(space.features[slot])]
    leaves[0, _START], leaves[0, _END] = 0, n_rows
    n_moves, old, new = 0, 0, 0
    while True:
        is_old_smaller = 2 * leaves[new, _START] < leaves[old, _START] + leaves[new, _END]
        smaller = old if is_old_smaller else new
        own_rows = rows[leaves[smaller, _START] : leaves[smaller, _END]]
        total = _count_bins(bins, own_rows, space.packed, histograms[new])
        leaves[new, _SUM] = total
        if new:
            parent, counted = histograms[old], histograms[new]
            for at in range(parent.size):
                small, large = counted[at], parent[at] - counted[at]
                parent[at], counted[at] = (small, large) if is_old_smaller else (large, small)
            rest = leaves[old, _SUM] - total
            leaves[old, _SUM], leaves[new, _SUM] = (
                (total, rest) if is_old_smaller else (rest, total)
            )
        for side in range(2 if new else 1):
            leaf = new if side else old
            total = leaves[leaf, _SUM]
            values[leaf] = -(total >> HALF) / ((total & LOW_HALF) + l2 * unit)
            if new + 1 < values.size:
                _find_split(table, space, leaf, unit, l2, fewest_rows)

        old, new = 0, new + 1
        for leaf in range(new):
            old = leaf if space.gains[leaf] > space.gains[old] else old
        if new == values.size or space.gains[old] <= 0:
            return n_moves

        slot, low, span = leaves[old, _SLOT], leaves[old, _LOW], leaves[old, _SPAN]
        is_moved = space.ranked[values.size]
        for b in range(256):
            is_moved[b] = low >= 0 and (b - low) & 255 <= span
        for at in range(1 if low >= 0 else span):
            move = moves[n_moves]
            move[0], move[1], move[2] = old, new, space.features[slot]
            move[3], move[4] = (low, span) if low >= 0 else (space.ranked[old, at], 0)
            is_moved[move[3]] = 1
            n_moves += 1
        own_rows, n_kept = rows[leaves[old, _START] : leaves[old, _END]], 0
        for at in range(own_rows.size):
            row = own_rows[at]
            own_rows[np.uint64(n_kept)] = spare[np.uint64(at - n_kept)] = row
            n_kept += 1 - is_moved[bins[row, np.uint64(slot)]]
        moved = own_rows[n_kept:]
        for at in range(moved.size):
            moved[at] = spare[at]
        leaves[new, _END] = leaves[old, _END]
        leaves[new, _START] = leaves[old, _END] = leaves[old, _START] + n_kept


@helper
def _count_bins(bins: Array, rows: Array, packed: Ints, histogram: Ints) -> int:
    """Fill the histogram from these rows, and return their sum."""
    for at in range(histogram.size):
        histogram[at] = 0
    total = 0
    for at in range(rows.size):
        row = rows[at]
        pair, own = packed[row], bins[row]
        total += pair
        for slot in range(own.size):
            histogram[np.uint64(slot * HISTOGRAM_STRIDE + np.int64(own[slot]))] += pair
    return total


@helper
def _find_split(
    table: BinnedTable, space: TreeWorkspace, leaf: int, unit: float, l2: float, fewest_rows: float
) -> None:
    """Record the leaf's split of highest second-order gain, G_l^2 / H_l + G_r^2 / H_r - G^2 / H.

    Each column is scanned from both ends if that can differ. Numbers are scanned in order, with the
    missing values on one side and then the other; categories in the order of their G / H (Fisher
    1958). A split on categories has a low of -1, and its span counts them.
    """
    record, ranked, keys = space.leaves[leaf], space.ranked[space.gains.size], space.keys
    total, ridge, n_rows = record[_SUM], l2 * unit, record[_END] - record[_START]
    gradient, hessian = float(total >> HALF), float(total & LOW_HALF)
    unsplit = highest = gradient * gradient / (hessian + ridge)
    least = max(hessian * fewest_rows / max(n_rows, 1), 1.0)  # rows are reckoned by their Hessians
    for slot in range(space.features.size if n_rows >= 2 * fewest_rows else 0):
        feature = space.features[slot]
        first = slot * HISTOGRAM_STRIDE
        sums = space.histograms[leaf, first : first + table.n_bins[feature] + 1]
        is_unordered, n_ranked = table.is_unordered[feature], 0
        for b in range(sums.size if is_unordered else 0):
            if sums[b] & LOW_HALF >= least / 2:
                key = (sums[b] >> HALF) / ((sums[b] & LOW_HALF) + _CATEGORY_SMOOTHING * unit)
                at = n_ranked
                while at and keys[at - 1] > key:
                    keys[at], ranked[at] = keys[at - 1], ranked[at - 1]
                    at -= 1
                keys[at], ranked[at] = key, b
                n_ranked += 1
        for side in range(2 if is_unordered or sums[0] else 1):
            moved, last = 0, -1
            for at in range(
                min((n_ranked + 1) // 2, MOST_CATEGORIES_MOVED)
                if is_unordered
                else sums.size - side
            ):
                b = ranked[n_ranked - 1 - at if side else at] if is_unordered else at + side
                moved += sums[np.uint64(b)]
                g, h = float(moved >> HALF), float(moved & LOW_HALF)
                h_left, h_right = h + ridge, hessian - h + ridge
                # The two fractions over one denominator, which spares a division for each bin.
                score = g * g * h_right + (gradient - g) * (gradient - g) * h_left
                if score > highest * h_left * h_right and min(h, hessian - h) >= least:
                    highest, last = score / (h_left * h_right), at
            if last >= 0:
                record[_SLOT] = slot
                record[_LOW], record[_SPAN] = (-1, last + 1) if is_unordered else (side, last)
                for at in range(last + 1 if is_unordered else 0):
                    space.ranked[leaf, at] = ranked[n_ranked - 1 - at if side else at]
    space.gains[leaf] = highest - unsplit


@kernel
def add_trees(
    columns: Array, moves: Array, starts: Ints, values: Array, leaves: Array, scores: Array
) -> None:
    """Add to `scores` (outputs x rows, float32) the leaf values of trees, by output in turn.

    Tree t has moves[starts[t]:starts[t + 1]] and values[t]. `leaves` (uint8) is room for the leaf
    of each row of a block small enough to stay in the cache.
    """
    for first in range(0, scores.shape[1], leaves.size):
        last = min(first + leaves.size, scores.shape[1])
        for tree in range(values.shape[0]):
            for at in range(last - first):
                leaves[at] = 0
            for m in range(starts[tree], starts[tree + 1]):
                old, new = np.uint8(moves[m, 0]), np.uint8(moves[m, 1])
                low, span = np.int64(moves[m, 3]), np.uint8(moves[m, 4])
                column = columns[moves[m, 2], first:last]
                for at in range(column.size):
                    is_passing = np.uint8((np.int64(column[at]) - low) & 255) <= span
                    leaves[at] = new if is_passing & (leaves[at] == old) else leaves[at]
            own, by_leaf = scores[tree % scores.shape[0], first:last], values[tree]
            for at in range(own.size):
                own[at] += by_leaf[leaves[at]]
