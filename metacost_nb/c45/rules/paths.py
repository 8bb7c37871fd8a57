"""A tree's leaves as lists of conditions."""

from __future__ import annotations

from collections.abc import Iterable

from metacost_nb.c45.branches import branch_conditions
from metacost_nb.c45.nodes import TreeArrays, parents_of
from metacost_nb.common.arrays import Bools
from metacost_nb.rules.conditions import Condition, Rule
from metacost_nb.table.schema import Schema


def leaf_rules(tree: TreeArrays, schema: Schema, wanted: Bools, tightest_only: bool) -> list[Rule]:
    """A rule for each wanted leaf, in branch order.

    With `tightest_only`, a condition gives way to a later one that implies it.
    """
    needed, parents = wanted.tolist(), parents_of(tree.nodes).tolist()
    for at in wanted.nonzero()[0].tolist():
        while not needed[at := parents[at]]:
            needed[at] = True

    rules = []
    stack: list[tuple[int, tuple[Condition, ...]]] = [(0, ())]
    while stack:
        at, path = stack.pop()
        feature, first_child, n_children, label, *_ = node = tree.nodes.item(at)
        if n_children == 0:
            rules += [Rule(path, label)] if path else []
            continue
        conditions = branch_conditions(node, tree.routes, schema)
        for branch in reversed(range(n_children)):
            if needed[first_child + branch]:
                new = conditions[branch]
                kept: Iterable[Condition] = path
                if tightest_only:
                    kept = [c for c in path if c.feature != feature or not _implies(new, c)]
                stack.append((first_child + branch, (*kept, new)))
    return rules


def _implies(new: Condition, old: Condition) -> bool:
    is_within = old.low <= new.low and new.high <= old.high
    return is_within and (not new.members or set(new.members) <= set(old.members))
