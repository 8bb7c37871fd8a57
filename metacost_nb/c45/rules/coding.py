"""Description lengths in bits: of a rule, and of a rule set with its exceptions."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats
from metacost_nb.rules.conditions import Rule
from metacost_nb.runtime.jit import helper
from metacost_nb.table.ranks import Ranks
from metacost_nb.table.sorted_columns import MISSING, RISES, ROW_SHIFT
from metacost_nb.table.training import Sample, TrainingSet

# All three are release 8's: the bits of an impossible message, the least count that is not zero,
# and the discount on the rules' own bits, since many rule sets say the same thing.
_IMPOSSIBLE = 1e6
_NOTHING = 1e-6
THEORY_WEIGHT = 0.5
_LN2 = math.log(2.0)


class ClassTotals(NamedTuple):
    total: float  # the weight of all rows
    positives: float  # the weight of the class whose rules are being chosen


class RuleCoder:
    """The bits that it takes to name a rule's columns, and the values that it tests."""

    def __init__(self, training: TrainingSet, sample: Sample, is_used: Bools) -> None:
        """`is_used` is the sample's `Ranks.bins_used_by`."""
        self._categories = training.schema.categories
        weights = sample.weights[sample.rows]
        ranks, bits = training.ranks, np.empty(len(self._categories))
        for j, n_categories in enumerate(ranks.n_categories.tolist()):
            if n_categories < 0:
                n_distinct = _count_distinct(ranks, j, sample, is_used)
                bits[j] = 1 + math.log2(n_distinct) / 2 if n_distinct > 1 else 0.0
            else:
                codes = ranks.codes[ranks.code_slots[j]].take(sample.rows)
                counts: Array = np.bincount(codes, weights)
                bits[j] = _entropy(counts[:n_categories], counts.sum())
        self._choice_bits = _entropy(bits, bits.sum())
        self._value_bits = bits.tolist()

    def bits(self, rule: Rule) -> float:
        size = len(rule.conditions)
        total = size * self._choice_bits + math.log2(size) - math.lgamma(size + 1) / _LN2
        for condition in rule.conditions:
            feature, is_subset = condition.feature, len(condition.members) > 1
            total += (
                len(self._categories[feature] or ()) if is_subset else self._value_bits[feature]
            )
        return total


def _count_distinct(ranks: Ranks, j: int, sample: Sample, is_used: Bools) -> int:
    """How many values of a numeric column the sample's rows have, with missing as one more."""
    if (slot := ranks.code_slots[j]) >= 0:
        return int(np.count_nonzero(is_used[ranks.first_bins[slot] : ranks.first_bins[slot + 1]]))
    entries = ranks.sorted_columns[ranks.sorted_slots[j]]
    if len(sample.rows) == len(entries):
        return int(ranks.n_values[j]) + bool(entries[-1] & MISSING)
    rises = np.flatnonzero(entries & RISES != 0)
    return int(np.count_nonzero(np.add.reduceat(sample.weights.take(entries >> ROW_SHIFT), rises)))


def _entropy(parts: Floats, total: float) -> float:
    return -sum(
        part / total * (math.log2(part) - math.log2(total)) for part in parts.tolist() if part
    )


@helper
def theory_bits(rule_bits: float, n_rules: float) -> float:
    """The cost of sending a set of rules, in any order."""
    return THEORY_WEIGHT * (rule_bits - math.lgamma(n_rules + 1.0) / _LN2)


@helper
def exception_bits(true_positives: float, false_positives: float, totals: ClassTotals) -> float:
    """The bits that it takes to name a rule set's false positives and false negatives.

    It leaves out the lg N that every rule set pays.
    """
    covered, false_negatives = true_positives + false_positives, totals.positives - true_positives
    half = (false_positives + false_negatives) / 2
    covers_most = covered > totals.total / 2 + _NOTHING
    inside = _error_bits(covered, false_positives, half if covers_most else false_positives)
    outside = _error_bits(
        totals.total - covered, false_negatives, false_negatives if covers_most else half
    )
    return inside + outside


@helper
def _error_bits(n: float, errors: float, expected: float) -> float:
    """The bits to say which `errors` of n rows are wrong, in a code made for `expected` errors."""
    if expected <= _NOTHING:
        return 0.0 if errors <= _NOTHING else _IMPOSSIBLE
    if expected >= n - _NOTHING:
        return 0.0 if errors >= n - _NOTHING else _IMPOSSIBLE
    rate = expected / n
    return -errors * math.log2(rate) - (n - errors) * math.log2(1 - rate)
