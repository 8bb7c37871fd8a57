"""Costs in words, so that a reader sees at once if they are transposed, and warnings of slips."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats
from metacost_nb.common.checks import TransposedCostsWarning, shown, warn
from metacost_nb.common.wording import misspelt, name_text

_MAX_LINES = 20  # so that a model of many classes still prints its rules on the first screen


def cost_lines(
    matrix: Floats, entries: Array, classes: Sequence[Any], truths: Iterable[int]
) -> list[str]:
    """A predicted x true matrix in words: formulas first, and then the costliest mistakes.

    `matrix` has NaN where `entries` has the text of a formula. Only the `truths` are listed.
    """
    names, sizes = [name_text(label) for label in classes], np.nan_to_num(matrix, nan=np.inf)
    listing: list[tuple[int, int, str]] = []
    for true in truths:
        column, wrong = entries[:, true], np.delete(np.arange(len(names)), true)
        if len(wrong) > 1 and (column[wrong] == column[wrong[0]]).all():
            listing.append((wrong[0], true, f"anything but {names[true]}"))
        else:
            costliest = wrong[np.argsort(-sizes[wrong, true], kind="stable")[: _MAX_LINES + 1]]
            listing += [(other, true, names[other]) for other in costliest]
        if column[true] != 0:
            listing.append((true, true, names[true]))
    listing.sort(key=lambda line: -sizes[line[:2]])
    lines = ["Costs:"]
    for predicted, true, wording in listing[:_MAX_LINES]:
        cost = entries[predicted, true]
        cost = cost if isinstance(cost, str) else f"{cost:.12g}"
        lines.append(f"  Predicting {wording} when the truth is {names[true]} costs {cost}.")
    if len(listing) > _MAX_LINES and entries.dtype == object:
        lines.append("  The other costs are not shown.")
    elif len(listing) > _MAX_LINES:
        lines.append("  The other answers cost no more than that; see the matrix for each.")
    elif (free := np.diagonal(matrix) == 0).any():
        lines.append(f"  {'A' if free.all() else 'Any other'} correct answer costs nothing.")
    return lines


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
