"""Fitted prototypes: a row gets the label of the nearest.

Every export must repeat this arithmetic, in float64 and without fused multiply-add: a distance
starts at 0 and adds `(coordinate - prototype's) ** 2` axis by axis, and a tie goes to the first.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, read_only
from metacost_nb.common.wording import counted, name_text, support
from metacost_nb.model.predictor import Part, Predictor
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import helper, kernel
from metacost_nb.table.schema import Encoded, Schema

if TYPE_CHECKING:
    from metacost_nb.table.training import Sample, TrainingSet

# An axis is a scaled numeric column, or one category of a column. See `coordinate`.
AXIS = np.dtype(
    [("feature", "i8"), ("category", "i8"), ("offset", "f8"), ("span", "f8"), ("fill", "f8")]
)
NUMERIC = -1
# Coordinates stop here, or one wild value would round every distance to the same number.
FARTHEST = 1e6


class Prototypes(Predictor):
    """`points` is prototypes x `axes`. `counts` is prototypes x classes: the real rows nearest.

    There may be no axes at all, if every column was constant.
    """

    kind = "prototypes"
    axes: Array
    points: Floats
    labels: Ints
    counts: Floats
    estimates: Floats

    def __init__(self, axes: Array, points: Floats, labels: Ints, counts: Floats) -> None:
        # A prototype that no row is nearest to knows no more than the classes' overall shares.
        known = np.where(counts.any(axis=1, keepdims=True), counts, counts.sum(axis=0))
        with np.errstate(under="ignore"):
            estimates = known / known.sum(axis=1, keepdims=True)
        super().__init__(
            axes=axes, points=points, labels=labels, counts=counts, estimates=estimates
        )

    @property
    def size(self) -> int:
        return len(self.labels)

    def class_weights(self) -> Floats:
        return np.asarray(self.counts.sum(axis=0))

    def used_features(self) -> set[int]:
        return set(self.axes["feature"].tolist())

    def possible_classes(self) -> Ints:
        return np.unique(self.labels)

    def decide(self, data: Encoded, rows: Ints) -> Ints:
        return self.labels[self.outcomes(data, rows)]

    def probabilities(self, data: Encoded, rows: Ints) -> Floats:
        return self.estimates.take(self.outcomes(data, rows), axis=0)

    def outcomes(self, data: Encoded, rows: Ints) -> Ints:
        """Each row's nearest prototype."""
        return nearest_points(self.axes, self.points, data.matrix, rows)

    def outcome_labels(self, n_classes: int) -> list[int]:
        return list(self.labels.tolist())

    def parts(self, data: Encoded, row: int, schema: Schema) -> list[Part]:
        at = int(self.outcomes(data, np.array([row], np.intp))[0])
        near = (f"nearest to {self.place(at, schema)}",)
        return [Part(f"prototype {at + 1}", near, self.labels[at], self.counts[at])]

    def recounted(self, training: TrainingSet, sample: Sample) -> Prototypes:
        counts = count_by_winner(self.outcomes(training.encoded(), sample.rows), self.size, sample)
        return Prototypes(self.axes, self.points, self.labels, counts)

    def describe(self, schema: Schema, classes: Sequence[Any]) -> list[str]:
        lines = [
            f"{counted(self.size, 'prototype')}. A row gets the class of the nearest, with numbers "
            "scaled by their range in training,",
            "and a missing or unseen value taken as the mean or the commonest. Places are rounded.",
        ]
        for at, label in enumerate(self.labels):
            outcome = f"{name_text(classes[label])}  [{support(self.counts[at], classes)}]"
            lines.append(f"  {at + 1}. near {self.place(at, schema)}: {outcome}")
        return lines

    def place(self, at: int, schema: Schema) -> str:
        """A prototype in the columns' own units, with its strongest category of each."""
        parts = []
        for feature in np.unique(self.axes["feature"]).tolist():
            own = np.flatnonzero(self.axes["feature"] == feature)
            strongest = own[self.points[at, own].argmax()]
            axis, known = self.axes[strongest], schema.categories[feature]
            value = float(axis["offset"]) + float(axis["span"]) * float(self.points[at, strongest])
            text = f"{value:.6g}" if known is None else name_text(known[axis["category"]])
            parts.append(f"{name_text(schema.names[feature])} = {text}")
        return ", ".join(parts) or "every row"


def count_by_winner(winners: Ints, n_prototypes: int, sample: Sample) -> Floats:
    """Prototypes x classes: the weight of the sample's rows, given each one's nearest."""
    places = winners * sample.n_classes + sample.labels[sample.rows]
    counts = np.bincount(places, sample.weights[sample.rows], n_prototypes * sample.n_classes)
    return np.asarray(counts, np.float64).reshape(n_prototypes, sample.n_classes)


def nearest_points(axes: Array, points: Floats, matrix: Floats, rows: Ints) -> Ints:
    axes, by_axis, rows = read_only(axes), read_only(points.T), read_only(rows)
    winners, distances = np.empty(len(rows), np.intp), np.empty(len(points))
    steps = points.size + len(points)
    search = _nearest.sized(len(rows) * steps)
    with np.errstate(over="ignore", under="ignore"):
        for batch in in_batches(len(rows), steps // 4):
            search(axes, by_axis, matrix, rows[batch], distances, winners[batch])
    return winners


@helper
def coordinate(axis: Any, values: Floats) -> float:
    """Where a row lies along one axis."""
    value = values[axis["feature"]]
    if value != value:
        return axis["fill"]  # type: ignore[no-any-return]
    if axis["category"] != NUMERIC:
        return 1.0 if value == axis["category"] else 0.0
    return min(max((value - axis["offset"]) / axis["span"], -FARTHEST), FARTHEST)


@kernel
def _nearest(
    axes: Array, by_axis: Floats, matrix: Floats, rows: Ints, distances: Floats, winners: Ints
) -> None:
    """Brute-force nearest neighbour by squared Euclidean distance.

    by_axis: axes x prototypes. distances: scratch, by prototype.
    winners: the nearest prototype to each of `rows`, written here.
    """
    for i in range(rows.size):
        for p in range(distances.size):
            distances[p] = 0.0
        values = matrix[rows[i]]
        for j in range(0, axes.size - 3, 4):  # four axes a pass, still added one after another
            w, x = coordinate(axes[j], values), coordinate(axes[j + 1], values)
            y, z = coordinate(axes[j + 2], values), coordinate(axes[j + 3], values)
            four = by_axis[j:]
            for p in range(distances.size):
                a, b, c, d = w - four[0, p], x - four[1, p], y - four[2, p], z - four[3, p]
                distances[p] = distances[p] + a * a + b * b + c * c + d * d
        for j in range(axes.size - axes.size % 4, axes.size):
            place = coordinate(axes[j], values)
            for p in range(distances.size):
                difference = place - by_axis[j, p]
                distances[p] += difference * difference
        best, least = 0, np.inf
        for p in range(distances.size):
            if distances[p] < least:
                best, least = p, distances[p]
        winners[i] = best
