"""C4.5 written to be obvious: recursive, on lists of (row, weight), scoring every cut."""

import math
from dataclasses import dataclass, field
from itertools import combinations, pairwise

import numpy as np

TINY = 1e-9


@dataclass
class Node:
    counts: list
    label: int
    feature: int | None = None
    threshold: float | None = None
    groups: list | None = None  # the categories of each branch
    children: list = field(default_factory=list)

    def branch(self, value):
        if self.groups is None:
            return int(value > self.threshold)
        return next(b for b, group in enumerate(self.groups) if value in group)

    def outline(self):
        if not self.children:
            return self.label, round(sum(self.counts) + TINY, 6)
        test = self.threshold if self.groups is None else self.groups
        return self.feature, test, [child.outline() for child in self.children]

    def leaves(self):
        return [leaf for child in self.children for leaf in child.leaves()] or [self]


def information(weights):
    return sum(-w * math.log2(w / sum(weights)) for w in weights if w > 0)


def upper_errors(n, e, confidence=0.25):
    confidences = (0, 0.001, 0.005, 0.01, 0.05, 0.1, 0.2, 0.4, 1)
    z = np.interp(confidence, confidences, (4, 3.09, 2.58, 2.33, 1.65, 1.28, 0.84, 0.25, 0))
    if e < 1e-6:
        return n * (1 - confidence ** (1 / n)) if n > 0 else 0.0
    if e < 0.9999:
        none, one = upper_errors(n, 0, confidence), upper_errors(n, 1, confidence)
        return none + e * (one - none)
    if e + 0.5 >= n:
        return e + 0.67 * (n - e)
    f = e + 0.5
    return n * (f + z * z / 2 + z * math.sqrt(f * (1 - f / n) + z * z / 4)) / (n + z * z)


def majority(counts, present=0):
    for c, count in enumerate(counts):
        if count > counts[present] + TINY:
            present = c
    return present


def weight_of(cases):
    return sum(w for _, w in cases)


