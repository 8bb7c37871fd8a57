"""A model under edit, the edits, and its decisions on a task's rows.

A draft keeps its conditions as they were written, and not in bins, so that whatever is not edited
comes back exactly.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints, read_only
from metacost_nb.distilling.task import Task
from metacost_nb.rules.conditions import Condition, Rule
from metacost_nb.rules.definitions import Definition, Formula, Line, Scorecard

Columns = Callable[[int], Floats]


class Draft(NamedTuple):
    """The rules that follow the user's `first`, and the scorecard, if one may be edited."""

    rules: tuple[Rule, ...]
    default: int
    scorecard: Scorecard | None

    @property
    def labels(self) -> Ints:
        return np.array([*(rule.label for rule in self.rules), self.default], np.intp)

    @property
    def lines(self) -> tuple[Line, ...]:
        return self.scorecard.lines if self.scorecard else ()


class Edit(NamedTuple):
    """Puts `new` in the place of `old`, two rules or two lines, of which either may be None."""

    old: Any = None
    new: Any = None
    before: Rule | None = None  # where an added rule goes; else it is the last
    shift: tuple[int, ...] = ()  # of the starting points, which makes up for a line's change
    default: int | None = None
    n_changes: int = 1  # what it is priced as

    @property
    def growth(self) -> int:
        """In conditions, leaving formulas aside."""
        old, new = (
            0 if part is None else sum(c.size for c in part.conditions) or 1 for part in self[:2]
        )
        return new - old

    def applied(self, draft: Draft) -> Draft | None:
        """None if an earlier edit has replaced what it refers to."""
        is_rule = isinstance(self.old or self.new, Rule)
        parts: list[Any] = list(draft.rules if is_rule else draft.lines)
        if (anchor := self.old or self.before) is not None and anchor not in parts:
            return None
        at = len(parts) if anchor is None else parts.index(anchor)
        if isinstance(self.new, Line) and self.old is None:  # a column's lines stay together
            alike = [i for i, line in enumerate(parts) if line.features[0] == self.new.features[0]]
            at = max(alike, default=at - 1) + 1
        parts[at : at + (self.old is not None)] = [] if self.new is None else [self.new]
        if is_rule or (card := draft.scorecard) is None:
            default = draft.default if self.default is None else self.default
            return draft._replace(rules=tuple(parts) if is_rule else draft.rules, default=default)
        start = tuple(np.add(card.start, self.shift or 0).tolist())
        return draft._replace(scorecard=card._replace(start=start, lines=tuple(parts)))


class DraftRows:
    """Some of a task's rows. Whatever does not depend on the scorecard is worked out once."""

    def __init__(self, task: Task, rows: Ints, start: Draft) -> None:
        self._task, self._rows, self._n_real = task, rows, len(task.columns) - len(task.definitions)
        self.n_rows, self._everyone = len(rows), read_only(np.ones(len(rows), bool))
        # That of the draft's scorecard, or else past the last.
        self.card_feature = self._n_real + [*task.definitions, None].index(start.scorecard)
        self.values: Columns = cache(self._values)
        self._times = cache(lambda *tested: Line((), *tested).times(self.values).astype(np.int32))
        self._last: tuple[tuple[Line, ...], Any] = (), 0
        self._holds = cache(lambda condition: condition.holds_in(self.values(condition.feature)))

    def definitions(self, draft: Draft) -> tuple[Definition, ...]:
        own = enumerate(self._task.definitions, self._n_real)
        return tuple(draft.scorecard if j == self.card_feature else each for j, each in own)  # type: ignore[misc]

    def times(self, line: Line) -> Array:
        """As int32, which holds any total."""
        return self._times(line.conditions, line.steps)

    def totals(self, card: Scorecard) -> Array:
        """Totals x rows, from the last card's, since few lines differ."""
        lines, sums = self._last
        # By identity, since hashing every line would take longer than adding the few.
        old, new = ({id(line): line for line in each} for each in (lines, card.lines))
        for key in old.keys() ^ new.keys():
            line, sign = (new[key], 1) if key in new else (old[key], -1)
            sums = sums + sign * np.array(line.points, np.int32)[:, None] * self.times(line)
        self._last = card.lines, sums
        return np.broadcast_to(
            sums + np.array(card.start, np.int32)[:, None], (len(card.start), self.n_rows)
        )

    def columns(self, draft: Draft, totals: Ints | None = None) -> Columns:
        """Each feature's values, with the scorecard's own totals or with these."""
        if draft.scorecard is None:
            return self.values
        total = _card_column(self.totals(draft.scorecard) if totals is None else totals)

        def column(feature: int) -> Floats:
            if feature <= self.card_feature:
                return total if feature == self.card_feature else self.values(feature)
            formula: Any = self._task.definitions[feature - self._n_real]
            return np.asarray(formula.values(column))

        return column

    def cover(self, conditions: Iterable[Condition], columns: Columns) -> Bools:
        cover = self._everyone
        for each in conditions:
            is_fixed = each.feature < self.card_feature
            cover = cover & (
                self._holds(each) if is_fixed else each.holds_in(columns(each.feature))
            )
        return cover

    def deciders(self, draft: Draft, totals: Ints | None = None) -> Ints:
        """Each row's rule; the default is the last."""
        columns, is_undecided = self.columns(draft, totals), self._everyone
        deciders = np.zeros(self.n_rows, np.min_scalar_type(len(draft.rules)))  # narrow is quick
        for rule in draft.rules:
            is_undecided = is_undecided & ~self.cover(rule.conditions, columns)
            deciders += is_undecided.view(np.uint8)
        return deciders.astype(np.intp)

    def decisions(self, draft: Draft, totals: Ints | None = None) -> Ints:
        return draft.labels.take(self.deciders(draft, totals))

    def _values(self, feature: int) -> Floats:
        if feature < self._n_real:
            return self._task.values(feature)[self._rows]
        own = self._task.definitions[feature - self._n_real]
        return (
            own.values(self.values)
            if isinstance(own, Formula)
            else _card_column(own.totals(self.values, self.n_rows).T)
        )


def _card_column(totals: Ints) -> Floats:
    return np.asarray(totals.argmax(axis=0) if len(totals) > 1 else totals[0], np.float64)
