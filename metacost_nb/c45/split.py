"""Chooses a node's test: the best gain ratio among the tests of at least average gain."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.categories import (
    MAX_LISTED_CATEGORIES,
    CategorySpace,
    find_groups,
    join_groups,
    rate_groups,
    write_routes,
)
from metacost_nb.c45.cuts import CutSpace, best_cut
from metacost_nb.c45.information import EPSILON, GAIN_TOLERANCE
from metacost_nb.c45.tallies import Tally, count_cases, merge_into_lane
from metacost_nb.core.arrays import Array, Floats
from metacost_nb.core.jit import helper
from metacost_nb.core.ranks import ROW_SHIFT

MODULUS = 2**31 - 1

COLUMN = np.dtype(
    [
        ("lane_slot", np.int64),  # -1 for a categorical column
        ("code_slot", np.int64),  # -1 for a numeric one of many values
        ("n_values", np.int64),
        ("is_averaged", np.int64),  # whether its gain enters the average
        ("is_drawn", np.int64),  # whether it may be tested at the node in hand
        # Its best test there:
        ("gain", np.float64),
        ("information", np.float64),
        ("cut", np.int64),
    ]
)


class Limits(NamedTuple):
    min_cases: float
    n_classes: float
    max_depth: int
    n_drawn: int  # how many columns each node draws


class SplitSpace(NamedTuple):
    tally: Tally
    cuts: CutSpace
    categories: CategorySpace


class Source(NamedTuple):
    """What a tree is grown from. None of it changes."""

    matrix: Floats
    lanes: Array
    codes: Array
    weights: Floats
    table: Floats


@helper
def choose_test(
    node: Any,
    routes: Array,
    cases: Array,
    lanes: Array,
    start: int,
    totals: Floats,
    columns: Array,
    source: Source,
    limits: Limits,
    space: SplitSpace,
    joins: Floats | None,
) -> None:
    """Write the best test into `node`, or leave it a leaf. `joins` is None without subsets."""
    k, weight, table = totals.size, node["weight"], source.table
    tally, cuts, categories = space
    # Every column is rated in turn. One more round remakes the winner's groups, and writes it.
    for turn in range(columns.size + 1):
        j = turn if turn < columns.size else _best_column(columns, weight)
        if j < 0:
            return
        column = columns[j]
        slot, n_categories = column["lane_slot"], column["n_values"]
        if not column["is_drawn"]:
            column["gain"] = -math.inf
            continue
        if column["code_slot"] >= 0:
            count_cases(source.codes[column["code_slot"]], cases, tally.weights, tally.seen)
        if slot >= 0:
            if column["code_slot"] >= 0:
                lane, held = (
                    tally.lane[: merge_into_lane(column["n_values"], k, tally)],
                    tally.cases,
                )
            else:
                lane, held = lanes[slot, start : start + cases.size], cases
            if turn < columns.size:
                rating = best_cut(lane, held, totals, limits, table, cuts)
                column["gain"], column["information"], column["cut"] = rating
                continue
            values = source.matrix[:, j]
            low = values[held[lane[column["cut"] - 1] >> ROW_SHIFT]["row"]]
            high = values[held[lane[column["cut"]] >> ROW_SHIFT]["row"]]
            node["threshold"] = _threshold(low, high, values, source.lanes[slot], source.weights)
            node["n_children"] = 2
        else:
            codes = source.codes[column["code_slot"]]
            n_groups = find_groups(codes, n_categories, cases, k, tally, categories)
            groups, rest = categories.groups[:n_groups], -1
            lists_all = n_categories <= MAX_LISTED_CATEGORIES
            if joins is not None:  # noqa: SIM102  (Numba drops this branch only if it stands alone)
                if n_categories > 2:
                    owner, lists_all = categories.owner, False
                    rest = join_groups(groups, owner, k, weight, limits.min_cases, table, joins)
            if turn < columns.size:
                gain, information, n_large = rate_groups(groups, k, weight, limits.min_cases, table)
                column["gain"] = gain if n_large >= 2 else -math.inf
                column["information"] = information
                continue
            write_routes(node, routes, n_categories, 0 if lists_all else n_groups, rest, categories)
        node["feature"] = j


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
def _threshold(low: float, high: float, values: Floats, lane: Array, weights: Floats) -> Any:
    """The sample's largest value that is not above the midpoint. `lane` holds every row."""
    middle = 0.5 * low + 0.5 * high
    if not low <= middle < high:  # neighbouring floats have no midpoint
        return low
    start, stop = 0, lane.size
    while start < stop:
        at = (start + stop) >> 1
        if values[lane[at] >> ROW_SHIFT] <= middle:
            start = at + 1
        else:
            stop = at
    while weights[lane[start - 1] >> ROW_SHIFT] == 0.0:
        start -= 1
    return values[lane[start - 1] >> ROW_SHIFT]
