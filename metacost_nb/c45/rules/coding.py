"""Description lengths in bits: of a rule, and of a rule set with its exceptions."""

from __future__ import annotations

import math
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.nodes import GrownTree
from metacost_nb.common.arrays import Array, Floats
from metacost_nb.rules.conditions import Condition
from metacost_nb.runtime.jit import helper, inlined
from metacost_nb.table.ranks import Ranks
from metacost_nb.table.schema import Schema
from metacost_nb.table.training import Sample

# All three are release 8's: the bits of an impossible message, the least count that is not zero,
# and the discount on the rules' own bits, since many rule sets say the same thing.
_IMPOSSIBLE = 1e6
_NOTHING = 1e-6
THEORY_WEIGHT = 0.5
_LN2 = math.log(2.0)
# Bits taken off a lower bound, for the counts under _NOTHING and for rounding.
_FLOOR_MARGIN, _FLOOR_MARGIN_PER_ROW = 1e-3, 1e-9


class ClassTotals(NamedTuple):
    total: float  # the weight of all rows
    positives: float  # the weight of the class whose rules are being chosen


def rule_bits(
    paths: list[list[int]], conditions: list[Condition], schema: Schema, value_bits: Floats
) -> Floats:
    """The bits that it takes to name each rule's columns, and the values that it tests.

    `paths` are positions in `conditions`, and `value_bits` is the result of `bits_per_value`.
    """
    by_column = value_bits.tolist()
    by_condition = _entropy(value_bits, value_bits.sum()) + np.array(
        [
            len(schema.categories[c.feature] or ()) if len(c.members) > 1 else by_column[c.feature]
            for c in conditions
        ]
    )
    sizes = np.fromiter(map(len, paths), np.intp)
    # A rule says how many conditions it has, and their order says nothing.
    by_size = [math.log2(n) - math.lgamma(n + 1) / _LN2 for n in range(1, sizes.max(initial=0) + 1)]
    listed = by_condition.take(np.fromiter(chain.from_iterable(paths), np.intp))
    return np.asarray(
        np.add.reduceat(listed, np.cumsum(sizes) - sizes) + np.take(by_size, sizes - 1)
    )


def bits_per_value(ranks: Ranks, sample: Sample, grown: GrownTree) -> Floats:
    """For each column, the bits that name one of its thresholds or categories."""
    weights, first_bins = sample.weights[sample.rows], ranks.first_bins.tolist()
    bits = np.empty(len(ranks.n_values))
    slots = zip(ranks.code_slots.tolist(), ranks.n_categories.tolist(), strict=True)
    for j, (slot, n_categories) in enumerate(slots):
        if n_categories >= 0:
            counts: Array = np.bincount(ranks.codes[slot, sample.rows].astype(np.intp), weights)
            bits[j] = _entropy(counts[:n_categories], counts.sum())
            continue
        if slot >= 0:
            n_distinct = np.count_nonzero(grown.is_sampled[first_bins[slot] : first_bins[slot + 1]])
        else:
            n_distinct = grown.n_distinct[ranks.sorted_slots[j]]
        bits[j] = 1 + math.log2(n_distinct) / 2 if n_distinct > 1 else 0.0
    return bits


def _entropy(parts: Floats, total: float) -> float:
    return -sum(
        part / total * (math.log2(part) - math.log2(total)) for part in parts.tolist() if part
    )


@helper
def theory_bits(bits: float, n_rules: float) -> float:
    """The cost of sending a set of rules, in any order."""
    return THEORY_WEIGHT * (bits - math.lgamma(n_rules + 1.0) / _LN2)


@helper
def exception_bits(true_positives: float, false_positives: float, totals: ClassTotals) -> float:
    """The bits that it takes to name a rule set's false positives and false negatives.

    It leaves out the lg N that every rule set pays.
    """
    inside, outside = _messages(true_positives, false_positives, totals)
    return _error_bits(*inside) + _error_bits(*outside)


@helper
def tangents_at(true_positives: float, false_positives: float, totals: ClassTotals) -> Any:
    """What `exception_bits_floor` needs in order to be tight near these counts."""
    inside, outside = _messages(true_positives, false_positives, totals)
    return _tangent(inside[0], inside[2]), _tangent(outside[0], outside[2])


@inlined
def exception_bits_floor(
    true_positives: float, false_positives: float, totals: ClassTotals, tangents: Any
) -> float:
    """A lower bound on `exception_bits` that takes no logarithm: -lg lies above its tangents."""
    inside, outside = _messages(true_positives, false_positives, totals)
    floor = _error_bits_floor(inside, tangents[0]) + _error_bits_floor(outside, tangents[1])
    return min(floor, _IMPOSSIBLE) - (_FLOOR_MARGIN + _FLOOR_MARGIN_PER_ROW * totals.total)


@inlined
def _messages(true_positives: float, false_positives: float, totals: ClassTotals) -> Any:
    """The (rows, errors, expected errors) among the covered rows, and among the others.

    The larger part is coded as though it had half of all the errors.
    """
    covered, false_negatives = true_positives + false_positives, totals.positives - true_positives
    half = (false_positives + false_negatives) / 2
    covers_most = covered > totals.total / 2 + _NOTHING
    inside = covered, false_positives, half if covers_most else false_positives
    outside = totals.total - covered, false_negatives, false_negatives if covers_most else half
    return inside, outside


@helper
def _tangent(n: float, expected: float) -> tuple[float, float, float, float]:
    """The height at 0 and the fall of -lg's tangent at about this error rate, and at 1 - it."""
    rate = min(max((expected + 0.5) / (abs(n) + 1.0), _NOTHING), 1.0 - _NOTHING)
    wrong, right = 1 / _LN2 - math.log2(rate), 1 / _LN2 - math.log2(1.0 - rate)
    return wrong, 1 / _LN2 / rate, right, 1 / _LN2 / (1.0 - rate)


@inlined
def _error_bits_floor(message: Any, tangent: Any) -> Any:
    n, errors, expected = message
    rate = min(expected / max(n, _NOTHING), 1.0)
    wrong, right = tangent[0] - tangent[1] * rate, tangent[2] - tangent[3] * (1.0 - rate)
    return errors * wrong + (n - errors) * right


@helper
def _error_bits(n: float, errors: float, expected: float) -> float:
    """The bits to say which `errors` of n rows are wrong, in a code made for `expected` errors."""
    if expected <= _NOTHING:
        return 0.0 if errors <= _NOTHING else _IMPOSSIBLE
    if expected >= n - _NOTHING:
        return 0.0 if errors >= n - _NOTHING else _IMPOSSIBLE
    rate = expected / n
    return -errors * math.log2(rate) - (n - errors) * math.log2(1 - rate)
