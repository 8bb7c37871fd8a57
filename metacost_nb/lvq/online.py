"""Training weighted LVQ on one sample: its options, its start and its end."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, read_only
from metacost_nb.common.checks import real_number, whole_number
from metacost_nb.common.pickling import pickled
from metacost_nb.lvq.axes import learn_axes
from metacost_nb.lvq.codebook import new_codebook, pick_distinct, scaled_rows
from metacost_nb.lvq.epochs import ROW, TrainingRows, label_by_least_risk, new_state, train_steps
from metacost_nb.lvq.losses import RowLosses, scaled_above_underflow
from metacost_nb.lvq.prototypes import Prototypes, count_by_winner, nearest_points
from metacost_nb.runtime.batches import in_batches
from metacost_nb.table.training import Sample, TrainingSet

# Far past any use, so that a slip of the keyboard is refused and does not run for days.
MAX_PROTOTYPES = 100_000
MAX_EPOCHS = 100_000
# Heavier weights are scaled down together, so that time follows the rows and not their weights.
MAX_VISITS_PER_ROW = 8
# A vector does about this many steps of a search in the time of one plain step.
_STEPS_AT_ONCE = 16


@pickled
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
    losses: RowLosses,
    options: LvqOptions,
    random: np.random.Generator,
) -> Prototypes:
    axes, rescaled = learn_axes(training, sample), scaled_above_underflow(sample)
    data = _training_rows(scaled_rows(axes, training.matrix, sample.rows), rescaled, losses)
    starts = _starts(data, options.prototypes, random)
    codebook, labels = new_codebook(data.scaled[starts]), data.rows["label"][starts]
    state = new_state(data, labels)
    n_steps = options.epochs * (len(data.rows) + len(data.visits))
    with np.errstate(under="ignore"):
        for batch in in_batches(n_steps, codebook.points.size // _STEPS_AT_ONCE + sample.n_classes):
            draws = random.random(min(batch.stop, n_steps) - batch.start)
            train_steps(
                codebook, data, state, options.learning_rate, options.epochs, batch.start, draws
            )
        points = codebook.points[:, : len(axes)].astype(np.float64)
        # The last search is prediction's own, so that the counts are of the rows that it decides.
        winners = nearest_points(axes, points, training.matrix, sample.rows)
        label_by_least_risk(losses.risks(winners, len(points), rescaled), labels)
    return Prototypes(axes, points, labels, count_by_winner(winners, len(points), sample))


def _training_rows(scaled: Array, sample: Sample, losses: RowLosses) -> TrainingRows:
    rows = np.empty(len(scaled), ROW)
    rows["label"], rows["loss_row"] = sample.labels[sample.rows], losses.loss_rows[sample.rows]
    rows["weight"] = weights = sample.weights[sample.rows]
    visits, shares = _visits(weights)
    with np.errstate(under="ignore"):
        rows["strength"] = shares * losses.ratios(sample.rows)
    has_rows = np.bincount(rows["label"], minlength=sample.n_classes) > 0
    return TrainingRows(scaled, rows, visits, read_only(losses.losses), has_rows)


def _starts(data: TrainingRows, most: int, random: np.random.Generator) -> Ints:
    """Distinct rows at random, but first one of each class, so that a rare one has a prototype."""
    order = random.permutation(data.visits)
    first = np.full(len(data.has_rows), len(order))
    np.minimum.at(first, data.rows["label"][order], np.arange(len(order)))
    order = np.concatenate([order[np.sort(first[data.has_rows])], order])
    picked = np.empty(min(most, len(data.rows)), np.int64)
    return picked[: pick_distinct(data.scaled, order, picked)]


def _visits(weights: Floats) -> tuple[Ints, Floats]:
    """Each row as often as an epoch visits it, and the share of a full step that a visit takes."""
    with np.errstate(under="ignore"):
        if not 1 <= (mean := weights.mean()) <= MAX_VISITS_PER_ROW:
            weights = weights / weights.max()
            weights *= (1 if mean < 1 else MAX_VISITS_PER_ROW) / weights.mean()
        counts = np.maximum(np.ceil(weights - 1e-9), 1).astype(np.int64)
        return np.repeat(np.arange(len(weights), dtype=np.int64), counts), weights / counts
