"""Training weighted LVQ1, as one line of steps that can be cut into batches anywhere.

An epoch first takes a step for each row, to label each prototype by the rows nearest to it.
Then it takes one for each visit, in a fresh random order, to move the row's nearest prototype.
Nothing between the epochs needs Python, so threads seldom wait for each other.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints, read_only
from metacost_nb.common.checks import real_number, whole_number
from metacost_nb.common.pickling import pickled
from metacost_nb.lvq.axes import learn_axes
from metacost_nb.lvq.codebook import (
    Codebook,
    move,
    nearest,
    new_codebook,
    scaled_rows,
)
from metacost_nb.lvq.losses import RowLosses, scaled_above_underflow
from metacost_nb.lvq.prototypes import Prototypes, count_by_winner, nearest_points
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import helper, kernel
from metacost_nb.table.training import Sample, TrainingSet

# Far past any use, so that a slip of the keyboard is refused and does not run for days.
MAX_PROTOTYPES = 100_000
MAX_EPOCHS = 100_000
# Heavier weights are scaled down together, so that time follows the rows and not their weights.
MAX_VISITS_PER_ROW = 8
# A vector does about this many steps of a search in the time of one plain step.
_STEPS_AT_ONCE = 16

# `loss_row` is the row's place in `RowLosses.losses`, and `strength` its share of a full step.
ROW = np.dtype([("label", np.intp), ("loss_row", np.intp), ("weight", "f8"), ("strength", "f8")])
# Predictions whose risks differ by less than this share are tied, so that rounding settles nothing.
TIE_TOLERANCE = 1e-9
# Shuffled rows are fetched this many at a time, so that their cache misses overlap.
ROWS_PER_FETCH = 32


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


class TrainingRows(NamedTuple):
    scaled: Array  # rows x axes
    rows: Array  # of ROW
    visits: Ints  # each row as often as an epoch visits it; shuffled in place
    losses: Floats  # loss rows x predictions
    has_rows: Bools  # by class


class EpochState(NamedTuple):
    labels: Ints  # by prototype
    risks: Floats  # prototypes x predictions, for the rows seen so far in this epoch
    scaled: Array  # the rows last fetched
    rows: Array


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
    fetched = np.empty((ROWS_PER_FETCH, data.scaled.shape[1]), np.float32)
    risks = np.zeros((len(labels), sample.n_classes))
    state = EpochState(labels, risks, fetched, np.empty(ROWS_PER_FETCH, ROW))
    n_steps = options.epochs * (len(data.rows) + len(data.visits))
    with np.errstate(under="ignore"):
        for batch in in_batches(n_steps, codebook.points.size // _STEPS_AT_ONCE + sample.n_classes):
            draws = random.random(min(batch.stop, n_steps) - batch.start)
            _train_steps(
                codebook, data, state, options.learning_rate, options.epochs, batch.start, draws
            )
        points = codebook.points[:, : len(axes)].astype(np.float64)
        # The last search is prediction's own, so that the counts are of the rows that it decides.
        winners = nearest_points(axes, points, training.matrix, sample.rows)
        _relabel(losses.risks(winners, len(points), rescaled), labels)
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
    distinct: dict[bytes, int] = {}
    for row in order:
        distinct.setdefault(data.scaled[row].tobytes(), row)
        if len(distinct) == most:
            break
    return np.array(list(distinct.values()))


def _visits(weights: Floats) -> tuple[Ints, Floats]:
    """Each row as often as an epoch visits it, and the share of a full step that a visit takes."""
    with np.errstate(under="ignore"):
        if not 1 <= (mean := weights.mean()) <= MAX_VISITS_PER_ROW:
            weights = weights / weights.max()
            weights *= (1 if mean < 1 else MAX_VISITS_PER_ROW) / weights.mean()
        counts = np.maximum(np.ceil(weights - 1e-9), 1).astype(np.intp)
        return np.repeat(np.arange(len(weights), dtype=np.intp), counts), weights / counts


@kernel
def _train_steps(
    codebook: Codebook,
    data: TrainingRows,
    state: EpochState,
    rate: float,
    epochs: int,
    start: int,
    draws: Floats,
) -> None:
    """Kohonen's LVQ1, with each step scaled by the row's cost. The rate falls linearly to 0.

    The nearest prototype moves towards a row of its own class, and away from any other.
    draws: a uniform number for each step to take, from step `start` on. They drive the shuffle.
    """
    n_rows, n_visits, done = data.rows.size, data.visits.size, 0
    while done < draws.size:
        epoch, at = (start + done) // (n_rows + n_visits), (start + done) % (n_rows + n_visits)
        if at < n_rows:
            count = min(n_rows - at, draws.size - done)
            for i in range(at, at + count):
                row, risk = data.rows[i], state.risks[nearest(codebook, data.scaled[i])]
                for prediction in range(risk.size):
                    risk[prediction] += row["weight"] * data.losses[row["loss_row"], prediction]
            if at + count == n_rows:
                _label_by_least_risk(state.risks, state.labels)
        else:
            at -= n_rows
            count = min(n_visits - at, draws.size - done, ROWS_PER_FETCH)
            _fetch(data, state, data.visits[at:], draws[done : done + count])
            for i in range(count):
                left = 1.0 - (epoch * n_visits + at + i) / (epochs * n_visits)
                step = np.float32(rate * left * state.rows[i]["strength"])
                winner = nearest(codebook, state.scaled[i])
                label = state.labels[winner]
                # A class without rows, such as "refer", would be pushed away by all its own.
                pulls = label == state.rows[i]["label"] or not data.has_rows[label]
                move(codebook, winner, state.scaled[i], step if pulls else -step)
        done += count


@helper
def _fetch(data: TrainingRows, state: EpochState, unvisited: Ints, draws: Floats) -> None:
    """Carry a Fisher-Yates shuffle on by a visit for each draw, and copy out those rows."""
    for i in range(draws.size):
        other = i + int(draws[i] * (unvisited.size - i))
        unvisited[i], unvisited[other] = unvisited[other], unvisited[i]
    for i in range(draws.size):
        state.rows[i] = data.rows[unvisited[i]]
        source, target = data.scaled[unvisited[i]], state.scaled[i]
        for j in range(target.size):
            target[j] = source[j]


@helper
def _label_by_least_risk(risks: Floats, labels: Ints) -> None:
    """Give each prototype the label of least risk, and clear `risks` (prototypes x predictions).

    A tie keeps the present label.
    """
    for at in range(labels.size):
        risk, least = risks[at], np.inf
        for prediction in range(risk.size):
            least = min(least, risk[prediction])
        if risk[labels[at]] * (1 - TIE_TOLERANCE) > least:
            labels[at] = 0
            while risk[labels[at]] * (1 - TIE_TOLERANCE) > least:
                labels[at] += 1
        for prediction in range(risk.size):
            risk[prediction] = 0.0


_relabel = kernel(_label_by_least_risk)
