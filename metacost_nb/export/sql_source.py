"""A SQL expression being written: its literals, its tests, and the tables that it defines."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from metacost_nb.common.checks import shown
from metacost_nb.export.numbers import as_binary, as_decimal, is_whole
from metacost_nb.rules.conditions import Condition
from metacost_nb.table.schema import Schema

# SQLite evaluates a chain of at most 1,000 operators, and other engines have like limits.
MAX_TERMS = 600
# No engine takes more in reasonable time, so we stop before the text fills the memory.
MAX_LENGTH = 20_000_000
_LARGEST_SHIFT = 62  # 2**62 is the largest power of two in a signed 64-bit integer
_LARGEST_INTEGER = 2**63 - 1


class Relation(NamedTuple):
    """A table in the WITH clause."""

    name: str
    columns: list[str]


class SqlSource:
    def __init__(self, schema: Schema, n_classes: int, table: str | None) -> None:
        self.schema, self.n_classes = schema, n_classes
        self._qualifier = "" if table is None else _quoted(table, '"') + "."
        self._definitions: list[str] = []
        self._length = 0
        # No name of ours may hide one of the user's.
        names, self._prefix = [name.casefold() for name in (*schema.names, table or "")], "mc_"
        while any(name.startswith(self._prefix) for name in names):
            self._prefix += "_"
        # SQLite would take TRUE for a column of that name.
        is_taken = "true" in names or "false" in names
        self._truths = ("(1 = 0)", "(1 = 1)") if is_taken else ("FALSE", "TRUE")

    def finished(self, expression: str) -> str:
        if not self._definitions:
            return expression
        return "(WITH\n" + ",\n".join(self._definitions) + f"\nVALUES ({expression}))"

    def literal(self, value: Any) -> str:
        if isinstance(value, str):
            return _quoted(value, "'")
        if isinstance(value, bool):
            return self._truths[value]
        if isinstance(value, int) and abs(value) > _LARGEST_INTEGER:
            raise refusal(f"{shown(value)} does not fit in SQL's 64-bit integers")
        return str(value) if isinstance(value, int) else number(value)

    def column(self, feature: int) -> str:
        return self._qualifier + _quoted(self.schema.names[feature], '"')

    def value(self, feature: int) -> str:
        """As `predict` reads it, whatever the column's type."""
        return f"CAST({self.column(feature)} AS DOUBLE PRECISION)"

    def meets(self, condition: Condition) -> str:
        feature, low, high, members = condition[:4]
        if self.schema.categories[feature] is not None:
            return self.is_among(feature, members)
        bounds = [(sign, at) for sign, at in ((">", low), ("<=", high)) if math.isfinite(at)]
        tests = (f"{self.value(feature)} {sign} {number(at)}" for sign, at in bounds)
        return self._counted(" AND ".join(tests))

    def is_among(self, feature: int, members: Sequence[int]) -> str:
        known = self.schema.categories[feature] or ()
        values = ", ".join(self.literal(known[member]) for member in members)
        test = f"= {values}" if len(members) == 1 else f"IN ({values})"
        return self._counted(f"{self.column(feature)} {test}")

    def is_known(self, feature: int) -> str:
        """True for a value that is neither missing nor unseen; else false or NULL."""
        known = self.schema.categories[feature]
        if known is None:
            return f"{self.column(feature)} IS NOT NULL"
        return self.is_among(feature, range(len(known)))

    def relation(self, rows: Sequence[Sequence[str]]) -> Relation:
        name = f"{self._prefix}{len(self._definitions)}"
        columns = [f"{name}_{at}" for at in range(len(rows[0]))]
        values = ",\n".join(f"({', '.join(row)})" for row in rows)
        self._definitions.append(f"{name} ({', '.join(columns)}) AS (VALUES {values})")
        return Relation(name, columns)

    def hoisted(self, expression: str) -> str:
        """Move an expression to the WITH clause, since parsers take only so much nesting."""
        name, (column,) = self.relation([[expression]])
        return f"(SELECT {column} FROM {name})"

    def argmax(self, score: str, sources: Sequence[Relation], tolerance: float = 0.0) -> str:
        """The least key whose score is within `tolerance` of the top.

        The key is the first column of the last source. SQLite computes a later source again for
        each row of an earlier one, so one that reads the user's row should come first.
        """
        key, points, top = (self._prefix + name for name in ("key", "score", "top"))
        name = f"{self._prefix}{len(self._definitions)}"
        self._definitions.append(
            f"{name} ({key}, {points}) AS (SELECT {sources[-1].columns[0]}, {score} "
            f"FROM {' CROSS JOIN '.join(source.name for source in sources)})"
        )
        return (
            f"(SELECT MIN({key}) FROM (SELECT {key}, {points}, MAX({points}) OVER () AS {top} "
            f"FROM {name}) AS {name}_all WHERE {points} >= {top} - {number(tolerance)})"
        )

    def _counted(self, text: str) -> str:
        self._length += len(text)
        if self._length > MAX_LENGTH:
            raise refusal(f"its tests need more than {MAX_LENGTH:,} characters")
        return text


def indexed(position: str, results: Sequence[str]) -> str:
    """`results[position]`."""
    if list(results) == list(map(str, range(len(results)))):
        return position
    whens = " ".join(f"WHEN {at} THEN {result}" for at, result in enumerate(results))
    return f"CASE {position} {whens} END"


def number(value: float) -> str:
    """An expression that is exactly this float64; numbers.py says why it is no decimal."""
    if is_whole(value := float(value)):
        return str(int(value))
    if decimal := as_decimal(value):
        return "(CAST({} AS DOUBLE PRECISION) / {})".format(*decimal)
    odd, exponent = as_binary(value)
    whole, rest = divmod(abs(exponent), _LARGEST_SHIFT)
    steps = [f" {'/*'[exponent > 0]} {2**shift}" for shift in [_LARGEST_SHIFT] * whole + [rest]]
    return f"(CAST({odd} AS DOUBLE PRECISION){''.join(steps)})"


def check_terms(count: int, what: str) -> None:
    if count > MAX_TERMS:
        raise refusal(f"it has {count:,} {what}, and the limit is {MAX_TERMS}")


def refusal(reason: str) -> ValueError:
    return ValueError(f"this model cannot be written as SQL: {reason}; use to_c or to_python")


def _quoted(text: str, quote: str) -> str:
    if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in text):
        raise refusal(f"SQL text cannot hold the NUL or lone surrogate in {shown(text)}")
    return quote + text.replace(quote, quote * 2) + quote
