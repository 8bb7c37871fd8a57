"""Formulas of the row, such as "0.6 * Amount": costs, and the columns that a model defines.

The text is parsed, never run.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import listed, real_number, shown, warn
from metacost_nb.common.pickling import pickled
from metacost_nb.common.tokens import QUOTED, UNSIGNED_NUMBER, Tokens
from metacost_nb.table.cells import Cells
from metacost_nb.table.schema import Schema, column_name
from metacost_nb.table.tables import Table

T = TypeVar("T")

# Far more than a person writes, and few enough brackets for a recursive parser.
MAX_LENGTH, MAX_BRACKETS = 2000, 100

BARE_NAME = r"[^\W\d][\w.]*"  # any other name needs quotes
# In min(Amount, 2,500) the last comma would silently part two values.
_THOUSANDS = re.compile(r"[(,]\s*[1-9][0-9]{0,2},[0-9]{3}(?![0-9])|,0[0-9]")
OPERATIONS = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "min": np.minimum,
    "max": np.maximum,
}


@pickled
class Column(NamedTuple):
    """An operand: a column's name as it was parsed, or its feature number in a model."""

    key: Any


# An expression tree in postfix order, so that depth costs no recursion. Each step is a number, a
# column, or one of the OPERATIONS on the two values before it.
Step = float | Column | str


def fold(
    steps: Sequence[Step],
    number: Callable[[float], T],
    column: Callable[[Any], T],
    operation: Callable[[str, T, T], T],
) -> T:
    """Work the tree out from its leaves, as a value, as text, or as anything else."""
    stack: list[T] = []
    for step in steps:
        if isinstance(step, str):
            stack[-2:] = [operation(step, *stack[-2:])]
        else:
            stack.append(column(step.key) if isinstance(step, Column) else number(step))
    return stack[0]


class ParsedFormula(NamedTuple):
    """Its columns go by name."""

    text: str
    steps: tuple[Step, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step.key for step in self.steps if isinstance(step, Column)))

    def values(self, amounts: Mapping[str, Any]) -> Floats:
        """Its value as a cost in each row, given its columns by name."""
        with np.errstate(all="ignore"):
            result = np.asarray(
                fold(self.steps, float, amounts.__getitem__, lambda s, a, b: OPERATIONS[s](a, b))
            )
        if not (is_finite := np.isfinite(result)).all():
            where = f" in row {is_finite.argmin()}" if result.ndim else ""
            raise ValueError(f"the cost {shown(self.text)} divides by zero or overflows{where}")
        return result


def cost_entry(value: Any, name: str) -> float | str:
    """One cost as a user gives it: a number, or the text of a formula that names a column."""
    if not isinstance(value, str):
        return real_number(value, name)
    try:
        formula = parse_formula(value)
    except ValueError as error:
        raise ValueError(f"in {name}, {error}") from None
    return formula.text if formula.columns else float(formula.values({}))


def parse_formula(text: str) -> ParsedFormula:
    """Numbers and columns, joined by + - * /, brackets, min and max."""
    try:
        if len(text) > MAX_LENGTH or text.count("(") > MAX_BRACKETS:
            raise ValueError(f"it has over {MAX_LENGTH:,} characters or {MAX_BRACKETS} brackets")
        if _THOUSANDS.search(re.sub(QUOTED, "", text)):
            raise ValueError("write numbers without commas, and a space after any other comma")
        tokens = Tokens(text, f"{UNSIGNED_NUMBER}|{BARE_NAME}")
        steps = _sum(tokens)
        if tokens.peek().kind != "end":
            hint = " (put a name with spaces or signs in quotes)"
            raise tokens.unexpected("+, -, * or /" + hint * (tokens.peek().kind == "word"))
    except ValueError as error:
        raise ValueError(f"{shown(text)} is not a number or a formula: {error}") from None
    return ParsedFormula(re.sub(r"\s*[\r\n]\s*", " ", text).strip(), tuple(steps))


def _sum(tokens: Tokens) -> list[Step]:
    steps = _product(tokens)
    while sign := tokens.accept("+", "-"):
        steps += [*_product(tokens), sign]
    return steps


