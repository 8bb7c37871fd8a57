"""A SQL expression being written: its literals, its tests of columns and its named values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import listed, shown
from metacost_nb.export.parts import (
    as_binary,
    as_decimal,
    float32_stored,
    for_float32,
    inequalities,
)
from metacost_nb.export.sql.dialects import DIALECTS, HAS_FLOAT32, STANDARD, Dialect, is_in
from metacost_nb.model.model import Model
from metacost_nb.rules.conditions import IS_MISSING, IS_NOT_MISSING, NOT_IN, Condition
from metacost_nb.table.cells import MISSING_WORDS, is_whole

# SQLite evaluates a chain of at most 1,000 operators, and other engines have like limits.
MAX_TERMS = 600
# No engine takes more in reasonable time, so we stop before the text fills the memory.
MAX_LENGTH = 20_000_000
_MAX_ARGUMENTS = 250  # of GREATEST: SQL Server takes 254
_LARGEST_SHIFT = 62  # 2**62 is the largest power of two in a signed 64-bit integer
_LARGEST_INTEGER = 2**63 - 1

# The score of one candidate, from the inputs and from the candidate's own values.
Score = Callable[[Sequence[str], Sequence[str]], str]


class SqlSource:
    def __init__(self, model: Model, dialect: Dialect, table: Sequence[str]) -> None:
        """`table` has the parts of the name that qualifies each column, or none."""
        self.schema, self._dialect = model.schema, dialect
        self._unseen_is_missing = model.predictor.unseen_is_missing
        self._used = model.used_features
        if dialect.folds_case:
            _check_case(self.schema.names, self._used)
        parts = table if dialect.takes_schema else table[-1:]
        self._qualifier = "".join(self._identifier(part) + "." for part in parts)
        self.defined: dict[int, str] = {}  # the value of each feature that a rule list defines
        self._tables: list[str] = []  # of the WITH clause
        self._source = ""  # of the latest `named` values
        self._length = self._n_tables = 0
        # No name of ours may hide one of the user's.
        names, self._prefix = [name.casefold() for name in (*self.schema.names, *table)], "mc_"
        while any(name.startswith(self._prefix) for name in names):
            self._prefix += "_"
        self._truths = ("FALSE", "TRUE") if dialect.has_booleans else ("0", "1")
        if dialect.has_booleans and ("true" in names or "false" in names):
            self._truths = ("(1 = 0)", "(1 = 1)")  # SQLite would take TRUE for that column

    def finished(self, expression: str) -> str:
        if self._dialect is STANDARD and self._used and not self._qualifier:
            expression = f"CASE WHEN {self._fails_if_unnamed()} THEN NULL ELSE\n{expression} END"
        if not self._tables:
            return expression
        return "(WITH\n" + ",\n".join(self._tables) + f"\nVALUES ({expression}))"

    def _fails_if_unnamed(self) -> str:
        """A test that is never true. SQLite reads a quoted name as text if it has no such column,
        and an overflow is its only way to raise an error."""
        names, categories = self.schema.names, self.schema.categories
        tests = [
            f"WHEN CAST({self.column(j)} AS VARCHAR) = {self.literal(names[j])} THEN {-(2**63)}"
            for j in self._used
            if names[j] not in (categories[j] or ())
        ]
        cases = "\n  ".join([f"WHEN {HAS_FLOAT32} THEN 0", *tests])
        return (
            f"/* an integer overflow means that a column is absent */ ABS(CASE\n  {cases} END) < 0"
        )

    def literal(self, value: Any) -> str:
        if isinstance(value, str):
            return self._dialect.string(_checked(value))
        if isinstance(value, bool):
            return self._truths[value]
        if isinstance(value, int) and abs(value) > _LARGEST_INTEGER:
            raise refusal(f"{shown(value)} does not fit in SQL's 64-bit integers")
        return str(value) if isinstance(value, int) else self.number(value)

    def number(self, value: float) -> str:
        """An expression that is exactly this float64."""
        if is_whole(value := float(value)):
            return str(int(value))
        if self._dialect.fraction is not None:  # without an exponent, it would be a DECIMAL
            return self._dialect.fraction.format(repr(value) + "e0" * ("e" not in repr(value)))
        if decimal := as_decimal(value):
            return "(CAST({} AS DOUBLE PRECISION) / {})".format(*decimal)
        odd, exponent = as_binary(value)
        whole, rest = divmod(abs(exponent), _LARGEST_SHIFT)
        shifts = [_LARGEST_SHIFT] * whole + [rest]
        steps = "".join(f" {'/*'[exponent > 0]} {2**shift}" for shift in shifts)
        return f"(CAST({odd} AS DOUBLE PRECISION){steps})"

    def column(self, feature: int) -> str:
        return self._qualifier + self._identifier(self.schema.names[feature])

    def value(self, feature: int) -> str:
        """A number to compute with. A 32-bit float stands for the decimal that it prints as."""
        if feature in self.defined:
            return self.counted(self.as_double(self.defined[feature]))
        template = self._dialect.as_printed or self._dialect.as_number
        return self.counted(template.format(self.column(feature)))

    def as_double(self, value: str) -> str:
        return f"CAST({value} AS {self._dialect.double})"

    def apply(self, sign: str, left: str, right: str) -> str:
        """NULL if either value is, or if it divides by zero. One of them must be a float64."""
        if sign in ("min", "max"):
            low, high = (left, right) if sign == "min" else (right, left)
            cases = f"WHEN {left} <= {right} THEN {low} WHEN {left} > {right} THEN {high}"
            return self.counted(f"CASE {cases} END")
        return (
            self._dialect.quotient.format(left, right)
            if sign == "/"
            else f"({left} {sign} {right})"
        )

    def exp(self, value: str) -> str:
        return f"EXP({self.as_double(value)})"

    def pick(self, position: str, values: Floats) -> str:
        return indexed(position, list(map(self.number, values)))

    def meets(self, condition: Condition) -> str:
        """True if the condition holds; else false or NULL."""
        feature = condition.feature
        if condition.operator in (IS_MISSING, IS_NOT_MISSING):
            return (self.is_missing if condition.operator == IS_MISSING else self.is_known)(feature)
        if (known := self._categories(feature)) is not None:
            if condition.operator == NOT_IN and not self._unseen_is_missing:
                return f"{self.is_known(feature)} AND NOT {self.is_among(feature, condition.named)}"
            return self.is_among(feature, [m for m in condition.members if m < len(known)])
        value = self._as_number(feature)
        if condition.members:  # the class with most points
            return self.counted(is_in(value, list(map(str, condition.members))))
        tests = (
            f"{value} {sign} {self._by_type(feature, at, for_float32(sign, at))}"
            for sign, at in inequalities(condition)
        )
        return self.counted(" AND ".join(tests))

    def is_among(self, feature: int, members: Sequence[int]) -> str:
        known, column = self.schema.categories[feature] or (), self.column(feature)
        values: list[Any] = [known[member] for member in members]
        if not values:
            return "1 = 0"
        literals = [self.literal(value) for value in values]
        if all(isinstance(value, str) for value in values):
            return self.counted(self._dialect.is_text_in(column, literals))
        if self._has_fractions(values):
            column = self._as_number(feature)
            literals = [self._by_type(feature, value, float32_stored(value)) for value in values]
        return self.counted(is_in(column, literals))

    def is_known(self, feature: int) -> str:
        """True for a value that is not missing; else false or NULL."""
        known = self._categories(feature)
        if known is not None and self._unseen_is_missing:
            return self.is_among(feature, range(len(known)))
        return f"{self._null_if_blank(feature)} IS NOT NULL"

    def is_missing(self, feature: int) -> str:
        """True for a value that is missing; else false."""
        is_blank = f"{self._null_if_blank(feature)} IS NULL"
        if self._categories(feature) is not None and self._unseen_is_missing:
            return f"({is_blank} OR NOT {self.is_known(feature)})"
        return is_blank

    def hoisted(self, expression: str) -> str:
        """Move an expression to the WITH clause, since SQLite parses only so much nesting."""
        if self._dialect.naming != "with":
            return f"({expression})"
        name, (column,) = self._relation([[expression]])
        return f"(SELECT {column} FROM {name})"

    def argmax(
        self,
        inputs: Sequence[str],
        candidates: Sequence[Sequence[str]],
        score: Score,
        tolerance: float = 0.0,
    ) -> str:
        """The position of the first candidate whose score is within `tolerance` of the top.

        `inputs` are computed once for the row. With a WITH clause, the candidates are the rows of
        a table. Without one, each candidate's score gets a name, and a CASE compares them.
        """
        if self._dialect.naming == "with":
            return self._argmax_of_rows(inputs, candidates, score, tolerance)
        check_terms(len(candidates), "classes or prototypes")
        names = self.named(inputs)
        scores = self.named([score(names, own) for own in candidates])
        if tolerance:
            rests = (_greatest(scores[at + 1 :]) for at in range(len(scores) - 1))
            pairs = zip(scores, rests, strict=False)
            tests = [self.counted(f"{a} >= {b} - {self.number(tolerance)}") for a, b in pairs]
            best = f"CASE {whens(tests)} ELSE {len(tests)} END"
        else:
            best = f"CASE {_greatest(scores)} {whens(scores[:-1])} ELSE {len(scores) - 1} END"
        return self.selected(best, "INTEGER")

    def named(self, values: Sequence[str]) -> list[str]:
        """A name for each value, which may use the last names, until the result is `selected`.

        The source of the names is a table of one row, which DISTINCT keeps from being merged into
        the query that reads it; or an array that holds one array, and a name for that.
        """
        if not values:
            return []
        (table, names), source = self._new_table(len(values)), self._source
        if self._dialect.naming == "lambda":
            array = self._dialect.array.format(",\n".join(values))
            outer = (
                f"TRANSFORM({source} -> {array})" if source else self._dialect.array.format(array)
            )
            self._source = f"{outer}, {table}"
            return [f"CAST({table}[{at}] AS DOUBLE)" for at in range(len(names))]
        columns = ",\n".join(f"{value} AS {n}" for value, n in zip(values, names, strict=True))
        query = f"(SELECT DISTINCT {columns}{source and ' FROM ' + source})"
        self._source = f"{query} AS {table}"
        if self._dialect.naming == "with":
            self._source = table
            self._tables.append(f"{table} AS {query}")
        return names

    def selected(self, result: str, kind: str = "DOUBLE") -> str:
        source, self._source = self._source, ""
        if self._dialect.naming == "lambda":
            return f"CAST(GET(TRANSFORM({source} -> {result}), 0) AS {kind})"
        return f"(SELECT {result} FROM {source})"

    def _argmax_of_rows(
        self,
        inputs: Sequence[str],
        candidates: Sequence[Sequence[str]],
        score: Score,
        tolerance: float,
    ) -> str:
        # SQLite computes a later source again for each row of an earlier one, so inputs come first.
        row, names = self._relation([inputs]) if inputs else ("", [])
        rows, (position, *own) = self._relation([[str(at), *c] for at, c in enumerate(candidates)])
        table, (key, points, top) = self._new_table(3)
        self._tables.append(
            f"{table} ({key}, {points}) AS (SELECT {position}, {score(names, own)} "
            f"FROM {row and row + ' CROSS JOIN '}{rows})"
        )
        return (
            f"(SELECT MIN({key}) FROM (SELECT {key}, {points}, MAX({points}) OVER () AS {top} "
            f"FROM {table}) AS {table}_all WHERE {points} >= {top} - {self.number(tolerance)})"
        )

    def _relation(self, rows: Sequence[Sequence[str]]) -> tuple[str, list[str]]:
        """Add a table to the WITH clause. Give its name, and its columns' names."""
        name, columns = self._new_table(len(rows[0]))
        values = ",\n".join(f"({', '.join(row)})" for row in rows)
        self._tables.append(f"{name} ({', '.join(columns)}) AS (VALUES {values})")
        return name, columns

    def _new_table(self, n_columns: int) -> tuple[str, list[str]]:
        name = f"{self._prefix}{self._n_tables}"
        self._n_tables += 1
        return name, [f"{name}_{at}" for at in range(n_columns)]

    def _identifier(self, name: str) -> str:
        if "${" in name and self._dialect is DIALECTS["spark"]:
            raise refusal(f"Spark would put a setting's value into the name {shown(name)}")
        return self._dialect.identifier(_checked(name))

    def _as_number(self, feature: int) -> str:
        return self.defined.get(feature) or self._dialect.as_number.format(self.column(feature))

    def _categories(self, feature: int) -> Sequence[Any] | None:
        return None if feature in self.defined else self.schema.categories[feature]

    def _null_if_blank(self, feature: int) -> str:
        """A column of numbers may hold NaN, even if they are categories."""
        known = self._categories(feature)
        if known is None or {type(value) for value in known} in ({int}, {float}, {int, float}):
            return self._as_number(feature)
        column, blanks = self.column(feature), sorted(MISSING_WORDS.difference(known))
        if self._dialect.keeps_blanks:
            is_blank = self._dialect.is_text_in(column, list(map(self.literal, blanks)))
            return f"CASE WHEN NOT {is_blank} THEN {column} END"
        return column

    def _has_fractions(self, categories: Sequence[Any]) -> bool:
        """Whether they must be compared as floats, because a 32-bit column would round them."""
        return bool(self._dialect.is_float32) and any(isinstance(c, float) for c in categories)

    def _by_type(self, feature: int, value: float, if_float32: float) -> str:
        """A constant that is another for a column of 32-bit floats."""
        if self._dialect.is_float32 is None or if_float32 == value or feature in self.defined:
            return self.number(value)
        test = self._dialect.is_float32.format(self.column(feature))
        return f"CASE WHEN {test} THEN {self.number(if_float32)} ELSE {self.number(value)} END"

    def counted(self, text: str) -> str:
        self._length += len(text)
        if self._length > MAX_LENGTH:
            raise refusal(f"its tests need more than {MAX_LENGTH:,} characters")
        return text


