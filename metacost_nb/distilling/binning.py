"""Histogram binning: each value of the table as one byte, which teacher and student both read.

The edges between a numeric column's bins are round numbers, since they become the thresholds
that people read.
"""

from __future__ import annotations

import math
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.common.pickling import pickled
from metacost_nb.distilling.categories import MOST_NAMED, NEUTRAL_BIN, choose_categories
from metacost_nb.runtime.batches import checkpoint, in_batches
from metacost_nb.runtime.jit import kernel
from metacost_nb.table.copies import Observations
from metacost_nb.table.schema import Schema

MISSING_BIN = 0
MAX_BINS = MOST_NAMED + 1
# A small table gets fewer quantiles, which overfit less and are quicker to search.
_BINS_PER_ROOT_ROW = 4
# Quantiles from this many rows are within a tenth of a bin of those from all.
_MOST_ROWS_FOR_EDGES = 50_000
# Where this share of a column's values in a row have one class, the boundary is probably sharp,
# and gets an edge of its own.
_LONG_RUN = 0.1
_MOST_DOUBLINGS = 12  # in a heavy tail, each of which gets an edge
# Up to this power of ten, a decimal is one correctly rounded product or quotient of floats.
_LARGEST_EXACT_POWER = 22
_POWERS_OF_TEN = np.array([float(f"1e{power}") for power in range(-22, 23)])


@pickled
class Lookup(NamedTuple):
    """What the teacher sees of a column with many categories that matter."""

    column: int
    visible_bins: Array  # for each bin, the one that the teacher sees in its place
    statistics: Array  # (categories + 1) x statistics, uint8; the last line is for missing values


@pickled
class Binning(NamedTuple):
    """How each column's encoded values map to bins 1 to `n_bins`.

    A column with `edges` is ordered, and its bin b holds edges[b - 2] < value <= edges[b - 1].
    For ordered categories the value is the category's rank. Any other column has one bin for each
    of its `named` categories, and a last one for the rest, which no rule names. An `excluded`
    column has every row in bin 1.
    """

    edges: list[Floats | None]
    named: list[Ints | None]
    bin_of_category: list[Array | None]
    n_bins: Ints
    lookups: tuple[Lookup, ...] = ()
    excluded: tuple[int, ...] = ()
    hidden: tuple[int, ...] = ()  # from the teacher, for having one bin in every training row

    @property
    def is_unordered(self) -> Bools:
        return np.array([edges is None for edges in self.edges])

    def bins_of(self, matrix: Floats, rows: Ints) -> Array:
        """Rows x columns, uint8."""
        bins = np.empty((len(rows), matrix.shape[1]), np.uint8)
        edges = np.full((matrix.shape[1], MAX_BINS), np.inf)
        for padded, own in zip(edges, self.edges, strict=True):
            if own is not None:
                padded[: len(own)] = own
        for at in in_batches(len(rows), 32 * matrix.shape[1]):
            block = matrix.take(rows[at], axis=0)
            _search_edges(block, edges, bins[at])
            for j, lookup in enumerate(self.bin_of_category):
                if lookup is not None:
                    bins[at, j] = lookup[_codes(block[:, j])]
        bins[:, self.excluded] = 1
        return bins

    def for_teacher(self, bins: Array, matrix: Floats, rows: Ints) -> Array:
        """These rows' `bins` without the hidden columns, and then their target statistics."""
        if not self.lookups and not self.hidden:
            return bins
        bins, statistics = bins.copy(), []
        for j, visible_bins, by_category in self.lookups:
            bins[:, j] = visible_bins[bins[:, j]]
            statistics.append(by_category[_codes(matrix[rows, j])])
        return np.ascontiguousarray(np.hstack([np.delete(bins, self.hidden, 1), *statistics]))


