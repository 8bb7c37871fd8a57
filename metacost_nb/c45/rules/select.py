"""Chooses, for one class, the subset of its candidate rules with the shortest description."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.rules.bit_layout import BitLayout, class_weights, weigh
from metacost_nb.c45.rules.coding import THEORY_WEIGHT, ClassTotals, exception_bits, theory_bits
from metacost_nb.common.arrays import Bools, Floats, Words
from metacost_nb.rules.bits import ONE, ZERO
from metacost_nb.runtime.batches import STEPS_PER_CALL, checkpoint
from metacost_nb.runtime.jit import helper, kernel

MAX_EXHAUSTIVE = 10  # release 8 tries every subset of up to this many candidates
# A set must be shorter by this share of its length to count as shorter, despite rounding.
BITS_TOLERANCE = 1e-10


class ClassCandidates(NamedTuple):
    """One class's candidates."""

    covers: Words  # candidates x words: the rows that each covers
    bits: Floats  # the description length of each
    label: int
    totals: ClassTotals


class _Climb(NamedTuple):
    chosen: Bools
    # Rules x (true, false positives). For a chosen rule, the rows that it alone covers; for
    # another, the uncovered rows that it would add. One more entry holds all the covered rows.
    marginal: Floats
    counters: Words  # how many chosen rules cover each row, a binary digit to a bitset
    rows: Words  # the rows that no chosen rule covers, those that one does, and a spare


def select(choices: ClassCandidates, layout: BitLayout, starts: Sequence[Bools]) -> Bools:
    """Hill-climb from each start, a mask over the candidates, and return the best result."""
    n_rules, n_words = choices.covers.shape
    climb = _Climb(
        np.zeros(n_rules, np.bool_),
        np.zeros((n_rules + 1, 2)),
        np.zeros((n_rules.bit_length(), n_words), np.uint64),
        np.zeros((3, n_words), np.uint64),
    )
    used, n_classes = layout.words["used"].copy(), int(layout.words["label"][-1]) + 1
    reach = class_weights(choices.covers, range(n_rules), used, layout, n_classes)
    climb.marginal[:-1, 0] = reach[:, choices.label]
    climb.marginal[:-1, 1] = reach.sum(axis=1) - reach[:, choices.label]
    climb.rows[0] = ~ZERO
    sets, lengths = np.array(starts), np.full(len(starts), np.nan)
    while np.isnan(lengths[-1]):
        checkpoint()
        _climb_each(choices, layout, climb, sets, lengths)
    best, shortest = starts[0], np.inf
    for wanted, length in zip(sets, lengths.tolist(), strict=True):
        if length + BITS_TOLERANCE * (1 + abs(length)) < shortest:
            best, shortest = wanted, length
    return best


def select_exhaustively(choices: ClassCandidates, layout: BitLayout) -> Bools:
    """Try every subset. A tie goes to the first in binary counting order."""
    n_rules = len(choices.bits)
    best = _shortest(choices, layout, np.zeros((2**n_rules, 2)))
    return np.asarray(best >> np.arange(n_rules) & 1 == 1)


@kernel
def _shortest(choices: ClassCandidates, layout: BitLayout, within: Floats) -> int:
    """Exhaustive search, by a subset-sum (zeta) transform. Return the best subset as a bit mask.

    within: 2**rules x (weight of the class, weight of the others), all zero on entry.
    """
    covers, n_rules = choices.covers, choices.bits.size
    # Weigh the rows by which rules cover them, and by whether they are of the class...
    for word in range(layout.words.size):
        waiting = layout.words[word]["used"]
        side = np.int64(layout.words[word]["label"] != choices.label)
        while waiting:
            row, alike, subset = waiting & ~(waiting - ONE), waiting, 0
            for rule in range(n_rules):
                is_covered = covers[rule, word] & row != ZERO
                alike &= covers[rule, word] if is_covered else ~covers[rule, word]
                subset |= int(is_covered) << rule
            within[subset, side] += weigh(alike, word, layout)
            waiting ^= alike
    # ...then sum over subsets, to weigh the rows that no rule outside each subset covers.
    for rule in range(n_rules):
        for subset in range(within.shape[0]):
            if subset >> rule & 1:
                within[subset, 0] += within[subset - (1 << rule), 0]
                within[subset, 1] += within[subset - (1 << rule), 1]

    best, shortest = 0, np.inf
    for subset in range(within.shape[0]):
        rule_bits, count = 0.0, 0.0
        for rule in range(n_rules):
            rule_bits += choices.bits[rule] * (subset >> rule & 1)
            count += subset >> rule & 1
        length = theory_bits(rule_bits, count)
        if length < shortest:
            true_positives, false_positives = (
                within[-1, 0] - within[~subset, 0],
                within[-1, 1] - within[~subset, 1],
            )
            length += exception_bits(true_positives, false_positives, choices.totals)
        if length + BITS_TOLERANCE * (1 + abs(length)) < shortest:
            best, shortest = subset, length
    return best