def indexed(position: str, results: Sequence[str]) -> str:
    """`results[position]`."""
    if position.isdecimal():
        return results[int(position)]
    if list(results) == list(map(str, range(len(results)))):
        return position
    return f"CASE {position} {whens(map(str, range(len(results))), results)} END"


def check_terms(n_terms: int, what: str) -> None:
    if n_terms > MAX_TERMS:
        raise refusal(f"it has {n_terms:,} {what}, and the limit is {MAX_TERMS}")


def refusal(reason: str) -> ValueError:
    return ValueError(f"this model cannot be written as SQL: {reason}; use to_c or to_python")


def whens(tests: Iterable[str], results: Iterable[Any] | None = None) -> str:
    """The branches of a CASE. By default each gives its position."""
    pairs = zip(tests, count() if results is None else results, strict=False)
    return "\n".join(f"WHEN {test} THEN {result}" for test, result in pairs)


def _greatest(values: Sequence[str]) -> str:
    if len(values) > _MAX_ARGUMENTS:
        values = [*values[:_MAX_ARGUMENTS], _greatest(values[_MAX_ARGUMENTS:])]
    return values[0] if len(values) == 1 else f"GREATEST({', '.join(values)})"


def _check_case(names: Sequence[str], used: Sequence[int]) -> None:
    counts = Counter(name.lower() for name in names)
    for name in (names[at].lower() for at in used):
        if counts[name] > 1:
            twins = listed(other for other in names if other.lower() == name)
            raise ValueError(
                f"the columns {twins} differ only in case, which only the dialects 'postgresql' "
                "and 'snowflake' tell apart; rename one, and fit again"
            )


def _checked(text: str) -> str:
    if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in text):
        raise refusal(f"SQL text cannot hold the NUL or lone surrogate in {shown(text)}")
    return text
