"""What differs between SQL engines, with their default settings."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Literal, NamedTuple


def _doubled(opening: str, closing: str = "") -> Callable[[str], str]:
    closing = closing or opening
    return lambda text: opening + text.replace(closing, closing * 2) + closing


def _backslashed(quote: str) -> Callable[[str], str]:
    escapes = str.maketrans({"\\": "\\\\", quote: "\\" + quote, "\n": "\\n", "\r": "\\r"})
    return lambda text: quote + text.translate(escapes) + quote


_standard_string = _doubled("'")


def _postgresql_string(text: str) -> str:
    """An E string means the same whatever `standard_conforming_strings` is."""
    return "E" * ("\\" in text) + _standard_string(text.replace("\\", "\\\\"))


def _mysql_string(text: str) -> str:
    """Neither form depends on the client's character set, or on NO_BACKSLASH_ESCAPES."""
    is_plain = text.isascii() and text.isprintable() and "\\" not in text
    return _standard_string(text) if is_plain else f"_utf8mb4 X'{text.encode().hex()}'"


def _tsql_string(text: str) -> str:
    """A backslash before a line break would be dropped with it, so the literal is cut there."""
    return " + ".join("N" + _standard_string(part) for part in re.split(r"(?<=\\)(?=[\r\n])", text))


class Dialect(NamedTuple):
    """The defaults are standard SQL, which both SQLite and PostgreSQL take.

    In each template, {0} is a column or a literal.
    """

    identifier: Callable[[str], str] = _doubled('"')
    string: Callable[[str], str] = _standard_string
    # A column as float64, and NULL if it is NaN.
    as_number: str = "CAST({0} AS DOUBLE PRECISION)"
    # A float64 from its digits; None where the engine may read them as the float next to it.
    fraction: str | None = None
    # Whether a column holds 32-bit floats; None where the engine has no such type.
    is_float32: str | None = None
    # A column as the float64 that its printed digits stand for.
    as_printed: str = ""
    # A column and a literal, such that text is equal only if its characters are.
    exact_column: str = "{0}"
    exact_literal: str = "{0}"
    has_booleans: bool = True
    # How a value that is used many times gets a name: see `SqlSource.argmax`.
    naming: Literal["with", "derived table", "lambda"] = "with"
    # Whether a column may be written after its table's schema, and not only after its table.
    takes_schema: bool = True


STANDARD = Dialect()
DIALECTS = {
    "postgresql": Dialect(
        string=_postgresql_string,
        as_number="NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')",
        fraction="CAST({0} AS DOUBLE PRECISION)",
        is_float32="pg_typeof({0}) = CAST('real' AS regtype)",
        as_printed="NULLIF(CAST(CAST({0} AS TEXT) AS DOUBLE PRECISION), 'NaN')",
    ),
    "duckdb": Dialect(
        as_number="NULLIF(CAST({0} AS DOUBLE), 'NaN')",
        fraction="{0}",
        is_float32="typeof({0}) = 'FLOAT'",
        as_printed="NULLIF(CAST(CAST({0} AS VARCHAR) AS DOUBLE), 'NaN')",
    ),
    # SQLite stores NaN as NULL, and an empty CSV field as ''. It would read a name in double
    # quotes as a string if there were no such column.
    "sqlite": Dialect(
        identifier=_doubled("`"),
        as_number="CAST(NULLIF({0}, '') AS REAL)",
        exact_column="{0} COLLATE BINARY",
    ),
    # MySQL has no NaN, and no way to ask for a type. It prints six digits of a FLOAT and all the
    # digits of anything else, so a value that changes in printing is a FLOAT.
    "mysql": Dialect(
        identifier=_doubled("`"),
        string=_mysql_string,
        as_number="CAST({0} AS DOUBLE)",
        fraction="{0}",
        is_float32="CAST(CAST({0} AS CHAR) AS DOUBLE) <> CAST({0} AS DOUBLE)",
        as_printed="CASE WHEN CAST(CAST({0} AS CHAR) AS FLOAT) = {0} "
        "THEN CAST(CAST({0} AS CHAR) AS DOUBLE) ELSE CAST({0} AS DOUBLE) END",
        exact_column="CAST(CONVERT({0} USING utf8mb4) AS BINARY)",
        naming="derived table",
    ),
    "bigquery": Dialect(
        identifier=_backslashed("`"),
        string=_backslashed("'"),
        as_number="IF(IS_NAN(CAST({0} AS FLOAT64)), NULL, CAST({0} AS FLOAT64))",
        fraction="{0}",
        naming="derived table",
        takes_schema=False,
    ),
    # Snowflake's REAL has 64 bits, and it takes few kinds of correlated subquery.
    "snowflake": Dialect(
        string=_backslashed("'"),
        as_number="NULLIF(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE))",
        fraction="CAST('{0}' AS DOUBLE)",
        naming="lambda",
    ),
    # SQL Server has no NaN. Every collation ignores trailing spaces, so a full stop is added.
    "tsql": Dialect(
        identifier=_doubled("[", "]"),
        string=_tsql_string,
        as_number="CAST({0} AS FLOAT)",
        fraction="{0}",
        is_float32="SQL_VARIANT_PROPERTY({0}, 'BaseType') = 'real'",
        as_printed="CASE WHEN CAST(CAST({0} AS VARCHAR(40)) AS REAL) = {0} "
        "THEN CAST(CAST({0} AS VARCHAR(40)) AS FLOAT) ELSE CAST({0} AS FLOAT) END",
        exact_column="(CAST({0} AS NVARCHAR(MAX)) + N'.') COLLATE Latin1_General_100_BIN2",
        exact_literal="{0} + N'.'",
        has_booleans=False,
        naming="derived table",
    ),
}
