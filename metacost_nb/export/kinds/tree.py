"""A tree in each language.

A row with a missing value takes every branch, and gets the weighted mean of the leaves' class
shares (C4.5's fractional cases). c45/descent.py defines that blend, which each export repeats.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metacost_nb.c45.nodes import branch_conditions, depth_first, depths_of
from metacost_nb.c45.tree import BLEND_TOLERANCE, Tree
from metacost_nb.common.arrays import Floats
from metacost_nb.common.wording import name_text
from metacost_nb.export import pmml as pm
from metacost_nb.export.c_binary64 import SIGN_BIT, as_probability, bits, function
from metacost_nb.export.c_source import CSource
from metacost_nb.export.c_steps import Program, Result, Target
from metacost_nb.export.dot import Graph
from metacost_nb.export.python import PythonSource, literal
from metacost_nb.export.sql import SqlSource, check_terms, indexed, refusal
from metacost_nb.rules.conditions import Condition, condition_text
from metacost_nb.table.schema import Schema

# The deepest that SQLite and PMML are tested to take, alone and as a member of an ensemble.
MAX_DEPTH = 100
# SQLite before 3.46 parses little more than these; anything deeper moves to the WITH clause.
_NESTED_CASES = 6
_NESTED_SUMS = 14

_BLEND = """
/* One class's share of the leaves that a row reaches, each branch counting by its training rows. */
static uint64_t $self(const $input *x, int label)
{
    int child[$depth], end[$depth], top = -1, at = 0;
    uint64_t sum[$depth], below;
    child[0] = end[0] = 0, sum[0] = 0; /* never read, but a compiler cannot tell */
    for (;; at = child[top]) {
        at = $follow(x, $entry(at));
        if ($n_children(at)) {
            top++;
            child[top] = $first_child(at), end[top] = child[top] + $n_children(at), sum[top] = 0;
            continue;
        }
        for (below = $shares($shares_row(at) * $K + label);; top--) {
            if (top < 0) return below;
            below = sum[top] = $add(sum[top], $multiply($ratio(child[top]), below));
            if (++child[top] < end[top]) break;
        }
    }
}
"""

_TREE = f"""
static int $self(const $input *x)
{{
    uint64_t share[$K], most = 0;
    int label = $follow(x, $entry(0));
    if (!$n_children(label)) return $result($label(label));
    for (label = 0; label < $K; label++) {{
        share[label] = $blend(x, label);
        if (share[label] > most) most = share[label];
    }}
    most = $add(most, $minus_tolerance) ^ {SIGN_BIT};
    for (label = 0; label < $K - 1 && $add(share[label], most) >> 63; label++) {{}}
    return $result(label);
}}
"""
_LEVEL_BYTES = 12  # of stack in _BLEND, where an int has 16 bits

_PYTHON = f'''
def _tree(nodes, x, n_classes):
    """A node is (share of its parent, children, first child, feature, test); a leaf is
    (share of its parent, 0, class, shares of the classes). A missing value takes every branch."""
    reached, taken, shares = [0], {{}}, {{}}
    for at in reached:
        if nodes[at][1]:
            _, n, first, feature, test = nodes[at]
            value, taken[at] = x[feature], range(first, first + n)
            if value == value:
                branch = test.get(value, n - 1) if isinstance(test, dict) else int(value > test)
                taken[at] = [first + branch]
            reached.extend(taken[at])
    if len(reached) == len(taken) + 1:  # one leaf
        return nodes[reached[-1]][2]
    for at in reversed(reached):
        shares[at] = dict.fromkeys(range(n_classes), 0.0) if at in taken else nodes[at][3]
        for child in taken.get(at, ()):
            for label, share in shares[child].items():
                shares[at][label] += share * (nodes[child][0] if len(taken[at]) > 1 else 1)
    least = max(shares[0].values()) - {literal(BLEND_TOLERANCE)}
    return min(label for label, share in shares[0].items() if share >= least)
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


def pmml(tree: Tree, out: pm.PmmlSource) -> str:
    """PMML's own ways with a missing value differ from the blend, or evaluators do not follow them.
    So derived fields work the blend out, and the first nodes give its class where it is needed."""
    if (depth := depths_of(tree.nodes).max()) > MAX_DEPTH:
        raise pm.refusal(f"its tree is {depth:,} deep, and the limit is {MAX_DEPTH}")
    conditions, ratios, factors = _branches(tree, out.schema), tree.ratios(), {}
    for child, condition in conditions.items():
        name, known = out.fields[condition.feature], out.schema.categories[condition.feature]
        if known is None:
            [(sign, at)] = condition.comparisons
            holds = pm.call(pm.OPERATORS[sign], pm.field(name), out.number(at))
            taken = pm.call("if", holds, out.number(1), out.number(0))
        else:
            ones = (pm.tag("NormDiscrete", field=name, value=known[m]) for m in condition.members)
            taken = pm.call("sum", *ones)
        share = pm.call(
            "if", pm.call("isMissing", pm.field(name)), out.number(ratios[child]), taken
        )
        factors[child] = pm.field(out.derive(f"branch {child}", share))

    def blend(values: Floats, at: int = 0, stops: bool = False) -> str:
        """If a missing value `stops` the row, it gives 0."""
        if not (below := _children(tree, at)):
            return out.number(values[at])
        total = pm.call("sum", *(pm.call("*", factors[c], blend(values, c, stops)) for c in below))
        is_missing = pm.call("isMissing", pm.field(out.fields[tree.nodes["feature"][at]]))
        return pm.call("if", is_missing, out.number(0), total) if stops else total

    def node(at: int) -> str:
        test = out.meets([conditions[at]] if at else [])
        if below := _children(tree, at):
            return pm.tag("Node", test, *map(node, below))
        counts = (tree.counts if tree.real_counts is None else tree.real_counts)[at]
        return out.leaf(test, tree.nodes["label"][at], counts, tree.estimates[at])

    votes = out.named([blend(own) for own in tree.votes.T])
    best = out.derive("blended class", out.argmax(votes, BLEND_TOLERANCE))
    reached = out.derive("leaves reached", blend(np.ones(len(tree.nodes)), stops=True))
    blended = []
    for label, own in enumerate(np.eye(len(out.classes))):
        test = pm.joined("and", [pm.compare(reached, "equal", 0), pm.compare(best, "equal", label)])
        blended.append(out.leaf(test, label, own, own))
    shares = votes if tree.real_counts is None else list(map(blend, tree.estimates.T))
    return out.classifier([*blended, node(0)], shares)


def _children(tree: Tree, at: int) -> range:
    first, count = tree.nodes[["first_child", "n_children"]][at]
    return range(first, first + count)


def _branches(tree: Tree, schema: Schema) -> dict[int, Condition]:
    """The condition that leads to each node but the root."""
    return {
        child: condition
        for at, node in enumerate(tree.nodes)
        for child, condition in zip(
            _children(tree, at), branch_conditions(node, tree.routes, schema), strict=True
        )
    }


def dot(tree: Tree, out: Graph) -> None:
    out.note("A row with a missing or unseen value takes every branch, in proportion to its rows.")
    conditions = _branches(tree, out.schema)
    for at, node in enumerate(tree.nodes):
        if node["n_children"] == 0:
            lines = [name_text(out.classes[node["label"]]), *tree.evidence(at, out.classes)]
            out.prediction_box(f"node{at}", lines, node["label"])
            continue
        name = name_text(out.schema.names[node["feature"]])
        out.condition_box(f"node{at}", [name])
        for child in _children(tree, at):
            test = condition_text(conditions[child], out.schema).removeprefix(f"{name} ")
            out.edge(f"node{at}", f"node{child}", test)


class TreeC:
    def __init__(self, tree: Tree, out: CSource) -> None:
        self._tree, self._out, self._nodes = tree, out, tree.nodes
        self._blends = out.inputs.missing and len(tree.nodes) > 1

    def prediction(self, results: Sequence[int]) -> str:
        out, labels = self._out, self._nodes["label"]
        program, entries = self._program([results[label] for label in labels])
        out.thresholds |= program.thresholds
        if not self._blends:
            return program.call(entries[0])
        blend, shared = self._blend(self._tree.votes)
        out.stack_bytes = max(out.stack_bytes, _LEVEL_BYTES * self._depth() + 8 * out.n_classes)
        name = out.define(
            "tree",
            _TREE,
            0,
            **shared,
            blend=blend,
            label=out.integers("label", labels),
            result=out.integers("result", results),
            minus_tolerance=bits(-BLEND_TOLERANCE),
        )
        return f"{name}(x)"

    def probability(self) -> str:
        if self._blends:
            blend, _ = self._blend(self._tree.estimates)
            return as_probability(self._out, f"{blend}(x, position)")
        estimates, rows = self._by_leaf(self._tree.estimates)
        program, entries = self._program(rows)
        return self._out.probability(estimates, program.call(entries[0]))

    def _program(self, results: Sequence[int], stops: bool = False) -> tuple[Program, list[Target]]:
        """The program for each node's result, and where each node starts in it.

        A missing value gives -1, or if it `stops` the row, the result of the node that tests it.
        """
        program, nodes = Program(self._out), self._nodes.tolist()
        entries: list[Target] = [Result(int(result)) for result in results]
        for at in reversed(depth_first(self._nodes)):  # so a step is followed by its first branch
            feature, first_child, n_children, _, _, _, threshold, _ = nodes[at]
            below = entries[first_child : first_child + n_children]
            if not below:
                continue
            missing = entries[at] if stops else Result(-1)
            if self._blends and not stops:  # this one only shows which thresholds matter
                missing = below[0]
            known = self._out.schema.categories[feature]
            if known is None:
                entries[at] = program.by_threshold(feature, threshold, below[0], below[1], missing)
            else:
                routes = self._tree.routes_of(at)
                targets = [below[routes.get(code, -1)] for code in range(len(known))]
                entries[at] = program.by_category(feature, targets, missing)
        return program, entries

    def _blend(self, values: Floats) -> tuple[str, dict[str, str]]:
        """A function that blends the leaves' `values`, and the definitions that it shares."""
        out, (program, entries) = self._out, self._program(range(len(self._nodes)), stops=True)
        shared = {
            "follow": program.table(),
            "entry": out.integers("entry", list(map(program.position, entries))),
            "n_children": out.integers("n_children", self._nodes["n_children"]),
            "add": function(out, "add"),
        }
        shares, rows = self._by_leaf(values)
        name = out.define(
            "blend",
            _BLEND,
            0,
            **shared,
            multiply=function(out, "multiply"),
            depth=self._depth(),
            first_child=out.integers("first_child", self._nodes["first_child"]),
            ratio=out.binary64s("ratio", self._tree.ratios()),
            shares=out.binary64s("shares", shares),
            shares_row=out.integers("shares_row", rows),
        )
        return name, shared

    def _by_leaf(self, values: Floats) -> tuple[Floats, list[int]]:
        """The leaves' distinct rows of `values`, and each node's position among them."""
        is_leaf, rows = self._nodes["n_children"] == 0, np.zeros(len(self._nodes), np.intp)
        distinct, inverse = np.unique(values[is_leaf], axis=0, return_inverse=True)
        rows[is_leaf] = inverse.ravel()
        return distinct, rows.tolist()

    def _depth(self) -> int:
        return int(depths_of(self._nodes).max())


