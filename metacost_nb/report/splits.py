"""Splits into training and test rows that leak nothing from one side to the other.

Rows are dealt out in groups: the user's own, such as customers, joined with the copies of a row.
A row whose weight counts separate observations is first cut into pieces, so that both sides of a
table of counts hold each of its patterns.
"""

from __future__ import annotations

import datetime
import numbers
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Bools, Floats, Ints
from metacost_nb.common.checks import shown
from metacost_nb.common.wording import counted
from metacost_nb.table.cells import Cells
from metacost_nb.table.copies import copy_groups, independent_observations
from metacost_nb.table.tables import is_vector
from metacost_nb.table.training import TrainingSet

# Finer pieces than this would add time, but next to nothing to what a split can show.
_MOST_PIECES = 10_000


class Split(NamedTuple):
    """Each row's weight on each side."""

    train: Floats
    test: Floats


class Splitter:
    """`groups` and `time` are the user's own, each with a value for every row, or None."""

    def __init__(self, training: TrainingSet, groups: Any = None, time: Any = None) -> None:
        sample, self._n_rows = training.sample, training.n_rows
        copies = copy_groups(training.matrix, sample.labels, sample.weights)
        self.notes = ["Each group's rows stay on one side of the split."] * (groups is not None)
        if n_copies := len(copies) - len(np.unique(copies)):
            repeated = counted(n_copies, "row repeats", "rows repeat")
            self.notes.append(f"{repeated} another; they stay on the same side of the split.")
        self._rows, self._weights = sample.rows, sample.weights[sample.rows]
        if groups is not None:
            keys = _joined(copies, _group_codes(groups, self._n_rows))[self._rows]
        elif time is None and (self._weights >= 2).any():
            self._rows, self._weights, is_piece = _pieces(training)
            keys = np.where(is_piece, self._n_rows + np.arange(len(is_piece)), copies[self._rows])
        else:
            keys = copies[self._rows]
        self._groups: Ints = np.unique(keys, return_inverse=True)[1]
        self._strata = _rarest_classes(self._groups, sample.labels[self._rows])
        self.class_counts = np.bincount(sample.labels[self._rows])
        self._times = None
        if time is not None:
            self._times = np.unique(_times(time, self._n_rows)[self._rows], return_inverse=True)[1]

    @property
    def is_by_time(self) -> bool:
        return self._times is not None

    def fold(self, part: int, folds: int, random: np.random.Generator) -> Split:
        """One part of a stratified k-fold split, which the same `random` gives the others of.

        By time, the rows form `folds + 1` periods, and each is tested after those before it.
        """
        if self._times is not None:
            cuts = self._cuts(self._times, np.arange(1, folds + 1) / (folds + 1), f"{folds} folds")
            stop = cuts[part + 1] if part + 1 < folds else self._n_rows
            return self._by_time(self._times, cuts[part], stop, 1 / folds, random)
        if folds > (n := len(self._strata)):
            units = "rows" if n == len(self._rows) else "groups or sets of copied rows"
            raise ValueError(f"folds is {folds}, but there are only {n} {units}")
        is_test = (stratified_folds(self._strata, folds, random) == part)[self._groups]
        return self._split(~is_test, is_test)

    def holdout(self, share: float, random: np.random.Generator) -> Split:
        """The latest rows, or else that share of each class, which keeps a group to learn from."""
        if self._times is not None:
            [cut] = self._cuts(self._times, np.array([1 - share]), "a holdout")
            return self._by_time(self._times, cut, self._n_rows, share, random)
        sizes, is_held = np.bincount(self._groups), np.zeros(len(self._strata), bool)
        for stratum in np.unique(self._strata):
            groups = random.permutation(np.flatnonzero(self._strata == stratum))
            ends = np.cumsum(sizes[groups])
            is_held[groups[:-1]] = (ends - sizes[groups] / 2 <= round(share * ends[-1]))[:-1]
        return self._split(~is_held[self._groups], is_held[self._groups])

    def _cuts(self, times: Ints, shares: Floats, purpose: str) -> Ints:
        """The first time of each later period. Rows of the same time stay together."""
        sizes, steps = np.bincount(times), np.arange(len(shares))
        if len(sizes) <= len(shares):
            raise ValueError(
                f"time needs {len(shares) + 1} different values for {purpose}, but has {len(sizes)}"
            )
        cuts = np.searchsorted(np.cumsum(sizes) - sizes / 2, shares * len(times))
        return np.maximum.accumulate(np.clip(cuts - steps, 1, len(sizes) - len(shares))) + steps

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


