"""Histogram binning: each value of the table as one byte, which teacher and student both read.

The edges between a numeric column's bins are round numbers, since they become the thresholds
that people read.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.common.pickling import pickled
from metacost_nb.rules import conditions
from metacost_nb.rules.conditions import Condition
from metacost_nb.runtime.batches import checkpoint, in_batches
from metacost_nb.runtime.jit import kernel
from metacost_nb.table.schema import Schema

MISSING_BIN = 0
MAX_BINS = 255  # with the missing values' bin, one byte
# A small table gets fewer quantiles, which overfit less and are quicker to search.
_BINS_PER_ROOT_ROW = 4
# Quantiles from this many rows are within a tenth of a bin of those from all.
_MOST_ROWS_FOR_EDGES = 50_000
# Where this share of a column's values in a row have one class, the boundary is probably sharp,
# and gets an edge of its own.
_LONG_RUN = 0.1
# Up to this power of ten, a decimal is one correctly rounded product or quotient of floats.
_LARGEST_EXACT_POWER = 22


@pickled
class Binning(NamedTuple):
    """How each column's encoded values map to bins 1 to `n_bins`.

    A column with `edges` is ordered, and its bin b holds edges[b - 2] < value <= edges[b - 1].
    For ordered categories the value is the category's rank. Any other column has one bin for each
    of its `named` categories, and a last one for the rest, which no rule names.
    """

    edges: list[Floats | None]
    named: list[Ints | None]
    bin_of_category: list[Array | None]
    n_bins: Ints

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
                    bins[at, j] = lookup[np.fmax(block[:, j], -1).astype(np.int64)]
        return bins

    def condition(self, feature: int, bin_mask: Array, schema: Schema) -> Condition:
        """The shortest way to state a test, given as a flag for each bin that passes it."""
        edges, named, order = self.edges[feature], self.named[feature], schema.orders[feature]
        is_passed = bin_mask[1 : self.n_bins[feature] + 1].astype(bool)
        if bin_mask[MISSING_BIN]:
            return conditions.is_missing(feature)
        if is_passed.all():
            return conditions.is_not_missing(feature)
        if named is not None:
            n_categories = len(schema.categories[feature] or ())
            if is_passed[-1]:
                return conditions.not_among(feature, named[~is_passed[:-1]].tolist(), n_categories)
            return conditions.among(feature, named[is_passed[:-1]].tolist())
        assert edges is not None
        edge = float(edges[(is_passed == is_passed[0]).sum() - 1])
        if order is None:
            return (conditions.at_most if is_passed[0] else conditions.above)(feature, edge)
        if len(order) == 2:
            return conditions.among(feature, [order[1 - int(is_passed[0])]])
        if is_passed[0]:
            return conditions.up_to_category(feature, order, order[int(edge)])
        return conditions.from_category(feature, order, order[int(edge) + 1])


def learn_binning(matrix: Floats, rows: Ints, labels: Ints, schema: Schema) -> Binning:
    """Bins for these rows of an encoded table. `labels` are theirs."""
    # A rare class may lie in a narrow range, so its rows count for more than their share.
    weights = np.bincount(labels)[labels] ** -0.5
    if len(rows) > _MOST_ROWS_FOR_EDGES:
        chances = np.minimum(weights * _MOST_ROWS_FOR_EDGES / weights.sum(), 1)
        is_drawn = np.random.default_rng(0).random(len(rows)) < chances
        rows, labels, weights = rows[is_drawn], labels[is_drawn], (weights / chances)[is_drawn]
    binning = Binning([], [], [], np.zeros(matrix.shape[1], np.int64))
    for j, (categories, order) in enumerate(zip(schema.categories, schema.orders, strict=True)):
        checkpoint()
        column, edges, named, lookup = matrix[rows, j], None, None, None
        values, known_weights, known_labels = (
            part[column == column] for part in (column, weights, labels)
        )
        if categories is None:
            edges = _round_edges(values, known_weights, known_labels)
        elif order is not None:
            ranks = np.argsort(order).astype(np.float64)
            lows, *_ = _edge_ranges(ranks[values.astype(np.int64)], known_weights, known_labels)
            edges, lookup = lows, np.append(lows.searchsorted(ranks) + 1, MISSING_BIN)
        else:
            by_category = np.bincount(values.astype(np.int64), known_weights, len(categories))
            commonest = np.argsort(-by_category, kind="stable")[: MAX_BINS - 1]
            named = np.sort(commonest[by_category[commonest] > 0])
            lookup = np.append(np.full(len(categories), len(named) + 1), MISSING_BIN)
            lookup[named] = np.arange(len(named)) + 1
        binning.edges.append(edges)
        binning.named.append(named)
        binning.bin_of_category.append(lookup if lookup is None else lookup.astype(np.uint8))
        binning.n_bins[j] = 1 + max(len(part) for part in (edges, named) if part is not None)
    return binning


def _edge_ranges(values: Floats, weights: Floats, labels: Ints) -> tuple[Floats, Floats, bool]:
    """For each edge, two values that it lies between, and whether no value lies between those."""
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) <= MAX_BINS:
        return distinct[:-1], distinct[1:], True
    is_kept, weight = _at_ends_of_pure_runs(places, labels), np.bincount(places, weights)
    n_quantiles = min(MAX_BINS - 1 - is_kept.sum(), int(_BINS_PER_ROOT_ROW * len(values) ** 0.5))
    for _ in range(3):  # no value counts for more than a bin, lest ties use them all up
        weight = np.minimum(weight, weight.sum() / n_quantiles)
    quantiles = (np.cumsum(weight) / weight.sum() * n_quantiles + 1e-9).astype(np.int64)
    distinct = distinct[is_kept | (np.diff(quantiles, prepend=-1) > 0)]
    return distinct[:-1], distinct[1:], False


def _at_ends_of_pure_runs(places: Ints, labels: Ints) -> Bools:
    """The distinct values on either side of the ends of a long run that has only one class."""
    classes = np.zeros(places.max() + 1, np.int64)
    classes[places] = labels
    classes[places[classes[places] != labels]] = -1
    bounds = np.flatnonzero(np.diff(classes, prepend=-2, append=-2))
    is_long = (np.diff(bounds) >= _LONG_RUN * len(classes)) & (classes[bounds[:-1]] >= 0)
    ends = np.concatenate([bounds[:-1][is_long], bounds[1:][is_long]])
    ends = ends[(ends > 0) & (ends < len(classes))]
    is_kept = np.zeros(len(classes), bool)
    is_kept[ends] = is_kept[ends - 1] = True
    return is_kept


def _round_edges(values: Floats, weights: Floats, labels: Ints) -> Floats:
    """In each range, the roundest number from its low end up to, but not at, its high end."""
    lows, highs, are_neighbours = _edge_ranges(values, weights, labels)
    with np.errstate(all="ignore"):
        widths, middles = highs - lows, lows / 2 + highs / 2
        # Keep clear of both ends of a stretch that is empty and wide, for new rows may fall in it.
        margins = np.where(are_neighbours & (widths > 2 * widths.min(initial=1)), widths / 10, 0)
        edges, first_power = lows, np.floor(np.log10(widths)) - 1
        # Steps from fine to coarse, such as 1, 5, 10, 50 and 100. The last that fits is kept.
        for shift, multiple in (0, 1), (0, 5), (1, 1), (1, 5), (2, 1):
            power = np.clip(first_power + shift, -_LARGEST_EXACT_POWER, _LARGEST_EXACT_POWER)
            up, down = 10 ** np.maximum(power, 0), 10 ** np.maximum(-power, 0)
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
