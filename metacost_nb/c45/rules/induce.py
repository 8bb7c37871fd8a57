"""The steps of C4.5RULES, and the last of them, which makes a list of the chosen rules."""

from __future__ import annotations

from itertools import groupby

import numpy as np

from metacost_nb.c45.measures import WEIGHT_TOLERANCE, pruning_confidence
from metacost_nb.c45.nodes import GrownTree, TreeArrays
from metacost_nb.c45.options import Options
from metacost_nb.c45.rules.bit_layout import BitLayout, bit_layout, class_weights, weigh
from metacost_nb.c45.rules.coding import ClassTotals, bits_per_value, rule_bits
from metacost_nb.c45.rules.generalise import RATE_TOLERANCE, Candidates, candidates
from metacost_nb.c45.rules.paths import LeafPaths, starting_paths
from metacost_nb.c45.rules.select import (
    MAX_EXHAUSTIVE,
    ClassCandidates,
    select,
    select_exhaustively,
)
from metacost_nb.common.arrays import Bools, Floats, Ints, Words
from metacost_nb.rules.bits import ZERO
from metacost_nb.rules.conditions import Rule
from metacost_nb.rules.rule_list import RuleList, count_rules, shares_of
from metacost_nb.runtime.batches import checkpoint
from metacost_nb.runtime.jit import kernel
from metacost_nb.table.training import Sample, TrainingSet

# In release 8, a rule less reliable than this stays a candidate but never matches.
_MAX_ERROR_RATE = 0.7
# The chance that each candidate is in a hill climb's start: release 8's eleven, or the two ends.
_EXACT_STARTS = tuple(tenth / 10 for tenth in range(11))
_LARGE_STARTS = (0.0, 1.0)

_WORDS_PER_BLOCK = 32  # so that a block of each of a thousand rules stays in the cache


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
    # With the rows laid out leaf by leaf, a rule's rows fill few words.
    by_leaf = None if grown.cases is None else grown.cases["row"][: len(sample.rows)]
    layout = bit_layout(sample, None if by_leaf is None else by_leaf.astype(np.intp))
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


def order_classes(
    covers: Words, chosen: dict[int, list[int]], layout: BitLayout, n_classes: int
) -> tuple[list[int], Floats]:
    """The classes that have chosen rules, by fewest false positives.

    Also returns the class weights of the rows that none covers.
    """
    labels, placed = sorted(chosen), []
    uncovered = layout.words["used"].copy()
    unions = np.zeros((len(labels), len(uncovered)), np.uint64)
    for union, label in zip(unions, labels, strict=True):
        for at in chosen[label]:
            union |= covers[at]
    waiting = list(range(len(labels)))
    while waiting:
        checkpoint()
        reach = class_weights(unions, waiting, uncovered, layout, n_classes)
        for turn, at in enumerate(waiting):
            reach[turn, labels[at]] = 0.0
        wrong = np.add.reduce(reach, axis=1).tolist()
        fewest = min(wrong) + WEIGHT_TOLERANCE
        placed.append(waiting.pop([count <= fewest for count in wrong].index(True)))
        uncovered &= ~unions[placed[-1]]
    left_over = class_weights(uncovered[None], [0], uncovered, layout, n_classes)[0]
    return [labels[at] for at in placed], left_over


def default_class(uncovered: Floats, totals: Floats) -> int:
    """The class with most uncovered rows; on a tie, the more frequent and then the first."""
    tied = np.where(uncovered >= uncovered.max() - WEIGHT_TOLERANCE, totals, -1.0)
    return int(np.argmax((tied >= tied.max() - WEIGHT_TOLERANCE) & (tied > 0)))


def without_harmful(
    covers: Words, labels: Ints, listed: list[int], default: int, layout: BitLayout
) -> list[int]:
    """The list after removing, one at a time, the first rule whose removal lowers the errors."""
    kept, space = listed.copy(), np.empty((len(listed) + 2, _WORDS_PER_BLOCK), np.uint64)
    while True:
        checkpoint()
        harm = np.zeros(len(kept))
        _harm(covers, labels, default, np.array(kept, np.intp), layout, space, harm)
        if not (is_harmful := harm > WEIGHT_TOLERANCE).any():
            return kept
        del kept[is_harmful.argmax()]


@kernel
def _harm(
    covers: Words,
    labels: Ints,
    default: int,
    rules: Ints,
    layout: BitLayout,
    space: Words,
    harm: Floats,
) -> None:
    """The errors saved by removing each rule, from a backward and a forward pass over the list.

    covers: candidates x words. labels: each candidate's class.
    rules: the list, as candidates. harm: for each of those, added to here.
    space: for one block of words. Row i holds the rows that the list gets right if it starts at
        rule i, and the last holds those that no earlier rule has decided.
    """
    undecided, start = space[-1], 0
    while start < layout.words.size:
        label, n = layout.words[start]["label"], 0  # a block has one class
        while n < min(_WORDS_PER_BLOCK, layout.words.size - start):
            word = layout.words[start + n]
            if word["label"] != label:
                break
            undecided[n], space[rules.size, n] = word["used"], ~ZERO if label == default else ZERO
            n += 1
        for i in range(rules.size - 1, -1, -1):
            cover, right, after = covers[rules[i], start:], space[i], space[i + 1]
            is_right = ~ZERO if labels[rules[i]] == label else ZERO
            for w in range(n):
                right[w] = after[w] & ~cover[w] | cover[w] & is_right
        for i in range(rules.size):
            cover, right, after = covers[rules[i], start:], space[i], space[i + 1]
            sign = -1.0 if labels[rules[i]] == label else 1.0
            for w in range(n):
                altered = undecided[w] & (right[w] ^ after[w])
                undecided[w] &= ~cover[w]
                if altered:
                    harm[i] += sign * weigh(altered, start + w, layout)
        start += n
