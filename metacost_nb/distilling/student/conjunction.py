"""The search for one rule: the conditions under which the rows' gains add up to the most."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints, Words
from metacost_nb.distilling.grid import MAX_BINS, Grid
from metacost_nb.rules.bits import ONE, ZERO, lowest_bit
from metacost_nb.runtime.jit import helper, kernel

EMPTY = NO_SEED = -1


class Board(NamedTuple):
    """The rows to be covered, in whole words of 64, and room to work on them."""

    cells: Array  # rows x columns
    columns: Array  # the same, transposed
    is_category: Bools
    offsets: Array  # where each column's gap, and then its bins, lie in `sums`
    gains: Floats  # what covering each row would save
    live: Words  # the rows whose gain counts
    rows: Array  # the live rows that the conditions in hand cover
    sums: Floats
    passing: Array  # a flag for each bin of the test being tried


class Conjunction(NamedTuple):
    """Slots for conditions: each one's column or EMPTY, the bins that pass it, and the rows."""

    features: Ints
    passing: Array
    covers: Words


def board_for(grid: Grid, cells: Array) -> Board:
    n_words = -(-len(cells) // 64)
    padded = np.zeros((64 * n_words, cells.shape[1]), np.uint8)
    padded[: len(cells)] = cells
    offsets = np.cumsum([0, *(grid.n_bins + 1)]).astype(np.uint32)
    return Board(
        padded,
        padded.T.copy(),
        grid.is_category,
        offsets,
        gains=np.zeros(len(padded)),
        live=np.zeros(n_words, np.uint64),
        rows=np.zeros(len(padded), np.uint32),
        sums=np.zeros(offsets[-1]),
        passing=np.zeros(MAX_BINS + 1, np.uint8),
    )


def empty_conjunction(n_slots: int, n_words: int) -> Conjunction:
    passing = np.zeros((n_slots, MAX_BINS + 1), np.uint8)
    covers = np.zeros((n_slots, n_words), np.uint64)
    return Conjunction(np.full(n_slots, EMPTY, np.int64), passing, covers)


@helper
def _collect(board: Board, rule: Conjunction, but: int) -> tuple[int, float, float]:
    """List the live rows that pass every slot but one. Their count, gains and losses."""
    count, net, size = 0, 0.0, 0.0
    for word in range(board.live.size):
        bits = board.live[word]
        for slot in range(rule.features.size):
            if slot != but and rule.features[slot] != EMPTY:
                bits &= rule.covers[slot, word]
        while bits:
            row = np.uint64(64 * word + lowest_bit(bits))
            bits &= bits - ONE
            board.rows[np.uint64(count)] = row
            count += 1
            net += board.gains[row]
            size += abs(board.gains[row])
    return count, (size + net) / 2, (size - net) / 2


@helper
def _tally(board: Board, count: int, fear: float, quantum: float) -> None:
    """Sum the gains by bin, with losses scaled by `fear`.

    Gains under `quantum` are carried forward until they add up to it, which skips most rows.
    """
    sums, offsets = board.sums, board.offsets
    for at in range(sums.size):
        sums[at] = 0.0
    carried = quantum / 2
    for at in range(count):
        gain = board.gains[board.rows[at]]
        gain = max(gain, 0.0) + fear * min(gain, 0.0)
        if abs(gain) < quantum:
            carried += abs(gain)
            if carried < quantum:
                continue
            carried -= quantum
            gain = quantum if gain > 0 else -quantum
        cells = board.cells[board.rows[at]]
        for j in range(cells.size):
            sums[np.uint64(offsets[j] + cells[j])] += gain


@helper
def _best_feature(board: Board, seed: int) -> int:
    """The column of the best test on the tallies. With a `seed` row, only tests that it passes."""
    best, highest = EMPTY, 0.0
    for j in range(board.is_category.size):
        sums = board.sums[board.offsets[j] + 1 : board.offsets[j + 1]]
        own = np.int64(board.cells[seed, j]) - 1 if seed >= 0 else -2
        if own == -1:
            continue
        total = most = least = 0.0
        if board.is_category[j]:
            for b in range(sums.size):
                most += sums[b] if b == own else max(sums[b], 0.0)
        else:
            for b in range(sums.size):
                least = min(least, total) if b <= own or own < 0 else least
                total += sums[b]
                most = max(most, total) if b >= own else most
            most = max(most, total - least)
        if most > highest:
            best, highest = j, most
    return best


@helper
def _best_test(board: Board, feature: int, seed: int) -> None:
    """Flag the bins of the column's best test. A cut lies midway along a run of equal ones."""
    sums = board.sums[board.offsets[feature] : board.offsets[feature + 1]]
    own = np.int64(board.cells[seed, feature]) if seed >= 0 else -1
    low, high, highest = 1, 0, -np.inf
    for side in range(2):
        total, reach = 0.0, 0
        for n in range(1, sums.size):
            b = sums.size - n if side else n
            total += sums[b]
            if own >= 0 and (b > own if side else b < own):
                continue
            if total > highest:
                highest, reach = total, n
            if reach and total == highest and (n == reach or sums[b] == 0):
                width = (reach + n) // 2
                low, high = (sums.size - width, sums.size - 1) if side else (1, width)
    for b in range(sums.size):
        if board.is_category[feature]:
            board.passing[b] = b > 0 and (sums[b] > 0 or b == own)
        else:
            board.passing[b] = low <= b <= high


@helper
def _worth(board: Board, count: int, feature: int, passing: Array, fear: float) -> float:
    column, total = board.columns[feature], 0.0
    for at in range(count):
        gain = board.gains[board.rows[at]]
        total += (max(gain, 0.0) + fear * min(gain, 0.0)) * passing[column[board.rows[at]]]
    return total


@helper
def _adopt(board: Board, rule: Conjunction, slot: int, feature: int) -> None:
    rule.features[slot] = feature
    n_bins = board.offsets[feature + 1] - board.offsets[feature]
    for b in range(rule.passing.shape[1]):
        rule.passing[slot, b] = board.passing[b] if b < n_bins else 0
    covers = rule.covers[slot]
    covers[:] = ZERO
    low = 0
    for b in range(n_bins):
        if not board.passing[b]:
            low = b + 1
        elif b + 1 == n_bins or not board.passing[b + 1]:
            _add_range(board.columns[feature], low, b, covers)


@helper
def _add_range(column: Array, low: int, high: int, covers: Words) -> None:
    """Comparing 64 cells at once is far quicker than looking each one up."""
    least, most = np.uint8(low), np.uint8(high)
    for word in range(covers.size):
        cells, bits = column[64 * word : 64 * word + 64], ZERO
        for b in range(cells.size):
            bits |= np.uint64((least <= cells[b]) & (cells[b] <= most)) << np.uint64(b)
        covers[word] |= bits


@kernel
def refit(board: Board, rule: Conjunction, slot: int, seed: int, price: float, draws: int) -> bool:
    """Put the best condition, or none, in one slot, and say if that changed it.

    A condition must save its `price`. With a `seed` row the rule is still growing towards that
    row, and losses count only as much as balances the gains: later conditions will shed them.
    """
    count, gains, losses = _collect(board, rule, slot)
    fear = min(1.0, gains / losses) if seed >= 0 and losses > 0 else 1.0
    before = rule.features[slot]
    highest = gains - fear * losses + price
    if before != EMPTY:
        kept = _worth(board, count, before, rule.passing[slot], fear)
        if kept <= highest:
            rule.features[slot] = EMPTY
        highest = max(highest, kept + price / 8)
    if gains > highest:
        _tally(board, count, fear, (gains + fear * losses) / draws if count > draws else 0.0)
        feature = _best_feature(board, seed)
        if feature != EMPTY:
            _best_test(board, feature, seed)
            if _worth(board, count, feature, board.passing, fear) > highest:
                _adopt(board, rule, slot, feature)
                return True
    return bool(rule.features[slot] != before)
