"""A model as one SQL expression."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from metacost_nb.common.checks import flag, listed, one_of, plain, shown
from metacost_nb.export.kinds import export_predictor
from metacost_nb.export.numbers import (
    as_binary,
    as_decimal,
    float32_stored,
    for_float32,
    inequalities,
)
from metacost_nb.export.sql_dialects import DIALECTS, STANDARD, Dialect
from metacost_nb.model.model import Model, require_exportable
from metacost_nb.rules.conditions import IS_MISSING, IS_NOT_MISSING, NOT_IN, Condition
from metacost_nb.table.cells import is_whole
from metacost_nb.table.labels import spelt_as

# SQLite evaluates a chain of at most 1,000 operators, and other engines have like limits.
MAX_TERMS = 600
# No engine takes more in reasonable time, so we stop before the text fills the memory.
MAX_LENGTH = 20_000_000
_MAX_ARGUMENTS = 250  # of GREATEST: SQL Server takes 254
_LARGEST_SHIFT = 62  # 2**62 is the largest power of two in a signed 64-bit integer
_LARGEST_INTEGER = 2**63 - 1

# The score of one candidate, from the inputs and from the candidate's own values.
Score = Callable[[Sequence[str], Sequence[str]], str]
_PART = r'"(?:[^"]|"")+"|[^.]+'


def to_sql(
    model: Model,
    *,
    table: str | None = None,
    dialect: str | None = None,
    rule_number: bool = False,
    probability_of: Any = None,
) -> str:
    """A SQL expression for the predicted class, over columns named as the features are.

    `dialect` is "postgresql", "duckdb", "sqlite", "mysql", "bigquery", "snowflake" or "tsql"; NULL
    and NaN are then missing. Without it the text is standard SQL, and only NULL is missing.
    `table` is an alias or a name such as "schema.table", to write before each column's.
    In place of the class, `rule_number=True` gives the deciding rule's number (0 for the default),
    and `probability_of` gives the probability of that class.
    """
    predictor, classes = require_exportable(model, "exported").predictor, model.classes.tolist()
    syntax = STANDARD if dialect is None else DIALECTS[one_of(dialect, "dialect", DIALECTS)]
    out = SqlSource(model, syntax, _parts_of(table))
    if flag(rule_number, "rule_number"):
        if probability_of is not None:
            raise ValueError("an expression gives rule_number or probability_of, not both")
        if predictor.kind != "rules":
            raise ValueError(f"only a rule list has rule numbers, not the kind {predictor.kind!r}")
        return export_predictor(predictor, "sql_rule", out)  # type: ignore[no-any-return]
    if probability_of is not None:
        [label] = spelt_as([plain(probability_of)], model.classes)
        if label not in classes:
            raise ValueError(f"probability_of must be one of {listed(classes)}, not {shown(label)}")
        position = classes.index(label)
        return out.finished(export_predictor(predictor, "sql_probability", out, position))
    results = [out.literal(classes[label]) for label in predictor.outcome_labels(len(classes))]
    return out.finished(export_predictor(predictor, "sql", out, results))


def _parts_of(table: str | None) -> list[str]:
    """A name cut at its dots. A part that has dots of its own is given in double quotes."""
    if table is not None and not isinstance(table, str):
        raise TypeError(f"table must be a name, not {shown(table)}")
    if table is None or "." not in table:
        return [] if table is None else [table]
    parts = re.findall(_PART, table)
    if ".".join(parts) != table:
        raise ValueError(f"table must be a name such as 'schema.table', not {shown(table)}")
    return [p[1:-1].replace('""', '"') if re.fullmatch('(?s)".+"', p) else p for p in parts]


class Relation(NamedTuple):
    """A table in the WITH clause."""

    name: str
    columns: list[str]


class SqlSource:
    def __init__(self, model: Model, dialect: Dialect, table: Sequence[str]) -> None:
        """`table` has the parts of the name that qualifies each column, or none."""
        self.schema, self._dialect = model.schema, dialect
        self._unseen_is_missing = model.predictor.unseen_is_missing
        parts = table if dialect.takes_schema else table[-1:]
        self._qualifier = "".join(dialect.identifier(_checked(part)) + "." for part in parts)
        self._definitions: list[str] = []
        self._length = self._n_tables = 0
        # No name of ours may hide one of the user's.
        names, self._prefix = [name.casefold() for name in (*self.schema.names, *table)], "mc_"
        while any(name.startswith(self._prefix) for name in names):
            self._prefix += "_"
        self._truths = ("FALSE", "TRUE") if dialect.has_booleans else ("0", "1")
        if dialect.has_booleans and ("true" in names or "false" in names):
            self._truths = ("(1 = 0)", "(1 = 1)")  # SQLite would take TRUE for that column

    def finished(self, expression: str) -> str:
        if not self._definitions:
            return expression
        return "(WITH\n" + ",\n".join(self._definitions) + f"\nVALUES ({expression}))"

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
        return self._qualifier + self._dialect.identifier(_checked(self.schema.names[feature]))

    def value(self, feature: int) -> str:
        """A number to compute with. A 32-bit float stands for the decimal that it prints as."""
        template = self._dialect.as_printed or self._dialect.as_number
        return self._counted(template.format(self.column(feature)))

    def meets(self, condition: Condition) -> str:
        """True if the condition holds; else false or NULL."""
        feature = condition.feature
        if condition.operator in (IS_MISSING, IS_NOT_MISSING):
            return (self.is_missing if condition.operator == IS_MISSING else self.is_known)(feature)
        if (known := self.schema.categories[feature]) is not None:
            if condition.operator == NOT_IN and not self._unseen_is_missing:
                return f"{self.is_known(feature)} AND NOT {self.is_among(feature, condition.named)}"
            return self.is_among(feature, [m for m in condition.members if m < len(known)])
        value = self._as_number(feature)
        tests = (
            f"{value} {sign} {self._by_type(feature, at, for_float32(sign, at))}"
            for sign, at in inequalities(condition)
        )
        return self._counted(" AND ".join(tests))

    def is_among(self, feature: int, members: Sequence[int]) -> str:
        known, column = self.schema.categories[feature] or (), self.column(feature)
        values: list[Any] = [known[member] for member in members]
        if not values:
            return "1 = 0"
        if all(isinstance(value, str) for value in values):
            column = self._dialect.exact_column.format(column)
            literals = [self._dialect.exact_literal.format(self.literal(v)) for v in values]
        elif self._has_fractions(values):
            column = self._as_number(feature)
            literals = [self._by_type(feature, value, float32_stored(value)) for value in values]
        else:
            literals = [self.literal(value) for value in values]
        test = f"= {literals[0]}" if len(values) == 1 else f"IN ({', '.join(literals)})"
        return self._counted(f"{column} {test}")

    def is_known(self, feature: int) -> str:
        """True for a value that is not missing; else false or NULL."""
        known = self.schema.categories[feature]
        if known is not None and self._unseen_is_missing:
            return self.is_among(feature, range(len(known)))
        return f"{self._null_if_blank(feature)} IS NOT NULL"

    def is_missing(self, feature: int) -> str:
        """True for a value that is missing; else false."""
        is_blank = f"{self._null_if_blank(feature)} IS NULL"
        if self.schema.categories[feature] is not None and self._unseen_is_missing:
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
        names, source = self._named(inputs, "")
        scores, source = self._named([score(names, own) for own in candidates], source)
        if tolerance:
            rests = (_greatest(scores[at + 1 :]) for at in range(len(scores) - 1))
            pairs = zip(scores, rests, strict=False)
            tests = [self._counted(f"{a} >= {b} - {self.number(tolerance)}") for a, b in pairs]
            best = f"CASE {_whens(tests)} ELSE {len(tests)} END"
        else:
            best = f"CASE {_greatest(scores)} {_whens(scores[:-1])} ELSE {len(scores) - 1} END"
        if self._dialect.naming == "lambda":
            return f"CAST(GET(TRANSFORM({source} -> {best}), 0) AS INTEGER)"
        return f"(SELECT {best} FROM {source})"

    def _named(self, values: Sequence[str], source: str) -> tuple[list[str], str]:
        """Names for values that are computed from a source, and the source that has those names.

        A source is a table of one row; or an array that holds one array, and a name for that.
        """
        if not values:
            return [], ""
        table, names = self._new_table(len(values))
        if self._dialect.naming == "lambda":
            array = "[" + ",\n".join(values) + "]"
            array = f"TRANSFORM({source} -> {array})" if source else f"[{array}]"
            items = [f"CAST({table}[{at}] AS DOUBLE)" for at in range(len(names))]
            return items, f"{array}, {table}"
        columns = ",\n".join(f"{value} AS {n}" for value, n in zip(values, names, strict=True))
        return names, f"(SELECT {columns}{source and ' FROM ' + source}) AS {table}"

    def _argmax_of_rows(
        self,
        inputs: Sequence[str],
        candidates: Sequence[Sequence[str]],
        score: Score,
        tolerance: float,
    ) -> str:
        # SQLite computes a later source again for each row of an earlier one, so inputs come first.
        sources = [self._relation([inputs])] if inputs else []
        names = sources[0].columns if inputs else []
        sources.append(self._relation([[str(at), *own] for at, own in enumerate(candidates)]))
        position, *own = sources[-1].columns
        table, (key, points, top) = self._new_table(3)
        self._definitions.append(
            f"{table} ({key}, {points}) AS (SELECT {position}, {score(names, own)} "
            f"FROM {' CROSS JOIN '.join(source.name for source in sources)})"
        )
        return (
            f"(SELECT MIN({key}) FROM (SELECT {key}, {points}, MAX({points}) OVER () AS {top} "
            f"FROM {table}) AS {table}_all WHERE {points} >= {top} - {self.number(tolerance)})"
        )

    def _relation(self, rows: Sequence[Sequence[str]]) -> Relation:
        name, columns = relation = self._new_table(len(rows[0]))
        values = ",\n".join(f"({', '.join(row)})" for row in rows)
        self._definitions.append(f"{name} ({', '.join(columns)}) AS (VALUES {values})")
        return relation

    def _new_table(self, n_columns: int) -> Relation:
        name = f"{self._prefix}{self._n_tables}"
        self._n_tables += 1
        return Relation(name, [f"{name}_{at}" for at in range(n_columns)])

    def _as_number(self, feature: int) -> str:
        return self._dialect.as_number.format(self.column(feature))

    def _null_if_blank(self, feature: int) -> str:
        """A column of numbers may hold NaN, even if they are categories."""
        known = self.schema.categories[feature]
        if known is None or {type(value) for value in known} in ({int}, {float}, {int, float}):
            return self._as_number(feature)
        return self.column(feature)

    def _has_fractions(self, categories: Sequence[Any]) -> bool:
        """Whether they must be compared as floats, because a 32-bit column would round them."""
        return bool(self._dialect.is_float32) and any(isinstance(c, float) for c in categories)

    def _by_type(self, feature: int, value: float, if_float32: float) -> str:
        """A constant that is another for a column of 32-bit floats."""
        if self._dialect.is_float32 is None or if_float32 == value:
            return self.number(value)
        test = self._dialect.is_float32.format(self.column(feature))
        return f"CASE WHEN {test} THEN {self.number(if_float32)} ELSE {self.number(value)} END"

    def _counted(self, text: str) -> str:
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
    whens = " ".join(f"WHEN {at} THEN {result}" for at, result in enumerate(results))
    return f"CASE {position} {whens} END"


def check_terms(count: int, what: str) -> None:
    if count > MAX_TERMS:
        raise refusal(f"it has {count:,} {what}, and the limit is {MAX_TERMS}")


def refusal(reason: str) -> ValueError:
    return ValueError(f"this model cannot be written as SQL: {reason}; use to_c or to_python")


def _whens(tests: Sequence[str]) -> str:
    return "\n".join(f"WHEN {test} THEN {at}" for at, test in enumerate(tests))


def _greatest(values: Sequence[str]) -> str:
    if len(values) > _MAX_ARGUMENTS:
        values = [*values[:_MAX_ARGUMENTS], _greatest(values[_MAX_ARGUMENTS:])]
    return values[0] if len(values) == 1 else f"GREATEST({', '.join(values)})"


def _checked(text: str) -> str:
    if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in text):
        raise refusal(f"SQL text cannot hold the NUL or lone surrogate in {shown(text)}")
    return text
