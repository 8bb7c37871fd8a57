"""Each kind of predictor in a model file. A list of rules, which has more to it, is in rules.py.

A reader imports its class itself, so that loading one kind does not import the others.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from metacost_nb.common.arrays import Floats, replaced
from metacost_nb.files.model.json_values import SAFE, SUM_TOLERANCE, JsonValue, Vocabulary
from metacost_nb.files.model.rules import read_rule_list, write_rule_list
from metacost_nb.model.predictor import Predictor

if TYPE_CHECKING:
    from metacost_nb.c45.tree import Tree
    from metacost_nb.ensemble.committee import Committee
    from metacost_nb.lvq.prototypes import Prototypes

MEMBER_KINDS = ("tree", "rules", "prototypes")
KINDS = (*MEMBER_KINDS, "ensemble")
# Counts this small have lost their digits to underflow.
_NEGLIGIBLE = 1e-300


def write_predictor(predictor: Predictor, vocabulary: Vocabulary) -> dict[str, Any]:
    return {"kind": predictor.kind, **_WRITERS[predictor.kind](predictor, vocabulary)}


def read_predictor(
    source: JsonValue, vocabulary: Vocabulary, kinds: Sequence[str] = KINDS
) -> Predictor:
    return _READERS[source["kind"].choice(kinds)](source, vocabulary)


def _write_tree(tree: Tree, vocabulary: Vocabulary) -> dict[str, Any]:
    """A flat list of numbered nodes, so that depth costs no nesting; depth first, as printed."""
    from metacost_nb.c45.nodes import branch_conditions, depth_first

    nodes, order = tree.nodes.tolist(), depth_first(tree.nodes)
    numbers = {at: number for number, at in enumerate(order)}
    entries = []
    for at in order:
        feature, first_child, n_children, label, _, n_routes, threshold, _ = nodes[at]
        entry: dict[str, Any] = {"node": numbers[at]}
        if n_children:
            entry["feature"] = vocabulary.schema.names[feature]
            if n_routes:
                *named, _ = branch_conditions(nodes[at], tree.routes, vocabulary.schema)
                entry["in"] = [vocabulary.values(feature, branch.members) for branch in named]
            else:
                entry["at_most"] = threshold
            entry["children"] = [numbers[first_child + b] for b in range(n_children)]
        else:
            entry["class"] = vocabulary.classes[label]
        entry["counts"] = tree.counts[at].tolist()
        if tree.real_counts is not None:
            entry["real_counts"] = tree.real_counts[at].tolist()
        entries.append(entry)
    return {"nodes": entries}


def _read_tree(source: JsonValue, vocabulary: Vocabulary) -> Tree:
    from metacost_nb.c45.nodes import NODE, ROUTE, parents_of
    from metacost_nb.c45.tree import Tree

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
    _check_counts(given, parents_of(given), counts, order)
    real = np.array([vocabulary.counts(e["real_counts"]) for e in order]) if has_real else None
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


def _check_counts(nodes: Any, parents: Any, counts: Floats, entries: list[JsonValue]) -> None:
    """A blend divides by a node's rows, and gives probabilities only if its children share them."""
    weights = counts.sum(axis=1)
    below = np.bincount(parents[1:], weights[1:], len(nodes))
    with np.errstate(under="ignore"):
        is_shared = np.abs(below - weights) <= SUM_TOLERANCE * weights + _NEGLIGIBLE
    is_bad = (nodes["n_children"] > 0) & ~(is_shared & (weights > 0) & (below > 0))
    if is_bad.any():
        raise entries[is_bad.argmax()]["counts"].fault("above 0, with its children's total")


