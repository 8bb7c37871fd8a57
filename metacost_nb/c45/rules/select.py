"""Chooses, for one class, the subset of its candidate rules with the shortest description."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.rules.bit_layout import BitLayout, class_weights, weigh
from metacost_nb.c45.rules.coding import (
    THEORY_WEIGHT,
    ClassTotals,
    exception_bits,
    exception_bits_floor,
    tangents_at,
    theory_bits,
)
from metacost_nb.common.arrays import Bools, Floats, Ints, Words
from metacost_nb.rules.bits import ONE, ZERO
from metacost_nb.runtime.batches import STEPS_PER_CALL, checkpoint
from metacost_nb.runtime.jit import helper, inlined, kernel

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
    """A hill climb's present set of rules, with what it takes to price every single change."""

    chosen: Words  # by rule: all ones or all zeros, to serve as a mask
    # (True, false positives) x rules. For a chosen rule, the rows that it alone covers; for
    # another, the uncovered rows that it would add. One more column holds all the covered rows.
    marginal: Floats
    counters: Words  # words x binary digits: how many chosen rules cover each row
    floors: Floats  # scratch, by rule
    # The covers as a sparse matrix by word: entries [starts[w], starts[w + 1]) are word w's.
    starts: Ints
    rules: Words
    covers: Words


def select(choices: ClassCandidates, layout: BitLayout, starts: Sequence[Bools]) -> Bools:
    """Hill-climb from each start, a mask over the candidates, and return the best result."""
    n_rules, n_words = choices.covers.shape
    words, rules = np.divmod(np.flatnonzero((choices.covers != ZERO).T), n_rules)
    climb = _Climb(
        np.zeros(n_rules, np.uint64),
        np.zeros((2, n_rules + 1)),
        np.zeros((n_words, n_rules.bit_length()), np.uint64),
        np.empty(n_rules),
        words.searchsorted(np.arange(n_words + 1)),
        rules.astype(np.uint64),
        choices.covers[rules, words],
    )
    used, n_classes = layout.words["used"].copy(), int(layout.words["label"][-1]) + 1
    reach = class_weights(choices.covers, range(n_rules), used, layout, n_classes)
    climb.marginal[0, :-1] = reach[:, choices.label]
    climb.marginal[1, :-1] = reach.sum(axis=1) - reach[:, choices.label]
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
    steps = 0
    for at in range(lengths.size):
        if lengths[at] == lengths[at]:
            continue
        wanted, bits, count = sets[at], 0.0, 0.0
        for rule in range(wanted.size):
            bits += choices.bits[rule] * wanted[rule]
            count += wanted[rule]
            if wanted[rule] != (climb.chosen[rule] != ZERO):
                steps += _toggle(choices, layout, climb, rule)
        while True:
            best, shortest = _best_change(choices, climb, bits, count)
            if best < 0:
                lengths[at] = shortest
                break
            sign = -1.0 if wanted[best] else 1.0
            wanted[best], bits, count = sign > 0, bits + sign * choices.bits[best], count + sign
            steps += _toggle(choices, layout, climb, best) + 2 * wanted.size
            if steps >= STEPS_PER_CALL:
                return


@inlined
def _best_change(
    choices: ClassCandidates, climb: _Climb, bits: float, count: float
) -> tuple[int, float]:
    """The rule to add or remove, or -1 if none helps, and the description length that results.

    `count` rules of `bits` in all are chosen. A cheap lower bound on each change's length spares
    the logarithms of all but the few that could be the best so far.
    """
    chosen, floors, totals, rule_bits = climb.chosen, climb.floors, choices.totals, choices.bits
    true, false = climb.marginal[0], climb.marginal[1]
    all_true, all_false = true[-1], false[-1]
    fewer, more = theory_bits(bits, max(count - 1.0, 0.0)), theory_bits(bits, count + 1.0)
    tangents = tangents_at(all_true, all_false, totals)
    for rule in range(floors.size):
        sign, length = (-1.0, fewer) if chosen[rule] else (1.0, more)
        floors[rule] = (length + sign * THEORY_WEIGHT * rule_bits[rule]) + exception_bits_floor(
            all_true + sign * true[rule], all_false + sign * false[rule], totals, tangents
        )

    best, shortest = -1, theory_bits(bits, count) + exception_bits(all_true, all_false, totals)
    for rule in range(floors.size):
        if floors[rule] < shortest:
            sign, length = (-1.0, fewer) if chosen[rule] else (1.0, more)
            length += sign * THEORY_WEIGHT * rule_bits[rule]
            length += exception_bits(
                all_true + sign * true[rule], all_false + sign * false[rule], totals
            )
            if length + BITS_TOLERANCE * (1 + abs(length)) < shortest:
                best, shortest = rule, length
    return best, shortest


@helper
def _toggle(choices: ClassCandidates, layout: BitLayout, climb: _Climb, rule: int) -> Any:
    """Add or remove a rule, and update the others' `marginal`. Return the work done.

    Each row's count of chosen rules is a bit-sliced counter, so 64 rows are counted at once. Only
    the rule's rows that at most one other chosen rule covers can change another's marginal.
    """
    chosen, marginal, counters, _, starts, rules, covers = climb
    sign, borrow = -1.0 if chosen[rule] else 1.0, chosen[rule]
    chosen[rule] = ~borrow
    own, own_true, own_false = choices.covers[rule], marginal[0, rule], marginal[1, rule]
    steps = own.size
    for word in range(own.size):
        carry = own[word]
        if not carry:
            continue
        odd = several = ZERO  # of the count that leaves this rule out
        for place in range(counters.shape[1]):
            digit = counters[word, place]
            counters[word, place] = digit ^ carry
            if place:
                several |= digit ^ (carry & borrow)
            else:
                odd = digit ^ (carry & borrow)
            carry &= digit ^ borrow
        few = own[word] & ~several
        if few:
            side = marginal[np.int64(layout.words[word]["label"] != choices.label)]
            # A chosen rule gains or loses the rows that it shares with this one alone, and any
            # other rule the rows that no further chosen rule covers.
            first, last, alone = starts[word], starts[word + 1], few & ~odd
            others, their_rows = rules[first:last], covers[first:last]
            steps += others.size
            for i in range(others.size):
                changed = their_rows[i] & (alone ^ (few & chosen[others[i]]))
                if changed:
                    side[others[i]] -= sign * weigh(changed, word, layout)
    marginal[0, rule], marginal[1, rule] = own_true, own_false  # the same rows, chosen or not
    marginal[0, -1] += sign * own_true
    marginal[1, -1] += sign * own_false
    return steps
