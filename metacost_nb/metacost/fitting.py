"""MetaCost: bag, relabel each row with its least-risk class, and fit one model to that."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, replaced
from metacost_nb.common.checks import listed, number_array, warn
from metacost_nb.costs.forms import (
    BoundCosts,
    Costs,
    as_named_costs,
    bind_costs,
    warn_if_one_answer,
    with_costs,
)
from metacost_nb.costs.risk import least_risk, safer_constant
from metacost_nb.learners.black_box import in_order_of
from metacost_nb.learners.registry import as_learner, warn_if_missing_predicts
from metacost_nb.metacost import schemes
from metacost_nb.metacost.bagging import Bag, estimate, fit_bag
from metacost_nb.metacost.recipe import Recipe, Variant, recipe_for, without_bagging
from metacost_nb.metacost.votes import RowsToScore
from metacost_nb.model.building import fitted_model
from metacost_nb.model.model import Model, warn_if_constant
from metacost_nb.model.predictor import Learner, Predictor
from metacost_nb.model.record import fit_record
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.runtime.parallel import Progress, Seed, Workers, stream
from metacost_nb.table.class_shares import class_factors
from metacost_nb.table.copies import find_repeats, with_entities
from metacost_nb.table.labels import named_labels, positions_in, sorted_labels
from metacost_nb.table.tables import is_frame
from metacost_nb.table.training import TrainingSet, training_set


def fit(
    X: Any,
    y: Any,
    C: Any,
    m: int = 50,
    n: int | None = None,
    p: bool = True,
    q: bool = False,
    *,
    learner: Any = "rules",
    learner_options: Mapping[str, Any] | None = None,
    smoothing: float | str = "auto",
    resampling: str = "bootstrap",
    features_per_model: int | float | str | None = None,
    features_per_split: int | float | str | None = None,
    probabilities: Any = None,
    final_rows: int | None = None,
    class_shares: Mapping[Any, float] | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    feature_names: Any = None,
    categorical_features: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Model:
    """Fit one model of low expected cost with MetaCost (Domingos 1999, Table 1).

    `C[i, j]` is the cost of predicting class i when the truth is j, classes sorted. It may also
    be a dict of the cost of missing each class, a `cost_matrix`, or a matrix for each row. A cost
    may be a formula of the row's columns, such as "0.6 * Amount".

    `m` models are fitted, each to `n` rows drawn with replacement (by default, as many as there
    are). They vote with their probabilities if `p`, else with their predictions. If `q`, all
    vote on every row; else only those that did not train on it. `learner` is "rules", "tree",
    "lvq", a function `(X, y) -> model`, or an object with `fit`.

    Beyond the paper: the share `smoothing` of the votes is replaced by the classes' shares of the
    rows. By default the out-of-bag rows choose it, and the best constant replaces a model that they
    do not show to be cheaper; 0 gives the paper's raw votes. `groups` holds each row's customer,
    say: no model votes on a group that it trained on. Without it, near-duplicates are grouped.

    `resampling` may be "stratified", "partition" or "boosting".
    `features_per_model` and `features_per_split` (a count, a share or "sqrt") give each model, or
    each of its tests, a random subset of the columns. `probabilities` (rows x classes, or a fitted
    model) takes the place of the votes. The final model learns from at most `final_rows` rows.
    `class_shares`, such as `{"bad": 0.02}`, are the real base rates of a table sampled by class.
    """
    workers, method = Workers(n_jobs, executor, progress), as_learner(learner, learner_options)
    training = training_set(X, y, sample_weight, feature_names, categorical_features, groups)
    variant = Variant(resampling, features_per_model, features_per_split, final_rows, smoothing)
    options = m, n, p, q, random_state, variant
    training, recipe = _planned(training, method, class_shares, probabilities, *options)
    widened, costs = with_costs(training, C)  # before the bagging, in case they are refused
    _, votes = estimate(training, recipe, workers, probabilities, keep=False)
    model = _fit_relabelled(widened, recipe, costs, training.classes, votes)
    if not method.reads_user_table:
        warn_if_missing_predicts(training)
    return model


def bag(
    X: Any,
    y: Any,
    m: int = 50,
    n: int | None = None,
    p: bool = True,
    q: bool = False,
    *,
    learner: Any = "rules",
    learner_options: Mapping[str, Any] | None = None,
    smoothing: float | str = "auto",
    resampling: str = "bootstrap",
    features_per_model: int | float | str | None = None,
    features_per_split: int | float | str | None = None,
    probabilities: Any = None,
    final_rows: int | None = None,
    class_shares: Mapping[Any, float] | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    feature_names: Any = None,
    categorical_features: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Bag:
    """The part of `fit` that needs no costs. Pass the result to `refit` or `predict_proba`."""
    workers, method = Workers(n_jobs, executor, progress), as_learner(learner, learner_options)
    training = training_set(X, y, sample_weight, feature_names, categorical_features, groups)
    variant = Variant(resampling, features_per_model, features_per_split, final_rows, smoothing)
    options = m, n, p, q, random_state, variant
    training, recipe = _planned(training.detached(), method, class_shares, probabilities, *options)
    return fit_bag(training, recipe, workers, probabilities)


def refit(bag: Bag, C: Any) -> Model:
    """The model that `fit` would give for these costs, at the price of one plain fit."""
    if not isinstance(bag, Bag):
        raise TypeError(f"refit needs the result of bag(X, y), not a {type(bag).__name__}")
    widened, costs = with_costs(bag.training, C)
    rows = schemes.final_rows(widened.sample, bag._recipe)
    votes = bag.probabilities if rows is None else bag.probabilities[rows]
    return _fit_relabelled(widened, bag._recipe, costs, bag.classes, votes)


def _planned(
    training: TrainingSet, learner: Learner, class_shares: Any, given: Any, *options: Any
) -> tuple[TrainingSet, Recipe]:
    """The rows to learn from, with any repeats merged, and the recipe for these options."""
    factors, (repeats, _, groups) = class_factors(class_shares, training), find_repeats(training)
    if repeats is not None and learner.reads_user_table:
        warn(
            f"each row counts about {repeats.divisor:.3g} times, by its weight or its copies, so "
            "few votes are out of bag and your learner may fit noise; drop the copies, scale "
            "sample_weight so that the heavy rows weigh 1, or give the base rates as class_shares"
        )
        repeats = None
    if groups is not None and not learner.reads_user_table:
        repeats = with_entities(repeats, training, groups)
    merged = replaced(training, groups=groups)
    if repeats is not None:
        merged = merged.with_weights(repeats.merged(training.sample.weights))
    recipe = recipe_for(merged, learner, *options)
    recipe = recipe if given is None else without_bagging(recipe)
    stated = {name: getattr(recipe, name) for name in "mnpq"} | recipe.variant._asdict()
    stated |= {"learner": learner.name, "class_shares": class_shares}
    record = fit_record(training, recipe.seed, stated)
    return merged, recipe._replace(repeats=repeats, class_factors=factors, record=record)


def _fit_relabelled(
    training: TrainingSet, recipe: Recipe, costs: BoundCosts, classes: Array, votes: Floats
) -> Model:
    """`votes` are the probabilities of the `classes` that have rows, for the final rows."""
    truths, matrix = positions_in(costs.classes, classes), costs.matrix
    rows = schemes.final_rows(training.sample, recipe)
    if matrix.ndim == 3:
        matrix = matrix if recipe.repeats is None else recipe.repeats.averaged(matrix)
        matrix = matrix if rows is None else matrix[rows]
    labels = least_risk(votes, matrix, truths)
    training = training if rows is None else training.take(rows, recipe.learner.reads_user_table)
    factors = None
    if recipe.class_factors is not None:
        factors = np.ones(len(costs.classes))
        factors[truths] = recipe.class_factors

    def fit_to(labels: Ints) -> Predictor:
        return recipe.learner.fit(training, training.sample.relabelled(labels), stream(recipe.seed))

    predictor = fit_to(labels)
    if recipe.variant.smoothing == "auto":
        used = training.sample.rows
        decisions = predictor.decide(RowsToScore(training, None, recipe.learner).data, used)
        real_labels = truths.searchsorted(training.sample.labels[used])
        counts = recipe.counts(training.with_class_factors(factors).sample)[used]
        by_row = (matrix[None] if matrix.ndim == 2 else matrix[used])[..., truths]
        constant = safer_constant(decisions, real_labels, counts, votes[used], by_row)
        if constant is not None and (decisions != constant).any():
            predictor = fit_to(np.full_like(labels, constant))

    # Support and probabilities come from the real labels, the user's weights and the real shares.
    if recipe.repeats is not None:
        training = training.with_weights(training.sample.weights * recipe.repeats.divisor)
    predictor = predictor.recounted(training, training.with_class_factors(factors).sample)
    if factors is not None and isinstance(predictor, RuleList):
        # A rule keeps its probabilities apart, so its support can be the rows as sampled.
        predictor = replaced(predictor, counts=(predictor.counts / factors).round(9))
    method = f"MetaCost over {recipe}"
    model = fitted_model(
        method, predictor, training, costs, class_factors=factors, record=recipe.record
    )
    if not warn_if_one_answer(costs.classes, costs.matrix):
        warn_if_constant(model, "at these costs, nothing found in X makes another prediction pay")
    return model


def relabel(probabilities: Any, C: Any, *, classes: Any = None) -> Ints:
    """The position of each row's least-risk class. A tie goes to the first.

    `probabilities` is rows x classes, in sorted class order. `classes` names its columns, and is
    needed if `C` is a plain dict. If `C` names further classes, positions are among all of them.
    """
    given = number_array(probabilities, "probabilities")
    if given.ndim != 2 or given.shape[1] == 0:
        raise ValueError(f"probabilities must be rows x classes, not shape {given.shape}")
    is_sound = (given >= 0).all(axis=1) & given.any(axis=1)
    if not is_sound.all():
        raise ValueError(f"row {is_sound.argmin()} of probabilities is negative, or all zero")
    labels = _column_labels(as_named_costs(C), classes, given.shape[1])
    if labels is None:
        labels = np.arange(given.shape[1])
    elif is_frame(probabilities):
        given = number_array(in_order_of(labels, probabilities), "probabilities")
    all_classes, matrix = bind_costs(C, labels, len(given))
    with np.errstate(under="ignore"):  # rows need not sum to 1, so risks could overflow or vanish
        scaled = given / given.max(axis=1, keepdims=True)
    return least_risk(scaled, matrix, positions_in(all_classes, labels))


def _column_labels(C: Any, classes: Any, n_columns: int) -> Array | None:
    if classes is not None:
        names = named_labels(classes, "classes")
        labels = sorted_labels(names, "classes")
        if labels.tolist() != names:
            raise ValueError(
                f"classes must be sorted, as the columns of probabilities are: {listed(labels)}"
            )
    elif isinstance(C, Mapping):
        raise ValueError("pass classes=, the label of each column, when C is a plain dict")
    elif isinstance(C, Costs) and C.classes is not None:
        labels = C.classes
    else:
        return None
    if len(labels) != n_columns:
        raise ValueError(
            f"probabilities has {n_columns} columns, but the classes are {listed(labels)}; "
            "pass classes=, the label of each column"
        )
    return labels
