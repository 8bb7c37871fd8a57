"""What a list of rules does to each row, and so what a change to it would save.

In each kernel, `risks` is predictions x rows. `covers` (rules x words) has a bit for each row that
each rule matches, and `labels` each rule's prediction. The default comes last, and matches all.
"""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats, Ints, Words
from metacost_nb.rules.bits import ONE, ZERO, lowest_bit
from metacost_nb.runtime.jit import kernel


@kernel
def find_gains(
    risks: Floats, covers: Words, labels: Ints, place: int, label: int, keeps_all: bool,
    gains: Floats, live: Words,
) -> None:  # fmt: skip
    """What each row would save if a new rule at `place` gave it `label`.

    `live` gets the rows that reach that place and would change, or with `keeps_all`, all that do.
    """
    ours = risks[label]
    for word in range(live.size):
        undecided, found = ~ZERO, ZERO
        for rule in range(labels.size):
            bits = undecided & covers[rule, word]
            undecided ^= bits
            if rule >= place and (keeps_all or labels[rule] != label):
                found |= bits
                while bits:
                    row = np.uint64(64 * word + lowest_bit(bits))
                    bits &= bits - ONE
                    gains[row] = risks[labels[rule], row] - ours[row]
        live[word] = found


@kernel
def sum_by_rule(values: Floats, covers: Words, among: Words, sums: Floats) -> None:
    """`sums` (rules x quantities) of `values` (quantities x rows) over the rows that each rule
    decides `among` these."""
    for quantity in range(values.shape[0]):
        own = values[quantity]
        for word in range(among.size):
            undecided = among[word]
            for rule in range(covers.shape[0]):
                bits, total = undecided & covers[rule, word], 0.0
                undecided ^= bits
                while bits:
                    total += own[np.uint64(64 * word + lowest_bit(bits))]
                    bits &= bits - ONE
                sums[rule, quantity] += total
                if not undecided:
                    break
