"""Grows the unpruned tree, depth first from an explicit stack of tasks.

A *task* is a run of sibling nodes and their cases. A task of one node weighs it and chooses its
test, and then stands for its children. A task of several is partitioned into two halves.

The tasks keep their cases end to end in one array, the top task's last. So when cases with a
missing value go to both halves, there is always free space to spill into.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.growing.categories import CategorySpace, category_space, write_routes
from metacost_nb.c45.growing.histograms import add_to_histogram, clear_histogram
from metacost_nb.c45.growing.partition import (
    count_sides,
    partition_cases,
    partition_columns,
    partition_with_missing,
    sample_sorted_columns,
    sides_by_category,
    sides_by_cut,
    sides_by_entry,
)
from metacost_nb.c45.growing.sorted_cuts import (
    SortedSpace,
    best_sorted_cut,
    fill_signs,
    sorted_space,
)
from metacost_nb.c45.growing.split import (
    best_column,
    coded_threshold,
    draw_columns,
    search_coded,
    sorted_threshold,
)
from metacost_nb.c45.growing.workspace import (
    CodedSpace,
    GrowthData,
    GrowthSettings,
    NodeClasses,
    coded_space,
    describe_columns,
    growth_data,
    growth_settings,
    node_classes,
)
from metacost_nb.c45.measures import EPSILON, WEIGHT_TOLERANCE
from metacost_nb.c45.nodes import (
    CASE,
    NODE,
    ROUTE,
    GrownTree,
    TreeArrays,
    cases_of,
    compacted,
    reachable,
)
from metacost_nb.c45.options import Options
from metacost_nb.common.arrays import Array, Floats, Ints, enlarged
from metacost_nb.runtime.batches import STEPS_PER_CALL, checkpoint
from metacost_nb.runtime.jit import helper, kernel
from metacost_nb.runtime.parallel import RANDOM_LIMIT
from metacost_nb.table.training import Sample, TrainingSet

_TASK = np.dtype(
    [
        ("parent", np.intp),
        ("low", np.intp),  # the task is to grow that parent's children [low, high)
        ("high", np.intp),
        ("start", np.intp),  # where their cases lie
        ("size", np.intp),
        ("depth", np.intp),
        ("k", np.intp),  # the number of classes that `local` numbers
        ("buffer", np.intp),  # of its histogram
        ("is_counted", np.intp),  # whether that buffer holds its cases already
    ]
)
# Places in `used`: three arrays' lengths, the generator's state, and the cases that were shared.
_N_TASKS, _N_NODES, _N_ROUTES, _RANDOM, _N_SHARED = range(5)


class _Growth(NamedTuple):
    """The arrays that are enlarged as the tree grows."""

    nodes: Array  # these three are as in `TreeArrays`
    routes: Array
    counts: Floats
    spans: Ints  # nodes x (start, stop): where their cases lie
    tasks: Array  # the stack, of _TASK
    cases: Array  # of CASE


def grow(
    training: TrainingSet, sample: Sample, options: Options, n_drawn: int = 0, seed: int = 0
) -> GrownTree:
    """With `n_drawn`, a node tries that many random columns, and all only if those give no test."""
    ranks, size, k = training.ranks, len(sample.rows), sample.n_classes
    room, widest = size + 2, max(2, int(ranks.n_categories.max()))
    guess = 64 + min(size, 2**16 // k) // 2  # nodes; the arrays are enlarged if it is too few
    tree = np.zeros(guess, NODE), np.zeros(guess, ROUTE), np.zeros((guess, k))
    spans, tasks = np.zeros((guess, 2), np.intp), np.zeros(128, _TASK)
    growth = _Growth(*tree, spans, tasks, cases_of(sample, room))
    settings = growth_settings(ranks, sample, growth.cases["weight"][:size], options, n_drawn)
    columns = describe_columns(ranks, float(growth.cases["weight"].sum()), options.subsets)
    data, coded = growth_data(ranks, sample, settings), coded_space(ranks, size, k, settings)
    partitioning = np.empty(size, np.uint32), np.empty(size, CASE)
    inputs = widest, columns, data, settings, partitioning, node_classes(k), coded

    # Code that serves an argument of None is not compiled. Each mixture of them is another whole
    # compile, so categories and missing values go together, and subsets bring all the rest.
    entries, n_distinct = sample_sorted_columns(ranks, sample.rows, room)
    sorting = sorted_space(entries, training, sample) if len(entries) or options.subsets else None
    categories = None if ranks.is_plain and not options.subsets else category_space(len(coded.bins))
    merge_losses = np.empty((widest, widest)) if options.subsets else None

    tasks[0]["high"], tasks[0]["size"] = 1, size
    used = np.array([1, 1, 0, 1 + seed % (RANDOM_LIMIT - 1), 0], np.int64)
    while used[_N_TASKS]:
        checkpoint()
        growth = _with_room(growth, used, widest, room)
        if sorting is not None and (more := len(growth.cases) - entries.shape[1]):
            entries = np.pad(entries, ((0, 0), (0, more)), "empty")
            sorting = sorting._replace(columns=entries)
        room = _grow(growth, used, *inputs, sorting, categories, merge_losses)

    grown = TreeArrays(
        growth.nodes[: used[_N_NODES]], growth.routes, growth.counts[: used[_N_NODES]]
    )
    _collapse(grown.nodes, grown.counts, np.empty(len(grown.nodes)))
    kept = reachable(grown.nodes)
    places = (None, None) if used[_N_SHARED] else (growth.cases, growth.spans.take(kept, axis=0))
    return GrownTree(*compacted(grown, kept), data.is_sampled, n_distinct, ranks.is_plain, *places)


def _with_room(growth: _Growth, used: Ints, widest: int, n_cases: int) -> _Growth:
    """With room for this many cases, and for one more test of the most branches."""
    n_nodes, n_routes = used[_N_NODES] + widest, used[_N_ROUTES] + widest
    lengths = n_nodes, n_routes, n_nodes, n_nodes, used[_N_TASKS] + 1, n_cases
    return _Growth(*map(enlarged, growth, lengths))


@kernel
def _grow(
    growth: _Growth,
    used: Array,
    widest: int,
    columns: Array,
    data: GrowthData,
    settings: GrowthSettings,
    partitioning: tuple[Array, Array],
    classes: NodeClasses,
    coded: CodedSpace,
    sorting: SortedSpace | None,
    categories: CategorySpace | None,
    merge_losses: Floats | None,
) -> Any:
    """Depth-first tree induction. It pauses when its time is up or an array is full.

    used: the counters named by _N_TASKS and its fellows, from which the next call resumes.
    widest: the most branches that a test can have.
    columns: of COLUMN. Each holds its best test at the node that was last searched.
    partitioning: scratch for each case's move, and for the cases of a right side.
    sorting: None if no column is sorted. categories: None if the table is plain (see `Ranks`).
    Return the length that `growth.cases` needs, or 0 if it is long enough.
    """
    nodes, routes, counts, spans, tasks, cases = growth
    codes, histograms, steps = data.codes, coded.histograms, 0
    while 0 < used[_N_TASKS] < tasks.size and steps < STEPS_PER_CALL:
        if used[_N_NODES] + widest > nodes.size or used[_N_ROUTES] + widest > routes.size:
            break
        task = tasks[used[_N_TASKS] - 1]
        start, size, at, buffer = task["start"], task["size"], task["low"], task["buffer"]
        here = cases[start : start + size]
        steps += (size + 8) * columns.size
        if size == 0:
            used[_N_TASKS] -= 1
            continue

        if task["high"] - at > 1:  # several siblings: divide them and their cases in two
            parent, moves = nodes[task["parent"]], partitioning[0][:size]
            column = columns[parent["feature"]]  # a cut is still there: no search came between
            slot = column["code_slot"]
            if slot < 0:
                if sorting is not None:
                    entries = sorting.columns[column["sorted_slot"], start:]
                    sides_by_entry(entries, column["high"], moves)
            elif column["is_numeric"]:
                sides_by_cut(column, codes[slot], here, moves)
            elif categories is not None:
                middle = ((at + task["high"]) >> 1) - parent["first_child"]
                missing = column["n_values"]
                sides_by_category(parent, middle, routes, codes[slot], missing, here, moves)
            n_left, n_right, n_shared = sizes = count_sides(here, moves)
            if start + n_left + n_right > cases.size:
                return start + n_left + n_right
            if not n_shared:
                partition_cases(cases[start:], sizes, moves, partitioning[1])
            elif categories is not None:
                partition_with_missing(cases[start:], sizes, moves, partitioning[1])
            if sorting is not None:
                partition_columns(sorting.columns, start, sizes, moves, sorting.spare)
            tasks[used[_N_TASKS]] = task
            first, last = _halve(task, tasks[used[_N_TASKS]], n_left, n_right)
            add_to_histogram(codes, cases[first:last], -1.0, histograms, buffer)
            used[_N_TASKS] += 1
            used[_N_SHARED] += n_shared
            continue

        # One node: weigh it, and look for a test if it could be split.
        node, by_class = nodes[at], counts[at]
        spans[at, 0], spans[at, 1] = start, start + size
        _count_classes(task, here, histograms.totals, by_class)
        k = _weigh(node, by_class, classes)
        weight, labels, totals, best = node["weight"], classes.labels[:k], classes.totals[:k], -1
        view = here, buffer, weight, labels, totals
        is_mixed = weight - by_class[node["label"]] > WEIGHT_TOLERANCE
        is_large = weight >= 2 * settings.min_cases - WEIGHT_TOLERANCE
        if is_mixed and is_large and task["depth"] != settings.max_depth:
            if sorting is not None:
                _mark_classes(here, task["k"], k, classes.local, settings.is_signed, sorting.signs)
            if settings.subtracts and not task["is_counted"]:
                add_to_histogram(codes, here, 1.0, histograms, buffer)
                if at == 0:  # the root notes which values the sample holds
                    for bin_ in range(data.is_sampled.size):
                        data.is_sampled[bin_] = histograms.occupied[0, bin_]
            task["k"], task["is_counted"] = k, settings.subtracts
            node["first_route"], node["first_child"] = used[_N_ROUTES], used[_N_NODES]
            # If the columns drawn offer no split, try again with all of them.
            for n_drawn in (settings.n_drawn, columns.size):
                if settings.n_drawn < columns.size:
                    used[_RANDOM] = draw_columns(columns, n_drawn, used[_RANDOM])
                if sorting is not None:
                    # As a helper, this loop would have Numba optimise all that it calls again.
                    for j in range(columns.size):
                        column = columns[j]
                        if column["sorted_slot"] >= 0 and column["is_drawn"]:
                            entries = sorting.columns[column["sorted_slot"], start : start + size]
                            column["gain"], column["split_info"], cut = best_sorted_cut(
                                entries, here, totals, settings, data.lookup, sorting
                            )
                            column["low"], column["high"] = cut - 1, cut
                search_coded(columns, view, data, settings, coded, categories, merge_losses)
                best = best_column(columns, weight)
                if best >= 0 or n_drawn >= columns.size:
                    break
        if best < 0:
            if task["is_counted"]:
                clear_histogram(histograms, buffer, labels)
            used[_N_TASKS] -= 1
            continue

        # Write the winning test. The task then stands for the node's children.
        column, node["feature"], node["n_children"] = columns[best], best, 2
        if column["code_slot"] < 0:
            if sorting is not None:
                entries = sorting.columns[column["sorted_slot"], start:]
                node["threshold"] = sorted_threshold(best, column, here, entries, sorting.table)
        elif column["is_numeric"]:
            node["threshold"] = coded_threshold(column, data)
        elif categories is not None:  # search it again: later columns have overwritten its groups
            won = columns[best : best + 1]
            listed, rest = search_coded(won, view, data, settings, coded, categories, merge_losses)
            write_routes(node, routes, column["n_values"], listed, rest, categories)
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

    Return the start and stop of the cases to subtract from that histogram.
    """
    left["high"] = right["low"] = (left["low"] + left["high"]) >> 1
    left["size"], right["start"], right["size"] = n_left, left["start"] + n_left, n_right
    if not left["is_counted"]:
        return 0, 0
    smaller = right if n_right < n_left else left
    smaller["is_counted"] = False
    right["buffer"] += n_right < n_left  # the left half waits, and keeps its own
    return smaller["start"], smaller["start"] + smaller["size"]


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
def _weigh(node: Any, counts: Floats, classes: NodeClasses) -> int:
    """Fill in the node's weight and class. Number the classes present, and return their count."""
    (labels, totals, local), k, label = classes, 0, 0
    for c in range(counts.size):
        local[c] = 0
        if counts[c] > 0.0:
            local[c], labels[k], totals[k] = k, c, counts[c]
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
