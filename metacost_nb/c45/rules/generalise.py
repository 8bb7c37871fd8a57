"""Turns paths into candidate rules, by dropping conditions while the error rate does not rise."""

from __future__ import annotations

from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.measures import PruningConfidence, pessimistic_errors
from metacost_nb.c45.rules.bit_layout import BitLayout, rows_meeting, weigh
from metacost_nb.c45.rules.paths import LeafPaths
from metacost_nb.common.arrays import Array, Floats, Ints, Words
from metacost_nb.rules.bits import ZERO
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import helper, kernel

# Error rates this close differ only by rounding.
RATE_TOLERANCE = 1e-12

_PATH = np.dtype(
    [
        ("start", np.intp),  # its conditions are [start, start + size) of one list
        ("size", np.intp),
        ("label", np.intp),
        ("default_rate", np.float64),  # the error rate of always predicting its class
        ("rate", np.float64),
    ]
)
# Paths are taken in batches of this many words of covers (1 MB), since each of a batch's conditions
# needs a bitset too. Fewer paths than the second number would read the table too often.
_WORDS_PER_BATCH, _MIN_BATCH = 2**17, 32


class Candidates(NamedTuple):
    """The distinct rules that survive generalising, in order of class."""

    paths: list[list[int]]  # the conditions of each, numbered as in `LeafPaths`
    labels: Ints
    rates: Floats  # pessimistic error rates
    covers: Words  # candidates x words: the rows that each covers


def candidates(
    leaves: LeafPaths,
    matrix: Floats,
    layout: BitLayout,
    totals: Floats,
    confidence: PruningConfidence,
) -> Candidates:
    order = sorted(range(len(leaves.labels)), key=leaves.labels.__getitem__)
    starting = [leaves.paths[at] for at in order]
    paths = np.zeros(len(order), _PATH)
    paths["size"], paths["label"] = list(map(len, starting)), sorted(leaves.labels)
    paths["default_rate"] = (1 - (totals + 1) / (totals.sum() + 2))[paths["label"]]
    covers = np.empty((len(paths), len(layout.words)), np.uint64)
    survivors: dict[tuple[int, frozenset[int]], int] = {}
    shortened: list[list[int]] = []
    features = np.array([condition.feature for condition in leaves.conditions], np.intp)

    def shorten(batch: Array, listing: Ints, room: Words) -> list[int]:
        """Run `_generalise` on the conditions that the batch uses, and return the new listing."""
        used = np.flatnonzero(np.bincount(listing))
        used, places = used[np.argsort(features[used], kind="stable")], np.empty_like(features)
        places[used] = np.arange(len(used))
        bits = rows_meeting(leaves.conditions_of(used.tolist()), matrix, layout)
        listing, longest = places.take(listing), int(batch["size"].max())
        space = np.empty((3, len(layout.words)), np.uint64), np.empty((longest, 2))
        for part in in_batches(len(batch), longest * len(layout.words)):
            _generalise(batch[part], listing, bits, layout, confidence, space, room[part])
        return list(used.take(listing).tolist())

    length = max(_MIN_BATCH, _WORDS_PER_BATCH // len(layout.words))
    for first in range(0, len(paths), length):
        batch, room = paths[first : first + length], covers[len(shortened) :]
        batch["start"] = np.cumsum(batch["size"]) - batch["size"]
        listing = np.fromiter(chain.from_iterable(starting[first : first + length]), np.intp)
        numbers, kept = shorten(batch, listing, room), []
        for at, (start, size, label, default_rate, rate) in enumerate(batch.tolist()):
            if size > 0 and rate < default_rate - RATE_TOLERANCE:
                path = numbers[start : start + size]
                if survivors.setdefault((label, frozenset(path)), first + at) == first + at:
                    shortened.append(path)
                    kept.append(at)
        room[: len(kept)] = room[kept]
    found = paths.take(list(survivors.values()))
    return Candidates(shortened, found["label"].copy(), found["rate"], covers[: len(found)])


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
                if not fresh:
                    continue
                for i in range(size):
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
            covers[p, word] = ~fails_one[word] & layout.words[word]["used"]


@helper
def _rates(
    covered: float, errors: float, default_rate: float, confidence: PruningConfidence
) -> tuple[float, float]:
    """The pessimistic and the observed error rate."""
    if covered <= 0.0:
        return default_rate, 0.0
    return pessimistic_errors(covered, errors, confidence) / covered, errors / covered
