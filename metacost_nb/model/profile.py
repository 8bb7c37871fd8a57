"""What a model remembers of its training rows, so that it can notice when new rows differ."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.common.checks import warn
from metacost_nb.common.pickling import pickled
from metacost_nb.table.cells import Cells, Levels
from metacost_nb.table.schema import Encoded, Schema, column_name
from metacost_nb.table.tables import row_blocks

if TYPE_CHECKING:
    from metacost_nb.model.predictor import Predictor
    from metacost_nb.table.training import TrainingSet

# Shares are measured on a sample, to within 2 or 3 points. A wide table gets the fewest rows.
_SAMPLED_VALUES, _FEWEST_SAMPLED, _MOST_SAMPLED = 2**15, 1024, 2048
_PERCENTILES = np.array([1, 5, 25, 50, 75, 95, 99])
# One value with this share, such as 0 claims, would hide the others from the percentiles.
_POINT_MASS, _SPARSE = 0.5, 0.95
# A block of so many values stays in the cache, and a table on disk is never held whole.
_BLOCK_VALUES = 2**17


class NewMissingWarning(UserWarning):
    """A column that was complete in training now has a missing value."""


@pickled
class ColumnProfile(NamedTuple):
    """One column of the training rows. Every count is of rows at their effective sample size."""

    feature: int
    n_missing: float
    # Rows whose category no other row has: by Good and Turing, as many new rows have an unseen one.
    n_single: float = 0.0
    n_sampled: float = 0.0  # the known values that `counts` or `category_counts` are out of
    cuts: tuple[float, ...] = ()  # rising percentiles of the values other than the point mass
    counts: tuple[float, ...] = ()  # of those values at or below each cut
    bounds: tuple[float, ...] = ()  # the least and the greatest value
    point_mass: tuple[float, ...] = ()  # the value that most rows have, if any, and its share
    category_counts: tuple[float, ...] = ()


@pickled
class Profile(NamedTuple):
    """The columns that a model uses or defines, over `n_rows` effective training rows.

    If the table was sampled by class, `class_factors` make its rows stand for the population.
    Sample weights may do the same, or may only say which rows matter most. Since we cannot tell,
    `unweighted` describes the rows without them.
    """

    n_rows: float
    columns: tuple[ColumnProfile, ...]
    class_factors: tuple[float, ...] | None = None
    decided: tuple[float, ...] = ()  # sampled rows, by the predictor's `deciders`
    unweighted: Profile | None = None

    def with_categories(self, feature: int, kept: Sequence[int]) -> Profile:
        """The profile of a model that keeps only the categories with these codes."""
        columns = tuple(
            column._replace(category_counts=tuple(column.category_counts[code] for code in kept))
            if column.feature == feature
            else column
            for column in self.columns
        )
        unweighted = self.unweighted and self.unweighted.with_categories(feature, kept)
        return self._replace(columns=columns, unweighted=unweighted)


def profile_of(
    training: TrainingSet, predictor: Predictor, features: Sequence[int], factors: Floats | None
) -> Profile:
    profiler, weights = (
        _Profiler(training, predictor, list(features), factors),
        training.sample.weights,
    )
    with np.errstate(under="ignore"):
        profile = profiler.profile(weights)
        if profiler.is_counts or weights.max() == weights[training.sample.rows].min():
            return profile
        return profile._replace(unweighted=profiler.profile(np.sign(weights)))


def _is_table_of_counts(training: TrainingSet) -> bool:
    """Whether each pattern of values has one row a class, whose weight counts its observations."""
    # Not at the top, where it would slow every load.
    from metacost_nb.table.copies import independent_observations

    weights = training.sample.weights
    if weights.max() < 2 or (weights % 1).any():
        return False
    found = independent_observations(training)
    is_aggregated = len(np.unique(found.merged_into)) == training.n_rows
    return is_aggregated and bool(found.is_separate[weights > 1].mean() > 0.5)


class _Profiler:
    """Blanks, bounds and single categories are found among all rows, and the rest in a sample."""

    def __init__(
        self,
        training: TrainingSet,
        predictor: Predictor,
        features: list[int],
        factors: Floats | None,
    ) -> None:
        self.training, self.features, self.factors = training, features, factors
        rows = training.sample.rows
        most = min(
            max(_SAMPLED_VALUES // len(training.schema.names), _FEWEST_SAMPLED), _MOST_SAMPLED
        )
        self.sampled = rows[_spread(len(rows), most)]
        part = training.take(self.sampled)
        self.matrix, self.defined = part.matrix, predictor.defined_numbers(part.matrix)
        self.is_counts = len(rows) <= most and _is_table_of_counts(part)
        self.deciders = None
        if predictor.kind is not None:  # a black box is not called unasked
            self.deciders = predictor.deciders(part.encoded(), np.arange(part.n_rows))

    def profile(self, weights: Floats) -> Profile:
        training = self.training
        if self.factors is not None:
            weights = weights * self.factors[training.sample.labels]
        whole = self._effective(weights, slice(None))
        sampled, n_rows = self._effective(weights, self.sampled), float(whole.sum())
        by_category, columns = self._category_fields(whole, sampled), []
        for feature, n_missing, low, high in zip(self.features, *self._scan(whole), strict=True):
            if feature in by_category or low > high:
                columns.append(ColumnProfile(feature, n_missing, **by_category.get(feature, {})))
                continue
            column = ColumnProfile(feature, n_missing, bounds=(low, high))
            column = _with_numbers(column, self.matrix[:, feature], sampled)
            if column.point_mass and column.point_mass[1] > _SPARSE and not training.is_on_disk:
                rows = training.sample.rows  # since the sample holds too few other values
                column = _with_numbers(column, training.matrix[rows, feature], whole[rows])
            columns.append(column)
        for feature, values in self.defined.items():
            n_missing = n_rows * float(np.average(np.isnan(values), weights=sampled))
            columns.append(_with_numbers(ColumnProfile(feature, n_missing), values, sampled))
        factors = None if self.factors is None else tuple(self.factors.tolist())
        decided = [] if self.deciders is None else np.bincount(self.deciders, sampled).tolist()
        return Profile(n_rows, tuple(columns), factors, tuple(decided))

    def _effective(self, weights: Floats, rows: slice | Ints) -> Floats:
        """These rows' weights, scaled to sum to Kish's effective number of observations."""
        weights = weights[rows] / weights[rows].max()
        if self.is_counts:
            squares = np.square(weights) / np.maximum(self.training.sample.weights[rows], 1)
        elif self.training.groups is not None:
            squares = np.square(np.bincount(self.training.groups[rows], weights))
        else:
            squares = np.square(weights)
        return np.asarray(weights * (weights.sum() / squares.sum()))

    def _columns(self, features: list[int]) -> Iterator[tuple[slice | Ints, Floats]]:
        """Blocks of the rows that have weight, each with its values as features x rows."""
        if not features:
            return
        training, weighted = self.training, self.training.sample.rows
        for at in row_blocks(len(weighted), len(training.schema.names), _BLOCK_VALUES):
            rows = at if len(weighted) == training.n_rows else weighted[at]
            if training.is_on_disk:
                yield rows, training.take(np.r_[rows]).matrix.T[features]
            else:
                yield rows, training.matrix[rows].T[features]

    def _scan(self, weights: Floats) -> list[list[float]]:
        """Each feature's missing weight, and its least and greatest value, over every row."""
        n_missing, lows, highs = np.repeat([[0.0], [np.inf], [-np.inf]], len(self.features), axis=1)
        for rows, columns in self._columns(self.features):
            if (is_missing := np.isnan(columns)).any():
                n_missing += (is_missing * weights[rows]).sum(axis=1)
            lows = np.fmin(lows, np.fmin.reduce(columns, axis=1))
            highs = np.fmax(highs, np.fmax.reduce(columns, axis=1))
        return [n_missing.tolist(), lows.tolist(), highs.tolist()]

    def _category_fields(self, whole: Floats, weights: Floats) -> dict[int, dict[str, Any]]:
        categories = self.training.schema.categories
        features = [feature for feature in self.features if categories[feature] is not None]
        fields: dict[int, dict[str, Any]] = {}
        with_rare, heaviest = [], weights.max()
        for feature, codes in zip(features, _bins(self.matrix.T[features]), strict=True):
            counts = np.bincount(codes, weights, 1 + len(categories[feature] or ()))[1:].tolist()
            fields[feature] = {"n_sampled": sum(counts), "category_counts": tuple(counts)}
            if counts and min(counts) <= heaviest:
                with_rare.append(feature)
        for feature, n_single in zip(with_rare, self._singles(with_rare, whole), strict=True):
            fields[feature]["n_single"] = n_single
        return fields

    def _singles(self, features: list[int], weights: Floats) -> list[float]:
        """For each feature, the weight of the rows whose category no other observation has."""
        sizes = [1 + len(self.training.schema.categories[f] or ()) for f in features]
        tallies = [np.zeros((2, size)) for size in sizes]
        for rows, columns in self._columns(features):
            counts = self.training.sample.weights[rows] if self.is_counts else None
            for (n_rows, totals), codes in zip(tallies, _bins(columns), strict=True):
                n_rows += np.bincount(codes, counts, len(n_rows))
                totals += np.bincount(codes, weights[rows], len(totals))
        return [float(totals[1:][n_rows[1:] < 2].sum()) for n_rows, totals in tallies]


