"""Finds entities, such as customers, whose rows are equal in all but a few columns.

This is record linkage with no key. The distance between two rows is the information, in bits, of
the columns in which they differ. In an ordinary table a row's neighbours multiply as the distance
grows. In a table of entities a row has a few close neighbours, and then none for a long way. Some
rows are probed for that gap, and only if many show it are close rows linked.
"""

from __future__ import annotations

import math

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.runtime.batches import checkpoint, in_batches

# Batches of probes, and the probes in each. The first dismisses most ordinary tables.
_PROBES = (5, 24)
# Distances are whole numbers, of this many to a bit. No column counts for more than 8 bits.
_UNITS_PER_BIT, _MOST_BITS = 4, 8
# Beyond an entity's radius, a gap is as wide again, plus one of these.
_NARROW_GAP, _WIDE_GAP = 3 * _UNITS_PER_BIT, 16 * _UNITS_PER_BIT
# To share one value, such as a postcode, and little else is not to be a near-duplicate.
_LEAST_BESIDE_A_COLUMN = 7 * _UNITS_PER_BIT
# A larger set of alike rows is a population, not an entity: a year of days, or 1/32 of the table.
_LARGEST_ENTITY, _LARGEST_SHARE, _ALWAYS_SMALL = 400, 1 / 32, 12
_BLOCKING_ROUNDS = 12
# So many times the root of a class's rows hold about 100 pairs, if a quarter of them have a twin.
_SAMPLE_FACTOR = 30
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def _may_have_entities(matrix: Floats, rows: Ints, labels: Ints) -> bool:
    """A quick test of a sample: in a table of measurements, most columns never repeat a value."""
    chances = (_SAMPLE_FACTOR / np.sqrt(np.maximum(np.bincount(labels), 1)))[labels]
    values = np.sort(matrix[rows[np.random.default_rng(0).random(len(rows)) < chances]], axis=0)
    does_repeat = ((values[1:] == values[:-1]) | np.isnan(values[:-1])).any(axis=0)
    return bool(2 * does_repeat.sum() >= len(does_repeat))


def find_entities(matrix: Floats, rows: Ints, labels: Ints) -> Ints | None:
    """A number for each of `rows`, shared by near-duplicates, or None for an ordinary table.

    `rows` are distinct rows of the matrix, and `labels` are theirs.
    """
    if len(rows) < 2 * _ALWAYS_SMALL or not _may_have_entities(matrix, rows, labels):
        return None
    random, codes = np.random.default_rng(0), _cell_codes(matrix, rows)
    weights = np.array([_information(column) for column in codes], np.uint8)
    # Classes are probed alike, since a rare one may be alone in having entities.
    chances = 1 / np.bincount(labels)[labels]
    probes = random.choice(len(rows), _PROBES, p=chances / chances.sum())
    largest = min(_LARGEST_ENTITY, max(_ALWAYS_SMALL, _LARGEST_SHARE * len(rows)))

    is_stable = _stable_columns(codes, weights, probes[0])
    if 2 * is_stable.sum() < np.count_nonzero(weights):
        return None
    codes, weights = codes[is_stable], weights[is_stable]
    if weights.sum() - weights.max(initial=0) < _LEAST_BESIDE_A_COLUMN:
        return None
    radius = _entity_radius(codes, weights, probes, largest)
    if radius is None:
        return None
    entities = _linked(codes, weights, radius, random)
    return np.where(np.bincount(entities)[entities] > largest, np.arange(len(rows)), entities)


def joined(first: Ints, second: Ints) -> Ints:
    """Connected components: rows that share either number get the position of the first of them."""
    roots = np.arange(len(first))
    while True:
        before = roots
        for keys in first, second:
            least = np.full(keys.max() + 1, len(keys))
            np.minimum.at(least, keys, roots)
            roots = least[keys]
        roots = roots[roots]  # pointer jumping, which shortens long chains
        if np.array_equal(roots, before):
            return roots


def _cell_codes(matrix: Floats, rows: Ints) -> Array:
    """Columns x rows: a 16-bit hash of each cell, which is far quicker to compare."""
    codes = np.empty((matrix.shape[1], len(rows)), np.uint16)
    for at in in_batches(len(rows), 256 * matrix.shape[1]):
        bits = (matrix[rows[at]] + 0.0).view(np.uint64)  # adding 0 turns -0.0 into 0.0
        bits ^= bits >> np.uint64(32)
        bits *= _ODD_MULTIPLIER
        codes[:, at] = (bits >> np.uint64(48)).T
    return codes


