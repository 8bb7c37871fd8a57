"""Costs in words, so that a reader sees at once if a matrix is transposed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.common.wording import name_text

_MAX_LINES = 20  # so that a model of many classes still prints its rules on the first screen


def cost_lines(matrix: Floats, entries: Array, classes: Sequence[Any]) -> list[str]:
    """A predicted x true matrix in words: formulas first, and then the costliest mistakes.

    `matrix` has NaN where `entries` has the text of a formula.
    """
    names, sizes = [name_text(label) for label in classes], np.nan_to_num(matrix, nan=np.inf)
    listing: list[tuple[int, int, str]] = []
    for true, column in enumerate(entries.T):
        wrong = np.delete(np.arange(len(names)), true)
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
