"""x lg x, from which every entropy is made, and the tolerances that settle near ties."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from metacost_nb.common.arrays import Floats, read_only
from metacost_nb.runtime.jit import helper

# Weights this close are equal.
WEIGHT_TOLERANCE = 1e-9
# A later cut or attribute must win by more than this, in bits a row.
GAIN_TOLERANCE = 1e-10
# The original's own allowance, in the average-gain filter and in collapsing.
EPSILON = 1e-3

_TABULATED = 2**16


@cache
def xlgx_table() -> Floats:
    whole = np.arange(_TABULATED, dtype=np.float64)
    return read_only(whole * np.log2(np.maximum(whole, 1.0)))


@helper
def xlgx(x: float, table: Floats) -> float:
    whole = np.int64(x)
    if whole >= x and 0 <= whole < _TABULATED:  # one compare fewer than for ==
        return table[whole]  # type: ignore[no-any-return]
    return x * math.log2(x) if x > 0.0 else 0.0
