"""The epochs of weighted LVQ1, as one line of steps that can be cut into batches anywhere.

An epoch first takes a step for each row, to label each prototype by the rows nearest to it.
Then it takes one for each visit, in a fresh random order, to move the row's nearest prototype.
Nothing between the epochs needs Python, so threads seldom wait for each other.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.lvq.codebook import Codebook, move, nearest
from metacost_nb.runtime.jit import helper, kernel

# `loss_row` is the row's place in `RowLosses.losses`, and `strength` its share of a full step.
ROW = np.dtype([("label", "i8"), ("loss_row", "i8"), ("weight", "f8"), ("strength", "f8")])
# Predictions whose risks differ by less than this share are tied, so that rounding settles nothing.
TIE_TOLERANCE = 1e-9
# Shuffled rows are fetched this many at a time, so that their cache misses overlap.
ROWS_PER_FETCH = 32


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


def new_state(data: TrainingRows, labels: Ints) -> EpochState:
    risks = np.zeros((len(labels), len(data.has_rows)))
    scaled = np.empty((ROWS_PER_FETCH, data.scaled.shape[1]), np.float32)
    return EpochState(labels, risks, scaled, np.empty(ROWS_PER_FETCH, ROW))


@kernel
def train_steps(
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


@kernel
def label_by_least_risk(risks: Floats, labels: Ints) -> None:
    """Give each prototype the label of least risk, and clear `risks` (prototypes x predictions).

    A tie keeps the present label.
    """
    _label_by_least_risk(risks, labels)
