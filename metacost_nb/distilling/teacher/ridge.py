"""Ridge regression on the classes, cross-validated.

It is the teacher's smooth member, which helps most where rows are few and columns many.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.common.pickling import pickled
from metacost_nb.distilling.binning import MAX_BINS, MISSING_BIN
from metacost_nb.runtime.numerics import matmul, solve

# Further terms are hashed onto these, so that wide tables cost no more.
_MOST_TERMS = 320
# Cross-validation chooses among these.
_PENALTIES = (1, 8, 64, 512, 4096, 32768)
# An indicator's height. A common category then varies about as much as a standardised number.
_INDICATOR = 1.5
# A standardised rank is clipped here, lest a column with one unusual row be all about that row.
_MOST_DEVIATIONS = 4
# The constant term's height, so great that the penalty spares it.
_INTERCEPT = 30.0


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
    columns: Array, is_unordered: Bools, labels: Ints, weights: Floats, folds: Ints, prior: Floats
) -> tuple[Ridge, Floats]:
    """The mean of a fit without each fold, and each row's logits (classes x rows) out of fold."""
    terms, heights = _terms(columns, is_unordered)
    design, rows = np.zeros((len(labels), terms.max() + 2)), np.arange(len(labels))
    design[:, -1] = _INTERCEPT
    for j, column in enumerate(columns):
        design[rows, terms[j].take(column)] += heights[j].take(column)
    # On this scale, least squares gives the logits of linear discriminant analysis.
    targets = (labels[:, None] == np.arange(len(prior))) / prior - 1
    parts = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    both = np.hstack([design, targets])
    sums = [matmul(design[part].T * weights[part], both[part]) for part in parts]
    total, (n_terms, n_classes) = sum(sums), (design.shape[1], len(prior))

    slopes = np.empty((len(parts), len(_PENALTIES), n_classes, n_terms))
    left_out = np.empty((len(_PENALTIES), n_classes, len(labels)))
    for own, part, fitted in zip(sums, parts, slopes, strict=True):
        gram, covariances = np.hsplit(total - own, [n_terms])
        fitted[:] = [
            solve(gram + penalty * np.eye(n_terms), covariances).T for penalty in _PENALTIES
        ]
        scores = matmul(fitted.reshape(-1, n_terms), design[part].T)
        left_out[:, :, part] = scores.reshape(len(_PENALTIES), n_classes, -1)
    errors = (np.square(left_out - targets.T) * weights).sum(axis=2)
    best = (errors * prior).sum(axis=1).argmin()
    chosen = slopes.mean(axis=0)[best]
    by_bin = (chosen[:, terms] * heights).swapaxes(0, 1).astype(np.float32, order="C")
    return Ridge(_INTERCEPT * chosen[:, -1], by_bin), left_out[best]


def _terms(columns: Array, is_unordered: Bools) -> tuple[Ints, Floats]:
    """Columns x bins: the term that each bin adds to, and how much.

    A category or a missing value has an indicator, and a number its standardised rank.
    """
    shape = len(columns), MAX_BINS + 1
    terms, heights, n_terms = np.zeros(shape, np.intp), np.zeros(shape), 0
    for j, column in enumerate(columns):
        counts = np.bincount(column, minlength=shape[1])
        if is_unordered[j]:
            indicated = counts.nonzero()[0]
            indicated = indicated[1:] if len(indicated) <= 2 else indicated
        else:
            indicated = np.array([MISSING_BIN] if counts[MISSING_BIN] else [], np.intp)
            terms[j], heights[j, 1:] = n_terms, _standard_ranks(counts[1:])
            n_terms += 1
        terms[j, indicated], heights[j, indicated] = n_terms + np.arange(len(indicated)), _INDICATOR
        n_terms += len(indicated)
    return terms % _MOST_TERMS, heights


def _standard_ranks(counts: Array) -> Floats:
    total = max(counts.sum(), 1)
    ranks = np.cumsum(counts) - counts / 2 - total / 2
    deviation = np.sqrt((ranks * ranks * counts).sum() / total)
    return np.asarray(np.clip(ranks / (deviation or 1.0), -_MOST_DEVIATIONS, _MOST_DEVIATIONS))
