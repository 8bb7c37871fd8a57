"""Rows on their way down a fitted tree.

Every export must repeat the blend, in float64 and without fused multiply-add: where a value is
missing, a node's share of a class starts at 0 and adds, for each child with rows in turn,
`child's weight / node's weight * child's share`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from metacost_nb.c45.nodes import UNKNOWN, Shape, branch_of
from metacost_nb.core.arrays import Array, Floats, Ints, read_only
from metacost_nb.core.batches import in_batches
from metacost_nb.core.jit import helper, kernel

if TYPE_CHECKING:
    from metacost_nb.core.training import Sample

_TYPICAL_DEPTH = 10
# A node where a value was missing, and the child of it that is being visited.
_FORK = np.dtype([("node", np.int64), ("child", np.int64)])
_VISIT = np.dtype([("node", np.int64), ("share", np.float64)])


def descend(nodes: Array, routes: Array, matrix: Floats, rows: Ints) -> tuple[Ints, Ints]:
    """The node where each row stops, and which rows a missing value halted above a leaf."""
    rows, stops = read_only(rows), np.empty(len(rows), np.int64)
    run, n_halted = _descend.sized(len(rows) * _TYPICAL_DEPTH), 0
    for batch in in_batches(len(rows), _TYPICAL_DEPTH):
        n_halted += run(nodes, routes, matrix, rows[batch], stops[batch])
    return stops, np.flatnonzero((nodes["n_children"] > 0)[stops]) if n_halted else stops[:0]


def blend(shape: Shape, matrix: Floats, rows: Ints, starts: Ints) -> Floats:
    """For each row, the blend of the leaves' `shape.counts` below the node that halted it."""
    n_nodes, k = shape.counts.shape
    result, space = np.empty((len(rows), k)), (np.empty(n_nodes, _FORK), np.empty((n_nodes, k)))
    run = _blend.sized(len(rows) * n_nodes)
    with np.errstate(under="ignore"):
        for at in in_batches(len(rows), n_nodes * k):
            run(*shape, matrix, rows[at], starts[at], space, result[at])
    return result


def spread(nodes: Array, routes: Array, matrix: Floats, sample: Sample) -> Floats:
    """Nodes x classes: the weight of the sample that reaches each."""
    counts, visits = np.zeros((len(nodes), sample.n_classes)), np.empty(len(nodes), _VISIT)
    arrays = nodes, routes, matrix, sample.labels, sample.weights
    for batch in in_batches(len(sample.rows), _TYPICAL_DEPTH):
        _spread(*arrays, sample.rows[batch], visits, counts)
    return counts


@helper
def follow(nodes: Array, routes: Array, values: Floats, start: int) -> int:
    """Down from `start`, to a leaf or to a test of a missing value."""
    at = np.uint64(start)
    while nodes[at]["n_children"] > 0:
        branch = branch_of(nodes[at], routes, values[np.uint64(nodes[at]["feature"])])
        if branch == UNKNOWN:
            break
        at = np.uint64(nodes[at]["first_child"] + branch)
    return np.int64(at)  # type: ignore[return-value]


@kernel
def _descend(nodes: Array, routes: Array, matrix: Floats, rows: Ints, stops: Ints) -> int:
    n_halted = 0
    for i in range(rows.size):
        stops[i] = at = follow(nodes, routes, matrix[np.uint64(rows[i])], np.int64(0))  # type: ignore[arg-type]
        n_halted += nodes[np.uint64(at)]["n_children"] > 0
    return n_halted


@helper
def _enter(nodes: Array, at: int, fork: Any, sums: Floats) -> None:
    fork["node"], fork["child"] = at, nodes[at]["first_child"]
    for c in range(sums.size):
        sums[c] = 0.0


@helper
def _add_child(nodes: Array, fork: Any, below: Floats, sums: Floats) -> None:
    ratio = nodes[fork["child"]]["weight"] / nodes[fork["node"]]["weight"]
    for c in range(sums.size):
        sums[c] += ratio * below[c]
    fork["child"] += 1


@kernel
def _blend(
    nodes: Array,
    routes: Array,
    values: Floats,
    matrix: Floats,
    rows: Ints,
    starts: Ints,
    space: Any,
    result: Floats,
) -> None:
    forks, sums = space
    for i in range(rows.size):
        top = 0
        _enter(nodes, starts[i], forks[0], sums[0])
        while top >= 0:
            node, child = nodes[forks[top]["node"]], forks[top]["child"]
            if child == node["first_child"] + node["n_children"]:
                top -= 1
                if top >= 0:
                    _add_child(nodes, forks[top], sums[top + 1], sums[top])
            elif nodes[child]["weight"] == 0.0:
                forks[top]["child"] += 1
            else:
                at = follow(nodes, routes, matrix[rows[i]], child)
                if nodes[at]["n_children"] == 0:
                    _add_child(nodes, forks[top], values[at], sums[top])
                else:
                    top += 1
                    _enter(nodes, at, forks[top], sums[top])
        for c in range(values.shape[1]):
            result[i, c] = sums[0, c]


@kernel
def _spread(
    nodes: Array,
    routes: Array,
    matrix: Floats,
    labels: Ints,
    weights: Floats,
    rows: Ints,
    visits: Array,
    counts: Floats,
) -> None:
    for i in range(rows.size):
        row, done, count = rows[i], 0, 1
        visits[0]["node"], visits[0]["share"] = 0, 1.0
        while done < count:
            at, share = visits[done]["node"], visits[done]["share"]
            node = nodes[at]
            done += 1
            counts[at, labels[row]] += share * weights[row]
            if node["n_children"] == 0:
                continue
            branch = branch_of(node, routes, matrix[row, node["feature"]])
            if branch != UNKNOWN:
                visits[count]["node"], visits[count]["share"] = node["first_child"] + branch, share
                count += 1
                continue
            for child in range(node["first_child"], node["first_child"] + node["n_children"]):
                if nodes[child]["weight"] > 0.0:
                    visits[count]["node"] = child
                    visits[count]["share"] = share * (nodes[child]["weight"] / node["weight"])
                    count += 1
