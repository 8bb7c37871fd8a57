"""The members of an ensemble: how each is planned and fitted, and the rows held out from them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools
from metacost_nb.common.checks import one_of, real_number, shown, whole_number
from metacost_nb.learners.registry import LEARNER_NAMES, as_learner
from metacost_nb.lvq.learner import LvqLearner
from metacost_nb.lvq.losses import RowLosses, scaled_above_underflow
from metacost_nb.lvq.online import MAX_PROTOTYPES, LvqOptions
from metacost_nb.model.predictor import Learner, Predictor
from metacost_nb.runtime.parallel import stream
from metacost_nb.table.copies import find_repeats
from metacost_nb.table.labels import shuffled_by_class
from metacost_nb.table.resample import RowSampler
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
    sample = scaled_above_underflow(sample)
    return RowSampler(sample.rows, sample.weights).draw(n, random).of(sample)


def fit_member(
    training: TrainingSet, sample: Sample, losses: RowLosses, plan: Plan, number: int
) -> FittedMember:
    random, learner = stream(plan.seed, number), plan.learners[number % len(plan.learners)]
    predictor = learner.fit_to_costs(training, resample(sample, random), losses, random)
    found = predictor.outcomes(training.encoded(), np.arange(training.n_rows, dtype=np.intp))
    labels = np.array(predictor.outcome_labels(sample.n_classes), np.int32)
    return FittedMember(predictor, found.astype(np.int32), labels)


def split(
    training: TrainingSet, validation: Any, random: np.random.Generator
) -> tuple[Sample, Sample]:
    """The rows for members, and the rows to weigh them on: the same, if none can be spared.

    Copies and near-duplicates stay together. A row that counts separate observations is divided.
    """
    sample = training.sample
    if is_vector(validation):
        held = _named_rows(validation, sample).astype(np.float64)
    else:
        share = real_number(validation, "validation")
        repeats, is_count, entities = find_repeats(training)
        first = np.arange(training.n_rows) if repeats is None else repeats.first
        if entities is not None:
            first = np.unique(entities, return_index=True)[1][entities]
        merged = sample.reweighted(np.bincount(first, sample.weights, len(first)).astype(float))
        held = np.where(is_count, share, _stratified(merged, share, random)[first])
    with np.errstate(under="ignore"):
        kept = sample.reweighted(sample.weights * (1 - held))
        return kept, sample.reweighted(sample.weights * held) if held.any() else kept


def _stratified(sample: Sample, share: float, random: np.random.Generator) -> Bools:
    if not 0 <= share < 1:
        raise ValueError(f"validation must be a share of the rows from 0 to below 1, not {share}")
    is_held = np.zeros(len(sample.weights), bool)
    for rows in shuffled_by_class(sample.rows, sample.labels, random):
        is_held[rows[: min(int(share * len(rows) + 0.5), len(rows) - 1)]] = True
    return is_held


def _named_rows(validation: Any, sample: Sample) -> Bools:
    try:
        picks = np.asarray(validation)
    except ValueError:  # ragged, as a pair of training and test positions is
        picks = np.empty(0)
    is_held = np.zeros(len(sample.weights), bool)
    is_mask = picks.dtype.kind == "b" and picks.shape == is_held.shape
    is_index = picks.dtype.kind in "iu" and picks.ndim == 1
    if not (is_mask or (is_index and ((picks >= 0) & (picks < len(is_held))).all())):
        raise ValueError(
            f"validation must be a share, row positions from 0 to {len(is_held) - 1}, or a mask "
            f"of {len(is_held)} booleans, not {shown(validation)}"
        )
    is_held[picks] = True
    if is_held[sample.rows].all() or not is_held[sample.rows].any():
        raise ValueError("validation must hold some of the rows of positive weight, but not all")
    return is_held
