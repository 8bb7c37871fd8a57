"""The last step of the search.

Thresholds move to use spare capacity, and then to round numbers. Tests that this has left with
nothing to do are removed, and rules that could be one are joined.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.distilling.binning import MISSING_BIN
from metacost_nb.distilling.student.condition_search import EMPTY, SIZE
from metacost_nb.distilling.student.state import DraftList, RuleListState, tests_of

# How many bins a threshold is moved at a time to fill a share, since a bin may be empty.
_FILLING_STEPS = (1, -1, 3, -3, 9, -9)
_MOST_FILLING_MOVES = 100  # each uses up part of the share, so a few dozen fill it
_SAME_RISK = 1 + 1e-12  # but for the order of its sum


def polished(
    state: RuleListState, drafts: DraftList, numbers: Sequence[Floats | None], tolerance: float
) -> DraftList:
    """`numbers` has each numeric column's bin edges. Rounding one may add `tolerance` of risk."""
    places = [
        (at, slot, j)
        for at, rule in enumerate(drafts.rules)
        for slot, j in tests_of(rule)
        if not state.is_unordered[j]
        and rule.passing[slot, 1] != rule.passing[slot, state.limits.n_bins[j]]
    ]
    for _ in range(_MOST_FILLING_MOVES if np.isfinite(state.limits.max_shares).any() else 0):
        moves = (
            _moved(state, drafts, place, _edge(drafts, place) + step)
            for place in places
            for step in _FILLING_STEPS
        )
        best = min(moves, key=lambda moved: moved.risk, default=drafts)
        if best.risk >= drafts.risk - tolerance:
            break
        drafts = best
    for place in places:
        if (edges := numbers[place[2]]) is not None:
            drafts = _rounded(state, drafts, place, edges, drafts.risk + tolerance)
    return _with_sets_joined(state, _without_idle_tests(state, drafts))


def _with_sets_joined(state: RuleListState, drafts: DraftList) -> DraftList:
    """Two rules that each only name categories of one column become one, if that costs nothing."""
    for later in reversed(range(len(drafts.rules))):
        for earlier in reversed(range(later)):
            one, other = drafts.rules[earlier], drafts.rules[later]
            (slot, j), *more = tests_of(one)
            (other_slot, other_j), *other_more = tests_of(other)
            passing = one.passing.copy()
            passing[slot] |= other.passing[other_slot]
            is_alike = not more + other_more and (one.label, j) == (other.label, other_j)
            if is_alike and state.is_unordered[j] and not passing[slot, MISSING_BIN]:
                slots = one.slots.copy()
                slots[slot, SIZE] = state.size_of(j, passing[slot])
                state.restore(drafts)
                state.rules[earlier] = state.with_cover(one._replace(slots=slots, passing=passing))
                del state.rules[later]
                if (joined := state.assess(relabels=False)).risk <= drafts.risk * _SAME_RISK:
                    drafts = joined
                    break
    return drafts


def _without_idle_tests(state: RuleListState, drafts: DraftList) -> DraftList:
    for at in reversed(range(len(drafts.rules))):
        for slot in [None, *(slot for slot, _ in tests_of(drafts.rules[at]))]:
            state.restore(drafts)
            rule = state.rules.pop(at)
            if slot is not None:
                slots = rule.slots.copy()
                slots[slot] = EMPTY, 0
                if not slots[:, SIZE].any():
                    continue
                state.rules.insert(at, state.with_cover(rule._replace(slots=slots)))
            if (shorter := state.assess(relabels=False)).risk <= drafts.risk * _SAME_RISK:
                drafts = shorter
                if slot is None:  # the whole rule is gone
                    break
    return drafts


def _rounded(
    state: RuleListState, drafts: DraftList, place: tuple[int, int, int], edges: Floats, most: float
) -> DraftList:
    """Walk each way to ever rounder edges, until the risk would pass `most`."""
    start, best = _edge(drafts, place), drafts
    roundest = _roundness(edges[start])
    for way in range(start - 1, -1, -1), range(start + 1, len(edges)):
        for edge in way:
            if (roundness := _roundness(edges[edge])) > roundest:
                if (moved := _moved(state, drafts, place, edge)).risk > most:
                    break
                best, roundest = moved, roundness
    return best


def _roundness(number: float) -> float:
    """The power of ten of the last digit that is not 0, with a half added if that is a 5."""
    if number == 0:
        return math.inf
    _, digits, exponent = Decimal(repr(float(number))).normalize().as_tuple()
    return int(exponent) + (digits[-1] == 5) / 2


def _edge(drafts: DraftList, place: tuple[int, int, int]) -> int:
    passing = drafts.rules[place[0]].passing[place[1], 1:]
    return int((passing != passing[0]).argmax()) - 1


def _moved(
    state: RuleListState, drafts: DraftList, place: tuple[int, int, int], edge: int
) -> DraftList:
    (at, slot, j), rule = place, drafts.rules[place[0]]
    n_bins, passing = state.limits.n_bins[j], rule.passing.copy()
    is_below = np.arange(n_bins) <= np.clip(edge, 0, n_bins - 2)
    passing[slot, 1 : n_bins + 1] = is_below == passing[slot, 1]
    state.restore(drafts)
    state.rules[at] = state.with_cover(rule._replace(passing=passing))
    return state.assess(relabels=False)
