"""Turns paths into candidate rules, by dropping conditions while the error rate does not rise."""

from __future__ import annotations

from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.pessimism import PruningConfidence, pessimistic_errors
from metacost_nb.c45.rules.bit_layout import BitLayout, rows_meeting, weigh
from metacost_nb.common.arrays import Array, Floats, Ints, Words
from metacost_nb.rules.bits import ZERO
from metacost_nb.rules.conditions import Rule
from metacost_nb.runtime.batches import checkpoint
from metacost_nb.runtime.jit import helper, kernel

# Error rates this close differ only by rounding.
RATE_TOLERANCE = 1e-12

_PATH = np.dtype(
    [
        ("start", np.int64),  # its conditions are [start, start + size) of one list
        ("size", np.int64),
        ("label", np.int64),
        ("default_rate", np.float64),  # the error rate of always predicting its class
        ("rate", np.float64),
    ]
)
# Paths are taken in batches, to bound the memory of their conditions' bitsets to a few MB.
_WORDS_PER_BATCH = 2**17


class Candidates(NamedTuple):
    rules: list[Rule]  # in order of class
    covers: Words  # the rows that each one covers


def candidates(
    paths: list[Rule],
    matrix: Floats,
    layout: BitLayout,
    totals: Floats,
    confidence: PruningConfidence,
) -> Candidates:
    """The distinct rules that survive."""
    paths, rules, seen = sorted(paths, key=attrgetter("label")), [], set()  # type: ignore[var-annotated]
    covers = np.empty((len(paths), len(layout.words)), np.uint64)
    default_rates = 1 - (totals + 1) / (totals.sum() + 2)
    length = max(32, _WORDS_PER_BATCH // len(layout.words))
    for start in range(0, len(paths), length):
        checkpoint()
        batch, room = paths[start : start + length], covers[len(rules) :]
        for at, rule in _generalised(batch, matrix, layout, default_rates, confidence, room):
            if (key := (rule.label, frozenset(rule.conditions))) not in seen:
                seen.add(key)
                covers[len(rules)] = room[at]
                rules.append(rule)
    return Candidates(rules, covers[: len(rules)])


def _generalised(
    batch: list[Rule],
    matrix: Floats,
    layout: BitLayout,
    default_rates: Floats,
    confidence: PruningConfidence,
    covers: Words,
) -> list[tuple[int, Rule]]:
    """The survivors, with their places in the batch. Each path's cover is written to `covers`."""
    # Paths share their nodes' condition objects, and an id is much cheaper to hash.
    every = list(chain.from_iterable(rule.conditions for rule in batch))
    shared = dict(zip(map(id, every), every, strict=True))
    distinct = sorted(set(shared.values()))
    number = {condition: n for n, condition in enumerate(distinct)}
    number_by_id = {key: number[condition] for key, condition in shared.items()}
    listing = np.fromiter(map(number_by_id.__getitem__, map(id, every)), np.int64, len(every))

    paths = np.zeros(len(batch), _PATH)
    paths["size"] = sizes = np.array([len(rule.conditions) for rule in batch])
    paths["start"] = np.cumsum(sizes) - sizes
    paths["label"] = [rule.label for rule in batch]
    paths["default_rate"] = default_rates[paths["label"]]
    space = np.empty((3, len(layout.words)), np.uint64), np.empty((sizes.max(), 2))
    _generalise(
        paths, listing, rows_meeting(distinct, matrix, layout), layout, confidence, space, covers
    )

    kept, numbers = [], listing.tolist()
    for at, (start, size, label, default_rate, rate) in enumerate(paths.tolist()):
        if size > 0 and rate < default_rate - RATE_TOLERANCE:
            conditions = tuple(map(distinct.__getitem__, numbers[start : start + size]))
            kept.append((at, Rule(conditions, label, rate)))
    return kept


@kernel
def _generalise(
    paths: Array,
    listing: Ints,
    bits: Words,
    layout: BitLayout,
    confidence: PruningConfidence,
    space: Any,
    covers: Words,
) -> None:
    """Greedy backward elimination of each path's conditions, on bitsets.

    Dropping a condition adds just the rows that fail it and no other. Such a row stays so until
    then, so each row is weighed once, in the round when it first fails at most one condition.

    paths: of _PATH. Each one's `size` and `rate` are updated.
    listing: the paths' conditions end to end, as rows of `bits`. Each path is shortened in place.
    bits: conditions x words, the rows that meet each.
    space: three bitsets, and (weight, errors) of the rows that fail each condition alone.
    covers: paths x words, the rows that each rule covers, written here.
    """
    fails_one, fails_two, weighed, alone = space[0][0], space[0][1], space[0][2], space[1]
    for p in range(paths.size):
        path = paths[p]
        conditions = listing[path["start"] : path["start"] + path["size"]]
        size, covered, errors = conditions.size, 0.0, 0.0
        for word in range(weighed.size):
            weighed[word] = ~layout.words[word]["used"]
        for i in range(size):
            alone[i, 0], alone[i, 1] = 0.0, 0.0

        while size > 0:
            for word in range(weighed.size):
                fails_one[word], fails_two[word] = ZERO, ZERO
            for i in range(size):
                met = bits[conditions[i]]
                for word in range(weighed.size):
                    fails_two[word] |= fails_one[word] & ~met[word]
                    fails_one[word] |= ~met[word]

            for word in range(weighed.size):
                fresh = ~(fails_two[word] | weighed[word])
                if not fresh:
                    continue
                weighed[word] |= fresh
                is_wrong = layout.words[word]["label"] != path["label"]
                weight = weigh(fresh & ~fails_one[word], word, layout)
                covered += weight
                errors += weight * is_wrong
                fresh &= fails_one[word]
                for i in range(size if fresh else 0):
                    weight = weigh(fresh & ~bits[np.uint64(conditions[i]), word], word, layout)
                    alone[i, 0] += weight
                    alone[i, 1] += weight * is_wrong

            path["rate"], observed = _rates(covered, errors, path["default_rate"], confidence)
            is_worth_it, drop, lowest = False, 0, np.inf
            for i in range(size):
                wider = covered + alone[i, 0], errors + alone[i, 1]
                rate, seen = _rates(wider[0], wider[1], path["default_rate"], confidence)
                if rate <= path["rate"] + RATE_TOLERANCE or seen <= observed + RATE_TOLERANCE:
                    is_worth_it = True
                if rate <= lowest + RATE_TOLERANCE:
                    drop, lowest = i, rate
            if not is_worth_it:
                break
            covered += alone[drop, 0]
            errors += alone[drop, 1]
            size -= 1
            for i in range(drop, size):
                conditions[i] = conditions[i + 1]
                alone[i, 0], alone[i, 1] = alone[i + 1, 0], alone[i + 1, 1]

        path["size"] = size
        for word in range(weighed.size):
            covers[p, word] = ~fails_one[word]


@helper
def _rates(
    covered: float, errors: float, default_rate: float, confidence: PruningConfidence
) -> tuple[float, float]:
    """The pessimistic and the observed error rate."""
    if covered <= 0.0:
        return default_rate, 0.0
    return pessimistic_errors(covered, errors, confidence) / covered, errors / covered
