"""Puts the chosen rules in order, finds the default class, and drops the harmful rules."""

from __future__ import annotations

import numpy as np

from metacost_nb.c45.information import WEIGHT_TOLERANCE
from metacost_nb.c45.rules.bit_layout import BitLayout, class_weights, weigh
from metacost_nb.common.arrays import Floats, Ints, Words
from metacost_nb.rules.bits import ZERO
from metacost_nb.runtime.batches import checkpoint
from metacost_nb.runtime.jit import kernel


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
    kept, words = listed.copy(), layout.words
    right_from = np.empty((len(kept) + 1, len(words)), np.uint64)
    right_from[-1] = np.where(words["label"] == default, words["used"], ZERO)
    at = len(kept)
    while True:
        checkpoint()
        rules, undecided = np.array(kept, np.int64), words["used"].copy()
        at = _first_harmful(covers, labels, rules, layout, right_from, at, undecided)
        if at < 0:
            return kept
        del kept[at]
        right_from = right_from[1:]  # so the rules after it keep theirs, which still hold


@kernel
def _first_harmful(
    covers: Words,
    labels: Ints,
    rules: Ints,
    layout: BitLayout,
    right_from: Words,
    n_stale: int,
    undecided: Words,
) -> int:
    """The first rule whose removal would lower the errors, or -1, by a backward and a forward pass.

    covers: candidates x words. labels: each candidate's class. rules: the list, as candidates.
    right_from: (rules + 1) x words: the rows that the list gets right if it starts at that rule.
        The first `n_stale` are worked out here.
    undecided: scratch, holding every row on entry.
    """
    words = layout.words
    for i in range(n_stale - 1, -1, -1):
        cover, label, right, after = (
            covers[rules[i]],
            labels[rules[i]],
            right_from[i],
            right_from[i + 1],
        )
        for word in range(words.size):
            is_right = words[word]["label"] == label
            right[word] = after[word] | cover[word] if is_right else after[word] & ~cover[word]
    for i in range(rules.size):
        cover, right, after, harm = covers[rules[i]], right_from[i], right_from[i + 1], 0.0
        for word in range(words.size):
            altered = undecided[word] & (right[word] ^ after[word])
            undecided[word] &= ~cover[word]
            if altered:
                weight = weigh(altered, word, layout)
                harm += -weight if words[word]["label"] == labels[rules[i]] else weight
        if harm > WEIGHT_TOLERANCE:
            return i
    return -1
