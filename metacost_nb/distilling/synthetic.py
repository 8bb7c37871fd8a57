"""More rows for the teacher to label, each a cross between a real row and one like it."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Array, Ints
from metacost_nb.distilling.binning import MAX_BINS, MISSING_BIN
from metacost_nb.distilling.sample import BinnedSample
from metacost_nb.distilling.teacher.forest import random_trees

# Rows that are close in a tree's left-to-right order are alike in the columns that matter. A few
# trees give each row several such neighbours.
_N_TREES = 4
# How far apart in that order two crossed rows may be. A small table needs the variety of a long
# reach. One of so many rows, or more, has detail that it would blur.
_LEAST_REACH, _MOST_REACH, _ROWS_FOR_LEAST_REACH = 2, 8, 2000


def crossed_rows(
    sample: BinnedSample, rows: Ints, sources: Ints, random: np.random.Generator
) -> Array:
    """The bins of one synthetic row for each of `rows[sources]`, crossed with another of `rows`.

    Each value comes from either row, and a number moves by up to half their difference.
    """
    table, bins = sample.table, sample.table.bins[rows]
    own = bins[sources].astype(np.int16)
    other = bins[_neighbours(sample, bins, sources, random)].astype(np.int16)
    noise = np.frombuffer(random.bytes(own.size), np.int8).reshape(own.shape).astype(np.int16)
    crossed = own + (noise & 1) * (other - own)
    can_move = ~table.is_unordered & (own != MISSING_BIN) & (other != MISSING_BIN)
    moved = crossed + (((noise >> 1) * (own - other) + 64) >> 7)
    moved = np.minimum(np.maximum(moved, 1), table.n_bins.astype(np.int16))
    return np.asarray(crossed + can_move * (moved - crossed), np.uint8)


def _neighbours(
    sample: BinnedSample, bins: Array, sources: Ints, random: np.random.Generator
) -> Ints:
    neighbours, places = np.empty_like(sources), np.empty(len(bins), np.int64)
    reach = np.clip(_LEAST_REACH * _ROWS_FOR_LEAST_REACH // len(bins), _LEAST_REACH, _MOST_REACH)
    for turn, (tree, ranks, _) in enumerate(random_trees(sample, _N_TREES, random)):
        shuffled = random.permutation(len(bins))
        leaves = tree.leaves_of(bins, shuffled)
        order = shuffled[np.argsort(ranks[leaves].astype(np.uint16), kind="stable")]
        places[order] = np.arange(len(bins))
        own = places[sources[turn::_N_TREES]]
        steps = random.integers(-reach, reach, len(own))
        neighbours[turn::_N_TREES] = order.take(own + steps + (steps >= 0), mode="clip")
    return neighbours


def donor_rows(real: Array, wanted: Array, sources: Ints, random: np.random.Generator) -> Ints:
    """For each `wanted` bin of a column, a row of `real` with a value in it, or else in the next.

    The wanted row's source is taken wherever it will do.
    """
    counts = np.bincount(real, minlength=MAX_BINS + 1)
    places = (counts.cumsum() - counts)[wanted] + random.integers(np.maximum(counts[wanted], 1))
    others = np.argsort(real, kind="stable").take(places, mode="clip")
    return np.where(real[sources] == wanted, sources, others)
