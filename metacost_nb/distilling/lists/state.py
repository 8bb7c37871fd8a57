"""A rule list under search, on one set of rows: its risk, and how one rule is fitted to it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints, Words
from metacost_nb.distilling.bin_conditions import (
    CATEGORIES,
    BinCondition,
    BinnedColumn,
    allowed_kinds,
    intersection,
)
from metacost_nb.distilling.lists.condition_search import NONE, best_condition, workspace
from metacost_nb.distilling.task import Limits, SearchRows
from metacost_nb.rules.bits import ONE, ZERO, lowest_bit
from metacost_nb.runtime.batches import checkpoint
from metacost_nb.runtime.jit import kernel

# The most terms in one rule. Longer rules are hard to read, and seldom pay.
MAX_TERMS = 6


class Term(NamedTuple):
    """One condition of a rule."""

    condition: BinCondition
    gain: float = 0.0  # what it added to the rule's gain, when it was last fitted


class CandidateRule(NamedTuple):
    terms: tuple[Term, ...]
    label: int
    size: int  # in conditions, as a reader counts them
    cover: Words  # the bitset of the rows that it matches
    gain: float  # the risk that it saved the list, when it was last fitted


class CandidateList(NamedTuple):
    risk: float  # inf if it breaks a limit
    rules: tuple[CandidateRule, ...]
    default: int
    size: int


class ListState:
    """`rules` and `default` are the list. Risks count from each row's best prediction.

    A limit on a prediction's share is kept by a Lagrange multiplier. Rules are fitted to the
    `lagrangian`, the risks plus those multipliers, while `assess` reports the risk alone.
    """

    def __init__(self, rows: SearchRows, columns: Sequence[BinnedColumn], limits: Limits) -> None:
        self.limits, self.n_rows, self.n_labels = limits, len(rows.bins), len(rows.risks)
        self.n_bins = np.array([column.n_bins for column in columns], np.intp)
        self.surcharges = np.array([column.surcharge for column in columns], np.intp)
        self.allowed = allowed_kinds(columns, limits.directions, limits.ranks)
        self.is_unordered = [column.edges is None for column in columns]
        self.space = workspace(rows.bins, self.n_bins, self.is_unordered, rows.support)
        self.bins, self.columns = rows.bins, self.space.columns
        self._is_monotone = bool((self.allowed != self.allowed[0]).any())
        self._is_counted = limits.min_support > 0 or limits.has_shares
        self._has_formulas = bool(self.surcharges.any())
        self._covers: dict[BinCondition, Words] = {}

        padding = len(self.space.gains) - self.n_rows
        counts = [rows.support, rows.population] if self._is_counted else []
        # Quantities x rows: the risk of each prediction, and then the counts.
        self._values = np.pad(
            [*(rows.risks - rows.risks.min(axis=0)), *counts], ((0, 0), (0, padding))
        )
        self.risks, self.population = self._values[: self.n_labels], rows.population
        self._weights = np.pad(rows.weights, (0, padding))
        self._lagrangian = np.zeros((self.n_labels + 1, len(self._weights)))  # the last is all 0
        self._live = np.zeros(len(self._weights) // 64, np.uint64)
        self.all_rows = ~self._live
        self.set_multipliers(np.zeros(self.n_labels))

        self.rules: list[CandidateRule] = []
        self.default = 0
        self.n_fits = 0  # of a rule, so far: the measure of the search's effort
        self.shares: Array = np.zeros(self.n_labels)  # by prediction, when last assessed

    @property
    def size(self) -> int:
        size = sum([rule.size for rule in self.rules])
        if self._has_formulas:
            size += int(self.surcharges.sum() - self._unpaid_surcharges(()).sum())
        return size

    @property
    def lagrangian(self) -> Floats:
        """Predictions x rows."""
        return self._lagrangian[:-1]

    def set_multipliers(self, multipliers: Floats) -> None:
        self.multipliers, raised = multipliers, self.risks + multipliers[:, None] * self._weights
        self._lagrangian[:-1] = raised - raised.min(axis=0)

    def restore(self, candidate: CandidateList) -> None:
        self.rules, self.default = list(candidate.rules), candidate.default

    def adopt(self, candidate: CandidateList) -> None:
        """Take over a list that was searched on other rows."""
        self.rules = [self.rule(rule.terms, rule.label, rule.gain) for rule in candidate.rules]
        self.default = candidate.default

    def rule(self, terms: Iterable[Term], label: int, gain: float = 0.0) -> CandidateRule:
        terms = tuple(terms)
        return CandidateRule(terms, label, _size(terms), self._matching(terms, self.all_rows), gain)

    def assess(self, relabels: bool = True) -> CandidateList:
        """The list and its risk, after giving each rule the best prediction that it may have."""
        k = self.n_labels
        sums = self._sums_by_rule(self._values, self.all_rows)
        if relabels:
            raised = self.multipliers * sums[:, -1:] if self._is_counted else 0
            self._relabel(sums[:, :k] + raised)
        labels = self.labels()
        risk = float(sums[np.arange(len(labels)), labels].sum())
        is_feasible = len(self.rules) <= self.limits.max_rules
        if self.limits.ranks is not None:
            is_feasible &= bool((np.diff(self.limits.ranks[labels]) >= 0).all())
        if self._is_counted:
            self.shares = np.bincount(labels, sums[:, -1], k)
            is_feasible &= bool((self.shares <= self.limits.max_shares).all())
            is_feasible &= bool((sums[:-1, -2] >= self.limits.min_support).all())
        return CandidateList(
            risk if is_feasible else np.inf, tuple(self.rules), self.default, self.size
        )

    def labels(self) -> Ints:
        """Each rule's prediction, and last the default."""
        return np.array([rule.label for rule in self.rules] + [self.default], np.intp)

    def deciders(self) -> Ints:
        """Each row's rule; the default is the last."""
        matches = np.unpackbits(self._rule_covers().view(np.uint8), 1, bitorder="little")
        is_undecided = np.ones(self.n_rows, np.uint8)
        deciders = np.zeros(self.n_rows, np.int16)
        for is_matched in matches[:, : self.n_rows]:
            is_undecided &= is_matched ^ 1
            deciders += is_undecided
        return deciders.astype(np.intp)

    def supports(self) -> Floats:
        """The real rows that each rule decides."""
        return self._sums_by_rule(self._values[-2:-1], self.all_rows)[:-1, 0]

    def row_risks(self) -> Floats:
        """Each row's Lagrangian risk: what it would gain from a first rule that cost nothing."""
        self._find_gains(0, self.n_labels)
        return self.space.gains

    def fitted(
        self, rule: CandidateRule, place: int, penalty: float, room: int, seed_row: int = NONE
    ) -> CandidateRule:
        """Coordinate descent on a rule that would stand at `place`, within a size of `room`.

        With a `seed_row`, it is first grown by conditions which that row passes.
        """
        checkpoint()
        self._find_gains(place, rule.label)
        if seed_row != NONE:
            rule = self._descend(rule, penalty, room, seed_row)
        return self._descend(rule, penalty, room, NONE)

    def gains_without(self, place: int, at: int) -> tuple[Ints, Floats]:
        """The rows that a rule would match without one of its terms, and its gain on each."""
        rule = self.rules.pop(place)
        self._find_gains(place, rule.label)
        self.rules.insert(place, rule)
        bits = self._matching(rule.terms[:at] + rule.terms[at + 1 :], self._live).view(np.uint8)
        rows = np.flatnonzero(np.unpackbits(bits, bitorder="little")[: self.n_rows])
        return rows, self.space.gains[rows]

    def best_place(self, rule: CandidateRule) -> tuple[int, CandidateRule]:
        """Where a new rule saves most, and the rule with the prediction that it has there."""
        sums, labels = self._sums_by_rule(self.lagrangian, rule.cover), self.labels()
        # A rule takes the rows of every rule from its place on.
        savings = (sums[np.arange(len(labels)), labels, None] - sums)[::-1].cumsum(axis=0)
        if self._is_monotone:
            savings[:, ~self._may_predict(rule)] = -np.inf
        if (ranks := self.limits.ranks) is not None:
            before, after = np.append(-1, ranks[labels[:-1]])[::-1, None], ranks[labels][::-1, None]
            savings[(ranks < before) | (ranks > after)] = -np.inf
        from_last, label = divmod(int(savings.argmax()), self.n_labels)
        gain = float(savings[from_last, label])
        return len(self.rules) - from_last, rule._replace(label=label, gain=gain)

    def _descend(
        self, rule: CandidateRule, penalty: float, room: int, seed_row: int
    ) -> CandidateRule:
        """Each term gives way to the best there is, and then more are added while they pay."""
        self.n_fits += 1
        terms, gain = list(rule.terms), rule.gain
        for old in rule.terms if seed_row == NONE else ():
            terms.remove(old)
            found, gain = self._best_term(
                terms, rule.label, penalty, room, old.condition.column, NONE
            )
            terms += found
        while len(terms) < MAX_TERMS and (not terms or _size(terms) < room):
            found, gain = self._best_term(terms, rule.label, penalty, room, NONE, seed_row)
            terms += found
            if not found:
                break
        return self.rule(self._with_categories_merged(terms), rule.label, gain)

    def _best_term(
        self,
        others: list[Term],
        label: int,
        penalty: float,
        room: int,
        present_column: int,
        seed_row: int,
    ) -> tuple[list[Term], float]:
        """The best term to join the others, if any pays, and the rule's gain then."""
        room -= _size(others)
        surcharges = self.surcharges
        if self._has_formulas:
            surcharges = self._unpaid_surcharges(others)
            room -= int(self._unpaid_surcharges(()).sum() - surcharges.sum())
        rows, allowed = self._matching(others, self._live), self.allowed[label]
        column, kind, threshold, score, gain_without = best_condition(
            self.space, rows, allowed, surcharges, penalty, room, self.limits.min_support,
            present_column, seed_row,
        )  # fmt: skip
        if column == NONE:
            return [], score
        named = self.space.is_named[2].nonzero()[0].tolist() if kind & CATEGORIES else ()
        condition = BinCondition(column, kind, threshold, frozenset(named))
        gain = score + penalty * (condition.size + int(surcharges[column]))
        return [Term(condition, gain - gain_without)], gain

    def _unpaid_surcharges(self, terms: Sequence[Term]) -> Ints:
        """By column. A formula counts once, so it is free if the list or these terms use it."""
        surcharges = self.surcharges.copy()
        for own in [terms, *(rule.terms for rule in self.rules)]:
            for term in own:
                surcharges[term.condition.column] = 0
        return surcharges

    def _with_categories_merged(self, terms: list[Term]) -> list[Term]:
        """Two terms on one column's categories become one, which names no more of them."""
        merged: list[Term] = []
        for term in terms:
            column, columns = term.condition.column, [each.condition.column for each in merged]
            if self.is_unordered[column] and column in columns:
                kept = merged[at := columns.index(column)]
                condition = intersection(kept.condition, term.condition)
                merged[at] = kept._replace(condition=condition, gain=kept.gain + term.gain)
            else:
                merged.append(term)
        return merged

    def _relabel(self, risks: Floats) -> None:
        """`risks` is rules (and the default) x predictions."""
        if self._is_monotone:
            for at, rule in enumerate(self.rules):
                risks[at, ~self._may_predict(rule)] = np.inf
        best, ranks = risks.argmin(axis=1), self.limits.ranks
        if ranks is not None and (best[-1] != self.default or (np.diff(ranks[best]) < 0).any()):
            return  # under an order, no rule could win back the rows of a default that gave way
        *labels, self.default = best.tolist()
        for at, label in enumerate(labels):
            if label != self.rules[at].label:
                self.rules[at] = self.rules[at]._replace(label=label)

    def _may_predict(self, rule: CandidateRule) -> Bools:
        """For each prediction, whether a rule with these conditions keeps the list monotone."""
        may = np.ones(self.n_labels, bool)
        for term in rule.terms:
            may &= self.allowed[:, term.condition.column] & term.condition.kind > 0
        return may

    def _matching(self, terms: Sequence[Term], rows: Words) -> Words:
        for term in terms:
            if (cover := self._covers.get(term.condition)) is None:
                cover = self._covers[term.condition] = term.condition.cover(self.columns)
            rows = rows & cover
        return rows

    def _rule_covers(self) -> Words:
        return np.array([rule.cover for rule in self.rules] + [self.all_rows])

    def _find_gains(self, place: int, label: int) -> None:
        covers, keeps_all = self._rule_covers(), self.limits.min_support > 0
        gains, live = self.space.gains, self._live
        _find_gains(self._lagrangian, covers, self.labels(), place, label, keeps_all, gains, live)

    def _sums_by_rule(self, values: Floats, among: Words) -> Floats:
        sums = np.zeros((len(self.rules) + 1, len(values)))
        _sum_by_rule(values, self._rule_covers(), among, sums)
        return sums


