"""Puts the chosen rules in order, finds the default class, and drops the harmful rules."""

from __future__ import annotations

import numpy as np

from metacost_nb.c45.information import WEIGHT_TOLERANCE
from metacost_nb.c45.rules.layout import Layout, class_weights, weigh
from metacost_nb.core.arrays import Floats, Ints, Words
from metacost_nb.core.batches import checkpoint
from metacost_nb.core.jit import kernel


def order_classes(
    unions: dict[int, Words], layout: Layout, n_classes: int
) -> tuple[list[int], Floats]:
    """Classes by fewest false positives, from the rows that each one's rules cover.

    Also returns the class weights of the rows that none covers.
    """
    waiting, placed = sorted(unions), []
    uncovered = layout.words["used"].copy()
    while waiting:
        checkpoint()
        reach = class_weights(np.array([unions[c] for c in waiting]) & uncovered, layout, n_classes)
        reach[np.arange(len(waiting)), waiting] = 0.0
        wrong = reach.sum(axis=1)
        placed.append(waiting.pop(int(np.argmax(wrong <= wrong.min() + WEIGHT_TOLERANCE))))
        uncovered &= ~unions[placed[-1]]
    return placed, class_weights(uncovered[None], layout, n_classes)[0]


def default_class(uncovered: Floats, totals: Floats) -> int:
    """The class with most uncovered rows; on a tie, the more frequent and then the first."""
    tied = np.where(uncovered >= uncovered.max() - WEIGHT_TOLERANCE, totals, -1.0)
    return int(np.argmax((tied >= tied.max() - WEIGHT_TOLERANCE) & (tied > 0)))


def harmless(covers: Words, labels: Ints, default: int, layout: Layout) -> Ints:
    """The rules left after removing, one at a time, the first whose removal lowers the errors."""
    kept = np.arange(len(labels), dtype=np.int64)
    while True:
        checkpoint()
        harm = np.zeros(len(kept))
        _harm(covers, labels, default, kept, layout, np.empty(len(kept), np.uint64), harm)
        if not (is_harmful := harm > WEIGHT_TOLERANCE).any():
            return kept
        kept = np.delete(kept, is_harmful.argmax())


@kernel
def _harm(
    by_rule: Words,
    labels: Ints,
    default: int,
    kept: Ints,
    layout: Layout,
    right_after: Words,
    harm: Floats,
) -> None:
    """How many errors fewer the list would make without each of the kept rules."""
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
