"""Puts the chosen rules in order, finds the default class, and drops the harmful rules."""

from __future__ import annotations

import numpy as np

from metacost_nb.c45.information import WEIGHT_TOLERANCE
from metacost_nb.c45.rules.bit_layout import BitLayout, class_weights, weigh
from metacost_nb.common.arrays import Floats, Ints, Words
from metacost_nb.rules.bits import ZERO
from metacost_nb.runtime.batches import checkpoint
from metacost_nb.runtime.jit import kernel

_WORDS_PER_BLOCK = 32  # so that a block of each of a thousand rules stays in the cache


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
        _harm(covers, labels, default, np.array(kept, np.int64), layout, space, harm)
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
