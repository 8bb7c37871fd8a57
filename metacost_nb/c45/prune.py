"""Error-based pruning with subtree raising.

One loop routes the rows down and settles each node on the way back up. To price raising a node's
heaviest branch, the same loop sends the node's rows down that branch in a *trial*, which alters
nothing. Where no row was split into fractions, a trial need only add the other branches' rows.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.c45.information import WEIGHT_TOLERANCE
from metacost_nb.c45.nodes import CASE, Shape, cases_of, compacted
from metacost_nb.c45.pessimism import Caution, caution_for, pessimistic_errors
from metacost_nb.c45.visits import VISIT, hand_down
from metacost_nb.core.arrays import Array, Floats, Ints, enlarged
from metacost_nb.core.batches import STEPS_PER_CALL, checkpoint
from metacost_nb.core.jit import helper, kernel
from metacost_nb.core.training import Sample

TOLERANCE = 0.1

_ROUTE, _TRY_ALL, _TRY_MORE, _PRICE, _DECIDE = range(5)


def prune(shape: Shape, matrix: Floats, sample: Sample, confidence: float) -> Shape:
    shape = Shape(shape.nodes.copy(), shape.routes, shape.counts.copy())
    size = len(sample.rows)
    cases, visits = cases_of(sample, size + size // 2), np.zeros(len(shape.nodes), VISIT)
    visits[0]["stop"] = visits[0]["free"] = size
    # Row 0 holds the height. Each row above it is a node, an action and the node on trial.
    stack = np.zeros((2 * len(visits) + 2, 3), np.int64)
    stack[0, 0] = 1
    spare = np.empty(size + 1, CASE), np.empty(size, np.int32), np.empty(sample.n_classes)
    room, caution = 0, caution_for(confidence)
    while stack[0, 0]:
        checkpoint()
        cases = enlarged(cases, room)
        room = _prune(shape, matrix, caution, cases, visits, stack, spare)
    return compacted(shape)


@kernel
def _prune(
    shape: Shape,
    matrix: Floats,
    caution: Caution,
    cases: Array,
    visits: Array,
    stack: Ints,
    spare: Any,
) -> Any:
    """Work until done, out of time or out of room. Return the room that cases need."""
    nodes, routes, counts = shape
    steps = 0
    while stack[0, 0] > 0 and steps < STEPS_PER_CALL:
        top = stack[0, 0]
        at, action, judged = stack[top, 0], stack[top, 1], stack[top, 2]
        node, visit = nodes[at], visits[at]
        first = np.int64(node["first_child"])
        last = first + node["n_children"]
        steps += 8 + 2 * (visit["stop"] - visit["start"])

        if action == _PRICE:
            visit["errors"], visit["trial"] = 0.0, 0.0
            for child in range(first, last):
                visit["errors"] += visits[child]["errors"]
                visit["is_whole"] &= visits[child]["is_whole"]
            heavy = visits[visit["heaviest"]]
            start, stop, free = visit["start"], visit["stop"], visit["free"]
            gap_start = heavy["start"] if visit["is_whole"] else stop
            gap_stop = heavy["stop"] if visit["is_whole"] else stop
            room = free + gap_start - start + stop - gap_stop
            if room > cases.size:
                return room
            _copy(cases, gap_stop, stop, _copy(cases, start, gap_start, free, 1.0), 1.0)
            heavy["start"], heavy["stop"], heavy["free"] = free, room, room
            stack[top, 1] = _DECIDE
            _push(stack, visit["heaviest"], _TRY_MORE if visit["is_whole"] else _TRY_ALL, at)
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
            parent, free = visits[visit["parent"]], visit["free"]
            room = free + visit["stop"] - visit["start"] + parent["stop"] - parent["unknown"]
            if room > cases.size:
                return room
            middle = _copy(cases, visit["start"], visit["stop"], free, 1.0)
            _copy(cases, parent["unknown"], parent["stop"], middle, visit["share"])
            visit["start"], visit["stop"], visit["free"], visit["share"] = free, room, room, 0.0
        stack[0, 0] -= 1

        if action == _TRY_MORE and visit["start"] == visit["stop"]:
            visits[judged]["trial"] += visit["errors"]
            continue
        if action == _ROUTE or first == last:
            tally = counts[at] if action == _ROUTE else spare[2]
            for c in range(tally.size):
                tally[c] = counts[at, c] if action == _TRY_MORE else 0.0
            weight, label = _tally(cases[visit["start"] : visit["stop"]], tally, node["label"])
            errors = pessimistic_errors(weight, weight - tally[label], caution)
            if action == _ROUTE:
                node["weight"], node["label"] = weight, label
                visit["errors"], visit["is_whole"] = errors, 1
            else:
                visits[judged]["trial"] += errors
        if first == last:
            continue

        for child in range(first, last):
            visits[child]["known"] = nodes[child]["weight"] if action == _TRY_MORE else 0.0
            visits[child]["parent"] = at
        here = cases[visit["start"] : visit["stop"]]
        heaviest = first + hand_down(node, routes, matrix, here, visit, visits[first:last], spare)
        if action == _ROUTE:
            visit["heaviest"], visit["is_whole"] = heaviest, visit["unknown"] == visit["stop"]
            _push(stack, at, np.int64(_PRICE), at)
        for child in range(first, last):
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
def _tally(cases: Array, counts: Floats, present_label: int) -> tuple[float, Any]:
    """Add the cases to the counts. Return their total and majority; a tie keeps the label."""
    for i in range(cases.size):
        counts[cases[i]["label"]] += cases[i]["weight"]
    weight, label = 0.0, np.int64(present_label)
    for c in range(counts.size):
        weight += counts[c]
        if counts[c] > counts[label] + WEIGHT_TOLERANCE:
            label = np.int64(c)
    return weight, label
