"""What growing one tree reads, and the memory that it works in."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.c45.growing.histograms import ClassHistograms, can_subtract, empty_histograms
from metacost_nb.c45.growing.sorted_cuts import MAX_SIGNED_WEIGHT
from metacost_nb.c45.measures import WEIGHT_TOLERANCE, tabulated_xlgx
from metacost_nb.c45.options import Options
from metacost_nb.common.arrays import Array, Bools, Floats, Ints, Words
from metacost_nb.table.ranks import Ranks
from metacost_nb.table.training import Sample

# Release 8 leaves a column out of the average gain if it has this many categories for each row.
_MANY_VALUES = 0.3

COLUMN = np.dtype(
    [
        ("sorted_slot", np.intp),  # -1 for a coded column
        ("code_slot", np.intp),  # -1 for a sorted column
        ("n_values", np.intp),
        ("is_numeric", np.intp),
        ("is_averaged", np.intp),  # whether its gain enters the average
        ("is_drawn", np.intp),  # whether it may be tested at the current node
        # Its best test there:
        ("gain", np.float64),  # -inf if it has none
        ("split_info", np.float64),
        ("low", np.intp),  # the last entry, or code, left of the cut
        ("high", np.intp),  # and the first right of it
    ]
)


class GrowthSettings(NamedTuple):
    min_cases: float
    n_classes: float
    max_depth: int  # -1 for no limit
    n_drawn: int  # how many columns each node draws
    is_whole: bool  # every case's weight is and stays a whole number
    is_signed: bool  # and small enough for `fill_signs`
    subtracts: bool  # whether histograms are made by subtraction


class CodedSpace(NamedTuple):
    """The memory that searching the coded columns takes."""

    histograms: ClassHistograms
    groups: Floats  # for one column: its values at the node x (classes, then their total)
    bins: Words  # the bin of each of those
    known: Floats  # by class: the weight of the cases that have a value
    lefts: Floats  # scratch for `best_coded_cut`


class NodeClasses(NamedTuple):
    """The k classes that are present at the current node. Only the first k entries are in use."""

    labels: Words
    totals: Floats  # their weights
    local: Ints  # by label: its place among them


class GrowthData(NamedTuple):
    """What a tree is grown from. It does not change once the root is counted."""

    codes: Array  # these three are the table's `Ranks`
    first_bins: Ints
    bin_values: Floats
    is_sampled: Bools  # by bin: whether the sample has that value
    lookup: Floats  # for `xlgx`


def growth_settings(
    ranks: Ranks, sample: Sample, weights: Floats, options: Options, n_drawn: int
) -> GrowthSettings:
    n_columns = len(ranks.n_values)
    is_whole = not ranks.has_missing and bool((np.rint(weights) == weights).all())
    return GrowthSettings(
        float(options.min_cases),
        float(sample.n_possible),
        options.max_depth or -1,
        n_drawn or n_columns,
        is_whole,
        is_whole and len(ranks.sorted_columns) > 0 and bool(weights.max() <= MAX_SIGNED_WEIGHT),
        is_whole and n_drawn in (0, n_columns) and can_subtract(ranks, sample.n_classes),
    )


def growth_data(ranks: Ranks, sample: Sample, settings: GrowthSettings) -> GrowthData:
    # The root's histogram will tell which values the sample has, if it is of all columns.
    is_sampled = ranks.bins_used_by(sample.rows[:0] if settings.subtracts else sample.rows)
    return GrowthData(ranks.codes, ranks.first_bins, ranks.bin_values, is_sampled, tabulated_xlgx())


def coded_space(ranks: Ranks, size: int, k: int, settings: GrowthSettings) -> CodedSpace:
    n_codes = int(ranks.n_values[ranks.code_slots >= 0].max(initial=0)) + 1
    histograms = empty_histograms(ranks, k, size, settings.subtracts)
    bins = np.zeros(n_codes + 1, np.uint64)
    return CodedSpace(
        histograms, np.zeros((n_codes + 1, k + 1)), bins, np.zeros(k), np.zeros(2 * k)
    )


def node_classes(k: int) -> NodeClasses:
    return NodeClasses(np.zeros(k, np.uint64), np.zeros(k), np.zeros(k, np.intp))


def describe_columns(ranks: Ranks, weight: float, subsets: bool) -> Array:
    columns = np.zeros(len(ranks.n_values), COLUMN)
    columns["sorted_slot"], columns["code_slot"] = ranks.sorted_slots, ranks.code_slots
    columns["n_values"], columns["is_numeric"] = ranks.n_values, ranks.n_categories < 0
    has_many = ranks.n_categories >= _MANY_VALUES * weight - WEIGHT_TOLERANCE
    columns["is_averaged"] = ~has_many | subsets | has_many.all()
    columns["is_drawn"] = True
    return columns
