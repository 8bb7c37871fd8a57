"""The members of an ensemble: how each is planned and fitted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array
from metacost_nb.common.checks import one_of, shown, whole_number
from metacost_nb.learners.registry import as_learner
from metacost_nb.lvq.online import MAX_PROTOTYPES, LvqOptions, train
from metacost_nb.lvq.stakes import Stakes, magnified
from metacost_nb.model.predictor import Learner, Predictor
from metacost_nb.runtime.parallel import stream
from metacost_nb.table.resample import bootstrap
from metacost_nb.table.tables import is_vector
from metacost_nb.table.training import Sample, TrainingSet

KINDS = ("lvq", "tree", "rules")


class Member(NamedTuple):
    predictor: Predictor
    outcomes: Array  # of every training row
    answers: Array  # for each outcome


class Plan(NamedTuple):
    """How to make each member. Kinds take turns; a learner of None is weighted LVQ."""

    learners: tuple[Learner | None, ...]
    fewest: int
    options: LvqOptions  # with the most prototypes
    seed: int


def plan_for(learner: Any, prototypes: Any, epochs: Any, learning_rate: Any, seed: int) -> Plan:
    kinds: Sequence[Any] = list(learner) if is_vector(learner) else [learner]
    if not kinds:
        raise ValueError("learner names no kind of member")
    learners = tuple(
        None if one_of(kind, "learner", KINDS) == "lvq" else as_learner(kind, None)
        for kind in kinds
    )
    sizes = list(prototypes) if is_vector(prototypes) else [prototypes] * 2
    sizes = [whole_number(size, "prototypes", most=MAX_PROTOTYPES) for size in sizes]
    if len(sizes) != 2 or sizes[0] > sizes[1]:
        raise ValueError(f"prototypes must be a number or (fewest, most), not {shown(prototypes)}")
    return Plan(learners, sizes[0], LvqOptions(sizes[1], epochs, learning_rate).checked(), seed)


def resample(pool: Sample, random: np.random.Generator) -> Sample:
    n = max(len(pool.rows), round(float(pool.weights.sum())))
    with np.errstate(under="ignore"):
        return bootstrap(magnified(pool), n, random)


def fit_member(
    training: TrainingSet, pool: Sample, stakes: Stakes, plan: Plan, number: int
) -> Member:
    random = stream(plan.seed, number)
    sample = resample(pool, random)
    predictor: Predictor
    if (learner := plan.learners[number % len(plan.learners)]) is None:
        size = int(random.integers(plan.fewest, plan.options.prototypes + 1))
        predictor = train(training, sample, stakes, plan.options._replace(prototypes=size), random)
    else:
        predictor = learner.fit(training, _by_cost(sample, stakes), random)
        predictor = predictor.recounted(training, sample)
    found = predictor.outcomes(training.encoded(), np.arange(training.n_rows, dtype=np.int64))
    answers = np.array(predictor.outcome_labels(sample.n_classes), np.int32)
    return Member(predictor, found.astype(np.int32), answers)


def _by_cost(sample: Sample, stakes: Stakes) -> Sample:
    """The same total weight, shared in proportion to the cost of misclassifying each row."""
    weights = np.zeros(len(sample.weights))
    with np.errstate(under="ignore"):
        # Rounded, so that the units of the costs cannot tip a choice between equal tests.
        ratios = stakes.ratios(sample.rows).astype(np.float32)
        weights[sample.rows] = sample.weights[sample.rows] * ratios
        return sample.reweighted(weights * (sample.weights.sum() / weights.sum()))
