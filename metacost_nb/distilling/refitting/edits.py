"""Proposes edits to a draft, from the exploring rows.

Each comes from the gain that every row would have from meeting a rule or a line, which the list
student's own search turns into the best condition.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints, Words
from metacost_nb.distilling.bin_conditions import CATEGORIES, BinCondition
from metacost_nb.distilling.binning import roundness
from metacost_nb.distilling.lists.condition_search import NONE, best_condition
from metacost_nb.distilling.lists.state import MAX_TERMS, CandidateRule, ListState
from metacost_nb.distilling.refitting.drafts import Columns, Draft, DraftRows, Edit
from metacost_nb.distilling.task import Task
from metacost_nb.rules.conditions import Condition, Rule, above, at_most
from metacost_nb.rules.definitions import Line, Scorecard
from metacost_nb.runtime.numerics import matmul

_NEW_RULES = 6  # that are grown each time
_MOST_ADDED = 6  # conditions, by one edit
# A rounder threshold may give up this share of what a move gains.
_ROUNDING_LOSS = 0.05
# Within a limit, a move may leave any of these shares of the way.
_SHARES_LEFT = (0, 1 / 2, 3 / 4, 7 / 8, 15 / 16)
# Points move by up to so many units, of which so many make a middling line.
_MOST_UNITS, _UNITS_A_LINE = 16, 8


class Proposer:
    def __init__(
        self, task: Task, start: Draft, penalty: float, random: np.random.Generator
    ) -> None:
        """`penalty` is what a condition must save."""
        self.rows = DraftRows(task, task.exploring, start)
        self.state = ListState(task.exploring_rows, task.columns, task.limits)
        self._task, self._penalty, self._random = task, penalty, random
        self._places = np.arange(self.rows.n_rows)

    def risks(self, draft: Draft, totals: Ints | None = None) -> Floats:
        """By row, with the multipliers that keep `max_share`."""
        by_label, decisions = self.state.lagrangian, self.rows.decisions(draft, totals)
        return np.asarray(by_label.take(decisions * by_label.shape[1] + self._places))

    def removals(self, draft: Draft) -> Iterator[Edit]:
        """The rules that name the class with most points are part of the scorecard, and stay."""
        parts: list[Any] = [*draft.rules, *draft.lines]
        if draft.scorecard and draft.scorecard.is_by_class:
            card = self.rows.card_feature
            parts = [part for part in parts if [c.feature for c in part.conditions] != [card]]
        for part in parts:
            yield Edit(part)
            if isinstance(part, Line):
                mean = np.multiply(part.points, self.rows.times(part).mean())
                yield Edit(part, shift=tuple(np.round(mean).astype(np.intp).tolist()))
            if len(own := part.conditions) > 1:
                for at, condition in enumerate(own):
                    if condition.feature < self.rows.card_feature:
                        yield Edit(part, part._replace(conditions=own[:at] + own[at + 1 :]))

    def edits(self, draft: Draft, in_steps: bool) -> Iterator[Edit]:
        """With `in_steps`, a threshold may also go only part of the way, to keep within a limit."""
        yield from self.removals(draft)
        columns, deciders = self.rows.columns(draft), self.rows.deciders(draft)
        risks = self.state.lagrangian[:, : self.rows.n_rows]
        for at, rule in enumerate(draft.rules):
            without = self.risks(draft._replace(rules=draft.rules[:at] + draft.rules[at + 1 :]))
            gains = (without - risks[rule.label]) * (deciders >= at)
            allowed = self.state.allowed[rule.label] * (draft.scorecard is None)
            yield from self._with_other_conditions(rule, gains, columns, allowed, in_steps)
        if draft.scorecard is None:
            sums = [np.bincount(deciders, own, len(draft.labels)) for own in risks]
            *labels, default = np.argmin(sums, axis=0).tolist()
            yield Edit(default=default)
            for rule, label in zip(draft.rules, labels, strict=True):
                yield Edit(rule, rule._replace(label=label))
            yield from self._new_rules(draft)
        else:
            yield from self._line_edits(draft, draft.scorecard, in_steps)

    def _with_other_conditions(
        self, part: Any, gains: Floats, columns: Columns, allowed: Array, in_steps: bool
    ) -> Iterator[Edit]:
        """The rule or line with one condition moved, replaced or, in a rule, added."""
        own = part.conditions
        for at, old in enumerate(own):
            is_met = self.rows.cover(own[:at] + own[at + 1 :], columns)
            moved = list(self._moves(old, columns(old.feature), gains * is_met, in_steps))
            for new in moved + self._best_condition(gains, is_met, allowed, old.feature):
                edited = part._replace(conditions=(*own[:at], new, *own[at + 1 :]))
                yield Edit(part, edited, n_changes=1 if new.feature == old.feature else 2)
        if isinstance(part, Rule) and len(own) < MAX_TERMS:
            for new in self._best_condition(gains, self.rows.cover(own, columns), allowed):
                yield Edit(part, part._replace(conditions=_with_condition(own, new)))

    def _moves(
        self, old: Condition, values: Floats, gains: Floats, in_steps: bool
    ) -> Iterator[Condition]:
        is_above, column = old.high == np.inf, self._task.columns[old.feature]
        is_threshold = not old.members and is_above != (old.low == -np.inf)
        if not is_threshold or not (column.is_numeric or old.feature == self.rows.card_feature):
            return
        if column.is_numeric and column.edges is not None:
            edges, bins = column.edges, self.state.columns[old.feature, : len(values)]
        else:  # a cut-off, which may go to any total
            edges = np.unique(values)
            bins = edges.searchsorted(values) + 1
        below = np.bincount(bins, gains, len(edges) + 2)[1:].cumsum()
        by_edge = (below[-1] - below if is_above else below)[:-1]
        improvements = by_edge - gains[old.holds_in(values)].sum()
        if improvements.max() <= 0:
            return
        good = np.flatnonzero(improvements >= (1 - _ROUNDING_LOSS) * improvements.max())
        best = max(good.tolist(), key=lambda at: (roundness(float(edges[at])), improvements[at]))
        distance = best - int(edges.searchsorted(old.low if is_above else old.high))
        for share in _SHARES_LEFT if in_steps else _SHARES_LEFT[:1]:
            edge = float(edges[best - int(share * distance)])
            yield (above if is_above else at_most)(old.feature, edge)

    def _best_condition(
        self, gains: Floats, is_met: Bools, allowed: Array, column: int = NONE
    ) -> list[Condition]:
        """The condition that keeps most of the gains of these rows, if any pays."""
        if not allowed.any():
            return []
        space, surcharges, penalty = self.state.space, self.state.surcharges, self._penalty
        space.gains[: len(gains)], rows = gains, _bitset(is_met & (gains != 0))
        column, kind, threshold, _, _ = best_condition(
            space, rows, allowed, surcharges, penalty, _MOST_ADDED, 0.0, column, NONE
        )
        named = frozenset(space.is_named[2].nonzero()[0].tolist() if kind & CATEGORIES else ())
        found = BinCondition(column, kind, threshold, named)
        return [] if column == NONE else [self._task.stated(found)]

    def _new_rules(self, draft: Draft) -> Iterator[Edit]:
        """Each is grown round a row that is drawn by its risk, and goes where it saves most."""
        state, running = self.state, self.risks(draft).cumsum()
        state.rules, state.default = [], draft.default
        for old in draft.rules:
            cover = _bitset(self.rows.cover(old.conditions, self.rows.values))
            state.rules.append(CandidateRule((), old.label, 0, cover, 0.0))
        seeds = running[:-1].searchsorted(self._random.random(_NEW_RULES) * running[-1])
        for seed in seeds.tolist():
            empty = state.rule((), int(state.lagrangian[:, seed].argmin()))
            place, rule = state.best_place(state.fitted(empty, 0, self._penalty, _MOST_ADDED, seed))
            rule = state.fitted(rule, place, self._penalty, _MOST_ADDED)
            conditions: tuple[Condition, ...] = ()
            for term in rule.terms:
                conditions = _with_condition(conditions, self._task.stated(term.condition))
            if conditions:
                yield Edit(None, Rule(conditions, rule.label), [*draft.rules, None][place])

    def _line_edits(self, draft: Draft, card: Scorecard, in_steps: bool) -> Iterator[Edit]:
        totals, now = self.rows.totals(card), self.risks(draft)
        allowed = np.bitwise_or.reduce(self.state.allowed, axis=0)
        allowed[self.rows.card_feature :] = 0
        for line in card.lines:
            if line.conditions:
                times, points = self.rows.times(line), np.array(line.points)[:, None]
                turned = self.risks(draft, totals + points * (1 - 2 * times))
                gains = (turned - now) * (2 * times - 1)
                yield from self._with_other_conditions(
                    line, gains, self.rows.values, allowed, in_steps
                )

        swings = [np.abs(line.points).max() * line.most_times for line in card.lines] or [1]
        unit = max(1, round(np.median(swings) / _UNITS_A_LINE))
        labels = np.unique(draft.labels) if card.is_by_class else np.zeros(1, np.intp)
        for total in labels.tolist():
            step = unit * (np.arange(len(totals)) == total)
            shifts = range(-_MOST_UNITS, _MOST_UNITS + 1)
            table = np.array([self.risks(draft, totals + k * step[:, None]) for k in shifts])
            best = int(table.sum(axis=1).argmin()) - _MOST_UNITS
            for k in sorted({best, best // 2, int(np.sign(best))} if in_steps else {best}):
                yield Edit(shift=tuple((k * step).tolist()))
            lines, tested = list(card.lines), {line.conditions for line in card.lines}
            for k in -_UNITS_A_LINE, -_UNITS_A_LINE // 2, _UNITS_A_LINE // 2, _UNITS_A_LINE:
                gains = table[_MOST_UNITS - k // 2] - table[_MOST_UNITS + k // 2]
                found = self._best_condition(gains, gains != 0, allowed)
                lines += [Line((0,) * len(totals), (c,)) for c in found if (c,) not in tested]
            by_row = table.T.copy()
            for line in dict.fromkeys(lines):
                yield from self._repointed(line, by_row, step, labels)

    def _repointed(self, line: Line, table: Floats, step: Ints, labels: Ints) -> Iterator[Edit]:
        """The best change to a line's points together with the starting points, in `step`s.

        `table` is rows x shifts: each row's risk if its total moved by so many steps.
        """
        counts = np.flatnonzero(np.bincount(times := self.rows.times(line)))
        sums = matmul(times == counts[:, None], table)
        shifts = np.arange(-_MOST_UNITS, _MOST_UNITS + 1)
        moves = counts[:, None, None] * shifts[:, None] + shifts  # counts x changes x shifts
        reached = np.clip(moves, -_MOST_UNITS, _MOST_UNITS) + _MOST_UNITS
        risks = np.take_along_axis(sums[:, None], reached, axis=2).sum(axis=0)
        risks += 1e-9 * risks.min() * np.abs(moves).sum(axis=0)  # of equals, the smallest
        if risks.min() > risks[_MOST_UNITS].min() - self._penalty:
            return  # the starting points alone would do
        change, shift = shifts[list(np.unravel_index(risks.argmin(), risks.shape))]
        points = line.points + change * step
        if len(points) > 1 and min(line.points) >= 0:  # only the differences count
            points[labels] -= points[labels].min()
        new = line._replace(points=tuple(points.tolist())) if points.any() else None
        yield Edit(line if any(line.points) else None, new, shift=tuple((shift * step).tolist()))


def _bitset(flags: Bools) -> Words:
    padded = np.append(flags, np.zeros(-len(flags) % 64, bool))
    return np.packbits(padded, bitorder="little").view(np.uint64)


def _with_condition(conditions: tuple[Condition, ...], new: Condition) -> tuple[Condition, ...]:
    """In column order, and without any that the new one implies."""

    def is_implied(old: Condition) -> bool:
        is_within = old.feature == new.feature and old.low <= new.low < new.high <= old.high
        return is_within and (not old.members or {*old.members} >= {*(new.members or [-1])})

    kept = [old for old in conditions if not is_implied(old)]
    at = sum((old.feature, old.low == -np.inf) <= (new.feature, new.low == -np.inf) for old in kept)
    return (*kept[:at], new, *kept[at:])
