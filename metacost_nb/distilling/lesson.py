"""What the student is given: real and synthetic rows, with a teacher's probabilities."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.distilling.grid import Grid, grid_of
from metacost_nb.distilling.synthetic import pool_of
from metacost_nb.distilling.teacher.mixture import teach
from metacost_nb.distilling.teacher.own_teacher import ask_teacher, fitted_teacher
from metacost_nb.distilling.teacher.random_tree import Examples
from metacost_nb.runtime.parallel import Workers, stream
from metacost_nb.table.training import Sample, TrainingSet

# Weights become copies of rows until there are this many, or twice as many as there were.
_MOST_COPIES = 10_000


class Lesson(NamedTuple):
    grid: Grid  # of the real rows
    cells: Array
    sources: Ints  # the training row that each comes from
    truths: Ints  # the classes that can be true
    masses: Floats  # rows x truths: the probabilities, times the row's weight


def lesson_for(training: TrainingSet, teacher: Any, seed: int, workers: Workers) -> Lesson:
    rows, weights = _as_copies(training.sample)
    truths, labels = np.unique(training.sample.labels[rows], return_inverse=True)
    grid = grid_of(training.matrix, rows, labels, training.schema)
    data = Examples(grid.cells.T.copy(), grid.is_category, labels.astype(np.int64), weights)
    random = stream(seed, 0)
    pool = pool_of(grid, data, random)
    if teacher is None:
        probabilities = teach(grid, data, pool.cells, seed, workers)
    else:
        box = fitted_teacher(teacher, training, random)
        probabilities = ask_teacher(box, training.table, rows, pool, random)
        truths = np.flatnonzero(probabilities.any(axis=0))
        probabilities = probabilities[:, truths]
    masses = probabilities * weights[pool.sources, None]
    return Lesson(grid, pool.cells, rows[pool.sources], truths, masses)


def _as_copies(sample: Sample) -> tuple[Ints, Floats]:
    """Rows and weights of mean 1. To hold out a heavy row whole would hide a whole population."""
    weights = sample.weights[sample.rows]
    unit = max(1.0, weights.sum() / max(_MOST_COPIES, 2 * len(weights)))
    copies = np.maximum(np.round(weights / unit), 1).astype(np.int64)
    each = np.repeat(np.maximum(weights / weights.max(), 1e-30) * weights.max() / copies, copies)
    return np.repeat(sample.rows, copies), each / each.mean()
