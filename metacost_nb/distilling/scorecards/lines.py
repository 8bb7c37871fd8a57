"""The lines that a scorecard might gain, found from histograms of the loss's derivatives.

A line gives each row a value from 0 to 1, which its weights multiply. There is one weight for each
*total*: a single total for two classes, and else one for each class.
"""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.distilling.bin_conditions import (
    ABOVE,
    AT_MOST,
    IN,
    IS_KNOWN,
    IS_MISSING,
    NOT_IN,
    BinCondition,
)
from metacost_nb.distilling.binning import MISSING_BIN, roundness
from metacost_nb.distilling.task import Task
from metacost_nb.runtime.jit import kernel

# A ramp runs between two of these quantiles. The tails are left flat, as they hold few rows.
_KNOTS = np.array([0.02, 0.1, 0.22, 0.36, 0.5, 0.64, 0.78, 0.9, 0.98])
_LOW_KNOTS, _HIGH_KNOTS = np.triu_indices(len(_KNOTS), 1)
# A rounder threshold may give up this share of a line's gain.
_ROUNDING_LOSS = 0.02
# "not in" must be clearly better than "in", which reads more easily. Of two sides of a threshold
# the smaller is preferred, so that a blank, which gets no points, is treated as most rows are.
_NOT_IN_FACTOR, _SMALLER_SIDE_FACTOR = 0.99, 1 + 1e-6


class Ramp(NamedTuple):
    """Rises evenly from `low` to `high`. It is printed as points for each step of the column."""

    column: int
    low: float
    high: float


# A ramp, or conditions that must all hold.
CandidateLine = Ramp | tuple[BinCondition, ...]


class Derivatives(NamedTuple):
    """Totals x rows."""

    residuals: Floats  # minus the gradient of the loss
    curvatures: Floats


class _Query(NamedTuple):
    """A column on which to find the best line, among the rows that meet `context`."""

    column: int
    context: tuple[BinCondition, ...]
    sums: Floats  # 2 x totals x bins: of the residuals, and of the curvatures
    overall: Floats  # 2 x totals: the same over all the rows, within the context or not


def parts_of(line: CandidateLine) -> tuple[Ramp | BinCondition, ...]:
    return (line,) if isinstance(line, Ramp) else line


def trends_of(line: CandidateLine) -> list[tuple[int, int]]:
    """Each column that it uses, with 1 if the line rises with that, -1 if it falls, or 0."""
    if isinstance(line, Ramp):
        return [(line.column, 1)]
    return [(each.column, (each.kind == ABOVE) - (each.kind == AT_MOST)) for each in line]


