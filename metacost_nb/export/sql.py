"""A model as one SQL expression."""

from __future__ import annotations

import re
from typing import Any

from metacost_nb.common.checks import flag, listed, one_of, plain, shown
from metacost_nb.export.kinds import export_predictor
from metacost_nb.export.sql_dialects import DIALECTS, STANDARD
from metacost_nb.export.sql_source import SqlSource
from metacost_nb.model.model import Model, require_exportable
from metacost_nb.table.labels import spelt_as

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
    predictor, classes = require_exportable(model, "exported")._predictor, model.classes.tolist()
    syntax = STANDARD if dialect is None else DIALECTS[one_of(dialect, "dialect", DIALECTS)]
    out = SqlSource(model._schema, syntax, _parts_of(table))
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
