"""Counting the votes of a bag's models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Ints, read_only
from metacost_nb.common.pickling import pickled
from metacost_nb.learners.black_box import unencoded
from metacost_nb.metacost.members import Member
from metacost_nb.model.predictor import Learner
from metacost_nb.runtime.batches import checkpoint
from metacost_nb.runtime.jit import kernel
from metacost_nb.table.schema import Encoded
from metacost_nb.table.training import TrainingSet

_BISECTIONS = 20  # to within a millionth


@pickled
class Panel(NamedTuple):
    """The models of a bag, and how their votes are averaged.

    `correction` multiplies each class's total, to undo the bias of the resamples. Then the share
    `smoothing` of the votes is replaced by the classes' `shares` of the training rows.
    """

    members: Sequence[Member]
    p: bool
    n_classes: int
    correction: Floats | None = None
    smoothing: float = 0.0
    shares: Floats | None = None

    def probabilities(self, data: Encoded, rows: Ints) -> Floats:
        total = np.zeros((len(rows), self.n_classes))
        for member in self.members:
            checkpoint()
            votes = member.vote(data, rows, self.p, self.n_classes)
            with np.errstate(under="ignore"):
                total += member.weight * votes
        return self.smoothed(self.normalised(total))

    def normalised(self, total: Floats) -> Floats:
        """Turn summed votes into probabilities, in place."""
        with np.errstate(under="ignore"):
            if self.correction is not None:
                total *= self.correction
            total /= np.reshape(sum(total.T), (-1, 1))  # quicker than a sum along so short an axis
        return total

    def smoothed(self, probabilities: Floats) -> Floats:
        """In place. A vote of exactly 0 would rule out a class, however costly it is to miss."""
        if self.shares is not None:
            with np.errstate(under="ignore"):
                probabilities *= 1 - self.smoothing
                probabilities += self.smoothing * self.shares
        return probabilities


def best_smoothing(votes: Floats, shares: Floats, counts: Floats) -> float:
    """The smoothing of least log loss, given each row's vote and share for its own class.

    As in Laplace's rule, one more row is counted, whose class got no vote: five cases that were all
    caught do not show that none is ever missed. The loss is convex, so bisection finds its least.
    """
    gains, low, high = shares - votes, 0.0, 1.0
    with np.errstate(under="ignore"):
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            slope = 1 / middle + (counts * gains / (votes + middle * gains)).sum()
            low, high = (middle, high) if slope > 0 else (low, middle)
    return low


class Votes(NamedTuple):
    """One model's votes. Row `positions[i]` of the total gets `table[table_rows[i]]`."""

    positions: Ints
    table: Floats  # distinct votes (one for each leaf or rule) x classes
    table_rows: Ints

    def add_to(self, total: Floats) -> None:
        add = _add_votes.sized(len(self.positions) * total.shape[1])
        add(self.positions, read_only(self.table), self.table_rows, total)


class RowsToScore:
    """The training rows that are being voted on: those listed in rising order, or else all."""

    def __init__(self, training: TrainingSet, rows: Ints | None, learner: Learner) -> None:
        reads_user_table = learner.reads_user_table
        self._rows, self._n_classes = rows, len(training.classes)
        self.training = training if rows is None else training.take(rows, reads_user_table)
        self.data = unencoded(self.training.table) if reads_user_table else self.training.encoded()

    def no_votes(self) -> Floats:
        return np.zeros((self.training.n_rows, self._n_classes))

    def votes(self, member: Member, in_bag: Ints, p: bool) -> Votes:
        """The member's votes on all but the `in_bag` rows of the training set, which are sorted."""
        is_out_of_bag = np.ones(self.training.n_rows, bool)
        is_out_of_bag[self._positions_of(in_bag)] = False
        positions = np.flatnonzero(is_out_of_bag)
        return Votes(positions, *member.vote_table(self.data, positions, p, self._n_classes))

    def _positions_of(self, rows: Ints) -> Ints:
        if self._rows is None:
            return rows
        low, high = np.searchsorted(rows, (self._rows[0], self._rows[-1] + 1))
        positions = np.searchsorted(self._rows, rows[low:high])
        return np.asarray(positions[self._rows[positions] == rows[low:high]])


@kernel
def _add_votes(positions: Ints, table: Floats, table_rows: Ints, total: Floats) -> None:
    """Scatter-add a `Votes` into `total`, which is rows x classes."""
    for i in range(positions.size):
        row, votes = total[np.uint64(positions[i])], table[np.uint64(table_rows[i])]
        for c in range(row.size):
            row[c] += votes[c]
