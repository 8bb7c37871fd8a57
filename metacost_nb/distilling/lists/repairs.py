"""Brings a list within `min_support` and `max_share`.

Lagrange multipliers steer the search towards the shares. They cannot do it alone where many rows
are equally worth flagging, since a multiplier admits all of those or none, so a list is also cut.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.distilling.bin_conditions import (
    ABOVE,
    AT_MOST,
    IN,
    IS_KNOWN,
    NOT_IN,
    BinCondition,
    intersection,
)
from metacost_nb.distilling.binning import MAX_BINS, MISSING_BIN
from metacost_nb.distilling.lists.state import MAX_TERMS, CandidateRule, ListState, Term

# A multiplier moves by this share of itself for each share by which its limit is missed.
_MULTIPLIER_RATE = 0.5


class _Overflow(NamedTuple):
    """The rows of one rule or of the default, some of which must get another prediction."""

    rows: Ints
    losses: Floats  # the risk that each adds if it does
    freed: Floats  # the share of the population that each frees
    excess: float  # the share that must be freed
    is_default: bool  # then a new rule takes the rows; else the rule is tightened to shed them


def drop_unsupported(state: ListState) -> None:
    """Removing a rule only adds to the support of the others."""
    while state.limits.min_support > 0 and state.rules:
        supports = state.supports()
        if supports.min() >= state.limits.min_support:
            return
        del state.rules[int(supports.argmin())]


def adjust_multipliers(state: ListState, least: float) -> None:
    """A subgradient step: raise the multiplier of a share over its limit, and lower the others."""
    if state.limits.has_shares:
        state.assess(relabels=False)
        excess = np.clip(state.shares / np.maximum(state.limits.max_shares, 1e-9) - 1, -0.3, 1)
        scale = np.maximum(state.multipliers, least + state.multipliers.max() / 100)
        # Just over the limit is no use, so that step is never small.
        steps = _MULTIPLIER_RATE * scale * np.where(excess > 0, excess + 0.05, excess)
        state.set_multipliers(np.maximum(state.multipliers + steps, 0))


def trim_to_shares(state: ListState, budget: int) -> None:
    """Each cut takes rows from the largest rule of the prediction that is most over its limit."""
    for _ in range(2 * state.n_labels):  # a cut can put another prediction over its limit
        state.assess(relabels=False)
        spare = state.limits.max_shares - state.shares
        if spare[label := int(spare.argmin())] >= 0:
            return
        deciders, labels = state.deciders(), state.labels()
        sizes = np.bincount(deciders, state.population, len(labels)) * (labels == label)
        place, room = int(sizes.argmax()), budget - state.size
        rows = np.flatnonzero(deciders == place)
        if is_default := place == len(state.rules):
            risks = np.where(spare == spare.max(), state.risks[:, rows].sum(axis=1), np.inf)
            rule = state.rule((), int(risks.argmin()))
            new_labels = np.full(len(rows), rule.label)
        else:
            rule = state.rules.pop(place)
            new_labels = state.labels()[state.deciders()[rows]]
        losses = state.risks[new_labels, rows] - state.risks[label, rows]
        freed = state.population[rows] * (new_labels != label)
        overflow = _Overflow(rows, losses, freed, -spare[label], is_default)
        for _, condition in sorted(_cuts(state, overflow), key=lambda cut: cut[0]):
            tightened = _with_condition(state, rule, condition)
            surcharge = state.surcharges[condition.column]
            if tightened is not None and tightened.size + surcharge - rule.size <= room:
                state.rules.insert(place, tightened)
                break
        if (ranks := state.limits.ranks) is not None:
            state.rules.sort(key=lambda each: ranks[each.label])


def _cuts(state: ListState, overflow: _Overflow) -> Iterator[tuple[float, BinCondition]]:
    """For each column and direction, the least cut that frees enough: its loss and condition."""
    for column in range(len(state.columns)):
        bins = state.columns[column].take(overflow.rows)
        by_bin = np.array(
            [np.bincount(bins, each, MAX_BINS + 1) for each in (overflow.losses, overflow.freed)]
        )
        # A missing value fails the condition, so a tightened rule sheds it in any case.
        start = by_bin[:, [MISSING_BIN]] * (not overflow.is_default)
        for kind, order in _cutting_orders(state, column, by_bin, overflow.is_default):
            lost, freed = start + by_bin[:, order].cumsum(axis=1)
            if (last := int(freed.searchsorted(overflow.excess))) < len(order):
                cut = order[: last + 1].tolist()
                if state.is_unordered[column]:
                    condition = BinCondition(column, kind, categories=frozenset(cut))
                else:
                    condition = BinCondition(column, kind, cut[-1] - (cut[0] != 1))
                yield float(lost[last]), condition


def _cutting_orders(
    state: ListState, column: int, by_bin: Array, passes_cut_rows: bool
) -> Iterator[tuple[int, Ints]]:
    """The kind of condition that results, and the order in which the column's bins are cut."""
    n_bins = int(state.n_bins[column])
    if state.is_unordered[column]:
        named = 1 + np.flatnonzero(by_bin[1, 1:n_bins])
        cheapest_first = named[np.argsort(by_bin[0, named] / by_bin[1, named], kind="stable")]
        yield IN if passes_cut_rows else NOT_IN, cheapest_first
    else:
        yield AT_MOST if passes_cut_rows else ABOVE, np.arange(1, n_bins)
        yield ABOVE if passes_cut_rows else AT_MOST, np.arange(n_bins, 1, -1)


def _with_condition(
    state: ListState, rule: CandidateRule, condition: BinCondition
) -> CandidateRule | None:
    """The rule with the condition merged into a term that it has, or else as a further one."""
    column, terms = condition.column, list(rule.terms)
    if not state.allowed[rule.label, column] & condition.kind:
        return None
    merging = (at for at, term in enumerate(terms) if _merges(state, term.condition, condition))
    if (at := next(merging, len(terms))) == MAX_TERMS:
        return None
    if at == len(terms):
        terms.append(Term(condition))
    elif state.is_unordered[column]:
        condition = intersection(terms[at].condition, condition)
    n_bins = int(state.n_bins[column])
    if condition.kind == NOT_IN:
        passing = frozenset(range(1, n_bins)) - condition.categories
        if 2 * len(passing) < n_bins:  # "in" is now the shorter
            condition = BinCondition(column, IN, categories=passing)
    if not condition.bin_ranges():
        return None
    terms[at] = terms[at]._replace(condition=condition)
    return state.rule(terms, rule.label, rule.gain)


def _merges(state: ListState, old: BinCondition, new: BinCondition) -> bool:
    """Whether the two can be one: both name one column's categories, or `new` implies `old`."""
    if old.column != new.column or state.is_unordered[new.column]:
        return old.column == new.column
    if old.kind != new.kind:
        return old.kind == IS_KNOWN
    return old.threshold <= new.threshold if new.kind == ABOVE else old.threshold >= new.threshold
