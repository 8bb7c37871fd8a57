"""x lg x, from which every entropy is made, and the tolerances that settle near ties.

For class weights v with total w, the information is xlgx(w) - sum(xlgx(v)) bits, which is w times
the entropy. Gains and split information are kept in that form, not divided by the node's weight.
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from metacost_nb.common.arrays import Floats, read_only
from metacost_nb.runtime.jit import helper

# Weights this close are equal: far above the rounding of a sum, and far below a row.
WEIGHT_TOLERANCE = 1e-9
# A later cut or attribute must win by more than this, in bits per row, so that rounding
# in the logarithms never settles a tie.
GAIN_TOLERANCE = 1e-10
# Release 8's own allowance, in the average-gain filter and in collapsing.
EPSILON = 1e-3

_TABULATED = 2**16  # 512 kB, which stays in the second-level cache


@cache
def tabulated_xlgx() -> Floats:
    whole = np.arange(_TABULATED, dtype=np.float64)
    return read_only(whole * np.log2(np.maximum(whole, 1.0)))


@helper
def xlgx(x: float, lookup: Floats) -> float:
    """x * log2(x), read from `lookup` (see `tabulated_xlgx`) if x is a small whole number."""
    whole = int(x)
    if whole >= x and 0 <= whole < _TABULATED:  # one compare fewer than for ==
        return lookup[whole]  # type: ignore[no-any-return]
    return x * math.log2(x) if x > 0.0 else 0.0
