"""Warnings of costs that are valid, but probably not what was meant."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats
from metacost_nb.common.checks import TransposedCostsWarning, shown, warn
from metacost_nb.common.spelling import misspelt


def warn_of_slips(classes: Array, matrix: Floats, has_rows: Bools) -> None:
    """A class without rows is a reject option, unless it is misspelt or on the wrong axis."""
    if slip := misspelt(classes[~has_rows].tolist(), classes[has_rows].tolist()):
        warn(
            f"C names {shown(slip[0])}, which no row has, so it is taken as a reject option; "
            f"if it means {shown(slip[1])}, spell it so, or that class lacks those costs"
        )
    elif (at := _transposed_reject_option(matrix, has_rows)) is not None:
        warn(
            f"C may be transposed: it has costs for a true {shown(classes[at])}, which no row "
            "has, and none for predicting it; if it is a reject option, swap the axes, as "
            "rows='true' and rows='predicted' do in cost_matrix",
            TransposedCostsWarning,
        )


def _transposed_reject_option(matrix: Floats, has_rows: Bools) -> int | None:
    """A class without rows that has only the default costs as a prediction, but would be a
    useful one with the axes swapped. A rare class that is costly to miss would not."""
    if matrix.ndim == 3:
        return None
    swapped = matrix[has_rows].T
    real = swapped[has_rows]
    for at in np.flatnonzero(~has_rows).tolist():
        has_own_costs = not np.isin(swapped[at], (0, 1)).all()
        is_only_a_truth = has_own_costs and (matrix[at, has_rows] == 1).all()
        if is_only_a_truth and (swapped[at] < real).any(axis=1).all():
            return int(at)
    return None
