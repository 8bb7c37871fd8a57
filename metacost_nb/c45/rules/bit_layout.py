"""Sets of a sample's rows as bitsets: arrays of 64-bit words, with a bit for each row.

Rows are laid out by class and then by weight, and each class starts a new word. So a word has one
class, and mostly one weight, and weighing it takes one popcount.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, Words, read_only
from metacost_nb.rules.bits import ONE, gather, lowest_bit, meeting, popcount
from metacost_nb.rules.conditions import Condition, packed
from metacost_nb.runtime.jit import helper, kernel
from metacost_nb.table.training import Sample

_WORD = np.dtype(
    [
        ("weight", np.float64),  # what each of its rows weighs, or 0 if they differ
        ("label", np.intp),
        ("used", np.uint64),  # the bits that are rows, not padding
    ]
)
# Whole weights below this share a 16-bit key with the class, which NumPy sorts in linear time.
# That leaves room for 2,048 classes, just over `MAX_CLASSES`.
_SMALL_WEIGHTS = 32


class BitLayout(NamedTuple):
    words: Array  # of _WORD
    weights: Floats  # words x 64: each bit's weight
    rows: Ints  # words x 64: each bit's row of the table


def bit_layout(sample: Sample, rows: Ints | None = None) -> BitLayout:
    """Rows of one class and weight keep their order in `rows`, or else in the sample."""
    rows = sample.rows if rows is None else read_only(rows)
    labels, weights = sample.labels.take(rows), sample.weights.take(rows)
    keys = np.minimum(weights, _SMALL_WEIGHTS - 1).astype(np.uint16)
    if (keys == weights).all():
        order = np.argsort(keys + _SMALL_WEIGHTS * labels.astype(np.uint16), kind="stable")
    else:
        order = np.argsort(weights, kind="stable")
        order = order[np.argsort(labels[order].astype(np.uint16), kind="stable")]
    n_words = int((-(-np.bincount(labels) // 64)).sum())
    by_bit = np.zeros((n_words, 64)), np.zeros((n_words, 64), np.intp)
    layout = BitLayout(np.zeros(n_words, _WORD), *by_bit)
    _fill(order, rows, labels, weights, layout)
    return layout


def rows_meeting(conditions: Sequence[Condition], matrix: Floats, layout: BitLayout) -> Words:
    """Conditions x words: the rows that meet each, and any padding. Sort them by feature."""
    bits = np.empty((len(conditions), len(layout.words)), np.uint64)
    records, members = map(read_only, packed(conditions))  # as a `RuleList` has them
    _rows_meeting(records, members, matrix, read_only(layout.rows), np.empty(64), bits)
    return bits


def class_weights(
    sets: Words,
    picks: Sequence[int],
    among: Words,
    layout: BitLayout,
    n_classes: int,
    takes_rows: bool = False,
) -> Floats:
    """Picks x classes: the weight of the rows of each picked set that are `among` these.

    If it `takes_rows`, each set in turn removes its rows from `among`.
    """
    weights = np.zeros((len(picks), n_classes))
    _class_weights(sets, np.array(picks, np.intp), among, takes_rows, layout, weights)
    return weights


@helper
def weigh(bits: Any, word: int, layout: BitLayout) -> Any:
    """The weight of the rows whose bits are set, in that word of the layout."""
    weight = layout.words[word]["weight"]
    if weight > 0.0:
        return weight * popcount(bits)
    total = 0.0
    while bits:
        total += layout.weights[word, lowest_bit(bits)]
        bits &= bits - ONE
    return total


@kernel
def _rows_meeting(
    conditions: Array, members: Array, matrix: Floats, rows: Ints, values: Floats, bits: Words
) -> None:
    """Evaluate conditions on 64 rows at a time, into `bits` (conditions x words).

    conditions, members: as `packed` gives them. rows: as in `BitLayout`.
    values: scratch for one column of 64 rows.
    """
    for word in range(rows.shape[0]):
        feature = np.int64(-1)
        for c in range(conditions.size):
            condition = conditions[c]
            if condition["feature"] != feature:
                feature = condition["feature"]
                gather(matrix, rows[word], feature, values)
            bits[c, word] = meeting(condition, members, values)


@kernel
def _class_weights(
    sets: Words, picks: Ints, among: Words, takes_rows: bool, layout: BitLayout, weights: Floats
) -> None:
    """Weighted popcount of `sets[pick] & among`, into `weights` (picks x classes).

    sets: sets x words. among: one bitset.
    """
    for turn in range(picks.size):
        rows = sets[picks[turn]]
        for word in range(rows.size):
            bits = rows[word] & among[word]
            if bits:
                weights[turn, layout.words[word]["label"]] += weigh(bits, word, layout)
                if takes_rows:
                    among[word] ^= bits


@kernel
def _fill(order: Ints, rows: Ints, labels: Ints, weights: Floats, layout: BitLayout) -> None:
    """Give each row its bit. `order` sorts `rows`, `labels` and `weights` by class and weight."""
    at, bit, word = -1, 64, layout.words[0]
    for i in range(order.size):
        place = np.uint64(order[i])
        if bit == 64 or labels[place] != word["label"]:
            at, bit = at + 1, 0
            word = layout.words[at]
            word["label"], word["weight"] = labels[place], weights[place]
        if weights[place] != word["weight"]:
            word["weight"] = 0.0
        word["used"] |= ONE << np.uint64(bit)
        layout.rows[at, bit], layout.weights[at, bit] = rows[place], weights[place]
        bit += 1
