"""Tells copies of one observation from separate observations that happen to be alike.

A row that is copied, or given a weight, must not be both learnt from and tested on: a model that
memorises it would look perfect. But in a table of counts, or one of a few categorical columns,
equal rows are separate observations, and holding them out together would hide a whole population.

A *pattern* is a distinct row of `X`. Its repeats are taken for separate observations if it is
common: either it holds a large share of the table, or it would probably turn up even with each
column shuffled on its own. Any other repeat is a copy.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints, Words
from metacost_nb.runtime.batches import in_batches

# A pattern with this share of the weight, and this many rows, is a population of its own.
_LARGE_SHARE, _LARGE_COUNT = 1 / 32, 10
# So is each pattern of a designed experiment or a cross-tabulation with up to this many lines.
_MOST_IN_A_DESIGN = 256
# A pattern that shuffled columns would give this many times is repeated by chance.
_EXPECTED_BY_CHANCE = 0.25
# A common factor in fewer counts than this could be a coincidence.
_FEWEST_FOR_A_FACTOR = 8
# Counts become separate rows up to this total, or the table's own length. More would add time,
# but next to nothing to what a held-out row can show.
_MOST_EXPANDED = 10_000


class Observations(NamedTuple):
    """A table with its copies merged, and its counts written out as rows."""

    rows: Ints  # for each observation, a row of the table that has its values and label
    weights: Floats  # these sum to the table's total weight
    groups: Ints  # numbered from 0; observations of one group stay on one side of any split
    merged_into: Ints  # for each row of the table, the row that stands for it, or -1 if weightless


def independent_observations(matrix: Floats, labels: Ints, weights: Floats) -> Observations:
    """The rows as units that may be held out. A weight of 3 gives the same as three copies."""
    rows = np.flatnonzero(weights > 0)
    merged_into = np.where(weights > 0, np.arange(len(weights)), -1)
    hashes = row_hashes(matrix)[rows]
    if (weights[rows] < 2).all() and np.diff(np.sort(hashes)).all():
        return Observations(rows, weights[rows], np.arange(len(rows)), merged_into)

    # An entry is a pattern with one label.
    patterns, _ = _numbered(hashes)
    entry_of_row, firsts = _numbered(patterns * (labels.max() + 1) + labels[rows])
    entries, patterns = rows[firsts], patterns[firsts]
    merged_into[rows] = entries[entry_of_row]
    totals = np.bincount(entry_of_row, weights[rows])
    is_count = np.bincount(entry_of_row, weights[rows] % 1) == 0
    # A fractional weight is no count: each row that has one was observed once.
    counts = np.where(is_count, totals, np.bincount(entry_of_row)).astype(np.int64)

    by_pattern = np.bincount(patterns, totals)[patterns]
    is_large = by_pattern >= max(_LARGE_SHARE * totals.sum(), _LARGE_COUNT)
    is_large |= _is_replicated_design(matrix, entries, by_pattern)
    counts = np.where(is_large, np.ceil(totals), _without_factor(counts, labels[entries], is_large))
    is_common = is_large | _is_likely_by_chance(matrix, entries, counts, patterns)

    counts = np.where(is_common, counts, 1)
    rows_each = max(1.0, counts.sum() / max(_MOST_EXPANDED, len(rows)))
    repeats = np.maximum(np.round(counts / rows_each), 1).astype(np.int64)
    own_groups = len(patterns) + np.arange(repeats.sum())
    groups = np.where(is_common.repeat(repeats), own_groups, patterns.repeat(repeats))
    each = (totals / repeats).repeat(repeats)
    return Observations(entries.repeat(repeats), each, _numbered(groups)[0], merged_into)


def copy_groups(matrix: Floats, labels: Ints, weights: Floats) -> Ints:
    """For splits that keep rows whole: a number for each row, shared by those that are copies."""
    found = independent_observations(matrix, labels, weights)
    is_separate = np.bincount(found.rows, minlength=len(labels))[found.merged_into] > 1
    group_of_row = np.zeros(len(labels), np.int64)
    group_of_row[found.rows] = found.groups
    own_groups = len(found.rows) + np.arange(len(labels))
    is_alone = is_separate | (found.merged_into < 0)
    return _numbered(np.where(is_alone, own_groups, group_of_row[found.merged_into]))[0]


def row_hashes(matrix: Floats) -> Words:
    """Multiply-and-shift hashing. At 64 bits, rows that differ all but never collide."""
    multipliers = np.random.default_rng(0).integers(2**63, size=matrix.shape[1], dtype=np.uint64)
    multipliers, half = multipliers * np.uint64(2) + np.uint64(1), np.uint64(32)
    hashes = np.empty(len(matrix), np.uint64)
    for at in in_batches(len(matrix), 256 * matrix.shape[1]):
        bits = (matrix[at] + 0.0).view(np.uint64)  # adding 0 turns -0.0 into 0.0
        bits ^= bits >> half
        bits *= multipliers
        bits ^= bits >> half
        hashes[at] = bits @ multipliers
    return hashes


def _numbered(keys: Ints | Words) -> tuple[Ints, Ints]:
    """Each key's number in order of first appearance, and where each number first appears."""
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    is_first = np.zeros(len(keys), bool)
    is_first[firsts] = True
    return (np.cumsum(is_first) - 1)[firsts][places], np.flatnonzero(is_first)


def _is_replicated_design(matrix: Floats, entries: Ints, by_pattern: Array) -> bool:
    """Whether the table has most combinations of a few values, each many times over."""
    if len(entries) > _MOST_IN_A_DESIGN or by_pattern.min() < _LARGE_COUNT:
        return False
    return math.prod(len(np.unique(column)) for column in matrix[entries].T) <= 2 * len(entries)


def _without_factor(counts: Ints, labels: Ints, is_large: Bools) -> Ints:
    """If a class's counts are all multiples of 5, its rows were copied or weighted five times."""
    factors = np.zeros(labels.max() + 1, np.int64)
    np.gcd.at(factors, labels[~is_large], counts[~is_large])
    factors[np.bincount(labels, ~is_large) < _FEWEST_FOR_A_FACTOR] = 1
    return np.asarray(counts // factors[labels])


def _is_likely_by_chance(matrix: Floats, entries: Ints, counts: Ints, patterns: Ints) -> Bools:
    """Whether each entry's pattern is repeated, and expected were the columns independent."""
    total = counts.sum()
    expected = np.where(np.bincount(patterns, counts)[patterns] > 1, float(total), 0.0)
    for column in matrix.T:
        if expected.max() < _EXPECTED_BY_CHANCE:
            break
        _, places = np.unique(column[entries], return_inverse=True)
        with np.errstate(under="ignore"):
            expected *= np.bincount(places, counts)[places] / total
    return expected >= _EXPECTED_BY_CHANCE
