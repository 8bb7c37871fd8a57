"""The paths that rules start from: every leaf's, or fewer if the tree is large.

Sizes are in weight, not rows, so that a weight of 3 still acts as three copies.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.c45.measures import WEIGHT_TOLERANCE
from metacost_nb.c45.nodes import GrownTree, TreeArrays, branch_conditions, depths_of, parents_of
from metacost_nb.c45.pruning import prune
from metacost_nb.common.arrays import Array, Bools
from metacost_nb.rules.conditions import Condition, Rule
from metacost_nb.table.schema import Schema
from metacost_nb.table.training import Sample, TrainingSet

# Release 8's steps take time in proportion to rows x the sum of the leaves' squared depths, and to
# the square of the number of leaves. Past either limit they take seconds, and the tree is large.
EXACT_WORK = 4e9
_MAX_EXACT_LEAVES = 4096
# Past both of these, a tree is also large if it is mostly noise: if pruning keeps so few leaves.
_SMALL_WEIGHT, _SMALL_TREE, _NOISE_KEEPS = 2000, 128, 1 / 8
# Pruning is blind to costs, so it can wipe out a rare class. Each keeps this many of its leaves.
_MIN_LEAVES_PER_CLASS = 4


class LeafPaths:
    """Paths from a root to its leaves, each with its leaf's class.

    A path is a tuple of positions in `conditions`, which holds each distinct condition once. Whole
    numbers are far cheaper than conditions to copy, compare and hand to a kernel.
    """

    def __init__(self, schema: Schema) -> None:
        self.conditions: list[Condition] = []
        self.paths: list[tuple[int, ...]] = []
        self.labels: list[int] = []
        self._schema = schema
        self._positions: dict[Condition, int] = {}
        self._branches: dict[tuple[int, float | bytes], list[int]] = {}

    def add(self, tree: TreeArrays, wanted: Bools, tightest_only: bool) -> None:
        """Add the paths of the wanted leaves, in branch order.

        With `tightest_only`, a condition gives way to a later one that implies it.
        """
        needed, parents = wanted.tolist(), parents_of(tree.nodes).tolist()
        for at in wanted.nonzero()[0].tolist():
            while not needed[at := parents[at]]:
                needed[at] = True

        stack: list[tuple[int, tuple[int, ...]]] = [(0, ())]
        while stack:
            at, path = stack.pop()
            node = tree.nodes.item(at)
            feature, first_child, n_children, label = node[:4]
            if n_children == 0:
                if path:
                    self.paths.append(path)
                    self.labels.append(label)
                continue
            branches, known = self._branches_of(node, tree.routes), self.conditions
            rivals = [c for c in path if known[c].feature == feature] if tightest_only else ()
            for branch in range(n_children - 1, -1, -1):
                if needed[first_child + branch]:
                    new, kept = branches[branch], path
                    for old in rivals:
                        if _implies(known[new], known[old]):
                            place = kept.index(old)
                            kept = kept[:place] + kept[place + 1 :]
                    stack.append((first_child + branch, (*kept, new)))

    def conditions_of(self, path: Sequence[int]) -> tuple[Condition, ...]:
        return tuple(map(self.conditions.__getitem__, path))

    def rules(self) -> list[Rule]:
        return list(map(Rule, map(self.conditions_of, self.paths), self.labels))

    def _branches_of(self, node: Any, routes: Array) -> list[int]:
        feature, _, _, _, first, n_routes, threshold, _ = node
        test = feature, routes[first : first + n_routes].tobytes() if n_routes else threshold
        if (branches := self._branches.get(test)) is None:
            branches = self._branches[test] = []
            for condition in branch_conditions(node, routes, self._schema):
                branches.append(self._positions.setdefault(condition, len(self.conditions)))
                if branches[-1] == len(self.conditions):
                    self.conditions.append(condition)
        return branches


def _implies(new: Condition, old: Condition) -> bool:
    is_within = old.low <= new.low and new.high <= old.high
    return is_within and (not new.members or set(new.members) <= set(old.members))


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
