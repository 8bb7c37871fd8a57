"""The best single condition for a rule whose other conditions are fixed.

Each row has a *gain*: the risk that is saved if this rule decides it, and not the rest of the list.
A rule's gain is the sum over the rows that it matches, and each condition that a reader must take
in costs a *penalty*. One histogram of the gains by bin shows the gain of every condition on a
column. Histograms of a few hundred sampled rows shortlist the columns, and the shortlist is then
counted on all the rows.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, Words
from metacost_nb.distilling.bin_conditions import (
    ABOVE,
    AT_MOST,
    CATEGORIES,
    IN,
    IS_KNOWN,
    IS_MISSING,
    NOT_IN,
    THRESHOLDS,
)
from metacost_nb.distilling.binning import MAX_BINS, MISSING_BIN
from metacost_nb.rules.bits import ONE, lowest_bit
from metacost_nb.runtime.jit import helper, kernel

NONE = -1  # as a column, a row or a bin
_WHOLE = 2**32  # a certain draw, in the fixed-point arithmetic of the sampling
# About how many rows shortlist the columns: as a rule is first grown, and later.
_GROWING_DRAWS, _DRAWS = 200, 600


class Workspace(NamedTuple):
    """The binned rows, padded to whole words of 64, and room to work on them."""

    bins: Array  # rows x columns, uint8
    offsets: Array  # columns + 1, uint32: where each column's bins begin in `histograms`
    support: Floats  # the real training rows that each row stands for
    gains: Floats  # by row
    listed_rows: Array  # uint32: the rows that the other conditions match
    listed_gains: Floats
    drawn: Array  # uint32: a sample of the places in `listed_rows`
    histograms: Floats  # 2 x the bins of all columns: of the gains, and of the support
    exact: Floats  # 3 x bins: histograms of the gains of all listed rows, for the shortlist
    is_named: Array  # 3 x bins, uint8: the categories of the best IN, the best NOT_IN, the winner


def workspace(bins: Array, n_bins: Ints, support: Floats) -> Workspace:
    padding, offsets = -len(bins) % 64, np.cumsum([0, *(n_bins + 1)])
    n_rows = len(bins) + padding
    return Workspace(
        bins=np.pad(bins, ((0, padding), (0, 0))),
        offsets=offsets.astype(np.uint32),
        support=np.pad(support, (0, padding)),
        gains=np.zeros(n_rows),
        listed_rows=np.zeros(n_rows, np.uint32),
        listed_gains=np.zeros(n_rows),
        drawn=np.zeros(n_rows + 1, np.uint32),
        histograms=np.zeros((2, offsets[-1])),
        exact=np.zeros((3, MAX_BINS + 9)),  # padded, or the three would share cache sets
        is_named=np.zeros((3, MAX_BINS + 1), np.uint8),
    )


@kernel
def best_condition(
    space: Workspace,
    rows: Words,
    allowed: Array,
    penalty: float,
    room: int,
    min_support: float,
    present_column: int,
    seed_row: int,
) -> tuple[int, int, int, float, float]:
    """The condition, of a size up to `room`, that keeps the most gain of `rows` for its penalty.

    `allowed` has the kinds that each column may have. `present_column`, that of the condition
    being replaced, is always shortlisted. With a `seed_row`, that row must pass, and losses count
    just enough to balance the gains, since later conditions will shed them.

    Returns the column, kind and threshold, the gain less the penalty, and the gain of all `rows`.
    The column is NONE if no condition pays. Named categories are flagged in `space.is_named[2]`.
    """
    count, net, mass = _list_rows(space, rows)
    won, lost = (mass + net) / 2, (mass - net) / 2
    if seed_row != NONE and lost > won:
        for at in range(count):
            space.listed_gains[at] *= won / lost if space.listed_gains[at] < 0 else 1.0
        net, mass = 0.0, 2 * won
    best = NONE, 0, 0, net, net
    if room <= 0 or won - penalty <= net or won <= 1e-200:
        return best

    _sample_histograms(space, count, mass / (_DRAWS if seed_row == NONE else _GROWING_DRAWS))
    first = second = max(present_column, 0)
    first_score = second_score = -np.inf
    for j in range(allowed.size):
        if j != present_column:
            score = _best_on_column(space, j, allowed[j], penalty, room, 0.0, seed_row)[0]
            if score > first_score:
                first, second, first_score, second_score = j, first, score, first_score
            elif score > second_score:
                second, second_score = j, score

    shortlist = (first if present_column == NONE else present_column, first, second)
    _count_exactly(space, count, shortlist)
    for place in range(3):
        j = shortlist[place]
        _load_exact_histogram(space, count, place, j, min_support > 0)
        score, kind, threshold = _best_on_column(
            space, j, allowed[j], penalty, room, min_support, seed_row
        )
        if score > best[3]:
            best = j, kind, threshold, score, net
            for b in range(MAX_BINS + 1):
                space.is_named[2, b] = space.is_named[int(kind == NOT_IN), b]
    return best


@helper
def _list_rows(space: Workspace, rows: Words) -> tuple[np.int64, float, float]:
    """List the rows and their gains. Returns their count, their sum and their absolute sum."""
    count, net, mass = np.int64(0), 0.0, 0.0
    for word in range(rows.size):
        bits = rows[word]
        while bits:
            row = np.uint64(64 * word + lowest_bit(bits))
            bits &= bits - ONE
            gain = space.gains[row]
            space.listed_rows[np.uint64(count)], space.listed_gains[np.uint64(count)] = row, gain
            count, net, mass = count + 1, net + gain, mass + abs(gain)
    return count, net, mass


@helper
def _sample_histograms(space: Workspace, count: np.int64, quantum: float) -> None:
    """Estimate every column's histogram by systematic sampling in proportion to size.

    A listed row is drawn for each `quantum` of gain or loss, and then stands for that much.
    """
    sums, offsets, gains, drawn = (
        space.histograms[0],
        space.offsets,
        space.listed_gains,
        space.drawn,
    )
    position, n_drawn, rate = _WHOLE // 2, 0, _WHOLE / quantum
    for at in range(count):
        position = (position & (_WHOLE - 1)) + int(min(abs(gains[at]) * rate, float(_WHOLE)))
        drawn[np.uint64(n_drawn)] = at
        n_drawn += position >> 32
    for at in range(sums.size):
        sums[at] = 0.0
    for at in range(n_drawn):
        gain, bins = gains[drawn[at]], space.bins[space.listed_rows[drawn[at]]]
        gain = math.copysign(max(abs(gain), quantum), gain)
        for j in range(bins.size):
            sums[np.uint64(offsets[j] + bins[j])] += gain


@helper
def _count_exactly(space: Workspace, count: np.int64, shortlist: tuple[int, int, int]) -> None:
    exact, gains = space.exact, space.listed_gains
    for b in range(MAX_BINS + 1):
        exact[0, b] = exact[1, b] = exact[2, b] = 0.0
    for at in range(count):
        bins = space.bins[space.listed_rows[at]]
        exact[0, bins[np.uint64(shortlist[0])]] += gains[at]
        exact[1, bins[np.uint64(shortlist[1])]] += gains[at]
        exact[2, bins[np.uint64(shortlist[2])]] += gains[at]


@helper
def _load_exact_histogram(
    space: Workspace, count: np.int64, place: int, column: int, needs_support: bool
) -> None:
    start = np.int64(space.offsets[column])
    for b in range(np.int64(space.offsets[column + 1]) - start):
        space.histograms[0, start + b], space.histograms[1, start + b] = space.exact[place, b], 0.0
    if needs_support:
        for at in range(count):
            row = space.listed_rows[at]
            space.histograms[1, start + np.int64(space.bins[row, column])] += space.support[row]


@helper
def _best_on_column(
    space: Workspace,
    column: int,
    allowed: int,
    penalty: float,
    room: int,
    min_support: float,
    seed_row: int,
) -> tuple[float, int, int]:
    """The gain less the penalty, the kind and the threshold of the best condition on a column."""
    start, end = space.offsets[column], space.offsets[column + 1]
    gains, supports = space.histograms[0, start:end], space.histograms[1, start:end]
    seed_bin = NONE if seed_row == NONE else int(np.int64(space.bins[seed_row, column]))
    known = known_support = 0.0
    for b in range(1, gains.size):
        known, known_support = known + gains[b], known_support + supports[b]

    best, kind, threshold = -np.inf, 0, 0
    may_be_missing = seed_bin <= MISSING_BIN  # NONE is below every bin
    if allowed & IS_MISSING and may_be_missing and supports[MISSING_BIN] >= min_support:
        best, kind = gains[MISSING_BIN], IS_MISSING
    if seed_bin == MISSING_BIN:
        return best - penalty, kind, threshold
    if allowed & IS_KNOWN and known > best and known_support >= min_support:
        best, kind = known, IS_KNOWN

    if allowed & THRESHOLDS:
        below = support_below = 0.0
        for b in range(1, gains.size - 1):
            below, support_below = below + gains[b], support_below + supports[b]
            if max(below, known - below) <= best:
                continue
            may_be_at_most = allowed & AT_MOST and seed_bin <= b
            if below > best and may_be_at_most and support_below >= min_support:
                best, kind, threshold = below, AT_MOST, b
            may_be_above = allowed & ABOVE and (seed_bin == NONE or seed_bin > b)
            has_support = known_support - support_below >= min_support
            if known - below > best and may_be_above and has_support:
                best, kind, threshold = known - below, ABOVE, b
    best -= penalty

    if allowed & CATEGORIES:
        for is_negated in range(2):
            start_from = known * is_negated, known_support * is_negated
            score = _name_categories(
                gains, supports, space.is_named[is_negated], 1 - 2 * is_negated, start_from,
                penalty, room, min_support, seed_bin,
            )  # fmt: skip
            # "not in" must be clearly the better, as "in" reads more easily.
            if score > best + 1e-3 * penalty * is_negated:
                best, kind, threshold = score, NOT_IN if is_negated else IN, 0
    return best, kind, threshold


@helper
def _name_categories(
    gains: Floats,
    supports: Floats,
    is_named: Array,
    sign: int,
    start_from: tuple[float, float],
    penalty: float,
    room: int,
    min_support: float,
    seed_bin: int,
) -> float:
    """Flag the categories to let in (`sign` 1) or to shut out (-1), best first, while they pay.

    `start_from` is the gain and the support with none named. Returns the gain less the penalty.
    The last bin holds the categories that cannot be named.
    """
    (score, support), n_named, last = start_from, 0, gains.size - 1
    for b in range(is_named.size):
        is_named[b] = 0
    while n_named < room:
        best = NONE
        if sign > 0 and n_named == 0 and MISSING_BIN < seed_bin < last:
            best = seed_bin
        else:
            for b in range(1, last):
                is_better = best == NONE or sign * (gains[b] - gains[best]) > 0
                if is_better and not is_named[b] and b != seed_bin:
                    best = b
        if best == NONE or (sign < 0 and support - supports[best] < min_support):
            break
        if n_named > 0 and sign * gains[best] <= penalty and support >= min_support:
            break
        is_named[best], n_named = 1, n_named + 1
        score, support = score + sign * gains[best] - penalty, support + sign * supports[best]
    return score if n_named > 0 and support >= min_support else -np.inf
