"""Sends rows down a fitted tree.

A row that lacks a tested value takes every branch, and the results are *blended*. Every export
must repeat that arithmetic, in float64 and without fused multiply-add: a node's share of a class
starts at 0 and adds, for each child with rows in turn,
`child's weight / node's weight * child's share`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from metacost_nb.c45.nodes import NO_BRANCH, TreeArrays, branch_of
from metacost_nb.common.arrays import Array, Floats, Ints, Words, read_only
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import helper, kernel

if TYPE_CHECKING:
    from metacost_nb.table.training import Sample

ROWS_PER_BLOCK = 64  # enough reads under way at once to hide the memory's latency
_TYPICAL_DEPTH = 10  # only for guessing the size of a job
# A node where a value was missing, and the child of it that is being visited.
_FORK = np.dtype([("node", np.intp), ("child", np.intp)])
_VISIT = np.dtype([("node", np.intp), ("share", np.float64)])


def descend(nodes: Array, routes: Array, matrix: Floats, rows: Ints) -> tuple[Ints, Ints]:
    """The node where each row stops, and which of the rows a missing value stopped above a leaf."""
    rows, stops = read_only(rows), np.empty(len(rows), np.intp)
    run, n_at_missing = _descend.sized(len(rows) * _TYPICAL_DEPTH), 0
    active = np.empty(ROWS_PER_BLOCK, np.uint64)
    for batch in in_batches(len(rows), _TYPICAL_DEPTH):
        n_at_missing += run(nodes, routes, matrix, rows[batch], active, stops[batch])
    return stops, np.flatnonzero((nodes["n_children"] > 0)[stops]) if n_at_missing else stops[:0]


def blend(tree: TreeArrays, matrix: Floats, rows: Ints, starts: Ints) -> Floats:
    """Rows x classes: the blend of the leaves' `tree.counts` below each row's node in `starts`."""
    n_nodes, k = tree.counts.shape
    result, space = np.empty((len(rows), k)), (np.empty(n_nodes, _FORK), np.empty((n_nodes, k)))
    run = _blend.sized(len(rows) * n_nodes)
    with np.errstate(under="ignore"):
        for at in in_batches(len(rows), n_nodes * k):
            run(*tree, matrix, rows[at], starts[at], space, result[at])
    return result


def class_weights_by_node(nodes: Array, routes: Array, matrix: Floats, sample: Sample) -> Floats:
    """Nodes x classes: the weight of the sample that reaches each."""
    counts, visits = np.zeros((len(nodes), sample.n_classes)), np.empty(len(nodes), _VISIT)
    arrays = nodes, routes, matrix, sample.labels, sample.weights
    for batch in in_batches(len(sample.rows), _TYPICAL_DEPTH):
        _add_class_weights(*arrays, sample.rows[batch], visits, counts)
    return counts


@helper
def follow(
    nodes: Array, routes: Array | None, matrix: Floats, rows: Array, active: Words, stops: Ints
) -> None:
    """Take each row from its node in `stops` down to a leaf, or to a test of a missing value.

    The rows step down one level in turn, so that their memory reads overlap and no jump depends on
    a comparison. `active` is scratch space: the positions in `rows` that are still moving.
    """
    count = np.uint64(0)
    for i in range(rows.size):
        active[count] = i
        count += np.uint64(nodes[np.uint64(stops[i])]["n_children"] > 0)
    while count:
        moving, count = active[:count], np.uint64(0)
        for turn in range(moving.size):
            at = moving[turn]
            node = nodes[np.uint64(stops[at])]
            branch = branch_of(
                node, routes, matrix[np.uint64(rows[at]), np.uint32(node["feature"])]
            )
            if branch != NO_BRANCH:
                stops[at] = child = node["first_child"] + branch
                active[count] = at
                count += np.uint64(nodes[np.uint64(child)]["n_children"] > 0)


@kernel
def _descend(
    nodes: Array, routes: Array, matrix: Floats, rows: Ints, active: Words, stops: Ints
) -> int:
    """Interleaved tree traversal, a block of rows at a time.

    matrix: table rows x columns. stops: for each of `rows`, its last node, written here.
    Return how many stopped at a missing value.
    """
    n_at_missing = 0
    for start in range(0, rows.size, ROWS_PER_BLOCK):
        block = stops[start : start + ROWS_PER_BLOCK]
        for i in range(block.size):
            block[i] = 0
        follow(nodes, routes, matrix, rows[start : start + ROWS_PER_BLOCK], active, block)
        for i in range(block.size):
            n_at_missing += nodes[np.uint64(block[i])]["n_children"] > 0
    return n_at_missing


@helper
def _follow_one(nodes: Array, routes: Array, values: Floats, at: int) -> int:
    while nodes[at]["n_children"] > 0:
        branch = branch_of(nodes[at], routes, values[nodes[at]["feature"]])
        if branch == NO_BRANCH:
            break
        at = nodes[at]["first_child"] + branch
    return at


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
    """Weighted average of the leaves that a row reaches, by depth-first search.

    values: nodes x classes, what each leaf contributes.
    starts: for each of `rows`, the node whose value it lacks.
    space: the search's stack: a _FORK, and its sums so far by class, for each depth.
    result: `rows` x classes, written here.
    """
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
                at = _follow_one(nodes, routes, matrix[rows[i]], child)
                if nodes[at]["n_children"] == 0:
                    _add_child(nodes, forks[top], values[at], sums[top])
                else:
                    top += 1
                    _enter(nodes, at, forks[top], sums[top])
        for c in range(values.shape[1]):
            result[i, c] = sums[0, c]


@kernel
def _add_class_weights(
    nodes: Array,
    routes: Array,
    matrix: Floats,
    labels: Ints,
    weights: Floats,
    rows: Ints,
    visits: Array,
    counts: Floats,
) -> None:
    """Route fractional rows breadth first, adding their weight to `counts` (nodes x classes).

    labels, weights: by table row. visits: a queue of _VISIT, with room for every node.
    """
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
            if branch != NO_BRANCH:
                visits[count]["node"], visits[count]["share"] = node["first_child"] + branch, share
                count += 1
                continue
            for child in range(node["first_child"], node["first_child"] + node["n_children"]):
                if nodes[child]["weight"] > 0.0:
                    visits[count]["node"] = child
                    visits[count]["share"] = share * (nodes[child]["weight"] / node["weight"])
                    count += 1
