"""Many random trees, whose votes are counted as each is grown."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.distilling.teacher.random_tree import (
    Examples,
    Tree,
    add_votes,
    find_leaves,
    grow,
    tree_space,
)
from metacost_nb.runtime.batches import STEPS_PER_CALL, checkpoint, in_batches

IN_BAG = 0.7
# A tree's test has 24 bits for a node's number.
_MOST_ROWS_A_TREE = 2**21
_STEPS_A_ROW = 64


def trees(
    data: Examples, count: int, effort: float, random: np.random.Generator
) -> Iterator[tuple[Tree, Ints]]:
    """Each tree, good until the next is asked for, and the rows that it did not see.

    A node tries `effort` times as many tests as the root of the number of columns.
    """
    tries = int(np.ceil(effort * np.sqrt(len(data.columns))))
    n_rows = len(data.labels)
    n_seen = min(int(np.ceil(IN_BAG * n_rows)), _MOST_ROWS_A_TREE)
    tree = tree_space(n_seen, int(data.labels.max()) + 1)
    by_class = np.argsort(data.labels, kind="stable").astype(np.int64)
    for _ in range(count):
        is_seen = random.permutation(n_rows) < n_seen
        tree.rows[:], tree.end[0] = by_class[is_seen], n_seen
        tree.seed[0] = random.integers(1, 2**31 - 1)
        progress = np.array([0, 1], np.int64)
        while progress[0] < progress[1]:
            checkpoint()
            grow(data, tree, progress, tries, STEPS_PER_CALL)
        yield tree, by_class[~is_seen]


def leaves_of(tree: Tree, cells: Array, rows: Ints) -> Ints:
    leaves, waiting = np.empty(len(rows), np.int64), np.empty(256, np.uint32)
    for at in in_batches(len(rows), _STEPS_A_ROW):
        find_leaves(tree.tests, cells, rows[at], leaves[at], waiting)
    return leaves


def vote(data: Examples, tree: Tree, rows: Ints, leaves: Ints, votes: Floats) -> None:
    for at in in_batches(len(rows), _STEPS_A_ROW):
        add_votes(data, tree, rows[at], leaves[at], votes)
