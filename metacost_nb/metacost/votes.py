"""Counting the votes of a bag's models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Ints, read_only
from metacost_nb.common.pickling import pickled
from metacost_nb.metacost.members import Member
from metacost_nb.runtime.batches import checkpoint
from metacost_nb.runtime.jit import kernel
from metacost_nb.table.schema import Encoded
from metacost_nb.table.training import TrainingSet


@pickled
class Panel(NamedTuple):
    """The models of a bag, and how their votes are joined."""

    members: Sequence[Member]
    p: bool
    n_classes: int
    correction: Floats | None = None

    def probabilities(self, data: Encoded, rows: Ints) -> Floats:
        total = np.zeros((len(rows), self.n_classes))
        for member in self.members:
            checkpoint()
            votes = member.vote(data, rows, self.p, self.n_classes)
            with np.errstate(under="ignore"):
                total += member.weight * votes
        return self.shares(total)

    def shares(self, total: Floats) -> Floats:
        """Turn summed votes into probabilities, in place."""
        correction = np.ones(self.n_classes) if self.correction is None else self.correction
        with np.errstate(under="ignore"):
            _normalise.sized(total.size)(total, read_only(correction))
        return total


class Ballot(NamedTuple):
    places: Ints  # among the rows voted on
    table: Floats
    lines: Ints  # each place's votes in the table

    def add_to(self, total: Floats) -> None:
        add = _add_votes.sized(len(self.places) * total.shape[1])
        add(self.places, read_only(self.table), self.lines, total)


class Audience:
    """The training rows that are being voted on: those listed in rising order, or else all."""

    def __init__(self, training: TrainingSet, rows: Ints | None, is_raw: bool) -> None:
        self._rows, self._n_classes = rows, len(training.classes)
        self.training = training if rows is None else training.take(rows, is_raw)
        if is_raw:  # a black box never reads the matrix
            table = self.training.table
            self.data = Encoded(np.empty((table.n_rows, 0)), table, list(range(table.n_columns)))
        else:
            self.data = self.training.encoded()

    def no_votes(self) -> Floats:
        return np.zeros((self.training.n_rows, self._n_classes))

    def ballot(self, member: Member, barred: Ints, p: bool) -> Ballot:
        """The member's votes on all but the `barred` rows of the training set, which are sorted."""
        is_open = np.ones(self.training.n_rows, bool)
        is_open[self._places_of(barred)] = False
        places = np.flatnonzero(is_open)
        return Ballot(places, *member.vote_table(self.data, places, p, self._n_classes))

    def _places_of(self, rows: Ints) -> Ints:
        if self._rows is None:
            return rows
        low, high = np.searchsorted(rows, (self._rows[0], self._rows[-1] + 1))
        places = np.searchsorted(self._rows, rows[low:high])
        return np.asarray(places[self._rows[places] == rows[low:high]])


@kernel
def _add_votes(places: Ints, table: Floats, lines: Ints, total: Floats) -> None:
    for i in range(places.size):
        row, votes = total[np.uint64(places[i])], table[np.uint64(lines[i])]
        for c in range(row.size):
            row[c] += votes[c]


@kernel
def _normalise(total: Floats, correction: Floats) -> None:
    for i in range(total.shape[0]):
        row, weight = total[i], 0.0
        for c in range(row.size):
            row[c] *= correction[c]
            weight += row[c]
        for c in range(row.size):
            row[c] /= weight
