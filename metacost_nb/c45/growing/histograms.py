"""Class histograms: the weight of a node's cases by class and bin, for the coded columns.

They are made in one of two ways:

- By *histogram subtraction*, if all weights are whole numbers, so that subtracting is exact. One
  histogram holds all the columns. At a split, the smaller side's cases are subtracted from it, and
  the larger side takes over what is left. The smaller side is counted afresh when its turn comes.
- Otherwise column by column. Each is counted when it is searched, and cleared as it is read.

With subtraction, each task of `grow` names a *buffer*. The right side of a split is grown first.
If it is the larger, it takes the parent's buffer, and hands it back empty for the left side. If it
is the smaller, the left side's counts wait in the parent's buffer, and it takes the next one. So a
new buffer holds at most half the cases of the one before, and log2(cases) buffers are enough.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, Words
from metacost_nb.rules.bits import ONE, ZERO
from metacost_nb.runtime.jit import helper, inlined
from metacost_nb.table.ranks import BINS_PER_WORD, Ranks

# Classes x bins. A larger histogram (2 MB) leaves the cache, and single columns are quicker.
_MAX_HISTOGRAM_SIZE = 2**18
# More columns than this at once would not stay in the cache.
_COLUMNS_PER_PASS = 32


class ClassHistograms(NamedTuple):
    weights: Floats  # buffers x classes x bins
    totals: Floats  # buffers x classes
    occupied: Array  # buffers x bins: 1 where there may be weight
    occupied_words: Words  # the same memory, to skip eight empty bins at once
    first_bins: Ints  # by coded column; all 0 without subtraction


def can_subtract(ranks: Ranks, n_classes: int) -> bool:
    return 0 < int(ranks.first_bins[-1]) * n_classes <= _MAX_HISTOGRAM_SIZE


def empty_histograms(ranks: Ranks, n_classes: int, n_rows: int, subtracts: bool) -> ClassHistograms:
    if subtracts:
        n_buffers, n_bins, firsts = n_rows.bit_length(), ranks.first_bins[-1], ranks.first_bins
    else:
        n_buffers, n_bins = 1, np.diff(ranks.first_bins).max(initial=BINS_PER_WORD)
        firsts = np.zeros_like(ranks.first_bins)
    words = np.zeros((n_buffers, n_bins // BINS_PER_WORD), np.uint64)
    weights = np.zeros((n_buffers, n_classes, n_bins))
    totals = np.zeros((n_buffers, n_classes))
    return ClassHistograms(weights, totals, words.view(np.uint8), words, firsts.astype(np.uint64))


@helper
def add_to_histogram(
    codes: Array, cases: Array, sign: float, histograms: ClassHistograms, buffer: int
) -> None:
    """Add the cases to a buffer, or with `sign` -1 subtract them. `codes` is columns x rows."""
    weights, totals, occupied = (
        histograms.weights[buffer],
        histograms.totals[buffer],
        histograms.occupied[buffer],
    )
    for start in range(0, codes.shape[0], _COLUMNS_PER_PASS):
        block, firsts = codes[start : start + _COLUMNS_PER_PASS], histograms.first_bins[start:]
        for i in range(cases.size):
            case = cases[i]
            row, label, weight = case["row"], case["label"], sign * case["weight"]
            by_bin = weights[label]
            if start == 0:
                totals[label] += weight
            for slot in range(block.shape[0]):
                bin_ = firsts[slot] + block[slot, row]
                by_bin[bin_] += weight
                occupied[bin_] = 1


@helper
def add_column_to_histogram(codes: Array, cases: Array, weights: Floats, occupied: Array) -> None:
    """Add the cases to `weights` (classes x codes), given one column's `codes` by table row."""
    for i in range(cases.size):
        code = codes[cases[i]["row"]]
        weights[cases[i]["label"], code] += cases[i]["weight"]
        occupied[code] = 1


@helper
def clear_histogram(histograms: ClassHistograms, buffer: int, classes: Words) -> None:
    """Empty a buffer that holds only these classes."""
    weights, words = histograms.weights[buffer], histograms.occupied_words[buffer]
    for c in range(classes.size):
        histograms.totals[buffer, classes[c]] = 0.0
    for word in range(words.size):
        if words[word]:
            words[word] = 0
            for c in range(classes.size):
                bins = weights[classes[c], word * BINS_PER_WORD :]
                for bin_ in range(BINS_PER_WORD):
                    bins[bin_] = 0.0


@inlined
def list_occupied_bins(first: int, n_codes: int, occupied: Array, words: Words, bins: Words) -> int:
    """Write a column's occupied bins to `bins` in order, and return how many there are."""
    count = ZERO
    for word in range(first // BINS_PER_WORD, (first + n_codes - 1) // BINS_PER_WORD + 1):
        if words[np.uint64(word)]:
            bin_ = np.uint64(word * BINS_PER_WORD)
            for _ in range(BINS_PER_WORD):
                bins[count] = bin_
                count += occupied[bin_]
                bin_ += ONE
    return np.int64(count)  # type: ignore[return-value]


@helper
def list_bins_of_cases(
    codes: Array, missing: int, cases: Array, occupied: Array, bins: Words
) -> int:
    """Like `list_occupied_bins`, for a few cases among very many categories. Missing is last."""
    count, has_missing, occupied[missing] = np.int64(0), np.int64(occupied[missing]), 0
    for i in range(cases.size):
        bins[count] = code = codes[cases[i]["row"]]
        count += np.int64(occupied[code])
        occupied[code] = 0
    bins[count] = missing
    return count + has_missing  # type: ignore[return-value]


@inlined
def fill_groups(
    bins: Words, classes: Words, weights: Floats, occupied: Array, subtracts: bool, groups: Floats
) -> int:
    """Copy each of `bins` that has weight to a row of `groups`, and return how many did.

    Empty ones are dropped from `bins`. Without subtraction, the histogram is cleared on the way.
    """
    count, k, last = ZERO, classes.size, np.uint64(classes.size)
    for i in range(bins.size):
        bin_, total, group = bins[i], 0.0, groups[count]
        for c in range(k):
            group[c] = weight = weights[classes[c], bin_]
            total += weight
            if not subtracts:
                weights[classes[c], bin_] = 0.0
        group[last], bins[count] = total, bin_
        occupied[bin_] = subtracts & (total > 0.0)
        count += ONE if total > 0.0 else ZERO
    return np.int64(count)  # type: ignore[return-value]
