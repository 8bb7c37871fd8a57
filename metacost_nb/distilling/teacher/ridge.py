"""Ridge regression on the classes, with exact leave-one-out scores.

It is the teacher's smooth member, which helps most where rows are few and columns many.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.common.pickling import pickled
from metacost_nb.distilling.binning import MAX_BINS, MISSING_BIN

# Further terms are hashed onto these, so that wide tables cost no more.
_MOST_TERMS = 320
# Leave-one-out error chooses among these.
_PENALTIES = 4.0 ** np.arange(-1, 6)
# An indicator's height. A common category then varies about as much as a standardised number.
_INDICATOR = 1.5
# A standardised rank is clipped here, lest a column with one unusual row be all about that row.
_MOST_DEVIATIONS = 4
# Targets of 0 and this put the scores roughly on the scale of logits, whose slope is 4 at 1/2.
_TARGET = 4.0


@pickled
class Ridge(NamedTuple):
    """A linear model of the bins, as a lookup table."""

    intercepts: Floats  # by class
    by_bin: Array  # columns x classes x bins, float32

    def logits(self, columns: Array) -> Floats:
        """Classes x rows, for a binned table given as columns x rows."""
        logits = np.repeat(self.intercepts[:, None], columns.shape[1], axis=1)
        for effects, column in zip(self.by_bin, columns, strict=True):
            logits += effects.take(column, axis=1)
        return logits


def fit_ridge(
    columns: Array, is_unordered: Bools, labels: Ints, weights: Floats, n_classes: int
) -> tuple[Ridge, Floats]:
    """The model, and each row's logits (classes x rows) from a fit to the other rows."""
    terms, heights = _terms(columns, is_unordered)
    design, rows = np.zeros((terms.max() + 1, len(labels))), np.arange(len(labels))
    for j, column in enumerate(columns):
        design[terms[j].take(column), rows] += heights[j].take(column)
    targets = _TARGET * (labels == np.arange(n_classes)[:, None])
    shares = weights / weights.sum()
    centre, mean = design @ shares, targets @ shares
    design -= centre[:, None]
    centred, weighted = targets - mean[:, None], design * np.sqrt(weights)
    eigenvalues, eigenvectors = np.linalg.eigh(weighted @ weighted.T)
    rotated = eigenvectors.T @ design
    covariances, squares = (centred * weights) @ rotated.T, rotated**2

    def fitted(penalty: float) -> tuple[float, Floats, Floats]:
        shrinkage = 1 / (eigenvalues + penalty)
        slopes, leverages = covariances * shrinkage, weights * (shrinkage @ squares) + shares
        errors = (centred - slopes @ rotated) / np.maximum(1 - leverages, 1e-9)
        return float((errors**2 @ weights).sum()), targets - errors, slopes @ eigenvectors.T

    _, left_out, slopes = min(map(fitted, _PENALTIES), key=lambda fit: fit[0])
    by_bin = (slopes[:, terms] * heights).swapaxes(0, 1).astype(np.float32, order="C")
    return Ridge(mean - slopes @ centre, by_bin), left_out


def _terms(columns: Array, is_unordered: Bools) -> tuple[Ints, Floats]:
    """Columns x bins: the term that each bin adds to, and how much.

    A category or a missing value has an indicator, and a number its standardised rank.
    """
    shape = len(columns), MAX_BINS + 1
    terms, heights, n_terms = np.zeros(shape, np.int64), np.zeros(shape), 0
    for j, column in enumerate(columns):
        counts = np.bincount(column, minlength=shape[1])
        if is_unordered[j]:
            indicated = counts.nonzero()[0]
            indicated = indicated[1:] if len(indicated) <= 2 else indicated
        else:
            indicated = np.array([MISSING_BIN] if counts[MISSING_BIN] else [], np.int64)
            terms[j], heights[j, 1:] = n_terms, _standard_ranks(counts[1:])
            n_terms += 1
        terms[j, indicated], heights[j, indicated] = n_terms + np.arange(len(indicated)), _INDICATOR
        n_terms += len(indicated)
    return terms % _MOST_TERMS, heights


def _standard_ranks(counts: Array) -> Floats:
    total = max(counts.sum(), 1)
    ranks = np.cumsum(counts) - counts / 2 - total / 2
    deviation = np.sqrt(ranks**2 @ counts / total)
    return np.asarray(np.clip(ranks / (deviation or 1.0), -_MOST_DEVIATIONS, _MOST_DEVIATIONS))