def _product(tokens: Tokens) -> list[Step]:
    steps = _signed(tokens)
    while sign := tokens.accept("*", "/"):
        steps += [*_signed(tokens), sign]
    return steps


def _signed(tokens: Tokens) -> list[Step]:
    is_negative = False
    while sign := tokens.accept("+", "-"):
        is_negative ^= sign == "-"
    steps = _operand(tokens)
    if is_negative and len(steps) == 1 and isinstance(steps[0], float):
        return [0.0 - steps[0]]
    return [0.0, *steps, "-"] if is_negative else steps


def _operand(tokens: Tokens) -> list[Step]:
    if tokens.accept("("):
        steps = _sum(tokens)
        tokens.expect(")")
        return steps
    if tokens.peek().kind not in ("word", "quoted"):
        raise tokens.unexpected("a number, a column or a bracket")
    token = tokens.take()
    if re.fullmatch(UNSIGNED_NUMBER, token.source):
        if math.isinf(number := float(token.source)):
            raise ValueError(f"{shown(token.source)} is too large for float64")
        return [number]
    if token.kind == "quoted" or not tokens.accept("("):
        return [Column(token.text)]
    if (function := token.source.lower()) not in ("min", "max"):
        raise ValueError(f"the only functions are min and max, not {shown(token.source)}")
    steps = _sum(tokens)
    tokens.expect(",", f"a comma, since {function} takes two values or more")
    steps += [*_sum(tokens), function]
    while tokens.accept(","):
        steps += [*_sum(tokens), function]
    tokens.expect(")")
    return steps


def read_amounts(columns: Sequence[str], table: Table, schema: Schema | None) -> dict[str, Floats]:
    """These columns of the user's table. `schema` names those that go by position."""
    names, amounts = table.names or (), {}
    if schema is not None and table.n_columns == len(schema.names):
        is_by_position = table.names is None or (not schema.is_named and columns[0] in schema.names)
        names = schema.names if is_by_position else names
    for name in columns:
        if names.count(name) != 1:
            fault = "has more than once" if name in names else "lacks"
            known = f"it has {listed(names)}" if names else "its columns have no names"
            raise ValueError(f"the costs use the column {shown(name)}, which X {fault}; {known}")
        amounts[name] = Cells(table.column(names.index(name)), column_name(name)).numbers()
        if (is_missing := np.isnan(amounts[name])).any():
            raise ValueError(
                f"{column_name(name)}, row {is_missing.argmax()}, is missing, but that row's costs "
                "are worked out from it; fill it in, or drop the row"
            )
    return amounts


def check_not_inverted(
    matrices: Floats, formulas: Sequence[tuple[int, int, str]], amounts: Mapping[str, Floats]
) -> None:
    """Refuse a row on which it pays to mistake each of two classes for the other.

    `matrices` is rows x predicted x true, and each formula has its predicted and true class. One
    such mistake alone can be sound, as when a fraud is smaller than the price of checking it.
    """
    for predicted, true, text in formulas:
        others = np.arange(matrices.shape[1]) if predicted == true else np.array([predicted])
        pays = matrices[:, others, true] < matrices[:, true, true, None]
        if not pays.any():
            continue
        columns = parse_formula(text).columns
        is_inverted = (pays & (matrices[:, true, others] < matrices[:, others, others])).any(axis=1)
        is_negative = pays.any(axis=1) & np.any([amounts[name] < 0 for name in columns], axis=0)
        row = int((is_inverted if is_inverted.any() else is_negative).argmax())
        values = ", ".join(f"{shown(name)} is {amounts[name][row]:g}" for name in columns)
        fault = f"in row {row}, where {values}, the cost {shown(text)} makes"
        remedy = "give the amounts as they were before any scaling, or write max(0, ...)"
        if is_inverted.any():
            raise ValueError(
                f"{fault} mistakes both ways cheaper than the right answers, which would invert "
                f"the policy; {remedy}"
            )
        if is_negative.any():
            warn(f"{fault} a mistake cheaper than the right answer; {remedy}")
