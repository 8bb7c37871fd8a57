"""Conditions on binned columns, as the students search them, and as they are stated afterwards.

Bins count from 1, and 0 is the missing value. docs/architecture.md says how to add a kind.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, Words
from metacost_nb.distilling.binning import MAX_BINS, MISSING_BIN
from metacost_nb.rules import conditions
from metacost_nb.rules.bits import ZERO
from metacost_nb.runtime.jit import kernel

# The kinds. Each is one bit, so that a set of kinds is their sum.
AT_MOST, ABOVE, IN, NOT_IN, IS_MISSING, IS_KNOWN = 1, 2, 4, 8, 16, 32
THRESHOLDS, CATEGORIES, PRESENCE = AT_MOST | ABOVE, IN | NOT_IN, IS_MISSING | IS_KNOWN


class BinnedColumn(NamedTuple):
    """A column that a student may test: a real one, as `Binning` describes it, or a formula."""

    n_bins: int
    edges: Floats | None
    values: Callable[[], Floats]  # encoded, in each of the task's rows; made when first needed
    bin_values: Callable[[], Floats]  # one value from each bin
    is_usable: bool = True
    named: Ints | None = None  # of unordered categories: the code that each bin holds
    order: tuple[int, ...] | None = None  # of the codes of ordered categories
    n_categories: int = 0
    surcharge: int = 0  # the conditions that a formula counts as, once, if it is used

    @property
    def is_numeric(self) -> bool:
        return self.is_usable and self.n_bins > 1 and self.edges is not None and self.order is None


class BinCondition(NamedTuple):
    column: int
    kind: int
    threshold: int = 0  # for AT_MOST the last bin that passes, and for ABOVE the last that fails
    categories: frozenset[int] = frozenset()  # the bins that IN or NOT_IN names

    @property
    def size(self) -> int:
        """How many conditions a reader counts: one for each category named, or else one."""
        return len(self.categories) or 1

    def bin_ranges(self) -> list[tuple[int, int]]:
        """The first and last bin of each run of bins that pass."""
        if self.kind == IS_MISSING:
            return [(MISSING_BIN, MISSING_BIN)]
        if self.kind == AT_MOST:
            return [(1, self.threshold)]
        if self.kind == ABOVE:
            return [(self.threshold + 1, MAX_BINS)]
        named = sorted(self.categories)
        if self.kind == IN:
            return [(each, each) for each in named]
        assert self.kind in (NOT_IN, IS_KNOWN)  # what lies between the named bins, if any, passes
        gaps = zip([MISSING_BIN, *named], [*named, MAX_BINS + 1], strict=True)
        return [(low + 1, high - 1) for low, high in gaps if low + 1 < high]

    def cover(self, columns: Array) -> Words:
        """The bitset of the rows that pass. `columns` is columns x rows, in whole words of 64."""
        cover = np.zeros(columns.shape[1] // 64, np.uint64)
        for low, high in self.bin_ranges():
            _add_rows_in_range(columns[self.column], low, high, cover)
        return cover

    def stated(self, column: BinnedColumn) -> conditions.Condition:
        """The same condition on the column's own values."""
        feature = self.column
        if self.kind == IS_MISSING:
            return conditions.is_missing(feature)
        if self.kind == IS_KNOWN:
            return conditions.is_not_missing(feature)
        if column.named is not None:
            codes = sorted(int(column.named[each - 1]) for each in self.categories)
            if self.kind == IN:
                return conditions.among(feature, codes)
            return conditions.not_among(feature, codes, column.n_categories)
        assert self.kind & THRESHOLDS
        assert column.edges is not None
        edge, is_above = float(column.edges[self.threshold - 1]), self.kind == ABOVE
        if (order := column.order) is None:
            return (conditions.above if is_above else conditions.at_most)(feature, edge)
        level = order[int(edge) + is_above]
        if len(order) == 2:
            return conditions.among(feature, [level])
        return conditions.compared_category(feature, ">=" if is_above else "<=", order, level)


def _monotone_kinds(directions: Ints) -> Array:
    """Predictions x columns: the kinds of threshold that keep a list monotone.

    If raising a column may never lose a class, its own rules may only start to match as the
    column rises, and the other classes' rules may only stop. The first match then keeps it.
    """
    is_up, is_down = directions > 0, directions < 0
    is_other_up, is_other_down = is_up.sum(axis=0) > is_up, is_down.sum(axis=0) > is_down
    may_be_above, may_be_at_most = ~is_down & ~is_other_up, ~is_up & ~is_other_down
    return np.asarray(ABOVE * may_be_above + AT_MOST * may_be_at_most)


def allowed_kinds(columns: Sequence[BinnedColumn], directions: Ints, ranks: Ints | None) -> Array:
    """Predictions x columns: the kinds of condition that a learnt rule may have."""
    kinds = _monotone_kinds(directions)
    if ranks is not None:  # every rule moves a row towards the first of the order
        kinds[:] = kinds[ranks.argmin()]
    kinds = np.where([column.edges is None for column in columns], CATEGORIES, kinds)
    kinds |= [0 if column.surcharge else PRESENCE for column in columns]  # none on a formula
    return np.asarray(kinds * [column.is_usable for column in columns], np.uint8)


def intersection(one: BinCondition, other: BinCondition) -> BinCondition:
    """One condition that holds where two on the same column of categories both do."""
    if IS_MISSING in (one.kind, other.kind):
        return one if one.kind == other.kind else BinCondition(one.column, IN)
    if one.kind == other.kind == IN:
        return one._replace(categories=one.categories & other.categories)
    if IN in (one.kind, other.kind):
        listing, excluding = (one, other) if one.kind == IN else (other, one)
        return listing._replace(categories=listing.categories - excluding.categories)
    excluded = one.categories | other.categories
    return BinCondition(one.column, NOT_IN if excluded else IS_KNOWN, 0, excluded)


def union(one: BinCondition, other: BinCondition) -> BinCondition:
    """One condition that holds where either of two IN or NOT_IN on the same column does."""
    if one.kind == other.kind == IN:
        return one._replace(categories=one.categories | other.categories)
    excluding, rest = (one, other) if one.kind == NOT_IN else (other, one)
    if rest.kind == IN:
        excluded = excluding.categories - rest.categories
    else:
        excluded = excluding.categories & rest.categories
    return BinCondition(one.column, NOT_IN if excluded else IS_KNOWN, 0, excluded)


@kernel
def _add_rows_in_range(bins: Array, low: int, high: int, cover: Words) -> None:
    least, most = np.uint8(low), np.uint8(high)
    for word in range(cover.size):
        block, bits = bins[64 * word : 64 * word + 64], ZERO
        for b in range(64):
            bits |= np.uint64((least <= block[b]) & (block[b] <= most)) << np.uint64(b)
        cover[word] |= bits
