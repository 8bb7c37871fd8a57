"""The boundary between teacher and student: what a student is given, and what it gives back.

A student gets a `Task`: rows with a risk for each prediction, the columns that it may test, and
limits. It needs nothing else of the teacher, the costs or the user's constraints. It offers a
`Sketch` for each size, and if one is chosen, finishes that as a `Policy`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.distilling.bin_conditions import (
    ABOVE,
    AT_MOST,
    CATEGORIES,
    PRESENCE,
    BinCondition,
    BinnedColumn,
)
from metacost_nb.rules.conditions import Condition, Rule
from metacost_nb.rules.definitions import Definition, Scorecard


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


class Sketch(NamedTuple):
    """A model fitted to the exploring rows."""

    form: str
    size: int
    risk: float  # on the other rows
    finish: Callable[[int], Policy | None]  # within a budget; None if it cannot keep the limits


class Task(NamedTuple):
    """`rows` are those of the transfer set that the user's own rules leave undecided, synthetic
    first. If a limit counts rows, every such real row follows, with no risks, to be counted."""

    rows: SearchRows
    n_synthetic: int
    exploring: Ints  # a sample of the synthetic rows
    exploring_rows: SearchRows
    held_out_risks: Floats  # predictions x rows: 0 for the exploring rows
    present_classes: Ints
    probabilities: Floats  # present classes x rows, times each row's weight
    columns: tuple[BinnedColumn, ...]  # the real ones, and then one for each definition
    definitions: tuple[Definition, ...]
    limits: Limits
    least_penalty: float  # the risk that any condition must save
    label_noise: float  # and what it must save besides, where it may fit one real row's label

    @property
    def has_scorecard(self) -> bool:
        return any(isinstance(each, Scorecard) for each in self.definitions)

    def values(self, column: int) -> Floats:
        return self.columns[column].values()

    def stated(self, condition: BinCondition) -> Condition:
        return condition.stated(self.columns[condition.column])

    def sketch(
        self, form: str, size: int, labels: Ints, finish: Callable[[int], Policy | None]
    ) -> Sketch:
        """`labels` are its predictions for all the rows."""
        risk = self.held_out_risks[labels, np.arange(len(labels))].sum()
        return Sketch(form, size, float(risk), finish)

    def strongest_columns(self) -> Ints:
        """The columns that vary, first those whose bins best tell the predictions' risks apart."""
        rows, strengths = self.exploring_rows, np.zeros(len(self.columns))
        risks = rows.risks - rows.risks.mean(axis=0)
        # The two predictions that vary most stand for all.
        risks = risks[np.argsort(-np.abs(risks).sum(axis=1), kind="stable")[: 1 + (len(risks) > 2)]]
        risks -= risks.sum(axis=1, keepdims=True) * rows.weights / (rows.weights.sum() + 1e-300)
        for j, (column, bins) in enumerate(zip(self.columns, rows.bins.T, strict=True)):
            if column.is_usable:
                coarse = (
                    bins if column.edges is None else -(-bins.astype(np.intp) * 8 // column.n_bins)
                )
                strengths[j] = sum(np.abs(np.bincount(coarse, own)).sum() for own in risks) + 1e-300
        return np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)]


def monotone_kinds(directions: Ints) -> Array:
    """Predictions x columns: the kinds of threshold that keep a list monotone.

    If raising a column may never lose a class, its own rules may only start to match as the
    column rises, and the other classes' rules may only stop. The first match then keeps it.
    """
    is_up, is_down = directions > 0, directions < 0
    may_be_above: Bools = ~is_down & (is_up.sum(axis=0) == is_up)
    may_be_at_most: Bools = ~is_up & (is_down.sum(axis=0) == is_down)
    return np.asarray(ABOVE * may_be_above + AT_MOST * may_be_at_most)


def allowed_kinds(columns: Sequence[BinnedColumn], limits: Limits) -> Array:
    """Predictions x columns: the kinds of condition that a learnt rule may have."""
    kinds = monotone_kinds(limits.directions)
    if limits.ranks is not None:  # every rule moves a row towards the first of the order
        kinds[:] = kinds[limits.ranks.argmin()]
    kinds = np.where([column.edges is None for column in columns], CATEGORIES, kinds)
    kinds |= [0 if column.surcharge else PRESENCE for column in columns]
    return np.asarray(kinds * [column.is_usable for column in columns], np.uint8)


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
