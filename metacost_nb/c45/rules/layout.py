"""Sets of a sample's rows as bits.

Rows are laid out by class and then by weight, and each class starts a new word. So a word has
one class, and mostly one weight, and weighing it takes one popcount.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.conditions import Condition, packed
from metacost_nb.c45.nodes import spans
from metacost_nb.c45.rules.bits import ONE, gather, lowest_bit, meeting, popcount
from metacost_nb.core.arrays import Array, Floats, Ints, Words
from metacost_nb.core.jit import helper, kernel
from metacost_nb.core.training import Sample

_WORD = np.dtype(
    [
        ("weight", np.float64),  # what each of its rows weighs, or 0 if they differ
        ("label", np.int64),
        ("used", np.uint64),  # the bits that are rows, not padding
    ]
)


class Layout(NamedTuple):
    words: Array
    weights: Floats  # words x 64
    rows: Ints  # words x 64


def lay_out(sample: Sample) -> Layout:
    labels, weights = sample.labels[sample.rows], sample.weights[sample.rows]
    order = np.argsort(_weight_ranks(weights), kind="stable")
    order = order[np.argsort(labels[order].astype(np.uint16), kind="stable")]
    sizes = np.bincount(labels, minlength=sample.n_classes)
    n_words = -(-sizes // 64)
    places = spans(64 * (np.cumsum(n_words) - n_words), sizes)

    words = np.zeros(n_words.sum(), _WORD)
    layout = Layout(words, np.zeros((len(words), 64)), np.zeros((len(words), 64), np.int64))
    layout.weights.ravel()[places] = weights[order]
    layout.rows.ravel()[places] = sample.rows[order]
    lightest = layout.weights[:, 0]
    words["weight"] = np.where(lightest == layout.weights.max(axis=1), lightest, 0.0)
    words["label"] = np.repeat(np.arange(sample.n_classes), n_words)
    words["used"] = np.packbits(layout.weights > 0, bitorder="little").view("<u8")
    return layout


def _weight_ranks(weights: Floats) -> Array:
    """Something that sorts like the weights. NumPy sorts 16-bit integers in linear time."""
    small = np.minimum(weights, 2**16 - 1).astype(np.uint16)
    return small if (small == weights).all() else weights


def mark(conditions: Sequence[Condition], matrix: Floats, layout: Layout) -> Words:
    """Conditions x words: the rows that meet each. It is quickest with them sorted by feature."""
    bits = np.empty((len(conditions), len(layout.words)), np.uint64)
    _mark(*packed(conditions), matrix, layout, np.empty(64), bits)
    return bits


def class_weights(sets: Words, layout: Layout, n_classes: int) -> Floats:
    """Sets x classes: the weight of each class in each set."""
    weights = np.zeros((len(sets), n_classes))
    _class_weights(sets, layout, weights)
    return weights


@helper
def weigh(bits: Any, word: int, layout: Layout) -> Any:
    if layout.words[word]["weight"] > 0.0:
        return layout.words[word]["weight"] * popcount(bits)
    total = 0.0
    while bits:
        total += layout.weights[word, lowest_bit(bits)]
        bits &= bits - ONE
    return total


@kernel
def _mark(
    conditions: Array, members: Array, matrix: Floats, layout: Layout, values: Floats, bits: Words
) -> None:
    for word in range(layout.words.size):
        feature = np.int64(-1)
        for c in range(conditions.size):
            condition = conditions[c]
            if condition["feature"] != feature:
                feature = condition["feature"]
                gather(matrix, layout.rows[word], feature, values)
            bits[c, word] = meeting(condition, members, values) & layout.words[word]["used"]


@kernel
def _class_weights(sets: Words, layout: Layout, weights: Floats) -> None:
    for s in range(sets.shape[0]):
        for word in range(sets.shape[1]):
            if sets[s, word]:
                weights[s, layout.words[word]["label"]] += weigh(sets[s, word], word, layout)
