"""Tests on a categorical column: a branch for each value, or for each subset of values.

A *group* is the cases that would take one branch. `groups` is groups x (k + 1): the weight of each
of the node's k classes, and then their total.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.measures import EPSILON, GAIN_TOLERANCE, WEIGHT_TOLERANCE, xlgx
from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.runtime.jit import helper

# Merging values takes time cubic in their number.
MAX_SUBSET_CATEGORIES = 1000
# Past this, the values absent from a node share one empty leaf in place of one each.
MAX_LISTED_CATEGORIES = 256

# Both are release 8's: what a merge must add to the gain ratio, and what a value must weigh.
_MIN_RATIO_RISE = 1e-5
_MIN_GROUP_WEIGHT = 0.5


class CategorySpace(NamedTuple):
    group_of: Ints  # by category, its group + 1; all zero between uses
    present: Ints  # the category of each group, before any merging
    owner: Ints  # the group that each one has merged into


def category_space(n_categories: int) -> CategorySpace:
    return CategorySpace(*np.zeros((3, n_categories + 1), np.intp))


@helper
def score_groups(
    groups: Floats, k: int, weight: float, min_cases: float, lookup: Floats
) -> tuple[float, float, int]:
    """The gain and split information, in bits, and how many groups reach `min_cases`.

    `weight` is the node's, and so includes the cases whose value is missing.
    """
    known_weight, sizes, n_large = 0.0, 0.0, 0
    for g in range(groups.shape[0]):
        known_weight += groups[g, k]
        sizes += xlgx(groups[g, k], lookup)
        n_large += groups[g, k] >= min_cases - WEIGHT_TOLERANCE
    gain = xlgx(known_weight, lookup) - sizes
    for c in range(k):
        known = 0.0
        for g in range(groups.shape[0]):
            known += groups[g, c]
            gain += xlgx(groups[g, c], lookup)
        gain -= xlgx(known, lookup)
    return gain, xlgx(weight, lookup) - sizes - xlgx(weight - known_weight, lookup), n_large


@helper
def merge_groups(
    groups: Floats,
    owner: Ints,
    k: int,
    weight: float,
    min_cases: float,
    lookup: Floats,
    merge_losses: Floats,
) -> int:
    """Greedy agglomeration of values into subsets, in place, as in release 8.

    Groups that are pure in the same class merge first. Then the pair that gives the best gain ratio
    merges, while that raises the ratio. Return the group of values too light to place, or -1.

    owner: for each group, the one that it has merged into, or itself.
    merge_losses: groups x groups of scratch. Merging a < b would lose [a, b] of the gain and [b, a]
        of the split information.
    """
    n, rest = groups.shape[0], -1
    for b in range(n):
        if groups[b, k] <= _MIN_GROUP_WEIGHT + WEIGHT_TOLERANCE:
            rest = b if rest < 0 else rest
            _merge(groups, owner, k, rest, b)
            continue
        for c in range(k):
            if groups[b, c] >= groups[b, k] - WEIGHT_TOLERANCE:
                for a in range(b):
                    is_open = owner[a] == a and a != rest and owner[b] == b
                    if is_open and groups[a, c] >= groups[a, k] - WEIGHT_TOLERANCE:
                        _merge(groups, owner, k, a, b)

    half_gain, changed = math.nan, -1
    while True:
        gain, split_info, n_large = score_groups(groups, k, weight, min_cases, lookup)
        half_gain = gain / 2 - GAIN_TOLERANCE * weight if changed < 0 else half_gain
        n_open, best, best_keeps, best_a, best_b = 0, -math.inf, False, 0, 0
        for a in range(n):
            if owner[a] != a or a == rest:
                continue
            n_open += 1
            for b in range(a + 1, n):
                if owner[b] != b or b == rest:
                    continue
                if changed < 0 or changed == a or changed == b:  # noqa: SIM109
                    # A group's total comes after its classes, so the last term is the loss of
                    # split information. That less the classes' terms is the loss of gain.
                    mixed = 0.0
                    for c in range(k + 1):
                        first, second = groups[a, c], groups[b, c]
                        rise = xlgx(first + second, lookup) - xlgx(first, lookup)
                        merge_losses[b, a] = rise - xlgx(second, lookup)
                        mixed += merge_losses[b, a]
                    merge_losses[a, b] = 2 * merge_losses[b, a] - mixed
                new_gain = gain - merge_losses[a, b]
                ratio = new_gain / max(split_info - merge_losses[b, a], EPSILON * weight)
                keeps = new_gain >= half_gain  # a merge that keeps half the first gain comes first
                if keeps > best_keeps or (keeps == best_keeps and ratio > best + GAIN_TOLERANCE):
                    best, best_keeps, best_a, best_b = ratio, keeps, a, b
        present_ratio = gain / max(split_info, EPSILON * weight)
        if n_open <= 2 or (n_large >= 2 and best < present_ratio + _MIN_RATIO_RISE):
            return rest
        _merge(groups, owner, k, best_a, best_b)
        changed = best_a


@helper
def _merge(groups: Floats, owner: Ints, k: int, into: int, group: int) -> None:
    if into == group:
        return
    for c in range(k + 1):
        groups[into, c] += groups[group, c]
        groups[group, c] = 0.0
    for g in range(groups.shape[0]):
        if owner[g] == group:
            owner[g] = into


@helper
def write_routes(
    node: Any, routes: Array, n_categories: int, n_groups: int, rest: int, space: CategorySpace
) -> None:
    """Write the node's routes: a branch for each group but `rest`.

    With `n_groups` 0, every category gets a branch of its own.
    """
    group_of, n_routes, n_branches = space.group_of, 0, 0
    for g in range(n_groups):
        group_of[space.present[g]] = 0 if space.owner[g] == rest else space.owner[g] + 1
        space.present[g] = -1  # from here on, the group's branch
    for category in range(n_categories):
        group, branch = group_of[category] - 1, n_branches
        group_of[category] = 0
        if group >= 0:
            if space.present[group] < 0:
                space.present[group] = branch
            branch = space.present[group]
        elif n_groups > 0:
            continue
        route = routes[node["first_route"] + n_routes]
        route["category"], route["branch"] = category, branch
        n_routes += 1
        n_branches += branch == n_branches
    node["n_routes"] = n_routes
    node["n_children"] = n_branches + (n_routes < n_categories)
