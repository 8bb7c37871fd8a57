"""Grows the unpruned tree, depth first from an explicit stack.

Waiting tasks keep their cases end to end in one array, the task in hand last. So rows with a
missing value, which go both ways, can always spill over its end.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.growing.partition import (
    MoveSpace,
    count_sides,
    move_cases,
    move_lanes,
    move_space,
    note_sides,
    sample_lanes,
)
from metacost_nb.c45.growing.split import MODULUS, choose_test, draw_columns
from metacost_nb.c45.growing.tallies import count_all, wipe
from metacost_nb.c45.growing.two_class_cuts import fill_signs
from metacost_nb.c45.growing.workspace import (
    Limits,
    Source,
    SplitSpace,
    describe_columns,
    limits_for,
    source_of,
    split_space,
)
from metacost_nb.c45.information import EPSILON, WEIGHT_TOLERANCE
from metacost_nb.c45.nodes import NODE, ROUTE, Grown, TreeArrays, cases_of, compacted, reachable
from metacost_nb.c45.options import Options
from metacost_nb.common.arrays import Array, Floats, Ints, enlarged
from metacost_nb.runtime.batches import STEPS_PER_CALL, checkpoint
from metacost_nb.runtime.jit import helper, kernel
from metacost_nb.table.training import Sample, TrainingSet

_TASK = np.dtype(
    [
        ("parent", np.int64),
        ("low", np.int64),  # the task is to grow that parent's children [low, high)
        ("high", np.int64),
        ("start", np.int64),  # where their cases lie
        ("size", np.int64),
        ("depth", np.int64),
        ("k", np.int64),  # the number of classes that `local` numbers
        ("level", np.int64),  # of its tally
        ("is_counted", np.int64),  # whether that tally holds its cases already
    ]
)
_N_TASKS, _N_NODES, _N_ROUTES, _RANDOM, _N_SHARED = range(5)


class _Growth(NamedTuple):
    """The arrays that are enlarged as the tree grows."""

    shape: TreeArrays
    spans: Ints
    tasks: Array
    cases: Array
    lanes: Array


def grow(
    training: TrainingSet, sample: Sample, options: Options, n_drawn: int = 0, seed: int = 0
) -> Grown:
    """With `n_drawn`, a node tries that many random columns, and all only if those give no test."""
    ranks, size, k = training.ranks, len(sample.rows), sample.n_classes
    room, widest = size + 2, max(2, int(ranks.n_categories.max()))
    guess = 64 + min(size, 2**16 // k) // 2
    growth = _Growth(
        TreeArrays(np.zeros(guess, NODE), np.zeros(guess, ROUTE), np.zeros((guess, k))),
        np.zeros((guess, 2), np.int64),
        np.zeros(128, _TASK),
        cases_of(sample, room),
        sample_lanes(ranks.lanes, sample.rows, room),
    )
    limits = limits_for(ranks, sample, growth.cases["weight"][:size], options, n_drawn)
    columns = describe_columns(ranks, float(growth.cases["weight"].sum()), options.subsets)
    source = source_of(training, sample, limits)
    joins = np.empty((widest, widest)) if options.subsets else None
    spaces = move_space(size), split_space(ranks, size, k, limits), joins

    growth.tasks[0]["high"], growth.tasks[0]["size"] = 1, size
    used = np.array([1, 1, 0, 1 + seed % (MODULUS - 1), 0], np.int64)
    while used[_N_TASKS]:
        checkpoint()
        growth = _with_room(growth, used, widest, room)
        room = _grow(growth, used, widest, columns, source, limits, *spaces)

    nodes, routes, counts = growth.shape
    nodes = nodes[: used[_N_NODES]]
    _collapse(nodes, counts, np.empty(len(nodes)))
    kept = reachable(nodes)
    places = (None, None) if used[_N_SHARED] else (growth.cases, growth.spans.take(kept, axis=0))
    return Grown(*compacted(TreeArrays(nodes, routes, counts), kept), source.is_sampled, *places)


def _with_room(growth: _Growth, used: Ints, widest: int, n_cases: int) -> _Growth:
    """With room for this many cases, and for one more test of the most branches."""
    (nodes, routes, counts), spans, tasks, cases, lanes = growth
    n_nodes, n_routes = used[_N_NODES] + widest, used[_N_ROUTES] + widest
    shape = TreeArrays(
        enlarged(nodes, n_nodes), enlarged(routes, n_routes), enlarged(counts, n_nodes)
    )
    if n_cases > len(cases):
        cases = enlarged(cases, n_cases)
        lanes = np.pad(lanes, ((0, 0), (0, len(cases) - lanes.shape[1])), "empty")
    return _Growth(
        shape, enlarged(spans, n_nodes), enlarged(tasks, used[_N_TASKS] + 1), cases, lanes
    )


@kernel
def _grow(
    growth: _Growth,
    used: Ints,
    widest: int,
    columns: Array,
    source: Source,
    limits: Limits,
    moving: MoveSpace,
    space: SplitSpace,
    joins: Floats | None,
) -> Any:
    """Work until done, out of time or out of room. Return the room that cases need."""
    (nodes, routes, counts), spans, tasks, cases, lanes = growth
    codes, tallies, steps = source.codes, space.tallies, 0
    while 0 < used[_N_TASKS] < tasks.size and steps < STEPS_PER_CALL:
        if used[_N_NODES] + widest > nodes.size or used[_N_ROUTES] + widest > routes.size:
            break
        task = tasks[used[_N_TASKS] - 1]
        start, size, at = task["start"], task["size"], task["low"]
        here = cases[start : start + size]
        steps += (size + 8) * columns.size
        if size == 0:
            used[_N_TASKS] -= 1
            continue

        if task["high"] - at > 1:
            parent, moves = nodes[task["parent"]], moving.moves[:size]
            note_sides(task, parent, columns[parent["feature"]], routes, codes, lanes, here, moves)
            n_left, n_right, n_shared = sizes = count_sides(here, moves)
            if start + n_left + n_right > cases.size:
                return start + n_left + n_right
            move_cases(cases[start:], sizes, moves, moving.cases)
            move_lanes(lanes, start, sizes, moves, moving.lane)
            tasks[used[_N_TASKS]] = task
            first_lost, n_lost = _halve(task, tasks[used[_N_TASKS]], n_left, n_right)
            count_all(codes, cases[first_lost : first_lost + n_lost], -1.0, tallies, task["level"])
            used[_N_TASKS] += 1
            used[_N_SHARED] += n_shared
            continue

        node, by_class = nodes[at], counts[at]
        spans[at, 0], spans[at, 1] = start, start + size
        _count_classes(task, here, tallies.totals, by_class)
        k = _weigh(node, by_class, space.classes, space.totals, space.local)
        is_mixed = node["weight"] - by_class[node["label"]] > WEIGHT_TOLERANCE
        is_large = node["weight"] >= 2 * limits.min_cases - WEIGHT_TOLERANCE
        if is_mixed and is_large and task["depth"] != limits.max_depth:
            if lanes.shape[0]:
                _mark_classes(here, task["k"], k, space.local, limits.is_signed, space.cuts.signs)
            if limits.keeps_tallies and not task["is_counted"]:
                count_all(codes, here, 1.0, tallies, task["level"])
                for cell in range(source.is_sampled.size if at == 0 else 0):
                    source.is_sampled[cell] = tallies.seen[0, cell]
            task["k"], task["is_counted"] = k, limits.keeps_tallies
            node["first_route"], node["first_child"] = used[_N_ROUTES], used[_N_NODES]
            for n_drawn in (limits.n_drawn, columns.size):
                if limits.n_drawn < columns.size:
                    used[_RANDOM] = draw_columns(columns, n_drawn, used[_RANDOM])
                choose_test(node, routes, here, lanes, task, columns, source, limits, space, joins)
                if node["n_children"] > 0 or n_drawn >= columns.size:
                    break
        if node["n_children"] == 0:
            if task["is_counted"]:
                wipe(tallies, task["level"], space.classes[:k])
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
def _halve(left: Any, right: Any, n_left: int, n_right: int) -> tuple[int, int]:
    """Make two copies of a task its halves. Return the start and size of what its tally loses."""
    left["high"] = right["low"] = (left["low"] + left["high"]) >> 1
    left["size"], right["start"], right["size"] = n_left, left["start"] + n_left, n_right
    if not left["is_counted"]:
        return 0, 0
    smaller = right if n_right < n_left else left
    smaller["is_counted"] = False
    right["level"] += n_right < n_left  # the left half waits, and keeps its own
    return smaller["start"], smaller["size"]


@helper
def _count_classes(task: Any, cases: Array, by_level: Floats, counts: Floats) -> None:
    if task["is_counted"]:
        for c in range(counts.size):
            counts[c] = by_level[task["level"], c]
    else:
        for i in range(cases.size):
            counts[cases[i]["label"]] += cases[i]["weight"]


@helper
def _mark_classes(
    cases: Array, parents_k: int, k: int, local: Ints, is_signed: bool, signs: Array
) -> None:
    """Give the cases their classes in the forms that rating a lane reads."""
    if k != parents_k:  # else the parent's numbering still holds
        for i in range(cases.size):
            cases[i]["local"] = local[cases[i]["label"]]
    if k == 2 and is_signed:
        fill_signs(cases, signs)


@helper
def _weigh(node: Any, counts: Floats, classes: Array, totals: Floats, local: Ints) -> int:
    """Fill in the node's weights and class. Number the classes present, and return their count."""
    k, label = 0, 0
    for c in range(counts.size):
        local[c] = 0
        if counts[c] > 0.0:
            local[c], classes[k], totals[k] = k, c, counts[c]
            node["weight"] += counts[c]
            k += 1
        if counts[c] > counts[label] + WEIGHT_TOLERANCE:
            label = c
    node["label"] = label
    return k


@kernel
def _collapse(nodes: Array, counts: Floats, errors: Floats) -> None:
    """Undo the splits that do not lower the training errors."""
    for at in range(nodes.size - 1, -1, -1):
        node, below = nodes[at], 0.0
        errors[at] = node["weight"] - counts[at, node["label"]]
        for child in range(node["first_child"], node["first_child"] + node["n_children"]):
            below += errors[child]
        if node["n_children"] > 0 and below < errors[at] - EPSILON:
            errors[at] = below
        else:
            node["n_children"] = 0
