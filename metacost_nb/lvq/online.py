"""Training weighted LVQ on one sample: its options, its start and its end."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, read_only
from metacost_nb.common.checks import real_number, whole_number
from metacost_nb.lvq import codebook
from metacost_nb.lvq.axes import learn_axes
from metacost_nb.lvq.epochs import ROW, Lesson, advance, new_state, relabel
from metacost_nb.lvq.prototypes import Prototypes, nearest_points, tally
from metacost_nb.lvq.stakes import Stakes, magnified
from metacost_nb.runtime.batches import in_batches
from metacost_nb.table.training import Sample, TrainingSet

MAX_PROTOTYPES = 100_000
MAX_EPOCHS = 100_000
# Heavier weights are scaled down together, so that time follows the rows and not their weights.
MOST_VISITS_A_ROW = 8
# A vector does about this many steps of a search in the time of one plain step.
_STEPS_AT_ONCE = 16


class LvqOptions(NamedTuple):
    prototypes: int = 50
    epochs: int = 20
    learning_rate: float = 0.05

    def checked(self) -> LvqOptions:
        rate = real_number(self.learning_rate, "learning_rate")
        if not 0 < rate <= 1:
            raise ValueError(f"learning_rate must be above 0 and at most 1, like 0.05, not {rate}")
        return LvqOptions(
            whole_number(self.prototypes, "prototypes", most=MAX_PROTOTYPES),
            whole_number(self.epochs, "epochs", least=0, most=MAX_EPOCHS),
            rate,
        )


def train(
    training: TrainingSet,
    sample: Sample,
    stakes: Stakes,
    options: LvqOptions,
    random: np.random.Generator,
) -> Prototypes:
    axes, weighed = learn_axes(training, sample), magnified(sample)
    lesson = _lesson(codebook.coded_rows(axes, training.matrix, sample.rows), weighed, stakes)
    starts = _starts(lesson, options.prototypes, random)
    book, labels = codebook.new_codebook(lesson.coded[starts]), lesson.rows["truth"][starts]
    state = new_state(lesson, labels)
    n_steps = options.epochs * (len(lesson.rows) + len(lesson.visits))
    with np.errstate(under="ignore"):
        for batch in in_batches(n_steps, book.points.size // _STEPS_AT_ONCE + sample.n_classes):
            draws = random.random(min(batch.stop, n_steps) - batch.start)
            advance(book, lesson, state, options.learning_rate, options.epochs, batch.start, draws)
        points = book.points[:, : len(axes)].astype(np.float64)
        # The last search is prediction's own, so that the counts are of the rows that it decides.
        cells = nearest_points(axes, points, training.matrix, sample.rows)
        relabel(stakes.risks(cells, len(points), weighed), labels)
    return Prototypes(axes, points, labels, tally(cells, len(points), sample))


def _lesson(coded: Array, sample: Sample, stakes: Stakes) -> Lesson:
    rows = np.empty(len(coded), ROW)
    rows["truth"], rows["kind"] = sample.labels[sample.rows], stakes.kinds[sample.rows]
    rows["weight"] = weights = sample.weights[sample.rows]
    visits, shares = _visits(weights)
    with np.errstate(under="ignore"):
        rows["strength"] = shares * stakes.ratios(sample.rows)
    has_rows = np.bincount(rows["truth"], minlength=sample.n_classes) > 0
    return Lesson(coded, rows, visits, read_only(stakes.losses), has_rows)


def _starts(lesson: Lesson, most: int, random: np.random.Generator) -> Ints:
    """Distinct rows at random, but first one of each class, so that a rare one has a say."""
    order = random.permutation(lesson.visits)
    first = np.full(len(lesson.has_rows), len(order))
    np.minimum.at(first, lesson.rows["truth"][order], np.arange(len(order)))
    order = np.concatenate([order[np.sort(first[lesson.has_rows])], order])
    picked = np.empty(min(most, len(lesson.rows)), np.int64)
    return picked[: codebook.pick_distinct(lesson.coded, order, picked)]


def _visits(weights: Floats) -> tuple[Ints, Floats]:
    """Each row as often as an epoch visits it, and the share of a full step that a visit takes."""
    with np.errstate(under="ignore"):
        if not 1 <= (mean := weights.mean()) <= MOST_VISITS_A_ROW:
            weights = weights / weights.max()
            weights *= (1 if mean < 1 else MOST_VISITS_A_ROW) / weights.mean()
        counts = np.maximum(np.ceil(weights - 1e-9), 1).astype(np.int64)
        return np.repeat(np.arange(len(weights), dtype=np.int64), counts), weights / counts
