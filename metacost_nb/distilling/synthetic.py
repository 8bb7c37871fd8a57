"""More rows for the teacher to label, each a cross between a real row and one like it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Ints
from metacost_nb.distilling.grid import GAP, Grid
from metacost_nb.distilling.teacher.forest import leaves_of, trees
from metacost_nb.distilling.teacher.random_tree import Examples
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import kernel

_N_TREES = 6
# How far apart, in a tree's order of the rows, two that are crossed may be.
_REACH = 5
_FEWEST_ROWS = 6000
# The pool is this many times the real rows, until it is large enough without.
_COPIES = 3
_AMPLE_ROWS = 200_000


class Pool(NamedTuple):
    """The real rows, and then the synthetic ones."""

    cells: Array
    sources: Ints  # the real row that each comes from


def pool_of(grid: Grid, data: Examples, random: np.random.Generator) -> Pool:
    n_rows, n_columns = grid.cells.shape
    copies = int(np.clip(_AMPLE_ROWS // n_rows, 1, max(_COPIES, -(-_FEWEST_ROWS // n_rows))))
    sources = np.tile(np.arange(n_rows, dtype=np.int64), copies)
    cells = grid.cells[sources]
    crossed, partners = cells[n_rows:], _partners(grid, data, sources[n_rows:], random)
    for at in in_batches(len(partners), n_columns):
        noise = np.frombuffer(random.bytes(2 * crossed[at].size), np.uint8)
        noise = noise.reshape(-1, n_columns, 2)
        _cross(crossed[at], grid.cells[partners[at]], noise, grid.is_category, grid.n_bins)
    return Pool(cells, sources)


def _partners(grid: Grid, data: Examples, sources: Ints, random: np.random.Generator) -> Ints:
    """A row near each source among a tree's leaves, and so alike in the columns that matter."""
    n_rows, partners = len(grid.cells), np.empty_like(sources)
    turns = random.integers(_N_TREES, size=len(sources))
    for turn, (tree, _) in enumerate(trees(data, _N_TREES, 1.0, random)):
        shuffled = random.permutation(n_rows)
        starts = tree.start[leaves_of(tree, grid.cells, shuffled)]
        order = shuffled[np.argsort(starts, kind="stable")]
        places = np.empty(n_rows, np.int64)
        places[order] = np.arange(n_rows)
        own = np.flatnonzero(turns == turn)
        steps = random.integers(1, _REACH + 1, len(own)) * random.choice([-1, 1], len(own))
        partners[own] = order[np.clip(places[sources[own]] + steps, 0, n_rows - 1)]
    return partners


@kernel
def _cross(cells: Array, partners: Array, noise: Array, is_category: Bools, n_bins: Ints) -> None:
    """Take each cell from either row, and move a number by up to half their difference."""
    for row in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            own, other = np.int64(cells[row, j]), np.int64(partners[row, j])
            cell = other if noise[row, j, 0] < 128 else own
            if not is_category[j] and own != GAP and other != GAP:
                shift = (np.int64(noise[row, j, 1]) - 127.5) / 256 * (own - other)
                cell = min(max(np.int64(cell + shift + 0.5), 1), n_bins[j])
            cells[row, j] = cell
