"""Tells copies of one observation from separate observations that happen to be alike.

A row that is copied, or given a weight, must not be both learnt from and tested on: a model that
memorises it would look perfect. But in a table of counts, or one of a few categorical columns,
equal rows are separate observations, and holding them out together would hide a whole population.

A *pattern* is a distinct row of `X`. Its repeats are taken for separate observations if it is
common: either it holds a large share of the table, or it would probably turn up even with each
column shuffled on its own. Any other repeat is a copy.

The rows of one entity, such as a customer's months, are held out together too. The user names the
entities with `groups`, or else they are found as near-duplicates.

A row that counts five times is in nearly every bootstrap sample, so it gets no out-of-bag vote,
and pruning takes it for five pieces of evidence. So `Repeats` merges its copies, and scales all
weights to sum to Kish's effective sample size. A table of counts is left as it is.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints, Words
from metacost_nb.common.pickling import pickled
from metacost_nb.runtime.batches import in_batches
from metacost_nb.table.near_duplicates import find_entities, joined
from metacost_nb.table.training import TrainingSet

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
# If equal rows chain the user's groups into one with this much more of the table than the largest
# has, they are equal by chance.
_LONGEST_CHAIN = 0.1
# Halfway between no copies and a table that was written out twice.
_LEAST_DIVISOR = 1.5


class Observations(NamedTuple):
    """A table with its copies merged, and its counts written out as rows."""

    rows: Ints  # for each observation, a row of the table that has its values and label
    weights: Floats  # these sum to the table's total weight
    groups: Ints  # numbered from 0; observations of one group stay on one side of any split
    merged_into: Ints  # for each row of the table, the row that stands for it, or -1 if weightless
    is_separate: Bools  # for each row of the table, whether it is written out as several


def independent_observations(training: TrainingSet) -> Observations:
    """The rows as units that may be held out. A weight of 3 gives the same as three copies."""
    matrix, labels, weights = training.matrix, training.sample.labels, training.sample.weights
    rows = np.flatnonzero(weights > 0)
    merged_into = np.where(weights > 0, np.arange(len(weights)), -1)
    patterns, distinct = find_patterns(matrix, rows)
    given = None if training.groups is None else training.groups[rows]
    entities = find_entities(matrix, distinct, labels[distinct]) if given is None else None
    if len(distinct) == len(rows) and (weights[rows] < 2).all():
        known = entities if given is None else given
        groups = patterns if known is None else _numbered(known)[0]
        return Observations(rows, weights[rows], groups, merged_into, np.zeros(len(weights), bool))

    # An entry is a pattern with one label, in one of the user's groups.
    entry_of_row, firsts = _numbered(patterns, labels[rows])
    if given is not None:
        entry_of_row, firsts = _numbered(entry_of_row, given)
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
    repeats = np.maximum(np.round(counts / rows_each), 1).astype(np.intp)
    together = patterns if entities is None else entities[patterns]
    own_groups = len(patterns) + np.arange(repeats.sum())
    groups = np.where(is_common.repeat(repeats), own_groups, together.repeat(repeats))
    if given is not None:
        groups = _with_copies(given[firsts].repeat(repeats), groups)
    is_separate = np.zeros(len(weights), bool)
    is_separate[rows] = (repeats > 1)[entry_of_row]
    each = (totals / repeats).repeat(repeats)
    return Observations(
        entries.repeat(repeats), each, _numbered(groups)[0], merged_into, is_separate
    )


def copy_groups(training: TrainingSet) -> Ints:
    """For splits that keep rows whole: a number for each row, shared by those of one group."""
    found = independent_observations(training)
    group_of_row = np.zeros(len(found.merged_into), np.intp)
    group_of_row[found.rows] = found.groups
    own_groups = len(found.rows) + np.arange(len(group_of_row))
    is_alone = (found.is_separate & (training.groups is None)) | (found.merged_into < 0)
    return _numbered(np.where(is_alone, own_groups, group_of_row[found.merged_into]))[0]


def mean_of_copies(values: Floats, merged_into: Ints, weights: Floats, rows: Ints) -> Floats:
    """For each of the sorted `rows`, the weighted mean of the values of the rows merged into it."""
    copies = np.flatnonzero(np.isin(merged_into, rows) & (weights > 0))
    places, means = rows.searchsorted(merged_into[copies]), np.zeros((len(rows), *values.shape[1:]))
    with np.errstate(under="ignore"):
        shares = weights[copies] / np.bincount(places, weights[copies])[places]
        np.add.at(means, places, (values[copies].T * shares).T)
    return means


def find_patterns(matrix: Floats, rows: Ints) -> tuple[Ints, Ints]:
    """The number of each row's pattern, and the first row that has each."""
    hashes = _row_hashes(matrix)[rows]
    if np.diff(np.sort(hashes)).all():
        return np.arange(len(rows)), rows
    patterns, firsts = _numbered(hashes)
    return patterns, rows[firsts]


