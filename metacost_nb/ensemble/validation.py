"""The rows that are held out from an ensemble's members, to weigh their votes on."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Bools
from metacost_nb.common.checks import real_number, shown
from metacost_nb.table.labels import shuffled_by_class
from metacost_nb.table.repeats import find_repeats
from metacost_nb.table.tables import is_vector
from metacost_nb.table.training import Sample, TrainingSet


def split(
    training: TrainingSet, validation: Any, random: np.random.Generator
) -> tuple[Sample, Sample]:
    """The rows for members, and the rows to weigh them on: the same, if none can be spared.

    Copies of a row stay together. A row that counts separate observations is divided.
    """
    sample = training.sample
    if is_vector(validation):
        held = _named_rows(validation, sample).astype(np.float64)
    else:
        share = real_number(validation, "validation")
        repeats, is_count = find_repeats(training)
        first = np.arange(training.n_rows) if repeats is None else repeats.first
        merged = sample.reweighted(np.bincount(first, sample.weights, len(first)).astype(float))
        held = np.where(is_count, share, _stratified(merged, share, random)[first])
    with np.errstate(under="ignore"):
        kept = sample.reweighted(sample.weights * (1 - held))
        return kept, sample.reweighted(sample.weights * held) if held.any() else kept


def _stratified(sample: Sample, share: float, random: np.random.Generator) -> Bools:
    if not 0 <= share < 1:
        raise ValueError(f"validation must be a share of the rows from 0 to below 1, not {share}")
    is_held = np.zeros(len(sample.weights), bool)
    for rows in shuffled_by_class(sample.rows, sample.labels, random):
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
