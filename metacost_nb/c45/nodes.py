"""A tree as flat arrays. Siblings are adjacent and come after their parent."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.rules.conditions import Condition, among
from metacost_nb.runtime.jit import helper, kernel
from metacost_nb.table.schema import Schema

if TYPE_CHECKING:
    from metacost_nb.table.training import Sample

NODE = np.dtype(
    [
        ("feature", np.int32),
        ("first_child", np.int32),
        ("n_children", np.int32),  # 0 marks a leaf
        ("label", np.int32),
        ("first_route", np.int32),
        ("n_routes", np.int32),  # 0 marks a threshold: branch 0 is x <= threshold
        ("threshold", np.float64),
        ("weight", np.float64),
    ]
)
# A test on categories lists them in rising order. Those that it leaves out take its last branch.
ROUTE = np.dtype([("category", np.int32), ("branch", np.int32)])
# A *case* is C4.5's word for a training row at a node. Its weight is only a fraction of the row's
# if a missing value sent the row down several branches. While growing, `local` is its class
# numbered among those present at the node, so that loops skip the absent ones.
CASE = np.dtype(
    [("weight", np.float64), ("row", np.uint32), ("label", np.uint16), ("local", np.uint16)]
)
NO_BRANCH = -1  # the branch of a missing value


class TreeArrays(NamedTuple):
    nodes: Array
    routes: Array
    counts: Floats  # nodes x classes: the weight of the training rows that reach each


class GrownTree(NamedTuple):
    """A tree as it was grown. If no row was split into fractions, it knows where each went."""

    nodes: Array
    routes: Array
    counts: Floats
    is_sampled: Bools  # the sample's `Ranks.bins_used_by`
    n_distinct: Ints  # the sample's values in each sorted column, with missing as one more
    is_plain: bool  # as the table's `Ranks` are
    cases: Array | None = None  # of CASE, leaf by leaf
    spans: Ints | None = None  # nodes x (start, stop): their cases; (0, 0) if they have none

    @property
    def arrays(self) -> TreeArrays:
        return TreeArrays(self.nodes, self.routes, self.counts)


def cases_of(sample: Sample, room: int) -> Array:
    """The sample's rows as CASE records, at the start of an array of length `room`."""
    cases = np.zeros(room, CASE)
    used = cases[: len(sample.rows)]
    used["row"] = sample.rows
    used["weight"] = sample.weights[sample.rows]
    used["label"] = sample.labels[sample.rows]
    return cases


@helper
def branch_of(node: Any, routes: Array | None, value: float) -> Any:
    """The branch that a value takes at a node, or NO_BRANCH. Categories go by binary search.

    `routes` may be None for a plain table (see `Ranks`), and then the rest is not compiled.
    """
    if routes is None:
        return np.int64(value > node["threshold"])
    if value != value:
        return NO_BRANCH
    if node["n_routes"] == 0:
        return np.int64(value > node["threshold"])
    category, low = int(value), int(node["first_route"])
    high = low + int(node["n_routes"])
    middle = min(low + category, high - 1)  # right at once if every category is listed
    while low < high:
        route = routes[middle]
        if route["category"] == category:
            return np.int64(route["branch"])
        if route["category"] < category:
            low = middle + 1
        else:
            high = middle
        middle = (low + high) >> 1
    return np.int64(node["n_children"]) - 1


def _ranges(starts: Array, lengths: Array) -> Ints:
    """The ranges [start, start + length), end to end."""
    ends = np.cumsum(lengths, dtype=np.intp)
    return np.repeat(starts - (ends - lengths), lengths) + np.arange(lengths.sum())


def parents_of(nodes: Array) -> Ints:
    """Each node's parent. The root is its own."""
    parents = np.zeros(len(nodes), np.intp)
    children = _ranges(nodes["first_child"], nodes["n_children"])
    parents[children] = np.repeat(np.arange(len(nodes)), nodes["n_children"])
    return parents


def depths_of(nodes: Array) -> Ints:
    """Each node's depth, or -1 if it has been cut off from the root."""
    depths = np.full(len(nodes), -1, np.intp)
    _fill_depths.sized(len(nodes))(nodes["first_child"].copy(), nodes["n_children"].copy(), depths)
    return depths


def reachable(nodes: Array) -> Ints:
    return np.flatnonzero(depths_of(nodes) >= 0)


def depth_first(nodes: Array) -> list[int]:
    """The nodes in the order in which they are printed: each is followed by its first branch."""
    first_child, n_children = nodes["first_child"].tolist(), nodes["n_children"].tolist()
    order, stack = [], [0]
    while stack:
        order.append(at := stack.pop())
        stack += reversed(range(first_child[at], first_child[at] + n_children[at]))
    return order


def compacted(tree: TreeArrays, kept: Ints) -> TreeArrays:
    """The tree with only the `reachable` nodes, and their routes."""
    nodes = tree.nodes.take(kept)
    is_inner = nodes["n_children"] > 0
    nodes["threshold"] = np.where(is_inner, nodes["threshold"], 0.0)
    for field in ("feature", "first_child", "n_routes"):
        nodes[field] *= is_inner
    places = np.zeros(len(tree.nodes), np.int32)
    places[kept] = np.arange(len(kept))
    nodes["first_child"] = places.take(nodes["first_child"])
    routes = tree.routes.take(_ranges(nodes["first_route"], nodes["n_routes"]))
    nodes["first_route"] = np.cumsum(nodes["n_routes"]) - nodes["n_routes"]
    return TreeArrays(nodes, routes, tree.counts.take(kept, axis=0))


@kernel
def _fill_depths(first_child: Array, n_children: Array, depths: Ints) -> None:
    """One forward sweep, since parents precede children. All three arrays are by node."""
    depths[0] = 0
    for at in range(depths.size):
        if depths[at] >= 0:
            for child in range(first_child[at], first_child[at] + n_children[at]):
                depths[child] = depths[at] + 1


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
