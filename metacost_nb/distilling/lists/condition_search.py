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
_GROWING_DRAWS, _DRAWS = 150, 400
_COARSE_BINS = 40  # of an ordered column, for shortlisting


class Workspace(NamedTuple):
    """The binned rows, padded to whole words of 64, and room to work on them."""

    columns: Array  # columns x rows, uint8
    n_bins: Ints
    coarse: Array  # rows x columns, uint32: each value's place in `sampled`
    offsets: Ints  # columns + 1: where each column's coarse bins begin in `sampled`
    support: Floats  # the real training rows that each row stands for
    gains: Floats  # by row
    listed_rows: Array  # uint32: the rows that the other conditions match
    listed_gains: Floats
    drawn: Array  # uint32: a sample of the places in `listed_rows`
    sampled: Floats  # histograms of the gains of the drawn rows
    exact: Floats  # 4 x bins: those of all listed rows for the shortlist, and one of their support
    is_named: Array  # 3 x bins, uint8: the categories of the best IN, the best NOT_IN, the winner


def workspace(bins: Array, n_bins: Ints, is_unordered: list[bool], support: Floats) -> Workspace:
    padding = -len(bins) % 64
    bins, n_rows = np.pad(bins, ((0, padding), (0, 0))), len(bins) + padding
    widths = np.where(is_unordered, 1, -(-n_bins // _COARSE_BINS))
    offsets = np.cumsum([0, *(1 - (-n_bins // widths))], dtype=np.intp)
    places = offsets[:-1, None] - (-np.arange(MAX_BINS + 1) // widths[:, None])
    coarse = np.empty(bins.shape, np.uint32)
    _look_up(places.astype(np.uint32), bins, coarse)
    return Workspace(
        columns=bins.T.copy(),
        n_bins=n_bins,
        coarse=coarse,
        offsets=offsets,
        support=np.pad(support, (0, padding)),
        gains=np.zeros(n_rows),
        listed_rows=np.zeros(n_rows, np.uint32),
        listed_gains=np.zeros(n_rows),
        drawn=np.zeros(n_rows + 1, np.uint32),
        sampled=np.zeros(offsets[-1]),
        exact=np.zeros((4, MAX_BINS + 9)),  # padded, or they would share cache sets
        is_named=np.zeros((3, MAX_BINS + 1), np.uint8),
    )


@kernel
def _look_up(tables: Array, bins: Array, found: Array) -> None:
    for row in range(bins.shape[0]):
        for j in range(bins.shape[1]):
            found[row, j] = tables[j, bins[row, j]]


@kernel
def best_condition(
    space: Workspace,
    rows: Words,
    allowed: Array,
    surcharges: Ints,
    penalty: float,
    room: int,
    min_support: float,
    present_column: int,
    seed_row: int,
) -> tuple[int, int, int, float, float]:
    """The condition, of a size up to `room`, that keeps the most gain of `rows` for its penalty.

    `allowed` has the kinds that each column may have, and `surcharges` the size that using it adds.
    `present_column`, that of the condition being replaced, is always shortlisted. With a
    `seed_row`, that row must pass, and losses count just enough to balance the gains, since later
    conditions will shed them.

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
    supports, seed = space.exact[3], np.int64(NONE)
    for j in range(allowed.size):
        if j != present_column and surcharges[j] < room:
            start = space.offsets[j]
            if seed_row != NONE:
                seed = np.int64(space.coarse[seed_row, j]) - start
            gains, own_room = space.sampled[start : space.offsets[j + 1]], room - surcharges[j]
            score, _, _ = _best_on_column(
                gains, supports, space.is_named, allowed[j], penalty, own_room, 0.0, seed
            )
            score -= penalty * surcharges[j]
            if score > first_score:
                first, second, first_score, second_score = j, first, score, first_score
            elif score > second_score:
                second, second_score = j, score

    shortlist = (first if present_column == NONE else present_column, first, second)
    _count_exactly(space, count, shortlist)
    for place in range(3):
        j = shortlist[place]
        if min_support > 0:
            _count_support(space, count, j)
        if seed_row != NONE:
            seed = np.int64(space.columns[j, seed_row])
        gains, own_room = space.exact[place, : space.n_bins[j] + 1], room - surcharges[j]
        score, kind, threshold = _best_on_column(
            gains, supports, space.is_named, allowed[j], penalty, own_room, min_support, seed
        )
        if score - penalty * surcharges[j] > best[3] and own_room > 0:
            best = j, kind, threshold, score - penalty * surcharges[j], net
            for b in range(MAX_BINS + 1):
                space.is_named[2, b] = space.is_named[int(kind == NOT_IN), b] * (b < gains.size)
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
    sums, gains, drawn = space.sampled, space.listed_gains, space.drawn
    position, n_drawn, rate = _WHOLE // 2, 0, _WHOLE / quantum
    for at in range(count):
        position = (position & (_WHOLE - 1)) + int(min(abs(gains[at]) * rate, float(_WHOLE)))
        drawn[np.uint64(n_drawn)] = at
        n_drawn += position >> 32
    for at in range(sums.size):
        sums[at] = 0.0
    for at in range(n_drawn):
        gain, places = gains[drawn[at]], space.coarse[space.listed_rows[drawn[at]]]
        gain = math.copysign(max(abs(gain), quantum), gain)
        for j in range(places.size):
            sums[places[j]] += gain


@helper
def _count_exactly(space: Workspace, count: np.int64, shortlist: tuple[int, int, int]) -> None:
    exact, columns = space.exact, space.columns
    for b in range(MAX_BINS + 1):
        exact[0, b] = exact[1, b] = exact[2, b] = 0.0
    one, two, three = columns[shortlist[0]], columns[shortlist[1]], columns[shortlist[2]]
    for at in range(count):
        row, gain = space.listed_rows[at], space.listed_gains[at]
        exact[0, one[row]] += gain
        exact[1, two[row]] += gain
        exact[2, three[row]] += gain


@helper
def _count_support(space: Workspace, count: np.int64, column: int) -> None:
    for b in range(MAX_BINS + 1):
        space.exact[3, b] = 0.0
    for at in range(count):
        row = space.listed_rows[at]
        space.exact[3, space.columns[column, row]] += space.support[row]


@helper
def _best_on_column(
    gains: Floats,
    supports: Floats,
    is_named: Array,
    allowed: int,
    penalty: float,
    room: int,
    min_support: float,
    seed_bin: np.int64,
) -> tuple[float, int, int]:
    """The gain less the penalty, the kind and the threshold of the best condition on a column,
    from its histograms."""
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
                gains, supports, is_named[is_negated], 1 - 2 * is_negated, start_from,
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
    seed_bin: np.int64,
) -> float:
    """Flag the categories to let in (`sign` 1) or to shut out (-1), best first, while they pay.

    `start_from` is the gain and the support with none named. Returns the gain less the penalty.
    The last bin holds the categories that cannot be named.
    """
    (score, support), n_named, last = start_from, 0, gains.size - 1
    for b in range(gains.size):
        is_named[b] = 0
    while n_named < room:
        best = NONE
        if sign > 0 and n_named == 0 and MISSING_BIN < seed_bin < last:
            best = int(seed_bin)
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