class LineFinder:
    """Lines on one set of rows, from the columns that it is given."""

    def __init__(self, task: Task, bins: Array, columns: Ints, ridge: float) -> None:
        self.columns, self._task, self._ridge = columns.tolist(), task, ridge
        self._place = {column: at for at, column in enumerate(self.columns)}
        self._bins = np.ascontiguousarray(bins[:, columns])
        self._by_column = self._bins.T.copy()
        self._width = max(task.columns[j].n_bins for j in self.columns) + 1
        self._values: dict[CandidateLine, Floats] = {}
        # Columns x bins, and columns x knots. Only a numeric column has knots that differ.
        self._bin_values = np.zeros((len(columns), self._width))
        self._knots = np.ones((len(columns), len(_KNOTS)), np.intp)
        for at, column in enumerate(self.columns):
            if task.columns[column].is_numeric:
                self._bin_values[at, 1:] = task.columns[column].bin_values()[1 : self._width]
                ends = np.bincount(self._by_column[at], minlength=self._width)[1:].cumsum()
                self._knots[at] += ends.searchsorted(_KNOTS * ends[-1])

    def bins(self, column: int) -> Array:
        return np.asarray(self._by_column[self._place[column]])

    def by_bin(self, part: Ramp | BinCondition) -> Floats:
        """Its value in each bin of its column."""
        if isinstance(part, Ramp):
            inside = np.clip(self._bin_values[self._place[part.column]], part.low, part.high)
            values = (inside - part.low) / (part.high - part.low)
            values[MISSING_BIN] = 0
            return np.asarray(values)
        values = np.zeros(self._width)
        for low, high in part.bin_ranges():
            values[low : high + 1] = 1
        return values

    def values(self, line: CandidateLine) -> Floats:
        """Its value in each row."""
        if line not in self._values:
            parts = (self.by_bin(part).take(self.bins(part.column)) for part in parts_of(line))
            self._values[line] = reduce(np.multiply, parts)
        return self._values[line]

    def keep_only(self, lines: list[CandidateLine]) -> None:
        """Free the values of all the other lines."""
        self._values = {line: self.values(line) for line in lines}

    def candidates(
        self,
        derivatives: Derivatives,
        lines: list[CandidateLine],
        weights: Floats,
        contexts: list[tuple[BinCondition, ...]],
        most: int,
    ) -> list[CandidateLine]:
        """The best line to take the place of each of `lines`, and the `most` promising new ones.

        `weights` is totals x lines. New lines may add a condition to one of the `contexts`.
        """
        quantities = np.ascontiguousarray(np.concatenate(derivatives).T)
        overall = np.array(derivatives).sum(axis=2)
        plain = self._histograms(quantities, ())
        queries = [_Query(j, (), own, overall) for j, own in zip(self.columns, plain, strict=True)]
        found = self._best_lines(queries, most)
        for context in contexts:
            pairs = zip(self.columns, self._histograms(quantities, context), strict=True)
            used = {condition.column for condition in context}
            queries = [_Query(j, context, own, overall) for j, own in pairs if j not in used]
            found += self._best_lines(queries, 2)
        found.sort(key=lambda each: -each[0])

        queries = []
        for line, own in zip(lines, weights.T, strict=True):
            part, *others = parts_of(line)
            if not others:
                sums = plain[self._place[part.column]].copy()
                sums[0] += sums[1] * own[:, None] * self.by_bin(part)  # as if it were not there
                queries.append(_Query(part.column, (), sums, sums.sum(axis=2)))
        return [line for _, line in self._best_lines(queries, 2 * len(queries)) + found[:most]]

    def _histograms(self, quantities: Floats, context: tuple[BinCondition, ...]) -> Floats:
        """Columns x 2 x totals x bins."""
        rows = np.flatnonzero(self.values(context)) if context else np.arange(len(self._bins))
        sums = np.zeros((len(self.columns), self._width, quantities.shape[1]))
        _add_histograms.sized(len(rows) * sums[:, 0].size)(self._bins, rows, quantities, sums)
        return sums.transpose(0, 2, 1).reshape(len(sums), 2, -1, self._width)

    def _best_lines(self, queries: list[_Query], most: int) -> list[tuple[float, CandidateLine]]:
        """The `most` best of each query's best condition and best ramp, with their gains."""
        if not queries:
            return []
        sums, overall = np.array([q.sums for q in queries]), np.array([q.overall for q in queries])
        found = self._best_conditions(queries, sums, overall, most)
        if not queries[0].context:
            found += self._best_ramps(queries, sums, overall)
        return sorted((each for each in found if each[0] > 0), key=lambda each: -each[0])[:most]

    def _best_conditions(
        self, queries: list[_Query], sums: Floats, overall: Floats, most: int
    ) -> list[tuple[float, CandidateLine]]:
        """At bin b, side 0 is AT_MOST or IN, and side 1 ABOVE or NOT_IN. At the missing values'
        bin, they are IS_MISSING and IS_KNOWN."""
        columns = [self._task.columns[query.column] for query in queries]
        is_unordered = np.array([column.edges is None for column in columns])
        inside = sums.copy()
        inside[~is_unordered, :, :, 1:] = sums[~is_unordered, :, :, 1:].cumsum(axis=3)
        known = sums[..., 1:].sum(axis=3, keepdims=True)
        outside = known - inside
        outside[..., :1] = known
        sides = np.stack([inside, outside])
        gains = self._gains(sides[:, :, 0], sides[:, :, 1], sides[:, :, 1], overall)
        is_smaller = 2 * sides[:, :, 1, 0] < overall[:, 1, :1]
        gains *= np.where(is_smaller, _SMALLER_SIDE_FACTOR, 1)
        gains[1, is_unordered] *= _NOT_IN_FACTOR
        # The last bin is no threshold, and cannot be named. A formula is never tested for blanks.
        gains *= np.arange(self._width) < np.array([[column.n_bins] for column in columns])
        gains[:, [column.surcharge > 0 for column in columns], MISSING_BIN] = 0

        found: list[tuple[float, CandidateLine]] = []
        for at in np.argsort(-gains.max(axis=(0, 2)), kind="stable")[:most].tolist():
            query, column, own = queries[at], columns[at], gains[:, at, : columns[at].n_bins]
            side, b = divmod(int(own.argmax()), column.n_bins)
            if b == MISSING_BIN:
                condition = BinCondition(query.column, (IS_MISSING, IS_KNOWN)[side])
            elif (edges := column.edges) is None:
                condition = BinCondition(query.column, (IN, NOT_IN)[side], 0, frozenset([b]))
            else:
                near = np.flatnonzero(own[side, 1:] >= (1 - _ROUNDING_LOSS) * own[side, b])
                if column.is_numeric and own[side, b] > 0:
                    b = 1 + max(
                        near.tolist(), key=lambda e: (roundness(float(edges[e])), own[side, e + 1])
                    )
                condition = BinCondition(query.column, (AT_MOST, ABOVE)[side], b)
            joined = sorted((*query.context, condition), key=lambda each: each.column)
            found.append((float(own[side, b]) / len(joined), tuple(joined)))
        return found

    def _best_ramps(
        self, queries: list[_Query], sums: Floats, overall: Floats
    ) -> list[tuple[float, CandidateLine]]:
        places = [self._place[query.column] for query in queries]
        knots, values = self._knots[places], self._bin_values[places]
        ends = np.take_along_axis(values, knots, 1)
        with np.errstate(all="ignore"):  # a column without a range gives NaN, which is no gain
            x = np.clip((values - ends[:, :1]) / (ends[:, -1:] - ends[:, :1]), 0, 1)
            at_knots, x = np.take_along_axis(x, knots, 1)[:, None], x[:, None]
            low, span = at_knots[..., _LOW_KNOTS], at_knots[..., _HIGH_KNOTS]
            span = span - low

            def between_and_above(by_bin: Floats) -> tuple[Floats, Floats]:
                running = by_bin.cumsum(axis=2)
                reached = np.take_along_axis(running, knots[:, None], 2)
                top = reached[..., _HIGH_KNOTS]
                return top - reached[..., _LOW_KNOTS], running[..., -1:] - top

            residuals, curvatures = sums[:, 0], sums[:, 1]
            (r, r_above), (c, c_above) = map(between_and_above, (residuals, curvatures))
            rx, cx, cxx = (
                between_and_above(each)[0]
                for each in (residuals * x, curvatures * x, curvatures * x * x)
            )
            gains = self._gains(
                (rx - low * r) / span + r_above,
                (cx - low * c) / span + c_above,
                (cxx - 2 * low * cx + low * low * c) / (span * span) + c_above,
                overall,
            )
        is_wide = knots[:, _HIGH_KNOTS] - knots[:, _LOW_KNOTS] >= 2
        gains = np.where(is_wide & (span[:, 0] > 1e-4) & np.isfinite(gains), gains, 0)
        return [
            (own[k], Ramp(query.column, float(at[_LOW_KNOTS[k]]), float(at[_HIGH_KNOTS[k]])))
            for query, own, k, at in zip(queries, gains, gains.argmax(axis=1), ends, strict=True)
        ]

    def _gains(
        self, residuals: Floats, curvatures: Floats, squares: Floats, overall: Floats
    ) -> Floats:
        """What a Newton step on each line and the starting points would take off the loss.

        The arguments are ... x queries x totals x lines: sums of the residual times the line's
        value, and of the curvature times that value and its square.
        """
        shares = curvatures / (overall[:, 1, :, None] + self._ridge)
        centred = residuals - shares * overall[:, 0, :, None]
        spread = np.maximum(squares - shares * curvatures, 0) + self._ridge
        return np.asarray((centred * centred / spread).sum(axis=-2) / 2)


@kernel
def _add_histograms(bins: Array, rows: Ints, quantities: Floats, sums: Floats) -> None:
    """`sums` is columns x bins x quantities. A row's are its residuals, then its curvatures."""
    half = quantities.shape[1] // 2
    for at in range(rows.size):
        own, values = bins[rows[at]], quantities[rows[at]]
        for q in range(half):
            residual, curvature = values[q], values[half + q]
            if curvature > 0:
                for j in range(own.size):
                    sums[j, own[j], q] += residual
                    sums[j, own[j], half + q] += curvature
