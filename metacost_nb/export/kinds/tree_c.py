"""A tree as C: a branching program that finds the leaf, and a blend for rows that reach none."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from metacost_nb.c45.nodes import depths_of
from metacost_nb.c45.tree import BLEND_TOLERANCE, Tree
from metacost_nb.common.arrays import Floats
from metacost_nb.export.c_binary64 import SIGN_BIT, adder, as_probability, multiplier
from metacost_nb.export.c_source import CSource, c_literal
from metacost_nb.export.c_steps import Program, Result, Target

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


class TreeC:
    def __init__(self, tree: Tree, out: CSource) -> None:
        self._tree, self._out, self._nodes = tree, out, tree.nodes
        self._blends = out.inputs.missing and len(tree.nodes) > 1

    def prediction(self, results: Sequence[int]) -> str:
        out, labels = self._out, self._nodes["label"]
        program, entries = self._program([results[label] for label in labels])
        out.inputs.check_thresholds(program.thresholds)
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
            minus_tolerance=c_literal(np.float64(-BLEND_TOLERANCE).view(np.uint64)),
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
        program, nodes, order, stack = Program(self._out), self._nodes.tolist(), [], [0]
        while stack:  # depth first, so that a step is followed by its first branch
            order.append(at := stack.pop())
            stack += reversed(range(nodes[at][1], nodes[at][1] + nodes[at][2]))
        entries: list[Target] = [Result(int(result)) for result in results]
        for at in reversed(order):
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
            "add": adder(out),
        }
        shares, rows = self._by_leaf(values)
        name = out.define(
            "blend",
            _BLEND,
            0,
            **shared,
            multiply=multiplier(out),
            depth=self._depth(),
            first_child=out.integers("first_child", self._nodes["first_child"]),
            ratio=out.binary64s("ratio", self._tree.ratios()),
            shares=out.binary64s("shares", shares),
            shares_row=out.integers("shares_row", rows),
        )
        return name, shared

    def _by_leaf(self, values: Floats) -> tuple[Floats, list[int]]:
        """The leaves' distinct rows of `values`, and each node's position among them."""
        is_leaf, rows = self._nodes["n_children"] == 0, np.zeros(len(self._nodes), np.int64)
        distinct, inverse = np.unique(values[is_leaf], axis=0, return_inverse=True)
        rows[is_leaf] = inverse.ravel()
        return distinct, rows.tolist()

    def _depth(self) -> int:
        return int(depths_of(self._nodes).max())
