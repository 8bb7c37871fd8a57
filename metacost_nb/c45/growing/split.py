"""Chooses a node's test: the best gain ratio among the columns of at least average gain."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from metacost_nb.c45.growing.categories import (
    MAX_LISTED_CATEGORIES,
    merge_groups,
    score_groups,
    write_routes,
)
from metacost_nb.c45.growing.coded_cuts import best_coded_cut
from metacost_nb.c45.growing.histograms import (
    add_column_to_histogram,
    fill_groups,
    list_bins_of_cases,
    list_occupied_bins,
)
from metacost_nb.c45.growing.sorted_cuts import best_sorted_cut
from metacost_nb.c45.growing.thresholds import coded_threshold, sorted_threshold
from metacost_nb.c45.growing.workspace import GrowthData, GrowthSettings, SplitSpace
from metacost_nb.c45.information import EPSILON, GAIN_TOLERANCE
from metacost_nb.common.arrays import Array, Floats
from metacost_nb.runtime.jit import helper
from metacost_nb.table.sorted_columns import ROW_SHIFT

# The Lehmer generator of Park and Miller. Its products fit in 63 bits.
MODULUS, _MULTIPLIER = 2**31 - 1, 48271
# With more codes than this to a case, a node looks through its cases and not through the codes.
_MAX_CODES_PER_CASE = 1024


@helper
def choose_test(
    node: Any,
    routes: Array,
    cases: Array,
    sorted_columns: Array,
    task: Any,
    columns: Array,
    data: GrowthData,
    settings: GrowthSettings,
    space: SplitSpace,
    merge_losses: Floats | None,
) -> None:
    """Search each column for its best test, and write the winner into `node`, or leave it a leaf.

    cases: the node's own. Its entries in `sorted_columns` begin at the task's `start`.
    columns: of COLUMN. Each one's best test is recorded there.
    merge_losses: scratch for `merge_groups`, or None if subsets are not wanted.
    """
    k, start, buffer = task["k"], task["start"], task["buffer"]
    weight, lookup, subtracts = node["weight"], data.lookup, settings.subtracts
    histograms, cuts, categories, bins, lefts = space[:5]
    classes, totals, known = space.classes[:k], space.totals[:k], cuts.known[:k]
    weights, occupied, words = (
        histograms.weights[buffer],
        histograms.occupied[buffer],
        histograms.occupied_words[buffer],
    )
    # A last turn goes back to the winner, to write its test. A categorical one needs its groups
    # again, and a second call to the inlined code that makes them would be compiled twice.
    for turn in range(columns.size + 1):
        j = turn if turn < columns.size else _best_column(columns, weight)
        if j < 0:
            return
        column = columns[j]
        slot, n_values = column["code_slot"], column["n_values"]
        if not column["is_drawn"]:
            column["gain"] = -math.inf
            continue
        if turn == columns.size:
            node["feature"] = j
            if column["is_numeric"]:
                node["threshold"] = _threshold(j, column, cases, sorted_columns, start, data)
                node["n_children"] = 2
                return
        if slot < 0:  # a sorted column
            entries = sorted_columns[column["sorted_slot"], start : start + cases.size]
            gain, split_info, at = best_sorted_cut(entries, cases, totals, settings, lookup, cuts)
            column["gain"], column["split_info"] = gain, split_info
            column["low"], column["high"] = at - 1, at
            continue

        # A coded column: make a group of class weights for each value that the node has.
        first: Any = np.int64(histograms.first_bins[slot])
        if not subtracts:
            add_column_to_histogram(data.codes[slot], cases, weights, occupied)
        if subtracts or n_values < _MAX_CODES_PER_CASE * cases.size:
            n_bins = list_occupied_bins(first, n_values + 1, occupied, words, bins)
        else:
            n_bins = list_bins_of_cases(data.codes[slot], n_values, cases, occupied, bins)
        n_groups = fill_groups(
            bins[:n_bins], classes, weights, occupied, subtracts, categories.groups
        )
        has_missing = n_groups > 0 and np.int64(bins[n_groups - 1]) == first + n_values
        n_groups -= has_missing  # the group of missing values comes last, and is no branch
        groups = categories.groups[:n_groups]
        if n_groups < 2:
            column["gain"] = -math.inf
        elif column["is_numeric"]:
            for c in range(k):
                known[c] = totals[c] - (categories.groups[n_groups, c] if has_missing else 0.0)
            gain, split_info, at = best_coded_cut(groups, known, weight, settings, lookup, lefts)
            column["gain"], column["split_info"] = gain, split_info
            column["low"] = np.int64(bins[at - 1]) - first
            column["high"] = np.int64(bins[at]) - first
        else:
            rest, lists_all = -1, n_values <= MAX_LISTED_CATEGORIES
            for g in range(n_groups):
                categories.present[g], categories.owner[g] = np.int64(bins[g]) - first, g
            if merge_losses is not None:  # noqa: SIM102  (Numba drops this branch only if it stands alone)
                if n_values > 2:
                    owner, lists_all = categories.owner, False
                    rest = merge_groups(
                        groups, owner, k, weight, settings.min_cases, lookup, merge_losses
                    )
            if turn < columns.size:
                gain, split_info, n_large = score_groups(
                    groups, k, weight, settings.min_cases, lookup
                )
                column["gain"] = gain if n_large >= 2 else -math.inf
                column["split_info"] = split_info
            else:
                write_routes(node, routes, n_values, 0 if lists_all else n_groups, rest, categories)


@helper
def draw_columns(columns: Array, n_drawn: int, state: int) -> int:
    """Mark `n_drawn` random columns, by selection sampling (Knuth's Algorithm S).

    `state` is that of a Lehmer generator. Return its next state.
    """
    for j in range(columns.size):
        state = state * _MULTIPLIER % MODULUS
        columns[j]["is_drawn"] = is_drawn = state * (columns.size - j) < n_drawn * MODULUS
        n_drawn -= is_drawn
    return state


@helper
def _best_column(columns: Array, weight: float) -> int:
    """The column of highest gain ratio among those of at least average gain, or -1 for none."""
    total, count = 0.0, 0
    for j in range(columns.size):
        if columns[j]["gain"] > -math.inf and columns[j]["is_averaged"]:
            total += columns[j]["gain"]
            count += 1
    best, best_ratio = -1, -math.inf
    for j in range(columns.size if count else 0):
        gain, split_info = columns[j]["gain"], columns[j]["split_info"]
        qualifies = gain >= total / count - EPSILON * weight and split_info > EPSILON * weight
        if qualifies and gain / split_info > best_ratio + GAIN_TOLERANCE:
            best, best_ratio = j, gain / split_info
    return best


@helper
def _threshold(
    j: int, column: Any, cases: Array, sorted_columns: Array, start: int, data: GrowthData
) -> Any:
    low, high, slot = column["low"], column["high"], column["sorted_slot"]
    if slot < 0:
        first = data.first_bins[column["code_slot"]]
        return coded_threshold(first + low, first + high, data.bin_values, data.is_sampled)
    values = data.matrix[:, j]
    below = values[cases[sorted_columns[slot, start + low] >> ROW_SHIFT]["row"]]
    above = values[cases[sorted_columns[slot, start + high] >> ROW_SHIFT]["row"]]
    return sorted_threshold(below, above, values, data.sorted_columns[slot], data.weights)
