"""One randomised tree over binned cells: grown, asked about many rows, and thrown away."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.runtime.jit import helper, kernel

# A split is judged on about this many rows of each class.
_ROWS_JUDGED = 48
_MODULUS = 2**31 - 1
# How many draws of two rows that do not differ it takes to use up one try.
_DRAWS_A_TRY = 4
_LEAST_DRAWS = 32


class Examples(NamedTuple):
    columns: Array  # columns x rows
    is_category: Bools
    labels: Ints
    weights: Floats


class Tree(NamedTuple):
    """Node i holds rows[start[i]:end[i]], which stay sorted by class.

    Its test is packed as child << 40 | feature << 16 | span << 8 | low. A row goes to `child`
    if low <= its cell <= low + span, else to the node after. A leaf's test is 0.
    """

    rows: Array
    start: Ints
    end: Ints
    tests: Ints
    spare: Array
    runs: Ints  # where each class begins in the node at hand
    seed: Ints


def tree_space(n_rows: int, n_classes: int) -> Tree:
    start, end, tests = np.zeros((3, 2 * n_rows + 1), np.int64)
    rows, spare = np.zeros((2, n_rows), np.uint32)
    return Tree(rows, start, end, tests, spare, np.zeros(n_classes + 1, np.int64), np.ones(1, "i8"))


@helper
def _draw(seed: Ints, n: int | np.int64) -> int:
    seed[0] = seed[0] * 48271 % _MODULUS
    return int(seed[0] * n >> 31)


@helper
def _passes(cell: int, test: int) -> bool:
    return bool((np.int64(cell) - test) & 255 <= (test >> 8) & 255)


@helper
def _random_test(data: Examples, rows: Array, runs: Ints, seed: Ints) -> int:
    """A test that parts two rows of different classes, or -1 if they agree on the column drawn."""
    one = _draw(seed, runs.size - 1)
    other = _draw(seed, runs.size - 2)
    other += other >= one
    feature = _draw(seed, data.columns.shape[0])
    column = data.columns[feature]
    a = np.int64(column[rows[runs[one] + _draw(seed, runs[one + 1] - runs[one])]])
    b = np.int64(column[rows[runs[other] + _draw(seed, runs[other + 1] - runs[other])]])
    if a == b:
        return -1
    if data.is_category[feature] or min(a, b) == 0:
        return int(feature << 16 | (a if data.is_category[feature] else 0))
    low = _draw(seed, np.int64(2))  # gaps go either way
    return int(feature << 16 | (min(a, b) + _draw(seed, abs(a - b)) - low) << 8 | low)


@helper
def _purity(data: Examples, rows: Array, runs: Ints, test: int) -> float:
    """Gini's measure of the test: higher is better."""
    column = data.columns[test >> 16]
    left = right = left_squares = right_squares = 0.0
    for run in range(runs.size - 1):
        own = rows[runs[run] : runs[run + 1]]
        step = 1 + own.size // (2 * _ROWS_JUDGED) if own.size >= 2 * _ROWS_JUDGED else 1
        passed = total = 0.0
        at = 0
        while at < own.size:
            weight = data.weights[own[np.uint64(at)]]
            passed += weight * _passes(column[own[np.uint64(at)]], test)
            total += weight
            at += step
        scale = own.size * step / at
        passed, failed = passed * scale, (total - passed) * scale
        left, left_squares = left + passed, left_squares + passed * passed
        right, right_squares = right + failed, right_squares + failed * failed
    return left_squares / max(left, 1e-100) + right_squares / max(right, 1e-100)


@kernel
def grow(data: Examples, tree: Tree, progress: Ints, tries: int, steps: int) -> None:
    """Split nodes until they are pure or `steps` are spent. `progress` is (next node, nodes)."""
    node, n_nodes = progress[0], progress[1]
    while node < n_nodes and steps > 0:
        rows = tree.rows[tree.start[node] : tree.end[node]]
        n_runs, previous = 0, -1
        for at in range(rows.size):
            tree.runs[n_runs] = at
            n_runs += data.labels[rows[at]] != previous
            previous = data.labels[rows[at]]
        tree.runs[n_runs] = rows.size
        runs, best, highest = tree.runs[: n_runs + 1], -1, -1.0
        left_to_try = tries if n_runs > 1 else 0
        for _ in range(_LEAST_DRAWS + _DRAWS_A_TRY * tries):
            if left_to_try == 0:
                break
            test = _random_test(data, rows, runs, tree.seed)
            if test >= 0:
                left_to_try -= 1
                purity = _purity(data, rows, runs, test)
                if purity > highest:
                    best, highest = test, purity
        tree.tests[node] = 0
        if best >= 0:
            middle = tree.start[node] + _partition(data.columns[best >> 16], rows, best, tree.spare)
            tree.tests[node] = n_nodes << 40 | best
            tree.start[n_nodes], tree.end[n_nodes] = tree.start[node], middle
            tree.start[n_nodes + 1], tree.end[n_nodes + 1] = middle, tree.end[node]
            n_nodes += 2
        steps -= rows.size + tries * min(rows.size, _ROWS_JUDGED * n_runs)
        node += 1
    progress[0], progress[1] = node, n_nodes


@helper
def _partition(column: Array, rows: Array, test: int, spare: Array) -> int:
    """Move the rows that pass to the front, keeping the order of both parts, and count them."""
    n_passed = 0
    for at in range(rows.size):
        row = rows[at]
        rows[np.uint64(n_passed)] = spare[np.uint64(at - n_passed)] = row
        n_passed += _passes(column[row], test)
    for at in range(rows.size - n_passed):
        rows[n_passed + at] = spare[at]
    return n_passed


@kernel
def find_leaves(tests: Ints, cells: Array, rows: Ints, leaves: Ints, waiting: Array) -> None:
    """A block of rows goes down a level at a time, so that no step waits on the one before."""
    for first in range(0, rows.size, waiting.size):
        block, nodes = rows[first : first + waiting.size], leaves[first : first + waiting.size]
        for at in range(block.size):
            nodes[at], waiting[at] = 0, at
        n_waiting = block.size if tests[0] else 0
        while n_waiting:
            kept = 0
            for place in range(n_waiting):
                at = waiting[np.uint64(place)]
                test = tests[np.uint64(nodes[at])]
                cell = cells[np.uint64(block[at]), np.uint64((test >> 16) & 0xFFFFFF)]
                node = (test >> 40) + 1 - _passes(cell, test)
                nodes[at], waiting[np.uint64(kept)] = node, at
                kept += tests[np.uint64(node)] != 0
            n_waiting = kept


@kernel
def add_votes(data: Examples, tree: Tree, rows: Ints, leaves: Ints, votes: Floats) -> None:
    """Add to each row's votes the class shares of its leaf."""
    for at in range(rows.size):
        own = tree.rows[tree.start[leaves[at]] : tree.end[leaves[at]]]
        if data.labels[own[0]] == data.labels[own[own.size - 1]]:
            votes[rows[at], data.labels[own[0]]] += 1.0
            continue
        step, total = 1 + own.size // _ROWS_JUDGED, 0.0
        for place in range(at % step, own.size, step):
            total += data.weights[own[place]]
        for place in range(at % step, own.size, step):
            votes[rows[at], data.labels[own[place]]] += data.weights[own[place]] / total