def _information(column: Array) -> int:
    """Collision entropy: how unlikely two rows are to agree in this column."""
    shares = np.bincount(column >> 4) / len(column)
    return math.ceil(_UNITS_PER_BIT * min(-math.log2((shares * shares).sum()), _MOST_BITS))


def _distances(codes: Array, others: Array, weights: Array) -> Array:
    """Between the rows of two tables of codes, whose later axes are broadcast together."""
    distances = np.zeros(np.broadcast(codes[0], others[0]).shape, np.min_scalar_type(weights.sum()))
    for column, other, weight in zip(codes, others, weights, strict=True):
        checkpoint()
        distances += (column != other).view(np.uint8) * weight
    return distances


def _stable_columns(codes: Array, weights: Array, probes: Ints) -> Bools:
    """Whether each column is mostly the same in a probe and the row nearest to it."""
    # Only a row that shares half of its values with the probes can be like one of them.
    n_shared = np.zeros(codes.shape[1], np.int32)
    for column in codes:
        is_probed = np.zeros(2**16, bool)
        is_probed[column[probes]] = True
        n_shared += is_probed.take(column)
    rows = np.flatnonzero(2 * n_shared >= len(codes))
    codes, probes = codes.take(rows, axis=1), rows.searchsorted(probes)
    distances = _distances(codes, codes[:, probes, None], weights)
    distances[np.arange(len(probes)), probes] = weights.sum()
    is_same = codes[:, distances.argmin(axis=1)] == codes[:, probes]
    is_same = is_same[:, 2 * is_same.sum(axis=0) >= len(codes)]  # of the pairs that are alike
    return np.asarray((is_same.sum(axis=1) > max(0.6 * is_same.shape[1], 2)) & (weights > 0))


def _entity_radius(codes: Array, weights: Array, probes: Ints, largest: float) -> int | None:
    """The distance within which probes have a few neighbours, with a gap beyond them.

    Half of the probes must show a narrow gap, since the readings of related sensors can give a
    third of them one. A wide gap is surer, and counts twice.
    """
    radii = np.arange(int(weights.sum()) // 3)
    one_column = int(np.sort(weights)[int(0.6 * (len(weights) - 1))])
    gap_ends = 2 * radii + np.array([[max(_NARROW_GAP, one_column)], [_WIDE_GAP]])
    n_gaps, widest = np.zeros(len(radii), np.intp), int(gap_ends.max())
    for batch in probes:
        for distances in _distances(codes, codes[:, batch, None], weights):
            n_within = np.bincount(distances, minlength=widest + 1).cumsum()
            n_inside = n_within[radii]  # the probe is one of them
            has_gap = 2 * (n_within[gap_ends] - n_inside) < n_inside
            n_gaps += has_gap.sum(axis=0) * (n_inside > 1) * (n_inside <= largest)
        if 8 * n_gaps.max() < len(batch):
            return None
    return int(n_gaps.argmax()) if 2 * n_gaps.max() >= probes.size else None


def _linked(codes: Array, weights: Array, radius: int, random: np.random.Generator) -> Ints:
    """Blocking: sort by a hash of some columns, and link each row to the next if they are close."""
    entities = np.arange(codes.shape[1])
    enough = _UNITS_PER_BIT * (len(entities).bit_length() + 4)  # to part most other entities
    for _ in range(_BLOCKING_ROUNDS if radius else 1):
        columns = random.permutation(len(codes))
        if radius:
            columns = columns[: 1 + np.cumsum(weights[columns]).searchsorted(enough)]
        keys = np.zeros(len(entities), np.uint64)
        for column in columns:
            keys = (keys + codes[column]) * _ODD_MULTIPLIER
        order = np.argsort(keys, kind="stable")
        in_order = codes.take(order, axis=1)
        is_far = _distances(in_order[:, 1:], in_order[:, :-1], weights) > radius
        runs = np.zeros_like(entities)
        runs[order[1:]] = np.cumsum(is_far)
        entities = joined(entities, runs)
    return entities
