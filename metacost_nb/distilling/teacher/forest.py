"""A forest of extremely randomised trees, with out-of-bag votes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.common.pickling import pickled
from metacost_nb.distilling.sample import BinnedSample, class_thinning
from metacost_nb.distilling.teacher.random_tree import ForestRows, GrowingTree, find_leaves, grow
from metacost_nb.runtime.batches import checkpoint, in_batches

# Each tree learns from this share of the rows, which leaves enough out of bag to weigh it by...
IN_BAG = 0.7
# ...and from at most this many. Past that, boosting does the work.
_MOST_ROWS_A_TREE = 5000
# A node tries this many random splits times the root of the number of columns.
_TRIES_PER_ROOT_COLUMN = 2.0
_STEPS_A_ROW = 64  # for finding its leaf
_ROWS_A_BLOCK = 256  # that go down a tree together, and stay in the first-level cache


@pickled
class RandomTree(NamedTuple):
    nodes: Ints  # as random_tree.py describes
    mixed: Floats  # classes x leaves: the class shares of the leaves that could not be made pure

    def leaves_of(self, bins: Array, rows: Ints) -> Ints:
        leaves, waiting = np.empty(len(rows), np.int64), np.empty(_ROWS_A_BLOCK, np.uint32)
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
    votes, rows = np.zeros((len(trees[0].mixed), len(bins))), np.arange(len(bins), dtype=np.int64)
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
    tries = int(np.ceil(_TRIES_PER_ROOT_COLUMN * np.sqrt(len(sample.table.columns))))
    shares = IN_BAG * class_thinning(labels, _MOST_ROWS_A_TREE / IN_BAG)
    by_class = np.argsort(labels.astype(np.int16), kind="stable")
    chances, groups = shares[labels[by_class]].astype(np.float32), sample.groups[by_class]
    weights = sample.weights / shares[labels]
    data = ForestRows(sample.table.columns, sample.table.is_unordered, labels, weights)
    for _ in range(n_trees):
        draws = random.random(n_groups, np.float32)
        draws[draws.argmin()] = 0  # so that no tree is without rows
        rows = by_class[draws.take(groups) < chances]
        # One test for all classes, or the number of a row's votes would give its class away.
        yield *_fit_tree(data, rows, n_classes, tries, random), draws >= shares.max()


def _fit_tree(
    data: ForestRows, rows: Ints, n_classes: int, tries: int, random: np.random.Generator
) -> tuple[RandomTree, Ints]:
    starts, ends, nodes = np.zeros((3, 2 * len(rows) + 1), np.int64)
    state, runs = np.array([random.integers(1, 2**31 - 1), 0, 1]), np.zeros(n_classes + 1, np.int64)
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
