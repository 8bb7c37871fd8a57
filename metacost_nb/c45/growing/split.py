"""Chooses a node's test: the best gain ratio among the tests of at least average gain."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from metacost_nb.c45.growing.categories import (
    MAX_LISTED_CATEGORIES,
    join_groups,
    rate_groups,
    write_routes,
)
from metacost_nb.c45.growing.coded_cuts import best_coded_cut
from metacost_nb.c45.growing.cuts import best_cut
from metacost_nb.c45.growing.tallies import count_column, fill_groups, list_cells, list_met_cells
from metacost_nb.c45.growing.thresholds import coded_threshold, lane_threshold
from metacost_nb.c45.growing.workspace import Limits, Source, SplitSpace
from metacost_nb.c45.information import EPSILON, GAIN_TOLERANCE
from metacost_nb.common.arrays import Array, Floats
from metacost_nb.runtime.jit import helper
from metacost_nb.table.sorted_columns import ROW_SHIFT

MODULUS = 2**31 - 1
# With more codes than this to a case, a node looks through its cases and not through the codes.
_MOST_CODES_A_CASE = 1024


@helper
def choose_test(
    node: Any,
    routes: Array,
    cases: Array,
    lanes: Array,
    task: Any,
    columns: Array,
    source: Source,
    limits: Limits,
    space: SplitSpace,
    joins: Floats | None,
) -> None:
    """Write the best test into `node`, or leave it a leaf. `joins` is None without subsets."""
    k, start, level = task["k"], task["start"], task["level"]
    weight, table, is_kept = node["weight"], source.table, limits.keeps_tallies
    tallies, cuts, categories, cells, lefts = space[:5]
    classes, totals, known = space.classes[:k], space.totals[:k], cuts.known[:k]
    weights, seen, words = tallies.weights[level], tallies.seen[level], tallies.seen_words[level]
    # Every column is rated in turn. One more round remakes the winner's groups, and writes it;
    # as a second call, that code would be compiled twice.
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
                node["threshold"] = _threshold(j, column, cases, lanes, start, source)
                node["n_children"] = 2
                return
        if slot < 0:
            lane = lanes[column["lane_slot"], start : start + cases.size]
            gain, information, at = best_cut(lane, cases, totals, limits, table, cuts)
            column["gain"], column["information"] = gain, information
            column["low"], column["high"] = at - 1, at
            continue

        first: Any = np.int64(tallies.first_cells[slot])
        if not is_kept:
            count_column(source.codes[slot], cases, weights, seen)
        if is_kept or n_values < _MOST_CODES_A_CASE * cases.size:
            n_cells = list_cells(first, n_values + 1, seen, words, cells)
        else:
            n_cells = list_met_cells(source.codes[slot], n_values, cases, seen, cells)
        n_groups = fill_groups(cells[:n_cells], classes, weights, seen, is_kept, categories.groups)
        has_missing = n_groups > 0 and np.int64(cells[n_groups - 1]) == first + n_values
        n_groups -= has_missing
        groups = categories.groups[:n_groups]
        if n_groups < 2:
            column["gain"] = -math.inf
        elif column["is_numeric"]:
            for c in range(k):
                known[c] = totals[c] - (categories.groups[n_groups, c] if has_missing else 0.0)
            gain, information, at = best_coded_cut(groups, known, weight, limits, table, lefts)
            column["gain"], column["information"] = gain, information
            column["low"] = np.int64(cells[at - 1]) - first
            column["high"] = np.int64(cells[at]) - first
        else:
            rest, lists_all = -1, n_values <= MAX_LISTED_CATEGORIES
            for g in range(n_groups):
                categories.present[g], categories.owner[g] = np.int64(cells[g]) - first, g
            if joins is not None:  # noqa: SIM102  (Numba drops this branch only if it stands alone)
                if n_values > 2:
                    owner, lists_all = categories.owner, False
                    rest = join_groups(groups, owner, k, weight, limits.min_cases, table, joins)
            if turn < columns.size:
                gain, information, n_large = rate_groups(groups, k, weight, limits.min_cases, table)
                column["gain"] = gain if n_large >= 2 else -math.inf
                column["information"] = information
            else:
                write_routes(node, routes, n_values, 0 if lists_all else n_groups, rest, categories)


@helper
def draw_columns(columns: Array, n_drawn: int, state: int) -> int:
    """Mark a random set of columns. `state` is that of a Lehmer generator; return the next."""
    for j in range(columns.size):
        state = state * 48271 % MODULUS
        columns[j]["is_drawn"] = is_drawn = state * (columns.size - j) < n_drawn * MODULUS
        n_drawn -= is_drawn
    return state


@helper
def _best_column(columns: Array, weight: float) -> int:
    """The column to test, from the ratings in `columns`, or -1 for none."""
    total, count = 0.0, 0
    for j in range(columns.size):
        if columns[j]["gain"] > -math.inf and columns[j]["is_averaged"]:
            total += columns[j]["gain"]
            count += 1
    best, best_ratio = -1, -math.inf
    for j in range(columns.size if count else 0):
        gain, information = columns[j]["gain"], columns[j]["information"]
        qualifies = gain >= total / count - EPSILON * weight and information > EPSILON * weight
        if qualifies and gain / information > best_ratio + GAIN_TOLERANCE:
            best, best_ratio = j, gain / information
    return best


@helper
def _threshold(j: int, column: Any, cases: Array, lanes: Array, start: int, source: Source) -> Any:
    low, high, slot = column["low"], column["high"], column["lane_slot"]
    if slot < 0:
        first = source.first_cells[column["code_slot"]]
        return coded_threshold(first + low, first + high, source.values, source.is_sampled)
    values = source.matrix[:, j]
    below = values[cases[lanes[slot, start + low] >> ROW_SHIFT]["row"]]
    above = values[cases[lanes[slot, start + high] >> ROW_SHIFT]["row"]]
    return lane_threshold(below, above, values, source.lanes[slot], source.weights)
