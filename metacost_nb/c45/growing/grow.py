"""Grows the unpruned tree, depth first from an explicit stack of tasks.

A *task* is a run of sibling nodes and their cases. A task of one node weighs it and chooses its
test, and then stands for its children. A task of several is partitioned into two halves.

The tasks keep their cases end to end in one array, the top task's last. So when cases with a
missing value go to both halves, there is always free space to spill into.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.growing.histograms import add_to_histogram, clear_histogram
from metacost_nb.c45.growing.partition import (
    PartitionSpace,
    assign_sides,
    count_sides,
    partition_cases,
    partition_columns,
    partition_space,
    sample_sorted_columns,
)
from metacost_nb.c45.growing.split import MODULUS, choose_test, draw_columns
from metacost_nb.c45.growing.two_class_cuts import fill_signs
from metacost_nb.c45.growing.workspace import (
    GrowthData,
    GrowthSettings,
    SplitSpace,
    describe_columns,
    growth_data,
    growth_settings,
    split_space,
)
from metacost_nb.c45.information import EPSILON, WEIGHT_TOLERANCE
from metacost_nb.c45.nodes import NODE, ROUTE, GrownTree, TreeArrays, cases_of, compacted, reachable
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
        ("buffer", np.int64),  # of its histogram
        ("is_counted", np.int64),  # whether that buffer holds its cases already
    ]
)
# Places in `used`: three arrays' lengths, the generator's state, and the cases that were shared.
_N_TASKS, _N_NODES, _N_ROUTES, _RANDOM, _N_SHARED = range(5)


class _Growth(NamedTuple):
    """The arrays that are enlarged as the tree grows."""

    tree: TreeArrays
    spans: Ints  # nodes x (start, stop): where their cases lie
    tasks: Array  # the stack, of _TASK
    cases: Array  # of CASE
    sorted_columns: Array  # columns x cases: each task's part is sorted on its own


def grow(
    training: TrainingSet, sample: Sample, options: Options, n_drawn: int = 0, seed: int = 0
) -> GrownTree:
    """With `n_drawn`, a node tries that many random columns, and all only if those give no test."""
    ranks, size, k = training.ranks, len(sample.rows), sample.n_classes
    room, widest = size + 2, max(2, int(ranks.n_categories.max()))
    guess = 64 + min(size, 2**16 // k) // 2  # nodes; the arrays are enlarged if it is too few
    growth = _Growth(
        TreeArrays(np.zeros(guess, NODE), np.zeros(guess, ROUTE), np.zeros((guess, k))),
        np.zeros((guess, 2), np.int64),
        np.zeros(128, _TASK),
        cases_of(sample, room),
        sample_sorted_columns(ranks.sorted_columns, sample.rows, room),
    )
    settings = growth_settings(ranks, sample, growth.cases["weight"][:size], options, n_drawn)
    columns = describe_columns(ranks, float(growth.cases["weight"].sum()), options.subsets)
    data = growth_data(training, sample, settings)
    merge_losses = np.empty((widest, widest)) if options.subsets else None
    spaces = partition_space(size), split_space(ranks, size, k, settings), merge_losses

    growth.tasks[0]["high"], growth.tasks[0]["size"] = 1, size
    used = np.array([1, 1, 0, 1 + seed % (MODULUS - 1), 0], np.int64)
    while used[_N_TASKS]:
        checkpoint()
        growth = _with_room(growth, used, widest, room)
        room = _grow(growth, used, widest, columns, data, settings, *spaces)

    nodes, routes, counts = growth.tree
    nodes = nodes[: used[_N_NODES]]
    _collapse(nodes, counts, np.empty(len(nodes)))
    kept = reachable(nodes)
    places = (None, None) if used[_N_SHARED] else (growth.cases, growth.spans.take(kept, axis=0))
    return GrownTree(*compacted(TreeArrays(nodes, routes, counts), kept), data.is_sampled, *places)


def _with_room(growth: _Growth, used: Ints, widest: int, n_cases: int) -> _Growth:
    """With room for this many cases, and for one more test of the most branches."""
    (nodes, routes, counts), spans, tasks, cases, sorted_columns = growth
    n_nodes, n_routes = used[_N_NODES] + widest, used[_N_ROUTES] + widest
    tree = TreeArrays(
        enlarged(nodes, n_nodes), enlarged(routes, n_routes), enlarged(counts, n_nodes)
    )
    if n_cases > len(cases):
        cases = enlarged(cases, n_cases)
        sorted_columns = np.pad(
            sorted_columns, ((0, 0), (0, len(cases) - sorted_columns.shape[1])), "empty"
        )
    return _Growth(
        tree, enlarged(spans, n_nodes), enlarged(tasks, used[_N_TASKS] + 1), cases, sorted_columns
    )


@kernel
def _grow(
    growth: _Growth,
    used: Ints,
    widest: int,
    columns: Array,
    data: GrowthData,
    settings: GrowthSettings,
    moving: PartitionSpace,
    space: SplitSpace,
    merge_losses: Floats | None,
) -> Any:
    """Depth-first tree induction. It pauses when its time is up or an array is full.

    used: the counters named by _N_TASKS and its fellows, from which the next call resumes.
    widest: the most branches that a test can have.
    Return the length that `growth.cases` needs, or 0 if it is long enough.
    """
    (nodes, routes, counts), spans, tasks, cases, sorted_columns = growth
    codes, histograms, steps = data.codes, space.histograms, 0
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

        if task["high"] - at > 1:  # several siblings: divide them and their cases in two
            parent, moves = nodes[task["parent"]], moving.moves[:size]
            assign_sides(
                task, parent, columns[parent["feature"]], routes, codes, sorted_columns, here, moves
            )
            n_left, n_right, n_shared = sizes = count_sides(here, moves)
            if start + n_left + n_right > cases.size:
                return start + n_left + n_right
            partition_cases(cases[start:], sizes, moves, moving.cases)
            partition_columns(sorted_columns, start, sizes, moves, moving.entries)
            tasks[used[_N_TASKS]] = task
            first_lost, n_lost = _halve(task, tasks[used[_N_TASKS]], n_left, n_right)
            add_to_histogram(
                codes, cases[first_lost : first_lost + n_lost], -1.0, histograms, task["buffer"]
            )
            used[_N_TASKS] += 1
            used[_N_SHARED] += n_shared
            continue

        # One node: weigh it, and look for a test if it could be split.
        node, by_class = nodes[at], counts[at]
        spans[at, 0], spans[at, 1] = start, start + size
        _count_classes(task, here, histograms.totals, by_class)
        k = _weigh(node, by_class, space.classes, space.totals, space.local)
        is_mixed = node["weight"] - by_class[node["label"]] > WEIGHT_TOLERANCE
        is_large = node["weight"] >= 2 * settings.min_cases - WEIGHT_TOLERANCE
        if is_mixed and is_large and task["depth"] != settings.max_depth:
            if sorted_columns.shape[0]:
                _mark_classes(here, task["k"], k, space.local, settings.is_signed, space.cuts.signs)
            if settings.subtracts and not task["is_counted"]:
                add_to_histogram(codes, here, 1.0, histograms, task["buffer"])
                for bin_ in range(data.is_sampled.size if at == 0 else 0):
                    data.is_sampled[bin_] = histograms.occupied[0, bin_]
            task["k"], task["is_counted"] = k, settings.subtracts
            node["first_route"], node["first_child"] = used[_N_ROUTES], used[_N_NODES]
            for n_drawn in (settings.n_drawn, columns.size):
                if settings.n_drawn < columns.size:
                    used[_RANDOM] = draw_columns(columns, n_drawn, used[_RANDOM])
                choose_test(
                    node,
                    routes,
                    here,
                    sorted_columns,
                    task,
                    columns,
                    data,
                    settings,
                    space,
                    merge_losses,
                )
                if node["n_children"] > 0 or n_drawn >= columns.size:
                    break
        if node["n_children"] == 0:
            if task["is_counted"]:
                clear_histogram(histograms, task["buffer"], space.classes[:k])
            used[_N_TASKS] -= 1
            continue
        # The task now stands for the node's children.
        used[_N_NODES] += node["n_children"]
        used[_N_ROUTES] += node["n_routes"]
        task["parent"], task["low"], task["high"] = at, node["first_child"], used[_N_NODES]
        task["depth"] += 1
        for child in range(task["low"], task["high"]):
            nodes[child]["label"] = node["label"]  # kept if the branch is empty
    return 0


@helper
def _halve(left: Any, right: Any, n_left: int, n_right: int) -> tuple[int, int]:
    """Turn two copies of a task into its halves, and give the larger the parent's histogram.

    Return the start and size of the cases to subtract from that histogram.
    """
    left["high"] = right["low"] = (left["low"] + left["high"]) >> 1
    left["size"], right["start"], right["size"] = n_left, left["start"] + n_left, n_right
    if not left["is_counted"]:
        return 0, 0
    smaller = right if n_right < n_left else left
    smaller["is_counted"] = False
    right["buffer"] += n_right < n_left  # the left half waits, and keeps its own
    return smaller["start"], smaller["size"]


@helper
def _count_classes(task: Any, cases: Array, by_buffer: Floats, counts: Floats) -> None:
    if task["is_counted"]:
        for c in range(counts.size):
            counts[c] = by_buffer[task["buffer"], c]
    else:
        for i in range(cases.size):
            counts[cases[i]["label"]] += cases[i]["weight"]


@helper
def _mark_classes(
    cases: Array, parents_k: int, k: int, local: Ints, is_signed: bool, signs: Array
) -> None:
    """Give the cases their classes in the forms that the search of a sorted column reads."""
    if k != parents_k:  # else the parent's numbering still holds
        for i in range(cases.size):
            cases[i]["local"] = local[cases[i]["label"]]
    if k == 2 and is_signed:
        fill_signs(cases, signs)


@helper
def _weigh(node: Any, counts: Floats, classes: Array, totals: Floats, local: Ints) -> int:
    """Fill in the node's weight and class. Number the classes present, and return their count."""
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
    """Undo the splits that do not lower the training errors, in one bottom-up sweep.

    counts: nodes x classes. errors: scratch, by node.
    """
    for at in range(nodes.size - 1, -1, -1):
        node, below = nodes[at], 0.0
        errors[at] = node["weight"] - counts[at, node["label"]]
        for child in range(node["first_child"], node["first_child"] + node["n_children"]):
            below += errors[child]
        if node["n_children"] > 0 and below < errors[at] - EPSILON:
            errors[at] = below
        else:
            node["n_children"] = 0
