"""Splits into training and test rows that leak nothing from one side to the other.

Rows are dealt out in groups: the user's own, such as customers, joined with the copies of a row.
A row whose weight counts separate observations is first cut into pieces, so that both sides of a
table of counts hold each of its patterns.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Bools, Floats, Ints
from metacost_nb.common.wording import counted
from metacost_nb.report.segments import read_times
from metacost_nb.table.copies import copy_groups, independent_observations
from metacost_nb.table.resample import stratified_folds
from metacost_nb.table.training import TrainingSet, check_column

# Finer pieces than this would add time, but next to nothing to what a split can show.
_MOST_PIECES = 10_000


class Split(NamedTuple):
    """Each row's weight on each side."""

    train: Floats
    test: Floats


class Splitter:
    """`time` is the user's own, with a value for every row."""

    def __init__(self, training: TrainingSet, time: Any = None) -> None:
        sample, self._n_rows = training.sample, training.n_rows
        self._rows, self._weights = sample.rows, sample.weights[sample.rows]
        together, self.notes = copy_groups(training), []
        if training.groups is not None:
            self.notes.append("Each group's rows stay on one side of the split.")
        elif n_copies := len(together) - len(np.unique(together)):
            repeated = counted(n_copies, "row repeats", "rows repeat")
            self.notes.append(f"{repeated} another, or nearly; they stay on one side of the split.")
        keys = together[self._rows]
        if training.groups is None and time is None and (self._weights >= 2).any():
            self._rows, self._weights, is_piece = _pieces(training)
            keys = np.where(is_piece, self._n_rows + np.arange(len(is_piece)), together[self._rows])
        self._groups: Ints = np.unique(keys, return_inverse=True)[1]
        self._strata = _rarest_classes(self._groups, sample.labels[self._rows])
        self.class_counts = np.bincount(sample.labels[self._rows])
        self._times = None
        if time is not None:
            check_column(time, "time", self._n_rows)
            self._times = np.unique(read_times(time)[self._rows], return_inverse=True)[1]

    @property
    def is_by_time(self) -> bool:
        return self._times is not None

    def fold(self, part: int, folds: int, random: np.random.Generator) -> Split:
        """One part of a stratified k-fold split, which the same `random` gives the others of.

        By time, the rows form `folds + 1` periods, and each is tested after those before it.
        """
        if self._times is not None:
            starts = _period_starts(_ends(self._times, folds + 1, f"{folds} folds"), folds + 1)
            return self._by_time(self._times, starts[part + 1], starts[part + 2], 1 / folds, random)
        if folds > (n := len(self._strata)):
            units = "rows" if n == len(self._rows) else "groups or sets of copied rows"
            raise ValueError(f"folds is {folds}, but there are only {n} {units}")
        is_test = (stratified_folds(self._strata, folds, random) == part)[self._groups]
        return self._split(~is_test, is_test)

    def holdout(self, share: float, random: np.random.Generator) -> Split:
        """The latest rows, or else that share of each class, which keeps a group to learn from."""
        if self._times is not None:
            # The nearest share by odds, so that a busy day leaves neither side a handful of rows.
            before = _ends(self._times, 2, "a holdout")[1:-1]
            odds = (len(self._times) - before) / before * (1 - share) / share
            cut = 1 + int(np.maximum(odds, 1 / odds).argmin())
            return self._by_time(self._times, cut, self._n_rows, share, random)
        sizes, is_held = np.bincount(self._groups), np.zeros(len(self._strata), bool)
        for stratum in np.unique(self._strata):
            groups = random.permutation(np.flatnonzero(self._strata == stratum))
            ends = np.cumsum(sizes[groups])
            is_held[groups[:-1]] = (ends - sizes[groups] / 2 <= round(share * ends[-1]))[:-1]
        return self._split(~is_held[self._groups], is_held[self._groups])

    def _by_time(
        self, times: Ints, start: int, stop: int, share: float, random: np.random.Generator
    ) -> Split:
        """Of the groups with rows in both periods, `share` are tested and the rest learnt from."""
        is_past, is_next = times < start, (start <= times) & (times < stop)
        both = random.permutation(np.intersect1d(self._groups[is_past], self._groups[is_next]))
        tested, learnt = np.split(both, [int(np.ceil(share * len(both)))])
        is_past &= ~np.isin(self._groups, tested)
        if not is_past.any():
            raise ValueError("the earliest rows all belong to one group, which later rows share")
        return self._split(is_past, is_next & ~np.isin(self._groups, learnt))

    def _split(self, *sides: Bools) -> Split:
        totals = (np.bincount(self._rows[s], self._weights[s], self._n_rows) for s in sides)
        return Split(*(np.asarray(total, np.float64) for total in totals))


def _ends(times: Ints, n_periods: int, purpose: str) -> Ints:
    """How many rows come before each time, and how many there are in all."""
    sizes = np.bincount(times)
    if len(sizes) < n_periods:
        raise ValueError(
            f"time needs {n_periods} different values for {purpose}, but has {len(sizes)}"
        )
    return np.concatenate([[0], np.cumsum(sizes)])


def _period_starts(ends: Ints, n_periods: int) -> list[int]:
    """The first time of each period, and one past the last. Rows of the same time stay together.

    The smallest period is as large as ties allow, and within that the periods are even.
    """

    def latest_starts(least: int) -> list[int]:
        starts = [len(ends) - 1]
        while len(starts) <= n_periods and starts[0] >= 0:
            starts.insert(0, int(ends.searchsorted(ends[starts[0]] - least, "right")) - 1)
        return starts

    least = bisect_left(range(1, ends[-1] + 1), True, key=lambda size: latest_starts(size)[0] < 0)
    starts = [0]
    for latest in latest_starts(least)[1:]:
        before, periods_left = ends[starts[-1]], n_periods + 1 - len(starts)
        even = np.abs(ends - before - (ends[-1] - before) / periods_left).argmin()
        starts.append(int(np.clip(even, ends.searchsorted(before + least), latest)))
    return starts


def _pieces(training: TrainingSet) -> tuple[Ints, Floats, Bools]:
    """Each piece's row and weight, and whether that row is a count. Counts stay whole numbers."""
    sample = training.sample
    is_separate = independent_observations(training).is_separate
    weights = sample.weights[sample.rows]
    is_count = is_separate[sample.rows] & (weights % 1 == 0)
    step = max(1.0, weights[is_count].sum() / _MOST_PIECES)
    counts = np.where(is_count, weights, 0.0)
    n = np.maximum(counts // step, 1).astype(np.intp)
    place = np.arange(n.sum()) - (np.cumsum(n) - n).repeat(n)
    even = (counts // n).repeat(n) + (place < (counts % n).repeat(n))
    is_piece = is_count.repeat(n)
    return sample.rows.repeat(n), np.where(is_piece, even, weights.repeat(n)), is_piece


def _rarest_classes(groups: Ints, labels: Ints) -> Ints:
    """The class that each group is stratified by."""
    by_rarity = np.argsort(np.bincount(labels), kind="stable")
    ranks = np.full(groups.max() + 1, len(by_rarity))
    np.minimum.at(ranks, groups, np.argsort(by_rarity)[labels])
    return by_rarity[ranks]
