"""The options of `bag` and `fit`, checked."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import flag, one_of, real_number, shown, whole_number
from metacost_nb.common.pickling import pickled
from metacost_nb.model.predictor import Learner
from metacost_nb.model.record import FitRecord
from metacost_nb.runtime.parallel import root_seed
from metacost_nb.table.copies import Repeats
from metacost_nb.table.training import Sample, TrainingSet

# Far more than is ever useful. Model k uses random stream k, so the other streams start here.
MAX_RESAMPLES = 1_000_000
RESAMPLINGS = ("bootstrap", "stratified", "partition", "boosting")


@pickled
class Variant(NamedTuple):
    """Departures from the paper's Table 1. The defaults make none."""

    resampling: str = "bootstrap"
    features_per_model: Any = None
    features_per_split: Any = None
    final_rows: int | None = None
    smoothing: Any = 0


TABLE_1 = Variant()


@pickled
class Recipe(NamedTuple):
    """The inputs of the paper's Table 1, other than the data and the costs.

    `m`, `n`, `p` and `q` are as in `fit`, but `m` is 0 if nothing is bagged.
    """

    learner: Learner
    m: int
    n: int
    p: bool
    q: bool
    seed: int
    variant: Variant
    repeats: Repeats | None = None  # of the user's rows, which the training set has merged
    class_factors: Floats | None = None  # from the classes' shares of the rows to their real ones
    record: FitRecord | None = None

    def counts(self, sample: Sample) -> Floats:
        """The weights as numbers of observations: the heaviest row counts at least once."""
        heaviest = sample.weights.max() * (1.0 if self.repeats is None else self.repeats.divisor)
        return np.asarray(sample.weights / min(heaviest, 1.0))

    def __str__(self) -> str:
        bagging = f"m={self.m}, n={self.n}, p={self.p}, q={self.q}"
        settings = [bagging if self.m else "probabilities given"]
        defaults = TABLE_1._replace(smoothing="auto" if self.m else 0)
        for name, value, usual in zip(Variant._fields, self.variant, defaults, strict=True):
            settings += [f"{name}={value}"] * (value != usual)
        if self.repeats is not None:
            settings.append(f"weights divided by {self.repeats.divisor:.3g}")
        settings += ["class shares given"] * (self.class_factors is not None)
        return f"{self.learner.name} ({', '.join(settings)})"


def recipe_for(
    training: TrainingSet,
    learner: Learner,
    m: Any,
    n: Any,
    p: Any,
    q: Any,
    random_state: Any,
    variant: Variant = TABLE_1,
) -> Recipe:
    m = whole_number(m, "m, the number of resamples,", most=MAX_RESAMPLES)
    n = None if n is None else whole_number(n, "n, the rows in each resample,")
    variant = _checked(variant, len(training.schema.names))
    if variant.resampling == "partition":
        n = _part_size(len(training.sample.rows), m, n)
    elif n is None:
        n = max(1, round(float(training.sample.weights.sum())))
    if variant.resampling == "stratified" and n < training.sample.n_possible:
        raise ValueError(
            f"n is {n}, but a stratified resample needs a row from each of the "
            f"{training.sample.n_possible} classes"
        )
    return Recipe(learner, m, n, flag(p, "p"), flag(q, "q"), root_seed(random_state), variant)


def without_bagging(recipe: Recipe) -> Recipe:
    """The recipe for probabilities that the user supplies."""
    variant = recipe.variant._replace(smoothing=0)
    if variant._replace(final_rows=None) != TABLE_1 or recipe.variant.smoothing not in ("auto", 0):
        raise ValueError(
            "with probabilities= nothing is bagged, so leave out resampling, smoothing, "
            "features_per_model and features_per_split"
        )
    return recipe._replace(m=0, p=True, q=True, variant=variant)


def _checked(variant: Variant, n_columns: int) -> Variant:
    resampling, per_model, per_split, final_rows, smoothing = variant
    per_model = _column_count(per_model, "features_per_model", n_columns)
    per_split = _column_count(per_split, "features_per_split", per_model or n_columns)
    final_rows = None if final_rows is None else whole_number(final_rows, "final_rows")
    if isinstance(smoothing, str):
        one_of(smoothing, "smoothing, unless it is a share from 0 to 1,", ("auto",))
    elif not 0 <= (smoothing := real_number(smoothing, "smoothing") or 0) <= 1:
        raise ValueError(f"smoothing must be 'auto' or a share from 0 to 1, not {smoothing:g}")
    resampling = one_of(resampling, "resampling", RESAMPLINGS)
    return Variant(resampling, per_model, per_split, final_rows, smoothing)


def _column_count(value: Any, name: str, n_columns: int) -> int | None:
    if value is None:
        return None
    choices = f"{name} must be a count, a share above 0 and up to 1.0, or 'sqrt'"
    if isinstance(value, str):
        if value != "sqrt":
            raise ValueError(f"{choices}, not {shown(value)}")
        return round(math.sqrt(n_columns))
    if isinstance(value, (float, np.floating)):
        if not 0 < value <= 1:
            raise ValueError(f"{choices}, not {shown(value)}")
        return max(1, round(float(value) * n_columns))
    return whole_number(value, name, most=n_columns)


def _part_size(n_rows: int, m: int, n: int | None) -> int:
    if m * (n or 1) > n_rows:
        raise ValueError(
            f"resampling='partition' needs m * n = {m * (n or 1):,} different rows, but there "
            f"are {n_rows:,}; lower m or n"
        )
    return n or -(-n_rows // m)
