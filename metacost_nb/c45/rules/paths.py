"""A tree's leaves as lists of conditions."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from metacost_nb.c45.conditions import Condition, branch_conditions
from metacost_nb.c45.nodes import Shape, parents_of
from metacost_nb.core.arrays import Bools
from metacost_nb.core.schema import Schema


class Rule(NamedTuple):
    conditions: tuple[Condition, ...]
    label: int
    error_rate: float = math.nan  # pessimistic


def leaf_rules(shape: Shape, schema: Schema, wanted: Bools, tightest_only: bool) -> list[Rule]:
    """A rule for each wanted leaf, in branch order.

    With `tightest_only`, a threshold gives way to a later one on its column in its direction.
    """
    needed, parents = wanted.copy(), parents_of(shape.nodes)
    for at in wanted.nonzero()[0]:
        while not needed[at := parents[at]]:
            needed[at] = True

    rules = []
    stack: list[tuple[int, dict[Any, Condition]]] = [(0, {})]
    while stack:
        at, path = stack.pop()
        node = shape.nodes[at].item()
        _, first_child, n_children, label, _, n_routes, _, _ = node
        if n_children == 0 and path:
            rules.append(Rule(tuple(path.values()), label))
        conditions = branch_conditions(node, shape.routes, schema)
        for branch in reversed(range(n_children)):
            if needed[child := first_child + branch]:
                condition = conditions[branch]
                key = (condition.feature, branch) if tightest_only and not n_routes else at
                longer = path.copy()
                longer.pop(key, None)
                longer[key] = condition
                stack.append((child, longer))
    return rules
