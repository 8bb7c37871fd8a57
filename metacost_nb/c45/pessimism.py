"""C4.5's pessimistic estimate of errors: the upper end of a binomial confidence interval."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from metacost_nb.runtime.jit import helper

# Release 8 interpolates in this table, so z is 0.6925 at 0.25 and not the normal's 0.6745.
_CONFIDENCES = (0.0, 0.001, 0.005, 0.01, 0.05, 0.1, 0.2, 0.4, 1.0)
_DEVIATIONS = (4.0, 3.09, 2.58, 2.33, 1.65, 1.28, 0.84, 0.25, 0.0)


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
