"""A condition on one column: what a branch asks of a row, and how that reads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.core.arrays import Array
from metacost_nb.core.schema import Schema
from metacost_nb.core.wording import bare, exact

# The form that kernels read. Members are listed only where the interval alone would not do.
CONDITION = np.dtype(
    [
        ("low", np.float64),
        ("high", np.float64),
        ("feature", np.int64),
        ("first_member", np.int32),
        ("n_members", np.int32),
    ]
)


class Condition(NamedTuple):
    """low < x <= high, and for a categorical column, x among the sorted `members` too.

    A missing value fails every condition.
    """

    feature: int
    low: float
    high: float
    members: tuple[int, ...] = ()


def among(feature: int, members: Sequence[int]) -> Condition:
    return Condition(feature, members[0] - 1.0, float(members[-1]), tuple(members))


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


def packed(conditions: Sequence[Condition]) -> tuple[Array, Array]:
    """The conditions as CONDITION records, and the members that those point to."""
    records, members = [], []  # type: ignore[var-annotated]
    for feature, low, high, categories in conditions:
        listed = categories if len(categories) < high - low else ()
        records.append((low, high, feature, len(members), len(listed)))
        members += listed
    return np.array(records, CONDITION), np.array(members, np.int64)


def condition_text(condition: Condition, schema: Schema) -> str:
    name, categories = bare(schema.names[condition.feature]), schema.categories[condition.feature]
    if categories is None:
        if condition.low == -math.inf:
            return f"{name} <= {exact(condition.high)}"
        if condition.high == math.inf:
            return f"{name} > {exact(condition.low)}"
        return f"{name} > {exact(condition.low)} and {name} <= {exact(condition.high)}"
    values = [exact(categories[member]) for member in condition.members]
    return f"{name} = {values[0]}" if len(values) == 1 else f"{name} in {{{', '.join(values)}}}"
