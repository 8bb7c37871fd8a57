"""The last step of the search.

Thresholds move to use spare capacity, and then to round numbers. Terms that this has left with
nothing to do are removed, and rules that could be one are joined.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from metacost_nb.common.arrays import Floats
from metacost_nb.distilling.bin_conditions import (
    CATEGORIES,
    THRESHOLDS,
    BinCondition,
    union,
)
from metacost_nb.distilling.binning import roundness
from metacost_nb.distilling.lists.state import CandidateList, ListState

# How many bins a threshold is moved at a time to fill a share, since a bin may be empty.
_FILLING_STEPS = (1, -1, 3, -3, 9, -9)
_MOST_FILLING_MOVES = 100  # each uses up part of the share, so a few dozen fill it
_SAME_RISK = 1 + 1e-12  # but for the order of its sum


class _Position(NamedTuple):
    rule: int
    term: int

    def condition_in(self, candidate: CandidateList) -> BinCondition:
        return candidate.rules[self.rule].terms[self.term].condition


def polished(
    state: ListState, candidate: CandidateList, edges: Sequence[Floats | None], tolerance: float
) -> CandidateList:
    """`edges` are each numeric column's. Rounding a threshold may add `tolerance` of risk."""
    positions = [
        _Position(place, at)
        for place, rule in enumerate(candidate.rules)
        for at, term in enumerate(rule.terms)
        if term.condition.kind & THRESHOLDS
    ]
    if state.limits.has_shares:
        candidate = _with_shares_filled(state, candidate, positions, tolerance)
    for position in positions:
        if (own := edges[position.condition_in(candidate).column]) is not None:
            candidate = _rounded(state, candidate, position, own, candidate.risk + tolerance)
    return _with_sets_joined(state, _without_idle_terms(state, candidate))


def _with_shares_filled(
    state: ListState, candidate: CandidateList, positions: list[_Position], tolerance: float
) -> CandidateList:
    for _ in range(_MOST_FILLING_MOVES):
        moves = (
            _moved(state, candidate, position, position.condition_in(candidate).threshold + step)
            for position in positions
            for step in _FILLING_STEPS
        )
        best = min(moves, key=lambda moved: moved.risk, default=candidate)
        if best.risk >= candidate.risk - tolerance:
            break
        candidate = best
    return candidate


def _rounded(
    state: ListState, candidate: CandidateList, position: _Position, edges: Floats, most: float
) -> CandidateList:
    """Walk each way to ever rounder edges, until the risk would pass `most`."""
    start, best = position.condition_in(candidate).threshold, candidate
    roundest = roundness(edges[start - 1])
    for way in range(start - 1, 0, -1), range(start + 1, len(edges) + 1):
        for threshold in way:
            if (own := roundness(edges[threshold - 1])) > roundest:
                if (moved := _moved(state, candidate, position, threshold)).risk > most:
                    break
                best, roundest = moved, own
    return best


def _moved(
    state: ListState, candidate: CandidateList, position: _Position, threshold: int
) -> CandidateList:
    condition = position.condition_in(candidate)
    threshold = min(max(threshold, 1), int(state.n_bins[condition.column]) - 1)
    _restore_with(state, candidate, position, condition._replace(threshold=threshold))
    return state.assess(relabels=False)


def _restore_with(
    state: ListState, candidate: CandidateList, position: _Position, new: BinCondition | None
) -> None:
    """Put the list in the state, with one condition replaced or removed."""
    rule = candidate.rules[position.rule]
    terms = list(rule.terms)
    if new is None:
        del terms[position.term]
    else:
        terms[position.term] = terms[position.term]._replace(condition=new)
    state.restore(candidate)
    state.rules[position.rule] = state.rule(terms, rule.label, rule.gain)


def _without_idle_terms(state: ListState, candidate: CandidateList) -> CandidateList:
    for place in reversed(range(len(candidate.rules))):
        state.restore(candidate)
        del state.rules[place]
        if (shorter := state.assess(relabels=False)).risk <= candidate.risk * _SAME_RISK:
            candidate = shorter
            continue
        at = 0
        while at < len(terms := candidate.rules[place].terms) and len(terms) > 1:
            _restore_with(state, candidate, _Position(place, at), None)
            if (shorter := state.assess(relabels=False)).risk <= candidate.risk * _SAME_RISK:
                candidate = shorter
            else:
                at += 1
    return candidate


def _with_sets_joined(state: ListState, candidate: CandidateList) -> CandidateList:
    """Two rules that each only name categories of one column become one, if that costs nothing."""
    for later in reversed(range(len(candidate.rules))):
        for earlier in reversed(range(later)):
            one, other = candidate.rules[earlier], candidate.rules[later]
            if one.label != other.label or len(one.terms) + len(other.terms) > 2:
                continue
            first, second = one.terms[0].condition, other.terms[0].condition
            are_sets = first.kind & CATEGORIES and second.kind & CATEGORIES
            if are_sets and first.column == second.column:
                _restore_with(state, candidate, _Position(earlier, 0), union(first, second))
                del state.rules[later]
                if (joined := state.assess(relabels=False)).risk <= candidate.risk * _SAME_RISK:
                    candidate = joined
                    break
    return candidate
