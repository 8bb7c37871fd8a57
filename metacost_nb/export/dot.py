"""A tree or a list of rules as a Graphviz drawing."""

from __future__ import annotations

from metacost_nb.export.graph import Graph
from metacost_nb.export.kinds import export_predictor
from metacost_nb.model.model import Model, require_exportable

_STYLE = (
    'graph [fontname="Helvetica", ordering="out"];',
    'node [fontname="Helvetica", shape="box"];',
    'edge [fontname="Helvetica"];',
)


def to_dot(model: Model) -> str:
    """Graphviz text for a tree or rules. Draw it with `dot -Tsvg`."""
    predictor = require_exportable(model, "exported")._predictor
    out = Graph(model._schema, model.classes.tolist())
    export_predictor(predictor, "dot", out)
    return "digraph model {\n" + "".join(f"  {line}\n" for line in (*_STYLE, *out.lines)) + "}\n"
