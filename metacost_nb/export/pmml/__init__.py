"""A tree or a list of rules as a PMML 4.4 document."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

import numpy as np

from metacost_nb.c45.nodes import depths_of
from metacost_nb.c45.tree import BLEND_TOLERANCE, Tree
from metacost_nb.common.arrays import Floats
from metacost_nb.export.parts import MAX_DEPTH, branches, children, wrong_kind
from metacost_nb.export.pmml.rules import RulesPmml
from metacost_nb.export.pmml.source import (
    OPERATORS,
    PmmlSource,
    call,
    compare,
    field,
    joined,
    refusal,
    tag,
)
from metacost_nb.model.model import Model, require_exportable
from metacost_nb.rules.rule_list import RuleList


def to_pmml(model: Model, *, wanted: Any = None, codes: Mapping[str, str] | None = None) -> str:
    """PMML 4.4 for a tree or rules, with the outputs `prediction` and `probability(<class>)`.

    A list also gives the deciding `rule`. A scorecard gives its `points`, and `reason 1` to
    `reason 4`: the columns that lose most points towards the class `wanted`, which is by default
    the commoner one. `codes` maps columns to the wording of their reasons.
    """
    predictor, out = require_exportable(model, "exported").predictor, PmmlSource(model)
    if model.form != "scorecard" and (wanted is not None or codes is not None):
        raise ValueError(
            "wanted and codes are for reason codes, which only a scorecard has in PMML"
        )
    if isinstance(predictor, Tree):
        body = _tree(predictor, out)
    elif isinstance(predictor, RuleList):
        body = RulesPmml(predictor, out, wanted, codes).model_element()
    else:
        raise wrong_kind("to_pmml", predictor)
    header = tag("Header", tag("Application", name="metacost_nb"))
    root = ElementTree.fromstring(tag("PMML", header, out.data_dictionary(), body, version="4.4"))
    root.set("xmlns", "http://www.dmg.org/PMML-4_4")
    ElementTree.indent(root)
    return str(ElementTree.tostring(root, "us-ascii"), "ascii") + "\n"


def _tree(tree: Tree, out: PmmlSource) -> str:
    """PMML's own ways with a missing value differ from the blend, or evaluators do not follow them.
    So derived fields work the blend out, and the first nodes give its class where it is needed."""
    if (depth := depths_of(tree.nodes).max()) > MAX_DEPTH:
        raise refusal(f"its tree is {depth:,} deep, and the limit is {MAX_DEPTH}")
    conditions, ratios, factors = branches(tree, out.schema), tree.ratios(), {}
    for child, condition in conditions.items():
        name, known = out.fields[condition.feature], out.schema.categories[condition.feature]
        if known is None:
            [(sign, at)] = condition.comparisons
            holds = call(OPERATORS[sign], field(name), out.number(at))
            taken = call("if", holds, out.number(1), out.number(0))
        else:
            ones = (tag("NormDiscrete", field=name, value=known[m]) for m in condition.members)
            taken = call("sum", *ones)
        share = call("if", call("isMissing", field(name)), out.number(ratios[child]), taken)
        factors[child] = field(out.derive(f"branch {child}", share))

    def blend(values: Floats, at: int = 0, stops: bool = False) -> str:
        """If a missing value `stops` the row, it gives 0."""
        if not (below := children(tree, at)):
            return out.number(values[at])
        total = call("sum", *(call("*", factors[c], blend(values, c, stops)) for c in below))
        is_missing = call("isMissing", out.column(tree.nodes["feature"][at]))
        return call("if", is_missing, out.number(0), total) if stops else total

    def node(at: int) -> str:
        test = out.meets([conditions[at]] if at else [])
        if below := children(tree, at):
            return tag("Node", test, *map(node, below))
        counts = (tree.counts if tree.real_counts is None else tree.real_counts)[at]
        return out.leaf(test, tree.nodes["label"][at], counts, tree.estimates[at])

    votes = out.named([blend(own) for own in tree.votes.T])
    best = out.derive("blended class", out.argmax(votes, BLEND_TOLERANCE))
    reached = out.derive("leaves reached", blend(np.ones(len(tree.nodes)), stops=True))
    blended = []
    for label, own in enumerate(np.eye(len(out.classes))):
        test = joined("and", [compare(reached, "equal", 0), compare(best, "equal", label)])
        blended.append(out.leaf(test, label, own, own))
    shares = votes if tree.real_counts is None else list(map(blend, tree.estimates.T))
    return out.classifier([*blended, node(0)], shares)
