"""Cuts a list back until each prediction is within its `max_share`.

Tolls alone cannot do that where many rows are equally worth flagging: a toll admits all or none.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.distilling.binning import MISSING_BIN
from metacost_nb.distilling.student.condition_search import (
    ABOVE,
    AT_MOST,
    EMPTY,
    FEATURE,
    N_FLAGS,
    SIZE,
)
from metacost_nb.distilling.student.state import Draft, RuleListState, tests_of


def trim_to_shares(state: RuleListState, budget: int) -> None:
    """Each cut takes rows from the largest rule of the prediction that is most over its limit."""
    for _ in range(2 * state.n_labels):  # a cut can put another prediction over its limit
        state.assess(relabels=False)
        spare = state.limits.max_shares - state.shares
        if spare[label := int(spare.argmin())] >= 0:
            return
        deciders, labels = state.deciders(), state.covers_and_labels()[1]
        sizes = np.bincount(deciders, state.population, len(labels)) * (labels == label)
        place, room = int(sizes.argmax()), budget - state.size
        rows = np.flatnonzero(deciders == place)
        if is_default := place == len(state.rules):  # then a new rule takes the rows
            risks = np.where(spare == spare.max(), state.risks[:, rows].sum(axis=1), np.inf)
            rule = state.blank(int(risks.argmin()))
            heirs = np.full(len(rows), rule.label)
        else:
            rule = state.rules.pop(place)
            heirs = state.covers_and_labels()[1][state.deciders()[rows]]
        losses = state.risks[heirs, rows] - state.risks[label, rows]
        freed = state.population[rows] * (heirs != label)
        cuts = _cuts(state, rule, is_default, rows, losses, freed, -spare[label], room)
        if best := min(cuts, key=lambda cut: cut[0], default=None):
            state.rules.insert(place, state.with_cover(best[1]))


def _cuts(
    state: RuleListState,
    rule: Draft,
    takes_rows: bool,
    rows: Ints,
    losses: Floats,
    freed: Floats,
    excess: float,
    room: int,
) -> Iterator[tuple[float, Draft]]:
    """For each column and direction, the least cut that frees the `excess`, and its loss.

    The rule gets a test that the cut rows pass if it `takes_rows`, and else one that they fail.
    """
    for j, n_bins in enumerate(state.limits.n_bins.tolist()):
        column = state.space.columns[j].take(rows)
        by_bin = np.array([np.bincount(column, each, N_FLAGS) for each in (losses, freed)])
        # A missing value fails the test, whatever it is.
        start = by_bin[:, [MISSING_BIN]] * (not takes_rows)
        for order, flag in _orders(state, j, n_bins, by_bin, takes_rows):
            lost, total = start + by_bin[:, order].cumsum(axis=1)
            n_cut = int(total.searchsorted(excess)) + 1
            if n_cut > len(order) or not flag & int(state.limits.allowed[rule.label, j]):
                continue
            passing = np.zeros(N_FLAGS, np.uint8)
            passing[1 : n_bins + 1], passing[order[:n_cut]] = not takes_rows, takes_rows
            if (
                tightened := _with_test(state, rule, j, passing)
            ) and tightened.size - rule.size <= room:
                yield float(lost[n_cut - 1]), tightened


def _orders(
    state: RuleListState, feature: int, n_bins: int, by_bin: Array, takes_rows: bool
) -> Iterator[tuple[Ints, int]]:
    """The orders in which a column's bins may be cut, and the kind of test that results."""
    if state.is_unordered[feature]:
        named = 1 + np.flatnonzero(by_bin[1, 1:n_bins])
        order = named[np.argsort(by_bin[0, named] / by_bin[1, named], kind="stable")]
        yield order, int(state.limits.allowed[0, feature])
    else:
        yield np.arange(1, n_bins), AT_MOST if takes_rows else ABOVE
        yield np.arange(n_bins, 1, -1), ABOVE if takes_rows else AT_MOST


def _with_test(state: RuleListState, rule: Draft, feature: int, passing: Array) -> Draft | None:
    """The rule with the test merged into one that it has, or else in an empty slot."""
    slots, flags = rule.slots.copy(), rule.passing.copy()
    for slot, j in tests_of(rule):
        if j == feature and (state.is_unordered[j] or (flags[slot] >= passing).all()):
            flags[slot] &= passing
            break
    else:
        if slots[slot := int(slots[:, FEATURE].argmin()), FEATURE] != EMPTY:
            return None
        flags[slot] = passing
    n_bins = state.limits.n_bins[feature]
    if state.is_unordered[feature] and 2 * flags[slot, 1:n_bins].sum() < n_bins:
        flags[slot, n_bins] = 0  # "in" is now shorter than "not in"
    slots[slot] = feature, state.size_of(feature, flags[slot])
    size = int(slots[:, SIZE].sum())
    return rule._replace(slots=slots, passing=flags, size=size) if flags[slot].any() else None
