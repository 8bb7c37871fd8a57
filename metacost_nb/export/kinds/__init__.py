"""How each kind of predictor is exported: one module each, named by its `kind`.

A module has these functions, and leaves out any that it cannot offer. Each may add what it needs
to `out`. `outcome` is the row's (see `Predictor.outcomes`), and `x` is the encoded row.

    c(predictor, out: CSource, results)        a C expression in `x` for `results[outcome]`
    c_probability(predictor, out)              one in `x` and `position` for a class's probability
    python(predictor, out: PythonSource)       a Python expression in `x` for the outcome
    sql(predictor, out: SqlSource, results)    a SQL expression for `results[outcome]`
    sql_probability(predictor, out, label)     one for a class's probability
    pmml(predictor, out: PmmlSource)           its model element
    dot(predictor, out: Graph)                 nothing; it draws the predictor


A rule list also has `c_rule` and `sql_rule` for the rule's number, `c_total` and `sql_total` for
a scorecard's points, and `sql_reason`.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

from metacost_nb.model.predictor import Predictor


def export_predictor(predictor: Predictor, language: str, *arguments: Any) -> Any:
    """Call the function for `language` in the module for the predictor's kind."""
    writer = getattr(import_module(f"{__name__}.{predictor.kind}"), language, None)
    if writer is None:
        raise wrong_kind(f"to_{language}", predictor)
    return writer(predictor, *arguments)


def wrong_kind(export: str, predictor: Predictor) -> ValueError:
    return ValueError(
        f"{export} cannot export a model of the kind {predictor.kind!r}; "
        "it takes a tree or rules, which distill can make from the same data"
    )
