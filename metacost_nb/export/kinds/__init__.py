"""How each kind of predictor is exported: one module each, named by its `kind`.

A module has these functions, and leaves out any that it cannot offer. Each finds a row's outcome
(see `Predictor.outcomes`), and may add what it needs to `out`.

    c(predictor, out: CSource)             a C expression in the encoded row `x`
    python(predictor, out: PythonSource)   a Python expression in the encoded row `x`
    sql(predictor, out: SqlSource, results)   a SQL expression for `results[outcome]`
    dot(predictor, out: Graph)             nothing; it draws the predictor
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

from metacost_nb.model.predictor import Predictor


def export_predictor(predictor: Predictor, language: str, *arguments: Any) -> Any:
    """Call the function for `language` in the module for the predictor's kind."""
    writer = getattr(import_module(f"{__name__}.{predictor.kind}"), language, None)
    if writer is None:
        raise ValueError(
            f"to_{language} cannot export a model of the kind {predictor.kind!r}; "
            "it takes a tree or rules, which distill can make from the same data"
        )
    return writer(predictor, *arguments)
