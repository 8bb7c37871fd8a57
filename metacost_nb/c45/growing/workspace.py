"""What growing one tree reads, and the memory that it works in."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.c45.growing.categories import CategorySpace, category_space
from metacost_nb.c45.growing.cuts import CutSpace, cut_space
from metacost_nb.c45.growing.tallies import Tallies, can_keep, empty_tallies
from metacost_nb.c45.growing.two_class_cuts import MOST_SIGNED
from metacost_nb.c45.information import WEIGHT_TOLERANCE, xlgx_table
from metacost_nb.c45.options import Options
from metacost_nb.common.arrays import Array, Bools, Floats, Ints, Words
from metacost_nb.table.ranks import Ranks
from metacost_nb.table.training import Sample, TrainingSet

_MANY_VALUES = 0.3

COLUMN = np.dtype(
    [
        ("lane_slot", np.int64),  # -1 for a coded column
        ("code_slot", np.int64),
        ("n_values", np.int64),
        ("is_numeric", np.int64),
        ("is_averaged", np.int64),  # whether its gain enters the average
        ("is_drawn", np.int64),  # whether it may be tested at the node in hand
        # Its best test there:
        ("gain", np.float64),
        ("information", np.float64),
        ("low", np.int64),  # the last place in the lane, or code, left of the cut
        ("high", np.int64),  # and the first right of it
    ]
)


class Limits(NamedTuple):
    min_cases: float
    n_classes: float
    max_depth: int
    n_drawn: int  # how many columns each node draws
    is_whole: bool  # every case's weight is and stays a whole number
    is_signed: bool  # and small enough for `fill_signs`
    keeps_tallies: bool


class SplitSpace(NamedTuple):
    tallies: Tallies
    cuts: CutSpace
    categories: CategorySpace
    cells: Words
    lefts: Floats
    # The classes at the node in hand, their weights, and each class's place among them.
    classes: Words
    totals: Floats
    local: Ints


class Source(NamedTuple):
    """What a tree is grown from. It does not change once the root is counted."""

    matrix: Floats
    lanes: Array
    codes: Array
    first_cells: Ints
    values: Floats
    is_sampled: Bools  # by cell
    weights: Floats
    table: Floats


def limits_for(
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


def source_of(training: TrainingSet, sample: Sample, limits: Limits) -> Source:
    ranks = training.ranks
    # The root's tally will tell which values the sample has, if it is of all columns.
    is_sampled = ranks.values_in(sample.rows[:0] if limits.keeps_tallies else sample.rows)
    coded = ranks.codes, ranks.first_cells, ranks.values, is_sampled
    return Source(training.matrix, ranks.lanes, *coded, sample.weights, xlgx_table())


def split_space(ranks: Ranks, size: int, k: int, limits: Limits) -> SplitSpace:
    n_codes = int(ranks.n_values[ranks.code_slots >= 0].max(initial=0)) + 1
    return SplitSpace(
        empty_tallies(ranks, k, size, limits.keeps_tallies),
        cut_space(size, k),
        category_space(n_codes, k),
        np.zeros(n_codes + 1, np.uint64),
        np.zeros(2 * k),
        np.zeros(k, np.uint64),
        np.zeros(k),
        np.zeros(k, np.int64),
    )


def describe_columns(ranks: Ranks, weight: float, subsets: bool) -> Array:
    columns = np.zeros(len(ranks.n_values), COLUMN)
    columns["lane_slot"], columns["code_slot"] = ranks.lane_slots, ranks.code_slots
    columns["n_values"], columns["is_numeric"] = ranks.n_values, ranks.n_categories < 0
    has_many = ranks.n_categories >= _MANY_VALUES * weight - WEIGHT_TOLERANCE
    columns["is_averaged"] = ~has_many | subsets | has_many.all()
    columns["is_drawn"] = True
    return columns