def learn_binning(
    matrix: Floats, found: Observations, labels: Ints, schema: Schema, excluded: tuple[int, ...]
) -> tuple[Binning, Array]:
    """Bins for an encoded table, and the observations' out-of-fold target statistics."""
    rows, edge_labels, weights = _rows_for_edges(found.rows, labels)
    binning = Binning([], [], [], np.zeros(matrix.shape[1], np.intp), (), excluded)
    lookups, statistics = [], [np.empty((len(labels), 0), np.uint8)]
    for j, (categories, order) in enumerate(zip(schema.categories, schema.orders, strict=True)):
        checkpoint()
        edges, named, bins = None, None, None
        if j in excluded:
            edges = np.empty(0)
        elif categories is not None and order is None:
            named, bins, lookup, out_of_fold = _unordered(j, len(categories), matrix, found, labels)
            if out_of_fold.size:
                lookups.append(lookup)
                statistics.append(out_of_fold)
        else:
            column = matrix[rows, j]
            is_known = column == column
            values, known_weights, known_labels = (
                a[is_known] for a in (column, weights, edge_labels)
            )
            if order is None:
                edges = round_edges(values, known_weights, known_labels)
            else:
                ranks = np.argsort(order).astype(np.float64)
                edges, *_ = _edge_ranges(ranks[_codes(values)], known_weights, known_labels)
                bins = np.append(edges.searchsorted(ranks) + 1, MISSING_BIN).astype(np.uint8)
        binning.edges.append(edges)
        binning.named.append(named)
        binning.bin_of_category.append(bins)
        binning.n_bins[j] = 1 + max(len(part) for part in (edges, named) if part is not None)
    return binning._replace(lookups=tuple(lookups)), np.hstack(statistics)


def _codes(values: Floats) -> Ints:
    """Categories as indices, with -1 for a missing one."""
    return np.asarray(np.fmax(values, -1), np.intp)


def _unordered(
    j: int, n_categories: int, matrix: Floats, found: Observations, labels: Ints
) -> tuple[Ints, Array, Lookup, Array]:
    """The named categories, each category's bin, the lookup, and its statistics out of fold."""
    codes = _codes(matrix[found.rows, j])
    known = np.flatnonzero(codes >= 0)
    choice = choose_categories(
        codes[known], n_categories, labels[known], found.weights[known], found.groups[known]
    )
    named = np.flatnonzero(choice.is_named)
    bins = np.append(np.full(n_categories, len(named) + 1), MISSING_BIN).astype(np.uint8)
    bins[named] = np.arange(len(named)) + 1
    visible_bins = np.arange(MAX_BINS + 1, dtype=np.uint8)
    visible_bins[bins[:-1][~choice.is_visible]] = len(named) + 1
    out_of_fold = np.full((len(codes), choice.statistics.shape[1]), NEUTRAL_BIN, np.uint8)
    out_of_fold[known] = choice.out_of_fold
    statistics = np.insert(choice.statistics, n_categories, NEUTRAL_BIN, axis=0)
    return named, bins, Lookup(j, visible_bins, statistics), out_of_fold


def _rows_for_edges(rows: Ints, labels: Ints) -> tuple[Ints, Ints, Floats]:
    """With their labels and weights. A rare class may lie in a narrow range, so weighs more."""
    weights = 1 / np.sqrt(np.bincount(labels)[labels])
    if len(rows) <= _MOST_ROWS_FOR_EDGES:
        return rows, labels, weights
    chances = np.minimum(weights * _MOST_ROWS_FOR_EDGES / weights.sum(), 1)
    is_drawn = np.random.default_rng(0).random(len(rows)) < chances
    return rows[is_drawn], labels[is_drawn], (weights / chances)[is_drawn]


def _edge_ranges(values: Floats, weights: Floats, labels: Ints) -> tuple[Floats, Floats, bool]:
    """For each edge, two values that it lies between, and whether no value lies between those."""
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) <= MAX_BINS:
        return distinct[:-1], distinct[1:], True
    is_kept, weight = _at_ends_of_pure_runs(places, labels), np.bincount(places, weights)
    is_kept[_in_heavy_tail(distinct)] = True
    n_quantiles = min(MAX_BINS - 1 - is_kept.sum(), int(_BINS_PER_ROOT_ROW * np.sqrt(len(values))))
    for _ in range(3):  # no value counts for more than a bin, lest ties use them all up
        weight = np.minimum(weight, weight.sum() / n_quantiles)
    quantiles = (np.cumsum(weight) / weight.sum() * n_quantiles + 1e-9).astype(np.intp)
    distinct = distinct[is_kept | (np.diff(quantiles, prepend=-1) > 0)]
    return distinct[:-1], distinct[1:], False


