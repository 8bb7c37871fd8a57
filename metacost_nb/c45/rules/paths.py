"""A tree's leaves as lists of conditions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from metacost_nb.c45.branches import branch_conditions
from metacost_nb.c45.nodes import TreeArrays, parents_of
from metacost_nb.common.arrays import Array, Bools
from metacost_nb.rules.conditions import Condition, Rule
from metacost_nb.table.schema import Schema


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
