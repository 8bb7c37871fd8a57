"""A node's cases counted by value and class, for columns that have few values.

A numeric column of that kind needs no sorted lane of its own to carry down the tree. Its tally,
read in order, is a short lane in which the cases of one value and class have become one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.c45.nodes import CASE
from metacost_nb.core.arrays import Array, Floats, Ints
from metacost_nb.core.jit import helper
from metacost_nb.core.ranks import MISSING, RISES, ROW_SHIFT


class Tally(NamedTuple):
    """The first two are all zero between uses."""

    weights: Floats  # codes x classes
    seen: Ints  # by code: 1 + a row that has it
    cases: Array
    lane: Array


def tally_space(n_codes: int, n_classes: int, n_rows: int) -> Tally:
    size = min(n_rows, (n_codes + 1) * n_classes) + 1
    by_code = np.zeros((n_codes + 1, n_classes)), np.zeros(n_codes + 1, np.int64)
    return Tally(*by_code, np.zeros(size, CASE), np.zeros(size, np.uint32))


@helper
def count_cases(codes: Array, cases: Array, weights: Floats, seen: Ints) -> None:
    for i in range(cases.size):
        case = cases[i]
        code = codes[case["row"]]
        weights[code, case["local"]] += case["weight"]
        seen[code] = case["row"] + 1


@helper
def merge_into_lane(n_values: int, k: int, tally: Tally) -> int:
    """Empty the tally into its `cases` and `lane`, and return their length."""
    weights, seen, merged, lane = tally
    size = np.uint64(0)
    for code in range(n_values + 1):
        if seen[code]:
            row, seen[code] = seen[code] - 1, 0
            flags = np.uint64(RISES | (MISSING if code == n_values else 0))
            for c in range(k):
                weight, weights[code, c], case = weights[code, c], 0.0, merged[size]
                case["weight"], case["row"], case["local"] = weight, row, c
                lane[size] = size << np.uint64(ROW_SHIFT) | flags
                is_kept = np.uint64(weight > 0.0)
                size += is_kept
                flags &= ~is_kept  # only the value's first case rises
    return np.int64(size)  # type: ignore[return-value]
