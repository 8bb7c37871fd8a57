"""A tree or a list of rules as a Graphviz drawing."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from metacost_nb.c45.tree import Tree
from metacost_nb.common.wording import name_text, support
from metacost_nb.export.parts import branches, children, wrong_kind
from metacost_nb.model.model import Model, require_exportable
from metacost_nb.rules.conditions import condition_text
from metacost_nb.rules.rule_list import RuleList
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


def to_dot(model: Model) -> str:
    """Graphviz text for a tree or rules. Draw it with `dot -Tsvg`."""
    predictor = require_exportable(model, "exported").predictor
    if isinstance(predictor, Tree):
        lines = _tree(predictor, model.schema, model.classes.tolist())
    elif isinstance(predictor, RuleList):
        lines = _rules(predictor, model.schema, model.classes.tolist())
    else:
        raise wrong_kind("to_dot", predictor)
    return "digraph model {\n" + "".join(f"  {line}\n" for line in (*_STYLE, *lines)) + "}\n"


def _tree(tree: Tree, schema: Schema, classes: Sequence[Any]) -> Iterator[str]:
    yield _note(
        "A row with a missing or unseen value takes every branch, in proportion to its rows."
    )
    conditions = branches(tree, schema)
    for at, node in enumerate(tree.nodes):
        if node["n_children"] == 0:
            lines = [name_text(classes[node["label"]]), *tree.evidence(at, classes)]
            yield _prediction(f"node{at}", lines, node["label"])
            continue
        name = name_text(schema.names[node["feature"]])
        yield f"node{at} [label={_label([name])}];"
        for child in children(tree, at):
            test = condition_text(conditions[child], schema).removeprefix(f"{name} ")
            yield _edge(f"node{at}", f"node{child}", test)


def _rules(model: RuleList, schema: Schema, classes: Sequence[Any]) -> Iterator[str]:
    wording = model.wording(schema, classes)
    boxes = [*(f"rule{at}" for at in range(model.size)), f"prediction{model.size}"]
    yield _note(model.summary(schema))
    if definitions := wording.definition_lines():
        text = _label(definitions, 2 * _WIDTH, line_end="\\l")
        yield f'definitions [label={text}, shape="note"];'
        yield _edge("definitions", boxes[0], "then")
    for at, label in enumerate(model.labels):
        lines = [name_text(classes[label]), support(model.counts[at], classes)]
        yield _prediction(f"prediction{at}", lines, label)
    for at, rule in enumerate(model.rules):
        tests = [wording.condition(condition) for condition in rule.conditions] or ["true"]
        text = _label([f"{at + 1}. if {tests[0]}", *(f"and {test}" for test in tests[1:])])
        yield f"{boxes[at]} [label={text}];"
        yield _edge(boxes[at], boxes[at + 1], "no")
        yield _edge(boxes[at], f"prediction{at}", "yes")
        yield f"{{rank=same; {boxes[at]}; prediction{at}}}"


def _note(text: str) -> str:
    return f'label={_label([text], 2 * _WIDTH)}; labelloc="t";'


def _prediction(name: str, lines: Sequence[str], label: int) -> str:
    fill = _FILLS[label % len(_FILLS)]
    return f'{name} [label={_label(lines)}, style="rounded,filled", fillcolor="{fill}"];'


def _edge(tail: str, head: str, text: str) -> str:
    return f"{tail} -> {head} [label={_label([f' {text} '])}];"


def _label(lines: Sequence[str], width: int = _WIDTH, line_end: str = "\\n") -> str:
    """Graphviz expands both backslash escapes and HTML entities in a label."""
    wrapped = [part for line in lines for part in textwrap.wrap(line, width)]
    if len(wrapped) > _MAX_LINES:
        wrapped[_MAX_LINES:] = [f"... and {len(wrapped) - _MAX_LINES:,} more lines"]
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "".join(line.translate(escapes) + line_end for line in wrapped) + '"'
