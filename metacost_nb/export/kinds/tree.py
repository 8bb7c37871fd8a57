"""A tree in each language.

A row with a missing value takes every branch, and gets the weighted mean of the leaves' class
shares (C4.5's fractional cases). c45/descent.py defines that blend, which each export repeats.
"""

from __future__ import annotations

from collections.abc import Sequence

from metacost_nb.c45.branches import branch_conditions
from metacost_nb.c45.tree import BLEND_TOLERANCE, Tree
from metacost_nb.common.wording import name_text
from metacost_nb.export.c_source import CSource
from metacost_nb.export.graph import Graph
from metacost_nb.export.kinds.tree_c import TreeC
from metacost_nb.export.kinds.tree_sql import TreeSql
from metacost_nb.export.python_source import PythonSource, literal
from metacost_nb.export.sql_source import SqlSource
from metacost_nb.rules.conditions import condition_text

_PYTHON = f'''
def _follow(nodes, x, at):
    """Down from a node, to a leaf or to a test of a missing value."""
    while nodes[at][1]:
        _, n_children, first_child, feature, test = nodes[at]
        value = x[feature]
        if value is None:
            break
        branch = test.get(value, n_children - 1) if isinstance(test, dict) else int(value > test)
        at = first_child + branch
    return at


def _tree(nodes, x, n_classes):
    """A node is (share of its parent, children, first child, feature, test); a leaf is
    (share of its parent, 0, class, shares of the classes). A missing value takes every branch."""
    at, forks = _follow(nodes, x, 0), []
    if not nodes[at][1]:
        return nodes[at][2]
    while True:
        _, n_children, first_child, below = nodes[at][:4]
        if n_children:
            forks.append([first_child, first_child + n_children, [0.0] * n_classes])
        while not n_children:
            child, end, sums = forks[-1]
            for label, share in below.items():
                sums[label] += nodes[child][0] * share
            forks[-1][0] += 1
            if child + 1 < end:
                break
            forks.pop()
            if not forks:
                least = max(sums) - {literal(BLEND_TOLERANCE)}
                return [share >= least for share in sums].index(True)
            below = dict(enumerate(sums))
        at = _follow(nodes, x, forks[-1][0])
'''


def c(tree: Tree, out: CSource, results: Sequence[int]) -> str:
    return TreeC(tree, out).prediction(results)


def c_probability(tree: Tree, out: CSource) -> str:
    return TreeC(tree, out).probability()


def python(tree: Tree, out: PythonSource) -> str:
    out.define(_PYTHON)
    rows: list[tuple[object, ...]] = []
    for at, (node, ratio) in enumerate(zip(tree.nodes.tolist(), tree.ratios(), strict=True)):
        feature, first_child, n_children, label, _, _, threshold, _ = node
        if n_children:
            rows.append((ratio, n_children, first_child, feature, tree.routes_of(at) or threshold))
        else:
            votes = {c: vote for c, vote in enumerate(tree.votes[at].tolist()) if vote}
            rows.append((ratio, 0, label, votes))
    return f"_tree({out.constant('NODES', rows)}, x, {out.n_classes})"


def sql(tree: Tree, out: SqlSource, results: Sequence[str]) -> str:
    if len(tree.nodes) == 1:
        return results[int(tree.nodes["label"][0])]
    return TreeSql(tree, out).prediction(results)


def sql_probability(tree: Tree, out: SqlSource, label: int) -> str:
    if len(tree.nodes) == 1:
        return out.number(tree.estimates[0, label])
    return TreeSql(tree, out).probability(label)


def dot(tree: Tree, out: Graph) -> None:
    out.note("A row with a missing or unseen value takes every branch, in proportion to its rows.")
    for at, node in enumerate(tree.nodes):
        if node["n_children"] == 0:
            lines = [name_text(out.classes[node["label"]]), *tree.evidence(at, out.classes)]
            out.prediction_box(f"node{at}", lines, node["label"])
            continue
        name = name_text(out.schema.names[node["feature"]])
        out.condition_box(f"node{at}", [name])
        for branch, condition in enumerate(branch_conditions(node, tree.routes, out.schema)):
            test = condition_text(condition, out.schema).removeprefix(f"{name} ")
            out.edge(f"node{at}", f"node{node['first_child'] + branch}", test)
