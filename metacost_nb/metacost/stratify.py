"""Stratification: resampling so that class j's share is in proportion to C(j) P(j)."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import shown
from metacost_nb.costs.forms import bind_costs, regrets, warn_if_one_answer
from metacost_nb.runtime.parallel import Seed, root_seed, stream
from metacost_nb.table.labels import positions_in, read_labels, shuffled_by_class

# The indices alone then take 800 MB.
MAX_OVERSAMPLED_ROWS = 100_000_000


def undersample(y: Any, C: Any, *, random_state: Seed = 0) -> Ints:
    """Sorted row indices that keep the share C(j) / max C of class j, and at least one row.

    C(j) is the sum of the costs of misclassifying class j. Resample training rows only.
    """
    _, labels, miss_costs = row_stakes(y, C)
    with np.errstate(under="ignore"):
        return _draw(labels, miss_costs / miss_costs.max(), random_state)


def oversample(y: Any, C: Any, *, random_state: Seed = 0) -> Ints:
    """Sorted row indices that repeat each row of class j about C(j) / min C times.

    C(j) is the sum of the costs of misclassifying class j. Resample training rows only.
    """
    classes, labels, miss_costs = row_stakes(y, C)
    least = miss_costs[miss_costs > 0].min()
    if miss_costs.sum() > max(MAX_OVERSAMPLED_ROWS, len(labels)) * least:
        raise ValueError(
            f"oversampling would give more than {MAX_OVERSAMPLED_ROWS:,} rows, as missing "
            f"{shown(classes[labels[miss_costs.argmax()]])} costs so much more than the cheapest "
            "mistake; use undersample, or sample_weight"
        )
    return _draw(labels, miss_costs / least, random_state)


def row_stakes(y: Any, C: Any) -> tuple[Array, Ints, Floats]:
    """The classes, each row's class, and its C(j) above the least cost for that class."""
    present, labels = read_labels(y)
    if len(labels) == 0:
        raise ValueError("y has no rows to resample")
    classes, matrix = bind_costs(C, present, len(labels))
    truths = positions_in(classes, present)[labels]
    if matrix.ndim == 3:
        # One scale for all rows, since here they are compared with each other.
        columns = matrix[np.arange(len(labels)), :, truths]
        miss_costs = regrets(columns.T).sum(axis=0)
    else:
        miss_costs = regrets(matrix).sum(axis=0)[truths]
    if not miss_costs.any():
        raise ValueError(
            "C makes every prediction cost the same, so there is nothing to resample by"
        )
    warn_if_one_answer(classes, matrix)
    return present, labels, miss_costs


def _draw(labels: Ints, copies: Floats, random_state: Seed) -> Ints:
    """Give each row its number of copies rounded up or down, and each class its total rounded."""
    random, every_row = stream(root_seed(random_state)), np.arange(len(labels))
    copies = copies.round(12)  # so that the units of the costs cannot tip a rounding
    counts = np.zeros(len(labels), np.intp)
    for rows in shuffled_by_class(every_row, labels, random):
        reached = np.floor(np.cumsum(copies[rows]) + 0.5 + 1e-7)
        counts[rows] = np.diff(reached, prepend=0.0)
        if reached[-1] == 0:
            counts[rows[copies[rows].argmax()]] = 1
    return np.repeat(every_row, counts)
