"""What pruning knows of each node, and how a node hands its cases down to its children."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.c45.nodes import UNKNOWN, branch_of
from metacost_nb.common.arrays import Array, Floats
from metacost_nb.runtime.jit import helper

VISIT = np.dtype(
    [
        ("start", np.int64),  # its cases are [start, stop)
        ("stop", np.int64),
        ("unknown", np.int64),  # once they are sorted by branch, where the unknown ones begin
        ("free", np.int64),  # no case from here on is in use
        ("parent", np.int64),
        ("heaviest", np.int64),
        ("is_whole", np.int64),  # no row is split into fractions at or below it
        ("known", np.float64),  # the weight that its parent's test sends it outright
        ("share", np.float64),  # its share of the parent's unknown cases, until it takes them
        ("errors", np.float64),  # the pessimistic errors of its subtree
        ("trial", np.float64),
    ]
)


@helper
def hand_down(
    node: Any, routes: Array, matrix: Floats, cases: Array, visit: Any, children: Array, spare: Any
) -> None:
    """Sort the cases by branch, the unknown ones last."""
    values = matrix[:, node["feature"]]
    if node["n_routes"] == 0:
        _sort_in_two(node["threshold"], values, cases, children, spare[0])
    else:
        _sort_by_route(node, routes, values, cases, children, spare)
    place, known = visit["start"], 0.0
    for b in range(children.size):
        child = children[b]
        child["start"], child["free"] = place, visit["free"]
        child["stop"] = place = visit["start"] + child["stop"]
        known += child["known"]
    visit["unknown"] = place
    has_unknown = place < visit["stop"] and known > 0.0
    for b in range(children.size):
        children[b]["share"] = children[b]["known"] / known if has_unknown else 0.0


@helper
def _sort_in_two(
    threshold: float, values: Floats, cases: Array, children: Array, waiting: Array
) -> None:
    """Like `_sort_by_route`, in one pass that does not branch on the side."""
    n_left = n_right = np.uint64(0)
    n_unknown, left_weight, right_weight = 0, 0.0, 0.0
    for i in range(cases.size):
        value, weight = values[cases[i]["row"]], cases[i]["weight"]
        if value != value:
            waiting[cases.size - n_unknown] = cases[i]
            n_unknown += 1
            continue
        is_right = value > threshold
        waiting[n_right] = cases[i]
        cases[n_left] = cases[i]
        n_left += np.uint64(not is_right)
        n_right += np.uint64(is_right)
        left_weight += weight * (not is_right)
        right_weight += weight * is_right
    children[0]["stop"], children[1]["stop"] = n_left, n_left + n_right
    children[0]["known"], children[1]["known"] = left_weight, right_weight
    right, unknown = cases[children[0]["stop"] :], cases[children[1]["stop"] :]
    for i in range(right.size - n_unknown):
        right[i] = waiting[i]
    for i in range(n_unknown):
        unknown[i] = waiting[cases.size - i]


@helper
def _sort_by_route(
    node: Any, routes: Array, values: Floats, cases: Array, children: Array, spare: Any
) -> None:
    """Find each child's known weight, and leave in its `stop` where its cases end."""
    waiting, branches = spare[0], spare[1]
    for b in range(children.size):
        children[b]["stop"], children[b]["known"] = 0, 0.0
    for i in range(cases.size):
        waiting[i] = cases[i]
        branches[i] = branch = branch_of(node, routes, values[cases[i]["row"]])
        if branch != UNKNOWN:
            children[branch]["stop"] += 1
            children[branch]["known"] += cases[i]["weight"]
    place = 0
    for b in range(children.size):
        children[b]["stop"], place = place, place + children[b]["stop"]
    for i in range(cases.size):
        if branches[i] == UNKNOWN:
            cases[place] = waiting[i]
            place += 1
        else:
            child = children[branches[i]]
            cases[child["stop"]] = waiting[i]
            child["stop"] += 1
