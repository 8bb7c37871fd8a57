"""The fitted tree: its predictions, and its printed form."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from metacost_nb.c45.descent import blend, class_weights_by_node, descend
from metacost_nb.c45.measures import WEIGHT_TOLERANCE
from metacost_nb.c45.nodes import (
    NO_BRANCH,
    TreeArrays,
    branch_conditions,
    branch_of,
    depth_first,
    parents_of,
)
from metacost_nb.common.arrays import Array, Floats, Ints, copied
from metacost_nb.common.wording import class_counts_text, counted, name_text, support
from metacost_nb.model.predictor import Part, Predictor
from metacost_nb.rules.conditions import condition_text
from metacost_nb.table.schema import Encoded, Schema

if TYPE_CHECKING:
    from metacost_nb.table.training import Sample, TrainingSet

# In a blend of leaves, a later class must lead by more than this, so that rounding breaks no tie.
BLEND_TOLERANCE = 1e-12
# Deeper lines give their depth as a number, or the text would grow with its square.
_DEEPEST_INDENT = 30


class Tree(Predictor):
    """`counts` are the class weights that it learnt from, and they make its decisions.

    If those were not the real labels, `real_counts` gives the probabilities and the support.
    """

    kind = "tree"
    nodes: Array
    routes: Array
    counts: Floats
    real_counts: Floats | None
    votes: Floats  # nodes x classes: the shares of `counts`
    estimates: Floats  # nodes x classes: the probabilities

    def __init__(
        self, nodes: Array, routes: Array, counts: Floats, real_counts: Floats | None = None
    ) -> None:
        nodes, has_rows = copied(nodes), counts.any(axis=1)
        nodes["weight"] = _totals(counts)
        with np.errstate(under="ignore"):
            slack = WEIGHT_TOLERANCE * np.minimum(nodes["weight"], 1.0)
        is_top = counts >= (counts.max(axis=1) - slack)[:, None]
        nodes["label"][has_rows] = is_top.argmax(axis=1)[has_rows]
        votes = counts.copy()
        votes[~has_rows, nodes["label"][~has_rows]] = 1.0
        estimates = votes = _normalised(votes)
        if real_counts is not None:
            estimates = _normalised(real_counts[_nearest_with_rows(nodes, real_counts)])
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

    @property
    def n_conditions(self) -> int:
        """The branches of each split, less one."""
        return int(np.maximum(self.nodes["n_children"] - 1, 0).sum())

    def class_weights(self) -> Floats:
        return self._rows_at(0)

    def used_features(self) -> set[int]:
        return set(self.nodes["feature"][self.nodes["n_children"] > 0].tolist())

    def possible_classes(self) -> Ints:
        return np.unique(self.nodes["label"][self.nodes["n_children"] == 0]).astype(np.intp)

    def decide(self, data: Encoded, rows: Ints) -> Ints:
        stops, at_missing = descend(self.nodes, self.routes, data.matrix, rows)
        labels: Ints = self.nodes["label"].astype(np.intp).take(stops)
        if len(at_missing):
            blended = self._blend(self.votes, data.matrix, rows[at_missing], stops[at_missing])
            is_top = blended >= blended.max(axis=1, keepdims=True) - BLEND_TOLERANCE
            labels[at_missing] = is_top.argmax(axis=1)
        return labels

    def probabilities(self, data: Encoded, rows: Ints) -> Floats:
        table, lines = self.probability_table(data, rows)
        return table.take(lines, axis=0)

    def probability_table(self, data: Encoded, rows: Ints) -> tuple[Floats, Ints]:
        stops, at_missing = descend(self.nodes, self.routes, data.matrix, rows)
        if len(at_missing) == 0:
            return self.estimates, stops
        blended = self._blend(self.estimates, data.matrix, rows[at_missing], stops[at_missing])
        stops[at_missing] = len(self.estimates) + np.arange(len(at_missing))
        return np.concatenate([self.estimates, blended]), stops

    def _blend(self, values: Floats, matrix: Floats, rows: Ints, starts: Ints) -> Floats:
        return blend(TreeArrays(self.nodes, self.routes, values), matrix, rows, starts)

    def recounted(self, training: TrainingSet, sample: Sample) -> Tree:
        real = class_weights_by_node(self.nodes, self.routes, training.matrix, sample)
        return Tree(self.nodes, self.routes, self.counts, real)

    def parts(self, data: Encoded, row: int, schema: Schema) -> list[Part]:
        parts: list[Part] = []
        stack: list[tuple[int, tuple[str, ...], float]] = [(0, (), 1.0)]
        while stack:
            at, path, share = stack.pop()
            node = self.nodes[at]
            if node["n_children"] == 0:
                parts.append(Part("leaf", path, node["label"], self._rows_at(at), share))
                continue
            tests = branch_conditions(node, self.routes, schema)
            branch = branch_of(node, self.routes, data.matrix[row, node["feature"]])
            branches = range(len(tests)) if branch == NO_BRANCH else [branch]
            for b in reversed(branches):
                child, text = node["first_child"] + b, condition_text(tests[b], schema)
                if branch != NO_BRANCH:
                    stack.append((child, (*path, text), share))
                elif (weight := self.nodes["weight"][child].item()) > 0:
                    ratio = weight / node["weight"].item()
                    stack.append((child, (*path, f"perhaps {text}"), share * ratio))
        return parts

    def describe(self, schema: Schema, classes: Sequence[Any]) -> list[str]:
        lines = [
            f"Tree of {counted(self.size, 'leaf', 'leaves')}. A row with a missing or unseen value "
            "takes every branch, in proportion to its rows,",
            "and gets the class with the largest blended share of the leaves' "
            + ("rows." if self.real_counts is None else "relabelled rows."),
        ]
        if len(self.nodes) == 1:
            return [*lines, f"  always {self._outcome(0, classes)}"]
        tests: dict[int, tuple[int, str]] = {}  # the depth and the condition of each branch
        for at in depth_first(self.nodes):
            node, (depth, test) = self.nodes[at], tests.pop(at, (-1, ""))
            if at > 0:
                indent = "|  " * depth if depth <= _DEEPEST_INDENT else f"(depth {depth}) "
                outcome = "" if node["n_children"] else f" {self._outcome(at, classes)}"
                lines.append(f"  {indent}{test}:{outcome}")
            for b, condition in enumerate(branch_conditions(node, self.routes, schema)):
                tests[int(node["first_child"]) + b] = depth + 1, condition_text(condition, schema)
        return lines

    def evidence(self, at: int, classes: Sequence[Any]) -> list[str]:
        """A node's real rows in words, and then its relabelled ones if it has those."""
        texts = [support(self._rows_at(at), classes)]
        if self.real_counts is not None and self.counts[at].any():
            texts.append(f"relabelled {class_counts_text(self.counts[at], classes)}")
        return texts

    def ratios(self) -> list[float]:
        """Each node's share of its parent's rows."""
        weights = self.nodes["weight"].tolist()
        pairs = zip(weights, parents_of(self.nodes).tolist(), strict=True)
        return [weight and weight / weights[parent] for weight, parent in pairs]

    def routes_of(self, at: int) -> dict[int, int]:
        """The branch of each category that a node lists. The others take its last."""
        first, count = self.nodes["first_route"][at], self.nodes["n_routes"][at]
        return dict(self.routes[first : first + count].tolist())

    def _outcome(self, at: int, classes: Sequence[Any]) -> str:
        label = classes[self.nodes["label"][at]]
        return f"{name_text(label)}  [{'; '.join(self.evidence(at, classes))}]"

    def _rows_at(self, at: int) -> Floats:
        return np.asarray((self.counts if self.real_counts is None else self.real_counts)[at])


def _nearest_with_rows(nodes: Array, counts: Floats) -> Ints:
    """Each node itself if it has rows, else its nearest ancestor that has."""
    source = np.where(counts.any(axis=1), np.arange(len(nodes)), parents_of(nodes))
    while ((further := source[source]) != source).any():
        source = further
    return source


def _totals(counts: Floats) -> Floats:
    """Added from the left, as the model file defines them; `sum` picks an order of its own."""
    return np.cumsum(counts, axis=1)[:, -1]


def _normalised(counts: Floats) -> Floats:
    with np.errstate(under="ignore"):
        return np.asarray(counts / _totals(counts)[:, None])
