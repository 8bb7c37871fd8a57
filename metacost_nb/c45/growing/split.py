"""The search for a node's test.

`search_coded` finds each coded column's best test, as `sorted_cuts` does a sorted one's. Then
`best_column` takes the one of highest gain ratio among those of at least average gain. A cut's
threshold is the sample's largest value that is not above its midpoint.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from metacost_nb.c45.growing.categories import (
    MAX_LISTED_CATEGORIES,
    CategorySpace,
    merge_groups,
    score_groups,
)
from metacost_nb.c45.growing.cuts import best_coded_cut
from metacost_nb.c45.growing.histograms import (
    add_column_to_histogram,
    fill_groups,
    list_bins_of_cases,
    list_occupied_bins,
)
from metacost_nb.c45.growing.workspace import CodedSpace, GrowthData, GrowthSettings
from metacost_nb.c45.measures import EPSILON, GAIN_TOLERANCE
from metacost_nb.common.arrays import Array, Floats, Words
from metacost_nb.runtime.jit import helper
from metacost_nb.runtime.parallel import RANDOM_LIMIT, next_random
from metacost_nb.table.ranks import ROW_SHIFT

# With more codes than this to a case, a node looks through its cases and not through the codes.
# It is above `MAX_CODES`, so only a categorical column can have so many.
_MAX_CODES_PER_CASE = 1024

# A node as the search of the coded columns needs it: its cases, the buffer of its histogram, its
# weight, and the labels and weights of the classes that are present.
NodeView = tuple[Array, int, float, Words, Floats]


@helper
def search_coded(
    columns: Array,
    node: NodeView,
    data: GrowthData,
    settings: GrowthSettings,
    space: CodedSpace,
    categories: CategorySpace | None,
    merge_losses: Floats | None,
) -> tuple[int, int]:
    """Record in `columns` (of COLUMN) the best test of each coded one at a node.

    merge_losses: scratch for `merge_groups`, or None if subsets are not wanted.
    The last column's groups stay in `categories`. Return what `write_routes` needs of them.
    """
    cases, buffer, weight, labels, totals = node
    histograms, all_groups, bins, known, lefts = space
    weights, occupied = histograms.weights[buffer], histograms.occupied[buffer]
    words, lookup, min_cases = histograms.occupied_words[buffer], data.lookup, settings.min_cases
    k, known, n_listed, rest = labels.size, known[: labels.size], 0, -1
    for j in range(columns.size):
        column = columns[j]
        slot, n_values = column["code_slot"], column["n_values"]
        if slot < 0 or not column["is_drawn"]:
            continue

        # Make a group of class weights for each value that the node has.
        first: Any = np.int64(histograms.first_bins[slot])
        n_bins = 0
        if not settings.subtracts:
            add_column_to_histogram(data.codes[slot], cases, weights, occupied)
        if settings.subtracts or n_values < _MAX_CODES_PER_CASE * cases.size:
            n_bins = list_occupied_bins(first, n_values + 1, occupied, words, bins)
        elif categories is not None:
            n_bins = list_bins_of_cases(data.codes[slot], n_values, cases, occupied, bins)
        n = fill_groups(bins[:n_bins], labels, weights, occupied, settings.subtracts, all_groups)
        has_missing = n > 0 and np.int64(bins[n - 1]) == first + n_values
        n -= has_missing  # the group of missing values comes last, and is no branch
        groups = all_groups[:n]

        if n < 2:
            column["gain"] = -math.inf
        elif column["is_numeric"]:
            for c in range(k):
                known[c] = totals[c] - (all_groups[n, c] if has_missing else 0.0)
            gain, split_info, at = best_coded_cut(groups, known, weight, settings, lookup, lefts)
            column["gain"], column["split_info"] = gain, split_info
            column["low"] = np.int64(bins[at - 1]) - first
            column["high"] = np.int64(bins[at]) - first
        elif categories is not None:
            n_listed = n if n_values > MAX_LISTED_CATEGORIES else 0
            rest = -1
            for g in range(n):
                categories.present[g], categories.owner[g] = np.int64(bins[g]) - first, g
            if merge_losses is not None:  # noqa: SIM102 (Numba drops only a test that stands alone)
                if n_values > 2:
                    owner, n_listed = categories.owner, n
                    rest = merge_groups(groups, owner, k, weight, min_cases, lookup, merge_losses)
            gain, column["split_info"], n_large = score_groups(groups, k, weight, min_cases, lookup)
            column["gain"] = gain if n_large >= 2 else -math.inf
    return n_listed, rest


@helper
def draw_columns(columns: Array, n_drawn: int, state: int) -> int:
    """Mark `n_drawn` random columns, by selection sampling (Knuth's Algorithm S).

    `state` is that of `next_random`. Return its next state.
    """
    for j in range(columns.size):
        state = next_random(state)
        columns[j]["is_drawn"] = is_drawn = state * (columns.size - j) < n_drawn * RANDOM_LIMIT
        columns[j]["gain"] = -math.inf  # or a column that is not drawn would keep its last
        n_drawn -= int(is_drawn)  # less a NumPy boolean, it could be narrowed to 32 bits
    return state


@helper
def best_column(columns: Array, weight: float) -> int:
    """The column of highest gain ratio among those of at least average gain, or -1 for none.

    As in C4.5, a column of very many categories is not `is_averaged`, lest it raise the bar.
    """
    total, count = 0.0, 0
    for j in range(columns.size):
        if columns[j]["gain"] > -math.inf and columns[j]["is_averaged"]:
            total += columns[j]["gain"]
            count += 1
    if count == 0:
        return -1
    best, best_ratio = -1, -math.inf
    for j in range(columns.size):
        gain, split_info = columns[j]["gain"], columns[j]["split_info"]
        qualifies = gain >= total / count - EPSILON * weight and split_info > EPSILON * weight
        if qualifies and gain / split_info > best_ratio + GAIN_TOLERANCE:
            best, best_ratio = j, gain / split_info
    return best


@helper
def coded_threshold(column: Any, data: GrowthData) -> Any:
    """For the cut recorded in a coded COLUMN."""
    first, values = data.first_bins[column["code_slot"]], data.bin_values
    bin_ = first + column["high"]
    middle = _middle(values[first + column["low"]], values[bin_])
    while values[bin_] > middle or not data.is_sampled[bin_]:
        bin_ -= 1
    return values[bin_]


@helper
def sorted_threshold(
    j: int, column: Any, cases: Array, node_entries: Array, table: tuple[Floats, Array, Floats]
) -> Any:
    """For the cut recorded in sorted column j, by binary search of the whole table's entries."""
    matrix, sorted_columns, weights = table
    values, entries = matrix[:, j], sorted_columns[column["sorted_slot"]]
    low = values[cases[node_entries[column["low"]] >> ROW_SHIFT]["row"]]
    high = values[cases[node_entries[column["high"]] >> ROW_SHIFT]["row"]]
    middle, start, stop = _middle(low, high), 0, entries.size
    while start < stop:
        at = (start + stop) >> 1
        if values[entries[at] >> ROW_SHIFT] <= middle:
            start = at + 1
        else:
            stop = at
    while weights[entries[start - 1] >> ROW_SHIFT] == 0.0:  # not in the sample
        start -= 1
    return values[entries[start - 1] >> ROW_SHIFT]


@helper
def _middle(low: float, high: float) -> float:
    middle = 0.5 * low + 0.5 * high
    return middle if low <= middle < high else low  # neighbouring floats have no midpoint
