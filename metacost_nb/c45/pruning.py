"""Error-based pruning with subtree raising.

Once its children are pruned, a node has three choices, each priced in pessimistic errors: it stays,
it becomes a leaf, or its heaviest branch is *raised* into its place and takes all of its cases.
As a recursion, which `_prune` runs from a stack of steps:

    prune(node):
        _ROUTE    count the node's cases, distribute them, and prune each child
        _PRICE    add up the children's errors, and price raising the heaviest, if need be by
        _TRY      sending the node's cases down that branch, which alters nothing
        _DECIDE   take the cheapest choice; after raising, prune the node again

If growing split no row into fractions, there are two short cuts. The cases already lie leaf by
leaf, so nodes start at _PRICE. And `added_errors` takes the place of _TRY.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.c45.measures import (
    WEIGHT_TOLERANCE,
    PruningConfidence,
    pessimistic_errors,
    pruning_confidence,
)
from metacost_nb.c45.nodes import (
    CASE,
    NO_BRANCH,
    GrownTree,
    TreeArrays,
    branch_of,
    cases_of,
    compacted,
    reachable,
)
from metacost_nb.c45.subtree_raising import TOLERANCE, RaisingSpace, added_errors, raising_space
from metacost_nb.common.arrays import Array, Floats, copied, enlarged
from metacost_nb.runtime.batches import STEPS_PER_CALL, checkpoint
from metacost_nb.runtime.jit import helper, patient_kernel
from metacost_nb.table.training import Sample

_ROUTE, _TRY, _PRICE, _DECIDE = range(4)
# `priced` is the node whose `raised_errors` a _TRY adds to.
_STEP = np.dtype([("node", np.intp), ("action", np.intp), ("priced", np.intp)])
_WORK_PER_CASE = 4  # roughly, in the units of STEPS_PER_CALL

VISIT = np.dtype(
    [
        ("start", np.intp),  # its cases are [start, stop)
        ("stop", np.intp),
        ("first_missing", np.intp),  # once they are sorted by branch, where missing values begin
        ("free", np.intp),  # no case from here on is in use
        ("parent", np.intp),
        ("heaviest", np.intp),  # the child of most known weight
        ("is_whole", np.intp),  # no row is split into fractions at or below it
        ("known_weight", np.float64),  # the weight that its parent's test sends it outright
        ("share", np.float64),  # its share of the parent's missing values, until it takes them
        ("errors", np.float64),  # the pessimistic errors of its subtree
        ("raised_errors", np.float64),  # and of its heaviest branch, given all its cases
    ]
)


def prune(grown: GrownTree, matrix: Floats, sample: Sample, confidence: float) -> TreeArrays:
    tree = TreeArrays(copied(grown.nodes), grown.routes, grown.counts.copy())
    size, n_nodes = len(sample.rows), len(tree.nodes)
    visits, stack = np.zeros(n_nodes, VISIT), np.zeros(2 * n_nodes + 1, _STEP)
    visits["free"] = size
    if grown.cases is None or grown.spans is None:
        cases, height = cases_of(sample, size + size // 2), 1
        visits[0]["stop"] = size
    else:
        cases, height = copied(grown.cases), n_nodes
        visits["start"], visits["stop"] = grown.spans.T
        visits["known_weight"], visits["is_whole"] = tree.nodes["weight"], True
        stack["node"][:n_nodes] = np.arange(n_nodes)  # children are above their parents
        stack["action"][:n_nodes] = np.where(tree.nodes["n_children"] > 0, _PRICE, _ROUTE)
    spare = np.empty(size + 1, CASE), np.empty(size, np.int32)
    space, level = raising_space(*tree.counts.shape), pruning_confidence(confidence)
    inputs = tree.nodes, None if grown.is_plain else tree.routes, tree.counts, matrix, level
    while height:
        checkpoint()
        height, room = _prune(*inputs, cases, visits, stack, height, spare, space)
        cases = enlarged(cases, room)
    return compacted(tree, reachable(tree.nodes))


@patient_kernel
def _prune(
    nodes: Array,
    routes: Array | None,
    counts: Floats,
    matrix: Floats,
    confidence: PruningConfidence,
    cases: Array,
    visits: Array,
    stack: Array,
    height: int,
    spare: Any,
    space: RaisingSpace,
) -> tuple[int, int]:
    """Bottom-up pruning of a tree in place. It pauses when its time is up or `cases` is full.

    routes: None for a plain table, so that no code for categories or missing values is compiled.
    cases: of CASE. Each node's are a run of them, and copies are made past the ones in use.
    visits: of VISIT, by node. stack: of _STEP, `height` of them still to take.
    spare: scratch for `distribute_cases`.
    Return the stack's new height, and the length that `cases` needs.
    """
    work = 0
    while height > 0 and work < STEPS_PER_CALL:
        step = stack[height - 1]
        at, action, priced = step["node"], step["action"], step["priced"]
        node, visit = nodes[at], visits[at]
        first: Any = np.int64(node["first_child"])
        children = visits[first : first + node["n_children"]]
        work += 8 + _WORK_PER_CASE * (visit["stop"] - visit["start"])

        if action == _DECIDE:
            if _decide(nodes, counts[at], at, visit, confidence):
                step["action"] = _ROUTE
            else:
                height -= 1
        elif action == _PRICE:
            _add_up(visit, children, first)
            rise = np.nan
            if visit["is_whole"]:
                rise = added_errors(
                    nodes, routes, counts, matrix, cases, visits, at, confidence, space
                )
            if rise == rise:
                visit["raised_errors"] = visits[visit["heaviest"]]["errors"] + rise
            elif routes is not None:
                room = _lend_cases(cases, visit, visits[visit["heaviest"]])
                if room:
                    return height, room
                height = _push(stack, height, visit["heaviest"], _TRY, at)
            step["action"] = _DECIDE
        else:
            if routes is not None:
                room = _take_missing(cases, visit, visits[visit["parent"]])
                if room:
                    return height, room
            height -= 1
            here = cases[visit["start"] : visit["stop"]]
            if action == _ROUTE:
                counted = _as_leaf(here, node, counts[at], confidence)
                node["weight"], node["label"], visit["errors"] = counted
            elif children.size == 0:
                counted = _as_leaf(here, node, space.leaf_counts[0], confidence)
                visits[priced]["raised_errors"] += counted[2]
            if children.size:
                distribute_cases(node, routes, matrix, here, visit, children, spare)
            if action == _ROUTE:
                visit["is_whole"] = children.size == 0 or visit["first_missing"] == visit["stop"]
                if children.size:
                    height = _push(stack, height, at, _PRICE, at)
            for b in range(children.size):
                children[b]["parent"] = at
                height = _push(stack, height, first + b, action, priced)
    return height, 0


@helper
def _push(stack: Array, height: int, at: Any, action: Any, priced: Any) -> int:
    step = stack[height]
    step["node"], step["action"], step["priced"] = at, action, priced
    return height + 1


@helper
def _as_leaf(
    cases: Array, node: Any, counts: Floats, confidence: PruningConfidence
) -> tuple[float, Any, float]:
    """Count the cases' classes into `counts`. Return their weight, class and pessimistic errors.

    A tie keeps the node's present class.
    """
    for c in range(counts.size):
        counts[c] = 0.0
    for i in range(cases.size):
        counts[cases[i]["label"]] += cases[i]["weight"]
    weight, label = 0.0, np.int64(node["label"])
    for c in range(counts.size):
        weight += counts[c]
        if counts[c] > counts[label] + WEIGHT_TOLERANCE:
            label = np.int64(c)
    return weight, label, pessimistic_errors(weight, weight - counts[label], confidence)


@helper
def _add_up(visit: Any, children: Array, first_child: int) -> None:
    """Sum the pruned children's errors, and find the heaviest child. A tie goes to the last."""
    visit["errors"], visit["raised_errors"], heaviest = 0.0, 0.0, 0
    for b in range(children.size):
        visit["errors"] += children[b]["errors"]
        visit["is_whole"] &= children[b]["is_whole"]
        if children[b]["known_weight"] >= children[heaviest]["known_weight"] - WEIGHT_TOLERANCE:
            heaviest = b
    visit["heaviest"] = first_child + heaviest


