"""A smooth second opinion: ridge regression on the classes, with exact leave-one-out scores."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.distilling.grid import GAP, MAX_BINS, Grid
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import kernel

# Further terms share these, so that wide tables cost no more.
_MOST_TERMS = 320
_PENALTIES = 4.0 ** np.arange(-1, 6)
_FLAG = 1.5
_MOST_DEVIATIONS = 4


class Terms(NamedTuple):
    """Columns x bins: the term that a cell adds to, and how much."""

    places: Ints
    values: Floats

    def design(self, cells: Array) -> Floats:
        design = np.zeros((len(cells), self.places.max() + 1))
        _fill_design(self.places, self.values, cells, design)
        return design


def terms_of(grid: Grid) -> Terms:
    """A flag for each category and each kind of gap, and a standardised rank for each number."""
    shape = len(grid.n_bins), MAX_BINS + 1
    places, values, n_terms = np.zeros(shape, np.int64), np.zeros(shape), 0
    for j, column in enumerate(grid.cells.T):
        counts = np.bincount(column, minlength=shape[1])
        if grid.is_category[j]:
            flagged = counts.nonzero()[0]
            flagged = flagged[1:] if len(flagged) <= 2 else flagged
        else:
            flagged = np.array([GAP] if counts[GAP] else [], np.int64)
            places[j], values[j, 1:] = n_terms, _standard_ranks(counts[1:])
            n_terms += 1
        places[j, flagged], values[j, flagged] = n_terms + np.arange(len(flagged)), _FLAG
        n_terms += len(flagged)
    return Terms(places % _MOST_TERMS, values)


def _standard_ranks(counts: Array) -> Floats:
    total = max(counts.sum(), 1)
    ranks = np.cumsum(counts) - counts / 2 - total / 2
    deviation = np.sqrt(ranks**2 @ counts / total)
    return np.asarray(np.clip(ranks / (deviation or 1.0), -_MOST_DEVIATIONS, _MOST_DEVIATIONS))


def ridge_scores(
    terms: Terms, known: Array, targets: Floats, weights: Floats, wanted: Array
) -> tuple[Floats, Floats]:
    """Each `known` row's scores from a fit to the others, and each `wanted` row's from all."""
    design, shares, roots = terms.design(known), weights / weights.sum(), np.sqrt(weights)[:, None]
    centre, mean = shares @ design, shares @ targets
    design -= centre
    weighted = design * roots
    spreads, axes = np.linalg.eigh(weighted.T @ weighted)
    turned = design @ axes
    pulls, squares = turned.T @ ((targets - mean) * weights[:, None]), turned**2

    def fitted(penalty: float) -> tuple[float, Floats, Floats]:
        shrinking = 1 / (spreads + penalty)
        slopes, leverages = pulls * shrinking[:, None], weights * (squares @ shrinking) + shares
        errors = (targets - mean - turned @ slopes) / np.maximum(1 - leverages, 1e-9)[:, None]
        return float((weights @ errors**2).sum()), targets - errors, axes @ slopes

    _, held_out, slopes = min(map(fitted, _PENALTIES), key=lambda fit: fit[0])
    scores = np.empty((len(wanted), len(mean)))
    for at in in_batches(len(wanted), 64 * len(slopes)):
        scores[at] = terms.design(wanted[at]) @ slopes
    return held_out, scores + (mean - centre @ slopes)


@kernel
def _fill_design(places: Ints, values: Floats, cells: Array, design: Floats) -> None:
    for row in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            design[row, np.uint64(places[j, cells[row, j]])] += values[j, cells[row, j]]
