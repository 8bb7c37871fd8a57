"""Selective ensembles: fit members to resamples, weigh their votes, and drop the light ones."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.common.checks import (
    ConstantModelWarning,
    one_of,
    real_number,
    shown,
    warn,
    whole_number,
)
from metacost_nb.costs.forms import warn_if_one_answer, with_costs
from metacost_nb.ensemble.combiners import (
    COMBINERS,
    VoteTable,
    ballots,
    combine,
    normalised,
    pruned,
)
from metacost_nb.ensemble.committee import Committee
from metacost_nb.ensemble.members import FittedMember, Plan, fit_member, plan_for, split
from metacost_nb.lvq.losses import RowLosses, row_losses, scaled_above_underflow
from metacost_nb.model.building import fitted_model
from metacost_nb.model.model import Model
from metacost_nb.model.record import fit_record
from metacost_nb.runtime.parallel import Progress, Seed, Workers, root_seed, stream
from metacost_nb.table.tables import is_vector
from metacost_nb.table.training import Sample, TrainingSet, training_set

# The combiners' time grows with the square of the members.
MAX_MEMBERS = 1000
# So few rows nearly always show two predictions, which saves predicting them all.
_PROBED_ROWS = 64
# Members take the streams from 0, so these two are never theirs.
_SPLIT_STREAM, _SEARCH_STREAM = (0, 0), (0, 1)


def fit_ensemble(
    X: Any,
    y: Any,
    C: Any,
    *,
    members: int = 10,
    combiner: str = "auto",
    learner: str | Sequence[str] = "lvq",
    prototypes: int | tuple[int, int] = (10, 100),
    epochs: int = 20,
    learning_rate: float = 0.05,
    validation: Any = 0.25,
    min_weight: float = 0.0,
    sample_weight: Any = None,
    feature_names: Any = None,
    categorical_features: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Model:
    """Fit a cost-sensitive selective ensemble (Chen, Ribeiro, Chen and Tang).

    Each member learns from a bootstrap sample of the rows outside `validation`, which is a share,
    row positions or a mask. `learner` is "lvq", "tree" or "rules", or a list that takes turns. An
    LVQ member's size is drawn from the range `prototypes`.

    `combiner` weighs the votes on the validation rows: "simple" equally, "direct" by accuracy,
    "pso", "ga" and "sa" by search; "best" and "worst" keep one member. "auto" is our best recipe,
    and may improve. The lightest members are dropped until the rest each weigh `min_weight`.
    """
    workers = Workers(n_jobs, executor, progress)
    count = whole_number(members, "members", most=MAX_MEMBERS)
    one_of(combiner, "combiner", ("auto", *COMBINERS))
    if not 0 <= (least := real_number(min_weight, "min_weight")) <= 1:
        raise ValueError(f"min_weight must lie from 0 to 1, as the weights do, not {least}")
    plan = plan_for(learner, prototypes, epochs, learning_rate, root_seed(random_state))
    training = training_set(X, y, sample_weight, feature_names, categorical_features)
    training, costs = with_costs(training, C)
    builder = EnsembleBuilder(training, costs.matrix, plan, validation)
    committee = builder.committee(builder.fit_members(count, workers), combiner, least)
    method = f"Selective ensemble (members={count}, combiner={combiner})"
    options = {
        "members": count,
        "combiner": combiner,
        "learner": np.asarray(learner).tolist(),
        "prototypes": np.asarray(prototypes).tolist(),
        "epochs": epochs,
        "learning_rate": learning_rate,
        "validation": "given rows" if is_vector(validation) else validation,
        "min_weight": least,
    }
    record = fit_record(training, plan.seed, options)
    model = fitted_model(method, committee, training, costs, record=record)
    if not warn_if_one_answer(costs.classes, costs.matrix):
        _warn_if_constant(committee, training)
    return model


class EnsembleBuilder:
    """One training set and its split, from which members and then committees are made."""

    def __init__(self, training: TrainingSet, matrix: Floats, plan: Plan, validation: Any) -> None:
        self.training, self.plan, sample = training, plan, training.sample
        self.losses = row_losses(matrix, sample.labels)
        self.member_rows, self.validation_rows = split(
            training, validation, stream(plan.seed, *_SPLIT_STREAM)
        )
        self.preference = _preference(sample, self.losses)

    def fit_members(self, count: int, workers: Workers) -> list[FittedMember]:
        total = max(len(self.member_rows.rows), self.member_rows.weights.sum())
        for learner in self.plan.learners:
            learner.prepare(self.training, total, "the weight of a member's rows")
        task = partial(fit_member, self.training, self.member_rows, self.losses, self.plan)
        with closing(workers.map(task, range(count))) as results:
            return list(results)

    def committee(
        self, members: list[FittedMember], combiner: str, least: float = 0.0
    ) -> Committee:
        weights = normalised(np.ones(len(members)))
        if combiner != "auto" or least > 0:
            votes = np.array(
                [one.labels[one.outcomes[self.validation_rows.rows]] for one in members]
            )
            table = VoteTable(
                votes, scaled_above_underflow(self.validation_rows), self.losses, self.preference
            )
            if combiner != "auto":
                weights = combine(combiner, table, stream(self.plan.seed, *_SEARCH_STREAM))
            weights = pruned(weights, least, table.member_costs())
        kept = [members[at] for at in np.flatnonzero(weights)]
        predictors = [one.predictor for one in kept]
        if combiner != "auto":
            return Committee(predictors, weights, self.preference)
        with np.errstate(under="ignore"):
            tables = [
                weight * ballots(one, scaled_above_underflow(self.training.sample), self.losses)
                for one, weight in zip(kept, weights[weights > 0], strict=True)
            ]
        return Committee(predictors, weights, self.preference, tables)


def _warn_if_constant(committee: Committee, training: TrainingSet) -> None:
    """Members that each predict several classes may still vote for one, so look at the rows."""
    rows = training.sample.rows
    for probe in (rows[:: max(1, len(rows) // _PROBED_ROWS)], rows):
        if len(predicted := np.unique(committee.decide(training.encoded(), probe))) > 1:
            return
    warn(
        f"the model gives only one answer, {shown(training.classes[predicted[0]])}, on the "
        "training rows: at these costs, nothing found in X makes another prediction pay",
        ConstantModelWarning,
    )


def _preference(sample: Sample, losses: RowLosses) -> Ints:
    """The classes, the costliest to miss first, and otherwise in order."""
    labels = sample.labels[sample.rows]
    totals = np.bincount(labels, losses.ratios(sample.rows), sample.n_classes)
    with np.errstate(under="ignore"):
        means = totals / np.maximum(np.bincount(labels, minlength=sample.n_classes), 1)
        return np.argsort(-means.astype(np.float32), kind="stable").astype(np.intp)
