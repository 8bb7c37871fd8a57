"""What a list of rules does to each row, and so what any change to it would save."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.c45.rules.bits import ONE, ZERO, lowest_bit
from metacost_nb.core.arrays import Array, Floats, Ints, Words
from metacost_nb.core.jit import kernel


class Standing(NamedTuple):
    regrets: Floats  # answers x rows: the risk above the row's best answer
    deciders: Array  # each row's rule; the default is the last
    current: Floats  # each row's regret


@kernel
def decide(state: Standing, covers: Words, labels: Ints, worths: Floats) -> None:
    """Match every row, and add up what each rule saves over the next that matches."""
    for word in range(covers.shape[1]):
        undecided, unseconded = ~ZERO, ZERO
        for rule in range(labels.size):
            regrets, cover = state.regrets[labels[rule]], covers[rule, word]
            seconded, decided = cover & unseconded, cover & undecided
            undecided ^= decided
            unseconded ^= seconded | decided
            while decided:
                row = np.uint64(64 * word + lowest_bit(decided))
                decided &= decided - ONE
                state.deciders[row], state.current[row] = rule, regrets[row]
            while seconded and worths.size:
                row = np.uint64(64 * word + lowest_bit(seconded))
                seconded &= seconded - ONE
                worths[state.deciders[row]] += regrets[row] - state.current[row]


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