class NaiveC45:
    def __init__(self, training, options):
        self.X, self.y = training.matrix.tolist(), training.sample.labels.tolist()
        self.sizes = [None if c is None else len(c) for c in training.schema.categories]
        self.cases = [(r, w) for r, w in enumerate(training.sample.weights.tolist()) if w > 0]
        self.k, self.k_present = len(training.classes), len({self.y[r] for r, _ in self.cases})
        self.options = options

    def fit(self):
        tree = self.grow(self.cases, 0, 0)
        tree = self.prune(tree, self.cases) if self.options.prune else tree
        for leaf in tree.leaves():  # in pruning a tie keeps the class; an answer is the first
            leaf.label = majority(leaf.counts) if any(leaf.counts) else leaf.label
        return tree

    def counts(self, cases):
        return [sum(w for r, w in cases if self.y[r] == c) for c in range(self.k)]

    def known(self, cases, j):
        return [(r, w) for r, w in cases if not math.isnan(self.X[r][j])]

    def rate(self, branches, total):
        """Gain and split information for each row."""
        known = [case for branch in branches for case in branch]
        after = sum(information(self.counts(branch)) for branch in branches)
        sizes = [*map(weight_of, branches), total - weight_of(known)]
        return (information(self.counts(known)) - after) / total, information(sizes) / total

    def numeric_test(self, cases, j):
        known, total, least = self.known(cases, j), weight_of(cases), self.options.min_cases
        side = 0.1 * weight_of(known) / self.k_present
        side = least if side <= least else min(side, 25)
        best, n_cuts = None, 0
        for low, high in pairwise(sorted({self.X[r][j] for r, _ in known})):
            left = [(r, w) for r, w in known if self.X[r][j] <= low]
            right = [(r, w) for r, w in known if self.X[r][j] > low]
            if min(weight_of(left), weight_of(right)) >= side - TINY:
                n_cuts += 1
                gain, split = self.rate([left, right], total)
                if best is None or gain > best[0] + 1e-10:
                    best = gain, split, (low + high) / 2
        if best is None or weight_of(known) < 2 * least - TINY:
            return None
        gain = best[0] - math.log2(n_cuts) / total
        threshold = max(self.X[r][j] for r, _ in self.cases if self.X[r][j] <= best[2])
        return (gain, best[1], j, threshold, None) if gain > 1e-10 else None

    def category_test(self, cases, j):
        def branches(groups):
            return [[(r, w) for r, w in cases if self.X[r][j] in group] for group in groups]

        def n_large(groups):
            return sum(weight_of(b) >= self.options.min_cases - TINY for b in branches(groups))

        groups, total = [[value] for value in range(self.sizes[j])], weight_of(cases)
        if self.options.subsets and self.sizes[j] > 2:
            groups = self.subsets(groups, branches, n_large, total)
        return (
            (*self.rate(branches(groups), total), j, None, groups) if n_large(groups) > 1 else None
        )

    def subsets(self, singles, branches, n_large, total):
        def rating(groups):
            gain, split = self.rate(branches([*groups, rest]), total)
            return gain, gain / max(split, 1e-3)

        groups, rest, pure = [], [], {}
        for [value], cases in zip(singles, branches(singles), strict=True):
            counts = self.counts(cases)
            if sum(counts) <= 0.5 + TINY:
                rest.append(value)
            elif max(counts) < sum(counts) - TINY:
                groups.append([value])
            elif majority(counts) in pure:
                pure[majority(counts)].append(value)
            else:
                groups.append(pure.setdefault(majority(counts), [value]))
        half = rating(groups)[0] / 2 - 1e-10
        while len(groups) > 2:
            best = None
            for a, b in combinations(groups, 2):
                joined = [sorted(a + b) if g is a else g for g in groups if g is not b]
                gain, ratio = rating(joined)
                if best is None or (gain >= half, ratio - 1e-10) > best[0]:
                    best = (gain >= half, ratio), joined
            if n_large([*groups, rest]) >= 2 and best[0][1] < rating(groups)[1] + 1e-5:
                break
            groups = best[1]
        return [*groups, rest] if rest else groups

    def best_test(self, cases):
        tests = [
            self.numeric_test(cases, j) if size is None else self.category_test(cases, j)
            for j, size in enumerate(self.sizes)
        ]
        many = [s is not None and s >= 0.3 * weight_of(self.cases) - TINY for s in self.sizes]
        averaged = [
            test[0]
            for test, has_many in zip(tests, many, strict=True)
            if test and (not has_many or all(many) or self.options.subsets)
        ]
        best = None
        for test in filter(None, tests if averaged else []):
            qualifies = test[0] >= sum(averaged) / len(averaged) - 1e-3 and test[1] > 1e-3
            if qualifies and (best is None or test[0] / test[1] > best[0] / best[1] + 1e-10):
                best = test
        return best

    def divide(self, node, cases):
        known = self.known(cases, node.feature)
        unknown = [case for case in cases if math.isnan(self.X[case[0]][node.feature])]
        parts = [[] for _ in range(2 if node.groups is None else len(node.groups))]
        for r, w in known:
            parts[node.branch(self.X[r][node.feature])].append((r, w))
        sizes = [weight_of(part) for part in parts]
        return sizes, [
            part + [(r, w * size / sum(sizes)) for r, w in unknown] if part else []
            for part, size in zip(parts, sizes, strict=True)
        ]

    def grow(self, cases, parent_label, depth):
        counts = self.counts(cases)
        leaf = Node(counts, majority(counts) if cases else parent_label)
        errors = sum(counts) - counts[leaf.label]
        is_small = sum(counts) < 2 * self.options.min_cases - TINY
        if errors <= TINY or is_small or depth == self.options.max_depth:
            return leaf
        if (test := self.best_test(cases)) is None:
            return leaf
        node = Node(counts, leaf.label, *test[2:])
        node.children = [self.grow(p, leaf.label, depth + 1) for p in self.divide(node, cases)[1]]
        below = sum(sum(n.counts) - max(n.counts) for n in node.leaves())
        return node if below < errors - 1e-3 else leaf

    def leaf_estimate(self, cases):
        counts = self.counts(cases)
        return upper_errors(sum(counts), sum(counts) - max(counts), self.options.confidence)

    def estimate(self, node, cases):
        if not node.children:
            return self.leaf_estimate(cases)
        return sum(map(self.estimate, node.children, self.divide(node, cases)[1]))

    def prune(self, node, cases):
        node.counts = self.counts(cases)
        node.label = majority(node.counts, node.label)
        if not node.children:
            return node
        sizes, parts = self.divide(node, cases)
        node.children = list(map(self.prune, node.children, parts))
        heaviest = node.children[max(b for b, s in enumerate(sizes) if s >= max(sizes) - TINY)]
        as_it_is, raised = self.estimate(node, cases), self.estimate(heaviest, cases)
        if self.leaf_estimate(cases) <= min(as_it_is, raised) + 0.1:
            return Node(node.counts, node.label)
        if raised <= as_it_is + 0.1:
            heaviest.label = node.label
            return self.prune(heaviest, cases)
        return node


def as_naive(shape, schema, at=0):
    """Our flat tree as `Node`s."""
    node = shape.nodes[at]
    result = Node(shape.counts[at].tolist(), int(node["label"]))
    if node["n_children"]:
        result.feature = int(node["feature"])
        if node["n_routes"]:
            listed = dict(shape.routes[node["first_route"] :][: node["n_routes"]].tolist())
            result.groups = [[] for _ in range(node["n_children"])]
            for category in range(len(schema.categories[result.feature])):
                result.groups[listed.get(category, -1)].append(category)
        else:
            result.threshold = float(node["threshold"])
        children = range(node["first_child"], node["first_child"] + node["n_children"])
        result.children = [as_naive(shape, schema, child) for child in children]
    return result
