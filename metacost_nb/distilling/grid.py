"""The training table as one byte a cell, and the way back from bytes to conditions."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.rules.conditions import Condition, among
from metacost_nb.runtime.batches import checkpoint
from metacost_nb.table.schema import Schema

GAP = 0
MAX_BINS = 255
_FEWEST_BINS = 32


class Grid(NamedTuple):
    """A cell is GAP or a bin, from 1. A bin is a range of numbers, or one category."""

    cells: Array  # rows x columns
    is_category: Bools
    n_bins: Ints
    lows: list[Floats]  # for each column, the least value in each bin
    highs: list[Floats]

    def condition(self, feature: int, bins: Ints) -> Condition:
        """The test that passes these bins. For numbers, they must reach one end of the range."""
        lows, highs = self.lows[feature], self.highs[feature]
        if self.is_category[feature]:
            return among(feature, [int(category) for category in lows[bins - 1]])
        first, last = int(bins[0]) - 1, int(bins[-1]) - 1
        if first > 0:
            return Condition(feature, short_number(highs[first - 1], lows[first]), math.inf)
        if last + 1 < len(lows):
            return Condition(feature, -math.inf, short_number(highs[last], lows[last + 1]))
        return Condition(feature, -math.inf, float(highs[last]))  # it only tells values from gaps


def grid_of(matrix: Floats, rows: Ints, labels: Ints, schema: Schema) -> Grid:
    """Bin these rows of an encoded table. `labels` are theirs."""
    most = int(np.clip(2 * math.sqrt(len(rows)), _FEWEST_BINS, MAX_BINS))
    # A rare class may lie in a narrow range, so it has more than its share of say in the bins.
    say = np.bincount(labels)[labels] ** -0.5
    cells = np.zeros((len(rows), matrix.shape[1]), np.uint8)
    is_category = np.array([known is not None for known in schema.categories])
    lows, highs = [], []
    for j in range(matrix.shape[1]):
        checkpoint()
        column = matrix[rows, j]
        known = np.flatnonzero(column == column)
        values, places = np.unique(column[known], return_inverse=True)
        mass = np.bincount(places, say[known])
        bins = _commonest(mass) if is_category[j] else _ranges(mass, most)
        cells[known, j] = bins[places]
        values, bins = values[bins != GAP], bins[bins != GAP]
        wanted = np.arange(1, bins.max(initial=0) + 1)
        lows.append(values[bins.searchsorted(wanted)])
        highs.append(values[bins.searchsorted(wanted, "right") - 1])
    return Grid(cells, is_category, np.array([len(low) for low in lows], np.int64), lows, highs)


def _commonest(mass: Array) -> Ints:
    """A bin for each category that there is room for. The rest fail every test, as gaps do."""
    is_kept = np.zeros(len(mass), bool)
    is_kept[np.argsort(-mass, kind="stable")[:MAX_BINS]] = True
    return np.where(is_kept, np.cumsum(is_kept), GAP)


def _ranges(mass: Array, most: int) -> Ints:
    """Each sorted value's bin. No value counts for more than a bin, lest ties use them all up."""
    if len(mass) <= most:
        return np.arange(1, len(mass) + 1)
    for _ in range(3):
        mass = np.minimum(mass, mass.sum() / most)
    middles = (np.cumsum(mass) - mass / 2) / mass.sum()
    return np.cumsum(np.diff((middles * most).astype(np.int64), prepend=-1) > 0)


def short_number(low: float, high: float) -> float:
    """A number of few digits, from `low` up to but not `high`, and central if the gap is wide."""
    low, high = float(low), float(high)
    middle, width = (Fraction(low) + Fraction(high)) / 2, Fraction(high) - Fraction(low)
    is_step = width == 1 and low.is_integer()
    digits = -math.ceil(math.log10(width.numerator) - math.log10(width.denominator))
    for places in range(digits - 1, digits + 3):
        rounded = round(middle, places)
        if not is_step and 5 * abs(rounded - middle) <= 2 * width and low <= float(rounded) < high:
            return float(rounded)
    return low
