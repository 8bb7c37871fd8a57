"""What a model remembers of its training columns, so that it can notice when new rows differ."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Bools, Floats, Ints
from metacost_nb.common.checks import warn
from metacost_nb.common.pickling import pickled
from metacost_nb.table.cells import Cells, Levels
from metacost_nb.table.schema import Encoded, Schema, column_name
from metacost_nb.table.tables import row_blocks

if TYPE_CHECKING:
    from metacost_nb.table.training import TrainingSet

# A share measured on so many rows is right to about 3 points, at little cost in time.
_SAMPLED_ROWS = 1024
# The quartiles, and two cuts in the upper tail, which is all that moves if most values are 0.
_PERCENTILES = np.array([25, 50, 75, 90, 96])
# A block of so many values stays in the cache, and a table on disk is never held whole.
_BLOCK_VALUES = 2**17
# "Many" missing values: more than a stray blank, both as a share and as a count of rows.
_MANY_SHARE, _MANY_ROWS = 0.1, 5

Block = tuple[slice | Ints, Floats]  # some training rows, and their encoded values


class NewMissingWarning(UserWarning):
    """A column that was complete in training now has many missing values."""


@pickled
class ColumnProfile(NamedTuple):
    """Weights of training rows. `n_single` is of those whose category no other row has: by Good
    and Turing, as many new rows can be expected to have an unseen one. Of `n_sampled` numbers,
    `counts` were at most each of the rising `cuts`, which are about their _PERCENTILES."""

    feature: int
    n_missing: float
    n_single: float = 0.0
    n_sampled: float = 0.0
    cuts: tuple[float, ...] = ()
    counts: tuple[float, ...] = ()


@pickled
class Profile(NamedTuple):
    """The columns that a model uses, over training rows of total weight `n_rows`.

    If the table was sampled by class, the rows are weighted by `class_factors` to stand for the
    population, and scaled to their effective sample size.
    """

    n_rows: float
    columns: tuple[ColumnProfile, ...]
    class_factors: tuple[float, ...] | None = None


def profile_of(training: TrainingSet, features: Sequence[int], factors: Floats | None) -> Profile:
    sample, categories = training.sample, training.schema.categories
    weights, features = sample.weights, list(features)
    with np.errstate(under="ignore"):
        if factors is not None:
            by_class = sample.class_weights()
            kish = (by_class @ factors) / (by_class @ (factors * factors))
            weights = weights * (kish * factors)[sample.labels]
        n_missing = np.zeros(len(features))
        for rows, block in _blocks(training) if features else ():
            if (is_nan := np.isnan(block)).any():
                n_missing += _weight_where(is_nan.T[features], weights[rows])

        sampled = sample.rows[_spread(len(sample.rows))]
        matrix = _rows_of(training, sampled)
        numeric = [feature for feature in features if categories[feature] is None]
        percentiles = dict(
            zip(numeric, _percentiles(matrix.T[numeric], weights[sampled]), strict=True)
        )
        categorical = [feature for feature in features if categories[feature] is not None]
        singles = _singles(training, categorical, [(sampled, matrix)], weights)
        if len(sampled) < len(sample.rows):  # the sample only shows which columns to count
            singles = _singles(training, list(singles), _blocks(training), weights)
    columns = tuple(
        ColumnProfile(feature, missing, singles.get(feature, 0.0), *percentiles.get(feature, ()))
        for feature, missing in zip(features, n_missing.tolist(), strict=True)
    )
    kept_factors = None if factors is None else tuple(factors.tolist())
    return Profile(float(weights.sum()), columns, kept_factors)


def _percentiles(values: Floats, weights: Floats) -> Iterator[tuple[Any, ...]]:
    """`n_sampled`, `cuts` and `counts` for each row of `values`, which is columns x rows."""
    if len(values) == 0:
        return
    is_known = ~np.isnan(values)
    places = np.maximum(is_known.sum(axis=1) - 1, 0)[:, None] * _PERCENTILES // 100
    rising = np.sort(values)
    cuts = np.take_along_axis(rising, places, axis=1)
    if (weights == weights[0]).all():  # then a binary search counts the rows
        ends = [column.searchsorted(own, "right") for column, own in zip(rising, cuts, strict=True)]
        counts = (np.array(ends) * weights[0]).tolist()
    else:
        counts = _weight_where(values[:, None] <= cuts[:, :, None], weights).tolist()
    for at, n_known in enumerate(_weight_where(is_known, weights).tolist()):
        below = dict(zip(cuts[at].tolist(), counts[at], strict=True)) if n_known else {}
        yield n_known, tuple(below), tuple(below.values())


def _singles(
    training: TrainingSet, features: list[int], blocks: Iterable[Block], weights: Floats
) -> dict[int, float]:
    """The weight of the rows whose category no other row has, for the features that have any.

    One histogram holds every column: a bin for missing values, then one for each category.
    """
    if not features:
        return {}
    starts = np.cumsum([0, *(1 + len(training.schema.categories[f] or ()) for f in features)])
    n_rows, totals = np.zeros((2, starts[-1]))
    for rows, block in blocks:
        bins = (np.fmax(block.T[features], -1).astype(np.int64) + 1 + starts[:-1, None]).ravel()
        for sums, each in ((n_rows, training.sample.weights[rows]), (totals, weights[rows])):
            by_value = None if (each == 1).all() else np.tile(each, len(features))
            sums += np.bincount(bins, by_value, len(sums))
    totals[starts[:-1]] = 0.0
    singles = np.add.reduceat(totals * (n_rows < 2), starts[:-1]).tolist()
    return {feature: weight for feature, weight in zip(features, singles, strict=True) if weight}


def _weight_where(is_chosen: Bools, weights: Floats) -> Floats:
    """Along the last axis. Not a matrix product, whose rounding differs between machines."""
    if (weights == weights[0]).all():
        return np.asarray(np.add.reduce(is_chosen, axis=-1, dtype=np.int32) * weights[0])
    return np.asarray((is_chosen * weights).sum(axis=-1))


def _blocks(training: TrainingSet) -> Iterator[Block]:
    for rows in row_blocks(training.n_rows, len(training.schema.names), _BLOCK_VALUES):
        yield rows, _rows_of(training, rows)


def _rows_of(training: TrainingSet, rows: slice | Ints) -> Floats:
    return training.take(np.r_[rows]).matrix if training.is_on_disk else training.matrix[rows]


def _spread(n_rows: int) -> Ints:
    """Up to _SAMPLED_ROWS positions. Steps of the golden ratio follow no period in the rows."""
    if n_rows <= _SAMPLED_ROWS:
        return np.arange(n_rows)
    return np.asarray(np.arange(_SAMPLED_ROWS) * (5**0.5 - 1) / 2 % 1 * n_rows, np.int64)


def warn_of_new_missing(
    profile: Profile, matrix: Floats, schema: Schema, abridged: Collection[int]
) -> None:
    """An `abridged` column is left out, since its ordinary categories count as unseen."""
    if len(matrix) < _MANY_ROWS:
        return
    is_nan = np.isnan(matrix if len(matrix) <= _SAMPLED_ROWS else matrix[_spread(len(matrix))])
    if not is_nan.any():
        return
    n_missing, many = is_nan.sum(axis=0), max(_MANY_ROWS, _MANY_SHARE * len(is_nan))
    for feature, n_before, *_ in profile.columns:
        if n_before == 0 and n_missing[feature] >= many and feature not in abridged:
            is_numeric = schema.categories[feature] is None
            hint = "" if is_numeric else " (read_table takes 'None' and '?' otherwise than pandas)"
            warn(
                f"{column_name(schema.names[feature])} had no missing values in training, but is "
                f"missing{'' if is_numeric else ' or unseen'} in over {_MANY_SHARE:.0%} of these "
                f"rows, and the model uses it; check that it was read as in training{hint}",
                NewMissingWarning,
            )


def given_values(data: Encoded, feature: int, schema: Schema) -> Levels:
    """The user's own column, which unlike the encoded one tells unseen from missing values."""
    column = data.table.column(data.positions[feature])
    return Cells(column, column_name(schema.names[feature])).levels()
