"""The members of an ensemble: how each is planned and fitted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array
from metacost_nb.common.checks import one_of, shown, whole_number
from metacost_nb.learners.registry import LEARNER_NAMES, as_learner
from metacost_nb.lvq.learner import LvqLearner
from metacost_nb.lvq.losses import RowLosses, scaled_above_underflow
from metacost_nb.lvq.online import MAX_PROTOTYPES, LvqOptions
from metacost_nb.model.predictor import Learner, Predictor
from metacost_nb.runtime.parallel import stream
from metacost_nb.table.resample import bootstrap
from metacost_nb.table.tables import is_vector
from metacost_nb.table.training import Sample, TrainingSet


class FittedMember(NamedTuple):
    """An outcome is the prototype that decides a row, or for other kinds the class predicted."""

    predictor: Predictor
    outcomes: Array  # of every training row
    labels: Array  # the class that each outcome predicts


class Plan(NamedTuple):
    """How to make the members. The learners take turns, and member k uses random stream k."""

    learners: tuple[Learner, ...]
    seed: int


def plan_for(learner: Any, prototypes: Any, epochs: Any, learning_rate: Any, seed: int) -> Plan:
    kinds: Sequence[Any] = list(learner) if is_vector(learner) else [learner]
    if not kinds:
        raise ValueError("learner names no kind of member")
    names = [one_of(kind, "learner", LEARNER_NAMES) for kind in kinds]
    sizes = list(prototypes) if is_vector(prototypes) else [prototypes] * 2
    sizes = [whole_number(size, "prototypes", most=MAX_PROTOTYPES) for size in sizes]
    if len(sizes) != 2 or sizes[0] > sizes[1]:
        raise ValueError(f"prototypes must be a number or (fewest, most), not {shown(prototypes)}")
    # Only LVQ's options are arguments of fit_ensemble.
    configured = {"lvq": LvqLearner(LvqOptions(sizes[1], epochs, learning_rate), fewest=sizes[0])}
    return Plan(tuple(configured.get(name) or as_learner(name, None) for name in names), seed)


def resample(sample: Sample, random: np.random.Generator) -> Sample:
    """A bootstrap sample as large as the total weight, or as the rows if they are light."""
    n = max(len(sample.rows), round(float(sample.weights.sum())))
    with np.errstate(under="ignore"):
        return bootstrap(scaled_above_underflow(sample), n, random)


def fit_member(
    training: TrainingSet, sample: Sample, losses: RowLosses, plan: Plan, number: int
) -> FittedMember:
    random, learner = stream(plan.seed, number), plan.learners[number % len(plan.learners)]
    predictor = learner.fit_to_costs(training, resample(sample, random), losses, random)
    found = predictor.outcomes(training.encoded(), np.arange(training.n_rows, dtype=np.int64))
    labels = np.array(predictor.outcome_labels(sample.n_classes), np.int32)
    return FittedMember(predictor, found.astype(np.int32), labels)
