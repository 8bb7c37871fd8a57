"""The steps of C4.5RULES in order."""

from __future__ import annotations

from itertools import groupby

import numpy as np

from metacost_nb.c45.nodes import Grown, TreeArrays
from metacost_nb.c45.options import Options
from metacost_nb.c45.pessimism import caution_for
from metacost_nb.c45.rules.coding import Census, RuleCoder
from metacost_nb.c45.rules.generalise import RATE_TOLERANCE, Candidates, candidates
from metacost_nb.c45.rules.layout import Layout, class_weights, lay_out
from metacost_nb.c45.rules.order import default_class, harmless, order_classes
from metacost_nb.c45.rules.paths import leaf_rules
from metacost_nb.c45.rules.seeds import seed_paths
from metacost_nb.c45.rules.select import MOST_TRIED_IN_FULL, Pool, select, select_in_full
from metacost_nb.common.arrays import Bools, Floats
from metacost_nb.rules.rule_list import RuleList, count_rules, shares_of
from metacost_nb.table.training import Sample, TrainingSet

# A rule this unreliable never matches.
_HOPELESS = 0.7
# Laid out by leaf, a rule's rows fill few words. But a larger table must be read in its own order.
_MOST_CELLS_BY_LEAF = 2**20
_EXACT_STARTS = tuple(tenth / 10 for tenth in range(11))
_LARGE_STARTS = (0.0, 1.0)


def induce_rules(
    grown: Grown,
    training: TrainingSet,
    sample: Sample,
    options: Options,
    random: np.random.Generator,
) -> RuleList:
    if not options.prune:
        return _one_rule_a_leaf(grown.shape, training, sample)
    paths, is_large = seed_paths(grown, training, sample, options.confidence)
    coder, totals = RuleCoder(training, sample, grown.is_sampled), grown.counts[0]
    rows, n_cells = None, len(sample.rows) * training.matrix.shape[1]
    if grown.cases is not None and n_cells <= _MOST_CELLS_BY_LEAF:
        rows = grown.cases["row"][: len(sample.rows)].astype(np.int64)
    del grown  # its cases would add to the peak of memory, which is to come
    layout = lay_out(sample, rows)
    found = candidates(paths, training.matrix, layout, totals, caution_for(options.confidence))
    rates = np.array([rule.error_rate for rule in found.rules])
    can_match = rates <= _HOPELESS + RATE_TOLERANCE
    found.covers[~can_match] = 0

    bits, total = np.array([coder.bits(rule) for rule in found.rules]), float(totals.sum())
    is_chosen, stop = np.zeros(len(rates), bool), 0
    for label, rules in groupby(rule.label for rule in found.rules):
        at = slice(stop, stop := stop + len(list(rules)))
        pool = Pool(found.covers[at], bits[at], label, Census(total, float(totals[label])))
        is_chosen[at] = _choose(pool, layout, _LARGE_STARTS if is_large else _EXACT_STARTS, random)
    by_rate = np.argsort(rates.round(11), kind="stable")
    return _listed(found, by_rate[(is_chosen & can_match)[by_rate]].tolist(), layout, totals)


def _choose(
    pool: Pool, layout: Layout, odds: tuple[float, ...], random: np.random.Generator
) -> Bools:
    """One class's best subset of candidates. A climb starts from each of the `odds`."""
    if len(pool.bits) <= MOST_TRIED_IN_FULL:
        return select_in_full(pool, layout)
    return select(pool, layout, [random.random(len(pool.bits)) < p for p in odds])


def _listed(found: Candidates, chosen: list[int], layout: Layout, totals: Floats) -> RuleList:
    """The chosen candidates, class by class, without the harmful ones."""
    rules, covers = found
    by_class: dict[int, list[int]] = {}
    for at in chosen:
        by_class.setdefault(rules[at].label, []).append(at)
    classes, uncovered = order_classes(covers, by_class, layout, len(totals))
    default = default_class(uncovered, totals)
    labels = np.array([rule.label for rule in rules], np.int64)
    kept = harmless(covers, labels, [at for c in classes for at in by_class[c]], default, layout)

    # A rule that decides no row takes its probabilities from the rows that it covers.
    undecided = layout.words["used"].copy()
    decided = class_weights(covers, kept, undecided, layout, len(totals), takes_rows=True)
    rest = class_weights(undecided[None], [0], undecided, layout, len(totals))
    counts = evidence = np.concatenate([decided, rest])
    if not (has_rows := counts.any(axis=1, keepdims=True)).all():
        reach = class_weights(covers, kept, layout.words["used"].copy(), layout, len(totals))
        evidence = np.where(has_rows, counts, np.concatenate([reach, totals[None]]))
    return RuleList([rules[at] for at in kept], default, counts, shares_of(evidence))


def _one_rule_a_leaf(shape: TreeArrays, training: TrainingSet, sample: Sample) -> RuleList:
    leaves = (shape.nodes["n_children"] == 0) & (shape.nodes["weight"] > 0)
    rules = leaf_rules(shape, training.schema, leaves, tightest_only=True)
    uncovered = count_rules(rules, 0, training.matrix, sample).counts[-1]
    default = default_class(uncovered, sample.class_weights())
    return count_rules(rules, default, training.matrix, sample)
