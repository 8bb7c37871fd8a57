"""Drawing rows with replacement, and dealing them into folds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, replaced
from metacost_nb.table.training import Sample

# Past this many draws a row, one multinomial draw is cheaper than the draws themselves.
_MAX_DRAWS_PER_ROW = 32
# With more rows than this to a draw, sorting the draws is cheaper than a count for every row.
_MAX_ROWS_PER_DRAW = 8


class Draw(NamedTuple):
    """A resample: the rows that were drawn, and how often each was."""

    rows: Ints  # distinct, in rising order
    counts: Floats

    def of(self, sample: Sample) -> Sample:
        """The sample with these counts for weights."""
        weights = np.zeros(len(sample.weights))
        weights[self.rows] = self.counts
        return replaced(sample, weights=weights, rows=self.rows, is_drawn=True)


class RowSampler:
    """Rows to draw from, each with a chance in proportion to its weight.

    A small draw takes time in proportion to its own size, however many rows there are.
    """

    def __init__(self, rows: Ints, weights: Floats) -> None:
        self._rows = rows
        self._weights = weights if len(rows) == len(weights) else weights[rows]
        self._ends = None if (self._weights == 1).all() else np.cumsum(self._weights)

    def draw(self, n: int, random: np.random.Generator) -> Draw:
        size = len(self._rows)
        if n * _MAX_ROWS_PER_DRAW < size:
            drawn: Array = np.sort(self._places(n, random).astype(np.int32))
            firsts = np.flatnonzero(np.concatenate([[True], drawn[1:] != drawn[:-1], [True]]))
            places, counts = drawn.take(firsts[:-1]), firsts[1:] - firsts[:-1]
        else:
            if n > _MAX_DRAWS_PER_ROW * size:
                with np.errstate(under="ignore"):
                    counts = random.multinomial(n, self._weights / self._weights.sum())
            else:
                counts = np.bincount(self._places(n, random))
            places = np.flatnonzero(counts != 0)
            counts = counts[places]
        return Draw(self._rows.take(places), counts.astype(np.float64))

    def _places(self, n: int, random: np.random.Generator) -> Ints:
        points = random.random(n)
        if self._ends is None:
            points *= len(self._rows)
            return points.astype(np.intp)
        points.sort()
        with np.errstate(under="ignore"):
            points *= self._ends[-1]
        return np.asarray(np.searchsorted(self._ends[:-1], points, side="right"))


def stratified_folds(labels: Ints, folds: int, random: np.random.Generator) -> Ints:
    """Each item's fold: the items are shuffled, sorted by class and dealt in turn."""
    order = random.permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    parts = np.empty(len(labels), np.intp)
    parts[order] = np.arange(len(labels)) % folds
    return parts
