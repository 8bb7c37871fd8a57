"""MetaCost: bag, relabel each row with its least-risk class, and fit one model to that."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.costs.forms import bind_costs, warn_if_one_answer
from metacost_nb.costs.risk import least_risk
from metacost_nb.learners.registry import as_learner
from metacost_nb.metacost import schemes
from metacost_nb.metacost.bagging import Bag, estimate, fit_bag
from metacost_nb.metacost.recipe import Recipe, Variant, recipe_for, without_bagging
from metacost_nb.model.model import Model, new_model, warn_if_constant
from metacost_nb.runtime.parallel import Progress, Seed, Workers, stream
from metacost_nb.table.labels import positions_in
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
    resampling: str = "bootstrap",
    features_per_model: int | float | str | None = None,
    features_per_split: int | float | str | None = None,
    probabilities: Any = None,
    final_rows: int | None = None,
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
    be a dict of the cost of missing each class, a `cost_matrix`, or a matrix for each row.

    `m` models are fitted, each to `n` rows drawn with replacement (by default, as many as there
    are). They vote with their probabilities if `p`, else with their predictions. If `q`, all
    vote on every row; else only those that did not train on it. `learner` is "rules", "tree",
    "lvq", a function `(X, y) -> model`, or an object with `fit`.

    Beyond the paper: `resampling` may be "stratified", "partition" or "boosting".
    `features_per_model` and `features_per_split` (a count, a share or "sqrt") give each model, or
    each of its tests, a random subset of the columns. `probabilities` (rows x classes, or a fitted
    model) takes the place of the votes. The final model learns from at most `final_rows` rows.
    """
    workers, method = Workers(n_jobs, executor, progress), as_learner(learner, learner_options)
    training = training_set(X, y, sample_weight, feature_names, categorical_features)
    variant = Variant(resampling, features_per_model, features_per_split, final_rows)
    recipe = recipe_for(training, method, m, n, p, q, random_state, variant)
    recipe = recipe if probabilities is None else without_bagging(recipe)
    probabilities_of = partial(estimate, training, recipe, workers, probabilities)
    return _fit_relabelled(training, recipe, C, probabilities_of)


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
    resampling: str = "bootstrap",
    features_per_model: int | float | str | None = None,
    features_per_split: int | float | str | None = None,
    probabilities: Any = None,
    final_rows: int | None = None,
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
    training = training_set(X, y, sample_weight, feature_names, categorical_features).detached()
    variant = Variant(resampling, features_per_model, features_per_split, final_rows)
    recipe = recipe_for(training, method, m, n, p, q, random_state, variant)
    recipe = recipe if probabilities is None else without_bagging(recipe)
    return fit_bag(training, recipe, workers, probabilities)


def refit(bag: Bag, C: Any) -> Model:
    """The model that `fit` would give for these costs, at the price of one plain fit."""
    if not isinstance(bag, Bag):
        raise TypeError(f"refit needs the result of bag(X, y), not a {type(bag).__name__}")
    return _fit_relabelled(
        bag._training,
        bag._recipe,
        C,
        lambda rows: bag.probabilities if rows is None else bag.probabilities[rows],
    )


def _fit_relabelled(
    training: TrainingSet, recipe: Recipe, C: Any, probabilities_of: Callable[[Ints | None], Floats]
) -> Model:
    classes, matrix = bind_costs(C, training.classes, training.n_rows)
    rows = schemes.final_rows(training.sample, recipe)
    costs = matrix if rows is None or matrix.ndim == 2 else matrix[rows]
    labels = least_risk(probabilities_of(rows), costs, positions_in(classes, training.classes))
    if rows is not None:
        training = training.take(rows, recipe.learner.reads_user_table)
    training = training.over(classes)
    relabelled = training.sample.relabelled(labels)
    predictor = recipe.learner.fit(training, relabelled, stream(recipe.seed))
    predictor = predictor.recounted(training, training.sample)
    model = new_model(f"MetaCost over {recipe}", predictor, training.schema, classes, matrix)
    if not warn_if_one_answer(classes, matrix):
        warn_if_constant(model, "at these costs, nothing found in X makes another prediction pay")
    return model