@helper
def _decide(
    nodes: Array, counts: Floats, at: int, visit: Any, confidence: PruningConfidence
) -> bool:
    """Make the node a leaf, raise its heaviest branch, or keep it. Return whether it was raised."""
    node = nodes[at]
    weight, label = node["weight"], node["label"]
    as_leaf = pessimistic_errors(weight, weight - counts[label], confidence)
    if as_leaf <= min(visit["errors"], visit["raised_errors"]) + TOLERANCE:
        node["n_children"], visit["errors"], visit["is_whole"] = 0, as_leaf, 1
    elif visit["raised_errors"] <= visit["errors"] + TOLERANCE:
        nodes[at] = nodes[visit["heaviest"]]
        node["label"] = label
        return True
    return False


@helper
def _lend_cases(cases: Array, visit: Any, child: Any) -> Any:
    """Give the child a copy of all the node's cases. Return 0, or the room that this needs."""
    room = visit["free"] + visit["stop"] - visit["start"]
    if room > cases.size:
        return room
    _copy(cases, visit["start"], visit["stop"], visit["free"], 1.0)
    child["start"], child["stop"], child["free"] = visit["free"], room, room
    return 0


@helper
def _take_missing(cases: Array, visit: Any, parent: Any) -> Any:
    """Add to a node's cases its share of its parent's missing ones. Return as `_lend_cases`."""
    if visit["share"] > 0.0:
        start, stop, free = visit["start"], visit["stop"], visit["free"]
        room = free + stop - start + parent["stop"] - parent["first_missing"]
        if room > cases.size:
            return room
        middle = _copy(cases, start, stop, free, 1.0)
        _copy(cases, parent["first_missing"], parent["stop"], middle, visit["share"])
        visit["start"], visit["stop"], visit["free"], visit["share"] = free, room, room, 0.0
    return 0


@helper
def _copy(cases: Array, start: int, stop: int, to: int, share: float) -> int:
    source, target = cases[start:stop], cases[to:]
    for i in range(source.size):
        case = source[i]
        put_case(target[i], case["row"], case["label"], case["weight"] * share)
    return to + source.size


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
