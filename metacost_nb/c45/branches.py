"""The branches of a tree's node as conditions."""

from __future__ import annotations

import math
from typing import Any

from metacost_nb.common.arrays import Array
from metacost_nb.rules.conditions import Condition, among
from metacost_nb.table.schema import Schema


def branch_conditions(node: Any, routes: Array, schema: Schema) -> list[Condition]:
    """The condition of each of a node's branches. `node` is a NODE record, or a tuple of one."""
    feature, _, n_children, _, first_route, n_routes, threshold, _ = node
    if n_children == 0:
        return []
    if n_routes == 0:
        return [Condition(feature, -math.inf, threshold), Condition(feature, threshold, math.inf)]
    members: list[list[int]] = [[] for _ in range(n_children)]
    branches = dict(routes[first_route : first_route + n_routes].tolist())
    for category in range(len(schema.categories[feature] or ())):
        members[branches.get(category, -1)].append(category)
    return [among(feature, categories) for categories in members]
