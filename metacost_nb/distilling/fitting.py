"""Distilling: a teacher labels real and synthetic rows, and one small model learns them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from metacost_nb.common.checks import listed, shown
from metacost_nb.costs.forms import warn_if_one_answer, with_costs
from metacost_nb.distilling.choosing import FORMS
from metacost_nb.distilling.constraints import read_constraints
from metacost_nb.distilling.learning import learn_rule_list
from metacost_nb.distilling.notes import lookup_notes
from metacost_nb.distilling.refitting.start import read_start
from metacost_nb.distilling.sample import DISK_STREAM, binned_sample, in_memory
from metacost_nb.distilling.teacher.fitting import Teacher
from metacost_nb.distilling.transfer_set import transfer_set
from metacost_nb.model.building import fitted_model
from metacost_nb.model.model import Model, class_shares_of, warn_if_constant
from metacost_nb.model.record import StatedConstraints, fit_record
from metacost_nb.runtime.parallel import Progress, Seed, Workers, root_seed, stream
from metacost_nb.table.class_shares import class_factors, shares_note
from metacost_nb.table.labels import positions_in
from metacost_nb.table.training import training_set


def distill(
    X: Any,
    y: Any,
    C: Any,
    *,
    form: str = "auto",
    start: Model | None = None,
    max_changed: float | None = None,
    max_conditions: int | None = None,
    max_size: int | None = None,
    monotone: Mapping[Any, Mapping[Any, int]] | None = None,
    first: str | Sequence[str] | None = None,
    order: Sequence[Any] | None = None,
    exclude: Sequence[Any] | None = None,
    derived: Mapping[str, str] | None = None,
    min_support: float | None = None,
    max_share: Mapping[Any, float] | None = None,
    class_shares: Mapping[Any, float] | None = None,
    teacher: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    feature_names: Any = None,
    categorical_features: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Model:
    """Fit one small model that a person can read, at close to the cost of gradient boosting.

    `C[i, j]` is the cost of predicting class i when the truth is j, classes sorted. It may also
    be a dict of the cost of missing each class, a `cost_matrix`, or a matrix for each row.

    `form` is "rules" (a list of rules on single columns), "formulas" (whose rules may also test a
    ratio, difference, sum or product of two) or "scorecard" (points that add up). "auto" leaves the
    plain list only for a clear saving. The model has at most `max_conditions` conditions and
    `max_size` rules. Without the first, it grows while each condition pays.

    - `monotone={"bad": {"Income": -1}}`: lowering Income never turns `bad` into another class.
    - `first="if Age < 21 then bad"`: your own rules, which stand first and count against no limit.
    - `order=["bad", "refer", "good"]`: the rules are grouped so, and `monotone` holds along it.
    - `exclude=["Age"]`: nothing is learnt from these columns; `first` and the costs may use them.
    - `derived={"ltv": "Amount / Price"}`: your own formulas, for any rule to test.
    - `min_support=100`: each learnt rule decides at least that many real training rows.
    - `max_share={"bad": 0.1}`: at most a tenth of the rows get that prediction.
    - `class_shares={"bad": 0.02}`: the real base rates, if the table was sampled by class.
    - `groups`: each row's customer, say. A group stays on one side of every internal split.

    `start` is a model in use, fitted, loaded or hand-written. It keeps its form, and its
    constraints and class shares unless others are given. It changes only by edits that held-out
    rows show to pay.
    `max_changed=0.03` caps the share of the training rows whose decision changes.

    `teacher` replaces the built-in one. It is a classifier with `fit` and `predict_proba`, of
    which copies are cross-fitted and calibrated; a function `(X, y) -> model`, which is treated
    likewise; or a fitted `Teacher`, `Model` or `Bag`.
    """
    if form not in FORMS:
        raise ValueError(f"form must be one of {listed(FORMS)}, not {shown(form)}")
    workers, seed = Workers(n_jobs, executor, progress), root_seed(random_state)
    whole = training_set(X, y, sample_weight, feature_names, categorical_features, groups)
    whole, costs = with_costs(whole, C)
    if class_shares is None and isinstance(start, Model):
        class_shares = class_shares_of(start)
    factors = class_factors(class_shares, whole)
    training, read = in_memory(whole, stream(seed, DISK_STREAM))
    is_teachers_table = isinstance(teacher, Teacher) and teacher._was_fitted_to(training)
    if is_teachers_table and factors is None and teacher.class_factors is not None:
        factors = np.ones(len(training.classes))
        factors[positions_in(training.classes, teacher.classes)] = teacher.class_factors
    given = StatedConstraints._make(  # in the order of its fields, and checked below
        (monotone, first, min_support, max_share, max_conditions, max_size, order, exclude)
    )
    training, refit = read_start(start, max_changed, form, training)
    given = given if refit is None else refit.with_its_constraints(given, derived)
    training, constraints = read_constraints(training, given, derived)
    if form == "scorecard" and constraints.first.scorecard is not None:
        raise ValueError('first has a scorecard, and a model holds only one; use form="rules"')
    matrix = costs.matrix if read is None or costs.matrix.ndim == 2 else costs.matrix[read]
    if matrix.ndim == 3 and (matrix == matrix[0]).all():
        matrix = matrix[0]
    with np.errstate(under="ignore"):
        tested = [j for j in constraints.given_features if j < len(training.schema.names)]
        sample = binned_sample(training, constraints.excluded, tested)
        transfer = transfer_set(training, sample, matrix, teacher, factors, seed, workers)
        rules, limit_notes = learn_rule_list(
            training, sample, transfer, matrix, constraints, form, refit, seed, workers
        )
        category_notes = lookup_notes(training, sample, transfer, matrix, rules)

    notes = constraints.notes(rules, training.classes, factors)
    if factors is not None:
        notes.append(shares_note(training, factors))
    if read is not None:
        notes.append(f"Learnt from {len(read):,} of {whole.n_rows:,} rows; counts are estimates.")
    options: dict[str, Any] = {
        "form": form,
        "derived": derived,
        "class_shares": class_shares,
        "teacher": teacher,
    }
    if refit is not None:
        options |= {"start": start, "max_changed": max_changed}
    is_built_in = teacher is None or isinstance(teacher, Teacher)
    model = fitted_model(
        "Distilled from " + ("an ensemble" if is_built_in else "a given teacher"),
        rules,
        training,
        costs,
        notes=notes + limit_notes + category_notes,
        class_factors=factors,
        constraints=constraints.stated,
        record=fit_record(whole, seed, options),
    )
    if not warn_if_one_answer(costs.classes, costs.matrix) and max_conditions != 0:
        within = " and within these constraints" if notes else ""
        warn_if_constant(model, f"at these costs{within}, nothing in X makes another one pay")
    return model