def _row_hashes(matrix: Floats) -> Words:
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


def _with_copies(given: Ints, copies: Ints) -> Ints:
    """The user's groups, joined where they hold copies of one row."""
    both = joined(given, copies)
    growth = np.bincount(both).max() - np.bincount(given).max()
    return both if growth <= _LONGEST_CHAIN * len(given) else given


def _numbered(keys: Array, more: Ints | None = None) -> tuple[Ints, Ints]:
    """Number the keys, or pairs of keys, as they first appear. Also return where that is."""
    if more is not None:
        keys = keys.astype(np.int64) * (more.max() + 1) + more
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


@pickled
class Repeats(NamedTuple):
    """`first` and `shares` have an entry for each row of the table."""

    divisor: float  # how many times the average observation counts
    first: Ints  # the row that stands for it and its copies
    shares: Floats  # its part of their weight

    def merged(self, weights: Floats) -> Floats:
        with np.errstate(under="ignore"):
            return np.bincount(self.first, weights, len(weights)) / self.divisor

    def averaged(self, costs: Floats) -> Floats:
        """Rows x K x K costs, with the mean of its copies' in each row that stands for them."""
        return mean_of_copies(costs, self.first, self.shares, np.arange(len(costs)))


def find_repeats(training: TrainingSet) -> tuple[Repeats | None, Bools, Ints | None]:
    """The repeats, if they are enough to matter, and which rows count separate observations.

    Also the `copy_groups`, if the user gave groups or the table is one of near-duplicates.
    """
    sample, groups = training.sample, training.groups
    is_repeated = sample.weights.max() > 1
    if not training.is_on_disk:  # where a search would take a part of its size in memory
        matrix, labels = training.matrix, sample.labels
        patterns, distinct = find_patterns(matrix, sample.rows)
        if len(distinct) < len(sample.rows):
            is_repeated |= _is_mostly_copies(patterns, labels[sample.rows])
        if groups is not None or find_entities(matrix, distinct, labels[distinct]) is not None:
            groups = copy_groups(training)
    if is_repeated:
        return *_merged_repeats(training), groups
    return None, np.zeros(training.n_rows, bool), groups


def _merged_repeats(training: TrainingSet) -> tuple[Repeats | None, Bools]:
    sample, is_count = training.sample, np.zeros(training.n_rows, bool)
    rows, part = np.arange(training.n_rows), training
    if training.is_on_disk:
        rows = training.spread_rows()
        part = training.take(rows)
    found = independent_observations(part)
    is_separate = found.is_separate
    is_count[rows] = is_separate & (part.sample.weights > 1)

    sizes = np.where(is_separate[found.rows], 1.0, found.weights)
    with np.errstate(under="ignore"):
        divisor = float(np.average(sizes, weights=found.weights))
        if divisor < _LEAST_DIVISOR:
            return None, is_count
        first, is_merged = np.arange(training.n_rows), (found.merged_into >= 0) & ~is_separate
        first[rows[is_merged]] = rows[found.merged_into[is_merged]]
        totals = np.bincount(first, sample.weights)[first]
        return Repeats(divisor, first, sample.weights / np.where(totals, totals, 1.0)), is_count


def with_entities(repeats: Repeats | None, training: TrainingSet, groups: Ints) -> Repeats | None:
    """The repeats, counting too how far the rows of a group repeat one label.

    That is the design effect: the variance of the class shares, over that of independent rows.
    """
    labels, n_rows = training.sample.labels, training.n_rows
    known = repeats or Repeats(1.0, np.arange(n_rows), np.ones(n_rows))
    weights, clustered, independent = known.merged(training.sample.weights), 0.0, 0.0
    with np.errstate(under="ignore"):
        weights /= weights.max()
        for label in np.unique(labels):
            residuals = weights * ((labels == label) - np.average(labels == label, weights=weights))
            clustered += np.square(np.bincount(groups, residuals)).sum()
            independent += np.square(residuals).sum()
        size = np.square(np.bincount(groups, weights)).sum() / np.square(weights).sum()
    effect = float(clustered / (independent or 1.0))
    # The user's groups may be shops, whose rows are separate evidence unless most share a label.
    if effect < max(_LEAST_DIVISOR, 0 if training.groups is None else size / 2):
        return repeats
    return known._replace(divisor=known.divisor * effect)


def _is_mostly_copies(patterns: Ints, labels: Ints) -> bool:
    """Judged by each class's median row, since many real tables have a few that recur often."""
    by_class = (np.bincount(patterns[labels == label]) for label in np.unique(labels))
    total = sum(np.median(counts[counts > 0]) * counts.sum() for counts in by_class)
    return bool(total >= _LEAST_DIVISOR * len(labels))
