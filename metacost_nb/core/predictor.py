"""What every kind of fitted model offers, in terms of encoded rows and class positions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from metacost_nb.core.arrays import Floats, Frozen, Ints
from metacost_nb.core.schema import Encoded, Schema

if TYPE_CHECKING:
    from numpy.random import Generator

    from metacost_nb.core.training import Sample, TrainingSet


class Predictor(Frozen, ABC):
    """`rows`, where it is taken, picks the rows of `data` to answer for."""

    @property
    @abstractmethod
    def size(self) -> int:
        """How many parts a reader must take in: leaves, rules or prototypes."""

    @abstractmethod
    def decide(self, data: Encoded, rows: Ints) -> Ints:
        """Each row's class."""

    @abstractmethod
    def probabilities(self, data: Encoded, rows: Ints) -> Floats:
        """Rows x classes: estimates of the real class probabilities."""

    @abstractmethod
    def answers(self) -> Ints | None:
        """The classes that it can give, if that is known."""

    @abstractmethod
    def describe(self, schema: Schema, classes: Sequence[Any]) -> list[str]:
        """The model as lines for a person."""

    @abstractmethod
    def recounted(self, training: TrainingSet, sample: Sample) -> Predictor:
        """The same decisions, with probabilities and support taken from the sample's labels."""


class Learner(ABC):
    """A way to fit a `Predictor`, with its options already checked."""

    name: str

    def prepare(self, training: TrainingSet, weight: float, weight_name: str) -> None:  # noqa: B027
        """Check, and do once, whatever fits on samples of this total weight will share."""

    @abstractmethod
    def fit(self, training: TrainingSet, sample: Sample, random: Generator) -> Predictor: ...