def _with_numbers(column: ColumnProfile, values: Floats, weights: Floats) -> ColumnProfile:
    """With the point mass of these values, if they have one, and the percentiles of the others."""
    rising, below = _cumulative(values, weights)
    if len(rising):
        median = rising[len(rising) // 2]
        first, last = rising.searchsorted(median), rising.searchsorted(median, "right")
        if (share := float((below[last] - below[first]) / (below[-1] or 1.0))) >= _POINT_MASS:
            column = column._replace(point_mass=(float(median), min(share, 1.0)))
            rising, below = _cumulative(values[values != median], weights[values != median])
    places = (len(rising) - 1) * _PERCENTILES // 100
    cuts = tuple(sorted(set(rising[places].tolist()))) if len(rising) else ()
    counts = tuple(below[rising.searchsorted(cuts, "right")].tolist())
    return column._replace(n_sampled=float(below[-1]), cuts=cuts, counts=counts)


def _bins(codes: Floats) -> Ints:
    """0 for a missing value, and from 1 for the categories."""
    return np.asarray(np.fmax(codes, -1).astype(np.intp) + 1)


def _cumulative(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The known values in rising order, and the weight of the first 0, 1, 2, ... of them."""
    if (weights == weights[:1]).all():  # then the values alone need sorting, which is quicker
        rising = np.sort(values)
    else:
        order = np.argsort(values, kind="stable")
        rising, weights = values[order], weights[order]
    n_known = rising.searchsorted(np.nan)
    return rising[:n_known], np.concatenate([[0.0], weights[:n_known].cumsum()])


def _spread(n_rows: int, most: int) -> Ints:
    """Up to `most` positions. Steps of the golden ratio follow no period in the rows."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.asarray(np.arange(most) * (5**0.5 - 1) / 2 % 1 * n_rows, np.intp)


def warn_of_new_missing(
    profile: Profile, matrix: Floats, schema: Schema, abridged: Collection[int]
) -> None:
    """An `abridged` column is left out, since its ordinary categories may count as missing."""
    if matrix.size == 0 or not np.isnan(matrix.min()):
        return
    for feature, n_before, *_ in profile.columns:
        is_watched = n_before == 0 and feature < len(schema.names) and feature not in abridged
        if is_watched and np.isnan(matrix[:, feature].min()):
            is_numeric = schema.categories[feature] is None
            hint = "" if is_numeric else " (read_table takes 'None' and '?' otherwise than pandas)"
            warn(
                f"{column_name(schema.names[feature])} had no missing values in training, but has "
                f"a missing{'' if is_numeric else ' or unseen'} one here, and the model uses it; "
                f"check that it was read as in training{hint}",
                NewMissingWarning,
            )


def given_values(data: Encoded, feature: int, schema: Schema) -> Levels:
    """The user's own column, which unlike the encoded one tells unseen from missing values."""
    column = data.table.column(data.positions[feature])
    return Cells(column, column_name(schema.names[feature])).levels()
