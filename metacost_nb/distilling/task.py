"""The boundary between teacher and student: what a student is given, and what it gives back.

A student gets a `Task`: rows with a risk for each prediction, the columns that it may test, and
limits. It needs nothing else of the teacher, the costs or the user's constraints. It offers a
`Sketch` for each size, and if one is chosen, finishes that as a `Policy`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.distilling.bin_conditions import (
    BinCondition,
    BinnedColumn,
)
from metacost_nb.rules.conditions import Condition, Rule
from metacost_nb.rules.definitions import Definition, Scorecard, without_unused
from metacost_nb.rules.rule_list import RuleList


class SearchRows(NamedTuple):
    bins: Array  # rows x columns, uint8
    risks: Floats  # predictions x rows: the expected regret, times the row's weight
    weights: Floats  # by row
    support: Floats  # the real training rows that each row stands for, as `min_support` counts
    population: Floats  # its share of the rows that `max_share` counts

    def take(self, rows: Ints) -> SearchRows:
        return SearchRows(self.bins[rows], self.risks[:, rows], *(part[rows] for part in self[2:]))

    def standing_for_all(self, rows: Ints, chances: Floats | float) -> SearchRows:
        """A sample, with its risks and counts scaled up to estimate those of all the rows."""
        weights = self.weights[rows] / chances
        shares = weights / (weights.sum() + 1e-300)
        counts = shares * self.support.sum(), shares * self.population.sum()
        return SearchRows(self.bins[rows], self.risks[:, rows] / chances, weights, *counts)


class Limits(NamedTuple):
    """What any model must keep to."""

    max_conditions: int | None
    max_rules: int
    min_support: float
    max_shares: Floats  # by prediction; inf where there is no limit
    ranks: Ints | None  # each prediction's place in the user's order
    directions: Ints  # predictions x columns: 1 or -1 where monotone, and else 0

    @property
    def has_shares(self) -> bool:
        return bool(np.isfinite(self.max_shares).any())


class Policy(NamedTuple):
    """The learnt part of a model."""

    rules: list[Rule]
    default: int
    definitions: tuple[Definition, ...]
    deciders: Ints  # each of the task's rows' rule; the default is the last
    totals: Ints | None = None  # of a scorecard: rows x totals

    @property
    def labels(self) -> Ints:
        """Its prediction for each of the task's rows."""
        return np.array([*(rule.label for rule in self.rules), self.default])[self.deciders]


# From a budget and a penalty for each condition, any finished models that keep the limits.
Finish = Callable[[int, float], Iterator[Policy]]


class Sketch(NamedTuple):
    """A model fitted to the exploring rows."""

    form: str
    size: int
    risk: float  # on the other rows, plus the task's `least_saving` unless it is a constant
    finish: Finish


class Task(NamedTuple):
    """`rows` are those of the transfer set that the user's own rules leave undecided, synthetic
    first. Its real rows are only a weighted sample, so if a limit counts rows, all the real ones
    follow once more, with no risks."""

    rows: SearchRows
    n_synthetic: int
    exploring: Ints  # a sample of the synthetic rows
    exploring_rows: SearchRows
    held_out_risks: Floats  # predictions x rows: 0 for the exploring rows
    present_classes: Ints
    probabilities: Floats  # present classes x rows, times each row's weight
    columns: tuple[BinnedColumn, ...]  # the real ones, and then one for each definition
    definitions: tuple[Definition, ...]  # formulas, and any scorecard of the user's own rules
    limits: Limits
    least_penalty: float  # the risk that any condition must save
    noise_penalty: float  # more, in a search on real rows, where it could fit one noisy label
    least_saving: float  # over a constant prediction, for a model to be worth having at all

    @property
    def has_scorecard(self) -> bool:
        return any(isinstance(each, Scorecard) for each in self.definitions)

    def values(self, column: int) -> Floats:
        return self.columns[column].values()

    def stated(self, condition: BinCondition) -> Condition:
        return condition.stated(self.columns[condition.column])

    def rule_list(
        self, rules: Sequence[Rule], default: int, definitions: Sequence[Definition]
    ) -> RuleList:
        """Without counts or probabilities: enough to tell its size, its form and what it tests."""
        n_real = len(self.columns) - len(self.definitions)
        rules, used = without_unused(rules, definitions, n_real)
        return RuleList(rules, default, np.empty(0), np.empty(0), used, n_real)

    def sketch(self, form: str, size: int, labels: Ints, finish: Finish) -> Sketch:
        """`labels` are its predictions for all the rows."""
        risk = self.held_out_risks[labels, np.arange(len(labels))].sum()
        return Sketch(form, size, float(risk + self.least_saving * (size > 0)), finish)

    def strongest_columns(self) -> Ints:
        """The columns that vary, first those whose bins best tell the predictions' risks apart."""
        rows, strengths = self.exploring_rows, np.zeros(len(self.columns))
        risks = rows.risks - rows.risks.mean(axis=0)
        # The two predictions that vary most stand for all. With only two, one mirrors the other.
        risks = risks[np.argsort(-np.abs(risks).sum(axis=1), kind="stable")[: 1 + (len(risks) > 2)]]
        risks -= risks.sum(axis=1, keepdims=True) * rows.weights / (rows.weights.sum() + 1e-300)
        for j, (column, bins) in enumerate(zip(self.columns, rows.bins.T, strict=True)):
            if column.is_usable:
                coarse = bins if column.edges is None else np.ceil(bins * 8.0 / column.n_bins)
                coarse = coarse.astype(np.intp)  # eighths of an ordered column
                strengths[j] = sum(np.abs(np.bincount(coarse, own)).sum() for own in risks) + 1e-300
        return np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)]


def opening_multipliers(rows: SearchRows, max_shares: Floats) -> Floats:
    """The Lagrange multiplier at which each limited prediction is the best for just its share."""
    multipliers, has_weight = np.zeros(len(rows.risks)), rows.weights > 0
    for label in np.flatnonzero(max_shares < rows.weights.sum()).tolist():
        risks, weights = rows.risks[:, has_weight], rows.weights[has_weight]
        savings = (np.delete(risks, label, axis=0).min(axis=0) - risks[label]) / weights
        order = np.argsort(-savings, kind="stable")
        last = weights[order].cumsum()[:-1].searchsorted(max_shares[label])
        multipliers[label] = max(savings[order[last]], 0.0)
    return multipliers
