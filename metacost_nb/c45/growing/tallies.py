"""A node's cases counted by class and value, for the coded columns.

Most splits part a few rows from many. So where weights are whole numbers, and subtracting them is
exact, all columns are counted at once and the larger side *inherits* the tally, less the rows of
the smaller. Otherwise each column is counted when it is rated, and wiped as it is read.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, Words
from metacost_nb.runtime.jit import helper, inlined
from metacost_nb.table.ranks import CELLS_A_WORD, Ranks

_MOST_KEPT_WEIGHTS = 2**18
# More columns than this at once would not stay in the cache.
_COLUMNS_A_PASS = 32


class Tallies(NamedTuple):
    """A tally for each level. A side that waits with one keeps its level, so few are in use."""

    weights: Floats  # levels x classes x cells
    totals: Floats  # levels x classes
    seen: Array  # levels x cells: 1 where there may be weight
    seen_words: Words  # the same memory
    first_cells: Ints  # by coded column; all 0 if they take turns


def can_keep(ranks: Ranks, n_classes: int) -> bool:
    return bool(0 < ranks.first_cells[-1] * n_classes <= _MOST_KEPT_WEIGHTS)


def empty_tallies(ranks: Ranks, n_classes: int, n_rows: int, are_kept: bool) -> Tallies:
    if are_kept:
        # A new level goes only to the smaller half.
        n_levels, n_cells, firsts = n_rows.bit_length(), ranks.first_cells[-1], ranks.first_cells
    else:
        n_levels, n_cells = 1, np.diff(ranks.first_cells).max(initial=CELLS_A_WORD)
        firsts = np.zeros_like(ranks.first_cells)
    words = np.zeros((n_levels, n_cells // CELLS_A_WORD), np.uint64)
    weights = np.zeros((n_levels, n_classes, n_cells))
    totals = np.zeros((n_levels, n_classes))
    return Tallies(weights, totals, words.view(np.uint8), words, firsts.astype(np.uint64))


@helper
def count_all(codes: Array, cases: Array, sign: float, tallies: Tallies, level: int) -> None:
    weights, totals, seen = tallies.weights[level], tallies.totals[level], tallies.seen[level]
    for start in range(0, codes.shape[0], _COLUMNS_A_PASS):
        block, firsts = codes[start : start + _COLUMNS_A_PASS], tallies.first_cells[start:]
        for i in range(cases.size):
            row, weight = cases[i]["row"], sign * cases[i]["weight"]
            by_cell = weights[cases[i]["label"]]
            if start == 0:
                totals[cases[i]["label"]] += weight
            for slot in range(block.shape[0]):
                cell = firsts[slot] + block[slot, row]
                by_cell[cell] += weight
                seen[cell] = 1


@helper
def count_column(codes: Array, cases: Array, weights: Floats, seen: Array) -> None:
    for i in range(cases.size):
        code = codes[cases[i]["row"]]
        weights[cases[i]["label"], code] += cases[i]["weight"]
        seen[code] = 1


@helper
def wipe(tallies: Tallies, level: int, classes: Words) -> None:
    """Empty a tally that holds only these classes."""
    weights, words = tallies.weights[level], tallies.seen_words[level]
    for c in range(classes.size):
        tallies.totals[level, classes[c]] = 0.0
    for word in range(words.size):
        if words[word]:
            words[word] = 0
            for c in range(classes.size):
                cells = weights[classes[c], word * CELLS_A_WORD :]
                for cell in range(CELLS_A_WORD):
                    cells[cell] = 0.0


@inlined
def list_cells(first: int, n_codes: int, seen: Array, words: Words, cells: Words) -> int:
    """List a column's seen cells in order, and return how many there are."""
    count, start = np.uint64(0), np.uint64(first // CELLS_A_WORD)
    for word in range(start, start + np.uint64((n_codes - 1) // CELLS_A_WORD + 1)):
        if words[word]:
            for step in range(CELLS_A_WORD):
                cells[count] = cell = np.uint64(word) * np.uint64(CELLS_A_WORD) + np.uint64(step)
                count += np.uint64(seen[cell])
    return np.int64(count)  # type: ignore[return-value]


@helper
def list_met_cells(codes: Array, missing: int, cases: Array, seen: Array, cells: Words) -> int:
    """Like `list_cells`, for a few cases among a vast list of categories. Missing comes last."""
    count, has_missing, seen[missing] = np.int64(0), np.int64(seen[missing]), 0
    for i in range(cases.size):
        cells[count] = code = codes[cases[i]["row"]]
        count += np.int64(seen[code])
        seen[code] = 0
    cells[count] = missing
    return count + has_missing  # type: ignore[return-value]


@inlined
def fill_groups(
    cells: Words, classes: Words, weights: Floats, seen: Array, is_kept: bool, groups: Floats
) -> int:
    """Make a group of each cell that has weight, and drop the others. Return how many are left."""
    count, k = np.uint64(0), classes.size
    for i in range(cells.size):
        cell, total, group = cells[i], 0.0, groups[count]
        for c in range(k):
            group[c] = weight = weights[classes[c], cell]
            total += weight
            if not is_kept:
                weights[classes[c], cell] = 0.0
        group[np.uint64(k)], cells[count] = total, cell
        seen[cell] = is_kept & (total > 0.0)
        count += np.uint64(total > 0.0)
    return np.int64(count)  # type: ignore[return-value]
