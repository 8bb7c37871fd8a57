"""A tree in each language.

A row with a missing value takes every branch, and gets the weighted mean of the leaves' class
shares (C4.5's fractional cases). c45/descent.py defines that blend, which each export repeats.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from metacost_nb.c45.branches import branch_conditions
from metacost_nb.c45.nodes import depths_of
from metacost_nb.c45.tree import BLEND_TOLERANCE, Tree
from metacost_nb.common.wording import name_text
from metacost_nb.export.c_source import CSource, index_type
from metacost_nb.export.graph import Graph
from metacost_nb.export.kinds.tree_sql import TreeSql
from metacost_nb.export.python_source import PythonSource, literal
from metacost_nb.export.sql_source import SqlSource
from metacost_nb.rules.conditions import condition_text

_C_FOLLOW = """
/* Down from a node, to a leaf or to a test of a missing value. */
static int32_t $self(const $real *x, int32_t at)
{
    while ($n_children[at]) {
        const $real value = x[$feature[at]];
        int32_t branch = $n_children[at] - 1;
        if (value != value) break;
        if ($n_categories[$feature[at]] == 0) branch = value > $threshold[at];
        else {
            const int32_t category = $code(value, $n_categories[$feature[at]]);
            int32_t low = $first_route[at], high = $first_route[at + 1];
            if (category < 0) break;
            while (low < high) {
                const int32_t middle = low + (high - low) / 2;
                if ($route[middle] == category) branch = $branch[middle];
                if ($route[middle] < category) low = middle + 1;
                else high = middle;
            }
        }
        at = $first_child[at] + branch;
    }
    return at;
}
"""

_C_BLEND = """
/* One class's share of the leaves below a node, each branch counting by its training rows. */
static double $self(const $real *x, int32_t at, int label)
{
    $index fork[$depth], child[$depth];
    double sum[$depth], below;
    volatile double term; /* a fused multiply-add would round otherwise */
    int32_t top = 0;
    fork[0] = ($index)at, child[0] = $first_child[at], sum[0] = 0.0;
    for (;;) {
        at = $follow(x, child[top]);
        if ($n_children[at]) {
            top++;
            fork[top] = ($index)at, child[top] = $first_child[at], sum[top] = 0.0;
            continue;
        }
        for (below = $votes[(int32_t)$votes_row[at] * $K + label];; top--) {
            term = $ratio[child[top]++] * below;
            below = sum[top] += term;
            if (child[top] - $first_child[fork[top]] < $n_children[fork[top]]) break;
            if (top == 0) return below;
        }
    }
}
"""

_C_TREE = """
static int $self(const $real *x)
{
    const int32_t at = $follow(x, 0);
    double share[$K], most = 0.0;
    int label;
    if (!$n_children[at]) return $label[at];
    for (label = 0; label < $K; label++) {
        share[label] = $blend(x, at, label);
        if (share[label] > most) most = share[label];
    }
    most -= $tolerance[0];
    for (label = 0; label < $K - 1 && share[label] < most; label++) {}
    return label;
}
"""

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


def c(tree: Tree, out: CSource) -> str:
    nodes = tree.nodes
    if len(nodes) == 1:
        return str(nodes["label"][0])
    routes = [tree.routes_of(at) for at in range(len(nodes))]
    shape = {name: out.integers(name, nodes[name]) for name in ("n_children", "first_child")}
    follow = out.function(
        "follow",
        _C_FOLLOW,
        **shape,
        feature=out.integers("feature", nodes["feature"]),
        threshold=out.thresholds("threshold", nodes["threshold"]),
        n_categories=out.integers("n_categories", [len(k or ()) for k in out.schema.categories]),
        first_route=out.integers("first_route", np.cumsum([0, *map(len, routes)])),
        route=out.integers("route", [category for own in routes for category in own]),
        branch=out.integers("branch", [branch for own in routes for branch in own.values()]),
        code=out.category_of(),
    )
    is_leaf, votes_row = nodes["n_children"] == 0, np.zeros(len(nodes), np.int64)
    votes, inverse = np.unique(tree.votes[is_leaf], axis=0, return_inverse=True)
    votes_row[is_leaf] = inverse.ravel()
    blend = out.function(
        "blend",
        _C_BLEND,
        **shape,
        follow=follow,
        index=index_type(len(nodes)),
        depth=depths_of(nodes).max() + 1,
        ratio=out.doubles("ratio", tree.ratios()),
        votes=out.doubles("votes", votes),
        votes_row=out.integers("votes_row", votes_row),
    )
    tables = {
        "label": out.integers("label", nodes["label"]),
        "tolerance": out.doubles("tolerance", [BLEND_TOLERANCE]),
    }
    return out.function("tree", _C_TREE, follow=follow, blend=blend, **shape, **tables) + "(x)"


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
