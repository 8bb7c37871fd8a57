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
_START, _END, _SUM, _SLOT = range(4)
LEAF_FIELDS = 4
# A column is scanned at about this many cuts, and then at every cut near the best of those.
_COARSE_CUTS = 33


class TreeWorkspace(NamedTuple):
    features: Ints  # the columns that this tree may split; a slot is a place in this array
    drawn: Array  # uint32: the rows of the table that this tree learns from
    packed: Array  # int64: the gradient and Hessian of each
    bins: Array  # drawn rows x slots: their bins, gathered so that they stay in the cache
    places: Array  # 2 x drawn rows, uint32: places in those, grouped by leaf; and room to partition
    histograms: Array  # leaves x (slots * HISTOGRAM_STRIDE), int64: the sum of `packed` in each bin
    leaves: Array  # leaves x LEAF_FIELDS, int64: its range of `places`, its sum, and its best split
    gains: Floats  # of each leaf's best split
    moved_bins: Array  # leaves x 256, uint8: whether that split moves each bin
    ranked: Array  # 256, int64: a column's bins in the order of a scan
    running: Array  # 256, int64: the running sum of that scan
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
    step to `values`.
    """
    leaves, bins, rows, spare = space.leaves, space.bins, space.places[0], space.places[1]
    for at in range(n_rows):
        rows[at], source = at, table.bins[space.drawn[at]]
        for slot in range(space.features.size):
            bins[at, slot] = source[np.uint64(space.features[slot])]
    leaves[0, _START], leaves[0, _END] = 0, n_rows
    n_moves, old, new = 0, np.int64(0), np.int64(0)
    while True:
        _fill_histograms(space, old, new)
        for leaf in old, new:
            total = leaves[leaf, _SUM]
            values[leaf] = -(total >> HALF) / ((total & LOW_HALF) + l2 * unit)
            if new + 1 < values.size:
                _find_split(table, space, leaf, unit, l2, fewest_rows)
            if old == new:  # the root has no sibling
                break

        old, new = np.int64(0), new + 1
        for other in range(new):
            if space.gains[other] > space.gains[old]:
                old = np.int64(other)
        if new == values.size or space.gains[old] <= 0:
            return n_moves

        # One move for each run of bins that the split takes.
        slot, is_moved = leaves[old, _SLOT], space.moved_bins[old]
        for b in range(256):
            if is_moved[b] and b > 0 and is_moved[b - 1]:
                moves[n_moves - 1, 4] += 1
            elif is_moved[b]:
                move = moves[n_moves]
                move[0], move[1], move[2], move[3], move[4] = old, new, space.features[slot], b, 0
                n_moves += 1
        own_rows, n_kept = rows[leaves[old, _START] : leaves[old, _END]], 0
        for at in range(own_rows.size):
            row = own_rows[at]
            own_rows[np.uint64(n_kept)] = spare[np.uint64(at - n_kept)] = row
            n_kept += is_moved[bins[row, np.uint64(slot)]] == 0
        moved = own_rows[n_kept:]
        for at in range(moved.size):
            moved[at] = spare[at]
        leaves[new, _END] = leaves[old, _END]
        leaves[new, _START] = leaves[old, _END] = leaves[old, _START] + n_kept


@helper
def _fill_histograms(space: TreeWorkspace, old: np.int64, new: np.int64) -> None:
    """For the root, or the two sides of a split, the larger by histogram subtraction."""
    leaves, parent, counted = space.leaves, space.histograms[old], space.histograms[new]
    is_old_smaller = 2 * leaves[new, _START] < leaves[old, _START] + leaves[new, _END]
    smaller, larger = (old, new) if is_old_smaller else (new, old)
    for at in range(counted.size):
        counted[at] = 0
    rows, total = space.places[0, leaves[smaller, _START] : leaves[smaller, _END]], 0
    for at in range(rows.size):
        pair, own = space.packed[rows[at]], space.bins[rows[at]]
        total += pair
        for slot in range(own.size):
            counted[np.uint64(slot * HISTOGRAM_STRIDE + np.int64(own[slot]))] += pair
    if old != new:
        leaves[larger, _SUM] = leaves[old, _SUM] - total
        for at in range(parent.size):
            small, large = counted[at], parent[at] - counted[at]
            parent[at], counted[at] = (small, large) if is_old_smaller else (large, small)
    leaves[smaller, _SUM] = total


@helper
def _find_split(
    table: BinnedTable,
    space: TreeWorkspace,
    leaf: np.int64,
    unit: float,
    l2: float,
    fewest_rows: float,
) -> None:
    """Record the leaf's split of highest second-order gain, G_l^2 / H_l + G_r^2 / H_r - G^2 / H.

    Numbers are scanned in order, with the missing values on one side and then the other. Categories
    are scanned from both ends in the order of their G / H (Fisher 1958).
    """
    record, running, ranked = space.leaves[leaf], space.running, space.ranked
    total, ridge, n_rows = record[_SUM], l2 * unit, record[_END] - record[_START]
    space.gains[leaf] = 0.0
    if n_rows < 2 * fewest_rows:
        return
    gradient, hessian = float(total >> HALF), float(total & LOW_HALF)
    unsplit = highest = gradient * gradient / (hessian + ridge)
    least = max(hessian * fewest_rows / n_rows, 1.0)  # rows are reckoned by their Hessians
    for slot in range(space.features.size):
        feature, first = space.features[slot], slot * HISTOGRAM_STRIDE
        sums = space.histograms[leaf, first : first + table.n_bins[feature] + 1]
        is_unordered, n_ranked = table.is_unordered[feature], 0
        if is_unordered:
            n_ranked = _rank_categories(
                sums, least / 2, _CATEGORY_SMOOTHING * unit, space.keys, ranked
            )
        for side in range(2):
            moved = 0
            if is_unordered:
                n_cuts = min((n_ranked + 1) // 2, MOST_CATEGORIES_MOVED)
                for at in range(n_cuts):
                    moved += sums[ranked[n_ranked - 1 - at if side else at]]
                    running[at] = moved
            elif side == 0 or sums[0] != 0:
                scanned = sums[side:]
                n_cuts = scanned.size
                for at in range(n_cuts):
                    moved += scanned[at]
                    running[at] = moved
            else:
                break
            cut, score = _best_cut(running[:n_cuts], total, ridge, least)
            if score > highest:
                highest, record[_SLOT], is_moved = score, slot, space.moved_bins[leaf]
                for b in range(256):
                    is_moved[b] = (side <= b) & (b <= side + cut) & (not is_unordered)
                if is_unordered:
                    for at in range(cut + 1):
                        is_moved[ranked[n_ranked - 1 - at if side else at]] = 1
    space.gains[leaf] = highest - unsplit


@helper
def _rank_categories(
    sums: Array, least: float, smoothing: float, keys: Floats, ranked: Array
) -> int:
    """Insertion sort of the bins whose Hessian is `least` or more. Returns their number."""
    n_ranked = 0
    for b in range(sums.size):
        if sums[b] & LOW_HALF >= least:
            key, at = (sums[b] >> HALF) / ((sums[b] & LOW_HALF) + smoothing), n_ranked
            while at and keys[at - 1] > key:
                keys[at], ranked[at] = keys[at - 1], ranked[at - 1]
                at -= 1
            keys[at], ranked[at] = key, b
            n_ranked += 1
    return n_ranked


@helper
def _best_cut(running: Array, total: int, ridge: float, least: float) -> tuple[int, float]:
    """The place in these running sums, and its score. A long scan goes coarse, and then fine."""
    gradient, hessian = float(total >> HALF), float(total & LOW_HALF)
    best, highest = 0, 0.0
    start, stop, stride = 0, running.size, 1 + running.size // _COARSE_CUTS
    while True:
        for at in range(start, stop, stride):
            moved = running[np.uint64(at)]
            g, h = float(moved >> HALF), float(moved & LOW_HALF)
            h_left, h_right = h + ridge, hessian - h + ridge
            # The two fractions over one denominator, which spares a division for each bin.
            score = g * g * h_right + (gradient - g) * (gradient - g) * h_left
            if score > highest * h_left * h_right and min(h, hessian - h) >= least:
                best, highest = at, score / (h_left * h_right)
        if stride == 1:
            return best, highest
        start, stop, stride = max(best - stride + 1, 0), min(best + stride, running.size), 1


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
