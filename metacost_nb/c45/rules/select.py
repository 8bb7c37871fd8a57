"""Chooses, for one class, the subset of its candidate rules with the shortest description."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.rules.bitsets import ONE, ZERO, Layout, lowest_bit, weigh
from metacost_nb.c45.rules.coding import Census, lg_factorial, set_bits
from metacost_nb.core.arrays import Array, Bools, Floats, Ints, Words
from metacost_nb.core.batches import STEPS_PER_CALL, checkpoint
from metacost_nb.core.jit import helper, kernel

MOST_TRIED_IN_FULL = 10
# A set must be shorter by this share of its length to count as shorter.
BITS_TOLERANCE = 1e-10

_HITS, _MISSES, _RULE_BITS, _COUNT, _LENGTH = range(5)


class Pool(NamedTuple):
    """One class's candidates."""

    covers: Words
    bits: Floats
    label: int
    census: Census


class _Climb(NamedTuple):
    chosen: Bools
    # Rules x (hits, misses). For a chosen rule, the rows that it alone covers; for another, the
    # uncovered rows that it would add. So a rule's own entry stays the same when it is toggled.
    stakes: Floats
    totals: Floats
    # For each row: how many chosen rules cover it, and the XOR of their numbers, which names the
    # rule when there is only one.
    cover: Array
    changed_words: Ints
    changed_bits: Words


def select(pool: Pool, reach: Floats, layout: Layout, starts: Sequence[Bools]) -> Bools:
    """Climb from each start and keep the best. `reach` is each rule's weight by class."""
    n_rules, n_words = pool.covers.shape
    hits = reach[:, pool.label]
    climb = _Climb(
        np.zeros(n_rules, np.bool_),
        np.column_stack([hits, reach.sum(axis=1) - hits]),
        np.zeros(5),
        np.zeros((n_words, 64, 2), np.int32),
        np.empty(n_words, np.int64),
        np.empty(n_words, np.uint64),
    )
    best, shortest = starts[0], np.inf
    for start in starts:
        wanted = start.copy()
        while not _climb(pool, layout, climb, wanted):
            checkpoint()
        if (length := climb.totals[_LENGTH]) + BITS_TOLERANCE * (1 + abs(length)) < shortest:
            best, shortest = wanted, length
    return best


def select_in_full(pool: Pool, layout: Layout) -> Bools:
    """Try every subset. A tie goes to the first in binary counting order."""
    n_rules = len(pool.bits)
    best = _try_all(pool, layout, np.zeros((2**n_rules, 2)), np.empty(64, np.int64))
    return np.asarray(best >> np.arange(n_rules) & 1 == 1)


@kernel
def _try_all(pool: Pool, layout: Layout, weights: Floats, patterns: Ints) -> int:
    # Weigh the rows by which rules cover them...
    n_rules, n_subsets = pool.bits.size, weights.shape[0]
    for word in range(layout.words.size):
        for b in range(64):
            patterns[b] = 0
        for rule in range(n_rules):
            bits = pool.covers[rule, word]
            for b in range(64):
                patterns[b] |= np.int64(bits >> np.uint64(b) & ONE) << rule
        side = 0 if layout.words[word]["label"] == pool.label else 1
        for b in range(64):
            weights[patterns[b], side] += layout.weights[word, b]
    # ...then sum over subsets, to weigh the rows that no rule outside each subset covers.
    for rule in range(n_rules):
        for subset in range(n_subsets):
            if subset >> rule & 1:
                weights[subset, 0] += weights[subset ^ 1 << rule, 0]
                weights[subset, 1] += weights[subset ^ 1 << rule, 1]

    best, shortest, every = 0, np.inf, n_subsets - 1
    for subset in range(n_subsets):
        theory, count = 0.0, 0.0
        for rule in range(n_rules):
            if subset >> rule & 1:
                theory += pool.bits[rule]
                count += 1.0
        hits = weights[every, 0] - weights[every ^ subset, 0]
        misses = weights[every, 1] - weights[every ^ subset, 1]
        length = set_bits(theory - lg_factorial(count), hits, misses, pool.census)
        if length + BITS_TOLERANCE * (1 + abs(length)) < shortest:
            best, shortest = subset, length
    return best


@kernel
def _climb(pool: Pool, layout: Layout, climb: _Climb, wanted: Bools) -> bool:
    """Move to the `wanted` set, then improve it in place. Return False if time ran out first."""
    totals, steps = climb.totals, 0
    while steps < STEPS_PER_CALL:
        for rule in range(wanted.size):
            if wanted[rule] != climb.chosen[rule] and steps < STEPS_PER_CALL:
                steps += _toggle(rule, pool, layout, climb)
        if steps >= STEPS_PER_CALL:
            break

        count, hits, misses = totals[_COUNT], totals[_HITS], totals[_MISSES]
        theory = totals[_RULE_BITS] - lg_factorial(count)
        fewer = totals[_RULE_BITS] - lg_factorial(max(count - 1.0, 0.0))
        more = totals[_RULE_BITS] - lg_factorial(count + 1.0)
        totals[_LENGTH] = shortest = set_bits(theory, hits, misses, pool.census)
        best = -1
        for rule in range(wanted.size):
            sign = -1.0 if wanted[rule] else 1.0
            length = set_bits(
                (fewer if wanted[rule] else more) + sign * pool.bits[rule],
                hits + sign * climb.stakes[rule, 0],
                misses + sign * climb.stakes[rule, 1],
                pool.census,
            )
            if length + BITS_TOLERANCE * (1 + abs(length)) < shortest:
                best, shortest = rule, length
        if best < 0:
            return True
        wanted[best] = not wanted[best]
        steps += 16 * wanted.size
    return False


@helper
def _toggle(rule: int, pool: Pool, layout: Layout, climb: _Climb) -> Any:
    """Add or remove a rule, touching only the rows that it covers. Return the steps taken."""
    step = -1 if climb.chosen[rule] else 1
    climb.chosen[rule] = step > 0
    climb.totals[_HITS] += step * climb.stakes[rule, 0]
    climb.totals[_MISSES] += step * climb.stakes[rule, 1]
    climb.totals[_RULE_BITS] += step * pool.bits[rule]
    climb.totals[_COUNT] += step

    n_changed, steps = 0, layout.words.size
    for word in range(layout.words.size):
        bits, changed = pool.covers[rule, word], ZERO
        side = 0 if layout.words[word]["label"] == pool.label else 1
        while bits:
            b = lowest_bit(bits)
            bits &= bits - ONE
            count, owners = climb.cover[word, b, 0], climb.cover[word, b, 1]
            climb.cover[word, b, 0], climb.cover[word, b, 1] = count + step, owners ^ rule
            others = count if step > 0 else count - 1
            changed |= np.uint64(others == 0) << np.uint64(b)
            if others == 1:
                other = owners if step > 0 else owners ^ rule
                climb.stakes[other, side] -= step * layout.weights[word, b]
            steps += 1
        if changed:
            climb.changed_words[n_changed], climb.changed_bits[n_changed] = word, changed
            n_changed += 1

    for other in range(climb.chosen.size):
        if other != rule and not climb.chosen[other]:
            for i in range(n_changed):
                word = climb.changed_words[i]
                shared = pool.covers[other, word] & climb.changed_bits[i]
                if shared:
                    side = 0 if layout.words[word]["label"] == pool.label else 1
                    climb.stakes[other, side] -= step * weigh(shared, word, layout)
    return steps + n_changed * climb.chosen.size
