"""The paths that rules start from: every leaf's, or fewer if the tree is large.

Sizes are in weight, not rows, so that a weight of 3 still acts as three copies.
"""

from __future__ import annotations

import numpy as np

from metacost_nb.c45.information import WEIGHT_TOLERANCE
from metacost_nb.c45.nodes import GrownTree, TreeArrays, depths_of
from metacost_nb.c45.pruning.prune import prune
from metacost_nb.c45.rules.paths import LeafPaths
from metacost_nb.common.arrays import Bools
from metacost_nb.table.training import Sample, TrainingSet

# Release 8's steps take time in proportion to rows x the sum of the leaves' squared depths, and to
# the square of the number of leaves. Past either limit they take seconds, and the tree is large.
EXACT_WORK = 4e9
_MAX_EXACT_LEAVES = 4096
# Past both of these, a tree is also large if it is mostly noise: if pruning keeps so few leaves.
_SMALL_WEIGHT, _SMALL_TREE, _NOISE_KEEPS = 2000, 128, 1 / 8
# Pruning is blind to costs, so it can wipe out a rare class. Each keeps this many of its leaves.
_MIN_LEAVES_PER_CLASS = 4


def leaf_limit(weight: float, n_classes: int) -> int:
    """How many leaves of a large tree may give candidates. Each needs a bit for every row."""
    # 2**28 bits are 32 MB. Past 1,024 candidates, the search among them is the slower step.
    return int(max(min(2**28 / weight, 1024), 512, _MIN_LEAVES_PER_CLASS * n_classes))


def starting_paths(
    grown: GrownTree, training: TrainingSet, sample: Sample, confidence: float
) -> tuple[LeafPaths, bool]:
    """The paths, and whether the tree is large."""
    tree, paths = grown.arrays, LeafPaths(training.schema)
    weight, leaves = tree.nodes["weight"][0], _usable_leaves(tree)
    n_leaves = leaves.sum()
    work = weight * np.square(depths_of(tree.nodes)[leaves], dtype=np.float64).sum()
    is_large = work > EXACT_WORK or n_leaves > _MAX_EXACT_LEAVES
    if is_large or (weight > _SMALL_WEIGHT and n_leaves > _SMALL_TREE):
        pruned = prune(grown, training.matrix, sample, confidence)
        if is_large or _usable_leaves(pruned).sum() <= _NOISE_KEEPS * n_leaves:
            _add_heaviest(paths, tree, pruned, leaf_limit(weight, sample.n_possible))
            return paths, True
    paths.add(tree, leaves, tightest_only=False)
    return paths, False


def _add_heaviest(paths: LeafPaths, grown: TreeArrays, pruned: TreeArrays, limit: int) -> None:
    """The pruned tree's heaviest leaves, and the grown tree's for a class that is left short."""
    paths.add(pruned, _heaviest(pruned, _usable_leaves(pruned), limit), tightest_only=True)
    n_paths = np.bincount(paths.labels, minlength=grown.counts.shape[1])
    is_short = n_paths < _MIN_LEAVES_PER_CLASS
    if room := min(_MIN_LEAVES_PER_CLASS * int(is_short.sum()), limit - len(paths.labels)):
        spare = _usable_leaves(grown) & is_short[grown.nodes["label"]]
        paths.add(grown, _heaviest(grown, spare, room), tightest_only=True)


def _usable_leaves(tree: TreeArrays) -> Bools:
    nodes = tree.nodes
    return np.asarray((nodes["n_children"] == 0) & (nodes["weight"] >= 1 - WEIGHT_TOLERANCE))


def _heaviest(tree: TreeArrays, leaves: Bools, limit: int) -> Bools:
    """At most `limit` of the leaves. The classes take turns, so that a rare one keeps its rules."""
    at = np.flatnonzero(leaves)
    at = at[np.lexsort((-tree.nodes["weight"][at].round(6), tree.nodes["label"][at]))]
    labels = tree.nodes["label"][at]
    turn = np.arange(len(at)) - np.searchsorted(labels, labels)
    chosen = np.zeros(len(leaves), bool)
    chosen[at[np.argsort(turn, kind="stable")[:limit]]] = True
    return chosen
