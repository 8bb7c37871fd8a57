"""The fitted tree: its answers, and how it reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from metacost_nb.c45.conditions import branch_conditions, condition_text
from metacost_nb.c45.information import WEIGHT_TOLERANCE
from metacost_nb.c45.nodes import UNKNOWN, branch_of, parents_of
from metacost_nb.core.arrays import Array, Floats, Ints, read_only
from metacost_nb.core.batches import in_batches
from metacost_nb.core.jit import helper, kernel
from metacost_nb.core.predictor import Predictor
from metacost_nb.core.schema import Encoded, Schema
from metacost_nb.core.wording import bare, counted, shares, support

if TYPE_CHECKING:
    from metacost_nb.core.training import Sample, TrainingSet

# In a blend of leaves, a later class must lead by more than this.
BLEND_TOLERANCE = 1e-12
# Deeper lines give their depth as a number, or the text would grow with its square.
_DEEPEST_INDENT = 30
_TYPICAL_DEPTH = 10


class Tree(Predictor):
    """`counts` are the class weights that it learnt from, and they make its decisions.

    If those were not the real labels, `real_counts` gives the probabilities and the support.
    """

    nodes: Array
    routes: Array
    counts: Floats
    real_counts: Floats | None
    votes: Floats
    estimates: Floats

    def __init__(
        self, nodes: Array, routes: Array, counts: Floats, real_counts: Floats | None = None
    ) -> None:
        nodes, has_rows = nodes.copy(), counts.any(axis=1)
        nodes["weight"] = counts.sum(axis=1)
        slack = WEIGHT_TOLERANCE * np.minimum(nodes["weight"], 1.0)
        is_top = counts >= (counts.max(axis=1) - slack)[:, None]
        nodes["label"][has_rows] = is_top.argmax(axis=1)[has_rows]
        votes = counts.copy()
        votes[~has_rows, nodes["label"][~has_rows]] = 1.0
        estimates = votes = _normalised(votes)
        if real_counts is not None:
            source = np.where(real_counts.any(axis=1), np.arange(len(nodes)), parents_of(nodes))
            estimates = _normalised(real_counts[source])
        super().__init__(
            nodes=nodes,
            routes=routes,
            counts=counts,
            real_counts=real_counts,
            votes=votes,
            estimates=estimates,
        )

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.nodes["weight"][self.nodes["n_children"] == 0]))

    def answers(self) -> Ints:
        return np.unique(self.nodes["label"][self.nodes["n_children"] == 0]).astype(np.int64)

    def decide(self, data: Encoded, rows: Ints) -> Ints:
        stops, halted = self._descend(data.matrix, rows)
        labels: Ints = self.nodes["label"].astype(np.int64)[stops]
        if len(halted):
            blend = self._blend(self.votes, data.matrix, rows[halted], stops[halted])
            is_top = blend >= blend.max(axis=1, keepdims=True) - BLEND_TOLERANCE
            labels[halted] = is_top.argmax(axis=1)
        return labels

    def probabilities(self, data: Encoded, rows: Ints) -> Floats:
        stops, halted = self._descend(data.matrix, rows)
        result = self.estimates.take(stops, axis=0)
        if len(halted):
            result[halted] = self._blend(self.estimates, data.matrix, rows[halted], stops[halted])
        return result

    def recounted(self, training: TrainingSet, sample: Sample) -> Tree:
        real, walk = np.zeros(self.counts.shape), self._walk_space()
        arrays = self.nodes, self.routes, training.matrix, sample.labels, sample.weights
        for batch in in_batches(len(sample.rows), _TYPICAL_DEPTH):
            _spread(*arrays, sample.rows[batch], walk, real)
        return Tree(self.nodes, self.routes, self.counts, real)

    def describe(self, schema: Schema, classes: Sequence[Any]) -> list[str]:
        lines = [
            f"Tree of {counted(self.size, 'leaf', 'leaves')}. A row with a missing or unseen value "
            "takes every branch, in proportion to its rows,",
            "and gets the class with the largest blended share of the leaves' "
            + ("rows." if self.real_counts is None else "relabelled rows."),
        ]
        if len(self.nodes) == 1:
            return [*lines, f"  always {self._outcome(0, classes)}"]
        stack = [(0, -1, "")]
        while stack:
            at, depth, test = stack.pop()
            node = self.nodes[at]
            if at > 0:
                indent = "|  " * depth if depth <= _DEEPEST_INDENT else f"(depth {depth}) "
                outcome = "" if node["n_children"] else f" {self._outcome(at, classes)}"
                lines.append(f"  {indent}{test}:{outcome}")
            tests = [
                condition_text(c, schema) for c in branch_conditions(node, self.routes, schema)
            ]
            stack += reversed(
                [(node["first_child"] + b, depth + 1, t) for b, t in enumerate(tests)]
            )
        return lines

    def _outcome(self, at: int, classes: Sequence[Any]) -> str:
        real = self.counts if self.real_counts is None else self.real_counts
        text = support(real[at], classes)
        if self.real_counts is not None and self.counts[at].any():
            text += f"; relabelled {shares(self.counts[at], classes)}"
        return f"{bare(classes[self.nodes['label'][at]])}  [{text}]"

    def _descend(self, matrix: Floats, rows: Ints) -> tuple[Ints, Ints]:
        """The node where each row stops, and which rows a missing value halted above a leaf."""
        rows, stops = read_only(rows), np.empty(len(rows), np.int64)
        descend = _descend.sized(len(rows) * _TYPICAL_DEPTH)
        for batch in in_batches(len(rows), _TYPICAL_DEPTH):
            descend(self.nodes, self.routes, matrix, rows[batch], stops[batch])
        return stops, np.flatnonzero((self.nodes["n_children"] > 0)[stops])

    def _blend(self, values: Floats, matrix: Floats, rows: Ints, starts: Ints) -> Floats:
        result, walk = np.zeros((len(rows), values.shape[1])), self._walk_space()
        blend = _blend.sized(len(rows) * len(self.nodes))
        for at in in_batches(len(rows), len(self.nodes)):
            blend(self.nodes, self.routes, values, matrix, rows[at], starts[at], walk, result[at])
        return result

    def _walk_space(self) -> Array:
        return np.empty(len(self.nodes), [("node", np.int64), ("share", np.float64)])


def _normalised(counts: Floats) -> Floats:
    with np.errstate(under="ignore"):
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))


@kernel
def _descend(nodes: Array, routes: Array, matrix: Floats, rows: Ints, stops: Ints) -> None:
    for i in range(rows.size):
        values, at = matrix[rows[i]], np.uint64(0)
        while nodes[at]["n_children"] > 0:
            branch = branch_of(nodes[at], routes, values[np.uint64(nodes[at]["feature"])])
            if branch == UNKNOWN:
                break
            at = np.uint64(nodes[at]["first_child"] + branch)
        stops[i] = at


@helper
def _walk(nodes: Array, routes: Array, values: Floats, start: int, walk: Array) -> int:
    """List every node that a row reaches from `start`, with its share of the row."""
    walk[0]["node"], walk[0]["share"] = start, 1.0
    done, count = 0, 1
    while done < count:
        node, share = nodes[walk[done]["node"]], walk[done]["share"]
        done += 1
        if node["n_children"] == 0:
            continue
        branch = branch_of(node, routes, values[node["feature"]])
        if branch != UNKNOWN:
            walk[count]["node"], walk[count]["share"] = node["first_child"] + branch, share
            count += 1
            continue
        for child in range(node["first_child"], node["first_child"] + node["n_children"]):
            if nodes[child]["weight"] > 0.0:
                walk[count]["node"] = child
                walk[count]["share"] = share * (nodes[child]["weight"] / node["weight"])
                count += 1
    return count


@kernel
def _blend(
    nodes: Array,
    routes: Array,
    values: Floats,
    matrix: Floats,
    rows: Ints,
    starts: Ints,
    walk: Array,
    result: Floats,
) -> None:
    for i in range(rows.size):
        for step in range(_walk(nodes, routes, matrix[rows[i]], starts[i], walk)):
            at = walk[step]["node"]
            if nodes[at]["n_children"] == 0:
                for c in range(values.shape[1]):
                    result[i, c] += walk[step]["share"] * values[at, c]


@kernel
def _spread(
    nodes: Array,
    routes: Array,
    matrix: Floats,
    labels: Ints,
    weights: Floats,
    rows: Ints,
    walk: Array,
    counts: Floats,
) -> None:
    for i in range(rows.size):
        row = rows[i]
        for step in range(_walk(nodes, routes, matrix[row], np.int64(0), walk)):  # type: ignore[arg-type]
            counts[walk[step]["node"], labels[row]] += walk[step]["share"] * weights[row]
