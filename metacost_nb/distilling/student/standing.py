"""What a list of rules does to each row, and so what any change to it would save."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, Words
from metacost_nb.rules.bits import ONE, ZERO, lowest_bit
from metacost_nb.runtime.jit import kernel


class Standing(NamedTuple):
    regrets: Floats  # answers x rows: the risk above the row's best answer
    deciders: Array  # each row's rule; the default is the last
    current: Floats  # each row's regret


@kernel
def note_insertion(state: Standing, cover: Words, label: int, place: int) -> None:
    deciders, regrets = state.deciders, state.regrets[label]
    for at in range(deciders.size):
        deciders[at] += deciders[at] >= place
    for word in range(cover.size):
        bits = cover[word]
        while bits:
            row = np.uint64(64 * word + lowest_bit(bits))
            bits &= bits - ONE
            if deciders[row] > place:
                deciders[row], state.current[row] = place, regrets[row]


@kernel
def note_removal(state: Standing, cover: Words, place: int, covers: Words, labels: Ints) -> None:
    """Hand the rows of the rule that was at `place` to those that are left, the default last."""
    deciders = state.deciders
    for word in range(cover.size):
        orphans = cover[word]
        for rule in range(labels.size):
            if not orphans:
                break
            bits = orphans & covers[rule, word]
            orphans ^= bits
            while bits and rule >= place:
                row = np.uint64(64 * word + lowest_bit(bits))
                bits &= bits - ONE
                deciders[row], state.current[row] = rule + 1, state.regrets[labels[rule], row]
    for at in range(deciders.size):
        deciders[at] -= deciders[at] > place


@kernel
def add_worths(state: Standing, covers: Words, labels: Ints, worths: Floats) -> None:
    """Add what each rule saves over the next that matches its rows."""
    for word in range(covers.shape[1]):
        unmatched, matched_once = ~ZERO, ZERO
        for rule in range(labels.size):
            bits = covers[rule, word] & matched_once
            matched_once ^= bits | (covers[rule, word] & unmatched)
            unmatched &= ~covers[rule, word]
            while bits:
                row = np.uint64(64 * word + lowest_bit(bits))
                bits &= bits - ONE
                worths[state.deciders[row]] += state.regrets[labels[rule], row] - state.current[row]


@kernel
def find_gains(state: Standing, label: int, place: int, gains: Floats, live: Words) -> None:
    """What each row would save if a rule at this place gave it this label."""
    for word in range(live.size):
        at, bits = 64 * word, ZERO
        current, deciders = state.current[at : at + 64], state.deciders[at : at + 64]
        regrets, own = state.regrets[label, at : at + 64], gains[at : at + 64]
        for b in range(own.size):
            own[b] = current[b] - regrets[b]
            bits |= np.uint64((own[b] != 0) & (deciders[b] >= place)) << np.uint64(b)
        live[word] = bits


@kernel
def find_savings(state: Standing, cover: Words, savings: Floats) -> None:
    """Places x labels: what a rule with this cover would save at each place with each label."""
    for label in range(savings.shape[1]):
        regrets = state.regrets[label]
        for word in range(cover.size):
            bits = cover[word]
            while bits:
                row = np.uint64(64 * word + lowest_bit(bits))
                bits &= bits - ONE
                savings[state.deciders[row], label] += state.current[row] - regrets[row]
        for place in range(savings.shape[0] - 2, -1, -1):
            savings[place, label] += savings[place + 1, label]
