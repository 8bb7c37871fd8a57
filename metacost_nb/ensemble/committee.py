"""A fitted ensemble: members that vote.

Every export must repeat this arithmetic, in float64: each class's total starts at 0, the members
add to it in order, and of the classes with the largest total the first in `preference` wins.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.common.wording import counted, name_text
from metacost_nb.model.predictor import Part, Predictor
from metacost_nb.runtime.batches import in_batches
from metacost_nb.table.schema import Encoded, Schema


class Committee(Predictor):
    """`weights` sum to 1, and have a 0 for each member that was dropped; `members` are the rest.

    Without `ballots`, a member adds its weight to the total of its prediction. With them it scores
    every class: member m adds the row `ballots[m][its outcome]`, which is already weighted.
    """

    kind = "ensemble"
    members: tuple[Predictor, ...]
    weights: Floats
    preference: Ints  # every class, the winner of a tie first
    ballots: tuple[Floats, ...] | None

    def __init__(
        self,
        members: Sequence[Predictor],
        weights: Floats,
        preference: Ints,
        ballots: Sequence[Floats] | None = None,
    ) -> None:
        super().__init__(
            members=tuple(members),
            weights=weights,
            preference=preference,
            ballots=None if ballots is None else tuple(ballots),
        )

    @property
    def votes(self) -> Floats:
        """The weight of each of `members`."""
        return self.weights[self.weights > 0]

    @property
    def size(self) -> int:
        return sum(member.size for member in self.members)

    @property
    def n_conditions(self) -> int:
        return sum(member.n_conditions for member in self.members)

    def class_weights(self) -> Floats | None:
        return self.members[0].class_weights()

    def used_features(self) -> set[int] | None:
        each = [member.used_features() for member in self.members]
        return None if None in each else {j for used in each for j in used or ()}

    def totals(self, data: Encoded, rows: Ints) -> Floats:
        """Rows x classes: the votes for each."""
        totals = np.zeros((len(rows), len(self.preference)))
        for at, (member, vote) in enumerate(zip(self.members, self.votes, strict=True)):
            if self.ballots is None:
                totals[np.arange(len(rows)), member.decide(data, rows)] += vote
            else:
                totals += self.ballots[at].take(member.outcomes(data, rows), axis=0)
        return totals

    def decide(self, data: Encoded, rows: Ints) -> Ints:
        labels = np.empty(len(rows), np.intp)
        for batch in in_batches(len(rows), len(self.preference)):
            totals = self.totals(data, rows[batch])
            labels[batch] = self.preference[totals[:, self.preference].argmax(axis=1)]
        return labels

    def probabilities(self, data: Encoded, rows: Ints) -> Floats:
        total = np.zeros((len(rows), len(self.preference)))
        with np.errstate(under="ignore"):
            for member, vote in zip(self.members, self.votes, strict=True):
                total += vote * member.probabilities(data, rows)
        return total

    def parts(self, data: Encoded, row: int, schema: Schema) -> list[Part]:
        return [
            part._replace(
                title=f"member {at + 1}, {part.title}", share=part.share * self.weights[at].item()
            )
            for at, member in zip(np.flatnonzero(self.weights), self.members, strict=True)
            for part in member.parts(data, row, schema)
        ]

    def describe(self, schema: Schema, classes: Sequence[Any]) -> list[str]:
        how = "votes for one class" if self.ballots is None else "scores every class by its cost"
        order = ", ".join(name_text(classes[c]) for c in self.preference)
        lines = [
            f"Ensemble of {counted(len(self.members), 'member')}. Each {how}, by its weight.",
            f"A tie goes to the first of: {order}.",
        ]
        for at, member in zip(np.flatnonzero(self.weights), self.members, strict=True):
            lines.append(f"Member {at + 1}, weight {self.weights[at]:.4g}:")
            lines += [f"  {line}" for line in member.describe(schema, classes)]
        return lines
