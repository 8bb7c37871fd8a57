"""A condition on one column: what a rule or a branch asks of a row, and how that reads."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import literal, name_text
from metacost_nb.table.schema import Schema

IS_MISSING, IS_NOT_MISSING, NOT_IN = "is missing", "is not missing", "not in"
MOST_POINTS = "has most points"

# The form that kernels read. Members are listed only where the interval alone would not do.
CONDITION = np.dtype(
    [
        ("low", np.float64),
        ("high", np.float64),
        ("feature", np.int64),
        ("first_member", np.int32),
        ("n_members", np.int32),  # -1 marks "is missing"
    ]
)


@pickled
class Condition(NamedTuple):
    """low < x <= high, and x among the sorted category codes `members` if there are any.

    A missing value meets "is missing", and fails every other condition. A new category has the
    code after the column's last, which is a member of "not in". `operator` says how it reads where
    that is not plain from the rest, and `named` are then the categories shown.
    """

    feature: int
    low: float
    high: float
    members: tuple[int, ...] = ()
    operator: str = ""
    named: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        """How many thresholds, category values or tests for a missing value it states."""
        n_bounds = 1 if self.operator else (self.low > -math.inf) + (self.high < math.inf)
        return len(self.named or self.members) or int(n_bounds)

    @property
    def comparisons(self) -> list[tuple[str, float]]:
        """The signs and numbers that a numeric one states: ">= 5", not "> 4.999999999999999"."""
        if self.operator:
            below = self.high if self.operator == "<" else self.low
            return [(self.operator, math.nextafter(below, math.inf))]
        bounds = (">", self.low), ("<=", self.high)
        return [(sign, float(at)) for sign, at in bounds if math.isfinite(at)]

    def holds(self, value: float) -> bool:
        """Whether one encoded value meets it."""
        if not self.low < value <= self.high:
            return value != value and self.operator == IS_MISSING
        return not self.members or self.members[bisect_left(self.members, value)] == value

    def holds_in(self, values: Floats) -> Bools:
        if self.operator == IS_MISSING:
            return np.isnan(values)
        if self.members:
            return np.isin(values, self.members)
        return (self.low < values) & (values <= self.high)


@pickled
class Rule(NamedTuple):
    conditions: tuple[Condition, ...]
    label: int
    error_rate: float = math.nan  # C4.5's pessimistic estimate, which is only printed


def above(feature: int, threshold: float) -> Condition:
    return Condition(feature, threshold, math.inf)


def at_most(feature: int, threshold: float) -> Condition:
    return Condition(feature, -math.inf, threshold)


def compared(feature: int, operator: str, threshold: float) -> Condition:
    """A numeric column's ">", "<=", "<", ">=" or "=". The last three use the float just below."""
    if operator in (">", "<="):
        return (above if operator == ">" else at_most)(feature, threshold)
    below = math.nextafter(threshold, -math.inf)
    if math.isinf(below):
        raise ValueError(f"no number lies below {threshold}")
    bounds = {"<": (-math.inf, below), ">=": (below, math.inf), "=": (below, threshold)}
    return Condition(feature, *bounds[operator], operator=operator)


def is_missing(feature: int) -> Condition:
    return Condition(feature, math.inf, -math.inf, operator=IS_MISSING)


def is_not_missing(feature: int) -> Condition:
    return Condition(feature, -math.inf, math.inf, operator=IS_NOT_MISSING)


def among(feature: int, members: Sequence[int]) -> Condition:
    """`members` are sorted."""
    return Condition(feature, members[0] - 1.0, float(members[-1]), tuple(members))


def not_among(feature: int, codes: Sequence[int], n_categories: int) -> Condition:
    return _reading_as(NOT_IN, codes, feature, set(range(n_categories + 1)).difference(codes))


def compared_category(feature: int, operator: str, order: Sequence[int], code: int) -> Condition:
    """`order` has the column's category codes from the lowest to the highest."""
    at = list(order).index(code)
    passing = {"<": order[:at], "<=": order[: at + 1], ">=": order[at:], ">": order[at + 1 :]}
    return _reading_as(operator, [code], feature, passing[operator])


def _reading_as(
    operator: str, named: Iterable[int], feature: int, passing: Iterable[int]
) -> Condition:
    if not (members := sorted(map(int, passing))):
        raise ValueError("no category of the column would meet the condition")
    return among(feature, members)._replace(operator=operator, named=tuple(sorted(map(int, named))))


def packed(conditions: Sequence[Condition]) -> tuple[Array, Array]:
    """The conditions as CONDITION records, and the members that those point to."""
    records, members = [], []  # type: ignore[var-annotated]
    for feature, low, high, passing, operator, _ in conditions:
        listed = passing if len(passing) < high - low else ()
        n_members = -1 if operator == IS_MISSING else len(listed)
        records.append((low, high, feature, len(members), n_members))
        members += listed
    return np.array(records, CONDITION), np.array(members, np.intp)


@pickled
class Verbatim(str):
    """A formula, which is written as it stands where a name or a category would be quoted."""

    __slots__ = ()


@pickled
class StatedCondition(NamedTuple):
    """A condition in the user's terms, whose `str` is its rule text.

    `value` is a tuple for "in", "not in" and "between", and None for a test of a missing value.
    """

    column: str
    operator: str
    value: Any = None

    def __str__(self) -> str:
        column, operator, value = self
        start = f"{column if isinstance(column, Verbatim) else name_text(column)} {operator}"
        if operator in (IS_MISSING, IS_NOT_MISSING):
            return start
        if operator == MOST_POINTS:
            return f"{name_text(value)} {operator}"
        if operator in ("in", NOT_IN):
            return f"{start} {{{', '.join(map(literal, value))}}}"
        if operator == "between":
            return f"{start} {' and '.join(map(literal, value))}"
        return f"{start} {value if isinstance(value, Verbatim) else literal(value)}"


def stated(condition: Condition, schema: Schema) -> list[StatedCondition]:
    """One, or two for an interval."""
    feature, _, _, members, operator, named = condition
    name, categories = schema.names[feature], schema.categories[feature]
    if operator in (IS_MISSING, IS_NOT_MISSING):
        return [StatedCondition(name, operator)]
    if categories is None:
        return [StatedCondition(name, *comparison) for comparison in condition.comparisons]
    values = tuple(categories[code] for code in named or members)
    operator = operator or ("=" if len(members) == 1 else "in")
    return [StatedCondition(name, operator, values if operator in ("in", NOT_IN) else values[0])]


def condition_text(condition: Condition, schema: Schema) -> str:
    """Of a real column. A list of rules has a `wording` for the columns that it defines."""
    return " and ".join(map(str, stated(condition, schema)))
