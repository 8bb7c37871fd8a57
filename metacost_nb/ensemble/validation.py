"""The rows that are held out from an ensemble's members, to weigh their votes on."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Bools
from metacost_nb.common.checks import real_number, shown
from metacost_nb.table.tables import is_vector
from metacost_nb.table.training import Sample


def split(sample: Sample, validation: Any, random: np.random.Generator) -> tuple[Sample, Sample]:
    """The rows for members, and the rows to weigh them on: the same, if none can be spared."""
    if is_vector(validation):
        is_held = _named_rows(validation, sample)
    else:
        is_held = _stratified(sample, real_number(validation, "validation"), random)
    kept = sample.reweighted(np.where(is_held, 0.0, sample.weights))
    return kept, sample.reweighted(sample.weights * is_held) if is_held.any() else kept


def _stratified(sample: Sample, share: float, random: np.random.Generator) -> Bools:
    if not 0 <= share < 1:
        raise ValueError(f"validation must be a share of the rows from 0 to below 1, not {share}")
    order = random.permutation(sample.rows)
    order = order[np.argsort(sample.labels[order].astype(np.int16), kind="stable")]
    is_held = np.zeros(len(sample.weights), bool)
    for rows in np.split(order, np.flatnonzero(np.diff(sample.labels[order])) + 1):
        is_held[rows[: min(int(share * len(rows) + 0.5), len(rows) - 1)]] = True
    return is_held


def _named_rows(validation: Any, sample: Sample) -> Bools:
    try:
        picks = np.asarray(validation)
    except ValueError:  # ragged, as a pair of training and test positions is
        picks = np.empty(0)
    is_held = np.zeros(len(sample.weights), bool)
    is_mask = picks.dtype.kind == "b" and picks.shape == is_held.shape
    is_index = picks.dtype.kind in "iu" and picks.ndim == 1
    if not (is_mask or (is_index and ((picks >= 0) & (picks < len(is_held))).all())):
        raise ValueError(
            f"validation must be a share, row positions from 0 to {len(is_held) - 1}, or a mask "
            f"of {len(is_held)} booleans, not {shown(validation)}"
        )
    is_held[picks] = True
    if is_held[sample.rows].all() or not is_held[sample.rows].any():
        raise ValueError("validation must hold some of the rows of positive weight, but not all")
    return is_held
