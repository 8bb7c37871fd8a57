"""One extremely randomised tree (Geurts et al. 2006) over binned columns, grown until it is pure.

A node is one int64. A split is child << 40 | column << 16 | span << 8 | low: a row goes to node
`child` if low <= its bin <= low + span, and else to the node after that. A leaf is 0 or less: minus
its line in the tree's table of class shares.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.runtime.batches import STEPS_PER_CALL
from metacost_nb.runtime.jit import helper, kernel

# A split is scored on about this many rows of each class: random splits need no more precision.
_ROWS_SCORED = 48
# Park and Miller's generator, whose products fit 63 bits.
_MULTIPLIER, _MODULUS = 48271, 2**31 - 1
# Two rows may agree on the column drawn. A node gives up after this many draws, and this many
# more for each split that it should try.
_FEWEST_DRAWS, _DRAWS_A_TRY = 32, 4


class ForestRows(NamedTuple):
    columns: Array  # columns x rows, uint8
    is_unordered: Bools
    labels: Ints
    weights: Floats


class GrowingTree(NamedTuple):
    """Node i holds rows[starts[i]:ends[i]], which stay sorted by class."""

    rows: Array  # uint32
    spare: Array  # room to partition `rows`
    starts: Ints
    ends: Ints
    nodes: Ints  # a leaf is minus its class if it is pure, and else minus the number of classes
    runs: Ints  # classes + 1: where each class begins in the node at hand
    state: Ints  # the random seed, the next node to split, and the number of nodes


@kernel
def grow(data: ForestRows, tree: GrowingTree, tries: int) -> None:
    """Split nodes, breadth first, by the best of `tries` random splits. Call again until done."""
    state, runs, steps = tree.state, tree.runs, STEPS_PER_CALL
    while state[1] < state[2] and steps > 0:
        node, child = state[1], state[2]
        rows = tree.rows[tree.starts[node] : tree.ends[node]]
        n_runs, label = np.int64(0), -1
        for at in range(rows.size):
            runs[n_runs] = at
            n_runs += data.labels[rows[at]] != label
            label = data.labels[rows[at]]
        runs[n_runs] = rows.size
        best: Any = -1
        highest, n_tried = -1.0, 0
        for _ in range(_FEWEST_DRAWS + _DRAWS_A_TRY * tries if n_runs > 1 else 0):
            # The split parts two random rows of different classes on a random column.
            one, other = _draw(state, n_runs), _draw(state, n_runs - 1)
            other += other >= one
            feature = _draw(state, data.columns.shape[0])
            column = data.columns[feature]
            a = np.int64(column[rows[runs[one] + _draw(state, runs[one + 1] - runs[one])]])
            b = np.int64(column[rows[runs[other] + _draw(state, runs[other + 1] - runs[other])]])
            if a == b:
                continue
            low, span = a * data.is_unordered[feature], np.int64(0)
            if min(a, b) > 0 and not data.is_unordered[feature]:
                low = np.int64(_draw(state, np.int64(2)))  # missing values go either way
                span = min(a, b) + _draw(state, abs(a - b)) - low

            # Gini's purity, from every `step`th row of each class.
            left = right = left_squares = right_squares = 0.0
            for run in range(n_runs):
                own = rows[runs[run] : runs[run + 1]]
                step, at, passed, total = 1 + own.size // (2 * _ROWS_SCORED), 0, 0.0, 0.0
                while at < own.size:
                    row = own[np.uint64(at)]
                    passed += data.weights[row] * ((np.int64(column[row]) - low) & 255 <= span)
                    total += data.weights[row]
                    at += step
                scale = own.size * step / at
                passed, failed = passed * scale, (total - passed) * scale
                left, left_squares = left + passed, left_squares + passed * passed
                right, right_squares = right + failed, right_squares + failed * failed
            purity = left_squares / max(left, 1e-100) + right_squares / max(right, 1e-100)
            if purity > highest:
                best, highest = feature << 16 | span << 8 | low, purity
            n_tried += 1
            if n_tried == tries:
                break

        tree.nodes[node] = -label if n_runs == 1 else 1 - runs.size
        if best >= 0:
            column, n_passed = data.columns[best >> 16], 0
            for at in range(rows.size):
                row = rows[at]
                rows[np.uint64(n_passed)] = tree.spare[np.uint64(at - n_passed)] = row
                n_passed += int((np.int64(column[row]) - best) & 255 <= (best >> 8) & 255)
            for at in range(rows.size - n_passed):
                rows[np.uint64(n_passed + at)] = tree.spare[at]
            tree.nodes[node] = child << 40 | best
            tree.starts[child], tree.ends[child + 1] = tree.starts[node], tree.ends[node]
            tree.starts[child + 1] = tree.ends[child] = tree.starts[node] + n_passed
            state[2] += 2
        steps -= rows.size + n_tried * min(rows.size, _ROWS_SCORED * int(n_runs))
        state[1] += 1


@helper
def _draw(state: Ints, n: int | np.int64) -> int:
    """A random whole number below n."""
    state[0] = state[0] * _MULTIPLIER % _MODULUS
    return int(state[0] * n >> 31)


@kernel
def find_leaves(nodes: Ints, bins: Array, rows: Ints, waiting: Array, leaves: Ints) -> None:
    """The node that each of these rows of `bins` (rows x columns) ends in.

    A block of rows, as long as `waiting` (uint32), goes down a level at a time, so that no step
    waits on the one before.
    """
    for first in range(0, rows.size, waiting.size):
        block, reached = rows[first : first + waiting.size], leaves[first : first + waiting.size]
        for at in range(block.size):
            reached[at], waiting[at] = 0, at
        n_waiting = block.size if nodes[0] > 0 else 0
        while n_waiting:
            n_kept = 0
            for place in range(n_waiting):
                at = waiting[np.uint64(place)]
                split = nodes[np.uint64(reached[at])]
                own = np.int64(bins[np.uint64(block[at]), np.uint64((split >> 16) & 0xFFFFFF)])
                node = (split >> 40) + ((own - split) & 255 > (split >> 8) & 255)
                reached[at], waiting[np.uint64(n_kept)] = node, at
                n_kept += nodes[np.uint64(node)] > 0
            n_waiting = n_kept
