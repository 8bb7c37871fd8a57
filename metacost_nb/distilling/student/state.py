"""A rule list under search, on one set of rows: its risk, and the steps that change it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, Words
from metacost_nb.distilling.student.condition_search import (
    ABOVE,
    AT_MOST,
    CATEGORIES,
    COVER_ONLY,
    EMPTY,
    FEATURE,
    N_FLAGS,
    NO_SEED,
    SIZE,
    improve_rule,
    search_workspace,
)
from metacost_nb.distilling.student.list_kernels import find_gains, sum_by_rule
from metacost_nb.runtime.batches import checkpoint

# The most tests in one rule. Longer rules are hard to read, and seldom pay.
SLOTS = 6
# About how many rows shortlist the columns for a condition: as a rule is first grown, and later.
_GROWING_DRAWS, _DRAWS = 200, 600


class SearchRows(NamedTuple):
    bins: Array  # rows x columns
    risks: Floats  # predictions x rows
    masses: Floats  # each row's share of the weight that the risks rest on
    support: Floats  # the real training rows that each row stands for
    population: Floats  # its share of the rows that `max_share` counts

    def take(self, rows: Ints) -> SearchRows:
        return SearchRows(self.bins[rows], self.risks[:, rows], *(part[rows] for part in self[2:]))


class Limits(NamedTuple):
    """What any list must keep to."""

    n_bins: Ints  # by column
    allowed: Array  # predictions x columns: flags for the conditions that a rule may have
    max_rules: int
    min_support: float
    max_shares: Floats  # by prediction; inf where there is no limit


class Draft(NamedTuple):
    """One rule. Its arrays are as `improve_rule` describes, and are fixed once it is in a list."""

    slots: Ints
    passing: Array
    worths: Floats
    cover: Words
    label: int
    size: int


class DraftList(NamedTuple):
    risk: float  # inf if it breaks a limit
    rules: tuple[Draft, ...]
    default: int
    size: int


class RuleListState:
    """Risks count from each row's best prediction.

    A limit on a prediction's share is kept by a Lagrange multiplier, its *toll*. The steps lower
    the risk plus the tolls, while `assess` reports the risk alone.
    """

    def __init__(self, rows: SearchRows, limits: Limits) -> None:
        self.limits, self.n_rows = limits, len(rows.bins)
        self.space = search_workspace(rows.bins, limits.n_bins, rows.support, SLOTS)
        self.is_constrained = limits.min_support > 0 or bool(np.isfinite(limits.max_shares).any())
        self.is_unordered = (limits.allowed[0] == CATEGORIES).tolist()
        self._is_monotone = bool((limits.allowed != limits.allowed[0]).any())
        padding, self.n_labels = len(self.space.bins) - self.n_rows, len(rows.risks)
        values = [*(rows.risks - rows.risks.min(axis=0)), rows.support, rows.population]
        self._values = np.pad(
            values if self.is_constrained else values[:-2], ((0, 0), (0, padding))
        )
        self.risks, self.population = self._values[: self.n_labels], rows.population
        self.masses = np.pad(rows.masses, (0, padding))
        # Predictions x rows, and a last line of zeros for `row_risks`.
        self.tolled = np.zeros((self.n_labels + 1, len(self.masses)))
        self.everyone = ~self.space.live
        self.set_tolls(np.zeros(self.n_labels))
        self.rules: list[Draft] = []
        self.default, self.n_steps = 0, 0
        self.shares: Array = np.zeros(self.n_labels)  # by prediction, when last assessed
        self._others = self.covers_and_labels()  # the list when gains were last found

    @property
    def size(self) -> int:
        return sum([rule.size for rule in self.rules])

    def set_tolls(self, tolls: Floats) -> None:
        self.tolls, tolled = tolls, self.risks + tolls[:, None] * self.masses
        self.tolled[:-1] = tolled - tolled.min(axis=0)

    def restore(self, drafts: DraftList) -> None:
        self.rules, self.default = list(drafts.rules), drafts.default

    def adopt(self, drafts: DraftList) -> None:
        """Take over a list that was searched on other rows."""
        self.rules, self.default = [self.with_cover(rule) for rule in drafts.rules], drafts.default

    def assess(self, relabels: bool = True) -> DraftList:
        """The list and its risk, after giving each rule the best prediction that it may have."""
        covers, labels = self.covers_and_labels()
        sums, k = self._sums(self._values, covers, self.everyone), self.n_labels
        if relabels:
            scores = sums[:, :k] + (self.tolls * sums[:, -1:] if self.is_constrained else 0)
            for at, rule in enumerate(self.rules if self._is_monotone else ()):
                scores[at, ~self._may_predict(rule)] = np.inf
            best: Ints = np.asarray(scores.argmin(axis=1), np.int64)
            for at in np.flatnonzero(best[:-1] != labels[:-1]).tolist():
                self.rules[at] = self.rules[at]._replace(label=int(best[at]))
            labels, self.default = best, int(best[-1])
        risk, is_kept = sums[np.arange(len(labels)), labels].sum(), True
        if self.is_constrained:
            self.shares = np.bincount(labels, sums[:, -1], k)
            is_kept = bool((self.shares <= self.limits.max_shares).all())
            is_kept &= bool((sums[:-1, -2] >= self.limits.min_support).all())
        is_kept &= len(self.rules) <= self.limits.max_rules
        return DraftList(
            float(risk) if is_kept else np.inf, tuple(self.rules), self.default, self.size
        )

    def covers_and_labels(self) -> tuple[Words, Ints]:
        covers = np.array([rule.cover for rule in self.rules] + [self.everyone])
        return covers, np.array([rule.label for rule in self.rules] + [self.default], np.int64)

    def deciders(self) -> Ints:
        """Each row's rule; the default is the last."""
        matches = np.unpackbits(self.covers_and_labels()[0].view(np.uint8), 1, bitorder="little")
        is_undecided = np.ones(self.n_rows, np.uint8)
        deciders = np.zeros(self.n_rows, np.int16)
        for is_matched in matches[:, : self.n_rows]:
            is_undecided &= is_matched ^ 1
            deciders += is_undecided
        return deciders.astype(np.int64)

    def find_gains(self, place: int, label: int) -> None:
        """Make ready to improve a rule that would stand at this place."""
        keeps_all, space = self.limits.min_support > 0, self.space
        covers, labels = self._others = self.covers_and_labels()
        find_gains(self.tolled, covers, labels, place, label, keeps_all, space.gains, space.live)

    def row_risks(self) -> Floats:
        """Each row's risk and toll: what it would gain from a first rule that cost nothing."""
        self.find_gains(0, self.n_labels)
        return self.space.gains

    def blank(self, label: int) -> Draft:
        slots, passing = np.zeros((SLOTS, 2), np.int64), np.zeros((SLOTS, N_FLAGS), np.uint8)
        slots[:, FEATURE] = EMPTY
        return Draft(slots, passing, np.zeros(SLOTS + 1), self.everyone, label, 0)

    def improved(self, rule: Draft, price: float, room: int, seed: int = NO_SEED) -> Draft:
        """The rule after one pass of `improve_rule`, on the gains last found."""
        checkpoint()
        self.n_steps += 1
        slots, passing, worths = rule.slots.copy(), rule.passing.copy(), rule.worths.copy()
        cover, n_draws = (
            np.empty_like(self.everyone),
            _DRAWS if seed == NO_SEED else _GROWING_DRAWS,
        )
        settings = self.limits.allowed[rule.label], price, room, self.limits.min_support
        improve_rule(self.space, slots, passing, worths, cover, *settings, seed, n_draws)
        if True in self.is_unordered:
            self._merge_category_tests(slots, passing, worths)
        return Draft(slots, passing, worths, cover, rule.label, sum(slots[:, SIZE].tolist()))

    def with_cover(self, rule: Draft) -> Draft:
        """The rule with its cover found afresh."""
        return self.improved(rule, 0.0, COVER_ONLY)

    def placed(self, rule: Draft) -> tuple[int, Draft]:
        """Where a rule that was just improved saves most, and the rule as it should be there."""
        covers, labels = self._others
        sums = self._sums(self.tolled[:-1], covers, rule.cover)
        # A rule takes the rows of every rule from its place on.
        savings = (sums[np.arange(len(labels)), labels, None] - sums)[::-1].cumsum(axis=0)
        if self._is_monotone:
            savings[:, ~self._may_predict(rule)] = -np.inf
        from_last, label = divmod(int(savings.argmax()), self.n_labels)
        rule.worths[-1] = savings[from_last, label]
        return len(self.rules) - from_last, rule._replace(label=label)

    def drop_unsupported(self) -> None:
        """Removing a rule only adds to the support of the others."""
        while self.limits.min_support > 0 and self.rules:
            covers = self.covers_and_labels()[0]
            support = self._sums(self._values[-2:-1], covers, self.everyone)[:-1, 0]
            if support.min() >= self.limits.min_support:
                return
            del self.rules[int(support.argmin())]

    def size_of(self, feature: int, passing: Array) -> int:
        """How many conditions a test counts as. Its last bin says whether it is "not in"."""
        *named, unnamed = passing[1 : self.limits.n_bins[feature] + 1].tolist()
        return max(self.is_unordered[feature] * sum(flag != unnamed for flag in named), 1)

    def _merge_category_tests(self, slots: Ints, passing: Array, worths: Floats) -> None:
        """Two tests of one column's categories become one, which names no more of them."""
        features = slots[:, FEATURE].tolist()
        for slot, j in enumerate(features):
            if j != EMPTY and (kept := features.index(j)) < slot and self.is_unordered[j]:
                passing[kept] &= passing[slot]
                slots[kept, SIZE] = self.size_of(j, passing[kept])
                slots[slot], worths[kept] = (EMPTY, 0), worths[kept] + worths[slot]

    def _may_predict(self, rule: Draft) -> Array:
        """For each prediction, whether a rule with these thresholds keeps the list monotone."""
        may = np.ones(self.n_labels, bool)
        for (j, size), passing in zip(rule.slots.tolist(), rule.passing, strict=True):
            if size and passing[1] != passing[self.limits.n_bins[j]]:
                needed = AT_MOST if passing[1] else ABOVE
                may &= self.limits.allowed[:, j] & (needed | CATEGORIES) > 0
        return may

    @staticmethod
    def _sums(values: Floats, covers: Words, among: Words) -> Floats:
        sums = np.zeros((len(covers), len(values)))
        sum_by_rule(values, covers, among, sums)
        return sums


def tests_of(rule: Draft) -> Sequence[tuple[int, int]]:
    """The slot and column of each of the rule's tests."""
    return [(slot, j) for slot, j in enumerate(rule.slots[:, FEATURE].tolist()) if j != EMPTY]
