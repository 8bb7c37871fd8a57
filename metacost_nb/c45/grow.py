"""Grows the unpruned tree, depth first from an explicit stack.

Waiting tasks keep their cases end to end in one array, the task in hand last. So rows with a
missing value, which go both ways, can always spill over its end.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.categories import category_space
from metacost_nb.c45.cuts import cut_space
from metacost_nb.c45.information import EPSILON, WEIGHT_TOLERANCE, xlgx_table
from metacost_nb.c45.nodes import CASE, NODE, ROUTE, Shape, cases_of, compacted
from metacost_nb.c45.options import Options
from metacost_nb.c45.partition import move_to_sides, plan_sides, sample_lanes
from metacost_nb.c45.split import (
    COLUMN,
    MODULUS,
    Limits,
    Source,
    SplitSpace,
    choose_test,
    draw_columns,
)
from metacost_nb.c45.tallies import tally_space
from metacost_nb.core.arrays import Array, Floats, Ints, enlarged
from metacost_nb.core.batches import STEPS_PER_CALL, checkpoint
from metacost_nb.core.jit import helper, kernel
from metacost_nb.core.ranks import Ranks
from metacost_nb.core.training import Sample, TrainingSet

# The siblings [low, high) of one parent, where their cases lie, and the parent's number of classes.
_TASK = np.dtype(
    [(name, np.int64) for name in ("parent", "low", "high", "start", "size", "depth", "k")]
)
_N_TASKS, _N_NODES, _N_ROUTES, _RANDOM = range(4)
_MANY_VALUES = 0.3


class _Space(NamedTuple):
    columns: Array
    moves: Array
    spare: tuple[Array, Array]
    totals: Floats
    local: Ints


def grow(
    training: TrainingSet, sample: Sample, options: Options, n_drawn: int = 0, seed: int = 0
) -> Shape:
    """With `n_drawn`, a node tries that many random columns, and all only if those give no test."""
    ranks, size, k = training.ranks, len(sample.rows), sample.n_classes
    widest = max(2, int(ranks.n_categories.max()))
    source = Source(training.matrix, ranks.lanes, ranks.codes, sample.weights, xlgx_table())
    depth, n_drawn = options.max_depth or -1, n_drawn or len(ranks.n_values)
    limits = Limits(float(options.min_cases), float(sample.n_possible), depth, n_drawn)
    space = _Space(
        _columns(ranks, float(sample.weights.sum()), options.subsets),
        np.empty((size, 2), np.uint32),
        (np.empty(size + 1, CASE), np.empty(size + 1, np.uint32)),
        np.empty(k),
        np.empty(k, np.int64),
    )
    joins = np.empty((widest, widest)) if options.subsets else None
    tally = tally_space(int(ranks.n_values[ranks.code_slots >= 0].max(initial=0)), k, size)
    splitting = SplitSpace(tally, cut_space(size, k), category_space(widest, k))
    fixed = source, limits, space, splitting, joins

    room = size + 2
    cases = cases_of(sample, room)
    lanes = sample_lanes(ranks.lanes[: ranks.n_uncoded], sample.rows, room)
    shape = Shape(np.zeros(256, NODE), np.zeros(256, ROUTE), np.zeros((256, k)))
    tasks = np.array([(0, 0, 1, 0, size, 0, 0)], _TASK)
    used = np.array([1, 1, 0, 1 + seed % (MODULUS - 1)], np.int64)
    while used[_N_TASKS]:
        checkpoint()
        n_nodes = used[_N_NODES] + widest
        shape = Shape(
            enlarged(shape.nodes, n_nodes),
            enlarged(shape.routes, used[_N_ROUTES] + widest),
            enlarged(shape.counts, n_nodes),
        )
        tasks = enlarged(tasks, len(shape.nodes))
        if room > len(cases):
            cases = enlarged(cases, room)
            lanes = np.pad(lanes, ((0, 0), (0, len(cases) - lanes.shape[1])), "empty")
        room = _grow(shape, tasks, used, cases, lanes, widest, *fixed)

    nodes, counts = shape.nodes[: used[_N_NODES]], shape.counts[: used[_N_NODES]]
    _collapse(nodes, nodes["weight"] - counts.max(axis=1))
    return compacted(Shape(nodes, shape.routes, counts))


def _columns(ranks: Ranks, weight: float, subsets: bool) -> Array:
    columns = np.zeros(len(ranks.n_values), COLUMN)
    columns["lane_slot"], columns["code_slot"] = ranks.lane_slots, ranks.code_slots
    columns["n_values"] = ranks.n_values
    has_many = ranks.n_categories >= _MANY_VALUES * weight - WEIGHT_TOLERANCE
    columns["is_averaged"] = ~has_many | subsets | has_many.all()
    return columns


@kernel
def _grow(
    shape: Shape,
    tasks: Array,
    used: Ints,
    cases: Array,
    lanes: Array,
    widest: int,
    source: Source,
    limits: Limits,
    space: _Space,
    splitting: SplitSpace,
    joins: Floats | None,
) -> Any:
    """Work until done, out of time or out of room. Return the room that cases need."""
    nodes, routes, counts = shape
    steps = 0
    while used[_N_TASKS] > 0 and steps < STEPS_PER_CALL:
        if used[_N_NODES] + widest > nodes.size or used[_N_ROUTES] + widest > routes.size:
            break
        task = tasks[used[_N_TASKS] - 1]
        start, size = task["start"], task["size"]
        here = cases[start : start + size]
        steps += (size + 8) * space.columns.size

        if size == 0:
            used[_N_TASKS] -= 1
        elif task["high"] - task["low"] > 1:
            parent, middle = nodes[task["parent"]], (task["low"] + task["high"]) >> 1
            first_right = middle - parent["first_child"]
            plan = plan_sides(parent, routes, source.matrix, here, first_right, space.moves)
            if start + plan[0] + plan[1] > cases.size:
                return start + plan[0] + plan[1]
            move_to_sides(cases, lanes, start, size, plan, space.moves, space.spare)
            tasks[used[_N_TASKS]] = task
            right = tasks[used[_N_TASKS]]
            task["high"], task["size"] = middle, plan[0]
            right["low"], right["start"], right["size"] = middle, start + plan[0], plan[1]
            used[_N_TASKS] += 1
        else:
            at = task["low"]
            node = nodes[at]
            k = _weigh(node, counts[at], here, space.totals, space.local)
            errors = node["weight"] - counts[at, node["label"]]
            is_large = node["weight"] >= 2 * limits.min_cases - WEIGHT_TOLERANCE
            if errors > WEIGHT_TOLERANCE and is_large and task["depth"] != limits.max_depth:
                if k != task["k"]:  # else the parent's numbering still holds
                    task["k"] = k
                    for i in range(size):
                        here[i]["local"] = space.local[here[i]["label"]]
                node["first_route"], node["first_child"] = used[_N_ROUTES], used[_N_NODES]
                for n_drawn in (limits.n_drawn, space.columns.size):
                    used[_RANDOM] = draw_columns(space.columns, n_drawn, used[_RANDOM])
                    choose_test(
                        node, routes, here, lanes, start, space.totals[:k], space.columns,
                        source, limits, splitting, joins,
                    )  # fmt: skip
                    if node["n_children"] > 0 or n_drawn >= space.columns.size:
                        break
            if node["n_children"] == 0:
                used[_N_TASKS] -= 1
                continue
            used[_N_NODES] += node["n_children"]
            used[_N_ROUTES] += node["n_routes"]
            task["parent"], task["low"], task["high"] = at, node["first_child"], used[_N_NODES]
            task["depth"] += 1
            for child in range(task["low"], task["high"]):
                nodes[child]["label"] = node["label"]  # kept if the branch is empty
    return 0


@helper
def _weigh(node: Any, counts: Floats, cases: Array, totals: Floats, local: Ints) -> int:
    """Fill in the node's weights and class. Number the classes present, and return their count."""
    for i in range(cases.size):
        counts[cases[i]["label"]] += cases[i]["weight"]
    k, label = 0, 0
    for c in range(counts.size):
        local[c] = 0
        if counts[c] > 0.0:
            local[c], totals[k] = k, counts[c]
            node["weight"] += counts[c]
            k += 1
        if counts[c] > counts[label] + WEIGHT_TOLERANCE:
            label = c
    node["label"] = label
    return k


@kernel
def _collapse(nodes: Array, errors: Floats) -> None:
    """Undo the splits that do not lower the training errors."""
    for at in range(nodes.size - 1, -1, -1):
        node, below = nodes[at], 0.0
        for child in range(node["first_child"], node["first_child"] + node["n_children"]):
            below += errors[child]
        if node["n_children"] > 0 and below < errors[at] - EPSILON:
            errors[at] = below
        else:
            node["n_children"] = 0
