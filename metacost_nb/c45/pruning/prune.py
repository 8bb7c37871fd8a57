"""Error-based pruning with subtree raising.

One loop routes the rows down and settles each node on the way back up. To price raising a node's
heaviest branch, the same loop sends the node's rows down that branch in a *trial*, which alters
nothing. Where no row is split into fractions, there are two short cuts: the rows lie as growing
left them, and a trial need only add the other branches' rows to the leaves that they reach.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.c45.information import WEIGHT_TOLERANCE
from metacost_nb.c45.nodes import CASE, Grown, TreeArrays, cases_of, compacted, reachable
from metacost_nb.c45.pessimism import Caution, caution_for, pessimistic_errors
from metacost_nb.c45.pruning.subtree_raising import TrialSpace, added_errors, trial_space
from metacost_nb.c45.pruning.visits import VISIT, hand_down
from metacost_nb.common.arrays import Array, Floats, Ints, copied, enlarged
from metacost_nb.runtime.batches import STEPS_PER_CALL, checkpoint
from metacost_nb.runtime.jit import helper, kernel
from metacost_nb.table.training import Sample

TOLERANCE = 0.1

_ROUTE, _TRY, _PRICE, _DECIDE = range(4)
_STEPS_A_CASE = 4


def prune(grown: Grown, matrix: Floats, sample: Sample, confidence: float) -> TreeArrays:
    shape = TreeArrays(copied(grown.nodes), grown.routes, grown.counts.copy())
    size, n_nodes = len(sample.rows), len(shape.nodes)
    visits = np.zeros(n_nodes, VISIT)
    visits["free"] = size
    # Row 0 holds the height. Each row above it is a node, an action and the node on trial.
    stack = np.zeros((2 * n_nodes + 2, 3), np.int64)
    if grown.cases is None or grown.spans is None:
        cases = cases_of(sample, size + size // 2)
        visits[0]["stop"], stack[0, 0] = size, 1
    else:
        cases, stack[0, 0] = copied(grown.cases), n_nodes
        visits["start"], visits["stop"] = grown.spans.T
        visits["known"], visits["is_whole"] = shape.nodes["weight"], True
        stack[1 : n_nodes + 1, 0] = np.arange(n_nodes)
        stack[1 : n_nodes + 1, 1] = np.where(shape.nodes["n_children"] > 0, _PRICE, _ROUTE)
    spare = np.empty(size + 1, CASE), np.empty(size, np.int32)
    space = trial_space(*shape.counts.shape)
    room, caution = 0, caution_for(confidence)
    while stack[0, 0]:
        checkpoint()
        cases = enlarged(cases, room)
        room = _prune(shape, matrix, caution, cases, visits, stack, spare, space)
    return compacted(shape, reachable(shape.nodes))


@kernel
def _prune(
    shape: TreeArrays,
    matrix: Floats,
    caution: Caution,
    cases: Array,
    visits: Array,
    stack: Ints,
    spare: Any,
    space: TrialSpace,
) -> Any:
    """Work until done, out of time or out of room. Return the room that cases need."""
    nodes, routes, counts = shape
    steps = 0
    while stack[0, 0] > 0 and steps < STEPS_PER_CALL:
        top = stack[0, 0]
        at, action, judged = stack[top, 0], stack[top, 1], stack[top, 2]
        node, visit = nodes[at], visits[at]
        first: Any = np.int64(node["first_child"])
        last = first + node["n_children"]
        start, stop, free = visit["start"], visit["stop"], visit["free"]
        steps += 8 + _STEPS_A_CASE * (stop - start)

        if action == _PRICE:
            visit["errors"], visit["trial"], heaviest = 0.0, 0.0, first
            for child in range(first, last):
                visit["errors"] += visits[child]["errors"]
                visit["is_whole"] &= visits[child]["is_whole"]
                if visits[child]["known"] >= visits[heaviest]["known"] - WEIGHT_TOLERANCE:
                    heaviest = child
            heavy, visit["heaviest"] = visits[heaviest], heaviest
            if visit["is_whole"]:
                enough = visit["errors"] + 2 * TOLERANCE - heavy["errors"]
                rise = added_errors(
                    shape, matrix, heaviest, cases[:stop], start, visits, enough, caution, space
                )
                if rise == rise:
                    visit["trial"], stack[top, 1] = heavy["errors"] + rise, _DECIDE
                    continue
            room = free + stop - start
            if room > cases.size:
                return room
            _copy(cases, start, stop, free, 1.0)
            heavy["start"], heavy["stop"], heavy["free"] = free, room, room
            stack[top, 1] = _DECIDE
            _push(stack, heaviest, np.int64(_TRY), at)
            continue

        if action == _DECIDE:
            weight = node["weight"]
            as_leaf = pessimistic_errors(weight, weight - counts[at, node["label"]], caution)
            if as_leaf <= min(visit["errors"], visit["trial"]) + TOLERANCE:
                node["n_children"], visit["errors"], visit["is_whole"] = 0, as_leaf, 1
            elif visit["trial"] <= visit["errors"] + TOLERANCE:
                label = node["label"]
                nodes[at] = nodes[visit["heaviest"]]
                node["label"], stack[top, 1] = label, _ROUTE
                continue
            stack[0, 0] -= 1
            continue

        if visit["share"] > 0.0:
            parent = visits[visit["parent"]]
            room = free + stop - start + parent["stop"] - parent["unknown"]
            if room > cases.size:
                return room
            middle = _copy(cases, start, stop, free, 1.0)
            _copy(cases, parent["unknown"], parent["stop"], middle, visit["share"])
            visit["start"], visit["stop"], visit["free"], visit["share"] = free, room, room, 0.0
        stack[0, 0] -= 1

        here = cases[visit["start"] : visit["stop"]]
        if action == _ROUTE or first == last:
            tally = counts[at] if action == _ROUTE else space.tallies[0]
            for c in range(tally.size):
                tally[c] = 0.0
            for i in range(here.size):
                tally[here[i]["label"]] += here[i]["weight"]
            weight, label = _majority(tally, np.int64(node["label"]))
            errors = pessimistic_errors(weight, weight - tally[label], caution)
            if action == _ROUTE:
                node["weight"], node["label"] = weight, label
                visit["errors"], visit["is_whole"] = errors, 1
            else:
                visits[judged]["trial"] += errors
        if first == last:
            continue

        hand_down(node, routes, matrix, here, visit, visits[first:last], spare)
        if action == _ROUTE:
            visit["is_whole"] = visit["unknown"] == visit["stop"]
            _push(stack, at, np.int64(_PRICE), at)
        for child in range(first, last):
            visits[child]["parent"] = at
            _push(stack, child, action, judged)
    return 0


@helper
def _push(stack: Ints, at: Any, action: Any, judged: Any) -> None:
    stack[0, 0] = top = stack[0, 0] + 1
    stack[top, 0], stack[top, 1], stack[top, 2] = at, action, judged


@helper
def _copy(cases: Array, start: int, stop: int, to: int, share: float) -> int:
    source, target = cases[start:stop], cases[to:]
    for i in range(source.size):
        target[i] = source[i]
        target[i]["weight"] *= share
    return to + source.size


@helper
def _majority(counts: Floats, label: Any) -> tuple[float, Any]:
    """The total and the heaviest class. A tie keeps the present label."""
    weight = 0.0
    for c in range(counts.size):
        weight += counts[c]
        if counts[c] > counts[label] + WEIGHT_TOLERANCE:
            label = np.int64(c)
    return weight, label
