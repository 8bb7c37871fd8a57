"""Columns that a list of rules defines at its head: formulas, and at most one scorecard.

With n real columns, definition i is feature n + i. It may use real columns and earlier definitions.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Ints, read_only
from metacost_nb.common.pickling import pickled
from metacost_nb.costs.formulas import OPERATIONS, Column, Step, fold
from metacost_nb.rules.conditions import Condition, Rule, among
from metacost_nb.table.schema import Schema

# Within these limits every total fits in 32 bits, and every export can state the model.
MAX_TOTAL, MAX_STEPS, MAX_LINE_COLUMNS, MAX_OPERATIONS = 10**8, 1000, 3, 50

Row = Mapping[int, float]  # one row's encoded values, by feature


@pickled
class Formula(NamedTuple):
    """Arithmetic on numeric features. Any result that is not finite, on the way too, is missing.

    `Formula("", (Column(3), Column(4), "/"))` is feature 3 over feature 4. Without a name, it is
    written out wherever it is tested.
    """

    name: str
    steps: tuple[Step, ...]

    @property
    def features(self) -> list[int]:
        return [step.key for step in self.steps if isinstance(step, Column)]

    @property
    def size(self) -> int:
        """What it adds to a count of conditions: 1, and 1 more for each column past two."""
        return max(1, len(self.features) - 1)

    def values(self, column: Callable[[int], Any]) -> Any:
        """From each feature's values, which are arrays or single numbers."""

        def operation(sign: str, left: Any, right: Any) -> Any:
            result = OPERATIONS[sign](left, right)
            return result + 0 * result  # which turns an infinity into NaN

        with np.errstate(all="ignore"):
            return fold(self.steps, float, column, operation)

    def value(self, row: Row) -> float:
        return float(self.values(row.__getitem__))

    def renumbered(self, new: Mapping[int, int]) -> Formula:
        steps = (Column(new[s.key]) if isinstance(s, Column) else s for s in self.steps)
        return Formula(self.name, tuple(steps))


@pickled
class Steps(NamedTuple):
    """Counts the k in 1..n_steps with x >= low + k * step. A missing value counts none."""

    feature: int
    low: float
    step: float
    n_steps: int

    @property
    def thresholds(self) -> tuple[float, ...]:
        """Each is the float nearest to the exact decimal: 0.3, and not 0.1 + 2 * 0.1."""
        return _thresholds(self.low, self.step, self.n_steps)


@lru_cache(maxsize=1024)
def _thresholds(low: float, step: float, n_steps: int) -> tuple[float, ...]:
    (a, b), (c, d) = (Decimal(repr(float(x))).as_integer_ratio() for x in (low, step))
    return tuple((a * d + k * c * b) / (b * d) for k in range(1, n_steps + 1))


@pickled
class Line(NamedTuple):
    """`points`, one number or one for each class, if all `conditions` hold or for each step."""

    points: tuple[int, ...]
    conditions: tuple[Condition, ...] = ()
    steps: Steps | None = None

    @property
    def features(self) -> list[int]:
        return [self.steps.feature] if self.steps else [c.feature for c in self.conditions]

    @property
    def most_times(self) -> int:
        return self.steps.n_steps if self.steps else 1

    def times(self, column: Callable[[int], Floats]) -> Ints:
        """How many times each row gets the points."""
        if self.steps:
            values = column(self.steps.feature)
            return np.searchsorted(self.steps.thresholds, values, "right") * ~np.isnan(values)
        is_met = [condition.holds_in(column(condition.feature)) for condition in self.conditions]
        return np.asarray(np.logical_and.reduce(is_met), np.intp)

    def times_in(self, row: Row) -> int:
        if self.steps:
            value = row[self.steps.feature]
            return 0 if math.isnan(value) else bisect_right(self.steps.thresholds, value)
        return all(condition.holds(row[condition.feature]) for condition in self.conditions)

    def renumbered(self, new: Mapping[int, int]) -> Line:
        steps = self.steps and self.steps._replace(feature=new[self.steps.feature])
        return Line(self.points, renumbered(self.conditions, new), steps)


@pickled
class Scorecard(NamedTuple):
    """With one number a line, its column is the total. With a number for each class, its column
    is the position of the class with most points, the first on a tie."""

    start: tuple[int, ...]
    lines: tuple[Line, ...]
    name: str = "points"

    @property
    def is_by_class(self) -> bool:
        return len(self.start) > 1

    @property
    def features(self) -> list[int]:
        return [feature for line in self.lines for feature in line.features]

    @property
    def size(self) -> int:
        return sum(1 if line.steps else sum(c.size for c in line.conditions) for line in self.lines)

    def totals(self, column: Callable[[int], Floats], n_rows: int) -> Ints:
        """Rows x (1 or classes)."""
        totals = np.repeat(np.array(self.start, np.intp)[:, None], n_rows, axis=1)
        for line in self.lines:
            totals += np.array(line.points, np.intp)[:, None] * line.times(column)
        return totals.T

    def value(self, row: Row) -> float:
        totals = list(self.start)
        for line in self.lines:
            if times := line.times_in(row):
                totals = [total + times * p for total, p in zip(totals, line.points, strict=True)]
        return totals.index(max(totals)) if self.is_by_class else totals[0]

    def renumbered(self, new: Mapping[int, int]) -> Scorecard:
        return self._replace(lines=tuple(line.renumbered(new) for line in self.lines))


