"""The steps of C4.5RULES in order."""

from __future__ import annotations

from functools import reduce

import numpy as np

from metacost_nb.c45.nodes import Grown, Shape
from metacost_nb.c45.options import Options
from metacost_nb.c45.pessimism import caution_for
from metacost_nb.c45.rules.coding import Census, RuleCoder
from metacost_nb.c45.rules.generalise import RATE_TOLERANCE, Candidate, candidates
from metacost_nb.c45.rules.layout import Layout, class_weights, lay_out
from metacost_nb.c45.rules.order import default_class, harmless, order_classes
from metacost_nb.c45.rules.paths import leaf_rules
from metacost_nb.c45.rules.rule_list import RuleList, count_rules, shares_of
from metacost_nb.c45.rules.seeds import seed_paths
from metacost_nb.c45.rules.select import MOST_TRIED_IN_FULL, Pool, select, select_in_full
from metacost_nb.core.arrays import Floats, Words
from metacost_nb.core.training import Sample, TrainingSet

# A rule this unreliable never matches.
_HOPELESS = 0.7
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
    layout, coder, totals = lay_out(sample), RuleCoder(training, sample), sample.class_weights()
    found = candidates(paths, training.matrix, layout, totals, caution_for(options.confidence))
    chosen, odds = {}, _LARGE_STARTS if is_large else _EXACT_STARTS
    for label in sorted(found):
        census = Census(float(totals.sum()), float(totals[label]))
        chosen[label] = _choose(found.pop(label), coder, census, layout, odds, random)
    return _listed({c: best for c, best in chosen.items() if best}, layout, totals)


def _listed(chosen: dict[int, list[Candidate]], layout: Layout, totals: Floats) -> RuleList:
    """The chosen rules in order, without the harmful ones. This empties `chosen`'s lists."""
    unions = {c: reduce(np.bitwise_or, (cover for _, cover in chosen[c])) for c in chosen}
    classes, uncovered = order_classes(unions, layout, len(totals))
    default = default_class(uncovered, totals)
    rules = [rule for label in classes for rule, _ in chosen[label]]
    covers = np.empty((len(rules) + 1, len(layout.words)), np.uint64)
    for at, rule in enumerate(rules):
        covers[at] = chosen[rule.label].pop(0)[1]
    covers[-1] = layout.words["used"]
    kept = harmless(covers[:-1], np.array([r.label for r in rules], np.int64), default, layout)
    counts, evidence = _support(covers, [*kept, -1], layout, len(totals))
    return RuleList([rules[at] for at in kept], default, counts, shares_of(evidence))


def _support(covers: Words, kept: list[int], layout: Layout, k: int) -> tuple[Floats, Floats]:
    """What each kept rule decides, and that again or else what it covers. This spoils `covers`."""
    reach, undecided = class_weights(covers, layout, k)[kept], layout.words["used"].copy()
    for at in kept:
        covers[at] &= undecided
        undecided ^= covers[at]
    counts = class_weights(covers, layout, k)[kept]
    return counts, np.where(counts.any(axis=1, keepdims=True), counts, reach)


def _choose(
    found: list[Candidate],
    coder: RuleCoder,
    census: Census,
    layout: Layout,
    odds: tuple[float, ...],
    random: np.random.Generator,
) -> list[Candidate]:
    """One class's best subset of candidates, the most reliable first."""
    rules, covers = [rule for rule, _ in found], np.array([cover for _, cover in found])
    found.clear()  # on large tables the covers are most of the memory
    rates = np.array([rule.error_rate for rule in rules])
    can_match = rates <= _HOPELESS + RATE_TOLERANCE
    covers[~can_match] = 0
    pool = Pool(covers, np.array([coder.bits(rule) for rule in rules]), rules[0].label, census)
    if len(rules) <= MOST_TRIED_IN_FULL:
        picked = select_in_full(pool, layout)
    else:
        reach = class_weights(covers, layout, int(layout.words["label"][-1]) + 1)
        picked = select(pool, reach, layout, [random.random(len(rules)) < p for p in odds])
    order = np.argsort(rates.round(11), kind="stable")
    return [(rules[at], covers[at].copy()) for at in order if picked[at] and can_match[at]]


def _one_rule_a_leaf(shape: Shape, training: TrainingSet, sample: Sample) -> RuleList:
    leaves = (shape.nodes["n_children"] == 0) & (shape.nodes["weight"] > 0)
    rules = leaf_rules(shape, training.schema, leaves, tightest_only=True)
    uncovered = count_rules(rules, 0, training.matrix, sample).counts[-1]
    default = default_class(uncovered, sample.class_weights())
    return count_rules(rules, default, training.matrix, sample)
