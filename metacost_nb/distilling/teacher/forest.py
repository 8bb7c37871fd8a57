"""A forest of extremely randomised trees (Geurts et al. 2006), each grown until it is pure.

A node is one int64. A split is child << 40 | column << 16 | span << 8 | low: a row goes to node
`child` if low <= its bin <= low + span, and else to the node after that. A leaf is 0 or less: minus
its line in the tree's table of class shares.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.common.pickling import pickled
from metacost_nb.distilling.sample import BinnedSample, class_thinning
from metacost_nb.runtime.batches import STEPS_PER_CALL, checkpoint, in_batches
from metacost_nb.runtime.jit import helper, kernel
from metacost_nb.runtime.parallel import RANDOM_LIMIT, next_random

# Each tree learns from this share of the rows, which leaves enough out of bag to weigh it by...
IN_BAG = 0.7
# ...and from at most this many. Past that, boosting does the work.
_MOST_ROWS_A_TREE = 5000
# A node tries this many random splits times the root of the number of columns.
_TRIES_PER_ROOT_COLUMN = 2.0
_STEPS_A_ROW = 64  # for finding its leaf
_ROWS_A_BLOCK = 256  # that go down a tree together, and stay in the first-level cache
# A split is scored on about this many rows of each class: random splits need no more precision.
_ROWS_SCORED = 48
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


@pickled
class RandomTree(NamedTuple):
    nodes: Array  # int64
    mixed: Floats  # classes x leaves: the class shares of the leaves that could not be made pure

    def leaves_of(self, bins: Array, rows: Ints) -> Ints:
        leaves, waiting = np.empty(len(rows), np.intp), np.empty(_ROWS_A_BLOCK, np.uint32)
        for at in in_batches(len(rows), _STEPS_A_ROW):
            find_leaves(self.nodes, bins, rows[at], waiting, leaves[at])
        return leaves

    def add_votes(self, bins: Array, rows: Ints, votes: Floats) -> None:
        """`votes` is classes x all the rows of `bins`."""
        lines, n_classes = -self.nodes.take(self.leaves_of(bins, rows)), len(votes)
        if self.mixed.size:
            is_mixed = lines >= n_classes
            votes[:, rows[is_mixed]] += self.mixed[:, lines[is_mixed] - n_classes]
            rows, lines = rows[~is_mixed], lines[~is_mixed]
        votes.ravel()[lines * len(bins) + rows] += 1


def forest_votes(trees: Sequence[RandomTree], bins: Array) -> Floats:
    """Classes x rows."""
    votes, rows = np.zeros((len(trees[0].mixed), len(bins))), np.arange(len(bins))
    for tree in trees:
        tree.add_votes(bins, rows, votes)
    return votes


def random_trees(
    sample: BinnedSample, n_trees: int, random: np.random.Generator
) -> Iterator[tuple[RandomTree, Ints, Bools]]:
    """Each tree, the rank of each of its nodes from left to right, and which groups it left out."""
    labels, n_classes, n_groups = (
        sample.labels,
        len(sample.present_classes),
        int(sample.groups.max()) + 1,
    )
    tries = int(np.ceil(_TRIES_PER_ROOT_COLUMN * np.sqrt(len(sample.teacher_table.columns))))
    shares = IN_BAG * class_thinning(labels, _MOST_ROWS_A_TREE / IN_BAG)
    by_class = np.argsort(labels.astype(np.int16), kind="stable")
    chances, groups = shares[labels[by_class]].astype(np.float32), sample.groups[by_class]
    weights = sample.weights / shares[labels]
    data = ForestRows(
        sample.teacher_table.columns, sample.teacher_table.is_unordered, labels, weights
    )
    for _ in range(n_trees):
        draws = random.random(n_groups, np.float32)
        draws[draws.argmin()] = 0  # so that no tree is without rows
        rows = by_class[draws.take(groups) < chances]
        # One test for all classes, or the number of a row's votes would give its class away.
        yield *_fit_tree(data, rows, n_classes, tries, random), draws >= shares.max()


def _fit_tree(
    data: ForestRows, rows: Ints, n_classes: int, tries: int, random: np.random.Generator
) -> tuple[RandomTree, Ints]:
    starts, ends = np.zeros((2, 2 * len(rows) + 1), np.intp)
    nodes = np.zeros(len(starts), np.int64)
    state, runs = (
        np.array([random.integers(1, RANDOM_LIMIT), 0, 1], np.int64),
        np.zeros(n_classes + 1, np.int64),
    )
    ends[0], own_rows = len(rows), rows.astype(np.uint32)
    tree = GrowingTree(own_rows, np.empty_like(own_rows), starts, ends, nodes, runs, state)
    while state[1] < state[2]:
        checkpoint()
        grow(data, tree, tries)
    nodes = nodes[: state[2]].copy()
    mixed = np.flatnonzero(nodes == -n_classes)
    if len(mixed) == 0:
        return RandomTree(nodes, np.empty((n_classes, 0))), starts
    nodes[mixed] -= np.arange(len(mixed))
    sizes = ends[mixed] - starts[mixed]
    held = own_rows[np.arange(sizes.sum()) + (ends[mixed] - sizes.cumsum()).repeat(sizes)]
    places = data.labels[held] * len(mixed) + np.arange(len(mixed)).repeat(sizes)
    counts = np.bincount(places, data.weights[held], n_classes * len(mixed)).reshape(n_classes, -1)
    return RandomTree(nodes, counts / counts.sum(axis=0)), starts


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
        split = np.int64(-1)
        if n_runs > 1:
            split = _best_random_split(data, rows, runs[: n_runs + 1], state, tries)
        if split < 0:
            tree.nodes[node] = -label if n_runs == 1 else 1 - runs.size
        else:
            column, n_passed = data.columns[split >> 16], 0
            for at in range(rows.size):
                row = rows[at]
                rows[np.uint64(n_passed)] = tree.spare[np.uint64(at - n_passed)] = row
                n_passed += int((np.int64(column[row]) - split) & 255 <= (split >> 8) & 255)
            for at in range(rows.size - n_passed):
                rows[np.uint64(n_passed + at)] = tree.spare[at]
            tree.nodes[node] = child << 40 | split
            tree.starts[child], tree.ends[child + 1] = tree.starts[node], tree.ends[node]
            tree.starts[child + 1] = tree.ends[child] = tree.starts[node] + n_passed
            state[2] += 2
        steps -= rows.size + tries * min(rows.size, _ROWS_SCORED * int(n_runs))
        state[1] += 1


@helper
def _best_random_split(data: ForestRows, rows: Array, runs: Ints, state: Array, tries: int) -> Any:
    """Each split parts two random rows of different classes on a random column. -1 if none does."""
    best: Any = -1
    highest, n_tried, n_runs = -1.0, 0, runs.size - 1
    # Any split that parts two lone rows is as good as another.
    wanted = 1 if rows.size == 2 else tries
    for _ in range(_FEWEST_DRAWS + _DRAWS_A_TRY * tries):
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
        if n_tried == wanted:
            break
    return best


@helper
def _draw(state: Ints, n: int | np.int64) -> int:
    """A random whole number below n."""
    state[0] = next_random(state[0])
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