class _Piece(NamedTuple):
    """Part of an expression, and how many CASEs or brackets deep it is."""

    text: str
    nesting: int = 0


class TreeSql:
    def __init__(self, tree: Tree, out: SqlSource) -> None:
        self._tree, self._out, self._ratios = tree, out, tree.ratios()
        depths = depths_of(tree.nodes)
        if depths.max() > MAX_DEPTH:
            raise refusal(f"its tree is {depths.max():,} deep, and the limit is {MAX_DEPTH}")
        widest = np.zeros(depths.max() + 1, np.intp)
        np.maximum.at(widest, depths, tree.nodes["n_children"])
        check_terms(int(widest.sum()), "branches, counting the widest test at each depth")
        self._inner = np.flatnonzero(tree.nodes["n_children"])[::-1].tolist()
        self._leaves = np.flatnonzero(tree.nodes["n_children"] == 0).tolist()
        self._conditions = _branches(tree, out.schema)

    def prediction(self, results: Sequence[str]) -> str:
        by_node = [results[label] for label in self._tree.nodes["label"]]
        return f"COALESCE({self._leaf(by_node)},\n{self._blended(results)})"

    def probability(self, label: int) -> str:
        estimates = self._tree.estimates[:, label]
        by_node = list(map(self._out.number, estimates))
        return f"COALESCE({self._leaf(by_node)},\n{self._share(estimates)})"

    def _leaf(self, by_node: Sequence[str]) -> str:
        """NULL where a value is missing. The most nested branch carries on in its parent's CASE."""
        out = self._out
        tails = {at: _Piece(f"ELSE {by_node[at]}") for at in self._leaves}
        for at in self._inner:
            feature = self._tree.nodes["feature"][at]
            below = {child: tails.pop(child) for child in _children(self._tree, at)}
            last = below.pop(max(reversed(below), key=lambda child: below[child].nesting))
            nesting, lines = max(1, last.nesting), [f"WHEN {out.is_missing(feature)} THEN NULL"]
            for child, (tail, depth) in below.items():
                value = f"CASE {tail} END" if depth else by_node[child]
                if depth >= _NESTED_CASES:
                    value, depth = out.hoisted(value), 0
                lines.append(f"WHEN {out.meets(self._conditions[child])} THEN {value}")
                nesting = max(nesting, depth + 1)
            tails[at] = _Piece("\n".join([*lines, last.text]), nesting)
        return f"CASE {tails[0].text} END"

    def _blended(self, results: Sequence[str]) -> str:
        shares = list(map(self._share, self._tree.votes.T))
        if len(results) == 2:  # this needs no subquery, which not every engine allows
            test = f"{shares[0]}\n>= {shares[1]} - {self._out.number(BLEND_TOLERANCE)}"
            return f"CASE WHEN {test} THEN {results[0]} ELSE {results[1]} END"
        best = self._out.argmax([], [[s] for s in shares], lambda _, own: own[0], BLEND_TOLERANCE)
        return indexed(best, results)

    def _share(self, votes: Floats) -> str:
        """Multiplying by 1 and adding 0 are exact, so a known value needs no sum of its own."""
        sums = {at: _Piece(self._out.number(votes[at])) for at in self._leaves if votes[at]}
        for at in self._inner:
            below = {child: sums.pop(child) for child in _children(self._tree, at) if child in sums}
            if below:
                text = "\n+ ".join(self._term(child, piece.text) for child, piece in below.items())
                nesting = 1 + max(piece.nesting for piece in below.values())
                is_deep = nesting >= _NESTED_SUMS
                sums[at] = (
                    _Piece(self._out.hoisted(text)) if is_deep else _Piece(f"({text})", nesting)
                )
        return sums[0].text if sums else "0"

    def _term(self, child: int, share: str) -> str:
        out, condition = self._out, self._conditions[child]
        factor = (
            f"CASE WHEN {out.meets(condition)} THEN 1 WHEN {out.is_known(condition.feature)} "
            f"THEN 0 ELSE {out.number(self._ratios[child])} END"
        )
        return factor if share == "1" else f"{share} * {factor}"