def _size(terms: Sequence[Term]) -> int:
    return sum([term.condition.size for term in terms])


@kernel
def _find_gains(
    risks: Floats, covers: Words, labels: Ints, place: int, label: int, keeps_all: bool,
    gains: Floats, live: Words,
) -> None:  # fmt: skip
    """What each row would save if a new rule at `place` gave it `label`.

    `risks` is predictions x rows. `covers` (rules x words) and `labels` are the list, default last.
    `live` gets the rows that reach that place and would change, or with `keeps_all`, all that do.
    """
    ours = risks[label]
    for word in range(live.size):
        undecided, found = ~ZERO, ZERO
        for rule in range(labels.size):
            bits = undecided & covers[rule, word]
            undecided ^= bits
            if rule >= place and (keeps_all or labels[rule] != label):
                found |= bits
                while bits:
                    row = np.uint64(64 * word + lowest_bit(bits))
                    bits &= bits - ONE
                    gains[row] = risks[labels[rule], row] - ours[row]
        live[word] = found


@kernel
def _sum_by_rule(values: Floats, covers: Words, among: Words, sums: Floats) -> None:
    """`sums` (rules x quantities) of `values` (quantities x rows) over the rows that each rule
    decides `among` these."""
    for quantity in range(values.shape[0]):
        own = values[quantity]
        for word in range(among.size):
            undecided = among[word]
            for rule in range(covers.shape[0]):
                bits, total = undecided & covers[rule, word], 0.0
                undecided ^= bits
                while bits:
                    total += own[np.uint64(64 * word + lowest_bit(bits))]
                    bits &= bits - ONE
                sums[rule, quantity] += total
                if not undecided:
                    break