def stratified_folds(labels: Ints, folds: int, random: np.random.Generator) -> Ints:
    """Each item's fold: the items are shuffled, sorted by class and dealt in turn."""
    order = random.permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    parts = np.empty(len(labels), np.int64)
    parts[order] = np.arange(len(labels)) % folds
    return parts


def _pieces(training: TrainingSet) -> tuple[Ints, Floats, Bools]:
    """Each piece's row and weight, and whether that row is a count. Counts stay whole numbers."""
    sample = training.sample
    found = independent_observations(training.matrix, sample.labels, sample.weights)
    is_separate = np.bincount(found.rows, minlength=training.n_rows)[found.merged_into] > 1
    weights = sample.weights[sample.rows]
    is_count = is_separate[sample.rows] & (weights % 1 == 0)
    step = max(1.0, weights[is_count].sum() / _MOST_PIECES)
    counts = np.where(is_count, weights, 0.0)
    n = np.maximum(counts // step, 1).astype(np.int64)
    place = np.arange(n.sum()) - (np.cumsum(n) - n).repeat(n)
    even = (counts // n).repeat(n) + (place < (counts % n).repeat(n))
    is_piece = is_count.repeat(n)
    return sample.rows.repeat(n), np.where(is_piece, even, weights.repeat(n)), is_piece


def _joined(first: Ints, second: Ints) -> Ints:
    """Connected components, by label propagation: rows that share either number share one."""
    roots = np.arange(len(first))
    while True:
        before = roots
        for keys in first, second:
            least = np.full(keys.max() + 1, len(keys))
            np.minimum.at(least, keys, roots)
            roots = least[keys]
        roots = roots[roots]  # pointer jumping, which shortens long chains
        if np.array_equal(roots, before):
            return roots


def _rarest_classes(groups: Ints, labels: Ints) -> Ints:
    """The class that each group is stratified by."""
    by_rarity = np.argsort(np.bincount(labels), kind="stable")
    ranks = np.full(groups.max() + 1, len(by_rarity))
    np.minimum.at(ranks, groups, np.argsort(by_rarity)[labels])
    return by_rarity[ranks]


def _check_column(values: Any, name: str, n_rows: int) -> None:
    if not is_vector(values) or len(getattr(values, "shape", "1")) != 1:
        raise TypeError(f"{name} must be a column with a value for each row, not {shown(values)}")
    if len(values) != n_rows:
        raise ValueError(f"{name} has {len(values)} values, but X has {n_rows} rows")


def _group_codes(groups: Any, n_rows: int) -> Ints:
    _check_column(groups, "groups", n_rows)
    codes = Cells(groups, "groups").levels().codes
    if (codes < 0).any():
        raise ValueError(f"groups has no value in row {np.argmax(codes < 0)}")
    return np.asarray(codes, np.int64)


def _times(time: Any, n_rows: int) -> Any:
    """Values that sort in order of time. Text would not: 10/1/2024 sorts before 9/1/2024."""
    _check_column(time, "time", n_rows)
    values = np.asarray(time)
    if values.dtype.kind not in "iufMm":
        values = np.array([_moment(value, row) for row, value in enumerate(values.tolist())])
    if (is_missing := values != values).any():
        raise ValueError(f"time has no value in row {is_missing.argmax()}")
    return values


def _moment(value: Any, row: int) -> Any:
    if isinstance(value, (numbers.Real, datetime.date)):
        return value
    try:
        return datetime.datetime.fromisoformat(value)
    except (TypeError, ValueError):
        raise ValueError(
            f"time has {shown(value)} in row {row}; it needs numbers, dates, or text like "
            "2024-01-31"
        ) from None
