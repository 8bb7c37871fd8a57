"""Formulas as further columns: the user's own, and those of two columns that a plain list lacks.

A plain list shows where to look. For each of its thresholds, formulas of that column and another
are tried in its place, on a sample of the rows. The few that would save most go to the search.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from decimal import ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.costs.formulas import OPERATIONS, Column, Step
from metacost_nb.distilling.bin_conditions import THRESHOLDS, BinnedColumn
from metacost_nb.distilling.binning import MAX_BINS, Binning, round_edges
from metacost_nb.distilling.lists.state import ListState
from metacost_nb.distilling.task import Task
from metacost_nb.rules.checking import direction
from metacost_nb.rules.definitions import Definition, Formula, needed_features

_MOST_OPERANDS, _MOST_FORMULAS = 16, 6
_FEWEST_BINS = 6  # a flag or a small code is no quantity
# Two columns are added or subtracted only if their sizes and spreads are within this factor.
_LIKE_SCALE = 3
# Where such columns vary by less than this share, a ratio only restates their difference.
_NARROW = 0.1
_MOST_ZERO_DIVISORS = 0.05
# Ratios and differences mean something to a reader more often than products and sums do.
_PREFERENCES = {"/": 1.0, "-": 1.0, "*": 0.85, "+": 0.85}
# So many rows are drawn for each threshold. Of many formulas, one would win a few by luck.
_DRAWS, _LUCK = 600, 3


class _Pair(NamedTuple):
    left: int
    sign: str
    right: int


class _Scale(NamedTuple):
    is_positive: bool  # or zero
    zero_share: float
    size: float
    spread: float


def promising_formulas(task: Task, state: ListState, penalty: float) -> list[Formula]:
    """Those that would save the list in `state`, more than `penalty`."""
    thresholds = [
        (place, at, term.condition.column)
        for place, rule in enumerate(state.rules)
        for at, term in enumerate(rule.terms)
        if term.condition.kind & THRESHOLDS
    ]
    ranked = dict.fromkeys([*(j for *_, j in thresholds), *task.strongest_columns().tolist()])
    operands = [j for j in ranked if _is_quantity(task, j)][:_MOST_OPERANDS]
    values = np.array([task.values(j) for j in operands])
    scales = [_scale_of(own[task.exploring]) for own in values]
    pairs = [
        pair
        for one in range(len(operands))
        for other in range(one)
        for pair in _sensible_pairs(other, one, scales)
    ]
    savings: dict[_Pair, float] = defaultdict(float)
    for place, at, column in thresholds:
        own = [pair for pair in pairs if column in (operands[pair.left], operands[pair.right])]
        rows, gains = state.gains_without(place, at)
        if own and (quantum := np.abs(gains).sum() / _DRAWS) > 0:
            drawn = np.abs(gains).cumsum()[:-1].searchsorted((np.arange(_DRAWS) + 0.5) * quantum)
            leads = _leads(own, values[:, rows[drawn]], np.where(gains[drawn] > 0, 1, -1))
            for pair, lead in zip(own, leads.tolist(), strict=True):
                savings[pair] += max(lead - _LUCK, 0) * quantum * _PREFERENCES[pair.sign]
    best = sorted((pair for pair in savings if savings[pair] > penalty), key=lambda p: -savings[p])
    found = [Formula("", (Column(operands[a]), Column(operands[b]), sign)) for a, sign, b in best]
    given = [each.steps for each in task.definitions if isinstance(each, Formula)]
    return [formula for formula in found if formula.steps not in given][:_MOST_FORMULAS]


def with_definitions(
    task: Task, definitions: Sequence[Definition], fixed: Container[int] = ()
) -> Task:
    """The task with a further column for each. Those whose features are `fixed` stay as written."""
    if not definitions:
        return task
    columns, directions, all_bins = list(task.columns), task.limits.directions, [task.rows.bins]
    n_real, stated = len(columns) - len(task.definitions), list(task.definitions)
    # As in binning, the rows of a rare prediction count for more in placing the edges.
    labels = task.exploring_rows.risks.argmin(axis=0)
    weights = 1 / np.sqrt(np.bincount(labels)[labels])
    for definition in definitions:
        own, values = None, np.full(len(task.rows.bins), np.nan)
        if isinstance(definition, Formula) and all(
            columns[j].is_usable for j in definition.features
        ):
            if len(columns) not in fixed:
                definition = _guarded(definition, columns, directions)
            own = _directions_through(definition, directions)
            values = values if own is None else definition.values(lambda j: columns[j].values())
        stated.append(definition)
        is_known = ~np.isnan(sampled := values[task.exploring])
        edges = round_edges(sampled[is_known], weights[is_known], labels[is_known])
        binning = Binning([edges], [None], [None], np.array([len(edges) + 1]))
        all_bins.append(binning.bins_of(values[:, None], np.arange(len(values))))
        by_bin = np.concatenate(
            [[np.nan], edges, np.full(MAX_BINS - len(edges), max(edges, default=0))]
        )
        needed = needed_features([len(columns)], stated, n_real)
        columns.append(
            BinnedColumn(
                n_bins=len(edges) + 1,
                edges=edges,
                values=values.view,
                bin_values=by_bin.view,
                is_usable=own is not None,
                surcharge=sum(stated[j - n_real].size for j in needed if j >= n_real),
            )
        )
        directions = np.column_stack([directions, 0 * directions[:, 0] if own is None else own])
    bins = np.hstack(all_bins)
    return task._replace(
        rows=task.rows._replace(bins=bins),
        exploring_rows=task.exploring_rows._replace(bins=bins[task.exploring]),
        columns=tuple(columns),
        definitions=tuple(stated),
        limits=task.limits._replace(directions=directions),
    )


def _directions_through(formula: Formula, directions: Ints) -> Ints | None:
    """The direction that each prediction must have in the formula, or None if none would do."""
    wanted = np.zeros(len(directions), np.intp)
    for feature in formula.features:
        if directions[:, feature].any():
            if (trend := direction(formula, feature)) is None:
                return None
            if (wanted * trend * directions[:, feature] < 0).any():
                return None
            wanted = np.sign(wanted + trend * directions[:, feature])
    return wanted


def _guarded(formula: Formula, columns: list[BinnedColumn], directions: Ints) -> Formula:
    """The formula, with floors under as few columns as make it monotone for every possible row.

    Amount / Price rises with Amount only while Price is positive, so it may become
    Amount / max(Price, 100). A floor lies at or below the column's training values.
    """
    floors = {}
    for j in formula.features if _directions_through(formula, directions) is None else ():
        if (lowest := np.fmin.reduce(columns[j].values())) >= 0:
            floors[j] = float(
                Context(prec=1, rounding=ROUND_FLOOR).create_decimal(repr(float(lowest)))
            )

    def with_floors(chosen: dict[int, float]) -> Formula:
        steps: list[Step] = []
        for step in formula.steps:
            has_floor = isinstance(step, Column) and step.key in chosen
            steps += [step, chosen[step.key], "max"] if has_floor else [step]  # type: ignore[union-attr]
        return formula._replace(steps=tuple(steps))

    if _directions_through(with_floors(floors), directions) is None:
        return formula
    for j in list(floors):
        fewer = {other: floor for other, floor in floors.items() if other != j}
        if _directions_through(with_floors(fewer), directions) is not None:
            floors = fewer
    return with_floors(floors)


def _is_quantity(task: Task, column: int) -> bool:
    own = task.columns[column]
    return own.is_numeric and not own.surcharge and own.n_bins >= _FEWEST_BINS


def _scale_of(values: Floats) -> _Scale:
    known = np.sort(values[values == values])
    if not len(known):
        return _Scale(False, 1.0, 0.0, 0.0)
    low, high = float(known[len(known) // 20]), float(known[-1 - len(known) // 20])
    return _Scale(known[0] >= 0, float((known == 0).mean()), max(-low, high), high - low)


def _sensible_pairs(one: int, other: int, scales: list[_Scale]) -> Iterator[_Pair]:
    a, b = scales[one], scales[other]
    if all(
        max(pair) < _LIKE_SCALE * min(pair) for pair in ((a.size, b.size), (a.spread, b.spread))
    ):
        yield _Pair(one, "-", other) if a.size >= b.size else _Pair(other, "-", one)
        yield _Pair(one, "+", other)
        if a.spread < _NARROW * a.size:
            return
    if a.is_positive and b.is_positive:
        yield _Pair(one, "*", other)
    # The divisor is a positive amount, and if either would do, the larger.
    divisors = [j for j in (one, other) if scales[j].is_positive]
    if divisors:
        divisor = min(divisors, key=lambda j: (scales[j].zero_share, -scales[j].size))
        if scales[divisor].zero_share <= _MOST_ZERO_DIVISORS:
            yield _Pair(one + other - divisor, "/", divisor)


def _leads(pairs: list[_Pair], values: Floats, signs: Ints) -> Ints:
    """By how many drawn rows each formula's best threshold beats the best on either operand."""
    with np.errstate(all="ignore"):
        results = np.array([OPERATIONS[sign](values[a], values[b]) for a, sign, b in pairs])
    plain = _best_threshold_gains(values, signs)
    rivals = np.maximum(plain[[p.left for p in pairs]], plain[[p.right for p in pairs]])
    return np.asarray(_best_threshold_gains(results, signs) - rivals)


def _best_threshold_gains(values: Floats, signs: Ints) -> Array:
    """For each line of `values`. The order of equal values has no effect on it."""
    values = np.where(np.isfinite(values), values, np.inf)
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, 1)
    below = (signs[order] * (ordered < np.inf)).cumsum(axis=1)
    best_side = np.maximum(below, below[:, -1:] - below)[:, :-1]
    return np.asarray((best_side * (ordered[:, :-1] < ordered[:, 1:])).max(axis=1))
