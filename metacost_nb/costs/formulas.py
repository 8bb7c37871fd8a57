"""Costs that are formulas of the row, such as "0.6 * Amount". The text is parsed, never run."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import listed, real_number, shown
from metacost_nb.common.tokens import UNSIGNED_NUMBER, Tokens
from metacost_nb.table.cells import Cells
from metacost_nb.table.schema import Schema, column_name
from metacost_nb.table.tables import Table

# Far more than a person writes, and few enough brackets for a recursive parser.
MAX_LENGTH, MAX_BRACKETS = 2000, 100

_WORD = rf"{UNSIGNED_NUMBER}|[^\W\d][\w.]*"
# In min(Amount, 2,500) the last comma would silently part two values.
_THOUSANDS = re.compile(r"[(,]\s*[1-9][0-9]{0,2},[0-9]{3}(?![0-9])|,0[0-9]")
_OPERATIONS = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "min": np.minimum,
    "max": np.maximum,
}

# A number, a column's name, or an operation on the two values before it.
Step = float | str | np.ufunc


class Formula(NamedTuple):
    """`steps` are in postfix order."""

    text: str
    steps: tuple[Step, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step for step in self.steps if isinstance(step, str)))

    def values(self, amounts: Mapping[str, Floats]) -> Floats:
        """Its value in each row, given its columns by name."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, np.ufunc):
                    stack[-2:] = [step(*stack[-2:])]
                else:
                    stack.append(amounts[step] if isinstance(step, str) else step)
        result = np.asarray(stack[0])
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


def parse_formula(text: str) -> Formula:
    """Numbers and columns, joined by + - * /, brackets, min and max."""
    try:
        if len(text) > MAX_LENGTH or text.count("(") > MAX_BRACKETS:
            raise ValueError(f"it has over {MAX_LENGTH:,} characters or {MAX_BRACKETS} brackets")
        if _THOUSANDS.search(text):
            raise ValueError("write numbers without commas, and a space after any other comma")
        tokens = Tokens(text, _WORD)
        steps = _sum(tokens)
        if tokens.peek().kind != "end":
            hint = " (put a name with spaces or signs in quotes)"
            raise tokens.unexpected("+, -, * or /" + hint * (tokens.peek().kind == "word"))
    except ValueError as error:
        raise ValueError(f"{shown(text)} is not a number or a formula: {error}") from None
    return Formula(re.sub(r"\s*[\r\n]\s*", " ", text).strip(), tuple(steps))


def _sum(tokens: Tokens) -> list[Step]:
    steps = _product(tokens)
    while sign := tokens.accept("+", "-"):
        steps += [*_product(tokens), _OPERATIONS[sign]]
    return steps


def _product(tokens: Tokens) -> list[Step]:
    steps = _signed(tokens)
    while sign := tokens.accept("*", "/"):
        steps += [*_signed(tokens), _OPERATIONS[sign]]
    return steps


def _signed(tokens: Tokens) -> list[Step]:
    is_negative = False
    while sign := tokens.accept("+", "-"):
        is_negative ^= sign == "-"
    return [0.0, *_operand(tokens), np.subtract] if is_negative else _operand(tokens)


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
        return [token.text]
    if (function := token.source.lower()) not in ("min", "max"):
        raise ValueError(f"the only functions are min and max, not {shown(token.source)}")
    steps = _sum(tokens)
    tokens.expect(",", f"a comma, since {function} takes two values or more")
    steps += [*_sum(tokens), _OPERATIONS[function]]
    while tokens.accept(","):
        steps += [*_sum(tokens), _OPERATIONS[function]]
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
