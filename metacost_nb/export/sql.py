"""A model as one SQL expression."""

from __future__ import annotations

from metacost_nb.common.checks import shown
from metacost_nb.export.kinds import export_predictor
from metacost_nb.export.sql_source import SqlSource
from metacost_nb.model.model import Model, require_exportable


def to_sql(model: Model, *, table: str | None = None) -> str:
    """A standard SQL expression for the label, over columns named as the features are.

    NULL is missing. `table` is a table's name or alias, to write before each column's.
    """
    predictor, k = require_exportable(model, "exported")._predictor, len(model.classes)
    if table is not None and not isinstance(table, str):
        raise TypeError(f"table must be a name, not {shown(table)}")
    out = SqlSource(model._schema, k, table)
    labels = [out.literal(label) for label in model.classes.tolist()]
    results = [labels[label] for label in predictor.outcome_labels(k)]
    return out.finished(export_predictor(predictor, "sql", out, results))
