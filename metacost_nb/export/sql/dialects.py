"""What differs between SQL engines, with their default settings."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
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


def _spark_string(text: str) -> str:
    """Spark would replace ${name} with a setting's value before it parses the query."""
    return _backslashed("'")(text).replace("${", "$\\{")


def is_in(column: str, literals: Sequence[str]) -> str:
    return (
        f"{column} = {literals[0]}"
        if len(literals) == 1
        else f"{column} IN ({', '.join(literals)})"
    )


def _tsql_is_in(column: str, literals: Sequence[str]) -> str:
    """Every collation ignores trailing spaces. That is right for a CHAR(n) column, which ISNULL
    shows by padding ''. In any other they count, so the text is compared again with a full stop."""
    text, exactly = f"CAST({column} AS NVARCHAR(MAX))", "COLLATE Latin1_General_100_BIN2"
    is_padded = f"DATALENGTH(ISNULL(NULLIF({column}, {column}), '')) > 0"
    is_same = is_in(f"({text} + N'.') {exactly}", [f"{literal} + N'.'" for literal in literals])
    return f"({is_in(f'{text} {exactly}', literals)} AND ({is_padded} OR {is_same}))"


class Dialect(NamedTuple):
    """In each template, {0} is a column or a literal."""

    # A column as float64, and NULL if it is NaN.
    as_number: str
    identifier: Callable[[str], str] = _doubled('"')
    string: Callable[[str], str] = _standard_string
    double: str = "DOUBLE"  # the name of float64
    # A float64 from its digits; None where the engine may read them as the float next to it.
    fraction: str | None = "{0}"
    # Whether a column holds 32-bit floats; None where the engine has no such type.
    is_float32: str | None = None
    # A column as the float64 that its printed digits stand for.
    as_printed: str = ""
    quotient: str = "({0} / NULLIF({1}, 0))"  # NULL where the divisor is 0
    # Whether a column's text has just the characters of one of the literals.
    is_text_in: Callable[[str, Sequence[str]], str] = is_in
    # Whether importing a CSV file leaves a blank or NA as text.
    keeps_blanks: bool = False
    has_booleans: bool = True
    folds_case: bool = True  # of quoted names
    # How a value that is used many times gets a name: see `SqlSource.named`.
    naming: Literal["with", "derived table", "lambda"] = "with"
    array: str = "[{0}]"
    # Whether a column may be written after its table's schema, and not only after its table.
    takes_schema: bool = True


# It is false on SQLite alone. MySQL and Spark, which would take "age" for text, cannot parse it.
HAS_FLOAT32 = "CAST(CAST(16777217 AS REAL) AS VARCHAR) <> '16777217.0'"
# SQLite casts text such as NA to 0, so a 0 must have been one before the cast.
_STANDARD_NUMBER = (
    "CASE WHEN {0} = CAST(0 AS DOUBLE PRECISION) THEN 0 "
    "ELSE NULLIF(NULLIF(CAST({0} AS DOUBLE PRECISION), 0), 'NaN') END"
)
_STANDARD_PRINTED = "CAST(CAST({0} AS VARCHAR) AS DOUBLE PRECISION)"

# Right on SQLite, PostgreSQL and DuckDB at once.
STANDARD = Dialect(
    as_number=_STANDARD_NUMBER,
    double="DOUBLE PRECISION",
    fraction=None,
    is_float32=f"{HAS_FLOAT32} AND {_STANDARD_PRINTED} <> CAST({{0}} AS DOUBLE PRECISION)",
    as_printed=f"CASE WHEN {HAS_FLOAT32} THEN NULLIF({_STANDARD_PRINTED}, 'NaN') "
    f"ELSE {_STANDARD_NUMBER} END",
)
DIALECTS = {
    "postgresql": Dialect(
        string=_postgresql_string,
        as_number="NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')",
        double="DOUBLE PRECISION",
        fraction="CAST({0} AS DOUBLE PRECISION)",
        is_float32="pg_typeof({0}) = CAST('real' AS regtype)",
        as_printed="NULLIF(CAST(CAST({0} AS TEXT) AS DOUBLE PRECISION), 'NaN')",
        folds_case=False,
    ),
    "duckdb": Dialect(
        as_number="NULLIF(CAST({0} AS DOUBLE), 'NaN')",
        is_float32="typeof({0}) = 'FLOAT'",
        as_printed="NULLIF(CAST(CAST({0} AS VARCHAR) AS DOUBLE), 'NaN')",
    ),
    # SQLite stores NaN as NULL. Text equals its own cast only if it is a number. A name in double
    # quotes would be read as a string if there were no such column.
    "sqlite": Dialect(
        identifier=_doubled("`"),
        as_number="CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) END",
        double="REAL",
        fraction=None,
        is_text_in=lambda column, literals: is_in(f"{column} COLLATE BINARY", literals),
        keeps_blanks=True,
    ),
    "spark": Dialect(
        identifier=_doubled("`"),
        string=_spark_string,
        as_number="NANVL(CAST({0} AS DOUBLE), NULL)",
        is_float32="typeof({0}) = 'float'",
        as_printed="NANVL(CAST(CAST({0} AS STRING) AS DOUBLE), NULL)",
        quotient="TRY_DIVIDE({0}, {1})",  # its NULLIF would copy the divisor
        naming="lambda",
        array="ARRAY({0})",
    ),
    # MySQL has no NaN, and no way to ask for a type. It prints six digits of a FLOAT and all the
    # digits of anything else, so a value that changes in printing is a FLOAT.
    "mysql": Dialect(
        identifier=_doubled("`"),
        string=_mysql_string,
        as_number="CAST({0} AS DOUBLE)",
        is_float32="CAST(CAST({0} AS CHAR) AS DOUBLE) <> CAST({0} AS DOUBLE)",
        as_printed="CASE WHEN CAST(CAST({0} AS CHAR) AS FLOAT) = {0} "
        "THEN CAST(CAST({0} AS CHAR) AS DOUBLE) ELSE CAST({0} AS DOUBLE) END",
        is_text_in=lambda c, texts: is_in(f"CAST(CONVERT({c} USING utf8mb4) AS BINARY)", texts),
        naming="derived table",
    ),
    "bigquery": Dialect(
        identifier=_backslashed("`"),
        string=_backslashed("'"),
        as_number="IF(IS_NAN(CAST({0} AS FLOAT64)), NULL, CAST({0} AS FLOAT64))",
        double="FLOAT64",
        naming="derived table",
        takes_schema=False,
    ),
    # Snowflake's REAL has 64 bits, and it takes few kinds of correlated subquery.
    "snowflake": Dialect(
        string=_backslashed("'"),
        as_number="NULLIF(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE))",
        fraction="CAST('{0}' AS DOUBLE)",
        folds_case=False,
        naming="lambda",
    ),
    # SQL Server has no NaN.
    "tsql": Dialect(
        identifier=_doubled("[", "]"),
        string=_tsql_string,
        as_number="CAST({0} AS FLOAT)",
        double="FLOAT",
        is_float32="SQL_VARIANT_PROPERTY({0}, 'BaseType') = 'real'",
        as_printed="CASE WHEN CAST(CAST({0} AS VARCHAR(40)) AS REAL) = {0} "
        "THEN CAST(CAST({0} AS VARCHAR(40)) AS FLOAT) ELSE CAST({0} AS FLOAT) END",
        is_text_in=_tsql_is_in,
        has_booleans=False,
        naming="derived table",
    ),
}
