"""The epochs of weighted LVQ1, as one line of steps that can be cut into batches anywhere.

An epoch first takes a step for each row, to relabel the prototypes by the rows nearest to them.
Then it takes one for each visit, in a fresh random order, to move the row's nearest prototype.
Nothing between the epochs needs Python, so threads seldom wait for each other.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.lvq.codebook import Codebook, move, nearest
from metacost_nb.runtime.jit import helper, kernel

# `kind` is the row's line of the losses, and `strength` its share of a full step.
ROW = np.dtype([("truth", "i8"), ("kind", "i8"), ("weight", "f8"), ("strength", "f8")])
# Answers whose risks differ by less than this share are tied, so that rounding settles nothing.
TIE_TOLERANCE = 1e-9
# Shuffled rows are fetched this many at a time, so that their cache misses overlap.
FETCHED = 32


class Lesson(NamedTuple):
    coded: Array  # rows x axes
    rows: Array  # of ROW
    visits: Ints  # each row as often as an epoch visits it; shuffled in place
    losses: Floats  # kinds x answers
    has_rows: Bools  # by class


class State(NamedTuple):
    labels: Ints
    risks: Floats  # prototypes x answers, for the rows seen so far in this epoch
    coded: Array  # the rows last fetched
    rows: Array


def new_state(lesson: Lesson, labels: Ints) -> State:
    risks = np.zeros((len(labels), len(lesson.has_rows)))
    coded = np.empty((FETCHED, lesson.coded.shape[1]), np.float32)
    return State(labels, risks, coded, np.empty(FETCHED, ROW))


@kernel
def advance(
    book: Codebook,
    lesson: Lesson,
    state: State,
    rate: float,
    epochs: int,
    start: int,
    draws: Floats,
) -> None:
    """From step `start`, take a step for each of `draws`. The rate falls evenly to 0."""
    n_rows, n_visits, done = lesson.rows.size, lesson.visits.size, 0
    while done < draws.size:
        epoch, at = (start + done) // (n_rows + n_visits), (start + done) % (n_rows + n_visits)
        if at < n_rows:
            count = min(n_rows - at, draws.size - done)
            for i in range(at, at + count):
                row, risk = lesson.rows[i], state.risks[nearest(book, lesson.coded[i])]
                for answer in range(risk.size):
                    risk[answer] += row["weight"] * lesson.losses[row["kind"], answer]
            if at + count == n_rows:
                _relabel(state.risks, state.labels)
        else:
            at -= n_rows
            count = min(n_visits - at, draws.size - done, FETCHED)
            _fetch(lesson, state, lesson.visits[at:], draws[done : done + count])
            for i in range(count):
                left = 1.0 - (epoch * n_visits + at + i) / (epochs * n_visits)
                step = np.float32(rate * left * state.rows[i]["strength"])
                winner = nearest(book, state.coded[i])
                label = state.labels[winner]
                # An answer without rows, such as "refer", would be pushed away by all its own.
                pulls = label == state.rows[i]["truth"] or not lesson.has_rows[label]
                move(book, winner, state.coded[i], step if pulls else -step)
        done += count


@helper
def _fetch(lesson: Lesson, state: State, unvisited: Ints, draws: Floats) -> None:
    """Carry a Fisher-Yates shuffle on by a visit for each draw, and copy out those rows."""
    for i in range(draws.size):
        other = i + int(draws[i] * (unvisited.size - i))
        unvisited[i], unvisited[other] = unvisited[other], unvisited[i]
    for i in range(draws.size):
        state.rows[i] = lesson.rows[unvisited[i]]
        source, target = lesson.coded[unvisited[i]], state.coded[i]
        for j in range(target.size):
            target[j] = source[j]


@helper
def _relabel(risks: Floats, labels: Ints) -> None:
    for at in range(labels.size):
        risk, least = risks[at], np.inf
        for answer in range(risk.size):
            least = min(least, risk[answer])
        if risk[labels[at]] * (1 - TIE_TOLERANCE) > least:
            labels[at] = 0
            while risk[labels[at]] * (1 - TIE_TOLERANCE) > least:
                labels[at] += 1
        for answer in range(risk.size):
            risk[answer] = 0.0


@kernel
def relabel(risks: Floats, labels: Ints) -> None:
    """Give each prototype its cheapest answer, and clear the risks. A tie keeps its own label."""
    _relabel(risks, labels)
