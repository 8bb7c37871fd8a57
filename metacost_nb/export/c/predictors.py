"""Each kind of predictor in C. A list of rules, which has more to it, is in rules.py.

They repeat the arithmetic of c45/descent.py, lvq/prototypes.py and ensemble/committee.py.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.c45.nodes import depth_first, depths_of
from metacost_nb.c45.tree import BLEND_TOLERANCE, Tree
from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import shown
from metacost_nb.ensemble.committee import Committee
from metacost_nb.export.c.binary64 import SIGN_BIT, as_probability, bits, function
from metacost_nb.export.c.rules import RulesC
from metacost_nb.export.c.source import CSource
from metacost_nb.export.c.steps import Program, Result, Target
from metacost_nb.lvq.prototypes import FARTHEST, Prototypes
from metacost_nb.rules.rule_list import RuleList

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

_NEAREST = """
/* The nearest prototype. An axis is a scaled number, or is 1 for one category and else 0. */
static int $self(const $input *x)
{
    $input distance[$n_points];
    volatile $input square; /* a fused multiply-add would round otherwise */
    int point, best = 0;
    for (point = 0; point < $n_points; point++) distance[point] = 0;
    for (int axis = 0; axis < $n_axes; axis++) {
        const $input value = x[$feature(axis)];
        const int n_categories = $n_categories($feature(axis));
        $input scaled = $fill(axis);
        if (n_categories) {
            if (!($is_no_category)) scaled = ($input)((int)value == $category(axis));
        } else if (value == value) {
            scaled = (value - $offset(axis)) / $span(axis);
            scaled = scaled > $farthest ? $farthest : scaled < -$farthest ? -$farthest : scaled;
        }
        for (point = 0; point < $n_points; point++) {
            const $input difference = scaled - $points(axis * $n_points + point);
            square = difference * difference;
            distance[point] += square;
        }
    }
    for (point = 1; point < $n_points; point++)
        if (distance[point] < distance[best]) best = point;
    return best;
}
"""

_NEEDS_ONE_ROUNDING = """
#if defined(FLT_EVAL_METHOD) && FLT_EVAL_METHOD == 2
#error "the x87 unit rounds twice: compile this model with -msse2 -mfpmath=sse"
#endif
"""

# Within these, no difference or sum of squares leaves float32.
_FLOAT32_SPANS = 1e-37, 1e37
_FLOAT32_COORDINATE = 1e15

_GRADE = """
static void $self(uint64_t *total, int outcome)
{
    for (int label = 0; label < $K; label++)
        total[label] = $add(total[label], $ballots(outcome * $K + label));
}
"""

_VOTE = f"""
/* The class with the largest total; of several, the first in order of preference. */
static int $self(const $input *x)
{{
    uint64_t total[$K];
    int at, best = $preference(0);
    (void)x;
    for (at = 0; at < $K; at++) total[at] = 0;
$votes
    for (at = 1; at < $K; at++)
        if ($add(total[best], total[$preference(at)] ^ {SIGN_BIT}) >> 63)
            best = $preference(at);
    return best;
}}
"""


def prediction(model: Any, out: CSource, results: Sequence[int]) -> str:
    """An expression in `x` for `results[outcome]`, with the outcome of `Predictor.outcomes`."""
    if isinstance(model, RuleList):
        return RulesC(model, out).first_match([results[label] for label in model.labels])
    if isinstance(model, Tree):
        return _TreeC(model, out).prediction(results)
    return out.indexed((_nearest if isinstance(model, Prototypes) else _vote)(model, out), results)


def probability(model: Any, out: CSource) -> str:
    """An expression in `x` and `position` for the probability of the class at that position."""
    if isinstance(model, RuleList):
        return RulesC(model, out).probability()
    if isinstance(model, Tree):
        return _TreeC(model, out).probability()
    if isinstance(model, Prototypes):
        return out.probability(model.estimates, _nearest(model, out))
    weight = out.values("weight", model.votes)
    members = [probability(member, out) for member in model.members]
    return "\n        + ".join(f"{weight}({at}) * ({own})" for at, own in enumerate(members))


class _TreeC:
    def __init__(self, tree: Tree, out: CSource) -> None:
        self._tree, self._out, self._nodes = tree, out, tree.nodes
        self._depth = int(depths_of(tree.nodes).max())
        self._blends = out.inputs.missing and len(tree.nodes) > 1

    def prediction(self, results: Sequence[int]) -> str:
        out, labels = self._out, self._nodes["label"]
        program, entries = self._program([results[label] for label in labels])
        out.thresholds |= program.thresholds
        if not self._blends:
            return program.call(entries[0])
        blend, shared = self._blend(self._tree.votes)
        out.stack_bytes = max(out.stack_bytes, _LEVEL_BYTES * self._depth + 8 * out.n_classes)
        name = out.define(
            "tree",
            _TREE,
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
            **shared,
            multiply=function(out, "multiply"),
            depth=self._depth,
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


def _nearest(model: Prototypes, out: CSource) -> str:
    axes = model.axes
    if model.size == 1 or len(axes) == 0:
        return "0"
    if out.inputs.dtype == "float32":
        _check_float32(model, out)
    else:
        out.define("guard", _NEEDS_ONE_ROUNDING)
    out.stack_bytes = max(out.stack_bytes, model.size * np.dtype(out.inputs.dtype).itemsize)
    name = out.define(
        "nearest",
        _NEAREST,
        **{name: out.values(name, axes[name]) for name in ("offset", "span", "fill")},
        n_points=model.size,
        n_axes=len(axes),
        farthest=int(FARTHEST),
        points=out.values("points", model.points.T),
        feature=out.integers("axis_feature", axes["feature"]),
        category=out.integers("axis_category", np.maximum(axes["category"], 0)),
        n_categories=out.integers("n_categories", [len(k or ()) for k in out.schema.categories]),
        is_no_category=out.is_no_category("value", "n_categories"),
    )
    return f"{name}(x)"


def _check_float32(model: Prototypes, out: CSource) -> None:
    axes, (least, most) = model.axes, _FLOAT32_SPANS
    is_beyond = (axes["span"] < least) | (np.maximum(axes["span"], abs(axes["offset"])) > most)
    is_beyond |= np.maximum(abs(model.points).max(axis=0), abs(axes["fill"])) > _FLOAT32_COORDINATE
    if is_beyond.any():
        name = out.schema.names[axes["feature"][is_beyond.argmax()]]
        raise ValueError(
            f"the scale of column {shown(name)} is beyond float32; use dtype='float64', "
            "or rescale the column and fit again"
        )


def _vote(model: Committee, out: CSource) -> str:
    lines, add = [], function(out, "add")
    for at, member in enumerate(model.members):
        labels = member.outcome_labels(out.n_classes)
        if model.ballots is None:
            label, weight = prediction(member, out, labels), model.votes[at]
            lines.append(f"at = {label}, total[at] = {add}(total[at], {bits(weight)});")
        else:
            outcome = prediction(member, out, range(len(labels)))
            ballots = out.binary64s("ballots", model.ballots[at])
            grade = out.define("grade", _GRADE, add=add, ballots=ballots)
            lines.append(f"{grade}(total, {outcome});")
    out.stack_bytes += 8 * out.n_classes
    preference = out.integers("preference", model.preference)
    votes = "\n".join(f"    {line}" for line in lines)
    return out.define("vote", _VOTE, add=add, preference=preference, votes=votes) + "(x)"
