"""What every kind of fitted model offers, in terms of encoded rows and class positions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Frozen, Ints
from metacost_nb.common.pickling import pickled
from metacost_nb.table.schema import Encoded, Schema

if TYPE_CHECKING:
    from numpy.random import Generator

    from metacost_nb.table.training import Sample, TrainingSet


class Part(NamedTuple):
    """A leaf, rule or prototype that contributes to one row's prediction."""

    title: str
    conditions: tuple[str, ...]
    label: int
    counts: Floats  # the real class weights of its training rows
    share: float = 1.0  # of the row's probabilities


class Predictor(Frozen, ABC):
    """`rows`, where it is taken, picks the rows of `data` to predict.

    `kind` is its name in model files. A predictor that cannot leave this process has none.
    """

    kind: ClassVar[str | None] = None
    # If not, a category that training did not see is encoded as one past the column's last code.
    unseen_is_missing: bool = True

    @property
    @abstractmethod
    def size(self) -> int:
        """How many parts a reader must take in: leaves, rules or prototypes."""

    @property
    def n_conditions(self) -> int:
        """The thresholds, category values and tests for a missing value that a reader takes in."""
        return 0

    @property
    def form(self) -> str:
        return self.kind or "black box"

    @property
    def has_probabilities(self) -> bool:
        """Whether `probabilities` can give estimates for the real classes."""
        return True

    @abstractmethod
    def decide(self, data: Encoded, rows: Ints) -> Ints:
        """Each row's class."""

    @abstractmethod
    def probabilities(self, data: Encoded, rows: Ints) -> Floats:
        """Rows x classes: estimates of the real class probabilities."""

    @abstractmethod
    def describe(self, schema: Schema, classes: Sequence[Any]) -> list[str]:
        """The model as lines for a person."""

    def possible_classes(self) -> Ints | None:
        """The classes that it can give, if that is known."""
        return None

    def probability_table(self, data: Encoded, rows: Ints) -> tuple[Floats, Ints]:
        """The `probabilities` as a table, which may be short, and each row's position in it."""
        return self.probabilities(data, rows), np.arange(len(rows), dtype=np.intp)

    def outcomes(self, data: Encoded, rows: Ints) -> Ints:
        """What each row tells an ensemble: its class, unless a kind has something finer."""
        return self.decide(data, rows)

    def outcome_labels(self, n_classes: int) -> list[int]:
        """The class of each outcome."""
        return list(range(n_classes))

    def parts(self, data: Encoded, row: int, schema: Schema) -> list[Part]:
        """What decided this row, if that can be seen."""
        return []

    def used_features(self) -> set[int] | None:
        """The columns that it reads, or None if it may read any."""
        return None

    def defined_numbers(self, matrix: Floats) -> dict[int, Floats]:
        """The values of each numeric column that it defines, by feature."""
        return {}

    def class_weights(self) -> Floats | None:
        """The weight of its training rows by real class, if it keeps that."""
        return None

    def deciders(self, data: Encoded, rows: Ints) -> Ints:
        """What decides each row: its rule in a list, and otherwise its class."""
        return self.decide(data, rows)

    def decide_row(self, row: dict[int, float]) -> int:
        """One row's class from its values by feature, in plain Python. Only a list has this."""
        raise NotImplementedError

    def stated(self, schema: Schema, classes: Sequence[Any]) -> tuple[list[str], list[Any]]:
        """The text of its definitions, and its rules as data."""
        raise AttributeError("only a list of rules has rules and definitions")

    def html(self, heading: list[str], schema: Schema, classes: Sequence[Any]) -> str | None:
        """The model for a notebook, below these lines, if it has more to show than its text."""
        return None

    def with_named_categories(self, feature: int) -> tuple[Predictor, list[int]] | None:
        """The same decisions over only the categories that it names, and their old codes.

        The column has no order. None if it treats the other categories unlike unseen ones.
        """
        return None

    def recounted(self, training: TrainingSet, sample: Sample) -> Predictor:
        """The same decisions, with probabilities and support taken from the sample's labels.

        Whatever a `Learner` gives must have this.
        """
        raise NotImplementedError


@pickled
class Learner(ABC):
    """A way to fit a `Predictor`, with its options already checked.

    Only `name` and `fit` are required; the rest are capabilities that a learner may have.
    """

    name: str
    # Whether it reads the user's own table, and not our encoding of it.
    reads_user_table: ClassVar[bool] = False

    def prepare(self, training: TrainingSet, weight: float, weight_name: str) -> None:  # noqa: B027
        """Check, and do once, whatever fits on samples of this total weight will share."""

    def skips_unused_rows(self, training: TrainingSet) -> bool:
        """Whether a small sample is fitted as quickly in place as when it is copied out."""
        return False

    def with_features_per_split(self, n_columns: int) -> Learner:
        """This learner, but choosing each test among that many columns drawn at random."""
        raise ValueError(
            f"features_per_split is for learners that grow a tree, not {self.name}; "
            "use features_per_model"
        )

    @abstractmethod
    def fit(self, training: TrainingSet, sample: Sample, random: Generator) -> Predictor:
        """Learn the sample's labels, blind to costs."""

    def fit_to_costs(
        self, training: TrainingSet, sample: Sample, losses: Any, random: Generator
    ) -> Predictor:
        """Learn to lose little by `losses`, each row's loss for each prediction.

        Unless a learner has a better way, this is instance weighting: the same total weight is
        shared in proportion to the cost of misclassifying each row.
        """
        weights = np.zeros(len(sample.weights))
        with np.errstate(under="ignore"):
            # Rounded, so that the units of the costs cannot tip a choice between equal tests.
            ratios = losses.ratios(sample.rows).astype(np.float32)
            weights[sample.rows] = sample.weights[sample.rows] * ratios
            weighted = sample.reweighted(weights * (sample.weights.sum() / weights.sum()))
        return self.fit(training, weighted, random).recounted(training, sample)
