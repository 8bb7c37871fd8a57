"""The inner loops of `sorted_cuts` at a node of two classes, whose weights are small whole numbers.

Each case becomes one byte of `signs`: its weight, negated for the second class. Those stay in the
cache where whole cases would not, and are summed in registers.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.c45.information import xlgx
from metacost_nb.common.arrays import Array, Floats
from metacost_nb.runtime.jit import helper
from metacost_nb.table.sorted_columns import RISES, ROW_SHIFT

MAX_SIGNED_WEIGHT = 127  # the largest int8
_SHIFT = np.uint64(ROW_SHIFT)  # an unsigned index needs no test for being negative


@helper
def fill_signs(cases: Array, signs: Array) -> None:
    for i in range(cases.size):
        signs[i] = np.int64(cases[i]["weight"]) * (1 - 2 * np.int64(cases[i]["local"]))


@helper
def count_signed(block: Array, signs: Array, lefts: Floats) -> Any:
    """Add the block's class weights to `lefts`, and return how often its value rises."""
    lead = first = n_rises = np.int64(0)
    for i in range(block.size):
        signed: Any = np.int64(signs[block[i] >> _SHIFT])
        lead += signed
        first += max(signed, 0)
    for i in range(block.size):  # on its own, this loop is done in vectors
        n_rises += np.int64(block[i]) & RISES
    lefts[0] += first
    lefts[1] += first - lead
    return n_rises


@helper
def scan_signed(
    block: Array,
    signs: Array,
    lefts: Floats,
    known: Floats,
    best: float,
    margin: float,
    lookup: Floats,
) -> tuple[float, int, float]:
    """Score every cut inside a block of entries, given the two class weights left of it.

    Return the best score, its place in the block (0 if none beats `best`), and its left weight.
    """
    first, second = np.uint64(lefts[0]), np.uint64(lefts[1])
    all_first, all_second = np.uint64(known[0]), np.uint64(known[1])
    best_at, best_weight, is_tabulated = 0, np.uint64(0), known[0] + known[1] < lookup.size
    for i in range(block.size - 1):
        signed: Any = np.int64(signs[block[i] >> _SHIFT])
        first += np.uint64(max(signed, 0))
        second += np.uint64(max(-signed, 0))
        far_first, far_second = all_first - first, all_second - second
        if is_tabulated:  # scoring every place is cheaper than a jump
            score = lookup[first] + lookup[second] - lookup[first + second]
            score += lookup[far_first] + lookup[far_second] - lookup[far_first + far_second]
        elif block[i + 1] & RISES:
            score = _side(first, second, lookup) + _side(far_first, far_second, lookup)
        else:
            continue
        if score > best + margin and block[i + 1] & RISES:
            best, best_at, best_weight = score, i + 1, first + second
    return best, best_at, float(best_weight)


@helper
def _side(first: Any, second: Any, lookup: Floats) -> float:
    """Minus the information in one side of a cut, given its two class weights."""
    return (
        xlgx(float(first), lookup)
        + xlgx(float(second), lookup)
        - xlgx(float(first + second), lookup)
    )
