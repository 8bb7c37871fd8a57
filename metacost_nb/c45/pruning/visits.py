"""What pruning knows of each node, and how a node distributes its cases among its children."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.c45.nodes import NO_BRANCH, branch_of
from metacost_nb.common.arrays import Array, Floats
from metacost_nb.runtime.jit import helper

VISIT = np.dtype(
    [
        ("start", np.int64),  # its cases are [start, stop)
        ("stop", np.int64),
        ("first_missing", np.int64),  # once they are sorted by branch, where missing values begin
        ("free", np.int64),  # no case from here on is in use
        ("parent", np.int64),
        ("heaviest", np.int64),  # the child of most known weight
        ("is_whole", np.int64),  # no row is split into fractions at or below it
        ("known_weight", np.float64),  # the weight that its parent's test sends it outright
        ("share", np.float64),  # its share of the parent's missing values, until it takes them
        ("errors", np.float64),  # the pessimistic errors of its subtree
        ("raised_errors", np.float64),  # and of its heaviest branch, given all its cases
    ]
)


@helper
def distribute_cases(
    node: Any,
    routes: Array | None,
    matrix: Floats,
    cases: Array,
    visit: Any,
    children: Array,
    spare: Any,
) -> None:
    """Sort a node's cases by branch, missing values last, and tell each child's VISIT its part."""
    values = matrix[:, node["feature"]]
    if node["n_routes"] == 0:
        _sort_in_two(node["threshold"], values, cases, children, spare[0])
    elif routes is not None:
        _sort_by_route(node, routes, values, cases, children, spare)
    place, known_weight = visit["start"], 0.0
    for b in range(children.size):
        child = children[b]
        child["start"], child["free"] = place, visit["free"]
        child["stop"] = place = visit["start"] + child["stop"]
        known_weight += child["known_weight"]
    visit["first_missing"] = place
    has_missing = place < visit["stop"] and known_weight > 0.0
    for b in range(children.size):
        children[b]["share"] = children[b]["known_weight"] / known_weight if has_missing else 0.0


@helper
def _sort_in_two(
    threshold: float, values: Floats, cases: Array, children: Array, waiting: Array
) -> None:
    """Like `_sort_by_route` for a threshold, in one pass with no jump that depends on the side."""
    n_left = n_right = np.uint64(0)
    n_missing, left_weight, right_weight = 0, 0.0, 0.0
    for i in range(cases.size):
        case = cases[i]
        row, label, weight = case["row"], case["label"], case["weight"]
        value = values[row]
        if value != value:
            put_case(waiting[cases.size - n_missing], row, label, weight)
            n_missing += 1
            continue
        is_right = value > threshold
        put_case(waiting[n_right], row, label, weight)
        put_case(cases[n_left], row, label, weight)
        n_left += np.uint64(not is_right)
        n_right += np.uint64(is_right)
        left_weight += weight * (not is_right)
        right_weight += weight * is_right
    children[0]["stop"], children[1]["stop"] = n_left, n_left + n_right
    children[0]["known_weight"], children[1]["known_weight"] = left_weight, right_weight
    right, missing = cases[children[0]["stop"] :], cases[children[1]["stop"] :]
    for i in range(right.size - n_missing):
        right[i] = waiting[i]
    for i in range(n_missing):
        missing[i] = waiting[cases.size - i]


@helper
def put_case(case: Any, row: int, label: int, weight: float) -> None:
    """Copying a whole record whose fields were just read compiles to a move for each byte."""
    case["row"], case["label"], case["weight"] = row, label, weight


@helper
def _sort_by_route(
    node: Any, routes: Array, values: Floats, cases: Array, children: Array, spare: Any
) -> None:
    """Counting sort. Give each child its known weight, and in `stop` the end of its cases."""
    waiting, branches = spare[0], spare[1]
    for b in range(children.size):
        children[b]["stop"], children[b]["known_weight"] = 0, 0.0
    for i in range(cases.size):
        waiting[i] = cases[i]
        branches[i] = branch = branch_of(node, routes, values[cases[i]["row"]])
        if branch != NO_BRANCH:
            children[branch]["stop"] += 1
            children[branch]["known_weight"] += cases[i]["weight"]
    place = 0
    for b in range(children.size):
        children[b]["stop"], place = place, place + children[b]["stop"]
    for i in range(cases.size):
        if branches[i] == NO_BRANCH:
            cases[place] = waiting[i]
            place += 1
        else:
            child = children[branches[i]]
            cases[child["stop"]] = waiting[i]
            child["stop"] += 1
