"""A tree or a list of rules as a Graphviz drawing."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Any

from metacost_nb.export.kinds import export_predictor
from metacost_nb.model.model import Model, require_exportable
from metacost_nb.table.schema import Schema

# Light enough for black text. They repeat, so a box always names its class too.
_FILLS = ("#fdd9b5", "#c6e2f5", "#cdebc5", "#f5cfe3", "#fff3b0", "#d9d2f0", "#c4ece6", "#e3d5c3")
_WIDTH = 48  # characters in a line of a label: most conditions fit on one
# Graphviz cannot read or lay out a label of any length.
_MAX_LINES = 160
_STYLE = (
    'graph [fontname="Helvetica", ordering="out"];',
    'node [fontname="Helvetica", shape="box"];',
    'edge [fontname="Helvetica"];',
)


class Graph:
    def __init__(self, schema: Schema, classes: Sequence[Any]) -> None:
        self.schema, self.classes = schema, classes
        self.lines: list[str] = []

    def note(self, text: str) -> None:
        self.lines.append(f'label={_label([text], 2 * _WIDTH)}; labelloc="t";')

    def condition_box(self, name: str, lines: Sequence[str]) -> None:
        self.lines.append(f"{name} [label={_label(lines)}];")

    def definition_box(self, name: str, lines: Sequence[str]) -> None:
        label = _label(lines, 2 * _WIDTH, line_end="\\l")
        self.lines.append(f'{name} [label={label}, shape="note"];')

    def prediction_box(self, name: str, lines: Sequence[str], label: int) -> None:
        fill = _FILLS[label % len(_FILLS)]
        style = f'style="rounded,filled", fillcolor="{fill}"'
        self.lines.append(f"{name} [label={_label(lines)}, {style}];")

    def edge(self, tail: str, head: str, text: str) -> None:
        self.lines.append(f"{tail} -> {head} [label={_label([f' {text} '])}];")

    def side_by_side(self, *names: str) -> None:
        self.lines.append(f"{{rank=same; {'; '.join(names)}}}")


def _label(lines: Sequence[str], width: int = _WIDTH, line_end: str = "\\n") -> str:
    """Graphviz expands both backslash escapes and HTML entities in a label."""
    wrapped = [part for line in lines for part in textwrap.wrap(line, width)]
    if len(wrapped) > _MAX_LINES:
        wrapped[_MAX_LINES:] = [f"... and {len(wrapped) - _MAX_LINES:,} more lines"]
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "".join(line.translate(escapes) + line_end for line in wrapped) + '"'


def to_dot(model: Model) -> str:
    """Graphviz text for a tree or rules. Draw it with `dot -Tsvg`."""
    predictor = require_exportable(model, "exported").predictor
    out = Graph(model.schema, model.classes.tolist())
    export_predictor(predictor, "dot", out)
    return "digraph model {\n" + "".join(f"  {line}\n" for line in (*_STYLE, *out.lines)) + "}\n"
