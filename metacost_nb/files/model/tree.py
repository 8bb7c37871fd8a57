"""A tree in a model file: a flat list of numbered nodes, so that depth costs no nesting."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.c45.nodes import NODE, ROUTE, parents_of
from metacost_nb.c45.tree import Tree
from metacost_nb.common.arrays import Floats, replaced
from metacost_nb.files.model.json_values import SUM_TOLERANCE, JsonValue, Vocabulary

# Counts this small have lost their digits to underflow.
_NEGLIGIBLE = 1e-300


def write(tree: Tree, vocabulary: Vocabulary) -> dict[str, Any]:
    """Depth first, as it is printed."""
    nodes, order, stack = tree.nodes.tolist(), [], [0]
    while stack:
        order.append(at := stack.pop())
        _, first_child, n_children, *_ = nodes[at]
        stack += reversed(range(first_child, first_child + n_children))
    numbers = {at: number for number, at in enumerate(order)}
    entries = []
    for at in order:
        _, first_child, n_children, label, *_ = nodes[at]
        entry: dict[str, Any] = {"node": numbers[at]}
        if n_children:
            entry |= _written_test(nodes[at], tree, vocabulary)
            entry["children"] = [numbers[first_child + b] for b in range(n_children)]
        else:
            entry["class"] = vocabulary.classes[label]
        entry["counts"] = tree.counts[at].tolist()
        if tree.real_counts is not None:
            entry["real_counts"] = tree.real_counts[at].tolist()
        entries.append(entry)
    return {"nodes": entries}


def _written_test(node: Any, tree: Tree, vocabulary: Vocabulary) -> dict[str, Any]:
    feature, _, n_children, _, first_route, n_routes, threshold, _ = node
    if n_routes == 0:
        return {"feature": vocabulary.schema.names[feature], "at_most": threshold}
    groups: list[list[int]] = [[] for _ in range(n_children)]
    for category, branch in tree.routes[first_route : first_route + n_routes].tolist():
        groups[branch].append(category)
    branches = [vocabulary.values(feature, group) for group in groups[:-1]]
    return {"feature": vocabulary.schema.names[feature], "in": branches}


def read(source: JsonValue, vocabulary: Vocabulary) -> Tree:
    entries = source.only("kind nodes")["nodes"].items(least=1)
    has_real = "real_counts" in entries[0]
    common = "node counts real_counts " if has_real else "node counts "
    order = _breadth_first(entries)
    nodes, routes, first_child = [], [], 1  # type: ignore[var-annotated]
    for entry in order:
        if "children" not in entry:
            label = vocabulary.label(entry.only(common + "class")["class"])
            nodes.append((0, 0, 0, label, len(routes), 0, 0.0, 0.0))
            continue
        feature, n_children = vocabulary.feature(entry["feature"]), len(entry["children"].value)
        if vocabulary.is_numeric(feature):
            entry.only(common + "feature at_most children")["children"].items(2, 2)
            threshold, own = entry["at_most"].number(), []
        else:
            groups = entry.only(common + "feature in children")["in"]
            threshold, own = 0.0, _routes(groups, n_children, feature, vocabulary)
        nodes.append((feature, first_child, n_children, 0, len(routes), len(own), threshold, 0.0))
        routes += own
        first_child += n_children

    given = np.array(nodes, NODE)
    counts = np.array([vocabulary.counts(entry["counts"]) for entry in order])
    real = (
        np.array([vocabulary.counts(entry["real_counts"]) for entry in order]) if has_real else None
    )
    _check_counts(given, counts, order)
    if real is not None and not real[0].any():
        raise order[0]["real_counts"].fault("above 0 for some class")
    tree = Tree(given, np.array(routes, ROUTE), counts, real)
    # A leaf predicts as the file says, however a later release may settle near ties.
    given["weight"] = tree.nodes["weight"]
    given["label"] = np.where(given["n_children"] > 0, tree.nodes["label"], given["label"])
    return replaced(tree, nodes=given)


def _breadth_first(entries: list[JsonValue]) -> list[JsonValue]:
    """The nodes with siblings side by side, once it is sure that they form one tree."""
    order, seen = [0], {0}
    for at in order:
        entries[at]["node"].whole(at, at)
        for child in entries[at]["children"].items(least=2) if "children" in entries[at] else ():
            number = child.whole(at + 1, len(entries) - 1)
            if number in seen:
                raise child.fault("a node that has no other parent")
            seen.add(number)
            order.append(number)
    if len(order) < len(entries):
        orphan = min(set(range(len(entries))) - seen)
        raise ValueError(f"{entries[orphan].path} is no node's child")
    return [entries[at] for at in order]


def _routes(
    source: JsonValue, n_children: int, feature: int, vocabulary: Vocabulary
) -> list[tuple[int, int]]:
    routes = sorted(
        (category, branch)
        for branch, group in enumerate(source.items(n_children - 1, n_children - 1))
        for category in vocabulary.categories(feature, group)
    )
    if not len(dict(routes)) == len(routes) < len(vocabulary.schema.categories[feature] or ()):
        raise source.fault("lists that share no category, and leave some for the last child")
    return routes


def _check_counts(nodes: Any, counts: Floats, entries: list[JsonValue]) -> None:
    """A blend divides by a node's rows, and gives probabilities only if its children share them."""
    weights = counts.sum(axis=1)
    below = np.bincount(parents_of(nodes)[1:], weights[1:], len(nodes))
    with np.errstate(under="ignore"):
        is_shared = np.abs(below - weights) <= SUM_TOLERANCE * weights + _NEGLIGIBLE
    is_bad = (nodes["n_children"] > 0) & ~(is_shared & (weights > 0) & (below > 0))
    if is_bad.any():
        raise entries[is_bad.argmax()]["counts"].fault("above 0, with its children's total")
