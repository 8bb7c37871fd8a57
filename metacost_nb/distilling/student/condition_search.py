"""Coordinate descent on one rule: each condition in turn gives way to the best there is.

Each row has a *gain*: the risk that is saved if this rule decides it, and not the rest of the list.
A rule is *worth* the sum of the gains of the rows that it matches, and each condition that a reader
must take in has a *price*. With the other conditions fixed, one histogram of the gains by bin shows
the worth of every condition on a column.

A rule has a few *slots*, each empty or holding a test of one column. A test's *size* is the number
of conditions that it counts as: the categories that it names, or else 1.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, Words
from metacost_nb.distilling.binning import MAX_BINS
from metacost_nb.rules.bits import ONE, ZERO, lowest_bit
from metacost_nb.runtime.jit import helper, kernel

EMPTY = NO_SEED = COVER_ONLY = -1
# The fields of a slot's record: its column or EMPTY, and how many conditions it counts as.
FEATURE, SIZE = 0, 1
# Flags for what a rule may ask of a column, besides whether it is missing.
AT_MOST, ABOVE, CATEGORIES = 1, 2, 4
N_FLAGS = MAX_BINS + 1  # in a condition: one for each bin, and one for the missing values
_WHOLE = 2**32  # a certain draw, in the fixed-point arithmetic of the sampling


class SearchWorkspace(NamedTuple):
    """The binned rows, in whole words of 64, and room to work on them."""

    bins: Array  # rows x columns, uint8
    columns: Array  # the same, transposed
    offsets: Array  # columns + 1, uint32: where each column's bins begin in `sums`
    support: Floats  # the weight of real training rows that each row stands for
    gains: Floats
    live: Words  # the rows whose gain counts
    rows: Array  # uint32: the live rows that the other conditions match
    listed_gains: Floats  # of `rows`
    drawn: Array  # uint32: a sample of the places in `rows`
    slot_covers: Words  # slots x words: the rows that each condition matches
    sums: Floats  # 2 x all bins: histograms of the gains, and of the support
    exact: Floats  # 3 x bins: histograms of the gains of all `rows`, for the shortlisted columns
    trial: Array  # 2 x N_FLAGS, uint8: the bins that pass the condition being tried, and room


def search_workspace(bins: Array, n_bins: Ints, support: Floats, n_slots: int) -> SearchWorkspace:
    n_words = -(-len(bins) // 64)
    padded, offsets = (
        np.zeros((64 * n_words, bins.shape[1]), np.uint8),
        np.cumsum([0, *(n_bins + 1)]),
    )
    padded[: len(bins)] = bins
    return SearchWorkspace(
        bins=padded,
        columns=padded.T.copy(),
        offsets=offsets.astype(np.uint32),
        support=np.pad(support, (0, len(padded) - len(bins))),
        gains=np.zeros(len(padded)),
        live=np.zeros(n_words, np.uint64),
        rows=np.zeros(len(padded), np.uint32),
        listed_gains=np.zeros(len(padded)),
        drawn=np.zeros(len(padded) + 1, np.uint32),
        slot_covers=np.zeros((n_slots, n_words), np.uint64),
        sums=np.zeros((2, offsets[-1])),
        exact=np.zeros((3, N_FLAGS + 8)),  # padded, or the three would share cache sets
        trial=np.zeros((2, N_FLAGS), np.uint8),
    )


@kernel
def improve_rule(
    space: SearchWorkspace,
    slots: Ints,
    passing: Array,
    worths: Floats,
    cover: Words,
    allowed: Array,
    price: float,
    room: int,
    min_support: float,
    seed: int,
    n_draws: int,
) -> None:
    """Refit each condition of a rule in place, then add more while they pay, up to a size `room`.

    `slots` (slots x 2) and `passing` (slots x N_FLAGS) are the rule, and `allowed` has each
    column's flags. Writes the rows that the rule matches to `cover`. Writes to `worths` what each
    slot adds to the rule's worth, and last the whole worth. A `room` of COVER_ONLY asks for the
    cover alone.

    With a `seed` row the rule is only grown, by conditions which that row passes. Losses then count
    just enough to balance the gains, since later conditions will shed them.
    """
    covers, rows, gains, exact = space.slot_covers, space.rows, space.listed_gains, space.exact
    n_slots = slots.shape[0]
    n_turns = 2 * n_slots if room >= 0 else 0  # the filled slots, and then the empty ones
    for slot in range(n_slots):
        room -= slots[slot, SIZE]
        _find_cover(space.columns, slots[slot, FEATURE], passing[slot], covers[slot])
    for turn in range(n_turns):
        slot = turn % n_slots
        before = slots[slot, FEATURE]
        is_refit = turn < n_slots and before != EMPTY and seed == NO_SEED
        is_addition = turn >= n_slots and before == EMPTY
        if not (is_refit or is_addition):
            continue

        # List the live rows that pass every other slot, and their gains.
        count, net, mass = np.int64(0), 0.0, 0.0
        for word in range(cover.size):
            bits = space.live[word]
            for other in range(n_slots):
                bits &= covers[other, word] if other != slot else bits
            while bits:
                row = np.uint64(64 * word + lowest_bit(bits))
                bits &= bits - ONE
                gain = space.gains[row]
                rows[np.uint64(count)], gains[np.uint64(count)] = row, gain
                count, net, mass = count + 1, net + gain, mass + abs(gain)
        won, lost = (mass + net) / 2, (mass - net) / 2
        if seed != NO_SEED and lost > won:
            for at in range(count):
                gains[at] *= won / lost if gains[at] < 0 else 1.0
            net, mass = 0.0, 2 * won
        room += slots[slot, SIZE]
        slots[slot, FEATURE], slots[slot, SIZE], highest = EMPTY, 0, net

        if room > 0 and won - price > net and won > 1e-200:
            # Shortlist two other columns on a sample of the rows.
            _sample_histograms(space, count, mass / n_draws)
            first = second = max(before, 0)
            best = next_best = -np.inf
            for j in range(allowed.size):
                score, _ = _best_condition(space, j, allowed[j], price, room, 0.0, seed)
                if j != before and score > best:
                    first, second, best, next_best = j, first, score, best
                elif j != before and score > next_best:
                    second, next_best = j, score
            # Count those and the present one on all the rows.
            shortlist = (before if before != EMPTY else first, first, second)
            for b in range(N_FLAGS):
                exact[0, b] = exact[1, b] = exact[2, b] = 0.0
            for at in range(count):
                bins = space.bins[rows[at]]
                exact[0, bins[np.uint64(shortlist[0])]] += gains[at]
                exact[1, bins[np.uint64(first)]] += gains[at]
                exact[2, bins[np.uint64(second)]] += gains[at]
            for candidate in range(3):
                j = shortlist[candidate]
                start = np.int64(space.offsets[j])
                for b in range(np.int64(space.offsets[j + 1]) - start):
                    space.sums[0, start + b], space.sums[1, start + b] = exact[candidate, b], 0.0
                for at in range(count if min_support > 0 else 0):
                    place = start + np.int64(space.bins[rows[at], j])
                    space.sums[1, place] += space.support[rows[at]]
                score, size = _best_condition(space, j, allowed[j], price, room, min_support, seed)
                if score > highest:
                    highest, slots[slot, FEATURE], slots[slot, SIZE] = score, j, size
                    for b in range(N_FLAGS):
                        passing[slot, b] = space.trial[0, b]

        room -= slots[slot, SIZE]
        worths[n_slots] = highest + price * slots[slot, SIZE]
        worths[slot] = worths[n_slots] - net
        _find_cover(space.columns, slots[slot, FEATURE], passing[slot], covers[slot])
        if is_addition and (slots[slot, FEATURE] == EMPTY or room <= 0):
            break
    for word in range(cover.size):
        bits = ~ZERO
        for slot in range(n_slots):
            bits &= covers[slot, word]
        cover[word] = bits


@helper
def _sample_histograms(space: SearchWorkspace, count: np.int64, quantum: float) -> None:
    """Estimate every column's histogram by systematic sampling in proportion to size.

    A listed row is drawn for each `quantum` of gain or loss, and then stands for that much.
    """
    sums, offsets, gains, drawn = space.sums[0], space.offsets, space.listed_gains, space.drawn
    position, n_drawn, rate = _WHOLE // 2, 0, _WHOLE / quantum
    for at in range(count):
        position = (position & (_WHOLE - 1)) + int(min(abs(gains[at]) * rate, float(_WHOLE)))
        drawn[np.uint64(n_drawn)] = at
        n_drawn += position >> 32
    for at in range(sums.size):
        sums[at] = 0.0
    for at in range(n_drawn):
        gain, bins = gains[drawn[at]], space.bins[space.rows[drawn[at]]]
        gain = math.copysign(max(abs(gain), quantum), gain)
        for j in range(bins.size):
            sums[np.uint64(offsets[j] + bins[j])] += gain


@helper
def _best_condition(
    space: SearchWorkspace,
    feature: int,
    allowed: int,
    price: float,
    room: int,
    min_support: float,
    seed: int,
) -> tuple[float, int]:
    """The worth less the price, and the size, of a column's best condition on its histogram.

    Flags the bins that pass it in `space.trial[0]`. Bin 0 passes only "is missing".
    """
    first, last = space.offsets[feature], space.offsets[feature + 1]
    sums, supports = space.sums[0, first:last], space.sums[1, first:last]
    own = np.int64(space.bins[seed, feature]) if seed != NO_SEED else -1
    known = known_support = 0.0
    for b in range(1, sums.size):
        known, known_support = known + sums[b], known_support + supports[b]

    # A range of bins: the missing ones, the known ones, or those to one side of a threshold.
    highest, low, high, size = -np.inf, 0, 0, 1
    if own <= 0 and supports[0] >= min_support:
        highest = sums[0]
    if own != 0 and known > highest and known_support >= min_support:
        highest, low, high = known, 1, sums.size - 1
    below = support_below = 0.0
    for b in range(1, sums.size - 1 if own != 0 and allowed & (AT_MOST | ABOVE) else 0):
        below, support_below = below + sums[b], support_below + supports[b]
        if max(below, known - below) > highest:
            if below > highest and allowed & AT_MOST and own <= b and support_below >= min_support:
                highest, low, high = below, 1, b
            may_be_above = allowed & ABOVE and (own < 0 or own > b)
            if (
                known - below > highest
                and may_be_above
                and known_support - support_below >= min_support
            ):
                highest, low, high = known - below, b + 1, sums.size - 1
    highest -= price
    passing, is_named = space.trial[0], space.trial[1]
    for b in range(N_FLAGS):
        passing[b] = (low <= b) & (b <= high)

    # Categories are named in order of their worth: for "in" (sign 1), and then for "not in".
    # The last bin holds those that cannot be named.
    for sign in range(1, -2 if own != 0 and allowed & CATEGORIES else 1, -2):
        total, support, n_named = known * (sign < 0), known_support * (sign < 0), 0
        for b in range(sums.size):
            is_named[b] = 0
        while n_named < room:
            best = own if sign > 0 and n_named == 0 and 0 < own < sums.size - 1 else 0
            for b in range(1, sums.size - 1 if best == 0 else 0):
                if (
                    not is_named[b]
                    and b != own
                    and (best == 0 or sign * (sums[b] - sums[best]) > 0)
                ):
                    best = b
            is_wanted = n_named == 0 or sign * sums[best] > price or support < min_support
            if best == 0 or not is_wanted or (sign < 0 and support - supports[best] < min_support):
                break
            is_named[best], n_named = 1, n_named + 1
            total, support = total + sign * sums[best] - price, support + sign * supports[best]
        # "not in" must be clearly the better, as "in" reads more easily.
        if n_named and total > highest + 1e-3 * price * (sign < 0) and support >= min_support:
            highest, size = total, n_named
            for b in range(sums.size):
                passing[b] = b > 0 and is_named[b] == (sign > 0)
    return highest, size


@helper
def _find_cover(columns: Array, feature: int, passing: Array, cover: Words) -> None:
    """The rows whose bin passes, a run of bins at a time: comparing beats looking each one up."""
    for word in range(cover.size):
        cover[word] = ~ZERO if feature == EMPTY else ZERO
    low = 0
    for high in range(passing.size if feature != EMPTY else 0):
        if not passing[high]:
            low = high + 1
        elif high + 1 == passing.size or not passing[high + 1]:
            least, most, column = np.uint8(low), np.uint8(high), columns[feature]
            for word in range(cover.size):
                bins, bits = column[64 * word : 64 * word + 64], ZERO
                for b in range(64):
                    bits |= np.uint64((least <= bins[b]) & (bins[b] <= most)) << np.uint64(b)
                cover[word] |= bits