@kernel
def _climb_each(
    choices: ClassCandidates, layout: BitLayout, climb: _Climb, sets: Bools, lengths: Floats
) -> None:
    """Steepest-descent hill climbing: add or remove the one rule that saves most bits.

    sets: starts x candidates, each improved in place.
    lengths: each start's final description length, or NaN until its climb has ended.

    It pauses when its time is up. One call serves many starts, since each return may have to wait
    for another thread's Python.
    """
    marginal, steps, at = climb.marginal, 0, 0
    while at < lengths.size and steps < STEPS_PER_CALL:
        if lengths[at] == lengths[at]:
            at += 1
            continue
        wanted = sets[at]
        steps += _move(choices, layout, climb, wanted) + 16 * wanted.size
        true_positives, false_positives, rule_bits, count = (
            marginal[-1, 0],
            marginal[-1, 1],
            0.0,
            0.0,
        )
        for rule in range(wanted.size):
            rule_bits += choices.bits[rule] * wanted[rule]
            count += wanted[rule]
        present = exception_bits(true_positives, false_positives, choices.totals)
        shortest = theory_bits(rule_bits, count) + present
        fewer = theory_bits(rule_bits, max(count - 1.0, 0.0))
        more = theory_bits(rule_bits, count + 1.0)
        best = -1
        for rule in range(wanted.size):
            sign, length = (-1.0, fewer) if wanted[rule] else (1.0, more)
            length += sign * THEORY_WEIGHT * choices.bits[rule]
            if marginal[rule, 0] == 0.0 and marginal[rule, 1] == 0.0:
                length += present
            else:
                new_true, new_false = (
                    true_positives + sign * marginal[rule, 0],
                    false_positives + sign * marginal[rule, 1],
                )
                length += exception_bits(new_true, new_false, choices.totals)
            if length + BITS_TOLERANCE * (1 + abs(length)) < shortest:
                best, shortest = rule, length
        if best < 0:
            lengths[at] = shortest
        else:
            wanted[best] = not wanted[best]


@helper
def _move(choices: ClassCandidates, layout: BitLayout, climb: _Climb, wanted: Bools) -> Any:
    """Make `wanted` the chosen set, reweighing only the rows that change. Return the work done.

    Each row's count of chosen rules is a bit-sliced counter, so 64 rows are counted at once.
    """
    chosen, counters, carry = climb.chosen, climb.counters, climb.rows[2]
    n_toggled = 0
    for rule in range(wanted.size):
        if wanted[rule] != chosen[rule]:
            n_toggled += 1
            borrow = ZERO if wanted[rule] else ~ZERO
            for place in range(counters.shape[0]):
                digit, incoming = counters[place], carry if place else choices.covers[rule]
                for word in range(carry.size):
                    bits, added = digit[word], incoming[word]
                    digit[word], carry[word] = bits ^ added, (bits ^ borrow) & added

    steps, several = counters.size, carry
    for word in range(several.size):
        several[word] = ZERO
    for place in range(1, counters.shape[0]):
        for word in range(several.size):
            several[word] |= counters[place, word]
    for word in range(several.size):
        none, one = ~(counters[0, word] | several[word]), counters[0, word] & ~several[word]
        was_none, was_one = climb.rows[0, word], climb.rows[1, word]
        climb.rows[0, word], climb.rows[1, word] = none, one
        # A row that one rule covers may have changed hands, if several rules were toggled.
        touched = (none ^ was_none) | (one ^ was_one) | (one if n_toggled > 1 else ZERO)
        if not touched:
            continue
        steps += wanted.size
        side, covers = (
            np.int64(layout.words[word]["label"] != choices.label),
            choices.covers[:, word],
        )
        for rule in range(wanted.size + 1):
            if rule == wanted.size:
                before, after = ~was_none, ~none
            elif covers[rule] & touched:
                before = covers[rule] & (was_one if chosen[rule] else was_none)
                after = covers[rule] & (one if wanted[rule] else none)
            else:
                continue
            if before != after:
                gained = weigh(after & ~before, word, layout)
                climb.marginal[rule, side] += gained - weigh(before & ~after, word, layout)
    for rule in range(wanted.size):
        chosen[rule] = wanted[rule]
    return steps
