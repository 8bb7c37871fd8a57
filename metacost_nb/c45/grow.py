"""Grows the unpruned tree, depth first from an explicit stack.

Waiting tasks keep their cases end to end in one array, the task in hand last. So rows with a
missing value, which go both ways, can always spill over its end.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.categories import category_space
from metacost_nb.c45.cuts import MOST_SIGNED, cut_space, fill_signs
from metacost_nb.c45.information import EPSILON, WEIGHT_TOLERANCE, xlgx_table
from metacost_nb.c45.nodes import CASE, NODE, ROUTE, Grown, Shape, cases_of, compacted, reachable
from metacost_nb.c45.options import Options
from metacost_nb.c45.partition import (
    count_sides,
    move_cases,
    move_lanes,
    sample_lanes,
    sides_by_code,
    sides_by_lane,
    sides_by_route,
)
from metacost_nb.c45.split import (
    COLUMN,
    MODULUS,
    Limits,
    Source,
    SplitSpace,
    choose_test,
    draw_columns,
)
from metacost_nb.c45.tallies import can_keep, count_all, empty_tallies, wipe
from metacost_nb.core.arrays import Array, Floats, Ints, enlarged
from metacost_nb.core.batches import STEPS_PER_CALL, checkpoint
from metacost_nb.core.jit import helper, kernel
from metacost_nb.core.ranks import Ranks
from metacost_nb.core.training import Sample, TrainingSet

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
_MANY_VALUES = 0.3


class _Space(NamedTuple):
    columns: Array
    moves: Array
    spare_cases: Array
    spare_lane: Array
    local: Ints


def grow(
    training: TrainingSet, sample: Sample, options: Options, n_drawn: int = 0, seed: int = 0
) -> Grown:
    """With `n_drawn`, a node tries that many random columns, and all only if those give no test."""
    ranks, size, k = training.ranks, len(sample.rows), sample.n_classes
    room, widest = size + 2, max(2, int(ranks.n_categories.max()))
    cases, lanes = cases_of(sample, room), sample_lanes(ranks.lanes, sample.rows, room)
    weights = cases["weight"][:size]
    limits = _limits(ranks, sample, weights, options, n_drawn)
    space = _Space(
        _columns(ranks, float(weights.sum()), options.subsets),
        np.empty(size, np.uint32),
        np.empty(size, CASE),
        np.empty(size + 1, np.uint32),
        np.empty(k, np.int64),
    )
    joins = np.empty((widest, widest)) if options.subsets else None
    source = _source(training, sample, limits)
    fixed = source, limits, space, _split_space(ranks, size, k, limits), joins

    guess = 64 + min(size, 2**16 // k) // 2
    shape = Shape(np.zeros(guess, NODE), np.zeros(guess, ROUTE), np.zeros((guess, k)))
    tasks, spans = np.zeros(128, _TASK), np.zeros((guess, 2), np.int64)
    tasks[0]["high"], tasks[0]["size"] = 1, size
    used = np.array([1, 1, 0, 1 + seed % (MODULUS - 1), 0], np.int64)
    while used[_N_TASKS]:
        checkpoint()
        n_nodes = used[_N_NODES] + widest
        shape = Shape(
            enlarged(shape.nodes, n_nodes),
            enlarged(shape.routes, used[_N_ROUTES] + widest),
            enlarged(shape.counts, n_nodes),
        )
        tasks, spans = enlarged(tasks, used[_N_TASKS] + 1), enlarged(spans, n_nodes)
        if room > len(cases):
            cases = enlarged(cases, room)
            lanes = np.pad(lanes, ((0, 0), (0, len(cases) - lanes.shape[1])), "empty")
        room = _grow(shape, spans, tasks, used, cases, lanes, widest, *fixed)

    nodes, counts = shape.nodes[: used[_N_NODES]], shape.counts[: used[_N_NODES]]
    _collapse(nodes, counts, np.empty(len(nodes)))
    kept = reachable(nodes)
    shape = compacted(Shape(nodes, shape.routes, counts), kept)
    places = (None, None) if used[_N_SHARED] else (cases, spans.take(kept, axis=0))
    return Grown(*shape, source.is_sampled, *places)


def _limits(
    ranks: Ranks, sample: Sample, weights: Floats, options: Options, n_drawn: int
) -> Limits:
    n_columns = len(ranks.n_values)
    is_whole = not ranks.has_gaps and bool((np.rint(weights) == weights).all())
    return Limits(
        float(options.min_cases),
        float(sample.n_possible),
        options.max_depth or -1,
        n_drawn or n_columns,
        is_whole,
        is_whole and len(ranks.lanes) > 0 and bool(weights.max() <= MOST_SIGNED),
        is_whole and n_drawn in (0, n_columns) and can_keep(ranks, sample.n_classes),
    )


def _source(training: TrainingSet, sample: Sample, limits: Limits) -> Source:
    ranks = training.ranks
    # The root's tally will tell which values the sample has, if it is of all columns.
    is_sampled = ranks.values_in(sample.rows[:0] if limits.keeps_tallies else sample.rows)
    coded = ranks.codes, ranks.first_cells, ranks.values, is_sampled
    return Source(training.matrix, ranks.lanes, *coded, sample.weights, xlgx_table())


def _split_space(ranks: Ranks, size: int, k: int, limits: Limits) -> SplitSpace:
    n_codes = int(ranks.n_values[ranks.code_slots >= 0].max(initial=0)) + 1
    return SplitSpace(
        empty_tallies(ranks, k, size, limits.keeps_tallies),
        cut_space(size, k),
        category_space(n_codes, k),
        np.zeros(n_codes + 1, np.uint64),
        np.zeros(2 * k),
        np.zeros(k, np.uint64),
        np.zeros(k),
    )


def _columns(ranks: Ranks, weight: float, subsets: bool) -> Array:
    columns = np.zeros(len(ranks.n_values), COLUMN)
    columns["lane_slot"], columns["code_slot"] = ranks.lane_slots, ranks.code_slots
    columns["n_values"], columns["is_numeric"] = ranks.n_values, ranks.n_categories < 0
    has_many = ranks.n_categories >= _MANY_VALUES * weight - WEIGHT_TOLERANCE
    columns["is_averaged"] = ~has_many | subsets | has_many.all()
    columns["is_drawn"] = True
    return columns


@kernel
def _grow(
    shape: Shape,
    spans: Ints,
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
    columns, tallies, steps = space.columns, splitting.tallies, 0
    most_nodes = min(nodes.size, counts.shape[0], spans.shape[0]) - widest
    while 0 < used[_N_TASKS] < tasks.size and steps < STEPS_PER_CALL:
        if used[_N_NODES] > most_nodes or used[_N_ROUTES] + widest > routes.size:
            break
        task = tasks[used[_N_TASKS] - 1]
        start, size = task["start"], task["size"]
        here = cases[start : start + size]
        steps += (size + 8) * columns.size

        if size == 0:
            used[_N_TASKS] -= 1
        elif task["high"] - task["low"] > 1:
            parent, middle = nodes[task["parent"]], (task["low"] + task["high"]) >> 1
            column, moves = columns[parent["feature"]], space.moves[:size]
            if column["lane_slot"] >= 0:
                sides_by_lane(
                    lanes[column["lane_slot"], start : start + size], column["high"], moves
                )
            elif column["is_numeric"]:
                sides_by_code(source.codes[column["code_slot"]], column, here, moves)
            else:
                codes, first_right = (
                    source.codes[column["code_slot"]],
                    middle - parent["first_child"],
                )
                sides_by_route(parent, routes, codes, column["n_values"], first_right, here, moves)
            n_left, n_right, n_unknown = sizes = count_sides(moves)
            if start + n_left + n_right > cases.size:
                return start + n_left + n_right
            move_cases(cases[start:], sizes, moves, space.spare_cases)
            move_lanes(lanes, start, sizes, moves, space.spare_lane)
            used[_N_SHARED] += n_unknown
            tasks[used[_N_TASKS]] = task
            right = tasks[used[_N_TASKS]]
            task["high"], task["size"] = middle, n_left
            right["low"], right["start"], right["size"] = middle, start + n_left, n_right
            used[_N_TASKS] += 1
            if task["is_counted"]:
                smaller = right if n_right < n_left else task
                lost = cases[smaller["start"] : smaller["start"] + smaller["size"]]
                count_all(source.codes, lost, -1.0, tallies, task["level"])
                smaller["is_counted"] = False
                right["level"] += n_right < n_left
        else:
            at = task["low"]
            node, spans[at, 0], spans[at, 1] = nodes[at], start, start + size
            if task["is_counted"]:
                for c in range(counts.shape[1]):
                    counts[at, c] = tallies.totals[task["level"], c]
            else:
                by_class = counts[at]
                for i in range(size):
                    by_class[here[i]["label"]] += here[i]["weight"]
            k = _weigh(node, counts[at], splitting.classes, splitting.totals, space.local)
            errors = node["weight"] - counts[at, node["label"]]
            is_large = node["weight"] >= 2 * limits.min_cases - WEIGHT_TOLERANCE
            if errors > WEIGHT_TOLERANCE and is_large and task["depth"] != limits.max_depth:
                if k != task["k"] and lanes.shape[0]:  # else the parent's numbering still holds
                    for i in range(size):
                        here[i]["local"] = space.local[here[i]["label"]]
                task["k"] = k
                if k == 2 and limits.is_signed:
                    fill_signs(here, splitting.cuts.signs)
                if limits.keeps_tallies and not task["is_counted"]:
                    count_all(source.codes, here, 1.0, tallies, task["level"])
                    task["is_counted"] = True
                    for cell in range(source.is_sampled.size if at == 0 else 0):
                        source.is_sampled[cell] = tallies.seen[0, cell]
                node["first_route"], node["first_child"] = used[_N_ROUTES], used[_N_NODES]
                for n_drawn in (limits.n_drawn, columns.size):
                    if limits.n_drawn < columns.size:
                        used[_RANDOM] = draw_columns(columns, n_drawn, used[_RANDOM])
                    choose_test(
                        node, routes, here, lanes, task, columns, source, limits, splitting, joins
                    )
                    if node["n_children"] > 0 or n_drawn >= columns.size:
                        break
            if node["n_children"] == 0:
                if task["is_counted"]:
                    wipe(tallies, task["level"], splitting.classes[:k])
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
