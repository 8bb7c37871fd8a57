"""The steps of C4.5RULES in order."""

from __future__ import annotations

from itertools import groupby

import numpy as np

from metacost_nb.c45.nodes import GrownTree, TreeArrays
from metacost_nb.c45.options import Options
from metacost_nb.c45.pessimism import pruning_confidence
from metacost_nb.c45.rules.bit_layout import BitLayout, bit_layout, class_weights
from metacost_nb.c45.rules.coding import ClassTotals, bits_per_value, rule_bits
from metacost_nb.c45.rules.generalise import RATE_TOLERANCE, Candidates, candidates
from metacost_nb.c45.rules.order import default_class, order_classes, without_harmful
from metacost_nb.c45.rules.paths import LeafPaths
from metacost_nb.c45.rules.select import (
    MAX_EXHAUSTIVE,
    ClassCandidates,
    select,
    select_exhaustively,
)
from metacost_nb.c45.rules.starting_paths import starting_paths
from metacost_nb.common.arrays import Bools, Floats, Ints
from metacost_nb.rules.conditions import Rule
from metacost_nb.rules.rule_list import RuleList, count_rules, shares_of
from metacost_nb.table.training import Sample, TrainingSet

# In release 8, a rule less reliable than this stays a candidate but never matches.
_MAX_ERROR_RATE = 0.7
# The order of the rows settles the last bits of sums of fractional weights, and so of the saved
# error rates. For those weights, a larger table keeps its own order, so that models stay the same.
_MAX_VALUES_BY_LEAF = 2**20
# The chance that each candidate is in a hill climb's start: release 8's eleven, or the two ends.
_EXACT_STARTS = tuple(tenth / 10 for tenth in range(11))
_LARGE_STARTS = (0.0, 1.0)


def induce_rules(
    grown: GrownTree,
    training: TrainingSet,
    sample: Sample,
    options: Options,
    random: np.random.Generator,
) -> RuleList:
    if not options.prune:
        return _one_rule_per_leaf(grown.arrays, training, sample)
    leaves, is_large = starting_paths(grown, training, sample, options.confidence)
    value_bits, totals = bits_per_value(training.ranks, sample, grown), grown.counts[0]
    layout = bit_layout(sample, _rows_by_leaf(grown, sample, training.matrix.shape[1]))
    confidence = pruning_confidence(options.confidence)
    found = candidates(leaves, training.matrix, layout, totals, confidence)
    can_match = found.rates <= _MAX_ERROR_RATE + RATE_TOLERANCE
    found.covers[~can_match] = 0

    bits = rule_bits(found.paths, leaves.conditions, training.schema, value_bits)
    chances = _LARGE_STARTS if is_large else _EXACT_STARTS
    is_chosen, stop = np.zeros(len(bits), bool), 0
    for label, rules in groupby(found.labels.tolist()):
        at = slice(stop, stop := stop + len(list(rules)))
        class_totals = ClassTotals(float(totals.sum()), float(totals[label]))
        choices = ClassCandidates(found.covers[at], bits[at], label, class_totals)
        is_chosen[at] = _choose(choices, layout, chances, random)
    by_rate = np.argsort(found.rates.round(11), kind="stable")  # so that rounding breaks no tie
    chosen = by_rate[(is_chosen & can_match)[by_rate]].tolist()
    return _listed(leaves, found, chosen, layout, totals)


def _rows_by_leaf(grown: GrownTree, sample: Sample, n_columns: int) -> Ints | None:
    """The sample's rows leaf by leaf, so that a rule's rows fill few words."""
    if grown.cases is None:
        return None
    cases = grown.cases[: len(sample.rows)]
    if len(cases) * n_columns > _MAX_VALUES_BY_LEAF and (cases["weight"] % 1).any():
        return None
    return cases["row"].astype(np.int64)


def _choose(
    choices: ClassCandidates,
    layout: BitLayout,
    chances: tuple[float, ...],
    random: np.random.Generator,
) -> Bools:
    """One class's best subset of candidates. A climb starts from each of the `chances`."""
    if len(choices.bits) <= MAX_EXHAUSTIVE:
        return select_exhaustively(choices, layout)
    return select(choices, layout, [random.random(len(choices.bits)) < p for p in chances])


def _listed(
    leaves: LeafPaths, found: Candidates, chosen: list[int], layout: BitLayout, totals: Floats
) -> RuleList:
    """The chosen candidates, class by class, without the harmful ones."""
    paths, labels, rates, covers = found
    by_class: dict[int, list[int]] = {}
    for at in chosen:
        by_class.setdefault(int(labels[at]), []).append(at)
    classes, uncovered = order_classes(covers, by_class, layout, len(totals))
    default = default_class(uncovered, totals)
    kept = without_harmful(
        covers, labels, [at for c in classes for at in by_class[c]], default, layout
    )

    # A rule that decides no row takes its probabilities from the rows that it covers.
    undecided = layout.words["used"].copy()
    decided = class_weights(covers, kept, undecided, layout, len(totals), takes_rows=True)
    rest = class_weights(undecided[None], [0], undecided, layout, len(totals))
    counts = evidence = np.concatenate([decided, rest])
    if not (has_rows := counts.any(axis=1, keepdims=True)).all():
        reach = class_weights(covers, kept, layout.words["used"].copy(), layout, len(totals))
        evidence = np.where(has_rows, counts, np.concatenate([reach, totals[None]]))
    rules = [
        Rule(leaves.conditions_of(paths[at]), int(labels[at]), float(rates[at])) for at in kept
    ]
    return RuleList(rules, default, counts, shares_of(evidence))


def _one_rule_per_leaf(tree: TreeArrays, training: TrainingSet, sample: Sample) -> RuleList:
    leaves = (tree.nodes["n_children"] == 0) & (tree.nodes["weight"] > 0)
    paths = LeafPaths(training.schema)
    paths.add(tree, leaves, tightest_only=True)
    rules = paths.rules()
    uncovered = count_rules(rules, 0, training.matrix, sample).counts[-1]
    default = default_class(uncovered, sample.class_weights())
    return count_rules(rules, default, training.matrix, sample)