def _in_heavy_tail(distinct: Floats) -> Ints:
    """Of rising values, the first past each doubling of the 99th percentile, if there are several.

    Quantiles would leave them all in one bin, which may hold most of what is at stake in an amount.
    """
    start = distinct[len(distinct) * 99 // 100]
    if not 0 < start < distinct[-1] / 4:
        return np.zeros(0, np.intp)
    with np.errstate(over="ignore"):
        places = distinct.searchsorted(np.ldexp(start, np.arange(1, _MOST_DOUBLINGS + 1)))
    return np.asarray(places[places < len(distinct)])


def _at_ends_of_pure_runs(places: Ints, labels: Ints) -> Bools:
    """The distinct values on either side of the ends of a long run that has only one class."""
    classes = np.zeros(places.max() + 1, np.intp)
    classes[places] = labels
    classes[places[classes[places] != labels]] = -1
    bounds = np.flatnonzero(np.diff(classes, prepend=-2, append=-2))
    is_long = (np.diff(bounds) >= _LONG_RUN * len(classes)) & (classes[bounds[:-1]] >= 0)
    ends = np.concatenate([bounds[:-1][is_long], bounds[1:][is_long]])
    ends = ends[(ends > 0) & (ends < len(classes))]
    is_kept = np.zeros(len(classes), bool)
    is_kept[ends] = is_kept[ends - 1] = True
    return is_kept


@lru_cache(maxsize=4096)
def roundness(number: float) -> float:
    """The power of ten of the last digit that is not 0, with a half added if that is a 5."""
    if number == 0:
        return math.inf
    _, digits, exponent = Decimal(repr(float(number))).normalize().as_tuple()
    return int(exponent) + (digits[-1] == 5) / 2


def round_edges(values: Floats, weights: Floats, labels: Ints) -> Floats:
    """In each range, the roundest number from its low end up to, but not at, its high end."""
    lows, highs, are_neighbours = _edge_ranges(values, weights, labels)
    with np.errstate(all="ignore"):
        widths, middles = highs - lows, lows / 2 + highs / 2
        # Keep clear of both ends of a stretch that is empty and wide, for new rows may fall in it.
        margins = np.where(are_neighbours & (widths > 2 * widths.min(initial=1)), widths / 10, 0)
        edges, first_power = (
            lows,
            _POWERS_OF_TEN.searchsorted(widths, "right") - _LARGEST_EXACT_POWER - 2,
        )
        # Steps from fine to coarse, such as 1, 5, 10, 50 and 100. The last that fits is kept.
        for shift, multiple in (0, 1), (0, 5), (1, 1), (1, 5), (2, 1):
            power = np.clip(first_power + shift, -_LARGEST_EXACT_POWER, _LARGEST_EXACT_POWER)
            up, down = (
                _POWERS_OF_TEN[_LARGEST_EXACT_POWER + np.maximum(each, 0)]
                for each in (power, -power)
            )
            nearest = np.round(middles * down / (up * multiple))
            for steps in nearest - 1, nearest:
                number = steps * multiple * up / down
                fits = (lows + margins <= number) & (number < highs - margins)
                edges = np.where(fits, number, edges)
    return edges + 0.0


@kernel
def _search_edges(values: Floats, edges: Floats, bins: Array) -> None:
    """Binary search without branches. `edges` is columns x MAX_BINS, padded with infinity."""
    for row in range(values.shape[0]):
        for j in range(values.shape[1]):
            value, below = values[row, j], 0
            for halvings in range(8):
                step = 128 >> halvings
                below += step * int(edges[j, np.uint64(below + step - 1)] < value)
            bins[row, j] = below + 1 if value == value else MISSING_BIN
