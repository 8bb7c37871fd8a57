"""Prototypes in training, laid out for the search that takes nearly all of the time.

Training is in float32, which doubles the numbers in a vector. The prototypes are held twice: by
prototype, to be moved, and by axis, so that the search vectorises across prototypes while each
distance is still summed in axis order.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.lvq.prototypes import coordinate
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import helper, kernel

# A pass over the distances adds this many axes, whose values stay in registers.
GROUP = 10
# Prototypes side by side. A constant stride spares address arithmetic and checks for overlap,
# and seven cache lines spread over every set of the cache.
TILE = 112
VECTOR_WIDTH = 16  # float32 numbers in the widest vector register
# Rows lie from 0 to 1. A prototype that is pushed more than pulled would run off to infinity...
BOUND = np.float32(4.0)
# ...and one that is pulled towards 0 would reach subnormal numbers, which are very slow.
TINY = np.float32(1e-10)
_FAR_AWAY = 1e12  # where the prototypes that pad a vector lie
_CACHE_LINE = 64  # bytes


class Codebook(NamedTuple):
    points: Array  # prototypes x axes
    tiles: Array  # tiles x groups x (GROUP axes, each of TILE prototypes)
    distances: Array  # by prototype, padded to whole vectors
    bits: Array  # the distances as int32, which are in the same order


def scaled_rows(axes: Array, matrix: Floats, rows: Ints) -> Array:
    """Rows x axes, padded with zeros to whole groups."""
    scaled = np.zeros((len(rows), _rounded_up(len(axes), GROUP)), np.float32)
    with np.errstate(under="ignore"):
        for batch in in_batches(len(rows), scaled.shape[1]):
            _scale(axes, matrix, rows[batch], scaled[batch])
    return scaled


def new_codebook(points: Array) -> Codebook:
    n_points, n_axes = points.shape
    padded = np.full((_rounded_up(n_points, TILE), n_axes), _FAR_AWAY, np.float32)
    padded[:n_points] = points
    tiles = _aligned(padded.size).reshape(-1, n_axes // GROUP, GROUP * TILE)
    tiles[:] = padded.reshape(-1, TILE, n_axes).swapaxes(1, 2).reshape(tiles.shape)
    distances = _aligned(_rounded_up(n_points, VECTOR_WIDTH))
    return Codebook(points, tiles, distances, distances.view(np.int32))


def _rounded_up(count: int, unit: int) -> int:
    return max(1, -(-count // unit)) * unit


def _aligned(size: int) -> Array:
    spare = np.zeros(size + _CACHE_LINE, np.float32)
    start = -spare.ctypes.data % _CACHE_LINE // spare.itemsize
    return spare[start : start + size]


@helper
def _bounded(value: Any) -> Any:
    return np.float32(0.0) if abs(value) < TINY else min(max(value, -BOUND), BOUND)


@kernel
def _scale(axes: Array, matrix: Floats, rows: Ints, scaled: Array) -> None:
    """Min-max scaling and one-hot coding of `rows` of the table, into `scaled` (rows x axes)."""
    for i in range(rows.size):
        for j in range(axes.size):
            scaled[i, j] = _bounded(np.float32(coordinate(axes[j], matrix[rows[i]])))


@helper
def nearest(codebook: Codebook, row: Array) -> int:
    """The prototype nearest to a scaled row, by brute force. A tie goes to the first."""
    distances, bits = codebook.distances, codebook.bits
    for tile in range(codebook.tiles.shape[0]):
        part = distances[tile * TILE : (tile + 1) * TILE]
        for group in range(codebook.tiles.shape[1]):
            block, values = codebook.tiles[tile, group], row[group * GROUP :]
            for p in range(part.size):
                total = part[p] if group else np.float32(0.0)
                for j in range(GROUP):
                    difference = values[j] - block[j * TILE + p]
                    total += difference * difference
                part[p] = total
    # Two integer minima vectorise, where one search for a float's position would not.
    least = bits[0]
    for p in range(bits.size):
        least = min(least, bits[p])
    first = none = np.int32(bits.size)
    for p in range(bits.size):
        first = min(first, np.int32(p) if bits[p] == least else none)
    return first  # type: ignore[return-value]


@helper
def move(codebook: Codebook, at: int, row: Array, step: Any) -> None:
    """Move a prototype by this share of the way to the row; a negative share pushes it away."""
    point, place = codebook.points[at], np.uint64(at % TILE)
    for j in range(row.size):
        point[j] = _bounded(point[j] + step * (row[j] - point[j]))
    for group in range(codebook.tiles.shape[1]):
        block, values = codebook.tiles[at // TILE, group], point[group * GROUP :]
        for j in range(GROUP):
            block[np.uint64(j * TILE) + place] = values[j]
