"""A model as one SQL expression."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from metacost_nb.common.checks import flag, one_of, shown, whole_number
from metacost_nb.export.parts import class_position
from metacost_nb.export.sql.dialects import DIALECTS, STANDARD
from metacost_nb.export.sql.predictors import prediction, probability
from metacost_nb.export.sql.rules import RulesSql
from metacost_nb.export.sql.source import SqlSource
from metacost_nb.model.model import Model, require_exportable
from metacost_nb.rules.reasons import reason_plan
from metacost_nb.rules.rule_list import RuleList, rule_list_of

_PART = r'"(?:[^"]|"")+"|[^.]+'


def to_sql(
    model: Model,
    *,
    table: str | None = None,
    dialect: str | None = None,
    rule_number: bool = False,
    probability_of: Any = None,
    points: bool = False,
    points_of: Any = None,
    reason: int | None = None,
    wanted: Any = None,
    codes: Mapping[str, str] | None = None,
) -> str:
    """A SQL expression for the predicted class, over columns named as the features are.

    `dialect` is "postgresql", "duckdb", "sqlite", "mysql", "spark", "bigquery", "snowflake" or
    "tsql". Without it the text suits the first three. NULL and NaN are missing.
    `table` is an alias or a name such as "schema.table", to write before each column's.
    In place of the class, `rule_number=True` gives the deciding rule's number (0 for the default),
    `probability_of` the probability of that class, and `points=True` a scorecard's total; or if
    each class has its own, `points_of` gives that class's. `reason=1` gives the first of
    `reasons(model, X, wanted, codes)`, 2 the second, and so on; NULL where there is none.
    """
    predictor, classes = require_exportable(model, "exported").predictor, model.classes.tolist()
    syntax = STANDARD if dialect is None else DIALECTS[one_of(dialect, "dialect", DIALECTS)]
    out = SqlSource(model, syntax, _parts_of(table))
    asked = {
        "rule_number": flag(rule_number, "rule_number"),
        "probability_of": probability_of is not None,
        "points": flag(points, "points"),
        "points_of": points_of is not None,
        "reason": reason is not None,
    }
    if len(given := [name for name in asked if asked[name]]) > 1:
        raise ValueError(f"an expression gives {given[0]} or {given[1]}, not both")
    if (reason is None) != (wanted is None) or (codes is not None and reason is None):
        raise ValueError(
            "reason and wanted go together, as in reason=1, wanted='good', with any codes"
        )
    if not given:
        results = [out.literal(classes[label]) for label in predictor.outcome_labels(len(classes))]
        return out.finished(prediction(predictor, out, results))
    if probability_of is not None:
        position = class_position(model, probability_of, "probability_of")
        return out.finished(probability(predictor, out, position))
    if reason is not None:
        plan, rank = reason_plan(model, wanted, codes), whole_number(reason, "reason")
        return out.finished(
            RulesSql(rule_list_of(model, "it has no reasons"), out).reason(plan, rank)
        )
    if rule_number:
        if not isinstance(predictor, RuleList):
            raise ValueError(f"only a rule list has rule numbers, not the kind {predictor.kind!r}")
        return out.finished(RulesSql(predictor, out).rule_number())
    if not isinstance(predictor, RuleList) or (card := predictor.scorecard) is None:
        raise ValueError("this model has no scorecard, and so no points")
    if card.is_by_class == points:
        right = "points for each class: pass points_of" if points else "one total: pass points=True"
        raise ValueError(f"this scorecard has {right}")
    position = 0 if points else class_position(model, points_of, "points_of")
    return out.finished(RulesSql(predictor, out).totals[position])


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
