"""C4.5's two measures, information and pessimistic errors, and the tolerances for near ties.

For class weights v with total w, the information is xlgx(w) - sum(xlgx(v)) bits, which is w times
the entropy. Gains and split information are kept in that form, not divided by the node's weight.
"""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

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

# Release 8 interpolates in this table, so z is 0.6925 at 0.25 and not the normal's 0.6745.
_CONFIDENCES = (0.0, 0.001, 0.005, 0.01, 0.05, 0.1, 0.2, 0.4, 1.0)
_DEVIATIONS = (4.0, 3.09, 2.58, 2.33, 1.65, 1.28, 0.84, 0.25, 0.0)


@cache
def tabulated_xlgx() -> Floats:
    # NumPy's own log2 rounds differently on each kind of CPU.
    logs = np.fromiter(map(math.log2, range(1, _TABULATED)), np.float64)
    table: Floats = np.arange(_TABULATED) * np.append(0.0, logs)
    return read_only(table)


@helper
def xlgx(x: float, lookup: Floats) -> float:
    """x * log2(x), read from `lookup` (see `tabulated_xlgx`) if x is a small whole number."""
    whole = int(x)
    if whole >= x and 0 <= whole < _TABULATED:  # one compare fewer than for ==
        return lookup[whole]  # type: ignore[no-any-return]
    return x * math.log2(x) if x > 0.0 else 0.0


class PruningConfidence(NamedTuple):
    """The option `confidence`, in the two forms that `pessimistic_errors` needs."""

    log_confidence: float
    z: float  # the normal deviate that leaves `confidence` in the upper tail


def pruning_confidence(confidence: float) -> PruningConfidence:
    return PruningConfidence(
        math.log(confidence), float(np.interp(confidence, _CONFIDENCES, _DEVIATIONS))
    )


@helper
def pessimistic_errors(n: float, errors: float, confidence: PruningConfidence) -> float:
    """The errors to expect of a leaf of weight `n` that makes `errors` on its training rows.

    From one error up, this is Wilson's score interval with a continuity correction. For none it is
    the exact binomial bound, and between the two it is interpolated. The cut-offs are release 8's.
    """
    if n <= 0.0:
        return 0.0
    e = 1.0 if errors < 0.9999 else errors
    f, z = e + 0.5, confidence.z
    if f >= n:
        upper = e + 0.67 * (n - e)  # release 8's rule where the interval breaks down
    else:
        upper = n * (f + z * z / 2 + z * math.sqrt(f * (1 - f / n) + z * z / 4)) / (n + z * z)
    if errors >= 0.9999:
        return upper
    if_no_errors = -n * math.expm1(confidence.log_confidence / n)
    return if_no_errors if errors < 1e-6 else if_no_errors + errors * (upper - if_no_errors)