def _write_prototypes(model: Prototypes, vocabulary: Vocabulary) -> dict[str, Any]:
    axes = []
    for feature, category, offset, span, fill in model.axes.tolist():
        how: dict[str, Any] = {"offset": offset, "span": span}
        if not vocabulary.is_numeric(feature):
            how = {"category": vocabulary.values(feature, [category])[0]}
        axes.append({"feature": vocabulary.schema.names[feature], **how, "if_missing": fill})
    prototypes = [
        {"class": vocabulary.classes[label], "counts": counts.tolist(), "point": point.tolist()}
        for label, counts, point in zip(model.labels, model.counts, model.points, strict=True)
    ]
    return {"axes": axes, "prototypes": prototypes}


def _read_prototypes(source: JsonValue, vocabulary: Vocabulary) -> Prototypes:
    from metacost_nb.lvq.prototypes import AXIS, NUMERIC, Prototypes

    source.only("kind axes prototypes")
    axes = np.array([_axis(entry, vocabulary, NUMERIC) for entry in source["axes"].items()], AXIS)
    entries = [entry.only("class counts point") for entry in source["prototypes"].items(least=1)]
    points = np.array([entry["point"].numbers(len(axes), -SAFE, SAFE) for entry in entries])
    labels = np.array([vocabulary.label(entry["class"]) for entry in entries], np.intp)
    counts = np.array([vocabulary.counts(entry["counts"]) for entry in entries])
    if not counts.any():
        raise source["prototypes"].fault("a list in which some count is above 0")
    return Prototypes(axes, points, labels, counts)


def _axis(source: JsonValue, vocabulary: Vocabulary, numeric: int) -> tuple[Any, ...]:
    feature, fill = vocabulary.feature(source["feature"]), source["if_missing"].number(-SAFE, SAFE)
    if vocabulary.is_numeric(feature):
        source.only("feature offset span if_missing")
        return feature, numeric, source["offset"].number(), source["span"].number(math.ulp(0)), fill
    source.only("feature category if_missing")
    return feature, vocabulary.category(feature, source["category"]), 0.0, 1.0, fill


def _write_ensemble(committee: Committee, vocabulary: Vocabulary) -> dict[str, Any]:
    """A dropped member keeps its place among the weights, with 0."""
    members = [{"model": write_predictor(member, vocabulary)} for member in committee.members]
    for member, ballots in zip(members, committee.ballots or (), strict=False):
        member["ballots"] = ballots.tolist()
    return {
        "weights": committee.weights.tolist(),
        "tie_order": [vocabulary.classes[c] for c in committee.preference],
        "members": members,
    }


def _read_ensemble(source: JsonValue, vocabulary: Vocabulary) -> Committee:
    from metacost_nb.ensemble.committee import Committee

    source.only("kind weights tie_order members")
    k = len(vocabulary.classes)
    weights = np.array(source["weights"].shares(len(source["weights"].items())))
    preference = [vocabulary.label(item) for item in source["tie_order"].items(k, k)]
    source["tie_order"].check_distinct(preference, "class")
    n_members = int(np.count_nonzero(weights))
    entries = source["members"].items(n_members, n_members)
    is_graded = "ballots" in entries[0]
    members, ballots = [], []
    for entry in entries:
        entry.only("model ballots" if is_graded else "model")
        if "definitions" in entry["model"]:
            raise entry["model"]["definitions"].fault("left out of a member of an ensemble")
        members.append(read_predictor(entry["model"], vocabulary, MEMBER_KINDS))
        if is_graded:
            ballots.append(entry["ballots"].matrix(len(members[-1].outcome_labels(k)), k, SAFE))
    return Committee(members, weights, np.array(preference, np.intp), ballots or None)


_WRITERS: dict[str | None, Callable[[Any, Vocabulary], dict[str, Any]]] = {
    "tree": _write_tree,
    "rules": write_rule_list,
    "prototypes": _write_prototypes,
    "ensemble": _write_ensemble,
}
_READERS: dict[str, Callable[[JsonValue, Vocabulary], Predictor]] = {
    "tree": _read_tree,
    "rules": read_rule_list,
    "prototypes": _read_prototypes,
    "ensemble": _read_ensemble,
}