Definition = Formula | Scorecard


def check_definition(definition: Definition, earlier: Iterable[Definition]) -> None:
    """Refuse what is past the limits, in text or in a file."""
    if isinstance(definition, Formula):
        if not definition.features or len(definition.steps) > 2 * MAX_OPERATIONS + 1:
            raise ValueError(f"a formula needs a column, and at most {MAX_OPERATIONS} operations")
        return
    if any(isinstance(other, Scorecard) for other in earlier):
        raise ValueError("a model may have only one scorecard")
    for line in definition.lines:
        if not 1 <= len(set(line.features)) <= MAX_LINE_COLUMNS:
            raise ValueError(f"a line of a scorecard tests from 1 to {MAX_LINE_COLUMNS} columns")
        if line.steps:
            check_steps(line.steps)
    most = sum(max(map(abs, line.points)) * line.most_times for line in definition.lines)
    if most + max(map(abs, definition.start)) > MAX_TOTAL:
        raise ValueError(f"the points may add up to at most {MAX_TOTAL:,}")


def check_steps(steps: Steps) -> None:
    _, low, step, n_steps = steps
    is_sound = 1 <= n_steps <= MAX_STEPS and abs(low) + n_steps * abs(step) < 1e300
    if not is_sound or any(a >= b for a, b in pairwise((low, *steps.thresholds))):
        raise ValueError(f"a line's range must hold from 1 to {MAX_STEPS:,} distinct rising steps")


def by_column(lines: Iterable[Line]) -> dict[Any, list[Line]]:
    """The lines on each column. Those that test several columns go by their conditions."""
    groups: dict[Any, list[Line]] = {}
    for line in lines:
        key = line.features[0] if len(set(line.features)) == 1 else line.conditions
        groups.setdefault(key, []).append(line)
    return groups


def renumbered(conditions: Iterable[Condition], new: Mapping[int, int]) -> tuple[Condition, ...]:
    return tuple(c._replace(feature=new[c.feature]) for c in conditions)


def winner_rules(feature: int, n_classes: int) -> tuple[list[Rule], int]:
    """The rules and the default that give each row the class with most points."""
    return [Rule((among(feature, [k]),), k) for k in range(n_classes - 1)], n_classes - 1


def with_column(schema: Schema, name: Any, categories: Any) -> Schema:
    """The schema, and then a defined column."""
    return schema._replace(
        names=(*schema.names, name),
        categories=(*schema.categories, categories),
        orders=(*schema.orders, None),
        units=(*schema.units, None),
    )


def with_defined_columns(matrix: Floats, definitions: Sequence[Definition]) -> Floats:
    """The encoded matrix, and then a column for each definition."""
    if not definitions:
        return matrix
    n_rows, n_features = matrix.shape
    wide = np.empty((n_rows, n_features + len(definitions)))
    wide[:, :n_features] = matrix
    for feature, definition in enumerate(definitions, n_features):
        if isinstance(definition, Formula):
            wide[:, feature] = definition.values(wide.T.__getitem__)
        else:
            totals = definition.totals(wide.T.__getitem__, n_rows)
            wide[:, feature] = totals.argmax(axis=1) if definition.is_by_class else totals[:, 0]
    return read_only(wide)


def needed_features(
    features: Iterable[int], definitions: Sequence[Definition], n_features: int
) -> set[int]:
    """These features, and all that they are worked out from, real or defined."""
    needed = set(features)
    for at in reversed(range(len(definitions))):
        if n_features + at in needed:
            needed.update(definitions[at].features)
    return needed


def without_unused(
    rules: Sequence[Rule], definitions: Sequence[Definition], n_features: int
) -> tuple[list[Rule], tuple[Definition, ...]]:
    """The same rules over only the definitions that they need, numbered afresh."""
    tested = (condition.feature for rule in rules for condition in rule.conditions)
    kept = sorted(needed_features(tested, definitions, n_features).union(range(n_features)))
    new = {old: at for at, old in enumerate(kept)}
    return (
        [rule._replace(conditions=renumbered(rule.conditions, new)) for rule in rules],
        tuple(definitions[old - n_features].renumbered(new) for old in kept[n_features:]),
    )
