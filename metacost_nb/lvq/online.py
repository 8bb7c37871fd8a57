"""Weighted LVQ1: rows move their nearest prototype, and after each epoch costs relabel them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.core.arrays import Array, Floats, Ints
from metacost_nb.core.batches import in_batches
from metacost_nb.core.checks import real_number, whole_number
from metacost_nb.core.training import Sample, TrainingSet
from metacost_nb.lvq import codebook
from metacost_nb.lvq.axes import learn_axes
from metacost_nb.lvq.prototypes import Prototypes, nearest_points, tally
from metacost_nb.lvq.stakes import Stakes

MAX_PROTOTYPES = 100_000
MAX_EPOCHS = 100_000
# Heavier weights are scaled down together, so that time follows the rows and not their weights.
MOST_VISITS_A_ROW = 8
# Answers whose risks differ by less than this share are tied, so that rounding settles nothing.
TIE_TOLERANCE = 1e-9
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
    axes = learn_axes(training, sample)
    coded = codebook.coded_rows(axes, training.matrix, sample.rows)
    run = _Run(coded, sample, stakes)
    run.start(options.prototypes, random)
    for epoch in range(options.epochs):
        run.relabel(run.cells())
        rates = 1 - np.array([epoch, epoch + 1]) / options.epochs
        run.visit(random, *(options.learning_rate * rates))
    points = run.book.points[:, : len(axes)].astype(np.float64)
    # The last search is prediction's own, so that the counts are of the rows that it decides.
    cells = nearest_points(axes, points, training.matrix, sample.rows)
    run.relabel(cells)
    return Prototypes(axes, points, run.labels, tally(cells, len(points), sample))


class _Run:
    """The state of one training. Rows are numbered by their place in the sample."""

    book: codebook.Codebook
    labels: Ints

    def __init__(self, coded: Array, sample: Sample, stakes: Stakes) -> None:
        self.coded, self.sample, self.stakes = coded, sample, stakes
        self.truths = sample.labels[sample.rows]
        self.has_rows = np.bincount(self.truths, minlength=sample.n_classes) > 0
        self.visits, shares = _visits(sample.weights[sample.rows])
        with np.errstate(under="ignore"):
            self.strengths = shares * stakes.ratios(sample.rows)

    def start(self, most: int, random: np.random.Generator) -> None:
        """Distinct rows at random, but first one of each class, so that a rare one has a say."""
        order = random.permutation(self.visits)
        first = np.full(self.sample.n_classes, len(order))
        np.minimum.at(first, self.truths[order], np.arange(len(order)))
        order = np.concatenate([order[np.sort(first[self.has_rows])], order])
        picked = np.empty(min(most, len(self.coded)), np.int64)
        picked = picked[: codebook.pick_distinct(self.coded, order, picked)]
        self.book, self.labels = codebook.new_codebook(self.coded[picked]), self.truths[picked]

    def cells(self) -> Ints:
        cells = np.empty(len(self.coded), np.int64)
        for batch in in_batches(len(cells), self.book.points.size // _STEPS_AT_ONCE):
            codebook.find_nearest(self.book, self.coded[batch], cells[batch])
        return cells

    def relabel(self, cells: Ints) -> None:
        """Give each prototype its rows' cheapest answer. In a tie, it keeps its own if it can."""
        risks = self.stakes.risks(cells, len(self.labels), self.sample)
        with np.errstate(under="ignore"):
            is_best = risks * (1 - TIE_TOLERANCE) <= risks.min(axis=1, keepdims=True)
        keeps = is_best[np.arange(len(risks)), self.labels]
        self.labels = np.where(keeps, self.labels, is_best.argmax(axis=1))

    def visit(self, random: np.random.Generator, first_rate: float, next_rate: float) -> None:
        """One epoch, with the rate falling evenly to where the next will start."""
        order = random.permutation(self.visits)
        # An answer without rows, such as "refer", would be pushed away by all of its own.
        wants = np.where(self.has_rows[self.labels], self.labels, codebook.ANY_CLASS)
        fall = (first_rate - next_rate) / len(order)
        for batch in in_batches(len(order), max(self.book.points.size // _STEPS_AT_ONCE, 1000)):
            rows = order[batch]
            rates = first_rate - fall * np.arange(batch.start, batch.start + len(rows))
            with np.errstate(under="ignore"):
                steps = (rates * self.strengths[rows]).astype(np.float32)
                # Gathered first, the rows' cache misses overlap.
                codebook.learn(self.book, wants, self.coded.take(rows, 0), self.truths[rows], steps)


def _visits(weights: Floats) -> tuple[Ints, Floats]:
    """Each row as often as an epoch visits it, and the share of a full step that a visit takes."""
    mean = weights.mean()
    with np.errstate(under="ignore"):
        if not 1 <= mean <= MOST_VISITS_A_ROW:
            weights = weights / weights.max()
            weights *= (1 if mean < 1 else MOST_VISITS_A_ROW) / weights.mean()
        counts = np.maximum(np.ceil(weights - 1e-9), 1).astype(np.int64)
        return np.repeat(np.arange(len(weights), dtype=np.int64), counts), weights / counts
