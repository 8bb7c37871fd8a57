"""Scaling, imputation and one-hot coding, learnt from the rows that a model trains on."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.lvq.prototypes import AXIS, NUMERIC
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import kernel
from metacost_nb.table.training import Sample, TrainingSet

# Only a column's commonest categories get an axis, or an ID column would square the memory.
MAX_CATEGORY_AXES = 256


def learn_axes(training: TrainingSet, sample: Sample) -> Array:
    """An axis for each numeric column and each category, in column order, but for constants."""
    rows, categories = sample.rows, training.schema.categories
    with np.errstate(under="ignore"):
        shares = sample.weights[rows] / sample.weights[rows].sum()
    numeric = _numeric_axes(training.matrix, rows, shares)
    parts = [numeric[[categories[j] is None for j in numeric["feature"].tolist()]]]
    parts += [
        _category_axes(j, training.matrix[rows, j], sample.weights[rows])
        for j in numeric["feature"].tolist()
        if categories[j] is not None
    ]
    axes = np.concatenate(parts)
    return axes[np.argsort(axes["feature"], kind="stable")]


def _numeric_axes(matrix: Floats, rows: Ints, shares: Floats) -> Array:
    """An axis for every column that varies, as though it were numeric."""
    summary = np.repeat([[np.inf], [-np.inf], [0.0], [0.0]], matrix.shape[1], axis=1)
    with np.errstate(all="ignore"):
        for batch in in_batches(len(rows), matrix.shape[1]):
            _summarise(matrix, rows[batch], shares[batch], summary)
        varied = np.flatnonzero(summary[0] < summary[1])
        low, high, total, known = summary[:, varied]
        overflows = np.isinf(high - low)  # such a column runs from -1 to 1
        axes = np.empty(len(varied), AXIS)
        axes["feature"], axes["category"] = varied, NUMERIC
        axes["offset"] = np.where(overflows, low / 2 + high / 2, low)
        axes["span"] = np.where(overflows, high / 2 - low / 2, high - low)
        mean = np.clip(np.where(known > 0, total / known, low), low, high)
        axes["fill"] = (mean - axes["offset"]) / axes["span"]
    return axes


def _category_axes(feature: int, codes: Floats, weights: Floats) -> Array:
    known = ~np.isnan(codes)
    counts = np.bincount(codes[known].astype(np.intp), weights[known])
    commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORY_AXES]
    kept = np.sort(commonest[counts[commonest] > 0])
    axes = np.zeros(len(kept), AXIS)
    axes["feature"], axes["category"], axes["span"] = feature, kept, 1.0
    axes["fill"] = kept == commonest[0]
    return axes


@kernel
def _summarise(matrix: Floats, rows: Ints, shares: Floats, summary: Floats) -> None:
    """One pass of column statistics over `rows`, whose weights are `shares`.

    summary: 4 x columns: the least, the greatest, the weighted sum, and the share not missing.
    """
    for i in range(rows.size):
        values = matrix[rows[i]]
        for j in range(values.size):
            if values[j] == values[j]:
                summary[0, j] = min(summary[0, j], values[j])
                summary[1, j] = max(summary[1, j], values[j])
                summary[2, j] += shares[i] * values[j]
                summary[3, j] += shares[i]
