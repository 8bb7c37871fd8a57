"""Puts the chosen rules in order, finds the default class, and drops the harmful rules."""

from __future__ import annotations

import numpy as np

from metacost_nb.c45.information import WEIGHT_TOLERANCE
from metacost_nb.c45.rules.bit_layout import BitLayout, class_weights, weigh
from metacost_nb.common.arrays import Floats, Ints, Words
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
    kept = listed.copy()
    while True:
        checkpoint()
        harm, space = np.zeros(len(kept)), np.empty(len(kept), np.uint64)
        _harm(covers, labels, default, np.array(kept, np.int64), layout, space, harm)
        if not (is_harmful := harm > WEIGHT_TOLERANCE).any():
            return kept
        del kept[is_harmful.argmax()]


@kernel
def _harm(
    by_rule: Words,
    labels: Ints,
    default: int,
    kept: Ints,
    layout: BitLayout,
    right_after: Words,
    harm: Floats,
) -> None:
    """The errors saved by removing each rule, from a backward and a forward pass over the list.

    by_rule: candidates x words, the rows that each covers. labels: each candidate's class.
    kept: the list, as candidates. harm: for each of those, written here.
    right_after: scratch for each of those: the rows of a word that the rest of the list gets right.
    """
    for word in range(layout.words.size):
        label, used = layout.words[word]["label"], layout.words[word]["used"]
        covers = by_rule[:, word]
        right = used if label == default else used ^ used
        for i in range(kept.size - 1, -1, -1):
            right_after[i] = right
            right = (
                right | covers[kept[i]] if labels[kept[i]] == label else right & ~covers[kept[i]]
            )
        undecided = used
        for i in range(kept.size):
            decided = undecided & covers[kept[i]]
            undecided ^= decided
            is_right = labels[kept[i]] == label
            altered = decided & (~right_after[i] if is_right else right_after[i])
            if altered:
                harm[i] += (-1.0 if is_right else 1.0) * weigh(altered, word, layout)
